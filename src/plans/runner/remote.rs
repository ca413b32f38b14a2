//! Keeps a run's branch in step with a remote: pushes it, builds on what others have pushed, and
//! takes in its base.

use super::Runner;
use crate::error::{Kind, Result};
use crate::git::combine::Combination;
use crate::git::remote::{Remote, Upstream};
use crate::git::target::TargetBranch;
use crate::landing::merge_subject;
use crate::model::object_id::{CommitId, Range};
use crate::plans::run::event::RunEvent;
use crate::plans::run::facts::RunConflict;
use crate::plans::run::person::BlockingPoint;
use crate::plans::run::pull::PullEvent;
use crate::platform::testing;
use crate::text;

/// Of more unpushed commits, the oldest are named by their number only.
const MAX_UNPUSHED: usize = 50;

impl Runner {
    pub(super) fn remote<'a>(&'a self, name: &'a str) -> Remote<'a> {
        Remote { git: self.origin(), name, tokens: &self.tokens }
    }

    /// Returns the branch's name on the remote.
    pub(super) fn remote_branch(&self) -> String {
        self.state().pull.branch.clone().unwrap_or_else(|| self.run.worktree().branch)
    }

    pub(super) fn fetch_branch(&self) -> Result<CommitId> {
        let (name, branch) = (self.upstream().push_remote, self.remote_branch());
        let gone = || {
            Kind::Git.error(
                format!("the branch {branch} is gone from {name}"),
                "run `pr` to push it again",
            )
        };
        self.remote(&name).fetch(&branch)?.ok_or_else(gone)
    }

    pub(super) fn fetch_base(&self, base: &str) -> Result<CommitId> {
        let name = self.upstream().remote;
        let missing = || {
            Kind::Git.error(
                format!("{name} has no branch {base} to merge into"),
                "push that branch first",
            )
        };
        self.remote(&name).fetch(base)?.ok_or_else(missing)
    }

    /// Returns the branch that the work is to be merged into: the pull request's base, once there
    /// is one.
    pub(super) fn target(&self) -> Result<TargetBranch> {
        match (self.state().remote_target(), &self.observed.target) {
            (Some(_), Some(commit)) => {
                Ok(TargetBranch::on_remote(self.origin(), commit.clone(), None))
            }
            _ => TargetBranch::find(self.origin(), self.state().orders().target.as_deref()),
        }
    }

    /// Has the remote's branch be at the tip. If something else must come first, it returns the
    /// events of that.
    pub(super) fn push(
        &mut self,
        upstream: &Upstream,
        branch: &str,
    ) -> Result<Option<Vec<RunEvent>>> {
        let (git, Range { base, tip }) = (self.origin().clone(), self.state().range.clone());
        let found = self.remote(&upstream.push_remote).fetch(branch)?;
        let mut commits = git.unpushed(&base, [&upstream.remote, &upstream.push_remote])?;
        if let more @ 1.. = commits.len().saturating_sub(MAX_UNPUSHED) {
            commits.drain(..more);
            commits[0].1 += &format!(", and {} before it", text::count(more, "commit"));
        }
        let is_accepted = |(commit, subject): &(CommitId, String)| {
            self.state().accepted.contains(&BlockingPoint::Unpushed {
                commit: commit.clone(),
                subject: subject.clone(),
            })
        };
        if !commits.iter().all(is_accepted) {
            return Ok(Some(vec![PullEvent::Unpushed { commits }.into()]));
        }
        if let Some(remote) = found.clone().filter(|remote| *remote != tip)
            && !self.may_replace(&remote)?
        {
            return self.take_in(remote).map(Some);
        }
        if found.as_ref() != Some(&tip) {
            let said = self.remote(&upstream.push_remote).push(&tip, branch, found.as_ref())?;
            let links = said
                .lines()
                .filter_map(|line| line.strip_prefix("remote:"))
                .flat_map(str::split_whitespace);
            self.page_to_open =
                links.into_iter().find(|word| word.starts_with("https://")).map(Into::into);
            testing::pause("forge.pushed");
        }
        if self.state().pull.pushed.as_ref() != Some(&tip) || self.state().pull.branch.is_none() {
            self.record(PullEvent::Pushed { branch: branch.into(), commit: tip }.into())?;
        }
        Ok(None)
    }

    /// Returns whether a push over this commit of the remote's would lose nothing, and bring
    /// nothing back.
    fn may_replace(&self, remote: &CommitId) -> Result<bool> {
        let (git, tip) = (self.origin(), &self.state().range.tip);
        Ok(match &self.state().pull.pushed {
            Some(pushed) if pushed == remote => true,
            // Unless someone has reset the branch to take commits off it.
            Some(pushed) => git.is_ancestor(remote, tip)? && !git.is_ancestor(remote, pushed)?,
            None => {
                git.is_ancestor(remote, tip)? || git.has_had(&self.run.worktree().branch, remote)?
            }
        })
    }

    /// Puts the commits that have not been pushed onto the remote's branch, which someone else has
    /// moved.
    pub(super) fn take_in(&mut self, remote: CommitId) -> Result<Vec<RunEvent>> {
        let (git, Range { base, tip }) = (self.origin().clone(), self.state().range.clone());
        let fork = git.merge_base(&tip, [&*remote])?;
        let pushed = self.state().pull.pushed.clone();
        if pushed.is_none()
            && fork.as_ref().map_or(Ok(true), |fork| git.is_ancestor(fork, &base))?
        {
            let cause = format!(
                "the remote has a branch {} already, with other work",
                self.remote_branch()
            );
            return Err(Kind::Git
                .error(cause, "delete it there, or rename the run's branch with `git branch -m`"));
        }
        // The remote may have more of the run's commits than it has recorded as pushed.
        let shared = match (pushed, fork) {
            (Some(pushed), Some(fork)) if git.is_ancestor(&pushed, &fork)? => fork,
            (Some(pushed), _) if git.is_ancestor(&pushed, &tip)? => pushed,
            (_, fork) => fork.unwrap_or(base.clone()),
        };
        let is_rewritten = !git.is_ancestor(&shared, &remote)?;
        let own = Range { base: shared, tip: tip.clone() };
        let Combination { tree, conflicts } = git.apply(&own, &git.tree_of(&remote)?)?;
        if !conflicts.is_empty() {
            let start =
                git.scratch_commit(&tree, &[&remote, &tip], "Merge the work, with its conflicts")?;
            git.save(&self.run.spec.worktree, &start)?;
            let (dropped, base) =
                (is_rewritten.then_some(own.base), Some(self.base_under(&remote)?));
            let conflict = RunConflict {
                tip,
                target: remote,
                start,
                paths: conflicts,
                failed_check: None,
                dropped,
                base,
            };
            return Ok(vec![RunEvent::Conflicted(conflict)]);
        }
        let tip = match git.has_merges(&own)? && !is_rewritten {
            true => {
                git.commit_tree(&tree, &[&remote, &tip], &merge_subject(&self.run.worktree()))?
            }
            false => git.rebase(&own, &remote, &tree)?,
        };
        let range = Range { base: self.base_under(&tip)?, tip };
        self.move_branch(&range.tip, "take in what was pushed")?;
        Ok(vec![PullEvent::TookIn { remote, range }.into()])
    }

    /// Returns where the work in `tip` begins. Whoever has pushed it may have merged the base, or
    /// rebased onto it.
    fn base_under(&self, tip: &CommitId) -> Result<CommitId> {
        let (git, known) = (self.origin(), &self.state().range.base);
        let name =
            self.state().remote_target().map_or(self.upstream().branch, |(_, base)| base.into());
        Ok(match git.merge_base(tip, [&*self.fetch_base(&name)?])? {
            Some(fork) if git.is_ancestor(known, &fork)? || !git.is_ancestor(known, tip)? => fork,
            _ => known.clone(),
        })
    }

    /// Merges the base into the branch, as a landing would.
    pub(super) fn catch_up(&mut self) -> Result<Vec<RunEvent>> {
        let base = self.fetch_base(
            &self.state().pull.open().map(|opened| opened.base.clone()).unwrap_or_default(),
        )?;
        self.record(PullEvent::CatchingUp.into())?;
        self.combine_with(base, None)
    }

    /// Merges a base into the branch. If that has `dropped` the commit under the work, the work is
    /// copied onto it.
    pub(super) fn combine_with(
        &mut self,
        base: CommitId,
        dropped: Option<CommitId>,
    ) -> Result<Vec<RunEvent>> {
        self.busy("checking the work together with its base")?;
        let (target, checks) = (
            TargetBranch::on_remote(self.origin(), base, dropped),
            self.clean_checks(self.state().final_checks())?,
        );
        let combined = match self.with_landing(checks.clone(), Default::default(), |landing| {
            landing.combine(&target, false)
        })? {
            Ok(combined) if combined.commit != target.commit => combined,
            Ok(_) => {
                return Err(Kind::Conflict
                    .error("the base has all the work already", "close the pull request"));
            }
            Err(obstacle) => {
                return self.handle_obstacle(obstacle, &checks).map(|event| vec![event]);
            }
        };
        self.move_branch(&combined.commit, "take in the pull request's base")?;
        let range = Range { base: target.commit, tip: combined.commit };
        Ok(vec![RunEvent::Moved { branch: self.run.worktree().branch, range }])
    }
}
