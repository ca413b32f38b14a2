use serde_json::{Value, json};

use super::Shell;
use super::output::{Exit, table};
use crate::error::Result;
use crate::settings::options::Terms;
use crate::settings::role::Role;
use crate::text;
use crate::workers::project::ListRoles;

/// List the roles, or show one
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness roles reviewer")]
pub struct RolesArgs {
    /// One role
    name: Option<String>,
}

impl RolesArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let roles = cx.call(ListRoles {}).await?;
        match &self.name {
            Some(name) => {
                let role = roles.get(name)?;
                cx.out.show(role, &detail(role))
            }
            None => {
                for broken in &roles.broken {
                    cx.out.say(&format!("note: {}", broken.error));
                }
                cx.out.show(
                    &json!({"roles": roles.usable, "broken": roles.broken}),
                    &table(roles.usable.iter().map(row)),
                )
            }
        }
    }
}

fn row(role: &Role) -> [String; 3] {
    [
        role.name.to_string(),
        if role.front.parent { "parent" } else { "worker" }.into(),
        text::line(&role.front.description, 100),
    ]
}

fn detail(role: &Role) -> String {
    let unset = [Value::Null, json!(false), json!([]), json!(Terms::default())];
    let mut rows = Vec::new();
    for (key, value) in json!(role).as_object().into_iter().flatten() {
        if !matches!(key.as_str(), "name" | "path" | "instructions") && !unset.contains(value) {
            rows.push([
                key.clone(),
                value.as_str().map_or_else(|| value.to_string(), str::to_owned),
            ]);
        }
    }
    rows.push([
        "from".into(),
        role.path.as_ref().map_or("built in".into(), |path| path.display().to_string()),
    ]);
    format!("{}\n\n{}", table(rows), role.instructions)
}
