//! Synchronizes a mirror's worktree with its replica on the host. What has changed here goes over
//! before a task, and what has changed there comes back after it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::client::HostClient;
use super::guest::ListHarnesses;
use super::parcel;
use super::replicas::{
    FindMissing, ImportPack, InspectReplica, LOCK_WITHIN, MissingObjects, Pack, PrepareReplica,
    ReplicaAddress, ReplicaState, SyncReplica,
};
use crate::error::{ErrorContext, Kind, Result};
use crate::git::pack::{PackCheck, require_id};
use crate::git::replica::{Replica, ReplicaContent};
use crate::git::{Git, worktree};
use crate::model::options::Access;
use crate::model::spec::{Spec, Worktree};
use crate::model::state::WorkerState;
use crate::platform::fs::Lock;
use crate::store::host::HostDir;
use crate::store::{Worker, files};
use crate::text;
use crate::workers::caller::Caller;

/// What the two held when they were last synchronized. Git's filters, or a sparse checkout, can
/// make that differ.
#[derive(Serialize, Deserialize)]
struct LastSync {
    here: ReplicaContent,
    there: ReplicaContent,
    /// The newest task, by its `uid`, whose work has come back whole.
    task: Option<String>,
    /// As [`ReplicaState::stranded`].
    stranded: Option<String>,
}

/// A worktree on this machine, with the client and the address of its replica.
pub struct Pair<'a> {
    client: &'a HostClient<'a>,
    address: ReplicaAddress,
    worktree: &'a Worktree,
    origin: Git,
    baseline_dir: PathBuf,
    is_confined: bool,
}

fn record_path(baseline_dir: &Path, host: &HostDir) -> PathBuf {
    baseline_dir.join(format!("alike-{}.json", host.key()))
}

fn read(path: &Path) -> Result<Option<LastSync>> {
    let bytes = files::if_present(fs::read(path)).at("read", path)?;
    bytes.map(|bytes| serde_json::from_slice(&bytes).at("read", path)).transpose()
}

fn last_sync_of(worker: &Worker) -> Option<LastSync> {
    let host = HostDir::new(&worker.home, &worker.spec.remote.as_ref()?.host);
    read(&record_path(&worker.baseline_dir(), &host)).ok().flatten()
}

fn has_come_back(worker: &Worker, state: &WorkerState) -> bool {
    worker.spec.remote.is_none()
        || last_sync_of(worker)
            .is_some_and(|last_sync| last_sync.task == Some(worker.spec.task_uid(state.tasks)))
}

/// Describes the work of a mirror that could not be brought back, if there is any.
pub fn stranded(worker: &Worker) -> Option<String> {
    let why = last_sync_of(worker)?.stranded?;
    Some(format!(
        "work that cannot leave {}: {}",
        worker.spec.remote.as_ref()?.host,
        text::line(&why, 300)
    ))
}

/// Returns whether a mirror's last task has ended, and the files of its own worktree have not come
/// back yet.
pub fn is_due(worker: &Worker, state: &WorkerState) -> bool {
    worker.spec.worktree.is_some()
        && state.contract.is_some()
        && state.open.is_empty()
        && !has_come_back(worker, state)
}

/// Makes a mirror's worktree hold what its worker has done. With the host out of reach, the last
/// task's work will do.
pub fn bring_back(caller: &Caller, worker: &Worker) -> Result<()> {
    // A plan's reviewer has no contract, and changes nothing.
    if worker.spec.remote.is_none() || worker.state()?.contract.is_none() {
        return Ok(());
    }
    let Some(client) = HostClient::of(caller, worker)? else { return Ok(()) };
    let Some(pair) = Pair::new(&client, &worker.spec, worker.baseline_dir())? else {
        return Ok(());
    };
    let state = worker.state()?;
    let fetched = if state.is_gone_from_host() {
        let cause = format!("{} no longer has the work of {}", client.dir.host, worker.spec.name);
        Err(Kind::NotFound.error(
            cause,
            "use `merge --force` to merge the work that had come back, or `spawn` a new worker",
        ))
    } else {
        // Whoever has the turn may be waiting for the host.
        client.ask_blocking(ListHarnesses {}).and_then(|_| pair.fetch(worker))
    };
    match fetched {
        Err(error)
            if matches!(error.kind, Kind::Unreachable | Kind::NotFound)
                && has_come_back(worker, &state) =>
        {
            Ok(())
        }
        fetched => fetched,
    }
}

impl<'a> Pair<'a> {
    /// Returns the pair for a worker, or `None` if it has no worktree.
    pub fn new(
        client: &'a HostClient<'a>,
        spec: &'a Spec,
        baseline_dir: PathBuf,
    ) -> Result<Option<Self>> {
        let (Some(address), Some(worktree)) =
            (ReplicaAddress::of(&client.caller.home, spec), spec.workplace())
        else {
            return Ok(None);
        };
        let origin = worktree::origin(worktree, address.programs())?;
        Ok(Some(Self {
            client,
            address,
            worktree,
            origin,
            baseline_dir,
            is_confined: spec.access == Access::Confined,
        }))
    }

    /// Sends the host what it needs before the worker is made.
    pub fn prepare(&self) -> Result<()> {
        if self.address.owner.is_some() {
            self.send_objects(vec![self.worktree.base_commit.to_string()])
        } else {
            self.prepare_replica()
        }
    }

    /// Sends what has changed here before a later task. The user's branch goes over too, so that
    /// the worker can merge it.
    pub fn hand_over(&self, worker: &Worker) -> Result<()> {
        let state = worker.state()?;
        if !state.open.is_empty() {
            return self.send_objects(Vec::new());
        }
        if self.address.owner.is_none() {
            return self.prepare_replica();
        }
        if !has_come_back(worker, &state) {
            bring_back(self.client.caller, worker)?;
        }
        let _lock = self.lock()?;
        let last_sync = self.last_sync()?;
        let here = self.replica()?.content()?;
        self.send_objects(here.ids())?;
        if here == last_sync.here {
            return Ok(());
        }
        let merged = state.checkout.and_then(|checkout| checkout.merged);
        let align = SyncReplica {
            replica: self.address.clone(),
            own: last_sync.there,
            from: last_sync.here,
            to: here.clone(),
            merged,
        };
        self.note(&LastSync {
            here,
            there: self.client.ask_blocking(align)?,
            task: last_sync.task,
            stranded: last_sync.stranded,
        })
    }

    fn prepare_replica(&self) -> Result<()> {
        let _lock = self.lock()?;
        let here = self.replica()?.content()?;
        self.send_objects([here.ids(), vec![self.worktree.base_commit.to_string()]].concat())?;
        let request = PrepareReplica {
            replica: self.address.clone(),
            content: here.clone(),
            setup: self.worktree.setup.clone(),
            teardown: self.worktree.teardown.clone(),
            is_confined: self.is_confined,
        };
        self.note(&LastSync {
            here,
            there: self.client.ask_blocking(request)?,
            task: None,
            stranded: None,
        })
    }

    /// Makes sure that the host's copy has these objects and the user's HEAD.
    fn send_objects(&self, mut ids: Vec<String>) -> Result<()> {
        let original = self.origin.original()?;
        ids.push(original.head.clone());
        let missing =
            self.client.ask_blocking(FindMissing { replica: self.address.clone(), ids })?;
        let mut parcel = None;
        if !missing.ids.is_empty() {
            let pack = self.scratch_file()?;
            self.origin.pack(&missing.ids, &missing.known, &pack)?;
            parcel = Some(parcel::upload(self.client, &pack)?);
        }
        self.client.ask_blocking(ImportPack { replica: self.address.clone(), parcel, original })
    }

    fn fetch(&self, worker: &Worker) -> Result<()> {
        let _lock = self.lock()?;
        let state = worker.state()?;
        let last_sync = self.last_sync()?;
        let last = (state.ended() > 0).then(|| worker.report(state.ended(), &state)).transpose()?;
        let verified = last.and_then(|report| report.verification?.snapshot);
        let mut ids: Vec<_> =
            verified.iter().flat_map(|snapshot| snapshot.ids()).map(String::from).collect();
        let base = self.worktree.base_commit.clone();
        let ReplicaState { content: there, stranded } = self
            .client
            .ask_blocking(InspectReplica { replica: self.address.clone(), verified, base })?;
        ids.extend(there.ids());
        ids.iter().try_for_each(|id| require_id(id).map(drop))?;

        let ids = self.origin.missing(&ids)?;
        if !ids.is_empty() {
            let known = [
                last_sync.there.ids(),
                vec![self.worktree.base_commit.to_string(), self.origin.original()?.head],
            ]
            .concat();
            let missing = MissingObjects { ids, known: self.origin.present(&known)? };
            let pack = self.scratch_file()?;
            let id = uuid::Uuid::new_v4();
            self.client.ask_blocking(Pack {
                replica: self.address.clone(),
                missing,
                parcel: id,
            })?;
            parcel::download(self.client, id, &pack)?;
            self.origin.unpack(&pack, PackCheck::Strict)?;
        }
        let here = self.replica()?.follow(&last_sync.here, &last_sync.there, &there)?;
        self.note(&LastSync {
            here,
            there,
            task: state.open.is_empty().then(|| worker.spec.task_uid(state.tasks)),
            stranded,
        })
    }

    fn replica(&self) -> Result<Replica> {
        Replica::open(
            self.worktree,
            self.address.owner.is_none(),
            &self.baseline_dir,
            self.address.programs(),
        )
    }

    fn last_sync(&self) -> Result<LastSync> {
        let at_first = || {
            let base = ReplicaContent::of_commit(&self.origin, &self.worktree.base_commit)?;
            Ok(LastSync { here: base.clone(), there: base, task: None, stranded: None })
        };
        read(&record_path(&self.baseline_dir, &self.client.dir))?.map_or_else(at_first, Ok)
    }

    fn note(&self, last_sync: &LastSync) -> Result<()> {
        let path = record_path(&self.baseline_dir, &self.client.dir);
        files::replace(&path, serde_json::to_vec(last_sync).at("write", &path)?)
    }

    fn lock(&self) -> Result<File> {
        let path = self.baseline_dir.join("turn");
        files::lock_as(files::lock_file(&path)?, &path, Lock::Exclusive, LOCK_WITHIN)
    }

    fn scratch_file(&self) -> Result<tempfile::TempPath> {
        let dir = self.client.dir.path();
        Ok(tempfile::NamedTempFile::new_in(&dir).at("write in", &dir)?.into_temp_path())
    }
}
