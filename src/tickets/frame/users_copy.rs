//! Keeps the branch's copy of a ticket in step with the one in the user's checkout, and leaves one of them in the end.

use std::path::{Path, PathBuf};

use super::{START, TicketFrame};
use crate::error::{Context, Kind, Result};
use crate::plans::document::with_front_matter;
use crate::plans::frame::{Chore, Move};
use crate::plans::run::state::State;
use crate::settings::file;
use crate::store::files;
use crate::tickets::ticket::{self, BUCKETS, Status};

/// The files in `dir` and in its folders, from `dir`.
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

/// A ticket's file, but for what a run changes in it.
fn as_written(text: &str) -> String {
    with_front_matter(&with_front_matter(text, "status", ""), "branch", "").replace("[x]", "[ ]")
}

fn digest_of(task: &str) -> String {
    crate::text::sha256(as_written(task).replace("\r\n", "\n"))
}

impl TicketFrame {
    /// The user's copy counts, committed or not, unless the branch has taken the ticket further.
    pub(super) fn start(&self) -> Result<Chore> {
        let own = self.found_in(&self.spec.worktree.root);
        let users = self.found_in(&self.spec.worktree.origin);
        let Some((_, users)) = users.filter(|(status, _)| own.as_ref().is_none_or(|(own, _)| own <= status)) else {
            return self.chore(START, "move to in-progress", &self.dir()?, Status::InProgress, Vec::new());
        };
        let mut chore = self.chore(START, "move to in-progress", &users, Status::InProgress, Vec::new())?;
        let to = self.place(&self.spec.worktree.root, Status::InProgress);
        chore.rename = own.filter(|(_, dir)| *dir != to).map(|(_, dir)| (dir, to.clone()));
        for name in files_in(&users)?.iter().filter(|name| *name != ticket::FILE) {
            chore.files.push((to.join(name), std::fs::read(users.join(name)).at("read", &users.join(name))?));
        }
        Ok(chore)
    }

    /// The text in the user's checkout and its digest, while the ticket is still to be done there.
    pub(super) fn users_task(&self) -> Result<Option<(String, String)>> {
        let users = self.found_in(&self.spec.worktree.origin).filter(|(status, _)| *status < Status::Review);
        let text = users.map(|(_, dir)| file::read_exactly(&dir.join(ticket::FILE))).transpose()?.flatten();
        Ok(text.map(|text| (text.clone(), digest_of(&text))))
    }

    /// The user may edit their copy at any time, and the work is held to that.
    pub(super) fn take_up_edit(&self, state: &State) -> Result<Option<Move>> {
        // An edit that has been verified stands, even if the user stashes it to make way for the merge.
        let is_known =
            |digest| state.sources.last() == Some(digest) || state.is_verified && state.sources.contains(digest);
        let Some((text, digest)) = self.users_task()? else { return Ok(None) };
        if is_known(&digest) {
            return Ok(None);
        }
        let own = digest_of(&file::read_exactly(&self.dir()?.join(ticket::FILE))?.unwrap_or_default());
        if own != digest && state.sources.last().is_some_and(|taken| *taken != own) {
            let cause = format!("the ticket has been edited both in your checkout and in {}", self.dir()?.display());
            return Err(Kind::Conflict.error(cause, "give the two the same text"));
        }
        let pages = vec![(ticket::FILE, text)];
        let chore =
            self.chore("your edit of the ticket", "take up an edit", &self.dir()?, Status::InProgress, pages)?;
        Ok(Some(Move::Write(Chore { source: Some(digest), ..chore })))
    }

    /// What only a copy has is kept.
    pub(super) fn drop_copies(&self, remove: Vec<PathBuf>) -> Result<Chore> {
        let (dir, mut files) = (self.dir()?, Vec::new());
        for copy in &remove {
            for name in files_in(copy)?.iter().filter(|name| !dir.join(name).exists()) {
                files.push((dir.join(name), std::fs::read(copy.join(name)).at("read", &copy.join(name))?));
            }
        }
        let commit = Some(("keep one copy".into(), [&remove[..], &[dir]].concat()));
        Ok(Chore { name: "the removal of a second copy".into(), remove, files, commit, ..Chore::default() })
    }

    /// A ticket that was never committed is still where the user left it. What they have changed since stays there.
    pub(super) fn drop_users_copy(&self) -> Result<()> {
        let origin = &self.spec.worktree.origin;
        let Some((status, merged)) = self.found_in(origin) else { return Ok(()) };
        let plain = |path: &Path| {
            let bytes = std::fs::read(path).ok()?;
            Some(String::from_utf8(bytes.clone()).map_or(bytes, |text| as_written(&text).into_bytes()))
        };
        for left in BUCKETS.into_iter().filter(|earlier| *earlier < status).map(|earlier| self.place(origin, earlier)) {
            if left.exists() && files_in(&left)?.iter().all(|name| plain(&left.join(name)) == plain(&merged.join(name)))
            {
                std::fs::remove_dir_all(&left).at("remove", &left)?;
            }
        }
        Ok(())
    }
}
