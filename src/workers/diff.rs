//! Shows a worker's changes: to a person, or to another worker.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::caller::Caller;
use super::hosts::HostRequest;
use super::hosts::client::HostClient;
use super::hosts::pair;
use super::{Context, Update};
use crate::contract::verify::current_base;
use crate::error::{Kind, Result};
use crate::git::Git;
use crate::git::baseline::Baseline;
use crate::git::history::DiffOptions;
use crate::store::{Worker, files};
use crate::text;

/// The largest diff that goes into a prompt. A larger one is left in a file for the worker's
/// reading tool.
const MAX_IN_PROMPT: usize = 40_000;
/// The longest line of a diff in a file. The reading tools cut lines at 2,000 characters.
const MAX_LINE: usize = 1500;
const MAX_TASK_QUOTED: usize = 4000;

/// Returns all that a worker has changed, committed or not, as git prints it.
pub fn diff(cx: &Context<'_>, worker: Worker, options: &DiffOptions) -> Result<Vec<u8>> {
    match diff_of(cx.caller, &worker, options) {
        Err(error)
            if error.kind == Kind::NotFound
                && worker.spec.remote.is_some()
                && has_files_here(&worker) =>
        {
            cx.tell(Update::Note(format!(
                "{}, so this is only what had come back",
                error.message
            )))?;
            diff_here(cx.caller, &worker, options)
        }
        diff => diff,
    }
}

fn diff_of(caller: &Caller, worker: &Worker, options: &DiffOptions) -> Result<Vec<u8>> {
    let state = worker.state()?;
    if state.contract.is_none() {
        let cause = format!(
            "{} has no contract or worktree, so its changes were not tracked",
            worker.spec.name
        );
        return Err(Kind::Conflict.error(cause, "use `git diff` in its directory"));
    }
    if let Some(host) = HostClient::of(caller, worker)?.filter(|_| !has_files_here(worker)) {
        return host.call_blocking(HostRequest::Diff {
            worker: worker.spec.target_on_host(),
            options: options.clone(),
        });
    }
    pair::bring_back(caller, worker)?;
    diff_here(caller, worker, options)
}

fn diff_here(caller: &Caller, worker: &Worker, options: &DiffOptions) -> Result<Vec<u8>> {
    let programs = caller.repo_programs()?;
    let base = current_base(worker, &worker.state()?, programs)?;
    Baseline::load(&worker.baseline_dir(), programs)?.diff(base.as_ref(), options)
}

/// Returns whether the worker's files are on this machine.
pub(super) fn has_files_here(worker: &Worker) -> bool {
    worker.spec.remote.is_none() || worker.spec.workplace().is_some()
}

/// A diff that a new worker is given.
#[derive(Clone, Serialize, Deserialize)]
pub struct GivenDiff {
    /// Sentences that say whose work it is.
    pub about: String,
    pub patch: String,
}

impl GivenDiff {
    /// Takes the diff of another worker.
    pub fn of_worker(caller: &Caller, author: &Worker, reader_is_here: bool) -> Result<Self> {
        let spec = &author.spec;
        let place = (reader_is_here && has_files_here(author))
            .then(|| format!(" The files as it left them are in {}.", spec.cwd.display()));
        let about = format!(
            "The diff is the work of {}.{} Its task was:\n{}",
            spec.name,
            place.unwrap_or_default(),
            text::indented(&text::head(&author.prompt(1)?, MAX_TASK_QUOTED))
        );
        Self::new(about, &diff_of(caller, author, &DiffOptions::PATCH)?, spec.name.as_str())
    }

    /// Takes the diff of a git range.
    pub fn of_range(caller: &Caller, cwd: &Path, range: &str) -> Result<Self> {
        let git = Git::of_checkout(cwd, caller.repo_programs()?)?;
        let patch = git.diff(range, &DiffOptions::PATCH, &[], u64::MAX).map_err(|error| {
            let cause = format!(
                "{range:?} is neither a worker nor a range of commits ({})",
                text::line(&error.message, 200)
            );
            Kind::NotFound
                .error(cause, "`status` lists the workers, and a range looks like main..topic")
        })?;
        Self::new(format!("The diff is what `git diff {range}` prints."), &patch, range)
    }

    /// Wraps a patch, and refuses an empty one.
    pub fn new(about: String, patch: &[u8], source: &str) -> Result<Self> {
        if patch.is_empty() {
            return Err(Kind::Conflict
                .error(format!("the diff of {source} is empty"), "name one that has changes"));
        }
        Ok(Self { about, patch: String::from_utf8_lossy(patch).into() })
    }

    /// Returns whether the diff is too large for the prompt.
    pub fn needs_file(&self) -> bool {
        self.patch.len() > MAX_IN_PROMPT
    }

    /// Returns the words that follow the task. A large diff is written into `draft`, which is to
    /// become `dir`.
    pub(super) fn attach(&self, draft: &Path, dir: &Path) -> Result<String> {
        let Self { about, patch } = self;
        if !self.needs_file() {
            return Ok(format!("{about}\n\nThe diff:\n{}", text::indented(patch)));
        }
        let folded = fold(patch);
        files::write(&draft.join("diff.patch"), &folded)?;
        Ok(format!(
            "{about}\n\nThe diff has {} lines, and is in {}. Read all of it, in parts. A line \
             that ends in ↩ goes on in the next.",
            folded.lines().count(),
            dir.join("diff.patch").display()
        ))
    }
}

fn fold(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    for mut line in text.split_inclusive('\n') {
        while line.len() > MAX_LINE {
            let (start, rest) = line.split_at(line.floor_char_boundary(MAX_LINE));
            folded.extend([start, "↩\n"]);
            line = rest;
        }
        folded.push_str(line);
    }
    folded
}

#[cfg(test)]
mod tests {
    #[test]
    fn folding_shortens_every_line_and_loses_nothing() {
        let text = format!("short\n+{}\nend", "é".repeat(5000));
        let folded = super::fold(&text);
        assert!(folded.lines().all(|line| line.len() < 2000));
        assert_eq!(folded.replace("↩\n", ""), text);
    }
}
