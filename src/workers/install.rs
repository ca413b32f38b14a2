//! Installs the tool into harnesses, or removes it. This is the only code that edits a user's
//! config.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Request;
use super::caller::Caller;
use crate::adapters::assets::Assets;
use crate::adapters::{Harness, InstallAction, InstallStep};
use crate::error::{ErrorContext, Kind, Result};
use crate::model::options::Rule;
use crate::platform::env::Env;
use crate::platform::launcher::Invocation;
use crate::platform::paths;
use crate::platform::process::output_within;
use crate::settings::Settings;

const STEP_WITHIN: Duration = Duration::from_mins(5);

/// Lists the steps that remain for the tool to be installed, or if it is not `wanted`, to be
/// removed.
#[derive(Clone, Serialize, Deserialize)]
pub struct PlanInstall {
    /// The harnesses to change. With none, it is all that apply.
    pub harnesses: Vec<Harness>,
    pub wanted: bool,
}

/// One change to the user's set-up, in words.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct PlannedStep {
    pub harness: Harness,
    pub step: String,
}

impl Request for PlanInstall {
    type Reply = Vec<PlannedStep>;

    async fn run(self, cx: &super::Context<'_>) -> Result<Self::Reply> {
        Ok(self.steps(cx.caller)?.into_iter().map(|(planned, _)| planned).collect())
    }
}

impl PlanInstall {
    fn steps(mut self, caller: &Caller) -> Result<Vec<(PlannedStep, InstallStep)>> {
        if !self.wanted {
            require_person(caller)?;
        }
        let env = &caller.env;
        let settings = Settings::load(env)?;
        if self.harnesses.is_empty() {
            self.harnesses.extend(
                Harness::all()
                    .filter(|harness| !self.wanted || settings.locate(*harness, env).is_ok()),
            );
        }
        let assets = Assets::pin_as_current(&caller.home)?;
        let mut steps = Vec::new();
        for harness in self.harnesses {
            if self.wanted {
                settings.locate(harness, env)?;
            }
            for step in harness.installation(self.wanted, &assets, env)? {
                steps.push((PlannedStep { harness, step: step.description.clone() }, step));
            }
        }
        Ok(steps)
    }
}

/// Refuses an agent that asks to uninstall. The guard refuses this too, but it cannot see inside a
/// script, and a parent has no guard.
pub(super) fn require_person(caller: &Caller) -> Result<()> {
    let worker = caller.own_worker()?;
    if caller.parent.is_none() && worker.is_none() {
        return Ok(());
    }
    let rule = Rule::GuardRemoval.to_string();
    caller.note(
        worker.as_ref().map(|worker| &worker.spec.name),
        &rule,
        "uninstall",
        "refused: an agent asked for it",
    );
    Err(Kind::Refused.error(
        "only a person can uninstall multi-harness",
        "ask them to run this in a shell of their own",
    ))
}

/// Carries out what remains of a plan, provided that it has no step that the person has not seen.
#[derive(Serialize, Deserialize)]
pub struct Install {
    pub plan: PlanInstall,
    pub approved: Vec<PlannedStep>,
}

impl Request for Install {
    type Reply = ();

    async fn run(self, cx: &super::Context<'_>) -> Result<()> {
        let steps = self.plan.steps(cx.caller)?;
        if !steps.iter().all(|(planned, _)| self.approved.contains(planned)) {
            return Err(Kind::Conflict
                .error("the plan has changed since it was shown", "run the command again"));
        }
        steps.iter().try_for_each(|(planned, step)| apply(planned.harness, step, &cx.caller.env))
    }
}

fn apply(harness: Harness, step: &InstallStep, env: &Env) -> Result<()> {
    match &step.action {
        InstallAction::Run(args) => {
            let exe = Settings::load(env)?.locate(harness, env)?;
            let mut command = Invocation::of(&exe).at("run", &exe)?.command();
            let output = output_within(command.args(args), b"", STEP_WITHIN).at("run", &exe)?;
            let said = String::from_utf8_lossy(&output.stderr);
            let failed = Kind::Launch.error(
                format!("{harness} said: {}", said.trim()),
                "fix that and repeat the command; finished steps are skipped",
            );
            if output.status.success() { Ok(()) } else { Err(failed) }
        }
        InstallAction::Write(path, Some(content)) => replace(path, content).at("write", path),
        InstallAction::Write(path, None) => {
            fs::remove_file(path).at("remove", path)?;
            // Only empty folders go: the skill's own, and the one above it.
            for dir in path.ancestors().skip(1).take(2) {
                fs::remove_dir(dir).ok();
            }
            Ok(())
        }
    }
}

/// Replaces a file in one step. It keeps the file's mode, and follows a link, since dotfile
/// managers make them.
fn replace(path: &Path, content: &str) -> std::io::Result<()> {
    let path = paths::canonical(path).unwrap_or_else(|_| path.into());
    let dir = path.parent().unwrap_or(&path);
    fs::create_dir_all(dir)?;
    let mut draft = tempfile::NamedTempFile::new_in(dir)?;
    draft.write_all(content.as_bytes())?;
    if let Ok(old) = fs::metadata(&path) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.as_file().sync_all()?;
    draft.persist(&path).map(drop).map_err(|error| error.error)
}
