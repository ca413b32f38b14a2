//! The one process that polls a repository's forge, for all the runs that have a pull request
//! there.
//!
//! Its folder has a file for each of those runs. It adds what it sees to their journals, and
//! launches one that has ended and has more to do. It is alive by a lock, keeps nothing that
//! matters in memory, and leaves when no run is left.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant, SystemTime};

use super::look::{Poll, PollMemory};
use super::{ForgeRepository, TrustedAuthors, failure_for};
use crate::adapters::assets::Assets;
use crate::error::{Error, ErrorContext, Kind, Result};
use crate::forge::Forge;
use crate::forge::address::RepoAddress;
use crate::git::{Git, RepoPrograms, worktree};
use crate::model::options::Access;
use crate::plans::run::event::RunEvent;
use crate::plans::run::orders::Launch;
use crate::plans::run::pull::rules::needs_a_runner;
use crate::plans::run::pull::{PullEvent, Trouble};
use crate::plans::store::Run;
use crate::plans::verbs::start_runner;
use crate::platform::env::{self, Env};
use crate::platform::fs::Lock;
use crate::platform::{clock, process, testing};
use crate::settings::forge::ForgeSettings;
use crate::store::{Home, files, liveness};
use crate::text;
use crate::workers::caller::Caller;

const ALIVE: &str = ".alive";
/// The least time between two starts, so that a watcher which fails at once does not spin. One
/// start too many does no harm, since the second watcher finds the lock held and leaves.
const RESTART_PAUSE: Duration = Duration::from_secs(1);
/// Others hold the lock for a moment, to see whether it is free.
const LOCK_WITHIN: Duration = Duration::from_secs(1);
/// Someone who loses write access is heard for this long at most.
const HEARING_LASTS: Duration = Duration::from_mins(30);

/// The folder of one repository's watcher.
#[derive(Clone)]
pub struct WatchDir {
    home: Home,
    path: PathBuf,
}

fn all_dirs(home: &Home) -> PathBuf {
    home.root().join("watches")
}

/// Starts each watcher that was killed, or went with a restart, and still has runs. A worker's
/// environment would not do.
pub fn revive(caller: &Caller) {
    let dirs = files::list(&all_dirs(&caller.home)).unwrap_or_default();
    let has_runs = |path: &PathBuf| files::list(path).is_ok_and(|runs| !runs.is_empty());
    for path in
        dirs.into_iter().filter(|path| caller.env.get(env::WORKER).is_none() && has_runs(path))
    {
        drop(WatchDir { home: caller.home.clone(), path }.start_unless_alive(&Env::default()));
    }
}

impl WatchDir {
    pub fn of(home: &Home, address: &RepoAddress) -> Self {
        let key = format!("{:.16}", text::sha256(address.page().to_lowercase()));
        Self { home: home.clone(), path: all_dirs(home).join(key) }
    }

    /// Has the run watched. Its journal must say so already.
    pub fn add(&self, run: &Run, tokens: &Env) -> Result<()> {
        files::create_dir(&self.path)?;
        files::write(&self.path.join(files::file_name(&run.dir)), "")?;
        self.start_unless_alive(tokens)
    }

    fn alive_file(&self) -> Result<File> {
        files::lock_file(&self.path.join(ALIVE))
    }

    fn start_unless_alive(&self, tokens: &Env) -> Result<()> {
        if liveness::is_held(&self.alive_file()?)? {
            return Ok(());
        }
        let exe = Assets::pin(&self.home)?.exe();
        let mut command = Command::new(&exe);
        command
            .arg("watch-forge")
            .arg(&self.path)
            .envs(tokens.iter())
            .env(env::HOME, self.home.root());
        // So that it ends with no run.
        process::spawn_detached(command.env_remove(env::LAUNCH_MARK)).at("start", &exe)
    }

    /// Starts the watcher whenever it ends. It returns only if that fails.
    pub async fn keep_running(self, tokens: Env) -> Result<()> {
        loop {
            tokio::time::sleep(RESTART_PAUSE).await;
            let (sender, released) = tokio::sync::oneshot::channel();
            liveness::when_released(self.alive_file()?, move || _ = sender.send(()))?;
            _ = released.await;
            self.start_unless_alive(&tokens)?;
        }
    }
}

/// One run, and what is remembered of its pull request.
struct WatchedRun {
    run: Run,
    sight: PollMemory,
    /// That of the run's pull request, when `sight` was begun.
    epoch: u32,
}

/// The forge, with who is heard there.
struct ForgeConnection {
    forge: Box<dyn Forge>,
    hearing: Option<(TrustedAuthors, Instant)>,
}

/// Watches the runs in the folder at `path`, until there is none or the forge refuses our token.
pub async fn serve(caller: Caller, path: PathBuf) -> Result<()> {
    let dir = WatchDir { home: caller.home.clone(), path };
    let Ok(_alive) = files::lock_as(dir.alive_file()?, &dir.path, Lock::Exclusive, LOCK_WITHIN)
    else {
        return Ok(());
    };
    let (mut all, mut connection) = (BTreeMap::new(), None);
    loop {
        refresh(&dir, &mut all)?;
        if all.is_empty() {
            return Ok(());
        }
        let mut pause = ForgeSettings::default().poll;
        if let Err(error) = poll(&caller, &mut all, &mut connection, &mut pause) {
            all.values_mut().for_each(|watched| drop(watched.tell_of(&caller, &error)));
            // The next one is started from an environment that may have a better token.
            if error.kind == Kind::Refused {
                return Ok(());
            }
        }
        testing::pause("forge.polled");
        let limit =
            connection.as_ref().and_then(|connection| connection.forge.api().limited_until());
        clock::reach(limit.unwrap_or(SystemTime::now() + pause))
            .await
            .doing("wait for the next poll")?;
    }
}

/// Reads what is new in each run's journal, and lets go of those that are no longer to be watched.
fn refresh(dir: &WatchDir, all: &mut BTreeMap<PathBuf, WatchedRun>) -> Result<()> {
    let mut known = std::mem::take(all);
    for mark in files::list(&dir.path)? {
        let forget = || files::if_present(fs::remove_file(&mark)).at("remove", &mark).map(drop);
        let open = || {
            let run = Run::open(&dir.home, dir.home.runs_dir().join(files::file_name(&mark)))?;
            Ok(WatchedRun { run, sight: PollMemory::default(), epoch: 0 })
        };
        // Another run may have taken the name.
        let earlier = known
            .remove(&mark)
            .and_then(|mut watched| watched.run.lock().is_ok().then_some(watched));
        let mut watched = match earlier.map_or_else(open, Result::<_>::Ok) {
            Err(error) if error.kind == Kind::NotFound => {
                forget()?;
                continue;
            }
            Err(_) => continue,
            Ok(watched) => watched,
        };
        // Under the lock, since a runner adds the file after it has recorded that it is watched.
        let Ok(locked) = watched.run.lock() else { continue };
        if locked.run.state.is_watched() {
            drop(locked);
            all.insert(mark, watched);
        } else {
            forget()?;
        }
    }
    Ok(())
}

/// Takes one look at the repository, and at those of its pull requests that are due. It sets
/// `pause` from the settings.
fn poll(
    caller: &Caller,
    all: &mut BTreeMap<PathBuf, WatchedRun>,
    connection: &mut Option<ForgeConnection>,
    pause: &mut Duration,
) -> Result<()> {
    let find = |watched: &WatchedRun| {
        let (git, orders) = (watched.git()?, watched.run.state.pull_orders());
        ForgeRepository::required(
            &git,
            orders.map_or("", |orders| &orders.upstream.remote),
            &caller.env,
        )
        .map(|hosted| (hosted, git))
    };
    // One checkout may be gone.
    let mut found = all.values().map(find);
    let Some(first) = found.next() else { return Ok(()) };
    let (hosted, git) = first.or_else(|error| found.find(Result::is_ok).unwrap_or(Err(error)))?;
    *pause = hosted.settings.poll;
    let ForgeConnection { forge, hearing } = match connection {
        Some(connection) => connection,
        None => connection.insert(ForgeConnection {
            forge: hosted.connect(&git, &Env::default()),
            hearing: None,
        }),
    };
    let changes = forge.last_changes()?;
    // A command may follow a change of who is heard.
    let is_resumed = all.values().any(|watched| watched.epoch != watched.run.state.pull.epoch);
    hearing.take_if(|(_, made)| is_resumed || made.elapsed() > HEARING_LASTS);
    let (hearing, _) = match hearing {
        Some(hearing) => hearing,
        None => hearing.insert((TrustedAuthors::new(&**forge, &hosted.settings)?, Instant::now())),
    };
    let mut poll =
        Poll { forge: &**forge, hearing, changes, tips: HashMap::new(), jobs: HashMap::new() };
    for watched in all.values_mut() {
        match watched.look(caller, &mut poll) {
            Err(error) if error.kind == Kind::Refused => return Err(error),
            Err(error) => drop(watched.tell_of(caller, &error)),
            Ok(()) => {}
        }
    }
    Ok(())
}

impl WatchedRun {
    /// Returns git in the user's checkout, which may do no more than the run's starter could.
    fn git(&self) -> Result<Git> {
        let is_limited =
            self.run.state.launch.starter.access.is_some_and(|access| access < Access::Full);
        worktree::origin(&self.run.spec.worktree, RepoPrograms::for_caller(is_limited))
    }

    fn look(&mut self, caller: &Caller, poll: &mut Poll<'_>) -> Result<()> {
        if self.epoch != self.run.state.pull.epoch {
            self.sight = PollMemory::default();
        }
        self.epoch = self.run.state.pull.epoch;
        let pull = &self.run.state.pull;
        let event = match self.sight.view(poll, &self.git()?, &self.run.state)? {
            Some(view) if pull.view.as_ref() != Some(&view) => PullEvent::Seen(Box::new(view)),
            _ if pull.trouble.is_some() => PullEvent::Blinded { trouble: None },
            _ => return Ok(()),
        };
        self.record(caller, event)
    }

    fn tell_of(&mut self, caller: &Caller, error: &Error) -> Result<()> {
        let trouble =
            Trouble { failure: failure_for(error), is_lasting: error.kind != Kind::Unreachable };
        let is_known = |known: &Trouble| known.is_lasting >= trouble.is_lasting;
        if self.run.state.pull.trouble.as_ref().is_some_and(is_known) {
            return Ok(());
        }
        (self.epoch, self.sight) = (self.run.state.pull.epoch, PollMemory::default());
        self.record(caller, PullEvent::Blinded { trouble: Some(trouble) })
    }

    /// Adds news to the journal, unless the run has pushed or been resumed meanwhile. A launch that
    /// it calls for is in the same line, so no kill parts the two.
    fn record(&mut self, caller: &Caller, event: PullEvent) -> Result<()> {
        let mut locked = self.run.lock()?;
        if locked.run.state.pull.epoch != self.epoch || !locked.run.state.is_watched() {
            return Ok(());
        }
        let (event, now, mut after) =
            (RunEvent::PullRequest(event), SystemTime::now(), locked.run.state.clone());
        after.apply(&event, now);
        let launch = needs_a_runner(&after, now)
            .then(|| RunEvent::Launched(Box::new(Launch::by_watcher(&after.launch))));
        let launches = launch.is_some();
        locked.record_all([event].into_iter().chain(launch).collect())?;
        drop(locked);
        if launches { start_runner(caller, &mut self.run) } else { Ok(()) }
    }
}
