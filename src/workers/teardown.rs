//! Tears down the checkouts that are about to be removed. That may take minutes, so no journal may
//! be locked meanwhile.

use std::path::Path;

use super::ceilings::Ceilings;
use super::{Context, Update};
use crate::error::Result;
use crate::git::worktree;
use crate::model::options::Access;
use crate::model::spec::Worktree;
use crate::settings::Settings;
use crate::store::lease::{Lease, Teardown};
use crate::supervisor::teardown;

/// Returns whether a worktree has a teardown that is still to run.
pub fn is_due(worktree: &Worktree) -> Result<bool> {
    Ok(Lease::of(&worktree.root).teardown()?.is_some())
}

/// Runs a worktree's teardown.
pub fn run(cx: &Context<'_>, worktree: &Worktree) -> Result<()> {
    let Some(due) = Lease::of(&worktree.root).teardown()? else { return Ok(()) };
    require_access(cx, access_of(&due))?;
    run_in(cx, &worktree.root)
}

/// Tears down and removes the clean checkout, if that has outlasted the repository's last worktree
/// only for its teardown. For a caller who may not run that, it stays.
pub fn remove_clean_checkout(cx: &Context<'_>, removed: &Worktree) -> Result<()> {
    let root = worktree::clean_checkout(removed);
    let Some(due) = Lease::of(&root).teardown()? else { return Ok(()) };
    if cx.caller.widest_access(&Settings::load(&cx.caller.env)?)? >= access_of(&due)
        && let Ok(origin) = worktree::origin(removed, cx.caller.repo_programs()?)
    {
        worktree::remove_unneeded_clean_checkout(&origin, removed, || run_in(cx, &root))?;
    }
    Ok(())
}

fn run_in(cx: &Context<'_>, root: &Path) -> Result<()> {
    teardown::run(&cx.caller.home, root)?.map_or(Ok(()), |note| cx.tell(Update::Note(note)))
}

/// Refuses a caller who may not have a teardown run with this access.
pub fn require_access(cx: &Context<'_>, access: Access) -> Result<()> {
    let (settings, name) = (&Settings::load(&cx.caller.env)?, &"teardown".parse()?);
    Ceilings { caller: cx.caller, settings, name }
        .require_access(access, "removing it runs its teardown, so that")
}

fn access_of(teardown: &Teardown) -> Access {
    if teardown.confinement.is_some() { Access::Confined } else { Access::Full }
}
