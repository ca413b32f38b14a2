//! Claude reports success for a turn in which its own permissions have denied every edit.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::adapters::LenientJson;
use crate::model::outcome::{Failure, FailureKind};

const EDITING_TOOLS: [&str; 4] = ["Write", "Edit", "MultiEdit", "NotebookEdit"];

/// What became of one turn's calls of the editing tools.
#[derive(Default)]
pub struct Edits {
    /// The ids of those that have no result yet.
    open: BTreeSet<String>,
    has_succeeded: bool,
    /// Claude's words on the first that it denied.
    denial: Option<String>,
}

impl Edits {
    /// Takes in a row of the main conversation or of a sub-agent.
    pub fn note_row(&mut self, row: &Value) {
        for block in row["message"]["content"].items() {
            if block["type"] == "tool_use" && EDITING_TOOLS.contains(&block["name"].text()) {
                self.open.insert(block["id"].text().into());
            } else if self.open.remove(block["tool_use_id"].text()) {
                self.note_result(block, &row["tool_result_meta"]);
            }
        }
    }

    /// Returns the failure, if an edit was denied and none was made.
    pub fn failure(&self) -> Option<Failure> {
        let denial = self.denial.as_ref().filter(|_| !self.has_succeeded)?;
        Some(FailureKind::Launch.because(format!(
            "claude's permission settings denied every edit; `/permissions` in claude lists their rules\n{denial}"
        )))
    }

    fn note_result(&mut self, result: &Value, details: &Value) {
        self.has_succeeded |= result["is_error"] != true;
        let Some(detail) = details.items().iter().find(|detail| detail["id"] == result["tool_use_id"]) else { return };
        let decision = &detail["permission_decision"];
        // A hook, such as the guard, judges one call and tells the model how to go on.
        if decision["decision"] == "reject" && decision["source"] != "hook" {
            self.denial.get_or_insert_with(|| result["content"].text().into());
        }
    }
}
