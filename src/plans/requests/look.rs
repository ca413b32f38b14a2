//! What only reads a run.

use std::path::PathBuf;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::start::{names_for, run_of_file};
use crate::error::{Error, Kind, Result};
use crate::git::baseline::Baseline;
use crate::model::ids::{Name, Target};
use crate::model::report::WorkerReport;
use crate::model::spec::Worktree;
use crate::plans::report::RunReport;
use crate::plans::run::event::{Event, Place};
use crate::plans::run::orders::{RunSpec, Subject};
use crate::plans::runner::locate;
use crate::plans::store::Run;
use crate::plans::watch::{LiveRuns, Scope};
use crate::plans::{source, story};
use crate::settings::options::{OptionSet, Terms, WorkerOptions};
use crate::workers::hosts::pair;
use crate::workers::status::Status;
use crate::workers::{Context, Request, Update};

/// A plan as it would run now. Nothing is changed.
#[derive(Serialize, Deserialize)]
pub struct ShowPlan {
    pub file: PathBuf,
    pub name: Option<Name>,
    pub terms: Terms,
}

impl Request for ShowPlan {
    type Reply = RunReport;

    async fn run(self, cx: &Context<'_>) -> Result<RunReport> {
        let path = cx.caller.cwd()?.join(&self.file);
        let source = source::read(&path)?;
        source.plan.notes.iter().try_for_each(|note| cx.tell(Update::Note(note.clone())))?;
        let now = SystemTime::now();
        let mut run = match run_of_file(cx.caller, &path, self.name.as_ref(), &WorkerOptions::default(), &[]) {
            Ok(mut run) => {
                let branch = run.branch(cx.caller.repo_programs()?)?;
                run.state.apply(&Event::Located(locate::location(&run, &branch)?), now);
                run.state.apply(&locate::reading(&run, &branch, &path, &source)?, now);
                run
            }
            // A plan can be read where it could not be run.
            Err(error) => {
                cx.tell(Update::Note(format!("it cannot be run here: {error}")))?;
                let mut run = homeless(cx, self.name, self.file)?;
                let plan = Some(Box::new(source.plan));
                run.state.apply(&Event::PlanRead { file: path, plan, digest: String::new(), place: Place::Copy }, now);
                run
            }
        };
        let terms = &mut run.state.launch.orders.wanted.terms;
        *terms = self.terms.or(terms.clone());
        let mut report = run.report();
        if run.state.next_step().is_some() && report.outcome == Some(crate::model::outcome::Outcome::Completed) {
            report = RunReport { outcome: None, summary: None, hint: None, merged: false, ..report };
        }
        Ok(report)
    }
}

fn homeless(cx: &Context<'_>, name: Option<Name>, file: PathBuf) -> Result<Run> {
    let name = name.or_else(|| names_for(&file, "".as_ref()).next()).map_or_else(|| "plan".parse(), Ok)?;
    let nowhere = PathBuf::new;
    let worktree = Worktree {
        root: nowhere(),
        branch: format!("mh/{name}"),
        origin: nowhere(),
        base_commit: String::new(),
        setup: None,
    };
    let session = cx.caller.session.clone();
    let dir = cx.caller.home.run_dir(&session, &name);
    let spec = RunSpec {
        uid: uuid::Uuid::nil(),
        name,
        session,
        created: SystemTime::now(),
        subject: Subject::File(file),
        worktree,
        cwd: nowhere(),
    };
    Ok(Run::in_memory(&cx.caller.home, dir, spec))
}

/// [`Status`], with the runs. Of one run, it has that run's workers.
#[derive(Serialize, Deserialize)]
pub struct Overview(pub Status);

/// Workers and runs, and the errors of those that cannot be read.
#[derive(Default, Serialize, Deserialize)]
pub struct Listing {
    pub workers: Vec<WorkerReport>,
    pub plans: Vec<RunReport>,
    pub errors: Vec<Error>,
}

impl Request for Overview {
    type Reply = Listing;

    async fn run(self, cx: &Context<'_>) -> Result<Listing> {
        let runs = match &self.0 {
            Status::Of(target) if super::is_run(cx.caller, target)? => {
                let run = Run::find(cx.caller, target)?;
                let workers =
                    run.workers()?.into_iter().filter_map(|worker| Some(worker.status(&worker.state().ok()?)));
                return Ok(Listing { workers: workers.collect(), plans: vec![run.report()], errors: Vec::new() });
            }
            Status::Of(_) => Vec::new(),
            Status::Session => Run::all(&cx.caller.home, Some(&cx.caller.session))?,
            Status::Everything => Run::all(&cx.caller.home, None)?,
        };
        let of_workers = self.0.run(cx).await?;
        let mut listing = Listing { workers: of_workers.workers, plans: Vec::new(), errors: of_workers.errors };
        for run in runs {
            match run {
                Ok(run) => listing.plans.push(run.report()),
                Err(error) => listing.errors.push(error),
            }
        }
        Ok(listing)
    }
}

/// A run's result, or that it is still going.
#[derive(Serialize, Deserialize)]
pub struct GetRun {
    pub run: Target,
}

impl Request for GetRun {
    type Reply = RunReport;

    async fn run(self, cx: &Context<'_>) -> Result<RunReport> {
        let run = Run::find(cx.caller, &self.run)?;
        cx.tell(Update::Expect(run.key()))?;
        Ok(run.report())
    }
}

/// All that has happened in a run, each event as an [`Update::Story`].
#[derive(Serialize, Deserialize)]
pub struct RunLogs {
    pub run: Target,
    pub follow: bool,
}

impl Request for RunLogs {
    type Reply = ();

    async fn run(self, cx: &Context<'_>) -> Result<()> {
        let dir = Run::find(cx.caller, &self.run)?.dir;
        let mut told = Ok(());
        let mut tell = |name: &Name, entry: &_, state: &_| {
            told = std::mem::replace(&mut told, Ok(()))
                .and_then(|()| cx.tell(Update::Story(Box::new(story::of(name, entry, state)))));
        };
        let mut live = LiveRuns::new(&cx.caller.home, Scope::Dirs(vec![dir]), &mut tell)?;
        while self.follow && live.runs().next().is_some() {
            live.changed(&mut tell).await?;
        }
        told
    }
}

/// All that a worker or a run has changed, with the step that is under way.
#[derive(Serialize, Deserialize)]
pub struct DiffOfAny {
    pub of: Target,
    pub stat: bool,
}

impl Request for DiffOfAny {
    type Reply = Vec<u8>;

    async fn run(self, cx: &Context<'_>) -> Result<Vec<u8>> {
        if !super::is_run(cx.caller, &self.of)? {
            return crate::workers::diff::Diff { worker: self.of, stat: self.stat }.run(cx).await;
        }
        let run = Run::find(cx.caller, &self.of)?;
        let programs = cx.caller.repo_programs()?;
        let state = &run.state;
        if state.has_work && run.spec.worktree.root.exists() {
            run.present_worker()?.map_or(Ok(()), |worker| pair::bring_back(cx.caller, &worker))?;
            let base = state.conflict.as_ref().map_or(&state.base, |conflict| &conflict.target);
            return Baseline::load(&run.baseline_dir(), programs)?.diff(Some(base), self.stat);
        }
        let Some((base, tip)) = &state.span else { return Ok(Vec::new()) };
        let patch = run.branch(programs)?.diff(base, tip, self.stat)?;
        patch.ok_or_else(|| Kind::NotFound.error(format!("git no longer has {tip:.10}"), "run the plan again"))
    }
}
