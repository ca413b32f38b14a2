//! Works out what the present state calls for: the next task, its delivery, the timers, and a
//! person's attention.

use std::time::Duration;

use super::{Availability, LifecycleStep, SupervisorAction, Task, TaskStage, Timer};
use crate::model::brief;
use crate::model::decide::WorkerChange;
use crate::model::outcome::{Attention, AttentionKind};

const DELIVERED_WITHIN: Duration = Duration::from_secs(90);
const HELD_UP_AFTER: Duration = Duration::from_secs(10);
/// How long a starting TUI must be at rest to be taken for a dialog.
const STALL_WINDOW: Duration = Duration::from_secs(2);

impl LifecycleStep<'_> {
    /// Asks for every action that is now due.
    pub(super) fn look(&mut self) {
        self.take_next_task();
        self.start_harness();
        self.deliver();
        self.keep_timers();
        self.report_attention();
        self.report_usage();
    }

    fn take_next_task(&mut self) {
        let Some(number) = self.journal.open.front().map(|open| open.number) else { return };
        if self.life.task.is_some() || number <= self.life.taken {
            return;
        }
        self.life.taken = number;
        self.life.task = Some(Task::new(number));
        self.ask(SupervisorAction::Begin { task: number });
        self.return_to_own_model();
    }

    fn start_harness(&mut self) {
        let has_setup =
            self.spec.worktree.as_ref().is_some_and(|worktree| worktree.setup.is_some());
        let is_set_up = self.journal.checkout.as_ref().is_some_and(|checkout| checkout.is_set_up);
        match self.life.harness {
            Availability::Unstarted if has_setup && !is_set_up => {
                self.life.harness = Availability::SettingUp;
                self.ask(SupervisorAction::SetUp);
            }
            Availability::Unstarted => {
                self.life.harness = Availability::Starting;
                self.ask(SupervisorAction::StartHarness);
            }
            // Nobody waits for it any more, and the end of the launch ends it.
            Availability::SettingUp if self.journal.open.is_empty() => {
                self.record(WorkerChange::Park)
            }
            Availability::SettingUp => self.set_activity(Some(super::SETTING_UP.into())),
            _ => {}
        }
    }

    /// Submits the waiting prompt if the harness can take it. The contract goes with every prompt,
    /// since a person may have cleared or compacted the conversation.
    fn deliver(&mut self) {
        let Some(task) = self.life.task.as_mut().filter(|_| self.life.dialog.is_none()) else {
            return;
        };
        let version = self.journal.contract.as_ref().map(|contract| contract.version);
        let words =
            || self.journal.contract.as_ref().map(|contract| brief::contract(self.spec, contract));
        match &task.stage {
            TaskStage::Waiting { prompt } if self.life.harness == Availability::Ready => {
                self.actions.push(SupervisorAction::Submit {
                    task: task.number,
                    prompt: prompt.clone(),
                    contract: words(),
                });
                task.stage = TaskStage::Sent { prompt: prompt.clone(), halt: None };
                self.life.harness = Availability::Ours;
            }
            TaskStage::Running { halt: None } if task.contract_told != version => {
                self.actions.extend(words().map(SupervisorAction::TellContract));
            }
            _ => return,
        }
        task.contract_told = version;
    }

    fn keep_timers(&mut self) {
        let limits = &self.spec.limits;
        let has_pane = self.spec.has_pane();
        let has_dialog = self.life.dialog.is_some();
        let is_loading = self.life.is_starting() && !has_dialog;
        let is_undelivered =
            matches!(self.life.stage(), Some(TaskStage::Waiting { .. } | TaskStage::Sent { .. }))
                && self.life.harness != Availability::SettingUp;
        let is_occupied = self.life.harness == Availability::Occupied;
        let is_held =
            has_dialog || is_occupied || matches!(self.life.harness, Availability::Paused(_));

        self.run_while(is_loading, Timer::Start, limits.start_timeout);
        self.run_while(is_loading && has_pane, Timer::Stall, STALL_WINDOW);
        self.run_while(
            is_undelivered && !is_loading && !is_held,
            Timer::Delivery,
            DELIVERED_WITHIN,
        );
        self.run_while(is_undelivered && is_occupied, Timer::HeldUp, HELD_UP_AFTER);
        self.run_while(self.life.task.is_none() && !has_pane, Timer::Park, limits.park_after);

        // Without a pane, no person can come and lift the hold.
        let needs_deadline =
            is_undelivered && is_held && !has_pane && !self.life.timers.contains(&Timer::Deadline);
        if let Some(max_time) = self.recorded().filter(|_| needs_deadline).map(|open| open.max_time)
        {
            self.start_timer(Timer::Deadline, max_time);
        }
    }

    /// Keeps `timer` running while `condition` holds, and stops it otherwise.
    pub(super) fn run_while(&mut self, condition: bool, timer: Timer, after: Duration) {
        if !condition {
            self.stop_timer(timer);
        } else if !self.life.timers.contains(&timer) {
            self.start_timer(timer, after);
        }
    }

    fn report_attention(&mut self) {
        let attention = self.attention();
        if let Some(task) =
            self.recorded().filter(|open| open.held != attention).map(|open| open.number)
        {
            self.record(WorkerChange::Hold { task, attention });
        }
        let attention = match self.life.stage() {
            Some(TaskStage::Limited(attention)) => Some(attention.clone()),
            _ => None,
        };
        if let Some(task) =
            self.recorded().filter(|open| open.limited != attention).map(|open| open.number)
        {
            self.record(WorkerChange::Limit { task, attention });
        }
    }

    fn report_usage(&mut self) {
        let (Some(task), Some(open)) = (&self.life.task, self.recorded()) else { return };
        let usage = task.ending.usage + task.turn_usage;
        if open.used.unwrap_or_default() != usage {
            self.record(WorkerChange::Used { task: task.number, usage });
        }
    }

    fn attention(&self) -> Option<Attention> {
        let dialog = self.life.dialog.as_ref().and_then(|dialog| dialog.shown.clone());
        match (self.life.stage()?, dialog, &self.life.harness) {
            (TaskStage::Limited(_) | TaskStage::Clearing { .. } | TaskStage::Verifying, ..) => None,
            (_, Some(message), _) => Some(AttentionKind::Blocked.because(message)),
            (
                TaskStage::Waiting { .. } | TaskStage::Sent { .. },
                _,
                Availability::Paused(reason),
            ) => Some(AttentionKind::Paused.because(reason)),
            _ => None,
        }
    }
}
