//! A throwaway home with a repository, and no more than a history needs. Nothing in it sees the
//! real environment.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use nix::sys::signal::Signal;
use nix::sys::statvfs::{FsFlags, statvfs};
use nix::unistd::Pid;
use tempfile::TempDir;

const GIT_CONFIG: &str = "[user]\nname = Test\nemail = test@example.invalid\n[gc]\nauto = \
                          0\n[maintenance]\nauto = false\n[fastimport]\nunpackLimit = 0\n[filter \
                          \"fuse\"]\nsmudge = exec ~/bin/fuse smudge\n";
/// The product takes a binary in its own state directory as pinned, and makes no copy of it.
const BINARY: &str = "state/assets/build/multi-harness";

/// The lines of a tree's files, each as `PATH:TEXT`.
pub type Lines = BTreeSet<String>;

/// The folder that holds the worlds, in memory if possible, with the binary under test.
pub struct Site {
    dir: TempDir,
    path_variable: String,
}

pub struct World {
    pub home: PathBuf,
    pub project: PathBuf,
    path_variable: String,
    transcript: RefCell<Vec<String>>,
    _dir: TempDir,
}

/// How a command ended, with its stdout and stderr together.
pub struct Ran {
    pub succeeded: bool,
    pub output: String,
}

impl Site {
    pub fn new() -> Self {
        let can_run_in_memory =
            statvfs("/dev/shm").is_ok_and(|shm| !shm.flags().contains(FsFlags::ST_NOEXEC));
        let parent = if can_run_in_memory { "/dev/shm" } else { "/var/tmp" };
        let dir = tempfile::Builder::new().prefix("mh").tempdir_in(parent).unwrap();
        let binary = std::env::var("MULTI_HARNESS_TEST_BINARY")
            .unwrap_or(env!("CARGO_BIN_EXE_multi-harness").into());
        fs::copy(binary, dir.path().join("multi-harness")).unwrap();
        let git = which::which("git").unwrap();
        Self { dir, path_variable: format!("{}:/usr/bin:/bin", git.parent().unwrap().display()) }
    }
}

impl World {
    /// Makes `main` from these commits, each a list of paths with their contents.
    pub fn new(site: &Site, commits: &[Vec<(String, String)>]) -> Self {
        let dir = tempfile::Builder::new().prefix("").tempdir_in(&site.dir).unwrap();
        let home = dir.path().canonicalize().unwrap();
        let path_variable = format!("{}/bin:{}", home.display(), site.path_variable);
        let world = Self {
            project: home.join("project"),
            home,
            path_variable,
            transcript: RefCell::default(),
            _dir: dir,
        };
        for dir in ["bin", "tmp", "state/assets/build", "project/.git/hooks", "project/.git/info"] {
            fs::create_dir_all(world.home.join(dir)).unwrap();
        }
        fs::hard_link(site.dir.path().join("multi-harness"), world.home.join(BINARY)).unwrap();
        world.write(".gitconfig", GIT_CONFIG);
        for (script, path) in [("harness", "bin/pi"), ("check", "check"), ("fuse", "bin/fuse")] {
            world.link(script, path);
        }

        let mut import = String::new();
        for (number, files) in commits.iter().enumerate() {
            let committer = "committer Test <test@example.invalid> 1700000000 +0000";
            import +=
                &format!("commit refs/heads/main\n{committer}\ndata <<END\nCommit {number}\nEND\n");
            for (path, content) in files {
                import += &format!("M 644 inline {path}\ndata {}\n{content}\n", content.len());
            }
        }
        world.write("import", &import);
        let script = "git init -q -b main --template=; git fast-import --quiet <~/import; git \
                      read-tree -u --reset HEAD";
        let made = world.run(world.command("sh", &world.project).args(["-ec", script]));
        assert!(made.succeeded, "{}", made.output);
        world
    }

    /// Writes a file, whose path starts at the home directory.
    pub fn write(&self, path: impl AsRef<Path>, content: &str) {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// A file's text, which is empty if it is missing.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.home.join(path)).unwrap_or_default()
    }

    pub fn remove(&self, path: &str) {
        drop(fs::remove_file(self.home.join(path)));
    }

    /// Installs `tests/support/history-SCRIPT.sh`, unless something is at `path`.
    pub fn link(&self, script: &str, path: &str) {
        let script = format!("{}/tests/support/history-{script}.sh", env!("CARGO_MANIFEST_DIR"));
        if !self.home.join(path).exists() {
            symlink(script, self.home.join(path)).unwrap();
        }
    }

    pub fn command(&self, program: impl AsRef<Path>, dir: &Path) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(dir).stdin(Stdio::null()).env_clear();
        command
            .env("HOME", &self.home)
            .env("PATH", &self.path_variable)
            .env("TMPDIR", self.home.join("tmp"));
        command.env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    pub fn product(&self) -> Command {
        let mut command = self.command(self.home.join(BINARY), &self.project);
        command
            .env("MULTI_HARNESS_HOME", self.home.join("state"))
            .env("MULTI_HARNESS_BACKEND", "process");
        command.env("MULTI_HARNESS_TEST_POINTS", self.home.join("points"));
        // The harness and the hooks report through the home.
        command.env("MULTI_HARNESS_TEST_WRITABLE", &self.home);
        command
    }

    pub fn run(&self, command: &mut Command) -> Ran {
        match command.output() {
            Ok(ended) => Ran {
                succeeded: ended.status.success(),
                output: String::from_utf8_lossy(&[ended.stdout, ended.stderr].concat()).into(),
            },
            // The product may have removed its directory.
            Err(error) => Ran { succeeded: false, output: error.to_string() },
        }
    }

    /// Runs a script as `who`, without the repository's hooks, and notes it in the transcript.
    pub fn sh(&self, who: &str, dir: &Path, script: &str) -> Ran {
        let mut shell = self.command("/bin/sh", dir);
        let ran = self.run(
            shell.args(["-ec", script]).env("GIT_CONFIG_PARAMETERS", "'core.hooksPath=/dev/null'"),
        );
        self.note(format!("{who}$ {script}"));
        if !ran.succeeded {
            self.note_output(&ran);
        }
        ran
    }

    /// Looks at the repository. The answer is empty if git fails.
    pub fn git(&self, args: &[&str]) -> String {
        // With a full path, the standard library spawns without a fork.
        let git = Path::new(self.path_variable.split(':').nth(1).unwrap()).join("git");
        let ran =
            self.run(self.command(git, &self.project).args(args).env("GIT_OPTIONAL_LOCKS", "0"));
        if ran.succeeded { ran.output } else { String::new() }
    }

    /// The lines of a commit, or none if there is no such commit.
    pub fn lines_at(&self, revision: &str) -> Lines {
        let found = self.git(&["grep", "--threads=1", "-e", ".", revision, "--"]);
        found.lines().map(|line| line[revision.len() + 1..].into()).collect()
    }

    pub fn note(&self, text: impl AsRef<str>) {
        self.transcript.borrow_mut().push(text.as_ref().replace(self.home.to_str().unwrap(), "~"));
    }

    pub fn note_output(&self, ran: &Ran) {
        let lines = Vec::from_iter(ran.output.lines());
        for line in &lines[lines.len().saturating_sub(12)..] {
            self.note(format!("    | {line:.400}"));
        }
        self.note(if ran.succeeded { "    succeeded" } else { "    FAILED" });
    }

    pub fn transcript(&self) -> String {
        self.transcript.borrow().join("\n")
    }

    /// Lists the processes that have this home.
    pub fn processes(&self) -> Vec<u32> {
        let home = format!("HOME={}", self.home.display());
        let pids = fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        let is_ours = |pid: &u32| {
            let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            environment.split(|byte| *byte == 0).any(|entry| entry == home.as_bytes())
        };
        pids.filter(is_ours).collect()
    }

    /// Ends them all as a reboot does, so that none sees another die.
    pub fn kill_all(&self) {
        while let processes @ [_, ..] = &self.processes()[..] {
            for pid in processes {
                nix::sys::signal::kill(Pid::from_raw(*pid as i32), Signal::SIGSTOP).ok();
            }
            processes.iter().copied().for_each(kill);
        }
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.kill_all();
    }
}

pub fn kill(pid: u32) {
    nix::sys::signal::kill(Pid::from_raw(pid as i32), Signal::SIGKILL).ok();
}
