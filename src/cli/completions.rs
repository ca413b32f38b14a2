use clap_complete::env::Shells;
use clap_complete::{ArgValueCandidates, CompletionCandidate};
use serde_json::json;

use super::Shell;
use super::output::Exit;
use crate::adapters::Harness;
use crate::error::{ErrorContext as _, Result};
use crate::workers::caller::Caller;

/// Print the shell code that completes commands and worker names
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(multi-harness completions bash)")]
pub struct CompletionsArgs {
    /// Your shell
    #[arg(value_parser = ["bash", "zsh", "fish"])]
    shell: String,
}

impl CompletionsArgs {
    pub fn run(self, cx: &Shell) -> Result<Exit> {
        let mut script = Vec::new();
        if let Some(shell) = Shells::builtins().completer(&self.shell) {
            shell
                .write_registration(
                    VARIABLE,
                    "multi-harness",
                    "multi-harness",
                    "multi-harness",
                    &mut script,
                )
                .doing("write the script")?;
        }
        let script = String::from_utf8_lossy(&script);
        cx.out.show(&json!({"script": script}), &script)
    }
}

/// Set by that code when it asks us for candidates.
pub const VARIABLE: &str = "MULTI_HARNESS_COMPLETE";

pub fn workers() -> ArgValueCandidates {
    ArgValueCandidates::new(|| {
        let Ok(caller) = Caller::at_shell(None) else { return Vec::new() };
        let workers = caller.home.workers(None).into_iter().flatten().flatten();
        let name = |worker: crate::store::Worker| {
            if worker.spec.session == caller.session {
                worker.spec.name.to_string()
            } else {
                worker.spec.full_name()
            }
        };
        let runs = crate::plans::verbs::find::known_runs(&caller).unwrap_or_default();
        let of_runs = runs.iter().map(|run| run.spec.name.to_string());
        workers.map(name).chain(of_runs).map(CompletionCandidate::new).collect()
    })
}

pub fn harnesses() -> ArgValueCandidates {
    ArgValueCandidates::new(|| Harness::names().into_iter().map(CompletionCandidate::new).collect())
}
