//! Carries out the steps of `install` and `uninstall`: the only code that edits a user's config.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::adapters::{Harness, Step, StepAction};
use crate::error::{Context, Kind, Result};
use crate::platform::env::Env;
use crate::settings::Settings;

pub fn apply(harness: Harness, step: &Step, env: &Env) -> Result<()> {
    match &step.action {
        StepAction::Run(args) => {
            let exe = Settings::load(env)?.locate(harness, env)?;
            let output = Command::new(&exe).args(args).stdin(Stdio::null()).output().at("run", &exe)?;
            let said = String::from_utf8_lossy(&output.stderr);
            let failed = Kind::Launch.error(
                format!("{harness} said: {}", said.trim()),
                "mend that and repeat the command; finished steps are skipped",
            );
            if output.status.success() { Ok(()) } else { Err(failed) }
        }
        StepAction::Write(path, Some(content)) => replace(path, content).at("write", path),
        StepAction::Write(path, None) => {
            fs::remove_file(path).at("remove", path)?;
            // Only empty folders go: the skill's own, and the one above it.
            path.ancestors().skip(1).take(2).take_while(|dir| fs::remove_dir(dir).is_ok()).count();
            Ok(())
        }
    }
}

/// In one step, keeping the file's mode, and through a link, as dotfile managers make them.
fn replace(path: &Path, content: &str) -> std::io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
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
