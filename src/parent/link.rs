//! The tool for a harness that loads a plugin of ours. The plugin starts this process and talks
//! JSON lines with it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::Write;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::BufReader;
use tokio::sync::{oneshot, watch};
use tokio::task::spawn_local;

use super::schema;
use super::tool_server::ToolServer;
use crate::adapters::{Harness, Inbox, Notice, Parent, Receipt, Resumed};
use crate::error::{ErrorContext, Kind, Result};
use crate::plans::verbs::approve::Proposal;
use crate::platform::process_list;
use crate::platform::wire;
use crate::workers::caller::Caller;
use crate::workers::stop::ParentQuits;
use crate::workers::{self, Request};

const RECEIPT_WITHIN: Duration = Duration::from_secs(60);

/// What a plugin says.
#[derive(Deserialize)]
#[serde(tag = "op", rename_all = "snake_case")]
enum FromPlugin {
    Call {
        id: u64,
        parent: Parent,
        args: Value,
        /// Whether the plugin answers a `confirm`.
        #[serde(default)]
        has_dialog: bool,
    },
    Cancel {
        id: u64,
    },
    /// The user's answer to the `confirm` of that call.
    Confirmed {
        id: u64,
        yes: bool,
    },
    Attend {
        conversation: String,
        #[serde(default)]
        busy: bool,
    },
    Busy {
        conversation: String,
    },
    Idle {
        conversation: String,
    },
    Received {
        conversation: String,
    },
    Returned {
        conversation: String,
    },
    Failed {
        conversation: String,
        error: String,
    },
    Quit {
        conversation: String,
    },
}

/// One conversation, as its plugin reports it.
#[derive(Default)]
struct Conversation {
    is_busy: watch::Sender<bool>,
    awaited: RefCell<Option<oneshot::Sender<Result<Receipt>>>>,
}

impl Conversation {
    fn answer(&self, receipt: Result<Receipt>) {
        self.awaited.take().map(|awaited| awaited.send(receipt));
    }
}

/// Delivers notices to the conversation with this id.
struct PluginInbox(String, Rc<Conversation>);

impl Inbox for PluginInbox {
    fn idle(&mut self) -> LocalBoxFuture<'_, Result<()>> {
        Box::pin(async {
            drop(self.1.is_busy.subscribe().wait_for(|is_busy| !is_busy).await);
            Ok(())
        })
    }

    fn deliver<'a>(&'a mut self, notice: &'a Notice) -> LocalBoxFuture<'a, Result<Receipt>> {
        Box::pin(async {
            let (awaited, receipt) = oneshot::channel();
            self.1.awaited.replace(Some(awaited));
            write(&json!({"op": "push", "conversation": self.0, "text": notice.text}))?;
            tokio::time::timeout(RECEIPT_WITHIN, receipt)
                .await
                .ok()
                .and_then(Result::ok)
                .unwrap_or(Ok(Receipt::Unconfirmed))
        })
    }
}

fn write(message: &Value) -> Result<()> {
    writeln!(std::io::stdout(), "{message}").doing("write to the plugin")
}

/// Serves the tool to a plugin, on our standard streams.
pub async fn serve(base: Caller, harness: Harness) -> Result<()> {
    write(&json!({"id": 0, "tool": schema::definition(&base)}))?;
    let tools = Rc::new(ToolServer::default());
    let mut conversations: HashMap<String, Rc<Conversation>> = HashMap::new();
    let mut calls: HashMap<u64, oneshot::Sender<()>> = HashMap::new();
    let mut dialogs: HashMap<u64, oneshot::Sender<bool>> = HashMap::new();
    let caller_of = |conversation: &str| {
        base.as_parent(harness, Parent { conversation: conversation.into(), ..Parent::default() })
    };
    let attend = |id: &str, conversation: &Rc<Conversation>| {
        tools.attend(&caller_of(id), || Ok(Box::new(PluginInbox(id.into(), conversation.clone()))))
    };

    match process_list::ancestors().next().and_then(|parent| harness.resumed(&parent.argv)) {
        Some(Resumed::Conversation(id)) => {
            attend(&id, conversations.entry(id.clone()).or_default())
        }
        Some(Resumed::Latest) => write(&json!({"op": "attend_latest"}))?,
        None => {}
    }
    let mut input = BufReader::new(tokio::io::stdin());
    while let Some(line) = wire::read_line(&mut input).await.doing("read from the plugin")? {
        let with = |id: &str, act: &dyn Fn(&Conversation)| {
            conversations.get(id).into_iter().for_each(|known| act(known))
        };
        match serde_json::from_slice(&line) {
            Ok(FromPlugin::Call { id, parent, args, has_dialog }) => {
                conversations
                    .get(&parent.conversation)
                    .into_iter()
                    .for_each(|known| attend(&parent.conversation, known));
                let (cancel, cancelled) = oneshot::channel();
                calls.retain(|_, cancel| !cancel.is_closed());
                calls.insert(id, cancel);
                let (confirm, confirmed) = oneshot::channel();
                dialogs.retain(|_, confirm| !confirm.is_closed());
                dialogs.insert(id, confirm);
                let confirmed = has_dialog.then_some(confirmed);
                spawn_local(answer(
                    tools.clone(),
                    id,
                    base.as_parent(harness, parent),
                    args,
                    cancelled,
                    confirmed,
                ));
            }
            Ok(FromPlugin::Confirmed { id, yes }) => {
                _ = dialogs.remove(&id).map(|confirm| confirm.send(yes))
            }
            Ok(FromPlugin::Cancel { id }) => drop(calls.remove(&id)),
            Ok(FromPlugin::Attend { conversation: id, busy }) => {
                let conversation = conversations.entry(id.clone()).or_default();
                conversation.is_busy.send_replace(busy);
                attend(&id, conversation);
            }
            Ok(FromPlugin::Busy { conversation }) => {
                with(&conversation, &|known| _ = known.is_busy.send_replace(true))
            }
            Ok(FromPlugin::Idle { conversation }) => with(&conversation, &|known| {
                known.is_busy.send_replace(false);
                // A turn has come and gone without the notice: Esc discards what is queued.
                known.answer(Ok(Receipt::Returned));
            }),
            Ok(FromPlugin::Received { conversation }) => {
                with(&conversation, &|known| known.answer(Ok(Receipt::Seen)))
            }
            Ok(FromPlugin::Returned { conversation }) => with(&conversation, &|known| {
                known.is_busy.send_replace(true);
                known.answer(Ok(Receipt::Returned));
            }),
            Ok(FromPlugin::Failed { conversation, error }) => {
                with(&conversation, &|known| known.answer(Err(Kind::Io.error(&error, "use wait"))))
            }
            Ok(FromPlugin::Quit { conversation }) => {
                with(&conversation, &|known| _ = known.is_busy.send_replace(true));
                return ParentQuits {}
                    .run(&workers::Context::new(&caller_of(&conversation), &|_| Ok(())))
                    .await;
            }
            // A newer plugin may say more than we know.
            Err(_) => {}
        }
    }
    Ok(())
}

async fn answer(
    tools: Rc<ToolServer>,
    id: u64,
    caller: Caller,
    args: Value,
    cancelled: oneshot::Receiver<()>,
    confirmed: Option<oneshot::Receiver<bool>>,
) {
    let dialog = async |proposal: &Proposal| match confirmed {
        Some(confirmed) => {
            write(&json!({"op": "confirm", "call": id, "text": proposal.shown()})).is_ok()
                && confirmed.await == Ok(true)
        }
        None => false,
    };
    let Some(reply) = tools.call(caller, &args, cancelled, dialog).await else {
        return drop(write(&json!({"id": id, "error": true, "text": "Cancelled."})));
    };
    if write(&json!({"id": id, "error": reply.is_error, "text": reply.text()})).is_ok() {
        reply.was_written();
    }
}
