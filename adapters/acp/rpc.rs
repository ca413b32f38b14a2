//! JSON-RPC as the protocol uses it. We have one request open at a time.

use agent_client_protocol_schema::rpc::{
    JsonRpcMessage, Notification, Request, RequestId, Response,
};
use agent_client_protocol_schema::v1::{
    AGENT_METHOD_NAMES, CLIENT_METHOD_NAMES, CancelNotification, Error, RequestPermissionOutcome,
    RequestPermissionRequest, RequestPermissionResponse, SessionId, SessionNotification,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The agent's answer to a request of ours.
pub type AcpReply = Result<Value, Error>;

/// One message from the agent.
pub enum AcpMessage {
    Reply(AcpReply),
    Update(Box<SessionNotification>),
    Permission(RequestId, Box<RequestPermissionRequest>),
    /// A request that we do not serve. It holds the error to send back, without which the agent
    /// would wait.
    Unserved(Value),
    Ignored,
}

/// Numbers our requests, and recognizes the reply to the open one.
#[derive(Default)]
pub struct Rpc {
    last_id: i64,
    is_waiting: bool,
}

impl Rpc {
    /// Builds the next request, which becomes the open one.
    pub fn request(&mut self, method: &str, params: impl Serialize) -> Value {
        self.last_id += 1;
        self.is_waiting = true;
        framed(Request { id: self.last_id.into(), method: method.into(), params: Some(params) })
    }

    /// Classifies a message from the agent.
    pub fn read(&mut self, mut message: Value) -> AcpMessage {
        let Some(fields) = message.as_object_mut() else { return AcpMessage::Ignored };
        let id = fields.remove("id").and_then(|id| RequestId::deserialize(id).ok());
        let params = fields.remove("params").unwrap_or_default();
        match (fields.get("method").and_then(Value::as_str), id) {
            (Some(method), None) if method == CLIENT_METHOD_NAMES.session_update => {
                serde_json::from_value(params).map_or(AcpMessage::Ignored, AcpMessage::Update)
            }
            (Some(method), Some(id))
                if method == CLIENT_METHOD_NAMES.session_request_permission =>
            {
                match serde_json::from_value(params) {
                    Ok(request) => AcpMessage::Permission(id, request),
                    Err(_) => unserved(id, Error::invalid_params()),
                }
            }
            (Some(_), Some(id)) => unserved(id, Error::method_not_found()),
            (None, Some(id)) if self.is_waiting && id == self.last_id.into() => {
                let reply =
                    match (
                        fields.remove("error").filter(|error| !error.is_null()),
                        fields.remove("result"),
                    ) {
                        (Some(error), _) => Err(Error::deserialize(&error)
                            .unwrap_or(Error::internal_error().data(error))),
                        (None, Some(result)) => Ok(result),
                        (None, None) => return AcpMessage::Ignored,
                    };
                self.is_waiting = false;
                AcpMessage::Reply(reply)
            }
            _ => AcpMessage::Ignored,
        }
    }
}

/// Builds the notification that cancels a session's turn.
pub fn cancel(session: &SessionId) -> Value {
    let params = Some(CancelNotification::new(session.clone()));
    framed(Notification { method: AGENT_METHOD_NAMES.session_cancel.into(), params })
}

/// Builds the response to a request for permission.
pub fn permission(id: RequestId, outcome: RequestPermissionOutcome) -> Value {
    framed(Response::<_, Error>::Result { id, result: RequestPermissionResponse::new(outcome) })
}

/// Parses the message in a line of output. Returns `None` if the line is noise.
pub fn message_in(line: &[u8]) -> Option<Value> {
    serde_json::from_slice(line).ok().or_else(|| message_after_noise(line))
}

/// Parses the message in a line that starts with escape codes or a banner that had no line end.
/// After words, only a reply is taken, since a log may quote messages, and only a reply does no
/// harm if it comes twice.
fn message_after_noise(line: &[u8]) -> Option<Value> {
    let start = line.windows(2).position(|pair| pair == b"{\"")?;
    let message: Value = serde_json::from_slice(&line[start..]).ok()?;
    let mut terminal = vt100::Parser::default();
    terminal.process(&line[..start]);
    let has_words = !terminal.screen().contents().trim().is_empty();
    (message["jsonrpc"] == "2.0" && (!has_words || message["method"].is_null())).then_some(message)
}

fn unserved(id: RequestId, error: Error) -> AcpMessage {
    AcpMessage::Unserved(framed(Response::<(), _>::Error { id, error }))
}

/// Wraps a message for JSON-RPC. Only a path that is not UTF-8 could fail, and no worker has one.
fn framed(message: impl Serialize) -> Value {
    serde_json::to_value(JsonRpcMessage::wrap(message)).unwrap_or_default()
}
