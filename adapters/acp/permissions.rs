//! An agent's requests for permission, from their arrival to the guard's verdict.

use std::collections::HashMap;

use agent_client_protocol_schema::rpc::RequestId;
use agent_client_protocol_schema::v1::{
    PermissionOption, RequestPermissionOutcome, RequestPermissionRequest,
};
use serde_json::json;

use super::turn::AcpTurn;
use super::{rpc, tools};
use crate::adapters::{Effect, Effects, ToolCallQuestion};
use crate::model::options::Access;

/// The requests that wait for a verdict.
#[derive(Default)]
pub struct Permissions {
    waiting: HashMap<u64, PendingPermission>,
    asked: u64,
}

/// One request that waits for a verdict.
struct PendingPermission {
    id: RequestId,
    options: Vec<PermissionOption>,
    /// Whether the worker's access forbids the call. This covers the tools that the guard does not
    /// judge, such as an MCP server's.
    is_beyond_access: bool,
}

impl Permissions {
    /// Remembers a request, and passes its tool call to the guard.
    pub fn ask(
        &mut self,
        id: RequestId,
        request: RequestPermissionRequest,
        access: Access,
        turn: &mut AcpTurn,
        out: &mut Effects,
    ) {
        if turn.calls.is_new(&request.tool_call.tool_call_id) {
            turn.end_message(out);
        }
        let (call, is_counted) = turn.calls.asked(request.tool_call);
        let is_beyond_access = !access.has_every_tool() && !tools::only_reads(&call);
        self.asked += 1;
        self.waiting.insert(
            self.asked,
            PendingPermission { id, options: request.options, is_beyond_access },
        );
        out.push(Effect::Judge(ToolCallQuestion {
            number: self.asked,
            call: json!(call),
            is_counted,
        }));
    }

    /// Answers the request with this number, given the guard's objection to it, if any.
    pub fn answer(
        &mut self,
        number: u64,
        objection: Option<String>,
        turn: &mut AcpTurn,
        out: &mut Effects,
    ) {
        let Some(PendingPermission { id, options, is_beyond_access }) =
            self.waiting.remove(&number)
        else {
            return;
        };
        let allowance = tools::answer(&options, true);
        turn.refusal = objection
            .or_else(|| is_beyond_access.then(|| "This worker is read-only.".into()))
            .or_else(|| allowance.is_none().then(|| "It could not be allowed just once.".into()));
        let outcome =
            if turn.refusal.is_none() { allowance } else { tools::answer(&options, false) };
        out.send(rpc::permission(id, outcome.unwrap_or(RequestPermissionOutcome::Cancelled)));
    }

    /// Answers every waiting request as cancelled.
    pub fn cancel_all(&mut self, out: &mut Effects) {
        for (_, waiting) in self.waiting.drain() {
            out.send(rpc::permission(waiting.id, RequestPermissionOutcome::Cancelled));
        }
    }
}
