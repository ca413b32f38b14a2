//! The route that drives the TUI through our mod. A turn is ours from the `turn.start` with our
//! text to its `turn.complete`, and so are the turns that our steers lead to.

use serde_json::{Value, json};

use super::mod_work::ModTurn;
use super::transcript::{self, Transcript};
use super::{as_plain_text, launch};
use crate::adapters::model_choice::ModelChoice;
use crate::adapters::{
    Effect, Effects, HarnessObservation, LenientJson, Route, Setup, Signal, Wiring,
};
use crate::model::outcome::FailureKind;

const AFTER_ESCAPE: &str = "a person pressed Esc in its pane, and Claude takes no further task \
                            until they send a prompt there";

/// Drives the TUI through the events and commands of our mod.
pub struct Mod {
    setup: Setup,
    models: ModelChoice,
    submitted: Option<String>,
    /// The id of the main conversation's running turn, whoever began it.
    running: Option<String>,
    /// The session's cost when that turn began.
    cost_usd: Option<f64>,
    work: Option<ModTurn>,
    /// The transcript from the newest prompt on, whoever sent that.
    transcript: Transcript,
}

impl Mod {
    /// Makes the route.
    pub fn new(setup: Setup) -> Self {
        Self {
            models: ModelChoice::new(&setup),
            setup,
            submitted: None,
            running: None,
            cost_usd: None,
            work: None,
            transcript: Transcript::default(),
        }
    }

    fn turn_started(&mut self, event: &Value, out: &mut Effects) {
        self.running = event["turnId"].owned_text();
        self.cost_usd = event["cost"].as_f64();
        self.models.harness_has(event["model"].owned_text());
        if self
            .submitted
            .as_ref()
            .is_some_and(|prompt| event["text"].text().contains(prompt.trim()))
        {
            self.accept(out);
        } else if let Some(work) = &mut self.work {
            work.turn_started(event["turnId"].text(), out);
        } else {
            out.signal(Signal::Occupied);
        }
        out.signal(Signal::Conversation(event["session"].text().into()));
    }

    fn accept(&mut self, out: &mut Effects) {
        let (Some(turn), Some(_)) = (&self.running, &self.submitted) else { return };
        self.work = Some(ModTurn::new(turn.clone(), self.cost_usd));
        self.submitted = None;
        out.signal(Signal::Accepted);
    }

    fn dropped(&mut self, reason: &str, out: &mut Effects) {
        if self.submitted.take().is_none() {
            return;
        }
        if reason.contains("was stopped") {
            out.signal(Signal::Returned);
            out.signal(Signal::Paused(AFTER_ESCAPE.into()));
        } else {
            let failure =
                FailureKind::Delivery.because(format!("claude dropped the prompt: {reason}"));
            out.signal(Signal::Ended(failure.into()));
            out.signal(Signal::Ready);
        }
    }

    fn turn_completed(&mut self, event: &Value, out: &mut Effects) {
        self.running = None;
        let Some(work) = &mut self.work else { return out.signal(Signal::Ready) };
        work.turn_completed(event);
    }

    fn end_if_over(&mut self, out: &mut Effects) {
        if let Some(work) = self.work.as_mut().filter(|work| work.awaits_details()) {
            work.look_for_details(&mut self.transcript);
            out.push(Effect::Alarm(transcript::BATCH));
        }
        let Some(work) = self.work.take_if(|work| work.is_over()) else { return };
        let turn = work.finish();
        self.models.turn_ended(&turn, out);
        if self.models.fallback().is_some() {
            out.send(json!({"op": "model", "model": null}));
        }
        out.signal(Signal::Ended(turn));
        out.signal(if self.running.is_some() { Signal::Occupied } else { Signal::Ready });
    }

    /// Handles `/clear` or `/resume`, which also lifts the pause after an Esc.
    fn conversation_replaced(&mut self, out: &mut Effects) {
        self.running = None;
        match &mut self.work {
            Some(work) => work.abandon(),
            None => out.signal(Signal::Ready),
        }
    }

    fn state_changed(&mut self, event: &Value, out: &mut Effects) {
        let status = event["status"].text();
        let dialog = (status == "waiting")
            .then(|| format!("claude is waiting: {}", event["waitingFor"].text()));
        out.signal(Signal::Dialog(dialog));
        if self.work.is_none() {
            out.signal(if status == "idle" { Signal::Ready } else { Signal::Occupied });
        }
    }
}

impl Route for Mod {
    fn start(&mut self, out: &mut Effects) {
        out.push(Effect::Start(launch::claude(
            &self.setup,
            Wiring::Terminal,
            Some("mod"),
            self.models.wanted(),
        )));
    }

    fn use_model(&mut self, model: Option<String>, out: &mut Effects) {
        self.models.choose(model, out);
    }

    fn submit(&mut self, prompt: String, out: &mut Effects) {
        let text = as_plain_text(prompt, &['/']);
        // The mod names it in each request. `/model` would write it into the user's settings.
        if let Some(model) = self.models.fallback() {
            out.send(json!({"op": "model", "model": model}));
        }
        out.send(json!({"op": "submit", "text": text}));
        self.submitted = Some(text);
    }

    fn steer(&mut self, text: String, out: &mut Effects) {
        if let Some(work) = &mut self.work {
            work.steer(&as_plain_text(text, &['/']), out);
        }
        out.signal(Signal::Steered(self.work.is_some()));
    }

    fn interrupt(&mut self, out: &mut Effects) {
        if let Some(work) = &mut self.work {
            work.interrupt(out);
        }
        self.end_if_over(out);
    }

    fn receive(&mut self, event: Value, out: &mut Effects) {
        let is_main = event["agentId"].is_null() && event["agent_id"].is_null();
        match (event["hook_event_name"].as_str().unwrap_or(event["type"].text()), &mut self.work) {
            ("UserPromptSubmit", _) if is_main && !self.transcript.is_of(&event) => {
                self.transcript = Transcript::from_prompt(&event)
            }
            ("session.start", None) => out.signal(Signal::Ready),
            ("session.state", _) => self.state_changed(&event, out),
            ("turn.start", _) if is_main => self.turn_started(&event, out),
            ("row", Some(work)) => work.row_added(&event, out),
            ("tool-result", Some(work)) => work.tool_returned(&event),
            ("turn.complete", _) if is_main => self.turn_completed(&event, out),
            ("step", Some(work)) => work.request_ended(&event, out),
            ("retrying", Some(_)) => {
                out.signal(Signal::Retrying(Some("a request to the model failed".into())))
            }
            ("answering", Some(_)) => out.signal(Signal::Retrying(None)),
            ("submit", _) => match event["drop"].as_str() {
                Some(reason) => self.dropped(reason, out),
                // Another plugin has rewritten our text, and its turn has just begun.
                None => self.accept(out),
            },
            ("steer", Some(work)) => work.steer_answered(event["drop"].is_null()),
            ("StopFailure", Some(work)) if is_main => work.error_explained(&event),
            ("SessionStart", _) if !matches!(event["source"].text(), "compact" | "startup") => {
                self.conversation_replaced(out);
            }
            _ => {}
        }
        self.end_if_over(out);
    }

    fn observe(&mut self, observation: HarnessObservation, out: &mut Effects) {
        if let (HarnessObservation::Alarm, Some(work)) = (observation, &mut self.work) {
            work.count_look();
            self.end_if_over(out);
        }
    }
}
