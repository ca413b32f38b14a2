//! The tool's calls that are about a plan or a ticket.

use super::notice;
use super::schema::ToolArgs;
use super::tool::{ToolOutput, required};
use crate::backlog::tickets::{RunTickets, TicketSelection};
use crate::error::Result;
use crate::model::ids::Target;
use crate::plans::report::RunReport;
use crate::plans::verbs::start::StartOptions;
use crate::requests::plans::{Resume, StartDraft, StartPlans};
use crate::text;
use crate::tickets::requests::ListTickets;
use crate::tickets::ticket::NewTicket;
use crate::workers::{Context, Request};

const MAX_BOARD: usize = 12_000;

/// Says that one run has started.
pub fn started(run: &RunReport) -> ToolOutput {
    let words = format!(
        "Plan {} is going, on the branch {}. You get one notice, when it ends or needs someone.",
        run.plan, run.branch
    );
    ToolOutput { dispatched: true, ..words.into() }
}

/// Says what a call has started, which may be many runs or none.
fn all_started(runs: &[RunReport]) -> ToolOutput {
    match runs {
        [] => "Nothing is left to run.".to_owned().into(),
        [only] => started(only),
        _ => {
            let names = text::some(&Vec::from_iter(runs.iter().map(|run| run.plan.to_string())));
            let words = format!(
                "{names} are queued. You get one notice when they have ended, and one for each \
                 question."
            );
            ToolOutput { dispatched: true, ..words.into() }
        }
    }
}

fn asked(args: &ToolArgs) -> StartOptions {
    StartOptions {
        hold: None,
        harness: args.harness,
        wanted: args.wanted.clone(),
        options: args.plan.clone(),
        jobs: args.jobs,
        hosts: Vec::new(),
    }
}

/// Carries out the action `plan`: runs plan files, or has a plan drafted.
pub async fn start(cx: &Context<'_>, args: &ToolArgs) -> Result<ToolOutput> {
    let asked = asked(args);
    let name = || {
        required(
            args.subject(),
            "file",
            "the plan's path; or set name and task to have one drafted",
        )
    };
    match (&args.files[..], &args.task) {
        ([], Some(request)) => Ok(started(
            &StartDraft { name: name()?.parse()?, request: request.clone(), asked }.run(cx).await?,
        )),
        ([], None) => resume(cx, name()?.parse()?, asked).await,
        (files, _) => {
            let name = args.subject().map(str::parse).transpose()?;
            Ok(all_started(
                &StartPlans { files: files.into(), name, asked, redo: None }.run(cx).await?,
            ))
        }
    }
}

/// Resumes a run. One that waits for approval is put to the user instead.
async fn resume(cx: &Context<'_>, run: Target, asked: StartOptions) -> Result<ToolOutput> {
    let (run, proposal) = Resume { run, asked }.run(cx).await?;
    if proposal.is_none() {
        return Ok(started(&run));
    }
    let command = run.hint.as_deref().unwrap_or_default();
    let words = format!(
        "It is not approved, and nothing has started. Only the user can do that, with `{command}` \
         in a terminal."
    );
    Ok(ToolOutput { given: vec![run.key()], proposal, ..words.into() })
}

/// Carries out the action `ticket`: writes a ticket, or runs some.
pub async fn ticket(cx: &Context<'_>, args: &ToolArgs) -> Result<ToolOutput> {
    if let Some(text) = &args.task {
        let (title, body) = text.trim().split_once('\n').unwrap_or((text, ""));
        let title = title.trim_start_matches(['#', ' ']).into();
        let ticket = NewTicket { title, body: body.into(), ..NewTicket::default() }.run(cx).await?;
        return Ok(format!("Wrote {} in {}.", ticket.id, ticket.path.display()).into());
    }
    if let Some(named) = args.subject() {
        let ids = named.split([',', ' ']).filter(|id| !id.is_empty()).map(str::parse);
        let which = if named == "all" {
            TicketSelection::All
        } else {
            TicketSelection::Named(ids.collect::<Result<_>>()?)
        };
        return Ok(all_started(
            &RunTickets { which, asked: asked(args), approves: false }.run(cx).await?,
        ));
    }
    let listed = ListTickets {}.run(cx).await?;
    let tickets = listed.tickets.iter().map(|ticket| {
        format!("{} {} {} {}", ticket.id, ticket.status, ticket.priority, ticket.heading())
    });
    let unimplemented = listed
        .unimplemented
        .iter()
        .map(|(id, words)| format!("No ticket implements {id}: {words}"));
    let lines: Vec<_> =
        listed.errors.iter().map(ToString::to_string).chain(unimplemented).chain(tickets).collect();
    Ok(if lines.is_empty() {
        "There are no tickets.".into()
    } else {
        notice::quote(&text::head(&lines.join("\n"), MAX_BOARD))
    }
    .into())
}
