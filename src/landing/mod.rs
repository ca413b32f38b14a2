//! Brings work into the user's branch. Workers, runs and `--force` all land this way.
//!
//! A [`Landing`] reads the target as it is now, and combines the work with it in git's object
//! store. It has the result checked in the [`clean`] checkout, and only then fast-forwards the
//! target. So the target moves to a commit that has passed, or not at all.

pub mod clean;
#[cfg(test)]
mod tests;

use std::fmt::{self, Display};
use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use self::clean::{Checks, CleanCheckout};
use crate::error::{Kind, Result};
use crate::git::combine::Combination;
use crate::git::commit::MERGE_HOOKS;
use crate::git::files::TreeEdits;
use crate::git::target::{self, TargetBranch};
use crate::git::{Git, RepoPrograms, slashed};
use crate::model::contract::Check;
use crate::model::object_id::{CommitId, Range, TreeId};
use crate::model::spec::Worktree;
use crate::platform::fs::Lock;
use crate::store::{Home, files};
use crate::text;

/// How long to wait for another landing, which may be running its checks or have a worker resolve a
/// conflict.
const LOCK_WITHIN: Duration = Duration::from_hours(12);
/// How often the work is combined and checked, if the target keeps moving meanwhile.
pub const MAX_TRIES: u32 = 3;

/// Work that is to land, with the checks that it must pass.
pub struct Landing<'a> {
    pub home: &'a Home,
    pub origin: &'a Git,
    /// Where the work was done.
    pub worktree: &'a Worktree,
    /// The work's own commits.
    pub work: Range,
    pub checks: Checks,
    /// A tree on which the checks have passed in the clean checkout already.
    pub passed: Option<TreeId>,
    /// Given the target and the merged tree, says what becomes of the files that code keeps, such
    /// as a plan's ticks.
    pub settle: &'a dyn Fn(&CommitId, &TreeId) -> Result<TreeEdits>,
    pub style: MergeStyle,
}

/// How the work is to show in the target's history.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct MergeStyle {
    /// It becomes one commit, with one parent.
    pub squash: bool,
    /// The message of the commit that lands it. There is then such a commit, even where a
    /// fast-forward would do.
    pub message: Option<String>,
}

/// Work that is in the target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Landed {
    /// The branch that has it, or `None` for a detached HEAD.
    pub branch: Option<String>,
    /// The commit that the target is at now.
    pub commit: CommitId,
    /// The files that the move changed.
    pub files: Vec<String>,
    /// The commit under the work that the user had dropped, and that has not come along.
    pub dropped: Option<CommitId>,
}

/// Such as `2 files; main is at 9f2c41d07e`.
impl Display for Landed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (files, branch) =
            (text::count(self.files.len(), "file"), self.branch.as_deref().unwrap_or("HEAD"));
        write!(f, "{files}; {branch} is at {:.10}", self.commit)?;
        self.dropped
            .iter()
            .try_for_each(|dropped| write!(f, ", without {dropped:.10}, which you had dropped"))
    }
}

/// Why work cannot land as it is.
pub enum Obstacle {
    /// The work and the target conflict, or pass the checks only apart.
    Conflict(MergeConflict),
    /// The work fails this check in the clean checkout, whatever the target has.
    WorkFails(Check),
    /// The target fails this check without the work, and has not always done so.
    TargetFails(Check),
}

/// A merge that git cannot complete by itself, or whose result fails a check.
pub struct MergeConflict {
    pub target: CommitId,
    /// The tree as git has merged it, with conflict markers.
    pub tree: TreeId,
    pub paths: Vec<String>,
    /// Where git found no conflict, the check that fails on the merged tree.
    pub failed_check: Option<Check>,
    /// As in [`Landed`]. If there is one, the work must be copied onto the target, and not merged.
    pub dropped: Option<CommitId>,
}

/// A commit that has both the target and the work.
pub struct Combined {
    pub commit: CommitId,
    dropped: Option<CommitId>,
}

/// The right to land in one repository. Landings go one at a time.
pub struct LandingLock {
    _held: File,
}

impl LandingLock {
    /// Waits for the lock, and repairs the user's checkout if the last landing was killed in it.
    pub fn acquire(home: &Home, origin: &Git) -> Result<Self> {
        let path = lock_path(home, origin);
        files::create_dir(path.parent().unwrap_or(&path))?;
        let _held = files::lock_as(files::lock_file(&path)?, &path, Lock::Exclusive, LOCK_WITHIN)?;
        target::repair(&note_path(home, origin), origin.programs()).map(|()| Self { _held })
    }
}

/// Waits for a landing that is moving the user's checkout, and repairs the checkout if that was
/// killed.
pub fn repair(home: &Home, origin: &Git) -> Result<()> {
    if note_path(home, origin).exists() {
        LandingLock::acquire(home, origin).map(drop)
    } else {
        Ok(())
    }
}

/// Returns the subject of a merge in git's own words, which hooks that judge messages know.
pub fn merge_subject(worktree: &Worktree) -> String {
    format!("Merge branch '{}'", worktree.branch)
}

fn lock_path(home: &Home, origin: &Git) -> PathBuf {
    home.root().join("merging").join(text::sha256(origin.root().as_os_str().as_encoded_bytes()))
}

fn note_path(home: &Home, origin: &Git) -> PathBuf {
    lock_path(home, origin).with_extension("move")
}

impl Landing<'_> {
    /// Lands the work on a branch, or with `None` on a detached HEAD. `confirm` can call that off,
    /// at the last moment.
    pub fn land(
        &self,
        branch: Option<&str>,
        _lock: &LandingLock,
        confirm: &dyn Fn() -> Result<()>,
    ) -> Result<Result<Landed, Obstacle>> {
        for _ in 0..MAX_TRIES {
            let target = TargetBranch::find(self.origin, branch)?;
            let Combined { commit, dropped } = match self.combine(&target, true)? {
                Ok(combined) => combined,
                Err(_) if target.has_moved()? => continue,
                Err(obstacle) => return Ok(Err(obstacle)),
            };
            confirm()?;
            let note = note_path(self.home, self.origin);
            let files = self.origin.differing(&target.commit, &commit)?;
            // A hook that runs in the user's checkout cannot be confined.
            let target = if self.checks.is_confined {
                target.without_changed_hooks(&files)?
            } else {
                target
            };
            if commit == target.commit
                || target.fast_forward(&commit, &self.worktree.branch, &note)?
            {
                return Ok(Ok(Landed { branch: target.branch, commit, files, dropped }));
            }
        }
        Err(Kind::Conflict.error(
            "your branch moved each time that the checks ran",
            "nothing was merged; try again",
        ))
    }

    /// Makes the commit that has the target and the work, and has passed the checks. No branch
    /// moves. The target is its first parent, or is under its first parents. With `is_to_land`, the
    /// user's own changes must leave room for it.
    pub fn combine(
        &self,
        target: &TargetBranch,
        is_to_land: bool,
    ) -> Result<Result<Combined, Obstacle>> {
        let (git, tip, onto) = (self.origin, &self.work.tip, &target.commit);
        let dropped = target.dropped_from(
            &self.work,
            &self.worktree.branch,
            self.worktree.start_branch.as_deref(),
        )?;
        let is_fast_forward = dropped.is_none() && git.leads_to(tip, onto)?;
        let Combination { tree, conflicts } =
            self.merge(onto, dropped.as_ref(), is_fast_forward)?;
        let conflict = |paths, failed_check| {
            Obstacle::Conflict(MergeConflict {
                target: onto.clone(),
                tree: tree.clone(),
                paths,
                failed_check,
                dropped: dropped.clone(),
            })
        };
        if !conflicts.is_empty() {
            return Ok(Err(conflict(conflicts, None)));
        }
        let files = git.differing(onto, &tree)?;
        if files.is_empty() && (!is_fast_forward || self.style.squash) {
            return Ok(Ok(Combined { commit: onto.clone(), dropped }));
        }
        if is_to_land {
            target.require_room_for(&files)?;
        }

        let mut clean = CleanCheckout::new(self.home, git, self.worktree, &self.checks);
        let is_the_work = git.tree_of(tip)? == tree;
        let draft = if is_fast_forward && is_the_work {
            tip.clone()
        } else {
            git.scratch_commit(&tree, &[onto, tip], "Trial")?
        };
        if self.passed.as_ref() != Some(&tree)
            && let Some(failed) = clean.first_failure(&draft)?
        {
            return Ok(Err(match self.blame(&mut clean, &failed, onto, is_the_work)? {
                Some(obstacle) => obstacle,
                None => conflict(Vec::new(), Some(failed)),
            }));
        }
        let commit = match &dropped {
            _ if self.style.squash => self.merge_commit(&mut clean, &draft, &tree, onto)?,
            _ if draft == *tip && self.has_the_message(tip)? => draft,
            Some(dropped) => {
                git.rebase(&Range { base: dropped.clone(), tip: tip.clone() }, onto, &tree)?
            }
            None => self.merge_commit(&mut clean, &draft, &tree, onto)?,
        };
        Ok(Ok(Combined { commit, dropped }))
    }

    /// Returns whether the target has all the work, by its commits or, as after a squash, by its
    /// content.
    pub fn is_in(&self, target: &CommitId) -> Result<bool> {
        if self.origin.is_ancestor(&self.work.tip, target)? {
            return Ok(true);
        }
        let merged = self.merge(target, Some(&self.work.base), false)?;
        let has_changes =
            self.origin.tree_of(&self.work.base)? != self.origin.tree_of(&self.work.tip)?;
        Ok(has_changes
            && merged.conflicts.is_empty()
            && merged.tree == self.origin.tree_of(target)?)
    }

    /// Merges the work into `onto`. With `after`, it takes only the changes that follow that
    /// commit.
    fn merge(
        &self,
        onto: &CommitId,
        after: Option<&CommitId>,
        is_fast_forward: bool,
    ) -> Result<Combination> {
        let (git, tip) = (self.origin, &self.work.tip);
        let Combination { tree, mut conflicts } = match after {
            Some(base) => {
                git.apply(&Range { base: base.clone(), tip: tip.clone() }, &git.tree_of(onto)?)?
            }
            None if is_fast_forward => {
                Combination { tree: git.tree_of(tip)?, conflicts: Vec::new() }
            }
            None => git.merge(onto, tip)?,
        };
        let edits = (self.settle)(onto, &tree)?;
        conflicts.retain(|path| edits.keys().all(|settled| slashed(settled) != *path));
        Ok(Combination { tree: git.edit_tree(&tree, &edits)?, conflicts })
    }

    /// Finds the side that fails a check by itself, if one does.
    fn blame(
        &self,
        clean: &mut CleanCheckout<'_>,
        failed: &Check,
        onto: &CommitId,
        is_the_work: bool,
    ) -> Result<Option<Obstacle>> {
        let of_work = if is_the_work {
            Some(failed.clone())
        } else {
            clean.failure_of(failed, &self.work.tip)?
        };
        let of_target = clean.failure_of(failed, onto)?;
        // A check that fails on the base as well may be one that only the work can pass.
        let base_passes = |clean: &mut CleanCheckout<'_>| {
            Result::Ok(
                *onto != self.work.base && clean.failure_of(failed, &self.work.base)?.is_none(),
            )
        };
        Ok(match (of_work, of_target) {
            (_, Some(failed)) if base_passes(clean)? => Some(Obstacle::TargetFails(failed)),
            (of_work, _) => of_work.map(Obstacle::WorkFails),
        })
    }

    /// Returns whether a commit has the message that was asked for, if one was.
    fn has_the_message(&self, commit: &CommitId) -> Result<bool> {
        self.style
            .message
            .as_ref()
            .map_or(Ok(true), |asked| Ok(self.origin.message_of(commit)?.trim() == asked.trim()))
    }

    /// Makes the merge commit, or the squashed one, with the user's hooks. `draft` has its tree.
    fn merge_commit(
        &self,
        clean: &mut CleanCheckout<'_>,
        draft: &CommitId,
        tree: &TreeId,
        onto: &CommitId,
    ) -> Result<CommitId> {
        let (git, tip) = (self.origin, &self.work.tip);
        git.require_identity()?;
        let (mut message, conventional) = match &self.style {
            MergeStyle { message: Some(message), .. } => (message.clone(), None),
            MergeStyle { squash: true, .. } => (git.squashed_message(&self.work, onto)?, None),
            _ => (
                merge_subject(self.worktree),
                Some(format!("chore: merge {}", self.worktree.branch)),
            ),
        };
        let merged = (!self.style.squash).then_some(tip);
        if git.programs() == RepoPrograms::Run && git.has_hook(&MERGE_HOOKS)? {
            let merging = clean.at(draft)?.with_hooks_in(clean.sandbox()?.as_ref())?;
            merging.detach_at(onto)?;
            merged.map_or(Ok(()), |tip| merging.begin_merge(tip))?;
            message = match (merging.run_hooks(&MERGE_HOOKS, &message)?, conventional) {
                (Ok(message), _) => message,
                (Err(said), Some(other)) => {
                    merging.run_hooks(&MERGE_HOOKS, &other)?.map_err(|_| git.refusal(&said))?
                }
                (Err(said), None) => return Err(git.refusal(&said)),
            };
        }
        git.commit_tree(tree, &Vec::from_iter([onto].into_iter().chain(merged)), &message)
    }
}
