//! Amends a worker's contract. What it forbids stays as it was at spawn.

use serde::{Deserialize, Serialize};

use super::Context;
use super::ceilings::Ceilings;
use super::hosts::HostRequest;
use super::hosts::client::HostClient;
use crate::error::{Error, Kind, Result};
use crate::model::contract::Contract;
use crate::model::decide::WorkerChange;
use crate::model::ids::{Name, Target};
use crate::model::options::Access;
use crate::settings::Settings;
use crate::settings::options::{OptionSet, Terms};
use crate::store::Worker;
use crate::supervisor::control::Poke;

/// A change to a worker's contract. `terms` replace the present ones where they say anything.
#[derive(Serialize, Deserialize)]
pub struct Amendment {
    pub worker: Target,
    pub terms: Terms,
    pub drops_allow: bool,
    pub drops_checks: bool,
    pub reason: String,
}

impl Amendment {
    /// Records the change for `worker`, which is the one that it names, and returns the new
    /// contract.
    pub async fn apply(self, cx: &Context<'_>, worker: Worker) -> Result<Contract> {
        let name = &worker.spec.name;
        self.check(cx, &worker)?;

        if let Some(host) = HostClient::of(cx.caller, &worker)? {
            worker.record(WorkerChange::Entrust {
                host: host.dir.host.clone(),
                checks: self.terms.checks.clone(),
            })?;
            let there = Self { worker: worker.spec.target_on_host(), ..self };
            return host.call(Some(cx.id_for_host()), HostRequest::Amend(there)).await;
        }

        let mut transaction = worker.begin()?;
        let Some(old) = transaction.state.contract.clone() else {
            return Err(Kind::Conflict.error(
                format!("{name} has no contract to amend"),
                "`spawn` a new worker with `--check`, `--allow` or `--contract`",
            ));
        };
        let mut kept = Terms::from(old.clone());
        if self.drops_allow {
            kept.allow.clear();
        }
        if self.drops_checks {
            kept.checks.clear();
        }
        let contract = self.terms.or(kept).contract(old.version + 1)?;
        if contract == (Contract { version: contract.version, ..old }) {
            return Err(Self::changes_nothing());
        }
        let by = cx.caller.describe();
        let _poke = transaction.state.live().map(|_| Poke::prepare(&worker)).transpose()?;
        transaction.decide(WorkerChange::SetContract {
            contract: contract.clone(),
            by: by.clone(),
            reason: self.reason.clone(),
        })?;
        transaction.commit()?;
        cx.caller.note(
            Some(name),
            "contract",
            &self.reason,
            &format!("amended to version {} by {by}", contract.version),
        );
        Ok(contract)
    }

    fn check(&self, cx: &Context<'_>, worker: &Worker) -> Result<()> {
        let name = &worker.spec.name;
        if cx.caller.own_worker()?.is_some_and(|own| own.spec.depth >= worker.spec.depth) {
            let cause = "a worker cannot amend its own contract, or a peer's".into();
            return Err(cx.caller.refuse(
                name,
                "contract",
                cause,
                "ask for the change with `harness-ask`",
            ));
        }
        self.check_terms(cx, name, worker.spec.access.of_commands())
    }

    /// Returns the error for an amendment that changes nothing.
    pub fn changes_nothing() -> Error {
        Kind::Usage.error(
            "that amendment changes nothing",
            "give --allow, --check, --fix-rounds or --contract",
        )
    }

    /// Refuses what no amendment of this caller's may change, for the worker or run of this name,
    /// whose checks run with this access.
    pub fn check_terms(&self, cx: &Context<'_>, name: &Name, access: Access) -> Result<()> {
        if self.reason.trim().is_empty() {
            return Err(Kind::Usage.error("the reason is empty", "say why the contract changes"));
        }
        if !self.terms.forbid.0.is_empty() {
            return Err(Kind::Refused.error(
                "forbidden paths are fixed at spawn",
                "narrow `--allow`, or `spawn` a new worker",
            ));
        }
        if !self.terms.forbid_commands.0.is_empty() {
            return Err(Kind::Refused
                .error("forbidden commands are fixed at spawn", "`spawn` a new worker"));
        }
        if self.terms.setup.is_some() {
            return Err(Kind::Refused
                .error("the set-up is fixed at spawn", "leave it out, or `spawn` a new worker"));
        }
        if self.terms.teardown.is_some() {
            return Err(Kind::Refused
                .error("the teardown is fixed at spawn", "leave it out, or `spawn` a new worker"));
        }
        if !self.terms.checks.is_empty() {
            let settings = Settings::load(&cx.caller.env)?;
            let ceilings = Ceilings { caller: cx.caller, settings: &settings, name };
            ceilings.require_access(access, "a check")?;
        }
        Ok(())
    }
}
