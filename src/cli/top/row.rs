//! One line of the dashboard: a worker, or a run.

use std::cmp::Reverse;
use std::time::SystemTime;

use ratatui::style::Color;

use crate::cli::output::{cost, millis, tokens};
use crate::cli::runs;
use crate::model::ids::{Name, Target};
use crate::model::outcome::Outcome;
use crate::model::report::WorkerReport;
use crate::model::state::{WorkerState, WorkerStatus};
use crate::plans::report::RunReport;
use crate::plans::store::Run;
use crate::store::Worker;
use crate::text;

/// A worker with its state, or a run with the time that it was made.
pub enum Row {
    Worker(Worker, Box<WorkerState>, Box<WorkerReport>),
    Run(Box<RunReport>, SystemTime),
}

/// Those that need a person come first, then those at work. Each run has its workers under it.
pub fn in_order<'a>(
    workers: impl Iterator<Item = &'a (Worker, WorkerState)>,
    runs: impl Iterator<Item = &'a Run>,
) -> Vec<Row> {
    let workers = workers.map(|(worker, state)| {
        Row::Worker(worker.clone(), Box::new(state.clone()), Box::new(worker.status(state)))
    });
    let (mut of_runs, mut heads): (Vec<_>, Vec<_>) = workers
        .partition(|row| matches!(row, Row::Worker(worker, ..) if worker.spec.plan.is_some()));
    heads.extend(runs.map(|run| Row::Run(Box::new(run.report()), run.spec.created)));
    heads.sort_by_key(|row| match row {
        Row::Worker(worker, _, report) => {
            (!row.needs_a_person(), report.state, Reverse(worker.spec.created))
        }
        Row::Run(run, made) => (
            !row.needs_a_person(),
            if run.pid.is_none() { WorkerStatus::Idle } else { WorkerStatus::Running },
            Reverse(*made),
        ),
    });
    let mut rows = Vec::new();
    for head in heads {
        let is_its = |row: &mut Row| matches!((&head, row), (Row::Run(run, _), Row::Worker(.., report)) if run.shows(report));
        let own: Vec<_> = of_runs.extract_if(.., is_its).collect();
        rows.extend([head].into_iter().chain(own));
    }
    rows
}

fn named(name: &Name, session: &Name) -> String {
    if *session == Name::default_session() {
        name.to_string()
    } else {
        format!("{name} ({session})")
    }
}

impl Row {
    pub fn uid(&self) -> uuid::Uuid {
        match self {
            Self::Worker(worker, ..) => worker.spec.uid,
            Self::Run(run, _) => run.uid,
        }
    }

    pub fn target(&self) -> Target {
        match self {
            Self::Worker(worker, ..) => worker.spec.target(),
            Self::Run(run, _) => run.target(),
        }
    }

    pub fn is_counting(&self) -> bool {
        match self {
            Self::Worker(.., report) => report.elapsed_ms.is_some(),
            Self::Run(run, _) => run.pid.is_some(),
        }
    }

    fn needs_a_person(&self) -> bool {
        match self {
            Self::Worker(.., report) => {
                report.attention.is_some()
                    || report.outcome == Some(Outcome::NeedsInput)
                        && report.state != WorkerStatus::Closed
            }
            Self::Run(run, _) => {
                run.attention.is_some() && (run.waits_for.is_empty() || run.held_up)
                    || run.outcome.is_some_and(|outcome| {
                        ![Outcome::Completed, Outcome::Stopped].contains(&outcome)
                    })
            }
        }
    }

    pub fn title(&self) -> String {
        match self {
            Self::Worker(.., report) => {
                format!(" {} {} ", report.task, text::line(&report.progress(), 100))
            }
            Self::Run(run, _) => format!(" {} {} ", run.plan, text::line(&run.progress(), 100)),
        }
    }

    /// What is shown of one that has no screen.
    pub fn last_result(&self) -> String {
        let words = match self {
            Self::Worker(worker, state, _) => {
                let report = worker.report(state.ended(), state).ok();
                report.and_then(|report| {
                    report.error.map(|error| error.message).or(report.answer).or(report.summary)
                })
            }
            Self::Run(run, _) => {
                Some([runs::remarks(run), vec![runs::account(run)]].concat().join("\n"))
            }
        };
        text::printable(&text::head(&words.unwrap_or("No answer yet.".into()), 8000))
            .replace('\t', "    ")
    }

    pub fn cells(&self) -> ([String; 7], Color) {
        let report = match self {
            Self::Worker(.., report) => report,
            Self::Run(run, _) => {
                let colour = if self.needs_a_person() {
                    Color::Yellow
                } else if run.pid.is_none() {
                    Color::Reset
                } else {
                    Color::Green
                };
                let steps = format!("{}/{}", run.steps_done(), run.steps.len());
                let name = match &run.waits_for[..] {
                    [] => named(&run.plan, &run.session),
                    others => {
                        format!(
                            "{} (after {})",
                            named(&run.plan, &run.session),
                            text::line(&others.join(", "), 40)
                        )
                    }
                };
                return (
                    [
                        name,
                        "plan".into(),
                        run.state(),
                        steps,
                        millis(Some(run.duration_ms)),
                        tokens(&run.usage),
                        cost(&run.usage),
                    ],
                    colour,
                );
            }
        };
        let (state, colour) = match (&report.attention, report.state) {
            (Some(attention), _) => (attention.kind.to_string(), Color::Yellow),
            _ if self.needs_a_person() => (Outcome::NeedsInput.to_string(), Color::Yellow),
            _ if report
                .activity
                .as_ref()
                .is_some_and(|activity| activity.starts_with("retrying")) =>
            {
                ("retrying".into(), Color::Yellow)
            }
            (_, state @ (WorkerStatus::Running | WorkerStatus::Starting)) => {
                (state.to_string(), Color::Green)
            }
            (_, state) => (state.to_string(), Color::Reset),
        };
        let name = if report.plan.is_some() {
            format!("└ {}", report.name)
        } else {
            named(&report.name, &report.session)
        };
        let name =
            report.usage.context_warning().map_or(name.clone(), |full| format!("{name} ({full})"));
        let task = report.task.rsplit('.').next().unwrap_or_default().to_owned();
        (
            [
                name,
                report.harness.to_string(),
                state,
                task,
                millis(report.elapsed_ms),
                tokens(&report.usage),
                cost(&report.usage),
            ],
            colour,
        )
    }
}
