//! Decides what a confined process may write to.
//!
//! A grant covers all that is beneath it, and nothing can be taken out again. So a usual place that
//! happens to hold something of the user's, as `/tmp` may hold their repository, is never granted
//! whole.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Sandbox, caches, sockets};
use crate::error::{Kind, Result};
use crate::model::options::Access;
use crate::model::spec::{Confinement, Spec, Worktree};
use crate::platform::env::{self, Env};
use crate::platform::paths::canonical;
use crate::platform::sandbox::{Grants, enforcement};
use crate::platform::{socket, testing};
use crate::store::{Home, files};
use crate::text;

/// The system folders that every sandbox may write to. `/proc` is for a process's own name and
/// limits.
const SYSTEM: [&str; 4] = ["/tmp", "/var/tmp", "/dev", "/proc"];

/// What the worktrees of a repository share, and each must add to in order to stage, commit and
/// merge.
const SHARED_BY_WORKTREES: [&str; 3] = ["objects", "lfs", "rr-cache"];

/// What a sandbox is made from.
pub struct SandboxPolicy<'a> {
    pub home: &'a Home,
    pub env: &'a Env,
    /// Our binary.
    pub exe: PathBuf,
    /// The user's settings file.
    pub settings: PathBuf,
    /// The root of the checkout that may be written.
    pub root: &'a Path,
    /// The checkout that it was made from, if it is a worktree of ours.
    pub origin: Option<&'a Path>,
    /// Where the worker's CLI keeps its state.
    pub cli_state: Vec<PathBuf>,
    /// Further grants: the user's own list, and our folders and sockets for this worker.
    pub extra: Grants,
}

/// Returns where a worker may write, if it is confined. With no worktree, that is the checkout that
/// it is in.
pub fn confinement_of(spec: &Spec, env: &Env) -> Option<Confinement> {
    let in_place = || {
        // A repository of dotfiles holds the whole home.
        let mut below_home =
            spec.cwd.ancestors().take_while(|dir| !resolved(&env.home()).starts_with(dir));
        Confinement {
            root: below_home.find(|dir| dir.join(".git").exists()).unwrap_or(&spec.cwd).into(),
            origin: None,
        }
    };
    (spec.access == Access::Confined)
        .then(|| spec.workplace().map_or_else(in_place, Worktree::confinement))
}

/// Refuses a checkout in which confinement could not hold.
pub fn require_enforceable(home: &Home, root: &Path) -> Result<()> {
    let remedy = "use `--access full`, or another machine";
    enforcement().map_err(|why| {
        Kind::Refused.error(format!("there is no confined access here: {why}"), remedy)
    })?;
    if home.root().starts_with(root) {
        let cause = format!(
            "a worker cannot be confined to {}, which holds the state directory of multi-harness",
            root.display()
        );
        return Err(
            Kind::Refused.error(cause, "use `--worktree`, or a subdirectory that does not hold it")
        );
    }
    Ok(())
}

impl SandboxPolicy<'_> {
    /// Makes the sandbox, and the folders that a confined process could not make for itself.
    pub fn sandbox(self) -> Result<Sandbox> {
        require_enforceable(self.home, self.root)?;
        let git = WorktreeDirs::of(self.root);
        let users_home = self.env.home();
        let protected =
            [&users_home, self.home.root(), &self.settings].into_iter().chain(self.origin);
        let protected: Vec<_> =
            protected.chain(git.as_ref().map(|git| &*git.common)).map(resolved).collect();

        let mut grants = self.extra;
        grants.writable.extend(testing::variable("WRITABLE").map(PathBuf::from));
        grants.writable.push(self.root.into());
        grants.writable.extend(git.map(WorktreeDirs::writable).unwrap_or_default());
        grants.sockets.extend(sockets::of_services(self.env));
        let hidden = self.env.get_os(env::HIDDEN).into_iter().flat_map(std::env::split_paths);
        grants.hidden.extend(hidden.filter_map(|file| canonical(file).ok()));

        let temp_dir = PathBuf::from(self.env.temp_dir());
        let usual = SYSTEM.map(PathBuf::from).into_iter().chain([temp_dir.clone()]);
        for place in usual.chain(self.cli_state).chain(caches::prepare(self.env)) {
            grants.writable.extend(apart_from(&place, &protected));
        }
        let mut variables = caches::variables(self.env, self.root);
        if holds_any(&resolved(&temp_dir), &protected) {
            let own = private_dir(&temp_dir, self.home)?;
            grants.writable.push(own.clone());
            variables.push(("TMPDIR", own));
        }
        grants.writable.sort();
        grants.writable.dedup();
        Ok(Sandbox { exe: self.exe, grants, variables, settings: self.settings })
    }
}

/// Returns the path without links, as far as it exists.
pub fn resolved(path: &Path) -> PathBuf {
    let from_existing =
        |part: &Path| Some(canonical(part).ok()?.join(path.strip_prefix(part).ok()?));
    path.ancestors().find_map(from_existing).unwrap_or_else(|| path.into()).components().collect()
}

fn holds_any(place: &Path, protected: &[PathBuf]) -> bool {
    protected.iter().any(|path| path.starts_with(place))
}

/// Returns the place, or if it holds something protected, those of its present entries that do not.
fn apart_from(place: &Path, protected: &[PathBuf]) -> Vec<PathBuf> {
    let Ok(place) = canonical(place) else { return Vec::new() };
    if !holds_any(&place, protected) {
        return vec![place];
    }
    let entries = fs::read_dir(&place)
        .into_iter()
        .flatten()
        .flatten()
        .filter(|_| !protected.contains(&place));
    // A grant would follow a link, to anywhere.
    let entries = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
    entries.map(|entry| entry.path()).filter(|entry| !holds_any(entry, protected)).collect()
}

/// Makes a folder in a temp directory that all users may share.
fn private_dir(temp_dir: &Path, home: &Home) -> Result<PathBuf> {
    let dir = resolved(temp_dir)
        .join(format!("mh-{:.8}", text::sha256(home.root().as_os_str().as_encoded_bytes())));
    files::create_dir(&dir)?;
    if !socket::is_private(&dir).unwrap_or(false) {
        return Err(Kind::State
            .error(format!("{} is not a private directory of yours", dir.display()), "remove it"));
    }
    Ok(dir)
}

/// Where git keeps a linked worktree.
struct WorktreeDirs {
    /// Its HEAD, its index and its submodules.
    own: PathBuf,
    common: PathBuf,
}

impl WorktreeDirs {
    /// Finds the folders of the worktree at `root`. A worker can rewrite `.git`, so that counts
    /// only if the folder which it names points back.
    fn of(root: &Path) -> Option<Self> {
        let link = root.join(".git");
        let own = canonical(
            root.join(fs::read_to_string(&link).ok()?.trim_end().strip_prefix("gitdir: ")?),
        )
        .ok()?;
        let back = own.join(fs::read_to_string(own.join("gitdir")).ok()?.trim_end());
        let common = own.parent().filter(|all| all.ends_with("worktrees"))?.parent()?.into();
        (canonical(back).ok()? == canonical(link).ok()?).then_some(Self { own, common })
    }

    fn writable(self) -> Vec<PathBuf> {
        let shared = SHARED_BY_WORKTREES.map(|name| self.common.join(name));
        // Not `rr-cache`, whose presence switches that feature on.
        fs::create_dir(self.common.join("lfs")).ok();
        shared.into_iter().chain([self.own]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_that_holds_something_protected_is_granted_only_round_it() {
        let dir = tempfile::tempdir().unwrap();
        let at = |path: &str| resolved(&dir.path().join(path));
        for folder in ["work/repository/src", "other"] {
            fs::create_dir_all(at(folder)).unwrap();
        }
        let protected = [at("work/repository")];
        assert_eq!(apart_from(dir.path(), &protected), [at("other")]);
        assert_eq!(apart_from(&at("other"), &protected), [at("other")]);
        assert_eq!(apart_from(&at("work/repository"), &protected), [""; 0].map(PathBuf::from));
    }

    #[test]
    fn a_git_file_counts_only_if_its_folder_points_back() {
        let dir = tempfile::tempdir().unwrap();
        let at = |path: &str| resolved(&dir.path().join(path));
        for name in ["mine", "theirs"] {
            fs::create_dir_all(at(&format!("git/worktrees/{name}"))).unwrap();
            fs::create_dir(at(name)).unwrap();
            fs::write(
                at(&format!("git/worktrees/{name}/gitdir")),
                format!("../../../{name}/.git\n"),
            )
            .unwrap();
            fs::write(at(name).join(".git"), "gitdir: ../git/worktrees/theirs\n").unwrap();
        }
        assert_eq!(WorktreeDirs::of(&at("theirs")).unwrap().common, at("git"));
        assert!(WorktreeDirs::of(&at("mine")).is_none());
    }
}
