//! Which part of the record a request is about.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::model::ids::{Name, Target};
use crate::plans::store::Run;
use crate::store::{decisions, files};
use crate::workers::caller::Caller;

/// As the caller names it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Of(Target),
    Session,
    Everything,
}

/// Where that part is kept.
pub(super) struct Sources {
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

impl Scope {
    pub(super) fn sources(&self, caller: &Caller) -> Result<Sources> {
        match self {
            Self::Of(target) => match Run::dir_of(caller, target)? {
                Some(dir) => of_run(caller, dir),
                None => of_worker(caller, target.whole_worker()?),
            },
            Self::Session => of_sessions(caller, Some(&caller.session)),
            Self::Everything => of_sessions(caller, None),
        }
    }
}

fn of_sessions(caller: &Caller, session: Option<&Name>) -> Result<Sources> {
    Ok(Sources {
        title: session.map_or("all sessions".into(), |session| format!("session {session}")),
        session: session.cloned(),
        is_named: false,
        worker_dirs: caller.home.worker_dirs(session)?,
        run_dirs: Run::dirs(&caller.home, session)?,
        decision_journals: decisions::journals(&caller.home, session)?,
    })
}

fn of_worker(caller: &Caller, target: &Target) -> Result<Sources> {
    let dir = caller.find_dir(target)?;
    let session: Name = dir.parent().map_or("", files::file_name).parse()?;
    let decisions = decisions::journal(&caller.home, &session, Some(&target.worker));
    Ok(Sources {
        title: format!("worker {}", target.worker),
        session: Some(session),
        is_named: true,
        worker_dirs: vec![dir],
        run_dirs: Vec::new(),
        decision_journals: Vec::from_iter(decisions.exists().then_some(decisions)),
    })
}

fn of_run(caller: &Caller, dir: PathBuf) -> Result<Sources> {
    let run = Run::unread(&caller.home, dir.clone())?;
    let workers = run.workers()?;
    let names = workers.iter().map(|worker| &worker.spec.name).chain([&run.spec.name]);
    let journals = names.map(|name| decisions::journal(&caller.home, &run.spec.session, Some(name)));
    Ok(Sources {
        title: format!("plan {}", run.spec.name),
        session: Some(run.spec.session.clone()),
        is_named: true,
        decision_journals: journals.filter(|journal| journal.exists()).collect(),
        worker_dirs: workers.into_iter().map(|worker| worker.dir).collect(),
        run_dirs: vec![dir],
    })
}
