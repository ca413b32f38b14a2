//! Reports each task and run that has ended or needed attention: to `events`, and to the user's
//! `notify` command.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::error::{Error, Result};
use crate::model::ids::Name;
use crate::plans::report::RunReport;
use crate::plans::store::Run;
use crate::platform::env::Env;
use crate::platform::process;
use crate::settings::Settings;
use crate::store::live_states::{LiveStates, WatchScope};
use crate::store::{Home, Worker, decisions};
use crate::text;
use crate::workers::history::Reader;
use crate::workers::{Context, Request, Story, Update};

const NOTIFY_WITHIN: Duration = Duration::from_secs(30);

/// Lists each task and run of the session that has ended or needed attention. With `follow`, it
/// keeps reporting new ones.
#[derive(Serialize, Deserialize)]
pub struct Events {
    pub follow: bool,
}

impl Request for Events {
    type Reply = ();

    async fn run(self, cx: &Context<'_>) -> Result<()> {
        let (home, session) = (&cx.caller.home, &cx.caller.session);
        let scope = || WatchScope::Session(session.clone());
        let watch = || {
            Result::Ok((
                LiveStates::<Worker>::new(home, scope())?,
                LiveStates::<Run>::new(home, scope())?,
            ))
        };
        let mut live = self.follow.then(watch).transpose()?;
        let mut journals = Journals::default();
        journals.tell_news(cx, home.workers(Some(session))?, Run::dirs(home, Some(session))?)?;
        let Some((workers, runs)) = &mut live else { return Ok(()) };
        loop {
            let changed: BTreeSet<PathBuf> = tokio::select! {
                changed = workers.changed() => changed?,
                changed = runs.changed() => changed?,
            };
            let workers = workers
                .iter()
                .map(|(worker, _)| worker)
                .filter(|worker| changed.contains(&worker.dir));
            let runs =
                runs.iter().map(|(run, _)| run.dir.clone()).filter(|dir| changed.contains(dir));
            journals.tell_news(cx, workers.cloned().map(Ok).collect(), runs.collect())?;
        }
    }
}

/// Reads each journal on from where it left off.
#[derive(Default)]
struct Journals {
    workers: Reader,
    runs: HashMap<Uuid, Run>,
}

impl Journals {
    fn tell_news(
        &mut self,
        cx: &Context<'_>,
        workers: Vec<Result<Worker>>,
        runs: Vec<PathBuf>,
    ) -> Result<()> {
        let read =
            |worker: Result<Worker>| worker.and_then(|worker| self.workers.read(&worker)).err();
        let mut errors: Vec<Error> = workers.into_iter().filter_map(read).collect();
        let of_tasks = self.workers.take_news()?.into_iter();
        let mut news =
            Vec::from_iter(of_tasks.map(|entry| (entry.at, Update::History(Box::new(entry)))));
        for dir in runs {
            let read = Run::unread(&cx.caller.home, dir)
                .and_then(|run| self.runs.entry(run.spec.uid).or_insert(run).read_news());
            match read {
                Ok(read) => {
                    news.extend(read.into_iter().map(|(at, report)| (at, story(at, report))))
                }
                Err(error) => errors.push(error),
            }
        }
        news.sort_by_key(|(at, _)| *at);
        news.into_iter()
            .map(|(_, update)| update)
            .chain(errors.into_iter().map(Update::Failed))
            .try_for_each(|update| cx.tell(update))
    }
}

fn story(at: SystemTime, report: RunReport) -> Update {
    let attention = report.attention.as_ref().map(|attention| &attention.message);
    let detail =
        report.summary.as_ref().or(report.error.as_ref().map(|error| &error.message)).or(attention);
    let words =
        Some(format!("{}: {}", report.state(), detail.cloned().unwrap_or_else(|| report.count())));
    let (plan, cost_usd) = (report.plan.clone(), report.usage.cost_usd);
    Update::Story(Box::new(Story {
        plan,
        at,
        event: json!(report),
        words,
        cost_usd,
        standing: None,
    }))
}

/// Gives the user's `notify` command what the worker or run in `dir` recorded at this time. A
/// failure is noted for `why`.
pub fn notify(dir: &Path, at: SystemTime) -> Result<()> {
    let (home, env) = (Home::locate()?, Env::current());
    let (session, name, reports): (Name, Name, Vec<Value>) = if dir.starts_with(home.runs_dir()) {
        let mut run = Run::unread(&home, dir.into())?;
        let news = run.read_news()?.into_iter().filter(|(time, _)| *time == at);
        (
            run.spec.session.clone(),
            run.spec.name.clone(),
            news.map(|(_, report)| json!(report)).collect(),
        )
    } else {
        let (worker, mut reader) = (Worker::open(&home, dir.into())?, Reader::default());
        reader.read(&worker)?;
        reader.keep_only(at);
        let news = reader.take_news()?.into_iter().map(|entry| json!(entry.task));
        (worker.spec.session.clone(), worker.spec.name.clone(), news.collect())
    };
    let Some(mut command) = Settings::load(&env)?.notify_command(&env) else { return Ok(()) };
    for mut report in reports {
        report["at"] = humantime::format_rfc3339_millis(at).to_string().into();
        if let Err(failure) = call(&mut command, &report) {
            decisions::note(
                &home,
                &session,
                Some(&name),
                "notify",
                &command.get_program().to_string_lossy(),
                &failure,
            );
        }
    }
    Ok(())
}

/// Runs the `notify` command, and returns why it failed, if it did.
fn call(command: &mut Command, report: &Value) -> Result<(), String> {
    let finish = |line: std::fs::File| process::finish_within(command, line.into(), NOTIFY_WITHIN);
    match process::file_holding(format!("{report}\n").as_bytes()).and_then(finish) {
        Ok(finished) if finished.status.success() => Ok(()),
        Ok(finished) => {
            let said = text::line(
                &String::from_utf8_lossy(&finished.stderr.tail(300).unwrap_or_default()),
                300,
            );
            Err(format!("failed with {}: {said}", finished.status))
        }
        Err(error) if error.kind() == std::io::ErrorKind::TimedOut => {
            Err(format!("failed: it was ended after {}", text::duration(NOTIFY_WITHIN)))
        }
        Err(error) => Err(format!("failed to start: {error}")),
    }
}
