//! Opens a worker's pane in tmux: a split or a window beside the caller, or a detached session.
//! Focus never moves.

use std::process::Command;

use tmux_interface::{
    AttachSession, ListPanes, NewSession, NewWindow, SelectPane, SelectWindow, SetOption,
    SplitWindow, SwitchClient, TmuxCommand,
};

use super::{MIN_COLUMNS, MIN_ROWS, SupervisorLaunch};
use crate::error::{Kind, Result};
use crate::model::options::Layout;
use crate::model::process::Pane;
use crate::platform::env::Env;
use crate::platform::fs::NULL_DEVICE;

const TAG: &str = "@multi-harness";
const PANE_ID: &str = "#{pane_id}";

/// Returns the socket of the tmux server that `env` is inside.
pub fn socket(env: &Env) -> Option<&str> {
    env.get("TMUX")?.rsplitn(3, ',').nth(2)
}

/// One tmux server, by the flags that reach it.
struct TmuxServer<'a> {
    flags: Vec<&'a str>,
    env: &'a Env,
}

impl TmuxServer<'_> {
    fn args(&self, commands: Vec<TmuxCommand<'_>>) -> Vec<String> {
        // An argument that ends in a semicolon would end its command.
        let escape = |arg: &str| {
            arg.strip_suffix(';').map_or_else(|| arg.to_owned(), |start| format!("{start}\\;"))
        };
        let words = |command: TmuxCommand<'_>| {
            command.to_vec().iter().map(|arg| escape(arg)).collect::<Vec<_>>()
        };
        let chained = commands.into_iter().map(words).collect::<Vec<_>>().join(&";".to_owned());
        ["-u"].iter().chain(&self.flags).map(|flag| (*flag).to_owned()).chain(chained).collect()
    }

    async fn run(&self, commands: Vec<TmuxCommand<'_>>) -> Result<String> {
        super::call("tmux", self.args(commands), self.env).await
    }
}

/// Adds the supervisor's command line to a tmux command, as separate arguments, so that no shell is
/// involved.
fn running<'a>(mut command: TmuxCommand<'a>, launch: &SupervisorLaunch<'_>) -> TmuxCommand<'a> {
    command.push_param("--");
    for arg in launch.argv() {
        command.push_param(arg);
    }
    command
}

/// Opens a pane that runs the supervisor.
pub async fn start(launch: &SupervisorLaunch<'_>) -> Result<()> {
    let server = TmuxServer { flags: Vec::new(), env: launch.env };
    let Some(caller) = launch.env.get("TMUX_PANE").filter(|_| socket(launch.env).is_some()) else {
        // A server with `exit-unattached` would end the worker, and then a private one is needed.
        let private =
            TmuxServer { flags: vec!["-L", "multi-harness", "-f", NULL_DEVICE], env: launch.env };
        return match open_session(&server, launch).await {
            Ok(()) => Ok(()),
            Err(_) => open_session(&private, launch).await,
        };
    };
    let panes = panes_beside(&server, caller).await?;
    let command = match place(&panes, caller, launch.spec.layout) {
        Some(Split { pane, side_by_side }) => {
            let split = SplitWindow::new().detached().print().format(PANE_ID).target_pane(pane);
            if side_by_side { split.horizontal() } else { split.vertical() }.build()
        }
        None => {
            let session = format!("{}:", panes.first().map_or("", |pane| &pane.session));
            let window = NewWindow::new()
                .detached()
                .print()
                .format(PANE_ID)
                .window_name(launch.spec.name.as_str());
            window.target_window(session).build()
        }
    };
    let pane = server.run(vec![running(command, launch)]).await?;
    adopt(&server, &pane, launch).await
}

async fn open_session(server: &TmuxServer<'_>, launch: &SupervisorLaunch<'_>) -> Result<()> {
    let name = launch.session_name();
    let session = NewSession::new().detached().print().format(PANE_ID).width(120).height(40);
    let session = session.session_name(&name).window_name(launch.spec.name.as_str()).build();
    let keep = SetOption::new()
        .target_pane(format!("={name}:"))
        .option("destroy-unattached")
        .value("off")
        .build();
    // This names no option if the server will exit, so the chain fails before a supervisor is
    // started in it.
    let stays = "#{?exit-unattached,exit-unattached is on,exit-unattached}";
    let check = SetOption::new().server().option(stays).value("off").build();
    let pane = server.run(vec![check, running(session, launch), keep]).await?;
    adopt(server, &pane, launch).await
}

/// Sets our options on a new pane. The supervisor waits for its handover, so the pane is still the
/// one that we opened.
async fn adopt(server: &TmuxServer<'_>, pane: &str, launch: &SupervisorLaunch<'_>) -> Result<()> {
    let options =
        [("remain-on-exit", "off"), ("synchronize-panes", "off"), (TAG, launch.spec.name.as_str())];
    let set = |(option, value)| {
        SetOption::new().pane().target_pane(pane).option(option).value(value).build()
    };
    server.run(options.map(set).into()).await.map(drop)
}

/// A pane in the caller's window.
#[derive(Debug)]
struct Neighbour {
    id: String,
    session: String,
    columns: u32,
    rows: u32,
    zoomed: bool,
    is_worker: bool,
}

async fn panes_beside(server: &TmuxServer<'_>, caller: &str) -> Result<Vec<Neighbour>> {
    let format = format!(
        "{PANE_ID} #{{session_id}} #{{pane_width}} #{{pane_height}} #{{window_zoomed_flag}} \
         #{{{TAG}}}"
    );
    let listing = server.run(vec![ListPanes::new().target(caller).format(format).build()]).await?;
    let parse = |line: &str| {
        let mut fields = line.split_whitespace();
        Some(Neighbour {
            id: fields.next()?.into(),
            session: fields.next()?.into(),
            columns: fields.next()?.parse().ok()?,
            rows: fields.next()?.parse().ok()?,
            zoomed: fields.next()? == "1",
            is_worker: fields.next().is_some(),
        })
    };
    let unreadable = || {
        Kind::Launch.error(format!("tmux listed its panes as {listing:?}"), "use tmux 3.2 or newer")
    };
    listing.lines().map(parse).collect::<Option<_>>().ok_or_else(unreadable)
}

/// Which pane gives up half of its room, and how.
#[derive(Debug, PartialEq)]
struct Split<'a> {
    pane: &'a str,
    side_by_side: bool,
}

/// Chooses the pane to split, or `None` for a window of the worker's own. The first worker goes
/// beside the caller, and later ones share its column.
fn place<'a>(panes: &'a [Neighbour], caller: &str, layout: Layout) -> Option<Split<'a>> {
    let caller = panes.iter().find(|pane| pane.id == caller)?;
    let tallest_worker = panes
        .iter()
        .filter(|pane| pane.is_worker && pane.id != caller.id)
        .max_by_key(|pane| pane.rows);
    let (pane, side_by_side) = match tallest_worker {
        Some(worker) => (worker, false),
        None => (caller, caller.columns > 2 * MIN_COLUMNS),
    };
    let (columns, rows) = if side_by_side {
        ((pane.columns - 1) / 2, pane.rows)
    } else {
        (pane.columns, pane.rows.saturating_sub(1) / 2)
    };
    let fits = columns >= MIN_COLUMNS && rows >= MIN_ROWS && !caller.zoomed;
    (layout == Layout::Split || layout == Layout::Auto && fits)
        .then_some(Split { pane: &pane.id, side_by_side })
}

/// Shows a worker's pane. Returns the client to run, unless the caller is in that server already.
pub async fn attach(pane: &Pane, env: &Env) -> Result<Option<Command>> {
    let server = TmuxServer { flags: vec!["-S", &pane.server], env };
    let id = pane.id.as_str();
    server
        .run(vec![
            SelectWindow::new().target_window(id).build(),
            SelectPane::new().target_pane(id).build(),
        ])
        .await?;
    if socket(env) == Some(&pane.server) {
        return server
            .run(vec![SwitchClient::new().target_session(id).build()])
            .await
            .map(|_| None);
    }
    let mut client = super::command(
        "tmux",
        server.args(vec![AttachSession::new().target_session(id).build()]),
        env,
    )?;
    client.env_remove("TMUX");
    Ok(Some(client))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pane(id: &str, columns: u32, rows: u32) -> Neighbour {
        Neighbour {
            id: id.into(),
            session: "$0".into(),
            columns,
            rows,
            zoomed: false,
            is_worker: id != "%0",
        }
    }

    #[test]
    fn a_split_is_chosen_only_while_every_pane_stays_usable() {
        let auto = |panes| place(panes, "%0", Layout::Auto);
        let wide = [pane("%0", 200, 50)];
        let small = [pane("%0", 80, 24)];
        let one_worker = [pane("%0", 100, 50), pane("%1", 99, 50)];
        let crowded = [pane("%0", 100, 50), pane("%1", 99, 24)];
        let zoomed = [Neighbour { zoomed: true, ..pane("%0", 200, 50) }];
        assert_eq!(auto(&wide), Some(Split { pane: "%0", side_by_side: true }));
        assert_eq!(auto(&one_worker), Some(Split { pane: "%1", side_by_side: false }));
        assert_eq!([auto(&small), auto(&crowded), auto(&zoomed)], [None, None, None]);
        assert_eq!(
            place(&small, "%0", Layout::Split),
            Some(Split { pane: "%0", side_by_side: false })
        );
        assert_eq!(place(&wide, "%0", Layout::Window), None);
    }
}
