//! One line of the dashboard: a worker, or a run.

use std::time::SystemTime;

use ratatui::style::Color;

use crate::cli::output::{cost, millis, tokens};
use crate::cli::status::short_session;
use crate::cli::{dates, runs};
use crate::model::brief;
use crate::model::ids::{Name, Target};
use crate::model::outcome::Outcome;
use crate::model::report::{Urgency, WorkerReport};
use crate::model::state::WorkerState;
use crate::plans::report::RunReport;
use crate::plans::store::Run;
use crate::record::focus::Focus;
use crate::store::Worker;
use crate::text;

/// A worker with its state, or a run. Each has its place, unless it is in focus.
pub enum Row {
    Worker(Worker, Box<WorkerState>, Box<WorkerReport>, Option<String>),
    Run(Box<RunReport>, Option<String>),
}

/// Puts those in focus first, and among them those that need a person. Each run has its workers
/// under it.
pub fn in_order<'a>(
    focus: &Focus,
    workers: impl Iterator<Item = &'a (Worker, WorkerState)>,
    runs: impl Iterator<Item = &'a Run>,
) -> Vec<Row> {
    let workers = workers.map(|(worker, state)| {
        let (report, place) = (worker.status(state), focus.place_of_worker(&worker.spec));
        Row::Worker(worker.clone(), Box::new(state.clone()), Box::new(report), place)
    });
    let (mut of_runs, mut heads): (Vec<_>, Vec<_>) = workers.partition(Row::is_of_a_run);
    heads.extend(runs.map(|run| Row::Run(Box::new(run.report()), focus.place_of_run(&run.spec))));
    heads.sort_by_cached_key(|row| (row.place().is_some(), row.urgency(), row.created_at()));
    let mut rows = Vec::new();
    for head in heads {
        let is_its = |row: &mut Row| match (&head, row) {
            (Row::Run(run, _), Row::Worker(_, _, report, _)) => run.shows(report),
            _ => false,
        };
        let own: Vec<_> = of_runs.extract_if(.., is_its).collect();
        rows.extend([head].into_iter().chain(own));
    }
    rows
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
            Self::Worker(_, _, report, _) => report.elapsed_ms.is_some(),
            Self::Run(run, _) => run.pid.is_some(),
        }
    }

    /// Returns whether it is a worker that belongs to a run.
    pub fn is_of_a_run(&self) -> bool {
        matches!(self, Self::Worker(worker, ..) if worker.spec.plan.is_some())
    }

    /// Says where it is, unless it is in focus.
    pub fn place(&self) -> Option<&str> {
        let (Self::Worker(.., place) | Self::Run(_, place)) = self;
        place.as_deref()
    }

    /// Returns how much it asks of a person.
    pub fn urgency(&self) -> Urgency {
        match self {
            Self::Worker(_, _, report, _) => report.urgency(),
            Self::Run(run, _) => run.urgency(),
        }
    }

    fn created_at(&self) -> SystemTime {
        match self {
            Self::Worker(_, _, report, _) => report.created_at,
            Self::Run(run, _) => run.created_at,
        }
    }

    /// Lists the keys that are of most use on it now.
    pub fn keys(&self) -> &'static str {
        let outcome = match self {
            Self::Worker(_, _, report, _) => report.outcome,
            Self::Run(run, _) => run.outcome,
        };
        match (self, self.urgency()) {
            (_, Urgency::ToMerge) => "d diff  m merge  s send",
            (_, Urgency::NeedsYou) if outcome == Some(Outcome::NeedsInput) => "s answer  d diff",
            (Self::Run(run, _), Urgency::NeedsYou) if run.has_ended() => {
                "s send  y approve  d diff"
            }
            (Self::Run(..), Urgency::Done) => "d diff  s send",
            (Self::Run(..), _) => "a attach  s send  d diff  x stop",
            (Self::Worker(..), _) => "a attach  s send  d diff  i interrupt  x stop  c close",
        }
    }

    pub fn title(&self) -> String {
        let words = match self {
            Self::Worker(_, _, report, _) => format!("{} {}", report.task, report.progress()),
            Self::Run(run, _) => {
                format!("{} {}", run.plan, run.topic().unwrap_or_else(|| run.progress()))
            }
        };
        let place = self.place().map(|place| format!(", in {place}")).unwrap_or_default();
        format!(" {}{place} ", text::words(&words, 100))
    }

    /// What is shown of one that has no screen.
    pub fn last_result(&self) -> String {
        let words = match self {
            Self::Worker(worker, state, ..) => {
                let report = worker.report(state.ended(), state).ok();
                report.and_then(|report| {
                    let question = report
                        .summary
                        .clone()
                        .filter(|_| report.outcome == Some(Outcome::NeedsInput));
                    let error = report.error.map(|error| error.message);
                    let evidence = report.verification.as_ref().map(brief::evidence);
                    let evidence = evidence.filter(|evidence| !evidence.is_empty());
                    error.or(question).or(evidence).or(report.answer).or(report.summary)
                })
            }
            Self::Run(run, _) => {
                Some([runs::remarks(run), vec![runs::account(run)]].concat().join("\n"))
            }
        };
        text::printable(&text::head(&words.unwrap_or("No answer yet.".into()), 8000))
            .replace('\t', "    ")
    }

    /// Returns its name, harness, state, task, start, time, cost and tokens.
    pub fn cells(&self) -> [String; 8] {
        let named = |name: &Name, session: &Name| match self.place() {
            _ if self.is_of_a_run() => format!("└ {name}"),
            Some(place) => {
                format!("{name} ({})", place.rsplit(['/', '\\', ' ']).next().unwrap_or(place))
            }
            None if *session == Name::default_session() => name.to_string(),
            None => format!("{name} ({})", short_session(session)),
        };
        let (name, harness, standing, task, time, usage) = match self {
            Self::Worker(_, _, report, _) => {
                let warning = report.usage.context_warning().map(|full| format!(" ({full})"));
                (
                    named(&report.name, &report.session) + &warning.unwrap_or_default(),
                    report.harness.to_string(),
                    report.standing(),
                    report.task.rsplit('.').next().unwrap_or_default().to_owned(),
                    report.elapsed_ms,
                    &report.usage,
                )
            }
            Self::Run(run, _) => {
                let after = (!run.waits_for.is_empty())
                    .then(|| format!(" (after {})", text::line(&run.waits_for.join(", "), 40)));
                (
                    named(&run.plan, &run.session) + &after.unwrap_or_default(),
                    "plan".into(),
                    run.standing(),
                    format!("{}/{}", run.steps_done(), run.steps.len()),
                    Some(run.duration_ms),
                    &run.usage,
                )
            }
        };
        let started = dates::short(self.created_at());
        [name, harness, standing, task, started, millis(time), cost(usage), tokens(usage)]
    }

    /// Returns the colour that says how it stands.
    pub fn colour(&self) -> Color {
        let is_delayed = match self {
            Self::Worker(_, _, report, _) => {
                report.attention.is_some() || report.standing() == "retrying"
            }
            Self::Run(run, _) => run.attention.is_some(),
        };
        match self.urgency() {
            Urgency::NeedsYou | Urgency::HeldUp => Color::Yellow,
            Urgency::Working if is_delayed => Color::Yellow,
            Urgency::ToMerge => Color::Cyan,
            Urgency::Working => Color::Green,
            Urgency::Queued | Urgency::Idle | Urgency::Done => Color::Reset,
        }
    }
}
