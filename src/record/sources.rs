//! Which part of the record a request is about.

use std::path::PathBuf;

use super::focus::{Elsewhere, Focus, Labels, Selection};
use crate::error::Result;
use crate::model::ids::Name;
use crate::plans::store::Run;
use crate::store::{Home, decisions, files};
use crate::workers::caller::Caller;

/// Where that part is kept.
pub struct RecordSources {
    /// Such as `session default` or `worker fix`.
    pub title: String,
    /// `None` for all of them.
    pub session: Option<Name>,
    /// Whether it is about one name, and not a whole session.
    pub is_named: bool,
    pub worker_dirs: Vec<PathBuf>,
    pub run_dirs: Vec<PathBuf>,
    pub decision_journals: Vec<PathBuf>,
    pub labels: Labels,
    /// What is left out, where it is about a [`Focus`].
    pub elsewhere: Vec<Elsewhere>,
}

impl RecordSources {
    /// Lists the journals of one session, or of all.
    pub fn of_sessions(home: &Home, session: Option<&Name>) -> Result<Self> {
        Ok(Self {
            title: session.map_or("all sessions".into(), |session| format!("session {session}")),
            session: session.cloned(),
            is_named: false,
            worker_dirs: home.worker_dirs(session)?,
            run_dirs: Run::dirs(home, session)?,
            decision_journals: decisions::journals(home, session)?,
            labels: if session.is_some() { Labels::bare() } else { Labels::Full },
            elsewhere: Vec::new(),
        })
    }

    /// Lists the journals of the work that is in the caller's focus.
    pub fn in_focus(caller: &Caller) -> Result<Self> {
        let (home, focus) = (&caller.home, Focus::of(caller));
        let Selection { workers, runs, elsewhere } = focus.select(caller)?;
        if let Focus::Session(session) = &focus {
            return Ok(Self { elsewhere, ..Self::of_sessions(home, Some(session))? });
        }
        let of_workers = workers.iter().flat_map(|(_, worker)| worker);
        let of_runs = runs.iter().flat_map(|(_, run)| run);
        let names: Vec<_> = of_workers
            .map(|worker| (&worker.spec.session, &worker.spec.name))
            .chain(of_runs.map(|run| (&run.spec.session, &run.spec.name)))
            .collect();
        // A refused worker was never made, so only its session says where it would have been.
        let is_here = |(session, name): (Name, Option<Name>)| match name.filter(|name| {
            home.worker_dir(&session, name).exists() || home.run_dir(&session, name).exists()
        }) {
            Some(name) => names.contains(&(&session, &name)),
            None => session == caller.session || names.iter().any(|(own, _)| **own == session),
        };
        let mut decision_journals = decisions::journals(home, None)?;
        decision_journals.retain(|journal| decisions::owner(journal).is_some_and(is_here));
        Ok(Self {
            title: focus.title(),
            session: None,
            is_named: false,
            decision_journals,
            labels: Labels::telling_apart(names),
            worker_dirs: workers.into_iter().map(|(dir, _)| dir).collect(),
            run_dirs: runs.into_iter().map(|(dir, _)| dir).collect(),
            elsewhere,
        })
    }

    /// Lists the journals of the worker in `dir`.
    pub fn of_worker(home: &Home, dir: PathBuf, name: &Name) -> Result<Self> {
        let session: Name = dir.parent().map_or("", files::file_name).parse()?;
        let decisions = decisions::journal(home, &session, Some(name));
        Ok(Self {
            title: format!("worker {name}"),
            session: Some(session),
            is_named: true,
            worker_dirs: vec![dir],
            run_dirs: Vec::new(),
            decision_journals: Vec::from_iter(decisions.exists().then_some(decisions)),
            labels: Labels::bare(),
            elsewhere: Vec::new(),
        })
    }

    /// Lists the journals of the run in `dir`, and of its workers.
    pub fn of_run(home: &Home, dir: PathBuf) -> Result<Self> {
        let run = Run::unread(home, dir.clone())?;
        let workers = run.workers()?;
        let names = workers.iter().map(|worker| &worker.spec.name).chain([&run.spec.name]);
        let journals = names.map(|name| decisions::journal(home, &run.spec.session, Some(name)));
        Ok(Self {
            title: format!("plan {}", run.spec.name),
            session: Some(run.spec.session.clone()),
            is_named: true,
            decision_journals: journals.filter(|journal| journal.exists()).collect(),
            worker_dirs: workers.into_iter().map(|worker| worker.dir).collect(),
            run_dirs: vec![dir],
            labels: Labels::bare(),
            elsewhere: Vec::new(),
        })
    }
}
