//! Has a host carry out a request, through the link.

use std::time::Duration;

use futures_util::future::join_all;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::io::BufReader;
use uuid::Uuid;

use super::guest::ListHarnesses;
use super::messages::{HostRequest, LinkAction, LinkOrder, require_room};
use crate::error::{Error, ErrorContext as _, Kind, Result};
use crate::model::host::Host;
use crate::model::ids::Target;
use crate::platform::{socket, wire};
use crate::settings::Settings;
use crate::store::Worker;
use crate::store::host::HostDir;
use crate::workers::Request;
use crate::workers::caller::Caller;
use crate::workers::envelope::Envelope;

/// How many links are tried, since one may be exiting just as it is called, or be killed.
const LINKS_TRIED: usize = 3;
/// How long a command waits for mirrors to catch up. It then goes on with mirrors that say that
/// they may be out of date.
const CAUGHT_UP_WITHIN: Duration = Duration::from_secs(5);

/// Sends one caller's requests to one host.
pub struct HostClient<'a> {
    pub caller: &'a Caller,
    pub dir: HostDir,
    /// The mirror that must show a request's effect before its reply is passed on.
    about: Option<Target>,
}

/// A connection to the link, on which an order has been given.
pub(super) struct PendingOrder(pub BufReader<socket::Stream>);

impl<'a> HostClient<'a> {
    /// Returns a client for `host`, if the caller may use that host.
    pub fn new(caller: &'a Caller, host: &Host) -> Result<Self> {
        if caller.is_agent() && !Settings::load(&caller.env)?.host.contains_key(host) {
            let cause = format!(
                "an agent may use only the hosts that the settings name, and {host} is not one of \
                 them"
            );
            caller.note(None, "host", &cause, "refused");
            let path = Settings::path(&caller.env);
            return Err(Kind::Refused.error(
                cause,
                format!("only a person can add `[host.{host}]` to {}", path.display()),
            ));
        }
        Ok(Self { caller, dir: HostDir::new(&caller.home, host), about: None })
    }

    /// Returns a client for a worker's host, or `None` for a worker on this machine.
    pub fn of(caller: &'a Caller, worker: &Worker) -> Result<Option<Self>> {
        let client = worker
            .spec
            .remote
            .as_ref()
            .map(|remote| Self::new(caller, &remote.host))
            .transpose()?;
        Ok(client.map(|client| Self { about: Some(worker.spec.target()), ..client }))
    }

    /// Sends a request that does no harm if it arrives twice.
    pub async fn ask<R: Request + Into<HostRequest>>(&self, request: R) -> Result<R::Reply> {
        self.call(None, request.into()).await
    }

    /// Sends a request with an id, so that it takes effect once however often it has to be sent.
    pub async fn ask_once<R: Request + Into<HostRequest>>(
        &self,
        id: Uuid,
        request: R,
    ) -> Result<R::Reply> {
        self.call(Some(id), request.into()).await
    }

    /// Does as [`Self::ask`], for code that blocks on git anyway.
    pub fn ask_blocking<R: Request<Reply: Send> + Into<HostRequest>>(
        &self,
        request: R,
    ) -> Result<R::Reply> {
        self.call_blocking(request.into())
    }

    /// Blocks on [`Self::call`], with no id.
    pub fn call_blocking<T: DeserializeOwned + Send>(&self, request: HostRequest) -> Result<T> {
        crate::platform::process::block_on(|| self.call(None, request)).doing("start a thread")?
    }

    /// Returns once the host has answered, and so the mirror has all that there was.
    pub async fn catch_up(&self) -> Result<()> {
        self.ask(ListHarnesses {}).await.map(drop)
    }

    /// Sends a request, and reads its reply as `T`. With an id, it takes effect once however often
    /// it has to be sent.
    pub async fn call<T: DeserializeOwned>(
        &self,
        id: Option<Uuid>,
        request: HostRequest,
    ) -> Result<T> {
        let has_effect = id.is_some();
        let envelope = serde_json::to_value(Envelope { id, request }).doing("write the request")?;
        require_room(&envelope, "that request")?;
        for earlier_links in 0..LINKS_TRIED {
            let action = LinkAction::Call { envelope: envelope.clone(), about: self.about.clone() };
            match self.order(action).await?.reply().await {
                None => {}
                // The link that died may have passed it on.
                Some(Err(error))
                    if error.kind == Kind::Unreachable && has_effect && earlier_links > 0 =>
                {
                    break;
                }
                Some(reply) => return self.read(reply?),
            }
        }
        Err(unconfirmed(&self.dir.host))
    }

    /// Connects to the link, and gives it an order.
    pub(super) async fn order(&self, action: LinkAction) -> Result<PendingOrder> {
        let mut stream = self.dir.open().await?;
        let order = LinkOrder {
            action,
            is_patient: self.caller.waits_for_hosts,
            env: self.caller.env.clone(),
        };
        // A link that has gone shows in the lack of a reply.
        drop(wire::send(&mut stream, &order).await);
        Ok(PendingOrder(BufReader::new(stream)))
    }

    /// Deserializes a host's reply.
    pub(super) fn read<T: DeserializeOwned>(&self, reply: Value) -> Result<T> {
        serde_json::from_value(reply).map_err(|error| {
            let cause = format!("the reply of {} is not understood: {error}", self.dir.host);
            Kind::State.error(cause, "run the same version of multi-harness on both machines")
        })
    }
}

impl PendingOrder {
    /// Tells the link that the mirror exists, so that it can have the host make the worker.
    pub async fn go_ahead(&mut self) {
        drop(wire::send(&mut self.0, &json!("go")).await);
    }

    /// Waits for the reply. Returns `None` if the link has gone.
    pub async fn reply(mut self) -> Option<Result<Value>> {
        wire::receive(&mut self.0).await.ok()
    }
}

/// Returns the error for a request whose reply was lost.
pub(super) fn unconfirmed(host: &Host) -> Error {
    let cause = format!(
        "{host} went out of reach before it answered, so the request may have taken effect"
    );
    Kind::Unconfirmed.error(cause, "look at `status` once it is back, before you ask again")
}

/// Starts each link that was killed or went with a restart, so that no command takes old news for
/// the present.
pub async fn revive_links(caller: &Caller) {
    let revive = async |dir| drop(HostClient { caller, dir, about: None }.catch_up().await);
    let all = join_all(HostDir::abandoned(&caller.home).into_iter().map(&revive));
    drop(tokio::time::timeout(CAUGHT_UP_WITHIN, all).await);
}
