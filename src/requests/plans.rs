//! Shows, starts and resumes plans.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::name::{find_run, find_shell_run};
use crate::backlog;
use crate::error::{Kind, Result};
use crate::model::ids::{Name, Target};
use crate::plans::report::RunReport;
use crate::plans::run::orders::Subject;
use crate::plans::source;
use crate::plans::store::Run;
use crate::plans::verbs::approve::Proposal;
use crate::plans::verbs::find::{known_runs, run_named, run_of_file};
use crate::plans::verbs::start::{PreparedLaunch, StartOptions};
use crate::plans::verbs::{direct, look};
use crate::settings::front_matter::FrontMatter;
use crate::settings::options::Terms;
use crate::tickets::frame::frame_of;
use crate::tickets::ticket::Priority;
use crate::workers::send::check_prompt;
use crate::workers::{Context, Request, Update};

/// Reports a plan as it would run now. Nothing is changed.
#[derive(Serialize, Deserialize)]
pub struct ShowPlan {
    pub file: PathBuf,
    pub name: Option<Name>,
    pub terms: Terms,
}

impl Request for ShowPlan {
    type Reply = RunReport;

    async fn run(self, cx: &Context<'_>) -> Result<RunReport> {
        look::show_plan(cx, self.file, self.name, self.terms)
    }
}

/// Runs each plan on a branch of its own. A plan that has been run before is resumed, and one that
/// is running is left alone.
#[derive(Serialize, Deserialize)]
pub struct StartPlans {
    pub files: Vec<PathBuf>,
    pub name: Option<Name>,
    pub asked: StartOptions,
    /// The number of a step that is done again, with those after it.
    pub redo: Option<usize>,
}

impl Request for StartPlans {
    type Reply = Vec<RunReport>;

    async fn run(self, cx: &Context<'_>) -> Result<Vec<RunReport>> {
        if self.name.is_some() && self.files.len() > 1 {
            return Err(Kind::Usage.error(
                "`--name` names one run, but you gave several plans",
                "leave `--name` out",
            ));
        }
        if self.redo.is_some() && self.files.len() > 1 {
            return Err(Kind::Usage.error(
                "`--redo` is for one plan",
                "give only the plan whose steps are to be done again",
            ));
        }
        let (mut all, mut taken) = (Vec::<PreparedLaunch>::new(), Vec::new());
        let known = known_runs(cx.caller)?;
        for file in &self.files {
            let run = run_of_file(
                cx.caller,
                &known,
                file,
                self.name.as_ref(),
                &self.asked.wanted.options,
                &taken,
            );
            // What is wrong with the file is said first.
            let begun = run.as_ref().ok().and_then(|run| run.state.plan.as_ref());
            let source = source::read(&cx.caller.cwd()?.join(file), begun)?;
            source.require_one_reading(file)?;
            let run = run?;
            if all.iter().all(|earlier| earlier.run.spec.subject != run.spec.subject) {
                taken.push(run.spec.name.clone());
                let mut prepared = PreparedLaunch::new(cx, run, &self.asked, all.is_empty())?;
                self.redo.map_or(Ok(()), |number| prepared.redo(&source.plan, number))?;
                prepared.launch.orders.rank.priority = priority_of(cx, file, &source.text)? as u8;
                prepared.announce(cx, &source.plan)?;
                all.push(PreparedLaunch { preview: Some(source.plan), ..prepared });
            }
        }
        backlog::start(cx, all, &self.asked)
    }
}

/// Reads a plan's `priority`. Other tools have that key too, so a value of theirs is no error.
fn priority_of(cx: &Context<'_>, file: &Path, text: &str) -> Result<Priority> {
    let written = FrontMatter::of(text).and_then(|front| front.text("priority"));
    written.map_or(Ok(Priority::Normal), |written| written.parse()).or_else(|error| {
        let note = format!("{} has the normal priority: {error}", file.display());
        cx.tell(Update::Note(note)).map(|()| Priority::Normal)
    })
}

/// Has a request assessed, and a plan drafted for it, which then waits for approval.
#[derive(Serialize, Deserialize)]
pub struct StartDraft {
    pub name: Name,
    pub request: String,
    pub asked: StartOptions,
}

impl Request for StartDraft {
    type Reply = RunReport;

    async fn run(self, cx: &Context<'_>) -> Result<RunReport> {
        check_prompt(&self.request)?;
        let subject = Subject::Draft { request: self.request };
        let run = run_named(
            cx.caller,
            &known_runs(cx.caller)?,
            self.name,
            subject,
            None,
            &self.asked.wanted.options,
        )?;
        start_one(cx, run, &self.asked)
    }
}

fn start_one(cx: &Context<'_>, run: Run, asked: &StartOptions) -> Result<RunReport> {
    Ok(backlog::start(cx, vec![PreparedLaunch::new(cx, run, asked, true)?], asked)?.remove(0))
}

/// Resumes a run, whatever its subject. One that waits for approval stays parked, and the reply has
/// its proposal.
#[derive(Serialize, Deserialize)]
pub struct Resume {
    pub run: Target,
    pub asked: StartOptions,
}

impl Request for Resume {
    type Reply = (RunReport, Option<Proposal>);

    async fn run(self, cx: &Context<'_>) -> Result<Self::Reply> {
        let run = find_run(cx.caller, &self.run)?;
        if run.state.awaits_approval() {
            return Ok((run.report(), Some(Proposal::of(cx.caller, run, frame_of)?)));
        }
        Ok((start_one(cx, run, &self.asked)?, None))
    }
}

/// Takes over a run that was started at a shell.
#[derive(Serialize, Deserialize)]
pub struct AdoptRun {
    pub run: Target,
}

impl Request for AdoptRun {
    type Reply = RunReport;

    async fn run(self, cx: &Context<'_>) -> Result<RunReport> {
        let run = direct::adopt(cx.caller, find_shell_run(cx.caller, &self.run)?)?;
        cx.tell(Update::Expect(run.key())).map(|()| run)
    }
}

/// Returns what a person may approve: a plan as its file is now, or what holds the run up.
#[derive(Serialize, Deserialize)]
pub struct GetProposal {
    pub run: Target,
}

impl Request for GetProposal {
    type Reply = Proposal;

    async fn run(self, cx: &Context<'_>) -> Result<Proposal> {
        Proposal::of(cx.caller, find_run(cx.caller, &self.run)?, frame_of)
    }
}
