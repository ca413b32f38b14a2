//! Wakes a Claude Code parent through its inbox socket. Its status file tells when it is idle and
//! which conversation it shows. The socket gives no receipt, so the notice is looked for in the
//! transcript.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

use futures_util::future::LocalBoxFuture;
use serde_json::{Value, json};

use super::status_file::{ClaudeStatus, StatusFile};
use crate::adapters::{Inbox, McpClient, Notice, Parent, Receipt};
use crate::error::{ErrorContext, Kind, Result};
use crate::platform::env::Env;
use crate::platform::process_list;
use crate::platform::wire;
use crate::store::files;
use crate::store::watcher::Watcher;

const RECEIPT_WITHIN: Duration = Duration::from_secs(20);

/// The Claude Code that started our MCP server.
pub struct ClaudeClient(Rc<ClaudeProcess>);

struct ClaudeProcess {
    env: Env,
    status_file: StatusFile,
}

impl ClaudeClient {
    /// Finds that Claude among our ancestors, by its status file.
    pub fn new(env: &Env) -> Self {
        let of_ancestor = process_list::ancestors()
            .take(3)
            .map(|process| StatusFile::of(process.pid, env))
            .find(|file| file.0.exists());
        let status_file = of_ancestor
            .unwrap_or_else(|| StatusFile::of(crate::platform::process::parent_pid(), env));
        Self(Rc::new(ClaudeProcess { env: env.clone(), status_file }))
    }
}

impl ClaudeProcess {
    async fn status_where(
        &self,
        watcher: &mut Watcher,
        wanted: impl Fn(&ClaudeStatus) -> bool,
    ) -> Result<ClaudeStatus> {
        let dir = self.status_file.0.parent().unwrap_or(&self.status_file.0);
        loop {
            // On a first start the folder comes after us.
            if !watcher.watch(dir)? {
                crate::store::watcher::appearance(dir).await?;
                continue;
            }
            match self.status_file.read().filter(&wanted) {
                Some(status) => return Ok(status),
                None => drop(watcher.changes().await),
            }
        }
    }
}

impl McpClient for ClaudeClient {
    /// Reads the conversation from the status file, since the id in our environment goes stale with
    /// `/clear`.
    fn parent(&self, _meta: &Value) -> Option<Parent> {
        let at_start = || self.0.env.get("CLAUDE_CODE_SESSION_ID").map(str::to_owned);
        let conversation =
            self.0.status_file.read().map(|status| status.conversation).or_else(at_start)?;
        Some(Parent {
            conversation,
            cwd: self.0.env.get_os("CLAUDE_PROJECT_DIR").map(PathBuf::from),
            ..Parent::default()
        })
    }

    fn inbox(&self, conversation: &str) -> Result<Box<dyn Inbox>> {
        let socket = self
            .0
            .env
            .get_os("CLAUDE_CODE_MESSAGING_SOCKET")
            .filter(|_| self.0.status_file.is_interactive());
        let socket = socket
            .ok_or_else(|| {
                Kind::NotFound.error("this Claude Code has no inbox to wake it by", "use wait")
            })?
            .into();
        Ok(Box::new(Socket {
            process: self.0.clone(),
            conversation: conversation.into(),
            socket,
            watcher: None,
        }))
    }

    fn next_conversation(
        &self,
        current: Option<String>,
    ) -> LocalBoxFuture<'static, Result<String>> {
        let process = self.0.clone();
        Box::pin(async move {
            let differs = |status: &ClaudeStatus| Some(&status.conversation) != current.as_ref();
            Ok(process.status_where(&mut Watcher::new()?, differs).await?.conversation)
        })
    }
}

struct Socket {
    process: Rc<ClaudeProcess>,
    conversation: String,
    socket: PathBuf,
    /// Watches Claude's files, only while there is something to deliver.
    watcher: Option<Watcher>,
}

impl Socket {
    fn transcript(&self) -> Option<PathBuf> {
        let projects = files::list(&super::config_dir(&self.process.env).join("projects")).ok()?;
        projects
            .iter()
            .map(|project| project.join(format!("{}.jsonl", self.conversation)))
            .find(|path| path.exists())
    }

    async fn send(&self, text: &str) -> std::io::Result<()> {
        let mut stream = crate::platform::socket::connect(&self.socket).await?;
        wire::send(
            &mut stream,
            &json!({"type": "auth", "token": self.process.env.get("CLAUDE_CODE_MESSAGING_TOKEN")}),
        )
        .await?;
        wire::send(
            &mut stream,
            &json!({"type": "user", "message": {"role": "user", "content": text}}),
        )
        .await
    }
}

impl Inbox for Socket {
    fn idle(&mut self) -> LocalBoxFuture<'_, Result<()>> {
        Box::pin(async {
            let is_ours_and_idle =
                |status: &ClaudeStatus| status.is_idle && status.conversation == self.conversation;
            if !self.process.status_file.read().as_ref().is_some_and(is_ours_and_idle) {
                self.process
                    .status_where(self.watcher.insert(Watcher::new()?), is_ours_and_idle)
                    .await?;
            }
            Ok(())
        })
    }

    fn deliver<'a>(&'a mut self, notice: &'a Notice) -> LocalBoxFuture<'a, Result<Receipt>> {
        Box::pin(async {
            let transcript =
                self.transcript().and_then(|path| Some((File::open(&path).ok()?, path)));
            let transcript = transcript.filter(|(file, _)| (&*file).seek(SeekFrom::End(0)).is_ok());
            self.send(&notice.text).await.at("write to", &self.socket)?;
            let Some((mut file, path)) = transcript else { return Ok(Receipt::Unconfirmed) };
            let mut watcher = self.watcher.take().map_or_else(Watcher::new, Ok)?;
            watcher.watch(&path)?;
            let mut added = Vec::new();
            let seen = async {
                while file.read_to_end(&mut added).is_err() || !holds_as_message(&added, &notice.id)
                {
                    watcher.changes().await;
                }
            };
            Ok(tokio::time::timeout(RECEIPT_WITHIN, seen)
                .await
                .map_or(Receipt::Unconfirmed, |()| Receipt::Seen))
        })
    }
}

/// Returns whether the transcript has the notice as a delivered message. It also records one that
/// is only queued.
fn holds_as_message(lines: &[u8], id: &str) -> bool {
    let text = String::from_utf8_lossy(lines);
    let mut records = text
        .lines()
        .filter(|line| line.contains(id))
        .filter_map(|line| serde_json::from_str::<Value>(line).ok());
    records.any(|record| record["type"] == "user" || record["type"] == "attachment")
}
