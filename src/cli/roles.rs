use serde_json::{Value, json};

use super::Context;
use super::output::{Exit, table};
use crate::error::Result;
use crate::settings::project::Project;
use crate::settings::role::Roles;
use crate::settings::terms::Terms;

/// List the roles, or show one
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness roles reviewer")]
pub struct ShowRoles {
    /// One role
    name: Option<String>,
}

impl ShowRoles {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let roles = load(cx)?;
        let Some(name) = &self.name else {
            let rows = roles.0.iter().map(|role| {
                [
                    role.name.to_string(),
                    if role.front.parent { "parent" } else { "worker" }.into(),
                    role.front.description.clone(),
                ]
            });
            return cx.out.show(&json!({"roles": roles.0}), &table(rows));
        };
        let role = roles.get(name)?;
        let is_set = |value: &Value| {
            !(value.is_null() || *value == false || *value == json!([]) || *value == json!(Terms::default()))
        };
        let Value::Object(front) = json!(role.front) else { return cx.out.show(role, &role.instructions) };
        let rows = front
            .into_iter()
            .filter(|(_, value)| is_set(value))
            .map(|(key, value)| [key, value.as_str().map_or_else(|| value.to_string(), str::to_owned)]);
        let source = ["from".into(), role.path.as_ref().map_or("built in".into(), |path| path.display().to_string())];
        cx.out.show(role, &format!("{}\n\n{}", table(rows.chain([source])), role.instructions))
    }
}

pub fn load(cx: &Context) -> Result<Roles> {
    let project = Project::load(&cx.caller.home, &cx.caller.cwd()?)?;
    project.ignored_note().iter().for_each(|note| cx.out.say(&format!("note: {note}")));
    Roles::load(&project, &cx.caller.env)
}
