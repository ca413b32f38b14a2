//! Commits a worktree's work, and merges it into the checkout that the worktree came from.

use super::baseline::Baseline;
use super::{Git, RepoPrograms, nested};
use crate::error::{Kind, Result};
use crate::model::checkout::{Checkout, Merge, Snapshot};
use crate::model::spec::Worktree;
use crate::text;

/// Which content of a worktree is to be merged.
pub enum Work<'a> {
    /// Exactly this, whatever the worktree holds by now.
    Verified(&'a Snapshot, &'a Baseline),
    AsItIs,
}

/// What a merge did.
pub struct Merged {
    pub record: Merge,
    /// What it changed in the user's checkout.
    pub files: Vec<String>,
    /// What the worktree holds beyond the merged work.
    pub left_out: Vec<String>,
}

/// Whether it can be merged is found out first, without touching the user's checkout. `message` is for a commit of
/// what the worker has left uncommitted.
pub fn merge(
    worktree: &Worktree,
    checkout: &Checkout,
    work: &Work<'_>,
    message: &str,
    programs: RepoPrograms,
) -> Result<Merged> {
    let origin = Git::at(&worktree.origin, programs)?;
    let own = Git::at(&worktree.root, programs)?;
    if origin.commit("MERGE_HEAD")?.is_some() {
        let cause = format!("a merge is under way in {}", worktree.origin.display());
        return Err(Kind::Conflict.error(cause, "finish or abort it first"));
    }
    let commit = match work {
        Work::Verified(snapshot, baseline) => {
            baseline.publish(snapshot)?;
            nested::require_deliverable(&own, worktree, &snapshot.base, &snapshot.tree)?;
            commit_exactly(&own, snapshot, checkout, message)?
        }
        Work::AsItIs => {
            own.bytes(["add", "--all"])?;
            nested::require_deliverable(&own, worktree, &checkout.base, &own.line(["write-tree"])?)?;
            commit_index(&own, message)?
        }
    };
    let files = try_out(&origin, &commit, &worktree.branch)?;
    land(&origin, &commit, &worktree.branch)?;

    let mut left_out = [own.differing(&commit, "HEAD")?, own.dirty()?].concat();
    left_out.sort();
    left_out.dedup();
    let record = Merge { tree: own.tree_of(&commit)?, commit, result: origin.line(["rev-parse", "HEAD"])? };
    Ok(Merged { record, files, left_out })
}

/// Returns a commit that has the snapshot's tree, on top of the worker's commits up to then.
fn commit_exactly(own: &Git, snapshot: &Snapshot, checkout: &Checkout, message: &str) -> Result<String> {
    let head = own.line(["rev-parse", "HEAD"])?;
    let earlier = checkout.merged.as_ref().map(|merge| &merge.commit);
    for candidate in earlier.into_iter().chain([&snapshot.head, &head]) {
        if own.tree_of(candidate)? == snapshot.tree && own.is_ancestor(&snapshot.base, candidate)? {
            return Ok(candidate.clone());
        }
    }
    // The worker may have ended its turn in the middle of merging the base.
    let second_parent = (!own.is_ancestor(&snapshot.base, &snapshot.head)?).then_some(&snapshot.base);
    if head != snapshot.head || own.commit("MERGE_HEAD")?.as_ref() != second_parent {
        return commit_aside(own, snapshot, second_parent, message);
    }
    own.bytes(["read-tree", "--reset", &snapshot.tree])?;
    let commit = commit_index(own, message)?;
    let rewritten = own.differing(&snapshot.tree, &commit)?;
    if !rewritten.is_empty() {
        own.bytes(["reset", "--quiet", "--soft", &head])?;
        let cause = format!("a commit hook changed {} after the verdict", text::some(&rewritten));
        return Err(
            Kind::Refused.error(cause, "`send` a task to have that verified, or use `--force` to take it anyway")
        );
    }
    Ok(commit)
}

/// As the user would commit, with their hooks.
fn commit_index(own: &Git, message: &str) -> Result<String> {
    let has_changes = !own.output(["diff-index", "--cached", "--quiet", "HEAD"])?.status.success();
    if has_changes || own.commit("MERGE_HEAD")?.is_some() {
        own.bytes(["commit", "--quiet", "--message", message])?;
    }
    own.line(["rev-parse", "HEAD"])
}

/// For a branch that has moved on since the verdict, and stays where it is.
fn commit_aside(own: &Git, snapshot: &Snapshot, second_parent: Option<&String>, message: &str) -> Result<String> {
    let mut args = vec!["commit-tree", &snapshot.tree, "-m", message, "-p", &snapshot.head];
    args.extend(second_parent.into_iter().flat_map(|parent| ["-p", parent]));
    // Unlike `commit`, it does not read that setting.
    if own.line_if_any(["config", "--type=bool", "commit.gpgSign"])?.is_some_and(|signs| signs == "true") {
        args.push("-S");
    }
    own.line(args)
}

/// Returns the files that merging `commit` would change.
fn try_out(origin: &Git, commit: &str, branch: &str) -> Result<Vec<String>> {
    let trial = origin.output(["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", "HEAD", commit])?;
    let listed = super::split(&trial.stdout);
    let Some((tree, conflicts)) = listed.split_first() else {
        let cause = format!("git: {}", String::from_utf8_lossy(&trial.stderr).trim());
        return Err(Kind::Git.error(cause, "merging needs git 2.38 or newer"));
    };
    if !trial.status.success() {
        let target = match origin.line_if_any(["symbolic-ref", "--quiet", "--short", "HEAD"])? {
            Some(name) => name,
            None => origin.line(["rev-parse", "--short", "HEAD"])?,
        };
        let remedy =
            format!("nothing was merged; have the worker run `git merge {target}`, or run `git merge {branch}`");
        return Err(Kind::Conflict.error(format!("the merge would conflict in {}", conflicts.join(", ")), remedy));
    }
    let files = origin.differing("HEAD", tree)?;
    let in_the_way: Vec<_> = origin.dirty()?.into_iter().filter(|path| files.binary_search(path).is_ok()).collect();
    if !in_the_way.is_empty() {
        let cause = format!("the merge would touch your uncommitted changes to {}", in_the_way.join(", "));
        return Err(Kind::Conflict.error(cause, "commit or stash them first"));
    }
    Ok(files)
}

fn land(origin: &Git, commit: &str, branch: &str) -> Result<()> {
    let title = format!("Merge {branch}");
    let merged = origin.bytes([
        "merge",
        "--quiet",
        "--ff",
        "--no-autostash",
        "--no-overwrite-ignore",
        "--message",
        &title,
        commit,
    ]);
    // A hook has refused the commit. A merge of anything else is the user's own, begun meanwhile.
    if merged.is_err() && origin.commit("MERGE_HEAD")?.is_some_and(|merging| merging == commit) {
        origin.bytes(["merge", "--abort"])?;
    }
    merged.map(drop)
}
