//! The process that carries out one launch of a run. It looks, asks [`decide`], acts, and records
//! what came of it.
//!
//! Each module here carries out some of the actions. [`locate`] reads git and the plan. For a goal,
//! [`assign`] chooses a worker, [`briefing`] and [`prompts`] write its task, [`work`] follows that,
//! and [`accept`] has it [`commit`]ted. All that happens in the [`checkout`]. Finished work goes
//! through [`check`] and [`concerns`], and then to [`land`] or to [`publish`].

mod accept;
pub mod assign;
mod batch;
mod briefing;
mod check;
mod checkout;
mod commit;
mod companions;
mod concerns;
mod feedback;
mod land;
pub mod locate;
mod message;
mod plan_edits;
mod prompts;
mod publish;
mod redo;
mod remote;
mod work;

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;
use std::rc::Rc;
use std::time::{Duration, SystemTime};

pub use batch::{PrerequisiteLocation, PrerequisiteLocator, require_merged};
use futures_util::future::LocalBoxFuture;
pub use publish::require_own_branch;
use tokio::task::JoinSet;
pub use work::release;

use self::checkout::Contents;
use super::frame::{Frame, FrameReader};
use super::run::event::{RunEnding, RunEvent};
use super::run::orders::RunSpec;
use super::run::state::{self, RunState};
use super::run::{Observation, RunnerAction, decide};
use super::source::Trees;
use super::store::{LockedRun, Run, users_dir};
use crate::adapters::assets::Assets;
use crate::error::{Error, ErrorContext as _, Kind, Result};
use crate::forge::Forge;
use crate::git::{Git, RepoPrograms, locks, worktree};
use crate::landing::{self, LandingLock};
use crate::model::ids::Name;
use crate::model::launch_mark::LaunchMark;
use crate::model::options::Access;
use crate::model::outcome::{FailureKind, Outcome};
use crate::platform::env::{self, Env};
use crate::platform::fs::Lock;
use crate::platform::{clock, process};
use crate::settings::Settings;
use crate::store::{Home, Worker, files};
use crate::supervisor::sweep;
use crate::workers::caller::Caller;
use crate::workers::ceilings::Ceilings;

/// How long to wait for the run's lock. A command that holds the run may be waiting for its turn to
/// land.
const LOCK_WITHIN: Duration = Duration::from_hours(12);

/// Writes the brief from which another worker takes over from this one.
pub type HandoffWriter = fn(&Caller, &Worker) -> Result<String>;

/// Works on a run: for one launch, or for a command while the run has no runner.
pub struct Runner {
    pub run: Run,
    /// The launch's number, or `None` for a command.
    launch: Option<u32>,
    caller: Caller,
    trees: Trees,
    framer: FrameReader,
    observed: Observation,
    is_observation_fresh: bool,
    handoff_writer: Option<HandoffWriter>,
    prerequisite_locator: Option<PrerequisiteLocator>,
    /// What the checkout holds, if that is known.
    contents: Option<Contents>,
    /// The last worker that was let go.
    released: Option<Name>,
    /// The workers whose processes are still exiting.
    leaving: JoinSet<()>,
    /// Held from the first try to land, so that no other landing moves the target under a
    /// conflict's worker.
    landing_lock: Option<LandingLock>,
    /// The variables with a forge's token, which only git's and the forge's own calls are given.
    tokens: Env,
    forge: Option<Rc<dyn Forge>>,
    /// Starts the watcher again if it is killed while the run waits for it.
    keeper: Option<LocalBoxFuture<'static, Result<()>>>,
    /// Since when the forge or the remote has not answered.
    out_of_reach_since: Option<SystemTime>,
    /// The page that the remote has named, in its answer to a push.
    page_to_open: Option<String>,
    /// Keeps others from the run's branch and checkout.
    _lock: File,
}

/// Returns the mark by which the processes of one launch are recognized.
pub fn mark(spec: &RunSpec, launch: u32) -> LaunchMark {
    LaunchMark { worker: spec.uid, launch }
}

/// Starts the runner for the launch that has just been recorded.
pub fn start(caller: &Caller, run: &Run) -> Result<()> {
    let exe = Assets::pin(&run.home)?.exe();
    let launch = run.state.launches;
    let mut command = Command::new(&exe);
    command
        .arg("run-plan")
        .arg(&run.dir)
        .arg(launch.to_string())
        .env_clear()
        .envs(caller.launch_env().iter());
    command
        .env(env::HOME, run.home.root())
        .env(env::LAUNCH_MARK, mark(&run.spec, launch).to_string());
    process::spawn_detached(&mut command).at("start", &exe)
}

/// Carries out a launch of the run in `dir`, as its runner.
pub async fn serve(
    dir: PathBuf,
    launch: u32,
    framer: FrameReader,
    handoff_writer: HandoffWriter,
    prerequisite_locator: PrerequisiteLocator,
) -> Result<()> {
    let mut run = Run::unread(&Home::locate()?, dir)?;
    let alive = run.alive_file(launch)?;
    alive.lock().at("lock in", &run.dir)?;
    let mut locked = run.lock()?;
    if locked.run.state.launches != launch
        || !matches!(locked.run.state.runner, state::RunnerState::Starting { .. })
    {
        return Ok(());
    }
    locked.record(RunEvent::Claimed { pid: std::process::id() })?;
    drop(locked);
    let tokens = withhold_tokens(&run);
    if launch > 1 {
        sweep::end_marked(mark(&run.spec, launch - 1), run.spec.created);
    }
    let cwd = users_dir(&run.spec);
    let entered = std::env::set_current_dir(&cwd).at("enter", &cwd);
    let new = |tokens| {
        let new = Runner::new(run.clone(), Some(launch), starter_of(&run), framer)?;
        let runner = Runner { tokens, ..new };
        // After a `stop`, this launch may end before it ever waits for the forge.
        runner.state().is_watched().then(|| runner.have_watched()).transpose()?;
        Ok(runner)
    };
    match entered.and(tokens).and_then(new) {
        Ok(runner) => {
            Runner {
                handoff_writer: Some(handoff_writer),
                prerequisite_locator: Some(prerequisite_locator),
                ..runner
            }
            .carry_out()
            .await
        }
        Err(error) => {
            lock_as_runner(&mut run, Some(launch))?.record(RunEvent::Ended(ending_for(&error)))
        }
    }
}

/// Keeps the forge's token from all that a run with a pull request starts, and returns the
/// variables that had it.
fn withhold_tokens(run: &Run) -> Result<Env> {
    let Some(orders) = &run.state.orders().pull_request else { return Ok(Env::default()) };
    super::pull::withhold_tokens(
        &worktree::origin(&run.spec.worktree, RepoPrograms::Run)?,
        &orders.upstream,
    )
}

/// Returns the caller that a runner acts for.
fn starter_of(run: &Run) -> Caller {
    let starter = &run.state.launch.starter;
    Caller {
        home: run.home.clone(),
        session: run.spec.session.clone(),
        env: Env::current(),
        parent: starter
            .parent
            .clone()
            .and_then(|(harness, parent)| Some((harness.as_str().parse().ok()?, parent))),
        is_person: false,
        uses_tool: starter.uses_tool,
        session_is_chosen: true,
        inherited_access: starter.access,
        waits_for_hosts: true,
    }
}

/// Locks the run. It fails once `launch` has been ended by anyone, so a runner that was stopped can
/// add nothing.
fn lock_as_runner(run: &mut Run, launch: Option<u32>) -> Result<LockedRun<'_>> {
    let locked = run.lock()?;
    if launch.is_some_and(|launch| {
        locked.run.state.launches != launch || locked.run.state.ending().is_some()
    }) {
        return Err(Kind::Conflict.error("the run was stopped", "run its plan again"));
    }
    Ok(locked)
}

fn ending_for(error: &Error) -> RunEnding {
    let kind = if matches!(error.kind, Kind::Git | Kind::Conflict) {
        FailureKind::Git
    } else {
        FailureKind::Launch
    };
    RunEnding::with_error(Outcome::Failed, kind, error.to_string())
}

impl Runner {
    /// Takes hold of a run for a command. It fails if the run is going.
    pub fn for_command(caller: &Caller, run: Run, framer: FrameReader) -> Result<Self> {
        run.require_ended()?;
        let runner = Self::new(run, None, caller.clone(), framer)?;
        runner.run.require_ended().map(|()| runner)
    }

    fn new(mut run: Run, launch: Option<u32>, caller: Caller, framer: FrameReader) -> Result<Self> {
        let path = run.dir.join("lock");
        let _lock = files::lock_as(files::lock_file(&path)?, &path, Lock::Exclusive, LOCK_WITHIN)?;
        run.lock()?;
        let trees = run.trees(caller.repo_programs()?)?;
        if run.state.launches > 1 || launch.is_none() {
            locks::clear_for(&trees.git, &run.worktree())?;
        }
        landing::repair(&run.home, &trees.git)?;
        Ok(Self {
            observed: locate::observe(&run, &trees, framer)?,
            is_observation_fresh: true,
            run,
            launch,
            caller,
            trees,
            framer,
            handoff_writer: None,
            prerequisite_locator: None,
            contents: None,
            released: None,
            leaving: JoinSet::new(),
            landing_lock: None,
            tokens: Env::default(),
            forge: None,
            keeper: None,
            out_of_reach_since: None,
            page_to_open: None,
            _lock,
        })
    }

    async fn carry_out(mut self) -> Result<()> {
        loop {
            let heard = |state: &RunState| (state.decisions.len(), state.pull.news);
            let before = heard(self.state());
            let ending = match self.act().await {
                Ok(events) => match &events[..] {
                    [RunEvent::Ended(ending)] => ending.clone(),
                    [] => continue,
                    [.., RunEvent::Queued(_)] => {
                        self.leave().await?;
                        return self.queue(events);
                    }
                    _ => {
                        self.record_all(events)?;
                        continue;
                    }
                },
                Err(error) => ending_for(&error),
            };
            self.leave().await?;
            // A decision or news that has come meanwhile was given to a run that is going, and
            // nobody would resume it.
            let mut locked = lock_as_runner(&mut self.run, self.launch)?;
            if heard(&locked.run.state) == before {
                return locked.record(RunEvent::Ended(ending));
            }
            self.is_observation_fresh = false;
        }
    }

    /// Releases its workers, and hands the checkout over.
    async fn leave(&mut self) -> Result<()> {
        self.landing_lock = None;
        std::mem::take(&mut self.leaving).join_all().await;
        match self.release_present_worker().await.and_then(|()| self.hand_over()) {
            Err(error) => {
                self.note(format!("its worktree could not be put back on its branch: {error}"))
            }
            Ok(()) => Ok(()),
        }
    }

    async fn act(&mut self) -> Result<Vec<RunEvent>> {
        self.share()?;
        if self.state().retired != self.released {
            self.released.clone_from(&self.run.state.retired);
            self.release_retired_worker().await?;
        }
        // No decision on a task that is out depends on git.
        if self.state().task_status().is_none() && !self.is_observation_fresh {
            self.observe()?;
        }
        let action = decide(self.state(), &self.observed, SystemTime::now())?;
        // These are quick, and a move of the branch that they miss makes our next move of it fail.
        self.is_observation_fresh = matches!(
            action,
            RunnerAction::Record(RunEvent::Approved { .. } | RunEvent::Verified)
                | RunnerAction::Save
        );
        Ok(match action {
            RunnerAction::Record(event) => vec![event],
            RunnerAction::Stack => self.stack()?,
            RunnerAction::Save => self.save()?,
            RunnerAction::Locate => vec![self.locate()?],
            RunnerAction::Restart(commit) => vec![self.restart(&commit)?],
            RunnerAction::ReadPlan => vec![self.read_plan()?],
            RunnerAction::SetAside(saved) => vec![self.set_aside(saved)?],
            RunnerAction::Rewind(from) => self.rewind(from)?,
            RunnerAction::CommitEdits(saved) => self.commit_edits(saved)?,
            RunnerAction::CheckBase => self.check_base()?,
            RunnerAction::CheckClean => vec![self.check_clean()?],
            RunnerAction::Examine => vec![self.examine()?],
            RunnerAction::Assign(goal, assignee) => vec![self.assign(goal, assignee)?],
            RunnerAction::FollowUp(prompt) => vec![self.follow_up(prompt)?],
            RunnerAction::Work => vec![self.work().await?],
            RunnerAction::Reverify => vec![self.reverify()?],
            RunnerAction::Accept => self.accept()?,
            RunnerAction::Advance(commit) => self.advance(commit)?,
            RunnerAction::Write(patch) => vec![self.write(patch)?],
            RunnerAction::Sleep(until) => vec![self.sleep(until).await?],
            RunnerAction::Land => vec![self.land()?],
            RunnerAction::Pull(action) => self.act_on_pull(action).await?,
            RunnerAction::End(ending) => vec![RunEvent::Ended(ending)],
        })
    }

    fn observe(&mut self) -> Result<()> {
        locate::observe(&self.run, &self.trees, self.framer)
            .map(|observed| self.observed = observed)
    }

    fn state(&self) -> &RunState {
        &self.run.state
    }

    fn frame(&self) -> &dyn Frame {
        &*self.observed.frame
    }

    /// Returns git in the user's checkout.
    fn origin(&self) -> &Git {
        &self.trees.git
    }

    /// Lists what only the run may change, from the root.
    fn own_files(&self) -> Vec<PathBuf> {
        locate::own_files(&self.run, self.frame())
    }

    fn record(&mut self, event: RunEvent) -> Result<()> {
        self.record_all(vec![event])
    }

    fn record_all(&mut self, events: Vec<RunEvent>) -> Result<()> {
        lock_as_runner(&mut self.run, self.launch)?.record_all(events)
    }

    fn note(&mut self, text: String) -> Result<()> {
        self.record(RunEvent::Note { text })
    }

    fn busy(&mut self, with: &str) -> Result<()> {
        self.record(RunEvent::Busy { with: with.into() })
    }

    fn require_access(&self, needed: Access, what: &str) -> Result<()> {
        let settings = Settings::load(&self.caller.env)?;
        Ceilings { caller: &self.caller, settings: &settings, name: &self.run.spec.name }
            .require_access(needed, what)
    }

    async fn sleep(&mut self, until: SystemTime) -> Result<RunEvent> {
        self.landing_lock = None;
        self.release_present_worker().await?;
        self.record(RunEvent::Waiting { until })?;
        clock::reach(until).await.doing("wait for the reset")?;
        Ok(RunEvent::Busy { with: "going on".into() })
    }

    async fn release_present_worker(&self) -> Result<()> {
        release(
            &self.caller,
            &self.run,
            self.state().attempt.as_ref().map(|attempt| &attempt.assignment.worker),
        )
        .await
    }
}
