//! Adds up the token counts of the Messages API, which Claude passes on several times for each
//! request.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::model::outcome::Usage;

/// What the requests of one turn have used.
#[derive(Default)]
pub struct ClaudeMeter {
    /// By the id of the reply.
    requests: BTreeMap<String, Usage>,
    /// The newest request of the main conversation.
    newest: String,
}

impl ClaudeMeter {
    /// Takes in a message of the model's, or its beginning.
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

    /// Takes in the counts that end the newest message's stream.
    pub fn note_final_counts(&mut self, counts: &Value) {
        self.note(self.newest.clone(), counts);
    }

    pub fn usage(&self) -> Usage {
        let all = self.requests.values().fold(Usage::default(), |all, request| all + *request);
        Usage { context_tokens: self.requests.get(&self.newest).and_then(context_tokens), ..all }
    }

    /// A count only grows, and the reports are not in order.
    fn note(&mut self, id: String, counts: &Value) {
        let known = self.requests.entry(id).or_default();
        let reported = usage(counts);
        known.input_tokens = known.input_tokens.max(reported.input_tokens);
        known.output_tokens = known.output_tokens.max(reported.output_tokens);
        known.cache_read_tokens = known.cache_read_tokens.max(reported.cache_read_tokens);
    }
}

pub fn usage(counts: &Value) -> Usage {
    let written = counts["cache_creation_input_tokens"].as_u64().unwrap_or(0);
    Usage {
        input_tokens: counts["input_tokens"].as_u64().map(|input| input + written),
        output_tokens: counts["output_tokens"].as_u64(),
        cache_read_tokens: counts["cache_read_input_tokens"].as_u64(),
        ..Usage::default()
    }
}

/// What the conversation holds after this one request.
pub fn context_tokens(request: &Usage) -> Option<u64> {
    Some(request.tokens()? + request.cache_read_tokens.unwrap_or(0))
}

/// From two readings of the session's total.
pub fn cost_between(before: Option<f64>, now: Option<f64>) -> Option<f64> {
    // The subtraction leaves noise in the last digits.
    let rounded = ((now? - before?) * 1e9).round() / 1e9;
    (rounded > 0.0).then_some(rounded)
}
