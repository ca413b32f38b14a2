//! This binary at the edge of a sandbox: on a program's way into one, and as a command that is run
//! inside one.

use super::output::{Exit, Output};
use crate::error::Result;
use crate::model::options::Access;
use crate::platform::env;
use crate::sandbox;
use crate::supervisor::delegation;
use crate::workers::caller::Caller;

/// Becomes a confined program, if that is what we were started for. This comes first, since it
/// delays that program.
pub fn enter_if_asked() -> Option<Exit> {
    let mut args = std::env::args_os().skip(1);
    (args.next()? == sandbox::VERB).then(|| Output { json: false }.error(&sandbox::enter(args)))
}

/// Has the supervisor run this command, if it comes from a confined worker and cannot run in its
/// sandbox.
pub async fn delegate_if_confined() -> Result<Option<Exit>> {
    let args: Vec<_> = std::env::args_os().skip(1).collect();
    let is_set = |name| std::env::var_os(name).is_some();
    if !is_set(env::WORKER) || is_set(env::CONFINED_TO) || !delegation::is_delegable(&args) {
        return Ok(None);
    }
    match Caller::at_shell(None)?
        .own_worker()?
        .filter(|worker| worker.spec.access == Access::Confined)
    {
        Some(worker) => {
            delegation::delegate(&worker, args).await.map(|code| Some(Exit::Code(code)))
        }
        None => Ok(None),
    }
}
