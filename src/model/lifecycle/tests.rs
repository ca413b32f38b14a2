//! Every state against every input, and what must hold whatever comes in whatever order.

use std::fmt::Write;

use proptest::prelude::*;

use super::*;
use crate::model::checkout::CheckoutState;
use crate::model::contract::{Contract, Verification, Violation};
use crate::model::decide::decide;
use crate::model::options::Backend;
use crate::model::outcome::{Failure, FailureKind, Text};
use crate::model::schema::Fit;
use crate::model::spec::{SetUp, Worktree};
use crate::model::turn::{Turn, TurnEnd};

/// A supervisor that does no I/O: it keeps the journal in memory.
#[derive(Clone)]
struct Rig {
    life: Lifecycle,
    spec: Spec,
    journal: WorkerState,
}

impl Rig {
    fn new(backend: Backend, has_contract: bool) -> Self {
        Self::with(has_contract, |spec| spec.backend = backend)
    }

    fn with(has_contract: bool, adjust: impl FnOnce(&mut Spec)) -> Self {
        let mut spec = Spec::example();
        adjust(&mut spec);
        spec.limits.deadline_stops = !spec.has_pane();
        let mut rig = Self { life: Lifecycle::default(), spec, journal: WorkerState::default() };
        rig.journal.checkout = rig
            .spec
            .worktree
            .as_ref()
            .map(|_| CheckoutState::new(crate::model::object_id::CommitId::new("base")));
        if has_contract {
            rig.amend();
        }
        rig.queue();
        rig.record(WorkerChange::Claim { launch: 1, supervisor_pid: 7, pane: None });
        rig.feed(Input::Look);
        rig
    }

    fn record(&mut self, change: WorkerChange) {
        drop(decide(&mut self.journal, change, SystemTime::UNIX_EPOCH));
    }

    fn queue(&mut self) {
        self.record(WorkerChange::Dispatch {
            prompt: Text::Inline("hi".into()),
            max_time: Duration::from_secs(60),
            request: None,
        });
    }

    fn amend(&mut self) {
        let version = self.journal.contract.as_ref().map_or(1, |old| old.version + 1);
        let contract = Contract {
            version,
            allow: vec![],
            checks: vec![],
            fix_rounds: 1,
            check_timeout: Duration::MAX,
        };
        self.record(WorkerChange::SetContract {
            contract,
            by: "test".into(),
            reason: "test".into(),
        });
    }

    /// All that the input leads to.
    fn feed(&mut self, input: Input) -> Vec<SupervisorAction> {
        let mut all = self.step(input);
        for _ in 0..10 {
            let more = self.step(Input::Look);
            if more.is_empty() {
                return all;
            }
            all.extend(more);
        }
        panic!("it never comes to rest: {all:?}");
    }

    fn step(&mut self, input: Input) -> Vec<SupervisorAction> {
        let actions = self.life.step(input, &self.spec, &self.journal);
        for action in actions.clone() {
            match action {
                SupervisorAction::Record(change) => self.record(change),
                SupervisorAction::Finish { task, ending, .. } => {
                    self.record(WorkerChange::Finish { task, ending })
                }
                SupervisorAction::PassDeadline { task, stops } => {
                    self.record(WorkerChange::Deadline { task, stops })
                }
                SupervisorAction::GiveUp(failure) => {
                    self.record(WorkerChange::HarnessGone { failure })
                }
                _ => {}
            }
        }
        actions
    }

    fn meet(&mut self, name: &str) -> Vec<SupervisorAction> {
        match name {
            "another task is queued" => self.queue(),
            "the contract is amended" if self.journal.contract.is_some() => self.amend(),
            "stop" => self.record(WorkerChange::Stop),
            _ => {}
        }
        self.feed(inputs().into_iter().find(|(own, _)| *own == name).expect(name).1)
    }

    fn after(mut self, names: &[&str]) -> Self {
        for name in names {
            self.meet(name);
        }
        self
    }

    fn describe(&self) -> String {
        let stage = match self.life.stage() {
            _ if self.journal.live().is_none() => return format!("{}", self.journal.status()),
            None => "no task".into(),
            Some(TaskStage::Waiting { .. }) => "waiting".into(),
            Some(TaskStage::Sent { halt: None, .. }) => "sent".into(),
            Some(TaskStage::Sent { halt: Some(why), .. }) => format!("sent, to halt for {why:?}"),
            Some(TaskStage::Running { halt: None }) => "running".into(),
            Some(TaskStage::Running { halt: Some(why) }) => format!("running, halting for {why:?}"),
            Some(TaskStage::Limited(_)) => "limited".into(),
            Some(TaskStage::Clearing { outcome: Some(outcome) }) => {
                format!("clearing for {outcome}")
            }
            Some(TaskStage::Clearing { outcome: None }) => "clearing".into(),
            Some(TaskStage::Verifying) => "verifying".into(),
        };
        let harness = variant(&self.life.harness).to_lowercase();
        let dialog = if self.life.dialog.is_some() { ", dialog" } else { "" };
        format!("{stage} ({harness}{dialog})")
    }
}

fn variant(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}").split([' ', '(']).next().unwrap().into()
}

fn brief(action: &SupervisorAction) -> String {
    match action {
        SupervisorAction::Record(WorkerChange::Hold { attention: Some(attention), .. }) => {
            format!("hold as {}", attention.kind)
        }
        SupervisorAction::Record(WorkerChange::Hold { attention: None, .. }) => {
            "lift the hold".into()
        }
        SupervisorAction::Record(WorkerChange::Activity { activity, .. }) => {
            format!("show {:?}", activity.as_deref().unwrap_or(""))
        }
        SupervisorAction::Record(WorkerChange::Limit { attention, .. }) => {
            if attention.is_some() { "hold as limited" } else { "lift the limit" }.into()
        }
        SupervisorAction::UseModel(model) => {
            format!("use {}", model.as_deref().unwrap_or("its own model"))
        }
        SupervisorAction::AwaitReset { at, at_least } => {
            format!(
                "+Reset ({}at least {at_least:?})",
                if at.is_some() { "as given, " } else { "" }
            )
        }
        SupervisorAction::Record(change) => format!("record {}", variant(change)),
        SupervisorAction::Submit { prompt, contract: Some(_), .. } => {
            format!("Submit {} and contract", variant(prompt))
        }
        SupervisorAction::Submit { prompt, .. } => format!("Submit {}", variant(prompt)),
        SupervisorAction::Finish { ending, .. } => format!("Finish {}", ending.outcome),
        SupervisorAction::GiveUp(failure) => format!("GiveUp {}", failure.kind),
        SupervisorAction::StartTimer(timer, _) => format!("+{timer:?}"),
        SupervisorAction::StopTimer(timer) => format!("-{timer:?}"),
        other => variant(other),
    }
}

fn inputs() -> Vec<(&'static str, Input)> {
    let ended = |end, question: Option<&str>| Input::TurnEnded {
        turn: Box::new(Turn { end, ..Turn::default() }),
        summary: None,
        question: question.map(Into::into),
        fit: None,
    };
    let answered = |fit| Input::TurnEnded {
        turn: Box::new(Turn { end: TurnEnd::Answered, ..Turn::default() }),
        summary: None,
        question: None,
        fit: Some(fit),
    };
    let limit = |resets_at| {
        TurnEnd::Failed(Failure { resets_at, ..Failure::of_request(Some(429), "limit") })
    };
    let verified = |task, found| Input::Verified { task, verification: Box::new(found) };
    let holds = || Verification { contract_version: 1, ..Verification::default() };
    let violations = vec![Violation { path: "a".into(), reason: "forbidden".into() }];
    vec![
        ("another task is queued", Input::Look),
        ("the contract is amended", Input::Look),
        ("stop", Input::Look),
        ("the set-up succeeds", Input::SetUpEnded { failure: None }),
        ("the set-up fails", Input::SetUpEnded { failure: Some("exit 1".into()) }),
        ("ready", Input::Ready),
        ("occupied", Input::Occupied),
        ("paused", Input::Paused("after Esc".into())),
        ("accepted", Input::Accepted),
        ("returned", Input::Returned),
        ("retrying", Input::Retrying(Some("529".into()))),
        ("the turn is answered", ended(TurnEnd::Answered, None)),
        ("tokens are used", Input::Used(Usage { input_tokens: Some(100), ..Usage::default() })),
        ("a tool is called", Input::ToolCall),
        ("the answer fits", answered(Fit::Fits)),
        ("the answer misfits", answered(Fit::Misfit("no JSON".into()))),
        ("a limit, with its reset", ended(limit(Some(SystemTime::UNIX_EPOCH)), None)),
        ("a limit", ended(limit(None), None)),
        ("an outage", ended(TurnEnd::Failed(Failure::of_request(Some(529), "overloaded")), None)),
        ("the turn asks", ended(TurnEnd::Answered, Some("Which?"))),
        ("the turn fails", ended(TurnEnd::Failed(FailureKind::Api.because("400")), None)),
        ("the turn is interrupted", ended(TurnEnd::Interrupted, None)),
        ("the harness exits", Input::HarnessExited { by_choice: true, status: "1".into() }),
        ("the harness is killed", Input::HarnessExited { by_choice: false, status: "9".into() }),
        ("a dialog opens", Input::DialogOpened { title: "Sure?".into() }),
        ("a dialog is seen", Input::DialogSeen { title: "Sure?".into(), screen: "Yes No".into() }),
        ("the dialog closes", Input::DialogClosed),
        ("interrupt", Input::Interrupt { task: 1 }),
        ("interrupt another task", Input::Interrupt { task: 9 }),
        ("steer", Input::Steer { task: 1, text: "also".into() }),
        ("leftovers are ended", Input::LeftoversEnded),
        ("its checks wait", Input::AwaitsChecks(true)),
        ("the contract holds", verified(1, holds())),
        ("the contract is broken", verified(1, Verification { violations, ..holds() })),
        (
            "verification fails",
            verified(1, Verification { error: Some("no git".into()), ..holds() }),
        ),
        ("another task's verdict", verified(9, holds())),
        ("timer Start", Input::Expired(Timer::Start)),
        ("timer Stall", Input::Expired(Timer::Stall)),
        ("timer Dialog", Input::Expired(Timer::Dialog)),
        ("timer Delivery", Input::Expired(Timer::Delivery)),
        ("timer HeldUp", Input::Expired(Timer::HeldUp)),
        ("timer Deadline", Input::Expired(Timer::Deadline)),
        ("timer Outage", Input::Expired(Timer::Outage)),
        ("timer Reset", Input::Expired(Timer::Reset)),
        ("timer Park", Input::Expired(Timer::Park)),
    ]
}

fn states() -> Vec<(&'static str, Rig)> {
    let headless = Rig::new(Backend::Process, false);
    let pane = Rig::new(Backend::Tmux, false);
    let running = headless.clone().after(&["ready", "accepted"]);
    let under_contract = Rig::new(Backend::Process, true).after(&["ready", "accepted"]);
    let clearing = under_contract.clone().after(&["the turn is answered", "ready"]);
    let verifying = clearing.clone().after(&["leftovers are ended"]);
    let fixing = verifying.clone().after(&["the contract is broken"]);
    let setting_up = Rig::with(true, |spec| {
        let setup = Some(SetUp { command: "make".into(), timeout: Duration::MAX });
        spec.worktree = Some(Worktree {
            root: "/".into(),
            branch: "b".into(),
            origin: "/".into(),
            base_commit: crate::model::object_id::CommitId::new("base"),
            start_branch: None,
            setup,
            teardown: None,
        });
    });
    let resourceful = Rig::with(false, |spec| {
        spec.fallback_models = vec!["spare".into()];
        spec.limits.waits_for_reset = true;
        spec.limits.max_tool_calls = Some(1);
    });
    let resourceful = resourceful.after(&["ready", "accepted"]);
    let on_fallback = resourceful.clone().after(&["a limit, with its reset", "ready", "accepted"]);
    let misfit = ["the answer misfits", "ready", "accepted"];
    vec![
        ("setting up", setting_up),
        ("running, with a fallback, leave to wait and one tool call", resourceful.clone()),
        ("retrying, with a fallback", resourceful.clone().after(&["retrying"])),
        ("halting an outage", resourceful.clone().after(&["retrying", "timer Outage"])),
        ("out of tool calls", resourceful.clone().after(&["a tool is called"])),
        ("past its tool calls", resourceful.after(&["a tool is called", "a tool is called"])),
        ("running on the fallback", on_fallback.clone()),
        ("limited", on_fallback.after(&["a limit", "ready"])),
        ("answering for the third time", running.clone().after(&misfit).after(&misfit)),
        ("starting, headless", headless.clone()),
        ("starting in a pane", pane.clone()),
        ("a dialog at the start, headless", headless.clone().after(&["a dialog opens"])),
        ("a dialog at the start, in a pane", pane.clone().after(&["a dialog is seen"])),
        ("behind a person's turn", pane.clone().after(&["occupied"])),
        ("paused", pane.clone().after(&["paused"])),
        ("sent", headless.clone().after(&["ready"])),
        ("sent, and a dialog, headless", headless.clone().after(&["ready", "a dialog is seen"])),
        ("sent, and interrupted", headless.after(&["ready", "interrupt"])),
        ("running", running.clone()),
        (
            "running in a pane, with a dialog",
            pane.clone().after(&["ready", "accepted", "a dialog is seen"]),
        ),
        ("overdue", pane.clone().after(&["ready", "accepted", "timer Deadline"])),
        ("running under a contract", under_contract.clone()),
        ("running under a contract, and interrupted", under_contract.after(&["interrupt"])),
        ("clearing", clearing),
        ("verifying", verifying.clone()),
        ("verifying, and amended", verifying.clone().after(&["the contract is amended"])),
        ("verifying, and interrupted", verifying.after(&["interrupt"])),
        ("a fix round is sent", fixing.clone()),
        (
            "verifying the last round",
            fixing.after(&["accepted", "the turn is answered", "leftovers are ended"]),
        ),
        ("idle, headless", running.clone().after(&["the turn is answered", "ready"])),
        ("idle in a pane", pane.after(&["ready", "accepted", "the turn is answered", "ready"])),
        ("stopped", running.after(&["stop"])),
    ]
}

#[test]
fn every_state_meets_every_input() {
    let mut table = String::from(
        "An input that is not listed changes nothing. +T starts the timer T, and -T stops it.\n",
    );
    for (state, before) in states() {
        writeln!(table, "\n## {state}: {}", before.describe()).unwrap();
        for (input, _) in inputs() {
            let mut rig = before.clone();
            let actions: Vec<_> = rig.meet(input).iter().map(brief).collect();
            let moved = Some(rig.describe())
                .filter(|now| *now != before.describe())
                .map(|now| format!("-> {now}"));
            let cell: Vec<_> = actions.into_iter().chain(moved).collect();
            if !cell.is_empty() {
                writeln!(table, "{input:<24} {}", cell.join(", ")).unwrap();
            }
        }
    }
    insta::assert_snapshot!(table);
}

#[test]
fn the_table_has_every_kind_of_input() {
    let declared = include_str!("vocabulary.rs")
        .split("pub enum Input {")
        .nth(1)
        .unwrap()
        .split("\n}")
        .next()
        .unwrap();
    let names = declared
        .lines()
        .filter_map(|line| line.strip_prefix("    ")?.split([' ', '(', ',']).next());
    let declared: BTreeSet<String> =
        names.filter(|name| name.starts_with(char::is_uppercase)).map(Into::into).collect();
    assert_eq!(inputs().iter().map(|(_, input)| variant(input)).collect::<BTreeSet<_>>(), declared);
}

/// From each state of the table, so that the deep ones are reached as often as the first.
fn walks() -> impl Strategy<Value = (usize, Vec<&'static str>)> {
    let names: Vec<_> = inputs().into_iter().map(|(name, _)| name).collect();
    (0..states().len(), prop::collection::vec(prop::sample::select(names), 0..25))
}

proptest! {
    #![proptest_config(crate::platform::testing::seeded(1500))]

    #[test]
    fn an_open_headless_task_always_has_a_limit_running((state, walk) in walks()) {
        let mut rig = states().swap_remove(state).1;
        for input in walk {
            rig.meet(input);
            // The rig answers no action by itself, and those that these stages wait for have limits
            // of their own.
            let stage = rig.life.stage();
            let is_waited_for =
                matches!(stage, Some(TaskStage::Clearing { .. } | TaskStage::Verifying))
                || rig.life.harness == Availability::SettingUp;
            if !rig.spec.has_pane() && !rig.journal.open.is_empty() && !is_waited_for {
                let is_limited = matches!(rig.life.stage(), Some(TaskStage::Limited(_)));
                let limits = if is_limited {
                    &[Timer::Reset][..]
                } else {
                    &[Timer::Start, Timer::Delivery, Timer::Deadline]
                };
                prop_assert!(
                    limits.iter().any(|timer| rig.life.timers.contains(timer)),
                    "{:?}",
                    rig.life
                );
            }
        }
    }

    #[test]
    fn under_a_contract_each_prompt_tells_it_and_only_a_verdict_on_it_completes(
        (state, walk) in walks()
    ) {
        let mut rig = states().swap_remove(state).1;
        for input in walk {
            for action in rig.meet(input) {
                let version = rig.journal.contract.as_ref().map(|contract| contract.version);
                match action {
                    SupervisorAction::Submit { contract, .. } => {
                        prop_assert_eq!(contract.is_some(), version.is_some())
                    }
                    SupervisorAction::Finish { ending, .. }
                        if ending.outcome == Outcome::Completed =>
                    {
                        let held = ending.verification.filter(Verification::holds);
                        prop_assert_eq!(held.map(|found| found.contract_version), version);
                    }
                    _ => {}
                }
            }
        }
    }
}

#[test]
fn a_task_that_is_ended_from_outside_reports_what_it_had_used() {
    for end in ["stop", "timer Deadline", "the harness is killed", "the turn is interrupted"] {
        let rounds = [
            "ready",
            "accepted",
            "tokens are used",
            "the answer misfits",
            "ready",
            "accepted",
            "tokens are used",
        ];
        let rig = Rig::new(Backend::Process, false).after(&rounds).after(&[end]);
        assert_eq!(
            (rig.journal.open.len(), rig.journal.usage.input_tokens),
            (0, Some(200)),
            "{end}"
        );
    }
}

#[test]
fn waiting_for_a_limit_that_is_never_lifted_comes_to_an_end() {
    let mut rig = Rig::with(false, |spec| spec.limits.waits_for_reset = true);
    let mut waited = Duration::ZERO;
    while !rig.journal.open.is_empty() {
        rig = rig.after(&["timer Reset", "ready", "accepted"]);
        for action in rig.meet("a limit") {
            if let SupervisorAction::AwaitReset { at_least, .. } = action {
                waited += at_least;
            }
        }
    }
    assert_eq!((rig.journal.last_outcome, waited.as_secs() / 3600), (Some(Outcome::Failed), 24));
}
