//! The TUI, through our mod. A turn is ours from the `turn.start` with our text to its `turn.complete`, and so are
//! the turns that its background sub-agents and our steers lead to.

use std::time::Duration;

use serde_json::{Value, json};

use super::{api_failure, as_plain_text, is_sub_agents_return, launch, usage};
use crate::adapters::{Effect, Effects, LenientJson, Observation, Route, Setup, Signal, Turn, TurnEnd, Wiring};
use crate::model::outcome::{Failure, FailureKind};

/// An error's text comes in an event of its own, before or after the end of the turn.
const ERROR_TEXT_WITHIN: Duration = Duration::from_secs(2);
const AFTER_ESCAPE: &str =
    "a person pressed Esc in its pane, and Claude takes no prompt from us until they send one there";

pub struct Mod {
    pub setup: Setup,
    submitted: Option<String>,
    /// The main conversation's turn, whoever's it is.
    running: Option<String>,
    work: Option<Work>,
}

/// Our task's turns so far.
#[derive(Default)]
struct Work {
    /// `None` between two turns of ours.
    turn: Option<String>,
    /// The session's cost when that turn began.
    cost_before: Option<f64>,
    awaits_sub_agent: bool,
    /// Steers that no turn has taken yet.
    steers: u32,
    awaits_error_text: bool,
    failure: Option<Failure>,
    so_far: Turn,
}

fn is_running_sub_agent(agent: &Value) -> bool {
    agent["kind"] == "local_agent" && agent["taskStatus"] == "running"
}

impl Mod {
    pub fn new(setup: Setup) -> Self {
        Self { setup, submitted: None, running: None, work: None }
    }

    fn turn_started(&mut self, event: &Value, out: &mut Effects) {
        let text = event["text"].text();
        self.running = event["turnId"].owned_text();
        if self.submitted.as_ref().is_some_and(|prompt| text.contains(prompt.trim())) {
            self.accept(out);
        } else if let Some(work) = self.work.as_mut().filter(|work| work.steers > 0 || is_sub_agents_return(text)) {
            work.turn = self.running.clone();
        } else if self.work.is_none() {
            out.signal(Signal::Occupied);
        }
        out.signal(Signal::Conversation(event["session"].text().into()));
    }

    fn accept(&mut self, out: &mut Effects) {
        if self.running.is_some() && self.submitted.take().is_some() {
            self.work = Some(Work { turn: self.running.clone(), ..Work::default() });
            out.signal(Signal::Accepted);
        }
    }

    fn dropped(&mut self, reason: &str, out: &mut Effects) {
        if self.submitted.take().is_none() {
            return;
        }
        if reason.contains("was stopped") {
            out.signal(Signal::Returned);
            out.signal(Signal::Paused(AFTER_ESCAPE.into()));
        } else {
            out.signal(Signal::Ended(
                FailureKind::Delivery.because(format!("claude dropped the prompt: {reason}")).into(),
            ));
            out.signal(Signal::Ready);
        }
    }

    fn turn_completed(&mut self, mut event: Value, out: &mut Effects) {
        let is_main = event["agentId"].is_null();
        if is_main {
            self.running = None;
        }
        let Some(work) = &mut self.work else {
            return if is_main {
                out.signal(Signal::Ready)
            };
        };
        if !is_main {
            work.so_far.usage += usage(&event["usage"]);
            return;
        }
        if work.turn.take_if(|ours| event["turnId"] == ours.as_str()).is_some() {
            work.so_far.usage += usage(&event["usage"]);
            let cost =
                event["cost"].as_f64().zip(work.cost_before).map(|(now, before)| ((now - before) * 1e9).round() / 1e9);
            work.so_far.usage.cost_usd = cost.filter(|cost| *cost > 0.0);
            work.so_far.model = event["usage"]["model"].owned_text().or(work.so_far.model.take());
            work.so_far.answer = event.take_text("/answer");
            work.awaits_sub_agent = event["agents"].items().iter().any(is_running_sub_agent);
            work.so_far.end = match event["reason"].text() {
                // Esc on a permission dialog reads as an empty answer, but the last message is then not the model's.
                "answer" if work.so_far.answer.is_some() || event["last"][0]["role"] == "assistant" => {
                    TurnEnd::Answered
                }
                "answer" | "aborted" => TurnEnd::Interrupted,
                reason => TurnEnd::Failed(FailureKind::Api.because(format!("the turn ended in {reason}"))),
            };
            if event["reason"] == "error" && work.failure.is_none() {
                work.awaits_error_text = true;
                return out.push(Effect::Alarm(ERROR_TEXT_WITHIN));
            }
        }
        if work.so_far.end != TurnEnd::Answered || !work.awaits_sub_agent && work.steers == 0 {
            self.end(out);
        }
    }

    fn end(&mut self, out: &mut Effects) {
        let Some(Work { mut so_far, failure, .. }) = self.work.take() else { return };
        if let (TurnEnd::Failed(_), Some(failure)) = (&so_far.end, failure) {
            (so_far.end, so_far.answer) = (TurnEnd::Failed(failure), None);
        }
        out.signal(Signal::Ended(so_far));
        out.signal(if self.running.is_some() { Signal::Occupied } else { Signal::Ready });
    }

    fn state_changed(&mut self, event: &Value, out: &mut Effects) {
        let status = event["status"].text();
        out.signal(Signal::Dialog(
            (status == "waiting").then(|| format!("claude is waiting: {}", event["waitingFor"].text())),
        ));
        if self.work.is_none() {
            out.signal(if status == "idle" { Signal::Ready } else { Signal::Occupied });
        }
    }
}

impl Route for Mod {
    fn start(&mut self, out: &mut Effects) {
        out.push(Effect::Start(launch::claude(&self.setup, Wiring::Terminal, Some("mod"))));
    }

    fn submit(&mut self, prompt: String, out: &mut Effects) {
        let text = as_plain_text(prompt, &['/']);
        out.send(json!({"op": "submit", "text": text}));
        self.submitted = Some(text);
    }

    fn steer(&mut self, text: String, out: &mut Effects) {
        if let Some(work) = &mut self.work {
            work.steers += 1;
            out.send(json!({"op": "steer", "text": as_plain_text(text, &['/'])}));
        }
        out.signal(Signal::Steered(self.work.is_some()));
    }

    /// Never by Esc, after which Claude would take no more prompts from us.
    fn interrupt(&mut self, out: &mut Effects) {
        match &mut self.work {
            Some(Work { turn: Some(turn), .. }) => out.send(json!({"op": "interrupt", "turnId": turn})),
            Some(work) => {
                work.so_far.end = TurnEnd::Interrupted;
                self.end(out);
            }
            None => {}
        }
    }

    fn receive(&mut self, event: Value, out: &mut Effects) {
        match (event["type"].text(), &mut self.work) {
            ("session.start", None) => out.signal(Signal::Ready),
            ("session.state", _) => self.state_changed(&event, out),
            ("turn.start", _) if event["agentId"].is_null() => {
                self.turn_started(&event, out);
                if let Some(work) = &mut self.work {
                    work.cost_before = work.cost_before.or(event["cost"].as_f64());
                }
            }
            ("turn.complete", _) => self.turn_completed(event, out),
            ("submit", _) => match event["drop"].as_str() {
                Some(reason) => self.dropped(reason, out),
                // Another plugin has rewritten our text, and its turn has just begun.
                None => self.accept(out),
            },
            ("steer", Some(work)) => {
                work.steers = work.steers.saturating_sub(1);
                if work.turn.is_none() && work.steers == 0 && !work.awaits_sub_agent && event["drop"].is_string() {
                    self.end(out);
                }
            }
            ("StopFailure", Some(work)) => {
                work.failure = Some(api_failure(event["error"].text(), None, event["last_assistant_message"].text()));
                if work.awaits_error_text {
                    self.end(out);
                }
            }
            // `/clear` or `/resume`, which also lifts the pause after an Esc.
            ("SessionStart", work) if event["source"] != "compact" && event["source"] != "startup" => {
                work.iter_mut().for_each(|work| work.so_far.end = TurnEnd::Interrupted);
                self.running = None;
                self.end(out);
                out.signal(Signal::Ready);
            }
            _ => {}
        }
    }

    fn observe(&mut self, observation: Observation, out: &mut Effects) {
        if observation == Observation::Alarm && self.work.as_ref().is_some_and(|work| work.awaits_error_text) {
            self.end(out);
        }
    }
}
