//! Adds up the token counts of the Messages API, which Claude passes on several times for each
//! request.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::model::outcome::Usage;

/// What the requests of one turn have used.
#[derive(Default)]
pub struct ClaudeMeter {
    /// Each request's usage, by the id of its reply.
    requests: BTreeMap<String, Usage>,
    /// The newest request of the main conversation.
    newest: String,
}

impl ClaudeMeter {
    /// Notes the counts in a message from the model, or in its beginning.
    pub fn note_message(&mut self, message: &Value, is_main: bool) {
        let Some(id) = message["id"].as_str().filter(|_| message["model"] != super::SYNTHETIC)
        else {
            return;
        };
        if is_main {
            self.newest = id.into();
        }
        self.note(id.into(), &message["usage"]);
    }

    /// Notes the counts that end the newest message's stream.
    pub fn note_final_counts(&mut self, counts: &Value) {
        self.note(self.newest.clone(), counts);
    }

    /// Returns the turn's usage so far.
    pub fn usage(&self) -> Usage {
        let all = self.requests.values().fold(Usage::default(), |all, request| all + *request);
        Usage { context_tokens: self.requests.get(&self.newest).and_then(context_tokens), ..all }
    }

    /// Merges a report on one request by keeping the higher counts, since reports do not come in
    /// order.
    fn note(&mut self, id: String, counts: &Value) {
        let known = self.requests.entry(id).or_default();
        let reported = usage(counts);
        known.input_tokens = known.input_tokens.max(reported.input_tokens);
        known.output_tokens = known.output_tokens.max(reported.output_tokens);
        known.cache_read_tokens = known.cache_read_tokens.max(reported.cache_read_tokens);
    }
}

/// Converts the API's counts. Tokens written to the cache count as input.
pub fn usage(counts: &Value) -> Usage {
    let written = counts["cache_creation_input_tokens"].as_u64().unwrap_or(0);
    Usage {
        input_tokens: counts["input_tokens"].as_u64().map(|input| input + written),
        output_tokens: counts["output_tokens"].as_u64(),
        cache_read_tokens: counts["cache_read_input_tokens"].as_u64(),
        ..Usage::default()
    }
}

/// Returns the size of the conversation after this one request.
pub fn context_tokens(request: &Usage) -> Option<u64> {
    Some(request.tokens()? + request.cache_read_tokens.unwrap_or(0))
}

/// Returns the difference between two readings of the session's total cost.
pub fn cost_between(before: Option<f64>, now: Option<f64>) -> Option<f64> {
    // The subtraction leaves noise in the last digits.
    let rounded = ((now? - before?) * 1e9).round() / 1e9;
    (rounded > 0.0).then_some(rounded)
}
