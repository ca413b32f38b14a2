//! Reads Codex's account of a turn.

use serde_json::Value;

use crate::adapters::{LenientJson, TurnEnd, status_in};
use crate::model::outcome::{FailureKind, Usage};

/// Of one model request. Codex counts cached tokens as input too, and reports no cost.
pub fn usage(last: &Value) -> Usage {
    let cached = last["cachedInputTokens"].as_u64();
    Usage {
        input_tokens: last["inputTokens"].as_u64().map(|input| input.saturating_sub(cached.unwrap_or(0))),
        output_tokens: last["outputTokens"].as_u64(),
        cache_read_tokens: cached,
        cost_usd: None,
    }
}

/// `None` while the turn is in progress.
pub fn end(turn: &Value) -> Option<TurnEnd> {
    let error = &turn["error"];
    Some(match turn["status"].text() {
        "inProgress" => return None,
        "completed" => TurnEnd::Answered,
        "interrupted" => TurnEnd::Interrupted,
        status => TurnEnd::Failed(kind(error).because(error["message"].as_str().unwrap_or(status))),
    })
}

pub fn answer(turn: &mut Value) -> Option<String> {
    let items = turn.get_mut("items")?.as_array_mut()?;
    items.iter_mut().rfind(|item| item["type"] == "agentMessage")?.take_text("/text")
}

fn kind(error: &Value) -> FailureKind {
    match &error["codexErrorInfo"] {
        info if info == "unauthorized" => FailureKind::Auth,
        info if info == "rateLimitExceeded" || info == "usageLimitExceeded" => FailureKind::RateLimit,
        info => {
            let status =
                info.as_object().and_then(|info| info.values().find_map(|detail| detail["httpStatusCode"].as_u64()));
            FailureKind::of_status(status.or_else(|| status_in(error["message"].text())))
        }
    }
}
