//! Answers what is asked over the supervisor's socket.

use std::time::Duration;

use tokio::task::spawn_local;
use tokio::time::sleep;

use super::control::{ControlCommand, Responder};
use super::event_loop::Supervisor;
use crate::adapters::HarnessObservation;
use crate::error::{Kind, Result};
use crate::model::lifecycle::Input;

/// The pause between two keys. A TUI tells Esc from Alt, and Enter from a pasted line end, by the
/// pause that follows or precedes it.
const BETWEEN_KEYS: Duration = Duration::from_millis(150);

impl Supervisor {
    /// Carries out one command, and replies to it.
    pub fn serve(&mut self, command: ControlCommand, responder: Responder) -> Result<()> {
        let name = self.worker.spec.name.clone();
        let no_pane = || {
            Kind::Conflict.error(
                format!("{name} is headless and has no screen"),
                "run `multi-harness logs NAME` to see what it has done",
            )
        };
        match command {
            ControlCommand::Screen { unlike } => {
                let relay = self.io.relay.clone().ok_or_else(no_pane);
                spawn_local(
                    responder
                        .reply_when(async move { Ok(Some(relay?.screen_unlike(unlike).await)) }),
                );
            }
            ControlCommand::Keys { keys } => match self.io.relay.clone() {
                Some(relay) => {
                    self.observe(HarnessObservation::PersonTyped)?;
                    spawn_local(async move {
                        for (index, key) in relay.encode_keys(&keys).into_iter().enumerate() {
                            sleep(if index == 0 { Duration::ZERO } else { BETWEEN_KEYS }).await;
                            relay.clone().type_in(key.into_bytes()).await;
                        }
                        responder.reply(Ok(None));
                    });
                }
                None => responder.reply(Err(no_pane())),
            },
            ControlCommand::Interrupt { task } => {
                self.catch_up()?;
                self.tell(Input::Interrupt { task })?;
                responder.reply(Ok(None));
            }
            ControlCommand::Steer { task, text } => {
                self.steering.push_back(Some(responder));
                self.tell(Input::Steer { task, text })?;
            }
            ControlCommand::Hook { event } => {
                let excerpt = super::event_log::excerpt(event.to_string().as_bytes());
                self.receive(event, excerpt)?;
                responder.reply(Ok(None));
            }
            ControlCommand::Guard { call } => self.tool_call(&call, responder)?,
            ControlCommand::Plugin { .. } | ControlCommand::Delegate(_) => {}
        }
        Ok(())
    }

    /// Reads the journal first, since a command can overtake the poke for the task that it is
    /// about.
    fn catch_up(&mut self) -> Result<()> {
        self.state = self.worker.state()?;
        self.advance()
    }

    /// Tells the sender of the newest steer that no turn is running.
    pub fn refuse_newest_steer(&mut self) {
        if let Some(responder) = self.steering.pop_back().flatten() {
            let cause = format!("{} has no turn running", self.worker.spec.name);
            responder.reply(Err(Kind::Conflict.error(cause, "use `send`")));
        }
    }

    /// Tells the sender of the oldest steer whether the turn took it.
    pub fn answer_oldest_steer(&mut self, is_taken: bool) {
        if let Some(responder) = self.steering.pop_front().flatten() {
            let too_late = Kind::Conflict
                .error("the running turn did not accept your message", "`send` it as a new task");
            responder.reply(if is_taken { Ok(None) } else { Err(too_late) });
        }
    }
}
