//! Codex as a parent: our MCP server in its config, or in a private app-server that `lead` starts.

use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};
use toml_edit::{DocumentMut, Item, Table};

use super::inbox::CodexClient;
use super::{Codex, codex_home, config, user_config};
use crate::adapters::assets::{Assets, SKILL};
use crate::adapters::{
    Adapter, InstallStep, LeadPrograms, LeadSetup, LenientJson, McpClient, Parent, ParentAdapter,
    Program, Wiring,
};
use crate::error::{Kind, Result};
use crate::model::options::Access;
use crate::platform::env::{self, Env};
use crate::platform::process_list;
use crate::store::files;

/// The variable by which `lead` tells our MCP server where the app-server is.
pub const SERVER_SOCKET: &str = "MULTI_HARNESS_CODEX_SERVER";
const NAME: &str = "multi_harness";

/// The variables that Codex is to pass to our MCP server. It passes next to none by itself, and
/// workers get their environment from that server.
const FORWARDED: &str = "MULTI_HARNESS_HOME MULTI_HARNESS_SESSION MULTI_HARNESS_BACKEND \
                         MULTI_HARNESS_LOG MULTI_HARNESS_WORKER TMUX TMUX_PANE TMUX_TMPDIR ZELLIJ \
                         ZELLIJ_PANE_ID ZELLIJ_SESSION_NAME XDG_CONFIG_HOME XDG_DATA_HOME \
                         XDG_STATE_HOME XDG_CACHE_HOME XDG_RUNTIME_DIR SSH_AUTH_SOCK HTTP_PROXY \
                         HTTPS_PROXY NO_PROXY CODEX_HOME CLAUDE_CONFIG_DIR PI_CODING_AGENT_DIR \
                         PI_OFFLINE OPENCODE_CONFIG OPENCODE_DISABLE_MODELS_FETCH \
                         ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_BASE_URL \
                         CLAUDE_CODE_OAUTH_TOKEN CODEX_API_KEY OPENAI_API_KEY GEMINI_API_KEY \
                         OPENROUTER_API_KEY";

fn server_entry(assets: &Assets, forwarded: &[&str]) -> Value {
    json!({
        "command": assets.exe(),
        "args": ["mcp"],
        "default_tools_approval_mode": "approve",
        "omit_tools_from": ["deferred"],
        "tool_timeout_sec": 7300,
        "env_vars": forwarded,
    })
}

impl ParentAdapter for Codex {
    fn lead(&self, lead: &LeadSetup<'_>) -> Result<LeadPrograms> {
        let address = format!("unix://{}", lead.socket.display());
        let forwarded: Vec<_> =
            lead.env.iter().filter_map(|(name, _)| name.to_str()).chain([SERVER_SOCKET]).collect();
        let theirs = user_config(lead.env);
        let has_skill = InstallStep::skill(&codex_home(lead.env).join("skills"), false).is_some();
        let skill = SKILL.rsplit("---\n").next().filter(|_| !has_skill);
        let instructions = [
            theirs["developer_instructions"].as_str(),
            skill,
            lead.instructions.map(|(text, _)| text),
        ];

        let mut server = Program::new(Wiring::Silent);
        server
            .args(["app-server"])
            .option("--listen", &address)
            .env
            .set(SERVER_SOCKET, lead.socket);
        config::set(
            &mut server,
            &format!("mcp_servers.{NAME}"),
            server_entry(lead.assets, &forwarded),
        );
        config::set(
            &mut server,
            "developer_instructions",
            instructions.into_iter().flatten().collect::<Vec<_>>().join("\n\n"),
        );
        let mut tui = Program::new(Wiring::Terminal);
        tui.option("--remote", address).option_if("--model", lead.model.as_ref());
        Ok(LeadPrograms { server: Some(server), tui })
    }

    fn installation(&self, wanted: bool, assets: &Assets, env: &Env) -> Result<Vec<InstallStep>> {
        let path = codex_home(env).join("config.toml");
        let unreadable = |why: &dyn std::fmt::Display| {
            Kind::Config
                .error(format!("cannot edit {}: {why}", path.display()), "correct that file first")
        };
        let text = files::if_present(std::fs::read_to_string(&path))
            .map_err(|error| unreadable(&error))?
            .unwrap_or_default();
        let present = &user_config(env)["mcp_servers"][NAME];
        let is_right = if wanted {
            assets.exe().to_str() == Some(present["command"].text())
        } else {
            present.is_null()
        };
        let edited = (!is_right)
            .then(|| with_server(&text, wanted.then_some(assets)))
            .transpose()
            .map_err(|why| unreadable(&why))?;
        let what =
            if wanted { "add the MCP server, pre-approved" } else { "remove the MCP server" };
        let config = edited.and_then(|text| InstallStep::write(path.clone(), Some(text), what));
        Ok(config
            .into_iter()
            .chain(InstallStep::skill(&codex_home(env).join("skills"), wanted))
            .collect())
    }

    /// Guesses the parent's access. A shell is told only that it is in a sandbox, not in which.
    fn shell_details(&self, env: &Env) -> Parent {
        let is_sandboxed =
            env.get("CODEX_SANDBOX").or(env.get("CODEX_SANDBOX_NETWORK_DISABLED")).is_some();
        Parent { access: is_sandboxed.then_some(Access::ReadOnly), ..Parent::default() }
    }

    /// Finds the real pane, which is possible if just one TUI runs in this directory. The shared
    /// daemon has the pane of whichever TUI started it.
    fn correct_pane(&self, env: &mut Env) {
        if !process_list::ancestors().any(|process| self.is_shared_daemon(&process)) {
            return;
        }
        let here = std::env::current_dir().ok();
        let is_tui = |process: &process_list::Process| {
            process.name == "codex"
                && !["app-server", "--remote", "exec"].iter().any(|arg| process.has_arg(arg))
        };
        let tuis = process_list::all()
            .into_iter()
            .filter(is_tui)
            .filter_map(|process| process.surroundings());
        let candidates: Vec<_> = tuis.filter(|(cwd, _)| *cwd == here).collect();
        match &candidates[..] {
            [(_, real)] => env.copy_from(real, &env::PANE),
            _ => env.remove(&env::PANE),
        }
    }

    fn mcp_client(&self, client: &str, executable: &Path, env: &Env) -> Option<Box<dyn McpClient>> {
        (client == "codex-mcp-client")
            .then(|| Box::new(CodexClient { executable: executable.into(), env: env.clone() }) as _)
    }
}

/// Returns the config's text with our server in it, or without. Its line ends and byte order mark
/// are kept.
fn with_server(text: &str, assets: Option<&Assets>) -> Result<String, Box<dyn std::error::Error>> {
    let mut document: DocumentMut = text.parse()?;
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let servers = document
        .entry("mcp_servers")
        .or_insert(Item::Table(implicit))
        .as_table_like_mut()
        .ok_or("`mcp_servers` is not a table")?;
    servers.remove(NAME);
    if let Some(assets) = assets {
        let entry = server_entry(assets, &FORWARDED.split_whitespace().collect::<Vec<_>>())
            .serialize(toml_edit::ser::ValueSerializer::new())?;
        servers.insert(NAME, Item::Value(entry).into_table().map_or(Item::None, Item::Table));
    }
    let edited = document
        .to_string()
        .replace("\r\n", "\n")
        .replace('\n', if text.contains("\r\n") { "\r\n" } else { "\n" });
    Ok(if text.starts_with('\u{feff}') {
        format!("\u{feff}{}", edited.trim_start_matches('\u{feff}'))
    } else {
        edited
    })
}
