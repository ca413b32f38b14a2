//! Changes the contract of a contract. Its policy stays as it was at spawn.

use super::caller::Caller;
use super::ceilings::Ceilings;
use crate::error::{Kind, Result};
use crate::model::contract::Contract;
use crate::model::decide::Change;
use crate::model::options::Access;
use crate::settings::Settings;
use crate::settings::terms::Terms;
use crate::store::Worker;
use crate::supervisor::control::Poke;

/// `terms` replace the present ones where they say anything. `clear` empties the lists first.
pub fn amend(caller: &Caller, worker: &Worker, terms: Terms, clear: Clear, reason: String) -> Result<Contract> {
    let name = &worker.spec.name;
    if caller.own_worker()?.is_some_and(|own| own.spec.depth >= worker.spec.depth) {
        return Err(caller.refuse(
            name,
            "contract",
            "a worker cannot amend its own contract, or a peer's".into(),
            "ask for the change with `harness-ask`",
        ));
    }
    if reason.trim().is_empty() {
        return Err(Kind::Usage.error("the reason is empty", "say why the contract changes"));
    }
    if !terms.forbid.is_empty() {
        return Err(
            Kind::Refused.error("forbidden paths are fixed at spawn", "narrow `--allow`, or `spawn` a new worker")
        );
    }
    if !terms.checks.is_empty() {
        let settings = Settings::load(&caller.env)?;
        Ceilings { caller, settings: &settings, name }
            .require_access(Access::Full, "a check runs outside any sandbox, so it")?;
    }

    let mut transaction = worker.begin()?;
    let Some(old) = transaction.state.contract.clone() else {
        return Err(
            Kind::Conflict.error(format!("{name} has no contract, and so no baseline"), "`spawn` a worker with one")
        );
    };
    let mut kept = Terms::from(old.clone());
    kept.allow.retain(|_| !clear.allow);
    kept.checks.retain(|_| !clear.checks);
    let contract = terms.or(kept).contract(old.version + 1)?;
    if contract == (Contract { version: contract.version, ..old }) {
        return Err(Kind::Usage.error("that changes nothing", "give --allow, --check, --fix-rounds or --contract"));
    }
    let _poke = transaction.state.live().map(|_| Poke::prepare(worker)).transpose()?;
    transaction.decide(Change::SetContract {
        contract: contract.clone(),
        by: caller.describe(),
        reason: reason.clone(),
    })?;
    transaction.commit()?;
    caller.note(
        Some(name),
        "contract",
        &reason,
        &format!("amended to version {} by {}", contract.version, caller.describe()),
    );
    Ok(contract)
}

#[derive(Clone, Copy, clap::Args)]
#[command(about = None, long_about = None)]
pub struct Clear {
    /// Drop the allowed paths, so that only forbidden ones are out of bounds
    #[arg(long = "allow-all", id = "allow_all", conflicts_with = "allow")]
    allow: bool,
    /// Drop the checks
    #[arg(long = "no-checks", id = "no_checks", conflicts_with = "checks")]
    checks: bool,
}
