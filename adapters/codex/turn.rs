//! Follows one of our turns. A turn is ours by the id that `turn/start` returns. It is over when it
//! has completed, and so have its sub-agents.

use std::time::SystemTime;

use serde_json::{Value, json};

use super::answer::CodexAnswer;
use super::background::Background;
use super::{report, rpc};
use crate::adapters::{Effects, LenientJson, Signal, Turn, TurnEnd, failures};
use crate::model::outcome::{Failure, Usage};
use crate::model::price::Prices;

/// A turn that Codex has accepted from us, with all that it sets going.
#[derive(Default)]
pub struct CodexTurn {
    thread: String,
    id: String,
    /// The id with which Codex marks the turns of its sub-agents.
    root_id: String,
    /// Whether Codex has begun the turn. It refuses an interrupt until then.
    has_begun: bool,
    interrupt_once_begun: bool,
    /// How the turn itself ended, whatever its sub-agents are doing.
    end: Option<TurnEnd>,
    /// The failure, if a hook blocked the prompt. Codex reports such a turn as completed.
    blocked_prompt: Option<Failure>,
    answer: CodexAnswer,
    /// The model that it began on. Sub-agents are taken to run on it too.
    model: Option<String>,
    rerouted_to: Option<String>,
    prices: Prices,
    usage: Usage,
    resets_at: Option<SystemTime>,
    background: Background,
}

impl CodexTurn {
    /// Our own notification: a thread's newest turn, as it stood when we subscribed.
    pub const SO_FAR: &str = "turn/soFar";

    /// Begins a turn from Codex's reply to `turn/start`.
    pub fn new(thread: String, accepted: &Value, model: Option<String>, prices: Prices) -> Self {
        let id = accepted["id"].text().to_owned();
        let root_id = accepted["rootTurnId"].owned_text().unwrap_or_else(|| id.clone());
        Self { thread, id, root_id, model, prices, ..Self::default() }
    }

    /// Returns the id with which Codex marks the turns of its sub-agents.
    pub fn root_id(&self) -> &str {
        &self.root_id
    }

    /// Returns whether Codex has begun the turn.
    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// Adds text to the running turn.
    pub fn steer(&self, text: &str, out: &mut Effects) {
        let params = json!({
            "threadId": self.thread, "expectedTurnId": self.id, "input": rpc::text_input(text),
        });
        out.send(rpc::request("steer", "turn/steer", params));
    }

    /// Interrupts the turn, as soon as Codex has begun it.
    pub fn interrupt(&mut self, out: &mut Effects) {
        match self.end {
            Some(TurnEnd::Answered) => self.end = Some(TurnEnd::Interrupted),
            Some(_) => {}
            None if self.has_begun => out.send(rpc::interrupt(&self.thread, &self.id)),
            None => self.interrupt_once_begun = true,
        }
    }

    /// Handles a notification about any thread.
    pub fn notification(&mut self, method: &str, mut params: Value, out: &mut Effects) {
        let thread = params["threadId"].text().to_owned();
        let is_ours = thread == self.thread && params["turnId"] == self.id.as_str();
        match method {
            Self::SO_FAR if params["turn"]["id"] == self.id.as_str() => {
                self.catch_up(&params["turn"], out)
            }
            "turn/started" => self.turn_started(&thread, &params["turn"]),
            "turn/completed" if params["turn"]["id"] == self.id.as_str() => {
                self.completed(&params["turn"], out)
            }
            "turn/completed" => self.background.mark_idle(&thread),
            "thread/status/changed"
                if matches!(params["status"]["type"].text(), "notLoaded" | "systemError") =>
            {
                self.background.mark_idle(&thread);
            }
            "item/started" | "item/completed"
                if !is_ours && self.background.has_sub_agent(&thread) =>
            {
                self.background.note_item(&thread, &params["item"]);
            }
            "item/started" if is_ours => {
                self.background.note_item(&thread, &params["item"]);
                self.answer.item_started(&params["item"]);
                if matches!(params["item"]["type"].text(), "agentMessage" | "reasoning") {
                    out.signal(Signal::Retrying(None));
                }
            }
            "item/completed" if is_ours => {
                self.begin(out);
                self.background.note_item(&thread, &params["item"]);
                let words = self
                    .answer
                    .item_completed(params.get_mut("item").map(Value::take).unwrap_or_default());
                if let Some(words) = words {
                    out.signal(Signal::Said(words.into()));
                }
            }
            // By the turn's id, because a resume repeats the usage of an earlier one.
            "thread/tokenUsage/updated" if is_ours => {
                self.answer.end_of_message();
                self.count(report::usage(&params["tokenUsage"]), out);
                out.signal(Signal::Retrying(None));
            }
            "thread/tokenUsage/updated" if self.background.has_sub_agent(&thread) => {
                let usage = report::usage(&params["tokenUsage"]);
                self.count(Usage { context_tokens: None, context_window: None, ..usage }, out);
            }
            "account/rateLimits/updated" => self.resets_at = report::reset(&params["rateLimits"]),
            "error" if is_ours && params["willRetry"] == true => {
                self.answer.end_of_message();
                out.signal(Signal::Retrying(report::reason_for_retry(&params["error"])));
            }
            "hook/completed" if is_ours && self.blocked_prompt.is_none() => {
                self.blocked_prompt = report::blocked_prompt(&params["run"]);
            }
            "model/rerouted" if is_ours => self.rerouted_to = params["toModel"].owned_text(),
            _ => {}
        }
    }

    /// Notes that one terminated command is gone.
    pub fn termination_answered(&mut self) {
        self.background.termination_answered();
    }

    /// Stops what must not outlive the turn, and says whether all of it is over.
    pub fn wind_down(&mut self, has_contract: bool, out: &mut Effects) -> bool {
        let Some(end) = &self.end else { return false };
        let is_answered = *end == TurnEnd::Answered;
        if !is_answered {
            self.background.interrupt_sub_agents(out);
        }
        if self.background.has_busy_sub_agent() {
            return false;
        }
        // A command wakes no model, so a server that a task has started may stay up for the next.
        if has_contract || !is_answered {
            self.background.terminate_commands(out);
        }
        !self.background.is_terminating()
    }

    /// Returns the finished turn. `model` is the thread's.
    pub fn finish(self, model: Option<String>) -> Turn {
        let model_replied = !self.answer.is_empty() || self.usage.tokens().is_some();
        let end = match self.end.unwrap_or_default() {
            TurnEnd::Answered if !model_replied => {
                self.blocked_prompt.map_or(TurnEnd::Answered, TurnEnd::Failed)
            }
            TurnEnd::Failed(failure) => {
                TurnEnd::Failed(failures::with_reset(failure, self.resets_at))
            }
            end => end,
        };
        let model = self.rerouted_to.or(model).filter(|_| model_replied);
        let answer = self.answer.into_text().filter(|_| end == TurnEnd::Answered);
        Turn { end, answer, model, usage: self.usage }
    }

    fn count(&mut self, usage: Usage, out: &mut Effects) {
        let price = self
            .rerouted_to
            .as_ref()
            .or(self.model.as_ref())
            .and_then(|model| self.prices.get(model));
        self.usage += Usage { cost_usd: price.and_then(|price| price.of(&usage)), ..usage };
        out.signal(Signal::Used(self.usage));
    }

    fn turn_started(&mut self, thread: &str, turn: &Value) {
        let is_offspring =
            turn["rootTurnId"] == self.root_id.as_str() || self.background.has_sub_agent(thread);
        if is_offspring && turn["id"] != self.id.as_str() {
            self.background.turn_started(thread, turn["id"].text());
        }
    }

    fn catch_up(&mut self, turn: &Value, out: &mut Effects) {
        self.answer = CodexAnswer::of_items(turn["items"].items());
        for item in turn["items"].items() {
            self.background.note_item(&self.thread, item);
        }
        self.completed(turn, out);
    }

    fn begin(&mut self, out: &mut Effects) {
        self.has_begun = true;
        if std::mem::take(&mut self.interrupt_once_begun) {
            self.interrupt(out);
        }
    }

    fn completed(&mut self, turn: &Value, out: &mut Effects) {
        if self.end.is_none() {
            self.end = report::end(turn);
        }
        if self.answer.is_empty() {
            self.answer = CodexAnswer::of_items(turn["items"].items());
        }
        if self.end.is_some() || !turn["items"].items().is_empty() {
            self.begin(out);
        }
    }
}
