//! The tool's calls that are about a plan run.

use super::schema::{Action, Args};
use super::tool::{Done, required, results};
use crate::error::Result;
use crate::model::ids::Target;
use crate::model::outcome::Outcome;
use crate::ops::{Context, Request};
use crate::plans::report::RunReport;
use crate::plans::requests::control::{Advise, StopRuns};
use crate::plans::requests::look::GetRun;
use crate::plans::requests::start::{Asked, Resume, StartDraft, StartPlans};

pub fn started(run: &RunReport) -> Done {
    let words = format!(
        "Plan {} is going, on the branch {}. You get one notice, when it ends or needs someone.",
        run.plan, run.branch
    );
    Done { dispatched: true, ..words.into() }
}

pub fn asked(args: &Args) -> Asked {
    Asked { harness: args.harness, wanted: args.wanted.clone(), options: args.plan.clone() }
}

pub async fn start(cx: &Context<'_>, args: &Args) -> Result<Done> {
    let asked = asked(args);
    let name = || required(args.subject(), "file", "the plan's path; or set name and task to have one drafted");
    let run = match (&args.file, &args.task) {
        (Some(file), _) => {
            let name = args.subject().map(str::parse).transpose()?;
            StartPlans { files: vec![file.clone()], name, asked, jobs: 1 }.run(cx).await?.remove(0)
        }
        (None, Some(request)) => StartDraft { name: name()?.parse()?, request: request.clone(), asked }.run(cx).await?,
        (None, None) => Resume { run: name()?.parse()?, asked }.run(cx).await?,
    };
    Ok(started(&run))
}

pub async fn act(cx: &Context<'_>, action: Action, run: Target, text: Result<String>) -> Result<Done> {
    match action {
        Action::Send => Ok(started(&Advise { run, advice: text? }.run(cx).await?)),
        Action::Stop => {
            let run = StopRuns { runs: Some(vec![run]) }.run(cx).await?.remove(0)?;
            let given = Vec::from_iter((run.outcome == Some(Outcome::Stopped)).then(|| run.key()));
            Ok(Done { given, ..format!("Plan {} is {}. Action plan resumes it.", run.plan, run.state()).into() })
        }
        Action::Close => Ok(format!("Plan {} closes its workers by itself.", run.worker).into()),
        _ => Ok(results(&[], &[GetRun { run }.run(cx).await?])),
    }
}
