//! JSON-RPC to an app-server. A request's id is its purpose, so a reply says what it answers.

use serde_json::{Value, json};

use crate::adapters::LenientJson;

/// A message from the server. Its own requests count as notifications, since we answer none.
pub enum CodexMessage {
    Notification { method: String, params: Value },
    Reply { id: String, result: Value },
    Refusal { id: String, message: String },
}

impl From<Value> for CodexMessage {
    fn from(mut message: Value) -> Self {
        let id = message["id"].text().to_owned();
        if let Some(method) = message["method"].owned_text() {
            Self::Notification { method, params: message["params"].take() }
        } else if let Some(refusal) = message["error"]["message"].as_str() {
            Self::Refusal { id, message: refusal.into() }
        } else {
            Self::Reply {
                id,
                result: message.get_mut("result").map(Value::take).unwrap_or_default(),
            }
        }
    }
}

/// Builds a request.
pub fn request(id: &str, method: &str, params: Value) -> Value {
    let mut request = json!({"id": id, "method": method});
    request["params"] = params;
    request
}

/// Builds the `initialize` request, which opts out of the notifications that we do not use.
pub fn initialize() -> Value {
    let unused = [
        "item/agentMessage/delta",
        "item/commandExecution/outputDelta",
        "item/reasoning/summaryTextDelta",
        "item/reasoning/textDelta",
    ];
    let params = json!({
        "clientInfo": {"name": "multi-harness", "version": env!("CARGO_PKG_VERSION")},
        "capabilities": {"experimentalApi": true, "optOutNotificationMethods": unused},
    });
    request("initialize", "initialize", params)
}

/// Builds the notification that ends the handshake.
pub fn initialized() -> Value {
    json!({"method": "initialized"})
}

/// Builds the request that interrupts a turn.
pub fn interrupt(thread: &str, turn: &str) -> Value {
    request("interrupt", "turn/interrupt", json!({"threadId": thread, "turnId": turn}))
}

/// Builds the request that terminates a background command.
pub fn terminate(thread: &str, process: &str) -> Value {
    request(
        "terminate",
        "thread/backgroundTerminals/terminate",
        json!({"threadId": thread, "processId": process}),
    )
}

/// Builds the input of a turn or a steer.
pub fn text_input(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}
