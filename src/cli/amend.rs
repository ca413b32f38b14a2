use super::Shell;
use super::flags::ContractFlags;
use super::output::Exit;
use crate::error::Result;
use crate::model::ids::Target;
use crate::requests::control;
use crate::workers::amend::Amendment;

/// Change a worker's allowed paths, checks or fix rounds; what you give replaces what was there
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness amend fix --allow 'src/**' --allow Cargo.toml \
                        --reason \"It needs a dependency.\"")]
pub struct AmendArgs {
    /// The worker, or a run
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
    /// Why; it is recorded, with who asked
    #[arg(long, value_name = "TEXT")]
    reason: String,
    #[command(flatten)]
    contract: ContractFlags,
    /// Drop the allowed paths, so that only forbidden ones are out of bounds
    #[arg(long, conflicts_with = "allow")]
    allow_all: bool,
    /// Drop the checks
    #[arg(long, conflicts_with = "checks")]
    no_checks: bool,
}

impl AmendArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let name = self.worker.worker.clone();
        let amendment = Amendment {
            worker: self.worker,
            terms: self.contract.terms()?,
            drops_allow: self.allow_all,
            drops_checks: self.no_checks,
            reason: self.reason,
        };
        let contract = cx.call(control::Amend(amendment)).await?;
        cx.out
            .done(&contract, &format!("the contract of {name} is at version {}", contract.version))
    }
}
