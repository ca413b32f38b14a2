//! The route to OpenCode. A turn is ours from our tagged message to the first idle of its session
//! that finds no assistant message open. After an error OpenCode goes idle twice, and a prompt that
//! is sent between the two is never answered.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::launch;
use super::turn::{self, OpenCodeTurn};
use crate::adapters::model_choice::ModelChoice;
use crate::adapters::{Effect, Effects, LenientJson, Route, Setup, Signal, Turn};
use crate::error::Result;
use crate::model::outcome::FailureKind;
use crate::platform::env::Env;

/// Drives OpenCode through the events and commands of our plugin.
pub struct Plugin {
    setup: Setup,
    variables: Env,
    session: Option<String>,
    models: ModelChoice,
    /// When the newest event came, in milliseconds of the epoch.
    clock: Value,
    submitted: bool,
    steers_under_way: u32,
    turn: Option<OpenCodeTurn>,
    open_messages: BTreeSet<String>,
    open_dialogs: BTreeSet<String>,
}

impl Plugin {
    /// Makes the route.
    pub fn new(setup: Setup) -> Result<Self> {
        Ok(Self {
            variables: launch::variables(&setup)?,
            session: setup.conversation.clone(),
            models: ModelChoice::new(&setup),
            clock: Value::Null,
            setup,
            submitted: false,
            steers_under_way: 0,
            turn: None,
            open_messages: BTreeSet::new(),
            open_dialogs: BTreeSet::new(),
        })
    }

    fn prompt(&self, op: &str, text: &str) -> Value {
        let spec = &self.setup.spec;
        let named = |model: Option<&str>| {
            let (provider, model) = model?.split_once('/')?;
            Some(json!({"providerID": provider, "modelID": model}))
        };
        json!({
            "op": op,
            "text": text,
            "session": self.session,
            "title": spec.name,
            "model": named(spec.model.as_deref()),
            "variant": spec.effort,
            "switchTo": named(self.models.wanted()),
        })
    }

    fn is_ours(&self, session: &Value) -> bool {
        self.session.as_deref().is_some_and(|ours| session == ours)
    }

    fn user_message(&mut self, message: &Value, out: &mut Effects) {
        let session = message["sessionID"].text();
        let id = message["id"].text();
        match (message["tag"].text(), &mut self.turn) {
            ("submit", None) if self.submitted => {
                self.submitted = false;
                self.turn = Some(OpenCodeTurn::new(id));
                self.models.harness_has(message["model"].owned_text());
                out.signal(Signal::Accepted);
                self.follow(session, out);
            }
            ("steer", turn) => {
                if let Some(turn) = turn {
                    turn.last_prompt = id.into();
                }
                self.steered(true, out);
            }
            // A person has started a turn, perhaps after `/new`: the worker is what its pane shows.
            (_, None) if message["root"] == true && !self.submitted => {
                self.follow(session, out);
                out.signal(Signal::Occupied);
            }
            _ => {}
        }
    }

    fn steered(&mut self, taken: bool, out: &mut Effects) {
        self.steers_under_way = self.steers_under_way.saturating_sub(1);
        out.signal(Signal::Steered(taken));
    }

    fn follow(&mut self, session: &str, out: &mut Effects) {
        if self.session.as_deref().is_some_and(|old| old != session) {
            self.open_messages.clear();
        }
        self.session = Some(session.into());
        out.signal(Signal::Conversation(session.into()));
    }

    fn assistant_message(&mut self, info: Value, out: &mut Effects) {
        let is_root = self.is_ours(&info["sessionID"]);
        if !info["time"]["completed"].is_null() {
            self.open_messages.remove(info["id"].text());
        } else if is_root {
            self.message_open(&info, out);
        }
        let Some(turn) = &mut self.turn else { return };
        if is_root || turn.sub_sessions.contains(info["sessionID"].text()) {
            turn.count_usage(&info, is_root, out);
        }
        if is_root {
            turn.note_message(info);
        }
    }

    fn message_open(&mut self, info: &Value, out: &mut Effects) {
        let is_new = self.open_messages.insert(info["id"].text().into());
        let is_foreign = self.steers_under_way == 0
            && self.turn.as_ref().is_some_and(|turn| turn.is_followed_by(info));
        if is_new && is_foreign && info["summary"] != true {
            // OpenCode goes on to someone else's queued prompt without going idle.
            self.end(out);
            out.signal(Signal::Occupied);
        }
    }

    fn part_updated(&mut self, part: Value, is_root: bool, out: &mut Effects) {
        let Some(turn) = &mut self.turn else { return };
        match part["type"].text() {
            "step-start" => out.signal(Signal::Retrying(None)),
            "text" if is_root => turn.note_text(part, out),
            "tool" if is_root => turn.note_call(&part),
            _ => {}
        }
    }

    fn session_created(&mut self, info: &Value) {
        let is_child = self.is_ours(&info["parentID"]);
        let Some(turn) = &mut self.turn else { return };
        if is_child || turn.sub_sessions.contains(info["parentID"].text()) {
            turn.sub_sessions.insert(info["id"].text().into());
        }
    }

    fn status(&mut self, status: &Value, is_root: bool, out: &mut Effects) {
        match (status["type"].text(), &mut self.turn) {
            ("retry", Some(turn)) => {
                if turn.note_retry(status, &self.clock, is_root) {
                    self.interrupt(out);
                } else {
                    out.signal(Signal::Retrying(status["message"].owned_text()));
                }
            }
            ("busy", Some(turn)) if is_root => turn.has_begun = true,
            ("busy", None) if !self.submitted => out.signal(Signal::Occupied),
            _ => {}
        }
    }

    fn idle(&mut self, out: &mut Effects) {
        let is_early = self.submitted
            || self.steers_under_way > 0
            || self.turn.as_ref().is_some_and(|turn| !turn.has_begun);
        if self.open_messages.is_empty() && !is_early {
            self.end(out);
            out.signal(Signal::Ready);
        }
    }

    fn error(&mut self, error: Value, out: &mut Effects) {
        if let Some(turn) = &mut self.turn {
            turn.has_begun = true;
            turn.session_error.get_or_insert(turn::end_by(&error, &self.clock));
        } else if self.submitted {
            self.submitted = false;
            // A refusal, after which no idle comes.
            out.signal(Signal::Ended(Turn {
                end: turn::end_by(&error, &self.clock),
                ..Turn::default()
            }));
            out.signal(Signal::Ready);
        }
    }

    fn end(&mut self, out: &mut Effects) {
        if let Some(turn) = self.turn.take() {
            let turn = turn.finish(&self.clock);
            self.models.turn_ended(&turn, out);
            out.signal(Signal::Ended(turn));
        }
    }
}

impl Route for Plugin {
    fn start(&mut self, out: &mut Effects) {
        let mut opencode = launch::opencode(&self.setup, self.session.as_deref());
        opencode.env = self.variables.clone();
        out.push(Effect::Start(opencode));
    }

    fn use_model(&mut self, model: Option<String>, out: &mut Effects) {
        self.models.choose(model, out);
    }

    fn submit(&mut self, prompt: String, out: &mut Effects) {
        self.submitted = true;
        out.send(self.prompt("submit", &prompt));
    }

    fn steer(&mut self, text: String, out: &mut Effects) {
        self.steers_under_way += 1;
        out.send(self.prompt("steer", &text));
    }

    fn interrupt(&mut self, out: &mut Effects) {
        out.send(json!({"op": "interrupt", "session": self.session}));
    }

    fn receive(&mut self, mut message: Value, out: &mut Effects) {
        let mut event = message.get_mut("properties").map(Value::take).unwrap_or_default();
        let is_root = self.is_ours(&event["sessionID"]);
        let is_sub_agent = self
            .turn
            .as_ref()
            .is_some_and(|turn| turn.sub_sessions.contains(event["sessionID"].text()));
        if message["at"].is_number() {
            self.clock = message["at"].clone();
        }
        let mut take = |field| event.get_mut(field).map(Value::take).unwrap_or_default();
        match message["type"].text() {
            "loaded" if self.turn.is_none() => out.signal(Signal::Ready),
            "user" => self.user_message(&message, out),
            "refused" if message["tag"] == "steer" => self.steered(false, out),
            "refused" if self.submitted => {
                self.submitted = false;
                let why = format!("opencode refused the prompt: {}", message["error"]);
                out.signal(Signal::Broken(FailureKind::Delivery.because(why)));
            }
            "message.updated" => self.assistant_message(take("info"), out),
            "model" => self.turn.iter_mut().for_each(|turn| turn.note_model(&message)),
            "message.part.updated" if is_root || is_sub_agent => {
                self.part_updated(take("part"), is_root, out)
            }
            "session.created" => self.session_created(&take("info")),
            "session.status" if is_root || is_sub_agent => {
                self.status(&take("status"), is_root, out)
            }
            "session.idle" if is_root => self.idle(out),
            "session.error" if is_root || self.session.is_none() => self.error(take("error"), out),
            "question.asked" => {
                self.open_dialogs.insert(event["id"].text().into());
                out.signal(Signal::Dialog(Some(event["questions"][0]["question"].text().into())));
            }
            "question.replied" | "question.rejected" => {
                self.open_dialogs.remove(event["requestID"].text());
                if self.open_dialogs.is_empty() {
                    out.signal(Signal::Dialog(None));
                }
            }
            _ => {}
        }
    }
}
