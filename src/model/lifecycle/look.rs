//! What the present state calls for: the next task, its delivery, the timers, and a person's attention.

use std::time::Duration;

use super::{Action, Availability, Prompt, Stage, Step, Task, Timer};
use crate::model::brief;
use crate::model::decide::Change;
use crate::model::outcome::{Attention, AttentionKind, Outcome};

const DELIVERED_WITHIN: Duration = Duration::from_secs(90);
const HELD_UP_AFTER: Duration = Duration::from_secs(10);
/// How long a starting TUI must be at rest to be taken for a dialog.
const STALL_WINDOW: Duration = Duration::from_secs(2);

impl Step<'_> {
    pub(super) fn look(&mut self) {
        self.take_next_task();
        self.deliver();
        self.keep_timers();
        self.report_attention();
    }

    fn take_next_task(&mut self) {
        let Some(number) = self.journal.open.front().map(|open| open.number) else { return };
        if self.life.task.is_some() || number <= self.life.taken {
            return;
        }
        self.life.taken = number;
        self.life.task = Some(Task {
            number,
            stage: Stage::Waiting { prompt: Prompt::Task },
            ending: Outcome::Completed.into(),
            answer: None,
            fix_rounds_used: 0,
            contract_told: None,
        });
        self.ask(Action::Begin { task: number });
    }

    /// The contract goes with every prompt, since a person may have cleared or compacted the conversation.
    fn deliver(&mut self) {
        let Some(task) = self.life.task.as_mut().filter(|_| self.life.dialog.is_none()) else { return };
        let version = self.journal.contract.as_ref().map(|contract| contract.version);
        let words = || self.journal.contract.as_ref().map(|contract| brief::contract(self.spec, contract));
        match &task.stage {
            Stage::Waiting { prompt } if self.life.harness == Availability::Ready => {
                self.actions.push(Action::Submit { task: task.number, prompt: prompt.clone(), contract: words() });
                task.stage = Stage::Sent { prompt: prompt.clone(), interrupt: false };
                self.life.harness = Availability::Ours;
            }
            Stage::Running { interrupt: false } if task.contract_told != version => {
                self.actions.extend(words().map(Action::TellContract));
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
        let is_undelivered = matches!(self.life.stage(), Some(Stage::Waiting { .. } | Stage::Sent { .. }));
        let is_occupied = self.life.harness == Availability::Occupied;
        let is_held = has_dialog || is_occupied || matches!(self.life.harness, Availability::Paused(_));

        self.run_while(is_loading, Timer::Start, limits.start_timeout);
        self.run_while(is_loading && has_pane, Timer::Stall, STALL_WINDOW);
        self.run_while(is_undelivered && !is_loading && !is_held, Timer::Delivery, DELIVERED_WITHIN);
        self.run_while(is_undelivered && is_occupied, Timer::HeldUp, HELD_UP_AFTER);
        self.run_while(self.life.task.is_none() && !has_pane, Timer::Park, limits.park_after);

        // Without a pane, no person can come and lift the hold.
        let needs_deadline = is_undelivered && is_held && !has_pane && !self.life.timers.contains(&Timer::Deadline);
        if let Some(max_time) = self.recorded().filter(|_| needs_deadline).map(|open| open.max_time) {
            self.start_timer(Timer::Deadline, max_time);
        }
    }

    fn run_while(&mut self, condition: bool, timer: Timer, after: Duration) {
        if !condition {
            self.stop_timer(timer);
        } else if !self.life.timers.contains(&timer) {
            self.start_timer(timer, after);
        }
    }

    fn report_attention(&mut self) {
        let attention = self.attention();
        if let Some(task) = self.recorded().filter(|open| open.held != attention).map(|open| open.number) {
            self.record(Change::Hold { task, attention });
        }
    }

    fn attention(&self) -> Option<Attention> {
        let dialog = self.life.dialog.as_ref().and_then(|dialog| dialog.shown.clone());
        match (self.life.stage()?, dialog, &self.life.harness) {
            (Stage::Clearing { .. } | Stage::Verifying, ..) => None,
            (_, Some(message), _) => Some(Attention { kind: AttentionKind::Blocked, message }),
            (Stage::Waiting { .. } | Stage::Sent { .. }, _, Availability::Paused(reason)) => {
                Some(Attention { kind: AttentionKind::Paused, message: reason.clone() })
            }
            _ => None,
        }
    }
}
