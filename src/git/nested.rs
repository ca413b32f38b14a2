//! Repositories inside a worktree: submodules, and those that a worker has made. A commit holds
//! only a pointer to one, and its own commits go when the worktree does.

use std::collections::HashSet;
use std::path::Path;

use super::Git;
use super::baseline::Baseline;
use super::tree::{Object, POINTER_MODE};
use crate::error::{Kind, Result};
use crate::model::spec::Worktree;
use crate::text;

/// Refuses a tree whose merge would deliver a pointer in place of the work.
pub fn require_deliverable(
    own: &Git,
    worktree: &Worktree,
    baseline: &Baseline,
    base: &str,
    tree: &str,
) -> Result<()> {
    let of_set_up: HashSet<_> = baseline.dirty().iter().collect();
    for (_, path) in own.own_submodules()? {
        let dir = own.dir.join(&path);
        let mut changed = if dir.join(".git").exists() {
            Git::at(&dir, own.programs)?.dirty()?
        } else {
            Vec::new()
        };
        changed.retain(|file| !of_set_up.contains(&dir.join(file)));
        if !changed.is_empty() {
            let remedy =
                format!("in {}, commit or undo those to {}", dir.display(), text::some(&changed));
            return Err(
                Kind::Conflict.error(format!("{path} has changes inside a submodule"), remedy)
            );
        }
    }
    for entry in own.differing_entries(base, tree)? {
        let Some(pointer) = entry.object.filter(Object::is_pointer) else { continue };
        let path = &entry.path.to_string_lossy().into_owned();
        let dir = own.dir.join(path);
        if own
            .submodules(["--blob", &format!("{tree}:.gitmodules")])?
            .iter()
            .all(|(_, known)| known != path)
        {
            let cause = format!(
                "{path} is a git repository of its own, so none of its files would be merged"
            );
            let remedy = format!(
                "move {} away, run `git rm --cached` on it if it is tracked, and `send` a task to \
                 have the files verified",
                dir.join(".git").display()
            );
            return Err(Kind::Conflict.error(cause, remedy));
        }
        let users_copy = worktree.origin.join(path);
        if dir.join(".git").exists()
            && has_only_copy(&Git::at(&dir, own.programs)?, &[&pointer.id], None, &users_copy)?
        {
            let cause = format!(
                "the submodule {path} has commits that exist only in the worktree, so they would \
                 not be merged"
            );
            let fetch = [
                "git",
                "-C",
                &users_copy.to_string_lossy(),
                "fetch",
                &dir.to_string_lossy(),
                &format!("HEAD:refs/heads/{}", worktree.branch),
            ];
            let remedy =
                format!("push them, or run `{}`", shlex::try_join(fetch).unwrap_or_default());
            return Err(Kind::Conflict.error(cause, remedy));
        }
    }
    Ok(())
}

/// Finds a repository nested in `own`, at any depth, that has the only copy of a commit, and
/// returns its path. `users_copy` is the same place in the user's checkout, and `base` the commit
/// that `own` started from.
pub fn with_only_copy(own: &Git, users_copy: &Path, base: &str) -> Result<Option<String>> {
    for path in checked_out(own)? {
        let inner = Git::at(&own.dir.join(&path), own.programs)?;
        let given =
            own.line_if_any(["rev-parse", "--quiet", "--verify", &format!("{base}:{path}")])?;
        let tips = ["HEAD", "--branches", "--glob=refs/stas[h]"];
        if has_only_copy(&inner, &tips, given.as_deref(), &users_copy.join(&path))? {
            return Ok(Some(path));
        }
        if let Some(deeper) =
            with_only_copy(&inner, &users_copy.join(&path), given.as_deref().unwrap_or("HEAD"))?
        {
            return Ok(Some(format!("{path}/{deeper}")));
        }
    }
    Ok(None)
}

fn checked_out(git: &Git) -> Result<Vec<String>> {
    let entries = git.list(["ls-files", "-z", "--stage"])?;
    let pointers = entries.iter().filter(|entry| entry.starts_with(POINTER_MODE));
    let paths = pointers.filter_map(|entry| Some(entry.split_once('\t')?.1.to_owned()));
    Ok(paths.filter(|path| git.dir.join(path).join(".git").exists()).collect())
}

/// Returns whether `tips` lead to a commit that is neither `given`, nor pushed, nor in the user's
/// copy.
fn has_only_copy(git: &Git, tips: &[&str], given: Option<&str>, users_copy: &Path) -> Result<bool> {
    let elsewhere = ["--not", "--remotes"].into_iter().chain(given);
    let unpushed = git.bytes(
        ["rev-list", "--ignore-missing"].into_iter().chain(tips.iter().copied()).chain(elsewhere),
    )?;
    if unpushed.is_empty() {
        return Ok(false);
    }
    if !users_copy.join(".git").exists() {
        return Ok(true);
    }
    let unpushed: Vec<_> = String::from_utf8_lossy(&unpushed).lines().map(str::to_owned).collect();
    Ok(!Git::at(users_copy, git.programs)?.missing(&unpushed)?.is_empty())
}
