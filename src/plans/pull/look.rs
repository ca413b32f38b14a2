//! Looks at one pull request, as often as it is likely to have changed.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use super::TrustedAuthors;
use crate::error::Result;
use crate::forge::{CiJob, CiJobState, Forge, Pull, PullState};
use crate::git::Git;
use crate::git::remote::Remote;
use crate::model::object_id::CommitId;
use crate::plans::run::pull::{Opened, PullView};
use crate::plans::run::state::RunState;
use crate::platform::env::Env;

/// The most polls between two looks. Only a job that is run again needs one, since the forge dates
/// all else.
const MAX_POLLS_APART: u32 = 60;

/// Says at which polls a pull request is looked at: at each while something happens, and then half
/// as often each time.
#[derive(Default)]
pub struct Pace {
    /// How many polls pass before the next look.
    left: u32,
    gap: u32,
}

impl Pace {
    /// Counts a poll, and returns whether it has a look.
    pub fn is_due(&mut self, is_stirred: bool) -> bool {
        if is_stirred {
            *self = Self::default();
        }
        let is_due = self.left == 0;
        if is_due {
            self.gap = (self.gap * 2).clamp(1, MAX_POLLS_APART);
            self.left = self.gap;
        }
        self.left -= 1;
        is_due
    }
}

/// What one poll has read of the repository, for all its pull requests.
pub struct Poll<'a> {
    pub forge: &'a dyn Forge,
    pub hearing: &'a mut TrustedAuthors,
    /// As [`Forge::last_changes`].
    pub changes: BTreeMap<u64, String>,
    pub tips: HashMap<String, CommitId>,
    pub jobs: HashMap<CommitId, Vec<CiJob>>,
}

impl Poll<'_> {
    fn tip_of(&mut self, branch: &str) -> Result<CommitId> {
        if !self.tips.contains_key(branch) {
            self.tips.insert(branch.into(), self.forge.tip_of(branch)?);
        }
        Ok(self.tips[branch].clone())
    }

    fn jobs_on(&mut self, commit: &CommitId) -> Result<Vec<CiJob>> {
        if !self.jobs.contains_key(commit) {
            self.jobs.insert(commit.clone(), self.forge.jobs(commit)?);
        }
        Ok(self.jobs[commit].clone())
    }
}

/// What the watcher remembers of one pull request. None of it matters after a kill.
#[derive(Default)]
pub struct PollMemory {
    pace: Pace,
    /// When the forge last said that it had changed, and when we first read that.
    changed: Option<(String, Instant)>,
    last: Option<PullView>,
    /// Whether the last two looks have seen the same.
    is_steady: bool,
    /// The head and the base's tip that were last merged on trial, whether they conflict, and
    /// whether the base has lost the commit that the work began on.
    trial: Option<([CommitId; 2], bool, bool)>,
}

impl PollMemory {
    /// Returns the pull request as it is, or `None` while it is changing. So comments that come
    /// together share a round, and the first job to pass is not taken for all of CI.
    pub fn view(
        &mut self,
        poll: &mut Poll<'_>,
        git: &Git,
        state: &RunState,
    ) -> Result<Option<PullView>> {
        let Some(&Opened { number, stacked_on, .. }) = state.pull.open() else { return Ok(None) };
        let changed =
            [number].iter().chain(&stacked_on).filter_map(|number| poll.changes.get(number)).max();
        if let Some(changed) =
            changed.filter(|new| self.changed.as_ref().is_none_or(|(known, _)| known != *new))
        {
            (self.changed, self.is_steady) = (Some((changed.clone(), Instant::now())), false);
        }
        // The forge's dates are in whole seconds, so a second change may have the date of the
        // first.
        let is_recent =
            self.changed.as_ref().is_some_and(|(_, read)| read.elapsed() < Duration::from_secs(1));
        let is_awaited = state.ending().is_none() && state.attempt.is_none();
        if self.pace.is_due(!self.is_steady || is_recent || is_awaited) {
            self.is_steady = false;
            let pull = poll.forge.pull(number)?;
            if pull.state != PullState::Open {
                let jobs =
                    self.last.take().filter(|last| last.head == pull.head).map(|last| last.jobs);
                return Ok(Some(PullView { jobs: jobs.unwrap_or_default(), ..PullView::of(pull) }));
            }
            let Some(view) = look(poll, git, state, pull)? else { return Ok(None) };
            let is_pending =
                |view: &PullView| view.jobs.iter().any(|job| job.state == CiJobState::Pending);
            self.is_steady = self.last.as_ref().is_some_and(|last| {
                *last == view
                    || is_pending(&view)
                        && (&last.head, &last.comments, last.must_move)
                            == (&view.head, &view.comments, view.must_move)
            });
            self.last = Some(view);
        }
        let Some(view) = self.last.clone().filter(|_| self.is_steady) else { return Ok(None) };
        // Its base may be gone.
        if view.must_move {
            return Ok(Some(view));
        }
        let pair = [view.head.clone(), poll.tip_of(&view.base)?];
        if self.trial.as_ref().is_none_or(|(tried, ..)| *tried != pair) {
            let remote = state.pull_orders().map_or("", |orders| &orders.upstream.remote);
            let Some(base) =
                Remote { git, name: remote, tokens: &Env::default() }.fetch(&view.base)?
            else {
                return Ok(None);
            };
            let is_rewritten =
                stacked_on.is_some() && !git.is_ancestor(&state.range.base, &base)?;
            self.trial =
                Some((pair, !git.merge(&base, &view.head)?.conflicts.is_empty(), is_rewritten));
        }
        Ok(self.trial.as_ref().map(|&(_, has_conflicts, must_move)| PullView {
            has_conflicts,
            must_move,
            ..view
        }))
    }
}

impl PullView {
    /// Returns what a pull request says of itself.
    pub fn of(Pull { state, head, base, merge_commit, .. }: Pull) -> Self {
        Self { state, head, base, merge_commit, ..Self::default() }
    }

    /// Notes which failures are the base's, given the jobs on its tip and, if it has moved on, those
    /// where the head parted from it. A failure that was the base's stays so when the base moves.
    fn blame_base(&mut self, at_tip: &[CiJob], at_fork: Option<&[CiJob]>, last: Option<&Self>) {
        for job in self.jobs.iter().filter(|job| job.state == CiJobState::Failed) {
            let has = |jobs: &[CiJob], state| {
                jobs.iter().any(|own| own.state == state && own.is_same_as(job))
            };
            let was_blamed = last.is_some_and(|last| {
                last.jobs.contains(job) && last.failing_on_base.contains(&job.name)
            });
            let is_inherited =
                at_fork.is_some_and(|at_fork| was_blamed || has(at_fork, CiJobState::Failed));
            let still_fails = has(at_tip, CiJobState::Failed);
            if still_fails || is_inherited {
                self.failing_on_base.push(job.name.clone());
                self.is_base_mended |= !still_fails && has(at_tip, CiJobState::Passed);
            }
        }
    }
}

/// Reads an open pull request's jobs and comments. Returns `None` if the forge has not caught up
/// with its branch.
fn look(poll: &mut Poll<'_>, git: &Git, state: &RunState, pull: Pull) -> Result<Option<PullView>> {
    let (Some(orders), Some(branch)) = (state.pull_orders(), &state.pull.branch) else {
        return Ok(None);
    };
    let remote = Remote { git, name: &orders.upstream.push_remote, tokens: &Env::default() };
    if state.pull.pushed.as_ref() != Some(&pull.head)
        && remote.fetch(branch)?.as_ref() != Some(&pull.head)
    {
        return Ok(None);
    }
    let under = state
        .pull
        .open()
        .and_then(|opened| opened.stacked_on)
        .map(|number| poll.forge.pull(number));
    if under.transpose()?.is_some_and(|under| under.state == PullState::Merged) {
        return Ok(Some(PullView { must_move: true, ..PullView::of(pull) }));
    }
    let (jobs, said) =
        (poll.forge.jobs(&pull.head)?, poll.hearing.comments(poll.forge, pull.number)?);
    let mut view =
        PullView { jobs, comments: said.open, strangers: said.strangers, ..PullView::of(pull) };
    if view.jobs.is_empty() {
        let tip = poll.tip_of(&view.base)?;
        view.base_has_jobs = !poll.jobs_on(&tip)?.is_empty();
    } else if view.jobs.iter().any(|job| job.state == CiJobState::Failed) {
        let tip = poll.tip_of(&view.base)?;
        if git.commit(&tip)?.is_none() {
            Remote { name: &orders.upstream.remote, ..remote }.fetch(&view.base)?;
        }
        let fork = git.commit(&tip)?.map(|tip| git.merge_base(&view.head, [&*tip]));
        let Some(fork) = fork.transpose()? else { return Ok(None) };
        let at_fork =
            fork.filter(|fork| *fork != tip).map(|fork| poll.jobs_on(&fork)).transpose()?;
        view.blame_base(&poll.jobs_on(&tip)?, at_fork.as_deref(), state.pull.view.as_ref());
    }
    Ok(Some(view))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_stays_the_bases_until_the_head_has_its_mending() {
        use CiJobState::{Failed, Passed, Pending};
        let jobs = |state| {
            let (name, none) = ("test".to_owned(), String::new());
            vec![CiJob { id: name.clone(), name, state, summary: none.clone(), url: none }]
        };
        let blamed = PullView {
            jobs: jobs(Failed),
            failing_on_base: vec!["test".into()],
            ..PullView::default()
        };
        for (at_tip, at_fork, last, expected) in [
            (Failed, None, None, (true, false)),
            (Passed, None, Some(&blamed), (false, false)),
            (Pending, Some(Passed), None, (false, false)),
            (Pending, Some(Failed), None, (true, false)),
            (Passed, Some(Failed), None, (true, true)),
            // GitHub runs a job on the merge of the head with the base's tip.
            (Failed, Some(Passed), None, (true, false)),
            (Passed, Some(Passed), Some(&blamed), (true, true)),
        ] {
            let mut view = PullView { jobs: jobs(Failed), ..PullView::default() };
            view.blame_base(&jobs(at_tip), at_fork.map(jobs).as_deref(), last);
            let found = (!view.failing_on_base.is_empty(), view.is_base_mended);
            assert_eq!(found, expected, "{at_tip:?} {at_fork:?}");
        }
    }

    #[test]
    fn a_quiet_pull_request_is_looked_at_less_and_less_often() {
        let mut pace = Pace::default();
        let looks = Vec::from_iter((0..250).filter(|poll| pace.is_due(*poll == 245)));
        assert_eq!(looks, [0, 1, 3, 7, 15, 31, 63, 123, 183, 243, 245, 246, 248]);
    }
}
