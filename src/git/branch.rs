//! The branch of a plan run, on which we make every commit ourselves.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::baseline::Baseline;
pub use super::commit::Committed;
use super::furnish::{Furnished, check_out_submodules};
use super::merge::Target;
use super::{Git, RepoPrograms, commit, nested, worktree};
use crate::error::{Context, Error, Kind, Result};
use crate::model::checkout::Snapshot;
use crate::model::spec::Worktree;

/// A run's branch and worktree, neither of which need exist yet.
pub struct Branch {
    pub worktree: Worktree,
    origin: Git,
}

/// A commit, and its message's lines.
pub struct Logged {
    pub commit: String,
    pub message: String,
}

/// What came of merging the target in. The merge is under way in the worktree.
pub enum Combination {
    Clean { tree: String },
    Conflicts(Vec<String>),
}

impl Branch {
    pub fn new(worktree: Worktree, programs: RepoPrograms) -> Result<Self> {
        Ok(Self { origin: worktree::origin(&worktree, programs)?, worktree })
    }

    pub fn programs(&self) -> RepoPrograms {
        self.origin.programs
    }

    fn own(&self) -> Result<Git> {
        Git::at(&self.worktree.root, self.origin.programs)
    }

    fn full_name(&self) -> String {
        format!("refs/heads/{}", self.worktree.branch)
    }

    pub fn tip(&self) -> Result<Option<String>> {
        self.origin.commit(&self.full_name())
    }

    /// Where the user's branch of that name is, or with `None` their HEAD.
    pub fn target(&self, name: Option<&str>) -> Result<String> {
        let revision = name.map_or("HEAD".into(), |name| format!("refs/heads/{name}"));
        self.origin.commit(&revision)?.ok_or_else(|| {
            let cause = format!("{} is gone from {}", name.unwrap_or("HEAD"), self.origin.dir.display());
            Kind::Git.error(cause, "check out the branch that the plan is for, and run it again")
        })
    }

    /// The newest commit that both have.
    pub fn fork(&self, one: &str, other: &str) -> Result<String> {
        self.origin.line(["merge-base", one, other])
    }

    pub fn contains(&self, later: &str, earlier: &str) -> Result<bool> {
        self.origin.is_ancestor(earlier, later)
    }

    /// The commits of `range` whose messages hold `words`, newest first.
    pub fn log(&self, range: &str, words: &str) -> Result<Vec<Logged>> {
        let search = ["--fixed-strings", "--regexp-ignore-case", &format!("--grep={words}"), range, "--"];
        let entries =
            self.origin.list(["log", "-z", "--no-show-signature", "--format=%H %B"].into_iter().chain(search))?;
        let parse = |entry: &String| entry.split_once(' ').map(|(commit, message)| (commit.into(), message.into()));
        Ok(entries.iter().filter_map(parse).map(|(commit, message)| Logged { commit, message }).collect())
    }

    /// `path` starts at the root. `None` if the commit has no such file.
    pub fn text_at(&self, commit: &str, path: &Path) -> Result<Option<String>> {
        let output = self.origin.output(["cat-file", "blob", &format!("{commit}:{}", slashed(path))])?;
        Ok(String::from_utf8(output.stdout).ok().filter(|_| output.status.success()))
    }

    pub fn diff(&self, from: &str, to: &str, stat: bool) -> Result<Option<Vec<u8>>> {
        self.origin.diff_of_range(&format!("{from}..{to}"), stat)
    }

    /// Without the files that `left_out` names from the root.
    pub fn patch_without(&self, from: &str, to: &str, left_out: &[PathBuf]) -> Result<Vec<u8>> {
        let excluded: Vec<_> = left_out.iter().map(|path| format!(":(exclude,literal){}", slashed(path))).collect();
        Ok(self.origin.diff_of_paths(&format!("{from}..{to}"), false, &excluded)?.unwrap_or_default())
    }

    pub fn changed_files(&self, from: &str, to: &str) -> Result<Vec<String>> {
        self.origin.differing(from, to)
    }

    /// Moves the branch on to a commit that has it. The worktree follows, if `is_checked_out`.
    pub fn advance(&self, commit: &str, is_checked_out: bool) -> Result<()> {
        if is_checked_out {
            let own = self.own()?.without_hooks();
            own.bytes(["merge", "--quiet", "--ff-only", "--no-autostash", commit])?;
            check_out_submodules(&own, &self.worktree.origin, &mut Vec::new())
        } else {
            self.origin.bytes(["update-ref", &self.full_name(), commit]).map(drop)
        }
    }

    /// Finds out before any work whether git has an identity, and can sign if it is set to.
    pub fn require_ability_to_commit(&self, commit: &str) -> Result<()> {
        self.origin.require_identity()?;
        self.origin.commit_aside(&self.origin.tree_of(commit)?, [], "Trial").map(drop)
    }

    /// Makes the worktree, and the branch at `start` if there is none. It replaces what a killed attempt has left.
    pub fn check_out(&self, cwd: &Path, start: &str) -> Result<Furnished> {
        let Worktree { root, branch, .. } = &self.worktree;
        worktree::remove_checkout(&self.origin, root)?;
        if let Some(holder) = self.holder()? {
            if holder.exists() {
                let cause = format!("the branch {branch} is checked out in {}", holder.display());
                return Err(Kind::Conflict.error(cause, "switch that checkout to another branch"));
            }
            worktree::remove_checkout(&self.origin, &holder)?;
        }
        let new = ["--no-track", "-b", branch, start];
        worktree::check_out(&self.origin, &self.worktree, cwd, if self.tip()?.is_some() { &new[2..3] } else { &new })
    }

    /// The checkout that has the branch.
    fn holder(&self) -> Result<Option<PathBuf>> {
        let lines = self.origin.list(["worktree", "list", "--porcelain", "-z"])?;
        let own = format!("branch {}", self.full_name());
        let entry = lines.split(String::is_empty).find(|entry| entry.contains(&own));
        Ok(entry.and_then(|entry| entry[0].strip_prefix("worktree ")).map(PathBuf::from))
    }

    /// Puts the branch and the index at `commit`, whatever a worker has done to them. No file is touched.
    pub fn return_to(&self, commit: &str) -> Result<()> {
        let own = self.own()?.without_hooks();
        if own.list(["rev-parse", "HEAD", "--symbolic-full-name", "HEAD"]).ok().map(|said| said.concat())
            != Some(format!("{commit}\n{}\n", self.full_name()))
        {
            own.bytes(["update-ref", &self.full_name(), commit])?;
            own.bytes(["symbolic-ref", "HEAD", &self.full_name()])?;
            own.bytes(["reset", "--quiet"])?;
        }
        Ok(())
    }

    pub fn unstage(&self) -> Result<()> {
        self.own()?.without_hooks().bytes(["reset", "--quiet"]).map(drop)
    }

    /// Undoes the commits after `commit`, in the files too.
    pub fn take_back(&self, commit: &str) -> Result<()> {
        self.own()?.without_hooks().bytes(["reset", "--quiet", "--keep", commit]).map(drop)
    }

    /// Makes the content that was verified available to commit.
    pub fn take_over(&self, baseline: &Baseline, snapshot: &Snapshot) -> Result<()> {
        baseline.publish(snapshot)?;
        nested::require_deliverable(&self.own()?, &self.worktree, baseline, &snapshot.base, &snapshot.tree)
    }

    /// Commits `content`, a tree or a commit, with `paths` as they are on disk. `None` if that changes nothing.
    pub fn commit(&self, content: &str, paths: &[PathBuf], message: &str) -> Result<Option<Committed>> {
        let own = self.own()?.with("GIT_LITERAL_PATHSPECS", "1");
        own.bytes(["read-tree", "--reset", content])?;
        let (present, gone): (Vec<_>, Vec<_>) =
            paths.iter().map(|path| path.as_os_str()).partition(|path| own.dir.join(path).exists());
        for (verb, paths) in [
            (&["rm", "-r", "-q", "--cached", "--ignore-unmatch"][..], gone),
            (&["add", "--force", "--sparse"], present),
        ] {
            if !paths.is_empty() {
                own.bytes(verb.iter().chain(&["--"]).map(OsStr::new).chain(paths))?;
            }
        }
        let tree = own.line(["write-tree"])?;
        (tree != own.tree_of("HEAD")?).then(|| own.commit_index(&tree, message)).transpose()
    }

    /// What the `commit-msg` hook says, if it refuses this message.
    pub fn objection_to(&self, message: &str) -> Result<Option<String>> {
        let own = self.own()?;
        let file = own.path(["rev-parse", "--path-format=absolute", "--git-path", "COMMIT_EDITMSG"])?;
        std::fs::write(&file, message).at("write", &file)?;
        let run = ["hook", "run", "--ignore-missing", "commit-msg", "--"].map(OsStr::new);
        let output = own.output(run.into_iter().chain([file.as_os_str()]))?;
        Ok((!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).trim().into()))
    }

    /// For what [`Committed::Refused`] says.
    pub fn refusal(&self, said: &str) -> Error {
        self.own().map_or_else(|error| error, |own| commit::refused(said, &own))
    }

    /// Makes these files what they are in `commit`.
    pub fn restore(&self, commit: &str, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let own = self.own()?.without_hooks().with("GIT_LITERAL_PATHSPECS", "1");
        let restore = ["checkout", "--quiet", commit, "--"].map(OsStr::new);
        own.bytes(restore.into_iter().chain(paths.iter().map(|path| path.as_os_str()))).map(drop)
    }

    /// Takes back a merge that was left half done.
    pub fn abort_merge(&self) -> Result<()> {
        let own = self.own()?;
        if own.commit("MERGE_HEAD")?.is_none() {
            return Ok(());
        }
        // Git gives up if a check has rewritten one of the merged files.
        let merged = own.bytes(["diff-index", "--cached", "-z", "--name-only", "--diff-filter=AM", "HEAD"])?;
        own.bytes_given(["checkout-index", "--force", "--index", "--quiet", "-z", "--stdin"], &merged)?;
        own.bytes(["merge", "--abort"]).map(drop)
    }

    pub fn merge_in(&self, target: &str) -> Result<Combination> {
        let own = self.own()?;
        let merged = own.bytes(["merge", "--quiet", "--no-commit", "--no-ff", "--no-squash", "--no-autostash", target]);
        let conflicts = own.list(["diff-files", "-z", "--name-only", "--diff-filter=U"])?;
        if !conflicts.is_empty() {
            return Ok(Combination::Conflicts(conflicts));
        }
        merged?;
        check_out_submodules(&own, &self.worktree.origin, &mut Vec::new())?;
        Ok(Combination::Clean { tree: own.line(["write-tree"])? })
    }

    /// Whether the worktree still has the merge of `target`, under way or committed.
    pub fn is_merging(&self, target: &str) -> Result<bool> {
        let own = self.own()?;
        Ok(own.commit("MERGE_HEAD")?.as_deref() == Some(target) || own.is_ancestor(target, "HEAD")?)
    }

    /// Whether a merge is under way in the worktree, of which `commit` is the result.
    pub fn is_merging_into(&self, commit: &str) -> Result<bool> {
        let merging = self.own()?.commit("MERGE_HEAD")?;
        Ok(merging.is_some() && merging == self.origin.commit(&format!("{commit}^2"))?)
    }

    /// Those of `paths` in which `tree` has conflict markers.
    pub fn with_markers(&self, tree: &str, paths: &[String]) -> Result<Vec<String>> {
        // They are longer where both sides have renamed the file.
        let is_marker = |line: &str| line.starts_with("<<<<<<<") && line.trim_start_matches('<').starts_with(' ');
        let has_markers = |text: String| text.lines().any(is_marker);
        let mut found = Vec::new();
        for path in paths {
            found.extend(self.text_at(tree, path.as_ref())?.is_some_and(has_markers).then(|| path.clone()));
        }
        Ok(found)
    }

    /// The merge commit, which is on no branch until [`Self::return_to`].
    pub fn merge_commit(&self, tree: &str, tip: &String, target: &String) -> Result<String> {
        self.origin.commit_aside(tree, [tip, target], &format!("Merge {target:.10} into {}", self.worktree.branch))
    }

    /// Moves the user's branch on to `commit`, which has it. Their checkout follows if it is on that branch.
    pub fn fast_forward(&self, name: Option<&str>, commit: &str) -> Result<()> {
        match name {
            Some(name) if self.origin.branch()?.as_deref() != Some(name) => {
                self.origin.bytes([
                    "fetch",
                    "--quiet",
                    "--no-write-fetch-head",
                    ".",
                    &format!("{commit}:refs/heads/{name}"),
                ])?;
            }
            _ => {
                let target = Target::of(&self.worktree, self.origin.programs)?;
                if target.has_diverged_from(commit)? {
                    return Err(Kind::Conflict.error(format!("{} has moved", target.name()), "merge again"));
                }
                target.try_out(commit, &self.worktree.branch)?;
                target.land(commit, &self.worktree.branch)?;
            }
        }
        Ok(())
    }
}

/// As git names it on every system.
pub fn slashed(path: &Path) -> String {
    path.iter().map(OsStr::to_string_lossy).collect::<Vec<_>>().join("/")
}
