//! A worker's own branch and checkout: making them, and removing them without losing work.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::baseline::Baseline;
use super::furnish::{Furnished, Source};
use super::{Git, RepoPrograms, nested, trial};
use crate::error::{Context, Kind, Result};
use crate::model::checkout::Checkout;
use crate::model::spec::Worktree;
use crate::platform::fs::remove_tree;
use crate::store::{Home, files};
use crate::text;

/// Where a worktree is to be. Nothing of it exists yet.
pub struct Planned {
    pub worktree: Worktree,
    /// The counterpart of the caller's directory, inside the worktree.
    pub cwd: PathBuf,
}

/// A worktree of the checkout that `cwd` is in, at its HEAD. `unique` names its folder and its branch.
pub fn plan(home: &Home, cwd: &Path, unique: &str, programs: RepoPrograms) -> Result<Planned> {
    let git = Git::of_checkout(cwd, programs)?;
    let root = home.root().join("worktrees").join(unique);
    let cwd = root.join(cwd.strip_prefix(&git.dir).unwrap_or("".as_ref())).components().collect();
    let base_commit = git.line(["rev-parse", "HEAD"])?;
    let worktree = Worktree { root, branch: format!("mh/{unique}"), origin: git.dir, base_commit, setup: None };
    Ok(Planned { worktree, cwd })
}

/// The checkout that it came from.
pub fn origin(worktree: &Worktree, programs: RepoPrograms) -> Result<Git> {
    if !worktree.origin.join(".git").exists() {
        let cause = format!("the repository is no longer at {}", worktree.origin.display());
        let remedy = format!("move it back, or put a link to it there; the work is in {}", worktree.root.display());
        return Err(Kind::NotFound.error(cause, remedy));
    }
    Git::at(&worktree.origin, programs)
}

/// After an error, nothing that this made is left, and nothing else has been touched.
pub fn create(worktree: &Worktree, cwd: &Path, programs: RepoPrograms) -> Result<Furnished> {
    let origin = origin(worktree, programs)?;
    if worktree.root.exists() || origin.commit(&worktree.branch)?.is_some() {
        let cause = format!("the branch {} or its checkout exists already", worktree.branch);
        return Err(Kind::Conflict.error(cause, "spawn the worker again, which picks another"));
    }
    check_out(&origin, worktree, cwd, &["-b", &worktree.branch, &worktree.base_commit])
        .inspect_err(|_| drop(remove(worktree, programs)))
}

/// `what` ends a `git worktree add`.
pub(super) fn check_out(origin: &Git, worktree: &Worktree, cwd: &Path, what: &[&str]) -> Result<Furnished> {
    files::create_dir(worktree.root.parent().unwrap_or(&worktree.root))?;
    let add = ["worktree".as_ref(), "add".as_ref(), "--quiet".as_ref(), worktree.root.as_os_str()];
    let (added, source) = std::thread::scope(|scope| {
        let source = scope.spawn(|| Source::survey(origin));
        // With that setting, git would see no edit there.
        let added =
            origin.clone().set(&["core.ignoreStat=false"]).bytes(add.into_iter().chain(what.iter().map(OsStr::new)));
        (added, source.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let source = added.and(source)?;
    // Git does not check out a directory that has no tracked file.
    std::fs::create_dir_all(cwd).at("create", cwd)?;
    let is_from_head = origin.commit("HEAD")?.as_ref() == Some(&worktree.base_commit);
    let left_behind = if is_from_head { source.dirty.clone() } else { Vec::new() };
    Ok(Furnished { left_behind, ..source.furnish(origin, &worktree.root)? })
}

/// The newest commit of the user's that the worktree has now, which moves when the worker merges or rebases, or takes
/// that back.
pub fn current_base(worktree: &Worktree, checkout: &Checkout, programs: RepoPrograms) -> Result<String> {
    let target = origin(worktree, programs)?.commit("HEAD")?;
    let has_moved = |target: &String| *target != checkout.base || *target != worktree.base_commit;
    let Some(target) = target.filter(has_moved) else { return Ok(checkout.base.clone()) };
    let own = Git::at(&worktree.root, programs)?;
    let merging = own.commit("MERGE_HEAD")?;
    let shared_with =
        |commit: &str| own.line_if_any(["merge-base", commit, "HEAD"].into_iter().chain(merging.as_deref()));
    let has = |commit: &str| Result::Ok(shared_with(commit)?.as_deref() == Some(commit));
    let is_taken_back = checkout.base != worktree.base_commit && !has(&checkout.base)?;
    let known = if is_taken_back { &worktree.base_commit } else { &checkout.base };
    // Work that we have merged is still the worker's own.
    let is_own_work = |commit: &String| checkout.merged.as_ref().is_some_and(|merge| merge.commit == *commit);
    match shared_with(&target)?.filter(|shared| !is_own_work(shared)) {
        Some(shared) if own.is_ancestor(known, &shared)? => Ok(shared),
        // The user has rewritten their history, and the worker has followed.
        Some(shared) if !has(known)? && !own.is_ancestor(known, &target)? => Ok(shared),
        _ => Ok(known.clone()),
    }
}

/// What would be lost with the worktree and its branch, if anything.
pub fn unmerged(worktree: &Worktree, baseline_dir: &Path, programs: RepoPrograms) -> Result<Option<String>> {
    let origin = origin(worktree, programs)?;
    let mut tips = Vec::from_iter(origin.commit(&worktree.branch)?);
    if worktree.root.exists() {
        let own = Git::at(&worktree.root, programs)?;
        let dirty = Baseline::load(baseline_dir, programs)
            .map_or_else(|_| own.dirty(), |baseline| baseline.uncommitted(&own))?;
        if !dirty.is_empty() {
            return Ok(Some(format!("uncommitted changes to {}", text::some(&dirty))));
        }
        if let Some(path) = nested::with_only_copy(&own, &worktree.origin, &worktree.base_commit)? {
            return Ok(Some(format!("commits inside {path} that exist nowhere else")));
        }
        tips.extend(own.commit("HEAD")?);
    }
    if tips.is_empty() {
        return Ok(None);
    }
    let own_branch = format!("--exclude={}", worktree.branch);
    let base = if is_base_expendable(&origin, worktree)? { &worktree.base_commit } else { "HEAD" };
    let elsewhere = ["--not", "HEAD", base, "--exclude=mh/*", &own_branch, "--branches", "--remotes"];
    let only_here = origin.line(["rev-list"].into_iter().chain(tips.iter().map(String::as_str)).chain(elsewhere))?;
    Ok((!only_here.is_empty()).then(|| text::count(only_here.lines().count(), "unmerged commit")))
}

/// Not if it is another worker's work, which `--from` has left here alone.
fn is_base_expendable(origin: &Git, Worktree { base_commit, branch, .. }: &Worktree) -> Result<bool> {
    if origin.is_ancestor(base_commit, "HEAD")? || origin.has_had_checked_out(base_commit)? {
        return Ok(true);
    }
    let holders = origin.line(["for-each-ref", "--format=%(refname)", "--contains", base_commit])?;
    Ok(holders.lines().any(|holder| holder.strip_prefix("refs/heads/") != Some(branch)))
}

pub fn remove(worktree: &Worktree, programs: RepoPrograms) -> Result<()> {
    remove_checkouts(worktree, programs)?;
    let origin = Git::at(&worktree.origin, programs)?;
    if origin.commit(&worktree.branch)?.is_some() {
        origin.bytes(["branch", "--quiet", "-D", &worktree.branch])?;
    }
    Ok(())
}

/// The branch stays.
pub fn remove_checkouts(worktree: &Worktree, programs: RepoPrograms) -> Result<()> {
    let origin = Git::at(&worktree.origin, programs)?;
    remove_checkout(&origin, &worktree.root)?;
    if trial::root_aside(worktree).exists() {
        remove_checkout(&origin, &trial::root_aside(worktree))?;
    }
    Ok(())
}

/// Git's record of it goes too, where there still is one.
pub(super) fn remove_checkout(origin: &Git, root: &Path) -> Result<()> {
    let remove = ["worktree", "remove", "--force", "--force"].map(OsStr::new);
    origin.output(remove.into_iter().chain([root.as_os_str()]))?;
    files::if_present(remove_tree(root)).at("remove", root).map(drop)
}
