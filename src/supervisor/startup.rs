//! Gets a harness as far as being ready: its environment, its first start, and dialogs that come before any plugin
//! is loaded. The screen is read here only to call for a person, never to settle a task.

use std::fs;
use std::process::Stdio;
use std::time::{Duration, Instant};

use super::Happening;
use super::host::Host;
use super::sweep::Mark;
use crate::adapters::{Harness, WarmUp};
use crate::env::{self, Env};
use crate::error::{Context, Result};
use crate::model::options::Access;
use crate::model::spec::Spec;
use crate::platform::processes;
use crate::store::assets::Assets;
use crate::store::{Home, Worker, files};

pub const STALL_WINDOW: Duration = Duration::from_secs(2);
/// Less processor time than this in one window is a program at rest.
const AT_REST_MS: u64 = 100;
/// A dialog with an animation is never at rest.
const SURELY_STALLED: Duration = Duration::from_secs(45);

const TERMINAL: [&str; 4] = ["TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "COLORTERM"];

const ABOUT_WORKERS: &str = "You are a worker: another agent or a person hands you tasks, and your final message is \
    returned to them as the result. Make it complete in itself.";
const ABOUT_SHIMS: &str = " Two shell commands help. `harness-done \"summary\"` records a one-line summary; it is \
    optional and does not end the task. If you cannot go on without a decision, run `harness-ask \"question\"` and end \
    your turn: the answer comes as your next message.";

/// What is added to the harness's system prompt.
pub fn instructions(spec: &Spec) -> String {
    let has_shell = spec.access != Access::ReadOnly || spec.harness.facts().sandboxed;
    let role = spec.instructions.as_ref().map(|role| format!("\n\n{role}")).unwrap_or_default();
    format!("{ABOUT_WORKERS}{}{role}", if has_shell { ABOUT_SHIMS } else { "" })
}

/// The caller's environment, without what belongs to the caller alone.
pub fn environment(worker: &Worker, run: u32, mut env: Env, assets: &Assets) -> Result<Env> {
    Harness::all().for_each(|harness| harness.scrub(&mut env));
    env.remove(&[env::SESSION, "LINES", "COLUMNS", "OLDPWD"]);
    env.remove(&env::PANE);
    if worker.spec.has_pane() {
        env.copy_from(&Env::current(), &[&env::PANE[..], &TERMINAL].concat());
    }
    let mut path = assets.shims().into_os_string();
    path.push(":");
    path.push(env.get_os("PATH").unwrap_or("/usr/bin:/bin".as_ref()));
    env.set("PATH", path);
    env.set("PWD", &worker.spec.cwd);
    env.set(env::HOME, worker.home.root());
    env.set(env::WORKER, worker.spec.full_name());
    env.set(env::RUN, Mark { worker: worker.spec.uid, run }.to_string());
    env.set(env::SOCKET, worker.socket()?);
    env.set(env::OUTBOX, worker.outbox());
    Ok(env)
}

/// Runs the warm-up if this build of the harness has not had it, one worker at a time, then reports. If it fails,
/// the real start will say why.
pub fn warm_up(home: &Home, harness: Harness, warm_up: WarmUp, host: &Host) -> Result<()> {
    let path = home.root().join(format!("{harness}.warm"));
    let (lock, stamp) = (files::lock_file(&path)?, host.build_stamp());
    let (children, queue) = (host.children.clone(), host.queue.clone());
    let mut command = host.command(&warm_up.program);
    tokio::task::spawn_local(async move {
        let _lock = tokio::task::spawn_blocking(move || lock.lock().map(|()| lock)).await;
        let is_warm = warm_up.creates.exists() && fs::read_to_string(&path).is_ok_and(|done| done == stamp);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        if !is_warm
            && let Ok(child) = command.spawn()
            && children.exit_of(child.id()).await.success()
            && let Err(error) = fs::write(&path, stamp).at("write", &path)
        {
            tracing::warn!(%error, "the warm-up will be repeated");
        }
        queue.push(Happening::WarmedUp).await;
    });
    Ok(())
}

/// Tells a TUI that waits for a person from one that is still loading.
pub struct StallWatch {
    since: Instant,
    last: Option<(String, u64)>,
}

impl StallWatch {
    pub fn new() -> Self {
        Self { since: Instant::now(), last: None }
    }

    /// To be called once a window.
    pub fn is_stalled(&mut self, screen: &str) -> bool {
        if screen.is_empty() {
            return false;
        }
        let (all, own_pid) = (processes::all(), std::process::id());
        let ours = all.iter().filter(|process| processes::lineage(process, &all).skip(1).any(|up| up.pid == own_pid));
        let cpu_ms: u64 = ours.map(|process| process.cpu_ms).sum();
        let before = self.last.replace((screen.to_owned(), cpu_ms));
        before.is_some_and(|(old_screen, old_ms)| old_screen == screen && cpu_ms.abs_diff(old_ms) < AT_REST_MS)
            || self.since.elapsed() > SURELY_STALLED
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_system_prompt_grows_by_less_than_600_bytes() {
        assert!(super::ABOUT_WORKERS.len() + super::ABOUT_SHIMS.len() < 600);
    }
}
