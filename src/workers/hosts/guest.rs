//! The requests about a worker that only a host is sent.

use std::cell::RefCell;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::replicas::ReplicaAddress;
use crate::adapters::Harness;
use crate::backend;
use crate::error::{ErrorContext as _, Kind, Result};
use crate::model::contract::Contract;
use crate::model::ids::{HarnessName, Target};
use crate::model::spec::{Borrowed, Spec, Worktree};
use crate::settings::Settings;
use crate::settings::options::WorkerOptions;
use crate::store::files;
use crate::supervisor::control::ControlCommand;
use crate::workers::caller::Caller;
use crate::workers::ceilings::Ceilings;
use crate::workers::confinement;
use crate::workers::diff::GivenDiff;
use crate::workers::resolve::{NewWorker, directory};
use crate::workers::{Context, Request, Update, direct, remove, spawn};

/// Lists the harnesses that are installed.
#[derive(Serialize, Deserialize)]
pub struct ListHarnesses {}

impl Request for ListHarnesses {
    type Reply = Vec<HarnessName>;

    async fn run(self, cx: &Context<'_>) -> Result<Self::Reply> {
        let settings = Settings::load(&cx.caller.env)?;
        let is_installed = |harness: &Harness| settings.locate(*harness, &cx.caller.env).is_ok();
        Ok(Harness::with_agents().filter(is_installed).map(Into::into).collect())
    }
}

/// Makes the worker that another machine has decided on. The programs and the paths are this one's
/// to choose.
#[derive(Serialize, Deserialize)]
pub struct Adopt {
    /// The mirror's spec.
    spec: Spec,
    contract: Option<Contract>,
    diff: Option<GivenDiff>,
    prompt: String,
    #[serde(rename = "twin")]
    replica: Option<ReplicaAddress>,
    /// The text of a plan that is not in the worktree.
    plan: Option<String>,
    /// How deep the user's ceiling lets workers be nested under it.
    depth_left: u32,
}

impl Adopt {
    /// Builds the request for a new worker.
    pub fn of(
        caller: &Caller,
        NewWorker { spec, contract, diff, .. }: &NewWorker,
        prompt: &str,
    ) -> Result<Self> {
        let plan_copy = spec.borrowed.as_ref().and_then(|borrowed| borrowed.plan_copy.as_ref());
        let plan = plan_copy
            .map(|(path, _)| std::fs::read_to_string(path).at("read", path))
            .transpose()?;
        let replica = ReplicaAddress::of(&caller.home, spec);
        Ok(Self {
            spec: spec.clone(),
            contract: contract.clone(),
            diff: diff.clone(),
            prompt: prompt.into(),
            replica,
            plan,
            depth_left: Settings::load(&caller.env)?.ceilings.depth.saturating_sub(spec.depth),
        })
    }

    /// Replaces the paths in the spec with this machine's, and any that a run has put into the
    /// prompt.
    fn settle(&mut self, caller: &Caller) -> Result<()> {
        let Self { spec, prompt, .. } = self;
        let home = &caller.home;
        // Its mirror does that.
        spec.notifies = false;
        let asked_cwd = spec.remote.take().and_then(|remote| remote.asked_cwd);
        let Some(replica) = &self.replica else {
            spec.cwd =
                directory(caller, &WorkerOptions { cwd: asked_cwd, ..WorkerOptions::default() })?;
            return Ok(());
        };
        spec.cwd = replica.cwd(home);
        let counterpart = |theirs: Worktree| Worktree {
            setup: theirs.setup,
            teardown: theirs.teardown,
            ..replica.worktree(home, theirs.base_commit)
        };
        spec.worktree = spec.worktree.take().map(counterpart);
        let Some(Borrowed { worktree: theirs, edited, mut plan_copy, .. }) = spec.borrowed.take()
        else {
            return Ok(());
        };
        let mut translate = |from: &Path, to: &Path| {
            *prompt = prompt.replace(&*from.to_string_lossy(), &to.to_string_lossy())
        };
        let worktree = counterpart(theirs.clone());
        translate(&theirs.root, &worktree.root);
        if let (Some((path, _)), Some(text)) = (&mut plan_copy, &self.plan) {
            let own = replica.lent_dir(home).join("plan.md");
            files::write(&own, text)?;
            translate(path, &own);
            *path = own;
        }
        spec.borrowed = Some(Borrowed {
            worktree,
            baseline_dir: replica.baseline_dir(home),
            edited,
            plan_copy,
        });
        Ok(())
    }
}

impl Request for Adopt {
    /// What the caller should know of the worker.
    type Reply = Vec<String>;

    async fn run(mut self, cx: &Context<'_>) -> Result<Vec<String>> {
        let target = self.spec.target_on_host();
        if cx.caller.find(&target).is_ok() {
            return Ok(Vec::new());
        }
        let caller = &Caller {
            session: target.session.unwrap_or_else(|| cx.caller.session.clone()),
            ..cx.caller.clone()
        };
        self.settle(caller)?;
        let Self { mut spec, contract, diff, prompt, depth_left, .. } = self;
        let settings = Settings::load(&caller.env)?;
        let harness = Harness::of(&spec)?;
        spec.session = caller.session.clone();
        spec.plan = None;
        // Its own workers meet this machine's ceiling, so it starts as far below that as both
        // allow.
        spec.depth = spec.depth.max(settings.ceilings.depth.saturating_sub(depth_left));
        spec.executable = settings.executable(harness, &caller.env);
        spec.acp_args = settings.acp_args(harness)?;
        spec.harness_args =
            [settings.options_for(harness).harness_args.0, spec.harness_args].concat();
        spec.backend = backend::resolve(spec.backend, &caller.env)?;
        let has_diff_file = diff.as_ref().is_some_and(GivenDiff::needs_file);
        spec.given_dirs = Vec::from_iter(
            has_diff_file.then(|| caller.home.worker_dir(&spec.session, &spec.name)),
        );
        // This machine's clock decides which processes are old enough to be the worker's.
        spec.created = std::time::SystemTime::now();

        settings.locate(harness, &caller.env)?;
        harness.check(&spec, &caller.env)?;
        confinement::require_enforceable(caller, &spec)?;
        let ceilings = Ceilings { caller, settings: &settings, name: &spec.name };
        ceilings.allow(harness, &spec)?;
        ceilings.max_time(Some(spec.limits.max_time), spec.limits.max_time)?;

        let mut notes = Vec::new();
        let new = NewWorker {
            spec,
            contract,
            diff,
            notes: Vec::new(),
            decisions: Vec::new(),
            has_default_access: false,
        };
        let mut tell = |note| {
            notes.push(note);
            Ok(())
        };
        spawn::start(caller, new, &prompt, &mut tell).await?;
        Ok(notes)
    }
}

/// Passes a command to a worker's supervisor.
#[derive(Serialize, Deserialize)]
pub struct Direct {
    pub worker: Target,
    pub command: ControlCommand,
}

impl Request for Direct {
    type Reply = Option<String>;

    async fn run(self, cx: &Context<'_>) -> Result<Option<String>> {
        cx.require_first_attempt()?;
        direct::ask_supervisor(&cx.caller.find(&self.worker)?, self.command).await
    }
}

/// Deletes a worker whose results and work the other machine has.
#[derive(Serialize, Deserialize)]
pub struct Dismiss {
    pub worker: Target,
    /// How many tasks the other machine knows of.
    pub tasks: u32,
    /// A run's replica, which is to be deleted too.
    #[serde(rename = "twin")]
    pub replica: Option<ReplicaAddress>,
}

impl Request for Dismiss {
    /// What the caller should know, such as that a teardown has failed.
    type Reply = Option<String>;

    async fn run(self, cx: &Context<'_>) -> Result<Option<String>> {
        let notes = RefCell::new(Vec::new());
        let listener = |update| {
            if let Update::Note(note) = update {
                notes.borrow_mut().push(note);
            }
            Ok(())
        };
        let cx = &Context::new(cx.caller, &listener);
        match cx.caller.find(&self.worker) {
            Err(error) if error.kind == Kind::NotFound => {}
            Ok(worker) if worker.state().is_ok_and(|state| state.tasks > self.tasks) => {
                let cause = format!("{} has had another task", worker.spec.name);
                return Err(Kind::Conflict.error(cause, "look at `status`, and try again"));
            }
            _ => {
                match async { remove::remove_at(cx, cx.caller.find_dir(&self.worker)?, true).await }
                    .await
                {
                    // An earlier attempt was still at it.
                    Err(error) if error.kind == Kind::NotFound => {}
                    removed => removed?,
                }
            }
        }
        if let Some(session) = &self.worker.session {
            std::fs::remove_dir(cx.caller.home.session_dir(session)).ok();
        }
        self.replica.map_or(Ok(()), |replica| replica.remove_lent(cx))?;
        Ok(Some(notes.take().join("\n")).filter(|notes| !notes.is_empty()))
    }
}
