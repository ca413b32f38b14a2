//! Lands a run's branch, and keeps the plan's ticks right in the user's branch and checkout.

use super::Runner;
use crate::error::{Kind, Result};
use crate::git::files::{FileContent, TreeEdits};
use crate::landing::clean::Checks;
use crate::landing::{self, Landed, Landing, LandingLock, MAX_TRIES, MergeStyle, Obstacle};
use crate::model::brief;
use crate::model::object_id::{CommitId, TreeId};
use crate::model::options::Access;
use crate::model::outcome::{FailureKind, Outcome};
use crate::plans::document::Step;
use crate::plans::frame::Frame;
use crate::plans::run::event::{RunEnding, RunEvent};
use crate::plans::run::facts::{PlanPlace, RunConflict};
use crate::plans::source::{self, PlanFiles, Trees};
use crate::plans::store::Run;
use crate::text;

/// Returns the edits to the run's own files when its work is `merged` with the target.
///
/// The plan is the target's version with the steps ticked, so an edit of the user's is never in
/// conflict with a tick.
pub fn plan_edits(
    run: &Run,
    trees: &Trees,
    frame: &dyn Frame,
    target: &CommitId,
    merged: &TreeId,
) -> Result<TreeEdits> {
    let state = &run.state;
    if frame.begins_on_the_branch() {
        return frame.settle(state, trees, target, merged);
    }
    let Some((file, path)) =
        state.file.as_ref().and_then(|file| Some((file, run.spec.within(file)?)))
    else {
        return Ok(TreeEdits::new());
    };
    let read = |commit: &CommitId| PlanFiles::in_tree(trees, commit, path);
    let parse =
        |files: Option<&PlanFiles>| files.and_then(|files| files.parse(state.plan.as_ref()).ok());
    let is_only_ticked =
        match (parse(read(&state.range.base)?.as_ref()), parse(read(&state.range.tip)?.as_ref())) {
            (Some(base), Some(tip)) => {
                base.text == tip.text || tip.plan.differs_only_in_ticks(&base.plan)
            }
            (base, tip) => base.is_none() && tip.is_none(),
        };
    let Some(theirs) = read(target)?.filter(|_| is_only_ticked) else {
        return Ok(TreeEdits::new());
    };
    // A file with uncommitted edits is ticked in place, after the merge.
    let on_disk =
        parse(PlanFiles::on_disk(file).unwrap_or_default().as_ref()).map(|source| source.text);
    let is_edited = on_disk != parse(Some(&theirs)).map(|source| source.text)
        && trees.git.branch()? == state.orders().target;
    let ticked =
        if is_edited { Vec::new() } else { theirs.ticked(state, &state.committed_steps()) };
    let paths: Vec<_> = theirs.into_texts().into_iter().map(|(path, _)| path).collect();
    let unchanged = trees
        .git
        .blobs(target, &paths)?
        .into_iter()
        .map(|(path, blob)| (path, FileContent::Blob(blob)));
    Ok(unchanged
        .chain(ticked.into_iter().map(|(path, text)| (path, FileContent::Text(text))))
        .collect())
}

impl Runner {
    /// Calls `act` with the landing of the branch as it is.
    pub(super) fn with_landing<T>(
        &self,
        checks: Checks,
        style: MergeStyle,
        act: impl FnOnce(&Landing<'_>) -> Result<T>,
    ) -> Result<T> {
        let settle = &|target: &CommitId, merged: &TreeId| {
            plan_edits(&self.run, &self.trees, self.frame(), target, merged)
        };
        let (work, passed) =
            (self.state().range.clone(), self.state().final_pass().map(|pass| pass.tree.clone()));
        act(&Landing {
            home: &self.run.home,
            origin: self.origin(),
            worktree: &self.run.worktree(),
            work,
            checks,
            passed,
            settle,
            style,
        })
    }

    /// Returns how this launch is to merge. A squashed commit has the plan's title, and then every
    /// commit's message.
    fn merge_style(&self) -> Result<MergeStyle> {
        let (state, style) = (self.state(), self.state().launch.merge_style.clone());
        if !style.squash || style.message.is_some() || state.committed_steps().len() < 2 {
            return Ok(style);
        }
        let heading = state
            .plan
            .iter()
            .flat_map(|plan| plan.introduction.lines())
            .find_map(|line| line.strip_prefix("# "));
        let title =
            heading.and_then(text::subject).unwrap_or(format!("Carry out {}", self.run.spec.name));
        let messages = self.origin().squashed_message(&state.range, &state.range.base)?;
        Ok(MergeStyle { message: Some(format!("{title}\n\n{messages}")), ..style })
    }

    fn try_to_land(&mut self, checks: Checks) -> Result<Result<Landed, Obstacle>> {
        self.require_access(Access::Workspace, "merging")?;
        let lock = match self.landing_lock.take() {
            Some(lock) => lock,
            None => self
                .busy("waiting for its turn to merge")
                .and_then(|()| LandingLock::acquire(&self.run.home, self.origin()))?,
        };
        self.busy(if checks.commands.is_empty() {
            "merging"
        } else {
            "checking the work together with your branch"
        })?;
        // The runner goes on after any error if a decision has come meanwhile.
        let confirm =
            || match self.launch.is_some() && self.run.clone().lock()?.run.state.has_advice() {
                true => Err(Kind::Conflict.error(
                    "the run was given a new decision while it was merging",
                    "run its plan again",
                )),
                false => Ok(()),
            };
        let landed = self.with_landing(checks, self.merge_style()?, |landing| {
            landing.land(self.state().orders().target.as_deref(), &lock, &confirm)
        })?;
        self.landing_lock = Some(lock);
        if let Ok(landed) = &landed {
            self.after_merge(landed.branch.as_deref(), &self.state().committed_steps())?;
        }
        Ok(landed)
    }

    /// Lands the branch, or returns what follows if it cannot be.
    pub(super) fn land(&mut self) -> Result<RunEvent> {
        let checks = self.clean_checks(self.state().final_checks())?;
        match self.try_to_land(checks.clone())? {
            Ok(landed) => Ok(RunEvent::Merged(landed)),
            Err(obstacle) => self.handle_obstacle(obstacle, &checks),
        }
    }

    /// Returns what follows when the work and its target cannot be combined as they are.
    pub(super) fn handle_obstacle(
        &mut self,
        obstacle: Obstacle,
        checks: &Checks,
    ) -> Result<RunEvent> {
        let fail = |cause: String| {
            RunEvent::Ended(RunEnding::with_error(Outcome::Failed, FailureKind::Git, cause))
        };
        let target = self
            .state()
            .remote_target()
            .map_or("your branch".into(), |(remote, base)| format!("{remote}/{base}"));
        Ok(match obstacle {
            Obstacle::WorkFails(failed) => self.explain(&failed, checks)?,
            Obstacle::TargetFails(failed) => fail(format!(
                "{target} fails a check without the work, so fix that branch first: {}",
                brief::failed_check(&failed)
            )),
            Obstacle::Conflict(_) if self.state().current.conflicts >= MAX_TRIES => {
                fail(format!("{target} moved each time that a conflict was resolved; merge again"))
            }
            Obstacle::Conflict(landing::MergeConflict {
                target,
                tree,
                paths,
                failed_check,
                dropped,
            }) => {
                let tip = self.state().range.tip.clone();
                let start = self.origin().scratch_commit(
                    &tree,
                    &[&target, &tip],
                    "Merge the work, with its conflicts",
                )?;
                self.origin().save(&self.run.spec.worktree, &start)?;
                let failed_check = failed_check.as_ref().map(brief::failed_check);
                RunEvent::Conflicted(RunConflict {
                    tip,
                    target,
                    start,
                    paths,
                    failed_check,
                    dropped,
                    base: None,
                })
            }
        })
    }

    /// Merges what the branch has into the user's present branch, with no review and no check.
    pub fn force(&mut self, style: MergeStyle) -> Result<()> {
        self.run.state.launch.merge_style = style;
        let earlier = self.state().orders().target.clone();
        let forced = self.origin().branch().and_then(|branch| self.force_into(branch));
        if forced.is_err() && self.state().orders().target != earlier {
            self.run.state.launch.orders.target = earlier;
            self.synchronize()?;
        }
        forced
    }

    fn force_into(&mut self, branch: Option<String>) -> Result<()> {
        self.run.state.launch.orders.target = branch;
        self.synchronize()?;
        if self.state().merged.is_some() {
            return Ok(());
        }
        if self.state().range.is_empty() {
            return Err(Kind::Conflict.error(
                format!("{} has no commit", self.run.spec.name),
                "use `diff` to see its uncommitted changes",
            ));
        }
        // The set-up is for the hooks, which do not run for a caller who may not run that.
        match self.try_to_land(self.clean_checks(Vec::new()).unwrap_or_default())? {
            Ok(landed) => self.record(RunEvent::Merged(landed)),
            Err(obstacle) => {
                let paths = if let Obstacle::Conflict(conflict) = obstacle {
                    conflict.paths
                } else {
                    Vec::new()
                };
                let remedy = "nothing was merged; finish the run and merge without `--force`, so \
                              that a worker resolves the conflict";
                Err(Kind::Conflict
                    .error(format!("the merge would conflict in {}", text::some(&paths)), remedy))
            }
        }
    }

    /// Ticks the user's own file, and tidies their checkout. `target` is the branch that has these
    /// steps.
    pub(super) fn after_merge(&self, target: Option<&str>, merged: &[&Step]) -> Result<()> {
        let state = self.state();
        // A tick in a file that the user is yet to pull would be in the way of that.
        let is_on_the_target =
            self.origin().branch()?.as_deref() == target && state.remote_target().is_none();
        if let Some(file) = state.file.as_ref().filter(|_| !self.frame().begins_on_the_branch())
            && (is_on_the_target || state.place == Some(PlanPlace::Copy))
        {
            source::tick(file, state, merged)?;
        }
        self.frame().after_merge()
    }
}
