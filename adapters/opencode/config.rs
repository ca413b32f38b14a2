//! Adds our settings to `OPENCODE_CONFIG_CONTENT` for one start, keeping the user's.

use serde_json::{Map, Value, json};

use crate::error::{Kind, Result};
use crate::platform::env::Env;

const CONTENT: &str = "OPENCODE_CONFIG_CONTENT";
/// The variable that limits npm's retries. Without it, a start with any plugin and no network waits
/// over a minute.
const NPM_RETRIES: &str = "npm_config_fetch_retries";
/// What the variables that we changed were before, as JSON, for whatever this OpenCode starts in
/// turn.
const ORIGINALS: &str = "MULTI_HARNESS_OPENCODE_ENV";

/// Parses the settings that the user has put into that variable.
pub fn of_user(env: &Env) -> Result<Value> {
    let content = env.get(CONTENT).unwrap_or("{}").trim_start_matches('\u{feff}');
    let parsed = jsonc_parser::parse_to_serde_value::<Map<String, Value>>(
        content,
        &jsonc_parser::ParseOptions::default(),
    );
    parsed.map(Value::Object).map_err(|error| {
        Kind::Config
            .error(format!("{CONTENT} is not a JSONC object: {error}"), "correct it, or unset it")
    })
}

/// Returns the variables to start OpenCode with: the user's settings merged with `ours`, and
/// `extra`.
pub fn with(ours: Value, extra: &[(&str, &str)], env: &Env) -> Result<Env> {
    let mut config = of_user(env)?;
    merge(&mut config, ours);
    let content = config.to_string();
    let mut changed = Env::default();
    let mut originals = json!({});
    for (name, value) in [(CONTENT, content.as_str()), (NPM_RETRIES, "0")].iter().chain(extra) {
        changed.set(name, value);
        originals[name] = env.get(name).unwrap_or_default().into();
    }
    changed.set(ORIGINALS, originals.to_string());
    Ok(changed)
}

/// Puts back the variables that [`with`] changed.
pub fn restore(env: &mut Env) {
    let originals: Map<String, Value> =
        env.get(ORIGINALS).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default();
    env.remove(&[ORIGINALS]);
    for (name, value) in originals {
        match value.as_str() {
            Some("") | None => env.remove(&[&name]),
            Some(value) => env.set(&name, value),
        }
    }
}

fn merge(theirs: &mut Value, ours: Value) {
    match (theirs, ours) {
        (Value::Object(theirs), Value::Object(ours)) => {
            for (key, value) in ours {
                merge(theirs.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(theirs), Value::Array(ours)) => theirs.extend(ours),
        (theirs, ours) => *theirs = ours,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_users_content_is_kept_and_comes_back_for_a_nested_start() {
        let theirs = "{ // mine\r\n \"plugin\": [\"a\",], \"model\": \"{env:M}\", }";
        let mut env = Env::default();
        env.set(CONTENT, theirs);
        let mut started = with(json!({"plugin": ["b"]}), &[], &env).unwrap();
        assert_eq!(started.get(CONTENT), Some(r#"{"plugin":["a","b"],"model":"{env:M}"}"#));

        restore(&mut started);
        assert_eq!(Vec::from(started), Vec::from(env));
    }
}
