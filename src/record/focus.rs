//! Which work `status`, `top` and `report` lead with, and a count of the rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::model::ids::Name;
use crate::model::report::Urgency;
use crate::model::spec::Spec;
use crate::plans::run::orders::RunSpec;
use crate::plans::store::Run;
use crate::platform::paths;
use crate::store::Worker;
use crate::workers::caller::Caller;

/// The work that a caller most likely means.
pub enum Focus {
    /// For a person in a repository: all its work, whoever started it.
    Repository(PathBuf),
    /// For anyone else.
    Session(Name),
}

/// The workers and runs that are in focus, each with its directory, and a count of the others.
#[derive(Default)]
pub struct Selection {
    pub workers: Vec<(PathBuf, Result<Worker>)>,
    /// Their journals have not been read.
    pub runs: Vec<(PathBuf, Result<Run>)>,
    pub elsewhere: Vec<Elsewhere>,
}

/// The work in one other repository, directory or session.
#[derive(Default, Serialize, Deserialize)]
pub struct Elsewhere {
    pub place: String,
    pub runs: usize,
    /// Apart from those of the runs.
    pub workers: usize,
    /// How many of both need a person.
    pub needs: usize,
}

impl Focus {
    /// Returns the caller's focus.
    pub fn of(caller: &Caller) -> Self {
        let cwd = caller.cwd().ok().and_then(|cwd| paths::canonical(cwd).ok());
        let repository = cwd.filter(|_| caller.is_person).and_then(|cwd| repository_of(&cwd));
        repository.map_or_else(|| Self::Session(caller.session.clone()), Self::Repository)
    }

    /// Names it, such as `~/shop` or `session default`.
    pub fn title(&self) -> String {
        match self {
            Self::Repository(root) => paths::with_tilde(root),
            Self::Session(session) => format!("session {session}"),
        }
    }

    /// Says where a worker is, unless it is in focus.
    pub fn place_of_worker(&self, spec: &Spec) -> Option<String> {
        self.place(&spec.session, spec.workplace().map_or(&spec.cwd, |worktree| &worktree.origin))
    }

    /// Says where a run is, unless it is in focus.
    pub fn place_of_run(&self, spec: &RunSpec) -> Option<String> {
        self.place(&spec.session, &spec.worktree.origin)
    }

    fn place(&self, session: &Name, dir: &Path) -> Option<String> {
        match self {
            Self::Repository(root) => {
                let place = repository_of(dir).unwrap_or_else(|| dir.into());
                (place != *root).then(|| paths::with_tilde(&place))
            }
            Self::Session(own) => (own != session).then(|| format!("session {session}")),
        }
    }

    /// Sorts all that the caller may see. What cannot be read counts as in focus, so that its error
    /// is shown.
    pub fn select(&self, caller: &Caller) -> Result<Selection> {
        let (home, session) = (&caller.home, (!caller.is_person).then_some(&caller.session));
        let (mut selection, mut others) = (Selection::default(), BTreeMap::new());
        let mut count = |place: String, is_run: bool, urgency: Result<Urgency>| {
            let sum: &mut Elsewhere =
                others.entry(place.clone()).or_insert(Elsewhere { place, ..Elsewhere::default() });
            *(if is_run { &mut sum.runs } else { &mut sum.workers }) += 1;
            sum.needs += usize::from(urgency.is_ok_and(Urgency::needs_a_person));
        };
        for dir in home.worker_dirs(session)? {
            let worker = Worker::open(home, dir.clone());
            match worker.as_ref().ok().and_then(|one| Some((one, self.place_of_worker(&one.spec)?)))
            {
                None => selection.workers.push((dir, worker)),
                Some((worker, _)) if worker.spec.plan.is_some() => {}
                Some((worker, place)) => {
                    count(place, false, worker.state().map(|state| worker.status(&state).urgency()))
                }
            }
        }
        for dir in Run::dirs(home, session)? {
            let run = Run::unread(home, dir.clone());
            // A session's list has the runs that it has adopted, wherever they were started.
            let place = run.as_ref().ok().and_then(|run| self.place_of_run(&run.spec));
            match place.filter(|_| session.is_none()) {
                None => selection.runs.push((dir, run)),
                Some(place) => {
                    count(place, true, Run::open(home, dir).map(|run| run.report().urgency()))
                }
            }
        }
        selection.elsewhere = others.into_values().collect();
        selection.elsewhere.sort_by_key(|sum| Reverse(sum.needs));
        Ok(selection)
    }
}

/// Names workers and runs as briefly as a command would still understand.
pub enum Labels {
    /// Every name has its session.
    Full,
    /// Only the names in these sessions do. They are given by their keys.
    Within(HashSet<String>),
}

impl Labels {
    /// Returns labels that have no session.
    pub fn bare() -> Self {
        Self::Within(HashSet::new())
    }

    /// Returns labels that tell these apart. Each is a session and a name.
    pub fn telling_apart<'a>(all: impl IntoIterator<Item = (&'a Name, &'a Name)>) -> Self {
        let mut sessions = HashMap::<_, Vec<_>>::new();
        for (session, name) in all {
            sessions.entry(name.key()).or_default().push(session.key());
        }
        let shared = sessions.into_values().filter(|sessions| sessions.len() > 1).flatten();
        let shell = Name::default_session().key();
        Self::Within(shared.filter(|session| *session != shell).collect())
    }

    /// Returns the label of one worker or run.
    pub fn of(&self, session: &Name, name: &Name) -> String {
        match self {
            Self::Within(sessions) if !sessions.contains(&session.key()) => name.to_string(),
            _ => format!("{session}/{name}"),
        }
    }
}

/// Returns the root of the checkout that holds `dir`. Asking git would cost each command a process.
pub fn checkout_of(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|dir| dir.join(".git").exists())
}

/// Returns the root of the main checkout of the repository that holds `dir`, which all its
/// worktrees have in common.
fn repository_of(dir: &Path) -> Option<PathBuf> {
    let checkout = checkout_of(dir)?;
    let main = || {
        let link = std::fs::read_to_string(checkout.join(".git")).ok()?;
        let own = checkout.join(link.strip_prefix("gitdir: ")?.trim_end());
        let common = std::fs::read_to_string(own.join("commondir")).ok()?;
        let common = paths::canonical(own.join(common.trim_end())).ok()?;
        Some(if common.ends_with(".git") { common.parent()?.into() } else { common })
    };
    Some(main().unwrap_or_else(|| checkout.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_session_that_shares_a_name_is_spelled_out() {
        let names = [("default", "a"), ("one", "A"), ("one", "b"), ("two", "c")]
            .map(|(session, name)| (session.parse().unwrap(), name.parse().unwrap()));
        let labels = Labels::telling_apart(names.iter().map(|(session, name)| (session, name)));
        assert_eq!(
            names.map(|(session, name)| labels.of(&session, &name)),
            ["a", "one/A", "one/b", "c"]
        );
    }
}
