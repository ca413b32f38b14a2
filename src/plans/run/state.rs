//! Where a run stands: the sum of its events.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use uuid::Uuid;

use super::attempts::{Attempt, AttemptStage, Setbacks};
use super::event::{Goal, Review, ReviewVerdict, RunEnding, TaskStatus};
use super::facts::{
    Basis, ChangeOwner, CleanPass, Holder, PlanPlace, Resolution, RunConflict, Saved, SetAside,
    Trailer,
};
use super::orders::{Launch, Orders};
use super::person::{BlockingPoint, Decision};
use super::progress::StepProgress;
use super::pull::PullRequest;
use super::queue::{BatchLimits, IncludedPrerequisites, Prerequisite, QueueWait};
use crate::landing::Landed;
use crate::model::Concern;
use crate::model::ids::Name;
use crate::model::object_id::{CommitId, Range, TreeId};
use crate::model::outcome::{Attention, AttentionKind, Usage};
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
    /// The session that gets its results, in place of the one that started it.
    pub adopted_by: Option<Name>,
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
    pub(super) trailers: Vec<Trailer>,

    /// `None` until there is a checkout.
    pub holder: Option<Holder>,
    /// The set-up command that has succeeded there.
    pub set_up: Option<String>,
    pub saved: Vec<Saved>,
    pub set_aside: Vec<SetAside>,

    pub attempt: Option<Attempt>,
    /// The last worker whose goal is over. It may not have been closed yet.
    pub retired: Option<Name>,
    /// The commit that was made of each worker's changes, by the worker's id.
    pub commits_of_workers: HashMap<Uuid, CommitId>,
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
    pub(super) fixed_decisions: Vec<usize>,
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
    /// Whether a step or a fix has been committed since, or another review asked for.
    pub(super) is_review_outdated: bool,
    /// What the last worker that was to fix something said.
    pub last_fix: String,
    /// Whether such a worker has changed nothing and said why, and no work has been committed
    /// since.
    pub is_disputed: bool,
    /// What those workers have left to a person.
    pub(super) fixes_for_person: Vec<String>,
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
    pub(super) earlier_target: Option<String>,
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
    /// The open task's last status differs from the one before it only in its usage.
    pub is_status_repeated: bool,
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

    /// Returns the last review, unless it approves work that has changed since.
    pub fn standing_review(&self) -> Option<&Review> {
        let (_, review) = self.review.as_ref()?;
        (review.verdict != ReviewVerdict::Approve || !self.is_review_outdated).then_some(review)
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
}
