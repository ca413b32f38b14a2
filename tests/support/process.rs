use std::io::Write;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;

use nix::sys::signal::Signal;
use nix::unistd::Pid;
use serde_json::Value;

pub struct Running {
    child: Child,
    command: String,
}

#[derive(Debug)]
pub struct Ran {
    command: String,
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

pub fn kill(pid: &Value, signal: Signal) {
    nix::sys::signal::kill(Pid::from_raw(pid.as_i64().unwrap() as i32), signal).unwrap();
}

impl Running {
    pub fn start(mut command: Command, input: &[u8]) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // A command may refuse its input before reading it all.
        drop(child.stdin.take().unwrap().write_all(input));
        Self {
            child,
            command: format!("{:.400}", format!("{:?}", command.get_args().collect::<Vec<_>>())),
        }
    }

    pub fn pid(&self) -> Value {
        self.child.id().into()
    }

    #[track_caller]
    pub fn finish(self) -> Ran {
        let (sender, ended) = mpsc::channel();
        std::thread::spawn(move || sender.send(self.child.wait_with_output().unwrap()));
        let Ok(output) = ended.recv_timeout(super::PATIENCE) else {
            panic!("{} hangs", self.command)
        };
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran {
            command: self.command,
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        // An error comes after the progress lines.
        let said = &self.stderr;
        let end = &said[said.ceil_char_boundary(said.len().saturating_sub(3000))..];
        assert_eq!(self.code, Some(code), "{}\n{:.3000}\n{end}", self.command, self.stdout);
        self
    }

    /// Its stdout, without the last line end.
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0).stdout.trim_end_matches('\n').into()
    }

    /// Its stderr.
    #[track_caller]
    pub fn fails(self, code: i32) -> String {
        self.exits(code).stderr
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("not one JSON value: {self:?}"))
    }

    pub fn json_lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
