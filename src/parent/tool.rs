//! Carries out one call of the tool.

use std::time::Duration;

use super::notice;
use super::notifier::Claims;
use super::schema::{Action, Args};
use crate::error::{Kind, Result};
use crate::model::ids::Target;
use crate::ops::caller::Caller;
use crate::ops::resolve::{Options, plan};
use crate::ops::wait::{self, TaskRef, Until};
use crate::ops::{control, dispatch};
use crate::settings::terms::Terms;

/// Under the minute after which most MCP clients give up on a call.
const DEFAULT_WAIT: Duration = Duration::from_secs(50);

#[derive(Default)]
pub struct Done {
    pub text: String,
    /// The results that `text` hands over.
    pub given: Vec<TaskRef>,
    /// Whether a result is now to be expected.
    pub dispatched: bool,
}

impl From<String> for Done {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

fn required<'a>(field: &'a Option<String>, name: &str, what: &str) -> Result<&'a str> {
    field.as_deref().ok_or_else(|| Kind::Usage.error(format!("`{name}` is missing"), format!("set it to {what}")))
}

pub async fn call(caller: &Caller, args: Args, claims: &mut Claims) -> Result<Done> {
    // Models often keep to `name` after the spawn.
    let named = args.target.clone().or(args.name.clone());
    let target = || required(&named, "target", "one of your workers, which action status lists")?.parse::<Target>();
    let worker = || caller.find(&target()?);
    let text = || required(&args.task, "task", "the text for the worker");
    let max_time = match args.max_minutes.filter(|minutes| *minutes != 0.0) {
        Some(minutes @ 1.0..=120.0) => Some(Duration::from_secs_f64(minutes * 60.0)),
        Some(_) => return Err(Kind::Usage.error("`maxMinutes` is out of range", "use 1 to 120")),
        None => None,
    };
    Ok(match args.action {
        Action::Spawn => spawn(caller, &args, max_time).await?,
        Action::Send => {
            let task = dispatch::send(caller, worker()?, text()?, max_time).await?;
            Done { dispatched: true, ..format!("Sent {}.", task.id()).into() }
        }
        Action::Status => status(caller, named.is_some().then(target).transpose()?)?.into(),
        Action::Stop => {
            let worker = worker()?;
            let ended = control::stop(&worker, |task| claims.add(task)).await?;
            Done { given: ended, ..format!("Stopped {}. send resumes it.", worker.spec.name).into() }
        }
        Action::Close => {
            let worker = worker()?;
            control::close(&worker).await?;
            format!("Closed {}.", worker.spec.name).into()
        }
        Action::Result => results(vec![TaskRef::find(caller, &target()?)?])?,
        Action::Wait => {
            let tasks =
                if named.is_some() { vec![TaskRef::find(caller, &target()?)?] } else { wait::outstanding(caller)?.0 };
            tasks.iter().for_each(|task| claims.add(task));
            wait::wait(&tasks, Until { any: true, settled: false, timeout: max_time.or(Some(DEFAULT_WAIT)) }, |_| {})
                .await?;
            if tasks.is_empty() { "No task is open or unread.".to_owned().into() } else { results(tasks)? }
        }
        Action::Interrupt => results(vec![control::interrupt(&worker()?, |task| claims.add(task)).await?])?,
        Action::Steer => format!("Added to {}.", control::steer(caller, &worker()?, text()?.into()).await?.id()).into(),
        Action::Screen => {
            format!("{}\n\n{}", notice::CAUTION, notice::quote(&control::screen(&worker()?).await?)).into()
        }
    })
}

async fn spawn(caller: &Caller, args: &Args, max_time: Option<Duration>) -> Result<Done> {
    let name = required(&args.name, "name", "a short name for the new worker, or use action send for one that exists")?
        .parse()?;
    let prompt = required(&args.task, "task", "what the worker should do")?;
    let terms = Terms {
        allow: args.allow.clone(),
        forbid: args.forbid.clone(),
        checks: args.checks.clone(),
        fix_rounds: args.fix_rounds,
        check_timeout: None,
    };
    let options = Options {
        role: args.role.clone(),
        cwd: args.cwd.clone(),
        model: args.model.clone(),
        effort: args.effort.clone(),
        access: args.access,
        max_time,
        worktree: args.worktree,
        terms,
        ..Options::default()
    };
    let mut plan = plan(caller, name, args.harness, &options)?;
    let notes: Vec<_> = plan.notes.drain(..).map(|note| format!("\nNote: {note}.")).collect();
    let task = dispatch::spawn(caller, plan, prompt).await?;
    let spec = &task.worker.spec;
    let text = format!(
        "Started {} on {} in {}, with {} access.{}",
        task.id(),
        spec.harness,
        spec.cwd.display(),
        spec.access,
        notes.concat()
    );
    Ok(Done { dispatched: true, ..text.into() })
}

fn status(caller: &Caller, target: Option<Target>) -> Result<String> {
    let workers = match target {
        Some(target) => vec![Ok(caller.find(&target)?)],
        None => caller.home.workers(Some(&caller.session))?,
    };
    let line = |worker: crate::store::Worker| -> Result<String> {
        let report = worker.status(&worker.state()?);
        Ok(format!("{} ({}): {}; {} {}", report.name, report.harness, report.state, report.task, report.progress()))
    };
    let lines: Vec<_> =
        workers.into_iter().map(|worker| worker.and_then(line).unwrap_or_else(|error| error.to_string())).collect();
    Ok(if lines.is_empty() { "You have no workers.".into() } else { lines.join("\n") })
}

fn results(tasks: Vec<TaskRef>) -> Result<Done> {
    let reports: Vec<_> = tasks.iter().map(TaskRef::report).collect::<Result<_>>()?;
    let given =
        tasks.into_iter().zip(&reports).filter(|(_, report)| report.outcome.is_some()).map(|(task, _)| task).collect();
    Ok(Done { given, ..notice::results(&reports).into() })
}
