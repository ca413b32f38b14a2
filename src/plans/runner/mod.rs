//! The process that carries out one launch of a run. It asks [`decide`], acts, and records what came of it.

mod accept;
mod hire;
mod land;
pub mod locate;
mod message;
mod prompts;
mod set_up;
mod vacate;
mod work;

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;
use std::time::SystemTime;

pub use land::tick_users_file;
use tokio::task::JoinSet;
pub use vacate::vacate;
pub use work::release;

use super::frame::Frame;
use super::run::event::{Ending, Event};
use super::run::orders::RunSpec;
use super::run::state::{self, State};
use super::run::{Action, decide};
use super::store::Run;
use crate::adapters::assets::Assets;
use crate::error::{Context as _, Error, Kind, Result};
use crate::git::RepoPrograms;
use crate::git::branch::Branch;
use crate::model::contract::Check;
use crate::model::ids::Name;
use crate::model::options::Access;
use crate::model::outcome::{FailureKind, Outcome};
use crate::model::run_mark::RunMark;
use crate::platform::env::{self, Env};
use crate::platform::{clock, process};
use crate::settings::Settings;
use crate::store::Home;
use crate::store::live_states::{LiveStates, Scope};
use crate::supervisor::{sweep, verifier};
use crate::text;
use crate::workers::caller::Caller;
use crate::workers::ceilings::Ceilings;

/// Gives a run the frame that its subject calls for.
pub type Framer = fn(&Run) -> Box<dyn Frame>;

/// What one launch works with.
struct Runner {
    run: Run,
    generation: u32,
    caller: Caller,
    programs: RepoPrograms,
    branch: Branch,
    frame: Box<dyn Frame>,
    /// The last worker that was let go.
    released: Option<Name>,
    /// The workers that are still on their way out.
    leaving: JoinSet<()>,
    /// Held from the first try to land, so that the target does not move under a conflict's worker.
    turn: Option<File>,
}

/// What the processes of one launch are known by.
pub fn mark(spec: &RunSpec, generation: u32) -> RunMark {
    RunMark { worker: spec.uid, run: generation }
}

/// Starts the runner for the launch that has just been recorded.
pub fn start(caller: &Caller, run: &Run) -> Result<()> {
    let exe = Assets::pin(&run.home)?.exe();
    let generation = run.state.generation;
    let mut command = Command::new(&exe);
    command.arg("run-plan").arg(&run.dir).arg(generation.to_string()).env_clear().envs(caller.launch_env().iter());
    command.env(env::HOME, run.home.root()).env(env::RUN, mark(&run.spec, generation).to_string());
    process::spawn_detached(&mut command).at("start", &exe)
}

pub async fn serve(dir: PathBuf, generation: u32, framer: Framer) -> Result<()> {
    let mut run = Run::unread(&Home::locate()?, dir)?;
    let alive = run.alive_file(generation)?;
    alive.lock().at("lock in", &run.dir)?;
    let mut locked = run.lock()?;
    if locked.run.state.generation != generation || !matches!(locked.run.state.runner, state::Runner::Starting { .. }) {
        return Ok(());
    }
    locked.record(Event::Claimed { pid: std::process::id() })?;
    drop(locked);
    if run.state.pass.follows_kill {
        sweep::end_marked(mark(&run.spec, generation - 1), run.spec.created);
    }
    match Runner::new(run.clone(), framer) {
        Ok(runner) => runner.carry_out().await,
        Err(error) => record(&mut run, generation, Event::Ended(ending_for(&error))),
    }
}

/// Fails once the launch has been ended by anyone, so a runner that was stopped can add nothing.
fn record(run: &mut Run, generation: u32, event: Event) -> Result<()> {
    let mut locked = run.lock()?;
    if locked.run.state.generation != generation || locked.run.state.ending().is_some() {
        return Err(Kind::Conflict.error("the run was stopped", "run its plan again"));
    }
    locked.record(event)
}

fn ending_for(error: &Error) -> Ending {
    let kind = if matches!(error.kind, Kind::Git | Kind::Conflict) { FailureKind::Git } else { FailureKind::Launch };
    Ending::with_error(Outcome::Failed, kind, error.to_string())
}

impl Runner {
    fn new(run: Run, framer: Framer) -> Result<Self> {
        let starter = &run.state.launch.starter;
        let parent =
            starter.parent.clone().and_then(|(harness, parent)| Some((harness.as_str().parse().ok()?, parent)));
        let caller = Caller {
            home: run.home.clone(),
            session: run.spec.session.clone(),
            env: Env::current(),
            parent,
            is_person: false,
            uses_tool: starter.uses_tool,
            session_is_chosen: true,
            inherited_access: starter.access,
            waits_for_hosts: true,
        };
        let programs = caller.repo_programs()?;
        let branch = run.branch(programs)?;
        let cwd = run.spec.origin_cwd();
        std::env::set_current_dir(&cwd).at("enter", &cwd)?;
        let generation = run.state.generation;
        Ok(Self {
            frame: framer(&run),
            run,
            generation,
            caller,
            programs,
            branch,
            released: None,
            leaving: JoinSet::new(),
            turn: None,
        })
    }

    async fn carry_out(mut self) -> Result<()> {
        let ending = loop {
            match self.act().await {
                Ok(Event::Ended(ending)) => break ending,
                Ok(event) => self.record(event)?,
                Err(error) => break ending_for(&error),
            }
        };
        if let Err(error) = self.tidy_up().await {
            self.note(format!("it could not tidy up: {error}"))?;
        }
        self.record(Event::Ended(ending))
    }

    async fn act(&mut self) -> Result<Event> {
        if self.state().retired != self.released {
            self.released.clone_from(&self.run.state.retired);
            self.release_retired_worker().await?;
        }
        match decide(self.state(), &*self.frame, SystemTime::now())? {
            Action::Record(event) => Ok(event),
            Action::Queue => self.queue().await,
            Action::Locate => self.locate(),
            Action::ReadPlan => self.read_plan(),
            Action::CheckOut => self.check_out(),
            Action::Prepare => self.prepare(),
            Action::Check(outcome, kind, meaning) => self.check(outcome, kind, meaning),
            Action::Survey => self.survey(),
            Action::Assign(job, seat) => self.assign(job, seat),
            Action::FollowUp(prompt) => self.follow_up(prompt),
            Action::Work => self.work().await,
            Action::Accept => self.accept(),
            Action::Write(chore) => self.write(chore),
            Action::Sleep(until) => self.sleep(until).await,
            Action::Land => self.land(),
            Action::End(ending) => Ok(Event::Ended(ending)),
        }
    }

    fn state(&self) -> &State {
        &self.run.state
    }

    fn record(&mut self, event: Event) -> Result<()> {
        record(&mut self.run, self.generation, event)
    }

    fn note(&mut self, text: String) -> Result<()> {
        self.record(Event::Note { text })
    }

    fn busy(&mut self, with: &str) -> Result<()> {
        self.record(Event::Busy { with: with.into() })
    }

    fn require_access(&self, needed: Access, what: &str) -> Result<()> {
        let settings = Settings::load(&self.caller.env)?;
        Ceilings { caller: &self.caller, settings: &settings, name: &self.run.spec.name }.require_access(needed, what)
    }

    /// Before the worktree is checked or committed in, for which it must hold only what the branch has.
    fn require_nothing_left_out(&self) -> Result<()> {
        let left_out = &self.state().left_out;
        if left_out.is_empty() {
            return Ok(());
        }
        let cause =
            format!("{} has unverified changes to {}", self.run.spec.worktree.root.display(), text::some(left_out));
        Err(Kind::Conflict.error(cause, "commit them there to have them checked and reviewed, or undo them"))
    }

    /// Runs them in the worktree.
    fn first_failure(&mut self, commands: &[String], purpose: &str) -> Result<Option<Check>> {
        if commands.is_empty() {
            return Ok(None);
        }
        self.require_access(Access::Full, "a plan's command runs outside any sandbox, so it")?;
        self.require_nothing_left_out()?;
        self.busy(purpose)?;
        verifier::first_failure(&self.run.home, commands, &self.run.spec.cwd, self.state().orders().check_timeout())
    }

    async fn queue(&mut self) -> Result<Event> {
        let Some(queue) = self.state().launch.queue.clone() else { return Ok(Event::Admitted) };
        self.busy("queued")?;
        let dirs = queue.earlier.iter().map(|name| self.run.home.run_dir(&self.run.spec.session, name)).collect();
        let mut earlier = LiveStates::<Run>::new(&self.run.home, Scope::Dirs(dirs))?;
        while earlier.iter().filter(|(_, summary)| summary.is_going()).count() >= queue.jobs {
            earlier.changed().await?;
        }
        Ok(Event::Admitted)
    }

    async fn sleep(&mut self, until: SystemTime) -> Result<Event> {
        self.turn = None;
        self.release_present_worker().await?;
        self.record(Event::Waiting { until })?;
        clock::reach(until).await.doing("wait for the reset")?;
        Ok(Event::Busy { with: "going on".into() })
    }

    async fn release_present_worker(&self) -> Result<()> {
        release(&self.caller, &self.run, self.state().attempt.as_ref().map(|attempt| &attempt.assignment.worker)).await
    }

    async fn tidy_up(&mut self) -> Result<()> {
        std::mem::take(&mut self.leaving).join_all().await;
        self.release_present_worker().await?;
        vacate(&self.run, &self.branch)?.map_or(Ok(()), |event| self.record(event))
    }
}
