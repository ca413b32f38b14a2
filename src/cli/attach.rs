use super::Context;
use super::output::Exit;
use crate::backend;
use crate::error::{Kind, Result};
use crate::model::ids::Target;
use crate::store::Worker;

/// Go to a worker's pane
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness attach reviewer")]
pub struct Attach {
    /// The worker
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
}

impl Attach {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let worker = cx.caller.find(&self.worker)?;
        attach(cx, &worker).await?;
        if cx.out.json {
            cx.out.json_line(&worker.status(&worker.state()?))?;
        }
        Ok(Exit::Done)
    }
}

pub async fn attach(cx: &Context, worker: &Worker) -> Result<()> {
    let (spec, state) = (&worker.spec, worker.state()?);
    let Some(pane) = state.live().and_then(|live| live.pane.as_ref()) else {
        let why = if spec.has_pane() { state.status().to_string() } else { "headless".into() };
        return Err(
            Kind::Conflict.error(format!("{} is {why}, and has no pane", spec.name), "`logs` shows its history")
        );
    };
    backend::attach(spec.backend, pane, &cx.caller.env).await
}
