//! An account in words: all that needs the person, every run, and the newest of the rest.

use crate::cli::output::{millis, table, table_within, wrap};
use crate::cli::{dates, elsewhere};
use crate::model::outcome::Outcome;
use crate::record::account::Account;
use crate::record::needs::Need;
use crate::record::runs::RunAccount;
use crate::record::tally::Tally;
use crate::record::tasks::TaskAccount;
use crate::text;

/// The most rows of a list of past events, and of each kind of cost.
const LIST_ROWS: usize = 10;
const COST_ROWS: usize = 3;
/// How much is quoted of a task that went well, and of one that did not.
const GIST: usize = 60;
const TROUBLE: usize = 200;

/// One line of a list. Its first cell is empty, which indents it.
type ListRow = [String; 5];

/// Lays the account out for a screen of this width.
pub fn words(account: &Account, width: usize) -> String {
    let list = |title: &str, rows: Vec<ListRow>, most: usize| {
        let left_out = rows.len().saturating_sub(most);
        let mut list =
            format!("{title}\n{}", table_within(Some(width), rows.iter().take(most).cloned()));
        if left_out > 0 {
            list += &format!("\n  and {left_out} earlier, which `--html` lists");
        }
        (!rows.is_empty()).then_some(list)
    };
    let parts = [
        Some(wrap(&headline(account), width, "", "")),
        needs(account, width),
        list("Runs", runs(account), usize::MAX),
        list("Still open", open(account), usize::MAX),
        list("Done", done(account), LIST_ROWS),
        list("Failed", failed(account), LIST_ROWS),
        list("Refused", refused(account), LIST_ROWS),
        (!account.tasks.is_empty()).then(|| costs(account)),
        elsewhere::words(&account.elsewhere, "report", Some(width)),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join("\n\n")
}

fn headline(account: &Account) -> String {
    let Account { title, total, plans, .. } = account;
    let since =
        account.since.map(|time| format!(" since {}", dates::short(time))).unwrap_or_default();
    let Some((from, to)) = account.from.zip(account.to) else {
        return format!("No task is recorded for {title}{since}.");
    };
    let mut lines = vec![format!("Report of {title}{since}"), dates::range(from, to)];
    let mut standings = Vec::<(usize, &str)>::new();
    for run in by_urgency(plans) {
        let words = match run.standing.as_str() {
            "needs_input" => "with a question",
            "approval" => "to approve",
            "dependency" => "waiting for another",
            standing => standing,
        };
        match standings.iter_mut().find(|(_, standing)| *standing == words) {
            Some((count, _)) => *count += 1,
            None => standings.push((1, words)),
        }
    }
    lines.extend(breakdown(plans.len(), "run", &standings));
    let asked = total.tasks - total.completed - total.failed - total.open;
    let outcomes = [
        (total.completed, "completed"),
        (asked, "asked a question"),
        (total.failed, "failed"),
        (total.open, "open"),
    ];
    lines.extend(breakdown(total.tasks, "task", &outcomes));
    if total.checks > 0 {
        let passed = total.checks - total.checks_failed;
        lines.push(format!("{}: {passed} passed.", text::count(total.checks, "check")));
    }
    lines.extend(account.needs.is_empty().then(|| "Nothing needs you.".into()));
    lines.join("\n")
}

/// Such as `3 runs: 2 merged, 1 failed.`
fn breakdown(all: usize, noun: &str, parts: &[(usize, &str)]) -> Option<String> {
    let parts =
        parts.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}"));
    (all > 0).then(|| format!("{}: {}.", text::count(all, noun), Vec::from_iter(parts).join(", ")))
}

/// Lists all that needs the person, each with its whole reason and its command.
fn needs(account: &Account, width: usize) -> Option<String> {
    let need = |Need { subject, reason, command, .. }: &Need| {
        let run = account.plans.iter().find(|run| run.name == *subject);
        let topic = run.and_then(|run| run.topic.as_ref()).map(|topic| format!(" ({topic})"));
        let words = format!("{subject}{} {}", topic.unwrap_or_default(), reason.trim());
        let words = text::printable(&words).replace('\t', "    ");
        format!("{}\n    $ {command}", wrap(&words, width, "  ", "      "))
    };
    let all = Vec::from_iter(account.needs.iter().map(need));
    (!all.is_empty()).then(|| format!("Needs you\n{}", all.join("\n\n")))
}

fn by_urgency(runs: &[RunAccount]) -> Vec<&RunAccount> {
    let mut runs = Vec::from_iter(runs);
    runs.sort_by_key(|run| (run.report.urgency(), run.report.created_at));
    runs
}

fn runs(account: &Account) -> Vec<ListRow> {
    let row = |RunAccount { name, report, standing, updated_at, .. }: &RunAccount| {
        [String::new(), name.clone(), standing.clone(), dates::short(*updated_at), report.gist()]
    };
    by_urgency(&account.plans).into_iter().map(row).collect()
}

fn task_row(task: &TaskAccount) -> ListRow {
    let words = task.trouble().map_or_else(|| gist(task), |why| text::words(&why, TROUBLE));
    let date = task.last_seen().map(dates::short).unwrap_or_default();
    [String::new(), task.task.clone(), task.standing(), date, words]
}

fn open(account: &Account) -> Vec<ListRow> {
    let open = account.tasks.iter().filter(|task| task.outcome.is_none() && task.plan.is_none());
    open.map(task_row).collect()
}

/// Lists what workers have completed and had merged outside any run, newest first.
fn done(account: &Account) -> Vec<ListRow> {
    let merges = account
        .merges
        .iter()
        .filter(|merge| account.plans.iter().all(|run| run.name != merge.name));
    let merges = merges.rev().map(|merge| {
        let commit = format!("as {:.10}", merge.commit);
        [String::new(), merge.name.clone(), "merged".into(), dates::short(merge.at), commit]
    });
    let tasks = account.tasks.iter().rev();
    let tasks =
        tasks.filter(|task| task.outcome == Some(Outcome::Completed) && task.plan.is_none());
    merges.chain(tasks.map(task_row)).collect()
}

/// Lists the failures that "Needs you" does not have already, newest first.
fn failed(account: &Account) -> Vec<ListRow> {
    let is_listed = |task: &TaskAccount| {
        let is_about = |name: &String| *name == task.task || Some(name) == task.plan.as_ref();
        account.needs.iter().any(|need| need.holds_up_work && is_about(&need.subject))
    };
    let failed = account.tasks.iter().rev().filter(|task| task.has_failed() && !is_listed(task));
    failed.map(task_row).collect()
}

fn refused(account: &Account) -> Vec<ListRow> {
    let rows = account.refusals.iter().rev().map(|refusal| {
        let worker = refusal.worker.as_ref().map(ToString::to_string).unwrap_or_default();
        let subject = text::words(&refusal.subject, TROUBLE);
        [String::new(), worker, refusal.rule.clone(), dates::short(refusal.at), subject]
    });
    rows.collect()
}

/// Says what a task has changed, and quotes the start of what it answered or else was asked.
fn gist(task: &TaskAccount) -> String {
    let changes =
        task.verification.as_ref().filter(|found| !found.changed.is_empty()).map(|found| {
            let files = text::count(found.changed.len(), "file");
            format!("{files} +{} -{}: ", found.lines_added, found.lines_removed)
        });
    let words = task.summary.as_ref().or(task.answer.as_ref()).unwrap_or(&task.prompt);
    changes.unwrap_or_default() + &text::words(words, GIST)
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
    // Where there are several runs, their rows say more than those of their many workers.
    let workers = if account.by_plan.len() > 1 { &[][..] } else { &account.by_worker };
    for (kind, tallies) in [
        ("run", &account.by_plan[..]),
        ("worker", workers),
        ("CLI", &account.by_harness),
        ("model", &account.by_model),
    ] {
        let shown = if tallies.len() == COST_ROWS + 1 { tallies.len() } else { COST_ROWS };
        for (index, tally) in tallies.iter().take(shown).enumerate() {
            rows.push(row(
                if index == 0 { kind.into() } else { String::new() },
                &tally.name,
                tally,
            ));
        }
        if let Some(others) = tallies.get(shown..).filter(|others| !others.is_empty()) {
            rows.push(row(String::new(), &format!("{} others", others.len()), &Tally::sum(others)));
        }
    }
    rows.push(row("total".into(), "", &account.total));
    table(rows)
}
