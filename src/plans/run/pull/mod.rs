//! A run's pull request as data. [`rules`] says what is done about it, and [`round`] is one turn of
//! fixing.
//!
//! The runner records what it has pushed and opened. The watcher records what it sees on the forge,
//! as a [`PullView`]. A job's failure or a comment is acted on in the round that names it, and that
//! round is one line of the journal.

pub mod round;
pub mod rules;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use self::round::Round;
use super::state::RunState;
use crate::forge::comments::Comment;
use crate::forge::{CiJob, PullState};
use crate::git::remote::Upstream;
use crate::model::object_id::{CommitId, Range};
use crate::model::outcome::Failure;

/// That a run's work is to become a pull request.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PullOrders {
    pub upstream: Upstream,
    pub is_draft: bool,
    /// A person has asked for it, or the settings let an agent do so.
    pub may_push: bool,
}

/// One fact about the pull request.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "what", rename_all = "snake_case")]
pub enum PullEvent {
    /// These commits of the user's would go along, each with its subject.
    Unpushed {
        commits: Vec<(CommitId, String)>,
    },
    Pushed {
        branch: String,
        commit: CommitId,
    },
    /// It is open, and its description is of the branch's tip.
    Opened(Opened),
    /// The remote has no forge that we know. This says where to open it, and with which
    /// description.
    Offered {
        words: String,
    },
    /// Someone else has moved the remote's branch to `remote`, and the run's own now builds on
    /// that.
    TookIn {
        remote: CommitId,
        range: Range,
    },
    Seen(Box<PullView>),
    /// The watcher cannot look. With `None`, it can again.
    Blinded {
        trouble: Option<Trouble>,
    },
    RoundBegan(Round),
    /// The base is about to be merged into the branch.
    CatchingUp,
    /// Each of the round's comments has its reply.
    Replied,
    /// It is merged or closed, and the run has taken that in.
    Concluded,
    Unwatched,
}

/// A pull request that exists.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Opened {
    pub number: u64,
    pub url: String,
    pub base: String,
    /// The number of the pull request whose branch that is, while it is stacked.
    #[serde(default)]
    pub stacked_on: Option<u64>,
}

/// A pull request as the watcher has seen it. It holds no stranger's words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PullView {
    pub state: PullState,
    pub head: CommitId,
    pub base: String,
    pub merge_commit: Option<CommitId>,
    pub has_conflicts: bool,
    /// The pull request that it is stacked on has been merged, or its branch rewritten.
    #[serde(default)]
    pub must_move: bool,
    pub jobs: Vec<CiJob>,
    /// The names of the failed jobs that fail on the base too, or did so when they were run.
    pub failing_on_base: Vec<String>,
    /// One of those has since passed there, on a commit that the head lacks.
    #[serde(default)]
    pub is_base_mended: bool,
    /// With no job on the head, whether the base has any.
    pub base_has_jobs: bool,
    /// Those that are heard, and have no reply.
    pub comments: Vec<Comment>,
    /// The accounts whose comments are not heard.
    pub strangers: BTreeSet<String>,
}

/// Why the forge cannot be looked at.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Trouble {
    pub failure: Failure,
    /// It takes a person to end it.
    pub is_lasting: bool,
}

/// All that a run knows of its pull request.
#[derive(Clone, Default)]
pub struct PullRequest {
    /// The branch's name on the remote, once it has been pushed.
    pub branch: Option<String>,
    /// Where that was when the run last moved it or took it in.
    pub pushed: Option<CommitId>,
    pub opened: Option<Opened>,
    /// The tip for which the description was last written, since a command last launched the run.
    pub described: Option<CommitId>,
    pub offer: Option<String>,
    pub unpushed: Vec<(CommitId, String)>,
    pub is_concluded: bool,
    pub is_stopped: bool,

    pub view: Option<PullView>,
    /// Counts the times that the view was dropped. A look that began before the last of them is out
    /// of date.
    pub epoch: u32,
    /// When the head or its jobs last changed.
    pub since: Option<SystemTime>,
    pub has_had_jobs: bool,
    pub trouble: Option<Trouble>,
    /// How many events the watcher has added.
    pub news: usize,

    pub round: Option<Round>,
    /// The ids of the jobs and comments that have had their round.
    pub handled: BTreeSet<String>,
    /// The comments of earlier rounds, each with our reply. They bind all that follows.
    pub requests: Vec<(Comment, String)>,
    /// Since a command last launched the run: all rounds, and by name those for a job that has not
    /// passed since.
    pub rounds: u32,
    pub fixes: BTreeMap<String, u32>,
}

impl PullEvent {
    /// Returns whether the watcher or a command adds it.
    pub fn is_from_outside(&self) -> bool {
        matches!(self, Self::Seen(_) | Self::Blinded { .. } | Self::Unwatched)
    }
}

impl PullRequest {
    /// Returns how the forge last showed it.
    pub fn state(&self) -> PullState {
        self.view.as_ref().map_or(PullState::Open, |view| view.state)
    }

    /// Returns the round whose worker is not done yet.
    pub fn round_to_fix(&self) -> Option<&Round> {
        self.round.as_ref().filter(|round| round.result.is_none())
    }

    /// Returns it while it is open, as far as the run has taken in.
    pub fn open(&self) -> Option<&Opened> {
        self.opened.as_ref().filter(|_| !self.is_concluded)
    }

    /// Notes a launch by a command. What was seen may be old, and the limits on rounds begin again.
    pub(super) fn resume(&mut self, at: SystemTime) {
        (self.is_stopped, self.trouble, self.described, self.rounds) = (false, None, None, 0);
        self.fixes.clear();
        self.unpushed.clear();
        if self.state() == PullState::Open {
            self.look_again(at);
        }
    }

    fn look_again(&mut self, at: SystemTime) {
        (self.view, self.since, self.epoch) = (None, Some(at), self.epoch + 1);
    }

    fn seen(&mut self, view: &PullView, at: SystemTime) {
        if self
            .view
            .as_ref()
            .is_some_and(|last| (&last.head, &last.jobs) != (&view.head, &view.jobs))
        {
            self.since = Some(at);
        }
        let has_passed =
            |name: &String| view.jobs.iter().any(|job| job.name == *name && job.has_passed());
        self.fixes.retain(|name, _| !has_passed(name));
        self.has_had_jobs |= !view.jobs.is_empty();
        self.opened.iter_mut().for_each(|opened| opened.base.clone_from(&view.base));
        (self.view, self.trouble) = (Some(view.clone()), None);
    }
}

impl RunState {
    /// Returns its orders for a pull request, unless this launch is to merge.
    pub fn pull_orders(&self) -> Option<&PullOrders> {
        self.orders().pull_request.as_ref().filter(|_| !self.launch.only_merges)
    }

    /// Returns whether the watcher is to look at its pull request.
    pub fn is_watched(&self) -> bool {
        self.pull_orders().is_some() && self.pull.open().is_some() && !self.pull.is_stopped
    }

    /// Returns the remote and its branch, once the work is measured against that and not against
    /// the user's own.
    pub fn remote_target(&self) -> Option<(&str, &str)> {
        let opened =
            self.pull.opened.as_ref().filter(|_| self.pull.state() != PullState::Closed)?;
        Some((&self.orders().pull_request.as_ref()?.upstream.remote, &opened.base))
    }

    /// Returns whether every step is done, and the whole has been verified once.
    pub fn is_past_its_steps(&self) -> bool {
        self.next_step().is_none() && (self.verified.is_some() || self.pull.pushed.is_some())
    }

    /// Returns whether the plan is taken as it was last read, and no step is begun.
    pub fn keeps_plan(&self) -> bool {
        self.launch.only_merges || self.current.follows_pull
    }

    pub(super) fn apply_to_pull(&mut self, event: &PullEvent, at: SystemTime) {
        let pull = &mut self.pull;
        pull.news += usize::from(event.is_from_outside());
        match event {
            PullEvent::Unpushed { commits } => pull.unpushed.clone_from(commits),
            PullEvent::Pushed { branch, commit } => {
                (pull.branch, pull.pushed) = (Some(branch.clone()), Some(commit.clone()));
                if !pull.is_concluded {
                    pull.look_again(at);
                }
                (self.current.follows_pull, self.current.conflicts) = (true, 0);
            }
            PullEvent::Opened(opened) => {
                if pull.open() != Some(opened)
                    || pull.view.as_ref().is_some_and(|view| view.must_move)
                {
                    pull.look_again(at);
                }
                (pull.opened, pull.is_concluded, pull.offer) = (Some(opened.clone()), false, None);
                (pull.described, self.current.follows_pull) = (Some(self.range.tip.clone()), true);
            }
            PullEvent::Offered { words } => {
                (pull.offer, pull.described) = (Some(words.clone()), Some(self.range.tip.clone()));
            }
            PullEvent::TookIn { remote, range } => {
                if pull.view.as_ref().is_some_and(|view| view.head != *remote) {
                    pull.look_again(at);
                }
                pull.pushed = Some(remote.clone());
                (self.current.follows_pull, self.current.is_located) = (true, false);
                self.set_range(range.clone());
            }
            PullEvent::Seen(view) => pull.seen(view, at),
            PullEvent::Blinded { trouble } => pull.trouble.clone_from(trouble),
            PullEvent::RoundBegan(round) => {
                pull.handled.extend(round.failures.iter().map(|failure| failure.job.id.clone()));
                pull.handled.extend(round.comments.iter().map(|comment| comment.id.clone()));
                for failure in &round.failures {
                    *pull.fixes.entry(failure.job.name.clone()).or_default() += 1;
                }
                (pull.round, pull.rounds, self.current.fix_rounds) =
                    (Some(round.clone()), pull.rounds + 1, 0);
            }
            PullEvent::CatchingUp => (pull.rounds, self.current.fix_rounds) = (pull.rounds + 1, 0),
            PullEvent::Replied => {
                for round in pull.round.take().iter() {
                    pull.requests.extend(
                        round
                            .replies(&self.range.tip)
                            .map(|(comment, reply)| (comment.clone(), reply)),
                    );
                }
            }
            PullEvent::Concluded => {
                (pull.is_concluded, pull.round, self.conflict) = (true, None, None);
                (self.current.has_concluded, self.current.is_located) = (true, false);
            }
            PullEvent::Unwatched => pull.is_stopped = true,
        }
    }
}
