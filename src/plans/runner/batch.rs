//! What a runner has to do with other runs: it builds on its prerequisites, and shares its batch's
//! money and limits.

use std::time::SystemTime;

use uuid::Uuid;

use super::Runner;
use crate::error::{Kind, Result};
use crate::model::ids::Name;
use crate::model::object_id::{CommitId, Range};
use crate::plans::batch::{Batch, LedgerChange};
use crate::plans::run::event::RunEvent;
use crate::plans::run::queue::{
    BatchLimits, IncludedPrerequisites, Prerequisite, QueueWait, TotalBudget,
};
use crate::plans::store::Run;
use crate::text;
use crate::workers::caller::Caller;

/// Reads what a run depends on, and finds where the work of each is.
pub type PrerequisiteLocator =
    fn(&Caller, &Run) -> Result<Vec<(Prerequisite, PrerequisiteLocation)>>;

/// Where a prerequisite's work is.
#[derive(Clone, PartialEq)]
pub enum PrerequisiteLocation {
    /// In the user's branch.
    Merged,
    /// In this branch of a remote's, at this commit, which the user has not pulled.
    Upstream(String, CommitId),
    /// Verified, on the branch of this run.
    Verified {
        run: Name,
        branch: String,
        tip: CommitId,
    },
    Pending,
}

/// Refuses to merge a run while the user's branch lacks one of these prerequisites.
pub fn require_merged(run: &Run, found: &[(Prerequisite, PrerequisiteLocation)]) -> Result<()> {
    let lacking =
        Vec::from_iter(found.iter().filter(|(_, place)| *place != PrerequisiteLocation::Merged));
    let remedy = match lacking.first() {
        None => return Ok(()),
        Some((_, PrerequisiteLocation::Verified { run: first, .. })) => {
            format!("run `multi-harness merge {}` first", first.for_commands(&run.spec.session))
        }
        Some((_, PrerequisiteLocation::Upstream(branch, _))) => format!("pull {branch} first"),
        Some(_) => "finish and merge that first, or take it out of `depends_on`".into(),
    };
    let names = Vec::from_iter(lacking.iter().map(|(one, _)| one.name.clone()));
    let cause = format!("{} builds on {}, which is not merged", run.spec.name, text::some(&names));
    Err(Kind::Conflict.error(cause, remedy))
}

impl Runner {
    /// Tells the batch what is new of the run's cost and usage limits, and takes in what the others
    /// have told it.
    pub(super) fn share(&mut self) -> Result<()> {
        let state = self.state();
        let Some(uid) = state.orders().batch else { return Ok(()) };
        let (batch, now) = (Batch::new(&self.run.home, uid), SystemTime::now());
        let cost = state.usage_so_far().cost_usd.unwrap_or(0.0);
        // What it had cost before it joined is not this batch's.
        let usd = if state.shared.batch == uid { cost - state.shared.charged_usd } else { 0.0 };
        let is_news = |(assignee, until): &(&String, SystemTime)| {
            *until > now && state.shared.limits.get(*assignee).is_none_or(|known| **known < *until)
        };
        let limits = state.current.setbacks.limited_until().filter(is_news);
        let limits = limits
            .map(|(assignee, until)| LedgerChange::Limited { assignee: assignee.clone(), until });
        // A kill just after this counts the amount twice, which errs on the safe side.
        let spent = (usd != 0.0).then_some(LedgerChange::Spent { run: self.run.spec.uid, usd });
        let mut ledger = batch.record(spent.into_iter().chain(limits).collect())?;
        ledger.limits.retain(|_, until| **until > now);
        let budget = ledger
            .max_total_usd
            .map(|total_usd| TotalBudget { total_usd, spent_usd: ledger.spent_usd });
        let shared = BatchLimits { batch: uid, charged_usd: cost, budget, limits: ledger.limits };
        if shared == state.shared { Ok(()) } else { self.record(RunEvent::Shared(shared)) }
    }

    /// Puts the branch on the work that it needs. If that is not there yet, or it is not the run's
    /// turn, it is queued.
    pub(super) fn stack(&mut self) -> Result<Vec<RunEvent>> {
        let found = self
            .prerequisite_locator
            .map_or(Ok(Vec::new()), |locate| locate(&self.caller, &self.run))?;
        let state = self.state();
        let those = |is_wanted: &dyn Fn(&PrerequisiteLocation) -> bool| {
            Vec::from_iter(
                found.iter().filter(|(_, place)| is_wanted(place)).map(|(one, _)| one.clone()),
            )
        };
        let unmerged = those(&|place| *place != PrerequisiteLocation::Merged);
        if state.launch.only_merges {
            require_merged(&self.run, &found)?;
            let included = IncludedPrerequisites { unmerged: Vec::new(), ..state.included.clone() };
            return Ok(vec![RunEvent::Stacked(included)]);
        }
        let open = those(&|place| {
            matches!(place, PrerequisiteLocation::Verified { .. } | PrerequisiteLocation::Pending)
        });
        let lacking = match state.orders().waits_for_merges(open.len()) {
            true => open.clone(),
            false => those(&|place| *place == PrerequisiteLocation::Pending),
        };
        let branch = found.iter().find_map(|(_, place)| match place {
            PrerequisiteLocation::Verified { branch, .. } if open.len() == 1 => {
                Some(branch.clone())
            }
            _ => None,
        });
        if !lacking.is_empty() || state.orders().batch.is_some() && !state.current.is_admitted {
            return Ok(vec![
                RunEvent::Needs { prerequisites: open },
                RunEvent::Queued(QueueWait::on(&lacking)),
            ]);
        }
        let moved = self.move_onto(&found)?;
        self.is_observation_fresh = moved.is_none();
        let included = IncludedPrerequisites {
            all: QueueWait::on(&those(&|_| true)).waits_for,
            unmerged: QueueWait::on(&unmerged).waits_for,
            branch,
        };
        // What the set-up has installed is that of the old commit.
        let moved = moved.into_iter().flat_map(|moved| [moved, RunEvent::SetUp { command: None }]);
        Ok([RunEvent::Needs { prerequisites: open }]
            .into_iter()
            .chain(moved)
            .chain([RunEvent::Stacked(included)])
            .collect())
    }

    /// Moves the branch onto the newest commit that it needs, unless it has that already.
    fn move_onto(
        &self,
        found: &[(Prerequisite, PrerequisiteLocation)],
    ) -> Result<Option<RunEvent>> {
        let (git, state) = (self.origin(), self.state());
        let (Some(target), range) = (&self.observed.target, &state.range) else { return Ok(None) };
        let tips = found.iter().filter_map(|(_, place)| match place {
            PrerequisiteLocation::Verified { branch, tip, .. }
            | PrerequisiteLocation::Upstream(branch, tip) => Some((branch.as_str(), tip)),
            _ => None,
        });
        let mut needed: Vec<_> = tips.collect();
        let merged = || {
            found
                .iter()
                .filter(|(_, place)| *place == PrerequisiteLocation::Merged)
                .map(|(one, _)| one)
        };
        let has_start = state.orders().wanted.options.from.is_some();
        let mut is_due = merged().any(|one| !state.included.all.contains(&one.name));
        for (_, tip) in &needed {
            is_due |= !git.is_ancestor(tip, &range.tip)?;
        }
        // Until a step is begun, moving costs nothing. After a squash, the commits under it are on
        // no branch.
        let is_welcome = match state.has_begun() {
            false => !found.is_empty() || state.orders().batch.is_some(),
            true => {
                !state.included.unmerged.is_empty()
                    && needed.is_empty()
                    && !git.is_ancestor(&range.base, target)?
            }
        };
        if !is_due && !is_welcome {
            return Ok(None);
        }
        if merged().next().is_some() || needed.is_empty() && !has_start {
            needed.insert(0, (state.orders().target.as_deref().unwrap_or("HEAD"), target));
        }
        if has_start {
            needed.insert(0, ("its start", &self.run.spec.worktree.base_commit));
        }
        let base = self.join(&needed)?;
        let branch = self.run.worktree().branch;
        let may_rewrite =
            range.is_empty() || !state.has_adopted_branch && git.is_only_on(&range.tip, &branch)?;
        if base == range.base || !may_rewrite && (!is_due || git.is_ancestor(&base, &range.tip)?) {
            return Ok(None);
        }
        let applied = git.apply(range, &git.tree_of(&base)?)?;
        if !applied.conflicts.is_empty() {
            let cause = format!(
                "its branch conflicts with the work that it depends on, in {}",
                text::some(&applied.conflicts)
            );
            let remedy = format!(
                "rebase it onto {base:.10} in its worktree, or `rm --force` it, and run it again"
            );
            return if is_due { Err(Kind::Conflict.error(cause, remedy)) } else { Ok(None) };
        }
        let tip = match may_rewrite {
            true => git.rebase(range, &base, &applied.tree)?,
            false => git.commit_tree(
                &applied.tree,
                &[&range.tip, &base],
                &format!("Merge commit '{base}'"),
            )?,
        };
        self.move_branch(&tip, "build on the work that it needs")?;
        Ok(Some(RunEvent::Moved { branch, range: Range { base, tip } }))
    }

    /// Returns a commit that has all these branches, and merges them if none of them does.
    fn join(&self, branches: &[(&str, &CommitId)]) -> Result<CommitId> {
        let git = self.origin();
        let mut joined = branches.first().map_or(&self.state().range.base, |(_, tip)| *tip).clone();
        for (at, (branch, tip)) in branches.iter().enumerate().skip(1) {
            if git.is_ancestor(&joined, tip)? {
                joined = (*tip).clone();
            } else if !git.is_ancestor(tip, &joined)? {
                let merged = git.merge(&joined, tip)?;
                if !merged.conflicts.is_empty() {
                    let names =
                        Vec::from_iter(branches[..=at].iter().map(|(name, _)| (*name).to_owned()));
                    let cause = format!(
                        "it needs {}, which conflict in {}",
                        text::some(&names),
                        text::some(&merged.conflicts)
                    );
                    return Err(Kind::Conflict
                        .error(cause, "merge those into your branch, and run it again"));
                }
                joined = git.commit_tree(
                    &merged.tree,
                    &[&joined, tip],
                    &format!("Merge branch '{branch}'"),
                )?;
            }
        }
        Ok(joined)
    }

    /// Leaves the run to its batch's scheduler. One that has no batch gets one of its own.
    pub(super) fn queue(&mut self, mut events: Vec<RunEvent>) -> Result<()> {
        let batch = self.state().orders().batch.unwrap_or_else(Uuid::new_v4);
        let gate = Batch::new(&self.run.home, batch).enter()?;
        // The runners that it starts need the forge's token.
        let mut caller = self.caller.clone();
        caller.env = Vec::from_iter(
            caller
                .env
                .iter()
                .chain(self.tokens.iter())
                .map(|(name, value)| (name.clone(), value.clone())),
        )
        .into();
        gate.require_scheduler(&caller)?;
        events.insert(0, RunEvent::Joined { batch });
        self.record_all(events)
    }
}
