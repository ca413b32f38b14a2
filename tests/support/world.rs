use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use super::model::Model;
use super::process::{Ran, Running};

const PROGRAMS: [&str; 6] = ["node", "tmux", "zellij", "zsh", "fish", "git-lfs"];

/// A throwaway home with a scripted model. Nothing in it sees the real environment, and all of it
/// ends with it.
pub struct World {
    pub home: PathBuf,
    pub model: Model,
    pub env: Vec<(String, String)>,
    pub cwd: PathBuf,
    _dir: tempfile::TempDir,
}

impl World {
    pub fn new() -> Self {
        let world = Self::without_clis();
        let packages =
            std::env::var("MULTI_HARNESS_TEST_PACKAGES").expect("run the tests with scripts/test");
        for harness in super::HARNESSES {
            symlink(format!("{packages}/.bin/{harness}"), world.home.join("bin").join(harness))
                .unwrap();
        }
        symlink(packages, world.home.join("packages")).unwrap();
        world
    }

    /// The same, with the agents that are built in.
    pub fn with_agents() -> Self {
        let mut world = Self::new();
        for agent in ["gemini", "qwen"] {
            symlink(
                world.home.join("packages/.bin").join(agent),
                world.home.join("bin").join(agent),
            )
            .unwrap();
        }
        world.run(&Self::support("agents-home.sh"), &[&world.model.port]).ok();
        world.set("GOOGLE_GEMINI_BASE_URL", &format!("http://127.0.0.1:{}", world.model.port));
        world.set("GEMINI_API_KEY", "dummy");
        world.set("SCRIPTED_KEY", "dummy");
        world
    }

    fn without_clis() -> Self {
        // Not in /tmp, all of which Codex's sandbox may write to.
        Self::within(tempfile::Builder::new().prefix("mh").tempdir_in("/var/tmp").unwrap())
    }

    /// A world with no CLI, whose home is this empty directory.
    pub fn within(dir: tempfile::TempDir) -> Self {
        let home = dir.path().canonicalize().unwrap();
        fs::create_dir(home.join("bin")).unwrap();
        for program in PROGRAMS {
            let found = which::which(program)
                .unwrap_or_else(|_| panic!("{program} is missing; scripts/test installs it"));
            symlink(found, home.join("bin").join(program)).unwrap();
        }
        let binary = std::env::var("MULTI_HARNESS_TEST_BINARY")
            .unwrap_or(env!("CARGO_BIN_EXE_multi-harness").into());
        symlink(binary, home.join("bin/multi-harness")).unwrap();

        let at = |path: &str| home.join(path).display().to_string();
        let git_dir = which::which("git").unwrap().parent().unwrap().display().to_string();
        let gnu_tools = std::env::var("MULTI_HARNESS_TEST_GNU_TOOLS").ok();
        let path =
            [at("bin")].into_iter().chain(gnu_tools).chain([git_dir, "/usr/bin:/bin".into()]);
        let env = [
            ("HOME", home.display().to_string()),
            ("PATH", Vec::from_iter(path).join(":")),
            ("TMPDIR", at("tmp")),
            ("TMUX_TMPDIR", at("run")),
            ("XDG_RUNTIME_DIR", at("run")),
            ("MULTI_HARNESS_HOME", at("state")),
            ("MULTI_HARNESS_TEST_POINTS", at("run/points")),
            ("MULTI_HARNESS_TEST_WRITABLE", home.display().to_string()),
            ("MULTI_HARNESS_LOG", "debug".into()),
            ("USER", "tester".into()),
            ("SHELL", "/bin/bash".into()),
            ("TERM", "xterm-256color".into()),
            ("LANG", if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" }.into()),
            ("PI_OFFLINE", "1".into()),
            ("OPENCODE_DISABLE_MODELS_FETCH", "1".into()),
            ("A_SECRET", "s3cr3t-value".into()),
        ];
        let env = env.map(|(name, value)| (name.to_owned(), value)).into();
        let mut world = Self { cwd: home.clone(), home, model: Model::start(), env, _dir: dir };
        world.run(&Self::support("home.sh"), &[&world.model.port]).ok();
        world.cwd.push("project");
        if !super::has_namespaces() {
            // The scripted model forwards nothing, so a CLI's update checks and telemetry end
            // there.
            let proxy = format!("http://127.0.0.1:{}", world.model.port);
            world.set("HTTPS_PROXY", &proxy);
            world.set("NO_PROXY", "127.0.0.1,localhost");
        }
        world
    }

    /// A world with no real CLI. `pi` is the stand-in, and the others are installed but fail.
    pub fn with_stand_in() -> Self {
        let world = Self::without_clis();
        for harness in super::HARNESSES {
            symlink(which::which("false").unwrap(), world.home.join("bin").join(harness)).unwrap();
        }
        world.use_stand_in();
        world
    }

    pub fn use_stand_in(&self) {
        self.script("bin/pi", &format!("exec {} \"$@\"", Self::support("stand-in.mjs")));
    }

    /// The binary of the last release.
    pub fn released_build() -> String {
        std::env::var("MULTI_HARNESS_TEST_RELEASED").expect("run the tests with scripts/test")
    }

    pub fn support(name: &str) -> String {
        format!("{}/tests/support/{name}", env!("CARGO_MANIFEST_DIR"))
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.env.push((name.into(), value.into()));
    }

    /// Most tests' workers leave marks all over the home, so their sandbox grants that. This makes
    /// it a user's.
    pub fn with_strict_sandbox(mut self) -> Self {
        self.write("stand-in.log", "");
        self.set("MULTI_HARNESS_TEST_WRITABLE", self.home.join("stand-in.log").to_str().unwrap());
        self
    }

    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut command = Command::new(program);
        command.args(args).env_clear().envs(self.env.iter().cloned()).current_dir(&self.cwd);
        command
    }

    #[track_caller]
    pub fn run(&self, program: &str, args: &[&str]) -> Ran {
        Running::start(self.command(program, args), b"").finish()
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> Ran {
        self.run("bash", &["-ec", script])
    }

    #[track_caller]
    pub fn mh(&self, args: &[&str]) -> Ran {
        self.start(args).finish()
    }

    #[track_caller]
    pub fn mh_reading(&self, args: &[&str], input: impl AsRef<[u8]>) -> Ran {
        Running::start(self.command("multi-harness", args), input.as_ref()).finish()
    }

    pub fn start(&self, args: &[&str]) -> Running {
        Running::start(self.command("multi-harness", args), b"")
    }

    /// Starts the worker `w`.
    #[track_caller]
    pub fn spawn(&self, harness: &str, backend: &str, prompt: &str) {
        assert_eq!(
            self.mh(&["spawn", "w", "-H", harness, "--backend", backend, prompt]).ok(),
            "w.1"
        );
    }

    /// The answer to a follow-up to `w`.
    #[track_caller]
    pub fn ask(&self, prompt: &str) -> String {
        self.mh(&["send", "w", "--wait", prompt]).ok()
    }

    /// Waits for a task, which must have ended in this way.
    #[track_caller]
    pub fn ended(&self, task: &str, outcome: &str) -> Value {
        let ran = self.mh(&["wait", task, "--settled", "--json"]);
        assert_eq!(ran.json()["outcome"], outcome, "{:.3000}", ran.stdout);
        ran.exits(if outcome == "completed" { 0 } else { 3 }).json()
    }

    /// Waits for a task, which must need this attention. Returns the message.
    #[track_caller]
    pub fn needs(&self, task: &str, kind: &str) -> String {
        let report = self.mh(&["wait", task, "--json"]).exits(4).json();
        assert_eq!(report["attention"]["kind"], kind, "{report}");
        report["attention"]["message"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn status(&self, worker: &str) -> Value {
        self.mh(&["status", worker, "--json"]).exits(0).json()["workers"][0].take()
    }

    #[track_caller]
    pub fn until_status(&self, worker: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        super::until(|| {
            let status = self.status(worker);
            if wanted(&status) { Ok(status) } else { Err(status.to_string()) }
        })
    }

    #[track_caller]
    pub fn until_screen(&self, worker: &str, text: &str) -> String {
        super::until(|| {
            let screen = self.mh(&["screen", worker]).ok();
            if screen.contains(text) {
                Ok(screen)
            } else {
                Err(format!("no {text:?} in\n{screen}"))
            }
        })
    }

    #[track_caller]
    pub fn until_file(&self, path: &str, text: &str) {
        super::until(|| {
            (self.exists(path) && self.read(path).contains(text))
                .then_some(())
                .ok_or(format!("no {text:?} in {path}"))
        });
    }

    /// Paths start at the home directory.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        drop(fs::remove_file(&path));
        fs::write(path, content).unwrap();
    }

    pub fn script(&self, path: &str, body: &str) {
        // Written by a child, since a fork on another thread would inherit our descriptor and keep
        // the file busy.
        self.run(
            "sh",
            &[
                "-c",
                "rm -f \"$1\"; printf '#!/bin/sh\\n%s\\n' \"$2\" >\"$1\"",
                "sh",
                &self.home.join(path).display().to_string(),
                body,
            ],
        )
        .ok();
        fs::set_permissions(self.home.join(path), fs::Permissions::from_mode(0o755)).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.home.join(path)).unwrap()
    }

    pub fn exists(&self, path: &str) -> bool {
        self.home.join(path).exists()
    }

    pub fn settings(&self, toml: &str) {
        self.write(".config/multi-harness/config.toml", toml);
    }

    pub fn edit_json(&self, path: &str, edit: impl FnOnce(&mut Value)) {
        let mut json = serde_json::from_str(&self.read(path)).unwrap();
        edit(&mut json);
        self.write(path, json.to_string());
    }

    /// For snapshots.
    pub fn redact(&self, text: &str) -> String {
        text.replace(self.home.to_str().unwrap(), "~")
    }

    fn each_process(&self, mut each: impl FnMut(&sysinfo::Process)) {
        let mut system = System::new();
        let details = ProcessRefreshKind::nothing()
            .with_environ(UpdateKind::Always)
            .with_cmd(UpdateKind::Always)
            .without_tasks();
        system.refresh_processes_specifics(ProcessesToUpdate::All, false, details);
        let home = format!("HOME={}", self.home.display());
        let is_ours = |process: &&sysinfo::Process| {
            process.status() != ProcessStatus::Zombie
                && process.environ().iter().any(|entry| *entry == *home)
        };
        system.processes().values().filter(is_ours).for_each(&mut each);
    }

    /// The command lines of this world's processes, other than the multiplexers.
    pub fn processes(&self) -> Vec<String> {
        let mut found = Vec::new();
        self.each_process(|process| {
            let argv = process.cmd().join(" ".as_ref()).to_string_lossy().into_owned();
            // A command that has ended leaves a copy of itself, with no streams, to close its
            // watchers.
            let has_no_stdout =
                || !Path::new(&format!("/proc/{}/fd/1", process.pid())).is_symlink();
            if !(cfg!(target_os = "linux") && argv.starts_with("multi-harness ") && has_no_stdout())
            {
                found.push(argv);
            }
        });
        found.retain(|argv| {
            !["tmux", "zellij"].iter().any(|name| argv.split(' ').next().unwrap().ends_with(name))
                && !argv.contains(" sweep ")
        });
        found
    }

    /// Of this world's process whose command line has these words.
    pub fn pid_of(&self, words: &str) -> Value {
        let mut found = Value::Null;
        self.each_process(|process| {
            if process.cmd().join(" ".as_ref()).to_string_lossy().contains(words) {
                found = process.pid().as_u32().into();
            }
        });
        found
    }

    pub fn kill_all(&self) {
        let mut is_left = true;
        while std::mem::take(&mut is_left) {
            self.each_process(|process| is_left |= process.kill());
        }
    }

    #[track_caller]
    pub fn assert_no_process(&self) {
        assert_eq!(self.processes(), [""; 0]);
    }

    #[track_caller]
    pub fn until_no_process(&self) {
        super::until(|| {
            if self.processes().is_empty() {
                Ok(())
            } else {
                Err(format!("{:#?}", self.processes()))
            }
        });
    }
}

impl Drop for World {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let report = "for w in ~/state/sessions/*/*; do echo \"== $w\"; tail -n 12 \
                          $w/supervisor.log; tail -qn 8 $(ls -t $w/tasks/*/events.jsonl | head \
                          -1) | cut -c-300; done
                for p in $(tmux list-panes -a -F '#{pane_id}'); do echo \"== $p\"; tmux \
                          capture-pane -p -t $p | grep . | tail -n 30; done";
            let output =
                self.command("timeout", &["10", "bash", "-c", report]).current_dir("/").output();
            eprintln!(
                "{}",
                String::from_utf8_lossy(&output.map(|output| output.stdout).unwrap_or_default())
            );
        }
        self.kill_all();
    }
}
