//! The tool as an MCP server on stdio. A client that an adapter knows is also woken; any other uses `wait`.

use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ListToolsResult, PaginatedRequestParams, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_local;

use super::schema;
use super::tool_server::ToolServer;
use crate::adapters::{Harness, McpClient, Parent};
use crate::error::{Kind, Result};
use crate::ops::caller::Caller;

/// rmcp's handlers must be `Send` and the tools is not, so requests cross over a channel.
struct Handler {
    definition: Value,
    requests: mpsc::UnboundedSender<Request>,
}

struct Request {
    client: String,
    call: Option<Call>,
}

struct Call {
    args: Value,
    meta: Value,
    reply: oneshot::Sender<Value>,
}

fn typed<T: DeserializeOwned>(value: Value) -> Result<T, ErrorData> {
    serde_json::from_value(value).map_err(|error| ErrorData::internal_error(error.to_string(), None))
}

impl Handler {
    fn pass_on(&self, context: &RequestContext<RoleServer>, call: Option<Call>) {
        let client = context.client_info().map(|info| info.name).unwrap_or_default();
        drop(self.requests.send(Request { client, call }));
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut config = ServerConfig::default();
        config.capabilities.tools = Some(Default::default());
        config.server_info = rmcp::model::Implementation::new("multi-harness", env!("CARGO_PKG_VERSION"));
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
            return Err(ErrorData::invalid_params(format!("the only tool is {}", schema::NAME), None));
        }
        let (reply, replied) = oneshot::channel();
        self.pass_on(&context, Some(Call { args: json!(request.arguments), meta: json!(context.meta), reply }));
        let replied = context.ct.run_until_cancelled(replied).await.and_then(Result::ok);
        typed::<CallToolResult>(replied.ok_or_else(|| ErrorData::internal_error("cancelled", None))?).map(Into::into)
    }
}

struct Server {
    base: Caller,
    tools: Rc<ToolServer>,
    host: Option<(Harness, Box<dyn McpClient>)>,
    /// Resolves when the host moves to another conversation.
    moved: LocalBoxFuture<'static, Result<String>>,
}

impl Server {
    fn attend(&self, parent: Parent) -> Caller {
        let Some((harness, host)) = &self.host else { return self.base.clone() };
        let conversation = parent.conversation.clone();
        let caller = self.base.as_parent(*harness, parent);
        self.tools.leave_all_but(&caller);
        self.tools.attend(&caller, || host.inbox(&conversation));
        caller
    }

    fn watch_for_move(&mut self, from: Option<String>) {
        if let Some((_, host)) = &self.host {
            self.moved = host.next_conversation(from);
        }
    }

    fn take(&mut self, Request { client, call }: Request) {
        if self.host.is_none() {
            let env = &self.base.env;
            let settings = crate::settings::Settings::load(env).unwrap_or_default();
            self.host = Harness::all().find_map(|harness| {
                Some((harness, harness.mcp_client(&client, &settings.executable(harness, env), env)?))
            });
            self.watch_for_move(None);
        }
        let Some(Call { args, meta, mut reply }) = call else { return };
        let parent = self.host.as_ref().and_then(|(_, host)| host.parent(&meta));
        let (caller, tools) =
            (parent.map_or_else(|| self.base.clone(), |parent| self.attend(parent)), self.tools.clone());
        spawn_local(async move {
            let Some(answer) = tools.call(caller, &args, reply.closed()).await else { return };
            let result = json!({"content": [{"type": "text", "text": answer.text}], "isError": answer.is_error});
            if reply.send(result).is_ok() {
                answer.was_sent();
            }
        });
    }
}

pub async fn serve(base: Caller) -> Result<()> {
    let (sender, mut requests) = mpsc::unbounded_channel();
    let handler = Handler { definition: schema::definition(&base), requests: sender };
    let mut server = Server { base, tools: Rc::default(), host: None, moved: Box::pin(std::future::pending()) };
    let mut service = std::pin::pin!(async {
        let running = handler.serve(rmcp::transport::stdio()).await;
        let running = running.map_err(|error| {
            Kind::Io.error(format!("no MCP session began: {error}"), "an MCP client starts this command")
        })?;
        drop(running.waiting().await);
        Ok(())
    });
    loop {
        tokio::select! {
            ended = &mut service => return ended,
            Some(request) = requests.recv() => server.take(request),
            moved = &mut server.moved => match moved {
                Ok(conversation) => {
                    server.watch_for_move(Some(conversation.clone()));
                    server.attend(Parent { conversation, ..Parent::default() });
                }
                // Without a watcher the notifier fails too, and the next reply says so.
                Err(_) => server.moved = Box::pin(std::future::pending()),
            },
        }
    }
}
