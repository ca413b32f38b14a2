//! Applies a run's events to its state.

use std::collections::HashMap;
use std::time::SystemTime;

use serde::Deserialize;

use super::attempts::{Attempt, AttemptStage};
use super::event::{Assignment, Goal, Review, RunEnding, RunEvent, TaskResult};
use super::facts::{ChangeOwner, Holder, Location, StepCommit};
use super::orders::Launch;
use super::person::Decision;
use super::progress::{self, StepProgress};
use super::pull::round::RoundResult;
use crate::landing::Landed;
use crate::model::object_id::{CommitId, Range, TreeId};
use crate::model::outcome::Outcome;
use crate::model::state::CLAIM_WITHIN;
use crate::plans::document::{Plan, StepId};
use crate::plans::frame::Purpose;

use super::state::{FrameAnswer, LaunchState, RunState, RunnerState};

impl RunState {
    /// Moves the state on by one event.
    pub fn apply(&mut self, event: &RunEvent, at: SystemTime) {
        if !matches!(
            event,
            RunEvent::Note { .. } | RunEvent::Read | RunEvent::Shared(_) | RunEvent::Unknown
        ) && !event.is_from_outside()
        {
            (self.current.busy, self.current.waits_until) = (None, None);
        }
        match event {
            RunEvent::Launched(launch) => self.launched(launch, at),
            RunEvent::Claimed { pid } => self.runner = RunnerState::Live { pid: *pid },
            RunEvent::Queued(wait) => {
                self.count_time(at);
                (self.runner, self.current.is_admitted) =
                    (RunnerState::Queued(wait.clone()), false);
            }
            RunEvent::Joined { batch } => self.launch.orders.batch = Some(*batch),
            RunEvent::Previewed(plan) => self.preview = Some(plan.clone()),
            RunEvent::Needs { prerequisites } => self.prerequisites.clone_from(prerequisites),
            RunEvent::Admitted { only_prepares, host, access } => {
                (self.current.is_admitted, self.current.is_located) = (!only_prepares, false);
                self.launch.orders.placed_on.clone_from(host);
                self.launch.starter.access =
                    self.launch.starter.access.into_iter().chain(*access).min();
                if self.wait().is_some() {
                    (self.runner, self.current.began) =
                        (RunnerState::Starting { until: at + CLAIM_WITHIN }, Some(at));
                }
            }
            RunEvent::Stacked(included) => {
                (self.included, self.current.is_stacked) = (included.clone(), true)
            }
            RunEvent::Shared(shared) => self.shared = shared.clone(),
            RunEvent::Located(location) => self.located(location),
            RunEvent::Moved { branch, range } => {
                self.current.catch_ups += u32::from(self.branch.replace(branch.clone()).is_some());
                self.current.is_located = false;
                self.set_range(range.clone());
            }
            RunEvent::PlanRead { file, plan, digest, place } => {
                self.plan_read(plan.as_deref(), digest);
                (self.file, self.place) = (Some(file.clone()), Some(place.clone()));
            }
            RunEvent::Approved { digest, .. } => self.approved = Some(digest.clone()),
            RunEvent::Decided { text, .. } => {
                self.decisions.push(Decision { text: text.clone(), question: None })
            }
            RunEvent::Heard { uid, task, decision } => self.heard(*uid, *task, *decision),
            RunEvent::Amended { terms, .. } => {
                self.launch.orders.amend(terms);
                self.amendments += 1;
            }
            RunEvent::Adopted { session } => self.adopted_by = Some(session.clone()),
            RunEvent::StopAsked => self.current.is_asked_to_stop = true,
            RunEvent::Rewound { from, range } => self.rewound(*from, range),
            RunEvent::CheckedOut => (self.holder, self.set_up) = (Some(Holder::Runner), None),
            RunEvent::SetUp { command } => self.set_up.clone_from(command),
            RunEvent::Saved { owners, saved } => {
                self.saved.retain(|earlier| !owners.contains(&earlier.owner));
                self.saved.extend(saved.iter().cloned());
                self.holder = Some(Holder::Runner);
            }
            RunEvent::SetAside(aside) => {
                self.saved.retain(|saved| saved.commit != aside.commit);
                self.set_aside.push(aside.clone());
            }
            RunEvent::Released { goal } => self.released(goal.clone()),
            RunEvent::Busy { with } => self.current.busy = Some((with.clone(), at)),
            RunEvent::Checked { tree, checks } => self.note_passes(tree, checks),
            RunEvent::BaseFailed => self.current.failing_base = Some(self.range.tip.clone()),
            RunEvent::CheckedClean(pass) => self.clean_pass = Some(pass.clone()),
            RunEvent::CheckFailed { evidence } => {
                self.current.failed_check = Some(evidence.clone())
            }
            RunEvent::Examined { range, concerns } => {
                (self.examined, self.concerns) = (Some(range.clone()), concerns.clone());
                let lesser = concerns.iter().filter(|concern| !concern.kind.holds_every_merge());
                self.touched_checks = lesser.map(|concern| concern.path.clone()).collect();
            }
            RunEvent::Assigned(assignment) => self.assigned(assignment, at),
            RunEvent::Progressed(status) => {
                self.current.is_status_repeated = self.task_status().is_some_and(|last| {
                    (&last.activity, &last.attention) == (&status.activity, &status.attention)
                });
                self.set_stage(AttemptStage::Working(status.clone()));
            }
            RunEvent::Returned(result) => self.returned(result, at),
            RunEvent::Reverifying => self.holder = Some(Holder::Worker),
            // Its worker has had no round to put that right, so another gets one.
            RunEvent::Reverified(result) if result.outcome == Outcome::Rejected => {
                self.take_result(result, 0)
            }
            RunEvent::Reverified(result) => self.take_result(result, self.launches),
            RunEvent::Outdated => self.forget_verdict(),
            RunEvent::Objected { reason } => self.objected(reason),
            RunEvent::Prepared { commit } => {
                self.attempt.iter_mut().for_each(|attempt| attempt.commit = Some(commit.clone()))
            }
            RunEvent::Committed { commit, tree, checks } => {
                self.note_passes(tree, checks);
                self.committed(commit.as_ref());
            }
            RunEvent::Resolved(resolution) => self.resolutions.push(resolution.clone()),
            RunEvent::Answered => self.answered(),
            RunEvent::Abandoned => drop(self.retire()),
            RunEvent::Wrote { name, commit, source, is_loose } => {
                self.patches.insert(name.clone());
                self.sources.extend(source.clone());
                if let Some(commit) = commit {
                    // A patch that has been folded into a fix leaves that a fix.
                    let last = self.loose_commit.take().filter(|(last, _)| *last == self.range.tip);
                    let purpose = last.map_or(Purpose::Upkeep, |(_, purpose)| purpose);
                    self.loose_commit = is_loose.then(|| (commit.clone(), purpose));
                    self.advance(commit);
                }
            }
            RunEvent::Waiting { until } => self.current.waits_until = Some(*until),
            RunEvent::Verified => self.verified = Some(self.range.tip.clone()),
            RunEvent::Conflicted(conflict) => {
                self.conflict = Some(conflict.clone());
                self.current.conflicts += 1;
            }
            RunEvent::Merged(landed) => self.note_merge(landed.clone()),
            RunEvent::PullRequest(event) => self.apply_to_pull(event, at),
            RunEvent::Ended(ending) => self.ended(ending, at),
            RunEvent::Read => self.is_unread = false,
            RunEvent::Note { .. } | RunEvent::Unknown => {}
        }
        if matches!(
            event,
            RunEvent::Launched(_) | RunEvent::PlanRead { .. } | RunEvent::Approved { .. }
        ) {
            self.follow_front_matter();
        }
    }

    fn launched(&mut self, launch: &Launch, at: SystemTime) {
        let ending = self.ending().cloned().unwrap_or_default();
        let question = ending.summary.filter(|_| ending.outcome == Some(Outcome::NeedsInput));
        // An answer to a worker that only reads is that worker's to act on.
        let is_readers =
            self.attempt.as_ref().is_some_and(|attempt| !attempt.assignment.goal.writes());
        let is_settled =
            !self.has_advice() && (ending.topic.is_some() || question.is_some() && is_readers);
        self.decisions.extend(launch.advice.clone().map(|text| Decision { text, question }));
        if is_settled {
            self.decisions_given = self.decisions.len();
        }
        self.accepted.extend(launch.accepts.iter().cloned());
        match (&launch.advice, ending.topic) {
            (Some(reply), Some(topic)) => self.replies.push((topic, reply.clone())),
            (Some(_), None) => {
                let rejection = ending.error.filter(|_| {
                    ending.outcome == Some(Outcome::Rejected) && self.attempt.is_none()
                });
                self.remarks.extend(
                    rejection.map(|error| format!("The work was rejected: {}", error.message)),
                );
            }
            // A check may have failed for a reason that is gone, so it is run again before a worker
            // is paid.
            (None, _) => drop(self.conflict.take_if(|conflict| conflict.failed_check.is_some())),
        }
        if self.has_changed_nothing() && self.merged.is_none() {
            self.steps.iter_mut().for_each(|step| step.is_unchanged = false);
        }
        let earlier_target = self.orders().target.clone();
        self.current = LaunchState { began: Some(at), earlier_target, ..LaunchState::default() };
        self.current.was_delivered =
            self.merged.is_some() && ending.outcome == Some(Outcome::Completed);
        self.current.follows_pull = launch.follows_pull;
        if !launch.is_watchers {
            self.pull.resume(at);
        }
        self.launches += 1;
        self.launch = launch.clone();
        self.runner = RunnerState::Starting { until: at + CLAIM_WITHIN };
        self.is_unread = false;
    }

    /// Adds the time since its runner was started to what it has taken.
    fn count_time(&mut self, at: SystemTime) {
        self.took += self
            .current
            .began
            .take()
            .and_then(|began| at.duration_since(began).ok())
            .unwrap_or_default();
    }

    fn ended(&mut self, ending: &RunEnding, at: SystemTime) {
        self.count_time(at);
        self.current.was_waiting = self.wait().is_some();
        if let Some(attempt) = &mut self.attempt {
            attempt.was_stopped |= ending.outcome == Some(Outcome::Stopped);
        }
        if self.launch.only_merges && self.merged.is_none() {
            self.launch.orders.target = self.current.earlier_target.take();
        }
        self.pull.is_stopped |= ending.outcome == Some(Outcome::Stopped);
        self.runner = RunnerState::Gone(ending.clone());
        self.is_unread = true;
    }

    fn rewound(&mut self, from: usize, range: &Range) {
        for own in self.steps.iter_mut().skip(from) {
            let StepProgress { tasks, usage, took, .. } = std::mem::take(own);
            *own = StepProgress { tasks, usage, took, ..StepProgress::default() };
        }
        (self.review, self.verified, self.conflict, self.merged) = (None, None, None, None);
        self.last_fix.clear();
        self.fixes_for_person.clear();
        if *range != self.range {
            self.undone_decisions.append(&mut self.fixed_decisions);
        }
        (self.current.is_rewound, self.current.is_located) = (true, false);
        self.set_range(range.clone());
    }

    fn released(&mut self, goal: Option<Goal>) {
        self.holder = Some(Holder::Person(goal));
        if let Some(attempt) = &mut self.attempt {
            (attempt.was_stopped, attempt.commit) = (true, None);
        }
    }

    fn located(
        &mut self,
        Location { branch, target, range, merged_in, steps, trailers }: &Location,
    ) {
        self.has_adopted_branch |= self.range.tip.is_empty() && branch.is_some();
        self.branch.clone_from(branch);
        self.launch.orders.target.clone_from(target);
        self.set_range(range.clone());
        self.steps.iter_mut().zip(steps).for_each(|(own, found)| own.found.clone_from(found));
        self.trailers.clone_from(trailers);
        let found = |commit: &CommitId| Landed {
            branch: target.clone(),
            commit: commit.clone(),
            files: Vec::new(),
            dropped: None,
        };
        self.merged =
            merged_in.as_ref().map(|commit| self.merged.take().unwrap_or_else(|| found(commit)));
        self.current.is_located = true;
    }

    fn plan_read(&mut self, changed: Option<&Plan>, digest: &String) {
        let is_only_ticked = changed
            .zip(self.plan.as_ref())
            .is_some_and(|(plan, earlier)| plan.differs_only_in_ticks(earlier));
        if *digest != self.text_digest && !is_only_ticked {
            self.plan_version.clone_from(digest);
        }
        self.text_digest.clone_from(digest);
        let is_first = self.plan.is_none();
        self.preview = None;
        if let Some(plan) = changed {
            let earlier = self.plan.replace(plan.clone()).unwrap_or_default().steps;
            let renamed = progress::carry_over(&earlier, &mut self.steps, &plan.steps);
            self.rename_steps(&renamed);
        }
        let steps = self.plan.as_ref().map_or(&[][..], |plan| &plan.steps);
        progress::find_by_trailers(steps, &mut self.steps, &self.trailers, is_first);
        self.current.plan_read_at = Some(self.range.tip.clone());
    }

    /// Renames the steps that unfinished work refers to, after the plan has been edited.
    fn rename_steps(&mut self, renamed: &HashMap<StepId, StepId>) {
        let rename = |goal: &mut Goal| {
            let Goal::Step(id) = goal else { return false };
            let new = renamed.get(id).cloned().unwrap_or_else(|| id.removed());
            std::mem::replace(id, new).body != id.body
        };
        for saved in &mut self.saved {
            if let ChangeOwner::Goal(goal) = &mut saved.owner {
                rename(goal);
            }
        }
        if let Some(Holder::Person(Some(goal))) = &mut self.holder {
            rename(goal);
        }
        let is_reworded =
            self.attempt.as_mut().is_some_and(|attempt| rename(&mut attempt.assignment.goal));
        if is_reworded {
            self.forget_verdict();
        }
    }

    fn committed(&mut self, commit: Option<&CommitId>) {
        let Some((attempt, result)) = self.retire() else { return };
        let Attempt { assignment: Assignment { goal, uid, .. }, sign_off, first_decision, .. } =
            attempt;
        // The person's edits were in the checkout with the job's, except during a merge.
        let is_taken = |owner: &ChangeOwner| {
            *owner == ChangeOwner::Goal(goal.clone())
                || *owner == ChangeOwner::Person && goal != Goal::Resolve
        };
        self.saved.retain(|saved| !is_taken(&saved.owner));
        if let Some(commit) = commit {
            self.advance(commit);
            self.commits_of_workers.insert(uid, commit.clone());
            self.current.plan_read_at = Some(commit.clone());
            self.loose_commit = (goal == Goal::Fix).then(|| (commit.clone(), Purpose::Fix));
            self.is_disputed = false;
            self.is_review_outdated |= goal != Goal::Resolve;
        }
        let failed_check = self.current.failed_check.take();
        match &goal {
            Goal::Step(id) => {
                self.verified = None;
                if let Some(at) = self.index_of(id) {
                    self.steps[at].found =
                        commit.map(|commit| StepCommit { commit: commit.clone(), merged_in: None });
                    self.steps[at].is_unchanged = commit.is_none();
                    self.steps[at].done_as = commit.map(|_| id.body.clone());
                    self.steps[at].sign_off = sign_off;
                }
                self.last_fix.clear();
            }
            Goal::Fix => {
                self.verified = None;
                let advice = Vec::from_iter(
                    self.undone_decisions.drain(..).chain(first_decision..self.decisions_given),
                );
                let round = self.pull.round.as_mut();
                let is_of_round = round.as_ref().is_some_and(|round| round.result.is_none());
                // A person's words are no reason to give up sooner, and the forge's are counted
                // apart.
                self.current.fix_rounds += u32::from(advice.is_empty() && !is_of_round);
                if let Some(round) = round.filter(|_| is_of_round) {
                    round.result = Some(RoundResult {
                        has_changed_files: commit.is_some(),
                        sign_off: sign_off.clone(),
                    });
                }
                self.last_fix =
                    if sign_off.last_words.is_empty() { result.said } else { sign_off.last_words };
                self.is_disputed |= commit.is_none() && !self.last_fix.is_empty();
                self.fixes_for_person.extend(sign_off.for_person);
                // It may have undone what a later step did on purpose.
                if let (Some(commit), Some(check), None) =
                    (commit, failed_check, &self.orders().reviewer)
                {
                    let check = check.lines().next().unwrap_or_default();
                    self.fixes_for_person.push(format!(
                        "Read the fix {commit:.10}, which no reviewer has seen, for {check}"
                    ));
                }
                if !advice.is_empty() {
                    self.current.reply = Some(self.last_fix.clone());
                }
                self.fixed_decisions.extend(advice.into_iter().filter(|_| commit.is_some()));
            }
            Goal::Resolve => self.conflict = None,
            Goal::Review | Goal::Ask(_) => {}
        }
    }

    fn answered(&mut self) {
        let Some((Attempt { assignment, basis, .. }, TaskResult { data: Some(data), .. })) =
            self.retire()
        else {
            return;
        };
        if let Goal::Ask(question) = assignment.goal {
            let sources = self.sources.len();
            self.answers.push(FrameAnswer {
                topic: question.topic,
                round: question.round,
                data,
                basis,
                sources,
            });
        } else if let Ok(review) = Review::deserialize(data) {
            self.is_review_outdated = false;
            self.review = Some((
                basis,
                Review { harness: assignment.assignee.harness.to_string(), ..review },
            ));
        }
    }

    fn note_passes(&mut self, tree: &TreeId, checks: &[String]) {
        self.passed.extend(checks.iter().map(|check| (tree.clone(), check.clone())));
    }

    fn advance(&mut self, commit: &CommitId) {
        self.set_range(Range { base: self.range.base.clone(), tip: commit.clone() });
        self.merged = None;
    }

    /// Sets the run's own commits, and remembers them if there are any.
    pub(super) fn set_range(&mut self, range: Range) {
        if !range.is_empty() {
            self.last_work = Some(range.clone());
        }
        self.range = range;
    }

    fn note_merge(&mut self, landed: Landed) {
        let of_steps = self.steps.iter_mut().filter_map(|step| step.found.as_mut());
        for found in of_steps.chain(self.trailers.iter_mut().map(|trailer| &mut trailer.found)) {
            found.merged_in.get_or_insert(landed.commit.clone());
        }
        self.merged = Some(landed);
    }
}
