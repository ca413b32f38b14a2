//! The baseline: a checkout's content at the time its worker was spawned.
//!
//! It is kept in an index and an object store of our own. So changes are found by content, however
//! they were made, and nothing of the user's is written to.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::scan::StatusScan;
use super::tree::UnstagedChange;
use super::tree::quoted;
use super::{Git, RepoPrograms, fields};
use crate::error::{ErrorContext, Result};
use crate::model::object_id::{CommitId, TreeId};
use crate::platform::fs::{fingerprint, path_from_bytes};
use crate::platform::paths::canonical;
use crate::store::files;

const FILE: &str = "baseline.json";
const WITHHELD: &str = "withheld";
/// Git's settings for our own index. A split index would be written into the user's repository, and
/// a checksum costs time.
const PRIVATE_INDEX: [&str; 4] = [
    "core.splitIndex=false",
    "core.ignoreStat=false",
    "core.safecrlf=false",
    "index.skipHash=true",
];
/// Uncommitted files are copied up to these limits, so that a diff can show what became of them.
const MAX_COPIED_FILE: u64 = 1 << 20;
const MAX_COPIED_BYTES: u64 = 16 << 20;
const MAX_COPIED_FILES: usize = 2000;

/// What a worker's changes are measured from.
pub struct Baseline {
    pub(super) dir: PathBuf,
    pub(super) programs: RepoPrograms,
    pub(super) recorded: BaselineFile,
    /// The files that were copied into a worktree and may hold secrets. They are in no tree of
    /// ours.
    pub(super) withheld: HashSet<PathBuf>,
}

/// The part of a baseline that is in its file.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct BaselineFile {
    /// The checkout, then its submodules.
    #[serde(rename = "checkouts")]
    pub repositories: Vec<RepoBaseline>,
    pub dirty: Vec<PathBuf>,
}

/// The state of one repository's checkout at the spawn.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct RepoBaseline {
    pub root: PathBuf,
    pub commit: CommitId,
    /// What its files held, committed or not.
    pub tree: TreeId,
    pub objects: PathBuf,
    /// The uncommitted files that were too large to copy, each with its fingerprint.
    #[serde(default)]
    pub uncopied: BTreeMap<PathBuf, String>,
}

impl Baseline {
    /// Names files that every baseline in `dir` is to leave out.
    pub fn withhold(dir: &Path, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let paths: Vec<_> = paths.iter().map(|path| path.as_os_str().as_encoded_bytes()).collect();
        files::create_dir(dir)?;
        files::write(&dir.join(WITHHELD), paths.join(&0))?;
        files::sync(&dir.join(WITHHELD))
    }

    /// Takes the baseline of the checkout that `cwd` is in. It replaces any that was in `dir`.
    pub fn take(cwd: &Path, dir: &Path, programs: RepoPrograms) -> Result<Self> {
        let mut baseline = Self::empty(dir, programs)?;
        baseline.add(&Git::of_checkout(cwd, programs)?)?;
        baseline.save().map(|()| baseline)
    }

    /// Makes a baseline from a worktree's HEAD alone, so that all that is uncommitted there counts
    /// as changed.
    pub fn of_head(git: &Git, dir: &Path) -> Result<Self> {
        let mut baseline = Self::empty(dir, git.programs)?;
        let (commit, objects) = (git.head()?, git.path(["rev-parse", "--git-path", "objects"])?);
        // Only the worktree's own index says which files a sparse checkout leaves out.
        copy_index(&git.git_dir().join("index"), &baseline.index(0))?;
        baseline.private(git.clone(), &objects, 0).bytes(["read-tree", "--reset", &commit])?;
        let top = RepoBaseline {
            root: git.dir.clone(),
            tree: git.tree_of(&commit)?,
            commit,
            objects,
            uncopied: BTreeMap::new(),
        };
        baseline.recorded.repositories.push(top);
        baseline.save().map(|()| baseline)
    }

    fn empty(dir: &Path, programs: RepoPrograms) -> Result<Self> {
        let path = dir.join(FILE);
        files::if_present(fs::remove_file(&path)).at("remove", &path)?;
        files::create_dir(&dir.join("objects"))?;
        Self::with(dir, programs, BaselineFile::default())
    }

    /// Writes the baseline's file.
    pub(super) fn save(&self) -> Result<()> {
        let path = self.dir.join(FILE);
        files::replace(&path, serde_json::to_vec_pretty(&self.recorded).at("write", &path)?)
    }

    /// Returns whether `dir` has all the files of a baseline.
    pub fn is_in(dir: &Path) -> bool {
        [FILE, "index-0", "objects"].iter().all(|name| dir.join(name).exists())
    }

    /// Removes the lock that a killed git has left on its index. Nothing else may be using it.
    pub fn unlock(&self) -> Result<()> {
        let lock = self.index(0).with_extension("lock");
        files::if_present(fs::remove_file(&lock)).at("remove", &lock).map(drop)
    }

    /// Reads the baseline that is stored in `dir`.
    pub fn load(dir: &Path, programs: RepoPrograms) -> Result<Self> {
        let path = dir.join(FILE);
        Self::with(
            dir,
            programs,
            serde_json::from_slice(&fs::read(&path).at("read", &path)?).at("read", &path)?,
        )
    }

    fn with(dir: &Path, programs: RepoPrograms, recorded: BaselineFile) -> Result<Self> {
        let listed =
            files::if_present(fs::read(dir.join(WITHHELD))).at("read in", dir)?.unwrap_or_default();
        let withheld = fields(&listed).map(|path| path_from_bytes(path.into())).collect();
        Ok(Self { dir: dir.into(), programs, recorded, withheld })
    }

    /// Returns the commit that the checkout was at.
    pub fn commit(&self) -> &str {
        self.recorded.repositories.first().map_or("", |top| &top.commit)
    }

    /// Returns the files that already differed from that commit.
    pub fn dirty(&self) -> &[PathBuf] {
        &self.recorded.dirty
    }

    fn add(&mut self, git: &Git) -> Result<()> {
        let number = self.recorded.repositories.len();
        let objects = git.path(["rev-parse", "--git-path", "objects"])?;
        copy_index(&git.path(["rev-parse", "--git-path", "index"])?, &self.index(number))?;
        let private = self.private(git.clone(), &objects, number);
        let scan = self.scan(&private, number)?;
        let dirty = scan.dirty();
        let commit = scan.head.unwrap_or_default();
        let (copied, uncopied) = split_by_copy_limits(git, scan.edits)?;
        private.put(&private.store(copied, &self.dir)?)?;
        let tree = if dirty.is_empty() {
            git.tree_of(&commit)?
        } else {
            TreeId::new(private.line(["write-tree"])?)
        };
        self.recorded.dirty.extend(dirty.iter().map(|path| git.dir.join(&*path.to_string_lossy())));
        self.recorded.repositories.push(RepoBaseline {
            root: git.dir.clone(),
            commit,
            tree,
            objects,
            uncopied,
        });

        for (_, path) in git.own_submodules()? {
            let dir = git.dir.join(path);
            if dir.join(".git").exists() && !self.has(&dir) {
                self.add(&Git::of_checkout(&dir, self.programs)?)?;
            }
        }
        Ok(())
    }

    /// Returns whether `dir` is the root of one of the baseline's repositories.
    pub(super) fn has(&self, dir: &Path) -> bool {
        canonical(dir)
            .is_ok_and(|dir| self.recorded.repositories.iter().any(|known| known.root == dir))
    }

    /// Returns the path of our index for the repository with this number.
    pub(super) fn index(&self, repository: usize) -> PathBuf {
        self.dir.join(format!("index-{repository}"))
    }

    /// Returns git that writes to our index for a repository and to our object store, and reads
    /// that repository's `objects` too.
    pub(super) fn private(&self, git: Git, objects: &Path, repository: usize) -> Git {
        git.without_hooks()
            .set(&PRIVATE_INDEX)
            .with("GIT_INDEX_FILE", self.index(repository))
            .with("GIT_OBJECT_DIRECTORY", self.dir.join("objects"))
            .with("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted(objects))
    }

    /// Finds the files that differ from our index, except the withheld ones.
    pub(super) fn scan(&self, private: &Git, repository: usize) -> Result<StatusScan> {
        // Git may note in our index which files it has read, and then does not read them again.
        let mut scan = StatusScan::of(&private.clone().with("GIT_OPTIONAL_LOCKS", "1"), false)?;
        scan.edits.retain(|edit| repository > 0 || !self.withheld.contains(&edit.path));
        Ok(scan)
    }
}

/// Returns what changes whenever the file at `path` does. It is empty if there is none.
pub(super) fn fingerprint_at(path: &Path) -> String {
    path.symlink_metadata().map(|metadata| fingerprint(&metadata)).unwrap_or_default()
}

fn remove_index(path: &Path) -> Result<()> {
    let remove =
        |stale: &Path| files::if_present(fs::remove_file(stale)).at("remove", stale).map(drop);
    remove(path).and_then(|()| remove(&path.with_added_extension("lock")))
}

/// Copies an index with its age, since git trusts a file's timestamp only if the index is newer.
pub(super) fn copy_index(from: &Path, to: &Path) -> Result<()> {
    remove_index(to)?;
    if let Some(modified) =
        files::if_present(fs::metadata(from).and_then(|from| from.modified())).at("read", from)?
    {
        fs::copy(from, to)
            .and_then(|_| File::options().write(true).open(to)?.set_modified(modified))
            .at("write", to)?;
    }
    Ok(())
}

/// Splits the edits into those to copy, and those to know by their fingerprints.
fn split_by_copy_limits(
    git: &Git,
    edits: Vec<UnstagedChange>,
) -> Result<(Vec<UnstagedChange>, BTreeMap<PathBuf, String>)> {
    let mut copied = Vec::new();
    let mut uncopied = BTreeMap::new();
    let mut room = MAX_COPIED_BYTES;
    for edit in edits {
        let path = git.dir.join(&edit.path);
        let Some(metadata) =
            path.symlink_metadata().ok().filter(|_| !edit.is_deleted && path.to_str().is_some())
        else {
            copied.push(edit);
            continue;
        };
        let can_be_copied = match metadata.is_dir() {
            // Git cannot point to a repository that has no commit.
            true => Git::at(&path, git.programs)?.commit("HEAD")?.is_some(),
            false => {
                let has_room =
                    metadata.len() <= MAX_COPIED_FILE.min(room) && copied.len() < MAX_COPIED_FILES;
                has_room && (metadata.is_symlink() || File::open(&path).is_ok())
            }
        };
        if can_be_copied {
            room = room.saturating_sub(metadata.len());
            copied.push(edit);
        } else {
            uncopied.insert(edit.path, fingerprint(&metadata));
        }
    }
    Ok((copied, uncopied))
}
