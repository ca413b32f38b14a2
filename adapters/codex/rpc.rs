//! JSON-RPC to an app-server. A request's id is its purpose, so a reply says what it answers.

use serde_json::{Value, json};

pub fn request(id: &str, method: &str, params: Value) -> Value {
    let mut request = json!({"id": id, "method": method});
    request["params"] = params;
    request
}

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

pub fn initialized() -> Value {
    json!({"method": "initialized"})
}

pub fn text_input(text: &str) -> Value {
    json!([{"type": "text", "text": text}])
}
