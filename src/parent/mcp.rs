//! The tool as an MCP server on stdio. A client that an adapter knows is also woken; any other uses
//! `wait`.

use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{Fuse, FusedFuture, LocalBoxFuture, OptionFuture};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_local;
use tokio::time::{Instant, interval_at};

use super::call::ToolReply;
use super::mcp_dialog::McpDialog;
use super::mcp_transport::{Stdio, Unwritten};
use super::schema;
use super::tool_server::ToolServer;
use crate::adapters::{Harness, McpClient, Parent};
use crate::error::{Kind, Result};
use crate::settings::Settings;
use crate::workers::caller::Caller;

const FIRST_PROGRESS_AFTER: Duration = Duration::from_secs(5);
const PROGRESS_EVERY: Duration = Duration::from_secs(30);

/// Receives requests from rmcp, and passes them on over a channel, since its handlers must be
/// `Send` and the tool server is not.
struct Handler {
    definition: Value,
    requests: mpsc::UnboundedSender<McpRequest>,
    unwritten: Unwritten,
}

/// A sign of life from the client that has this name.
struct McpRequest {
    client_name: String,
    call: Option<McpCall>,
}

/// One call of the tool, with the channel for its reply.
struct McpCall {
    args: Value,
    meta: Value,
    dialog: McpDialog,
    reply: oneshot::Sender<ToolReply>,
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, ErrorData> {
    serde_json::from_value(value)
        .map_err(|error| ErrorData::internal_error(error.to_string(), None))
}

/// Keeps telling the client that a call goes on. Claude aborts one that has been silent for 30
/// minutes.
async fn report_progress(context: &RequestContext<RoleServer>) -> Infallible {
    let Some(token) = context.meta.get_progress_token() else {
        return std::future::pending().await;
    };
    let mut ticks = interval_at(Instant::now() + FIRST_PROGRESS_AFTER, PROGRESS_EVERY);
    let mut progress = 0.0;
    loop {
        ticks.tick().await;
        progress += 1.0;
        drop(
            context
                .peer
                .notify_progress(ProgressNotificationParam::new(token.clone(), progress))
                .await,
        );
    }
}

impl Handler {
    fn pass_on(&self, context: &RequestContext<RoleServer>, call: Option<McpCall>) {
        let client_name = context.client_info().map(|info| info.name).unwrap_or_default();
        drop(self.requests.send(McpRequest { client_name, call }));
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut config = ServerConfig::default();
        config.capabilities.tools = Some(Default::default());
        config.server_info =
            rmcp::model::Implementation::new("multi-harness", env!("CARGO_PKG_VERSION"));
        config
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        self.pass_on(&context, None);
        let Self { definition, .. } = self;
        let tool = json!({
            "name": schema::NAME,
            "description": definition["description"],
            "inputSchema": definition["schema"],
            "_meta": {"anthropic/alwaysLoad": true},
        });
        Ok(ListToolsResult::with_all_items(vec![typed(tool)?]))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        if request.name != schema::NAME {
            return Err(ErrorData::invalid_params(
                format!("the only tool is {}", schema::NAME),
                None,
            ));
        }
        let (reply, replied) = oneshot::channel();
        let (asking, mut asked) = oneshot::channel();
        let dialog = McpDialog::of(&request, &context, asking);
        self.pass_on(
            &context,
            Some(McpCall {
                args: json!(request.arguments),
                meta: json!(context.meta),
                dialog,
                reply,
            }),
        );
        let replied = tokio::select! {
            replied = context.ct.run_until_cancelled(replied) => replied.and_then(Result::ok),
            never = report_progress(&context) => match never {},
        };
        let reply = replied.ok_or_else(|| ErrorData::internal_error("cancelled", None))?;
        if let Ok(form) = asked.try_recv() {
            return Ok(CallToolResponse::InputRequired(typed(form)?));
        }
        let result = typed::<CallToolResult>(
            json!({"content": [{"type": "text", "text": reply.text()}], "isError": reply.is_error}),
        )?;
        self.unwritten.add(context.id.clone(), reply);
        // rmcp cancels a request when it hands the response to the transport, and also when it
        // drops the response.
        let unwritten = self.unwritten.clone();
        tokio::spawn(async move {
            context.ct.cancelled().await;
            unwritten.take(&context.id);
        });
        Ok(result.into())
    }
}

/// The part of the server that answers calls, and that is not `Send`.
struct McpServer {
    base: Caller,
    tools: Rc<ToolServer>,
    client: Option<(Harness, Box<dyn McpClient>)>,
    /// Resolves when the client moves to another conversation.
    moved: OptionFuture<Fuse<LocalBoxFuture<'static, Result<String>>>>,
}

impl McpServer {
    fn attend(&self, parent: Parent) -> Caller {
        let Some((harness, client)) = &self.client else { return self.base.clone() };
        let conversation = parent.conversation.clone();
        let caller = self.base.as_parent(*harness, parent);
        self.tools.leave_all_but(&caller);
        self.tools.attend(&caller, || client.inbox(&conversation));
        caller
    }

    fn watch_for_move(&mut self, from: Option<String>) {
        if let Some((_, client)) = &self.client {
            self.moved = Some(client.next_conversation(from).fuse()).into();
        }
    }

    fn recognize(&mut self, name: &str) {
        let env = &self.base.env;
        let settings = Settings::load(env).unwrap_or_default();
        self.client = Harness::all().find_map(|harness| {
            Some((harness, harness.mcp_client(name, &settings.executable(harness, env), env)?))
        });
    }

    fn take(&mut self, McpRequest { client_name, call }: McpRequest) {
        if self.client.is_none() {
            self.recognize(&client_name);
        }
        if self.moved.is_terminated() {
            self.watch_for_move(None);
        }
        let Some(McpCall { args, meta, dialog, mut reply }) = call else { return };
        let parent = self.client.as_ref().and_then(|(_, client)| client.parent(&meta));
        let caller = parent.map_or_else(|| self.base.clone(), |parent| self.attend(parent));
        let tools = self.tools.clone();
        spawn_local(async move {
            if let Some(answer) = tools
                .call(caller, &args, reply.closed(), async |plan| dialog.approves(plan).await)
                .await
            {
                drop(reply.send(answer));
            }
        });
    }
}

/// Serves the tool over MCP, on our standard streams.
pub async fn serve(base: Caller) -> Result<()> {
    let (sender, mut requests) = mpsc::unbounded_channel();
    let unwritten = Unwritten::default();
    let handler = Handler {
        definition: schema::definition(&base),
        requests: sender,
        unwritten: unwritten.clone(),
    };
    let mut server = McpServer { base, tools: Rc::default(), client: None, moved: None.into() };
    let mut service = std::pin::pin!(async {
        let running = handler.serve(Stdio::new(unwritten)).await;
        let running = running.map_err(|error| {
            Kind::Io.error(
                format!("no MCP session began: {error}"),
                "an MCP client starts this command",
            )
        })?;
        drop(running.waiting().await);
        Ok(())
    });
    loop {
        tokio::select! {
            ended = &mut service => return ended,
            Some(request) = requests.recv() => server.take(request),
            Some(moved) = &mut server.moved => match moved {
                Ok(conversation) => {
                    server.watch_for_move(Some(conversation.clone()));
                    server.attend(Parent { conversation, ..Parent::default() });
                }
                Err(error) => {
                    server.base.note(
                        None,
                        "push",
                        &error.message,
                        "the parent's conversation is not followed until its next call",
                    );
                    server.moved = None.into();
                }
            },
        }
    }
}
