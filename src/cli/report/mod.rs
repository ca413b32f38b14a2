mod screen;

use std::path::PathBuf;

use super::Shell;
use super::output::Exit;
use crate::error::{Kind, Result};
use crate::model::ids::Target;
use crate::requests::name::Scope;
use crate::requests::record;
use crate::store::files;

/// Show what needs you, what was done, what failed, what was refused, and what it cost
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness report --html night.html")]
pub struct ReportArgs {
    #[command(flatten)]
    subject: ScopeArgs,
    /// Also write one page with a timeline, and each task's prompt, answer and diff
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

/// The arguments that pick a part of the record.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct ScopeArgs {
    /// A worker or a run [default: this session]
    #[arg(value_name = "NAME", add = super::completions::workers())]
    name: Option<Target>,
    /// Cover every session
    #[arg(long, conflicts_with = "name")]
    all: bool,
}

impl ScopeArgs {
    pub fn scope(self) -> Scope {
        self.name.map_or(if self.all { Scope::Everything } else { Scope::Session }, Scope::Of)
    }
}

impl ReportArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let scope = self.subject.scope();
        let is_of_session = matches!(scope, Scope::Session);
        let account = match &self.html {
            None => cx.call(record::Report(scope)).await?,
            Some(path) => {
                let (account, page) = cx.call(record::ReportPage(scope)).await?;
                files::replace(path, page).map_err(|error| {
                    let remedy = "give `--html` a file in a directory that exists, and that you \
                                  can write to";
                    Kind::Io.error(error.message, remedy)
                })?;
                account
            }
        };
        cx.out.show(&account, &screen::words(&account))?;
        if account.tasks.is_empty() && is_of_session && !cx.out.json {
            cx.out.say("hint: `--all` covers the other sessions");
        }
        for error in &account.errors {
            cx.out.say(&format!("error: {error}"));
        }
        // Freeing a large one takes longer than ending the process does.
        std::mem::forget(account);
        Ok(Exit::Done)
    }
}
