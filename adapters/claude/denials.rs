//! Detects a turn in which Claude's own permissions denied every edit. Claude reports such a turn
//! as a success.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::adapters::{LenientJson, TurnEnd};
use crate::model::outcome::FailureKind;

/// Returns whether a tool of this name changes a file.
pub fn is_editor(tool: &Value) -> bool {
    matches!(tool.text(), "Write" | "Edit" | "MultiEdit" | "NotebookEdit")
}

/// What became of one turn's calls of the editing tools.
#[derive(Default)]
pub struct EditCalls {
    /// The ids of those that have no result yet.
    open: BTreeSet<String>,
    /// The id of the newest that has failed, for whatever reason.
    pub last_failed: Option<String>,
    pub has_succeeded: bool,
    /// Claude's words on the first that it denied.
    denial: Option<String>,
}

impl EditCalls {
    /// Notes the edits in a row of the stream or of the transcript, which name Claude's decision
    /// differently.
    pub fn note_row(&mut self, row: &Value) {
        for block in row["message"]["content"].items() {
            if block["type"] == "tool_use" && is_editor(&block["name"]) {
                self.open.insert(block["id"].text().into());
            } else if self.open.remove(block["tool_use_id"].text()) {
                let detail = row["tool_result_meta"]
                    .items()
                    .iter()
                    .find(|detail| detail["id"] == block["tool_use_id"]);
                self.note_result(
                    block,
                    detail.map_or(&row["permissionDecision"], |it| &it["permission_decision"]),
                );
            }
        }
    }

    /// Notes the result of an edit, with Claude's decision on it if that is known.
    pub fn note_result(&mut self, result: &Value, decision: &Value) {
        if result["is_error"] != true {
            self.has_succeeded = true;
            return;
        }
        self.last_failed = result["tool_use_id"].owned_text();
        // A person or a hook, such as the guard, judges one call and tells the model how to go on.
        if decision["decision"] == "reject" && decision["source"] == "config" {
            self.denial.get_or_insert_with(|| result["content"].text().into());
        }
    }

    /// Returns how a turn that Claude calls answered has ended: it has failed if an edit was denied
    /// and none was made.
    pub fn end_of_answered(&self) -> TurnEnd {
        let Some(denial) = self.denial.as_ref().filter(|_| !self.has_succeeded) else {
            return TurnEnd::Answered;
        };
        TurnEnd::Failed(FailureKind::Launch.because(format!(
            "claude's permission settings denied every edit; `/permissions` in claude lists their \
             rules\n{denial}"
        )))
    }
}
