//! Takes steps off the branch, so that they are done again.

use super::Runner;
use crate::error::Result;
use crate::model::object_id::Range;
use crate::plans::run::event::RunEvent;

impl Runner {
    /// Puts the branch back to before the step at this index and those after it. A ref keeps what
    /// it had.
    pub(super) fn rewind(&mut self, from: usize) -> Result<Vec<RunEvent>> {
        let (git, state) = (self.origin(), self.state());
        let Range { base, tip } = state.range.clone();
        let commits = Vec::from_iter(
            state.steps.iter().skip(from).filter_map(|step| Some(&step.found.as_ref()?.commit)),
        );
        let own = git.log(&state.range.to_string(), "")?;
        let Some(first) = own.iter().find(|logged| commits.contains(&&logged.commit)) else {
            return Ok(vec![RunEvent::Rewound { from, range: state.range.clone() }]);
        };
        let before = git.range_of(&first.commit)?.base;
        // The user's branch may have been merged in since.
        let base = git.merge_base(&before, [&*base])?.unwrap_or(base);
        let aside = self
            .aside(&format!("the branch as it was before step {} was done again", from + 1), tip)?;
        self.move_branch(&before, "do steps again")?;
        Ok(vec![aside, RunEvent::Rewound { from, range: Range { base, tip: before } }])
    }
}
