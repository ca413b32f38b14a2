//! What runs on a host for one connection. It carries out requests, and sends what is new of each
//! worker that it is asked about. The workers do not depend on it.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tokio::io::BufReader;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;
use uuid::Uuid;

use super::messages::{FRAME, Following, FromHost, GREETING, PROTOCOL, ToHost, require_room};
use crate::error::{Error, ErrorContext as _, Kind, Result};
use crate::platform::wire;
use crate::store::Worker;
use crate::store::live_states::LiveStates;
use crate::store::mirror::Cursor;
use crate::workers::Context;
use crate::workers::caller::Caller;
use crate::workers::envelope::{Dispatch, Envelope};

/// What the loop hears, apart from the journals.
enum ServerInput {
    Message(Box<ToHost>),
    Finished(u64, Result<Value>),
    Closed,
}

/// A request that is being carried out.
struct RunningRequest {
    about: Option<Following>,
    /// Dropping it ends a request that has no id at its next wait. One that has an id runs to its
    /// end.
    cancel: Option<oneshot::Sender<()>>,
}

/// The state of one connection.
struct HostServer {
    caller: Caller,
    live: LiveStates,
    followed: HashMap<PathBuf, (Worker, Cursor)>,
    running: BTreeMap<u64, RunningRequest>,
    inputs: UnboundedSender<ServerInput>,
}

/// Serves one connection, with the requests of the table `R`.
pub async fn serve<R: Dispatch>(caller: Caller) -> Result<()> {
    let (inputs, mut heard) = unbounded_channel();
    let live = LiveStates::of(&caller.home, [])?;
    tokio::spawn(listen(inputs.clone()));
    let mut server =
        HostServer { caller, live, followed: HashMap::new(), running: BTreeMap::new(), inputs };
    write_line(&format!("{GREETING}{PROTOCOL} {}", env!("CARGO_PKG_VERSION")));
    let mut is_open = true;
    while is_open || !server.running.is_empty() {
        tokio::select! {
            changed = server.live.changed() => {
                changed?.iter().for_each(|dir| server.send_news(dir))
            }
            Some(input) = heard.recv() => match input {
                ServerInput::Message(message) => server.obey::<R>(*message),
                ServerInput::Finished(number, reply) => server.reply(number, reply),
                ServerInput::Closed => {
                    is_open = false;
                    server.running.values_mut().for_each(|running| running.cancel = None);
                }
            },
        }
    }
    Ok(())
}

async fn listen(inputs: UnboundedSender<ServerInput>) {
    let mut stdin = BufReader::with_capacity(1 << 16, tokio::io::stdin());
    while let Ok(message) = wire::receive(&mut stdin).await {
        drop(inputs.send(ServerInput::Message(message)));
    }
    drop(inputs.send(ServerInput::Closed));
}

/// Writes a message on a line of its own, whatever the shell has left unfinished. Errors are
/// ignored, since a lost connection shows on stdin.
fn write_line(line: &str) {
    let mut stdout = std::io::stdout().lock();
    drop(stdout.write_all(format!("\n{line}\n").as_bytes()).and_then(|()| stdout.flush()));
}

fn send(message: &FromHost) {
    if let Ok(json) = serde_json::to_string(message) {
        write_line(&format!("{FRAME}{json}"));
    }
}

impl HostServer {
    fn obey<R: Dispatch>(&mut self, message: ToHost) {
        match message {
            ToHost::Follow(workers) => {
                workers.iter().for_each(|worker| self.follow(worker));
                send(&FromHost::CaughtUp);
            }
            ToHost::Call { number, envelope, about } => self.begin::<R>(number, envelope, about),
            ToHost::Cancel { number } => {
                _ = self.running.get_mut(&number).map(|running| running.cancel.take())
            }
            ToHost::Ping => send(&FromHost::Pong),
        }
    }

    /// Starts a request on a thread of its own, since it may block on git or on a lock.
    fn begin<R: Dispatch>(&mut self, number: u64, envelope: Value, about: Option<Following>) {
        let (cancel, cancelled) = oneshot::channel();
        self.running.insert(number, RunningRequest { about, cancel: Some(cancel) });
        let (caller, inputs) = (self.caller.clone(), self.inputs.clone());
        let work = move || {
            let finished = |reply| drop(inputs.send(ServerInput::Finished(number, reply)));
            let runtime = match tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()
                .doing("start a thread")
            {
                Ok(runtime) => runtime,
                Err(error) => return finished(Err(error)),
            };
            finished(runtime.block_on(carry_out::<R>(&caller, envelope, cancelled)));
            runtime.shutdown_background();
        };
        if let Err(error) = std::thread::Builder::new().spawn(work).doing("start a thread") {
            self.reply(number, Err(error));
        }
    }

    fn reply(&mut self, number: u64, reply: Result<Value>) {
        if let Some(about) = self.running.remove(&number).and_then(|running| running.about) {
            self.follow(&about);
        }
        let reply = reply.and_then(|value| require_room(&value, "the reply").map(|()| value));
        send(&FromHost::Reply { number, reply });
    }

    fn follow(&mut self, Following { uid, target, cursor }: &Following) {
        let dir = self
            .caller
            .home
            .worker_dir(target.session.as_ref().unwrap_or(&self.caller.session), &target.worker);
        if !self.followed.contains_key(&dir) {
            let opened = Worker::open(&self.caller.home, dir.clone());
            match opened.and_then(|worker| self.live.add(&worker).map(|()| worker)) {
                Ok(worker) => _ = self.followed.insert(dir.clone(), (worker, *cursor)),
                // It is yet to be made.
                Err(error) if error.kind == Kind::NotFound && cursor.journal == 0 => {}
                Err(error) => send(&loss(*uid, error)),
            }
        }
        self.send_news(&dir);
    }

    fn send_news(&mut self, dir: &Path) {
        let Some((worker, cursor)) = self.followed.get_mut(dir) else { return };
        let uid = worker.spec.uid;
        let mut advance = || {
            // The running task's folder is watched before its work is read, and reading may reach
            // the next task.
            loop {
                let task = cursor.task;
                let has_begun = worker.state()?.tasks >= task;
                if has_begun {
                    self.live.watch_work(worker, task)?;
                }
                cursor
                    .advance(worker, &mut |piece| send(&FromHost::Piece { worker: uid, piece }))?;
                if cursor.task == task {
                    return Ok(());
                }
            }
        };
        if let Err(error) = advance() {
            send(&loss(uid, error));
            self.followed.remove(dir);
        }
    }
}

fn loss(worker: Uuid, error: Error) -> FromHost {
    match error.kind {
        Kind::NotFound => FromHost::Gone { worker },
        _ => FromHost::Unreadable { worker, why: error.message },
    }
}

async fn carry_out<R: Dispatch>(
    caller: &Caller,
    envelope: Value,
    cancelled: oneshot::Receiver<()>,
) -> Result<Value> {
    let envelope: Envelope<R> = serde_json::from_value(envelope).map_err(|error| {
        Kind::Usage
            .error(format!("this is not a valid request: {error}"), "upgrade multi-harness there")
    })?;
    let can_be_cancelled = envelope.id.is_none();
    tokio::select! {
        reply = envelope.open(Context::new(caller, &|_| Ok(()))) => reply,
        _ = cancelled, if can_be_cancelled => {
            Err(Kind::Conflict.error("the request was taken back", "ask again"))
        }
    }
}
