//! Shows how a run stands.

use std::collections::BTreeMap;

use super::Shell;
use super::output::{Exit, cost, millis, table, terminal_width, wrap};
use super::results::attention_words;
use crate::error::Result;
use crate::model::brief;
use crate::model::outcome::{Failure, FailureKind, Outcome};
use crate::plans::report::{RunReport, StepReport, StepState};
use crate::plans::run::event::ReviewVerdict;
use crate::requests::wait::MarkRead;
use crate::text;

pub fn print_all(cx: &Shell, reports: Vec<Result<RunReport>>) -> Exit {
    // Many runs that are stopped before their turn have one reason, which is said once.
    let mut unstarted = BTreeMap::<(String, &str), Vec<String>>::new();
    let is_one_of_many = reports.len() > 1 && !cx.out.json;
    let exit = cx.out.worst(reports.into_iter().map(|report| match report? {
        report if is_one_of_many && report.was_waiting => {
            let reason = report.summary.clone().or(report.error.clone().map(|error| error.message));
            let next = match report.error.as_ref().map(|error| error.kind) {
                Some(FailureKind::Budget) => {
                    "run the command again with a higher `--max-total-usd`"
                }
                _ => "run the same command again",
            };
            unstarted
                .entry((reason.unwrap_or(report.state()), next))
                .or_default()
                .push(report.plan.to_string());
            Ok(hand_over(cx, &report))
        }
        report => print(cx, &report),
    }));
    for ((reason, next), names) in unstarted {
        cx.out.say(&format!("{} did not start: {reason}\nnext: {next}", text::some(&names)));
    }
    exit
}

/// It counts as read once it has been printed.
pub fn print(cx: &Shell, report: &RunReport) -> Result<Exit> {
    cx.out.show(report, &account(report))?;
    if !cx.out.json {
        remarks(report).iter().for_each(|remark| cx.out.say(remark));
    }
    Ok(hand_over(cx, report))
}

/// Marks a run's ending as read, and returns its exit code.
fn hand_over(cx: &Shell, report: &RunReport) -> Exit {
    if report.has_ended()
        && let Err(error) = (MarkRead { task: report.key() }).apply(&cx.caller)
    {
        cx.out.say(&format!("note: it stays unread: {}", error.message));
    }
    match report.outcome {
        Some(Outcome::Completed) => Exit::Done,
        Some(_) => Exit::NotCompleted,
        None => Exit::StillOpen,
    }
}

/// What was done, and what the review found.
pub fn account(report: &RunReport) -> String {
    let place = if report.merged {
        format!(", merged into {}", report.target.as_deref().unwrap_or("a detached HEAD"))
    } else {
        let waits = if report.awaits_merge { ", not merged" } else { "" };
        report
            .worktree
            .as_ref()
            .map(|_| format!(" on {}{waits}", report.branch))
            .unwrap_or_default()
    };
    let took = format!(
        "{}, cost {}{}",
        millis(Some(report.duration_ms)),
        cost(&report.usage),
        report.unknown_cost()
    );
    let row = |step: &StepReport| {
        let was_tried = !step.tasks.is_empty();
        [
            step.number.to_string(),
            step.state.to_string(),
            step.commit.as_ref().map(|commit| format!("{commit:.10}")).unwrap_or_default(),
            millis(was_tried.then_some(step.duration_ms)),
            step.usage.cost_usd.map(|_| cost(&step.usage)).unwrap_or_default(),
            step.title.clone(),
        ]
    };
    let review = report.review.as_ref().map(|review| {
        let verdict =
            if review.verdict == ReviewVerdict::Approve { "approves" } else { "wants changes" };
        format!("The review by {} {verdict}.\n{}", review.harness, review.listed())
    });
    let draft =
        report.draft.as_ref().filter(|_| report.steps.iter().all(|step| step.tasks.is_empty()));
    let draft = draft.map(|draft| {
        format!(
            "The drafter recommends {}: {}",
            draft["recommendation"].as_str().unwrap_or_default(),
            draft["smallest_slice"].as_str().unwrap_or_default()
        )
    });
    let headline = format!("{} {}: {}{place}; {took}", report.plan, report.state(), report.count());
    let parts = [
        Some(terminal_width().map(|width| wrap(&headline, width, "", "")).unwrap_or(headline)),
        Some(text::indented(&table(report.steps.iter().map(row)))),
        draft,
        review,
        report.pull_request.as_ref().map(ToString::to_string),
        report.summary.clone().filter(|_| is_reply(report)),
    ];
    parts
        .iter()
        .flatten()
        .map(|part| part.trim_end())
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n")
}

/// Returns whether its summary is a worker's reply to words that were sent to the finished work.
fn is_reply(report: &RunReport) -> bool {
    report.outcome == Some(Outcome::Completed)
        && report.steps.iter().any(|step| step.commit.is_some())
}

/// Says why the run stands as it does, its worker's own words first, and what comes next.
pub fn remarks(report: &RunReport) -> Vec<String> {
    let name = &report.plan;
    let is_blocked = report.steps.iter().any(|step| step.state == StepState::Blocked);
    let words =
        report.summary.as_ref().filter(|_| !is_reply(report)).map(|words| match report.outcome {
            Some(Outcome::NeedsInput) if is_blocked => {
                format!("{name} is blocked. Its worker says: {words}")
            }
            Some(Outcome::NeedsInput) => format!("{name} asks: {words}"),
            Some(Outcome::Rejected) => format!("{name}: its worker says: {words}"),
            _ => format!("{name}: {words}"),
        });
    let cause = match (&report.error, &report.attention) {
        (Some(Failure { kind, resets_at, message, .. }), _) => Some(format!(
            "{name} {} ({kind}{}): {message}",
            report.state(),
            brief::until(*resets_at)
        )),
        _ if report.summary.is_some() => None,
        (_, Some(_)) if report.has_ended() => {
            report.file.as_ref().map(|file| format!("{name} has its plan in {}", file.display()))
        }
        (_, Some(attention)) if !report.waits_for.is_empty() => {
            Some(format!("{name} {}. It starts by itself once that work is in", attention.message))
        }
        (_, Some(attention)) => Some(attention_words(name.as_str(), name, attention)),
        _ => report.activity.as_ref().map(|activity| format!("{name} is still going: {activity}")),
    };
    let concerns = report.concerns.iter().map(ToString::to_string);
    let concerns =
        concerns.filter(|concern| words.as_ref().is_none_or(|words| !words.contains(concern)));
    let concerns = Vec::from_iter(concerns.map(|concern| format!("concern: {concern}")));
    let for_person = report.for_person.iter().map(|line| format!("needs you: {line}"));
    let notes = report.notes().into_iter().map(|note| format!("note: {note}"));
    let next = report.hint.as_ref().map(|command| format!("next: {command}"));
    words
        .into_iter()
        .chain(cause)
        .chain(concerns)
        .chain(for_person)
        .chain(notes)
        .chain(next)
        .collect()
}

/// For `plan show`.
pub fn preview(report: &RunReport) -> String {
    let mut lines =
        vec![format!("{}: {} done, on the branch {}", report.plan, report.count(), report.branch)];
    lines.extend(report.format.map(|format| format!("Format: {format}")));
    let reviewer = report.reviewer.as_deref().unwrap_or("none");
    lines.extend(
        report.harness.as_ref().map(|harness| format!("Harness: {harness}\nReview: {reviewer}")),
    );
    let labelled =
        |label: &str, command: &String| format!("{label}: {}", text::line(command, usize::MAX));
    lines.extend(report.setup.iter().map(|setup| labelled("Set-up", setup)));
    lines.extend(report.checks.iter().map(|check| labelled("Check for every step", check)));
    lines.extend(report.teardown.iter().map(|teardown| labelled("Teardown", teardown)));
    lines.extend(report.parallel_checks.then(|| "Its checks run beside others.".into()));
    let width = report.steps.len().to_string().len();
    for step in &report.steps {
        lines.push(format!(
            "  {:>width$}  {:<9}  {}",
            step.number,
            step.state.to_string(),
            step.title
        ));
        let lifted = step.lifts_checks.then(|| "none of the plan's".to_owned());
        lines.extend(
            lifted
                .iter()
                .chain(&step.checks)
                .map(|check| format!("  {:width$}  {:9}  Check: {check}", "", "")),
        );
    }
    let skipped = report.steps.iter().filter(|step| step.state == StepState::Skipped).count();
    if report.steps_done() + skipped == report.steps.len() {
        lines.push("Every step is done already.".into());
    } else if report.checks.is_empty() && report.steps.iter().all(|step| step.checks.is_empty()) {
        lines.push("It has no check. `--check` adds one.".into());
    }
    lines.join("\n")
}
