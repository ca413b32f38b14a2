//! Where a run stands: the sum of its events.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde_json::{Value, json};

use super::attempts::{Attempt, Setbacks, Stage};
use super::event::{Conflict, Ending, Event, Held, Job, Location, Place, Return, Review, Sighting};
use super::orders::{Launch, Orders};
use super::progress::{self, StepProgress};
use crate::model::ids::Name;
use crate::model::outcome::{Attention, AttentionKind, Outcome, Usage};
use crate::model::state::CLAIM_WITHIN;
use crate::plans::document::{Plan, Step, StepId, distinct};
use crate::text;

/// Whether a process is working on the run.
#[derive(Clone, PartialEq)]
pub enum Runner {
    Starting { until: SystemTime },
    Live { pid: u32 },
    Gone(Ending),
}

impl Default for Runner {
    fn default() -> Self {
        Self::Gone(Ending::default())
    }
}

/// All that is known of a run.
#[derive(Clone, Default)]
pub struct State {
    /// The number of launches.
    pub generation: u32,
    pub launch: Launch,
    pub runner: Runner,
    pub is_unread: bool,
    pub pass: Pass,

    pub plan: Option<Plan>,
    pub file: Option<PathBuf>,
    pub place: Option<Place>,
    pub text_digest: String,
    pub approved: Option<String>,
    /// One for each of the plan's steps.
    pub steps: Vec<StepProgress>,

    pub base: String,
    pub tip: String,
    held: Vec<Held>,
    /// The last `base` and `tip` that differed.
    pub span: Option<(String, String)>,
    pub is_checked_out: bool,
    pub has_work: bool,
    pub left_out: Vec<String>,
    /// No runner has been at work in the worktree since [`Event::Vacated`].
    pub is_vacated: bool,
    /// The branch was there before the run.
    pub has_adopted_branch: bool,
    /// The checks that are known to pass at the tip.
    pub passed: Vec<String>,
    /// The steps' own checks that passed when the last step was done, and those that did not.
    pub standing: Option<(Vec<String>, Vec<String>)>,
    /// Files that a check names, and a worker has changed.
    pub touched_checks: BTreeSet<String>,

    pub attempt: Option<Attempt>,
    /// The last worker whose job is over. It may not have been closed yet.
    pub retired: Option<Name>,
    /// The last job that was done.
    pub finished: Option<Job>,
    /// From `send`, for the next worker.
    pub advice: Option<String>,
    /// What has been said about the present job, for any worker that takes it over.
    pub remarks: Vec<String>,

    pub review: Option<Review>,
    /// Whether `review` is of the work as it is now.
    pub is_reviewed: bool,
    /// What the last worker that was to fix something said.
    pub fixer_said: Option<String>,
    /// How often the work, or what is asked of it, has changed, apart from merging.
    pub revision: usize,
    pub is_verified: bool,
    pub conflict: Option<Conflict>,
    /// The target's commit after the merge, and the files that changed.
    pub merged: Option<(String, Vec<String>)>,

    /// For a frame: its answers by topic and round, the person's replies with their topics, and its chores.
    pub answers: BTreeMap<(String, usize), Value>,
    pub replies: Vec<(String, String)>,
    pub chores: BTreeSet<String>,
    /// The digests of the person's texts that chores have taken up, oldest first.
    pub sources: Vec<String>,
    pub rejections: usize,

    /// Of the tasks that have ended.
    pub usage: Usage,
    pub tasks_of_unknown_cost: usize,
    /// Of the launches that have ended.
    pub took: Duration,
}

/// What holds for one launch only.
#[derive(Clone, Default)]
pub struct Pass {
    pub began: Option<SystemTime>,
    /// The last runner was killed, so it may have done something that it did not record.
    pub follows_kill: bool,
    pub is_admitted: bool,
    pub is_located: bool,
    pub is_plan_read: bool,
    pub is_prepared: bool,
    pub setbacks: Setbacks,
    pub fix_rounds: u32,
    pub combinations: u32,
    pub waits_until: Option<SystemTime>,
    /// What the runner itself is at, and since when.
    pub busy: Option<(String, SystemTime)>,
}

impl State {
    pub fn orders(&self) -> &Orders {
        &self.launch.orders
    }

    pub fn ending(&self) -> Option<&Ending> {
        if let Runner::Gone(ending) = &self.runner { Some(ending) } else { None }
    }

    /// Whether a runner was killed, and nobody has since put right what it may have left half done.
    pub fn is_cut_short(&self) -> bool {
        !self.is_vacated && self.ending().map_or(self.pass.follows_kill, Ending::is_kill)
    }

    /// Whether a step's work is verified, and its commit is not recorded.
    pub fn is_committing(&self) -> bool {
        self.attempt.as_ref().is_some_and(|Attempt { assignment, stage, .. }| {
            matches!((&assignment.job, stage), (Job::Step(_), Stage::Returned(result)) if result.outcome == Outcome::Completed)
        })
    }

    pub fn awaits_approval(&self) -> bool {
        self.generation > 0 && self.ending().is_some_and(|ending| ending.outcome.is_none())
    }

    pub fn plan_steps(&self) -> &[Step] {
        self.plan.as_ref().map_or(&[], |plan| &plan.steps)
    }

    pub fn index_of(&self, id: &StepId) -> Option<usize> {
        self.plan_steps().iter().position(|step| step.id == *id)
    }

    pub fn next_step(&self) -> Option<usize> {
        self.plan_steps().iter().zip(&self.steps).position(|(step, own)| !step.is_ticked && !own.is_done())
    }

    /// Those that have a commit.
    pub fn committed_steps(&self) -> Vec<&Step> {
        self.plan_steps()
            .iter()
            .zip(&self.steps)
            .filter(|(_, own)| own.commit.is_some())
            .map(|(step, _)| step)
            .collect()
    }

    /// How often a person has replied on this topic of the frame's.
    pub fn replies_on(&self, topic: &str) -> Vec<&str> {
        self.replies.iter().filter(|(own, _)| own == topic).map(|(_, reply)| reply.as_str()).collect()
    }

    pub fn answer(&self, topic: &str, round: usize) -> Option<&Value> {
        self.answers.get(&(topic.into(), round))
    }

    /// What an approval is of: the plan's text, and all else that decides what is run.
    pub fn digest(&self) -> String {
        text::sha256(json!([self.text_digest, self.orders().for_workers(), self.orders().merges]).to_string())
    }

    /// Those that hold for every step.
    pub fn checks(&self) -> Vec<String> {
        let of_plan = self.plan.iter().flat_map(|plan| &plan.checks);
        distinct(self.orders().wanted.terms.checks.iter().chain(of_plan).cloned().collect())
    }

    pub fn checks_for(&self, job: &Job) -> Vec<String> {
        let (is_lifted, own) = match job {
            Job::Step(id) => {
                let step = self.index_of(id).map(|at| &self.plan_steps()[at]);
                step.map_or((false, Vec::new()), |step| (step.lifts_checks, step.checks.clone()))
            }
            Job::Fix | Job::Resolve => (false, self.standing.clone().unwrap_or_default().0),
            Job::Review | Job::Ask(_) => (true, Vec::new()),
        };
        if is_lifted { own } else { distinct([self.checks(), own].concat()) }
    }

    pub fn sighting(&self) -> Option<&Sighting> {
        if let Stage::Working(sighting) = &self.attempt.as_ref()?.stage { Some(sighting) } else { None }
    }

    pub fn usage_so_far(&self) -> Usage {
        let sum = self.usage + self.sighting().map(|open| open.usage).unwrap_or_default();
        // Each worker has a context of its own.
        Usage { context_tokens: None, context_window: None, ..sum }
    }

    /// What is left of `--max-total-usd`.
    pub fn money_left(&self) -> Option<f64> {
        Some(self.orders().max_total_usd? - self.usage_so_far().cost_usd.unwrap_or(0.0))
    }

    pub fn attention(&self) -> Option<Attention> {
        if self.ending().is_some() {
            return self
                .awaits_approval()
                .then(|| AttentionKind::Approval.because("nothing runs until a person approves"));
        }
        let limited = |until| Attention {
            resets_at: Some(until),
            ..AttentionKind::Limited.because("every harness that could do the work is at a usage limit")
        };
        self.pass.waits_until.map(limited).or_else(|| self.sighting()?.attention.clone())
    }

    /// Such as `step 2`.
    pub fn label(&self, job: &Job) -> String {
        match job {
            Job::Step(id) => format!("step {}", self.index_of(id).map_or(0, |at| at + 1)),
            Job::Review => "review".into(),
            Job::Fix => "fix".into(),
            Job::Resolve => "merge".into(),
            Job::Ask(question) => question.topic.clone(),
        }
    }

    pub fn apply(&mut self, event: &Event, at: SystemTime) {
        if !matches!(event, Event::Note { .. } | Event::Read | Event::Unknown) {
            self.pass.busy = None;
            self.pass.waits_until = None;
        }
        match event {
            Event::Launched(launch) => self.launched(launch, at),
            Event::Claimed { pid } => self.runner = Runner::Live { pid: *pid },
            Event::Admitted => {
                (self.pass.is_admitted, self.pass.is_located, self.pass.is_plan_read) = (true, false, false)
            }
            Event::Located(location) => self.located(location),
            Event::PlanRead { file, plan, digest, place } => {
                self.file = Some(file.clone());
                self.plan_read(plan.as_deref(), digest, place);
            }
            Event::Approved { digest, .. } => self.approved = Some(digest.clone()),
            Event::CheckedOut => self.is_checked_out = true,
            Event::Prepared { commit } => {
                self.pass.is_prepared = true;
                self.advance(commit.as_ref());
            }
            Event::Busy { with } => self.pass.busy = Some((with.clone(), at)),
            Event::Checked { checks } => self.passed.clone_from(checks),
            Event::Surveyed { standing, lapsed } => self.standing = Some((standing.clone(), lapsed.clone())),
            Event::Assigned(assignment) => self.assigned(assignment, at),
            Event::Progressed(sighting) => self.set_stage(Stage::Working(sighting.clone())),
            Event::Returned(result) => self.returned(result, at),
            Event::Objected { reason } => self.objected(reason),
            Event::Committed { commit, checks, digest } => self.committed(commit.as_ref(), checks, digest.as_ref()),
            Event::Answered => self.answered(),
            Event::Wrote { chore, commit, source } => self.wrote(chore, commit.as_ref(), source.as_ref()),
            Event::Waiting { until } => self.pass.waits_until = Some(*until),
            Event::Verified => self.is_verified = true,
            Event::Combined { commit, target } => {
                self.combined(commit, target.clone());
                self.passed = self.checks();
            }
            Event::Conflicted(conflict) => {
                self.conflict = Some(conflict.clone());
                self.has_work = true;
            }
            Event::Merged { commit, files } => self.note_merge((commit.clone(), files.clone())),
            Event::Vacated => {
                self.is_vacated = true;
                self.attempt.iter_mut().for_each(|attempt| attempt.was_stopped = true);
            }
            Event::Ended(ending) => self.ended(ending, at),
            Event::Read => self.is_unread = false,
            Event::Note { .. } | Event::Unknown => {}
        }
        // Once there is more to do, that begins with what the person has changed.
        if !self.is_verified || self.advice.is_some() {
            self.has_work |= !std::mem::take(&mut self.left_out).is_empty();
        }
    }

    fn launched(&mut self, launch: &Launch, at: SystemTime) {
        let ending = self.ending().cloned();
        match (&launch.advice, ending.as_ref().and_then(|ending| ending.topic.clone())) {
            (Some(reply), Some(topic)) => self.replies.push((topic, reply.clone())),
            (Some(advice), None) => {
                self.advice = Some(advice.clone());
                let verdict = ending
                    .as_ref()
                    .filter(|ending| ending.outcome == Some(Outcome::Rejected) && self.attempt.is_none());
                self.remarks.extend(
                    verdict
                        .and_then(|ending| Some(format!("The work was rejected: {}", ending.error.as_ref()?.message))),
                );
            }
            (None, _) => {}
        }
        if launch.orders.for_workers() != self.orders().for_workers() {
            self.outdate_worker();
        }
        if launch.orders.reviewer != self.orders().reviewer && !launch.only_merges {
            self.is_verified = false;
        }
        if self.has_changed_nothing() {
            self.steps.iter_mut().for_each(|step| step.is_unchanged &= step.is_merged);
        }
        let follows_kill = ending.as_ref().map_or(self.pass.follows_kill, Ending::is_kill);
        self.pass = Pass { began: Some(at), follows_kill, ..Pass::default() };
        self.generation += 1;
        self.launch = launch.clone();
        self.runner = Runner::Starting { until: at + CLAIM_WITHIN };
        self.is_unread = false;
    }

    fn ended(&mut self, ending: &Ending, at: SystemTime) {
        self.took += self.pass.began.take().and_then(|began| at.duration_since(began).ok()).unwrap_or_default();
        self.rejections += usize::from(ending.outcome == Some(Outcome::Rejected));
        if let Some(attempt) = &mut self.attempt {
            attempt.was_stopped |= ending.outcome == Some(Outcome::Stopped);
        }
        self.runner = Runner::Gone(ending.clone());
        self.is_unread = true;
    }

    /// Workers have completed steps, and there is nothing to show for it.
    pub fn has_changed_nothing(&self) -> bool {
        let unmerged = || self.steps.iter().filter(|step| !step.is_merged);
        self.next_step().is_none()
            && unmerged().any(|step| step.is_unchanged)
            && unmerged().all(|step| step.commit.is_none())
    }

    fn located(&mut self, location: &Location) {
        self.has_adopted_branch |= self.tip.is_empty() && location.has_branch;
        if location.is_merged && self.merged.is_none() {
            self.note_merge((location.tip.clone(), Vec::new()));
        }
        if location.tip != self.tip {
            self.passed.clear();
            self.outdate_worker();
            if !location.is_merged {
                self.outdate_verdicts();
                self.standing = None;
                self.merged.take_if(|_| location.tip != location.base);
            }
        }
        if !location.is_merging {
            self.conflict = None;
        }
        self.base.clone_from(&location.base);
        self.set_tip(&location.tip);
        self.held.clone_from(&location.held);
        self.is_checked_out = location.is_checked_out;
        self.has_work = location.has_work;
        self.left_out.clone_from(&location.left_out);
        self.is_vacated = false;
        self.pass.is_located = true;
    }

    fn plan_read(&mut self, changed: Option<&Plan>, digest: &String, place: &Place) {
        if let Some(plan) = changed {
            let earlier = self.plan.replace(plan.clone()).unwrap_or_default();
            self.steps = progress::carry_over(&earlier.steps, std::mem::take(&mut self.steps), &plan.steps);
            if !plan.is_same_as(&earlier) {
                self.standing = None;
                self.is_verified = false;
            }
        }
        if *digest != self.text_digest || Some(place) != self.place.as_ref() {
            self.outdate_worker();
        }
        let steps = self.plan.as_ref().map_or(&[][..], |plan| &plan.steps);
        progress::reconcile(steps, &mut self.steps, &self.held, self.tip == self.base);
        self.text_digest.clone_from(digest);
        self.place = Some(place.clone());
        self.pass.is_plan_read = true;
    }

    fn committed(&mut self, commit: Option<&String>, checks: &[String], digest: Option<&String>) {
        let Some((job, result)) = self.retire() else { return };
        (self.has_work, self.is_vacated) = (false, false);
        self.touched_checks.extend(result.touched_checks);
        if let Some(digest) = digest {
            let was_approved = self.approved == Some(self.digest());
            self.text_digest.clone_from(digest);
            self.approved = was_approved.then(|| self.digest());
        }
        if let (Some(conflict), Some(commit)) = (self.conflict.take(), commit) {
            self.combined(commit, conflict.target);
        } else {
            self.advance(commit);
            self.outdate_verdicts();
            self.revision += 1;
        }
        self.passed = checks.into();
        match job {
            Job::Step(id) => {
                self.standing = None;
                if let Some(at) = self.index_of(&id) {
                    let step = &mut self.steps[at];
                    step.commit = commit.cloned();
                    step.is_unchanged = commit.is_none();
                    step.summary = result.said;
                }
            }
            Job::Fix => {
                self.pass.fix_rounds += 1;
                self.fixer_said = Some(result.said);
            }
            Job::Resolve | Job::Review | Job::Ask(_) => {}
        }
    }

    fn answered(&mut self) {
        let harness = self.attempt.as_ref().map(|attempt| attempt.assignment.seat.harness.to_string());
        match self.retire() {
            Some((Job::Review, Return { data: Some(data), .. })) => {
                let review = Review::deserialize(data).ok();
                self.review = review.map(|review| Review { harness: harness.unwrap_or_default(), ..review });
                self.is_reviewed = true;
            }
            Some((Job::Ask(question), Return { data: Some(data), .. })) => {
                self.answers.insert((question.topic, question.round), data);
            }
            _ => {}
        }
    }

    fn wrote(&mut self, chore: &str, commit: Option<&String>, source: Option<&String>) {
        self.chores.insert(chore.into());
        self.advance(commit);
        if let Some(source) = source {
            self.sources.push(source.clone());
            self.revision += 1;
            self.is_verified = false;
        }
    }

    fn advance(&mut self, commit: Option<&String>) {
        if let Some(commit) = commit {
            self.set_tip(commit);
            self.passed.clear();
            self.merged = None;
            self.outdate_worker();
        }
    }

    fn combined(&mut self, commit: &String, target: String) {
        self.base = target;
        self.advance(Some(commit));
        self.pass.combinations += 1;
    }

    fn set_tip(&mut self, tip: &String) {
        self.tip.clone_from(tip);
        if self.tip != self.base {
            self.span = Some((self.base.clone(), self.tip.clone()));
        }
    }

    fn outdate_verdicts(&mut self) {
        self.is_reviewed = false;
        self.is_verified = false;
    }

    fn note_merge(&mut self, merge: (String, Vec<String>)) {
        self.steps.iter_mut().for_each(|step| step.is_merged = step.is_done());
        self.merged = Some(merge);
    }
}
