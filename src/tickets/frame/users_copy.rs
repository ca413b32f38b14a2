//! Keeps the branch's copy of a ticket in step with the one in the user's checkout, and leaves one
//! of them in the end.

use std::path::{Path, PathBuf};

use super::{START, TicketFrame};
use crate::error::{ErrorContext, Kind, Result};
use crate::git::files::{FileContent, TreeEdits};
use crate::model::object_id::{CommitId, TreeId};
use crate::plans::document::with_front_matter;
use crate::plans::frame::{FrameAction, Patch};
use crate::plans::run::state::RunState;
use crate::plans::source::Trees;
use crate::settings::file;
use crate::store::files;
use crate::tickets::ticket::{self, BUCKETS, TicketStatus};

/// The ticket in the user's checkout, committed or not.
pub struct UsersCopy {
    status: TicketStatus,
    task: String,
    /// Its files, from its folder.
    files: Vec<PathBuf>,
}

/// Lists the files in `dir` and in its folders, relative to `dir`.
fn files_in(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in files::list(dir)? {
        let name = PathBuf::from(path.file_name().unwrap_or_default());
        if path.is_symlink() || !path.is_dir() {
            found.extend(path.is_file().then_some(name));
        } else {
            found.extend(files_in(&path)?.into_iter().map(|file| name.join(file)));
        }
    }
    Ok(found)
}

/// Returns a ticket's text without what a run changes in it.
fn as_written(text: &str) -> String {
    with_front_matter(&with_front_matter(text, "status", ""), "branch", "").replace("[x]", "[ ]")
}

fn digest_of(task: &str) -> String {
    crate::text::sha256(as_written(task).replace("\r\n", "\n"))
}

impl TicketFrame {
    fn users_place(&self, status: TicketStatus) -> PathBuf {
        self.spec.worktree.origin.join(self.place(status))
    }

    /// Reads the ticket in the user's checkout, if it is there.
    pub(super) fn read_users_copy(&self) -> Result<Option<UsersCopy>> {
        for (status, dir) in
            BUCKETS.into_iter().rev().map(|status| (status, self.users_place(status)))
        {
            if let Some(task) = file::read_exactly(&dir.join(ticket::FILE))? {
                return Ok(Some(UsersCopy { status, task, files: files_in(&dir)? }));
            }
        }
        Ok(None)
    }

    /// Returns the patch that takes the ticket up. The user's copy counts, unless the branch has
    /// taken it further.
    pub(super) fn start(&self) -> Result<Patch> {
        let (task, added) = match self
            .users
            .as_ref()
            .filter(|users| self.own.as_ref().is_none_or(|own| own.status <= users.status))
        {
            Some(UsersCopy { status, task, files }) => (
                task,
                files
                    .iter()
                    .map(|name| {
                        (name.clone(), FileContent::File(self.users_place(*status).join(name)))
                    })
                    .collect(),
            ),
            None => (&self.own()?.pages[ticket::FILE], TreeEdits::new()),
        };
        let source = self.users_task().map(digest_of);
        Ok(Patch {
            source,
            ..self.patch(START, "move to in-progress", TicketStatus::InProgress, task, added)
        })
    }

    /// Returns the text in the user's checkout, while the ticket is still to be done there.
    fn users_task(&self) -> Option<&str> {
        self.users
            .as_ref()
            .filter(|users| users.status < TicketStatus::Review)
            .map(|users| &*users.task)
    }

    /// Takes up an edit of the user's copy. They may make one at any time, and the work is held to
    /// it.
    pub(super) fn take_up_edit(&self, state: &RunState) -> Result<Option<FrameAction>> {
        let Some((task, digest)) = self.users_task().map(|task| (task, digest_of(task))) else {
            return Ok(None);
        };
        // An edit that has been verified stands, even if the user stashes it to make way for the
        // merge.
        let is_verified = state.verified.is_some() && self.own()?.status >= TicketStatus::Review;
        if state.sources.last() == Some(&digest) || is_verified && state.sources.contains(&digest) {
            return Ok(None);
        }
        let own = digest_of(&self.own()?.pages[ticket::FILE]);
        if own != digest && state.sources.last().is_some_and(|taken| *taken != own) {
            let cause = format!(
                "the ticket has been edited both in your checkout and in {}",
                self.dir().display()
            );
            return Err(Kind::Conflict
                .error(cause, "make the two copies the same, and run the ticket again"));
        }
        let patch = self.patch(
            "your edit of the ticket",
            "take up an edit",
            TicketStatus::InProgress,
            task,
            TreeEdits::new(),
        );
        Ok(Some(FrameAction::Write(Patch { source: Some(digest), ..patch })))
    }

    /// Returns the edits that leave the merged tree with one copy, though the user has committed or
    /// edited theirs since the run began. A file of theirs that the branch has not taken up is
    /// never dropped.
    pub(super) fn keep_one_copy(
        &self,
        state: &RunState,
        trees: &Trees,
        target: &CommitId,
        merged: &TreeId,
    ) -> Result<TreeEdits> {
        let (mut edits, Some(own)) = (TreeEdits::new(), &self.own) else {
            return Ok(TreeEdits::new());
        };
        let home = self.place(own.status);
        for theirs in
            self.copies_in(trees, target)?.iter().filter(|theirs| theirs.status < own.status)
        {
            if !state.sources.contains(&digest_of(&theirs.pages[ticket::FILE])) {
                continue;
            }
            let dir = self.place(theirs.status);
            edits.insert(
                home.join(ticket::FILE),
                FileContent::Blob(own.files[Path::new(ticket::FILE)].clone()),
            );
            for (path, blob) in trees.git.blobs(merged, std::slice::from_ref(&dir))? {
                let name = path.strip_prefix(&dir).unwrap_or(&path);
                let written = |blob| trees.text(blob, &path).ok().map(|text| as_written(&text));
                match own.files.get(name) {
                    None => drop(edits.insert(home.join(name), FileContent::Blob(blob))),
                    Some(own)
                        if name == ticket::FILE
                            || *own == blob
                            || written(own).is_some_and(|own| Some(own) == written(&blob)) => {}
                    Some(_) => continue,
                }
                edits.insert(path, FileContent::Absent);
            }
        }
        Ok(edits)
    }

    /// Deletes a copy that was never committed, and is still where the user left it. One that they
    /// have changed stays.
    pub(super) fn drop_users_copy(&self) -> Result<()> {
        let Some(status) = self.read_users_copy()?.map(|users| users.status) else { return Ok(()) };
        let merged = self.users_place(status);
        let plain = |path: &Path| match file::read_exactly(path) {
            Ok(text) => text.map(|text| as_written(&text)),
            Err(_) => files::digest(path),
        };
        for left in BUCKETS
            .into_iter()
            .filter(|earlier| *earlier < status)
            .map(|earlier| self.users_place(earlier))
        {
            if left.exists()
                && files_in(&left)?.iter().all(|name| {
                    plain(&left.join(name))
                        .is_some_and(|own| Some(own) == plain(&merged.join(name)))
                })
            {
                std::fs::remove_dir_all(&left).at("remove", &left)?;
            }
        }
        Ok(())
    }
}
