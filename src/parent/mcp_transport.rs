//! MCP on our standard streams, which tells each reply when it has been written.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rmcp::RoleServer;
use rmcp::model::{JsonRpcMessage, RequestId};
use rmcp::service::{RxJsonRpcMessage, TxJsonRpcMessage};
use rmcp::transport::Transport;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::io::{Stdin, Stdout};

use super::call::ToolReply;

/// The replies that rmcp has been given and has not begun to write.
#[derive(Clone, Default)]
pub struct Unwritten(Arc<Mutex<HashMap<RequestId, ToolReply>>>);

impl Unwritten {
    /// Keeps a reply until it is written.
    pub fn add(&self, id: RequestId, reply: ToolReply) {
        if let Ok(mut replies) = self.0.lock() {
            replies.insert(id, reply);
        }
    }

    /// Takes the reply to this request, if there is one.
    pub fn take(&self, id: &RequestId) -> Option<ToolReply> {
        self.0.lock().ok()?.remove(id)
    }
}

/// An MCP transport on stdin and stdout.
pub struct Stdio {
    inner: AsyncRwTransport<RoleServer, Stdin, Stdout>,
    unwritten: Unwritten,
}

impl Stdio {
    /// Opens the transport.
    pub fn new(unwritten: Unwritten) -> Self {
        Self {
            inner: AsyncRwTransport::new_server(tokio::io::stdin(), tokio::io::stdout()),
            unwritten,
        }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = std::io::Error;

    fn send(
        &mut self,
        message: TxJsonRpcMessage<RoleServer>,
    ) -> impl Future<Output = std::io::Result<()>> + Send + 'static {
        let reply = match &message {
            JsonRpcMessage::Response(response) => self.unwritten.take(&response.id),
            _ => None,
        };
        let written = self.inner.send(message);
        async move {
            written.await?;
            if let Some(reply) = reply {
                reply.was_written();
            }
            Ok(())
        }
    }

    fn receive(&mut self) -> impl Future<Output = Option<RxJsonRpcMessage<RoleServer>>> + Send {
        self.inner.receive()
    }

    fn close(&mut self) -> impl Future<Output = std::io::Result<()>> + Send {
        self.inner.close()
    }
}
