use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc;

use serde_json::Value;

/// A process that talks JSON lines on its standard streams.
pub struct Peer {
    child: Child,
    output: Option<BufReader<ChildStdout>>,
}

impl Peer {
    pub fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        Self { output: child.stdout.take().map(BufReader::new), child }
    }

    pub fn send(&mut self, message: Value) {
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    #[track_caller]
    pub fn receive(&mut self) -> Value {
        let mut output = self.output.take().unwrap();
        let (sender, received) = mpsc::channel();
        std::thread::spawn(move || {
            let mut line = String::new();
            output.read_line(&mut line).unwrap();
            sender.send((output, line))
        });
        let (output, line) = received.recv_timeout(super::PATIENCE).expect("it says nothing");
        self.output = Some(output);
        serde_json::from_str(&line).unwrap()
    }

    /// Its writes fail from now on.
    pub fn stop_reading(&mut self) {
        self.output = None;
    }

    /// Closes its input, and waits for it to exit.
    pub fn finish(mut self) {
        self.child.wait().unwrap();
    }
}
