//! The commands, a file for each verb. Each turns its arguments into a request, and prints the
//! reply.

mod amend;
mod approve;
mod attach;
mod attest;
mod close;
mod completions;
mod confined;
mod dates;
mod diff;
mod doctor;
mod elsewhere;
mod events;
mod flags;
mod foreground;
mod handoff;
mod help;
mod history;
mod init;
mod install;
mod internal;
mod interrupt;
mod keys;
mod lead;
mod logs;
mod merge;
mod output;
mod pager;
mod plan;
mod pr;
mod progress;
mod prune;
#[cfg(test)]
mod reference;
mod report;
mod result;
mod results;
mod rm;
mod roles;
mod run;
mod runs;
mod screen;
mod send;
mod shell;
mod shim;
mod spawn;
mod status;
mod steer;
mod stop;
mod task_text;
mod ticket;
mod top;
mod trust;
mod wait;
mod why;

use clap::{CommandFactory, Parser, Subcommand};

use self::internal::Internal;
use self::output::{Exit, Output};
use self::shell::Shell;
use crate::error::{ErrorContext as _, Kind, Result};
use crate::model::ids::Name;
use crate::parent::mcp;
use crate::platform::env::Env;
use crate::settings::Settings;
use crate::workers::caller::Caller;
use crate::workers::hosts::client::revive_links;

/// Hand a task or a whole plan to pi, codex, claude, opencode or another agent, and get one true
/// outcome.
#[derive(Parser)]
#[command(name = "multi-harness", version, max_term_width = 110)]
#[command(after_help = "Example:\n  multi-harness run -H codex,pi \"Is this design sound?\"")]
struct Cli {
    /// Print JSON on stdout
    #[arg(long, global = true, help_heading = "For every command")]
    json: bool,
    /// The session that owns the workers; also MULTI_HARNESS_SESSION [default: the calling agent's,
    /// else "default"]
    #[arg(long, global = true, value_name = "ID", help_heading = "For every command")]
    session: Option<Name>,
    #[command(subcommand)]
    command: Command,
}

/// The verbs. Only the one that is named is built, since building all would double the time that a
/// `send` takes.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    Run(run::RunArgs),
    Spawn(spawn::SpawnArgs),
    Send(send::SendArgs),
    Wait(wait::WaitArgs),
    Result(result::ResultArgs),
    Status(status::StatusArgs),
    Stop(stop::StopArgs),
    Close(close::CloseArgs),
    Interrupt(interrupt::InterruptArgs),
    Steer(steer::SteerArgs),
    Attach(attach::AttachArgs),
    Screen(screen::ScreenArgs),
    Keys(keys::KeysArgs),
    Logs(logs::LogsArgs),
    Events(events::EventsArgs),
    Rm(rm::RmArgs),
    Prune(prune::PruneArgs),
    Diff(diff::DiffArgs),
    Merge(merge::MergeArgs),
    Pr(pr::PrArgs),
    Amend(amend::AmendArgs),
    Plan(plan::PlanArgs),
    Approve(approve::ApproveArgs),
    Ticket(ticket::TicketArgs),
    Lead(lead::LeadArgs),
    Install(install::InstallArgs),
    Uninstall(install::UninstallArgs),
    /// Serve the multi_harness tool over MCP on stdio
    #[command(after_help = "Example:\n  {\"command\": \"multi-harness\", \"args\": [\"mcp\"]}")]
    Mcp,
    Init(init::InitArgs),
    Roles(roles::RolesArgs),
    Trust(trust::TrustArgs),
    Why(why::WhyArgs),
    Report(report::ReportArgs),
    Attest(attest::AttestArgs),
    Handoff(handoff::HandoffArgs),
    Top(top::TopArgs),
    Doctor(doctor::DoctorArgs),
    Completions(completions::CompletionsArgs),
    #[command(flatten)]
    Internal(Internal),
}

pub fn main() -> u8 {
    if let Some(exit) = shim::run_if_named().or_else(confined::enter_if_asked) {
        return exit.code();
    }
    Settings::add_agents(&Env::current());
    clap_complete::CompleteEnv::with_factory(Cli::command).var(completions::VARIABLE).complete();
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => return usage(&error),
    };
    if let Command::Internal(
        Internal::Supervise { .. }
        | Internal::RunPlan { .. }
        | Internal::Connect { .. }
        | Internal::WatchForge { .. },
    ) = cli.command
    {
        crate::platform::process::close_inherited_descriptors();
    }
    let out = Output { json: cli.json };
    let start = || {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .thread_stack_size(16 << 20)
            .build()
            .doing("start")?;
        let exit = tokio::task::LocalSet::new().block_on(&runtime, dispatch(cli));
        runtime.shutdown_background();
        exit
    };
    start().unwrap_or_else(|error| out.error(&error)).code()
}

fn usage(error: &clap::Error) -> u8 {
    let json = std::env::args_os().take_while(|arg| arg != "--").any(|arg| arg == "--json");
    // The settings may name that harness, and be unreadable.
    if error.to_string().contains("is not a harness")
        && let Err(mistake) = Settings::load(&Env::current())
    {
        return Output { json }.error(&mistake).code();
    }
    if error.use_stderr() && json {
        let rendered = error.render().to_string();
        let cause = rendered.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        return Output { json: true }.error(&Kind::Usage.error(cause, "see --help")).code();
    }
    let grouped = help::grouped().try_get_matches().err().map(help::without_hidden_suggestions);
    drop(grouped.as_ref().unwrap_or(error).print());
    error.exit_code() as u8
}

async fn dispatch(Cli { json, session, command }: Cli) -> Result<Exit> {
    if let Some(exit) = confined::delegate_if_confined().await? {
        return Ok(exit);
    }
    if let Command::Internal(internal) = command {
        return internal.run(session).await;
    }
    let shell = Shell::new(Caller::at_shell(session)?, Output { json });
    if !matches!(command, Command::Completions(_) | Command::Mcp) {
        revive_links(&shell.caller).await;
        crate::plans::pull::watcher::revive(&shell.caller);
    }
    let exit = run(command, &shell).await?;
    Ok(shell.finish(exit))
}

async fn run(command: Command, cx: &Shell) -> Result<Exit> {
    match command {
        Command::Run(command) => command.run(cx).await,
        Command::Spawn(command) => command.run(cx).await,
        Command::Send(command) => command.run(cx).await,
        Command::Wait(command) => command.run(cx).await,
        Command::Result(command) => command.run(cx).await,
        Command::Status(command) => command.run(cx).await,
        Command::Stop(command) => command.run(cx).await,
        Command::Close(command) => command.run(cx).await,
        Command::Interrupt(command) => command.run(cx).await,
        Command::Steer(command) => command.run(cx).await,
        Command::Attach(command) => command.run(cx).await,
        Command::Screen(command) => command.run(cx).await,
        Command::Keys(command) => command.run(cx).await,
        Command::Logs(command) => command.run(cx).await,
        Command::Events(command) => command.run(cx).await,
        Command::Rm(command) => command.run(cx).await,
        Command::Prune(command) => command.run(cx).await,
        Command::Diff(command) => command.run(cx).await,
        Command::Merge(command) => command.run(cx).await,
        Command::Pr(command) => command.run(cx).await,
        Command::Amend(command) => command.run(cx).await,
        Command::Plan(command) => command.run(cx).await,
        Command::Approve(command) => command.run(cx).await,
        Command::Ticket(command) => command.run(cx).await,
        Command::Lead(command) => command.run(cx).await,
        Command::Install(command) => command.run(cx, true).await,
        Command::Uninstall(command) => command.run(cx).await,
        Command::Mcp => mcp::serve(cx.caller.through_tool()?).await.map(|()| Exit::Done),
        Command::Init(command) => command.run(cx).await,
        Command::Roles(command) => command.run(cx).await,
        Command::Trust(command) => command.run(cx).await,
        Command::Why(command) => command.run(cx).await,
        Command::Report(command) => command.run(cx).await,
        Command::Attest(command) => command.run(cx).await,
        Command::Handoff(command) => command.run(cx).await,
        Command::Top(command) => command.run(cx).await,
        Command::Doctor(command) => command.run(cx).await,
        Command::Completions(command) => command.run(cx),
        Command::Internal(command) => command.run(None).await,
    }
}
