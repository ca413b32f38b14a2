//! What a host is asked about its copy of a repository, and about the replica of a worktree in it.
//! Each can be repeated.

use std::fs::{self, File};
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::parcel;
use crate::contract::set_up;
use crate::error::{ErrorContext as _, Kind, Result};
use crate::git::baseline::Baseline;
use crate::git::checkout::ManagedCheckout;
use crate::git::copy::Original;
use crate::git::pack::PackCheck;
use crate::git::replica::{Replica, ReplicaContent};
use crate::git::{Git, RepoPrograms, slashed, worktree};
use crate::model::checkout::{MergeRecord, Snapshot};
use crate::model::decide::WorkerChange;
use crate::model::ids::Target;
use crate::model::object_id::CommitId;
use crate::model::spec::{SetUp, Spec, Worktree};
use crate::platform::fs::{Lock, remove_tree};
use crate::store::lease::{Lease, Teardown};
use crate::store::{Home, files};
use crate::supervisor::verifier;
use crate::text;
use crate::workers::{Context, Request, teardown};

/// How long to wait for a replica's lock, whose holder may be running a set-up.
pub(super) const LOCK_WITHIN: Duration = Duration::from_hours(1);
/// The file that holds the command with which a run's replica was set up.
const SET_UP_WITH: &str = "ready";

/// Names a worktree's replica on a host, in words that hold on any system.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReplicaAddress {
    /// The folder of the repository's copy.
    copy: String,
    folder: String,
    /// The worker's directory, from the root.
    within: String,
    /// The worker that owns it, or `None` for a run's worktree, which its workers only borrow.
    pub owner: Option<Target>,
    caller_is_limited: bool,
}

impl ReplicaAddress {
    /// Returns the address of a mirror's replica, if the worker has a worktree.
    pub fn of(home: &Home, spec: &Spec) -> Option<Self> {
        let Worktree { root, origin, .. } = spec.workplace()?;
        let digest = text::sha256(format!("{} {}", home.root().display(), origin.display()));
        Some(Self {
            copy: format!("{}-{digest:.12}", text::slug(files::file_name(origin), 40)),
            folder: files::file_name(root).into(),
            within: slashed(spec.cwd.strip_prefix(root).unwrap_or("".as_ref())),
            owner: spec.worktree.as_ref().map(|_| spec.target_on_host()),
            caller_is_limited: spec.caller_is_limited,
        })
    }

    /// Returns whether git may run the repository's own programs there.
    pub fn programs(&self) -> RepoPrograms {
        RepoPrograms::for_caller(self.caller_is_limited)
    }

    fn copy_dir(&self, home: &Home) -> PathBuf {
        home.root().join("guests").join("repositories").join(&self.copy)
    }

    /// Returns the replica as a worktree of the host's copy. Its folder has another name than the
    /// original's, since a machine may be its own host.
    pub fn worktree(&self, home: &Home, base_commit: CommitId) -> Worktree {
        let root = home.root().join("worktrees").join(format!("{}-twin", self.folder));
        Worktree {
            root,
            branch: format!("mh/{}", self.folder),
            origin: self.copy_dir(home),
            base_commit,
            start_branch: None,
            setup: None,
            teardown: None,
        }
    }

    /// Returns the worker's directory in the replica.
    pub fn cwd(&self, home: &Home) -> PathBuf {
        self.worktree(home, CommitId::default()).root.join(&self.within).components().collect()
    }

    /// Returns the folder for what is kept about a run's replica besides its files.
    pub fn lent_dir(&self, home: &Home) -> PathBuf {
        home.root().join("guests").join("lent").join(&self.folder)
    }

    /// Returns the folder of the replica's baseline.
    pub fn baseline_dir(&self, home: &Home) -> PathBuf {
        let of_owner = self
            .owner
            .as_ref()
            .and_then(|owner| Some(home.worker_dir(owner.session.as_ref()?, &owner.worker)));
        of_owner.unwrap_or_else(|| self.lent_dir(home)).join("baseline")
    }

    fn open(&self, home: &Home) -> Result<Replica> {
        let (worktree, baseline_dir) =
            (self.worktree(home, CommitId::default()), self.baseline_dir(home));
        if !worktree.root.exists() || !baseline_dir.exists() {
            let cause = format!("the worktree {} is gone", worktree.root.display());
            return Err(Kind::NotFound
                .error(cause, "use `merge --force` to merge the work that had come back from it"));
        }
        Replica::open(&worktree, self.owner.is_none(), &baseline_dir, self.programs())
    }

    /// Locks the replica. A request that is sent again may find its first attempt still running.
    fn lock(&self, home: &Home) -> Result<File> {
        lock(home, &self.folder)
    }

    /// Tears down and deletes a run's replica.
    pub fn remove_lent(&self, cx: &Context<'_>) -> Result<()> {
        let home = &cx.caller.home;
        let _lock = self.lock(home)?;
        if self.copy_dir(home).exists() {
            let worktree = self.worktree(home, CommitId::default());
            teardown::run(cx, &worktree)?;
            worktree::remove(&worktree, self.programs())?;
        }
        let dir = self.lent_dir(home);
        files::if_present(remove_tree(&dir)).at("remove", &dir).map(drop)
    }
}

fn lock(home: &Home, name: &str) -> Result<File> {
    let dir = home.root().join("guests").join("locks");
    files::create_dir(&dir)?;
    let path = dir.join(name);
    files::lock_as(files::lock_file(&path)?, &path, Lock::Exclusive, LOCK_WITHIN)
}

/// Makes the copy if there is none, and says what it needs.
#[derive(Serialize, Deserialize)]
pub struct FindMissing {
    #[serde(rename = "twin")]
    pub replica: ReplicaAddress,
    pub ids: Vec<String>,
}

/// What a copy lacks, and what it need not be sent.
#[derive(Serialize, Deserialize)]
pub struct MissingObjects {
    pub ids: Vec<String>,
    pub known: Vec<String>,
}

impl Request for FindMissing {
    type Reply = MissingObjects;

    async fn run(self, cx: &Context<'_>) -> Result<MissingObjects> {
        let home = &cx.caller.home;
        let _lock = lock(home, &self.replica.copy)?;
        let copy = Git::copy_in(
            &self.replica.copy_dir(home),
            self.ids.first().map_or("", String::as_str),
            self.replica.programs(),
        )?;
        Ok(MissingObjects { ids: copy.missing(&self.ids)?, known: copy.tips()? })
    }
}

/// Unpacks a parcel into the copy, and puts its HEAD where the user's is.
#[derive(Serialize, Deserialize)]
pub struct ImportPack {
    #[serde(rename = "twin")]
    pub replica: ReplicaAddress,
    pub parcel: Option<Uuid>,
    pub original: Original,
}

impl Request for ImportPack {
    type Reply = ();

    async fn run(self, cx: &Context<'_>) -> Result<()> {
        let home = &cx.caller.home;
        let _lock = lock(home, &self.replica.copy)?;
        let copy = Git::at(&self.replica.copy_dir(home), self.replica.programs())?;
        if let Some(file) =
            self.parcel.map(|id| parcel::path(home, id)).transpose()?.filter(|file| file.exists())
        {
            copy.unpack(&file, PackCheck::None)?;
            fs::remove_file(&file).at("remove", &file)?;
        }
        copy.match_original(&self.original)
    }
}

/// Asks what a replica holds now.
#[derive(Serialize, Deserialize)]
pub struct InspectReplica {
    #[serde(rename = "twin")]
    pub replica: ReplicaAddress,
    /// An earlier content, which is about to be asked for too.
    pub verified: Option<Snapshot>,
    /// The commit that it began at.
    pub base: CommitId,
}

/// What a replica holds.
#[derive(Serialize, Deserialize)]
pub struct ReplicaState {
    pub content: ReplicaContent,
    /// The work in it that git does not carry, such as changes inside a submodule.
    pub stranded: Option<String>,
}

impl Request for InspectReplica {
    type Reply = ReplicaState;

    async fn run(self, cx: &Context<'_>) -> Result<ReplicaState> {
        let _lock = self.replica.lock(&cx.caller.home)?;
        let replica = self.replica.open(&cx.caller.home)?;
        self.verified.iter().try_for_each(|snapshot| replica.publish(snapshot))?;
        let content = replica.content()?;
        let worktree = self.replica.worktree(&cx.caller.home, self.base);
        Ok(ReplicaState { stranded: replica.stranded(&worktree, &content)?, content })
    }
}

/// Packs objects of the copy into a parcel.
#[derive(Serialize, Deserialize)]
pub struct Pack {
    #[serde(rename = "twin")]
    pub replica: ReplicaAddress,
    pub missing: MissingObjects,
    pub parcel: Uuid,
}

impl Request for Pack {
    type Reply = ();

    async fn run(self, cx: &Context<'_>) -> Result<()> {
        let home = &cx.caller.home;
        let _lock = self.replica.lock(home)?;
        let copy = Git::at(&self.replica.copy_dir(home), self.replica.programs())?;
        copy.pack(&self.missing.ids, &self.missing.known, &parcel::path(home, self.parcel)?)
    }
}

/// Has a worker's own replica make a change that was made to the original, as [`Replica::follow`]
/// does.
#[derive(Serialize, Deserialize)]
pub struct SyncReplica {
    #[serde(rename = "twin")]
    pub replica: ReplicaAddress,
    pub own: ReplicaContent,
    pub from: ReplicaContent,
    pub to: ReplicaContent,
    /// Work that has been merged is still the worker's own, which the host must know in order to
    /// verify it.
    pub merged: Option<MergeRecord>,
}

impl Request for SyncReplica {
    type Reply = ReplicaContent;

    async fn run(self, cx: &Context<'_>) -> Result<ReplicaContent> {
        let _lock = self.replica.lock(&cx.caller.home)?;
        if let (Some(owner), Some(merge)) = (&self.replica.owner, self.merged) {
            cx.caller.find(owner)?.record(WorkerChange::Merged(merge))?;
        }
        self.replica.open(&cx.caller.home)?.follow(&self.own, &self.from, &self.to)
    }
}

/// Has a run's replica hold exactly this, for the next task. It is made and set up if there is
/// none.
#[derive(Serialize, Deserialize)]
pub struct PrepareReplica {
    #[serde(rename = "twin")]
    pub replica: ReplicaAddress,
    pub content: ReplicaContent,
    pub setup: Option<SetUp>,
    pub teardown: Option<SetUp>,
    /// Whether those run in the sandbox.
    #[serde(default)]
    pub is_confined: bool,
}

impl Request for PrepareReplica {
    type Reply = ReplicaContent;

    async fn run(self, cx: &Context<'_>) -> Result<ReplicaContent> {
        let home = &cx.caller.home;
        let _lock = self.replica.lock(home)?;
        let head = &self.content.position.head;
        let worktree = self.replica.worktree(home, head.clone());
        let mark = self.replica.lent_dir(home).join(SET_UP_WITH);
        let command = self.setup.as_ref().map(|setup| setup.command.clone()).unwrap_or_default();
        let confinement = self.is_confined.then(|| worktree.confinement());
        let teardown = |script| Teardown {
            script,
            cwd: self.replica.cwd(home),
            confinement: confinement.clone(),
        };
        Lease::of(&worktree.root).set_teardown(self.teardown.map(teardown))?;
        let checkout = ManagedCheckout {
            origin: worktree::origin(&worktree, self.replica.programs())?,
            root: worktree.root,
        };
        if !checkout.is_sound() || !fs::read_to_string(&mark).is_ok_and(|last| last == command) {
            let (cwd, baseline_dir) = (self.replica.cwd(home), self.replica.baseline_dir(home));
            files::if_present(fs::remove_file(&mark)).at("remove", &mark)?;
            Baseline::withhold(&baseline_dir, &checkout.reset(head)?.copied)?;
            fs::create_dir_all(&cwd).at("create", &cwd)?;
            let logs = baseline_dir.with_file_name(crate::store::check_log::DIR);
            if let Some(setup) = self.setup
                && let Some(failed) = verifier::first_failure(
                    home,
                    &[setup.command],
                    &cwd,
                    setup.timeout,
                    &logs,
                    confinement,
                    None,
                )?
            {
                return Err(set_up::failure(&failed));
            }
            Baseline::take(&cwd, &baseline_dir, self.replica.programs())?;
            files::write(&mark, command)?;
        }
        self.replica.open(home)?.overwrite(&self.content)
    }
}
