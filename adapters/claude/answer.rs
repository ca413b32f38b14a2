//! On every route, Claude reports each block of a model's message as a row of its own.

use serde_json::Value;

use super::{SYNTHETIC, non_blank};
use crate::adapters::{Effects, LenientJson, Signal};

/// In what Claude tells a model whose message was cut off, by a broken stream or by the limit on
/// output.
const RESUME_NOTE: &str = "Resume directly";

/// The last message that has text, pieced together from rows.
#[derive(Default)]
pub struct ClaudeAnswer {
    text: Option<String>,
    /// The one that last replied, with text or without.
    model: Option<String>,
    /// The id of the message that the next block may still belong to.
    open_message: Option<String>,
    /// If so, the next text goes on where this one stops.
    is_cut_off: bool,
}

impl ClaudeAnswer {
    /// Takes in a row of the model's.
    pub fn add_reply(&mut self, message: &Value, out: &mut Effects) {
        if message["model"] == SYNTHETIC {
            return;
        }
        self.note_model(message);
        for block in message["content"].items().iter().filter(|block| block["type"] == "text") {
            if let Some(text) = non_blank(block["text"].owned_text()) {
                out.signal(Signal::Said(text.clone()));
                self.add_block(message["id"].text(), text);
            }
        }
    }

    /// Takes in what Claude itself tells the model between two of its messages.
    pub fn add_note(&mut self, message: &Value) {
        self.end_of_message();
        self.is_cut_off = first_text(message).contains(RESUME_NOTE);
    }

    /// For rows that have no message id.
    pub fn end_of_message(&mut self) {
        self.open_message = None;
        self.is_cut_off = false;
    }

    pub fn note_model(&mut self, message: &Value) {
        self.model = message["model"].owned_text().or(self.model.take());
    }

    pub fn model(&self) -> Option<String> {
        self.model.clone()
    }

    pub fn into_text(self) -> Option<String> {
        self.text
    }

    fn add_block(&mut self, message_id: &str, block: String) {
        let is_same_message = self.open_message.as_deref() == Some(message_id);
        self.text = Some(match self.text.take() {
            Some(text) if self.is_cut_off => text + &block,
            Some(text) if is_same_message => text + "\n" + &block,
            _ => block,
        });
        self.open_message = Some(message_id.into());
        self.is_cut_off = false;
    }
}

pub fn first_text(message: &Value) -> &str {
    message["content"].as_str().unwrap_or(message["content"][0]["text"].text())
}
