//! Judges a worker's shell and file calls before they run. It catches accidents, and is no sandbox.
//!
//! [`shell`] follows a command line without running it, [`words`] expands its words, [`programs`] says what each
//! program in it would do, and the rules here weigh those actions against [`places`].

mod places;
mod programs;
mod shell;
#[cfg(test)]
mod tests;
mod words;
mod wrappers;

use std::path::{Path, PathBuf};

use self::places::{Located, Places};
use crate::contract::Paths;
use crate::error::Result;
use crate::model::contract::Contract;
use crate::model::options::{Access, Rule};
use crate::model::spec::Spec;
use crate::platform::env::Env;

/// What a harness is about to do. Relative paths start at the worker's directory.
#[derive(Debug, PartialEq)]
pub enum Call {
    Shell { command: String, cwd: PathBuf },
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
        let path = |line: &str| headers.iter().find_map(|header| Some(line.trim().strip_prefix(header)?.trim().into()));
        patch.lines().filter_map(path).map(Self::Write).collect()
    }

    fn subject(&self) -> String {
        match self {
            Self::Shell { command, .. } => command.clone(),
            Self::Write(path) => format!("write {}", path.display()),
            Self::Read(path) => format!("read {}", path.display()),
        }
    }
}

/// One thing that a call would do. A path may be partly unknown.
#[derive(Debug)]
enum Action {
    Destroy {
        path: String,
        recursive: bool,
    },
    /// Destroys the file, if there is one.
    Overwrite(String),
    Write(String),
    /// A write by a file tool, which the contract covers too.
    Edit(String),
    /// Puts a file's content into the transcript.
    Reveal(String),
    Break(Rule, &'static str),
}

/// What the guard makes of a call.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    Allowed,
    /// The parser cannot read this command, so it passes.
    Unreadable(String),
    Refused {
        rule: String,
        subject: String,
        reason: String,
    },
    Undecided(String),
}

impl Verdict {
    /// The rule, the subject and what came of it.
    pub fn for_the_record(&self) -> Option<(String, &str, String)> {
        match self {
            Self::Allowed => None,
            Self::Unreadable(command) => Some(("unreadable-command".into(), command, "passed unchecked".into())),
            Self::Refused { rule, subject, reason } => Some((rule.clone(), subject, format!("refused: {reason}"))),
            Self::Undecided(why) => Some(("guard-unavailable".into(), "a tool call", format!("refused: {why}"))),
        }
    }
}

/// What the model is told.
pub fn refusal(verdict: &Verdict) -> Option<String> {
    let cause = match verdict {
        Verdict::Allowed | Verdict::Unreadable(_) => return None,
        Verdict::Refused { rule, reason, .. } => format!("rule {rule}: {reason}"),
        Verdict::Undecided(why) => format!("guard, which could not answer: {why}"),
    };
    Some(format!("Refused by the multi-harness {cause}. Report this in your answer, and do not work around it."))
}

/// What the guard cannot find out for itself about the machine and the harness.
pub struct Surroundings {
    pub state_dir: PathBuf,
    /// The files in which harnesses keep credentials.
    pub credentials: Vec<PathBuf>,
    /// The files that decide which hooks run, what is trusted and what is allowed.
    pub policy: Vec<PathBuf>,
    /// Whether the worker's harness enforces its access level itself.
    pub is_sandboxed: bool,
}

/// The rules as they hold for one worker.
pub struct Guard {
    places: Places,
    env: Env,
    contract: Option<Paths>,
    off: Vec<Rule>,
    /// Read-only, with no sandbox to see to it.
    only_reads: bool,
}

impl Guard {
    pub fn new(spec: &Spec, contract: Option<&Contract>, surroundings: &Surroundings, env: &Env) -> Result<Self> {
        let project = spec.workplace().map_or(&spec.cwd, |worktree| &worktree.root);
        Ok(Self {
            places: Places::new(&spec.cwd, project, surroundings, env),
            env: env.clone(),
            contract: contract.map(|contract| Paths::new(&contract.allow, &spec.forbid)).transpose()?,
            off: spec.rules_off.clone(),
            only_reads: spec.access == Access::ReadOnly && !surroundings.is_sandboxed,
        })
    }

    pub fn judge_all(&self, calls: &[Call]) -> Verdict {
        calls
            .iter()
            .map(|call| self.judge(call))
            .find(|verdict| *verdict != Verdict::Allowed)
            .unwrap_or(Verdict::Allowed)
    }

    fn judge(&self, call: &Call) -> Verdict {
        let refused = |rule: String, reason: String| Verdict::Refused { rule, subject: call.subject(), reason };
        let from_cwd = |path: &Path| {
            let path = path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| self.env.home().join(rest));
            self.places.cwd.join(path).to_string_lossy().into_owned()
        };
        let (actions, is_readable) = match call {
            Call::Read(path) => (vec![Action::Reveal(from_cwd(path))], true),
            _ if self.only_reads => return refused("read-only".into(), "this worker may only read".into()),
            Call::Write(path) => (vec![Action::Edit(from_cwd(path))], true),
            Call::Shell { command, cwd } => shell::follow(command, from_cwd(cwd), &self.places, &self.env),
        };
        let mut broken = actions.iter().flat_map(|action| self.rules_broken_by(action));
        match broken.find(|(rule, _)| !self.off.contains(rule)) {
            Some((rule, reason)) => refused(rule.to_string(), reason),
            None if is_readable => Verdict::Allowed,
            None => Verdict::Unreadable(call.subject()),
        }
    }

    /// A reason names no expanded path, since it is recorded and might hold an environment value.
    fn rules_broken_by(&self, action: &Action) -> Vec<(Rule, String)> {
        let places = &self.places;
        let (path, destroys, recursive) = match action {
            Action::Break(rule, reason) => return vec![(*rule, (*reason).into())],
            Action::Reveal(path) if places.is_secret(path) => {
                return vec![(Rule::SecretAccess, "it would put stored credentials into the transcript".into())];
            }
            Action::Reveal(_) => return Vec::new(),
            Action::Destroy { path, recursive } => (Located::entry(path), true, *recursive),
            Action::Overwrite(path) => (Located::content(path), places::holds_data(Path::new(path)), false),
            Action::Write(path) | Action::Edit(path) => (Located::content(path), false, false),
        };
        let mut broken = Vec::new();
        if places.is_policy_surface(&path.known) {
            broken.push((
                Rule::PolicySurfaceWrite,
                "it would change settings, state, trust or hooks that govern workers".into(),
            ));
        }
        match (destroys, path.is_whole) {
            (true, true) if !places.is_disposable(&path.known) => {
                let reason = "it would destroy something outside the worker's directory and the temp directory";
                broken.push((Rule::OutsideProjectDestruction, reason.into()));
            }
            (true, false) if recursive && !places.contains_only_disposable(&path.known) => {
                let reason = "what it would delete recursively is only known at run time; name the path in full";
                broken.push((Rule::UnprovableDestruction, reason.into()));
            }
            _ => {}
        }
        if let (Action::Edit(_), Some(contract), false) = (action, &self.contract, places.is_temporary(&path.known)) {
            broken.extend(
                contract
                    .violation(&Paths::relative(&path.known, &places.cwd))
                    .map(|why| (Rule::ContractPath, format!("that path is {why}"))),
            );
        }
        broken
    }
}
