//! A host's copy of a user's repository. It stands in for their checkout: worktrees are made from
//! it, and its HEAD is where theirs last was.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::pack::require_id;
use super::{Git, RepoPrograms};
use crate::error::{ErrorContext, Result};
use crate::store::files;

/// What a copy must know of the user's checkout, beside its commits.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Original {
    pub head: String,
    /// `None` if its HEAD is detached.
    pub branch: Option<String>,
    /// The name and address that its commits get.
    identity: Option<(String, String)>,
    /// Of a shallow clone, the commits whose parents it lacks.
    shallow: Vec<String>,
}

impl Git {
    /// Reads what a copy needs to know of this checkout.
    pub fn original(&self) -> Result<Original> {
        let identity = self.line(["var", "GIT_AUTHOR_IDENT"]).ok().and_then(|ident| {
            let (name, rest) = ident.split_once(" <")?;
            Some((name.to_owned(), rest.split_once('>')?.0.to_owned()))
        });
        let shallow = read_lines(&self.path(["rev-parse", "--git-path", "shallow"])?)?;
        Ok(Original {
            head: self.line(["rev-parse", "HEAD"])?,
            branch: self.branch()?,
            identity,
            shallow,
        })
    }

    /// Opens the copy in `dir`, and creates it if need be. `id` is that of any commit that it is to
    /// hold, and tells the hash function.
    pub fn copy_in(dir: &Path, id: &str, programs: RepoPrograms) -> Result<Self> {
        files::create_dir(dir)?;
        let git = Self::at(dir, programs)?;
        if !dir.join(".git/HEAD").exists() {
            git.bytes([
                "init",
                "--quiet",
                if id.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" },
            ])?;
            // What Git LFS stores does not come along, so its pointers stay as they are.
            for (key, value) in
                [("clean", ""), ("smudge", ""), ("process", ""), ("required", "false")]
            {
                git.bytes(["config", &format!("filter.lfs.{key}"), value])?;
            }
        }
        Ok(git)
    }

    /// Lists the commits of its newest refs and of HEAD, whose whole history it has.
    pub fn tips(&self) -> Result<Vec<String>> {
        let listed = self.line([
            "for-each-ref",
            "--sort=-committerdate",
            "--count=200",
            "--format=%(objectname)",
        ])?;
        Ok(listed
            .lines()
            .map(str::to_owned)
            .chain(self.commit("HEAD")?.map(|head| head.to_string()))
            .collect())
    }

    /// Gives a copy the HEAD, the identity and the shallow commits of the user's checkout. It must
    /// have those commits already.
    pub fn match_original(
        &self,
        Original { head, branch, identity, shallow }: &Original,
    ) -> Result<()> {
        if !shallow.is_empty() {
            let path = self.dir.join(".git/shallow");
            let all: BTreeSet<_> =
                read_lines(&path)?.into_iter().chain(self.present(shallow)?).collect();
            files::write(&path, all.into_iter().map(|commit| commit + "\n").collect::<String>())?;
        }
        if let Some((name, address)) = identity {
            self.bytes(["config", "--", "user.name", name])?;
            self.bytes(["config", "--", "user.email", address])?;
        }
        let quiet = self.clone().without_hooks();
        let check_out = |how: &[&str]| {
            let args = [&["checkout", "--quiet", "--force"], how, &[head, "--"]].concat();
            quiet.reading_worktrees(|| quiet.bytes(args))
        };
        require_id(head)?;
        match branch.as_deref().filter(|branch| !branch.starts_with("mh/")) {
            // An earlier branch's name may stand in its way, as `a` does for `a/b`.
            Some(branch) => check_out(&["-B", branch]).or_else(|_| check_out(&["--detach"])),
            None => check_out(&["--detach"]),
        }
        .map(drop)
    }
}

fn read_lines(path: &Path) -> Result<Vec<String>> {
    let text = files::if_present(fs::read_to_string(path)).at("read", path)?.unwrap_or_default();
    Ok(text.lines().map(str::to_owned).collect())
}
