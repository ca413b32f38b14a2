//! Hands a run's worktree over to the person, with nothing in it half done.

use super::locate::{is_merging, is_not_to_be_trusted, is_unrecorded, plan_files};
use crate::error::Result;
use crate::git::baseline::Baseline;
use crate::git::branch::Branch;
use crate::plans::run::event::{Event, Place};
use crate::plans::store::Run;

/// For when no process of the run's is left: makes the worktree such that any later change is known as a person's.
pub fn vacate(run: &Run, branch: &Branch) -> Result<Option<Event>> {
    let Run { spec, state, .. } = run;
    let is_in_charge = state.pass.is_located || state.pass.follows_kill;
    if state.is_vacated || !is_in_charge || !state.is_checked_out || !spec.worktree.root.join(".git").exists() {
        return Ok(None);
    }
    if !state.has_work {
        if state.is_cut_short() {
            undo_unfinished(run, branch)?;
        }
        // What the checks have left is nobody's work.
        if state.left_out.is_empty() && (state.pass.is_prepared || state.is_cut_short()) {
            Baseline::take(&spec.cwd, &run.baseline_dir(), branch.programs())?;
        }
    } else if !is_merging(run, branch)? {
        branch.return_to(&state.tip)?;
        // A runner that was killed in a commit hook has left its tick, and the work in the index.
        if state.is_committing() {
            branch.unstage()?;
            if let Some(Place::Branch(_)) = state.place {
                branch.restore(&state.tip, &plan_files(run))?;
            }
        }
    }
    Ok(Some(Event::Vacated))
}

/// Takes back what a runner has left half done in a worktree that has no work.
pub(super) fn undo_unfinished(run: &Run, branch: &Branch) -> Result<()> {
    let found = branch.tip()?.unwrap_or_default();
    let kept = if is_not_to_be_trusted(run, branch, &found)? { &run.state.tip } else { &found };
    if is_unrecorded(run, branch, &found)? {
        branch.take_back(kept)?;
    }
    branch.return_to(kept)?;
    branch.abort_merge()
}
