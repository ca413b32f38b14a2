//! What each input does to the current task. An input that does not fit the task's stage is out of
//! date or about another turn, and is ignored.

use std::time::Duration;

use super::{
    Availability, Dialog, Halt, Input, LifecycleStep, Prompt, SupervisorAction, Task, TaskStage,
    Timer,
};
use crate::model::decide::WorkerChange;
use crate::model::outcome::{FailureKind, Outcome, Usage};
use crate::text;

const DIALOG_DRAWN_AFTER: Duration = Duration::from_millis(500);

impl LifecycleStep<'_> {
    /// Applies one input.
    pub(super) fn take(&mut self, input: Input) {
        match input {
            Input::Look => self.look(),
            Input::SetUpEnded { failure } => self.set_up_ended(failure),
            Input::Ready => self.harness_is(Availability::Ready),
            Input::Occupied => self.harness_is(Availability::Occupied),
            Input::Paused(reason) => self.harness_is(Availability::Paused(reason)),
            Input::Accepted => self.accepted(),
            Input::Returned => self.returned(),
            Input::Retrying(why) => self.retrying(why),
            Input::Used(usage) => self.used(usage),
            Input::ToolCall => self.count_tool_call(),
            Input::TurnEnded { turn, summary, question, fit } => {
                self.turn_ended(*turn, summary, question, fit)
            }
            Input::HarnessExited { by_choice, status } => self.harness_exited(by_choice, &status),
            Input::DialogOpened { title } => self.dialog_opened(&title),
            Input::DialogSeen { title, screen } => self.dialog_seen(title, &screen),
            Input::DialogClosed => self.close_dialog(),
            Input::Interrupt { task } => self.interrupt(task),
            Input::Steer { task, text } => self.steer(task, text),
            Input::LeftoversEnded => self.leftovers_ended(),
            Input::AwaitsChecks(is_waiting) => self.awaits_checks(is_waiting),
            Input::Verified { task, verification } => self.verified(task, *verification),
            Input::Expired(timer) => self.expired(timer),
        }
    }

    fn set_up_ended(&mut self, failure: Option<String>) {
        match failure {
            _ if self.life.harness != Availability::SettingUp => {}
            Some(why) => self.ask(SupervisorAction::GiveUp(FailureKind::Launch.because(why))),
            None => {
                self.life.harness = Availability::Unstarted;
                self.record(WorkerChange::SetUp);
                self.set_activity(None);
            }
        }
    }

    fn harness_is(&mut self, availability: Availability) {
        if self.life.harness == Availability::SettingUp {
            return;
        }
        if self.life.is_starting() {
            self.close_dialog();
            self.record(WorkerChange::Ready);
        }
        self.life.harness = availability;
    }

    fn accepted(&mut self) {
        let Some(&TaskStage::Sent { halt, .. }) = self.life.stage() else { return };
        self.move_to(TaskStage::Running { halt });
        self.life.harness = Availability::Ours;
        self.life.has_accepted_a_task = true;
        // Fix rounds run on the first round's clock.
        if let Some(first_round) = self.recorded().filter(|open| open.accepted.is_none()).cloned() {
            self.start_timer(Timer::Deadline, first_round.max_time);
            self.record(WorkerChange::Accepted { task: first_round.number });
        }
        if halt.is_some() {
            self.ask(SupervisorAction::InterruptTurn);
        }
    }

    fn returned(&mut self) {
        match self.life.stage().cloned() {
            Some(TaskStage::Sent { halt: Some(Halt::Interrupt), .. }) => {
                self.finish(Outcome::Interrupted)
            }
            Some(TaskStage::Sent { prompt, .. }) => self.move_to(TaskStage::Waiting { prompt }),
            _ => {}
        }
    }

    fn retrying(&mut self, why: Option<String>) {
        if matches!(self.life.stage(), Some(TaskStage::Sent { .. } | TaskStage::Running { .. })) {
            self.watch_for_outage(why.is_some());
            self.set_activity(why.map(|why| format!("retrying: {}", text::line(&why, 200))));
        }
    }

    fn used(&mut self, usage: Usage) {
        if let Some(Task {
            stage: TaskStage::Sent { .. } | TaskStage::Running { .. },
            turn_usage,
            ..
        }) = &mut self.life.task
        {
            *turn_usage = usage;
        }
    }

    fn interrupt(&mut self, number: u32) {
        let Some(task) = self.life.task.as_mut().filter(|task| task.number == number) else {
            return;
        };
        match &mut task.stage {
            TaskStage::Waiting { prompt: Prompt::Task } => self.finish(Outcome::Interrupted),
            // An earlier turn may have left something running. The verifier and its checks are
            // leftovers too.
            TaskStage::Waiting { .. } | TaskStage::Limited(_) | TaskStage::Verifying => {
                self.conclude(Outcome::Interrupted)
            }
            TaskStage::Sent { .. } | TaskStage::Running { .. } => self.halt(Halt::Interrupt),
            TaskStage::Clearing { outcome } => *outcome = outcome.or(Some(Outcome::Interrupted)),
        }
    }

    /// Asks for the turn to be interrupted, as soon as it is running, and keeps the strongest
    /// reason given.
    pub(super) fn halt(&mut self, reason: Halt) {
        let Some(task) = &mut self.life.task else { return };
        let (TaskStage::Sent { halt, .. } | TaskStage::Running { halt }) = &mut task.stage else {
            return;
        };
        *halt = Some(reason).max(*halt);
        if matches!(task.stage, TaskStage::Running { .. }) {
            self.ask(SupervisorAction::InterruptTurn);
        }
    }

    fn steer(&mut self, task: u32, text: String) {
        let is_running = self.life.task() == Some(task)
            && matches!(self.life.stage(), Some(TaskStage::Running { .. }));
        self.ask(if is_running {
            SupervisorAction::Steer(text)
        } else {
            SupervisorAction::RefuseSteer
        });
    }

    fn harness_exited(&mut self, by_choice: bool, status: &str) {
        let never_worked = by_choice && !self.life.has_accepted_a_task;
        let kind = if never_worked { FailureKind::Launch } else { FailureKind::Crash };
        self.give_up(kind, &format!("ended ({status})"));
    }

    fn dialog_opened(&mut self, title: &str) {
        if self.life.dialog.is_none() {
            self.life.dialog = Some(Dialog { title: text::head(title, 1000).into(), shown: None });
            self.start_timer(Timer::Dialog, DIALOG_DRAWN_AFTER);
        }
    }

    /// Notes a dialog's text. It is taken only once, so that moving through the dialog's options
    /// raises no new attention.
    fn dialog_seen(&mut self, title: String, screen: &str) {
        if self
            .life
            .dialog
            .as_ref()
            .is_some_and(|known| known.title == title && known.shown.is_some())
        {
            return;
        }
        let heading = if screen.contains(&title) { "" } else { &title };
        let shown = format!("{heading}\n{screen}").trim().to_owned();
        self.life.dialog = Some(Dialog { title, shown: Some(shown) });
    }

    fn close_dialog(&mut self) {
        self.life.dialog = None;
        self.stop_timer(Timer::Dialog);
    }

    fn expired(&mut self, timer: Timer) {
        if !self.life.timers.remove(&timer) {
            return;
        }
        match timer {
            Timer::Start => {
                let limit = humantime::format_duration(self.spec.limits.start_timeout);
                self.give_up(FailureKind::Launch, &format!("was not ready in {limit}"));
            }
            Timer::Stall => self.ask(SupervisorAction::LookForDialog),
            Timer::Dialog => {
                let title = self.life.dialog.as_ref().map(|dialog| dialog.title.clone());
                self.actions.extend(title.map(|title| SupervisorAction::ReadDialog { title }));
            }
            Timer::Delivery => self.give_up(FailureKind::Delivery, "did not take the prompt"),
            Timer::HeldUp => {
                self.life.harness = Availability::Paused(
                    "a turn that multi-harness did not start is running in its pane".into(),
                );
            }
            Timer::Deadline => {
                let stops = self.spec.limits.deadline_stops;
                self.actions.extend(
                    self.life.task().map(|task| SupervisorAction::PassDeadline { task, stops }),
                );
            }
            Timer::Outage => self.halt(Halt::Outage),
            Timer::Reset => self.go_on_after_reset(),
            Timer::Park => self.record(WorkerChange::Park),
        }
    }

    /// Fails the open tasks and ends the launch. In the message, `what` follows the harness's name.
    fn give_up(&mut self, kind: FailureKind, what: &str) {
        self.ask(SupervisorAction::GiveUp(kind.because(format!("{} {what}", self.spec.harness))));
    }
}
