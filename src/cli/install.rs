use std::io::{IsTerminal, stdin};

use serde_json::json;

use super::Shell;
use super::output::Exit;
use crate::adapters::Harness;
use crate::error::{Context as _, Kind, Result};
use crate::ops::install::{self, PlanInstall};

const WARNING: &str =
    "The tool is pre-approved, and its workers run with your privileges: that amounts to giving the agent a shell.";

/// The arguments of `install` and `uninstall`.
#[derive(clap::Args)]
pub struct Install {
    /// The CLIs [default: all that are installed]
    #[arg(value_name = "HARNESS", add = super::completions::harnesses())]
    harnesses: Vec<Harness>,
    /// Apply the plan without asking
    #[arg(short, long)]
    yes: bool,
}

impl Install {
    pub async fn run(self, cx: &Shell, wanted: bool) -> Result<Exit> {
        let plan = PlanInstall { harnesses: self.harnesses, wanted };
        let steps = cx.call(plan.clone()).await?;
        let applied = json!({"steps": steps, "applied": true});
        if steps.is_empty() {
            return cx.out.done(&applied, "There is nothing to change.");
        }
        for planned in &steps {
            cx.out.say(&format!("{:<9} {}", planned.harness, planned.step));
        }
        if wanted {
            cx.out.say(WARNING);
        }
        if !self.yes && !confirmed(cx)? {
            return Err(Kind::Refused.error("nothing was changed", "`--yes` applies the plan"));
        }
        cx.call(install::Install { plan, approved: steps }).await?;
        cx.out.done(&applied, "Done. It takes effect when each CLI next starts.")
    }
}

fn confirmed(cx: &Shell) -> Result<bool> {
    let mut answer = String::new();
    if stdin().is_terminal() {
        cx.out.say("Apply this plan? [y/N]");
        stdin().read_line(&mut answer).doing("read the answer")?;
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
