//! Claude Code as a parent: our MCP server, and how it is added and pre-approved.

use std::path::Path;

use jsonc_parser::cst::CstRootNode;
use serde_json::json;

use super::inbox::ClaudeClient;
use super::{Claude, config_dir, state_file};
use crate::adapters::assets::Assets;
use crate::adapters::{
    InstallStep, LeadPrograms, LeadSetup, LenientJson, McpClient, ParentAdapter, Program, Wiring,
    read_json,
};
use crate::error::{Kind, Result};
use crate::platform::env::Env;

const SERVER: &str = "multi-harness";
const TOOL: &str = "mcp__multi-harness__multi_harness";

impl ParentAdapter for Claude {
    fn lead(&self, lead: &LeadSetup<'_>) -> Result<LeadPrograms> {
        let servers =
            json!({"mcpServers": {SERVER: {"command": lead.assets.exe(), "args": ["mcp"]}}});
        let has_skill = InstallStep::skill(&config_dir(lead.env).join("skills"), false).is_some();
        let mut tui = Program::new(Wiring::Terminal);
        // With `=`, since these two would also take the user's arguments that follow.
        tui.args([format!("--mcp-config={servers}"), format!("--allowedTools={TOOL}")])
            .option_if("--plugin-dir", (!has_skill).then(|| lead.assets.plugin("claude/parent")))
            .option_if("--append-system-prompt-file", lead.instructions.map(|(_, file)| file))
            .option_if("--model", lead.model.as_ref());
        Ok(LeadPrograms { server: None, tui })
    }

    fn installation(&self, wanted: bool, assets: &Assets, env: &Env) -> Result<Vec<InstallStep>> {
        let exe = assets.exe().to_string_lossy().into_owned();
        let present = read_json(&state_file(env))["mcpServers"][SERVER]["command"].owned_text();
        let is_right = present == wanted.then(|| exe.clone());
        let steps = [
            (!is_right && present.is_some())
                .then(|| InstallStep::run("claude", &["mcp", "remove", "-s", "user", SERVER])),
            (!is_right && wanted).then(|| {
                InstallStep::run("claude", &["mcp", "add", "-s", "user", SERVER, "--", &exe, "mcp"])
            }),
            approval(&config_dir(env).join("settings.json"), wanted)?,
            InstallStep::skill(&config_dir(env).join("skills"), wanted),
        ];
        Ok(steps.into_iter().flatten().collect())
    }

    fn mcp_client(
        &self,
        client: &str,
        _executable: &Path,
        env: &Env,
    ) -> Option<Box<dyn McpClient>> {
        (client == "claude-code").then(|| Box::new(ClaudeClient::new(env)) as _)
    }
}

/// Edits the text of the settings, so that all else in them stays as it is.
fn approval(path: &Path, wanted: bool) -> Result<Option<InstallStep>> {
    let unreadable = |why: &dyn std::fmt::Display| {
        Kind::Config
            .error(format!("cannot edit {}: {why}", path.display()), "correct that file first")
    };
    let text = crate::store::files::if_present(std::fs::read_to_string(path))
        .map_err(|error| unreadable(&error))?;
    let text = text.unwrap_or_else(|| "{}\n".into());
    let (mark, json) = text.split_at(text.len() - text.trim_start_matches('\u{feff}').len());
    let root = CstRootNode::parse(json, &jsonc_parser::ParseOptions::default())
        .map_err(|error| unreadable(&error))?;
    let settings =
        root.object_value_or_create().ok_or_else(|| unreadable(&"it is not an object"))?;
    let permissions = settings
        .object_value_or_create("permissions")
        .ok_or_else(|| unreadable(&"`permissions` is not an object"))?;
    let allow = permissions
        .array_value_or_create("allow")
        .ok_or_else(|| unreadable(&"`allow` is not a list"))?;
    match (
        allow
            .elements()
            .into_iter()
            .find(|rule| rule.to_serde_value().is_some_and(|rule| rule == TOOL)),
        wanted,
    ) {
        (None, true) => _ = allow.append(TOOL.into()),
        (Some(rule), false) => {
            rule.remove();
            permissions
                .get("allow")
                .filter(|_| allow.elements().is_empty())
                .into_iter()
                .for_each(|key| key.remove());
            settings
                .get("permissions")
                .filter(|_| permissions.properties().is_empty())
                .into_iter()
                .for_each(|key| key.remove());
        }
        _ => return Ok(None),
    }
    let what = if wanted { "pre-approve the tool" } else { "take back the tool's approval" };
    Ok(InstallStep::write(path.into(), Some(format!("{mark}{root}")), what))
}
