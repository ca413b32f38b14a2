//! Finds where a run stands from git and the plan's file, either of which a person may have
//! changed.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::Runner;
use super::land::plan_edits;
use crate::error::{Kind, Result};
use crate::git::Git;
use crate::git::history::LoggedCommit;
use crate::git::remote::tracking_ref;
use crate::landing::Landing;
use crate::landing::clean::Checks;
use crate::model::ids::Name;
use crate::model::object_id::{CommitId, Range};
use crate::model::options::Access;
use crate::plans::document::StepId;
use crate::plans::frame::{Frame, FrameReader};
use crate::plans::run::Observation;
use crate::plans::run::event::RunEvent;
use crate::plans::run::facts::{Location, PlanPlace, StepCommit, Trailer};
use crate::plans::run::progress::{StepProgress, find_by_trailers};
use crate::plans::source::{self, PlanFiles, Source, Trees};
use crate::plans::store::Run;
use crate::store::files;
use crate::text;

const STEP: &str = "Plan-Step";
const STEP_ID: &str = "Plan-Step-Id";

/// Returns how the trailer of each of a run's steps begins.
pub fn step_label(name: &Name) -> String {
    format!("{STEP}: {name}/")
}

/// Returns the trailers by which a step's commit is found again.
pub fn step_trailers(name: &Name, number: usize, id: &StepId) -> String {
    format!("{}{number}\n{STEP_ID}: {}-{}", step_label(name), id.title, id.body)
}

/// Returns the trailer of a commit of the run's that is no step's.
pub fn run_trailer(name: &Name) -> String {
    format!("Plan: {name}")
}

fn trailers_in(log: &[LoggedCommit], name: &Name) -> Vec<Trailer> {
    let mut all = Vec::new();
    for LoggedCommit { commit, message } in log {
        let lines: Vec<_> =
            message.lines().filter_map(|line| line.trim_end().split_once(": ")).collect();
        for (at, (_, value)) in
            lines.iter().enumerate().filter(|(_, (key, _))| key.eq_ignore_ascii_case(STEP))
        {
            let own =
                value.split_once('/').filter(|(plan, _)| plan.eq_ignore_ascii_case(name.as_str()));
            let id = lines
                .get(at + 1)
                .filter(|(key, _)| *key == STEP_ID)
                .and_then(|(_, id)| id.split_once('-'));
            let id = id.map(|(title, body)| StepId { title: title.into(), body: body.into() });
            let found = StepCommit { commit: commit.clone(), merged_in: None };
            all.extend(own.and_then(|(_, number)| number.parse().ok()).map(|number| Trailer {
                found,
                number,
                id,
            }));
        }
    }
    all
}

/// Lists what only the run may change, from the root: its plan, and what its frame guards.
pub fn own_files(Run { spec, state, .. }: &Run, frame: &dyn Frame) -> Vec<PathBuf> {
    let guarded = frame.guarded();
    let of_steps = |file: &PathBuf| {
        Vec::from_iter(
            state
                .plan_steps()
                .iter()
                .filter_map(|step| Some(file.with_file_name(step.file.as_ref()?))),
        )
    };
    let files = state.file.iter().flat_map(|file| [vec![file.clone()], of_steps(file)].concat());
    let within = files.filter_map(|file| spec.within(&file).map(PathBuf::from));
    Vec::from_iter(
        within
            .filter(|file| !guarded.iter().any(|dir| file.starts_with(dir)))
            .chain(guarded.clone()),
    )
}

/// Reads the refs and the frame as they are now.
pub fn observe(run: &Run, trees: &Trees, framer: FrameReader) -> Result<Observation> {
    let (git, state) = (&trees.git, &run.state);
    let name = state.orders().target.as_deref();
    let [branch, target] = git.branches([&run.worktree().branch, name.unwrap_or("HEAD")])?;
    let target = if name.is_some() {
        target.map(|target| target.commit)
    } else {
        Some(detached_target(run, git)?)
    };
    let target = on_remote(run, git)?.or(target);
    let known =
        if state.range.tip.is_empty() { &run.spec.worktree.base_commit } else { &state.range.tip };
    let frame = framer(run, trees, branch.as_ref().map_or(known, |branch| &branch.commit))?;

    let mut same_work = vec![state.range.clone()];
    let judged = state
        .review
        .iter()
        .map(|(basis, _)| basis)
        .chain(state.answers.last().map(|answer| &answer.basis));
    let earlier =
        judged.map(|basis| &basis.range).chain(state.clean_pass.iter().map(|pass| &pass.range));
    for range in earlier.filter(|range| {
        state.current.is_located && state.next_step().is_none() && !range.is_empty()
    }) {
        let digest = |range| git.digest_of_changes(range, &own_files(run, &*frame));
        if !same_work.contains(range)
            && exists(git, &range.tip)?
            && digest(range)? == digest(&state.range)?
        {
            same_work.push(range.clone());
        }
    }
    Ok(Observation {
        branch,
        target,
        same_work,
        is_plan_edited: is_plan_edited(run, git, &*frame)?,
        frame,
    })
}

/// Returns the base of the run's pull request as it was last fetched, once that takes the place of
/// the user's branch.
fn on_remote(run: &Run, git: &Git) -> Result<Option<CommitId>> {
    run.state
        .remote_target()
        .map_or(Ok(None), |(remote, base)| git.commit(&tracking_ref(remote, base)))
}

/// Returns whether the user has edited the plan's file since this launch read it. That counts only
/// between two goals.
fn is_plan_edited(Run { state, .. }: &Run, git: &Git, frame: &dyn Frame) -> Result<bool> {
    let is_between_jobs =
        state.current.plan_read_at.is_some() && state.attempt.is_none() && state.merged.is_none();
    if !is_between_jobs || frame.begins_on_the_branch() {
        return Ok(false);
    }
    // Once they switch to another branch, the file may be gone, or be that branch's version.
    let files = PlanFiles::on_disk(&frame.plan_file()).unwrap_or_default();
    let differs = files.is_some_and(|files| text::sha256(files.text()) != state.text_digest);
    Ok(differs && (state.place == Some(PlanPlace::Copy) || git.branch()? == state.orders().target))
}

/// Returns the target of a run that began on a detached HEAD. No branch that the user has since
/// checked out is one.
fn detached_target(Run { spec, state, .. }: &Run, git: &Git) -> Result<CommitId> {
    let known =
        if state.range.base.is_empty() { &spec.worktree.base_commit } else { &state.range.base };
    if git.branch()?.is_none() { git.head() } else { Ok(known.clone()) }
}

/// Returns whether git still has a commit. It collects those that a rewrite has left on no branch.
fn exists(git: &Git, commit: &CommitId) -> Result<bool> {
    Ok(!commit.is_empty() && git.commit(commit)?.is_some())
}

/// Finds a branch by its name, or by the one that it has been given since.
fn follow(git: &Git, name: &str) -> Result<Option<(String, CommitId)>> {
    let read = |name: String| {
        Result::Ok(git.branches([&name])?[0].take().map(|found| (name, found.commit)))
    };
    match read(name.into())? {
        None => Ok(git.renamed(name)?.map(read).transpose()?.flatten()),
        found => Ok(found),
    }
}

/// Finds out from git where the run stands. It changes nothing.
pub fn location(run: &Run, trees: &Trees, frame: &dyn Frame) -> Result<Location> {
    let (git, Run { spec, state, .. }) = (&trees.git, run);
    let (target_name, target) = match (&state.orders().target, on_remote(run, git)?) {
        (name, Some(commit)) => (name.clone(), commit),
        (Some(name), None) => {
            follow(git, name)?.map(|(name, commit)| (Some(name), commit)).ok_or_else(|| {
                let cause = format!("the branch {name} is gone from {}", git.root().display());
                Kind::Git
                    .error(cause, "check out the branch that the plan is for, and run it again")
            })?
        }
        (None, None) => (None, detached_target(run, git)?),
    };
    let name = run.worktree().branch;
    let found = if state.branch.is_some() {
        follow(git, &name)?
    } else {
        git.branches([&name])?[0].take().map(|found| (name, found.commit))
    };
    let start = state.orders().wanted.options.from.as_ref().map(|_| &spec.worktree.base_commit);
    let tip = found.as_ref().map_or(start.unwrap_or(&target), |(_, tip)| tip);
    let before = exists(git, &state.range.tip)?.then_some(&state.range);
    let range = Range { base: base_of(git, tip, &target, before, start)?, tip: tip.clone() };

    // With no journal, only the history says what was merged.
    let search = |revisions: &str| {
        Result::Ok(trailers_in(&git.log(revisions, &step_label(&spec.name))?, &spec.name))
    };
    let mut trailers = match before.filter(|_| state.plan.is_some()) {
        Some(before) => search(&format!("{}..{tip}", before.base))?,
        None => search(tip)?,
    };
    let settle = &|target: &CommitId, merged: &_| plan_edits(run, trees, frame, target, merged);
    let is_in_target = |work: &Range| {
        let (worktree, work, checks) = (&spec.worktree, work.clone(), Checks::default());
        Landing {
            home: &run.home,
            origin: git,
            worktree,
            work,
            checks,
            passed: None,
            settle,
            style: Default::default(),
        }
        .is_in(&target)
    };
    let is_still_merged =
        |commit: &CommitId| Result::Ok(exists(git, commit)? && git.is_ancestor(commit, &target)?);
    let earlier_merge = state.merged.as_ref().filter(|_| range.is_empty() || range == state.range);
    let is_merged = match (earlier_merge, before.filter(|before| !before.is_empty())) {
        (Some(merged), _) if is_still_merged(&merged.commit)? => true,
        // The user has rebased their branch since.
        (Some(_), Some(before)) if !search(&format!("{}..{target}", before.base))?.is_empty() => {
            true
        }
        _ if !range.is_empty() => is_in_target(&range)?,
        (_, Some(before)) => !trailers.is_empty() || is_in_target(before)?,
        (_, None) => before.is_none() && found.is_some() && !trailers.is_empty(),
    };

    let own: HashSet<_> =
        git.log(&range.to_string(), "")?.into_iter().map(|logged| logged.commit).collect();
    let at = |commit: &CommitId| StepCommit {
        commit: commit.clone(),
        merged_in: (is_merged || !own.contains(commit)).then(|| target.clone()),
    };
    trailers.iter_mut().for_each(|trailer| trailer.found = at(&trailer.found.commit));
    let mut steps = Vec::new();
    for found in state.steps.iter().map(|step| step.found.as_ref()) {
        let found = match found {
            Some(found) if found.merged_in.as_ref().map_or(Ok(false), is_still_merged)? => {
                Some(found.clone())
            }
            found => {
                found.filter(|found| own.contains(&found.commit)).map(|found| at(&found.commit))
            }
        };
        steps.push(StepProgress { found, ..StepProgress::default() });
    }
    find_by_trailers(state.plan_steps(), &mut steps, &trailers, false);

    // A squash or a reworded commit has no trailer, so what is left is found by its content.
    let (own_files, mut has_lost_one) = (own_files(run, frame), false);
    for (now, earlier) in steps.iter_mut().zip(&state.steps) {
        let Some(StepCommit { commit, merged_in }) =
            earlier.found.as_ref().filter(|_| now.found.is_none())
        else {
            continue;
        };
        let holder = if merged_in.is_some() && range.is_empty() { &target } else { tip };
        let is_kept = exists(git, commit)?
            && has_changes_of(git, holder, commit, &own_files)?
                .unwrap_or(!has_lost_one && !range.is_empty());
        now.found = is_kept.then(|| at(holder));
        has_lost_one |= !is_kept;
    }
    let steps = steps.into_iter().map(|step| step.found).collect();
    let merged_in = is_merged.then(|| target.clone());
    Ok(Location {
        branch: found.as_ref().map(|(name, _)| name.clone()),
        target: target_name,
        range,
        merged_in,
        steps,
        trailers,
    })
}

/// Returns the newest commit under `tip` that is not the run's. One that the user has dropped is
/// still not the run's.
fn base_of(
    git: &Git,
    tip: &CommitId,
    target: &CommitId,
    before: Option<&Range>,
    start: Option<&CommitId>,
) -> Result<CommitId> {
    let known = before.map(|before| &before.base).or(start);
    let fork = git.merge_base(tip, [&**target])?;
    match (known, fork) {
        // The work has been merged, and is still the run's own.
        (Some(known), Some(fork))
            if fork == *tip && before.is_some_and(|before| before.tip == *tip) =>
        {
            Ok(known.clone())
        }
        (Some(known), fork)
            if git.is_ancestor(known, tip)?
                && !fork.as_ref().map_or(Ok(false), |fork| git.is_ancestor(known, fork))? =>
        {
            Ok(known.clone())
        }
        (_, fork) => fork.ok_or_else(|| {
            Kind::Git.error(
                "the run's branch shares no commit with yours",
                "`rm` the run, and start again",
            )
        }),
    }
}

/// Returns whether `holder` has any of the changes that `commit` made. It is `None` if each of them
/// is in conflict.
fn has_changes_of(
    git: &Git,
    holder: &CommitId,
    commit: &CommitId,
    own_files: &[PathBuf],
) -> Result<Option<bool>> {
    if git.is_ancestor(commit, holder)? {
        return Ok(Some(true));
    }
    let (range, tree) = (git.range_of(commit)?, git.tree_of(holder)?);
    let applied = git.apply(&range, &tree)?;
    let mut paths = git.differing(&range.base, commit)?;
    paths.retain(|path| {
        !own_files.iter().any(|own| Path::new(path).starts_with(own))
            && !applied.conflicts.contains(path)
    });
    let lacking = git.differing(&tree, &applied.tree)?;
    Ok((!paths.is_empty()).then(|| paths.iter().any(|path| lacking.binary_search(path).is_err())))
}

/// Returns the event that says what the plan at `path` is now.
pub fn reading(
    run: &Run,
    trees: &Trees,
    path: &Path,
    Source { plan, text }: &Source,
) -> Result<RunEvent> {
    let within = run.spec.within(path);
    let committed = |within| {
        Result::Ok(
            PlanFiles::in_tree(trees, &run.state.range.base, within)?
                .and_then(|files| files.parse(Some(plan)).ok()),
        )
    };
    let is_on_the_branch = path.starts_with(&run.spec.worktree.root)
        || within
            .map(committed)
            .transpose()?
            .flatten()
            .is_some_and(|committed| committed.text == *text);
    let place = within
        .filter(|_| is_on_the_branch)
        .map_or(PlanPlace::Copy, |path| PlanPlace::Branch(path.into()));
    let changed = (run.state.plan.as_ref() != Some(plan)).then(|| Box::new(plan.clone()));
    Ok(RunEvent::PlanRead { file: path.into(), plan: changed, digest: text::sha256(text), place })
}

impl Runner {
    /// Finds out from git where the run stands, and tidies up if that shows it to be merged.
    pub(super) fn locate(&mut self) -> Result<RunEvent> {
        let location = location(&self.run, &self.trees, self.frame())?;
        // A killed runner may have merged, or a person by hand. What was merged on a forge may
        // since have been pulled.
        if location.merged_in.is_some()
            && (self.state().merged.is_none() || self.state().pull.is_concluded)
        {
            let steps = self
                .state()
                .plan_steps()
                .iter()
                .zip(&location.steps)
                .filter(|(_, found)| found.is_some());
            self.after_merge(
                location.target.as_deref(),
                &Vec::from_iter(steps.map(|(step, _)| step)),
            )?;
        }
        Ok(RunEvent::Located(location))
    }

    /// Brings the journal up to date with git, for a command.
    pub fn synchronize(&mut self) -> Result<()> {
        if self.state().plan.is_none() && self.state().branch.is_none() {
            return Ok(());
        }
        let located = self.locate()?;
        self.record(located)?;
        self.observe()
    }

    /// Reads the plan's file again.
    pub(super) fn read_plan(&mut self) -> Result<RunEvent> {
        let path = self.frame().plan_file();
        let state = self.state();
        // A finished plan may have been filed away, and its run can still be asked for more.
        if let Some(place) =
            state.place.clone().filter(|_| state.next_step().is_none() && !path.exists())
            && !self.frame().begins_on_the_branch()
        {
            return Ok(RunEvent::PlanRead {
                file: path,
                plan: None,
                digest: state.text_digest.clone(),
                place,
            });
        }
        let begun = self.run.state.plan.as_ref();
        let source =
            match self.run.spec.within(&path).filter(|_| self.frame().begins_on_the_branch()) {
                Some(within) => {
                    let missing = || {
                        Kind::NotFound.error(
                            format!("the branch has no {}", within.display()),
                            "restore it there",
                        )
                    };
                    PlanFiles::in_tree(&self.trees, &self.state().range.tip, within)?
                        .ok_or_else(missing)?
                        .parse(begun)?
                }
                None => source::read(&path, begun)?,
            };
        source.require_one_reading(&path)?;
        files::replace(&self.run.plan_copy(), &source.text)?;
        reading(&self.run, &self.trees, &path, &source)
    }

    /// Makes the branch at `commit`, or moves it there.
    pub(super) fn restart(&mut self, commit: &CommitId) -> Result<RunEvent> {
        if self.state().branch.is_none() {
            self.require_access(Access::Workspace, "running a plan")?;
            // Finds out before any work whether git has an identity, and can sign if it is set to.
            self.origin().require_identity()?;
            self.origin().commit_tree(&self.origin().tree_of(commit)?, &[], "Trial")?;
        }
        self.move_branch(commit, "start from your branch")?;
        Ok(RunEvent::Moved { branch: self.run.worktree().branch, range: Range::empty_at(commit) })
    }

    /// Moves the branch from where the journal has it. So any other move is a person's, and makes
    /// this one fail.
    pub(super) fn move_branch(&self, to: &CommitId, reason: &str) -> Result<()> {
        let name = self.run.worktree().branch;
        let [found] = self.origin().branches([&name])?;
        match found
            .and_then(|found| Some((found.checkout.filter(|root| root.exists())?, found.commit)))
        {
            Some((root, commit)) if root == self.run.spec.worktree.root => {
                self.checkout().git()?.detach_at(&commit)?
            }
            Some((root, _)) => {
                let cause = format!("the branch {name} is checked out in {}", root.display());
                return Err(Kind::Conflict.error(cause, "switch that checkout to another branch"));
            }
            None => {}
        }
        self.origin().move_branch(&name, self.state().tip(), to, reason)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_plans_trailers_name_a_step() {
        let logged = |commit: &str, message: &str| LoggedCommit {
            commit: CommitId::new(commit),
            message: message.into(),
        };
        let log = [
            logged("a", "First\n\nPlan-Step: auth/1\nPlan-Step-Id: t-b\n\nChange-Id: I1\n"),
            logged(
                "b",
                "Other\n\npi: Plan-Step: auth/9\n\nPlan-Step: auth-2/2\nPlan-Step-Id: x-y\n",
            ),
            logged("c", "By hand\n\nplan-step: Auth/3\n"),
        ];
        let trailers = trailers_in(&log, &"auth".parse().unwrap());
        let found: Vec<_> =
            trailers.iter().map(|one| (&*one.found.commit, one.number, one.id.is_some())).collect();
        assert_eq!(found, [("a", 1, true), ("c", 3, false)]);
    }
}
