//! The rules of a run, with no process: each test plays the runner.

use std::time::{Duration, SystemTime};

use super::event::{Assignment, Goal, RunEvent, TaskResult};
use super::facts::{ChangeOwner, CleanPass, Location, PlanPlace, Saved, SetAside};
use super::orders::{Launch, Orders};
use super::progress::recognize;
use super::state::RunState;
use super::{Observation, RunnerAction, decide};
use crate::git::refs::Branch;
use crate::model::object_id::{CommitId, Range, TreeId};
use crate::model::outcome::{Failure, FailureKind, Outcome, Usage};
use crate::plans::document::Plan;
use crate::plans::frame::PlainFrame;

/// A run of two steps on pi, with codex as its fallback, and a clock that moves only when it
/// sleeps.
struct SimulatedRun {
    state: RunState,
    now: SystemTime,
    plan: &'static str,
    /// The assignee of each task, and `zzz` for each wait.
    log: Vec<String>,
}

impl SimulatedRun {
    fn new() -> Self {
        Self {
            state: RunState::default(),
            now: SystemTime::UNIX_EPOCH + Duration::from_hours(1),
            plan: "- [ ] a\n- [ ] b",
            log: Vec::new(),
        }
    }

    /// `work` gives the result of each task, from its assignee and the time.
    fn launch(&mut self, mut work: impl FnMut(&str, SystemTime) -> TaskResult) -> Option<Outcome> {
        let orders = Orders {
            assignees: vec!["pi".parse().unwrap(), "codex".parse().unwrap()],
            ..Orders::default()
        };
        self.state.apply(
            &RunEvent::Launched(Box::new(Launch { orders, is_trusted: true, ..Launch::default() })),
            self.now,
        );
        for _ in 0..1000 {
            let event = match decide(&self.state, &self.observe(), self.now).unwrap() {
                RunnerAction::Work => {
                    RunEvent::Returned(Box::new(work(self.log.last().unwrap(), self.now)))
                }
                RunnerAction::End(ending) => {
                    self.state.apply(&RunEvent::Ended(ending.clone()), self.now);
                    return ending.outcome;
                }
                action => self.act(action),
            };
            self.state.apply(&event, self.now);
        }
        panic!("it never ends: {:?}", self.log)
    }

    fn observe(&self) -> Observation {
        let branch = self.state.tip().map(|tip| Branch {
            commit: tip.clone(),
            tree: TreeId::new(&**tip),
            checkout: None,
        });
        let same_work = vec![self.state.range.clone()];
        Observation {
            branch,
            target: Some(CommitId::new("main")),
            same_work,
            is_plan_edited: false,
            frame: Box::new(PlainFrame("p.md".into())),
        }
    }

    fn assign_a_step(&mut self) {
        let step = Plan::parse("- [ ] a", &[]).unwrap().steps.remove(0).id;
        let assigned = self.act(RunnerAction::Assign(Goal::Step(step), "pi".parse().unwrap()));
        self.state.apply(&assigned, self.now);
    }

    fn act(&mut self, action: RunnerAction) -> RunEvent {
        match action {
            RunnerAction::Record(event) => event,
            RunnerAction::Locate => {
                let RunState { branch, range, steps, .. } = self.state.clone();
                let range =
                    if branch.is_some() { range } else { Range::empty_at(&CommitId::new("main")) };
                let steps = steps.into_iter().map(|step| step.found).collect();
                RunEvent::Located(Location { branch, range, steps, ..Location::default() })
            }
            RunnerAction::Restart(commit) => {
                RunEvent::Moved { branch: "mh/p".into(), range: Range::empty_at(&commit) }
            }
            RunnerAction::ReadPlan => {
                let plan = Some(Box::new(Plan::parse(self.plan, &[]).unwrap()));
                RunEvent::PlanRead {
                    file: "p.md".into(),
                    plan,
                    digest: self.plan.into(),
                    place: PlanPlace::Copy,
                }
            }
            RunnerAction::Save => {
                let owner =
                    ChangeOwner::Goal(self.state.attempt.as_ref().unwrap().assignment.goal.clone());
                let commit = CommitId::new(format!("saved {}", self.log.len()));
                RunEvent::Saved {
                    owners: vec![owner.clone()],
                    saved: vec![Saved { owner, commit }],
                }
            }
            RunnerAction::SetAside(Saved { commit, .. }) => {
                self.log.push("aside".into());
                RunEvent::SetAside(SetAside { what: String::new(), commit, name: String::new() })
            }
            RunnerAction::CheckClean if self.state.current.fix_rounds == 0 => {
                RunEvent::CheckFailed { evidence: String::new() }
            }
            RunnerAction::CheckClean => {
                let (range, checks) = (self.state.range.clone(), self.state.final_checks());
                RunEvent::CheckedClean(CleanPass {
                    range,
                    tree: TreeId::default(),
                    set_up: None,
                    checks,
                })
            }
            RunnerAction::Stack => RunEvent::Stacked(Default::default()),
            RunnerAction::Examine => {
                RunEvent::Examined { range: self.state.range.clone(), concerns: Vec::new() }
            }
            RunnerAction::Assign(goal, assignee) => {
                self.log.push(if goal == Goal::Fix { "fix".into() } else { assignee.to_string() });
                let (worker, uid) = ("w".parse().unwrap(), uuid::Uuid::new_v4());
                RunEvent::Assigned(Box::new(Assignment {
                    goal,
                    assignee,
                    worker,
                    uid,
                    task: 1,
                    follow_up: None,
                    decisions: None,
                }))
            }
            RunnerAction::Accept => RunEvent::Committed {
                commit: Some(CommitId::new(self.log.len().to_string())),
                tree: TreeId::default(),
                checks: Vec::new(),
            },
            RunnerAction::Sleep(until) => {
                assert!(until > self.now);
                self.log.push("zzz".into());
                self.now = until;
                RunEvent::Waiting { until }
            }
            _ => panic!("nothing calls for that"),
        }
    }
}

fn limited(resets_at: Option<SystemTime>) -> TaskResult {
    Failure { resets_at, ..FailureKind::RateLimit.because("429") }.into()
}

#[test]
fn each_way_for_a_task_to_end_is_tried_a_known_number_of_times() {
    let failed = |kind: FailureKind| TaskResult::from(kind.because("x"));
    let cases = [
        (TaskResult::from(Outcome::Completed), "pi pi"),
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
        let mut played = SimulatedRun::new();
        assert_eq!(played.launch(|_, _| result.clone()), Some(result.outcome));
        assert_eq!(played.log.join(" "), tasks, "{}", result.outcome);
        if result.outcome != Outcome::Completed {
            assert_eq!(
                played.launch(|_, _| Outcome::Completed.into()),
                Some(Outcome::Completed),
                "{}",
                result.outcome
            );
        }
    }
}

#[test]
fn the_assignee_that_resets_first_is_waited_for_and_a_limit_costs_no_attempt() {
    let mut played = SimulatedRun::new();
    let began = played.now;
    let resets =
        |assignee: &str| began + Duration::from_hours(if assignee == "pi" { 5 } else { 2 });
    let mut has_crashed = false;
    let outcome = played.launch(|assignee, now| match now < resets(assignee) {
        true => limited(Some(resets(assignee))),
        false if !std::mem::replace(&mut has_crashed, true) => Outcome::Crashed.into(),
        false => Outcome::Completed.into(),
    });
    assert_eq!(
        (outcome, &*played.log.join(" ")),
        (Some(Outcome::Completed), "pi codex zzz codex codex codex")
    );
    assert_eq!(played.now, resets("codex"));
}

#[test]
fn a_limit_that_never_lifts_is_given_up_on() {
    for resets_at in [None, Some(SystemTime::UNIX_EPOCH)] {
        let mut played = SimulatedRun::new();
        assert_eq!(played.launch(|_, _| limited(resets_at)), Some(Outcome::Failed));
        assert!(played.log.contains(&"zzz".into()));
    }
}

#[test]
fn a_task_with_no_cost_is_counted_as_unknown() {
    let mut played = SimulatedRun::new();
    let mut costs = [Some(0.5), None].into_iter();
    played.launch(|_, _| {
        let usage = Usage { cost_usd: costs.next().flatten(), ..Usage::default() };
        TaskResult { usage, ..Outcome::Completed.into() }
    });
    assert_eq!((played.state.usage.cost_usd, played.state.tasks_of_unknown_cost), (Some(0.5), 1));
}

#[test]
fn a_task_that_was_never_sent_is_not_sent_once_the_worktree_is_a_persons() {
    let mut played = SimulatedRun::new();
    played.assign_a_step();
    played.state.apply(&RunEvent::Released { goal: None }, played.now);
    assert!(played.state.attempt.unwrap().was_stopped);
}

#[test]
fn a_worker_that_takes_the_name_of_one_that_was_never_made_is_not_taken_for_retired() {
    let mut played = SimulatedRun::new();
    for _ in 0..2 {
        played.assign_a_step();
    }
    assert_eq!(played.state.retired, None);
}

#[test]
fn the_work_of_a_step_that_is_ticked_or_removed_is_set_aside_and_that_of_one_that_is_moved_is_not()
{
    for (edited, log) in [
        ("- [x] a\n- [ ] b", "pi aside pi"),
        ("- [ ] b", "pi aside pi"),
        ("- [ ] b\n- [ ] a", "pi pi pi"),
    ] {
        let mut played = SimulatedRun::new();
        played.launch(|_, _| Outcome::Rejected.into());
        played.plan = edited;
        assert_eq!(played.launch(|_, _| Outcome::Completed.into()), Some(Outcome::Completed));
        assert_eq!((&*played.log.join(" "), played.state.saved.len()), (log, 0), "{edited}");
    }
}

#[test]
fn a_decision_that_comes_while_a_task_is_being_assigned_is_still_to_be_heard() {
    let mut played = SimulatedRun::new();
    let RunEvent::Assigned(assignment) =
        played.act(RunnerAction::Assign(Goal::Fix, "pi".parse().unwrap()))
    else {
        panic!()
    };
    played.state.apply(&RunEvent::Decided { text: "late".into(), by: String::new() }, played.now);
    played.state.apply(
        &RunEvent::Assigned(Box::new(Assignment { decisions: Some(0), ..*assignment })),
        played.now,
    );
    assert_eq!((played.state.unheard().len(), played.state.has_advice()), (1, true));
}

#[test]
fn a_steps_check_that_fails_at_the_end_gets_a_fix() {
    let mut played =
        SimulatedRun { plan: "- [ ] a\n\n  Check: `test -e a`\n- [ ] b", ..SimulatedRun::new() };
    assert_eq!(played.launch(|_, _| Outcome::Completed.into()), Some(Outcome::Completed));
    assert_eq!(played.log.join(" "), "pi pi fix");
    assert!(played.state.for_person()[0].contains("no reviewer has seen"));
}

#[test]
fn an_approval_does_not_stand_for_work_that_is_committed_after_it() {
    let mut played = SimulatedRun::new();
    let approval = serde_json::from_str(r#"{"verdict": "approve"}"#).unwrap();
    played.state.review = Some((played.state.basis(), approval));
    assert!(played.state.standing_review().is_some());
    played.launch(|_, _| Outcome::Completed.into());
    assert!(played.state.standing_review().is_none());
}

#[test]
fn a_step_is_known_again_by_its_text_before_its_title() {
    let steps = |texts: &[(&str, &str)]| {
        let parts = texts
            .iter()
            .zip(1..)
            .map(|((title, text), number)| format!("## Task {number}: {title}\n\n{text}\n\n"));
        Plan::parse(&parts.collect::<String>(), &[]).unwrap().steps
    };
    let earlier = steps(&[("Tests", "parser"), ("Docs", "usage")]);
    let found =
        |now| recognize(&steps(now), &Vec::from_iter(earlier.iter().map(|step| &step.id)), true);
    assert_eq!(
        found(&[("Tests", "lexer"), ("Tests", "parser"), ("Docs", "usage")]),
        [None, Some(0), Some(1)]
    );
    assert_eq!(found(&[("Manual", "usage"), ("Tests", "the parser")]), [Some(1), Some(0)]);
}
