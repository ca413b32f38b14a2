//! Fetches from a remote and pushes to it, one branch at a time.

use std::path::Path;
use std::process::Stdio;

use serde::{Deserialize, Serialize};

use super::process::{GitArgs, complaint, trimmed};
use super::refs::full_name;
use super::{Git, slashed, split};
use crate::error::{ErrorContext, Kind, Result};
use crate::model::object_id::{CommitId, Range};
use crate::platform::env::Env;
use crate::platform::process::{ProcessOutput, file_holding};

/// Git's messages for faults that are temporary, so that a retry may succeed.
const PASSING_FAULTS: [&str; 15] = [
    "could not resolve host",
    "could not resolve proxy",
    "no route to host",
    "broken pipe",
    "failed to connect",
    "connection refused",
    "connection reset",
    "connection closed",
    "timed out",
    "network is unreachable",
    "empty reply from server",
    "early eof",
    "returned error: 5",
    "returned error: 429",
    "cannot lock ref",
];

/// The most commits that are tried as a branch's squash. Each costs a merge.
const MAX_SQUASH_CANDIDATES: usize = 200;

/// The remote and the branch to which a pull request from a user's branch goes, by their own git
/// settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Upstream {
    pub remote: String,
    /// The branch on that remote.
    pub branch: String,
    /// The remote to push to: the same one, or the user's fork.
    pub push_remote: String,
}

/// A login that a credential helper has.
pub struct Credential {
    pub username: String,
    pub password: String,
}

/// One remote of a repository.
pub struct Remote<'a> {
    pub git: &'a Git,
    pub name: &'a str,
    /// The token variables that this process has removed from its environment, and that a
    /// credential helper may need.
    pub tokens: &'a Env,
}

/// Returns the ref that follows a remote's branch.
pub fn tracking_ref(remote: &str, branch: &str) -> String {
    format!("refs/remotes/{remote}/{branch}")
}

impl Git {
    /// Returns where `git pull` and `git push` would go from a branch, or `None` if there is no
    /// remote for it.
    pub fn upstream(&self, branch: &str) -> Result<Option<Upstream>> {
        let listed = self.line(["remote"])?;
        let remotes = Vec::from_iter(listed.lines());
        if remotes.is_empty() {
            return Ok(None);
        }
        let remote_in = |key: &str| {
            Result::Ok(self.line_if_any(["config", key])?.filter(|name| remotes.contains(&&**name)))
        };
        let usual = if remotes.len() == 1 {
            remotes.first()
        } else {
            remotes.iter().find(|name| **name == "origin")
        };
        let (remote, merged) = match remote_in(&format!("branch.{branch}.remote"))? {
            Some(remote) => {
                (remote, self.line_if_any(["config", &format!("branch.{branch}.merge")])?)
            }
            None if usual.is_none() => return Ok(None),
            None => (usual.copied().unwrap_or_default().to_owned(), None),
        };
        let push_remote =
            remote_in(&format!("branch.{branch}.pushRemote"))?.or(remote_in("remote.pushDefault")?);
        Ok(Some(Upstream {
            branch: merged.as_deref().unwrap_or(branch).trim_start_matches("refs/heads/").into(),
            push_remote: push_remote.unwrap_or(remote.clone()),
            remote,
        }))
    }

    /// Returns the remote's branch that the present one follows, such as `origin/main`, as it was
    /// last fetched.
    pub fn followed(&self) -> Result<Option<(String, CommitId)>> {
        let Some(Upstream { remote, branch, .. }) =
            self.branch()?.map(|name| self.upstream(&name)).transpose()?.flatten()
        else {
            return Ok(None);
        };
        Ok(self
            .commit(&tracking_ref(&remote, &branch))?
            .map(|commit| (format!("{remote}/{branch}"), commit)))
    }

    /// Lists the files in `dir` that a commit has added since it parted from HEAD.
    pub fn added_in(&self, commit: &CommitId, dir: &Path) -> Result<Vec<String>> {
        let Some(fork) = self
            .commit("HEAD")?
            .map(|head| self.merge_base(&head, [&**commit]))
            .transpose()?
            .flatten()
        else {
            return Ok(Vec::new());
        };
        let added = ["--name-only", "--diff-filter=A", &fork, commit, "--", &slashed(dir)];
        Ok(split(&self.diff_tree(&added)?))
    }

    /// Returns a remote's URL as it is written, and as `insteadOf` makes it.
    pub fn remote_urls(&self, remote: &str) -> Result<[String; 2]> {
        let used = self.line(["remote", "get-url", "--", remote])?;
        Ok([
            self.line_if_any(["config", &format!("remote.{remote}.url")])?.unwrap_or_default(),
            used,
        ])
    }

    /// Returns a setting such as `http.proxy` as it holds for a URL. A path's `~` is expanded.
    pub fn setting_for(&self, key: &str, url: &str) -> Result<Option<String>> {
        self.line_if_any(["config", "--type=path", "--get-urlmatch", key, url])
    }

    /// Lists the credential helpers that are set, for any URL.
    pub fn credential_helpers(&self) -> Result<Vec<String>> {
        let listed =
            self.line_if_any(["config", "--get-regexp", r"^credential\.(.*\.)?helper$"])?;
        let helper = |line: &str| Some(line.split_once(' ')?.1.into());
        Ok(listed.unwrap_or_default().lines().filter_map(helper).collect())
    }

    /// Asks the credential helpers for the login at a URL. Nobody is prompted.
    pub fn credential(&self, url: &str, tokens: &Env) -> Result<Option<Credential>> {
        let mut fill =
            self.clone().set(&["credential.interactive=false"]).command(["credential", "fill"]);
        fill.envs(tokens.iter()).env("GIT_ASKPASS", "").env("GCM_INTERACTIVE", "never");
        let finished = self.finish(
            &mut fill,
            file_holding(format!("url={url}\n").as_bytes()).doing("ask for a login")?,
        )?;
        let said = trimmed(finished.stdout.head(u64::MAX).doing("read git's output")?);
        let field =
            |key: &str| said.lines().find_map(|line| line.strip_prefix(key)).map(String::from);
        Ok(field("username=")
            .zip(field("password="))
            .map(|(username, password)| Credential { username, password }))
    }

    /// Lists the commits under `tip` that these remotes are not known to have, each with its
    /// subject, oldest first.
    pub fn unpushed(&self, tip: &CommitId, remotes: [&str; 2]) -> Result<Vec<(CommitId, String)>> {
        let [one, other] = remotes.map(|remote| format!("--remotes={remote}"));
        let log = [
            "log",
            "-z",
            "--reverse",
            "--no-show-signature",
            "--format=%H %s",
            tip,
            "--not",
            &one,
            &other,
            "--",
        ];
        let parse = |entry: &String| {
            entry.split_once(' ').map(|(commit, subject)| (CommitId::new(commit), subject.into()))
        };
        Ok(self.list(log)?.iter().filter_map(parse).collect())
    }

    /// Returns whether a branch has ever had a commit, as far as its reflog goes back.
    pub fn has_had(&self, branch: &str, commit: &CommitId) -> Result<bool> {
        let positions =
            self.line(["rev-list", "--walk-reflogs", "--max-count=200", &full_name(branch)])?;
        Ok(!positions.is_empty()
            && self.merge_base(commit, positions.lines())?.as_ref() == Some(commit))
    }

    /// Returns whether one of `target`'s commits has brought in all that `tip` changes, as a squash
    /// does. Later commits may have changed it again.
    pub fn has_squashed(&self, target: &CommitId, tip: &CommitId) -> Result<bool> {
        let Some(fork) = self.merge_base(tip, [&**target])? else { return Ok(false) };
        let Some(path) = self.differing(&fork, tip)?.pop() else { return Ok(false) };
        let (since, path) = (format!("{fork}..{target}"), format!(":(top,literal){path}"));
        let touching =
            self.line(["rev-list", "--first-parent", "--reverse", &since, "--", &path])?;
        for commit in touching.lines().take(MAX_SQUASH_CANDIDATES).map(CommitId::new) {
            let merged = self.merge(&commit, tip)?;
            if merged.conflicts.is_empty() && merged.tree == self.tree_of(&commit)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns whether a range has a merge commit.
    pub fn has_merges(&self, range: &Range) -> Result<bool> {
        Ok(!self.line(["rev-list", "-1", "--merges", &range.to_string()])?.is_empty())
    }

    /// Reads the first of these files that a commit has, whatever the case of its name. Each is a
    /// folder and a name.
    pub fn first_file(
        &self,
        commit: &CommitId,
        folders: &[&str],
        name: &str,
        limit: u64,
    ) -> Result<Option<String>> {
        for folder in folders {
            let within = if folder.is_empty() { "." } else { folder };
            let paths =
                self.list(["ls-tree", "-z", "--name-only", "--full-tree", commit, "--", within])?;
            let is_it = |path: &&String| {
                Path::new(path).file_name().is_some_and(|own| own.eq_ignore_ascii_case(name))
            };
            if let Some(path) = paths.iter().find(is_it) {
                let bytes =
                    self.first_bytes(["cat-file", "blob", &format!("{commit}:{path}")], limit)?;
                return Ok(Some(String::from_utf8_lossy(&bytes).into()));
            }
        }
        Ok(None)
    }
}

impl Remote<'_> {
    fn run(&self, args: impl GitArgs) -> Result<ProcessOutput> {
        let mut command =
            self.git.clone().set(&["maintenance.auto=false", "gc.auto=0"]).command(args);
        let finished = self.git.finish(command.envs(self.tokens.iter()), Stdio::null())?;
        if finished.status.success() {
            return Ok(finished);
        }
        let said = complaint(&finished).unwrap_or_default();
        let cause = format!("git, with the remote {}: {said}", self.name);
        Err(match said.to_lowercase() {
            // The branch has moved since it was fetched.
            said if said.contains("(stale info)") => Kind::Unreachable.error(cause, "try again"),
            said if said.contains("rejected]") => {
                Kind::Git.error(cause, "see the remote's rules for that branch")
            }
            said if PASSING_FAULTS.iter().any(|fault| said.contains(fault)) => {
                Kind::Unreachable.error(cause, "try again")
            }
            _ => Kind::Git
                .error(cause, "make sure that `git fetch` and `git push` work with no prompt"),
        })
    }

    /// Runs a command, and returns what it has printed.
    fn ask(&self, args: impl GitArgs) -> Result<String> {
        self.run(args)?.stdout.head(u64::MAX).doing("read git's output").map(trimmed)
    }

    /// Asks the remote for its default branch. A remote that was added by hand has no ref for it.
    pub fn default_branch(&self) -> Result<Option<String>> {
        let listed = self.ask(["ls-remote", "--symref", "--", self.name, "HEAD"])?;
        let name = |line: &str| {
            Some(line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD")?.into())
        };
        Ok(listed.lines().find_map(name))
    }

    /// Brings a branch's tracking ref up to date. Returns its commit, or `None` if the remote has
    /// no such branch.
    pub fn fetch(&self, branch: &str) -> Result<Option<CommitId>> {
        let (name, tracking) = (full_name(branch), tracking_ref(self.name, branch));
        let listed = self.ask(["ls-remote", "--", self.name, &name])?;
        let Some((tip, _)) =
            listed.lines().filter_map(|line| line.split_once('\t')).find(|(_, own)| *own == name)
        else {
            return Ok(None);
        };
        if self.git.commit(&tracking)?.as_deref() != Some(tip) {
            let quietly = [
                "fetch",
                "--quiet",
                "--no-tags",
                "--no-write-fetch-head",
                "--no-recurse-submodules",
            ];
            let refspec = format!("+{name}:{tracking}");
            let fetch = quietly.into_iter().chain(["--", self.name, &refspec]);
            self.git.reading_worktrees(|| self.run(fetch))?;
        }
        self.git.commit(&tracking)
    }

    /// Makes a branch have exactly `commit`, if it is still at `lease`. Returns what the remote has
    /// said.
    pub fn push(
        &self,
        commit: &CommitId,
        branch: &str,
        lease: Option<&CommitId>,
    ) -> Result<String> {
        let name = full_name(branch);
        let lease = format!("--force-with-lease={name}:{}", lease.map_or("", |lease| lease));
        let only_that = ["push", "--no-follow-tags", "--recurse-submodules=no", &lease];
        let finished =
            self.run(only_that.into_iter().chain(["--", self.name, &format!("{commit}:{name}")]))?;
        // A clone of one branch follows no other by itself.
        self.git.bytes(["update-ref", &tracking_ref(self.name, branch), commit])?;
        Ok(trimmed(finished.stderr.tail(4000).doing("read git's output")?))
    }
}
