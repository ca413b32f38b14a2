//! The link's socket. A connection carries one order and its reply.

use serde_json::Value;
use tokio::io::BufReader;
use tokio::sync::mpsc::UnboundedSender;
use tokio::sync::oneshot;

use crate::error::Result;
use crate::platform::socket::{Listener, Stream};
use crate::platform::wire;
use crate::workers::hosts::messages::{LinkAction, LinkOrder};

/// Sends a reply to a client. It is closed once that client has gone.
pub type ClientResponder = oneshot::Sender<Result<Value>>;

/// What the link hears from its socket.
pub enum FromClient {
    Order(LinkOrder, ClientResponder),
    /// Some client has gone without its reply.
    Left,
}

/// Accepts clients, and passes their orders to the link.
pub async fn accept(listener: Listener, link: UnboundedSender<FromClient>) {
    while let Ok(stream) = listener.accept().await {
        tokio::task::spawn_local(serve(BufReader::new(stream), link.clone()));
    }
}

async fn serve(mut client: BufReader<Stream>, link: UnboundedSender<FromClient>) {
    // One that only keeps the link running says nothing.
    let Ok(order) = wire::receive::<LinkOrder>(&mut client).await else { return };
    if matches!(order.action, LinkAction::Entrust(_)) {
        drop(wire::read_line(&mut client).await);
    }
    let (responder, reply) = oneshot::channel();
    drop(link.send(FromClient::Order(order, responder)));
    let reply = tokio::select! {
        reply = reply => reply.ok(),
        _ = wire::read_line(&mut client) => None,
    };
    match reply {
        Some(reply) => drop(wire::send(&mut client, &reply).await),
        None => drop(link.send(FromClient::Left)),
    }
}
