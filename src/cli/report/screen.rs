//! An account in words: all that needs the person, and one screen of the rest.

use std::time::SystemTime;

use crate::cli::output::{millis, table};
use crate::model::outcome::Outcome;
use crate::record::account::Account;
use crate::record::needs::Need;
use crate::record::tally::Tally;
use crate::record::tasks::TaskAccount;
use crate::text;

/// The rows that all lists share, and those of each kind of cost.
const LIST_ROWS: usize = 16;
const COST_ROWS: usize = 3;
const CELL: usize = 56;
const WIDTH: usize = 80;
/// A check's output can be far longer, and `result` has it.
const MAX_REASON: usize = 1000;

/// A heading over its rows, of which the first matter most.
struct List {
    title: &'static str,
    rows: Vec<[String; 3]>,
}

pub fn words(account: &Account) -> String {
    let lists = lists(account);
    let mut parts = Vec::from_iter([headline(account)].into_iter().chain(needs(account)));
    let length_at = |most: usize| lists.iter().map(|list| list.rows.len().min(most)).sum::<usize>();
    let most = (1..=LIST_ROWS).rev().find(|most| length_at(*most) <= LIST_ROWS).unwrap_or(1);
    for List { title, rows } in lists.iter().filter(|list| !list.rows.is_empty()) {
        let of_all =
            if rows.len() > most { format!(" ({most} of {})", rows.len()) } else { String::new() };
        let rows = table(rows.iter().take(most).cloned());
        parts.push(format!("{title}{of_all}\n  {}", rows.replace('\n', "\n  ")));
    }
    if !account.tasks.is_empty() {
        parts.push(costs(account));
    }
    parts.join("\n\n")
}

fn headline(account: &Account) -> String {
    let Account { title, total, .. } = account;
    let Some((from, to)) = account.from.zip(account.to) else {
        return format!("No task is recorded for {title}.");
    };
    let minute = |time: SystemTime| {
        humantime::format_rfc3339_seconds(time).to_string()[..16].replace('T', " ")
    };
    let counts = [
        (total.completed, "completed"),
        (total.tasks - total.completed - total.failed - total.open, "asked a question"),
        (total.failed, "failed"),
        (total.open, "open"),
    ];
    let counts: Vec<_> = counts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(n, what)| format!("{n} {what}"))
        .collect();
    let mut words = format!("Report of {title}, {} to {} UTC\n", minute(from), minute(to));
    words += &format!("{}: {}.", text::count(total.tasks, "task"), counts.join(", "));
    if total.checks > 0 {
        words += &format!(
            " {} of {} passed.",
            total.checks - total.checks_failed,
            text::count(total.checks, "check")
        );
    }
    if account.needs.is_empty() { words + " Nothing needs you." } else { words }
}

/// Lists all that needs the person, each with its reason and its command.
fn needs(account: &Account) -> Option<String> {
    let need = |Need { subject, reason, command, .. }: &Need| {
        let words = text::line(&format!("{subject} {reason}"), MAX_REASON);
        let wrapping = textwrap::Options::new(WIDTH)
            .initial_indent("  ")
            .subsequent_indent("    ")
            .break_words(false);
        format!("\n{}\n    {command}", textwrap::fill(&words, wrapping))
    };
    (!account.needs.is_empty())
        .then(|| format!("Needs you{}", account.needs.iter().map(need).collect::<String>()))
}

fn lists(account: &Account) -> [List; 5] {
    let cell = |words: &str| text::line(words, CELL);
    let tasks = |is_wanted: fn(&TaskAccount) -> bool, remark: fn(&TaskAccount) -> String| {
        let wanted = account.tasks.iter().rev().filter(move |task| is_wanted(task));
        wanted.map(move |task| {
            [task.task.clone(), remark(task), cell(&task.trouble().unwrap_or_else(|| gist(task)))]
        })
    };
    let plans = account
        .plans
        .iter()
        .map(|plan| [plan.name.clone(), plan.report.state(), cell(&plan.report.progress())]);
    let merges = account.merges.iter().rev();
    let merges = merges
        .map(|merge| [merge.name.clone(), "merged".into(), format!("as {:.10}", merge.commit)]);
    let completed =
        tasks(|task| task.outcome == Some(Outcome::Completed) && task.plan.is_none(), work_done);
    let refusals = account.refusals.iter().rev().map(|refusal| {
        let worker = refusal.worker.as_ref().map(ToString::to_string).unwrap_or_default();
        [worker, refusal.rule.clone(), cell(&refusal.subject)]
    });
    [
        List { title: "Plans", rows: plans.collect() },
        List {
            title: "Still open",
            rows: tasks(|task| task.outcome.is_none(), TaskAccount::standing).collect(),
        },
        List { title: "Done", rows: merges.chain(completed).collect() },
        List {
            title: "Failed",
            rows: tasks(TaskAccount::has_failed, TaskAccount::standing).collect(),
        },
        List { title: "Refused", rows: refusals.collect() },
    ]
}

fn gist(task: &TaskAccount) -> String {
    task.summary.clone().unwrap_or_else(|| task.prompt.clone())
}

fn work_done(task: &TaskAccount) -> String {
    let changes =
        task.verification.as_ref().filter(|found| !found.changed.is_empty()).map(|found| {
            format!(
                ", {} +{} -{}",
                text::count(found.changed.len(), "file"),
                found.lines_added,
                found.lines_removed
            )
        });
    millis(task.duration_ms) + &changes.unwrap_or_default()
}

fn costs(account: &Account) -> String {
    let row = |kind: String, name: &str, tally: &Tally| {
        let time = millis(Some(tally.duration_ms));
        [
            kind,
            text::line(name, 40),
            tally.tasks.to_string(),
            time,
            tally.tokens_in_words(),
            tally.cost_in_words(),
        ]
    };
    let mut rows = vec![["Cost", "", "TASKS", "TIME", "TOKENS", "USD"].map(String::from)];
    for (kind, tallies) in [
        ("plan", &account.by_plan),
        ("worker", &account.by_worker),
        ("CLI", &account.by_harness),
        ("model", &account.by_model),
    ] {
        let shown = if tallies.len() == COST_ROWS + 1 { tallies.len() } else { COST_ROWS };
        for (index, tally) in tallies.iter().take(shown).enumerate() {
            let of_all = if tallies.len() > shown {
                format!(" ({shown} of {})", tallies.len())
            } else {
                String::new()
            };
            rows.push(row(
                if index == 0 { format!("{kind}{of_all}") } else { String::new() },
                &tally.name,
                tally,
            ));
        }
    }
    rows.push(row("total".into(), "", &account.total));
    table(rows)
}
