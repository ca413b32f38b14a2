//! A brief from which another CLI, or a later conversation, can take over. No model writes it.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::path::Path;

use super::account::Stories;
use super::needs;
use super::runs::RunStory;
use super::sources::RecordSources;
use super::tasks::TaskAccount;
use super::workers::WorkerStory;
use crate::contract::Paths;
use crate::contract::verify::current_base;
use crate::error::{Kind, Result};
use crate::git::RepoPrograms;
use crate::git::baseline::Baseline;
use crate::model::outcome::Outcome;
use crate::model::work::{WorkEntry, WorkKind};
use crate::plans::report::{StepReport, StepState};
use crate::store::{Worker, work_log};
use crate::text;
use crate::workers::caller::Caller;
use crate::workers::{Context, Update};

const MAX_BYTES: usize = 3990;
/// More would leave no room to say anything of each.
const MAX_PARTS: usize = 8;
/// Only this many of a worker's newest tasks are searched for its edits.
const MAX_LOGS_READ: usize = 50;

/// Writes the brief of one worker.
pub fn of_worker(caller: &Caller, worker: &Worker) -> Result<String> {
    brief(
        &Context::new(caller, &|_| Ok(())),
        RecordSources::of_worker(&caller.home, worker.dir.clone(), &worker.spec.name)?,
    )
}

/// Reads the journals into a brief.
pub fn brief(cx: &Context<'_>, sources: RecordSources) -> Result<String> {
    let Stories { sources, mut workers, mut runs, errors, .. } =
        Stories::read(&cx.caller.home, sources)?;
    errors
        .into_iter()
        .try_for_each(|error| cx.tell(Update::Note(format!("left out: {}", error.message))))?;
    // Of a run's workers, only the one whose goal is not done has more to say than the run.
    let is_at_work = |story: &WorkerStory| {
        runs.iter()
            .filter_map(|run| run.run.state.attempt.as_ref())
            .any(|attempt| attempt.assignment.uid == story.worker.spec.uid)
    };
    workers
        .retain(|story| story.worker.spec.plan.is_none() || runs.is_empty() || is_at_work(story));
    runs.sort_by_key(|story| (story.account.report.merged, Reverse(story.run.spec.created)));
    if workers.is_empty() && runs.is_empty() {
        let remedy = "`status --all` lists the workers of every session";
        return Err(
            Kind::NotFound.error(format!("{} has nothing to hand over", sources.title), remedy)
        );
    }
    workers.sort_by_cached_key(|story| {
        let last = story.tasks.last();
        let is_done = last.is_some_and(|task| task.outcome == Some(Outcome::Completed));
        (needs::of_worker(story).is_none(), is_done, Reverse(last.and_then(TaskAccount::last_seen)))
    });
    let programs = cx.caller.repo_programs()?;
    let parts: Vec<_> =
        workers.iter().take(MAX_PARTS).map(|story| WorkerPart::of(story, programs)).collect();
    let files: Vec<_> = runs
        .iter()
        .take(MAX_PARTS)
        .map(|story| committed_files(story, programs).unwrap_or_default())
        .collect();
    Ok(fit(|room| {
        let shown = parts.len().min(room.items);
        let mut brief = format!(
            "You are taking over from {}. This brief was built from its record. Indented text is \
             quoted from there, and … marks a cut. Look at the files as they are now, then finish \
             what is unfinished.\n",
            sources.title
        );
        let runs_shown = files.len().min(room.items);
        brief.extend(
            runs[..runs_shown]
                .iter()
                .zip(&files)
                .map(|(story, files)| run_words(story, files, room)),
        );
        brief.extend(parts[..shown].iter().map(|part| part.words(room)));
        let left_out = workers.len() - shown + runs.len() - runs_shown;
        if left_out > 0 {
            brief += &format!("\n`multi-harness report` covers {left_out} more.\n");
        }
        brief
    }))
}

/// How much a brief may say of each thing.
#[derive(Clone, Copy)]
struct SizeLimits {
    bytes: usize,
    items: usize,
}

impl SizeLimits {
    fn quote(self, title: &str, text: &str) -> String {
        format!(
            "{title}\n{}\n",
            text::indented(&text::printable(&text::head(text.trim(), self.bytes)))
        )
    }

    /// For what ends in what matters, as a check's output does.
    fn quote_end(self, title: &str, text: &str) -> String {
        let start = text.ceil_char_boundary(text.len().saturating_sub(self.bytes));
        let end = format!("{}{}", if start > 0 { "…" } else { "" }, &text[start..]);
        format!("{title}\n{}\n", text::indented(&text::printable(&end))).replace("\n\n", "\n")
    }

    fn list(self, title: &str, items: &[String]) -> String {
        let (named, rest) = items.split_at(items.len().min(self.items * 3));
        let named: Vec<_> =
            named.iter().map(|item| text::line(item, self.bytes.min(200))).collect();
        let more =
            if rest.is_empty() { String::new() } else { format!(", and {} more", rest.len()) };
        if items.is_empty() {
            String::new()
        } else {
            format!("{title}: {}{more}\n", named.join(", "))
        }
    }
}

/// The fullest wording that is short enough.
fn fit(words: impl Fn(SizeLimits) -> String) -> String {
    let mut bytes = MAX_BYTES;
    loop {
        let brief = words(SizeLimits { bytes, items: (bytes / 25).clamp(2, 12) });
        if brief.len() <= MAX_BYTES || bytes < 40 {
            return text::head(&brief, MAX_BYTES).into();
        }
        bytes = bytes * 7 / 8;
    }
}

fn run_words(story: &RunStory, changed: &[String], room: SizeLimits) -> String {
    let report = &story.account.report;
    let mut words = format!(
        "\n## The plan {}: {}, with {} done\n",
        story.account.name,
        report.state(),
        report.count()
    );
    words.extend(
        story
            .run
            .state
            .file
            .as_ref()
            .map(|file| format!("Its file: {}\n", text::line(&file.to_string_lossy(), 300))),
    );
    words += &format!("Branch: {}{}\n", report.branch, if report.merged { ", merged" } else { "" });
    words.extend(
        report
            .worktree
            .as_ref()
            .map(|dir| format!("Directory: {}\n", text::line(&dir.to_string_lossy(), 300))),
    );
    words += &room.list("Must pass", &report.checks);
    words += &room.list("The person has said", &report.decisions);
    words += &room.list("Committed files", changed);
    let next = report.steps.iter().position(|step| {
        !matches!(step.state, StepState::Done | StepState::Unchanged | StepState::Skipped)
    });
    let around = report
        .steps
        .iter()
        .skip(next.unwrap_or(report.steps.len()).saturating_sub(room.items))
        .take(room.items * 2);
    let line = |step: &StepReport| {
        let said = step.summary.as_deref().unwrap_or_default();
        text::line(
            &format!("{}. {} ({}) {said}", step.number, step.title, step.state),
            room.bytes.min(300),
        )
    };
    words += &SizeLimits { bytes: MAX_BYTES, ..room }
        .quote("Steps:", &around.map(line).collect::<Vec<_>>().join("\n"));
    let question = report.summary.as_ref().filter(|_| report.outcome == Some(Outcome::NeedsInput));
    words.extend(question.map(|question| room.quote("Open question:", question)));
    words.extend(report.error.as_ref().map(|error| room.quote("What stopped it:", &error.message)));
    let review = report.review.as_ref().filter(|review| !review.findings.is_empty());
    words.extend(review.map(|review| room.quote("The last review found:", &review.listed())));
    words.extend(
        report
            .hint
            .as_ref()
            .map(|command| format!("The run itself goes on with: {}\n", text::line(command, 300))),
    );
    words
}

/// Git may no longer have them.
fn committed_files(story: &RunStory, programs: RepoPrograms) -> Option<Vec<String>> {
    let work = story.run.state.last_work.as_ref()?;
    story.run.trees(programs).ok()?.git.differing(&work.base, &work.tip).ok()
}

/// What a successor needs to know of one worker.
struct WorkerPart<'a> {
    story: &'a WorkerStory,
    changed: Vec<String>,
    /// The last things that it did, if its last task gave no answer.
    last_work: Vec<WorkEntry>,
}

impl<'a> WorkerPart<'a> {
    fn of(story: &'a WorkerStory, programs: RepoPrograms) -> Self {
        let unanswered =
            story.tasks.iter().rfind(|task| task.accepted).filter(|task| task.answer.is_none());
        let mut last_work = unanswered.map(|task| work_of(story, task)).unwrap_or_default();
        last_work.drain(..last_work.len().saturating_sub(3));
        let changed = changed_since_baseline(story, programs)
            .unwrap_or_else(|_| changed_by_the_record(story));
        Self { story, changed, last_work }
    }

    fn words(&self, room: SizeLimits) -> String {
        let WorkerStory { worker, label, state, tasks, merges } = self.story;
        let spec = &worker.spec;
        let mut words = format!("\n## {label}, on {}: {}\n", spec.harness, state.status());
        let place = match spec.remote.as_ref().filter(|_| spec.workplace().is_none()) {
            Some(remote) => format!("{} on {}", worker.status(state).cwd.display(), remote.host),
            None => spec.cwd.display().to_string(),
        };
        words += &format!("Directory: {}\n", text::line(&place, 300));
        words.extend(spec.workplace().map(|worktree| format!("Branch: {}\n", worktree.branch)));
        words.extend(merges.last().map(|merge| format!("Last merged as {:.10}\n", merge.commit)));
        if let Some(contract) = &state.contract {
            words += &room.list("May change only", &contract.allow);
            words += &room.list("Must not change", &spec.forbid);
            words += &room.list("Must not run", &spec.forbid_commands);
            words += &room.list("Must pass", &contract.checks);
        }
        words += &room.list("Changed files", &self.changed);
        if let Some(task) = tasks.last().filter(|task| task.outcome == Some(Outcome::NeedsInput)) {
            words += &room.quote("Open question:", task.summary.as_deref().unwrap_or_default());
        }
        if let Some(found) = tasks.iter().rev().find_map(|task| task.verification.as_ref()) {
            let paths: Vec<_> =
                found.violations.iter().map(|violation| violation.path.clone()).collect();
            words += &room.list("Changed against the contract", &paths);
            for check in found.checks.iter().filter(|check| !check.passed).take(room.items) {
                let title = format!(
                    "Failing check `{}` ({}):",
                    text::line(&check.command, 200),
                    check.verdict()
                );
                words += &room.quote_end(&title, &check.output);
            }
        }
        // The first task says what it is all for.
        let left_out = tasks.len().saturating_sub(room.items.div_ceil(2).max(2));
        for (index, task) in
            tasks.iter().enumerate().filter(|(index, _)| *index == 0 || *index > left_out)
        {
            words += &task_words(task, room);
            if index == 0 && left_out > 0 {
                words += &format!("({} left out)\n", text::count(left_out, "task"));
            }
        }
        if !self.last_work.is_empty() {
            let lines = self
                .last_work
                .iter()
                .map(|work| format!("{}: {}", work.kind, text::line(&work.text, room.bytes / 3)));
            words += &SizeLimits { bytes: MAX_BYTES, ..room }
                .quote("The last that it did:", &lines.collect::<Vec<_>>().join("\n"));
        }
        words
    }
}

fn task_words(task: &TaskAccount, room: SizeLimits) -> String {
    let mut words = room.quote(&format!("Task {}, {}:", task.task, task.standing()), &task.prompt);
    words.extend(task.answer.as_ref().map(|answer| room.quote("Its answer:", answer)));
    let trouble = task.trouble().or_else(|| Some(task.attention.as_ref()?.message.clone()));
    words.extend(trouble.map(|trouble| room.quote("What stopped it:", &trouble)));
    words
}

fn work_of(story: &WorkerStory, task: &TaskAccount) -> Vec<WorkEntry> {
    work_log::read_on(&story.worker, task.number, &mut 0).unwrap_or_default()
}

/// It covers a task that never came to a verdict, which is when a successor is most wanted.
fn changed_since_baseline(story: &WorkerStory, programs: RepoPrograms) -> Result<Vec<String>> {
    let worker = &story.worker;
    let baseline = Baseline::load(&worker.baseline_dir(), programs)?;
    let changes = baseline.changes(current_base(worker, &story.state, programs)?.as_ref())?;
    Ok(changes.files.iter().map(|file| shown(story, &file.path)).collect())
}

fn changed_by_the_record(story: &WorkerStory) -> Vec<String> {
    let verified = story.tasks.iter().rev().find_map(|task| task.verification.as_ref());
    let work = story.tasks.iter().rev().take(MAX_LOGS_READ).flat_map(|task| work_of(story, task));
    let edited = work
        .filter(|work| work.kind == WorkKind::Edits)
        .map(|work| shown(story, work.text.as_ref()));
    BTreeSet::from_iter(verified.into_iter().flat_map(|found| found.changed.clone()).chain(edited))
        .into_iter()
        .collect()
}

fn shown(story: &WorkerStory, path: &Path) -> String {
    let cwd = &story.worker.spec.cwd;
    Paths::relative(&cwd.join(path), cwd).to_string_lossy().into()
}
