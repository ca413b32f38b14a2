use std::path::PathBuf;

use super::flags::{BatchFlags, ContractFlags, EveryHost, PlanFlags};
use super::output::Exit;
use super::task_text::TaskText;
use super::{Shell, foreground, runs};
use crate::error::Result;
use crate::model::ids::Name;
use crate::requests::plans::{ShowPlan, StartDraft, StartPlans};

/// Turn a Markdown plan into a branch of verified, reviewed commits
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness plan run docs/auth.md -H claude --check 'cargo \
                        test' --review codex")]
pub struct PlanArgs {
    #[command(subcommand)]
    verb: PlanCommand,
}

/// What to do with a plan.
#[derive(clap::Subcommand)]
enum PlanCommand {
    /// Print a plan's steps and checks as they would run; no model is called
    #[command(after_help = "Example:\n  multi-harness plan show docs/auth.md")]
    Show {
        /// The plan
        #[arg(value_hint = clap::ValueHint::FilePath)]
        file: PathBuf,
        /// The run's name [default: the file's]
        #[arg(long)]
        name: Option<Name>,
        #[command(flatten)]
        contract: ContractFlags,
    },
    /// Run each plan on a branch of its own; give the same command again to resume it
    #[command(after_help = "Example:\n  multi-harness plan run docs/auth.md -H claude --check \
                            'cargo test' --review codex")]
    #[command(mut_arg("host", EveryHost::allow_repeats))]
    Run {
        /// The plans
        #[arg(value_name = "FILE", required = true, value_hint = clap::ValueHint::FilePath)]
        files: Vec<PathBuf>,
        /// The run's name [default: the file's]
        #[arg(long)]
        name: Option<Name>,
        /// Do this step and all later ones again; their old commits are set aside
        #[arg(long, value_name = "N")]
        redo: Option<usize>,
        #[command(flatten)]
        flags: BatchFlags,
    },
    /// Have a read-only worker turn a request into a plan for you to approve
    #[command(after_help = "Example:\n  multi-harness plan draft retries -H claude \"Retry \
                            failed uploads.\"")]
    Draft {
        /// The run's name
        name: Name,
        #[command(flatten)]
        text: TaskText,
        #[command(flatten)]
        flags: PlanFlags,
    },
}

impl PlanArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        match self.verb {
            PlanCommand::Show { file, name, contract } => {
                let report = cx.call(ShowPlan { file, name, terms: contract.terms()? }).await?;
                cx.out.show(&report, &runs::preview(&report))
            }
            PlanCommand::Run { files, name, redo, flags } => {
                let detaches = flags.each.detach;
                foreground::attend(
                    cx,
                    cx.call(StartPlans { files, name, asked: flags.asked(&cx.caller)?, redo }),
                    detaches,
                )
                .await
            }
            PlanCommand::Draft { name, text, flags } => {
                let detaches = flags.detach;
                let draft =
                    StartDraft { name, asked: flags.asked(&cx.caller)?, request: text.read(cx)? };
                foreground::attend(cx, async { Ok(vec![cx.call(draft).await?]) }, detaches).await
            }
        }
    }
}
