//! What an agent's error means for a task.

use std::time::SystemTime;

use agent_client_protocol_schema::v1::{Error, ErrorCode};
use serde_json::Value;

use crate::adapters::failures;
use crate::model::outcome::{Failure, FailureKind};

/// The message is often just "Internal error", with the cause in the data.
pub fn words(error: &Error) -> String {
    let details = match &error.data {
        None | Some(Value::Null) => return error.message.clone(),
        Some(data) => [&data["details"], &data["message"], data]
            .into_iter()
            .find_map(Value::as_str)
            .map_or_else(|| data.to_string(), str::to_owned),
    };
    format!("{}: {details}", error.message)
}

/// Of a prompt.
pub fn failure(error: &Error) -> Failure {
    let words = words(error);
    if error.code == ErrorCode::AuthRequired {
        return FailureKind::Auth.because(words);
    }
    // Some agents pass the provider's HTTP status on as the code.
    let status = u64::try_from(i32::from(error.code)).ok().filter(|code| (400..600).contains(code));
    failures::with_reset(failures::of_request(status, &words), reset_in(&words))
}

/// The protocol has no field for it. Gemini CLI says `Suggested retry after 7200s.`
fn reset_in(words: &str) -> Option<SystemTime> {
    let (_, rest) = words.split_once("retry after ")?;
    let seconds: f64 = rest.split_once('s')?.0.parse().ok()?;
    failures::epoch_time(SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs_f64() + seconds)
}
