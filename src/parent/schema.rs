//! The tool as a model sees it, and its arguments.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::adapters::Harness;
use crate::error::{Kind, Result};
use crate::model::options::Access;
use crate::ops::caller::Caller;
use crate::settings::file;
use crate::settings::project::Project;
use crate::settings::role::Roles;

pub const NAME: &str = "multi_harness";
const MAX_ROLE_LIST: usize = 300;

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    #[default]
    Spawn,
    Send,
    Status,
    Stop,
    Close,
    Result,
    Wait,
    Interrupt,
    Steer,
    Screen,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Args {
    pub action: Action,
    pub name: Option<String>,
    pub harness: Option<Harness>,
    pub task: Option<String>,
    pub target: Option<String>,
    pub cwd: Option<PathBuf>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub access: Option<Access>,
    pub max_minutes: Option<f64>,
    pub role: Option<String>,
    pub worktree: bool,
    pub allow: Vec<String>,
    pub forbid: Vec<String>,
    pub checks: Vec<String>,
    pub fix_rounds: Option<u32>,
}

impl Args {
    /// Models fill the fields that they do not use with `null` or `""`.
    pub fn parse(args: &Value) -> Result<Self> {
        let given = args.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null() && *value != "");
        let given: Vec<_> = given.map(|(key, value)| (key.clone(), value.clone())).collect();
        // One at a time, so that the error can name the field.
        for (key, value) in &given {
            Self::deserialize(json!({key: value})).map_err(|error| {
                let message = error.to_string();
                let (cause, hint) = file::explain(&message);
                Kind::Usage
                    .error(format!("`{key}`: {cause}"), hint.unwrap_or_else(|| "follow the tool's schema".into()))
            })?;
        }
        Self::deserialize(Value::from_iter(given))
            .map_err(|error| Kind::Usage.error(error.to_string(), "follow the tool's schema"))
    }
}

/// Its name, description and schema.
pub fn definition(caller: &Caller) -> Value {
    let project = caller.cwd().and_then(|cwd| Project::load(&caller.home, &cwd)).unwrap_or_default();
    // A broken role file is reported by the call that needs it.
    let roles = Roles::load(&project, &caller.env).map(|roles| roles.0).unwrap_or_default();
    let roles: Vec<_> = roles.iter().filter(|role| !role.front.parent).map(|role| role.name.as_str()).collect();
    let description = format!(
        "Hand work to named workers that run other coding agents. After spawn or send, end your turn: each result is \
         pushed to you, so never poll. A worker knows only what its task says, and its answer is a claim to check. \
         spawn needs name, task, and harness or role. The other actions take target. Close a worker when done. Roles: {}.",
        crate::text::head(&roles.join(", "), MAX_ROLE_LIST)
    );
    let text = |about: &str| json!({"type": "string", "description": about});
    let list = |about: &str| json!({"type": "array", "items": {"type": "string"}, "description": about});
    let actions = ["spawn", "send", "status", "stop", "close", "result", "wait", "interrupt", "steer", "screen"];
    let properties = json!({
        "action": {"type": "string", "enum": actions, "description": "Default spawn"},
        "name": text("For the new worker: letters, digits, - and _"),
        "harness": {"type": "string", "enum": Harness::names()},
        "task": text("The text, for spawn, send and steer"),
        "target": text("A worker's name; result and wait also take a task id"),
        "cwd": text("An existing directory; default yours"),
        "model": {"type": "string"},
        "effort": {"type": "string"},
        "access": {"type": "string", "enum": ["full", "workspace", "read-only"]},
        "maxMinutes": {"type": "number", "description": "1 to 120; default 15"},
        "role": {"type": "string"},
        "worktree": {"type": "boolean", "description": "Work on a git branch and checkout of its own"},
        "allow": list("Globs it may change"),
        "forbid": list("Globs it may not change"),
        "checks": list("Shell commands that must pass"),
        "fixRounds": {"type": "integer", "description": "Retries when those are broken"},
    });
    json!({"name": NAME, "description": description, "schema": {"type": "object", "properties": properties}})
}
