//! Assembles Claude's answer. On every route, Claude reports each block of a model's message as a
//! row of its own.

use serde_json::Value;

use super::{SYNTHETIC, non_blank};
use crate::adapters::{Effects, LenientJson, Signal};

/// A phrase in what Claude tells a model whose message was cut off, by a broken stream or by the
/// limit on output.
const RESUME_NOTE: &str = "Resume directly";

/// The last message that has text, pieced together from rows.
#[derive(Default)]
pub struct ClaudeAnswer {
    text: Option<String>,
    /// The model that last replied, with text or without.
    model: Option<String>,
    /// The id of the message that the next block may still belong to.
    open_message: Option<String>,
    /// Whether the message was cut off, so that the next text continues it.
    is_cut_off: bool,
}

impl ClaudeAnswer {
    /// Adds a row from the model.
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

    /// Handles a row in which Claude itself tells the model something between two of its messages.
    pub fn add_note(&mut self, message: &Value) {
        self.end_of_message();
        self.is_cut_off = first_text(message).contains(RESUME_NOTE);
    }

    /// Ends the current message, for rows that have no message id.
    pub fn end_of_message(&mut self) {
        self.open_message = None;
        self.is_cut_off = false;
    }

    /// Remembers the model that a message names.
    pub fn note_model(&mut self, message: &Value) {
        self.model = message["model"].owned_text().or(self.model.take());
    }

    /// Returns the model that last replied.
    pub fn model(&self) -> Option<String> {
        self.model.clone()
    }

    /// Returns the answer, if any message had text.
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

/// Returns the text of a message's first block.
pub fn first_text(message: &Value) -> &str {
    message["content"].as_str().unwrap_or(message["content"][0]["text"].text())
}
