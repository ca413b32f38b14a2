//! The rules of a run, with no process: each test plays the runner.

use std::time::{Duration, SystemTime};

use super::event::{Assignment, Event, Job, Location, Place, Return};
use super::orders::{Launch, Orders};
use super::state::State;
use super::{Action, decide};
use crate::model::outcome::{Failure, FailureKind, Outcome, Usage};
use crate::plans::document::Plan;
use crate::plans::frame::Plain;

/// A run of two steps on pi, with codex as its fallback, and a clock that moves only when it sleeps.
struct Played {
    state: State,
    now: SystemTime,
    /// The seat of each task, and `zzz` for each wait.
    log: Vec<String>,
}

impl Played {
    fn new() -> Self {
        Self { state: State::default(), now: SystemTime::UNIX_EPOCH + Duration::from_hours(1), log: Vec::new() }
    }

    /// `work` gives the result of each task, from its seat and the time.
    fn launch(&mut self, mut work: impl FnMut(&str, SystemTime) -> Return) -> Option<Outcome> {
        let orders = Orders { seats: vec!["pi".parse().unwrap(), "codex".parse().unwrap()], ..Orders::default() };
        self.state
            .apply(&Event::Launched(Box::new(Launch { orders, is_trusted: true, ..Launch::default() })), self.now);
        for _ in 0..1000 {
            let event = match decide(&self.state, &Plain("p.md".into()), self.now).unwrap() {
                Action::Work => Event::Returned(Box::new(work(self.log.last().unwrap(), self.now))),
                Action::End(ending) => {
                    self.state.apply(&Event::Ended(ending.clone()), self.now);
                    return ending.outcome;
                }
                action => self.act(action),
            };
            self.state.apply(&event, self.now);
        }
        panic!("it never ends: {:?}", self.log)
    }

    fn assign_a_step(&mut self) {
        let step = Plan::parse("- [ ] a", &[]).unwrap().steps.remove(0).id;
        let assigned = self.act(Action::Assign(Job::Step(step), "pi".parse().unwrap()));
        self.state.apply(&assigned, self.now);
    }

    fn act(&mut self, action: Action) -> Event {
        match action {
            Action::Record(event) => event,
            Action::Locate => Event::Located(Location { has_work: self.state.has_work, ..Location::default() }),
            Action::ReadPlan => {
                let plan = Some(Box::new(Plan::parse("- [ ] a\n- [ ] b", &[]).unwrap()));
                Event::PlanRead { file: "p.md".into(), plan, digest: String::new(), place: Place::Copy }
            }
            Action::CheckOut => Event::CheckedOut,
            Action::Prepare => Event::Prepared { commit: None },
            Action::Survey => Event::Surveyed { standing: Vec::new(), lapsed: Vec::new() },
            Action::Assign(job @ Job::Step(_), seat) => {
                self.log.push(seat.to_string());
                let (worker, uid) = ("w".parse().unwrap(), uuid::Uuid::new_v4());
                Event::Assigned(Box::new(Assignment { job, seat, worker, uid, task: 1, follow_up: None }))
            }
            Action::Accept => {
                Event::Committed { commit: Some(self.log.len().to_string()), checks: Vec::new(), digest: None }
            }
            Action::Sleep(until) => {
                assert!(until > self.now);
                self.log.push("zzz".into());
                self.now = until;
                Event::Waiting { until }
            }
            _ => panic!("nothing calls for that"),
        }
    }
}

fn limited(resets_at: Option<SystemTime>) -> Return {
    Failure { resets_at, ..FailureKind::RateLimit.because("429") }.into()
}

#[test]
fn each_way_for_a_task_to_end_is_tried_a_known_number_of_times() {
    let failed = |kind: FailureKind| Return::from(kind.because("x"));
    let cases = [
        (Return::from(Outcome::Completed), "pi pi"),
        (Outcome::Crashed.into(), "pi pi"),
        (failed(FailureKind::Api), "pi pi"),
        (failed(FailureKind::Launch), "pi pi"),
        (failed(FailureKind::Auth), "pi"),
        (failed(FailureKind::Budget), "pi"),
        (Outcome::Rejected.into(), "pi"),
        (Outcome::NeedsInput.into(), "pi"),
        (Outcome::TimedOut.into(), "pi"),
        (Outcome::Interrupted.into(), "pi"),
        (Outcome::Stopped.into(), "pi"),
    ];
    for (result, tasks) in cases {
        let mut played = Played::new();
        assert_eq!(played.launch(|_, _| result.clone()), Some(result.outcome));
        assert_eq!(played.log.join(" "), tasks, "{}", result.outcome);
        if result.outcome != Outcome::Completed {
            assert_eq!(played.launch(|_, _| Outcome::Completed.into()), Some(Outcome::Completed), "{}", result.outcome);
        }
    }
}

#[test]
fn the_seat_that_resets_first_is_waited_for_and_a_limit_costs_no_attempt() {
    let mut played = Played::new();
    let began = played.now;
    let resets = |seat: &str| began + Duration::from_hours(if seat == "pi" { 5 } else { 2 });
    let mut has_crashed = false;
    let outcome = played.launch(|seat, now| match now < resets(seat) {
        true => limited(Some(resets(seat))),
        false if !std::mem::replace(&mut has_crashed, true) => Outcome::Crashed.into(),
        false => Outcome::Completed.into(),
    });
    assert_eq!((outcome, &*played.log.join(" ")), (Some(Outcome::Completed), "pi codex zzz codex codex codex"));
    assert_eq!(played.now, resets("codex"));
}

#[test]
fn a_limit_that_never_lifts_is_given_up_on() {
    for resets_at in [None, Some(SystemTime::UNIX_EPOCH)] {
        let mut played = Played::new();
        assert_eq!(played.launch(|_, _| limited(resets_at)), Some(Outcome::Failed));
        assert!(played.log.contains(&"zzz".into()));
    }
}

#[test]
fn a_task_with_no_cost_is_counted_as_unknown() {
    let mut played = Played::new();
    let mut costs = [Some(0.5), None].into_iter();
    played.launch(|_, _| {
        let usage = Usage { cost_usd: costs.next().flatten(), ..Usage::default() };
        Return { usage, ..Outcome::Completed.into() }
    });
    assert_eq!((played.state.usage.cost_usd, played.state.tasks_of_unknown_cost), (Some(0.5), 1));
}

#[test]
fn a_task_that_was_never_sent_is_not_sent_once_the_worktree_is_a_persons() {
    let mut played = Played::new();
    played.assign_a_step();
    played.state.apply(&Event::Vacated, played.now);
    assert!(played.state.attempt.unwrap().was_stopped);
}

#[test]
fn a_worker_that_takes_the_name_of_one_that_was_never_made_is_not_taken_for_retired() {
    let mut played = Played::new();
    for _ in 0..2 {
        played.assign_a_step();
    }
    assert_eq!(played.state.retired, None);
}
