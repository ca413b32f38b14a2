//! Gives a repository its `[plans]` defaults. [`detect`] finds them, with [`node`] and [`python`]
//! for those ecosystems. They are then proposed, tried in the clean checkout, written and trusted.

mod detect;
mod node;
mod python;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use toml_edit::{Array, DocumentMut};

use super::caller::Caller;
use super::project::root_to_trust;
use super::{Context, Request, Update, confinement, teardown};
use crate::adapters::Harness;
use crate::error::{ErrorContext as _, Kind, Result};
use crate::git::{Git, worktree};
use crate::landing::clean::{Checks, CleanCheckout};
use crate::model::brief;
use crate::settings::options::Terms;
use crate::settings::plans::{Commands, PlanDefaults};
use crate::settings::project::{self, Project};
use crate::settings::{Settings, file};
use crate::store::files;

/// Finds the defaults of the repository that the caller is in. Nothing is run or changed.
#[derive(Serialize, Deserialize)]
pub struct ProposeInit {
    pub harness: Option<Harness>,
}

/// What `init` would try, write and trust.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct InitProposal {
    pub root: PathBuf,
    pub file: PathBuf,
    /// What the file has, and what was found where it has nothing.
    pub defaults: PlanDefaults,
    /// The project's roles and guidance, which are trusted with it.
    pub other_files: Vec<PathBuf>,
    /// Whether the commands run in the sandbox.
    pub is_confined: bool,
    /// A digest of the project's files as they are.
    digest: String,
}

impl Request for ProposeInit {
    type Reply = InitProposal;

    async fn run(self, cx: &Context<'_>) -> Result<InitProposal> {
        let (caller, root) = (cx.caller, root_to_trust(cx.caller)?);
        let settings = Settings::load(&caller.env)?;
        let (project, digest) = Project::as_written(&root)?;
        let mut defaults = project.plan_defaults();
        if let Some(harness) = self.harness {
            settings.locate(harness, &caller.env)?;
            defaults.harness = Some(harness.name().into());
        }
        let is_installed = |harness: &Harness| settings.locate(*harness, &caller.env).is_ok();
        let installed = || Some(Harness::all().find(is_installed)?.name().into());
        let harness = settings.plans.defaults().harness.or_else(installed);
        let commands = detect::commands_in(&Git::of_checkout(&root, caller.repo_programs()?)?)?;
        Ok(InitProposal {
            file: project::config_path(&root),
            defaults: defaults.or(PlanDefaults { harness, review: None, commands }),
            other_files: project
                .roles
                .into_iter()
                .chain(project.guidance)
                .map(|(path, _)| path)
                .collect(),
            is_confined: confinement::why_unconfined_here().is_none(),
            root,
            digest,
        })
    }
}

/// Carries out a proposal that a person has seen. The reply is what failed in the trial, if
/// anything did. The file is written even then, so that there is something to correct, and no run
/// goes ahead without its checks.
#[derive(Serialize, Deserialize)]
pub struct Init {
    pub approved: InitProposal,
}

impl Request for Init {
    type Reply = Option<String>;

    async fn run(self, cx: &Context<'_>) -> Result<Option<String>> {
        let (caller, root) = (cx.caller, root_to_trust(cx.caller)?);
        let InitProposal { defaults, is_confined, digest, .. } = self.approved;
        let failure = try_out(cx, &root, &defaults.commands, is_confined)?;
        let path = project::config_path(&root);
        if Project::as_written(&root)?.1 != digest {
            let cause = format!(
                "{} has changed since it was shown",
                path.parent().unwrap_or(&path).display()
            );
            return Err(
                Kind::Conflict.error(cause, "nothing was written; run `multi-harness init` again")
            );
        }
        let text = with_defaults(&file::read_exactly(&path)?.unwrap_or_default(), &defaults)?;
        std::fs::create_dir_all(path.parent().unwrap_or(&path))
            .at("create the folder of", &path)?;
        files::replace(&path, text)?;
        super::project::Trust { trusted: true }.run(&Context::new(caller, &|_| Ok(()))).await?;
        Ok(failure)
    }
}

/// Runs the commands on HEAD in the clean checkout, as a run would, and describes the first that
/// fails.
fn try_out(
    cx: &Context<'_>,
    root: &Path,
    commands: &Commands,
    is_confined: bool,
) -> Result<Option<String>> {
    if commands.list().is_empty() {
        return Ok(None);
    }
    let Caller { home, .. } = cx.caller;
    let programs = cx.caller.repo_programs()?;
    // It is never made. The clean checkout is found from it, and goes with it unless others need
    // that.
    let place =
        worktree::plan(home, root, &format!("init-{}", uuid::Uuid::new_v4().simple()), programs)?
            .worktree;
    let origin = worktree::origin(&place, programs)?;
    let given =
        |command: &Option<String>| command.clone().filter(|command| !command.trim().is_empty());
    let terms = Terms {
        setup: given(&commands.setup),
        teardown: given(&commands.teardown),
        ..Terms::default()
    };
    let mut logs = tempfile::tempdir().doing("make a temporary folder")?;
    let checks = Checks {
        commands: commands.checks.clone().unwrap_or_default(),
        set_up: terms.set_up()?,
        teardown: terms.tear_down()?,
        dir: PathBuf::new(),
        timeout: terms.time_limit(),
        is_confined,
        are_parallel: commands.parallel_checks.unwrap_or(false),
        logs: logs.path().into(),
    };
    cx.tell(Update::Note(format!(
        "trying them in a clean checkout; their output goes to {}",
        checks.logs.display()
    )))?;
    let mut clean = CleanCheckout::new(home, &origin, &place, &checks);
    let tried = match checks.commands[..] {
        [] => clean.at(&place.base_commit).map(|_| None),
        _ => clean.first_failure(&place.base_commit),
    };
    drop(clean);
    worktree::remove_checkouts(&place, programs)?;
    teardown::remove_clean_checkout(cx, &place)?;
    let failure = match tried {
        Err(error) if error.kind == Kind::Launch => Some(error.message),
        tried => tried?.map(|failed| format!("a check failed: {}", brief::failed_check(&failed))),
    };
    logs.disable_cleanup(failure.is_some());
    Ok(failure)
}

/// Returns a config's text with these defaults. Its other keys, its comments and its line ends
/// stay.
fn with_defaults(saved: &str, defaults: &PlanDefaults) -> Result<String> {
    let unreadable =
        |error| Kind::Config.error(format!("the project's config.toml: {error}"), "correct it");
    let mut document: DocumentMut = file::plain(saved).parse().map_err(unreadable)?;
    let plans = document.entry("plans").or_insert_with(toml_edit::table);
    let Commands { setup, checks, .. } = &defaults.commands;
    if let Some(harness) = defaults.harness.as_deref()
        && plans.get("harness").and_then(toml_edit::Item::as_str) != Some(harness)
    {
        let mut value = toml_edit::Value::from(harness);
        if let Some(old) = plans.get("harness").and_then(toml_edit::Item::as_value) {
            *value.decor_mut() = old.decor().clone();
        }
        plans["harness"] = value.into();
    }
    let found = [
        ("setup", setup.as_ref().map(Into::into)),
        ("checks", checks.as_ref().map(|all| Array::from_iter(all).into())),
    ];
    for (key, value) in found {
        if let Some(value) = value.filter(|_| plans.get(key).is_none()) {
            plans[key] = toml_edit::Item::Value(value);
        }
    }
    Ok(document.to_string().replace('\n', if saved.contains("\r\n") { "\r\n" } else { "\n" }))
}
