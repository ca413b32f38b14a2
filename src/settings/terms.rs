//! Turns the terms that were asked for into a contract.

use std::path::Path;
use std::time::Duration;

use super::file;
use super::options::{Terms, TimeSpan};
use crate::contract::Paths;
use crate::error::{Kind, Result};
use crate::guard::CommandPattern;
use crate::model::contract::Contract;
use crate::model::spec::SetUp;

const MAX_FIX_ROUNDS: u32 = 20;
const CHECK_TIMEOUT: Duration = Duration::from_secs(600);

impl Terms {
    /// Reads a contract file, and refuses an empty one.
    pub fn from_file(path: &Path) -> Result<Self> {
        let terms: Self = file::parse_toml(&file::read_required(path)?, path)?;
        if terms == Self::default() {
            let cause = format!("{} has no terms, so nothing would be verified", path.display());
            return Err(Kind::Config.error(cause, "add `checks`, `allow` or `forbid`"));
        }
        Ok(terms)
    }

    /// Returns whether they have no check, and limit no path or command.
    pub fn is_empty(&self) -> bool {
        self.allow.is_empty()
            && self.forbid.0.is_empty()
            && self.forbid_commands.0.is_empty()
            && self.checks.is_empty()
    }

    /// Returns the set-up command with its time limit, if there is one.
    pub fn set_up(&self) -> Result<Option<SetUp>> {
        self.script(self.setup.as_ref(), "set-up", "npm ci")
    }

    /// Returns the teardown command with its time limit, if there is one.
    pub fn tear_down(&self) -> Result<Option<SetUp>> {
        self.script(self.teardown.as_ref(), "teardown", "docker compose down")
    }

    fn script(&self, command: Option<&String>, name: &str, example: &str) -> Result<Option<SetUp>> {
        let Some(command) = command.cloned() else { return Ok(None) };
        if command.trim().is_empty() {
            return Err(Kind::Usage.error(
                format!("the {name} is empty"),
                format!("give a shell command, such as '{example}'"),
            ));
        }
        Ok(Some(SetUp { command, timeout: self.time_limit() }))
    }

    /// Returns the time limit of each check, the set-up and the teardown.
    pub fn time_limit(&self) -> Duration {
        self.check_timeout.map_or(CHECK_TIMEOUT, |span| span.0)
    }

    /// Validates the terms, and returns them as a contract of this version.
    pub fn contract(&self, version: u32) -> Result<Contract> {
        Paths::new(&self.allow, &self.forbid.0)?;
        CommandPattern::parse_all(&self.forbid_commands.0)?;
        if self.checks.iter().any(|check| check.trim().is_empty()) {
            return Err(
                Kind::Usage.error("a check is empty", "give a shell command, such as 'cargo test'")
            );
        }
        let fix_rounds = self.fix_rounds.unwrap_or(0);
        if fix_rounds > MAX_FIX_ROUNDS {
            let cause = format!("{fix_rounds} fix rounds are too many");
            return Err(Kind::Usage.error(cause, format!("use at most {MAX_FIX_ROUNDS}")));
        }
        let check_timeout = self.time_limit();
        Ok(Contract {
            version,
            allow: self.allow.clone(),
            checks: self.checks.clone(),
            fix_rounds,
            check_timeout,
        })
    }
}

impl From<Contract> for Terms {
    fn from(Contract { allow, checks, fix_rounds, check_timeout, .. }: Contract) -> Self {
        Self {
            allow,
            checks,
            fix_rounds: Some(fix_rounds),
            check_timeout: Some(TimeSpan(check_timeout)),
            ..Self::default()
        }
    }
}
