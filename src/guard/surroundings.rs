//! What the supervisor tells the guard about the machine and the harness.

use std::path::PathBuf;
use std::sync::Arc;

use crate::store::edits::EditLists;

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
    pub edits: Option<Arc<EditLists>>,
    /// The process under which all of the worker's processes run. `None` if the worker sees other
    /// pids than we do.
    pub supervisor_pid: Option<u32>,
}
