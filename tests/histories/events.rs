//! Gathers what a world's processes say into one queue, so that a history is played on one thread.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::Duration;

use nix::sys::stat::Mode;
use serde_json::{Value, json};

pub enum Event {
    Point(Point),
    Prompt(Turn),
    /// `history-fuse.sh` is holding this git.
    GitHeld {
        git: u32,
        fuse: u32,
    },
    Exited {
        pid: u32,
        succeeded: bool,
    },
}

/// A process at one of the product's test points. It goes on when this is dropped.
pub struct Point {
    pub name: String,
    pub pid: u32,
    stream: UnixStream,
}

/// A prompt that a worker has taken, and not yet answered.
pub struct Turn {
    pub prompt: String,
    pub dir: PathBuf,
    supervisor: UnixStream,
}

pub struct Events {
    sender: Sender<Event>,
    receiver: Receiver<Event>,
    points: PathBuf,
    calls: File,
}

impl Events {
    /// Listens at `points`, for the product, and at `calls`, for the scripts.
    pub fn new(home: &Path) -> Self {
        let (sender, receiver) = channel();
        let points = home.join("points");
        let (listener, to_queue) = (UnixListener::bind(&points).unwrap(), sender.clone());
        thread::spawn(move || accept_points(&listener, &to_queue));

        nix::unistd::mkfifo(&home.join("calls"), Mode::S_IRWXU).unwrap();
        let calls = File::options().read(true).write(true).open(home.join("calls")).unwrap();
        let (reader, to_queue) = (calls.try_clone().unwrap(), sender.clone());
        thread::spawn(move || hear_scripts(reader, &to_queue));
        Self { sender, receiver, points, calls }
    }

    /// Reports the child's exit, and returns its pid.
    pub fn watch(&self, mut child: Child) -> u32 {
        let (pid, sender) = (child.id(), self.sender.clone());
        thread::spawn(move || {
            drop(sender.send(Event::Exited { pid, succeeded: child.wait().unwrap().success() }))
        });
        pid
    }

    /// Makes processes stop at points, or pass them without a word, which is much cheaper.
    pub fn hear_points(&self, hears: bool) {
        let (heard, hidden) = (&self.points, &self.points.with_extension("hidden"));
        drop(if hears { fs::rename(hidden, heard) } else { fs::rename(heard, hidden) });
    }

    pub fn next(&self, within: Duration) -> Option<Event> {
        self.receiver.recv_timeout(within).ok()
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        self.hear_points(true);
        drop(writeln!(self.calls, "end"));
        drop(UnixStream::connect(&self.points).and_then(|mut stream| writeln!(stream, "end")));
    }
}

fn accept_points(listener: &UnixListener, queue: &Sender<Event>) {
    for stream in listener.incoming().flatten() {
        let line = BufReader::new(&stream).lines().next().and_then(Result::ok).unwrap_or_default();
        match line.split_once(' ').map(|(name, pid)| (name, pid.parse())) {
            Some((name, Ok(pid))) => {
                drop(queue.send(Event::Point(Point { name: name.into(), pid, stream })))
            }
            None if line == "end" => return,
            // Its process was killed in mid-line.
            _ => {}
        }
    }
}

fn hear_scripts(calls: File, queue: &Sender<Event>) {
    for line in BufReader::new(calls).lines().map_while(Result::ok) {
        match Vec::from_iter(line.split(' '))[..] {
            ["git", git, fuse] => {
                drop(queue.send(Event::GitHeld {
                    git: git.parse().unwrap(),
                    fuse: fuse.parse().unwrap(),
                }))
            }
            ["harness", pid, socket, dir] => {
                let Ok(supervisor) = UnixStream::connect(socket) else { continue };
                let (pid, dir, queue) = (pid.parse().unwrap(), PathBuf::from(dir), queue.clone());
                thread::spawn(move || hear_supervisor(&supervisor, pid, &dir, &queue));
            }
            _ => return,
        }
    }
}

/// Talks to a supervisor as pi's extension does.
fn hear_supervisor(supervisor: &UnixStream, pid: u32, dir: &Path, queue: &Sender<Event>) {
    send(supervisor, &json!({"op": "plugin", "pid": pid}));
    send(supervisor, &json!({"type": "session_start", "file": "stand-in"}));
    for line in BufReader::new(supervisor).lines().map_while(Result::ok) {
        let message: Value = serde_json::from_str(&line).unwrap_or_default();
        if message["op"] == "interrupt" {
            send(supervisor, &json!({"type": "agent_settled", "aborted": true}));
        } else if message["op"] == "submit" {
            send(supervisor, &json!({"type": "user", "from": "us"}));
            let (prompt, supervisor) =
                (message["text"].as_str().unwrap().into(), supervisor.try_clone().unwrap());
            drop(queue.send(Event::Prompt(Turn { prompt, dir: dir.into(), supervisor })));
        }
    }
}

fn send(mut supervisor: &UnixStream, message: &Value) {
    drop(supervisor.write_all(format!("{message}\n").as_bytes()));
}

impl Point {
    pub fn can_fail(&self) -> bool {
        self.name == "git.call" || self.name.starts_with("file.")
    }

    /// The operation fails as on a full disk.
    pub fn fail(mut self) {
        drop(self.stream.write_all(b"fail"));
    }
}

impl Drop for Point {
    fn drop(&mut self) {
        // Closing is not enough while another thread's child has yet to exec.
        drop(self.stream.shutdown(Shutdown::Write));
    }
}

impl Turn {
    /// Returns whether its supervisor is still there to take an answer.
    pub fn is_open(&self) -> bool {
        (&self.supervisor).write_all(b"{\"type\": \"an event of a later version\"}\n").is_ok()
    }

    pub fn answer(self, text: &str) {
        send(&self.supervisor, &json!({"type": "assistant", "text": text, "stopReason": "stop"}));
        send(&self.supervisor, &json!({"type": "agent_settled", "aborted": false}));
    }
}
