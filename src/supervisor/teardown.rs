//! Runs a checkout's teardown. The command was put into the checkout's lease when work began there.

use std::path::Path;

use super::verifier;
use crate::error::{ErrorContext, Result};
use crate::model::brief;
use crate::store::Home;
use crate::store::lease::{Lease, Teardown};

/// Runs the teardown of the checkout at `root`, if one is due. Returns a note if it has failed,
/// which holds nothing up.
pub fn run(home: &Home, root: &Path) -> Result<Option<String>> {
    let lease = Lease::of(root);
    let Some(Teardown { script, cwd, confinement }) = lease.teardown()? else { return Ok(None) };
    // The folders of the worker or the run are about to go.
    let mut logs = tempfile::tempdir().doing("make a temporary folder")?;
    let commands = std::slice::from_ref(&script.command);
    let ran = if cwd.is_dir() {
        verifier::first_failure(
            home,
            commands,
            &cwd,
            script.timeout,
            logs.path(),
            confinement,
            None,
        )
        .map(|failed| failed.as_ref().map(brief::failed_check))
        .unwrap_or_else(|error| Some(error.message))
    } else {
        Some(format!("{} is gone", cwd.display()))
    };
    logs.disable_cleanup(ran.is_some());
    lease.set_teardown(None)?;
    Ok(ran.map(|why| {
        format!(
            "the teardown of {} failed, so clean up by hand what it has left: {why}",
            lease.name()
        )
    }))
}
