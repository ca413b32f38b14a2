use serde_json::json;

use super::Shell;
use super::output::Exit;
use crate::adapters::Harness;
use crate::error::{Kind, Result};
use crate::requests::finish::{PlanPurge, Purge};
use crate::text;
use crate::workers::install::{self, PlanInstall};

const WARNING: &str = "The tool is pre-approved, and its workers run with your privileges: that \
                       amounts to giving the agent a shell.";

/// Add the multi_harness tool to harnesses permanently, after showing the changes
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness install claude codex")]
pub struct InstallArgs {
    /// The CLIs [default: all that are installed]
    #[arg(value_name = "HARNESS", add = super::completions::harnesses())]
    harnesses: Vec<Harness>,
    /// Make the changes without asking
    #[arg(short, long)]
    yes: bool,
}

/// Remove the multi_harness tool from harnesses, after showing the changes
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness uninstall --yes")]
pub struct UninstallArgs {
    #[command(flatten)]
    install: InstallArgs,
    /// Also delete the state directory; refused while a worker is live or has unmerged work
    #[arg(long, conflicts_with = "harnesses")]
    purge: bool,
}

impl InstallArgs {
    pub async fn run(self, cx: &Shell, wanted: bool) -> Result<Exit> {
        let plan = PlanInstall { harnesses: self.harnesses, wanted };
        let steps = cx.call(plan.clone()).await?;
        let applied = json!({"steps": steps, "applied": true});
        if steps.is_empty() {
            return cx.out.done(&applied, "There is nothing to change.");
        }
        show(cx, &steps);
        if wanted {
            cx.out.say(WARNING);
        }
        require_consent(cx, self.yes).await?;
        cx.call(install::Install { plan, approved: steps }).await?;
        cx.out.done(&applied, "Done. It takes effect when each CLI next starts.")
    }
}

impl UninstallArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        if !self.purge {
            return self.install.run(cx, false).await;
        }
        let purge = cx.call(PlanPurge {}).await?;
        let plan = PlanInstall { harnesses: Vec::new(), wanted: false };
        let steps = cx.call(plan.clone()).await?;
        show(cx, &steps);
        cx.out.say(&format!("{:<9} {}", "state", purge.describe()));
        require_consent(cx, self.install.yes).await?;
        let mut applied = json!({"steps": steps, "applied": true, "purged": purge});
        cx.call(install::Install { plan, approved: steps }).await?;
        let kept = cx.call(Purge { approved: purge }).await?;
        applied["kept"] = json!(kept);
        let kept: Vec<_> = kept.iter().map(|path| path.display().to_string()).collect();
        if !kept.is_empty() {
            cx.out.say(&format!(
                "note: left alone, since multi-harness may not have written it: {}",
                text::some(&kept)
            ));
        }
        cx.out.done(&applied, "Done. Your settings and the program itself are still there.")
    }
}

fn show(cx: &Shell, steps: &[install::PlannedStep]) {
    for planned in steps {
        cx.out.say(&format!("{:<9} {}", planned.harness, planned.step));
    }
}

async fn require_consent(cx: &Shell, is_given: bool) -> Result<()> {
    if is_given || cx.confirms("Apply this plan?").await? {
        return Ok(());
    }
    Err(Kind::Refused.error(
        "nothing was changed",
        "answer y, or give `--yes` to apply the plan without a question",
    ))
}
