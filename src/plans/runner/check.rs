//! Runs the checks that are no worker's: before a step, and on the finished work. If one fails, it
//! finds out why, so that no worker is paid for a fault that is not in the work.

use super::Runner;
use crate::contract::checks;
use crate::error::Result;
use crate::landing::clean::{Checks, CleanCheckout};
use crate::model::brief;
use crate::model::contract::Check;
use crate::model::object_id::Range;
use crate::model::outcome::{FailureKind, Outcome};
use crate::plans::run::event::{Goal, RunEnding, RunEvent};
use crate::plans::run::facts::{ChangeOwner, CleanPass};

impl Runner {
    /// Returns these commands as the clean checkout takes them, if the caller may run them.
    pub(super) fn clean_checks(&self, commands: Vec<String>) -> Result<Checks> {
        let (spec, orders) = (&self.run.spec, self.state().orders());
        let (set_up, teardown) = (orders.wanted.terms.set_up()?, orders.wanted.terms.tear_down()?);
        if !commands.is_empty() || set_up.is_some() || teardown.is_some() {
            self.require_access(orders.access_of_commands(), "a plan's command")?;
        }
        let dir = spec.within(&spec.cwd).unwrap_or("".as_ref()).into();
        Ok(Checks {
            commands,
            set_up,
            teardown,
            are_parallel: orders.parallel_checks,
            dir,
            timeout: orders.check_timeout(),
            logs: self.run.checks_dir(),
            is_confined: orders.is_confined,
        })
    }

    fn clean<'a>(&'a self, checks: &'a Checks) -> CleanCheckout<'a> {
        CleanCheckout::new(&self.run.home, self.origin(), &self.run.spec.worktree, checks)
    }

    /// Runs the plan's checks on the branch's tip, before a step's work begins.
    pub(super) fn check_base(&mut self) -> Result<Vec<RunEvent>> {
        let (tip, checks) = (self.state().range.tip.clone(), self.state().checks());
        checks::require_outside(&checks, self.origin().root(), &self.run.home)?;
        self.set_up(&tip)?;
        let Some(failed) = self.run_at(&tip, &checks, "running the checks")? else {
            return Ok(vec![RunEvent::Checked { tree: self.origin().tree_of(&tip)?, checks }]);
        };
        let cause = format!(
            "a check fails before the step's work has begun; make it pass, or move it into the \
             step that is meant to make it pass{}: {}",
            self.about_dependencies(),
            brief::failed_check(&failed)
        );
        if let Some(moved) = self.take_in_target(checks)? {
            return Ok(vec![moved]);
        }
        let next =
            self.state().next_step().map(|at| Goal::Step(self.state().plan_steps()[at].id.clone()));
        if next.is_some_and(|goal| self.state().saved_by(&ChangeOwner::Goal(goal)).is_some()) {
            return Ok(vec![RunEvent::BaseFailed]);
        }
        // A person's edits may be meant to put it right. The checks then run on their commit.
        match self.state().saved.iter().find(|saved| saved.owner == ChangeOwner::Person).cloned() {
            Some(edits) => self.commit_edits(edits),
            None => Ok(vec![RunEvent::Ended(RunEnding::with_error(
                Outcome::Failed,
                FailureKind::Launch,
                cause,
            ))]),
        }
    }

    /// Runs the final checks in the clean checkout.
    pub(super) fn check_clean(&mut self) -> Result<RunEvent> {
        let (range, checks) =
            (self.state().range.clone(), self.clean_checks(self.state().final_checks())?);
        self.busy("running the checks in a clean checkout")?;
        let failed = self.clean(&checks).first_failure(&range.tip)?;
        match failed {
            Some(failed) => self.explain(&failed, &checks),
            None => {
                let (tree, set_up) = (
                    self.origin().tree_of(&range.tip)?,
                    checks.set_up.map(|set_up| set_up.command),
                );
                Ok(RunEvent::CheckedClean(CleanPass {
                    range,
                    tree,
                    set_up,
                    checks: checks.commands,
                }))
            }
        }
    }

    /// Finds out what to do about a check that the branch fails in the clean checkout.
    pub(super) fn explain(&mut self, failed: &Check, checks: &Checks) -> Result<RunEvent> {
        let (Range { base, tip }, evidence) =
            (self.state().range.clone(), brief::failed_check(failed));
        let reject = |cause: String| {
            RunEvent::Ended(RunEnding::with_error(Outcome::Rejected, FailureKind::Contract, cause))
        };
        let is_for_every_step = self.state().checks().contains(&failed.command);
        self.set_up(&tip)?;
        if self
            .run_at(
                &tip,
                std::slice::from_ref(&failed.command),
                "running the check again in its worktree",
            )?
            .is_none()
        {
            return Ok(reject(format!(
                "a check passes in the run's worktree, and fails in a clean checkout: {}. If \
                 source files are missing, use `send` to have them committed. If dependencies are \
                 missing, run `multi-harness init`, or run the plan again with `--setup`. The \
                 check: {evidence}",
                self.clean(checks).difference_from(&self.run.spec.worktree.root)?
            )));
        }
        if is_for_every_step && self.clean(checks).failure_of(failed, &base)?.is_some() {
            let moved = self.take_in_target(checks.commands.clone())?;
            let cause = format!(
                "a check fails with the work, and without it too{}: {evidence}",
                self.about_dependencies()
            );
            return Ok(moved.unwrap_or_else(|| reject(cause)));
        }
        Ok(RunEvent::CheckFailed { evidence })
    }

    /// Names the likeliest reason why a check fails with no work of ours, if the run has no set-up.
    fn about_dependencies(&self) -> &'static str {
        let remedy = ". A new checkout has no dependencies installed, so if it needs some, run \
                      `multi-harness init` or give `--setup`. The check";
        if self.state().orders().wanted.terms.setup.is_none() { remedy } else { "" }
    }

    /// Merges the user's branch into the run's, if it has moved and the checks pass on the result.
    fn take_in_target(&mut self, commands: Vec<String>) -> Result<Option<RunEvent>> {
        let (orders, tip) = (self.state().orders(), self.state().range.tip.clone());
        let is_behind = |target| {
            self.origin()
                .is_ancestor(target, &tip)
                .map(|has_it| !has_it || *target != *self.state().range.base)
        };
        let has_own_start =
            orders.wanted.options.from.is_some() || !self.state().included.unmerged.is_empty();
        if has_own_start || !self.observed.target.as_deref().map_or(Ok(false), is_behind)? {
            return Ok(None);
        }
        let target = self.target()?;
        let checks = self.clean_checks(commands)?;
        self.busy("checking the work together with your branch")?;
        let combined = self
            .with_landing(checks, Default::default(), |landing| landing.combine(&target, false))?;
        let Some(combined) = combined.ok().filter(|combined| combined.commit != tip) else {
            return Ok(None);
        };
        self.move_branch(&combined.commit, "take in your branch")?;
        let range = Range { base: target.commit, tip: combined.commit };
        Ok(Some(RunEvent::Moved { branch: self.run.worktree().branch, range }))
    }
}
