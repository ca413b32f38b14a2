//! Finds, for `doctor`, the rules and checks that are configured but enforce nothing.

use crate::adapters::Harness;
use crate::guard;
use crate::model::options::{Access, Backend};
use crate::model::state::WorkerStatus;
use crate::platform::env::Env;
use crate::settings::options::Terms;
use crate::settings::role::Role;
use crate::settings::{Settings, effort};
use crate::store::Worker;

/// Something that looks like a limit and is none.
pub struct IneffectiveLimit {
    pub what: String,
    pub why: String,
    pub remedy: &'static str,
}

fn ineffective(
    what: impl Into<String>,
    why: impl Into<String>,
    remedy: &'static str,
) -> IneffectiveLimit {
    IneffectiveLimit { what: what.into(), why: why.into(), remedy }
}

fn installed<'a>(settings: &'a Settings, env: &'a Env) -> impl Iterator<Item = Harness> + 'a {
    Harness::all().filter(|harness| settings.locate(*harness, env).is_ok())
}

/// Lists the ineffective limits in the user's settings.
pub fn in_settings(settings: &Settings, env: &Env) -> Vec<IneffectiveLimit> {
    let ceilings = &settings.ceilings;
    let mut found = Vec::new();
    let is_held_to_budget = |harness: Harness| {
        let is_in_pane =
            matches!(settings.options_for(harness).backend, Some(Backend::Tmux | Backend::Zellij));
        harness.capabilities().enforces_budget && !is_in_pane
    };
    if ceilings.budget_usd.is_some() && !installed(settings, env).any(is_held_to_budget) {
        let why = "no CLI that can hold a task to a budget is installed and runs headless";
        found.push(ineffective(
            "`ceilings.budget_usd`",
            why,
            "limit the time with `ceilings.max_time`",
        ));
    }
    if ceilings.sandboxed_parent_access == Some(Access::ReadOnly) {
        found.push(ineffective(
            "`ceilings.sandboxed_parent_access`",
            "it only ever raises access, and read-only is the lowest level",
            "remove it",
        ));
    }
    for harness in installed(settings, env) {
        let args = settings.options_for(harness).harness_args.0;
        if settings
            .of(harness)
            .allowed_models
            .iter()
            .any(|pattern| pattern.0.glob().chars().all(|c| c == '*'))
        {
            found.push(ineffective(
                format!("`harness.{harness}.allowed_models`"),
                "`*` matches any model",
                "remove `*`",
            ));
        }
        if ceilings.min_effort.is_some() && args.iter().any(|arg| effort::is_set_by(arg)) {
            let why = format!("`harness.{harness}.args` sets the effort itself");
            found.push(ineffective(
                format!("`ceilings.min_effort` on {harness}"),
                why,
                "use the `effort` key",
            ));
        }
    }
    found
}

/// Lists the ineffective limits in a role.
pub fn in_role(role: &Role) -> Vec<IneffectiveLimit> {
    let owner = format!("the role {}", role.name);
    let terms = &role.front.contract;
    let mut found = in_terms(terms, &owner);
    if terms.fix_rounds.is_some_and(|rounds| rounds > 0)
        && terms.is_empty()
        && !role.options.worktree
    {
        found.push(ineffective(
            format!("`fix_rounds` of {owner}"),
            "it has no contract, so no fix round can happen",
            "add a check or paths",
        ));
    }
    found
}

/// Lists the ineffective limits in a worker's contract, if the worker may still be given a task.
pub fn in_worker(worker: &Worker) -> Vec<IneffectiveLimit> {
    let contract = worker
        .state()
        .ok()
        .filter(|state| state.status() <= WorkerStatus::Parked)
        .and_then(|state| state.contract);
    let owner = format!("the worker {}", worker.spec.name.for_commands(&worker.spec.session));
    contract.map(|contract| in_terms(&contract.into(), &owner)).unwrap_or_default()
}

fn in_terms(terms: &Terms, owner: &str) -> Vec<IneffectiveLimit> {
    let checks = terms.checks.iter().filter(|check| guard::cannot_fail(check)).map(|check| {
        let remedy = "end the check with the command whose exit code should count";
        ineffective(format!("the check `{check}` of {owner}"), "it cannot fail", remedy)
    });
    let allows_all =
        |glob: &&String| matches!(glob.trim_start_matches("./"), "" | "." | "*" | "**" | "**/*");
    let globs = terms.allow.iter().filter(allows_all).map(|glob| {
        ineffective(
            format!("`allow` of {owner}"),
            format!("`{glob}` matches every path"),
            "name the paths that may change",
        )
    });
    checks.chain(globs).collect()
}
