mod screen;

use std::path::PathBuf;
use std::time::SystemTime;

use super::Shell;
use super::output::{Exit, terminal_width};
use crate::error::{Kind, Result};
use crate::model::ids::Target;
use crate::requests::name::Scope;
use crate::requests::record;
use crate::store::files;

/// Longer lines of prose are hard to read.
const MAX_WIDTH: usize = 120;

/// Show what needs you, what was done, what failed, what was refused, and what it cost
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness report --since 18:00 --html night.html")]
pub struct ReportArgs {
    /// A worker or a run [default: all of this repository; with --json or --session, or outside a
    /// repository, all of the session]
    #[arg(value_name = "NAME", add = super::completions::workers())]
    name: Option<Target>,
    /// Cover every repository and session
    #[arg(long, conflicts_with = "name")]
    all: bool,
    /// Leave out what was over before then, unless it needs you: 12h, 18:00 or 2027-01-31
    #[arg(long, value_name = "WHEN", value_parser = super::dates::parse_past)]
    since: Option<SystemTime>,
    /// Also write one page with a timeline, and each task's prompt, answer and diff
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl ReportArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let unnamed = if self.all { Scope::Everything } else { cx.usual_scope() };
        let request =
            record::Report { scope: self.name.map_or(unnamed, Scope::Of), since: self.since };
        let account = match &self.html {
            None => cx.call(request).await?,
            Some(path) => {
                let (account, page) = cx.call(record::ReportPage(request)).await?;
                files::replace(path, page).map_err(|error| {
                    let remedy = "give `--html` a file in a directory that exists, and that you \
                                  can write to";
                    Kind::Io.error(error.message, remedy)
                })?;
                account
            }
        };
        let width = terminal_width().unwrap_or(80).min(MAX_WIDTH);
        cx.out.show(&account, &screen::words(&account, width))?;
        for error in &account.errors {
            cx.out.say(&format!("error: {error}"));
        }
        // Freeing a large one takes longer than ending the process does.
        std::mem::forget(account);
        Ok(Exit::Done)
    }
}
