//! Carries out what the route asks for, and takes in what it reports.

use std::time::Duration;

use super::dialogs::Dialog;
use super::event_loop::Supervisor;
use super::tasks::Availability;
use super::timers::Timer;
use crate::adapters::{Effect, Effects, Route, Signal};
use crate::error::{Kind, Result};
use crate::model::decide::Input;
use crate::model::outcome::FailureKind;

const DIALOG_DRAWN_AFTER: Duration = Duration::from_millis(500);

impl Supervisor {
    pub fn drive<T>(&mut self, call: impl FnOnce(&mut dyn Route, &mut Effects) -> T) -> Result<T> {
        let mut effects = Effects::default();
        let returned = call(&mut *self.route, &mut effects);
        effects.0.into_iter().try_for_each(|effect| self.carry_out(effect))?;
        Ok(returned)
    }

    fn carry_out(&mut self, effect: Effect) -> Result<()> {
        match effect {
            Effect::Start(program) => match self.io.start(&program) {
                Ok(()) => self.record(Input::HarnessProcess { pid: self.io.main_pid })?,
                Err(error) => self.give_up_on_harness(FailureKind::Launch.because(error.message))?,
            },
            Effect::Terminate => self.io.main_pid.into_iter().for_each(|pid| self.io.children.terminate(pid)),
            Effect::Dial(socket) => self.io.dial(socket),
            Effect::Send(message) => self.io.send(message),
            Effect::HangUp => self.io.hang_up(),
            Effect::Type(text) => {
                if let Some(relay) = self.io.relay.clone() {
                    tokio::task::spawn_local(relay.type_in(text.into_bytes()));
                }
            }
            Effect::Alarm(after) => self.timers.set(Timer::Alarm, after),
            Effect::Signal(signal) => self.take_in(signal)?,
        }
        Ok(())
    }

    fn take_in(&mut self, signal: Signal) -> Result<()> {
        tracing::debug!(signal = signal.name(), task = self.task.as_ref().map(|task| task.number));
        match signal {
            Signal::Ready => self.become_available(Availability::Ready)?,
            Signal::Occupied => self.become_available(Availability::Occupied)?,
            Signal::Paused(reason) => self.become_available(Availability::Paused(reason))?,
            Signal::Conversation(id) if self.state.conversation.as_ref() == Some(&id) => {}
            Signal::Conversation(id) => self.record(Input::Conversation { id })?,
            Signal::Accepted => self.accepted()?,
            Signal::Returned => self.returned()?,
            Signal::Retrying(why) => {
                self.set_activity(why.map(|why| format!("retrying: {}", crate::text::line(&why, 200))))?
            }
            Signal::Dialog(Some(title)) if self.dialog.is_none() => {
                self.dialog = Some(Dialog::new(crate::text::head(&title, 1000).into()));
                self.timers.set(Timer::Dialog, DIALOG_DRAWN_AFTER);
            }
            Signal::Dialog(Some(_)) => {}
            Signal::Dialog(None) => self.dialog = None,
            Signal::Steered(taken) => {
                if let Some(responder) = self.steering.pop_front().flatten() {
                    let too_late = Kind::Conflict.error("the turn did not take the words", "`send` them as a new task");
                    responder.reply(if taken { Ok(None) } else { Err(too_late) });
                }
            }
            Signal::Ended(turn) => self.turn_ended(turn)?,
            Signal::Broken(failure) => self.give_up_on_harness(failure)?,
        }
        Ok(())
    }

    fn become_available(&mut self, availability: Availability) -> Result<()> {
        if std::mem::replace(&mut self.availability, availability) == Availability::Starting {
            self.dialog = None;
            self.record(Input::Ready)?;
        }
        Ok(())
    }
}
