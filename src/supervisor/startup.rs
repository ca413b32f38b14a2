//! What a harness starts with: its instructions, its environment, and any warm-up.

use std::fs;
use std::process::Stdio;

use super::LoopEvent;
use super::harness_io::HarnessIo;
use crate::adapters::assets::Assets;
use crate::adapters::{Harness, Setup, TaskBudget, WarmUp};
use crate::error::{ErrorContext, Result};
use crate::model::launch_mark::LaunchMark;
use crate::model::options::Access;
use crate::model::spec::Spec;
use crate::model::state::WorkerState;
use crate::model::task_options::TaskOptions;
use crate::platform::env::{self, Env};
use crate::platform::fs::Lock;
use crate::platform::socket;
use crate::sandbox::policy::confinement_of;
use crate::settings::Settings;
use crate::store::lease::{Lease, Teardown};
use crate::store::{Worker, files};

const TERMINAL: [&str; 4] = ["TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "COLORTERM"];

const ABOUT_WORKERS: &str = "You are a worker: another agent or a person hands you tasks, and \
                             your final message is returned to them as the result. Make it \
                             complete in itself.";
const ABOUT_SHIMS: &str = " Two shell commands help. `harness-done \"summary\"` records a \
                           one-line summary; it is optional and does not end the task. If you \
                           cannot go on without a decision, run `harness-ask \"question\"` and \
                           end your turn: the answer comes as your next message.";

const ABOUT_SANDBOX: &str = " You are confined: you can write only in your checkout, the temp \
                             directories and package caches. You can commit and merge, and git's \
                             error about `packed-refs.lock` is harmless. You cannot make a branch, \
                             stash, change git's config or use sudo. If the task needs more, say \
                             so.";

/// Returns what is added to the harness's system prompt.
fn instructions(spec: &Spec, harness: Harness) -> String {
    let has_shell = spec.access != Access::ReadOnly || harness.capabilities().sandboxed;
    let role = spec.instructions.as_ref().map(|role| format!("\n\n{role}")).unwrap_or_default();
    let sandbox = if spec.access == Access::Confined { ABOUT_SANDBOX } else { "" };
    format!("{ABOUT_WORKERS}{}{sandbox}{role}", if has_shell { ABOUT_SHIMS } else { "" })
}

/// Gathers what a route is built from, and writes the file of instructions.
pub fn route_setup(
    worker: &Worker,
    harness: Harness,
    state: &WorkerState,
    settings: &Settings,
    env: Env,
    assets: Assets,
) -> Result<Setup> {
    let instructions = instructions(&worker.spec, harness);
    let instructions_file = worker.dir.join("instructions.md");
    files::write(&instructions_file, &instructions)?;
    let harness_socket = worker.harness_socket()?;
    fs::remove_file(&harness_socket).ok();
    Ok(Setup {
        spec: worker.spec.clone(),
        has_contract: state.contract.is_some(),
        conversation: state.conversation.clone(),
        env,
        assets,
        worker_dir: worker.dir.clone(),
        outbox: worker.outbox(),
        harness_socket,
        instructions,
        instructions_file,
        requires_guard: settings.guard.required,
    })
}

/// Returns a task's budget. Only the user's ceilings bind a subscription for which none was asked.
pub fn budget(spec: &Spec, task: &TaskOptions, settings: &Settings) -> TaskBudget {
    let by_the_token = task.budget_usd(spec);
    let by_subscription =
        match spec.limits.subscription_budget_usd.filter(|_| task.max_budget_usd.is_none()) {
            // The worker may have been spawned on another machine, or under a higher ceiling.
            Some(usd) => (usd > 0.0)
                .then_some(usd)
                .into_iter()
                .chain(settings.ceilings.budget_usd)
                .reduce(f64::min),
            None => by_the_token,
        };
    TaskBudget { by_the_token, by_subscription }
}

/// Returns the harness's environment: the caller's, without what belongs to the caller alone, and
/// with our variables and shims.
pub fn environment(worker: &Worker, launch: u32, mut env: Env, assets: &Assets) -> Result<Env> {
    Harness::scrub_all(&mut env);
    env.remove(&[env::SESSION, env::CONFINED_TO, "LINES", "COLUMNS", "OLDPWD"]);
    env.remove(&env::PANE);
    if worker.spec.has_pane() {
        env.copy_from(&Env::current(), &[&env::PANE[..], &TERMINAL].concat());
    }
    env.prepend_to_path(assets.shims());
    env.set("PWD", &worker.spec.cwd);
    env.set(env::HOME, worker.home.root());
    env.set(env::WORKER, worker.spec.full_name());
    env.set(env::LAUNCH_MARK, LaunchMark { worker: worker.spec.uid, launch }.to_string());
    env.set(env::SOCKET, socket::name_for_plugins(&worker.socket()?));
    env.set(env::OUTBOX, worker.outbox());
    Lease::variables_in(&worker.home, &worker.spec.cwd)?
        .into_iter()
        .for_each(|(name, value)| env.set(name, value));
    Ok(env)
}

/// Notes the teardown of the worker's own worktree, before anything runs there.
pub fn note_teardown(spec: &Spec, env: &Env) -> Result<()> {
    let Some(worktree) = &spec.worktree else { return Ok(()) };
    let teardown =
        |script| Teardown { script, cwd: spec.cwd.clone(), confinement: confinement_of(spec, env) };
    Lease::of(&worktree.root).set_teardown(worktree.teardown.clone().map(teardown))
}

/// Runs the warm-up if this build of the harness has not had it, one worker at a time, then
/// reports. If it fails, the real start will say why.
pub fn warm_up(worker: &Worker, warm_up: WarmUp, io: &HarnessIo) -> Result<()> {
    let path = worker.home.root().join(format!("{}.warm", worker.spec.harness));
    let limit = worker.spec.limits.start_timeout;
    let lock = files::lock_file(&path)?;
    let stamp = io.build_stamp();
    let children = io.children.clone();
    let queue = io.queue.clone();
    let locked = path.clone();
    let mut command = io.command(&warm_up.program);
    tokio::task::spawn_local(async move {
        let _lock = tokio::task::spawn_blocking(move || {
            files::lock_as(lock, &locked, Lock::Exclusive, limit)
        })
        .await;
        let is_warm =
            warm_up.creates.exists() && fs::read_to_string(&path).is_ok_and(|done| done == stamp);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        if !is_warm
            && let Ok(child) = command.spawn()
            && children.exit_of(child.id()).await.success()
            && let Err(error) = fs::write(&path, stamp).at("write", &path)
        {
            tracing::warn!(%error, "the warm-up will be repeated");
        }
        queue.push(LoopEvent::WarmedUp).await;
    });
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_system_prompt_grows_by_less_than_600_bytes() {
        assert!(super::ABOUT_WORKERS.len() + super::ABOUT_SHIMS.len() < 600);
    }
}
