//! An agent's tool calls, which it describes bit by bit, and may or may not ask about.

use std::collections::HashMap;
use std::path::PathBuf;

use agent_client_protocol_schema::v1::{
    Content, ContentBlock, PermissionOption, PermissionOptionKind, RequestPermissionOutcome,
    SelectedPermissionOutcome, ToolCall, ToolCallContent, ToolCallId, ToolCallStatus,
    ToolCallUpdate, ToolKind,
};
use serde::Deserialize;
use serde_json::Value;

use crate::adapters::LenientJson;
use crate::guard::GuardedCall;

/// The calls of one turn.
#[derive(Default)]
pub struct ToolCalls(HashMap<ToolCallId, KnownToolCall>);

/// What an agent has said of one call.
struct KnownToolCall {
    call: ToolCall,
    /// Whether the supervisor has been told of it, which counts and logs it.
    is_reported: bool,
}

impl ToolCalls {
    /// Returns whether the agent has not mentioned this call before.
    pub fn is_new(&self, id: &ToolCallId) -> bool {
        !self.0.contains_key(id)
    }

    /// Merges an update, and returns the call if this is the first sign that the agent has begun it
    /// without asking.
    pub fn updated(&mut self, update: ToolCallUpdate) -> Option<ToolCall> {
        let known = self.merge(update);
        let has_begun = !known.is_reported && known.call.status != ToolCallStatus::Pending;
        known.is_reported |= has_begun;
        let begun = has_begun.then(|| known.call.clone());
        if matches!(known.call.status, ToolCallStatus::Completed | ToolCallStatus::Failed) {
            // Its input and output may be large.
            known.call = ToolCall::new(known.call.tool_call_id.clone(), "");
        }
        begun
    }

    /// Merges a request for permission. Returns all that is known of its call, and whether that has
    /// been reported before.
    pub fn asked(&mut self, update: ToolCallUpdate) -> (ToolCall, bool) {
        let known = self.merge(update);
        (known.call.clone(), std::mem::replace(&mut known.is_reported, true))
    }

    fn merge(&mut self, update: ToolCallUpdate) -> &mut KnownToolCall {
        let id = update.tool_call_id;
        let known = self
            .0
            .entry(id.clone())
            .or_insert_with(|| KnownToolCall { call: ToolCall::new(id, ""), is_reported: false });
        known.call.update(update.fields);
        known
    }
}

/// Returns whether a call only reads or searches.
pub fn only_reads(call: &ToolCall) -> bool {
    matches!(call.kind, ToolKind::Read | ToolKind::Search)
}

/// Picks the option that allows or rejects a call once. An answer for always would keep later calls
/// from the guard, and an agent may save it.
pub fn answer(options: &[PermissionOption], allows: bool) -> Option<RequestPermissionOutcome> {
    let kind =
        if allows { PermissionOptionKind::AllowOnce } else { PermissionOptionKind::RejectOnce };
    let option = options.iter().find(|option| option.kind == kind)?;
    Some(RequestPermissionOutcome::Selected(SelectedPermissionOutcome::new(
        option.option_id.clone(),
    )))
}

/// Translates a tool call into the calls that the guard judges.
pub fn for_the_guard(call: &Value) -> Vec<GuardedCall> {
    let Ok(call) = ToolCall::deserialize(call) else { return Vec::new() };
    let input = call.raw_input.as_ref().unwrap_or(&Value::Null);
    match call.kind {
        ToolKind::Execute => {
            let named = first_of(input, &["cwd", "workdir", "directory"]).as_str();
            let cwd = named
                .or_else(|| call.content.iter().find_map(directory_in))
                .unwrap_or_default()
                .into();
            vec![GuardedCall::Shell { command: command(input).unwrap_or(call.title), cwd }]
        }
        ToolKind::Edit | ToolKind::Delete | ToolKind::Move => {
            paths(&call, input).map(GuardedCall::Write).collect()
        }
        ToolKind::Read | ToolKind::Search => paths(&call, input).map(GuardedCall::Read).collect(),
        _ => Vec::new(),
    }
}

/// Returns the first of these fields that a tool's input has. The protocol does not fix their
/// names, so callers pass the usual ones.
fn first_of<'a>(input: &'a Value, names: &[&str]) -> &'a Value {
    names.iter().find_map(|name| input.get(name)).unwrap_or(&Value::Null)
}

/// Reads a command's directory from its description. Gemini CLI gives no input, and says `[in
/// DIR]`.
fn directory_in(content: &ToolCallContent) -> Option<&str> {
    let ToolCallContent::Content(Content { content: ContentBlock::Text(said), .. }) = content
    else {
        return None;
    };
    Some(said.text.strip_prefix("[in ")?.split_once(']')?.0)
}

fn command(input: &Value) -> Option<String> {
    match first_of(input, &["command", "cmd"]) {
        Value::Array(argv) => shlex::try_join(argv.iter().map(LenientJson::text)).ok(),
        line => line.owned_text(),
    }
}

fn paths(call: &ToolCall, input: &Value) -> impl Iterator<Item = PathBuf> + use<> {
    let mut paths: Vec<_> = call.locations.iter().map(|location| location.path.clone()).collect();
    for content in &call.content {
        if let ToolCallContent::Diff(diff) = content {
            paths.push(diff.path.clone());
        }
    }
    if paths.is_empty() {
        paths.extend(
            first_of(input, &["path", "file_path", "filePath"]).owned_text().map(PathBuf::from),
        );
    }
    paths.sort();
    paths.dedup();
    paths.into_iter()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_of_geminis_is_judged_in_its_directory() {
        let call = serde_json::json!({
            "toolCallId": "1", "title": "touch q", "kind": "execute",
            "content": [{"type": "content", "content": {"type": "text", "text": "[in build]"}}],
        });
        assert!(
            matches!(&for_the_guard(&call)[..], [GuardedCall::Shell { cwd, .. }] if cwd == "build")
        );
    }
}
