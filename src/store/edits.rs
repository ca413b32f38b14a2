//! Which files the live workers have changed, so that the guard can keep one from writing over
//! another.
//!
//! Each supervisor has one list in `edits/`, and holds its lock for life. So a look costs one small
//! read for each live worker that has changed something, however many have ended, and a list that
//! is not locked is left over from a dead supervisor.

use std::collections::HashSet;
use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Home, files};
use crate::error::{ErrorContext, Result};

/// Separates a list's entries, of which the first is the worker's name. No path can hold it.
const SEPARATOR: char = '\0';

/// One worker's view of the lists: its own to add to, and the others' to read.
pub struct EditLists {
    dir: PathBuf,
    list_name: String,
    worker: String,
    own: Mutex<OwnList>,
}

/// The list of this worker, which is made with its first edit.
#[derive(Default)]
struct OwnList {
    file: Option<File>,
    paths: HashSet<PathBuf>,
}

impl EditLists {
    /// Makes the view of the worker with this name. Nothing is written until its first edit.
    pub fn new(home: &Home, worker: String) -> Self {
        Self {
            dir: home.root().join("edits"),
            list_name: uuid::Uuid::new_v4().to_string(),
            worker,
            own: Mutex::default(),
        }
    }

    /// Adds paths to this worker's list.
    pub fn record(&self, paths: &[PathBuf]) -> Result<()> {
        let mut own = self.own();
        for path in paths {
            if own.paths.contains(path) {
                continue;
            }
            let file = match &mut own.file {
                Some(file) => file,
                none => none.insert(self.create_list()?),
            };
            file.write_all(format!("{}{SEPARATOR}", path.display()).as_bytes())
                .at("write in", &self.dir)?;
            own.paths.insert(path.clone());
        }
        Ok(())
    }

    /// Returns the name of another live worker that has changed a matching file, unless this worker
    /// has changed it too.
    pub fn other_editor(&self, is_meant: impl Fn(&Path) -> bool) -> Option<String> {
        let own = self.own();
        // Two workers that reached a file in the same instant must not lock each other out of it.
        let is_theirs = |path: &Path| is_meant(path) && !own.paths.contains(path);
        let lists = files::list(&self.dir).ok()?;
        lists.iter().filter(|list| !list.ends_with(&self.list_name)).find_map(|list| {
            let text = read_if_live(list)?;
            let mut entries = text.split_terminator(SEPARATOR);
            let worker = entries.next()?;
            entries.any(|path| is_theirs(path.as_ref())).then(|| worker.to_owned())
        })
    }

    fn own(&self) -> MutexGuard<'_, OwnList> {
        self.own.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Creates this worker's list. It is hidden until it is locked, or it could be taken for a dead
    /// worker's.
    fn create_list(&self) -> Result<File> {
        files::create_dir(&self.dir)?;
        let draft = self.dir.join(format!(".{}", self.list_name));
        let mut file = files::lock(files::lock_file(&draft)?, &draft)?;
        file.write_all(format!("{}{SEPARATOR}", self.worker).as_bytes()).at("write", &draft)?;
        files::rename(&draft, &self.dir.join(&self.list_name)).at("write", &draft)?;
        Ok(file)
    }
}

fn read_if_live(list: &Path) -> Option<String> {
    let file = File::open(list).ok()?;
    match file.try_lock_shared() {
        Err(TryLockError::WouldBlock) => std::io::read_to_string(file).ok(),
        Err(TryLockError::Error(_)) => None,
        Ok(()) => {
            fs::remove_file(list).ok();
            None
        }
    }
}
