//! Asks an MCP client's user to approve a plan.
//!
//! A client with a session is sent the form during the call. One without, as claude and codex are,
//! gets the form as the call's result, and repeats the call with the answer.

use rmcp::model::CallToolRequestParams;
use rmcp::service::RequestContext;
use rmcp::{Peer, RoleServer};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::plans::verbs::approve::Proposal;

const FORM: &str = "approval";

/// How the user can be asked during one call.
pub enum McpDialog {
    Absent,
    InSession(Peer<RoleServer>),
    ByRepeating {
        /// The digest of what the user was shown, and their answer.
        answered: Option<(String, Value)>,
        /// Receives the result that is to replace the reply.
        result: oneshot::Sender<Value>,
    },
}

impl McpDialog {
    /// Chooses how to ask, by what the client supports.
    pub fn of(
        request: &CallToolRequestParams,
        context: &RequestContext<RoleServer>,
        result: oneshot::Sender<Value>,
    ) -> Self {
        if json!(context.client_capabilities())["elicitation"].is_null() {
            Self::Absent
        } else if context.peer.peer_info().is_some() {
            Self::InSession(context.peer.clone())
        } else {
            let answered = request
                .request_state
                .clone()
                .map(|digest| (digest, json!(request.input_responses)[FORM].take()));
            Self::ByRepeating { answered, result }
        }
    }

    /// Puts a proposal to the user, and returns whether they approve it.
    pub async fn approves(self, proposal: &Proposal) -> bool {
        let field = json!({"type": "boolean", "title": "Run this plan", "default": false});
        let schema =
            json!({"type": "object", "required": ["approve"], "properties": {"approve": field}});
        let message =
            format!("{}\n\n{}", crate::text::printable(&proposal.headline), proposal.shown());
        let form = json!({
            "method": "elicitation/create",
            "params": {"mode": "form", "message": message, "requestedSchema": schema},
        });
        let answer = match self {
            Self::Absent => return false,
            Self::InSession(client) => match serde_json::from_value(form) {
                Ok(form) => json!(client.send_request(form).await.ok()),
                Err(_) => return false,
            },
            Self::ByRepeating { answered: Some((digest, answer)), .. }
                if digest == proposal.digest =>
            {
                answer
            }
            Self::ByRepeating { result, .. } => {
                drop(result.send(json!({
                    "resultType": "input_required",
                    "inputRequests": {FORM: form},
                    "requestState": proposal.digest,
                })));
                return false;
            }
        };
        // A client that answers for its user accepts with no content.
        answer["action"] == "accept" && answer["content"]["approve"] == true
    }
}
