//! A contract as flags, a file, a role or the tool give it.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::contract::Paths;
use crate::error::{Kind, Result};
use crate::model::contract::Contract;
use crate::settings::file;

const MAX_FIX_ROUNDS: u32 = 20;
const CHECK_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default, deny_unknown_fields)]
#[command(next_help_heading = "Contract", about = None, long_about = None)]
pub struct Terms {
    /// The worker may change only these paths; repeat it for more
    #[arg(long, value_name = "GLOB")]
    pub allow: Vec<String>,
    /// The worker may not change these paths; repeat it for more
    #[arg(long, value_name = "GLOB")]
    pub forbid: Vec<String>,
    /// A shell command that must succeed when the turn ends; repeat it for more
    #[arg(long = "check", value_name = "CMD")]
    pub checks: Vec<String>,
    /// How often a broken contract goes back to the worker [default: 0]
    #[arg(long, value_name = "N")]
    pub fix_rounds: Option<u32>,
    /// The time limit of each check [default: 10m]
    #[arg(long, value_name = "DUR", value_parser = humantime::parse_duration)]
    #[serde(with = "humantime_serde")]
    pub check_timeout: Option<Duration>,
}

impl Terms {
    pub fn from_file(path: &Path) -> Result<Self> {
        let terms: Self = file::parse_toml(&file::read_required(path)?, path)?;
        if terms == Self::default() {
            let cause = format!("{} has no terms, so nothing would be verified", path.display());
            return Err(Kind::Config.error(cause, "add `checks`, `allow` or `forbid`"));
        }
        Ok(terms)
    }

    /// These terms, with `defaults` where they say nothing. What either forbids is forbidden.
    pub fn or(self, defaults: Self) -> Self {
        let either = |own: Vec<String>, default| if own.is_empty() { default } else { own };
        Self {
            allow: either(self.allow, defaults.allow),
            forbid: [self.forbid, defaults.forbid].concat(),
            checks: either(self.checks, defaults.checks),
            fix_rounds: self.fix_rounds.or(defaults.fix_rounds),
            check_timeout: self.check_timeout.or(defaults.check_timeout),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.allow.is_empty() && self.forbid.is_empty() && self.checks.is_empty()
    }

    pub fn contract(&self, version: u32) -> Result<Contract> {
        Paths::new(&self.allow, &self.forbid)?;
        if self.checks.iter().any(|check| check.trim().is_empty()) {
            return Err(Kind::Usage.error("a check is empty", "give a shell command, such as 'cargo test'"));
        }
        let fix_rounds = self.fix_rounds.unwrap_or(0);
        if fix_rounds > MAX_FIX_ROUNDS {
            return Err(Kind::Usage
                .error(format!("{fix_rounds} fix rounds are too many"), format!("use at most {MAX_FIX_ROUNDS}")));
        }
        let check_timeout = self.check_timeout.unwrap_or(CHECK_TIMEOUT);
        Ok(Contract { version, allow: self.allow.clone(), checks: self.checks.clone(), fix_rounds, check_timeout })
    }
}

impl From<Contract> for Terms {
    fn from(Contract { allow, checks, fix_rounds, check_timeout, .. }: Contract) -> Self {
        Self { allow, forbid: Vec::new(), checks, fix_rounds: Some(fix_rounds), check_timeout: Some(check_timeout) }
    }
}
