//! A worker's worktree and the repository that it shares with the user: which files, branches and
//! stashes are whose.
//!
//! Git is asked only about a command that names a branch or a stash, so other decisions start no
//! process.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{SystemTime, UNIX_EPOCH};

use super::filesystem::resolve;
use crate::error::Result;
use crate::git::reflog::ReflogEntry;
use crate::git::{Git, RepoPrograms};
use crate::model::object_id::CommitId;
use crate::model::spec::Spec;

/// The file, in a worktree's git folder, of the times at which its workers were allowed to stash.
const STASH_TIMES: &str = "multi-harness-stashes";
/// Starts the name of each branch that we make.
const OUR_BRANCHES: &str = "mh/";

/// Where a worker in a worktree is, with all links resolved.
pub struct Workplace {
    root: PathBuf,
    /// Holds its own HEAD and index.
    git_dir: PathBuf,
    /// Holds what all checkouts share.
    pub common_dir: PathBuf,
    /// The checkout that it came from, and the repository's main one.
    users_checkouts: Vec<PathBuf>,
    /// The worker's own branch. A run's worker has none.
    branch: Option<String>,
    started: u64,
    git: Git,
}

/// An entry of the stash.
#[derive(Clone)]
pub struct Stash {
    pub commit: CommitId,
    pub is_own: bool,
}

impl Workplace {
    /// Reads the workplace of a worker. Returns `None` for one that works in the user's own
    /// directory.
    pub fn of(spec: &Spec) -> Result<Option<Self>> {
        let Some(worktree) = spec.workplace() else { return Ok(None) };
        let git = Git::at(&worktree.root, RepoPrograms::Run)?;
        let common_dir = resolve(&git.common_dir());
        let main = common_dir.parent().filter(|_| common_dir.ends_with(".git")).map(Path::to_owned);
        Ok(Some(Self {
            root: resolve(&worktree.root),
            git_dir: resolve(&git.git_dir()),
            common_dir,
            users_checkouts: [resolve(&worktree.origin)].into_iter().chain(main).collect(),
            branch: spec.worktree.as_ref().map(|own| own.branch.clone()),
            started: seconds(spec.created),
            git,
        }))
    }

    /// Returns whether a path is in the user's checkout, or in what all checkouts share.
    pub fn is_users(&self, path: &Path) -> bool {
        let is_own = path.starts_with(&self.root) || path.starts_with(&self.git_dir);
        !is_own
            && self
                .users_checkouts
                .iter()
                .chain([&self.common_dir])
                .any(|dir| path.starts_with(dir))
    }

    /// Returns whether the user's checkout is somewhere in a folder.
    pub fn is_above_users(&self, dir: &Path) -> bool {
        self.users_checkouts.iter().any(|checkout| checkout.starts_with(dir))
    }

    /// Returns whether git in `dir` would use the user's refs and config. In a submodule or a clone
    /// it would not.
    pub fn is_shared_at(&self, dir: &Path) -> bool {
        let checkout = dir.ancestors().find(|dir| dir.join(".git").exists());
        let git = checkout.and_then(|checkout| Git::at(checkout, RepoPrograms::Run).ok());
        dir.starts_with(&self.common_dir)
            || git.is_some_and(|git| resolve(&git.common_dir()) == self.common_dir)
    }

    /// Returns whether a branch exists, and is neither the worker's own nor one that it has made.
    pub fn is_anothers_branch(&self, name: &str) -> Result<bool> {
        if self.branch.as_deref() == Some(name) {
            return Ok(false);
        }
        let Some(moves) = self.git.reflog(&format!("refs/heads/{name}"))? else { return Ok(false) };
        let Some(made) = moves.last().filter(|first| first.subject.starts_with("branch: Created"))
        else {
            return Ok(true);
        };
        if made.time < self.started || name.starts_with(OUR_BRANCHES) {
            return Ok(true);
        }
        if has_been_on(&self.git, name)? {
            return Ok(false);
        }
        let origin = Git::at(&self.users_checkouts[0], RepoPrograms::Run)?;
        Ok(made.time == self.started || has_been_on(&origin, name)?)
    }

    /// Lists the entries of the stash, newest first.
    pub fn stashes(&self) -> Result<Vec<Stash>> {
        let entries = self.git.reflog("refs/stash")?.unwrap_or_default();
        let stash = |entry: ReflogEntry| {
            Ok(Stash { is_own: self.has_stashed(&entry)?, commit: entry.commit })
        };
        entries.into_iter().map(stash).collect()
    }

    /// Returns whether this worker made a stash entry. Git notes only the branch on which it was
    /// made, and a run's workers are on none. So an entry belongs to the worktree that was last
    /// allowed to stash before it.
    fn has_stashed(&self, entry: &ReflogEntry) -> Result<bool> {
        let label = entry
            .subject
            .trim_start_matches("WIP on ")
            .trim_start_matches("On ")
            .split(": ")
            .next();
        if label == self.branch.as_deref() {
            return Ok(true);
        }
        let last_let = |git_dir: &Path| {
            let times = fs::read_to_string(git_dir.join(STASH_TIMES)).unwrap_or_default();
            times
                .lines()
                .filter_map(|time| time.parse::<u64>().ok())
                .filter(|time| *time <= entry.time)
                .max()
        };
        let Some(own) = last_let(&self.git_dir) else { return Ok(false) };
        match label.filter(|label| *label != "(no branch)") {
            Some(branch) => {
                Ok(has_been_on(&self.git, branch)? && !self.is_anothers_branch(branch)?)
            }
            None => {
                let mut worktrees =
                    fs::read_dir(self.common_dir.join("worktrees")).into_iter().flatten().flatten();
                Ok(worktrees.all(|worktree| last_let(&worktree.path()) <= Some(own)))
            }
        }
    }

    /// Notes that the worker is about to stash.
    pub fn record_stash(&self) -> io::Result<()> {
        let mut file =
            OpenOptions::new().create(true).append(true).open(self.git_dir.join(STASH_TIMES))?;
        file.write_all(format!("{}\n", seconds(SystemTime::now())).as_bytes())
    }
}

fn has_been_on(git: &Git, branch: &str) -> Result<bool> {
    let arrival = format!(" to {branch}");
    let is_arrival = |entry: &ReflogEntry| {
        entry.subject.starts_with("checkout: ") && entry.subject.ends_with(&arrival)
    };
    Ok(git.reflog("HEAD")?.unwrap_or_default().iter().any(is_arrival))
}

fn seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}
