//! Joins our instructions with the user's, since Codex has only one setting for them.

use serde_json::{Value, json};

use super::user_config;
use crate::adapters::{LenientJson, Setup};

/// Codex's setting for added instructions.
pub const KEY: &str = "developer_instructions";
/// The most text that is put on the command line. Linux takes 128 KiB in one argument, and quoting
/// adds to the text.
const MAX_ON_COMMAND_LINE: usize = 64 << 10;

/// The user's instructions and ours, as the worker's threads should have them.
#[derive(Default)]
pub struct Instructions {
    pub text: String,
    /// Whether the server gives just that to a thread that the TUI opens.
    are_default: bool,
}

impl Instructions {
    /// Joins the two, given the reply to `config/read`, which lists the strongest layer first.
    pub fn of_config(reply: &Value, setup: &Setup) -> Self {
        let ours = server_default(setup);
        let layers =
            reply["layers"].items().iter().filter(|layer| layer["disabledReason"].is_null());
        let mut values = layers.filter_map(|layer| layer["config"][KEY].as_str());
        let theirs = values.find(|value| Some(*value) != ours.as_deref());
        let text = join(theirs.unwrap_or_default(), setup);
        Self { are_default: reply["config"][KEY] == text.as_str(), text }
    }

    /// Returns the instructions as items for the history of a thread that the TUI has opened, if it
    /// lacks them.
    pub fn missing_items(&self) -> Option<Value> {
        let content = json!([{"type": "input_text", "text": self.text}]);
        (!self.are_default)
            .then(|| json!([{"type": "message", "role": "developer", "content": content}]))
    }
}

/// Returns the instructions to start the server with, for the threads that the TUI opens. Only the
/// running server knows if a project or a flag sets another value.
pub fn server_default(setup: &Setup) -> Option<String> {
    if !setup.spec.has_pane() {
        return None;
    }
    let text = join(user_config(&setup.env)[KEY].text(), setup);
    (text.len() <= MAX_ON_COMMAND_LINE).then_some(text)
}

fn join(theirs: &str, setup: &Setup) -> String {
    format!("{theirs}\n\n{}", setup.instructions).trim_start().to_owned()
}
