//! Decides which runs of a batch start, and what the others wait for. It does no I/O.

use std::cmp::Reverse;

use crate::model::outcome::{FailureKind, Outcome};
use crate::plans::run::event::RunEnding;
use crate::plans::run::queue::{QueueWait, Rank};

/// How many runs in a row must fail for one cause before the batch stops.
pub const FAILURES_IN_A_ROW: usize = 3;

/// A run of the batch that has not ended.
#[derive(Clone, Debug, Default)]
pub struct Member {
    pub stage: MemberStage,
    pub rank: Rank,
    /// Its prerequisites that are not finished yet, each with its name.
    pub needs: Vec<(String, UnmetPrerequisite)>,
}

/// How far a member has come. Of those that are ready, an earlier stage starts first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum MemberStage {
    /// It has a runner, and so takes a job.
    Running,
    /// A worker that its killed runner has left is still at work.
    Interrupted,
    /// It has no approved plan yet. Getting one waits for no prerequisite, so that all questions
    /// come first.
    Unprepared,
    #[default]
    Prepared,
}

/// A prerequisite that is not finished yet.
#[derive(Clone, Debug)]
pub enum UnmetPrerequisite {
    /// It is the member at this index.
    Member(usize),
    /// It is going, outside the batch.
    Coming,
    /// It will not come until a person acts, for this reason.
    Obstacle(String),
}

/// What becomes of a member.
#[derive(Clone, Debug, PartialEq)]
pub enum ScheduleDecision {
    GoesOn,
    Starts,
    Waits(QueueWait),
}

/// Decides for each member whether it starts or waits.
///
/// Among those that are ready, priority decides, and then the longest chain of runs that wait for
/// one. While the batch `is_held`, only plans are prepared.
pub fn schedule(members: &[Member], jobs: usize, is_held: bool) -> Vec<ScheduleDecision> {
    let order = prerequisites_first(members);
    let mut obstacles = vec![Some("they depend on each other".to_owned()); members.len()];
    for &at in &order {
        obstacles[at] = members[at].needs.iter().find_map(|(_, need)| match need {
            UnmetPrerequisite::Member(other) => obstacles[*other].clone(),
            UnmetPrerequisite::Coming => None,
            UnmetPrerequisite::Obstacle(reason) => Some(reason.clone()),
        });
    }
    let mut chains = vec![0; members.len()];
    for &at in order.iter().rev() {
        for other in members[at].members_needed() {
            chains[other] = chains[other].max(chains[at] + 1);
        }
    }

    let verdict = |(member, obstacle): (&Member, Option<String>)| {
        let waits_for = member.needs.iter().map(|(name, _)| name.clone()).collect();
        match member.stage {
            MemberStage::Running => ScheduleDecision::GoesOn,
            MemberStage::Unprepared => {
                ScheduleDecision::Waits(QueueWait { waits_for, obstacle: None })
            }
            MemberStage::Interrupted | MemberStage::Prepared => {
                ScheduleDecision::Waits(QueueWait { waits_for, obstacle })
            }
        }
    };
    let mut verdicts: Vec<_> = members.iter().zip(obstacles).map(verdict).collect();
    let mut ready: Vec<_> =
        (0..members.len()).filter(|at| members[*at].is_ready(is_held)).collect();
    ready.sort_by_key(|&at| {
        let Member { stage, rank, .. } = &members[at];
        (*stage, rank.priority, Reverse(chains[at]), rank.position)
    });
    let running = members.iter().filter(|member| member.stage == MemberStage::Running).count();
    ready
        .into_iter()
        .take(jobs.saturating_sub(running))
        .for_each(|at| verdicts[at] = ScheduleDecision::Starts);
    verdicts
}

impl Member {
    fn is_ready(&self, is_held: bool) -> bool {
        match self.stage {
            MemberStage::Running => false,
            MemberStage::Interrupted => self.needs.is_empty(),
            MemberStage::Unprepared => true,
            MemberStage::Prepared => self.needs.is_empty() && !is_held,
        }
    }

    fn members_needed(&self) -> impl Iterator<Item = usize> {
        self.needs.iter().filter_map(|(_, need)| {
            if let UnmetPrerequisite::Member(at) = need { Some(*at) } else { None }
        })
    }
}

/// Sorts the members' indexes so that each comes after those that it needs. Those in or behind a
/// cycle are left out.
fn prerequisites_first(members: &[Member]) -> Vec<usize> {
    let mut dependents = vec![Vec::new(); members.len()];
    for (at, member) in members.iter().enumerate() {
        member.members_needed().for_each(|other| dependents[other].push(at));
    }
    let mut lacking = Vec::from_iter(members.iter().map(|member| member.members_needed().count()));
    let mut order = Vec::from_iter((0..members.len()).filter(|at| lacking[*at] == 0));
    let mut done = 0;
    while let Some(&next) = order.get(done) {
        for &dependent in &dependents[next] {
            lacking[dependent] -= 1;
            order.extend((lacking[dependent] == 0).then_some(dependent));
        }
        done += 1;
    }
    order
}

/// Counts the runs that have failed in a row for one cause.
#[derive(Default)]
pub struct FailureStreak {
    cause: Option<String>,
    length: usize,
}

impl FailureStreak {
    /// Counts the next ending, and returns whether the batch is to stop.
    pub fn add(&mut self, ending: &RunEnding) -> bool {
        let cause = cause_of(ending);
        self.length = if cause == self.cause { self.length + 1 } else { 1 };
        self.cause = cause;
        let is_too_long = self.cause.is_some() && self.length >= FAILURES_IN_A_ROW;
        if is_too_long {
            *self = Self::default();
        }
        is_too_long
    }
}

/// Returns what a failure has in common with the same one in another run.
fn cause_of(ending: &RunEnding) -> Option<String> {
    let error = ending.error.as_ref().filter(|_| ending.outcome == Some(Outcome::Failed))?;
    let line = error.message.lines().next().unwrap_or_default();
    // A worker's failure starts with its job and its harness, and ids and times differ.
    let line = line.split_once(", on ").map_or(line, |(_, rest)| rest);
    let words = line.split_whitespace().filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
    match error.kind {
        FailureKind::Budget => None,
        FailureKind::Auth | FailureKind::RateLimit => Some(error.kind.to_string()),
        kind => Some(format!("{kind} {}", Vec::from_iter(words).join(" "))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn needing(others: &[usize]) -> Member {
        Member {
            needs: others
                .iter()
                .map(|at| (at.to_string(), UnmetPrerequisite::Member(*at)))
                .collect(),
            ..Member::default()
        }
    }

    fn at(stage: MemberStage) -> Member {
        Member { stage, ..Member::default() }
    }

    fn starting(members: &[Member], jobs: usize) -> Vec<usize> {
        let verdicts = schedule(members, jobs, false);
        (0..members.len()).filter(|at| verdicts[*at] == ScheduleDecision::Starts).collect()
    }

    fn words(members: &[Member]) -> Vec<String> {
        let words = |verdict| {
            if let ScheduleDecision::Waits(wait) = verdict { wait.words() } else { String::new() }
        };
        schedule(members, 1, false).into_iter().map(words).collect()
    }

    #[test]
    fn a_run_starts_when_its_own_prerequisites_are_in_and_a_job_is_free() {
        let members = [at(MemberStage::Running), needing(&[0]), needing(&[]), needing(&[])];
        assert_eq!([1, 2, 9].map(|jobs| starting(&members, jobs)), [vec![], vec![2], vec![2, 3]]);
        assert_eq!(words(&members), ["", "waits for 0", "queued", "queued"]);
    }

    #[test]
    fn priority_decides_and_then_the_longest_chain_and_then_the_order_given() {
        let mut members = [needing(&[]), needing(&[]), needing(&[1]), needing(&[]), needing(&[])];
        for (member, (priority, position)) in
            members.iter_mut().zip([(2, 1), (2, 2), (2, 3), (1, 4), (2, 0)])
        {
            member.rank = Rank { priority, position };
        }
        assert_eq!(
            [1, 2, 3].map(|jobs| starting(&members, jobs)),
            [vec![3], vec![1, 3], vec![1, 3, 4]]
        );
    }

    #[test]
    fn a_plan_is_drafted_before_any_work_and_whatever_it_depends_on() {
        let members = [
            needing(&[]),
            Member { stage: MemberStage::Unprepared, ..needing(&[0]) },
            at(MemberStage::Interrupted),
        ];
        assert_eq!([1, 2].map(|jobs| starting(&members, jobs)), [vec![2], vec![1, 2]]);
        let queued = ScheduleDecision::Waits(QueueWait::default());
        assert_eq!(
            schedule(&members, 9, true),
            [queued, ScheduleDecision::Starts, ScheduleDecision::Starts]
        );
    }

    #[test]
    fn an_obstacle_holds_up_only_those_behind_it() {
        let held = Member {
            needs: vec![("a".into(), UnmetPrerequisite::Obstacle("a is rejected".into()))],
            ..Member::default()
        };
        let coming =
            Member { needs: vec![("b".into(), UnmetPrerequisite::Coming)], ..Member::default() };
        let members = [needing(&[1]), held, coming, needing(&[]), needing(&[5]), needing(&[4])];
        let expected = [
            "waits for 1, but a is rejected",
            "waits for a, but a is rejected",
            "waits for b",
            "",
            "waits for 5, but they depend on each other",
            "waits for 4, but they depend on each other",
        ];
        assert_eq!(words(&members), expected);
    }

    #[test]
    fn only_failures_in_a_row_with_one_cause_stop_the_batch() {
        let failed = |kind, message| RunEnding::with_error(Outcome::Failed, kind, message);
        let stops_at = |endings: &[RunEnding]| {
            let mut streak = FailureStreak::default();
            endings.iter().position(|ending| streak.add(ending))
        };
        let outage = [
            "step 1, on pi: 503 down req_1",
            "review, on pi: 503 down req_2",
            "step 4, on pi: 503 down req_3",
        ];
        let [a, b, c] = outage.map(|message| failed(FailureKind::Api, message));
        assert_eq!(stops_at(&[a.clone(), b.clone(), c.clone()]), Some(2));
        assert_eq!(stops_at(&[a.clone(), b.clone(), Outcome::Completed.into(), c]), None);
        assert_eq!(
            stops_at(&[a, b, failed(FailureKind::Api, "step 1, on pi: the prompt is too long")]),
            None
        );
        assert_eq!(
            stops_at(
                &["expired", "no key", "signed out"].map(|why| failed(FailureKind::Auth, why))
            ),
            Some(2)
        );
        assert_eq!(
            stops_at(&vec![
                RunEnding::with_error(Outcome::Rejected, FailureKind::Contract, "x");
                5
            ]),
            None
        );
    }
}
