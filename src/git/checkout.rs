//! A checkout that is reused as a cache: it is made to hold one content after another, on a
//! detached HEAD.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::baseline::Baseline;
use super::extras::{CopiedExtras, Extras, check_out_submodules};
use super::refs::full_name;
use super::tree::TreeEntry;
use super::{Git, locks, worktree};
use crate::error::{ErrorContext, Kind, Result};
use crate::model::object_id::{CommitId, TreeId};
use crate::platform::fs::remove_tree;
use crate::store::files;

/// The file or folder that git keeps while each of these operations is under way.
const UNDER_WAY: [(&str, &str); 6] = [
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("BISECT_LOG", "bisection"),
];

/// A worktree of `origin` that we fill with one content after another. It need not exist yet.
pub struct ManagedCheckout {
    pub origin: Git,
    pub root: PathBuf,
}

impl ManagedCheckout {
    /// Returns git in the checkout, which must exist.
    pub fn git(&self) -> Result<Git> {
        Git::at(&self.root, self.origin.programs)
    }

    /// Returns whether it exists, and git still knows it.
    pub fn is_sound(&self) -> bool {
        // Without that file, git would find whatever repository the folder is in.
        ["HEAD", "commondir"].iter().all(|file| git_dir_of(&self.root).join(file).exists())
    }

    /// Makes it hold exactly `commit`, whatever state it is in. Only its ignored files stay.
    pub fn reset(&self, commit: &CommitId) -> Result<CopiedExtras> {
        if !self.is_sound() {
            return self.recreate(commit);
        }
        let own = self.git()?.without_hooks();
        let git_dir = own.git_dir();
        locks::clear(locks::locks_in(&git_dir)?, &own)?;
        abandon_operations(&git_dir)?;
        let extras = Extras::of(&self.origin)?;
        extras.take_back(&self.root)?;
        let reset = own.bytes(["checkout", "--quiet", "--force", "--detach", commit]);
        match reset.and_then(|_| own.bytes(["clean", "--quiet", "--force", "-d"])) {
            Ok(_) => extras.give(&self.origin, &self.root),
            Err(error) if error.kind == Kind::Git => self.recreate(commit),
            Err(error) => Err(error),
        }
    }

    /// Deletes the repositories in it that its commit does not point to. A [`reset`](Self::reset)
    /// spares them.
    pub fn remove_stray_repositories(&self) -> Result<()> {
        self.git()?.bytes(["clean", "--quiet", "--force", "--force", "-d"]).map(drop)
    }

    /// Deletes the checkout and makes it again at `commit`.
    pub fn recreate(&self, commit: &CommitId) -> Result<CopiedExtras> {
        worktree::remove_checkout(&self.origin, &self.root)?;
        worktree::add(&self.origin, &self.root, commit, &["--detach"])
    }

    /// Changes its files from the tree `from` to the tree `to`, and puts HEAD, the index and the
    /// baseline at `head`.
    ///
    /// Only the files that differ are touched, so what a set-up or a check has left stays, and is
    /// still no change.
    pub fn switch(
        &self,
        baseline: &mut Baseline,
        from: &TreeId,
        to: &TreeId,
        head: &CommitId,
    ) -> Result<()> {
        let own = self.git()?.without_hooks();
        let git_dir = own.git_dir();
        abandon_operations(&git_dir)?;
        own.detach_at(head)?;
        let written = own.differing_entries(from, to)?;
        own.write_files(&written, &baseline.dir)?;
        let uncommitted = own.differing_entries(&own.tree_of(head)?, to)?;
        baseline.advance(head, &[&written[..], &uncommitted].concat(), &git_dir.join("index"))?;
        if written.iter().any(TreeEntry::is_pointer) {
            check_out_submodules(&own, &self.origin.dir, &mut Vec::new())?;
        }
        own.put(&own.ignored_among(uncommitted)?)
    }

    /// Lists what it has beyond its HEAD: files that are changed, untracked or ignored.
    pub fn uncommitted_or_ignored(&self) -> Result<Vec<String>> {
        let own = self.git()?;
        Ok([own.dirty()?, own.ignored()?].concat())
    }

    /// Puts HEAD on a branch that is at the same commit.
    pub fn attach(&self, branch: &str) -> Result<()> {
        self.git()?.without_hooks().bytes(["symbolic-ref", "HEAD", &full_name(branch)]).map(drop)
    }
}

/// Returns the folder that holds the HEAD and the index of the checkout at `root`. Its `.git` is
/// that, or names it.
pub(super) fn git_dir_of(root: &Path) -> PathBuf {
    let link = fs::read_to_string(root.join(".git")).unwrap_or_default();
    root.join(link.trim_end().strip_prefix("gitdir: ").unwrap_or(".git"))
}

/// Returns the folder that the checkout at `root` shares with all others of its repository.
pub fn common_dir_of(root: &Path) -> PathBuf {
    let own = git_dir_of(root);
    own.join(fs::read_to_string(own.join("commondir")).unwrap_or_default().trim_end())
}

impl Git {
    /// Returns the folder that holds this checkout's own HEAD and index. Git must be at the root.
    pub fn git_dir(&self) -> PathBuf {
        git_dir_of(&self.dir)
    }

    /// Returns the folder that all worktrees of the repository share. Git must be at the root.
    pub fn common_dir(&self) -> PathBuf {
        common_dir_of(&self.dir)
    }

    /// Puts HEAD at a commit, on no branch. No file is touched, nor the index.
    pub fn detach_at(&self, commit: &CommitId) -> Result<()> {
        self.clone().without_hooks().bytes(["update-ref", "--no-deref", "HEAD", commit]).map(drop)
    }

    /// Fails if a merge, a rebase or the like is under way in this checkout.
    pub fn require_no_operation(&self) -> Result<()> {
        let git_dir = self.git_dir();
        // A reftable holds refs such as `REVERT_HEAD`, which are otherwise files.
        let has_reftable = git_dir.join("reftable").exists();
        for (name, what) in UNDER_WAY {
            if git_dir.join(name).exists()
                || has_reftable && name.ends_with("HEAD") && self.commit(name)?.is_some()
            {
                let cause = format!("a {what} is under way in {}", self.dir.display());
                return Err(Kind::Conflict.error(cause, "finish or abort it first"));
            }
        }
        Ok(())
    }

    /// Makes the files at these paths what the entries say. The index is left as it is.
    pub(super) fn write_files(&self, entries: &[TreeEntry], scratch: &Path) -> Result<()> {
        let (present, absent): (Vec<_>, Vec<_>) =
            entries.iter().cloned().partition(|entry| entry.object.is_some());
        for TreeEntry { path, .. } in absent {
            let full = self.dir.join(&path);
            // A folder there is a repository of its own, whose commits may be nowhere else.
            if full.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
                fs::remove_file(&full).at("remove", &full)?;
            }
            let mut folders =
                path.ancestors().skip(1).filter(|folder| !folder.as_os_str().is_empty());
            folders.try_for_each(|folder| fs::remove_dir(self.dir.join(folder))).ok();
        }
        if !present.is_empty() {
            let (small, _index) = self.with_empty_index(scratch)?;
            small.put(&present)?;
            small.bytes(["checkout-index", "--all", "--force"])?;
        }
        Ok(())
    }

    /// Returns the entries that git ignores. They count as work only while the index has them.
    fn ignored_among(&self, mut entries: Vec<TreeEntry>) -> Result<Vec<TreeEntry>> {
        entries.retain(|entry| entry.object.is_some());
        if !entries.is_empty() {
            let ignored = self.ignored()?;
            let ignored: HashSet<&Path> = ignored.iter().map(Path::new).collect();
            entries.retain(|entry| entry.path.ancestors().any(|path| ignored.contains(path)));
        }
        Ok(entries)
    }
}

/// Makes git forget a merge, a rebase or the like that was left under way.
fn abandon_operations(git_dir: &Path) -> Result<()> {
    for path in UNDER_WAY.map(|(name, _)| git_dir.join(name)) {
        let removed = if path.is_dir() { remove_tree(&path) } else { fs::remove_file(&path) };
        files::if_present(removed).at("remove", &path)?;
    }
    Ok(())
}
