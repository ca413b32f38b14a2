use std::io::{IsTerminal, Read, stdin};

use super::flags::{BatchFlags, EveryHost, ReaderFlags};
use super::output::{Exit, table};
use super::progress::{ProgressLines, StoryLines};
use super::{Shell, foreground};
use crate::backlog::tickets::{RunTickets, TicketSelection};
use crate::error::{ErrorContext as _, Kind, Result};
use crate::plans::batch::Hold;
use crate::plans::verbs::start::StartOptions;
use crate::platform::process;
use crate::platform::signals::Terminations;
use crate::requests::finish::FinishTicket;
use crate::settings::file;
use crate::store::files;
use crate::text;
use crate::tickets::bootstrap::Bootstrap;
use crate::tickets::issues::ImportIssues;
use crate::tickets::map::{MapUpdate, WriteMap};
use crate::tickets::requests::{ListTickets, TicketList};
use crate::tickets::ticket::{self, NewTicket, Priority, TicketId};
use crate::workers::Request;

/// Keep a backlog in the repository, and take a ticket from discussion to a merged branch
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness ticket run T-012 -H claude")]
pub struct TicketArgs {
    #[command(subcommand)]
    verb: TicketCommand,
}

/// What to do with the board.
#[derive(clap::Subcommand)]
enum TicketCommand {
    /// Write a ticket into the backlog; its body comes from stdin, or from $EDITOR
    #[command(after_help = "Example:\n  multi-harness ticket new \"Retry failed uploads\" \
                            --priority high")]
    New {
        /// What is to be done, in a few words
        #[arg(required_unless_present_any = ["issue", "label"], conflicts_with_all = ["issue", "label"])]
        title: Option<String>,
        /// Write it from this issue on the forge; repeat it for more
        #[arg(long, value_name = "N")]
        issue: Vec<u64>,
        /// Write one from each open issue that has this label
        #[arg(long, value_name = "L")]
        label: Option<String>,
        /// LOW, NORMAL, HIGH or IMMEDIATE
        #[arg(long, value_name = "P", default_value = "NORMAL")]
        priority: Priority,
    },
    /// List the tickets, starting with the one that would run next
    #[command(after_help = "Example:\n  multi-harness ticket list")]
    List,
    /// Discuss, plan, execute and verify tickets; give the same command again to resume them
    #[command(after_help = "Example:\n  multi-harness ticket run --all --jobs 4 --merge")]
    #[command(mut_arg("host", EveryHost::allow_repeats))]
    Run {
        /// The tickets [default: the next]
        #[arg(value_name = "ID")]
        ids: Vec<TicketId>,
        /// Take every ticket that has something left to do
        #[arg(long, conflicts_with = "ids")]
        all: bool,
        /// Approve each ticket's plan without reading it; for a person only
        #[arg(long)]
        yes: bool,
        #[command(flatten)]
        flags: Box<BatchFlags>,
    },
    /// Merge a ticket that is in review, print a pull request's description, and refresh the map
    #[command(after_help = "Example:\n  multi-harness ticket done T-012")]
    Done {
        /// The ticket
        id: TicketId,
    },
    /// Write pages that describe the codebase to workers, or refresh those that are stale
    #[command(after_help = "Example:\n  multi-harness ticket map -H codex")]
    Map(ReaderFlags),
    /// Turn an idea, or the code that is there, into a vision, requirements, a roadmap and a
    /// backlog
    #[command(after_help = "Example:\n  multi-harness ticket bootstrap -H claude \"A tool that \
                            mirrors my photos.\"")]
    Bootstrap {
        /// The idea, or `-` for stdin [default: infer it from the code]
        #[arg(value_name = "TEXT")]
        idea: Option<String>,
        #[command(flatten)]
        flags: ReaderFlags,
    },
}

impl TicketArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        match self.verb {
            TicketCommand::New { title: None, issue, label, priority } => {
                for ticket in cx.call(ImportIssues { numbers: issue, label, priority }).await? {
                    cx.out.say(&format!("wrote {}", ticket.path.join(ticket::FILE).display()));
                    cx.out.show(&ticket, &ticket.id.to_string())?;
                }
                Ok(Exit::Done)
            }
            TicketCommand::New { title: Some(title), priority, .. } => {
                // Before anyone types a body in vain.
                cx.call(ListTickets {}).await?;
                let ticket = cx
                    .call(NewTicket { title, priority, body: body(cx)?, ..NewTicket::default() })
                    .await?;
                cx.out.say(&format!("wrote {}", ticket.path.join(ticket::FILE).display()));
                cx.out.show(&ticket, &ticket.id.to_string())
            }
            TicketCommand::List => list(cx, &cx.call(ListTickets {}).await?),
            TicketCommand::Run { ids, all, yes, flags } => {
                let detaches = flags.each.detach;
                let which = match (all, ids.is_empty()) {
                    (true, _) => TicketSelection::All,
                    (false, true) => TicketSelection::Next,
                    (false, false) => TicketSelection::Named(ids),
                };
                let request = RunTickets { which, asked: flags.asked(&cx.caller)?, approves: yes };
                if detaches || cx.out.json || cx.caller.is_agent() || !stdin().is_terminal() {
                    return foreground::attend(cx, cx.call(request), detaches).await;
                }
                // With `--yes`, an answer needs no approval after it, so nobody waits for a job.
                let hold = (!yes).then(|| Hold::new(&cx.caller.home)).transpose()?;
                let asked = StartOptions { hold: hold.as_ref().map(Hold::path), ..request.asked };
                foreground::converse(cx, cx.call(RunTickets { asked, ..request }), yes, hold).await
            }
            TicketCommand::Done { id } => {
                let finished = with_progress(cx, FinishTicket { id }).await?;
                finished.map.iter().for_each(|map| cx.out.say(&map_words(map)));
                cx.out.show(&finished, &finished.description)
            }
            TicketCommand::Map(flags) => {
                let mapped = with_progress(cx, WriteMap(flags.readers())).await?;
                cx.out.done(&mapped, &map_words(&mapped))
            }
            TicketCommand::Bootstrap { idea, flags } => {
                let idea = if idea.as_deref() == Some("-") { Some(read_stdin()?) } else { idea };
                let made = with_progress(cx, Bootstrap { idea, readers: flags.readers() }).await?;
                let paths =
                    made.documents.iter().chain(made.tickets.iter().map(|ticket| &ticket.path));
                cx.out.show(
                    &made,
                    &paths.map(|path| format!("{}\n", path.display())).collect::<String>(),
                )
            }
        }
    }
}

async fn with_progress<R: Request>(cx: &Shell, request: R) -> Result<R::Reply> {
    let mut terminations = Terminations::catch().doing("handle signals")?;
    let (story, progress) = (StoryLines::new(cx.out), ProgressLines::new(cx.out, true));
    let show = |update| story.show(&update).and_then(|()| progress.show(update));
    cx.call_with(request, show, async { _ = terminations.next().await }).await
}

fn read_stdin() -> Result<String> {
    let mut text = String::new();
    stdin()
        .take(crate::workers::send::MAX_PROMPT_BYTES as u64 + 1)
        .read_to_string(&mut text)
        .doing("read stdin")?;
    if text.trim().is_empty() {
        Ok(text)
    } else {
        crate::workers::send::check_prompt(&text).map(|()| text)
    }
}

/// With no editor set, it is the headings alone.
fn body(cx: &Shell) -> Result<String> {
    if !stdin().is_terminal() {
        return read_stdin();
    }
    let Some(editor) = cx.caller.env.get("VISUAL").or(cx.caller.env.get("EDITOR")) else {
        return Ok(String::new());
    };
    files::create_dir(cx.caller.home.root())?;
    let path = cx.caller.home.root().join(format!("ticket-{}.md", std::process::id()));
    files::write(&path, ticket::TEMPLATE)?;
    // As git reads it: the variable is a command line, which may have options.
    let status = process::shell(&format!("{editor} \"$TICKET\""))
        .env("TICKET", &path)
        .status()
        .doing("start the editor")?;
    if !status.success() {
        return Err(Kind::Io.error(
            format!("the editor ended with {status}"),
            format!("what it saved is in {}", path.display()),
        ));
    }
    let body = file::read_required(&path)?;
    std::fs::remove_file(&path).at("remove", &path).map(|()| body)
}

fn list(cx: &Shell, listed: &TicketList) -> Result<Exit> {
    let row = |ticket: &ticket::Ticket| {
        [
            ticket.id.to_string(),
            ticket.status.to_string(),
            ticket.priority.to_string(),
            ticket.heading(),
        ]
    };
    let rows = [["ID", "STATUS", "PRIORITY", "TITLE"].map(String::from)]
        .into_iter()
        .chain(listed.tickets.iter().map(row));
    if cx.out.json {
        cx.out.json_line(listed)?;
    } else if listed.tickets.is_empty() {
        let board = listed.board.display();
        cx.out.say(&format!(
            "There are no tickets in {board}. `multi-harness ticket new` writes one."
        ));
    } else {
        cx.out.line(&table(rows))?;
    }
    if !cx.out.json && !listed.unimplemented.is_empty() {
        let rows = listed.unimplemented.iter().map(|(id, words)| [id.clone(), words.clone()]);
        cx.out.line(&format!("\nNo ticket implements:\n{}", table(rows)))?;
    }
    listed.errors.iter().for_each(|error| cx.out.say(&format!("error: {error}")));
    Ok(Exit::Done)
}

fn map_words(MapUpdate { path, written, current }: &MapUpdate) -> String {
    format!(
        "{}: wrote {}, and left {} as current",
        path.display(),
        text::count(written.len(), "page"),
        current.len()
    )
}
