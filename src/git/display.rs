//! Reads how the user has git show things on a terminal.

use super::{Git, RepoPrograms};
use crate::error::Result;

/// The escape sequences that start each kind of line in a diff.
pub struct Colors {
    pub meta: String,
    pub frag: String,
    pub old: String,
    pub new: String,
}

impl Git {
    /// Returns the colours of a diff, unless the user has switched them off.
    pub fn diff_colors(&self) -> Result<Option<Colors>> {
        if self.line(["config", "--get-colorbool", "color.diff", "true"])? != "true" {
            return Ok(None);
        }
        let color = |slot: &str, default| {
            self.line(["config", "--get-color", &format!("color.diff.{slot}"), default])
        };
        let (meta, frag) = (color("meta", "bold")?, color("frag", "cyan")?);
        Ok(Some(Colors { meta, frag, old: color("old", "red")?, new: color("new", "green")? }))
    }

    /// Returns the pager's command line, if there is one that may run. Git's default need not be
    /// installed.
    pub fn pager(&self) -> Result<Option<String>> {
        let pager =
            self.line_if_any(["var", "GIT_PAGER"])?.filter(|_| self.programs == RepoPrograms::Run);
        Ok(pager
            .filter(|pager| pager != "cat" && (pager.contains(' ') || which::which(pager).is_ok())))
    }
}
