//! The current task, from the queue to its outcome.

use std::time::Duration;

use super::event_log::EventLog;
use super::event_loop::Supervisor;
use super::timers::Timer;
use super::{outbox, verifier};
use crate::adapters::{Turn, TurnEnd};
use crate::error::Result;
use crate::model::brief;
use crate::model::contract::Verification;
use crate::model::decide::Input;
use crate::model::outcome::{Attention, AttentionKind, Ending, Outcome};
use crate::platform::testing;
use crate::store::files;

const DELIVERED_WITHIN: Duration = Duration::from_secs(90);
const HELD_UP_AFTER: Duration = Duration::from_secs(10);

/// Whether the harness can take a prompt.
#[derive(Clone, Debug, PartialEq)]
pub enum Availability {
    Starting,
    Ready,
    /// It has our prompt, and has not said that it is ready again.
    Ours,
    Occupied,
    Paused(String),
}

pub struct Task {
    pub number: u32,
    pub stage: Stage,
    /// What its turns have come to so far.
    ending: Ending,
    answer: Option<String>,
    fix_rounds_used: u32,
    log: EventLog,
}

pub enum Stage {
    Waiting { prompt: String },
    Sent { prompt: String, interrupt: bool },
    Running,
    Verifying { pid: u32 },
}

impl Task {
    /// What comes before the prompt is sent may hold the harness's settings, so it is not kept.
    pub fn log(&mut self, event: String) {
        if !matches!(self.stage, Stage::Waiting { .. }) {
            self.log.append(event);
        }
    }
}

impl Supervisor {
    /// Does whatever the present state calls for. It runs after every step.
    pub fn advance(&mut self) -> Result<()> {
        if self.state.live().is_none() {
            return Ok(());
        }
        self.take_next_task()?;
        self.submit()?;
        self.keep_timers();
        self.report_attention()
    }

    fn take_next_task(&mut self) -> Result<()> {
        if let (None, Some(open)) = (&self.task, self.state.open.front()) {
            self.route.begin_task();
            self.task = Some(Task {
                number: open.number,
                stage: Stage::Waiting { prompt: self.worker.prompt(open.number)? },
                ending: Outcome::Completed.into(),
                answer: None,
                fix_rounds_used: 0,
                log: EventLog::create(&self.worker.task_dir(open.number)),
            });
        }
        Ok(())
    }

    fn submit(&mut self) -> Result<()> {
        let can_take = self.availability == Availability::Ready && self.dialog.is_none();
        match self.task.as_ref().map(|task| &task.stage) {
            Some(Stage::Waiting { prompt }) if can_take => {
                let prompt =
                    [Some(prompt.clone()), self.new_brief()].into_iter().flatten().collect::<Vec<_>>().join("\n\n");
                self.set_stage(Stage::Sent { prompt: prompt.clone(), interrupt: false });
                self.availability = Availability::Ours;
                outbox::clear(&self.worker.outbox());
                self.drive(|route, out| route.submit(prompt, out))
            }
            Some(Stage::Running) if self.dialog.is_none() => match self.new_brief() {
                Some(brief) => self.steer(brief, None),
                None => Ok(()),
            },
            _ => Ok(()),
        }
    }

    /// The contract, if the harness has not been given this version of it.
    fn new_brief(&mut self) -> Option<String> {
        let contract = self.state.contract.as_ref().filter(|contract| contract.version != self.briefed)?;
        self.briefed = contract.version;
        Some(brief::contract(&self.worker.spec, contract))
    }

    fn keep_timers(&mut self) {
        self.keep_startup_timers();
        let stage = self.task.as_ref().map(|task| &task.stage);
        let is_ours = self.availability == Availability::Ours;
        let in_flight = matches!(stage, Some(Stage::Sent { .. }));
        let undelivered = in_flight || matches!(stage, Some(Stage::Waiting { .. }));
        let held_up = undelivered && self.availability == Availability::Occupied;
        let unexplained = undelivered && (is_ours || self.availability == Availability::Ready) && self.dialog.is_none();
        let parks = self.task.is_none() && !self.worker.spec.has_pane();
        self.timers.run_while(unexplained, Timer::Delivery, DELIVERED_WITHIN);
        self.timers.run_while(held_up, Timer::HeldUp, HELD_UP_AFTER);
        self.timers.run_while(parks, Timer::Park, self.worker.spec.limits.park_after);
    }

    fn report_attention(&mut self) -> Result<()> {
        let (Some(task), Some(open)) = (&self.task, self.state.open.front()) else { return Ok(()) };
        let attention =
            match (&task.stage, self.dialog.as_ref().and_then(|dialog| dialog.shown.clone()), &self.availability) {
                (Stage::Verifying { .. }, ..) => None,
                (_, Some(message), _) => Some(Attention { kind: AttentionKind::Blocked, message }),
                (Stage::Waiting { .. } | Stage::Sent { .. }, _, Availability::Paused(reason)) => {
                    Some(Attention { kind: AttentionKind::Paused, message: reason.clone() })
                }
                _ => None,
            };
        if attention == open.held { Ok(()) } else { self.record(Input::Hold { task: task.number, attention }) }
    }

    fn set_stage(&mut self, stage: Stage) {
        if let Some(task) = &mut self.task {
            task.stage = stage;
        }
    }

    pub fn set_activity(&mut self, activity: Option<String>) -> Result<()> {
        match self.state.open.front().filter(|open| open.activity != activity) {
            Some(open) => self.record(Input::Activity { task: open.number, activity }),
            None => Ok(()),
        }
    }

    pub fn accepted(&mut self) -> Result<()> {
        let Some(Task { number, stage: Stage::Sent { interrupt, .. }, .. }) = self.task else { return Ok(()) };
        self.set_stage(Stage::Running);
        self.availability = Availability::Ours;
        self.has_taken_a_task = true;
        if let Some(open) = self.state.open_task(number).filter(|open| open.accepted.is_none()) {
            self.timers.set(Timer::Deadline, open.max_time);
            self.record(Input::Accepted { task: number })?;
        }
        if interrupt { self.drive(|route, out| route.interrupt(out)) } else { Ok(()) }
    }

    pub fn returned(&mut self) -> Result<()> {
        match self.task.as_mut().map(|task| &mut task.stage) {
            Some(Stage::Sent { interrupt: true, .. }) => self.finish(Outcome::Interrupted),
            Some(Stage::Sent { prompt, .. }) => {
                let prompt = std::mem::take(prompt);
                self.set_stage(Stage::Waiting { prompt });
                Ok(())
            }
            _ => Ok(()),
        }
    }

    pub fn interrupt(&mut self) -> Result<()> {
        match self.task.as_mut().map(|task| &mut task.stage) {
            Some(Stage::Running) => self.drive(|route, out| route.interrupt(out)),
            Some(Stage::Sent { interrupt, .. }) => {
                *interrupt = true;
                Ok(())
            }
            Some(&mut Stage::Verifying { pid }) => {
                self.io.children.terminate(pid);
                self.finish(Outcome::Interrupted)
            }
            Some(Stage::Waiting { .. }) => {
                // The brief may have been in the prompt that is now dropped.
                self.briefed = 0;
                self.finish(Outcome::Interrupted)
            }
            None => Ok(()),
        }
    }

    pub fn turn_ended(&mut self, turn: Turn) -> Result<()> {
        let is_delivered = |task: &&mut Task| matches!(task.stage, Stage::Sent { .. } | Stage::Running);
        let Some(task) = self.task.as_mut().filter(is_delivered) else { return Ok(()) };
        let outbox = self.worker.outbox();
        task.answer = turn.answer;
        task.ending.usage += turn.usage;
        task.ending.model = turn.model.or(task.ending.model.take());
        task.ending.summary = outbox::summary(&outbox).or(task.ending.summary.take());
        match (turn.end, outbox::question(&outbox)) {
            (TurnEnd::Failed(failure), _) => {
                task.ending.error = Some(failure);
                self.finish(Outcome::Failed)
            }
            (TurnEnd::Interrupted, _) => self.finish(Outcome::Interrupted),
            (TurnEnd::Answered, Some(question)) => {
                task.ending.summary = Some(question);
                self.finish(Outcome::NeedsInput)
            }
            (TurnEnd::Answered, None) if self.state.contract.is_some() => {
                let pid = verifier::start(&self.worker, task.number, task.fix_rounds_used, &self.io)?;
                task.stage = Stage::Verifying { pid };
                self.set_activity(Some("verifying".into()))
            }
            (TurnEnd::Answered, None) => self.finish(Outcome::Completed),
        }
    }

    pub fn verified(&mut self, number: u32, verification: Verification) -> Result<()> {
        let Some(task) = self.task.as_mut().filter(|task| task.number == number) else { return Ok(()) };
        let rounds = self.state.contract.as_ref().map_or(0, |contract| contract.fix_rounds);
        let (holds, verdict, evidence) =
            (verification.holds(), brief::verdict(&verification), brief::evidence(&verification));
        let can_fix = !holds && verification.error.is_none() && task.fix_rounds_used < rounds;
        task.ending.verification = Some(verification);
        self.worker.note("contract", &self.worker.spec.task_id(number), &verdict);
        if !can_fix {
            return self.finish(if holds { Outcome::Completed } else { Outcome::Rejected });
        }
        task.fix_rounds_used += 1;
        let round = format!("fix round {} of {rounds}", task.fix_rounds_used);
        task.stage = Stage::Waiting { prompt: brief::fix_request(&round, &evidence) };
        self.set_activity(Some(round))
    }

    pub fn deadline(&mut self) -> Result<()> {
        let Some(open) = self.state.open.front().cloned() else { return Ok(()) };
        let stops = self.worker.spec.limits.deadline_stops;
        testing::pause("supervisor.before_deadline");
        self.capture_screen();
        let mut transaction = self.worker.begin()?;
        if transaction.decide(Input::Deadline { task: open.number, stops })? {
            let action = if stops { "stopped" } else { "left open as overdue" };
            let verdict = format!("{action} after {}", humantime::format_duration(open.max_time));
            self.worker.note("deadline", &self.worker.spec.task_id(open.number), &verdict);
        }
        self.state = transaction.commit()?;
        Ok(())
    }

    fn finish(&mut self, outcome: Outcome) -> Result<()> {
        self.capture_screen();
        let Some(task) = self.task.take() else { return Ok(()) };
        tracing::info!(task = task.number, %outcome, "finished");
        self.timers.clear(Timer::Deadline);
        self.timers.clear(Timer::Delivery);
        testing::pause("supervisor.before_finish");
        let mut transaction = self.worker.begin()?;
        transaction.finish(task.number, Ending { outcome, ..task.ending }, task.answer.as_deref())?;
        self.state = transaction.commit()?;
        self.last_frame_for = Some(task.number);
        Ok(())
    }

    pub fn capture_screen(&mut self) {
        if let Some(number) = self.task.as_ref().map(|task| task.number) {
            self.save_screen(number);
        }
    }

    pub fn save_screen(&self, task: u32) {
        if let Some(relay) = &self.io.relay
            && let Err(error) = files::write(&self.worker.task_dir(task).join("screen.txt"), relay.screen() + "\n")
        {
            tracing::warn!(%error, "the screen was not saved");
        }
    }
}
