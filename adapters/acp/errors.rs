//! What an agent's error means for a task.

use std::time::SystemTime;

use agent_client_protocol_schema::v1::{Error, ErrorCode};
use serde_json::Value;

use crate::adapters::failures;
use crate::model::outcome::{Failure, FailureKind};

/// Returns an error's message with its details. The message is often just "Internal error", with
/// the cause in the data.
pub fn words(error: &Error) -> String {
    details(error)
        .map_or_else(|| error.message.clone(), |details| format!("{}: {details}", error.message))
}

fn details(error: &Error) -> Option<String> {
    let data = error.data.as_ref().filter(|data| !data.is_null())?;
    let text = [&data["details"], &data["message"], data].into_iter().find_map(Value::as_str);
    Some(text.map_or_else(|| data.to_string(), str::to_owned))
}

/// Classifies the error with which an agent answered a prompt.
pub fn failure(error: &Error) -> Failure {
    let words = words(error);
    if error.code == ErrorCode::AuthRequired {
        return FailureKind::Auth.because(words);
    }
    // Some agents pass the provider's HTTP status on as the code, and others at the start of the
    // details.
    let status = u64::try_from(i32::from(error.code)).ok().filter(|code| (400..600).contains(code));
    let status = status.or_else(|| failures::status_in(&details(error)?));
    failures::with_reset(failures::of_request(status, &words), reset_in(&words))
}

/// Reads a limit's reset from an error's text. The protocol has no field for it. Gemini CLI says
/// `Suggested retry after 7200s.`
fn reset_in(words: &str) -> Option<SystemTime> {
    let (_, rest) = words.split_once("retry after ")?;
    let seconds: f64 = rest.split_once('s')?.0.parse().ok()?;
    failures::epoch_time(SystemTime::UNIX_EPOCH.elapsed().ok()?.as_secs_f64() + seconds)
}
