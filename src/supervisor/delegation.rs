//! Runs our own commands for a confined worker, which cannot write to the state directory itself.
//!
//! The command in the sandbox sends its arguments and its standard streams to the supervisor. That
//! runs it outside, in the environment that the worker was started with, and as a caller who is
//! bound to the worker's checkout and to a session of its own.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use tokio::io::BufReader;
use tokio::task::spawn_local;

use super::control::{ControlCommand, ControlConnection};
use super::event_loop::Supervisor;
use crate::adapters::Harness;
use crate::adapters::assets::Assets;
use crate::error::{ErrorContext, Kind, Result};
use crate::model::ids::Name;
use crate::platform::env::{self, Env};
use crate::platform::{process, socket, wire};
use crate::sandbox::policy::confinement_of;
use crate::store::Worker;

/// The commands that write to the state directory or depend on the session, and change nothing else
/// of the user's.
const VERBS: &str = "run spawn send wait result status stop close interrupt steer screen keys \
                     logs events rm diff merge amend plan why handoff mcp link";

/// One of our commands, as a confined worker has run it.
#[derive(Serialize, Deserialize)]
pub struct Delegated {
    args: Vec<OsString>,
    cwd: PathBuf,
    /// Only the variables by which a harness or a check makes itself known to its children.
    env: Env,
}

/// Returns whether these arguments are those of a command that a supervisor would run.
pub fn is_delegable(args: &[OsString]) -> bool {
    let verb = args.iter().find(|arg| *arg != "--json");
    verb.is_some_and(|verb| VERBS.split(' ').any(|known| verb == known))
}

fn harness_variables() -> Vec<&'static str> {
    let of = |harness: Harness| {
        let facts = harness.capabilities();
        [facts.own_variables, &[facts.conversation_variable]].concat()
    };
    // With the last, a command that a check runs does not wait for that check to end.
    Harness::all().flat_map(of).chain([env::CHECK_LOCK]).collect()
}

/// Has the worker's supervisor run this process's command on its streams, and returns the exit
/// code.
pub async fn delegate(worker: &Worker, args: Vec<OsString>) -> Result<u8> {
    let mut env = Env::default();
    env.copy_from(&Env::current(), &harness_variables());
    let command =
        Delegated { args, cwd: std::env::current_dir().doing("find the current directory")?, env };
    let address = worker.socket()?;
    let exchange = async {
        let mut connection = BufReader::new(socket::connect(&address).await?);
        wire::send(&mut connection, &ControlCommand::Delegate(command)).await?;
        // The streams must not reach it together with the line before, whose reader would drop
        // them.
        wire::receive::<()>(&mut connection).await?;
        socket::send_own_streams(connection.get_ref()).await?;
        wire::receive::<Result<u8>>(&mut connection).await
    };
    exchange.await.doing("have the worker's supervisor run the command")?
}

impl Supervisor {
    /// Runs the command until it ends, or the one that has asked for it does.
    pub(super) fn run_delegated(&self, delegated: Delegated, mut connection: ControlConnection) {
        let command = self.delegated_command(delegated);
        let (children, running) = (self.io.children.clone(), self.io.delegated.clone());
        spawn_local(async move {
            wire::send(&mut connection, &()).await?;
            let [stdin, stdout, stderr] = socket::receive_streams(connection.get_ref()).await?;
            let started = command.and_then(|mut command| {
                command.stdin(stdin).stdout(stdout).stderr(stderr).spawn().doing("start it")
            });
            let pid = match started {
                Ok(child) => child.id(),
                Err(error) => return wire::send(&mut connection, &Result::<u8>::Err(error)).await,
            };
            running.borrow_mut().push(pid);
            let exit = children.exit_of(pid);
            let status = tokio::select! {
                status = exit => Some(status),
                _ = wire::read_line(&mut connection) => None,
            };
            running.borrow_mut().retain(|other| *other != pid);
            match status {
                Some(status) => {
                    wire::send(&mut connection, &Result::<u8>::Ok(process::exit_code(status))).await
                }
                None => {
                    children.terminate(pid);
                    io::Result::Ok(())
                }
            }
        });
    }

    fn delegated_command(
        &self,
        Delegated { args, cwd, env: theirs }: Delegated,
    ) -> Result<std::process::Command> {
        let spec = &self.worker.spec;
        let mut env = self.io.env.clone();
        let Some(confinement) = confinement_of(spec, &env).filter(|_| is_delegable(&args)) else {
            return Err(Kind::Refused.error(
                "a confined worker cannot use that command",
                "do the work without that, or ask a person to do it",
            ));
        };
        env.copy_from(&theirs, &harness_variables());
        env.set(env::CONFINED_TO, confinement.root);
        env.set(
            env::SESSION,
            Name::of_conversation(spec.harness.as_str(), &spec.uid.to_string()).as_str(),
        );
        let mut command = std::process::Command::new(Assets::pin(&self.worker.home)?.exe());
        process::in_own_group(command.args(args).current_dir(cwd).env_clear().envs(env.iter()));
        Ok(command)
    }
}
