//! A worker's own branch and checkout: making them, merging them, and removing them without losing work.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::Git;
use crate::error::{Context, Kind, Result};
use crate::model::spec::{Spec, Worktree};
use crate::store::{Home, files};
use crate::text;

pub struct Planned {
    pub worktree: Worktree,
    /// The worker's directory, inside the worktree.
    pub cwd: PathBuf,
    /// What the caller should know is not in it.
    pub notes: Vec<String>,
}

pub fn plan(home: &Home, spec: &Spec) -> Result<Planned> {
    let git = Git::of_checkout(&spec.cwd)?;
    let unique = format!("{}-{:.8}", spec.name.key(), spec.uid.simple().to_string());
    let root = home.root().join("worktrees").join(&unique);
    let cwd = root.join(spec.cwd.strip_prefix(&git.dir).unwrap_or("".as_ref())).components().collect();
    let mut notes = Vec::new();
    if let dirty @ [_, ..] = &git.dirty()?[..] {
        notes.push(format!("the worktree starts from HEAD, without your uncommitted changes to {}", name_some(dirty)));
    }
    if git.dir.join(".gitmodules").exists() {
        notes.push("submodules are empty in the worktree until `git submodule update --init` is run there".into());
    }
    let base_commit = git.line(["rev-parse", "HEAD"])?;
    Ok(Planned {
        worktree: Worktree { root, branch: format!("mh/{unique}"), origin: git.dir, base_commit },
        cwd,
        notes,
    })
}

pub fn create(worktree: &Worktree, cwd: &Path) -> Result<()> {
    files::create_dir(worktree.root.parent().unwrap_or(&worktree.root))?;
    let add = ["worktree", "add", "--quiet", "-b", &worktree.branch].map(OsStr::new);
    Git::at(&worktree.origin)
        .bytes(add.into_iter().chain([worktree.root.as_os_str(), worktree.base_commit.as_ref()]))?;
    // Git does not check out a directory that has no tracked file.
    std::fs::create_dir_all(cwd).at("create", cwd)
}

/// What would be lost with the worktree and its branch, if anything.
pub fn unmerged(worktree: &Worktree) -> Result<Option<String>> {
    let (origin, own) = (Git::at(&worktree.origin), Git::at(&worktree.root));
    let mut tips = Vec::from_iter(origin.commit(&worktree.branch)?);
    if worktree.root.exists() {
        if let dirty @ [_, ..] = &own.dirty()?[..] {
            return Ok(Some(format!("uncommitted changes to {}", name_some(dirty))));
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

pub fn remove(worktree: &Worktree) -> Result<()> {
    let origin = Git::at(&worktree.origin);
    // Git's record of it goes too, where there still is one.
    origin.output(
        ["worktree", "remove", "--force", "--force"].map(OsStr::new).into_iter().chain([worktree.root.as_os_str()]),
    )?;
    files::if_present(std::fs::remove_dir_all(&worktree.root)).at("remove", &worktree.root)?;
    if origin.commit(&worktree.branch)?.is_some() {
        origin.bytes(["branch", "--quiet", "-D", &worktree.branch])?;
    }
    Ok(())
}

pub struct Merged {
    pub commit: String,
    pub files: Vec<String>,
}

/// Commits what the worker left, and merges it into whatever the origin has checked out. Whether it can be merged is
/// found out first, without touching that checkout.
pub fn merge(worktree: &Worktree, message: &str) -> Result<Merged> {
    let (origin, own) = (Git::at(&worktree.origin), Git::at(&worktree.root));
    let refused = |cause: String, remedy: String| Err(Kind::Conflict.error(cause, remedy));
    if origin.commit("MERGE_HEAD")?.is_some() {
        return refused(
            format!("a merge is under way in {}", worktree.origin.display()),
            "finish or abort it first".into(),
        );
    }
    own.bytes(["add", "--all"])?;
    if !own.output(["diff-index", "--cached", "--quiet", "HEAD"])?.status.success() {
        own.bytes(["commit", "--quiet", "--message", message])?;
    }
    if let dirty @ [_, ..] = &own.dirty()?[..] {
        return refused(
            format!("{} has changes inside a submodule", name_some(dirty)),
            format!("commit them in {}", worktree.root.display()),
        );
    }
    let theirs = own.line(["rev-parse", "HEAD"])?;

    let trial = origin.output(["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", "HEAD", &theirs])?;
    let listed = super::split(&trial.stdout);
    let Some((tree, conflicts)) = listed.split_first() else {
        return Err(Kind::Git.error(
            format!("git: {}", String::from_utf8_lossy(&trial.stderr).trim()),
            "merging needs git 2.38 or newer",
        ));
    };
    if !trial.status.success() {
        let remedy =
            format!("nothing was merged; have the worker merge your branch, or run `git merge {}`", worktree.branch);
        return refused(format!("the merge would conflict in {}", conflicts.join(", ")), remedy);
    }
    let files = origin.differing("HEAD", tree)?;
    let in_the_way: Vec<_> = origin.dirty()?.into_iter().filter(|path| files.contains(path)).collect();
    if !in_the_way.is_empty() {
        let cause = format!("the merge would touch your uncommitted changes to {}", in_the_way.join(", "));
        return refused(cause, "commit or stash them first".into());
    }
    let title = format!("Merge {}", worktree.branch);
    if let Err(error) = origin.bytes([
        "merge",
        "--quiet",
        "--ff",
        "--no-autostash",
        "--no-overwrite-ignore",
        "--message",
        &title,
        &theirs,
    ]) {
        // A hook has refused the commit.
        if origin.commit("MERGE_HEAD")?.is_some() {
            origin.bytes(["merge", "--abort"])?;
        }
        return Err(error);
    }
    Ok(Merged { commit: origin.line(["rev-parse", "HEAD"])?, files })
}

fn name_some(paths: &[String]) -> String {
    match paths.split_at(paths.len().min(3)) {
        (named, []) => named.join(", "),
        (named, rest) => format!("{} and {} more", named.join(", "), rest.len()),
    }
}
