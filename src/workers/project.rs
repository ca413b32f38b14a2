//! The requests about a repository's own settings: trusting them, and listing roles.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::caller::Caller;
use super::{Context, Request, Update};
use crate::error::{Kind, Result};
use crate::settings::project::{self, Project};
use crate::settings::roles::Roles;
use crate::settings::trust;
use crate::text;

/// Trusts the repository that the caller is in, as it is now, or takes that back. The reply is its
/// root.
#[derive(Serialize, Deserialize)]
pub struct Trust {
    pub trusted: bool,
}

impl Request for Trust {
    type Reply = PathBuf;

    async fn run(self, cx: &Context<'_>) -> Result<PathBuf> {
        let root = root_to_trust(cx.caller)?;
        if self.trusted {
            for broken in Project::trust(&cx.caller.home, &root, &cx.caller.env)?.broken {
                cx.tell(Update::Note(broken.error.to_string()))?;
            }
            if let commands @ [_, ..] =
                &Project::load(&cx.caller.home, &root)?.plan_defaults().commands.list()[..]
            {
                cx.tell(Update::Note(format!(
                    "its plans run these commands:\n{}",
                    text::indented(&commands.join("\n"))
                )))?;
            }
        } else {
            trust::revoke(&cx.caller.home, &root)?;
        }
        let verdict = format!(
            "{} by {}",
            if self.trusted { "given" } else { "taken back" },
            cx.caller.describe()
        );
        cx.caller.note(None, "trust", &root.to_string_lossy(), &verdict);
        Ok(root)
    }
}

/// Returns the root of the repository that the caller is in, if the caller may decide on its trust.
pub(super) fn root_to_trust(caller: &Caller) -> Result<PathBuf> {
    if caller.parent.is_some() || caller.own_worker()?.is_some() {
        let remedy = "ask them to run this in a shell of their own";
        return Err(Kind::Refused.error("only a person can decide what is trusted", remedy));
    }
    let cwd = caller.cwd()?;
    let outside = || {
        Kind::Git.error(
            format!("{} is not in a git checkout", cwd.display()),
            "run this in the repository",
        )
    };
    project::main_checkout(&cwd).ok_or_else(outside)
}

/// Lists the roles that the caller can use where it is.
#[derive(Serialize, Deserialize)]
pub struct ListRoles {}

impl Request for ListRoles {
    type Reply = Roles;

    async fn run(self, cx: &Context<'_>) -> Result<Roles> {
        let project = Project::load(&cx.caller.home, &cx.caller.cwd()?)?;
        if let Some(note) = project.ignored_note() {
            cx.tell(Update::Note(note))?;
        }
        Roles::load(&project, &cx.caller.env)
    }
}
