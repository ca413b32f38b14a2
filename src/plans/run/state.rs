//! Where a run stands: the sum of its events.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde_json::{Value, json};

use super::attempts::{Attempt, AttemptStage, Setbacks};
use super::event::{Assignment, Goal, Review, RunEnding, RunEvent, TaskResult, TaskStatus};
use super::facts::{
    Basis, ChangeOwner, CleanPass, Holder, Location, PlanPlace, Resolution, RunConflict, Saved,
    SetAside, StepCommit, Trailer,
};
use super::orders::{Launch, Orders};
use super::person::{BlockingPoint, Decision};
use super::progress::{self, StepProgress};
use super::pull::PullRequest;
use super::pull::round::RoundResult;
use super::queue::{BatchLimits, IncludedPrerequisites, Prerequisite, QueueWait};
use crate::landing::Landed;
use crate::model::Concern;
use crate::model::ids::Name;
use crate::model::object_id::{CommitId, Range, TreeId};
use crate::model::outcome::{Attention, AttentionKind, Outcome, Usage};
use crate::model::state::CLAIM_WITHIN;
use crate::plans::document::{Plan, Step, StepId, distinct};
use crate::plans::frame::Purpose;
use crate::settings::plans::Commands;
use crate::text;

/// Whether a process is working on the run.
#[derive(Clone, PartialEq)]
pub enum RunnerState {
    Queued(QueueWait),
    Starting { until: SystemTime },
    Live { pid: u32 },
    Gone(RunEnding),
}

impl Default for RunnerState {
    fn default() -> Self {
        Self::Gone(RunEnding::default())
    }
}

/// All that is known of a run.
#[derive(Clone, Default)]
pub struct RunState {
    pub launches: u32,
    pub launch: Launch,
    pub runner: RunnerState,
    pub is_unread: bool,
    pub current: LaunchState,

    pub prerequisites: Vec<Prerequisite>,
    pub included: IncludedPrerequisites,
    pub shared: BatchLimits,
    /// Stands in for `plan` in a report, until that has been read.
    pub preview: Option<Box<Plan>>,

    pub plan: Option<Plan>,
    pub file: Option<PathBuf>,
    pub place: Option<PlanPlace>,
    pub text_digest: String,
    /// The digest of the plan's text when it last changed in more than its ticks.
    pub plan_version: String,
    /// The [`digest`](Self::digest) that was last approved.
    pub approved: Option<String>,
    /// The commands in the front matter of the last plan that was approved.
    pub(super) front_matter: Commands,
    /// One for each of the plan's steps.
    pub steps: Vec<StepProgress>,

    /// The branch's name, while it exists.
    pub branch: Option<String>,
    /// Whether the branch was there before the run.
    pub has_adopted_branch: bool,
    /// The run's own commits.
    pub range: Range,
    /// The last `range` that had any.
    pub last_work: Option<Range>,
    trailers: Vec<Trailer>,

    /// `None` until there is a checkout.
    pub holder: Option<Holder>,
    /// The set-up command that has succeeded there.
    pub set_up: Option<String>,
    pub saved: Vec<Saved>,
    pub set_aside: Vec<SetAside>,

    pub attempt: Option<Attempt>,
    /// The last worker whose goal is over. It may not have been closed yet.
    pub retired: Option<Name>,
    /// The last goal that was done.
    pub finished: Option<Goal>,
    /// What has been said about the present goal, for any worker that takes it over.
    pub remarks: Vec<String>,

    /// Oldest first.
    pub decisions: Vec<Decision>,
    /// How many of those have reached a worker who could act on them.
    pub decisions_given: usize,
    /// The indexes of those that a fix has carried out, and of those whose fix `--redo` has since
    /// set aside.
    fixed_decisions: Vec<usize>,
    pub undone_decisions: Vec<usize>,
    pub accepted: Vec<BlockingPoint>,
    /// How often `amend` has changed the terms.
    pub amendments: u32,

    /// The checks that have passed in the run's checkout, each with its tree.
    pub passed: HashSet<(TreeId, String)>,
    pub clean_pass: Option<CleanPass>,
    /// The files that decide how checks run, and that the work has changed.
    pub touched_checks: BTreeSet<String>,
    pub concerns: Vec<Concern>,
    /// The work that `concerns` were last looked for in.
    pub examined: Option<Range>,
    pub review: Option<(Basis, Review)>,
    /// What the last worker that was to fix something said.
    pub last_fix: String,
    /// Whether such a worker has changed nothing and said why, and no work has been committed
    /// since.
    pub is_disputed: bool,
    /// What those workers have left to a person.
    fixes_for_person: Vec<String>,
    /// The newest commit, if it is a fix or a frame's patch. See `Runner::fold`.
    pub loose_commit: Option<(CommitId, Purpose)>,
    /// The last tip at which nothing was left but to merge, unless a step or a fix has been done
    /// since.
    pub verified: Option<CommitId>,
    pub conflict: Option<RunConflict>,
    pub resolutions: Vec<Resolution>,
    /// The landing, while the target has all of `range`.
    pub merged: Option<Landed>,
    pub pull: PullRequest,

    /// For a frame: its answers, the person's replies with their topics, and the names of its
    /// patches.
    pub answers: Vec<FrameAnswer>,
    pub replies: Vec<(String, String)>,
    pub patches: BTreeSet<String>,
    /// The digests of the person's texts that patches have taken up, oldest first.
    pub sources: Vec<String>,

    /// The usage of the tasks that have ended.
    pub usage: Usage,
    pub tasks_of_unknown_cost: usize,
    /// The time taken by the launches that have ended.
    pub took: Duration,
}

/// What holds for one launch only.
#[derive(Clone, Default)]
pub struct LaunchState {
    pub began: Option<SystemTime>,
    /// Its batch has given it a job, for more than getting the plan approved.
    pub is_admitted: bool,
    /// It ended while it was queued.
    pub was_waiting: bool,
    /// The run was completed and merged when this launch began.
    pub was_delivered: bool,
    /// The branch has been put on the work that it needs.
    pub is_stacked: bool,
    /// The target before this launch. A `merge` that fails leaves it as it was.
    earlier_target: Option<String>,
    /// The target's name and the branch have been looked at.
    pub is_located: bool,
    /// The tip at which the plan was read, or to which workers have since moved it.
    pub plan_read_at: Option<CommitId>,
    /// How often the runner has moved the branch to take in the target.
    pub catch_ups: u32,
    pub conflicts: u32,
    pub fix_rounds: u32,
    pub has_assigned: bool,
    pub is_rewound: bool,
    pub is_asked_to_stop: bool,
    /// The work has become a pull request, so the plan's file is not read again.
    pub follows_pull: bool,
    /// It has found the pull request merged or closed.
    pub has_concluded: bool,
    /// What the last worker said that acted on a person's words to the finished work.
    pub reply: Option<String>,
    /// The check that the finished work fails, with its output.
    pub failed_check: Option<String>,
    /// The tip that fails a check under the work of a step that was begun.
    pub failing_base: Option<CommitId>,
    pub setbacks: Setbacks,
    pub waits_until: Option<SystemTime>,
    /// What the runner itself is doing, and since when.
    pub busy: Option<(String, SystemTime)>,
}

/// What a worker has answered to a frame's question.
#[derive(Clone)]
pub struct FrameAnswer {
    pub topic: String,
    pub round: usize,
    pub data: Value,
    pub basis: Basis,
    /// How many of the person's texts had been taken up.
    pub sources: usize,
}

impl RunState {
    /// Returns the orders of the last launch.
    pub fn orders(&self) -> &Orders {
        &self.launch.orders
    }

    /// Returns how the last launch ended, if it has.
    pub fn ending(&self) -> Option<&RunEnding> {
        if let RunnerState::Gone(ending) = &self.runner { Some(ending) } else { None }
    }

    /// Returns whether the run is parked until a person approves something.
    pub fn awaits_approval(&self) -> bool {
        self.launches > 0 && self.ending().is_some_and(|ending| ending.outcome.is_none())
    }

    /// Returns whether it is the plan that waits for approval, and not something in the work.
    pub fn awaits_plan_approval(&self) -> bool {
        self.awaits_approval() && self.ending().is_some_and(|ending| ending.topic.is_some())
    }

    /// Returns where the branch is, if it exists.
    pub fn tip(&self) -> Option<&CommitId> {
        self.branch.as_ref().map(|_| &self.range.tip)
    }

    /// Returns the plan's steps. There are none until the plan has been read.
    pub fn plan_steps(&self) -> &[Step] {
        self.plan.as_ref().map_or(&[], |plan| &plan.steps)
    }

    /// Returns the index of a step in the present plan.
    pub fn index_of(&self, id: &StepId) -> Option<usize> {
        self.plan_steps().iter().position(|step| step.id == *id)
    }

    /// Returns whether the step at this index is still to be done.
    pub fn is_open(&self, at: usize) -> bool {
        !self.plan_steps()[at].is_ticked && !self.steps[at].is_done()
    }

    /// Returns the index of the first step that is still to be done.
    pub fn next_step(&self) -> Option<usize> {
        (0..self.steps.len()).find(|at| self.is_open(*at))
    }

    /// Lists the steps that have a commit.
    pub fn committed_steps(&self) -> Vec<&Step> {
        let steps = self.plan_steps().iter().zip(&self.steps);
        steps.filter(|(_, own)| own.found.is_some()).map(|(step, _)| step).collect()
    }

    /// Returns whether workers have completed every step, and there is nothing to show for it.
    pub fn has_changed_nothing(&self) -> bool {
        self.next_step().is_none()
            && self.range.is_empty()
            && self.steps.iter().any(|step| step.is_unchanged)
    }

    /// Returns the commit that holds this owner's saved changes, if there are any.
    pub fn saved_by(&self, owner: &ChangeOwner) -> Option<&CommitId> {
        self.saved.iter().find(|saved| saved.owner == *owner).map(|saved| &saved.commit)
    }

    /// Lists what a person has replied on this topic of the frame's.
    pub fn replies_on(&self, topic: &str) -> Vec<&str> {
        self.replies
            .iter()
            .filter(|(own, _)| own == topic)
            .map(|(_, reply)| reply.as_str())
            .collect()
    }

    /// Lists the answers on a topic, oldest first.
    pub fn answers_on<'a>(
        &'a self,
        topic: &'a str,
    ) -> impl DoubleEndedIterator<Item = &'a FrameAnswer> {
        self.answers.iter().filter(move |answer| answer.topic == topic)
    }

    /// Returns what an approval is of: the plan's text, and all else that decides what is run.
    pub fn digest(&self) -> String {
        text::sha256(
            json!([self.plan_version, self.orders().for_workers(), self.orders().merges])
                .to_string(),
        )
    }

    /// Returns what a worker would be told now.
    pub fn basis(&self) -> Basis {
        let (range, plan) = (self.range.clone(), self.plan_version.clone());
        Basis { range, plan, decisions: self.decisions.len(), is_disputed: self.is_disputed }
    }

    /// Returns whether there is something to read that a worker with this basis was not told.
    pub fn has_news_since(&self, basis: &Basis) -> bool {
        self.decisions.len() > basis.decisions || self.is_disputed && !basis.is_disputed
    }

    /// Lists what the workers have left to a person.
    pub fn for_person(&self) -> Vec<String> {
        let sign_offs = self
            .steps
            .iter()
            .map(|step| &step.sign_off)
            .chain(self.attempt.iter().map(|one| &one.sign_off));
        distinct(
            sign_offs
                .flat_map(|said| &said.for_person)
                .chain(&self.fixes_for_person)
                .cloned()
                .collect(),
        )
    }

    /// Lists the globs of the paths that may change. With none, all may.
    pub fn allow(&self) -> Vec<String> {
        let asked = &self.orders().wanted.terms.allow;
        let own = self
            .plan
            .as_ref()
            .map(|plan| &plan.allow)
            .filter(|_| asked.is_empty())
            .unwrap_or(asked);
        let accepted = self.accepted_paths().into_iter().filter(|_| !own.is_empty());
        own.iter().cloned().chain(accepted.map(|path| globset::escape(path))).collect()
    }

    /// Lists the checks that hold for every step.
    pub fn checks(&self) -> Vec<String> {
        let of_plan = self.plan.iter().flat_map(|plan| &plan.checks);
        distinct(self.orders().wanted.terms.checks.iter().chain(of_plan).cloned().collect())
    }

    /// Lists the checks that the finished work must pass: those for every step, and those of each
    /// step that it has.
    pub fn final_checks(&self) -> Vec<String> {
        let steps = self
            .plan_steps()
            .iter()
            .zip(&self.steps)
            .filter(|(_, own)| own.is_done() && !own.is_merged());
        distinct(
            self.checks()
                .into_iter()
                .chain(steps.flat_map(|(step, _)| step.checks.clone()))
                .collect(),
        )
    }

    /// Lists the checks that the work for a goal must pass.
    pub fn checks_for(&self, goal: &Goal) -> Vec<String> {
        match goal {
            Goal::Step(id) => match self.index_of(id).map(|at| &self.plan_steps()[at]) {
                Some(step) if step.lifts_checks => step.checks.clone(),
                step => distinct(
                    [self.checks(), step.map(|step| step.checks.clone()).unwrap_or_default()]
                        .concat(),
                ),
            },
            Goal::Fix | Goal::Resolve => self.final_checks(),
            Goal::Review | Goal::Ask(_) => Vec::new(),
        }
    }

    /// Returns the last pass in the clean checkout, if it was of the final checks with the present
    /// set-up.
    pub fn final_pass(&self) -> Option<&CleanPass> {
        let has_all =
            |pass: &&CleanPass| self.final_checks().iter().all(|check| pass.checks.contains(check));
        self.clean_pass
            .as_ref()
            .filter(has_all)
            .filter(|pass| pass.set_up == self.orders().wanted.terms.setup)
    }

    /// Returns the status of the open task, if there is one.
    pub fn task_status(&self) -> Option<&TaskStatus> {
        if let AttemptStage::Working(status) = &self.attempt.as_ref()?.stage {
            Some(status)
        } else {
            None
        }
    }

    /// Returns the run's usage, including the open task's.
    pub fn usage_so_far(&self) -> Usage {
        let sum = self.usage + self.task_status().map(|open| open.usage).unwrap_or_default();
        // Each worker has a context of its own.
        Usage { context_tokens: None, context_window: None, ..sum }
    }

    /// Returns why the run is waiting, if it is.
    pub fn attention(&self) -> Option<Attention> {
        if self.ending().is_some() {
            return self
                .awaits_approval()
                .then(|| AttentionKind::Approval.because("nothing runs until a person approves"));
        }
        if let Some(wait) = self.wait() {
            return wait.attention();
        }
        let limited = |until| Attention {
            resets_at: Some(until),
            ..AttentionKind::Limited
                .because("every harness that could do the work is at a usage limit")
        };
        self.current.waits_until.map(limited).or_else(|| self.task_status()?.attention.clone())
    }

    /// Names a goal, such as `step 2`.
    pub fn label(&self, goal: &Goal) -> String {
        match goal {
            Goal::Step(id) => self
                .index_of(id)
                .map_or("a step that was removed".into(), |at| format!("step {}", at + 1)),
            Goal::Review => "review".into(),
            Goal::Fix => "fix".into(),
            Goal::Resolve => "merge".into(),
            Goal::Ask(question) => question.topic.clone(),
        }
    }

    /// Moves the state on by one event.
    pub fn apply(&mut self, event: &RunEvent, at: SystemTime) {
        if !matches!(
            event,
            RunEvent::Note { .. } | RunEvent::Read | RunEvent::Shared(_) | RunEvent::Unknown
        ) && !event.is_from_outside()
        {
            (self.current.busy, self.current.waits_until) = (None, None);
        }
        match event {
            RunEvent::Launched(launch) => self.launched(launch, at),
            RunEvent::Claimed { pid } => self.runner = RunnerState::Live { pid: *pid },
            RunEvent::Queued(wait) => {
                self.count_time(at);
                (self.runner, self.current.is_admitted) =
                    (RunnerState::Queued(wait.clone()), false);
            }
            RunEvent::Joined { batch } => self.launch.orders.batch = Some(*batch),
            RunEvent::Previewed(plan) => self.preview = Some(plan.clone()),
            RunEvent::Needs { prerequisites } => self.prerequisites.clone_from(prerequisites),
            RunEvent::Admitted { only_prepares, host, access } => {
                (self.current.is_admitted, self.current.is_located) = (!only_prepares, false);
                self.launch.orders.placed_on.clone_from(host);
                self.launch.starter.access =
                    self.launch.starter.access.into_iter().chain(*access).min();
                if self.wait().is_some() {
                    (self.runner, self.current.began) =
                        (RunnerState::Starting { until: at + CLAIM_WITHIN }, Some(at));
                }
            }
            RunEvent::Stacked(included) => {
                (self.included, self.current.is_stacked) = (included.clone(), true)
            }
            RunEvent::Shared(shared) => self.shared = shared.clone(),
            RunEvent::Located(location) => self.located(location),
            RunEvent::Moved { branch, range } => {
                self.current.catch_ups += u32::from(self.branch.replace(branch.clone()).is_some());
                self.current.is_located = false;
                self.set_range(range.clone());
            }
            RunEvent::PlanRead { file, plan, digest, place } => {
                self.plan_read(plan.as_deref(), digest);
                (self.file, self.place) = (Some(file.clone()), Some(place.clone()));
            }
            RunEvent::Approved { digest, .. } => self.approved = Some(digest.clone()),
            RunEvent::Decided { text, .. } => {
                self.decisions.push(Decision { text: text.clone(), question: None })
            }
            RunEvent::Heard { uid, task, decision } => self.heard(*uid, *task, *decision),
            RunEvent::Amended { terms, .. } => {
                self.launch.orders.amend(terms);
                self.amendments += 1;
            }
            RunEvent::StopAsked => self.current.is_asked_to_stop = true,
            RunEvent::Rewound { from, range } => self.rewound(*from, range),
            RunEvent::CheckedOut => (self.holder, self.set_up) = (Some(Holder::Runner), None),
            RunEvent::SetUp { command } => self.set_up.clone_from(command),
            RunEvent::Saved { owners, saved } => {
                self.saved.retain(|earlier| !owners.contains(&earlier.owner));
                self.saved.extend(saved.iter().cloned());
                self.holder = Some(Holder::Runner);
            }
            RunEvent::SetAside(aside) => {
                self.saved.retain(|saved| saved.commit != aside.commit);
                self.set_aside.push(aside.clone());
            }
            RunEvent::Released { goal } => self.released(goal.clone()),
            RunEvent::Busy { with } => self.current.busy = Some((with.clone(), at)),
            RunEvent::Checked { tree, checks } => self.note_passes(tree, checks),
            RunEvent::BaseFailed => self.current.failing_base = Some(self.range.tip.clone()),
            RunEvent::CheckedClean(pass) => self.clean_pass = Some(pass.clone()),
            RunEvent::CheckFailed { evidence } => {
                self.current.failed_check = Some(evidence.clone())
            }
            RunEvent::Examined { range, concerns } => {
                (self.examined, self.concerns) = (Some(range.clone()), concerns.clone());
                let lesser = concerns.iter().filter(|concern| !concern.kind.holds_every_merge());
                self.touched_checks = lesser.map(|concern| concern.path.clone()).collect();
            }
            RunEvent::Assigned(assignment) => self.assigned(assignment, at),
            RunEvent::Progressed(status) => self.set_stage(AttemptStage::Working(status.clone())),
            RunEvent::Returned(result) => self.returned(result, at),
            RunEvent::Reverifying => self.holder = Some(Holder::Worker),
            // Its worker has had no round to put that right, so another gets one.
            RunEvent::Reverified(result) if result.outcome == Outcome::Rejected => {
                self.take_result(result, 0)
            }
            RunEvent::Reverified(result) => self.take_result(result, self.launches),
            RunEvent::Outdated => self.forget_verdict(),
            RunEvent::Objected { reason } => self.objected(reason),
            RunEvent::Prepared { commit } => {
                self.attempt.iter_mut().for_each(|attempt| attempt.commit = Some(commit.clone()))
            }
            RunEvent::Committed { commit, tree, checks } => {
                self.note_passes(tree, checks);
                self.committed(commit.as_ref());
            }
            RunEvent::Resolved(resolution) => self.resolutions.push(resolution.clone()),
            RunEvent::Answered => self.answered(),
            RunEvent::Abandoned => drop(self.retire()),
            RunEvent::Wrote { name, commit, source, is_loose } => {
                self.patches.insert(name.clone());
                self.sources.extend(source.clone());
                if let Some(commit) = commit {
                    // A patch that has been folded into a fix leaves that a fix.
                    let last = self.loose_commit.take().filter(|(last, _)| *last == self.range.tip);
                    let purpose = last.map_or(Purpose::Upkeep, |(_, purpose)| purpose);
                    self.loose_commit = is_loose.then(|| (commit.clone(), purpose));
                    self.advance(commit);
                }
            }
            RunEvent::Waiting { until } => self.current.waits_until = Some(*until),
            RunEvent::Verified => self.verified = Some(self.range.tip.clone()),
            RunEvent::Conflicted(conflict) => {
                self.conflict = Some(conflict.clone());
                self.current.conflicts += 1;
            }
            RunEvent::Merged(landed) => self.note_merge(landed.clone()),
            RunEvent::PullRequest(event) => self.apply_to_pull(event, at),
            RunEvent::Ended(ending) => self.ended(ending, at),
            RunEvent::Read => self.is_unread = false,
            RunEvent::Note { .. } | RunEvent::Unknown => {}
        }
        if matches!(
            event,
            RunEvent::Launched(_) | RunEvent::PlanRead { .. } | RunEvent::Approved { .. }
        ) {
            self.follow_front_matter();
        }
    }

    fn launched(&mut self, launch: &Launch, at: SystemTime) {
        let ending = self.ending().cloned().unwrap_or_default();
        let question = ending.summary.filter(|_| ending.outcome == Some(Outcome::NeedsInput));
        // An answer to a worker that only reads is that worker's to act on.
        let is_readers =
            self.attempt.as_ref().is_some_and(|attempt| !attempt.assignment.goal.writes());
        let is_settled =
            !self.has_advice() && (ending.topic.is_some() || question.is_some() && is_readers);
        self.decisions.extend(launch.advice.clone().map(|text| Decision { text, question }));
        if is_settled {
            self.decisions_given = self.decisions.len();
        }
        self.accepted.extend(launch.accepts.iter().cloned());
        match (&launch.advice, ending.topic) {
            (Some(reply), Some(topic)) => self.replies.push((topic, reply.clone())),
            (Some(_), None) => {
                let rejection = ending.error.filter(|_| {
                    ending.outcome == Some(Outcome::Rejected) && self.attempt.is_none()
                });
                self.remarks.extend(
                    rejection.map(|error| format!("The work was rejected: {}", error.message)),
                );
            }
            // A check may have failed for a reason that is gone, so it is run again before a worker
            // is paid.
            (None, _) => drop(self.conflict.take_if(|conflict| conflict.failed_check.is_some())),
        }
        if self.has_changed_nothing() && self.merged.is_none() {
            self.steps.iter_mut().for_each(|step| step.is_unchanged = false);
        }
        let earlier_target = self.orders().target.clone();
        self.current = LaunchState { began: Some(at), earlier_target, ..LaunchState::default() };
        self.current.was_delivered =
            self.merged.is_some() && ending.outcome == Some(Outcome::Completed);
        self.current.follows_pull = launch.follows_pull;
        if !launch.is_watchers {
            self.pull.resume(at);
        }
        self.launches += 1;
        self.launch = launch.clone();
        self.runner = RunnerState::Starting { until: at + CLAIM_WITHIN };
        self.is_unread = false;
    }

    /// Adds the time since its runner was started to what it has taken.
    fn count_time(&mut self, at: SystemTime) {
        self.took += self
            .current
            .began
            .take()
            .and_then(|began| at.duration_since(began).ok())
            .unwrap_or_default();
    }

    fn ended(&mut self, ending: &RunEnding, at: SystemTime) {
        self.count_time(at);
        self.current.was_waiting = self.wait().is_some();
        if let Some(attempt) = &mut self.attempt {
            attempt.was_stopped |= ending.outcome == Some(Outcome::Stopped);
        }
        if self.launch.only_merges && self.merged.is_none() {
            self.launch.orders.target = self.current.earlier_target.take();
        }
        self.pull.is_stopped |= ending.outcome == Some(Outcome::Stopped);
        self.runner = RunnerState::Gone(ending.clone());
        self.is_unread = true;
    }

    fn rewound(&mut self, from: usize, range: &Range) {
        for own in self.steps.iter_mut().skip(from) {
            let StepProgress { tasks, usage, took, .. } = std::mem::take(own);
            *own = StepProgress { tasks, usage, took, ..StepProgress::default() };
        }
        (self.review, self.verified, self.conflict, self.merged) = (None, None, None, None);
        self.last_fix.clear();
        self.fixes_for_person.clear();
        if *range != self.range {
            self.undone_decisions.append(&mut self.fixed_decisions);
        }
        (self.current.is_rewound, self.current.is_located) = (true, false);
        self.set_range(range.clone());
    }

    fn released(&mut self, goal: Option<Goal>) {
        self.holder = Some(Holder::Person(goal));
        if let Some(attempt) = &mut self.attempt {
            (attempt.was_stopped, attempt.commit) = (true, None);
        }
    }

    fn located(
        &mut self,
        Location { branch, target, range, merged_in, steps, trailers }: &Location,
    ) {
        self.has_adopted_branch |= self.range.tip.is_empty() && branch.is_some();
        self.branch.clone_from(branch);
        self.launch.orders.target.clone_from(target);
        self.set_range(range.clone());
        self.steps.iter_mut().zip(steps).for_each(|(own, found)| own.found.clone_from(found));
        self.trailers.clone_from(trailers);
        let found = |commit: &CommitId| Landed {
            branch: target.clone(),
            commit: commit.clone(),
            files: Vec::new(),
            dropped: None,
        };
        self.merged =
            merged_in.as_ref().map(|commit| self.merged.take().unwrap_or_else(|| found(commit)));
        self.current.is_located = true;
    }

    fn plan_read(&mut self, changed: Option<&Plan>, digest: &String) {
        let is_only_ticked = changed
            .zip(self.plan.as_ref())
            .is_some_and(|(plan, earlier)| plan.differs_only_in_ticks(earlier));
        if *digest != self.text_digest && !is_only_ticked {
            self.plan_version.clone_from(digest);
        }
        self.text_digest.clone_from(digest);
        let is_first = self.plan.is_none();
        self.preview = None;
        if let Some(plan) = changed {
            let earlier = self.plan.replace(plan.clone()).unwrap_or_default().steps;
            let renamed = progress::carry_over(&earlier, &mut self.steps, &plan.steps);
            self.rename_steps(&renamed);
        }
        let steps = self.plan.as_ref().map_or(&[][..], |plan| &plan.steps);
        progress::find_by_trailers(steps, &mut self.steps, &self.trailers, is_first);
        self.current.plan_read_at = Some(self.range.tip.clone());
    }

    /// Renames the steps that unfinished work refers to, after the plan has been edited.
    fn rename_steps(&mut self, renamed: &HashMap<StepId, StepId>) {
        let rename = |goal: &mut Goal| {
            let Goal::Step(id) = goal else { return false };
            let new = renamed.get(id).cloned().unwrap_or_else(|| id.removed());
            std::mem::replace(id, new).body != id.body
        };
        for saved in &mut self.saved {
            if let ChangeOwner::Goal(goal) = &mut saved.owner {
                rename(goal);
            }
        }
        if let Some(Holder::Person(Some(goal))) = &mut self.holder {
            rename(goal);
        }
        let is_reworded =
            self.attempt.as_mut().is_some_and(|attempt| rename(&mut attempt.assignment.goal));
        if is_reworded {
            self.forget_verdict();
        }
    }

    fn committed(&mut self, commit: Option<&CommitId>) {
        let Some((attempt, result)) = self.retire() else { return };
        let Attempt { assignment: Assignment { goal, .. }, sign_off, first_decision, .. } = attempt;
        // The person's edits were in the checkout with the goal's, except during a merge.
        let is_taken = |owner: &ChangeOwner| {
            *owner == ChangeOwner::Goal(goal.clone())
                || *owner == ChangeOwner::Person && goal != Goal::Resolve
        };
        self.saved.retain(|saved| !is_taken(&saved.owner));
        if let Some(commit) = commit {
            self.advance(commit);
            self.current.plan_read_at = Some(commit.clone());
            self.loose_commit = (goal == Goal::Fix).then(|| (commit.clone(), Purpose::Fix));
            self.is_disputed = false;
        }
        let failed_check = self.current.failed_check.take();
        match &goal {
            Goal::Step(id) => {
                self.verified = None;
                if let Some(at) = self.index_of(id) {
                    self.steps[at].found =
                        commit.map(|commit| StepCommit { commit: commit.clone(), merged_in: None });
                    self.steps[at].is_unchanged = commit.is_none();
                    self.steps[at].done_as = commit.map(|_| id.body.clone());
                    self.steps[at].sign_off = sign_off;
                }
                self.last_fix.clear();
            }
            Goal::Fix => {
                self.verified = None;
                let advice = Vec::from_iter(
                    self.undone_decisions.drain(..).chain(first_decision..self.decisions_given),
                );
                let round = self.pull.round.as_mut();
                let is_of_round = round.as_ref().is_some_and(|round| round.result.is_none());
                // A person's words are no reason to give up sooner, and the forge's are counted
                // apart.
                self.current.fix_rounds += u32::from(advice.is_empty() && !is_of_round);
                if let Some(round) = round.filter(|_| is_of_round) {
                    round.result = Some(RoundResult {
                        has_changed_files: commit.is_some(),
                        sign_off: sign_off.clone(),
                    });
                }
                self.last_fix =
                    if sign_off.last_words.is_empty() { result.said } else { sign_off.last_words };
                self.is_disputed |= commit.is_none() && !self.last_fix.is_empty();
                self.fixes_for_person.extend(sign_off.for_person);
                // It may have undone what a later step did on purpose.
                if let (Some(commit), Some(check), None) =
                    (commit, failed_check, &self.orders().reviewer)
                {
                    let check = check.lines().next().unwrap_or_default();
                    self.fixes_for_person.push(format!(
                        "Read the fix {commit:.10}, which no reviewer has seen, for {check}"
                    ));
                }
                if !advice.is_empty() {
                    self.current.reply = Some(self.last_fix.clone());
                }
                self.fixed_decisions.extend(advice.into_iter().filter(|_| commit.is_some()));
            }
            Goal::Resolve => self.conflict = None,
            Goal::Review | Goal::Ask(_) => {}
        }
    }

    fn answered(&mut self) {
        let Some((Attempt { assignment, basis, .. }, TaskResult { data: Some(data), .. })) =
            self.retire()
        else {
            return;
        };
        if let Goal::Ask(question) = assignment.goal {
            let sources = self.sources.len();
            self.answers.push(FrameAnswer {
                topic: question.topic,
                round: question.round,
                data,
                basis,
                sources,
            });
        } else if let Ok(review) = Review::deserialize(data) {
            self.review = Some((
                basis,
                Review { harness: assignment.assignee.harness.to_string(), ..review },
            ));
        }
    }

    fn note_passes(&mut self, tree: &TreeId, checks: &[String]) {
        self.passed.extend(checks.iter().map(|check| (tree.clone(), check.clone())));
    }

    fn advance(&mut self, commit: &CommitId) {
        self.set_range(Range { base: self.range.base.clone(), tip: commit.clone() });
        self.merged = None;
    }

    /// Sets the run's own commits, and remembers them if there are any.
    pub(super) fn set_range(&mut self, range: Range) {
        if !range.is_empty() {
            self.last_work = Some(range.clone());
        }
        self.range = range;
    }

    fn note_merge(&mut self, landed: Landed) {
        let of_steps = self.steps.iter_mut().filter_map(|step| step.found.as_mut());
        for found in of_steps.chain(self.trailers.iter_mut().map(|trailer| &mut trailer.found)) {
            found.merged_in.get_or_insert(landed.commit.clone());
        }
        self.merged = Some(landed);
    }
}
