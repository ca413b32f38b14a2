//! A worker that runs on a host has a mirror here: a worker's directory whose journal follows the
//! one over there.
//!
//! The host decides how tasks go. What has been read and merged is known only here, so a lost
//! connection repeats neither.

use super::decide::MAX_OPEN_TASKS;
use super::event::WorkerEvent;
use super::host::MirrorState;
use super::ids::{Name, Target};
use super::object_id::is_object_id;
use super::process::{DownReason, SupervisorState};
use super::spec::Spec;
use super::state::WorkerState;

impl Spec {
    /// The name of a mirror's worker on its host. It has a session to itself there, so no other can
    /// Returns the name that a mirror's worker has on its host. It has a session to itself there,
    /// so the name is always free.
    pub fn target_on_host(&self) -> Target {
        let session =
            Name::of_conversation("guest", &format!("{:.12}", self.uid.simple().to_string()));
        Target { session: Some(session), ..self.target() }
    }
}

/// Returns whether every git object in a host's line is named by its full id, since it will be
/// given to git here.
fn has_only_ids(events: &[WorkerEvent], state: &WorkerState) -> bool {
    let of_events = events.iter().filter_map(|event| match event {
        WorkerEvent::Ended { ending, .. } => ending.verification.as_ref()?.snapshot.as_ref(),
        _ => None,
    });
    let verified = state
        .checkout
        .iter()
        .flat_map(|checkout| &checkout.verified)
        .map(|verified| &verified.snapshot);
    let base = state.checkout.iter().map(|checkout| &*checkout.base);
    of_events.chain(verified).flat_map(|snapshot| snapshot.ids()).chain(base).all(is_object_id)
}

impl WorkerState {
    /// Returns why a mirror's host cannot be reached, if it cannot.
    pub fn out_of_reach(&self) -> Option<&str> {
        self.mirror.as_ref()?.out_of_reach.as_deref()
    }

    /// Returns whether this is a mirror whose host no longer has the worker.
    pub fn is_gone_from_host(&self) -> bool {
        self.mirror.as_ref().is_some_and(|mirror| mirror.is_gone)
    }

    /// Returns whether the worker is closed and has no process, so that its host has nothing more
    /// to report.
    pub fn is_closed_and_down(&self) -> bool {
        self.process == SupervisorState::Down { rest: DownReason::Closed }
    }

    /// Returns whether this is a mirror whose host is not yet known to have made the worker.
    pub fn awaits_host(&self) -> bool {
        self.mirror.as_ref().is_some_and(|mirror| mirror.offset == 0 && !mirror.is_gone)
    }

    /// Returns whether the worker has a supervisor or is getting one, so that its state can change
    /// by itself.
    pub fn is_active(&self) -> bool {
        !matches!(self.process, SupervisorState::Down { .. })
    }

    /// Applies one line of the host's journal, which ends at `offset`, and returns the events to
    /// record. `None` if it cannot follow from this state, which then stays as it is.
    pub fn follow(
        &mut self,
        mut events: Vec<WorkerEvent>,
        mut theirs: WorkerState,
        offset: u64,
    ) -> Option<Vec<WorkerEvent>> {
        let most_tasks = self
            .tasks
            .checked_add(u32::try_from(events.len()).ok()?)
            .filter(|most| *most < u32::MAX)?;
        let first_open = (theirs.tasks.checked_add(1)?).checked_sub(theirs.open.len() as u32)?;
        let is_sound = (self.tasks..=most_tasks).contains(&theirs.tasks)
            && theirs.open.len() <= MAX_OPEN_TASKS
            && first_open > self.ended()
            && has_only_ids(&events, &theirs)
            && theirs.open.iter().map(|task| task.number).eq(first_open..=theirs.tasks);
        let ended = events.iter().filter_map(|event| match event {
            WorkerEvent::Ended { task, .. } => Some(*task),
            _ => None,
        });
        let newly_ended = self.ended() + 1..first_open;
        if !is_sound || !ended.eq(newly_ended.clone()) {
            return None;
        }
        let mut unread = std::mem::take(&mut self.unread);
        if !newly_ended.is_empty() {
            unread.insert(newly_ended);
        }
        let mirror = MirrorState { offset, ..self.mirror.take().unwrap_or_default() };
        if let Some(contract) = &mut theirs.contract {
            contract.checks.retain(|check| mirror.own_checks.contains(check));
        }
        if let Some(checkout) = &mut theirs.checkout {
            checkout.merged = self.checkout.take().and_then(|own| own.merged);
        }
        *self = WorkerState { unread, mirror: Some(mirror), ..theirs };
        events.retain(|event| !matches!(event, WorkerEvent::Read { .. } | WorkerEvent::Merged(_)));
        Some(events)
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;
    use crate::model::checkout::CheckoutState;
    use crate::model::contract::Contract;
    use crate::model::decide::{Refusal, WorkerChange, decide};
    use crate::model::outcome::Text;

    fn line(theirs: &mut WorkerState, change: WorkerChange) -> (Vec<WorkerEvent>, WorkerState) {
        (decide(theirs, change, SystemTime::UNIX_EPOCH).unwrap(), theirs.clone())
    }

    fn dispatch() -> WorkerChange {
        WorkerChange::Dispatch {
            prompt: Text::Inline("p".into()),
            max_time: Duration::from_secs(9),
            request: None,
        }
    }

    #[test]
    fn what_is_read_is_decided_here_alone() {
        let mut theirs = WorkerState::default();
        let mut ours = WorkerState::default();
        for change in [dispatch(), dispatch(), WorkerChange::Stop] {
            let (events, state) = line(&mut theirs, change);
            ours.follow(events, state, 1).unwrap();
        }
        line(&mut ours, WorkerChange::Read { task: 1 });
        let (events, state) = line(&mut theirs, WorkerChange::Read { task: 2 });
        assert_eq!(ours.follow(events, state, 2), Some(Vec::new()));
        assert_eq!(Vec::from_iter(ours.unread_tasks()), [2]);
    }

    #[test]
    fn a_line_that_ends_a_task_twice_or_invents_tasks_is_not_followed() {
        let mut theirs = WorkerState::default();
        let mut ours = WorkerState::default();
        let queued = line(&mut theirs, dispatch());
        let stopped = line(&mut theirs, WorkerChange::Stop);
        for (events, state) in [queued.clone(), stopped.clone()] {
            ours.follow(events, state, 1).unwrap();
        }
        let invented = (Vec::new(), WorkerState { tasks: u32::MAX, ..WorkerState::default() });
        let before = ours.clone();
        for (events, state) in [queued, stopped, invented] {
            assert_eq!(ours.follow(events, state, 2), None);
            assert_eq!(ours, before);
        }
    }

    #[test]
    fn a_host_can_have_no_command_run_here_and_no_option_given_to_git() {
        let mut ours = WorkerState::default();
        line(
            &mut ours,
            WorkerChange::Entrust { host: "box".parse().unwrap(), checks: vec!["ours".into()] },
        );
        let checks = vec!["theirs".into(), "ours".into()];
        let contract = Contract {
            version: 1,
            allow: Vec::new(),
            checks,
            fix_rounds: 0,
            check_timeout: Duration::MAX,
        };
        ours.follow(
            Vec::new(),
            WorkerState { contract: Some(contract), ..WorkerState::default() },
            1,
        )
        .unwrap();
        assert_eq!(ours.contract.as_ref().unwrap().checks, ["ours"]);

        let based_on = |base: &str| WorkerState {
            checkout: Some(CheckoutState::new(crate::model::object_id::CommitId::new(base))),
            ..WorkerState::default()
        };
        assert_eq!(ours.follow(Vec::new(), based_on("--output=x"), 2), None);
        assert!(ours.follow(Vec::new(), based_on(&"a".repeat(40)), 2).is_some());
    }

    #[test]
    fn a_mirror_is_never_taken_for_crashed_or_stopped_from_here() {
        let mut ours = WorkerState::default();
        line(&mut ours, dispatch());
        line(&mut ours, WorkerChange::Entrust { host: "box".parse().unwrap(), checks: Vec::new() });
        assert_eq!(
            decide(&mut ours, WorkerChange::Probe { supervisor_alive: false }, SystemTime::now()),
            Ok(Vec::new())
        );
        assert_eq!(decide(&mut ours, WorkerChange::Stop, SystemTime::now()), Err(Refusal::Mirror));
    }
}
