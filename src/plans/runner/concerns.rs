//! Has code look at a run's work for what a person would not want merged unseen.

use super::Runner;
use crate::contract::concerns;
use crate::error::Result;
use crate::model::Concern;
use crate::model::object_id::{CommitId, TreeId};
use crate::plans::run::event::Event;

impl Runner {
    /// Lists what would hold up every merge if `tree` were committed. Once committed, a secret stays in the history.
    pub(super) fn grave_concerns(&self, start: &CommitId, tree: &TreeId) -> Result<Vec<Concern>> {
        let mut found = concerns::find(self.origin(), start, tree, &[])?;
        found.retain(|concern| concern.kind.holds_every_merge() && !self.state().accepts(concern));
        Ok(found)
    }

    /// Finds the concerns of the finished work.
    pub(super) fn examine(&self) -> Result<Event> {
        let (git, state) = (self.origin(), self.state());
        let range = state.range.clone();
        let mut concerns = concerns::find(git, &range.base, &range.tip, &state.final_checks())?;
        // A later commit may have deleted the file, and the branch would still carry it.
        for earlier in state.concerns.iter().filter(|concern| concern.kind.holds_every_merge()) {
            let is_named = concerns.iter().any(|found| (found.kind, &found.path) == (earlier.kind, &earlier.path));
            if !is_named && git.touches(&range, &earlier.path)? {
                concerns.push(earlier.clone());
            }
        }
        Ok(Event::Examined { range, concerns })
    }
}
