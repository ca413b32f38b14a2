//! The part of the link that keeps one host's mirrors current, and knows which of them can still
//! change.

use std::collections::{HashMap, HashSet};

use tokio::task::JoinSet;
use uuid::Uuid;

use super::messages::Following;
use super::pair;
use crate::error::{Kind, Result};
use crate::model::decide::WorkerChange;
use crate::model::host::Host;
use crate::model::ids::Target;
use crate::model::outcome::Failure;
use crate::model::state::WorkerState;
use crate::store::Worker;
use crate::store::mirror::{Cursor, Piece};
use crate::workers::caller::Caller;

/// The mirrors of one host's workers.
pub struct Mirrors {
    pub caller: Caller,
    host: Host,
    followed: HashMap<Uuid, Worker>,
    active: HashSet<Uuid>,
    /// The mirrors whose updates cannot be applied on this connection.
    stuck: HashSet<Uuid>,
    /// The tasks that each bring one worker's files back.
    fetches: JoinSet<(Worker, Result<()>)>,
    fetching: HashSet<Uuid>,
}

impl Mirrors {
    /// Returns an empty set of mirrors.
    pub fn new(caller: Caller, host: Host) -> Self {
        Self {
            caller,
            host,
            followed: HashMap::new(),
            active: HashSet::new(),
            stuck: HashSet::new(),
            fetches: JoinSet::new(),
            fetching: HashSet::new(),
        }
    }

    /// Returns whether any worker is active, or is having its files brought back.
    pub fn are_at_work(&self) -> bool {
        !self.active.is_empty() || !self.fetches.is_empty()
    }

    /// Returns whether no mirror is followed.
    pub fn is_empty(&self) -> bool {
        self.followed.is_empty()
    }

    /// Returns whether the mirror with this uid is followed.
    pub fn has(&self, uid: Uuid) -> bool {
        self.followed.contains_key(&uid)
    }

    /// Finds the host's mirrors afresh, as each connection begins. A closed worker is left out once
    /// its files are here.
    pub fn list(&mut self) -> Vec<(Worker, WorkerState)> {
        self.followed.clear();
        self.active.clear();
        self.stuck.clear();
        let is_ours = |worker: &Worker| {
            worker.spec.remote.as_ref().is_some_and(|remote| remote.host == self.host)
        };
        let workers = self
            .caller
            .home
            .workers(None)
            .unwrap_or_default()
            .into_iter()
            .flatten()
            .filter(is_ours);
        let mut found: Vec<_> =
            workers.filter_map(|worker| Some((worker.clone(), worker.state().ok()?))).collect();
        found.retain(|(worker, state)| {
            let is_owed = pair::is_due(worker, state) || state.out_of_reach().is_some();
            (is_owed || !state.is_closed_and_down()) && !state.is_gone_from_host()
        });
        found.iter().for_each(|(worker, state)| self.know(worker, state));
        found
    }

    /// Opens one mirror, and starts following it.
    pub fn open(&mut self, target: &Target) -> Result<(Worker, WorkerState)> {
        let worker = self.caller.find(target)?;
        let state = worker.state()?;
        self.know(&worker, &state);
        Ok((worker, state))
    }

    fn know(&mut self, worker: &Worker, state: &WorkerState) {
        let uid = worker.spec.uid;
        self.followed.insert(uid, worker.clone());
        if state.is_active() {
            self.active.insert(uid)
        } else {
            self.active.remove(&uid)
        };
    }

    /// Applies a piece from the host to its mirror.
    pub fn take(&mut self, uid: Uuid, piece: Piece) {
        let Some(worker) = self.followed.get(&uid).filter(|_| !self.stuck.contains(&uid)).cloned()
        else {
            return;
        };
        let take = || {
            let mut transaction = worker.begin()?;
            let ended = transaction.state.ended();
            transaction.take(piece)?;
            transaction.commit().map(|state| (state.ended() > ended, state))
        };
        match take() {
            Ok((has_ended_a_task, state)) => {
                self.know(&worker, &state);
                if has_ended_a_task {
                    self.fetch_if_due(&worker, &state);
                }
            }
            Err(error) if error.kind == Kind::NotFound => self.forget(uid),
            Err(error) => self.give_up_on(uid, error.message),
        }
    }

    /// Returns whether some mirror could not be updated, so that a new connection might do better.
    pub fn are_stuck(&self) -> bool {
        !self.stuck.is_empty()
    }

    /// Stops updating a mirror on this connection, and records why.
    pub fn give_up_on(&mut self, uid: Uuid, why: String) {
        if let Some(worker) = self.followed.get(&uid) {
            drop(
                worker.record(WorkerChange::Reach { trouble: Some(crate::text::line(&why, 300)) }),
            );
            self.stuck.insert(uid);
        }
    }

    /// Records that the host does not have the worker. With `is_told`, a waiting caller gets the
    /// reason directly, so the result is marked as read.
    pub fn end(&mut self, uid: Uuid, failure: Failure, is_told: bool) {
        let record = |worker: &Worker| {
            let mut transaction = worker.begin()?;
            transaction.decide(WorkerChange::GoneFromHost { failure })?;
            if is_told {
                transaction.decide(WorkerChange::Read { task: 1 })?;
            }
            transaction.commit()
        };
        drop(self.followed.get(&uid).map(record));
        self.forget(uid);
    }

    fn forget(&mut self, uid: Uuid) {
        self.followed.remove(&uid);
        self.active.remove(&uid);
    }

    /// Records in each active mirror that the host cannot be reached.
    pub fn mark_out_of_reach(&mut self, why: &str) {
        for (worker, _) in self.list().iter().filter(|(_, state)| state.is_active()) {
            drop(worker.record(WorkerChange::Reach { trouble: Some(why.into()) }));
        }
    }

    /// Records in each mirror that it is current again.
    pub fn mark_caught_up(&mut self) {
        let current: Vec<_> = self
            .followed
            .values()
            .filter(|worker| !self.stuck.contains(&worker.spec.uid))
            .cloned()
            .collect();
        for worker in current {
            if let Ok(state) = worker.record(WorkerChange::Reach { trouble: None }) {
                self.fetch_if_due(&worker, &state);
            }
        }
    }

    /// Starts bringing a finished task's files back, so that the work is here even if the host is
    /// gone when someone wants it.
    fn fetch_if_due(&mut self, worker: &Worker, state: &WorkerState) {
        if !pair::is_due(worker, state) || !self.fetching.insert(worker.spec.uid) {
            return;
        }
        let (caller, worker) = (self.caller.clone(), worker.clone());
        self.fetches.spawn_blocking(move || {
            let fetched = pair::bring_back(&caller, &worker);
            (worker, fetched)
        });
    }

    /// Waits for a fetch to end, and returns whether it lost the host. Any other error is met again
    /// by whoever asks for the work.
    pub async fn fetched(&mut self) -> Option<bool> {
        let (worker, fetched) = self.fetches.join_next().await?.ok()?;
        self.fetching.remove(&worker.spec.uid);
        // Another task may have ended meanwhile.
        if let (Ok(()), Ok(state)) = (&fetched, worker.state()) {
            self.fetch_if_due(&worker, &state);
        }
        Some(fetched.is_err_and(|error| error.kind == Kind::Unreachable))
    }
}

/// Returns what the host needs to know in order to send a mirror's updates.
pub fn following(worker: &Worker, state: &WorkerState) -> Following {
    Following {
        uid: worker.spec.uid,
        target: worker.spec.target_on_host(),
        cursor: Cursor::of(worker, state),
    }
}
