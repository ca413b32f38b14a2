//! The machine that a new worker is to run on, as far as choosing its options depends on that.

use super::caller::Caller;
use super::hosts::client::HostClient;
use super::hosts::guest::ListHarnesses;
use crate::adapters::Harness;
use crate::error::{Kind, Result};
use crate::model::host::Host;
use crate::model::ids::HarnessName;
use crate::settings::Settings;
use crate::settings::options::WorkerOptions;

/// This machine, or a host with the harnesses that it has just said it has.
pub enum Machine {
    This,
    Host(Host, Vec<HarnessName>),
}

impl Machine {
    /// Returns the machine that the options name. A host is asked for its harnesses.
    pub fn asked_for(caller: &Caller, options: &WorkerOptions) -> Result<Self> {
        let Some(host) = options.host.as_deref().map(str::parse::<Host>).transpose()? else {
            return Ok(Self::This);
        };
        let installed = HostClient::new(caller, &host)?.ask_blocking(ListHarnesses {})?;
        Ok(Self::Host(host, installed))
    }

    /// Returns the host, unless it is this machine.
    pub fn host(&self) -> Option<&Host> {
        if let Self::Host(host, _) = self { Some(host) } else { None }
    }

    /// Refuses a harness that is not installed on it.
    pub fn require(&self, harness: Harness, caller: &Caller, settings: &Settings) -> Result<()> {
        match self {
            Self::This => settings.locate(harness, &caller.env).map(drop),
            Self::Host(_, installed) if installed.contains(&harness.into()) => Ok(()),
            Self::Host(host, _) => {
                let remedy = "install it there, on the PATH of a login shell, or name it in that \
                              machine's settings";
                Err(Kind::NotInstalled
                    .error(format!("{harness} is not installed on {host}"), remedy))
            }
        }
    }
}
