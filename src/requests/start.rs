//! Lets `--from` name a run. The layers that make worktrees know only workers and commits.

use super::name::find_run;
use crate::error::{Kind, Result};
use crate::git::Git;
use crate::plans::run::queue::Delivery;
use crate::workers::caller::Caller;
use crate::workers::resolve::directory;
use crate::workers::spawn::WorkerConfig;

/// Replaces the name of a run in `--from` with the commit that has the run's verified work. A name
/// that git knows keeps its meaning.
pub fn with_start(caller: &Caller, mut wanted: WorkerConfig) -> Result<WorkerConfig> {
    let Some(from) = &wanted.options.from else { return Ok(wanted) };
    let Ok(target) = from.parse() else { return Ok(wanted) };
    let git = Git::of_checkout(&directory(caller, &wanted.options)?, caller.repo_programs()?)?;
    if git.commit(from)?.is_some() {
        return Ok(wanted);
    }
    let run = match find_run(caller, &target) {
        Err(error) if matches!(error.kind, Kind::NotFound | Kind::Refused) => return Ok(wanted),
        found => found?,
    };
    let state = &run.state;
    let commit = match (state.delivery(), &state.merged) {
        // A squash has left the run's own commits behind.
        (Delivery::Merged, Some(landed)) => &landed.commit,
        (Delivery::Merged | Delivery::Verified, _) => &state.range.tip,
        (Delivery::Unfinished, _) => {
            let report = run.report();
            let cause = format!(
                "{from} is not verified: it is {}, with {} done",
                report.state(),
                report.count()
            );
            let remedy = format!(
                "let it finish, or start at the steps that it has committed with `--from {}`",
                report.branch
            );
            return Err(Kind::Refused.error(cause, remedy));
        }
    };
    if git.commit(commit)?.is_none() {
        let cause = format!("{from} is a run in {}", run.spec.worktree.origin.display());
        return Err(Kind::NotFound.error(cause, "name a run of this repository"));
    }
    wanted.options.from = Some(commit.to_string());
    Ok(wanted)
}
