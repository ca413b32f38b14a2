use std::io::{IsTerminal, stdout};
use std::path::{Component, Path, PathBuf};

use serde_json::json;

use super::output::Exit;
use super::{Shell, pager};
use crate::error::{ErrorContext as _, Kind, Result};
use crate::git::history::DiffOptions;
use crate::git::{Git, slashed};
use crate::model::ids::Target;
use crate::platform::paths;
use crate::requests::look;

/// Show all that a worker has changed, committed or not
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness diff fix --stat")]
pub struct DiffArgs {
    /// The worker, or a run
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
    /// Only the files, and how much each changed
    #[arg(long)]
    stat: bool,
    /// Only what this step of a run has changed
    #[arg(long, value_name = "N")]
    step: Option<usize>,
    /// Only these paths
    #[arg(last = true, value_name = "PATH", value_hint = clap::ValueHint::AnyPath)]
    paths: Vec<PathBuf>,
}

impl DiffArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let (cwd, programs) = (|| cx.caller.cwd(), || cx.caller.repo_programs());
        let mut options = DiffOptions { stat: self.stat, paths: Vec::new() };
        if !self.paths.is_empty() {
            let cwd = paths::canonical(cwd()?).doing("find this directory")?;
            // As in git, they start at this directory. Outside a repository, they start at the
            // work's root.
            let root =
                Git::of_repository(&cwd, programs()?).map_or(cwd.clone(), |git| git.root().into());
            options.paths = self
                .paths
                .iter()
                .map(|path| from_root(&root, &cwd.join(path)))
                .collect::<Result<_>>()?;
        }
        let diff = cx.call(look::Diff { worker: self.worker, step: self.step, options }).await?;
        if cx.out.json {
            cx.out.json_line(&json!({"diff": String::from_utf8_lossy(&diff)}))?;
        } else if stdout().is_terminal() && !diff.is_empty() {
            pager::show(&Git::at(&cwd()?, programs()?)?, &diff)?;
        } else {
            cx.out.bytes(&diff)?;
        }
        Ok(Exit::Done)
    }
}

/// Spells a path from the root. It need not exist, since the work may have added it.
fn from_root(root: &Path, path: &Path) -> Result<String> {
    let mut resolved = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir { _ = resolved.pop() } else { resolved.push(part) }
    }
    let outside = |_| {
        Kind::Usage
            .error(format!("{} is outside the repository", path.display()), "name a path in it")
    };
    resolved
        .strip_prefix(root)
        .map(|path| if path == "" { ".".into() } else { slashed(path) })
        .map_err(outside)
}
