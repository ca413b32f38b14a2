//! The user's branch, and the fast-forward that lands work on it.
//!
//! We never interrupt that move. If its git is killed, a note of the move remains, by which
//! [`repair`] undoes it.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::checkout::git_dir_of;
use super::refs::full_name;
use super::tree::TreeEntry;
use super::tree::UnstagedChange;
use super::{Git, RepoPrograms, locks, slashed};
use crate::error::{ErrorContext, Kind, Result};
use crate::model::object_id::{CommitId, Range};
use crate::platform::fs::Lock;
use crate::platform::{env, process};
use crate::store::files;
use crate::text;

/// How long to wait for a move that another process began. It ends within git's own time limit,
/// even if its caller is gone.
const MOVE_WITHIN: Duration = Duration::from_mins(11);
/// A dropped commit is looked for in this many of the branch's last positions.
const MAX_REFLOG: &str = "--max-count=500";
/// A file that was cut off in mid-write is recognised up to this size.
const MAX_COMPARED: u64 = 4 << 20;

/// The user's branch as it was found, in a state to be merged into.
pub struct TargetBranch {
    origin: Git,
    /// `None` for a detached HEAD.
    pub branch: Option<String>,
    pub commit: CommitId,
    /// The checkout that is on it, if any is.
    checkout: Option<Git>,
    /// For a remote's branch, whose past is not known here: the commit under the work that it has
    /// dropped, if any.
    on_remote: Option<Option<CommitId>>,
}

/// The note of a move that has begun in a checkout.
#[derive(Serialize, Deserialize)]
struct BranchMove {
    checkout: PathBuf,
    branch: Option<String>,
    range: Range,
}

impl TargetBranch {
    /// Reads a branch. With `None` it reads HEAD, which must be detached.
    pub fn find(origin: &Git, branch: Option<&str>) -> Result<Self> {
        let (commit, checkout) = match branch {
            Some(name) => {
                let [found] = origin.branches([name])?;
                let gone = || {
                    Kind::Git.error(
                        format!("the branch {name} is gone"),
                        "check out the branch that should get the work, and run `merge`",
                    )
                };
                let found = found.ok_or_else(gone)?;
                let holder = match found.checkout.filter(|root| root.exists()) {
                    None => origin.checkout_rebasing(name)?,
                    holder => holder,
                };
                (found.commit, holder.map(|root| Git::at(&root, origin.programs)).transpose()?)
            }
            None => match origin.branch()? {
                None => (origin.head()?, Some(origin.clone())),
                Some(name) => {
                    let cause =
                        format!("the work began on a detached HEAD, and you are now on {name}");
                    return Err(Kind::Conflict.error(
                        cause,
                        format!("nothing was merged; run `merge` to merge the work into {name}"),
                    ));
                }
            },
        };
        checkout.iter().try_for_each(Git::require_no_operation)?;
        Ok(Self {
            origin: origin.clone(),
            branch: branch.map(Into::into),
            commit,
            checkout,
            on_remote: None,
        })
    }

    /// Returns a remote's branch, which work can be combined with and cannot be landed on.
    pub fn on_remote(origin: &Git, commit: CommitId, dropped: Option<CommitId>) -> Self {
        Self {
            origin: origin.clone(),
            branch: None,
            commit,
            checkout: None,
            on_remote: Some(dropped),
        }
    }

    /// Returns its name as `git merge` takes it.
    pub fn name(&self) -> String {
        self.branch.clone().unwrap_or_else(|| format!("{:.10}", self.commit))
    }

    /// Returns the newest commit under `work` that the user has dropped by a reset, an amend or a
    /// rebase, if any.
    ///
    /// `source` is the work's own branch, and `start` the user's branch that it began on.
    pub fn dropped_from(
        &self,
        work: &Range,
        source: &str,
        start: Option<&str>,
    ) -> Result<Option<CommitId>> {
        if let Some(dropped) = &self.on_remote {
            return Ok(dropped.clone());
        }
        let git = &self.origin;
        let name = self.branch.as_deref().map_or("HEAD".into(), full_name);
        let log = git.line([
            "log",
            "--walk-reflogs",
            "--no-show-signature",
            "--format=%H %gs",
            MAX_REFLOG,
            &name,
            "--",
        ])?;
        let positions =
            || log.lines().filter_map(|entry| entry.split(' ').next()).chain([&*self.commit]);
        // The work may have taken in more of the user's commits than its base. But if it has been
        // merged before, its own are among the branch's past too.
        let taken_in = git
            .merge_base(&work.tip, positions())?
            .filter(|had| *had != work.tip && !log.contains(source));
        let had = match taken_in {
            None => git.merge_base(&work.base, positions())?,
            some => some,
        };
        if let Some(had) = had
            && !git.is_ancestor(&had, &self.commit)?
            // HEAD's past is also that of every branch that it has been on.
            && (self.branch.is_some()
                || git
                    .line(["rev-list", "-1", &had, "--not", "--exclude=mh/*", "--branches"])?
                    .is_empty())
        {
            return Ok(Some(had));
        }
        let Some(start) = start.map(|name| git.commit(&full_name(name))).transpose()?.flatten()
        else {
            return Ok(None);
        };
        let is_kept =
            git.is_ancestor(&work.base, &self.commit)? || git.is_ancestor(&work.base, &start)?;
        Ok((!is_kept).then(|| work.base.clone()))
    }

    /// Fails if the user's uncommitted changes are in the way of a change to these files.
    pub fn require_room_for(&self, files: &[String]) -> Result<()> {
        let mut dirty = self.checkout.as_ref().map(Git::dirty).transpose()?.unwrap_or_default();
        dirty.retain(|path| files.binary_search(path).is_ok());
        if dirty.is_empty() {
            return Ok(());
        }
        let cause =
            format!("the merge would touch your uncommitted changes to {}", text::some(&dirty));
        Err(Kind::Conflict.error(cause, "commit or stash them first"))
    }

    /// Returns whether it is no longer as it was found.
    pub fn has_moved(&self) -> Result<bool> {
        let now = Self::find(&self.origin, self.branch.as_deref())?;
        let root = |target: &Self| target.checkout.as_ref().map(|checkout| checkout.dir.clone());
        Ok(now.commit != self.commit || root(&now) != root(self))
    }

    /// Returns a target whose move runs no hook, if that move would change the hooks at these
    /// `paths`.
    pub fn without_changed_hooks(mut self, paths: &[String]) -> Result<Self> {
        if let Some(checkout) = self.checkout.take() {
            self.checkout = Some(if checkout.is_any_a_hook(paths)? {
                checkout.without_hooks()
            } else {
                checkout
            });
        }
        Ok(self)
    }

    /// Fast-forwards the branch, and its checkout, to `commit`. Returns `false` if the user has
    /// moved it first.
    ///
    /// `source` names the work in the reflog, and `note` is where the note of the move is kept.
    pub fn fast_forward(&self, commit: &CommitId, source: &str, note: &Path) -> Result<bool> {
        if self.has_moved()? {
            return Ok(false);
        }
        let action = format!("merge {source}");
        let moved = match &self.checkout {
            Some(checkout) => self.move_checkout(checkout, commit, &action, note),
            None => self
                .origin
                .move_branch(&self.name(), Some(&self.commit), commit, &action)
                .map(|()| true),
        };
        match moved {
            Err(_) if self.has_moved()? => Ok(false),
            moved => moved,
        }
    }

    fn move_checkout(
        &self,
        checkout: &Git,
        commit: &CommitId,
        action: &str,
        note: &Path,
    ) -> Result<bool> {
        let lock = checkout.git_dir().join("index.lock");
        if lock.exists() {
            let remedy = "try again once the other git command has ended; if none is running, \
                          delete that file";
            return Err(Kind::Conflict
                .error(format!("git's index is locked by {}", lock.display()), remedy));
        }
        let range = Range { base: self.commit.clone(), tip: commit.clone() };
        let begun =
            BranchMove { checkout: checkout.dir.clone(), branch: self.branch.clone(), range };
        files::replace(note, serde_json::to_vec(&begun).at("write", note)?)?;
        // As git's input, the note stays locked until git has ended, whatever becomes of us.
        let held = files::lock(files::open_to_lock(note).at("open", note)?, note)?;
        let plainly = [
            "merge",
            "--quiet",
            "--ff-only",
            "--no-squash",
            "--no-autostash",
            "--no-overwrite-ignore",
        ];
        let git = checkout.clone().with("GIT_REFLOG_ACTION", action);
        let mut merge = git.command(plainly.into_iter().chain(["--no-verify-signatures", commit]));
        // So that neither Ctrl-C nor `stop` reaches it.
        process::in_own_group(&mut merge).env_remove(env::LAUNCH_MARK);
        let merged = git.succeed(&mut merge, held);
        drop(merge);
        if let Err(error) = merged {
            return repair(note, checkout.programs).and(Err(error));
        }

        // `git merge` cannot be told where the branch must be, so a reset in the last instant is
        // found only now.
        let found = checkout.commit("ORIG_HEAD")?.unwrap_or(self.commit.clone());
        let is_as_planned = found == self.commit && checkout.branch()? == self.branch;
        if !is_as_planned && checkout.head()? == *commit {
            checkout.bytes(["read-tree", "-m", "-u", commit, &found])?;
            checkout.bytes(["update-ref", "-m", "take back a merge", "HEAD", &found, commit])?;
        }
        files::if_present(fs::remove_file(note)).at("remove", note)?;
        Ok(is_as_planned)
    }
}

/// Waits for the move that `note` tells of, if any. If it was cut short, the checkout is put back
/// as it was.
pub fn repair(note: &Path, programs: RepoPrograms) -> Result<()> {
    let Some(file) = files::if_present(files::open_to_lock(note)).at("open", note)? else {
        return Ok(());
    };
    let _held = files::lock_as(file, note, Lock::Exclusive, MOVE_WITHIN)?;
    let Some(bytes) = files::if_present(fs::read(note)).at("read", note)? else { return Ok(()) };
    let BranchMove { checkout, branch, range } = serde_json::from_slice(&bytes).at("read", note)?;
    if checkout.join(".git").exists() {
        let git = Git::at(&checkout, programs)?.without_hooks();
        let (git_dir, common) = (git.git_dir(), git.common_dir());
        let mut stale = locks::locks_in(&git_dir)?;
        stale.extend(branch.iter().map(|name| common.join(full_name(name) + ".lock")));
        locks::clear(stale, &git)?;
        if git.branch()? == branch && !git.is_ancestor(&range.tip, "HEAD")? {
            git.roll_back(&range, &git_dir)?;
        }
    }
    files::if_present(fs::remove_file(note)).at("remove", note).map(drop)
}

impl Git {
    /// Returns the checkout in which a rebase of this branch is under way. Git lists it as
    /// detached.
    fn checkout_rebasing(&self, branch: &str) -> Result<Option<PathBuf>> {
        let listed = self.worktree_records()?;
        let detached = listed
            .split(String::is_empty)
            .filter(|entry| entry.iter().any(|line| line == "detached"));
        for root in detached.filter_map(|entry| entry[0].strip_prefix("worktree ")).map(Path::new) {
            let git_dir = git_dir_of(root);
            let rebased = |dir: &&str| fs::read_to_string(git_dir.join(dir).join("head-name")).ok();
            if ["rebase-merge", "rebase-apply"]
                .iter()
                .filter_map(rebased)
                .any(|name| name.trim() == full_name(branch))
            {
                return Ok(Some(root.into()));
            }
        }
        Ok(None)
    }

    /// Undoes what a fast-forward over `range` has written. A file that a person has edited since
    /// is left alone.
    fn roll_back(&self, range: &Range, scratch: &Path) -> Result<()> {
        let arriving = self.differing_entries(&range.base, &range.tip)?;
        let is_there = |entry: &&TreeEntry| {
            self.dir.join(&entry.path).symlink_metadata().is_ok_and(|found| !found.is_dir())
        };
        let present = arriving.iter().filter(is_there);
        let edits = present.map(|entry| UnstagedChange {
            indexed: entry.object.clone(),
            ..UnstagedChange::untracked(entry.path.clone())
        });
        let mut edited = Vec::new();
        for (now, new) in
            self.store(edits.collect(), scratch)?.into_iter().zip(arriving.iter().filter(is_there))
        {
            if now.object != new.object && !self.is_cut_off(new)? {
                edited.push(now.path);
            }
        }
        let mut entries = self.differing_entries(&range.tip, "HEAD")?;
        entries.retain(|entry| {
            arriving.binary_search_by(|new| new.sort_key().cmp(entry.sort_key())).is_ok()
        });
        self.put(&entries)?;
        entries.retain(|entry| !edited.contains(&entry.path));
        self.write_files(&entries, scratch)?;
        self.answer(["update-index", "-q", "--refresh"]).map(drop)
    }

    /// Returns whether the file at an entry's path is the start of that entry's content.
    fn is_cut_off(&self, TreeEntry { path, object }: &TreeEntry) -> Result<bool> {
        let full = self.dir.join(path);
        let is_small = full
            .symlink_metadata()
            .is_ok_and(|found| found.is_file() && found.len() <= MAX_COMPARED);
        let Some(object) = object.as_ref().filter(|object| is_small && !object.is_pointer()) else {
            return Ok(false);
        };
        let whole = self.first_bytes(
            ["cat-file", "--filters", &format!("--path={}", slashed(path)), &object.id],
            MAX_COMPARED,
        )?;
        Ok(whole.starts_with(&fs::read(&full).at("read", &full)?))
    }
}
