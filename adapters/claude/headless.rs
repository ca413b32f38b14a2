//! `claude -p`, started anew for each turn, because its budget counts a whole process.

use serde_json::{Value, json};
use uuid::Uuid;

use super::{api_failure, launch};
use crate::adapters::{Effect, Effects, LenientJson, Route, Setup, Signal, Turn, TurnEnd, Wiring};
use crate::model::outcome::{FailureKind, Usage};

pub struct Headless {
    setup: Setup,
    phase: Phase,
    /// By the fix rounds of the current task, whose budget they share.
    spent_usd: f64,
}

enum Phase {
    Resting,
    Working(Box<Work>),
    /// The result is in, and the process has yet to exit.
    Leaving,
}

#[derive(Default)]
struct Work {
    accepted: bool,
    interrupted: bool,
    /// Steers that no turn has taken yet.
    steers: Vec<String>,
    error_class: String,
    so_far: Turn,
}

impl Headless {
    pub fn new(setup: Setup) -> Self {
        Self { setup, phase: Phase::Resting, spent_usd: 0.0 }
    }

    fn result(&mut self, mut result: Value, out: &mut Effects) {
        let Phase::Working(work) = &mut self.phase else { return };
        for counts in result["model_usage_since_last_result"].as_object().into_iter().flat_map(|models| models.values())
        {
            let written = counts["cacheCreationInputTokens"].as_u64().unwrap_or(0);
            let cost_usd = counts["costUSD"].as_f64().filter(|cost| *cost > 0.0);
            self.spent_usd += cost_usd.unwrap_or(0.0);
            work.so_far.usage += Usage {
                input_tokens: counts["inputTokens"].as_u64().map(|input| input + written),
                output_tokens: counts["outputTokens"].as_u64(),
                cache_read_tokens: counts["cacheReadInputTokens"].as_u64(),
                cost_usd,
            };
        }
        let text = result.take_text("/result");
        let errors = result["errors"].items().iter().map(LenientJson::text).collect::<Vec<_>>().join("\n");
        work.so_far.end = match result["terminal_reason"].text() {
            reason if reason.starts_with("aborted") => TurnEnd::Interrupted,
            "budget_exhausted" => TurnEnd::Failed(FailureKind::Budget.because(errors)),
            _ if result["is_error"] == false && !work.steers.is_empty() && !work.interrupted => return,
            _ if result["is_error"] == false => {
                work.so_far.answer = text;
                TurnEnd::Answered
            }
            _ if !work.accepted => TurnEnd::Failed(FailureKind::Launch.because(text.unwrap_or(errors))),
            _ => TurnEnd::Failed(api_failure(
                &work.error_class,
                result["api_error_status"].as_u64(),
                &text.unwrap_or(errors),
            )),
        };
        out.signal(Signal::Ended(std::mem::take(&mut work.so_far)));
        // A steer that is still waiting must not get a turn of its own.
        out.push(if work.steers.is_empty() { Effect::HangUp } else { Effect::Terminate });
        self.phase = Phase::Leaving;
    }
}

/// `client_composed` keeps a leading `/` from being a command, and `@` from attaching a file.
fn user_message(uuid: &str, text: &str) -> Value {
    json!({"type": "user", "uuid": uuid, "client_composed": true, "message": {"role": "user", "content": text}})
}

impl Route for Headless {
    fn start(&mut self, out: &mut Effects) {
        out.signal(Signal::Ready);
    }

    fn begin_task(&mut self) {
        self.spent_usd = 0.0;
    }

    fn submit(&mut self, prompt: String, out: &mut Effects) {
        let left_usd = self.setup.spec.limits.max_budget_usd.map(|budget| budget - self.spent_usd);
        if left_usd.is_some_and(|left| left <= 0.0) {
            out.signal(Signal::Ended(FailureKind::Budget.because("no budget is left for another round").into()));
            return out.signal(Signal::Ready);
        }
        let mut claude = launch::claude(&self.setup, Wiring::JsonLines, None);
        claude.args(["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]);
        claude.option_if("--max-budget-usd", left_usd.map(|left| left.to_string()));
        // Nothing could outlive the task anyway, and this way a sub-agent cannot end it early.
        claude.env.set("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
        self.phase = Phase::Working(Box::default());
        out.push(Effect::Start(claude));
        out.send(user_message(&Uuid::new_v4().to_string(), &prompt));
    }

    fn steer(&mut self, text: String, out: &mut Effects) {
        let Phase::Working(work) = &mut self.phase else { return out.signal(Signal::Steered(false)) };
        let uuid = Uuid::new_v4().to_string();
        out.send(user_message(&uuid, &text));
        work.steers.push(uuid);
        out.signal(Signal::Steered(true));
    }

    fn interrupt(&mut self, out: &mut Effects) {
        if let Phase::Working(work) = &mut self.phase {
            work.interrupted = true;
            out.send(
                json!({"type": "control_request", "request_id": "interrupt", "request": {"subtype": "interrupt"}}),
            );
        }
    }

    fn receive(&mut self, message: Value, out: &mut Effects) {
        let Phase::Working(work) = &mut self.phase else { return };
        match (message["type"].text(), message["subtype"].text()) {
            ("system", "init") if !std::mem::replace(&mut work.accepted, true) => {
                out.signal(Signal::Accepted);
                self.setup.conversation = message["session_id"].owned_text();
                out.signal(Signal::Conversation(message["session_id"].text().into()));
            }
            ("system", "api_retry") => {
                out.signal(Signal::Retrying(Some(format!("{} {}", message["error"].text(), message["error_status"]))));
            }
            ("command_lifecycle", _) if message["state"] != "queued" => {
                work.steers.retain(|uuid| message["command_uuid"] != uuid.as_str());
            }
            ("assistant", _) if message["parent_tool_use_id"].is_null() => {
                work.error_class = message["error"].text().into();
                if work.error_class.is_empty() {
                    work.so_far.model = message["message"]["model"].owned_text();
                    out.signal(Signal::Retrying(None));
                }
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
