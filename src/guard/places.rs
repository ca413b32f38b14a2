//! Classifies paths: which the worker may destroy, which hold secrets, and which control what
//! workers may do.

use std::path::{Path, PathBuf};

use super::filesystem::{is_vital_on_a_drive, resolve};
use super::surroundings::Surroundings;
use super::value::UNKNOWN;
use super::workplace::Workplace;
use crate::model::PROJECT_DIR;
use crate::platform::env::Env;
use crate::platform::fs::is_disk;
use crate::platform::paths::{IGNORE_CASE, program_file};

const SECRETS_IN_HOME: [&str; 21] = [
    ".ssh",
    ".gnupg",
    ".password-store",
    ".aws/credentials",
    ".aws/sso",
    ".azure",
    ".config/gcloud",
    ".config/gh/hosts.yml",
    ".kube/config",
    ".docker/config.json",
    ".netrc",
    ".git-credentials",
    ".npmrc",
    ".pypirc",
    ".pgpass",
    ".vault-token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
    ".gem/credentials",
    ".terraform.d/credentials.tfrc.json",
    "Library/Keychains",
];
const PUBLIC_IN_SSH: [&str; 3] = ["config", "known_hosts", "authorized_keys"];
const DOTENV_TEMPLATES: [&str; 7] =
    ["example", "sample", "template", "dist", "defaults", "test", "schema"];

const SYSTEM_DIRS: [&str; 19] = [
    "/bin",
    "/boot",
    "/dev",
    "/etc",
    "/home",
    "/lib",
    "/lib64",
    "/root",
    "/sbin",
    "/usr",
    "/usr/bin",
    "/usr/lib",
    "/var",
    "/Applications",
    "/Library",
    "/System",
    "/Users",
    "/private/etc",
    "/private/var",
];
const DISKS: [&str; 11] =
    ["sd", "hd", "nvme", "vd", "xvd", "disk", "rdisk", "mmcblk", "mapper/", "md", "dm-"];

/// The name of our program, and the start of the name of the directory of our sockets.
pub const OUR_NAME: &str = "multi-harness";

/// An absolute path, as far as it is known before run time.
pub struct ResolvedPath {
    pub known: PathBuf,
    /// Whether the whole path is known. If not, the path is somewhere in `known`.
    pub is_whole: bool,
}

impl ResolvedPath {
    /// Resolves `path` to what reading or writing it reaches.
    pub fn content(path: &str) -> Self {
        match path.split_once(UNKNOWN) {
            Some((start, _)) => Self {
                known: resolve(start.rsplit_once('/').map_or("/", |(dir, _)| dir).as_ref()),
                is_whole: false,
            },
            None => Self { known: resolve(path.as_ref()), is_whole: true },
        }
    }

    /// Resolves `path` to what removing it removes: a link, and not its target.
    pub fn entry(path: &str) -> Self {
        match path.rsplit_once('/') {
            Some((dir, name)) if !matches!(name, "" | "." | "..") && !path.contains(UNKNOWN) => {
                let entry = resolve(dir.as_ref()).join(name);
                Self {
                    known: if IGNORE_CASE && !entry.is_symlink() { resolve(&entry) } else { entry },
                    is_whole: true,
                }
            }
            _ => Self::content(path),
        }
    }
}

/// Returns whether the path is a disk, or a file that is not empty.
pub fn holds_data(path: &Path) -> bool {
    is_disk_device(path)
        || !is_stream(path) && path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0)
}

/// Returns whether the path is the device of a disk or a partition.
pub fn is_disk_device(path: &Path) -> bool {
    let Ok(device) = path.strip_prefix("/dev") else { return false };
    let device = device.to_string_lossy();
    // A loop device stands for a file.
    DISKS.iter().any(|disk| device.starts_with(disk))
        || !device.starts_with("loop") && path.metadata().is_ok_and(|file| is_disk(&file))
}

/// Returns whether the path is a device that stores nothing, such as the null device or a terminal.
pub fn is_stream(path: &Path) -> bool {
    path.starts_with("/dev") && !path.starts_with("/dev/shm") && !is_disk_device(path)
}

/// Removes trailing wildcards, since `dir/*` and `dir/.*` stand for `dir`.
pub fn without_wildcards(path: &Path) -> &Path {
    let matches_all = |path: &&Path| {
        path.file_name().is_some_and(|name| ["*", "**", ".*"].iter().any(|all| name == *all))
    };
    path.ancestors().find(|path| !matches_all(path)).unwrap_or(path)
}

/// The paths that matter to one worker's guard, with their links resolved.
pub struct Places {
    pub cwd: PathBuf,
    pub project: PathBuf,
    /// Set for a worker in a worktree.
    pub workplace: Option<Workplace>,
    home: PathBuf,
    pub temp: [PathBuf; 3],
    secrets: Vec<PathBuf>,
    policy: Vec<PathBuf>,
    hook_switches: &'static [&'static str],
    state: PathBuf,
}

impl Places {
    /// Resolves the paths for a worker in `cwd` whose project is at `project`.
    pub fn new(
        cwd: &Path,
        project: &Path,
        workplace: Option<Workplace>,
        surroundings: &Surroundings,
        env: &Env,
    ) -> Self {
        let home = resolve(&env.home());
        let secrets =
            SECRETS_IN_HOME.iter().map(|name| home.join(name)).chain(["/etc/shadow".into()]);
        let secrets = secrets.chain(surroundings.credentials.iter().cloned());
        Self {
            cwd: resolve(cwd),
            project: resolve(project),
            workplace,
            temp: [env.temp_dir(), "/tmp", "/var/tmp"].map(|dir| resolve(dir.as_ref())),
            secrets: secrets.map(|path| resolve(&path)).collect(),
            policy: surroundings.policy.iter().map(|path| resolve(path)).collect(),
            hook_switches: surroundings.hook_switches,
            state: resolve(&surroundings.state_dir),
            home,
        }
    }

    /// Returns whether the path is in a temp directory, and not in a home or a project that happens
    /// to lie there.
    pub fn is_temporary(&self, path: &Path) -> bool {
        let holds_own = |temp: &Path| {
            [&self.home, &self.project].iter().any(|own| {
                own.starts_with(temp) && (path.starts_with(own) || own.starts_with(path))
            })
        };
        self.temp.iter().any(|temp| {
            path.starts_with(temp) && path != temp && path != temp.join("*") && !holds_own(temp)
        })
    }

    /// Returns whether the worker has a worktree, and the path is outside it in the user's
    /// checkout.
    pub fn is_users(&self, path: &Path) -> bool {
        let Some(workplace) = &self.workplace else { return false };
        // A temp directory may lie in the checkout, as a checkout may in a temp directory.
        workplace.is_users(path)
            && !self.temp.iter().any(|temp| path.starts_with(temp) && workplace.is_users(temp))
    }

    /// Returns whether the worker may destroy the path: it is in the project, or temporary.
    pub fn is_disposable(&self, path: &Path) -> bool {
        path.starts_with(&self.project) || self.is_temporary(path)
    }

    /// Returns whether the worker may destroy anything that `dir` holds. The project's own folder
    /// does not count, since an empty variable would take all of it.
    pub fn contains_only_disposable(&self, dir: &Path) -> bool {
        dir != self.project && dir != self.cwd && self.is_disposable(&dir.join("anything"))
    }

    /// Returns whether the path is the root, a system directory, anyone's home, or all that is in
    /// one of them.
    pub fn is_vital(&self, path: &Path) -> bool {
        let path = without_wildcards(path);
        let is_a_home = path
            .parent()
            .is_some_and(|dir| dir == Path::new("/home") || dir == Path::new("/Users"));
        let is_a_root = path.parent().is_none();
        is_a_home
            || is_a_root
            || is_vital_on_a_drive(&path.to_string_lossy())
            || self.home.starts_with(path)
            || SYSTEM_DIRS.iter().any(|dir| path == Path::new(dir))
    }

    /// Returns whether a directory holds nobody's work: it is temporary, or the command has yet to
    /// make it.
    pub fn is_scratch(&self, dir: &ResolvedPath) -> bool {
        if !dir.is_whole {
            return self.is_temporary(&dir.known.join("anything"));
        }
        let is_to_come =
            !self.cwd.starts_with(&dir.known) && !dir.known.ends_with("*") && !dir.known.exists();
        self.is_temporary(&dir.known) || is_to_come
    }

    /// Returns whether the path is the project's `.git`, or a part of it that git cannot do
    /// without.
    pub fn is_repository(&self, path: &Path) -> bool {
        let Ok(inside) = path.strip_prefix(self.project.join(".git")) else { return false };
        let is_essential = |part| {
            ["*", "objects", "refs", "logs", "HEAD", "index", "packed-refs", "worktrees"]
                .contains(&part)
        };
        let is_lock = path.extension().is_some_and(|extension| extension == "lock");
        !is_lock && inside.iter().next().is_none_or(|part| part.to_str().is_some_and(is_essential))
    }

    /// Returns whether the guard itself needs the path, which is outside the state directory.
    pub fn is_guard_wiring(&self, path: &Path) -> bool {
        let is_our_program = path.ends_with(Path::new("bin").join(program_file(OUR_NAME)))
            && !self.is_disposable(path);
        let is_socket_dir = |name: &str| {
            let user = name.strip_prefix(OUR_NAME).and_then(|rest| rest.strip_prefix('-'));
            user.is_some_and(|user| user == "*" || user.parse::<u32>().is_ok())
        };
        let in_temp = self
            .temp
            .iter()
            .filter_map(|temp| path.strip_prefix(temp).ok()?.iter().next()?.to_str());
        let is_switch =
            self.hook_switches.iter().any(|file| path.ends_with(file)) && !self.is_temporary(path);
        is_our_program || is_switch || in_temp.into_iter().any(is_socket_dir)
    }

    /// Returns whether the path controls what workers may do, as our state, the settings and a
    /// harness's hooks do.
    pub fn is_policy_surface(&self, path: &Path) -> bool {
        let in_own_worktree =
            self.project.starts_with(&self.state) && path.starts_with(&self.project);
        let in_project = path
            .strip_prefix(&self.project)
            .is_ok_and(|rest| rest.iter().any(|part| part == PROJECT_DIR));
        in_project
            || path.starts_with(&self.state) && !in_own_worktree
            || self.policy.iter().any(|file| path.starts_with(file))
    }

    /// Returns whether the path is of a file that holds credentials.
    pub fn is_secret(&self, path: &str) -> bool {
        let ResolvedPath { known: path, is_whole } = ResolvedPath::content(path);
        let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
        if path.starts_with(self.home.join(".ssh"))
            && (name.ends_with(".pub") || PUBLIC_IN_SSH.contains(&name))
        {
            return false;
        }
        let is_dotenv = name == ".env"
            || name.starts_with(".env.")
                && !DOTENV_TEMPLATES.iter().any(|kind| name.ends_with(kind));
        // `~/.aws/*` takes in the credentials too.
        let all_of = path.parent().filter(|dir| name == "*" && *dir != self.home);
        is_whole && is_dotenv
            || self.secrets.iter().any(|secret| {
                path.starts_with(secret) || all_of.is_some() && secret.parent() == all_of
            })
    }
}
