//! What a turn has used, from the three places in which agents say so.

use agent_client_protocol_schema::v1::{self as acp, UsageUpdate};

use crate::model::outcome::Usage;

/// Adds up one turn.
pub struct AcpMeter {
    pub used: Usage,
    /// What the session has cost in all, which is how agents give it.
    pub session_cost: f64,
}

impl AcpMeter {
    /// Begins counting in a session that has cost `session_cost` so far.
    pub fn new(session_cost: f64) -> Self {
        Self { used: Usage::default(), session_cost }
    }

    /// Adds a usage update, which gives the session's total cost.
    pub fn update(&mut self, update: &UsageUpdate) {
        let total = update.cost.as_ref().filter(|cost| cost.currency == "USD" && cost.amount > 0.0);
        let cost_usd = total.map(|cost| {
            let before = std::mem::replace(&mut self.session_cost, cost.amount);
            // An agent that was started again may count from nothing.
            if cost.amount < before { cost.amount } else { cost.amount - before }
        });
        let context_window = Some(update.size).filter(|size| *size > 0);
        self.used += Usage {
            cost_usd,
            context_tokens: Some(update.used),
            context_window,
            ..Usage::default()
        };
    }

    /// Adds the tokens of a whole prompt, or from Qwen Code those of one request.
    pub fn add(&mut self, tokens: &acp::Usage) {
        let includes_cache =
            tokens.total_tokens <= tokens.input_tokens.saturating_add(tokens.output_tokens);
        let input = if includes_cache {
            tokens.input_tokens.saturating_sub(tokens.cached_read_tokens.unwrap_or(0))
        } else {
            tokens.input_tokens.saturating_add(tokens.cached_write_tokens.unwrap_or(0))
        };
        self.used += Usage {
            input_tokens: Some(input),
            output_tokens: Some(tokens.output_tokens),
            cache_read_tokens: tokens.cached_read_tokens,
            ..Usage::default()
        };
    }
}
