//! Puts a contract, and the result of verifying it, into words for the worker and for people.

use std::time::{Duration, SystemTime};

use super::contract::{Check, Contract, Verification};
use super::spec::Spec;
use crate::text;

const MAX_VIOLATIONS_NAMED: usize = 30;
const WORKTREE: &str = "\nYou are in a git worktree of your own. You may commit, and need not: \
                        all that you leave here is collected, so remove your scratch files.\n";
/// Ends each request to put work right. A run's worker can stop by its answer, and any other by
/// asking.
pub const OR_STOP: &str = "Put it right, then end your turn. If that cannot honestly be done, as \
                           when a check contradicts the task, weaken no check: say why, and end \
                           with the line `Status: blocked`.";
const OR_ASK: &str = "Put it right, then end your turn. If that cannot honestly be done, as when \
                      a check contradicts the task, weaken no check: say why with `harness-ask`.";

fn list(title: &str, items: impl IntoIterator<Item = String>) -> String {
    let lines: Vec<_> = items.into_iter().map(|item| format!("- {item}\n")).collect();
    if lines.is_empty() { String::new() } else { format!("\n{title}\n{}", lines.concat()) }
}

fn code(text: impl AsRef<str>) -> String {
    format!("`{}`", text.as_ref().replace('\n', "\\n"))
}

/// Writes the paragraphs that tell a worker its contract.
pub fn contract(spec: &Spec, contract: &Contract) -> String {
    let replaces = if contract.version > 1 { ", which replaces the earlier ones" } else { "" };
    // A run gives a worker a worktree of its own only to throw it away.
    let worktree = spec
        .workplace()
        .filter(|_| spec.plan.is_none() || spec.worktree.is_none())
        .map(|_| WORKTREE);
    let parts = [
        format!(
            "Your contract, version {}{replaces}. It is verified when you end your turn, and you \
             cannot change it.\n",
            contract.version
        ),
        worktree.unwrap_or_default().into(),
        list("Change only these paths:", contract.allow.iter().map(code)),
        list("Do not change these paths:", spec.forbid.iter().map(code)),
        list("Do not run these commands:", spec.forbid_commands.iter().map(code)),
        list("These commands must succeed:", contract.checks.iter().map(code)),
    ];
    parts.concat().trim_end().into()
}

/// Summarizes a verification in one line, with its counts of changed files, violations and checks.
pub fn verdict(found: &Verification) -> String {
    let passed = found.checks.iter().filter(|check| check.passed).count();
    let summary = format!(
        "{} changed, {}, {passed} of {} passed",
        text::count(found.changed.len(), "file"),
        text::count(found.violations.len(), "violation"),
        text::count(found.checks.len(), "check")
    );
    let summary = match &found.touched_checks[..] {
        [] => summary,
        touched => format!("{summary}; it changed what is checked, in {}", text::some(touched)),
    };
    match &found.error {
        Some(error) => format!("could not be verified: {error}"),
        None if found.holds() => format!("holds: {summary}"),
        None => format!("broken: {summary}"),
    }
}

/// Describes the violations and failed checks that broke the contract. It is empty if there are
/// none.
pub fn evidence(found: &Verification) -> String {
    let violations = found
        .violations
        .iter()
        .map(|violation| format!("{}: {}", code(&violation.path), violation.reason));
    let unnamed = found
        .violations
        .len()
        .checked_sub(MAX_VIOLATIONS_NAMED + 1)
        .map(|more| format!("and {} more", more + 1));
    let failed = found.checks.iter().filter(|check| !check.passed).map(failed_check);
    let paths =
        list("Changed against the contract:", violations.take(MAX_VIOLATIONS_NAMED).chain(unnamed));
    (paths + &list("Failed checks, with their output:", failed)).trim().into()
}

/// Names a check that has failed, with the start and the end of its output.
pub fn failed_check(check: &Check) -> String {
    let output: Vec<_> = check.output.lines().map(|line| format!("\n      {line}")).collect();
    format!("{}: {}{}", code(&check.command), check.verdict(), output.concat())
}

/// Writes the prompt of a fix round, which shows the worker the `evidence` against its work.
pub fn fix_request(spec: &Spec, round: &str, evidence: &str) -> String {
    let request = if spec.borrowed.is_some() { OR_STOP } else { OR_ASK };
    format!("Your work does not meet its contract yet. This is {round}.\n\n{evidence}\n\n{request}")
}

/// Returns ` until TIME`, to follow the mention of a usage limit, or nothing if the reset is
/// unknown.
pub fn until(resets_at: Option<SystemTime>) -> String {
    resets_at
        .map(|time| format!(" until {}", humantime::format_rfc3339_seconds(time)))
        .unwrap_or_default()
}

/// Writes the prompt that asks again for an answer that did not fit its schema.
pub fn misfit_request(reason: &str) -> String {
    format!("Your answer does not fit its schema:\n{reason}\n\nAnswer again, in full.")
}

/// Writes a task's `OUTCOME.md`.
pub fn outcome_page(task: &str, commit: &str, found: &Verification) -> String {
    let timed = |check: &Check| {
        format!(
            "{}: {} in {}",
            code(&check.command),
            check.verdict(),
            text::duration(Duration::from_millis(check.duration_ms))
        )
    };
    let parts = [
        format!("# {task}\n\nContract version {} {}.\n", found.contract_version, verdict(found)),
        format!(
            "\nThe baseline is commit `{commit}`. Fix rounds used: {}.\n",
            found.fix_rounds_used
        ),
        list("## Dirty before the task\n", found.dirty_before.iter().map(code)),
        list(
            &format!("## Changed (+{} -{})\n", found.lines_added, found.lines_removed),
            found.changed.iter().map(code),
        ),
        list("## Checks\n", found.checks.iter().map(timed)),
        if found.holds() {
            String::new()
        } else {
            format!("\n## What broke it\n\n{}\n", evidence(found))
        },
    ];
    text::printable(&parts.concat()).into()
}
