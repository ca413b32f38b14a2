//! The tool as a model sees it, and its arguments.

use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::adapters::Harness;
use crate::error::{Error, Kind, Result};
use crate::settings::file;
use crate::settings::options::{
    Declaration, OptionSet, PlanOptions, Shape, Terms, TimeSpan, WorkerOptions,
};
use crate::settings::project::Project;
use crate::settings::roles::Roles;
use crate::workers::caller::Caller;
use crate::workers::spawn::WorkerConfig;

/// The tool's name.
pub const NAME: &str = "multi_harness";
const MAX_ROLE_LIST: usize = 300;

/// What a call does.
#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolAction {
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
    Diff,
    Merge,
    Pr,
    Plan,
    Ticket,
    Adopt,
}

/// The arguments of one call.
#[derive(Default)]
pub struct ToolArgs {
    pub action: ToolAction,
    pub name: Option<String>,
    pub harness: Option<Harness>,
    pub task: Option<String>,
    pub target: Option<String>,
    pub files: Vec<PathBuf>,
    pub jobs: Option<usize>,
    pub message: Option<String>,
    pub wanted: WorkerConfig,
    pub plan: PlanOptions,
}

impl ToolArgs {
    /// Parses a call's arguments. A null or an empty text counts as not given.
    pub fn parse(given: &Value) -> Result<Self> {
        let mut args = Self::default();
        // Models fill the fields that they do not use with `null` or `""`.
        for (field, value) in given
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null() && *value != "")
        {
            args.set(field, value)?;
        }
        Ok(args)
    }

    fn set(&mut self, field: &str, value: &Value) -> Result<()> {
        let mistaken = |error: serde_json::Error| mistake(field, &error.to_string());
        match field {
            "action" => self.action = Deserialize::deserialize(value).map_err(mistaken)?,
            "name" => self.name = Deserialize::deserialize(value).map_err(mistaken)?,
            "harness" => self.harness = Deserialize::deserialize(value).map_err(mistaken)?,
            "task" => self.task = Deserialize::deserialize(value).map_err(mistaken)?,
            "target" => self.target = Deserialize::deserialize(value).map_err(mistaken)?,
            "file" => self.files.push(Deserialize::deserialize(value).map_err(mistaken)?),
            "files" => self.files.extend(Vec::<PathBuf>::deserialize(value).map_err(mistaken)?),
            "jobs" => {
                self.jobs = Some(Deserialize::deserialize(value).map_err(mistaken)?)
                    .filter(|jobs| *jobs > 0)
            }
            "message" => self.message = Deserialize::deserialize(value).map_err(mistaken)?,
            _ if set_option(&mut self.plan, field, value)? => {}
            _ if set_option(&mut self.wanted.options, field, value)? => {}
            _ if set_option(&mut self.wanted.terms, field, value)? => {}
            _ => {
                return Err(mistake(
                    field,
                    &file::unknown_key(field, properties().keys().map(String::as_str)),
                ));
            }
        }
        Ok(())
    }

    /// Returns the worker that the call is about: `target`, or else `name`, which models often keep
    /// using after the spawn.
    pub fn subject(&self) -> Option<&str> {
        self.target.as_deref().or(self.name.as_deref())
    }
}

/// Sets the option that a field stands for, and returns whether it is one of these options.
fn set_option<T: OptionSet>(options: &mut T, field: &str, value: &Value) -> Result<bool> {
    let is_this =
        |option: &&Declaration| option.tool_field().is_some_and(|(name, _)| name == field);
    let Some(option) = T::DECLARED.iter().find(is_this) else { return Ok(false) };
    let mistaken = |error: serde_json::Error| mistake(field, &error.to_string());
    let value = match option.shape {
        Shape::Duration => match f64::deserialize(value).map_err(mistaken)? {
            0.0 => Value::Null,
            minutes @ 1.0..=120.0 => json!(TimeSpan(Duration::from_secs_f64(minutes * 60.0))),
            _ => {
                return Err(Kind::Usage.error(format!("`{field}` is out of range"), "use 1 to 120"));
            }
        },
        // Models fill an unused number with 0, which must not lift a budget.
        Shape::Amount if value.as_f64() == Some(0.0) => Value::Null,
        _ => value.clone(),
    };
    options.set(option.key, value).map_err(mistaken)?;
    Ok(true)
}

fn mistake(field: &str, message: &str) -> Error {
    let (cause, hint) = file::explain(message);
    Kind::Usage.error(
        format!("`{field}`: {cause}"),
        hint.unwrap_or_else(|| "follow the tool's schema".into()),
    )
}

/// Returns the tool's name, description and schema.
pub fn definition(caller: &Caller) -> Value {
    let project =
        caller.cwd().and_then(|cwd| Project::load(&caller.home, &cwd)).unwrap_or_default();
    // A broken role file is reported by the call that needs it.
    let roles = Roles::load(&project, &caller.env).map(|roles| roles.usable).unwrap_or_default();
    let roles: Vec<_> =
        roles.iter().filter(|role| !role.front.parent).map(|role| role.name.as_str()).collect();
    let description = format!(
        "Hand work to named workers that run other coding agents. After spawn or send, end your \
         turn: each result is pushed to you, so never poll. A worker knows only what its task \
         says, and its answer is a claim to check. spawn needs name, task, and harness or role. \
         plan runs file step by step on a branch, or with name and task drafts one for the user \
         to approve. ticket lists tickets, writes one from task (its first line the title), or \
         runs target: ids, or all. The other actions take target. adopt takes over a run that the \
         user started. Close a worker when done. Roles: {}.",
        crate::text::head(&roles.join(", "), MAX_ROLE_LIST)
    );
    json!({
        "name": NAME, "description": description,
        "schema": {"type": "object", "properties": properties()},
    })
}

fn properties() -> Map<String, Value> {
    let text = |about: &str| json!({"type": "string", "description": about});
    let actions = [
        "spawn",
        "send",
        "status",
        "stop",
        "close",
        "result",
        "wait",
        "interrupt",
        "steer",
        "screen",
        "diff",
        "merge",
        "pr",
        "plan",
        "ticket",
        "adopt",
    ];
    let own = [
        ("action", json!({"type": "string", "enum": actions, "description": "Default spawn"})),
        ("name", text("For the new worker: letters, digits, - and _")),
        ("harness", json!({"type": "string", "enum": Harness::names()})),
        ("task", text("The text, for spawn, send and steer")),
        ("target", text("A worker's or plan's name; result and wait also take a task id")),
        ("file", text("For plan: a Markdown plan")),
        (
            "files",
            json!({
                "type": "array",
                "items": {"type": "string"},
                "description": "For plan: several",
            }),
        ),
        ("jobs", json!({"type": "integer", "description": "Plans or tickets at a time"})),
        ("message", text("For merge: the commit's")),
    ];
    let options = WorkerOptions::DECLARED
        .iter()
        .chain(Terms::DECLARED)
        .chain(PlanOptions::DECLARED)
        .filter_map(property);
    own.into_iter().chain(options).map(|(name, schema)| (name.to_owned(), schema)).collect()
}

fn property(option: &Declaration) -> Option<(&'static str, Value)> {
    let (name, about) = option.tool_field()?;
    let mut schema = match option.shape {
        Shape::Switch => json!({"type": "boolean"}),
        Shape::Text | Shape::Path => json!({"type": "string"}),
        Shape::List => json!({"type": "array", "items": {"type": "string"}}),
        Shape::Count => json!({"type": "integer"}),
        Shape::Amount | Shape::Duration => json!({"type": "number"}),
        Shape::OneOf(choices) => {
            json!({
                "type": "string", "enum": Vec::from_iter(choices.iter().map(|choice| choice.name)),
            })
        }
    };
    if !about.is_empty() {
        schema["description"] = about.into();
    }
    Some((name, schema))
}
