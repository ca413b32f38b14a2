use serde_json::json;

use super::Shell;
use super::output::Exit;
use crate::adapters::Harness;
use crate::error::{Kind, Result};
use crate::settings::plans::{Commands, PlanDefaults};
use crate::text;
use crate::workers::init::{self, InitProposal, ProposeInit};

/// Find this repository's set-up and checks, try them, and make them the defaults of its plans
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness init -H claude")]
pub struct InitArgs {
    /// The harness that does the work [default: the one in the settings, else the first that is
    /// installed]
    #[arg(short = 'H', long, value_name = "HARNESS", add = super::completions::harnesses())]
    harness: Option<Harness>,
    /// Try the commands, and write and trust the settings file, without asking
    #[arg(short, long)]
    yes: bool,
}

impl InitArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let approved = cx.call(ProposeInit { harness: self.harness }).await?;
        cx.out.say(&shown(&approved));
        if !self.yes && !cx.confirms("Try these, then write and trust the file?").await? {
            return Err(Kind::Refused.error(
                "nothing was run or changed",
                "answer y, or give `--yes` to skip the question",
            ));
        }
        let PlanDefaults { harness, review, commands } = &approved.defaults;
        let Commands { setup, checks, teardown, .. } = commands;
        let mut written = json!({
            "file": approved.file, "harness": harness, "review": review,
            "setup": setup, "checks": checks.clone().unwrap_or_default(), "teardown": teardown,
        });
        let (file, has_checks) =
            (approved.file.display().to_string(), checks.iter().flatten().count() > 0);
        let failure = cx.call(init::Init { approved }).await?;
        written["failure"] = json!(failure);
        let again = "and run `multi-harness init` again";
        let words = match &failure {
            Some(failure) => format!(
                "{failure}\n{file} is written and trusted, but a plan would fail in the same way. \
                 Correct the cause or the command, {again}."
            ),
            None if has_checks => {
                format!("The checks pass. {file} is written and trusted; commit it.")
            }
            None => format!(
                "{file} is written and trusted, with no check. Add `checks = [\"COMMAND\"]` under \
                 [plans], {again}."
            ),
        };
        cx.out
            .done(&written, &words)
            .map(|done| if failure.is_some() { Exit::NotCompleted } else { done })
    }
}

fn shown(InitProposal { file, defaults, other_files, is_confined, .. }: &InitProposal) -> String {
    let Commands { setup, checks, teardown, .. } = &defaults.commands;
    let single =
        |key: &'static str, value: &Option<String>| value.clone().map(|value| (key, value));
    let rows = [
        single("harness", &defaults.harness),
        single("review", &defaults.review),
        single("setup", setup),
    ];
    let rows = rows
        .into_iter()
        .flatten()
        .chain(checks.iter().flatten().map(|check| ("check", check.clone())));
    let rows = rows.chain(single("teardown", teardown));
    let rows =
        rows.chain(other_files.iter().map(|path| ("also trusts", path.display().to_string())));
    let place = if *is_confined { "in the sandbox" } else { "with your privileges" };
    // A command is shown whole, since it is about to be run.
    let lines = Vec::from_iter(rows.map(|(key, value)| format!("{key:<12} {value}")));
    format!(
        "For {}, whose commands run {place}:\n{}",
        file.display(),
        text::indented(&lines.join("\n"))
    )
}
