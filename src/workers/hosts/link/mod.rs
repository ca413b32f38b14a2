//! The process that holds the connection to one host. It passes calls on, sends them again after a
//! cut, and writes the host's news into the mirrors. It keeps nothing that matters in memory, so it
//! may be killed at any time.

mod calls;
mod clients;
mod wire;

use std::future::pending;
use std::time::Duration;

use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::time::{Instant, sleep_until};

use self::calls::{HostCalls, WaitingClient};
use self::clients::FromClient;
use self::wire::Wire;
use super::dial::{HostConnection, HostRoute};
use super::messages::{FromHost, LinkAction, LinkOrder, ToHost};
use super::mirrors::{Mirrors, following};
use crate::error::{Error, ErrorContext, Kind, Result};
use crate::model::host::Host;
use crate::model::outcome::FailureKind;
use crate::platform::env;
use crate::platform::fs::Lock;
use crate::platform::socket::Listener;
use crate::settings::Settings;
use crate::store::files;
use crate::store::host::HostDir;
use crate::workers::caller::Caller;

/// How long a new link waits for the last one to exit.
const ALONE_WITHIN: Duration = Duration::from_secs(2);
/// How long a new link waits for its first order.
const FIRST_ORDER_WITHIN: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(50);
const LONGEST_RETRY: Duration = Duration::from_secs(30);
/// While news is awaited, a host that has been silent for this long is pinged, and after twice that
/// is given up.
const SILENCE: Duration = Duration::from_secs(20);
/// A call that may have arrived is sent again for this long.
const RESENT_FOR: Duration = Duration::from_secs(15);

/// All that the link knows.
struct Link {
    host: Host,
    clients: UnboundedReceiver<FromClient>,
    calls: HostCalls,
    mirrors: Mirrors,
    /// Whether a worker that looks idle may not be, because no connection has caught up on what was
    /// under way.
    is_in_doubt: bool,
    /// How long it stays with nothing to do.
    lingers: Duration,
    /// Since when no connection has got anything done, and the wait before the next.
    stalled: Option<(Instant, Duration)>,
}

/// Runs the link to `host`, until it has had nothing to do for a while.
pub async fn serve(caller: Caller, host: Host) -> Result<()> {
    let dir = HostDir::new(&caller.home, &host);
    let Ok(_alive) = files::lock_as(dir.alive_file()?, &dir.path(), Lock::Exclusive, ALONE_WITHIN)
    else {
        return Ok(());
    };
    let address = dir.socket()?;
    files::if_present(std::fs::remove_file(&address)).at("remove", &address)?;
    let listener = Listener::bind(&address).at("listen on", &address)?;
    let (sender, clients) = unbounded_channel();
    tokio::task::spawn_local(clients::accept(listener, sender));

    let mark = dir.unfinished_mark();
    let mut link = Link {
        clients,
        calls: HostCalls::default(),
        is_in_doubt: mark.exists(),
        lingers: Settings::load(&caller.env).unwrap_or_default().park_after.max(FIRST_ORDER_WITHIN),
        stalled: None,
        mirrors: Mirrors::new(caller, host.clone()),
        host,
    };
    files::write(&mark, link.host.as_str())?;
    link.mirrors.mark_out_of_reach(&format!("{} is not connected yet", link.host));
    link.run().await;
    files::if_present(std::fs::remove_file(&mark)).at("remove", &mark)?;
    files::if_present(std::fs::remove_file(&address)).at("remove", &address).map(drop)
}

impl Link {
    async fn run(&mut self) {
        while self.wait_for_a_reason_to_dial().await {
            let route = HostRoute::to(&self.host, &self.mirrors.caller.env);
            let dialed = async { route?.dial().await }.await;
            let error = match dialed {
                Ok(connection) => match self.converse(connection).await {
                    Ok(()) => return,
                    Err(why) => Kind::Unreachable
                        .error(format!("{} is out of reach: {why}", self.host), "try again"),
                },
                Err(error) => {
                    while let Ok(message) = self.clients.try_recv() {
                        self.hear(message);
                    }
                    self.calls.fail_harmless(&error);
                    error
                }
            };
            self.note_failure(&error);
        }
    }

    fn note_failure(&mut self, error: &Error) {
        self.is_in_doubt |= self.calls.mark_lost();
        self.mirrors.mark_out_of_reach(&error.message);
        self.calls.keep_only_deliveries_to(&self.mirrors);
        let longer = |(since, wait): (Instant, Duration)| (since, LONGEST_RETRY.min(wait * 2));
        let (since, _) =
            *self.stalled.insert(self.stalled.map_or((Instant::now(), FIRST_RETRY), longer));
        if since.elapsed() > RESENT_FOR {
            self.calls.fail_all(&self.host, error);
        }
    }

    fn has_work(&self) -> bool {
        !self.calls.is_empty()
            || self.mirrors.are_at_work()
            || self.is_in_doubt && !self.mirrors.is_empty()
    }

    /// Waits until it is time to connect, and returns `false` if it is time to exit. A new call is
    /// a reason to connect at once.
    async fn wait_for_a_reason_to_dial(&mut self) -> bool {
        let began = Instant::now();
        loop {
            let has_work = self.has_work();
            let wait = if has_work {
                self.stalled.unwrap_or((began, Duration::ZERO)).1
            } else {
                self.lingers
            };
            tokio::select! {
                () = sleep_until(began + wait) => return has_work,
                Some(message) = self.clients.recv() => if self.hear(message) { return true },
                Some(was_cut) = self.mirrors.fetched() => self.is_in_doubt |= was_cut,
            }
        }
    }

    /// Handles a message from a client, and returns whether that has added a call.
    fn hear(&mut self, message: FromClient) -> bool {
        let FromClient::Order(LinkOrder { action, is_patient, env }, responder) = message else {
            return false;
        };
        self.mirrors.caller.env = env;
        // The connection is nobody's process, and must not be ended with a worker or a run.
        self.mirrors.caller.env.remove(&[env::WORKER, env::LAUNCH_MARK]);
        match action {
            LinkAction::Call { envelope, about } => {
                self.calls.add(envelope, about, WaitingClient { responder, is_patient })
            }
            LinkAction::Entrust(target) => match self.mirrors.open(&target) {
                Ok((worker, _)) => {
                    self.calls.add_delivery(&worker, Some(WaitingClient { responder, is_patient }))
                }
                Err(error) => drop(responder.send(Err(error))),
            },
        }
        true
    }

    /// Uses one connection. Returns once there has been nothing to do for a while, or with the
    /// reason why the connection is lost.
    async fn converse(&mut self, connection: HostConnection) -> Result<(), String> {
        let has_keep_alive = connection.has_keep_alive;
        let mut wire = Wire::new(connection);
        self.is_in_doubt = true;
        let mirrors = self.mirrors.list();
        for (worker, _) in mirrors.iter().filter(|(_, state)| state.awaits_host()) {
            self.calls.add_delivery(worker, None);
        }
        wire.send(&ToHost::Follow(
            mirrors.iter().map(|(worker, state)| following(worker, state)).collect(),
        ))?;
        let opened = Instant::now();
        let mut stirred = opened;
        let mut silent_since = None;
        let mut has_pinged = false;
        loop {
            self.calls.send_news(&mut wire, &mut self.mirrors)?;
            let awaits_news =
                !self.calls.is_empty() || !has_keep_alive && self.mirrors.are_at_work();
            silent_since = silent_since.or(Some(Instant::now())).filter(|_| awaits_news);
            let silence_ends =
                silent_since.map(|since| since + SILENCE * if has_pinged { 2 } else { 1 });
            // A full disk here may have been mended by then.
            let starts_afresh = self.mirrors.are_stuck().then_some(opened + LONGEST_RETRY);
            let leaves = (!self.has_work()).then_some(stirred + self.lingers);
            tokio::select! {
                message = wire.receive() => {
                    // A connection that has lasted is no failed attempt.
                    self.stalled.take_if(|_| opened.elapsed() > LONGEST_RETRY);
                    self.take(message?);
                    (silent_since, has_pinged) = (None, false);
                }
                Some(message) = self.clients.recv() => { self.hear(message); }
                Some(_) = self.mirrors.fetched() => {}
                () = until(silence_ends) => match std::mem::replace(&mut has_pinged, true) {
                    true => return Err("it has stopped answering".into()),
                    false => wire.send(&ToHost::Ping)?,
                },
                () = until(starts_afresh) => return Err("connecting again".into()),
                () = until(leaves) => return Ok(()),
            }
            stirred = Instant::now();
        }
    }

    fn take(&mut self, message: FromHost) {
        match message {
            FromHost::Piece { worker, piece } => {
                self.stalled = None;
                self.mirrors.take(worker, piece);
            }
            FromHost::Reply { number, reply } => {
                self.stalled = None;
                let named = |error: Error| Error {
                    message: format!("on {}: {}", self.host, error.message),
                    ..error
                };
                self.calls.finish(number, reply.map_err(named), &mut self.mirrors);
            }
            FromHost::CaughtUp => {
                self.is_in_doubt = false;
                self.mirrors.mark_caught_up();
            }
            FromHost::Gone { worker } => {
                self.mirrors.end(
                    worker,
                    FailureKind::Crash.because(format!("{} no longer has the worker", self.host)),
                    false,
                );
            }
            FromHost::Unreadable { worker, why } => self.mirrors.give_up_on(worker, why),
            FromHost::Pong => {}
        }
    }
}

async fn until(moment: Option<Instant>) {
    match moment {
        Some(moment) => sleep_until(moment).await,
        None => pending().await,
    }
}
