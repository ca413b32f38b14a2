//! Answers what is asked over the supervisor's socket.

use std::time::Duration;

use serde_json::Value;
use tokio::task::spawn_local;
use tokio::time::sleep;

use super::control::{Request, Responder};
use super::event_loop::Supervisor;
use super::guarding;
use super::tasks::Stage;
use crate::error::{Kind, Result};
use crate::guard::Guard;

/// A TUI tells Esc from Alt, and Enter from a pasted line end, by the pause that follows or precedes it.
const BETWEEN_KEYS: Duration = Duration::from_millis(150);

impl Supervisor {
    pub fn serve(&mut self, request: Request, responder: Responder) -> Result<()> {
        let name = self.worker.spec.name.clone();
        let no_pane =
            || Kind::Conflict.error(format!("{name} is headless and has no screen"), "`logs` shows its history");
        match request {
            Request::Screen { unlike } => {
                let relay = self.io.relay.clone().ok_or_else(no_pane);
                spawn_local(responder.reply_when(async move { Ok(Some(relay?.screen_unlike(unlike).await)) }));
            }
            Request::Keys { keys } => match self.io.relay.clone() {
                Some(relay) => {
                    self.drive(|route, out| route.observe(crate::adapters::Observation::PersonTyped, out))?;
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
            Request::Interrupt { task } => {
                self.catch_up()?;
                if self.task.as_ref().is_some_and(|current| current.number == task) {
                    self.interrupt()?;
                }
                responder.reply(Ok(None));
            }
            Request::Steer { task, text } => match self.task.as_ref().filter(|current| current.number == task) {
                Some(current) if matches!(current.stage, Stage::Running) => self.steer(text, Some(responder))?,
                _ => responder.reply(Err(Kind::Conflict.error(format!("{name} has no turn running"), "use `send`"))),
            },
            Request::Hook { event } => {
                if let Some(task) = &mut self.task {
                    task.log(super::event_log::excerpt(event.to_string().as_bytes()));
                }
                self.drive(|route, out| route.receive(event, out))?;
                responder.reply(Ok(None));
            }
            Request::Guard { call } => self.guard(&call, responder),
            Request::Plugin { .. } => {}
        }
        Ok(())
    }

    /// A request can overtake the poke for the task that it is about.
    fn catch_up(&mut self) -> Result<()> {
        self.state = self.worker.state()?;
        self.advance()
    }

    pub fn steer(&mut self, text: String, responder: Option<Responder>) -> Result<()> {
        self.steering.push_back(responder);
        self.drive(|route, out| route.steer(text, out))
    }

    fn guard(&self, call: &Value, responder: Responder) {
        let worker = self.worker.clone();
        let calls = self.harness.tool_calls(call);
        if calls.is_empty() {
            return responder.reply(Ok(None));
        }
        let surroundings = guarding::surroundings(self.harness, worker.home.root(), &self.io.env);
        let guard = Guard::new(&worker.spec, self.state.contract.as_ref(), &surroundings, &self.io.env);
        spawn_local(async move { responder.reply(Ok(guarding::judge(&worker, guard, calls).await)) });
    }
}
