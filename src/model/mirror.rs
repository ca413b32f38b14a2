//! A worker that runs on a host has a mirror here: a worker's directory whose journal follows the
//! one over there.
//!
//! The host decides how tasks go. What has been read and merged is known only here, so a lost
//! connection repeats neither.

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::decide::MAX_OPEN_TASKS;
use super::event::Event;
use super::ids::{Name, Target};
use super::object_id::is_object_id;
use super::spec::Spec;
use super::state::{DownReason, Process, State};
use crate::error::{Error, Kind, Result};

/// A name from the user's settings, or a destination for `ssh`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Host(String);

/// Where a mirror's worker is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Remote {
    pub host: Host,
    /// The directory over there that was asked for, if one was.
    pub asked_cwd: Option<PathBuf>,
}

/// How far a mirror has followed its worker.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mirrored {
    /// In the host's journal. It is 0 until the host is known to have made the worker.
    pub offset: u64,
    /// The worker's directory on the host.
    pub cwd: Option<PathBuf>,
    /// The checks that were given here. `merge` runs checks on this machine, so the host can add
    /// none.
    pub own_checks: Vec<String>,
    /// Why the state may be out of date, if it may.
    pub out_of_reach: Option<String>,
    /// The host no longer has the worker.
    pub is_gone: bool,
}

impl Host {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Host {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        let is_allowed = |c: char| c.is_alphanumeric() || "-_.@:/[]%+=,".contains(c);
        if (1..=255).contains(&text.len()) && !text.starts_with('-') && text.chars().all(is_allowed)
        {
            return Ok(Self(text));
        }
        let remedy = "give a destination such as user@box, or a name from the settings; options \
                      go in ssh's own config";
        Err(Kind::Usage.error(format!("{text:?} is not a host"), remedy))
    }
}

impl FromStr for Host {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.to_owned().try_into()
    }
}

impl Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl Spec {
    /// The name of a mirror's worker on its host. It has a session to itself there, so no other can
    /// have taken it.
    pub fn target_on_host(&self) -> Target {
        let session =
            Name::of_conversation("guest", &format!("{:.12}", self.uid.simple().to_string()));
        Target { session: Some(session), ..self.target() }
    }
}

/// Whether all that a line says of git is an id, since it will be given to git here.
fn has_only_ids(events: &[Event], state: &State) -> bool {
    let of_events = events.iter().filter_map(|event| match event {
        Event::Ended { ending, .. } => ending.verification.as_ref()?.snapshot.as_ref(),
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

impl State {
    pub fn out_of_reach(&self) -> Option<&str> {
        self.mirror.as_ref()?.out_of_reach.as_deref()
    }

    pub fn is_gone_from_host(&self) -> bool {
        self.mirror.as_ref().is_some_and(|mirror| mirror.is_gone)
    }

    /// Such a one's host has no more to say.
    pub fn is_closed_and_down(&self) -> bool {
        self.process == Process::Down { rest: DownReason::Closed }
    }

    /// Whether its host is not known to have made the worker yet.
    pub fn awaits_host(&self) -> bool {
        self.mirror.as_ref().is_some_and(|mirror| mirror.offset == 0 && !mirror.is_gone)
    }

    /// Whether it can change with no request from anyone.
    pub fn is_active(&self) -> bool {
        !matches!(self.process, Process::Down { .. })
    }

    /// Takes on one line of the host's journal, which ends at `offset`, and returns the events to
    /// record. `None` if it cannot follow from this state, which then stays as it is.
    pub fn follow(
        &mut self,
        mut events: Vec<Event>,
        mut theirs: State,
        offset: u64,
    ) -> Option<Vec<Event>> {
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
            Event::Ended { task, .. } => Some(*task),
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
        let mirror = Mirrored { offset, ..self.mirror.take().unwrap_or_default() };
        if let Some(contract) = &mut theirs.contract {
            contract.checks.retain(|check| mirror.own_checks.contains(check));
        }
        if let Some(checkout) = &mut theirs.checkout {
            checkout.merged = self.checkout.take().and_then(|own| own.merged);
        }
        *self = State { unread, mirror: Some(mirror), ..theirs };
        events.retain(|event| !matches!(event, Event::Read { .. } | Event::Merged(_)));
        Some(events)
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;
    use crate::model::checkout::Checkout;
    use crate::model::contract::Contract;
    use crate::model::decide::{Change, Refusal, decide};
    use crate::model::outcome::Text;

    fn line(theirs: &mut State, change: Change) -> (Vec<Event>, State) {
        (decide(theirs, change, SystemTime::UNIX_EPOCH).unwrap(), theirs.clone())
    }

    fn dispatch() -> Change {
        Change::Dispatch {
            prompt: Text::Inline("p".into()),
            max_time: Duration::from_secs(9),
            request: None,
        }
    }

    #[test]
    fn what_is_read_is_decided_here_alone() {
        let mut theirs = State::default();
        let mut ours = State::default();
        for change in [dispatch(), dispatch(), Change::Stop] {
            let (events, state) = line(&mut theirs, change);
            ours.follow(events, state, 1).unwrap();
        }
        line(&mut ours, Change::Read { task: 1 });
        let (events, state) = line(&mut theirs, Change::Read { task: 2 });
        assert_eq!(ours.follow(events, state, 2), Some(Vec::new()));
        assert_eq!(Vec::from_iter(ours.unread_tasks()), [2]);
    }

    #[test]
    fn a_line_that_ends_a_task_twice_or_invents_tasks_is_not_followed() {
        let mut theirs = State::default();
        let mut ours = State::default();
        let queued = line(&mut theirs, dispatch());
        let stopped = line(&mut theirs, Change::Stop);
        for (events, state) in [queued.clone(), stopped.clone()] {
            ours.follow(events, state, 1).unwrap();
        }
        let invented = (Vec::new(), State { tasks: u32::MAX, ..State::default() });
        let before = ours.clone();
        for (events, state) in [queued, stopped, invented] {
            assert_eq!(ours.follow(events, state, 2), None);
            assert_eq!(ours, before);
        }
    }

    #[test]
    fn a_host_can_have_no_command_run_here_and_no_option_given_to_git() {
        let mut ours = State::default();
        line(
            &mut ours,
            Change::Entrust { host: "box".parse().unwrap(), checks: vec!["ours".into()] },
        );
        let checks = vec!["theirs".into(), "ours".into()];
        let contract = Contract {
            version: 1,
            allow: Vec::new(),
            checks,
            fix_rounds: 0,
            check_timeout: Duration::MAX,
        };
        ours.follow(Vec::new(), State { contract: Some(contract), ..State::default() }, 1).unwrap();
        assert_eq!(ours.contract.as_ref().unwrap().checks, ["ours"]);

        let based_on = |base: &str| State {
            checkout: Some(Checkout::new(crate::model::object_id::CommitId::new(base))),
            ..State::default()
        };
        assert_eq!(ours.follow(Vec::new(), based_on("--output=x"), 2), None);
        assert!(ours.follow(Vec::new(), based_on(&"a".repeat(40)), 2).is_some());
    }

    #[test]
    fn a_mirror_is_never_taken_for_crashed_or_stopped_from_here() {
        let mut ours = State::default();
        line(&mut ours, dispatch());
        line(&mut ours, Change::Entrust { host: "box".parse().unwrap(), checks: Vec::new() });
        assert_eq!(
            decide(&mut ours, Change::Probe { supervisor_alive: false }, SystemTime::now()),
            Ok(Vec::new())
        );
        assert_eq!(decide(&mut ours, Change::Stop, SystemTime::now()), Err(Refusal::Mirror));
    }

    #[test]
    fn a_host_never_reads_as_an_option_or_as_shell() {
        for good in ["box", "me@box.example", "ssh://me@[::1]:2222"] {
            assert!(good.parse::<Host>().is_ok(), "{good}");
        }
        for bad in ["", "-oProxyCommand=x", "a b", "a;b", "$(x)", "a\n"] {
            assert!(bad.parse::<Host>().is_err(), "{bad}");
        }
    }
}
