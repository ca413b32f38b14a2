//! Assembles Codex's answer. Codex reports each text block of a model's message as an item of its
//! own, and sums a turn up by just one of them.

use serde_json::Value;

use crate::adapters::LenientJson;

/// The last message of a turn that has text, pieced together from its items.
#[derive(Default)]
pub struct CodexAnswer {
    blocks: Vec<Block>,
    is_commentary: bool,
    /// Whether the message has ended, so that the next block begins another.
    is_complete: bool,
}

/// One `agentMessage` item.
struct Block {
    id: String,
    text: String,
}

impl CodexAnswer {
    /// Assembles the answer from the items that a turn has so far.
    pub fn of_items(items: &[Value]) -> Self {
        let mut answer = Self::default();
        for item in items {
            answer.item_started(item);
            answer.item_completed(item.clone());
        }
        answer
    }

    /// Ends the current message.
    pub fn end_of_message(&mut self) {
        self.is_complete = true;
    }

    /// Notes the start of an item. One that is not part of a message ends the message.
    pub fn item_started(&mut self, item: &Value) {
        // A sub-agent's news can arrive in the middle of a message.
        if !matches!(item["type"].text(), "agentMessage" | "reasoning" | "subAgentActivity") {
            self.end_of_message();
        }
    }

    /// Adds a completed item, and returns its words if it has any that are new.
    pub fn item_completed(&mut self, mut item: Value) -> Option<&str> {
        if item["type"] != "agentMessage" || item["text"].text().trim().is_empty() {
            return None;
        }
        let id = item["id"].text().to_owned();
        let text = item.take_text("/text").unwrap_or_default();
        // The turn so far, which a late subscriber is given, can overlap with the events that
        // follow.
        if let Some(known) = self.blocks.iter_mut().find(|block| block.id == id) {
            known.text = text;
            return None;
        }
        let is_commentary = item["phase"] == "commentary";
        let is_from_tool = item["delivery"] == "async";
        if self.is_complete || is_from_tool || is_commentary != self.is_commentary {
            self.blocks.clear();
        }
        self.blocks.push(Block { id, text });
        self.is_commentary = is_commentary;
        self.is_complete = is_from_tool;
        self.blocks.last().map(|block| block.text.as_str())
    }

    /// Returns whether no text has been seen.
    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// Returns the message's blocks as one text, if there are any.
    pub fn into_text(self) -> Option<String> {
        self.blocks.into_iter().map(|block| block.text).reduce(|all, next| all + "\n" + &next)
    }
}
