//! The invariants of `decide`, over arbitrary sequences of inputs in arbitrary order.

use std::time::{Duration, SystemTime};

use proptest::prelude::*;

use super::decide::{WorkerChange, decide};
use super::event::WorkerEvent;
use super::outcome::{AttentionKind, FailureKind, Outcome, Text};
use super::process::SupervisorState;
use super::state::{WorkerState, WorkerStatus};
use crate::platform::testing::seeded;

fn input() -> impl Strategy<Value = WorkerChange> {
    let task = || 1..6_u32;
    let dialog = AttentionKind::Blocked.because("Trust this folder?");
    prop_oneof![
        6 => Just(WorkerChange::Dispatch {
            prompt: Text::Inline("hi".into()),
            max_time: Duration::from_secs(60),
            request: None,
        }),
        6 => (1..4_u32).prop_map(|launch| WorkerChange::Claim {
            launch,
            supervisor_pid: 7,
            pane: None,
        }),
        6 => task().prop_map(|task| WorkerChange::Finish {
            task,
            ending: Box::new(Outcome::Completed.into()),
        }),
        3 => task().prop_map(|task| WorkerChange::Accepted { task }),
        2 => task().prop_map(|task| WorkerChange::Read { task }),
        2 => (task(), any::<bool>()).prop_map(|(task, stops)| WorkerChange::Deadline { task, stops }),
        2 => (task(), prop::option::of(Just(dialog)))
            .prop_map(|(task, attention)| WorkerChange::Hold { task, attention }),
        2 => any::<bool>().prop_map(|supervisor_alive| WorkerChange::Probe { supervisor_alive }),
        2 => Just(WorkerChange::Release),
        1 => (1..4_u32)
            .prop_map(|launch| WorkerChange::LaunchFailed { launch, message: "no pane".into() }),
        1 => Just(WorkerChange::HarnessGone { failure: FailureKind::Crash.because("killed") }),
        1 => prop::sample::select(vec![
            WorkerChange::Stop,
            WorkerChange::Close,
            WorkerChange::Park,
            WorkerChange::Ready,
        ]),
    ]
}

fn history() -> impl Strategy<Value = Vec<(WorkerChange, u64)>> {
    prop::collection::vec((input(), 0..8_u64), 0..80)
}

/// Calls `check` with the state before, the events and the state after each accepted input.
fn play(
    history: Vec<(WorkerChange, u64)>,
    mut check: impl FnMut(&WorkerState, &[WorkerEvent], &WorkerState),
) -> (WorkerState, SystemTime) {
    let mut state = WorkerState::default();
    let mut now = SystemTime::UNIX_EPOCH;
    for (change, seconds) in history {
        now += Duration::from_secs(seconds);
        let before = state.clone();
        match decide(&mut state, change, now) {
            Ok(events) => check(&before, &events, &state),
            Err(_) => assert_eq!(state, before, "a refusal changed the state"),
        }
    }
    (state, now)
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn every_task_ends_exactly_once_and_in_order(mut history in history()) {
        history.push((WorkerChange::Probe { supervisor_alive: false }, 3600));
        let mut ended = Vec::new();
        let (state, _) = play(history, |_, events, _| {
            ended.extend(events.iter().filter_map(|event| match event {
                WorkerEvent::Ended { task, .. } => Some(*task),
                _ => None,
            }));
        });
        prop_assert_eq!(ended, (1..=state.tasks).collect::<Vec<_>>());
    }

    #[test]
    fn a_task_is_open_only_while_someone_is_bound_to_end_it(history in history()) {
        play(history, |_, _, state| {
            assert!(
                state.open.is_empty()
                    || matches!(
                        state.process,
                        SupervisorState::Starting { .. } | SupervisorState::Live(_)
                    )
            );
            assert!(state.unread_tasks().all(|task| task <= state.ended()));
        });
    }

    #[test]
    fn a_launch_is_claimed_once_and_only_after_the_last_is_down(history in history()) {
        let mut claimed = Vec::new();
        play(history, |before, events, state| {
            if events.iter().any(|event| matches!(event, WorkerEvent::Supervised { .. })) {
                assert_eq!(before.supervisor_pid(), None);
                assert!(!claimed.contains(&state.launches));
                claimed.push(state.launches);
            }
        });
    }

    #[test]
    fn closed_is_for_good(history in history()) {
        play(history, |before, _, state| {
            assert!(
                before.status() != WorkerStatus::Closed || state.status() == WorkerStatus::Closed
            )
        });
    }

    #[test]
    fn state_and_events_survive_json(history in history()) {
        play(history, |_, events, state| {
            let json = serde_json::to_string(&(events, state)).unwrap();
            assert_eq!(
                serde_json::from_str::<(Vec<WorkerEvent>, WorkerState)>(&json).unwrap(),
                (events.to_vec(), state.clone())
            );
        });
    }
}
