//! The vocabulary for a harness as a parent: how it gets the tool, and how it is woken.

use std::path::{Path, PathBuf};

use futures_util::future::LocalBoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Program;
use crate::adapters::assets::Assets;
use crate::error::Result;
use crate::model::options::Access;
use crate::platform::env::Env;

/// One conversation of an agent, and what is known about it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Parent {
    pub conversation: String,
    pub cwd: Option<PathBuf>,
    pub model: Option<String>,
    pub trusted: Option<bool>,
    pub access: Option<Access>,
}

/// Delivers notices to one conversation.
pub trait Inbox {
    /// Resolves when a notice would start a turn of its own.
    fn idle(&mut self) -> LocalBoxFuture<'_, Result<()>>;

    fn deliver<'a>(&'a mut self, notice: &'a Notice) -> LocalBoxFuture<'a, Result<Receipt>>;
}

/// One message to a parent.
pub struct Notice {
    /// An id that occurs in `text` and nowhere else, so that the notice can be recognized in the
    /// conversation.
    pub id: String,
    pub text: String,
}

/// What is known of whether a notice arrived.
#[derive(Clone, Copy, PartialEq)]
pub enum Receipt {
    Seen,
    /// It was sent, and the route cannot tell more.
    Unconfirmed,
    /// It certainly did not arrive, and can be sent again.
    Returned,
}

/// What `lead` needs to start a harness as a parent.
pub struct LeadSetup<'a> {
    pub assets: &'a Assets,
    pub env: &'a Env,
    /// A role's text, and a file that holds it.
    pub instructions: Option<(&'a str, &'a Path)>,
    pub model: Option<String>,
    /// A free path for a socket.
    pub socket: &'a Path,
}

/// The programs that make up one parent.
pub struct LeadPrograms {
    /// A server that must be listening on [`LeadSetup::socket`] before the TUI starts.
    pub server: Option<Program>,
    pub tui: Program,
}

/// One change to the user's set-up.
pub struct InstallStep {
    pub description: String,
    pub action: InstallAction,
}

/// How a step is carried out.
pub enum InstallAction {
    /// Run the harness's own executable with these arguments.
    Run(Vec<String>),
    /// Write this file, or with `None` delete it.
    Write(PathBuf, Option<String>),
}

impl InstallStep {
    /// Returns the step that writes or deletes a file, or `None` if the file is like that already.
    pub fn write(path: PathBuf, content: Option<String>, what: &str) -> Option<Self> {
        let description = format!("{what}: {}", path.display());
        (std::fs::read_to_string(&path).ok() != content)
            .then_some(Self { description, action: InstallAction::Write(path, content) })
    }

    /// Returns the step that writes our skill, or deletes it if it is not `wanted`.
    pub fn skill(skills_dir: &Path, wanted: bool) -> Option<Self> {
        let content = wanted.then(|| crate::adapters::assets::SKILL.into());
        Self::write(
            skills_dir.join("multi-harness/SKILL.md"),
            content,
            if wanted { "write the skill" } else { "delete the skill" },
        )
    }

    /// Returns the step that runs the harness with these arguments.
    pub fn run(harness: &str, args: &[&str]) -> Self {
        let description =
            format!("run: {harness} {}", shlex::try_join(args.iter().copied()).unwrap_or_default());
        Self {
            description,
            action: InstallAction::Run(args.iter().map(|arg| (*arg).into()).collect()),
        }
    }
}

/// Which conversation a harness was started to resume, where its plugin cannot tell.
pub enum Resumed {
    Conversation(String),
    Latest,
}

/// How one harness is run as a parent.
pub trait ParentAdapter {
    fn lead(&self, lead: &LeadSetup<'_>) -> Result<LeadPrograms>;

    /// Lists the steps that remain for the tool to be installed, or if it is not `wanted`, to be
    /// removed.
    fn installation(&self, wanted: bool, assets: &Assets, env: &Env) -> Result<Vec<InstallStep>>;

    /// Returns what the environment of its shell tool tells about the parent, beyond the
    /// conversation.
    fn shell_details(&self, _env: &Env) -> Parent {
        Parent::default()
    }

    /// Returns whether a worker on the same harness takes the parent's model.
    fn inherits_model(&self) -> bool {
        false
    }

    /// Corrects pane variables that may be another terminal's.
    fn correct_pane(&self, _env: &mut Env) {}

    fn resumed(&self, _argv: &[String]) -> Option<Resumed> {
        None
    }

    /// Returns the MCP client, if this harness gets the tool over MCP and `client` is its name for
    /// itself. `executable` starts it.
    fn mcp_client(
        &self,
        _client: &str,
        _executable: &Path,
        _env: &Env,
    ) -> Option<Box<dyn McpClient>> {
        None
    }
}

/// The harness that has started our MCP server.
pub trait McpClient {
    /// Returns who is calling, from the call's `_meta`.
    fn parent(&self, meta: &Value) -> Option<Parent>;

    fn inbox(&self, conversation: &str) -> Result<Box<dyn Inbox>>;

    /// Resolves when the harness shows a conversation other than `current`, if it can tell between
    /// calls.
    fn next_conversation(
        &self,
        _current: Option<String>,
    ) -> LocalBoxFuture<'static, Result<String>> {
        Box::pin(std::future::pending())
    }
}
