//! A worker's own branch and checkout: making them, and removing them without losing work.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::{Git, RepoPrograms, nested};
use crate::error::{Context, Kind, Result};
use crate::model::checkout::Checkout;
use crate::model::spec::{Spec, Worktree};
use crate::store::{Home, files};
use crate::text;

/// Where a worktree is to be. Nothing of it exists yet.
pub struct Planned {
    pub worktree: Worktree,
    /// The worker's directory, inside the worktree.
    pub cwd: PathBuf,
}

pub fn plan(home: &Home, spec: &Spec, programs: RepoPrograms) -> Result<Planned> {
    let git = Git::of_checkout(&spec.cwd, programs)?;
    let unique = format!("{}-{:.8}", spec.name.key(), spec.uid.simple().to_string());
    let root = home.root().join("worktrees").join(&unique);
    let cwd = root.join(spec.cwd.strip_prefix(&git.dir).unwrap_or("".as_ref())).components().collect();
    let base_commit = git.line(["rev-parse", "HEAD"])?;
    Ok(Planned {
        worktree: Worktree { root, branch: format!("mh/{unique}"), origin: git.dir, base_commit, setup: None },
        cwd,
    })
}

/// What the caller should know will not be in it.
pub fn omissions(worktree: &Worktree, programs: RepoPrograms) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    if let dirty @ [_, ..] = &Git::at(&worktree.origin, programs)?.dirty()?[..] {
        notes.push(format!("the worktree starts from HEAD, without your uncommitted changes to {}", text::some(dirty)));
    }
    if worktree.origin.join(".gitmodules").exists() {
        notes.push("submodules are empty in the worktree until `git submodule update --init` is run there".into());
    }
    Ok(notes)
}

/// After an error, nothing that this made is left, and nothing else has been touched.
pub fn create(worktree: &Worktree, cwd: &Path, programs: RepoPrograms) -> Result<()> {
    let origin = Git::at(&worktree.origin, programs)?;
    if worktree.root.exists() || origin.commit(&worktree.branch)?.is_some() {
        let cause = format!("the branch {} or its checkout exists already", worktree.branch);
        return Err(Kind::Conflict.error(cause, "spawn the worker again, which picks another"));
    }
    files::create_dir(worktree.root.parent().unwrap_or(&worktree.root))?;
    let add = ["worktree", "add", "--quiet", "-b", &worktree.branch].map(OsStr::new);
    let created = origin
        .bytes(add.into_iter().chain([worktree.root.as_os_str(), worktree.base_commit.as_ref()]))
        // Git does not check out a directory that has no tracked file.
        .and_then(|_| std::fs::create_dir_all(cwd).at("create", cwd));
    created.inspect_err(|_| drop(remove(worktree, programs)))
}

/// The newest commit of the user's that the worktree has now, which moves when the worker merges or rebases.
pub fn current_base(worktree: &Worktree, checkout: &Checkout, programs: RepoPrograms) -> Result<String> {
    let target = Git::at(&worktree.origin, programs)?.commit("HEAD")?;
    let Some(target) = target.filter(|target| *target != checkout.base) else { return Ok(checkout.base.clone()) };
    let own = Git::at(&worktree.root, programs)?;
    let merging = own.commit("MERGE_HEAD")?;
    let shared = own.line_if_any(["merge-base", &target, "HEAD"].into_iter().chain(merging.as_deref()))?;
    // Work that we have merged is still the worker's own.
    let is_own_work = |commit: &String| checkout.merged.as_ref().is_some_and(|merge| merge.commit == *commit);
    match shared.filter(|shared| !is_own_work(shared)) {
        Some(shared) if own.is_ancestor(&checkout.base, &shared)? => Ok(shared),
        _ => Ok(checkout.base.clone()),
    }
}

/// What would be lost with the worktree and its branch, if anything.
pub fn unmerged(worktree: &Worktree, programs: RepoPrograms) -> Result<Option<String>> {
    let origin = Git::at(&worktree.origin, programs)?;
    let mut tips = Vec::from_iter(origin.commit(&worktree.branch)?);
    if worktree.root.exists() {
        let own = Git::at(&worktree.root, programs)?;
        if let dirty @ [_, ..] = &own.dirty()?[..] {
            return Ok(Some(format!("uncommitted changes to {}", text::some(dirty))));
        }
        if let Some(path) = nested::with_only_copy(&own, &worktree.origin, &worktree.base_commit)? {
            return Ok(Some(format!("commits inside {path} that exist nowhere else")));
        }
        tips.extend(own.commit("HEAD")?);
    }
    if tips.is_empty() {
        return Ok(None);
    }
    let elsewhere = ["--not", "HEAD", &worktree.base_commit, "--exclude=mh/*", "--branches", "--remotes"];
    let only_here = origin.line(["rev-list"].into_iter().chain(tips.iter().map(String::as_str)).chain(elsewhere))?;
    Ok((!only_here.is_empty()).then(|| text::count(only_here.lines().count(), "unmerged commit")))
}

pub fn remove(worktree: &Worktree, programs: RepoPrograms) -> Result<()> {
    let origin = Git::at(&worktree.origin, programs)?;
    // Git's record of it goes too, where there still is one.
    let remove = ["worktree", "remove", "--force", "--force"].map(OsStr::new);
    origin.output(remove.into_iter().chain([worktree.root.as_os_str()]))?;
    files::if_present(std::fs::remove_dir_all(&worktree.root)).at("remove", &worktree.root)?;
    if origin.commit(&worktree.branch)?.is_some() {
        origin.bytes(["branch", "--quiet", "-D", &worktree.branch])?;
    }
    Ok(())
}
