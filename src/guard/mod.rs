//! Judges a worker's shell and file calls before they run. It catches accidents, and is no sandbox.
//!
//! An adapter turns a tool call into a [`GuardedCall`]. The interpreter in [`shell`] follows its
//! command line without running it: [`words`] expands each word to a [`value`], [`wrappers`] looks
//! inside builtins and programs such as `sudo`, and [`programs`] says what each program would do.
//! [`powershell`] does the same for that language. The result is a list of effects ([`action`]).
//! [`rules`] judges those against the [`places`] that matter, and a [`Verdict`] puts the result
//! into words.

mod action;
mod args;
mod bounds;
mod call;
mod checks;
mod filesystem;
mod forbidden;
mod here_documents;
mod places;
mod powershell;
mod programs;
mod redirects;
mod rules;
mod shell;
mod surroundings;
#[cfg(test)]
mod tests;
mod value;
mod verdict;
mod words;
mod workplace;
mod wrappers;

use std::path::Path;

use self::action::CallEffect;
pub use self::call::GuardedCall;
pub use self::checks::cannot_fail;
pub use self::forbidden::CommandPattern;
use self::places::Places;
use self::shell::{CallAnalysis, Dialect};
pub use self::surroundings::Surroundings;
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

/// Judges the calls of one worker.
pub struct Guard {
    places: Places,
    env: Env,
    surroundings: Surroundings,
    contract: Option<Paths>,
    forbidden: Vec<CommandPattern>,
    off: Vec<Rule>,
    posture: Posture,
    /// Whether the worker may only read, and its harness has no sandbox that enforces this.
    only_reads: bool,
}

impl Guard {
    /// Makes the guard for a worker with this spec and contract.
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

    /// Judges calls that are allowed or refused together. If they may run, the files that they
    /// change and the stash that they make become this worker's.
    pub fn judge_all(&self, calls: &[GuardedCall]) -> Verdict {
        if let Some(call) =
            calls.iter().find(|call| self.only_reads && !matches!(call, GuardedCall::Read(_)))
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

    fn follow(&self, call: &GuardedCall) -> CallAnalysis {
        let from_cwd = |path: &Path| {
            let path = path
                .strip_prefix("~")
                .map_or_else(|_| path.to_owned(), |rest| self.env.home().join(rest));
            paths::absolute_in_shell(&path.to_string_lossy()).unwrap_or_else(|| {
                paths::with_slashes(&self.places.cwd.join(path).to_string_lossy()).into()
            })
        };
        let only = |action| CallAnalysis { actions: vec![action], is_readable: true };
        let script = |dialect, command, cwd| {
            shell::follow(dialect, command, from_cwd(cwd), &self.places, &self.env)
        };
        match call {
            GuardedCall::Read(path) => only(CallEffect::Reveal(from_cwd(path))),
            GuardedCall::Write(path) => only(CallEffect::Edit(from_cwd(path))),
            GuardedCall::Shell { command, cwd } => script(Dialect::Bash, command, cwd),
            GuardedCall::PowerShell { command, cwd } => script(Dialect::PowerShell, command, cwd),
        }
    }

    fn judge(&self, call: &GuardedCall, followed: &CallAnalysis) -> Verdict {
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

/// Ranks a verdict. Of several verdicts, the least lenient holds.
fn leniency(verdict: &Verdict) -> u8 {
    match verdict {
        Verdict::Refused { .. } | Verdict::BeyondAccess(_) | Verdict::Undecided(_) => 0,
        Verdict::Doubted { consent: Consent::ByDialog | Consent::ByMessage, .. } => 1,
        Verdict::Doubted { consent: Consent::Given, .. } | Verdict::Unreadable(_) => 2,
        Verdict::Allowed => 3,
    }
}
