//! `claude -p`, started anew for each turn, because its budget counts a whole process.

use serde_json::{Value, json};
use uuid::Uuid;

use super::answer::Answer;
use super::{api_failure, launch, non_blank};
use crate::adapters::{Effect, Effects, LenientJson, Route, Setup, Signal, Turn, TurnEnd, Wiring};
use crate::model::outcome::{FailureKind, Usage};

/// Drives one `claude -p` after another over its standard streams.
pub struct Headless {
    setup: Setup,
    phase: Phase,
    budget_usd: Option<f64>,
    /// By the fix rounds of the current task, whose budget they share.
    spent_usd: f64,
}

/// Where the present process stands.
enum Phase {
    Resting,
    Working(Box<Work>),
    /// The result is in, and the process has yet to exit.
    Leaving,
}

/// The turn that our prompt began, and those of steers that came too late for it.
#[derive(Default)]
struct Work {
    accepted: bool,
    interrupted: bool,
    /// The ids of steers that no turn has taken yet. Claude gives them one after a failure too.
    waiting_steers: Vec<String>,
    error_class: String,
    answer: Answer,
    model: Option<String>,
    usage: Usage,
}

impl Work {
    fn model_replied(&mut self, row: &Value, out: &mut Effects) {
        self.error_class = row["error"].text().into();
        if self.error_class.is_empty() {
            self.answer.add_reply(&row["message"]);
            self.model = row["message"]["model"].owned_text();
            out.signal(Signal::Retrying(None));
        }
    }

    /// `None` if a steer's turn follows.
    fn end_by(&self, result: &Value) -> Option<TurnEnd> {
        let errors = result["errors"].items().iter().map(LenientJson::text).collect::<Vec<_>>().join("\n");
        let message = result["result"].as_str().filter(|text| !text.is_empty()).unwrap_or(&errors);
        Some(match result["terminal_reason"].text() {
            reason if reason.starts_with("aborted") => TurnEnd::Interrupted,
            "budget_exhausted" => TurnEnd::Failed(FailureKind::Budget.because(&errors)),
            _ if !self.waiting_steers.is_empty() && !self.interrupted => return None,
            _ if result["is_error"] == false => TurnEnd::Answered,
            _ if !self.accepted => TurnEnd::Failed(FailureKind::Launch.because(message)),
            _ => TurnEnd::Failed(api_failure(&self.error_class, result["api_error_status"].as_u64(), message)),
        })
    }

    fn finish(self, end: TurnEnd, mut result: Value) -> Turn {
        let answer = self.answer.into_text().or_else(|| non_blank(result.take_text("/result")));
        Turn { answer: answer.filter(|_| end == TurnEnd::Answered), end, model: self.model, usage: self.usage }
    }
}

impl Headless {
    pub fn new(setup: Setup) -> Self {
        Self { setup, phase: Phase::Resting, budget_usd: None, spent_usd: 0.0 }
    }

    fn result(&mut self, result: Value, out: &mut Effects) {
        let Phase::Working(work) = &mut self.phase else { return };
        let usage = usage_in(&result);
        self.spent_usd += usage.cost_usd.unwrap_or(0.0);
        work.usage += usage;
        let Some(end) = work.end_by(&result) else { return };
        let work = std::mem::take(work);
        self.phase = Phase::Leaving;
        // A steer that is still waiting must not get a turn of its own.
        out.push(if work.waiting_steers.is_empty() { Effect::HangUp } else { Effect::Terminate });
        out.signal(Signal::Ended(work.finish(end, result)));
    }
}

/// Since the result before, over all models.
fn usage_in(result: &Value) -> Usage {
    let mut usage = Usage::default();
    let Some(models) = result["model_usage_since_last_result"].as_object() else { return usage };
    for counts in models.values() {
        let written = counts["cacheCreationInputTokens"].as_u64().unwrap_or(0);
        usage += Usage {
            input_tokens: counts["inputTokens"].as_u64().map(|input| input + written),
            output_tokens: counts["outputTokens"].as_u64(),
            cache_read_tokens: counts["cacheReadInputTokens"].as_u64(),
            cost_usd: counts["costUSD"].as_f64().filter(|cost| *cost > 0.0),
            ..Usage::default()
        };
    }
    usage
}

/// `client_composed` keeps a leading `/` from being a command, and `@` from attaching a file.
fn user_message(uuid: &str, text: &str) -> Value {
    json!({"type": "user", "uuid": uuid, "client_composed": true, "message": {"role": "user", "content": text}})
}

impl Route for Headless {
    fn start(&mut self, out: &mut Effects) {
        out.signal(Signal::Ready);
    }

    fn begin_task(&mut self, budget_usd: Option<f64>) {
        self.budget_usd = budget_usd;
        self.spent_usd = 0.0;
    }

    fn submit(&mut self, prompt: String, out: &mut Effects) {
        let left_usd = self.budget_usd.map(|budget| budget - self.spent_usd);
        if left_usd.is_some_and(|left| left <= 0.0) {
            out.signal(Signal::Ended(FailureKind::Budget.because("no budget is left for another round").into()));
            return out.signal(Signal::Ready);
        }
        let mut claude = launch::claude(&self.setup, Wiring::JsonLines, None);
        claude.args(["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]);
        claude.option_if("--max-budget-usd", left_usd.map(|left| left.to_string()));
        self.phase = Phase::Working(Box::default());
        out.push(Effect::Start(claude));
        out.send(user_message(&Uuid::new_v4().to_string(), &prompt));
    }

    fn steer(&mut self, text: String, out: &mut Effects) {
        let Phase::Working(work) = &mut self.phase else { return out.signal(Signal::Steered(false)) };
        let uuid = Uuid::new_v4().to_string();
        out.send(user_message(&uuid, &text));
        work.waiting_steers.push(uuid);
        out.signal(Signal::Steered(true));
    }

    fn interrupt(&mut self, out: &mut Effects) {
        if let Phase::Working(work) = &mut self.phase {
            work.interrupted = true;
            let request = json!({"subtype": "interrupt", "cancel_queued": true});
            out.send(json!({"type": "control_request", "request_id": "interrupt", "request": request}));
        }
    }

    fn receive(&mut self, message: Value, out: &mut Effects) {
        let Phase::Working(work) = &mut self.phase else { return };
        match (message["type"].text(), message["subtype"].text()) {
            ("system", "init") if !work.accepted => {
                work.accepted = true;
                out.signal(Signal::Accepted);
                self.setup.conversation = message["session_id"].owned_text();
                out.signal(Signal::Conversation(message["session_id"].text().into()));
            }
            ("system", "api_retry") => {
                out.signal(Signal::Retrying(Some(format!("{} {}", message["error"].text(), message["error_status"]))));
            }
            ("command_lifecycle", _) if message["state"] != "queued" => {
                work.waiting_steers.retain(|uuid| message["command_uuid"] != uuid.as_str());
            }
            ("assistant", _) if message["parent_tool_use_id"].is_null() => work.model_replied(&message, out),
            ("user", _) if message["parent_tool_use_id"].is_null() && message["isSynthetic"] == true => {
                work.answer.add_note(&message["message"]);
            }
            ("result", _) => self.result(message, out),
            _ => {}
        }
    }

    fn expects_exit(&mut self, out: &mut Effects) -> bool {
        let expected = matches!(self.phase, Phase::Leaving);
        if expected {
            self.phase = Phase::Resting;
            out.signal(Signal::Ready);
        }
        expected
    }
}
