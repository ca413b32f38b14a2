//! Carries out what the route asks for, and passes what it reports on to the lifecycle.

use tokio::task::{spawn_blocking, spawn_local};

use super::event_loop::Supervisor;
use super::timers::TimerKey;
use super::{LoopEvent, outbox, sweep};
use crate::adapters::{Effect, Effects, Route, Signal};
use crate::error::{ErrorContext, Result};
use crate::model::decide::WorkerChange;
use crate::model::launch_mark::LaunchMark;
use crate::model::lifecycle::Input;
use crate::model::outcome::FailureKind;
use crate::model::work::WorkKind;
use crate::store::files;

impl Supervisor {
    /// Calls the route, and carries out the effects that it asks for.
    pub fn drive<T>(&mut self, call: impl FnOnce(&mut dyn Route, &mut Effects) -> T) -> Result<T> {
        let mut effects = Effects::default();
        let returned = call(&mut *self.route, &mut effects);
        for effect in effects.0 {
            self.carry_out(effect)?;
        }
        Ok(returned)
    }

    fn carry_out(&mut self, effect: Effect) -> Result<()> {
        match effect {
            Effect::Start(program) => match self.io.start(&program) {
                Ok(()) => self.record(WorkerChange::HarnessProcess { pid: self.io.main_pid })?,
                Err(error) => self.give_up(FailureKind::Launch.because(error.message))?,
            },
            Effect::Terminate => self.io.terminate_main(),
            Effect::NoteOwnProcesses => self.own_processes = sweep::Processes::of_our_descendants(),
            Effect::EndProcesses { spares_own } => self.end_processes(spares_own),
            Effect::Judge(question) => self.judge(question)?,
            Effect::Unasked(call) => drop(self.count_call(&call)?),
            Effect::Dial(socket) => self.io.dial(socket),
            Effect::Send(message) => self.io.send(message),
            Effect::HangUp => self.io.hang_up(),
            Effect::Type(text) => {
                if let Some(relay) = self.io.relay.clone() {
                    tokio::task::spawn_local(relay.type_in(text.into_bytes()));
                }
            }
            Effect::Alarm(after) => self.timers.set(TimerKey::Alarm, after),
            Effect::Keep(path, text) => files::write(&path, text)?,
            Effect::Discard(path) => {
                files::if_present(std::fs::remove_file(&path)).at("remove", &path)?;
            }
            Effect::Signal(signal) => self.take_in(signal)?,
        }
        Ok(())
    }

    fn end_processes(&self, spares_own: bool) {
        let mark = LaunchMark { worker: self.worker.spec.uid, launch: self.state.launches };
        let spared =
            if spares_own { self.own_processes.clone() } else { sweep::Processes::default() };
        let queue = self.io.queue.clone();
        spawn_local(async move {
            drop(spawn_blocking(move || sweep::end_launch_sparing_only(mark, &spared)).await);
            queue.push(LoopEvent::ProcessesEnded).await;
        });
    }

    fn take_in(&mut self, signal: Signal) -> Result<()> {
        tracing::debug!(signal = signal.name(), task = self.lifecycle.task());
        let input = match signal {
            Signal::Ready => Input::Ready,
            Signal::Occupied => Input::Occupied,
            Signal::Paused(reason) => Input::Paused(reason),
            Signal::Accepted => Input::Accepted,
            Signal::Returned => Input::Returned,
            Signal::Retrying(why) => Input::Retrying(why),
            Signal::Used(usage) => Input::Used(usage),
            Signal::Said(words) => {
                self.log_work(WorkKind::Says, &words);
                return Ok(());
            }
            Signal::Dialog(Some(title)) => Input::DialogOpened { title },
            Signal::Dialog(None) => Input::DialogClosed,
            Signal::Ended(turn) => {
                let dir = self.worker.outbox();
                let schema = self.task_options.schema(&self.worker.spec);
                Input::TurnEnded {
                    fit: schema
                        .map(|schema| schema.judge(turn.answer.as_deref().unwrap_or_default())),
                    turn: Box::new(turn),
                    summary: outbox::summary(&dir),
                    question: outbox::question(&dir),
                }
            }
            Signal::Conversation(id) if self.state.conversation.as_ref() == Some(&id) => {
                return Ok(());
            }
            Signal::Conversation(id) => return self.record(WorkerChange::Conversation { id }),
            Signal::Broken(failure) => return self.give_up(failure),
            Signal::Refused(error) => {
                return self.end_launch(FailureKind::Launch.because(error.to_string()));
            }
            Signal::Unguarded(error) => {
                self.worker.note(
                    "guard.required",
                    &error.message,
                    "accepted, as your settings say",
                );
                return Ok(());
            }
            Signal::Steered(taken) => {
                self.answer_oldest_steer(taken);
                return Ok(());
            }
        };
        self.tell(input).map(drop)
    }
}
