//! Judges a worker's shell and file calls before they run. It catches accidents, and is no sandbox.
//!
//! [`shell`] follows a command line without running it, [`words`] expands its words, and
//! [`programs`] says what each program in it would do. [`rules`] weighs those actions against
//! [`places`], and a [`Verdict`] puts that in words.

mod action;
mod args;
mod bounds;
mod checks;
mod forbidden;
mod here_documents;
mod places;
mod powershell;
mod programs;
mod redirects;
mod rules;
mod shell;
#[cfg(test)]
mod tests;
mod verdict;
mod words;
mod workplace;
mod wrappers;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::action::Action;
pub use self::checks::cannot_fail;
pub use self::forbidden::CommandPattern;
use self::places::Places;
use self::shell::{Dialect, Followed};
use self::verdict::Consent;
pub use self::verdict::{QUESTION, Verdict};
use self::workplace::Workplace;
use crate::contract::Paths;
use crate::error::Result;
use crate::model::contract::Contract;
use crate::model::options::{Access, Posture, Rule};
use crate::model::spec::Spec;
use crate::platform::env::Env;
use crate::platform::paths;
use crate::store::edits::Edits;

/// What a harness is about to do. Relative paths start at the worker's directory.
#[derive(Debug, PartialEq)]
pub enum Call {
    Shell { command: String, cwd: PathBuf },
    PowerShell { command: String, cwd: PathBuf },
    Write(PathBuf),
    Read(PathBuf),
}

impl Call {
    pub fn shell(command: &str) -> Self {
        Self::Shell { command: command.into(), cwd: PathBuf::new() }
    }

    /// The files that a patch in OpenAI's format touches.
    pub fn of_patch(patch: &str) -> Vec<Self> {
        let headers = ["*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"];
        let path = |line: &str| {
            headers.iter().find_map(|header| Some(line.trim().strip_prefix(header)?.trim().into()))
        };
        patch.lines().filter_map(path).map(Self::Write).collect()
    }

    fn subject(&self) -> String {
        match self {
            Self::Shell { command, .. } | Self::PowerShell { command, .. } => command.clone(),
            Self::Write(path) => format!("write {}", path.display()),
            Self::Read(path) => format!("read {}", path.display()),
        }
    }
}

/// What the guard cannot find out for itself about the machine and the harness.
#[derive(Default)]
pub struct Surroundings {
    pub state_dir: PathBuf,
    /// The files in which harnesses keep credentials.
    pub credentials: Vec<PathBuf>,
    /// The files that decide which hooks run, what is trusted and what is allowed.
    pub policy: Vec<PathBuf>,
    /// The files by which any project can switch a harness's hooks off.
    pub hook_switches: &'static [&'static str],
    /// Whether the worker's harness enforces its access level itself.
    pub is_sandboxed: bool,
    /// Whether the harness can put a call to the person.
    pub has_dialog: bool,
    /// The message that began the running task, in which a person may consent to a call.
    pub message: String,
    /// What this worker and the other live ones have changed.
    pub edits: Option<Arc<Edits>>,
    /// The process under which all of the worker's own run. `None` if the worker sees other numbers
    /// than we do.
    pub supervisor_pid: Option<u32>,
}

/// The rules as they hold for one worker.
pub struct Guard {
    places: Places,
    env: Env,
    surroundings: Surroundings,
    contract: Option<Paths>,
    forbidden: Vec<CommandPattern>,
    off: Vec<Rule>,
    posture: Posture,
    /// Read-only, with no sandbox to see to it.
    only_reads: bool,
}

impl Guard {
    pub fn new(
        spec: &Spec,
        contract: Option<&Contract>,
        surroundings: Surroundings,
        env: &Env,
    ) -> Result<Self> {
        let project = spec.workplace().map_or(&spec.cwd, |worktree| &worktree.root);
        Ok(Self {
            places: Places::new(&spec.cwd, project, Workplace::of(spec)?, &surroundings, env),
            env: env.clone(),
            contract: contract
                .map(|contract| Paths::new(&contract.allow, &spec.forbid))
                .transpose()?,
            forbidden: CommandPattern::parse_all(&spec.forbid_commands)?,
            off: spec.rules_off.clone(),
            posture: spec.posture.unwrap_or(Posture::Normal),
            only_reads: spec.access == Access::ReadOnly && !surroundings.is_sandboxed,
            surroundings,
        })
    }

    /// The calls stand or fall together. If they may run, the files that they change and the stash
    /// that they make become this worker's.
    pub fn judge_all(&self, calls: &[Call]) -> Verdict {
        if let Some(call) =
            calls.iter().find(|call| self.only_reads && !matches!(call, Call::Read(_)))
        {
            return Verdict::BeyondAccess(call.subject());
        }
        let followed: Vec<_> = calls.iter().map(|call| (call, self.follow(call))).collect();
        let verdicts = followed.iter().map(|(call, followed)| self.judge(call, followed));
        let verdict = verdicts.min_by_key(leniency).unwrap_or(Verdict::Allowed);
        if verdict.objection().is_none() {
            let actions = followed.iter().flat_map(|(_, followed)| &followed.actions);
            self.record_edits(actions.clone());
            self.record_stash(actions);
        }
        verdict
    }

    fn follow(&self, call: &Call) -> Followed {
        let from_cwd = |path: &Path| {
            let path = path
                .strip_prefix("~")
                .map_or_else(|_| path.to_owned(), |rest| self.env.home().join(rest));
            paths::absolute_in_shell(&path.to_string_lossy()).unwrap_or_else(|| {
                paths::with_slashes(&self.places.cwd.join(path).to_string_lossy()).into()
            })
        };
        let only = |action| Followed { actions: vec![action], is_readable: true };
        let script = |dialect, command, cwd| {
            shell::follow(dialect, command, from_cwd(cwd), &self.places, &self.env)
        };
        match call {
            Call::Read(path) => only(Action::Reveal(from_cwd(path))),
            Call::Write(path) => only(Action::Edit(from_cwd(path))),
            Call::Shell { command, cwd } => script(Dialect::Bash, command, cwd),
            Call::PowerShell { command, cwd } => script(Dialect::PowerShell, command, cwd),
        }
    }

    fn judge(&self, call: &Call, followed: &Followed) -> Verdict {
        let subject = call.subject();
        if let Some((rule, reason)) = self.gravest_breach(&followed.actions) {
            return Verdict::Refused { rule, subject, reason };
        }
        let doubt = (self.posture == Posture::Strict).then(|| self.doubt(followed)).flatten();
        match doubt {
            Some(reason) => {
                Verdict::Doubted { consent: self.consent_to(&subject), subject, reason }
            }
            None if followed.is_readable => Verdict::Allowed,
            None => Verdict::Unreadable(subject),
        }
    }

    fn consent_to(&self, subject: &str) -> Consent {
        let wanted = verdict::consent_line(subject);
        if self.surroundings.message.lines().any(|line| line.trim().trim_matches('`') == wanted) {
            Consent::Given
        } else if self.surroundings.has_dialog {
            Consent::ByDialog
        } else {
            Consent::ByMessage
        }
    }
}

/// Of several verdicts, the least lenient holds.
fn leniency(verdict: &Verdict) -> u8 {
    match verdict {
        Verdict::Refused { .. } | Verdict::BeyondAccess(_) | Verdict::Undecided(_) => 0,
        Verdict::Doubted { consent: Consent::ByDialog | Consent::ByMessage, .. } => 1,
        Verdict::Doubted { consent: Consent::Given, .. } | Verdict::Unreadable(_) => 2,
        Verdict::Allowed => 3,
    }
}
