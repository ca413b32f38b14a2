//! Which part of the record a request is about.

use std::path::PathBuf;

use crate::error::Result;
use crate::model::ids::Name;
use crate::plans::store::Run;
use crate::store::{Home, decisions, files};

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
        })
    }
}
