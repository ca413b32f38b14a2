//! What a model's tokens cost, for a harness that reports only the tokens.

use std::collections::BTreeMap;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::outcome::Usage;

/// Prices by the model's name, as the harness reports it.
pub type Prices = BTreeMap<String, Price>;

/// One model's prices, in dollars for a million tokens.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    #[serde(deserialize_with = "dollars")]
    pub input: f64,
    #[serde(deserialize_with = "dollars")]
    pub cached_input: f64,
    #[serde(deserialize_with = "dollars")]
    pub output: f64,
}

impl Price {
    /// Returns what these tokens cost, unless their number is unknown.
    pub fn of(&self, usage: &Usage) -> Option<f64> {
        let cost = |tokens: Option<u64>, price: f64| tokens.unwrap_or(0) as f64 * price;
        let sum = cost(usage.input_tokens, self.input)
            + cost(usage.cache_read_tokens, self.cached_input)
            + cost(usage.output_tokens, self.output);
        usage.tokens().map(|_| sum / 1e6)
    }
}

fn dollars<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    Some(f64::deserialize(deserializer)?)
        .filter(|price| price.is_finite() && *price >= 0.0)
        .ok_or_else(|| {
            D::Error::custom("this is not a price; give the dollars that a million tokens cost")
        })
}
