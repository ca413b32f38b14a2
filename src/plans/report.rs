//! The JSON that callers get about a run. Fields may be added, never changed.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::document::Format;
use super::draft;
use super::run::attempts::Attempt;
use super::run::event::{Goal, Review, ReviewVerdict, RunEvent};
use super::run::facts::{PlanPlace, Resolution, SetAside};
use super::run::orders::Subject;
use super::run::pull::rules::CiStatus;
use super::run::queue::QueueWait;
use super::run::state::{RunState, RunnerState};
use super::store::Run;
use super::story;
use crate::forge::PullState;
use crate::model::Concern;
use crate::model::ids::{Name, Target, TaskKey};
use crate::model::object_id::CommitId;
use crate::model::options::display_as_json;
use crate::model::outcome::{Attention, AttentionKind, Failure, Outcome, Usage};
use crate::model::report::{TO_MERGE, Urgency, WorkerReport};
use crate::model::state::WorkerStatus;
use crate::text;

/// A run's result, or what is known of it while it goes.
#[derive(Clone, Serialize, Deserialize)]
pub struct RunReport {
    pub plan: Name,
    pub session: Name,
    /// The session of the parent that has taken it over from the shell, if one has.
    pub adopted_by: Option<Name>,
    pub uid: Uuid,
    #[serde(with = "humantime_serde")]
    pub created_at: SystemTime,
    /// How often it has been started.
    pub launches: u32,
    /// The plan's file, from the repository's root if it is inside that.
    pub file: Option<PathBuf>,
    /// What the file was taken for.
    pub format: Option<Format>,
    pub outcome: Option<Outcome>,
    pub attention: Option<Attention>,
    pub error: Option<Failure>,
    /// Its worker's question, reason or reply; or why it waits, or had nothing to do.
    pub summary: Option<String>,
    pub activity: Option<String>,
    /// The plans and tickets that it is waiting for.
    pub waits_for: Vec<String>,
    /// Whether one of those will not come until a person acts.
    pub held_up: bool,
    /// Whether it ended while it was queued.
    pub was_waiting: bool,
    /// The id that the runs of one command have in common.
    pub batch: Option<Uuid>,
    /// The command that most likely comes next.
    pub hint: Option<String>,
    pub branch: String,
    pub worktree: Option<PathBuf>,
    pub merged: bool,
    /// Whether its work is finished and verified, and has not been merged.
    pub awaits_merge: bool,
    /// The user's branch, which it is merged into. `None` for a detached HEAD.
    pub target: Option<String>,
    pub pull_request: Option<PullReport>,
    /// The conflicts with that branch that workers have resolved.
    pub resolutions: Vec<Resolution>,
    /// The changes that reached no commit, and the refs that keep them.
    pub set_aside: Vec<SetAside>,
    /// Who does the work, and who reviews it.
    pub harness: Option<String>,
    pub reviewer: Option<String>,
    pub setup: Option<String>,
    pub teardown: Option<String>,
    #[serde(default)]
    pub parallel_checks: bool,
    pub checks: Vec<String>,
    /// The files that decide how checks run, and that the work has changed.
    pub touched_checks: Vec<String>,
    pub concerns: Vec<Concern>,
    /// The person's answers, advice and steering, oldest first.
    pub decisions: Vec<String>,
    /// What its workers have left to a person.
    pub for_person: Vec<String>,
    pub steps: Vec<StepReport>,
    pub review: Option<Review>,
    /// The newest assessment, if a model has drafted the plan.
    pub draft: Option<Value>,
    /// The sum of what is known.
    pub usage: Usage,
    pub tasks_of_unknown_cost: usize,
    pub duration_ms: u64,
    pub pid: Option<u32>,
    pub unread: bool,
    pub artifacts: PathBuf,
}

/// The pull request of a [`RunReport`], as it was last seen.
#[derive(Clone, Serialize, Deserialize)]
pub struct PullReport {
    pub url: String,
    pub number: u64,
    pub state: PullState,
    pub checks: CiStatus,
    pub watched: bool,
}

impl std::fmt::Display for PullReport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} is {}", self.url, self.state)?;
        let ci = match self.checks {
            _ if self.state != PullState::Open => return Ok(()),
            CiStatus::Pending => "CI has not finished",
            CiStatus::Passed => "CI has passed",
            CiStatus::Failed => "CI has failed",
            CiStatus::None => "no CI has run",
        };
        write!(f, " and {}, and {ci}.", if self.watched { "watched" } else { "not watched" })
    }
}

/// One step of a [`RunReport`].
#[derive(Clone, Serialize, Deserialize)]
pub struct StepReport {
    pub number: usize,
    pub title: String,
    pub state: StepState,
    /// The step's own checks.
    pub checks: Vec<String>,
    /// Whether the plan's checks do not hold for it.
    pub lifts_checks: bool,
    pub commit: Option<CommitId>,
    /// Whether its text has been edited since it was done.
    pub edited: bool,
    pub tasks: Vec<String>,
    pub summary: Option<String>,
    pub usage: Usage,
    pub duration_ms: u64,
}

/// How far a step has come.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    Todo,
    Running,
    /// Its worker says that it cannot finish.
    Blocked,
    Done,
    Unchanged,
    Skipped,
    Failed,
}

display_as_json!(StepState);

fn millis(duration: Duration) -> u64 {
    duration.as_millis() as u64
}

fn since(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}

fn step_report(state: &RunState, at: usize) -> StepReport {
    let (step, own) = (&state.plan_steps()[at], &state.steps[at]);
    let attempt = state
        .attempt
        .as_ref()
        .filter(|attempt| matches!(&attempt.assignment.goal, Goal::Step(id) if *id == step.id));
    let open = attempt.zip(state.task_status()).filter(|_| state.ending().is_none());
    let unfinished =
        attempt.and_then(Attempt::result).filter(|result| result.sign_off.is_unfinished());
    let reason = unfinished.map(|result| &result.said);
    let step_state = match (attempt, state.ending().map(|ending| ending.outcome)) {
        _ if own.is_unchanged => StepState::Unchanged,
        _ if step.is_skipped && !own.is_done() => StepState::Skipped,
        _ if own.is_done() || step.is_ticked => StepState::Done,
        (Some(_), None) => StepState::Running,
        (Some(_), Some(Some(Outcome::NeedsInput))) if reason.is_some() => StepState::Blocked,
        (None, _) | (_, Some(None | Some(Outcome::Stopped | Outcome::NeedsInput))) => {
            StepState::Todo
        }
        (Some(_), Some(_)) => StepState::Failed,
    };
    StepReport {
        number: at + 1,
        title: step.title.clone(),
        state: step_state,
        checks: step.checks.clone(),
        lifts_checks: step.lifts_checks,
        commit: own.found.as_ref().map(|found| found.commit.clone()),
        edited: own.found.is_some()
            && own.done_as.as_ref().is_some_and(|body| *body != step.id.body),
        tasks: own.tasks.clone(),
        summary: Some(reason.unwrap_or(&own.summary).clone()).filter(|summary| !summary.is_empty()),
        usage: own.usage + open.map(|(_, status)| status.usage).unwrap_or_default(),
        duration_ms: millis(
            own.took + open.map(|(attempt, _)| since(attempt.began)).unwrap_or_default(),
        ),
    }
}

/// Returns the last review, unless it is an approval of work that now needs a review again.
fn standing_review(state: &RunState) -> Option<&Review> {
    let (_, review) = state.review.as_ref()?;
    let is_repeated =
        state.attempt.as_ref().is_some_and(|attempt| attempt.assignment.goal == Goal::Review);
    (review.verdict != ReviewVerdict::Approve || !is_repeated).then_some(review)
}

/// Returns what a worker has said that explains how the run has ended.
fn workers_words(state: &RunState) -> Option<String> {
    let writer = state.attempt.as_ref().filter(|attempt| attempt.assignment.goal.writes());
    let words = match (state.ending()?.outcome?, writer) {
        (Outcome::Completed, _) => state.current.reply.as_ref()?,
        (Outcome::Rejected, Some(attempt)) => &attempt.sign_off.last_words,
        (Outcome::Rejected, None) if state.has_changed_nothing() => {
            &state.steps.iter().rfind(|step| step.is_unchanged)?.sign_off.last_words
        }
        (Outcome::Rejected, None) => &state.last_fix,
        _ => return None,
    };
    Some(words.clone()).filter(|words| !words.is_empty())
}

impl Run {
    /// Returns the run's report as of the last look.
    pub fn report(&self) -> RunReport {
        let Self { spec, state, .. } = self;
        if let Some(plan) = state.preview.clone() {
            let mut previewed = self.clone();
            let read = RunEvent::PlanRead {
                file: PathBuf::new(),
                plan: Some(plan),
                digest: String::new(),
                place: PlanPlace::Copy,
            };
            previewed.state.apply(&read, spec.created);
            return previewed.report();
        }
        let ending = state.ending().cloned().unwrap_or_default();
        let file =
            if let Subject::File(file) = &spec.subject { Some(file) } else { state.file.as_ref() };
        RunReport {
            plan: spec.name.clone(),
            session: spec.session.clone(),
            adopted_by: state.adopted_by.clone(),
            uid: spec.uid,
            created_at: spec.created,
            launches: state.launches,
            file: file.map(|file| file.strip_prefix(&spec.worktree.origin).unwrap_or(file).into()),
            format: state.plan.as_ref().map(|plan| plan.format),
            outcome: ending.outcome,
            attention: state.attention(),
            error: ending.error,
            summary: ending.summary.or_else(|| workers_words(state)),
            activity: state
                .wait()
                .map(QueueWait::words)
                .or_else(|| story::standing(state).map(|(words, _)| words)),
            waits_for: state.wait().map(|wait| wait.waits_for.clone()).unwrap_or_default(),
            held_up: state.is_held_up(),
            was_waiting: state.current.was_waiting,
            batch: state.orders().batch,
            hint: self.next_command(),
            branch: self.worktree().branch,
            worktree: state.holder.as_ref().map(|_| spec.worktree.root.clone()),
            merged: state.merged.is_some(),
            awaits_merge: state.awaits_merge(),
            target: state.orders().target.clone(),
            pull_request: state.pull.opened.as_ref().map(|opened| PullReport {
                url: opened.url.clone(),
                number: opened.number,
                state: state.pull.state(),
                checks: state.pull.checks(SystemTime::now()),
                watched: state.is_watched(),
            }),
            resolutions: state.resolutions.clone(),
            set_aside: state.set_aside.clone(),
            harness: state.orders().assignees.first().map(ToString::to_string),
            reviewer: state.orders().reviewer.as_ref().map(ToString::to_string),
            setup: state.orders().wanted.terms.setup.clone(),
            teardown: state.orders().wanted.terms.teardown.clone(),
            parallel_checks: state.orders().parallel_checks,
            checks: state.checks(),
            touched_checks: Vec::from_iter(state.touched_checks.clone()),
            concerns: state.concerns.clone(),
            decisions: state.decisions.iter().map(|decision| decision.text.clone()).collect(),
            for_person: state.for_person(),
            steps: (0..state.steps.len()).map(|at| step_report(state, at)).collect(),
            review: standing_review(state).cloned(),
            draft: draft::newest(state).cloned(),
            usage: state.usage_so_far(),
            tasks_of_unknown_cost: state.tasks_of_unknown_cost,
            duration_ms: millis(state.took + state.current.began.map(since).unwrap_or_default()),
            pid: if let RunnerState::Live { pid } = state.runner { Some(pid) } else { None },
            unread: state.is_unread,
            artifacts: self.dir.clone(),
        }
    }

    fn next_command(&self) -> Option<String> {
        let Self { spec, state, .. } = self;
        let name = spec.name.for_commands(&spec.session);
        let is_ticket = matches!(spec.subject, Subject::Ticket { .. });
        let command = match state.ending().filter(|_| state.launches > 0)?.outcome {
            None => format!("approve {name}"),
            Some(Outcome::Completed) if state.merged.is_some() || state.range.is_empty() => {
                format!("rm {name}")
            }
            Some(Outcome::Completed) if state.is_watched() || state.pull.offer.is_some() => {
                return None;
            }
            // The drafter advises against it.
            Some(Outcome::Completed) if state.verified.is_none() => format!("send {name} ADVICE"),
            Some(Outcome::Completed) if !state.open_concerns(false).is_empty() => {
                format!("approve {name}")
            }
            Some(Outcome::Completed) if state.pull.open().is_some() => format!("pr {name}"),
            Some(Outcome::Completed) if is_ticket => format!("ticket done {}", spec.name),
            Some(Outcome::Completed) => format!("merge {name}"),
            Some(Outcome::NeedsInput) => format!("send {name} ANSWER"),
            Some(Outcome::Rejected) => format!("send {name} ADVICE"),
            Some(_) if state.pull_orders().is_some() && state.is_past_its_steps() => {
                format!("pr {name}")
            }
            Some(_) if is_ticket => format!("ticket run {}", spec.name),
            Some(_) if state.verified.is_some() && state.next_step().is_none() => {
                format!("merge {name}")
            }
            Some(_) => {
                let file = if let Subject::File(file) = &spec.subject {
                    Some(file)
                } else {
                    state.file.as_ref()
                };
                match file.and_then(|file| shlex::try_quote(file.to_str()?).ok()) {
                    Some(file) => format!("plan run {file}"),
                    None => format!("send {name} continue"),
                }
            }
        };
        Some(format!("multi-harness {command}"))
    }
}

impl RunReport {
    /// Returns the key of this launch's ending, by which it is marked as read.
    pub fn key(&self) -> TaskKey {
        TaskKey {
            session: self.session.clone(),
            worker: self.plan.clone(),
            uid: self.uid,
            number: self.launches,
        }
    }

    /// Returns the target that names this run from any session.
    pub fn target(&self) -> Target {
        Target { session: Some(self.session.clone()), worker: self.plan.clone(), task: None }
    }

    /// Returns whether its launch has ended, with an outcome or to wait for approval.
    pub fn has_ended(&self) -> bool {
        self.activity.is_none()
    }

    /// Returns whether it waits for nothing but a free job.
    pub fn is_queued(&self) -> bool {
        self.activity == Some(QueueWait::default().words())
    }

    /// Returns whether it has ended with a question, or waits for approval.
    pub fn asks(&self) -> bool {
        self.has_ended() && matches!(self.outcome, None | Some(Outcome::NeedsInput))
    }

    /// Returns whether a screen lists this worker under the run: it is at work for it. A run that
    /// has ended speaks for its workers.
    pub fn shows(&self, worker: &WorkerReport) -> bool {
        worker.plan.as_ref() == Some(&self.plan)
            && worker.session == self.session
            && worker.state != WorkerStatus::Closed
            && !self.has_ended()
    }

    /// Lists what a person should know of, though it needs nothing from them: resolved conflicts,
    /// work set aside, and steps that were edited too late.
    pub fn notes(&self) -> Vec<String> {
        let resolved =
            self.resolutions.iter().map(|Resolution { commit, conflicts, changed, .. }| {
                match &conflicts[..] {
                    [] => format!(
                        "the work failed a check together with your branch, and in {commit:.10} a \
                         worker changed {}",
                        text::some(changed)
                    ),
                    _ => {
                        format!(
                            "in {commit:.10} a worker resolved conflicts with your branch in {}",
                            text::some(conflicts)
                        )
                    }
                }
            });
        let edited =
            self.steps.iter().filter(|step| step.edited).map(|StepReport { number, .. }| {
                let remedy = match &self.file {
                    // A ticket's plan is on the branch, and its edit would be set aside with the
                    // step.
                    Some(file)
                        if !self.merged
                            && self
                                .worktree
                                .as_ref()
                                .is_none_or(|root| !file.starts_with(root)) =>
                    {
                        format!("`plan run {} --redo {number}` does it again", file.display())
                    }
                    _ => format!("`send {}` has a worker make the change", self.plan),
                };
                format!("step {number} was edited after it was done; {remedy}")
            });
        resolved.chain(self.set_aside.iter().map(ToString::to_string)).chain(edited).collect()
    }

    /// Returns its state in one word.
    pub fn state(&self) -> String {
        match (self.outcome, &self.attention) {
            (Some(outcome), _) => outcome.to_string(),
            (None, Some(attention)) => attention.kind.to_string(),
            (None, None) if self.is_queued() => "queued".into(),
            (None, None) => "running".into(),
        }
    }

    /// Says how it stands, as [`state`](Self::state) does, and of finished work whether it is
    /// merged.
    pub fn standing(&self) -> String {
        match self.outcome {
            Some(Outcome::Completed) if self.merged => "merged".into(),
            _ if self.awaits_merge => TO_MERGE.into(),
            _ => self.state(),
        }
    }

    /// Returns how much it asks of a person.
    pub fn urgency(&self) -> Urgency {
        match (self.outcome, self.attention.as_ref().map(|held| held.kind)) {
            _ if self.awaits_merge => Urgency::ToMerge,
            (Some(Outcome::Completed), _) if self.merged || self.worktree.is_none() => {
                Urgency::Done
            }
            // It has changed nothing. A summary is then a drafter's advice against the work.
            (Some(Outcome::Completed), _) if self.summary.is_none() => Urgency::Done,
            (Some(_), _) => Urgency::NeedsYou,
            _ if self.held_up => Urgency::HeldUp,
            (_, Some(AttentionKind::Dependency)) => Urgency::Queued,
            _ if self.is_queued() => Urgency::Queued,
            (_, None | Some(AttentionKind::Limited)) => Urgency::Working,
            (_, Some(_)) => Urgency::NeedsYou,
        }
    }

    /// Says what a row of a screen adds to its [`standing`](Self::standing): what it is doing, or
    /// else what it is about or how far it has come.
    pub fn gist(&self) -> String {
        if self.pid.is_some() {
            return self.progress();
        }
        let waits = self.activity.clone().filter(|_| !self.waits_for.is_empty());
        let count = || (!self.steps.is_empty()).then(|| self.count());
        let pull =
            self.pull_request.as_ref().map(|pull| format!("#{} {}", pull.number, pull.state));
        let question = self.summary.as_ref().filter(|_| self.outcome == Some(Outcome::NeedsInput));
        let asks = question.map(|question| format!("asks: {}", text::words(question, 200)));
        let words = [waits.or_else(|| self.topic()).or_else(count), pull, asks];
        Vec::from_iter(words.into_iter().flatten()).join(", ")
    }

    /// Returns what a ticket is about, in the words that follow its id in its branch's name.
    pub fn topic(&self) -> Option<String> {
        let (_, slug) = self.branch.split_once(&format!("/{}-", self.plan))?;
        Some(slug.replace('-', " "))
    }

    /// Counts the steps that are done, such as `2 of 5 steps`. Those that changed nothing are
    /// counted apart.
    pub fn count(&self) -> String {
        let unchanged = self.steps.iter().filter(|step| step.state == StepState::Unchanged).count();
        let apart =
            if unchanged > 0 { format!(" (and {unchanged} unchanged)") } else { String::new() };
        format!(
            "{} of {}{apart}",
            self.steps_done() - unchanged,
            text::count(self.steps.len(), "step")
        )
    }

    /// Returns how many steps are done, including those that changed nothing.
    pub fn steps_done(&self) -> usize {
        self.steps
            .iter()
            .filter(|step| matches!(step.state, StepState::Done | StepState::Unchanged))
            .count()
    }

    /// Returns its cost in words, or `None` if none of it is known.
    pub fn cost(&self) -> Option<String> {
        self.usage.cost_usd.map(|known| format!("${known:.2}{}", self.unknown_cost()))
    }

    /// Returns ` + unknown` if only a part of its cost is known.
    pub fn unknown_cost(&self) -> &'static str {
        if self.usage.cost_usd.is_some() && self.tasks_of_unknown_cost > 0 {
            " + unknown"
        } else {
            ""
        }
    }

    /// Describes its progress in a few words.
    pub fn progress(&self) -> String {
        let words = [
            (!self.steps.is_empty()).then(|| self.count()),
            self.cost(),
            self.activity.clone().filter(|_| !self.is_queued()),
            self.pull_request
                .as_ref()
                .map(|pull| format!("#{} {}", pull.number, pull.state))
                .or(self.merged.then(|| "merged".into())),
            self.unread.then(|| "unread".into()),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}
