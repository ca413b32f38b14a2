use super::Shell;
use super::flags::ContractFlags;
use super::output::Exit;
use crate::error::Result;
use crate::model::ids::Target;
use crate::requests::control;
use crate::workers::amend::Amendment;

/// Replace the allowed paths, checks or fix rounds of a worker or a run
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness amend fix --allow 'src/**' --allow Cargo.toml \
                        --reason \"It needs a dependency.\"")]
pub struct AmendArgs {
    /// The worker, or a run
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
    /// The reason for the change, which is recorded with who asked for it
    #[arg(long, value_name = "TEXT")]
    reason: String,
    #[command(flatten)]
    contract: ContractFlags,
    /// Allow every path that is not forbidden
    #[arg(long, conflicts_with = "allow")]
    allow_all: bool,
    /// Remove all checks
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
