//! What each input does to the task in hand. One that does not fit its stage is stale or foreign, and does nothing.

use std::time::Duration;

use super::{Action, Availability, Dialog, Input, Prompt, Stage, Step, Timer};
use crate::model::brief;
use crate::model::contract::Verification;
use crate::model::decide::Change;
use crate::model::outcome::{Ending, FailureKind, Outcome};
use crate::model::turn::{Turn, TurnEnd};
use crate::text;

const DIALOG_DRAWN_AFTER: Duration = Duration::from_millis(500);

impl Step<'_> {
    pub(super) fn take(&mut self, input: Input) {
        match input {
            Input::Look => self.look(),
            Input::Ready => self.harness_is(Availability::Ready),
            Input::Occupied => self.harness_is(Availability::Occupied),
            Input::Paused(reason) => self.harness_is(Availability::Paused(reason)),
            Input::Accepted => self.accepted(),
            Input::Returned => self.returned(),
            Input::Retrying(why) => self.retrying(why),
            Input::TurnEnded { turn, summary, question } => self.turn_ended(*turn, summary, question),
            Input::HarnessExited { by_choice, status } => self.harness_exited(by_choice, &status),
            Input::DialogOpened { title } => self.dialog_opened(&title),
            Input::DialogSeen { title, screen } => self.dialog_seen(title, &screen),
            Input::DialogClosed => self.close_dialog(),
            Input::Interrupt { task } => self.interrupt(task),
            Input::Steer { task, text } => self.steer(task, text),
            Input::LeftoversEnded => self.leftovers_ended(),
            Input::Verified { task, verification } => self.verified(task, *verification),
            Input::Expired(timer) => self.expired(timer),
        }
    }

    fn harness_is(&mut self, availability: Availability) {
        if self.life.is_starting() {
            self.close_dialog();
            self.record(Change::Ready);
        }
        self.life.harness = availability;
    }

    fn accepted(&mut self) {
        let Some(&Stage::Sent { interrupt, .. }) = self.life.stage() else { return };
        self.move_to(Stage::Running { interrupt });
        self.life.harness = Availability::Ours;
        self.life.has_accepted_a_task = true;
        // Fix rounds run on the first round's clock.
        if let Some(first_round) = self.recorded().filter(|open| open.accepted.is_none()).cloned() {
            self.start_timer(Timer::Deadline, first_round.max_time);
            self.record(Change::Accepted { task: first_round.number });
        }
        if interrupt {
            self.ask(Action::InterruptTurn);
        }
    }

    fn returned(&mut self) {
        match self.life.stage().cloned() {
            Some(Stage::Sent { interrupt: true, .. }) => self.finish(Outcome::Interrupted),
            Some(Stage::Sent { prompt, .. }) => self.move_to(Stage::Waiting { prompt }),
            _ => {}
        }
    }

    fn retrying(&mut self, why: Option<String>) {
        if matches!(self.life.stage(), Some(Stage::Sent { .. } | Stage::Running { .. })) {
            self.set_activity(why.map(|why| format!("retrying: {}", text::line(&why, 200))));
        }
    }

    fn turn_ended(&mut self, turn: Turn, summary: Option<String>, question: Option<String>) {
        let Some(task) = &mut self.life.task else { return };
        let (Stage::Sent { interrupt, .. } | Stage::Running { interrupt }) = task.stage else { return };
        let has_contract = self.journal.contract.is_some();
        task.answer = turn.answer;
        task.ending.usage += turn.usage;
        task.ending.model = turn.model.or(task.ending.model.take());
        task.ending.summary = summary.or(task.ending.summary.take());
        let outcome = match turn.end {
            TurnEnd::Failed(failure) => {
                task.ending.error = Some(failure);
                Some(Outcome::Failed)
            }
            TurnEnd::Interrupted => Some(Outcome::Interrupted),
            TurnEnd::Answered if question.is_some() => {
                task.ending.summary = question;
                Some(Outcome::NeedsInput)
            }
            TurnEnd::Answered if !has_contract => Some(Outcome::Completed),
            // The answer overtook the interrupt, but the checks and fix rounds are still to come.
            TurnEnd::Answered if interrupt => Some(Outcome::Interrupted),
            TurnEnd::Answered => None,
        };
        match outcome {
            Some(outcome) if !has_contract => self.finish(outcome),
            outcome => self.clear(outcome),
        }
    }

    fn clear(&mut self, outcome: Option<Outcome>) {
        self.move_to(Stage::Clearing { outcome });
        self.ask(Action::EndLeftovers);
    }

    fn leftovers_ended(&mut self) {
        match self.life.stage() {
            Some(&Stage::Clearing { outcome: Some(outcome) }) => self.finish(outcome),
            Some(Stage::Clearing { outcome: None }) => self.verify(),
            _ => {}
        }
    }

    fn verify(&mut self) {
        let Some(task) = &mut self.life.task else { return };
        task.stage = Stage::Verifying;
        self.actions.push(Action::Verify { task: task.number, fix_rounds_used: task.fix_rounds_used });
        self.set_activity(Some("verifying".into()));
    }

    fn verified(&mut self, number: u32, found: Verification) {
        let (Some(task), Some(contract)) = (&mut self.life.task, &self.journal.contract) else { return };
        if task.number != number || task.stage != Stage::Verifying {
            return;
        }
        if found.error.is_none() && found.contract_version != contract.version {
            // It was amended while the checks ran, and the verdict must be on the terms that now hold.
            return self.verify();
        }
        self.actions.push(Action::NoteVerdict { task: number, verdict: brief::verdict(&found) });
        let holds = found.holds();
        let can_be_fixed = found.error.is_none() && task.fix_rounds_used < contract.fix_rounds;
        let evidence = brief::evidence(&found);
        task.ending.verification = Some(found);
        if holds {
            return self.finish(Outcome::Completed);
        }
        if !can_be_fixed {
            return self.finish(Outcome::Rejected);
        }
        task.fix_rounds_used += 1;
        let round = format!("fix round {} of {}", task.fix_rounds_used, contract.fix_rounds);
        task.stage = Stage::Waiting { prompt: Prompt::FixRequest(brief::fix_request(&round, &evidence)) };
        self.set_activity(Some(round));
    }

    fn interrupt(&mut self, number: u32) {
        let Some(task) = self.life.task.as_mut().filter(|task| task.number == number) else { return };
        match &mut task.stage {
            Stage::Waiting { .. } => self.finish(Outcome::Interrupted),
            Stage::Sent { interrupt, .. } => *interrupt = true,
            Stage::Running { interrupt } => {
                *interrupt = true;
                self.ask(Action::InterruptTurn);
            }
            Stage::Clearing { outcome } => *outcome = outcome.or(Some(Outcome::Interrupted)),
            // The verifier and its checks are leftovers like any other.
            Stage::Verifying => self.clear(Some(Outcome::Interrupted)),
        }
    }

    fn steer(&mut self, task: u32, text: String) {
        let is_running = self.life.task() == Some(task) && matches!(self.life.stage(), Some(Stage::Running { .. }));
        self.ask(if is_running { Action::Steer(text) } else { Action::RefuseSteer });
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

    /// Its text is taken once, so that moving through its options is no news.
    fn dialog_seen(&mut self, title: String, screen: &str) {
        if self.life.dialog.as_ref().is_some_and(|known| known.title == title && known.shown.is_some()) {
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
            Timer::Stall => self.ask(Action::LookForDialog),
            Timer::Dialog => {
                let title = self.life.dialog.as_ref().map(|dialog| dialog.title.clone());
                self.actions.extend(title.map(|title| Action::ReadDialog { title }));
            }
            Timer::Delivery => self.give_up(FailureKind::Delivery, "did not take the prompt"),
            Timer::HeldUp => {
                self.life.harness = Availability::Paused("a turn that is not ours is running in its pane".into());
            }
            Timer::Deadline => {
                let stops = self.spec.limits.deadline_stops;
                self.actions.extend(self.life.task().map(|task| Action::PassDeadline { task, stops }));
            }
            Timer::Park => self.record(Change::Park),
        }
    }

    fn set_activity(&mut self, activity: Option<String>) {
        if let Some(task) = self.recorded().filter(|open| open.activity != activity).map(|open| open.number) {
            self.record(Change::Activity { task, activity });
        }
    }

    /// `what` follows the harness's name.
    fn give_up(&mut self, kind: FailureKind, what: &str) {
        self.ask(Action::GiveUp(kind.because(format!("{} {what}", self.spec.harness))));
    }

    fn finish(&mut self, outcome: Outcome) {
        let Some(task) = self.life.task.take() else { return };
        self.stop_timer(Timer::Deadline);
        self.stop_timer(Timer::Delivery);
        let ending = Box::new(Ending { outcome, ..task.ending });
        self.ask(Action::Finish { task: task.number, ending, answer: task.answer });
    }
}
