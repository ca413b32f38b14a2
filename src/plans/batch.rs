//! What the runs of one command share: a scheduler, a number of jobs, the money and the usage
//! limits.
//!
//! A run says in its own journal which batch it is in, so the batch keeps no list of them. Its
//! journal is always locked last, and the [`Gate`] first.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use uuid::Uuid;

use super::store::Run;
use crate::adapters::assets::Assets;
use crate::error::{ErrorContext, Kind, Result};
use crate::model::launch_mark::LaunchMark;
use crate::model::options::Access;
use crate::model::state::CLAIM_WITHIN;
use crate::platform::fs::Lock;
use crate::platform::{env, process};
use crate::store::journal::{self, Journal, JournalEntry, JournalState};
use crate::store::{Home, Worker, files, liveness, watcher};
use crate::workers::caller::Caller;

/// How long to wait for the gate. A command holds the gate while it queues all its runs.
const GATE_WITHIN: Duration = Duration::from_hours(1);

/// One batch's folder.
#[derive(Clone)]
pub struct Batch {
    pub uid: Uuid,
    home: Home,
    dir: PathBuf,
}

/// Where a batch stands. Each line of its journal has all of it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Ledger {
    /// How many schedulers it has had. Only the last one may act.
    pub schedulers: u32,
    pub jobs: Option<usize>,
    pub max_total_usd: Option<f64>,
    pub spent_usd: f64,
    /// The last command was cut off, or is still at work, before it had queued all its runs.
    #[serde(default)]
    pub is_partial: bool,
    /// When each harness or model that is at a usage limit may be tried again.
    pub limits: BTreeMap<String, humantime_serde::Serde<SystemTime>>,
}

/// One change to a [`Ledger`].
#[derive(Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub enum LedgerChange {
    /// A command has set these limits. One that it leaves out stays as it was.
    Ordered {
        jobs: Option<usize>,
        max_total_usd: Option<f64>,
    },
    /// The command has queued all its runs.
    Filled,
    Claimed {
        pid: u32,
    },
    Spent {
        run: Uuid,
        usd: f64,
    },
    Limited {
        #[serde(rename = "seat")]
        assignee: String,
        #[serde(with = "humantime_serde")]
        until: SystemTime,
    },
    /// A change that a later build wrote.
    #[serde(other)]
    Unknown,
}

impl Ledger {
    fn apply(&mut self, change: &LedgerChange) {
        match change {
            LedgerChange::Ordered { jobs, max_total_usd } => {
                self.jobs = jobs.or(self.jobs);
                self.max_total_usd = max_total_usd.or(self.max_total_usd);
                // The person may have had a limit lifted.
                self.limits.clear();
                self.is_partial = true;
            }
            LedgerChange::Filled => self.is_partial = false,
            LedgerChange::Claimed { .. } => self.schedulers += 1,
            LedgerChange::Spent { usd, .. } => self.spent_usd += usd,
            LedgerChange::Limited { assignee, until } => {
                self.limits.insert(assignee.clone(), (*until).into());
            }
            LedgerChange::Unknown => {}
        }
    }
}

impl JournalState for Ledger {
    type Event = LedgerChange;
    const FORMAT: u32 = 1;
    const IF_DAMAGED: &str =
        "delete it, and give the batch its `--jobs` and `--max-total-usd` again";

    fn must_survive(&self, change: &LedgerChange) -> bool {
        matches!(change, LedgerChange::Ordered { .. }) || self.max_total_usd.is_some()
    }
}

/// The right to queue a batch's runs, or to start them. Its scheduler cannot leave while another
/// holds it.
pub struct Gate {
    pub batch: Batch,
    _lock: File,
}

/// Keeps a batch from starting steps until it is dropped, so that its jobs are free for the drafts
/// that follow a person's answers. It is a locked file, and so also ends with its process.
pub struct Hold(NamedTempFile);

impl Hold {
    /// Makes a hold, which the command passes on to its scheduler by [`Self::path`].
    pub fn new(home: &Home) -> Result<Self> {
        let dir = home.batches_dir();
        files::create_dir(&dir)?;
        let file = NamedTempFile::with_prefix_in(".hold-", &dir).at("write in", &dir)?;
        file.as_file().lock().at("lock", file.path()).map(|()| Self(file))
    }

    /// Returns the file that is locked for as long as it lasts.
    pub fn path(&self) -> PathBuf {
        self.0.path().into()
    }
}

impl Batch {
    /// Returns the batch with this id. Its folder is made when it is first used.
    pub fn new(home: &Home, uid: Uuid) -> Self {
        Self { uid, home: home.clone(), dir: home.batches_dir().join(uid.to_string()) }
    }

    /// Reads where it stands.
    pub fn ledger(&self) -> Result<Ledger> {
        self.lock().map(|(_, ledger)| ledger)
    }

    /// Appends the changes as one line, and returns where it then stands.
    pub fn record(&self, changes: Vec<LedgerChange>) -> Result<Ledger> {
        let (mut journal, ledger) = self.lock()?;
        self.append(&mut journal, ledger, changes)
    }

    /// Returns the present scheduler's number, and the file that it keeps locked for life.
    pub fn scheduler_lock(&self) -> Result<(u32, File)> {
        let number = self.ledger()?.schedulers;
        Ok((number, files::lock_file(&self.alive_path(number))?))
    }

    /// Returns whether a scheduler is at work.
    pub fn has_scheduler(&self) -> Result<bool> {
        // The journal's lock keeps a successor from taking over between the two looks.
        let (_journal, ledger) = self.lock()?;
        liveness::is_held(&files::lock_file(&self.alive_path(ledger.schedulers))?)
    }

    /// Makes this process the scheduler with this number, unless another has become that. Returns
    /// its lock.
    pub fn claim(&self, number: u32) -> Result<Option<File>> {
        let (mut journal, ledger) = self.lock()?;
        if ledger.schedulers + 1 != number {
            return Ok(None);
        }
        let path = self.alive_path(number);
        let alive = files::lock(files::lock_file(&path)?, &path)?;
        self.append(&mut journal, ledger, vec![LedgerChange::Claimed { pid: std::process::id() }])
            .map(|_| Some(alive))
    }

    /// Waits for the gate.
    pub fn enter(&self) -> Result<Gate> {
        let path = self.dir.join("gate");
        files::create_dir(&self.dir)?;
        let _lock = files::lock_as(files::lock_file(&path)?, &path, Lock::Exclusive, GATE_WITHIN)?;
        Ok(Gate { batch: self.clone(), _lock })
    }

    /// Deletes the batches that no run is in any more.
    pub fn prune(home: &Home) -> Result<()> {
        let dirs = files::list(&home.batches_dir())?;
        let batch_of = |dir| Run::unread(home, dir)?.summary().map(|summary| summary.batch);
        let mut unused: Vec<_> =
            dirs.iter().filter_map(|dir| files::file_name(dir).parse::<Uuid>().ok()).collect();
        for dir in if unused.is_empty() { Vec::new() } else { Run::dirs(home, None)? } {
            let batch = batch_of(dir).unwrap_or_default();
            unused.retain(|uid| Some(*uid) != batch);
        }
        for batch in unused.into_iter().map(|uid| Self::new(home, uid)) {
            let _gate = batch.enter()?;
            if !batch.has_scheduler()? {
                Worker::delete_dir(&batch.dir)?;
            }
        }
        Ok(())
    }

    fn alive_path(&self, number: u32) -> PathBuf {
        self.dir.join(format!("alive-{number}"))
    }

    fn lock(&self) -> Result<(Journal<Ledger>, Ledger)> {
        let path = self.dir.join(journal::FILE);
        loop {
            let Some(journal) = Journal::<Ledger>::lock(path.clone())? else {
                files::create_dir(&self.dir).and_then(|()| files::lock_file(&path))?;
                continue;
            };
            let last = journal.newest_first().next().transpose()?;
            return Ok((journal, last.map(|record| record.state).unwrap_or_default()));
        }
    }

    fn append(
        &self,
        journal: &mut Journal<Ledger>,
        mut state: Ledger,
        events: Vec<LedgerChange>,
    ) -> Result<Ledger> {
        if !events.is_empty() {
            events.iter().for_each(|change| state.apply(change));
            journal.append(JournalEntry {
                owner: self.uid,
                at: SystemTime::now(),
                events,
                state: state.clone(),
            })?;
        }
        Ok(state)
    }
}

impl Gate {
    /// Starts a scheduler unless there is one.
    pub fn require_scheduler(&self, caller: &Caller) -> Result<()> {
        if self.batch.has_scheduler()? { Ok(()) } else { self.replace_scheduler(caller, None) }
    }

    /// Starts a scheduler, which takes over from any other. The runners that it starts get the
    /// caller's environment. `hold` is the path of a [`Hold`].
    pub fn replace_scheduler(&self, caller: &Caller, hold: Option<&Path>) -> Result<()> {
        let batch = &self.batch;
        if batch.ledger()?.schedulers > 0 && !batch.has_scheduler()? {
            // A run that waited for the last one has crashed, whether or not anyone has looked at
            // it since.
            Run::select(&batch.home, None, |_| false)?;
        }
        let (journal, ledger) = batch.lock()?;
        let number = ledger.schedulers + 1;
        let alive = batch.alive_path(number);
        files::if_present(std::fs::remove_file(&alive)).at("remove", &alive)?;
        drop(journal);

        let exe = Assets::pin(&batch.home)?.exe();
        let mut command = Command::new(&exe);
        command.args(["schedule", &batch.uid.to_string(), &number.to_string()]);
        command.args(caller.known_access()?.as_ref().map(Access::to_string));
        command.args(hold.iter().flat_map(|path| [Path::new("--hold"), path]));
        command.env_clear().envs(caller.launch_env().iter()).env(env::HOME, batch.home.root());
        command.env(env::LAUNCH_MARK, LaunchMark { worker: batch.uid, launch: number }.to_string());
        process::spawn_detached(&mut command).at("start", &exe)?;
        let late = |_| Kind::Launch.error("the scheduler did not start", "run the command again");
        process::block_on(|| async {
            tokio::time::timeout(CLAIM_WITHIN, watcher::appearance(&alive)).await.map_err(late)?
        })
        .doing("wait for the scheduler")?
    }
}
