//! What the end of a turn leads to: an outcome, a verification, or another turn.

use super::{Halt, LifecycleStep, Prompt, SupervisorAction, TaskStage, Timer};
use crate::model::brief;
use crate::model::contract::Verification;
use crate::model::outcome::{Failure, FailureKind, Outcome, TaskEnding, Usage};
use crate::model::schema::Fit;
use crate::model::sign_off::SignOff;
use crate::model::turn::{Turn, TurnEnd};

const MISFITS_SENT_BACK: u32 = 2;

impl LifecycleStep<'_> {
    /// Handles the end of the current task's turn.
    pub(super) fn turn_ended(
        &mut self,
        turn: Turn,
        summary: Option<String>,
        mut question: Option<String>,
        fit: Option<Fit>,
    ) {
        let Some(task) = &mut self.life.task else { return };
        let (TaskStage::Sent { halt, .. } | TaskStage::Running { halt }) = task.stage else {
            return;
        };
        let was_accepted = matches!(task.stage, TaskStage::Running { .. });
        let so_far = std::mem::take(&mut task.turn_usage);
        task.answer = turn.answer;
        task.ending.fit = None;
        task.ending.usage += if turn.usage == Usage::default() { so_far } else { turn.usage };
        task.ending.model = turn.model.or(task.ending.model.take());
        if self.spec.borrowed.is_some()
            && self.journal.contract.is_some()
            && turn.end == TurnEnd::Answered
        {
            let words = Vec::from_iter(summary.iter().chain(&task.answer).map(String::as_str));
            let said = SignOff::read(&words.join("\n\n"));
            // "Not done" is always believed, so it costs no check and no fix round.
            question = question.or(said.reason());
            let earlier = task.ending.sign_off.take();
            task.ending.sign_off = Some(earlier.map_or(said.clone(), |earlier| earlier.then(said)));
        }
        task.ending.summary = summary.or(task.ending.summary.take());
        if turn.end == TurnEnd::Answered && halt != Some(Halt::TooManyToolCalls) {
            match question {
                Some(question) => task.ending.summary = Some(question),
                None => return self.answered(fit, halt == Some(Halt::Interrupt)),
            }
        }
        self.stop_timer(Timer::Outage);
        match (turn.end, halt) {
            (_, Some(Halt::TooManyToolCalls)) => {
                let limit = crate::text::count(
                    self.spec.limits.max_tool_calls.unwrap_or(0) as usize,
                    "tool call",
                );
                self.fail(FailureKind::Budget.because(format!("it needed more than {limit}")));
            }
            (TurnEnd::Answered, _) => self.conclude(Outcome::NeedsInput),
            (TurnEnd::Failed(failure), None | Some(Halt::Outage)) if was_accepted => {
                self.go_on_or_fail(failure)
            }
            (TurnEnd::Failed(failure), _) => self.fail(failure),
            (TurnEnd::Interrupted, Some(Halt::Outage)) => {
                self.go_on_or_fail(Failure::of_request(
                    None,
                    "the model gave no answer, though it was tried again",
                ));
            }
            (TurnEnd::Interrupted, _) => self.conclude(Outcome::Interrupted),
        }
    }

    fn answered(&mut self, fit: Option<Fit>, is_interrupted: bool) {
        self.stop_timer(Timer::Outage);
        let Some(task) = &mut self.life.task else { return };
        task.ending.fit = fit.clone();
        match fit {
            None | Some(Fit::Fits) if self.journal.contract.is_none() => {
                self.finish(Outcome::Completed)
            }
            // The answer overtook the interrupt, but checks or more rounds are still to come.
            _ if is_interrupted => self.conclude(Outcome::Interrupted),
            None | Some(Fit::Fits) => self.clear(None),
            Some(Fit::Misfit(_)) if task.misfits == MISFITS_SENT_BACK => {
                self.conclude(Outcome::Rejected)
            }
            Some(Fit::Misfit(reason)) => {
                task.misfits += 1;
                task.stage = TaskStage::Waiting {
                    prompt: Prompt::FixRequest(brief::misfit_request(&reason)),
                };
                self.set_activity(Some("answering again, to fit its schema".into()));
            }
        }
    }

    /// Concludes the current task as `failed`.
    pub(super) fn fail(&mut self, failure: Failure) {
        if let Some(task) = &mut self.life.task {
            task.ending.error = Some(failure);
        }
        self.conclude(Outcome::Failed);
    }

    /// Ends the current task with `outcome`. Under a contract, its leftover processes are ended
    /// first.
    pub(super) fn conclude(&mut self, outcome: Outcome) {
        self.stop_timer(Timer::Reset);
        if self.journal.contract.is_some() {
            self.clear(Some(outcome))
        } else {
            self.finish(outcome)
        }
    }

    fn clear(&mut self, outcome: Option<Outcome>) {
        self.move_to(TaskStage::Clearing { outcome });
        self.ask(SupervisorAction::EndLeftovers);
    }

    /// Finishes or verifies the task, now that its leftover processes are gone.
    pub(super) fn leftovers_ended(&mut self) {
        match self.life.stage() {
            Some(&TaskStage::Clearing { outcome: Some(outcome) }) => self.finish(outcome),
            Some(TaskStage::Clearing { outcome: None }) => self.verify(),
            _ => {}
        }
    }

    fn verify(&mut self) {
        let Some(task) = &mut self.life.task else { return };
        task.stage = TaskStage::Verifying;
        self.actions.push(SupervisorAction::Verify {
            task: task.number,
            fix_rounds_used: task.fix_rounds_used,
        });
        self.set_activity(Some(super::VERIFYING.into()));
    }

    /// Pauses the task's deadline while its verification waits for other checks, and resumes it
    /// afterwards.
    pub(super) fn awaits_checks(&mut self, is_waiting: bool) {
        if self.life.stage() == Some(&TaskStage::Verifying) {
            self.ask(if is_waiting {
                SupervisorAction::PauseTimer(Timer::Deadline)
            } else {
                SupervisorAction::ResumeTimer(Timer::Deadline)
            });
            self.set_activity(Some(
                if is_waiting { "waiting for other checks" } else { super::VERIFYING }.into(),
            ));
        }
    }

    /// Acts on the result of a verification: completes the task, rejects it, or begins a fix round.
    pub(super) fn verified(&mut self, number: u32, found: Verification) {
        let (Some(task), Some(contract)) = (&mut self.life.task, &self.journal.contract) else {
            return;
        };
        if task.number != number || task.stage != TaskStage::Verifying {
            return;
        }
        if found.error.is_none() && found.contract_version != contract.version {
            // It was amended while the checks ran, and the verdict must be on the terms that now
            // hold.
            return self.verify();
        }
        self.actions.push(SupervisorAction::Note {
            rule: "contract",
            task: number,
            verdict: brief::verdict(&found),
        });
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
        task.stage = TaskStage::Waiting {
            prompt: Prompt::FixRequest(brief::fix_request(self.spec, &round, &evidence)),
        };
        self.set_activity(Some(round));
    }

    /// Asks for the current task's outcome to be recorded, and forgets the task.
    pub(super) fn finish(&mut self, outcome: Outcome) {
        let Some(task) = self.life.task.take() else { return };
        self.stop_timer(Timer::Deadline);
        self.stop_timer(Timer::Delivery);
        let ending = Box::new(TaskEnding { outcome, ..task.ending });
        self.ask(SupervisorAction::Finish { task: task.number, ending, answer: task.answer });
    }
}
