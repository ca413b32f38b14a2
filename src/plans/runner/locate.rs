//! Finds where a run stands from git and the plan's file, either of which may have changed since the last launch.

use std::path::{Path, PathBuf};

use super::Runner;
use super::vacate::undo_unfinished;
use crate::error::Result;
use crate::git::baseline::Baseline;
use crate::git::branch::{Branch, Logged, slashed};
use crate::model::ids::Name;
use crate::plans::document::{Plan, StepId};
use crate::plans::run::event::{Event, Held, Location, Place};
use crate::plans::source::{self, Source};
use crate::plans::store::Run;
use crate::settings::file;
use crate::store::files;
use crate::text;

const STEP: &str = "Plan-Step";
const STEP_ID: &str = "Plan-Step-Id";

fn step_label(name: &Name) -> String {
    format!("{STEP}: {name}/")
}

pub fn step_trailers(name: &Name, number: usize, id: &StepId) -> String {
    format!("{}{number}\n{STEP_ID}: {}-{}", step_label(name), id.title, id.body)
}

/// For a commit of the run's that is no step's.
pub fn run_trailer(name: &Name) -> String {
    format!("Plan: {name}")
}

/// Oldest first.
fn held_in(log: &[Logged], name: &Name) -> Vec<Held> {
    let mut held = Vec::new();
    for Logged { commit, message } in log.iter().rev() {
        let trailers: Vec<_> = message.lines().filter_map(|line| line.trim_end().split_once(": ")).collect();
        for (at, (_, value)) in trailers.iter().enumerate().filter(|(_, (key, _))| key.eq_ignore_ascii_case(STEP)) {
            let own = value.split_once('/').filter(|(plan, _)| plan.eq_ignore_ascii_case(name.as_str()));
            let id = trailers.get(at + 1).filter(|(key, _)| *key == STEP_ID).and_then(|(_, id)| id.split_once('-'));
            let id = id.map(|(title, body)| StepId { title: title.into(), body: body.into() });
            let number = own.and_then(|(_, number)| number.parse().ok());
            held.extend(number.map(|number| Held { commit: commit.clone(), number, id }));
        }
    }
    held
}

/// Where the branch should be. It changes nothing.
pub fn location(run: &Run, branch: &Branch) -> Result<Location> {
    let Run { spec, state, .. } = run;
    let target = branch.target(state.orders().target.as_deref())?;
    let start = state.orders().wanted.options.from.as_ref().map(|_| &spec.worktree.base_commit);
    let Some(found) = branch.tip()? else {
        let tip = start.unwrap_or(&target).clone();
        return Ok(Location { base: tip.clone(), tip, ..Location::default() });
    };
    let is_checked_out = state.is_checked_out && spec.worktree.root.join(".git").exists();
    let tip = if is_checked_out && is_not_to_be_trusted(run, branch, &found)? { state.tip.clone() } else { found };
    let is_merging = is_checked_out && is_merging(run, branch)?;
    let can_tell = is_checked_out && !is_merging && (state.conflict.is_none() || state.is_vacated);
    let changed = if can_tell { changed(run, branch, &tip)? } else { Vec::new() };
    let (has_work, left_out) = if state.is_verified && !state.has_work {
        (false, changed)
    } else {
        (is_merging || !changed.is_empty(), Vec::new())
    };
    let is_in_target = branch.contains(&target, &tip)?;

    let fork = branch.fork(&target, &tip)?;
    let base = match start {
        Some(start) if !branch.contains(&fork, start)? => start.clone(),
        _ => fork,
    };
    // With no journal, only the history says what was merged.
    let range = if is_in_target && state.plan.is_none() { tip.clone() } else { format!("{base}..{tip}") };
    let held = held_in(&branch.log(&range, &step_label(&spec.name))?, &spec.name);
    let is_merged = is_in_target && (!held.is_empty() || has_landed(run, branch, &tip)?);
    let catches_up = is_in_target && !has_work && (start.is_none() || is_merged);
    let (base, tip) = if catches_up { (target.clone(), target) } else { (base, tip) };
    Ok(Location { base, tip, held, is_merged, is_checked_out, has_work, left_out, is_merging, has_branch: true })
}

/// Whether `tip` has the run's commits, rebased or not. A branch that was reset to the target has not.
fn has_landed(Run { spec, state, .. }: &Run, branch: &Branch, tip: &str) -> Result<bool> {
    let has_steps = || Result::Ok(!branch.log(&format!("{}..{tip}", state.base), &step_label(&spec.name))?.is_empty());
    Ok(state.tip != state.base && (branch.contains(tip, &state.tip)? || has_steps()?))
}

pub(super) fn is_merging(run: &Run, branch: &Branch) -> Result<bool> {
    run.state.conflict.as_ref().map_or(Ok(false), |conflict| branch.is_merging(&conflict.target))
}

/// Whether the branch is where a worker or a killed runner has left it, and not where a person has put it.
pub(super) fn is_not_to_be_trusted(run: &Run, branch: &Branch, found: &str) -> Result<bool> {
    let state = &run.state;
    let is_a_workers = state.has_work && (!state.is_vacated || is_merging(run, branch)?);
    let is_half_moved = || Result::Ok(state.is_cut_short() && branch.is_merging_into(&state.tip)?);
    Ok(is_a_workers || is_half_moved()? || is_unrecorded(run, branch, found)?)
}

/// Whether a runner made the commit, and was killed before it could say so.
pub(super) fn is_unrecorded(Run { spec, state, .. }: &Run, branch: &Branch, found: &str) -> Result<bool> {
    if state.has_work || !state.is_cut_short() || state.tip == found {
        return Ok(false);
    }
    let ours = branch.log(&format!("{}..{found}", state.tip), &run_trailer(&spec.name))?;
    Ok(ours.first().is_some_and(|newest| newest.commit == found))
}

/// The files in the worktree that differ from `tip`, from its root.
fn changed(run: &Run, branch: &Branch, tip: &str) -> Result<Vec<String>> {
    let state = &run.state;
    // A killed runner's checks may have left files.
    if !state.has_work && state.is_cut_short() {
        return Ok(state.left_out.clone());
    }
    let guarded = |path: &Path| {
        state
            .file
            .as_ref()
            .and_then(|file| file.parent())
            .is_some_and(|dir| dir.starts_with(&run.spec.worktree.root) && path.starts_with(dir))
    };
    let changes = Baseline::load(&run.baseline_dir(), branch.programs())?.changes(Some(tip))?;
    let files = changes.files.iter().filter(|file| !guarded(&file.path));
    Ok(files.map(|file| slashed(file.path.strip_prefix(&run.spec.worktree.root).unwrap_or(&file.path))).collect())
}

/// The plan's files.
fn files_of(path: &Path, plan: &Plan) -> Vec<PathBuf> {
    let of_steps = plan.steps.iter().filter_map(|step| Some(path.with_file_name(step.file.as_ref()?)));
    [path.to_owned()].into_iter().chain(of_steps).collect()
}

/// The plan's files that the repository has or could have, from its root.
pub fn plan_files(Run { spec, state, .. }: &Run) -> Vec<PathBuf> {
    let files = state.file.iter().zip(&state.plan).flat_map(|(file, plan)| files_of(file, plan));
    files.filter_map(|file| spec.within(&file).map(Into::into)).collect()
}

/// The event that says what is in `path` now.
pub fn reading(run: &Run, branch: &Branch, path: &Path, Source { plan, text }: &Source) -> Result<Event> {
    let plain = |text: String| text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let mut is_on_the_branch = true;
    for file in files_of(path, plan).iter().filter(|file| !file.starts_with(&run.spec.worktree.root)) {
        let committed = run.spec.within(file).map(|within| branch.text_at(&run.state.base, within)).transpose()?;
        is_on_the_branch &= committed.flatten().map(plain) == Some(plain(file::read_required(file)?));
    }
    let place =
        run.spec.within(path).filter(|_| is_on_the_branch).map_or(Place::Copy, |path| Place::Branch(path.into()));
    let changed = (run.state.plan.as_ref() != Some(plan)).then(|| Box::new(plan.clone()));
    Ok(Event::PlanRead { file: path.into(), plan: changed, digest: text::sha256(text), place })
}

impl Runner {
    pub(super) fn locate(&mut self) -> Result<Event> {
        let state = self.state();
        let location = location(&self.run, &self.branch)?;
        if location.is_checked_out && !location.has_work && (location.left_out.is_empty() || state.is_cut_short()) {
            undo_unfinished(&self.run, &self.branch)?;
        }
        if !location.has_work && self.branch.tip()?.is_some_and(|found| found != location.tip) {
            self.branch.advance(&location.tip, location.is_checked_out)?;
        }
        if location.is_merged && state.merged.is_none() {
            self.after_merge()?;
        }
        Ok(Event::Located(location))
    }

    pub(super) fn read_plan(&mut self) -> Result<Event> {
        let state = self.state();
        if let (true, Some(file), Some(place)) = (state.launch.only_merges, state.file.clone(), state.place.clone()) {
            return Ok(Event::PlanRead { file, plan: None, digest: state.text_digest.clone(), place });
        }
        let path = self.frame.plan_file()?;
        let source = source::read(&path)?;
        files::write(&self.run.plan_copy(), &source.text)?;
        reading(&self.run, &self.branch, &path, &source)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_plans_trailers_name_a_step() {
        let logged = |commit: &str, message: &str| Logged { commit: commit.into(), message: message.into() };
        let log = [
            logged("c", "By hand\n\nplan-step: Auth/3\n"),
            logged("b", "Other\n\npi: Plan-Step: auth/9\n\nPlan-Step: auth-2/2\nPlan-Step-Id: x-y\n"),
            logged("a", "First\n\nPlan-Step: auth/1\nPlan-Step-Id: t-b\n\nChange-Id: I1\n"),
        ];
        let held = held_in(&log, &"auth".parse().unwrap());
        let found: Vec<_> = held.iter().map(|held| (held.commit.as_str(), held.number, held.id.is_some())).collect();
        assert_eq!(found, [("a", 1, true), ("c", 3, false)]);
    }
}
