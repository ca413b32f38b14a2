//! The harness's processes, and the one wire that carries its messages: a plugin's connection, a
//! program's standard streams, or a WebSocket.

use std::cell::RefCell;
use std::io;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::rc::Rc;
use std::time::Duration;

use anstream::adapter::strip_str;
use futures_util::{SinkExt, StreamExt};
use portable_pty::CommandBuilder;
use serde_json::Value;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncReadExt, AsyncWrite, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
use tokio::sync::{mpsc, watch};
use tokio::task::{JoinHandle, spawn_local};

use super::control::ControlConnection;
use super::relay::Relay;
use super::{EventSender, LoopEvent, event_log};
use crate::adapters::{Program, Wiring, acp};
use crate::error::{ErrorContext, Result};
use crate::platform::children::Children;
use crate::platform::env::Env;
use crate::platform::launcher::Invocation;
use crate::platform::process;
use crate::platform::wire::{self, WebSocket};
use crate::sandbox::Sandbox;
use crate::store::{files, watcher};
use crate::text::Tail;

/// How long after an exit its last words are waited for. A grandchild may hold the pipe for ever.
const DRAIN: Duration = Duration::from_millis(250);

/// Starts the harness's programs, and carries its messages.
pub struct HarnessIo {
    pub queue: EventSender,
    pub children: Children,
    pub relay: Option<Rc<Relay>>,
    pub env: Env,
    /// The program that was started first, while it lives.
    pub main_pid: Option<u32>,
    /// All that have been started and have not exited.
    pub programs: Vec<u32>,
    /// Our own commands that are running for a confined harness. Each ends with the process that
    /// has asked for it.
    pub delegated: Rc<RefCell<Vec<u32>>>,
    /// Counts wires, so that the end of an old one is not taken for the end of this one.
    pub wire: u32,
    executable: PathBuf,
    invocation: Invocation,
    cwd: PathBuf,
    output: Rc<RefCell<Tail>>,
    outgoing: Option<mpsc::UnboundedSender<Value>>,
    /// Its sender is dropped when all of the wire has been read.
    wire_reading: Rc<RefCell<Option<watch::Receiver<()>>>>,
    plugin_pid: Option<u32>,
}

impl HarnessIo {
    /// Prepares to run `executable`, and takes over the pane if there is one.
    pub fn new(
        executable: PathBuf,
        cwd: PathBuf,
        env: Env,
        sandbox: Option<Sandbox>,
        has_pane: bool,
        queue: EventSender,
    ) -> Result<Self> {
        let relay = has_pane
            .then(|| Relay::take_over_pane(&queue))
            .transpose()
            .doing("take over the pane")?;
        let mut invocation = Invocation::of(&executable).at("start", &executable)?;
        if let Some(sandbox) = sandbox {
            invocation = sandbox.wrap(invocation.program, invocation.args);
        }
        Ok(Self {
            queue,
            children: Children::start()?,
            relay,
            env,
            main_pid: None,
            programs: Vec::new(),
            delegated: Rc::default(),
            wire: 0,
            invocation,
            executable,
            cwd,
            output: Rc::default(),
            outgoing: None,
            wire_reading: Rc::default(),
            plugin_pid: None,
        })
    }

    /// Builds the command for one of the harness's programs.
    pub fn command(&self, program: &Program) -> Command {
        let mut command = self.invocation.command();
        command
            .args(&program.args)
            .current_dir(&self.cwd)
            .env_clear()
            .envs(self.env.iter())
            .envs(program.env.iter());
        process::end_with_parent(process::in_own_group(&mut command));
        command
    }

    /// Starts a program, in the pane or on pipes.
    pub fn start(&mut self, program: &Program) -> Result<()> {
        let started = match self.relay.as_ref().filter(|_| program.wiring == Wiring::Terminal) {
            Some(relay) => {
                let mut command = CommandBuilder::new(&self.invocation.program);
                command.args(&self.invocation.args);
                command.args(&program.args);
                command.cwd(&self.cwd);
                command.env_clear();
                for (name, value) in self.env.iter().chain(program.env.iter()) {
                    command.env(name, value);
                }
                relay.spawn(command).map(|(pid, output)| (pid, vec![output], None))
            }
            None => self.start_piped(program),
        };
        let (pid, readers, child) = started.at("start", &self.executable)?;
        tracing::info!(pid, "started the harness");
        self.main_pid.get_or_insert(pid);
        self.programs.push(pid);

        let exit = self.children.exit_of(pid);
        let queue = self.queue.clone();
        let wire_reading = self.wire_reading.clone();
        spawn_local(async move {
            let status = exit.await;
            drop(child);
            let mut wire = wire_reading.borrow().clone();
            let last_words = async {
                futures_util::future::join_all(readers).await;
                if let Some(wire) = &mut wire {
                    wire.changed().await.ok();
                }
            };
            drop(tokio::time::timeout(DRAIN, last_words).await);
            queue.push(LoopEvent::Exited { pid, status }).await;
        });
        Ok(())
    }

    /// Starts a program on pipes. The child is returned with its stdin, unless that is the wire.
    fn start_piped(
        &mut self,
        program: &Program,
    ) -> io::Result<(u32, Vec<JoinHandle<()>>, Option<Child>)> {
        let mut child = self
            .command(program)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let (output, errors) =
            child.stdout.take().zip(child.stderr.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let output = ChildStdout::from_std(output)?;
        self.output.take();
        let mut readers = vec![self.keep_tail(ChildStderr::from_std(errors)?)];
        match child.stdin.take_if(|_| program.wiring == Wiring::JsonLines) {
            Some(input) => self.connect_lines(BufReader::new(output), ChildStdin::from_std(input)?),
            None => readers.push(self.keep_tail(output)),
        }
        Ok((child.id(), readers, Some(child)))
    }

    fn keep_tail(&self, mut stream: impl AsyncRead + Unpin + 'static) -> JoinHandle<()> {
        let tail = self.output.clone();
        spawn_local(async move {
            let mut buffer = vec![0; 8 << 10];
            while let Ok(count @ 1..) = stream.read(&mut buffer).await {
                tail.borrow_mut().push(&buffer[..count]);
            }
        })
    }

    /// Asks the program that was started first to end.
    pub fn terminate_main(&self) {
        if let Some(pid) = self.main_pid {
            self.children.terminate(pid);
        }
    }

    /// Forgets a program that has exited.
    pub fn note_exit(&mut self, pid: u32) {
        self.programs.retain(|program| *program != pid);
        if self.main_pid.take_if(|main| *main == pid).is_some() {
            self.plugin_pid = None;
            self.wire += 1;
        }
    }

    /// Returns the screen, or else the end of what the harness printed.
    pub fn last_output(&self) -> String {
        let screen = self.relay.as_ref().map(|relay| relay.screen()).unwrap_or_default();
        let mut tail = Tail::default();
        for line in
            screen.lines().map(str::trim).filter(|line| line.contains(char::is_alphanumeric))
        {
            tail.push(format!("{line}\n").as_bytes());
        }
        // Codex colours its log even in a pipe.
        if screen.is_empty() {
            strip_str(&self.output.borrow().text()).to_string()
        } else {
            tail.text()
        }
    }

    /// Makes a plugin's connection the wire, and returns whether it did. A nested CLI that
    /// inherited our plugin is turned away.
    pub fn connect_plugin(&mut self, pid: u32, connection: ControlConnection) -> bool {
        let welcome = *self.plugin_pid.get_or_insert(pid) == pid;
        if welcome {
            let (reader, writer) = tokio::io::split(connection);
            self.connect_lines(BufReader::new(reader), writer);
        }
        welcome
    }

    fn connect_lines(
        &mut self,
        mut reader: impl AsyncBufRead + Unpin + 'static,
        mut writer: impl AsyncWrite + Unpin + 'static,
    ) {
        self.connect(
            async move || wire::read_line(&mut reader).await,
            async move |message| wire::send(&mut writer, &message).await,
        );
    }

    /// Connects to a WebSocket in the background, once its socket exists.
    pub fn dial(&self, socket: PathBuf) {
        let queue = self.queue.clone();
        spawn_local(async move {
            let dial = async {
                watcher::appearance(&socket).await?;
                let connected = wire::websocket(&socket).await.at("connect to", &socket)?;
                Ok(Box::new(connected))
            };
            queue.push(LoopEvent::Dialled(dial.await)).await;
        });
    }

    /// Makes a WebSocket the wire.
    pub fn connect_websocket(&mut self, socket: WebSocket) {
        let (mut sink, mut frames) = socket.split();
        self.connect(
            async move || wire::read_frame(&mut frames).await,
            async move |message| {
                sink.send(message.to_string().into()).await.map_err(io::Error::other)
            },
        );
    }

    fn connect<Bytes: AsRef<[u8]>>(
        &mut self,
        mut read: impl AsyncFnMut() -> io::Result<Option<Bytes>> + 'static,
        mut write: impl AsyncFnMut(Value) -> io::Result<()> + 'static,
    ) {
        let (sender, mut outgoing) = mpsc::unbounded_channel();
        let (reading, read_to_end) = watch::channel(());
        self.outgoing = Some(sender);
        self.wire_reading.replace(Some(read_to_end));
        self.wire += 1;
        spawn_local(async move {
            // A failed write means a closed wire, which the reader reports.
            while let Some(message) = outgoing.recv().await
                && write(message).await.is_ok()
            {}
        });

        let wire = self.wire;
        let queue = self.queue.clone();
        let tail = self.output.clone();
        spawn_local(async move {
            let too_large = loop {
                match read().await {
                    Ok(Some(bytes)) => match acp::message_in(bytes.as_ref()) {
                        Some(message) => {
                            let excerpt = event_log::excerpt(bytes.as_ref());
                            drop(bytes);
                            queue.push(LoopEvent::Message { message, excerpt }).await;
                        }
                        None => tail.borrow_mut().push(&[bytes.as_ref(), b"\n"].concat()),
                    },
                    ended => {
                        break ended
                            .is_err_and(|error| error.kind() == io::ErrorKind::FileTooLarge);
                    }
                }
            };
            queue.push(LoopEvent::WireClosed { wire, too_large }).await;
            drop(reading);
        });
    }

    /// Sends a message to the harness, unless the wire is closed.
    pub fn send(&self, message: Value) {
        if self.outgoing.as_ref().is_none_or(|outgoing| outgoing.send(message).is_err()) {
            tracing::debug!("a message found the wire closed");
        }
    }

    /// Closes our end of the wire.
    pub fn hang_up(&mut self) {
        self.outgoing = None;
    }

    /// Identifies the installed build of the harness.
    pub fn build_stamp(&self) -> String {
        let modified = std::fs::metadata(&self.executable).and_then(|metadata| metadata.modified());
        format!("{} {:?}", files::file_name(&self.executable), modified.ok())
    }

    /// Reaps the children, and restores the pane.
    pub async fn close(self) {
        self.children.reap();
        if let Some(relay) = &self.relay {
            relay.restore_pane().await;
        }
    }
}
