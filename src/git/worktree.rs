//! A worker's own branch and checkout: making them, and removing them without losing work.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::baseline::Baseline;
use super::extras::{CopiedExtras, Extras};
use super::refs::full_name;
use super::scan::StatusScan;
use super::{Git, RepoPrograms, locks, nested};
use crate::error::{ErrorContext, Kind, Result};
use crate::model::checkout::CheckoutState;
use crate::model::object_id::CommitId;
use crate::model::spec::Worktree;
use crate::platform::fs::remove_tree;
use crate::store::lease::Lease;
use crate::store::{Home, files};
use crate::text;

/// Where a worktree is to be. Nothing of it exists yet.
pub struct PlannedWorktree {
    pub worktree: Worktree,
    /// The counterpart of the caller's directory, inside the worktree.
    pub cwd: PathBuf,
}

/// Chooses the path, the branch and the base for a worktree of the checkout that `cwd` is in.
/// `unique` names its folder and its branch.
pub fn plan(
    home: &Home,
    cwd: &Path,
    unique: &str,
    programs: RepoPrograms,
) -> Result<PlannedWorktree> {
    let git = Git::of_checkout(cwd, programs)?;
    let root = home.root().join("worktrees").join(unique);
    let cwd = root.join(cwd.strip_prefix(&git.dir).unwrap_or("".as_ref())).components().collect();
    Git::require_version_that_merges(&git.line(["--version"])?)?;
    let (base_commit, start_branch) = (git.head()?, git.branch()?);
    let worktree = Worktree {
        root,
        branch: format!("mh/{unique}"),
        origin: git.dir,
        base_commit,
        start_branch,
        setup: None,
        teardown: None,
    };
    Ok(PlannedWorktree { worktree, cwd })
}

/// Returns git in the checkout that a worktree came from, or an error if that is gone.
pub fn origin(worktree: &Worktree, programs: RepoPrograms) -> Result<Git> {
    if !worktree.origin.join(".git").exists() {
        let cause = format!("the repository is no longer at {}", worktree.origin.display());
        let remedy = format!(
            "move it back, or put a link to it there; the work is in {}",
            worktree.root.display()
        );
        return Err(Kind::NotFound.error(cause, remedy));
    }
    Git::at(&worktree.origin, programs)
}

/// Makes the worktree and its branch, which it is on unless it `is_detached`. After an error,
/// nothing that this made is left, and nothing else has been touched.
pub fn create(
    worktree: &Worktree,
    cwd: &Path,
    is_detached: bool,
    programs: RepoPrograms,
) -> Result<CopiedExtras> {
    let origin = origin(worktree, programs)?;
    if worktree.root.exists() || origin.commit(&worktree.branch)?.is_some() {
        let cause = format!("the branch {} or its checkout exists already", worktree.branch);
        return Err(Kind::Conflict
            .error(cause, "spawn the worker again, so that it gets another branch name"));
    }
    let Worktree { root, branch, base_commit, .. } = worktree;
    let added = match is_detached {
        true => origin
            .move_branch(branch, None, base_commit, "make a worktree")
            .and_then(|()| add(&origin, root, base_commit, &["--detach"])),
        false => add(&origin, root, base_commit, &["-b", branch]),
    };
    added
        // Git does not check out a directory that has no tracked file.
        .and_then(|given| std::fs::create_dir_all(cwd).at("create", cwd).map(|()| given))
        .inspect_err(|_| drop(remove(worktree, programs)))
}

/// Runs `git worktree add` with these options, and gives the worktree its extras.
pub(super) fn add(
    origin: &Git,
    root: &Path,
    commit: &CommitId,
    options: &[&str],
) -> Result<CopiedExtras> {
    files::create_dir(root.parent().unwrap_or(root))?;
    let add = ["worktree", "add", "--quiet", "--no-checkout"].iter().chain(options).map(OsStr::new);
    let (added, dirty) = std::thread::scope(|scope| {
        let dirty = scope.spawn(|| StatusScan::of(origin, false));
        let add = add.chain([root.as_os_str(), commit.as_ref()]);
        let added = origin
            .changing_worktrees(|| origin.bytes(add))
            .and_then(|_| fill(origin, root, commit));
        (added, dirty.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let scan = added.and(dirty)?;
    let dirty = if scan.head.as_ref() == Some(commit) { scan.dirty() } else { Vec::new() };
    let left_behind = dirty.iter().map(|path| path.to_string_lossy().into()).collect();
    Ok(CopiedExtras { left_behind, ..Extras::of(origin)?.give(origin, root)? })
}

/// Does the slow part of `git worktree add`, which others need not wait for: it writes the files,
/// and runs the `post-checkout` hook.
fn fill(origin: &Git, root: &Path, commit: &CommitId) -> Result<()> {
    let own = Git { dir: root.into(), ..origin.clone() };
    // With that setting, git would see no edit there.
    let reset = ["reset", "--quiet", "--hard", "--no-recurse-submodules"];
    own.clone().set(&["core.ignoreStat=false"]).bytes(reset)?;
    // As in git, the hook is that of the checkout which the worktree is made from.
    let hooks = format!("core.hooksPath={}", origin.hooks_dir()?.display());
    own.set(&[&hooks]).run_post_checkout(commit)
}

/// Returns the newest of the user's commits that the worktree has now. It moves when the worker
/// merges or rebases, or undoes that.
pub fn current_base(
    worktree: &Worktree,
    checkout: &CheckoutState,
    programs: RepoPrograms,
) -> Result<CommitId> {
    let target = origin(worktree, programs)?.commit("HEAD")?;
    let has_moved = |target: &CommitId| *target != checkout.base || *target != worktree.base_commit;
    let Some(target) = target.filter(has_moved) else { return Ok(checkout.base.clone()) };
    let own = Git::at(&worktree.root, programs)?;
    let merging = own.commit("MERGE_HEAD")?;
    let shared_with =
        |commit: &str| own.merge_base(commit, ["HEAD"].into_iter().chain(merging.as_deref()));
    let has = |commit: &str| Result::Ok(shared_with(commit)?.as_deref() == Some(commit));
    let is_taken_back = checkout.base != worktree.base_commit && !has(&checkout.base)?;
    let known = if is_taken_back { &worktree.base_commit } else { &checkout.base };
    // Work that we have merged is still the worker's own.
    let is_own_work =
        |commit: &CommitId| checkout.merged.as_ref().is_some_and(|merge| merge.commit == *commit);
    match shared_with(&target)?.filter(|shared| !is_own_work(shared)) {
        Some(shared) if own.is_ancestor(known, &shared)? => Ok(shared),
        // The user has rewritten their history, and the worker has followed.
        Some(shared) if !has(known)? && !own.is_ancestor(known, &target)? => Ok(shared),
        _ => Ok(known.clone()),
    }
}

/// Describes what would be lost with the worktree and its branch, if anything. `merged` is the
/// commit that it last had merged, and the target's commit after that.
pub fn unmerged(
    worktree: &Worktree,
    baseline_dir: &Path,
    merged: Option<[&CommitId; 2]>,
    programs: RepoPrograms,
) -> Result<Option<String>> {
    let origin = origin(worktree, programs)?;
    let mut tips = Vec::from_iter(origin.commit(&worktree.branch)?);
    if worktree.root.join(".git").exists() {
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
    } else if !files::list(&worktree.root)?.is_empty() {
        return Ok(Some(format!("files in {} that git no longer knows", worktree.root.display())));
    }
    if tips.is_empty() {
        return Ok(None);
    }
    let own_branch = format!("--exclude={}", worktree.branch);
    let base = is_base_expendable(&origin, worktree)?.then_some(&worktree.base_commit);
    let elsewhere = ["--not", "HEAD", "--exclude=mh/*", &own_branch, "--branches", "--remotes"];
    // It may have landed as copies of its commits.
    let mut landed = None;
    if let Some([commit, result]) =
        merged.filter(|[_, result]| origin.commit(result).is_ok_and(|found| found.is_some()))
    {
        landed = origin
            .line(["rev-list", "-1", result].into_iter().chain(elsewhere))?
            .is_empty()
            .then_some(commit);
    }
    let revisions = tips
        .iter()
        .map(|tip| &**tip)
        .chain(elsewhere)
        .chain(base.into_iter().chain(landed).map(|id| &**id));
    let only_here = origin.line(["rev-list", "--ignore-missing"].into_iter().chain(revisions))?;
    Ok((!only_here.is_empty()).then(|| text::count(only_here.lines().count(), "unmerged commit")))
}

/// Returns whether nothing is lost with the base commit. That is not so if it is another worker's
/// work, which `--from` brought here and no other branch has.
fn is_base_expendable(
    origin: &Git,
    Worktree { base_commit, branch, .. }: &Worktree,
) -> Result<bool> {
    if origin.is_ancestor(base_commit, "HEAD")? || origin.has_had_checked_out(base_commit)? {
        return Ok(true);
    }
    let holders =
        origin.line(["for-each-ref", "--format=%(refname)", "--contains", base_commit])?;
    Ok(holders.lines().any(|holder| holder.strip_prefix("refs/heads/") != Some(branch)))
}

/// Deletes a worktree and its branch.
pub fn remove(worktree: &Worktree, programs: RepoPrograms) -> Result<()> {
    let Some(origin) = remove_checkouts(worktree, programs)? else { return Ok(()) };
    if origin.commit(&full_name(&worktree.branch))?.is_some() {
        origin.reading_worktrees(|| origin.bytes(["branch", "--quiet", "-D", &worktree.branch]))?;
    }
    Ok(())
}

/// Deletes a worktree, and leaves its branch. The clean checkout goes with the repository's last
/// one, unless its teardown has yet to run. Returns the checkout that they came from, unless that
/// is gone.
pub fn remove_checkouts(worktree: &Worktree, programs: RepoPrograms) -> Result<Option<Git>> {
    let clean = clean_checkout(worktree);
    if !worktree.origin.join(".git").exists() {
        let remove = |root: &PathBuf| remove_folder(root).and_then(|()| Lease::of(root).release());
        return [&worktree.root, &clean].into_iter().try_for_each(remove).map(|()| None);
    }
    let origin = Git::at(&worktree.origin, programs)?;
    locks::clear_for(&origin, worktree)?;
    remove_checkout(&origin, &worktree.root)?;
    Lease::of(&worktree.root).release()?;
    origin.delete_scratch_branch(worktree)?;
    if Lease::of(&clean).teardown()?.is_none() {
        remove_unneeded_clean_checkout(&origin, worktree, || Ok(()))?;
    }
    Ok(Some(origin))
}

/// Deletes the clean checkout, unless it is in use or the repository still has a worktree of ours.
/// `first` is called just before, under its lock.
pub fn remove_unneeded_clean_checkout(
    origin: &Git,
    removed: &Worktree,
    first: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let clean = clean_checkout(removed);
    if clean.exists() {
        let lock = files::lock_file(&clean.with_extension("lock"))?;
        if siblings(origin, removed)?.is_empty() && lock.try_lock().is_ok() {
            first()?;
            remove_checkout(origin, &clean)?;
            Lease::of(&clean).release()?;
        }
    }
    Ok(())
}

/// Lists the roots of the repository's worktrees that are in the same state directory as this one.
pub fn siblings(origin: &Git, worktree: &Worktree) -> Result<Vec<PathBuf>> {
    let listed = origin.worktree_records()?;
    let roots = listed.iter().filter_map(|line| line.strip_prefix("worktree ")).map(PathBuf::from);
    Ok(roots.filter(|root| root.parent() == worktree.root.parent()).collect())
}

/// Returns the root of the repository's clean checkout, in which only set-up and checks run. Its
/// lock is beside it.
pub fn clean_checkout(Worktree { root, origin, .. }: &Worktree) -> PathBuf {
    let digest = text::sha256(origin.as_os_str().as_encoded_bytes());
    let name = format!("{}-{digest:.12}", text::slug(files::file_name(origin), 40));
    root.parent().unwrap_or(root).with_file_name("checkouts").join(name)
}

/// Deletes a checkout, and git's record of it if there still is one.
pub fn remove_checkout(origin: &Git, root: &Path) -> Result<()> {
    remove_folder(root)?;
    // It fails if git knows no such worktree.
    let remove = ["worktree", "remove", "--force", "--force"].map(OsStr::new);
    let remove = remove.into_iter().chain([root.as_os_str()]);
    origin.changing_worktrees(|| origin.attempt(remove)).map(drop)
}

fn remove_folder(root: &Path) -> Result<()> {
    files::if_present(remove_tree(root)).at("remove", root).map(drop)
}
