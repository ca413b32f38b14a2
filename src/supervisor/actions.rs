//! Tells the lifecycle what has happened, and carries out what it asks for.

use std::time::SystemTime;

use tokio::task::{spawn_blocking, spawn_local};

use super::event_log::EventLog;
use super::event_loop::Supervisor;
use super::timers::TimerKey;
use super::{LoopEvent, outbox, startup, sweep, verifier};
use crate::error::Result;
use crate::model::decide::WorkerChange;
use crate::model::launch_mark::LaunchMark;
use crate::model::lifecycle::{self, Input, Prompt, SupervisorAction};
use crate::model::outcome::{Failure, FailureKind, TaskEnding};
use crate::model::schema::Schema;
use crate::platform::testing;
use crate::store::files;

impl Supervisor {
    /// Gives the lifecycle an input, and carries out its actions. Returns whether there were any.
    pub fn tell(&mut self, input: Input) -> Result<bool> {
        let actions = self.lifecycle.step(input, &self.worker.spec, &self.state);
        let has_acted = !actions.is_empty();
        for action in actions {
            self.act(action)?;
        }
        Ok(has_acted)
    }

    /// Does whatever the present state calls for. It runs after every event.
    pub fn advance(&mut self) -> Result<()> {
        while self.tell(Input::Look)? {}
        Ok(())
    }

    fn act(&mut self, action: SupervisorAction) -> Result<()> {
        match action {
            SupervisorAction::Record(change) => self.record(change)?,
            SupervisorAction::SetUp => verifier::start_set_up(&self.worker, &self.io)?,
            SupervisorAction::StartHarness => match self.harness.warm_up(&self.io.env) {
                Some(warm_up) => startup::warm_up(&self.worker, warm_up, &self.io)?,
                None => self.drive(|route, out| route.start(out))?,
            },
            SupervisorAction::UseModel(model) => {
                self.drive(|route, out| route.use_model(model, out))?
            }
            SupervisorAction::Begin { task } => {
                self.task_options = self.worker.task_options(task)?;
                self.route.begin_task(startup::budget(
                    &self.worker.spec,
                    &self.task_options,
                    &self.settings,
                ));
                self.log = EventLog::create(&self.worker.task_dir(task));
            }
            SupervisorAction::Submit { task, prompt, contract } => {
                self.submit(task, prompt, contract)?
            }
            SupervisorAction::TellContract(words) => {
                self.steering.push_back(None);
                self.drive(|route, out| route.steer(words, out))?;
            }
            SupervisorAction::Steer(text) => self.drive(|route, out| route.steer(text, out))?,
            SupervisorAction::RefuseSteer => self.refuse_newest_steer(),
            SupervisorAction::RefuseToolCall => self.refuses_tool_call = true,
            SupervisorAction::InterruptTurn => self.drive(|route, out| route.interrupt(out))?,
            SupervisorAction::ReadDialog { title } => self.read_dialog(title)?,
            SupervisorAction::LookForDialog => self.look_for_stall()?,
            SupervisorAction::EndLeftovers => self.end_leftovers(),
            SupervisorAction::Verify { task, fix_rounds_used } => {
                verifier::start(&self.worker, task, fix_rounds_used, &self.io)?
            }
            SupervisorAction::Note { rule, task, verdict } => {
                self.worker.note(rule, &self.worker.spec.task_id(task), &verdict)
            }
            SupervisorAction::Finish { task, ending, answer } => {
                self.finish(task, *ending, answer.as_deref())?
            }
            SupervisorAction::PassDeadline { task, stops } => self.pass_deadline(task, stops)?,
            SupervisorAction::GiveUp(failure) => self.give_up(failure)?,
            SupervisorAction::StartTimer(timer, after) => {
                self.timers.set(TimerKey::Lifecycle(timer), after)
            }
            SupervisorAction::StopTimer(timer) => self.timers.clear(TimerKey::Lifecycle(timer)),
            SupervisorAction::PauseTimer(timer) => self.timers.pause(TimerKey::Lifecycle(timer)),
            SupervisorAction::ResumeTimer(timer) => self.timers.resume(TimerKey::Lifecycle(timer)),
            SupervisorAction::AwaitReset { at, at_least } => {
                let soonest = SystemTime::now() + at_least;
                self.timers.set_for(
                    TimerKey::Lifecycle(lifecycle::Timer::Reset),
                    at.unwrap_or(soonest).max(soonest),
                );
            }
        }
        Ok(())
    }

    /// Records a change in the journal, and keeps the new state.
    pub fn record(&mut self, change: WorkerChange) -> Result<()> {
        self.state = self.worker.record(change)?;
        Ok(())
    }

    fn submit(&mut self, task: u32, prompt: Prompt, contract: Option<String>) -> Result<()> {
        // What the worker left before a limit cut its turn short still counts.
        if prompt != Prompt::Continue {
            outbox::clear(&self.worker.outbox());
        }
        let (mut text, attachment) = match prompt {
            Prompt::Task => (self.worker.prompt(task)?, self.task_options.attachment.clone()),
            Prompt::FixRequest(text) => (text, None),
            Prompt::Continue => ("continue".into(), None),
        };
        let schema = self.task_options.schema(&self.worker.spec).map(Schema::brief);
        for addition in [attachment, contract, schema].into_iter().flatten() {
            text.extend(["\n\n", &addition]);
        }
        tracing::debug!(task, "submitting");
        self.drive(|route, out| route.submit(text, out))
    }

    fn end_leftovers(&self) {
        let mark = LaunchMark { worker: self.worker.spec.uid, launch: self.state.launches };
        let programs = [&self.io.programs[..], &self.io.delegated.borrow()].concat();
        let queue = self.io.queue.clone();
        spawn_local(async move {
            drop(spawn_blocking(move || sweep::end_launch(mark, &programs)).await);
            queue.push(LoopEvent::LeftoversEnded).await;
        });
    }

    fn finish(&mut self, task: u32, ending: TaskEnding, answer: Option<&str>) -> Result<()> {
        tracing::info!(task, outcome = %ending.outcome, "finished");
        self.save_screen(task);
        testing::pause("supervisor.before_finish");
        let mut transaction = self.worker.begin()?;
        transaction.finish(task, ending, answer)?;
        self.state = transaction.commit()?;
        self.last_frame_for = Some(task);
        Ok(())
    }

    fn pass_deadline(&mut self, task: u32, stops: bool) -> Result<()> {
        testing::pause("supervisor.before_deadline");
        self.save_screen(task);
        let mut transaction = self.worker.begin()?;
        let limit = transaction.state.open_task(task).map(|open| open.max_time).unwrap_or_default();
        if transaction.decide(WorkerChange::Deadline { task, stops })? {
            let action = if stops { "stopped" } else { "left open as overdue" };
            let verdict = format!("{action} after {}", humantime::format_duration(limit));
            self.worker.note("deadline", &self.worker.spec.task_id(task), &verdict);
        }
        self.state = transaction.commit()?;
        Ok(())
    }

    /// Ends the open tasks and the launch. The harness's last output is added to the message.
    pub fn give_up(&mut self, failure: Failure) -> Result<()> {
        let output = self.io.last_output();
        let remedy =
            self.harness.remedy_for_exit(&output).filter(|_| failure.kind == FailureKind::Launch);
        let remedy = remedy.map(|remedy| format!("; {remedy}")).unwrap_or_default();
        self.end_launch(
            failure.kind.because(format!("{}{remedy}\n{output}", failure.message).trim_end()),
        )
    }

    /// Ends the open tasks and the launch.
    pub fn end_launch(&mut self, failure: Failure) -> Result<()> {
        if let Some(task) = self.lifecycle.task() {
            self.save_screen(task);
        }
        self.record(WorkerChange::HarnessGone { failure })
    }

    /// Saves the pane's screen in the task's folder.
    pub fn save_screen(&self, task: u32) {
        if let Some(relay) = &self.io.relay
            && let Err(error) =
                files::write(&self.worker.task_dir(task).join("screen.txt"), relay.screen() + "\n")
        {
            tracing::warn!(%error, "the screen was not saved");
        }
    }
}
