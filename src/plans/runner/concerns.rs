//! Looks for concerns in a run's work.

use super::Runner;
use crate::contract::concerns;
use crate::error::Result;
use crate::git::Git;
use crate::model::Concern;
use crate::model::object_id::{CommitId, TreeId};
use crate::plans::run::event::RunEvent;
use crate::plans::store::users_dir;

impl Runner {
    /// Lists what would hold up every merge if `tree` were committed. Once committed, a secret
    /// stays in the history.
    pub(super) fn grave_concerns(&self, start: &CommitId, tree: &TreeId) -> Result<Vec<Concern>> {
        let mut found = concerns::find(self.origin(), start, tree, &[])?;
        found.retain(|concern| concern.kind.holds_every_merge() && !self.state().accepts(concern));
        Ok(found)
    }

    /// Finds the concerns of the finished work.
    pub(super) fn examine(&self) -> Result<RunEvent> {
        let (git, range) = (
            Git::at(&users_dir(&self.run.spec), self.origin().programs())?,
            self.state().range.clone(),
        );
        let mut concerns =
            concerns::find(&git, &range.base, &range.tip, &self.state().final_checks())?;
        concerns.extend(concerns::find_in_commits(&git, &range.tip, &[&range.base])?);
        concerns.sort();
        concerns.dedup_by(|one, other| (one.kind, &one.path) == (other.kind, &other.path));
        Ok(RunEvent::Examined { range, concerns })
    }
}
