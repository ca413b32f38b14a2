use futures_util::future::join_all;

use super::Context;
use super::output::Exit;
use crate::error::Result;
use crate::model::ids::Target;
use crate::ops::control;

/// Exit idle workers for good; files stay
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness close reviewer")]
pub struct Close {
    /// The workers
    #[arg(value_name = "NAME", add = super::completions::workers(), required = true)]
    workers: Vec<Target>,
}

impl Close {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let close = async |target| {
            let worker = cx.caller.find_worker(target)?;
            control::close(&worker).await?;
            cx.out.done(&worker.status(&worker.state()?), &format!("{} is closed", worker.spec.name))
        };
        Ok(cx.out.worst(join_all(self.workers.iter().map(&close)).await))
    }
}
