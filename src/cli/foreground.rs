//! Stays with the runs that a command has started, and puts their questions to the person.
//!
//! Ctrl-C and SIGTERM stop the runs. Closing the terminal leaves them going.

use std::cell::RefCell;
use std::collections::HashMap;
use std::time::SystemTime;

use super::output::Exit;
use super::progress::StoryLines;
use super::{Shell, approve, runs};
use crate::error::{ErrorContext as _, Result};
use crate::model::ids::Target;
use crate::model::outcome::Outcome;
use crate::plans::batch::Hold;
use crate::plans::report::RunReport;
use crate::plans::verbs::wait::WaitCondition;
use crate::platform::signals::{Termination, Terminations};
use crate::requests::control::{Send, Stop};
use crate::requests::name::Named;
use crate::requests::wait::FollowRuns;
use crate::workers::Update;
use crate::workers::send::SendTask;

/// Starts runs, and stays with them unless it `detaches`.
pub async fn attend(
    cx: &Shell,
    start: impl Future<Output = Result<Vec<RunReport>>>,
    detaches: bool,
) -> Result<Exit> {
    let mut foreground = Foreground::new(cx)?;
    let started = start.await?;
    if detaches {
        started
            .iter()
            .try_for_each(|report| cx.out.show(report, report.plan.as_str()).map(drop))?;
        return Ok(Exit::Done);
    }
    let started = started.iter().map(RunReport::target).collect();
    Ok(match foreground.stay(started, WaitCondition::AtRest).await? {
        ForegroundEnd::Over(reports) | ForegroundEnd::Stopped(reports) => {
            runs::print_all(cx, reports)
        }
        ForegroundEnd::Left => Exit::StillOpen,
    })
}

/// Starts runs and stays with them. It asks all their questions first, and then shows each plan for
/// approval, so that no step takes the job that a draft needs. With `approves`, a plan that follows
/// an answer is approved unseen. The `hold` lasts until no question is left.
pub async fn converse(
    cx: &Shell,
    start: impl Future<Output = Result<Vec<RunReport>>>,
    approves: bool,
    mut hold: Option<Hold>,
) -> Result<Exit> {
    let mut foreground = Foreground::new(cx)?;
    let mut open = Vec::from_iter(start.await?.iter().map(RunReport::target));
    let (is_one_of_many, mut put_off) = (open.len() > 1, Vec::new());
    loop {
        let until =
            if hold.is_some() { WaitCondition::Prepared } else { WaitCondition::AtRestOrAsked };
        let reports = match foreground.stay(open.clone(), until).await? {
            ForegroundEnd::Over(reports)
                if hold.is_some() && !reports.iter().flatten().any(has_question) =>
            {
                hold = None;
                continue;
            }
            ForegroundEnd::Over(reports) if reports.iter().flatten().any(RunReport::asks) => {
                reports
            }
            ForegroundEnd::Over(reports) | ForegroundEnd::Stopped(reports) => {
                return Ok(runs::print_all(cx, reports.into_iter().chain(put_off).collect()));
            }
            ForegroundEnd::Left => return Ok(Exit::StillOpen),
        };
        let (questions, plans): (Vec<_>, Vec<_>) =
            reports.into_iter().flatten().filter(RunReport::asks).partition(has_question);
        for run in if questions.is_empty() { plans } else { questions } {
            if is_one_of_many {
                cx.out.say(&format!("\n== {} ==", run.plan));
            }
            let is_resumed = tokio::select! {
                biased;
                termination = foreground.terminations.next() => {
                    return foreground.end(termination, open).await.map(|stay| match stay {
                        ForegroundEnd::Over(reports) | ForegroundEnd::Stopped(reports) => runs::print_all(cx, reports),
                        ForegroundEnd::Left => Exit::StillOpen,
                    });
                }
                is_resumed = ask(cx, &run, approves) => is_resumed?,
            };
            if !is_resumed {
                open.retain(|target| *target != run.target());
                put_off.push(Ok(run));
            }
        }
    }
}

fn has_question(run: &RunReport) -> bool {
    run.asks() && run.outcome.is_some()
}

/// Puts a run's question or its plan to the person, and returns whether that has resumed it.
async fn ask(cx: &Shell, run: &RunReport, approves: bool) -> Result<bool> {
    if run.outcome != Some(Outcome::NeedsInput) {
        return Ok(approve::ask(cx, run.target()).await?.is_some());
    }
    let question = run.summary.as_deref().unwrap_or_default();
    let advice =
        cx.ask(&format!("\n{question}\n\nYour answer, or nothing to give it later:")).await?;
    if advice.is_empty() {
        return Ok(false);
    }
    cx.call(Send { task: SendTask::plain(run.target(), advice), approves }).await.map(|_| true)
}

/// A command that is in the foreground of its runs.
struct Foreground<'a> {
    cx: &'a Shell,
    terminations: Terminations,
    /// For each run, the time of the last event that has been shown.
    shown: RefCell<HashMap<String, SystemTime>>,
}

/// How a stay has ended.
enum ForegroundEnd {
    Over(Vec<Result<RunReport>>),
    Stopped(Vec<Result<RunReport>>),
    /// The terminal is gone, and the runs go on.
    Left,
}

impl<'a> Foreground<'a> {
    fn new(cx: &'a Shell) -> Result<Self> {
        Ok(Self {
            cx,
            terminations: Terminations::catch().doing("handle signals")?,
            shown: RefCell::default(),
        })
    }

    /// Shows the runs' progress until the wait is over. It then rings, if the person is wanted.
    async fn stay(&mut self, runs: Vec<Target>, until: WaitCondition) -> Result<ForegroundEnd> {
        let Self { cx, terminations, shown } = self;
        let (lines, earlier) = (StoryLines::new(cx.out), shown.borrow().clone());
        let show = |mut update: Update| {
            if let Update::Story(story) = &mut update {
                shown.borrow_mut().insert(story.plan.to_string(), story.at);
                story.words.take_if(|_| {
                    earlier.get(story.plan.as_str()).is_some_and(|last| story.at <= *last)
                });
                if story.words.is_some() && story.event["attention"].is_object() {
                    cx.out.ring();
                }
            }
            lines.show(&update)
        };
        let is_wanted =
            |run: &RunReport| !matches!(until, WaitCondition::Prepared) || has_question(run);
        let attend = FollowRuns { runs: runs.clone(), until };
        let termination = tokio::select! {
            reports = cx.call_with(attend, show, std::future::pending()) => {
                if reports.iter().flatten().flatten().any(is_wanted) {
                    cx.out.ring();
                }
                return reports.map(ForegroundEnd::Over);
            }
            termination = terminations.next() => termination,
        };
        drop(lines);
        self.end(termination, runs).await
    }

    async fn end(&self, termination: Termination, runs: Vec<Target>) -> Result<ForegroundEnd> {
        if termination == Termination::TerminalClosed {
            return Ok(ForegroundEnd::Left);
        }
        let stopped = self.cx.call(Stop::now(runs)).await?;
        Ok(ForegroundEnd::Stopped(
            stopped.into_iter().filter_map(|run| run.map(Named::into_run).transpose()).collect(),
        ))
    }
}
