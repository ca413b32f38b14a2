use super::Context;
use super::output::Exit;
use crate::error::Result;
use crate::model::ids::Target;
use crate::ops::amend::{Clear, amend};
use crate::settings::terms::Terms;

/// Change a worker's allowed paths, checks or fix rounds; what you give replaces what was there
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  multi-harness amend fix --allow 'src/**' --allow Cargo.toml --reason \"It needs a dependency.\""
)]
pub struct Amend {
    /// The worker
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
    /// Why; it is recorded, with who asked
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// A TOML file with the new terms
    #[arg(long, value_name = "FILE")]
    contract: Option<std::path::PathBuf>,
    #[command(flatten)]
    terms: Terms,
    #[command(flatten)]
    clear: Clear,
}

impl Amend {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let worker = cx.caller.find_worker(&self.worker)?;
        let terms = self.terms.or(self.contract.as_deref().map(Terms::from_file).transpose()?.unwrap_or_default());
        let contract = amend(&cx.caller, &worker, terms, self.clear, self.reason)?;
        cx.out.done(&contract, &format!("the contract of {} is at version {}", worker.spec.name, contract.version))
    }
}
