use std::io::{IsTerminal, stdin};

use serde_json::json;

use super::Context;
use super::output::Exit;
use crate::adapters::Harness;
use crate::adapters::assets::Assets;
use crate::error::{Context as _, Kind, Result};
use crate::parent::install;
use crate::settings::Settings;

const WARNING: &str =
    "The tool is pre-approved, and its workers run with your privileges: that amounts to giving the agent a shell.";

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
    pub fn run(self, cx: &Context, wanted: bool) -> Result<Exit> {
        let (env, settings) = (&cx.caller.env, Settings::load(&cx.caller.env)?);
        let mut harnesses = self.harnesses;
        if harnesses.is_empty() {
            harnesses.extend(Harness::all().filter(|harness| !wanted || settings.locate(*harness, env).is_ok()));
        }
        let (assets, mut plan) = (Assets::pin_as_current(&cx.caller.home)?, Vec::new());
        for harness in harnesses {
            if wanted {
                settings.locate(harness, env)?;
            }
            plan.extend(harness.installation(wanted, &assets, env)?.into_iter().map(|step| (harness, step)));
        }
        let steps: Vec<_> =
            plan.iter().map(|(harness, step)| json!({"harness": harness, "step": step.description})).collect();
        if plan.is_empty() {
            return cx.out.done(&json!({"steps": steps, "applied": true}), "There is nothing to change.");
        }
        plan.iter().for_each(|(harness, step)| cx.out.say(&format!("{harness:<9} {}", step.description)));
        if wanted {
            cx.out.say(WARNING);
        }
        if !self.yes && !confirmed(cx)? {
            return Err(Kind::Refused.error("nothing was changed", "`--yes` applies the plan"));
        }
        plan.iter().try_for_each(|(harness, step)| install::apply(*harness, step, env))?;
        cx.out.done(&json!({"steps": steps, "applied": true}), "Done. It takes effect when each CLI next starts.")
    }
}

fn confirmed(cx: &Context) -> Result<bool> {
    let mut answer = String::new();
    if stdin().is_terminal() {
        cx.out.say("Apply this plan? [y/N]");
        stdin().read_line(&mut answer).doing("read the answer")?;
    }
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
