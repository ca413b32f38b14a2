//! Pieces the result of one prompt together from the stream of `claude -p`.

use std::time::SystemTime;

use serde_json::{Value, json};

use super::answer::ClaudeAnswer;
use super::denials::EditCalls;
use super::meter::{self, ClaudeMeter};
use super::{api_failure, non_blank, reset_in};
use crate::adapters::{Effects, LenientJson, Signal, Turn, TurnEnd, failures};
use crate::model::outcome::{FailureKind, Usage};

/// The ids of our two requests for the session's cost, which counts earlier processes too.
pub const COST_BEFORE: &str = "cost before";
const COST_NOW: &str = "cost now";

/// The turn that our prompt began, and those of steers that came too late for it.
#[derive(Default)]
pub struct HeadlessTurn {
    /// The name that Claude has for its model, once it has accepted the prompt.
    pub started_on: Option<String>,
    pub interrupted: bool,
    /// The ids of steers that no turn has taken yet. Claude gives them one after a failure too.
    pub waiting_steers: Vec<String>,
    error_class: String,
    resets_at: Option<SystemTime>,
    answer: ClaudeAnswer,
    edits: EditCalls,
    /// A running count of usage, for a turn that never gets its result.
    meter: ClaudeMeter,
    cost_before: Option<f64>,
    cost_now: Option<f64>,
    /// The usage according to the results, which leave nothing out.
    billed: Usage,
}

/// Builds a request for the session's cost. Of the two that tell it, this one needs no network.
pub fn ask_cost(id: &str) -> Value {
    json!({"type": "control_request", "request_id": id, "request": {"subtype": "get_session_cost"}})
}

impl HeadlessTurn {
    /// Handles any message but the first and the result.
    pub fn take(&mut self, message: &Value, out: &mut Effects) {
        let is_main = message["parent_tool_use_id"].is_null();
        self.edits.note_row(message);
        match (message["type"].text(), message["subtype"].text()) {
            ("system", "api_retry") => {
                let status = message["error_status"]
                    .as_u64()
                    .map(|status| format!(" {status}"))
                    .unwrap_or_default();
                out.signal(Signal::Retrying(Some(format!("{}{status}", message["error"].text()))));
            }
            ("command_lifecycle", _) if message["state"] != "queued" => {
                self.waiting_steers.retain(|uuid| message["command_uuid"] != uuid.as_str());
            }
            ("rate_limit_event", _) => self.resets_at = reset_in(&message["rate_limit_info"]),
            ("stream_event", _) if is_main => self.streamed(&message["event"], out),
            ("control_response", _) => self.cost_told(&message["response"], out),
            ("assistant", _) if is_main => {
                self.error_class = message["error"].text().into();
                self.answer.add_reply(&message["message"], out);
            }
            ("assistant", _) => {
                self.meter.note_message(&message["message"], false);
                out.signal(Signal::Retrying(None));
                self.request_ended(out);
            }
            ("user", _) if is_main && message["isSynthetic"] == true => {
                self.answer.add_note(&message["message"])
            }
            _ => {}
        }
    }

    /// Returns what the turns since the result before have cost.
    pub fn count_result(&mut self, result: &Value) -> f64 {
        let Some(models) = result["model_usage_since_last_result"].as_object() else { return 0.0 };
        let usage = models.values().map(model_usage).fold(Usage::default(), |all, one| all + one);
        self.billed += usage;
        let main = self
            .started_on
            .iter()
            .cloned()
            .chain(self.answer.model())
            .find_map(|name| models.get(&name));
        if let Some(counts) = main {
            self.billed.context_window = counts["contextWindow"].as_u64();
        }
        usage.cost_usd.unwrap_or(0.0)
    }

    /// Works out how the turn ended from a result. Returns `None` if a steer's turn follows.
    pub fn end_by(&self, result: &Value) -> Option<TurnEnd> {
        let errors =
            result["errors"].items().iter().map(LenientJson::text).collect::<Vec<_>>().join("\n");
        let message = result["result"].as_str().filter(|text| !text.is_empty()).unwrap_or(&errors);
        Some(match result["terminal_reason"].text() {
            reason if reason.starts_with("aborted") => TurnEnd::Interrupted,
            "budget_exhausted" => TurnEnd::Failed(FailureKind::Budget.because(&errors)),
            _ if !self.waiting_steers.is_empty() && !self.interrupted => return None,
            _ if result["is_error"] == false
                && result["num_turns"] == 0
                && self.answer.model().is_none() =>
            {
                let why = message.split("\nOriginal prompt:").next().unwrap_or_default().trim();
                TurnEnd::Failed(
                    FailureKind::Delivery
                        .because(format!("claude did not send the prompt to a model: {why}")),
                )
            }
            _ if result["is_error"] == false => self.edits.end_of_answered(),
            _ if self.started_on.is_none() => TurnEnd::Failed(FailureKind::Launch.because(message)),
            _ => {
                let failure =
                    api_failure(&self.error_class, result["api_error_status"].as_u64(), message);
                TurnEnd::Failed(failures::with_reset(failure, self.resets_at))
            }
        })
    }

    /// Returns the finished turn, given its last result.
    pub fn finish(self, end: TurnEnd, mut result: Value) -> Turn {
        let model = self.answer.model();
        let answer = self.answer.into_text().or_else(|| non_blank(result.take_text("/result")));
        let usage = Usage { context_tokens: self.meter.usage().context_tokens, ..self.billed };
        Turn { answer: answer.filter(|_| end == TurnEnd::Answered), end, model, usage }
    }

    fn streamed(&mut self, event: &Value, out: &mut Effects) {
        match event["type"].text() {
            "message_start" => {
                self.meter.note_message(&event["message"], true);
                self.answer.note_model(&event["message"]);
                out.signal(Signal::Retrying(None));
            }
            "message_delta" => self.meter.note_final_counts(&event["usage"]),
            "message_stop" => self.request_ended(out),
            _ => {}
        }
    }

    fn request_ended(&self, out: &mut Effects) {
        self.report_usage(out);
        out.send(ask_cost(COST_NOW));
    }

    fn cost_told(&mut self, reply: &Value, out: &mut Effects) {
        let cost = dollars_in(reply["response"]["text"].text());
        match reply["request_id"].text() {
            COST_BEFORE => self.cost_before = cost,
            COST_NOW => {
                self.cost_now = cost;
                self.report_usage(out);
            }
            _ => {}
        }
    }

    fn report_usage(&self, out: &mut Effects) {
        let cost_usd = meter::cost_between(self.cost_before, self.cost_now);
        out.signal(Signal::Used(Usage { cost_usd, ..self.meter.usage() }));
    }
}

/// Reads the amount from a summary that begins `Estimated cost: $0.0016`.
fn dollars_in(summary: &str) -> Option<f64> {
    let (_, amount) = summary.lines().next()?.split_once('$')?;
    amount.split_whitespace().next()?.parse().ok()
}

fn model_usage(counts: &Value) -> Usage {
    let written = counts["cacheCreationInputTokens"].as_u64().unwrap_or(0);
    Usage {
        input_tokens: counts["inputTokens"].as_u64().map(|input| input + written),
        output_tokens: counts["outputTokens"].as_u64(),
        cache_read_tokens: counts["cacheReadInputTokens"].as_u64(),
        cost_usd: counts["costUSD"].as_f64().filter(|cost| *cost > 0.0),
        ..Usage::default()
    }
}
