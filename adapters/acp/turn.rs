//! One of our turns, pieced together from an agent's updates.

use agent_client_protocol_schema::v1::{
    self as acp, ContentBlock, ContentChunk, ErrorCode, MessageId, PromptResponse, SessionUpdate,
    StopReason, ToolCallUpdate,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::errors;
use super::rpc::AcpReply;
use super::tools::ToolCalls;
use super::usage::AcpMeter;
use crate::adapters::{Effect, Effects, Signal, Turn, TurnEnd};
use crate::model::outcome::FailureKind;

/// A turn of ours that has not ended.
pub struct AcpTurn {
    pub calls: ToolCalls,
    pub meter: AcpMeter,
    pub is_cancelled: bool,
    /// Why a call was refused, until the agent has said or done something since.
    pub refusal: Option<String>,
    message: String,
    message_id: Option<MessageId>,
    answer: Option<String>,
    counts_each_request: bool,
    is_retrying: bool,
}

impl AcpTurn {
    /// Begins a turn in a session that has cost `session_cost` so far.
    pub fn new(session_cost: f64) -> Self {
        Self {
            calls: ToolCalls::default(),
            meter: AcpMeter::new(session_cost),
            is_cancelled: false,
            refusal: None,
            message: String::new(),
            message_id: None,
            answer: None,
            counts_each_request: false,
            is_retrying: false,
        }
    }

    /// Handles one update from the agent.
    pub fn update(&mut self, update: SessionUpdate, out: &mut Effects) {
        match update {
            SessionUpdate::AgentMessageChunk(chunk) => self.words(chunk, out),
            SessionUpdate::AgentThoughtChunk(chunk) => self.thought(&chunk, out),
            SessionUpdate::ToolCall(call) => self.call(call.into(), out),
            SessionUpdate::ToolCallUpdate(update) => self.call(update, out),
            SessionUpdate::UsageUpdate(update) => {
                self.meter.update(&update);
                out.signal(Signal::Used(self.meter.used));
            }
            _ => {}
        }
    }

    /// Ends the current message, which becomes the answer so far. Few agents mark where a message
    /// ends, so a new tool call ends it too.
    pub fn end_message(&mut self, out: &mut Effects) {
        let message = std::mem::take(&mut self.message);
        if !message.trim().is_empty() {
            out.signal(Signal::Said(message.clone()));
            self.answer = Some(message);
        }
    }

    /// Works out how the turn ended from the reply to its prompt.
    pub fn end_by(&mut self, reply: AcpReply, out: &mut Effects) -> TurnEnd {
        let result = match reply {
            Ok(result) => result,
            // Some agents report the request that they have aborted as an error.
            Err(error) if self.is_cancelled || error.code == ErrorCode::RequestCancelled => {
                return TurnEnd::Interrupted;
            }
            Err(error) => return TurnEnd::Failed(errors::failure(&error)),
        };
        self.end_message(out);
        let response = PromptResponse::deserialize(&result).ok();
        if let Some(tokens) = response.as_ref().and_then(|response| response.usage.as_ref())
            && !self.counts_each_request
        {
            self.meter.add(tokens);
        }
        let failed = |kind: FailureKind, why: &str| TurnEnd::Failed(kind.because(why));
        match response.map(|response| response.stop_reason) {
            // The protocol asks for `cancelled` here. From an agent that says otherwise, the answer
            // may be cut.
            _ if self.is_cancelled => TurnEnd::Interrupted,
            Some(StopReason::EndTurn) => TurnEnd::Answered,
            Some(StopReason::Cancelled) => TurnEnd::Interrupted,
            Some(StopReason::MaxTokens) => {
                failed(FailureKind::Api, "the model stopped at its token limit")
            }
            Some(StopReason::Refusal) => failed(FailureKind::Api, "the model refused to go on"),
            Some(StopReason::MaxTurnRequests) => {
                failed(FailureKind::Budget, "the agent stopped at its own limit on model requests")
            }
            _ => failed(
                FailureKind::Api,
                &format!("the agent stopped for an unknown reason: {}", result["stopReason"]),
            ),
        }
    }

    /// Returns the finished turn.
    pub fn finish(self, end: TurnEnd, model: Option<String>) -> Turn {
        let is_answered = end == TurnEnd::Answered;
        let has_replied = is_answered || self.meter.used != Default::default();
        Turn {
            end,
            answer: self.answer.filter(|_| is_answered),
            model: model.filter(|_| has_replied),
            usage: self.meter.used,
        }
    }

    fn words(&mut self, chunk: ContentChunk, out: &mut Effects) {
        if chunk.message_id.is_some() && chunk.message_id != self.message_id {
            self.end_message(out);
            self.message_id = chunk.message_id;
        }
        let extra = |name: &str| chunk.meta.as_ref().and_then(|meta| meta.get(name));
        // Gemini CLI starts a message again when its stream broke.
        if extra("reset") == Some(&Value::Bool(true)) {
            self.message.clear();
        }
        if let ContentBlock::Text(block) = &chunk.content
            && !block.text.is_empty()
        {
            self.message.push_str(&block.text);
            self.refusal = None;
            self.has_progressed(out);
        }
        // Qwen Code counts each request so.
        if let Some(tokens) = extra("usage").and_then(|usage| acp::Usage::deserialize(usage).ok()) {
            self.counts_each_request = true;
            self.meter.add(&tokens);
            self.meter.used.context_tokens = Some(tokens.total_tokens);
            out.signal(Signal::Used(self.meter.used));
        }
    }

    /// Looks for a retry in the model's thoughts, which is where Gemini CLI reports one.
    fn thought(&mut self, chunk: &ContentChunk, out: &mut Effects) {
        match &chunk.content {
            ContentBlock::Text(block) if block.text.starts_with("[Retry ") => {
                self.is_retrying = true;
                out.signal(Signal::Retrying(Some(block.text.clone())));
            }
            _ => self.has_progressed(out),
        }
    }

    fn call(&mut self, update: ToolCallUpdate, out: &mut Effects) {
        if self.calls.is_new(&update.tool_call_id) {
            self.end_message(out);
            self.has_progressed(out);
        }
        if let Some(call) = self.calls.updated(update) {
            out.push(Effect::Unasked(json!(call)));
        }
    }

    fn has_progressed(&mut self, out: &mut Effects) {
        if std::mem::take(&mut self.is_retrying) {
            out.signal(Signal::Retrying(None));
        }
    }
}

/// Returns whether this update shows that a model is at work.
pub fn shows_work(update: &SessionUpdate) -> bool {
    match update {
        SessionUpdate::AgentMessageChunk(chunk) | SessionUpdate::AgentThoughtChunk(chunk) => {
            !matches!(&chunk.content, ContentBlock::Text(block) if block.text.is_empty())
        }
        SessionUpdate::ToolCall(_) => true,
        _ => false,
    }
}
