//! Wakes a Codex parent with `turn/start` on the server that runs it. One that runs by itself can
//! only be reached through `codex queue`, which gives no receipt.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use futures_util::SinkExt;
use futures_util::future::LocalBoxFuture;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::parent::SERVER_SOCKET;
use super::{codex_home, rpc};
use crate::adapters::{Harness, Inbox, LenientJson, McpClient, Notice, Parent, Receipt};
use crate::error::{ErrorContext, Kind, Result};
use crate::model::options::Access;
use crate::platform::env::Env;
use crate::platform::launcher::Invocation;
use crate::platform::wire::{self, WebSocket};

const ANSWER_WITHIN: Duration = Duration::from_secs(30);

/// The Codex that started our MCP server.
#[derive(Clone)]
pub struct CodexClient {
    pub executable: PathBuf,
    pub env: Env,
}

impl McpClient for CodexClient {
    fn parent(&self, meta: &Value) -> Option<Parent> {
        let turn = &meta["x-codex-turn-metadata"];
        let access = match turn["sandbox_mode"].text() {
            "danger-full-access" => Access::Full,
            "workspace-write" => Access::Workspace,
            // A mode that we do not know is not taken for a wide one.
            _ => Access::ReadOnly,
        };
        let conversation =
            meta["sessionId"].owned_text().or_else(|| meta["threadId"].owned_text())?;
        Some(Parent {
            conversation,
            model: turn["model"].owned_text(),
            access: Some(access),
            ..Parent::default()
        })
    }

    fn inbox(&self, conversation: &str) -> Result<Box<dyn Inbox>> {
        Ok(Box::new(Thread { client: self.clone(), id: conversation.into(), server: None }))
    }
}

struct Thread {
    client: CodexClient,
    id: String,
    /// The connection, which is open only while there is something to deliver, since the server
    /// tells its clients of every thread.
    server: Option<ServerConnection>,
}

struct ServerConnection(WebSocket);

impl ServerConnection {
    async fn connect(env: &Env) -> Option<Self> {
        let daemons = || codex_home(env).join("app-server-control/app-server-control.sock");
        let mut server = Self(
            wire::websocket(&env.get_os(SERVER_SOCKET).map_or_else(daemons, PathBuf::from))
                .await
                .ok()?,
        );
        server.ask(rpc::initialize()).await?;
        server.0.send(rpc::initialized().to_string().into()).await.ok()?;
        Some(server)
    }

    async fn next_where(&mut self, wanted: impl Fn(&Value) -> bool) -> Option<Value> {
        loop {
            let message =
                serde_json::from_slice(&wire::read_frame(&mut self.0).await.ok()??).ok()?;
            if wanted(&message) {
                return Some(message);
            }
        }
    }

    async fn ask(&mut self, request: Value) -> Option<Value> {
        self.0.send(request.to_string().into()).await.ok()?;
        let reply = self
            .next_where(|message| message["id"] == request["id"] && message["method"].is_null());
        Some(timeout(ANSWER_WITHIN, reply).await.ok()??.get_mut("result")?.take())
    }

    /// Waits until the thread is idle. Returns `None` if this server does not run it.
    async fn when_idle(mut self, thread: &str) -> Option<Self> {
        let mut status = self
            .ask(rpc::request("read", "thread/read", json!({"threadId": thread})))
            .await?["thread"]["status"]
            .clone();
        while status["type"] == "active" {
            let is_change = |message: &Value| {
                message["method"] == "thread/status/changed"
                    && message["params"]["threadId"] == thread
            };
            status = self.next_where(is_change).await?["params"]["status"].clone();
        }
        (status["type"] != "notLoaded").then_some(self)
    }
}

impl Thread {
    async fn queue(&self, text: &str) -> Result<Receipt> {
        let codex =
            "codex".parse::<Harness>()?.locate(&self.client.executable, &self.client.env)?;
        let mut command =
            tokio::process::Command::from(Invocation::of(&codex).at("run", &codex)?.command());
        command
            .args(["queue", "--thread", &self.id, &format!("--message={text}")])
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let output = timeout(ANSWER_WITHIN, command.output())
            .await
            .unwrap_or_else(|late| Err(late.into()))
            .at("run", &codex)?;
        let refused = Kind::Launch.error(
            format!("codex queue: {}", String::from_utf8_lossy(&output.stderr).trim()),
            "use wait",
        );
        if output.status.success() { Ok(Receipt::Unconfirmed) } else { Err(refused) }
    }
}

impl Inbox for Thread {
    fn idle(&mut self) -> LocalBoxFuture<'_, Result<()>> {
        Box::pin(async {
            self.server = async {
                ServerConnection::connect(&self.client.env).await?.when_idle(&self.id).await
            }
            .await;
            Ok(())
        })
    }

    fn deliver<'a>(&'a mut self, notice: &'a Notice) -> LocalBoxFuture<'a, Result<Receipt>> {
        Box::pin(async {
            let Some(mut server) = self.server.take() else {
                return self.queue(&notice.text).await;
            };
            let turn = rpc::request(
                "turn",
                "turn/start",
                json!({"threadId": self.id, "input": rpc::text_input(&notice.text)}),
            );
            Ok(if server.ask(turn).await.is_some() { Receipt::Seen } else { Receipt::Unconfirmed })
        })
    }
}
