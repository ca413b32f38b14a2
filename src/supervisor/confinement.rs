//! Gives the sandbox's policy what it needs from the settings, a worker and its harness.

use std::path::{Path, PathBuf};

use crate::adapters::Harness;
use crate::adapters::assets::Assets;
use crate::error::Result;
use crate::git::{RepoPrograms, confined};
use crate::model::spec::Confinement;
use crate::platform::env::Env;
use crate::platform::sandbox::Grants;
use crate::sandbox::Sandbox;
use crate::sandbox::policy::{SandboxPolicy, confinement_of};
use crate::settings::Settings;
use crate::store::{Home, Worker, files};

/// Returns the sandbox for set-up, checks and hooks, if they are confined.
pub fn of_commands(home: &Home, confinement: Option<&Confinement>) -> Result<Option<Sandbox>> {
    confinement.map(|confinement| policy(home, &Env::current(), confinement)?.sandbox()).transpose()
}

/// Returns the sandbox for a worker's own set-up, checks and hooks.
pub fn of_workers_commands(worker: &Worker) -> Result<Option<Sandbox>> {
    of_commands(&worker.home, confinement_of(&worker.spec, &Env::current()).as_ref())
}

/// Returns the sandbox for a worker's harness, if it is confined. `env` is the harness's.
pub(super) fn of_harness(worker: &Worker, harness: Harness, env: &Env) -> Result<Option<Sandbox>> {
    let Some(confinement) = confinement_of(&worker.spec, env) else { return Ok(None) };
    let mut policy = policy(&worker.home, env, &confinement)?;
    let (state_dirs, own_sockets) = (harness.state_dirs(env), worker.socket_dir()?);
    state_dirs
        .iter()
        .chain([&own_sockets, &worker.outbox()])
        .try_for_each(|dir| files::create_dir(dir))?;
    // A login may be a link out of those folders. `~/.claude.json` is left out: Claude could not
    // lock or replace it, and would write it in place while another does.
    policy.cli_state = [state_dirs, harness.credential_files(env)].concat();
    policy.extra.writable.extend([worker.outbox(), own_sockets]);
    policy.extra.sockets.extend([worker.socket()?, worker.harness_socket()?]);
    policy.sandbox().map(Some)
}

/// Takes a confined worker's worktree off its branch, which it could not move.
pub(super) fn detach(Worker { spec, .. }: &Worker) -> Result<()> {
    let programs = RepoPrograms::for_caller(spec.caller_is_limited);
    spec.confined_worktree().map_or(Ok(()), |worktree| confined::detach(worktree, programs))
}

/// Moves a confined worker's branch to its last commit.
pub fn update_branch(Worker { spec, .. }: &Worker) -> Result<()> {
    let programs = RepoPrograms::for_caller(spec.caller_is_limited);
    spec.confined_worktree().map_or(Ok(()), |worktree| confined::update_branch(worktree, programs))
}

/// Tidies up after a launch. A branch that cannot be moved now is moved at the next verdict.
pub(super) fn leave(worker: &Worker) {
    drop(worker.socket_dir().map(std::fs::remove_dir_all));
    drop(update_branch(worker));
}

fn policy<'a>(
    home: &'a Home,
    env: &'a Env,
    Confinement { root, origin }: &'a Confinement,
) -> Result<SandboxPolicy<'a>> {
    let writable: Vec<_> =
        Settings::load(env)?.sandbox.writable.iter().map(|path| path.expanded(env)).collect();
    writable.iter().for_each(|path| create_if_missing(path));
    let sockets: Vec<PathBuf> = writable.iter().filter(|path| !path.is_dir()).cloned().collect();
    Ok(SandboxPolicy {
        home,
        env,
        exe: Assets::pin(home)?.exe(),
        settings: Settings::path(env),
        root,
        origin: origin.as_deref(),
        cli_state: Vec::new(),
        extra: Grants { writable, sockets, hidden: Vec::new() },
    })
}

/// Creates a missing path as a folder, unless it is named like a file. Only what exists can be
/// granted.
fn create_if_missing(path: &Path) {
    if path.extension().is_none() {
        std::fs::create_dir_all(path).ok();
    }
}
