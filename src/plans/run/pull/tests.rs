//! The rules of watching, with no process: each test plays the watcher and the runner.

use std::time::{Duration, SystemTime};

use super::round::{FailedJob, Round, RoundResult};
use super::rules::{
    CiStatus, LATE_AFTER, MAX_ROUNDS, NO_CI_AFTER, PullNeed, STALLED_AFTER, judge, needs_a_runner,
};
use super::{Opened, PullEvent, PullOrders, PullView, Trouble};
use crate::forge::comments::Comment;
use crate::forge::{CiJob, CiJobState, PullState};
use crate::model::object_id::{CommitId, Range};
use crate::model::outcome::{FailureKind, Outcome};
use crate::model::sign_off::SignOff;
use crate::plans::run::event::{RunEnding, RunEvent};
use crate::plans::run::orders::{Launch, Orders};
use crate::plans::run::state::RunState;

/// A run whose pull request has just been opened.
struct SimulatedPull {
    state: RunState,
    now: SystemTime,
    pushes: u32,
}

fn job(name: &str, state: CiJobState) -> CiJob {
    CiJob { name: name.into(), id: name.into(), state, summary: "why".into(), url: String::new() }
}

fn comment(id: u32) -> Comment {
    Comment { id: id.to_string(), ..Comment::default() }
}

impl SimulatedPull {
    fn new() -> Self {
        let mut played =
            Self { state: RunState::default(), now: SystemTime::UNIX_EPOCH, pushes: 0 };
        played.launch();
        played.push();
        played.apply(PullEvent::Opened(Opened { base: "main".into(), ..Opened::default() }));
        played
    }

    fn apply(&mut self, event: impl Into<RunEvent>) {
        // As a later process reads it.
        let event = serde_json::from_value(serde_json::json!(event.into())).unwrap();
        self.state.apply(&event, self.now);
    }

    fn launch(&mut self) {
        let orders = Orders { pull_request: Some(PullOrders::default()), ..Orders::default() };
        self.apply(RunEvent::Launched(Box::new(Launch { orders, ..Launch::default() })));
    }

    fn push(&mut self) {
        self.pushes += 1;
        let commit = CommitId::new(format!("c{}", self.pushes));
        self.apply(RunEvent::Moved {
            branch: "b".into(),
            range: Range { base: CommitId::default(), tip: commit.clone() },
        });
        self.apply(PullEvent::Pushed { branch: "b".into(), commit });
    }

    fn sees(&mut self, mut view: PullView) -> String {
        view.jobs.iter_mut().for_each(|job| job.id += &self.pushes.to_string());
        self.apply(PullEvent::Seen(Box::new(PullView {
            head: self.state.range.tip.clone(),
            base: "main".into(),
            ..view
        })));
        self.need()
    }

    fn sees_jobs(&mut self, jobs: &[(&str, CiJobState)]) -> String {
        self.sees(PullView {
            jobs: jobs.iter().map(|(name, state)| job(name, *state)).collect(),
            ..PullView::default()
        })
    }

    fn need(&self) -> String {
        match judge(&self.state.pull, 2, self.now) {
            PullNeed::Round(jobs, comments) => {
                let ids = jobs
                    .into_iter()
                    .map(|job| job.name)
                    .chain(comments.into_iter().map(|comment| comment.id));
                format!("round {}", Vec::from_iter(ids).join(" "))
            }
            PullNeed::CatchUp => "catch up".into(),
            PullNeed::Move => "move".into(),
            PullNeed::Time(_, words) => words,
            PullNeed::Person(failure) => failure.message,
            PullNeed::Nothing => "nothing".into(),
        }
    }

    fn after(&mut self, time: Duration) -> String {
        self.now += time;
        self.need()
    }

    fn has_its_round(&mut self) {
        let PullNeed::Round(jobs, comments) = judge(&self.state.pull, 2, self.now) else {
            panic!("{}", self.need())
        };
        let failures = jobs.into_iter().map(|job| FailedJob { job, log: String::new() }).collect();
        self.apply(PullEvent::RoundBegan(Round { failures, comments, result: None }));
        self.apply(PullEvent::Replied);
    }

    fn is_launched(&self) -> bool {
        needs_a_runner(&self.state, self.now)
    }
}

#[test]
fn one_round_takes_every_failed_job_once_all_have_ended() {
    let mut run = SimulatedPull::new();
    assert_eq!(run.need(), "waiting for CI");
    assert_eq!(
        run.sees_jobs(&[("a", CiJobState::Failed), ("b", CiJobState::Pending)]),
        "waiting for CI"
    );
    assert_eq!(run.sees_jobs(&[("a", CiJobState::Failed), ("b", CiJobState::Failed)]), "round a b");
    run.has_its_round();
    run.push();
    assert_eq!(run.need(), "waiting for CI");
    assert_eq!(run.sees_jobs(&[("a", CiJobState::Passed), ("b", CiJobState::Passed)]), "nothing");
}

#[test]
fn a_job_that_says_nothing_of_the_work_costs_no_round_and_is_not_green() {
    let mut run = SimulatedPull::new();
    let jobs = vec![
        job("a", CiJobState::Aborted),
        job("b", CiJobState::Failed),
        job("c", CiJobState::Passed),
    ];
    let need =
        run.sees(PullView { jobs, failing_on_base: vec!["b".into()], ..PullView::default() });
    assert_eq!(
        need,
        "CI has not passed on c1:\n- a was not run to its end: why\n- b fails on main too"
    );
    assert_eq!((run.state.pull.rounds, run.state.pull.checks(run.now)), (0, CiStatus::Failed));
}

#[test]
fn each_job_has_its_own_fix_rounds_and_a_command_gives_it_more() {
    let mut run = SimulatedPull::new();
    for _ in 0..2 {
        assert_eq!(run.sees_jobs(&[("a", CiJobState::Failed)]), "round a");
        run.has_its_round();
        run.push();
    }
    assert!(run.sees_jobs(&[("a", CiJobState::Failed)]).ends_with("- a fails after 2 fix rounds"));
    assert_eq!(run.sees_jobs(&[("a", CiJobState::Failed), ("b", CiJobState::Failed)]), "round b");
    run.launch();
    assert_eq!(run.need(), "waiting for CI");
    assert_eq!(run.sees_jobs(&[("a", CiJobState::Failed)]), "round a");
}

#[test]
fn a_failure_is_acted_on_once_until_the_job_is_run_again() {
    let mut run = SimulatedPull::new();
    run.sees_jobs(&[("a", CiJobState::Failed)]);
    run.has_its_round();
    run.launch();
    assert!(
        run.sees_jobs(&[("a", CiJobState::Failed)])
            .ends_with("- a fails, and its worker has changed nothing")
    );
    let again = CiJob { id: "again".into(), ..job("a", CiJobState::Failed) };
    assert_eq!(run.sees(PullView { jobs: vec![again], ..PullView::default() }), "round a");
}

#[test]
fn comments_wait_for_no_job_and_are_acted_on_once() {
    for state in [CiJobState::Pending, CiJobState::Aborted] {
        let mut run = SimulatedPull::new();
        let view =
            |comments| PullView { jobs: vec![job("a", state)], comments, ..PullView::default() };
        assert_eq!(run.sees(view(vec![comment(1), comment(2)])), "round 1 2");
        run.has_its_round();
        assert_eq!(run.sees(view(vec![comment(1), comment(2), comment(3)])), "round 3");
    }
}

#[test]
fn no_reviewer_keeps_a_run_going_for_ever() {
    let mut run = SimulatedPull::new();
    for id in 0..MAX_ROUNDS {
        run.sees(PullView { comments: vec![comment(id)], ..PullView::default() });
        run.has_its_round();
    }
    assert_eq!(
        run.sees(PullView { has_conflicts: true, ..PullView::default() }),
        "after 10 rounds, there is more to act on"
    );
    run.launch();
    assert_eq!(run.sees(PullView { has_conflicts: true, ..PullView::default() }), "catch up");
}

#[test]
fn no_job_yet_is_not_green_and_no_wait_is_endless() {
    let second = Duration::from_secs(1);
    let mut run = SimulatedPull::new();
    run.sees(PullView::default());
    assert_eq!(run.after(NO_CI_AFTER - second), "waiting for CI to start, if there is any");
    assert_eq!(run.state.pull.checks(run.now), CiStatus::Pending);
    assert_eq!((&*run.after(second), run.state.pull.checks(run.now)), ("nothing", CiStatus::None));

    let mut run = SimulatedPull::new();
    run.sees(PullView { base_has_jobs: true, ..PullView::default() });
    assert_eq!(run.after(LATE_AFTER - second), "waiting for CI to start");
    assert_eq!(run.after(second), "no CI job has started on c1");
    assert_eq!(run.sees_jobs(&[("a", CiJobState::Pending)]), "waiting for CI");
    assert_eq!(run.after(STALLED_AFTER), "CI has shown no progress for 6 hours");
    run.push();
    run.sees(PullView::default());
    assert_eq!(run.after(NO_CI_AFTER), "waiting for CI to start");
}

#[test]
fn a_run_that_has_ended_is_launched_only_for_news_that_changes_its_ending() {
    let mut run = SimulatedPull::new();
    let green = || PullView { jobs: vec![job("a", CiJobState::Passed)], ..PullView::default() };
    run.sees(green());
    run.apply(RunEvent::Ended(Outcome::Completed.into()));
    run.sees(PullView { strangers: ["eve".into()].into(), ..green() });
    let failure = FailureKind::Forge.because("no connection");
    run.apply(PullEvent::Blinded {
        trouble: Some(Trouble { failure: failure.clone(), is_lasting: false }),
    });
    assert!(!run.is_launched());
    run.apply(PullEvent::Blinded {
        trouble: Some(Trouble { failure: failure.clone(), is_lasting: true }),
    });
    assert!(run.is_launched());
    run.apply(RunEvent::Ended(RunEnding { error: Some(failure), ..Outcome::Failed.into() }));
    assert!(!run.is_launched());
    run.sees(green());
    assert!(run.is_launched());

    // Its worker has a question, which no comment answers.
    run.apply(PullEvent::RoundBegan(Round::default()));
    run.apply(RunEvent::Ended(Outcome::NeedsInput.into()));
    run.sees(PullView { comments: vec![comment(1)], ..green() });
    assert!(!run.is_launched());
    run.sees(PullView { state: PullState::Merged, ..PullView::default() });
    assert!(run.is_launched());
    run.apply(PullEvent::Unwatched);
    assert!(!run.is_launched());
}

#[test]
fn a_reply_names_the_commit_only_for_a_change_that_was_made() {
    let said = "Done.\n- **Comment 1: changed:** Renamed, fixes #4.\ncomment 2 - Unchanged - It is \
                used:\n- by `x`\n\nThat is all.\nComment 13: changed: no";
    let replies = |has_changed_files| {
        let result = Some(RoundResult { has_changed_files, sign_off: SignOff::read(said) });
        let round = Round { comments: (1..=3).map(comment).collect(), result, ..Round::default() };
        assert_eq!(round.unanswered(&SignOff::read(said)), [3]);
        Vec::from_iter(round.replies(&CommitId::new("abc")).map(|(_, reply)| reply))
    };
    let unanswered = "The model has given no answer to this. What it has changed is in abc.";
    assert_eq!(
        replies(true),
        [
            "Changed in abc: Renamed, fixes issue #4.",
            "Not changed: It is used: - by `x`",
            unanswered
        ]
    );
    assert!(replies(false).iter().all(|reply| reply.starts_with("Not changed")));
}
