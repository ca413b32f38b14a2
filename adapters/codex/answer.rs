//! Codex reports each text block of a model's message as an item of its own, and sums a turn up by
//! just one of them.

use serde_json::Value;

use crate::adapters::LenientJson;

/// The last message of a turn that has text, pieced together from its items.
#[derive(Default)]
pub struct CodexAnswer {
    blocks: Vec<Block>,
    is_commentary: bool,
    /// If so, the next block begins another message.
    is_complete: bool,
}

/// One `agentMessage` item.
struct Block {
    id: String,
    text: String,
}

impl CodexAnswer {
    /// From the items of a turn, as far as it has got.
    pub fn of_items(items: &[Value]) -> Self {
        let mut answer = Self::default();
        for item in items {
            answer.item_started(item);
            answer.item_completed(item.clone());
        }
        answer
    }

    pub fn end_of_message(&mut self) {
        self.is_complete = true;
    }

    pub fn item_started(&mut self, item: &Value) {
        // A sub-agent's news can arrive in the middle of a message.
        if !matches!(item["type"].text(), "agentMessage" | "reasoning" | "subAgentActivity") {
            self.end_of_message();
        }
    }

    /// Returns its words, if it has any that are new.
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

    pub fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    pub fn into_text(self) -> Option<String> {
        self.blocks.into_iter().map(|block| block.text).reduce(|all, next| all + "\n" + &next)
    }
}
