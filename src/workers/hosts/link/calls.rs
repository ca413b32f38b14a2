//! The calls that have no reply yet, and what becomes of each when the connection is lost.

use std::collections::BTreeMap;

use serde_json::Value;
use uuid::Uuid;

use super::clients::ClientResponder;
use super::wire::Wire;
use crate::error::{Error, Kind, Result};
use crate::model::host::Host;
use crate::model::ids::Target;
use crate::model::outcome::FailureKind;
use crate::store::Worker;
use crate::workers::hosts::client::unconfirmed;
use crate::workers::hosts::messages::ToHost;
use crate::workers::hosts::mirrors::{Mirrors, following};
use crate::workers::hosts::remote_worker;

/// A client that waits for a reply.
pub struct WaitingClient {
    pub responder: ClientResponder,
    pub is_patient: bool,
}

/// How far a call has come.
#[derive(Clone, Copy, PartialEq)]
enum CallStage {
    Unsent,
    Sent,
    /// It was sent on a connection that has ended.
    Lost,
}

/// One request for the host.
struct HostCall {
    envelope: Value,
    about: Option<Target>,
    waiter: Option<WaitingClient>,
    /// The mirror whose worker it makes. Such a call is sent until it is answered, whether or not
    /// anyone waits.
    delivers: Option<Uuid>,
    stage: CallStage,
}

/// The open calls by number, which is the order in which they came.
#[derive(Default)]
pub struct HostCalls {
    open: BTreeMap<u64, HostCall>,
    last_number: u64,
}

impl HostCall {
    fn is_wanted(&self) -> bool {
        self.delivers.is_some()
            || self.waiter.as_ref().is_some_and(|waiter| !waiter.responder.is_closed())
    }
}

impl HostCalls {
    /// Returns whether no call is open.
    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// Adds a client's call.
    pub fn add(&mut self, envelope: Value, about: Option<Target>, waiter: WaitingClient) {
        self.insert(HostCall {
            envelope,
            about,
            waiter: Some(waiter),
            delivers: None,
            stage: CallStage::Unsent,
        });
    }

    /// Adds the call that makes a mirror's worker on the host, unless it is open already.
    pub fn add_delivery(&mut self, mirror: &Worker, waiter: Option<WaitingClient>) {
        let delivers = Some(mirror.spec.uid);
        if let Some(known) = self.open.values_mut().find(|call| call.delivers == delivers) {
            known.waiter = waiter.or(known.waiter.take());
            return;
        }
        // With none, the host answers with an error, which ends the task.
        let envelope = remote_worker::envelope(mirror).unwrap_or_default();
        self.insert(HostCall {
            envelope,
            about: Some(mirror.spec.target()),
            waiter,
            delivers,
            stage: CallStage::Unsent,
        });
    }

    fn insert(&mut self, call: HostCall) {
        self.last_number += 1;
        self.open.insert(self.last_number, call);
    }

    /// Sends the calls that this connection has not carried yet, and cancels those that nobody
    /// waits for.
    pub fn send_news(&mut self, wire: &mut Wire, mirrors: &mut Mirrors) -> Result<(), String> {
        // One that changes something runs on, and its reply shows that the mirror has its effect.
        let is_dropped = |_: &u64, call: &mut HostCall| {
            !call.is_wanted() && (call.stage != CallStage::Sent || call.envelope["id"].is_null())
        };
        for (number, _) in self.open.extract_if(.., is_dropped).collect::<Vec<_>>() {
            wire.send(&ToHost::Cancel { number })?;
        }
        let due: Vec<_> = self
            .open
            .iter()
            .filter(|(_, call)| call.stage != CallStage::Sent)
            .map(|(number, _)| *number)
            .collect();
        for number in due {
            let Some(call) = self.open.get_mut(&number) else { continue };
            match call.about.as_ref().map(|target| mirrors.open(target)).transpose() {
                // Its mirror has been removed meanwhile, and another may have that name.
                Ok(Some((mirror, _)))
                    if call.delivers.is_some_and(|uid| uid != mirror.spec.uid) =>
                {
                    _ = self.open.remove(&number)
                }
                Ok(mirror) => {
                    call.stage = CallStage::Sent;
                    let about = mirror.map(|(worker, state)| following(&worker, &state));
                    wire.send(&ToHost::Call { number, envelope: call.envelope.clone(), about })?;
                }
                Err(error) => self.finish(number, Err(error), mirrors),
            }
        }
        Ok(())
    }

    /// Passes a reply on to the client that waits for it.
    pub fn finish(&mut self, number: u64, reply: Result<Value>, mirrors: &mut Mirrors) {
        let Some(HostCall { waiter, delivers, .. }) = self.open.remove(&number) else { return };
        let responder =
            waiter.map(|waiter| waiter.responder).filter(|responder| !responder.is_closed());
        if let (Some(uid), Err(error)) = (delivers, &reply)
            && error.kind != Kind::Unconfirmed
        {
            mirrors.end(uid, FailureKind::Launch.because(error.to_string()), responder.is_some());
        }
        if let Some(responder) = responder {
            drop(responder.send(reply));
        }
    }

    /// Marks the sent calls as lost with their connection, and returns whether there were any.
    pub fn mark_lost(&mut self) -> bool {
        let mut was_under_way = false;
        for call in self.open.values_mut().filter(|call| call.stage == CallStage::Sent) {
            call.stage = CallStage::Lost;
            was_under_way = true;
        }
        was_under_way
    }

    /// Fails the calls that cannot have had an effect.
    pub fn fail_harmless(&mut self, error: &Error) {
        self.fail(|call| call.stage == CallStage::Unsent || call.envelope["id"].is_null(), error);
    }

    /// Fails every call. One that may have had an effect is reported as unconfirmed.
    pub fn fail_all(&mut self, host: &Host, error: &Error) {
        self.fail_harmless(error);
        self.fail(|_| true, &unconfirmed(host));
    }

    /// Drops the deliveries whose mirrors have been removed.
    pub fn keep_only_deliveries_to(&mut self, mirrors: &Mirrors) {
        self.open.retain(|_, call| call.delivers.is_none_or(|uid| mirrors.has(uid)));
    }

    fn fail(&mut self, is_meant: impl Fn(&HostCall) -> bool, error: &Error) {
        for call in self.open.values_mut().filter(|call| is_meant(call)) {
            if let Some(waiter) = call.waiter.take_if(|waiter| !waiter.is_patient) {
                drop(waiter.responder.send(Err(error.clone())));
            }
        }
        self.open.retain(|_, call| call.is_wanted());
    }
}
