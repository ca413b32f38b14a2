//! Tears down the checkouts that are about to be removed. That may take minutes, so no journal may be locked meanwhile.

use super::ceilings::Ceilings;
use super::{Context, Update};
use crate::error::Result;
use crate::git::worktree;
use crate::model::options::Access;
use crate::model::spec::Worktree;
use crate::settings::Settings;
use crate::store::lease::{Lease, Teardown};
use crate::supervisor::teardown;

/// Returns whether removing this worktree may call for a teardown.
pub fn is_due(worktree: &Worktree) -> Result<bool> {
    let of = |root: &_| Lease::of(root).teardown();
    Ok(of(&worktree.root)?.is_some() || of(&worktree::clean_checkout(worktree))?.is_some())
}

/// Runs the teardown of a worktree, and that of the clean checkout if it goes too.
pub fn run(cx: &Context<'_>, worktree: &Worktree) -> Result<()> {
    let tear_down = |root: &_| teardown::run(&cx.caller.home, root)?.map_or(Ok(()), |note| cx.tell(Update::Note(note)));
    if let Some(own) = Lease::of(&worktree.root).teardown()? {
        require_access(cx, access_of(&own))?;
        tear_down(&worktree.root)?;
    }
    let clean = worktree::clean_checkout(worktree);
    let Some(shared) = Lease::of(&clean).teardown()? else { return Ok(()) };
    // Otherwise the clean checkout stays, for a caller who may run that.
    if cx.caller.widest_access(&Settings::load(&cx.caller.env)?)? >= access_of(&shared)
        && let Ok(origin) = worktree::origin(worktree, cx.caller.repo_programs()?)
        && let Some(_lock) = worktree::lock_unneeded_clean_checkout(&origin, worktree)?
    {
        tear_down(&clean)?;
    }
    Ok(())
}

/// Refuses a caller who may not have a teardown run with this access.
pub fn require_access(cx: &Context<'_>, access: Access) -> Result<()> {
    let (settings, name) = (&Settings::load(&cx.caller.env)?, &"teardown".parse()?);
    Ceilings { caller: cx.caller, settings, name }.require_access(access, "removing it runs its teardown, so that")
}

fn access_of(teardown: &Teardown) -> Access {
    if teardown.confinement.is_some() { Access::Confined } else { Access::Full }
}
