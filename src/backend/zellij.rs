//! Opens a worker's pane in Zellij: a pane or a tab in the caller's session, or a background
//! session. A new pane takes the focus, so it is given back.

use std::io::Write;
use std::process::Command;

use tempfile::NamedTempFile;

use super::SupervisorLaunch;
use crate::error::{ErrorContext, Kind, Result};
use crate::model::options::Layout;
use crate::model::process::Pane;
use crate::platform::env::Env;
use crate::platform::terminal;
use crate::store::files;

/// More panes or tabs than this are not searched for the focus.
const MAX_STEPS: usize = 32;

/// One Zellij session.
struct ZellijSession<'a> {
    name: &'a str,
    env: &'a Env,
}

impl ZellijSession<'_> {
    async fn run(&self, args: &[&str]) -> Result<String> {
        super::call("zellij", [&["--session", self.name], args].concat(), self.env).await
    }

    /// Returns the pane that the first client has focused, such as `terminal_3`, or `None` when
    /// nobody is attached.
    async fn focused(&self) -> Result<Option<String>> {
        let clients = self.run(&["action", "list-clients"]).await?;
        Ok(clients
            .lines()
            .nth(1)
            .and_then(|client| client.split_whitespace().nth(1))
            .map(str::to_owned))
    }

    async fn tabs(&self) -> Result<Vec<Tab>> {
        Ok(parse_tabs(&self.run(&["action", "dump-layout"]).await?))
    }

    /// Focuses a pane of the current tab. Zellij 0.43 cannot do so by id, so this steps through the
    /// tab's panes.
    async fn focus_in_tab(&self, pane: &str) -> Result<bool> {
        let mut seen = Vec::new();
        while let Some(focused) = self
            .focused()
            .await?
            .filter(|focused| !seen.contains(focused) && seen.len() < MAX_STEPS)
        {
            if focused == pane {
                return Ok(true);
            }
            seen.push(focused);
            self.run(&["action", "focus-next-pane"]).await?;
        }
        Ok(false)
    }

    async fn go_to_tab(&self, index: usize) -> Result<()> {
        self.run(&["action", "go-to-tab", &(index + 1).to_string()]).await.map(drop)
    }
}

/// What its layout tells of a tab.
#[derive(Debug, Default, PartialEq)]
struct Tab {
    focused: bool,
    /// The number of its panes, not counting the bars.
    panes: usize,
}

fn parse_tabs(layout: &str) -> Vec<Tab> {
    let mut tabs: Vec<Tab> = Vec::new();
    let mut lines = layout.lines();
    while let Some(head) = lines.find(|line| line.starts_with("    tab ")) {
        let body = lines.by_ref().take_while(|line| *line != "    }").map(str::trim_start);
        let is_pane = |line: &&str| {
            line.starts_with("pane")
                && !line.contains("borderless=true")
                && !line.contains("split_direction")
        };
        tabs.push(Tab {
            focused: head.contains("\" focus=true"),
            panes: body.filter(is_pane).count(),
        });
    }
    tabs
}

/// Opens a pane that runs the supervisor. Returns a layout file that Zellij has yet to read, if
/// there is one.
pub async fn start(launch: &SupervisorLaunch<'_>) -> Result<Option<NamedTempFile>> {
    let Some(Pane { id, server }) = super::own_pane(launch.spec.backend, launch.env) else {
        let name = launch.session_name();
        let layout = layout_file(launch)?;
        let path = layout.path().to_string_lossy();
        let options = ["options", "--default-layout", &path, "--session-serialization", "false"];
        super::call(
            "zellij",
            [&["attach", "--create-background", &name], &options[..]].concat(),
            launch.env,
        )
        .await?;
        return Ok(Some(layout));
    };
    // Two launches at once would each take the other's pane for where the focus was.
    let path = launch.home.root().join("zellij.lock");
    let locking = tokio::task::spawn_blocking(move || files::lock(files::lock_file(&path)?, &path));
    let _lock = locking.await.doing("wait for another launch")??;

    let session = ZellijSession { name: &server, env: launch.env };
    let (focused, tabs) = tokio::try_join!(session.focused(), session.tabs())?;
    let current_tab = tabs.iter().position(|tab| tab.focused);
    // A pane can only be opened beside the focused one, and the sizes of panes cannot be asked for.
    let is_alone_and_focused = focused == Some(format!("terminal_{id}"))
        && current_tab.is_some_and(|tab| tabs[tab].panes <= 1);
    let name = launch.spec.name.as_str();
    if launch.spec.layout == Layout::Split
        || launch.spec.layout == Layout::Auto && is_alone_and_focused && is_wide()
    {
        let argv = launch.argv();
        let run = [
            "run",
            "--close-on-exit",
            "--direction",
            "right",
            "--name",
            name,
            "--",
            &argv[0],
            &argv[1],
            &argv[2],
        ];
        session.run(&run).await?;
        if let Some(focused) = focused {
            session.run(&["action", "move-focus", "left"]).await?;
            session.focus_in_tab(&focused).await?;
        }
    } else {
        let layout = layout_file(launch)?;
        session
            .run(&[
                "action",
                "new-tab",
                "--name",
                name,
                "--layout",
                &layout.path().to_string_lossy(),
            ])
            .await?;
        if let Some(tab) = current_tab {
            session.go_to_tab(tab).await?;
        }
    }
    Ok(None)
}

/// Returns whether the caller's terminal has room for a split. A caller with no terminal, such as
/// an agent's shell tool, is taken to have room.
fn is_wide() -> bool {
    terminal::size_of_own().ok().is_none_or(|size| u32::from(size.columns) > 2 * super::MIN_COLUMNS)
}

fn layout_file(launch: &SupervisorLaunch<'_>) -> Result<NamedTempFile> {
    // A JSON string is a KDL string.
    let [exe, verb, socket] = launch.argv().map(serde_json::Value::from);
    let name = &launch.spec.name;
    let layout = format!(
        r#"layout {{
    pane size=1 borderless=true {{ plugin location="zellij:tab-bar"; }}
    pane name="{name}" command={exe} close_on_exit=true focus=true {{ args {verb} {socket}; }}
}}"#
    );
    let dir = launch.home.root();
    let mut file = tempfile::Builder::new().suffix(".kdl").tempfile_in(dir).at("write in", dir)?;
    file.write_all(layout.as_bytes()).at("write in", dir)?;
    Ok(file)
}

/// Shows a worker's pane. Returns the client to run, unless the caller is in that session already.
pub async fn attach(pane: &Pane, env: &Env) -> Result<Option<Command>> {
    if env.get("ZELLIJ_SESSION_NAME") != Some(&pane.server) {
        return super::command("zellij", ["attach", &pane.server], env).map(Some);
    }
    let session = ZellijSession { name: &pane.server, env };
    for tab in 0..session.tabs().await?.len().min(MAX_STEPS) {
        session.go_to_tab(tab).await?;
        if session.focus_in_tab(&format!("terminal_{}", pane.id)).await? {
            return Ok(None);
        }
    }
    Err(Kind::NotFound.error(
        "Zellij did not find the pane",
        "look for a pane with the worker's name, or run `multi-harness screen NAME` to see its \
         contents",
    ))
}
