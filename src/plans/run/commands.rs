//! Where a run's set-up, checks and teardown come from. A flag beats the plan's front matter, which
//! beats the settings.
//!
//! The sources are kept apart, so that a run follows an edit of its plan, and at its next launch an
//! edit of the settings.

use serde::{Deserialize, Serialize};

use super::orders::Orders;
use super::state::RunState;
use crate::settings::options::Terms;
use crate::settings::plans::Commands;

/// The sources that a launch knows of.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CommandSources {
    /// From flags, a role or an amendment.
    pub given: Commands,
    /// From the project's settings, or else the user's.
    pub settings: Commands,
}

impl From<&Terms> for Commands {
    fn from(Terms { setup, checks, teardown, .. }: &Terms) -> Self {
        let checks = Some(checks.clone()).filter(|checks| !checks.is_empty());
        Self { setup: setup.clone(), checks, teardown: teardown.clone(), parallel_checks: None }
    }
}

impl Orders {
    /// Returns the commands that no default has supplied.
    pub fn given_commands(&self) -> Commands {
        self.sources
            .as_ref()
            .map_or_else(|| (&self.wanted.terms).into(), |sources| sources.given.clone())
    }

    /// Sets the commands in its terms, each from the strongest source that has it.
    pub fn choose_commands(&mut self, front_matter: &Commands) {
        let Some(CommandSources { given, settings }) = self.sources.clone() else { return };
        self.set_commands(given.or(front_matter.clone()).or(settings));
    }

    /// Replaces the commands in its terms.
    pub fn set_commands(&mut self, commands: Commands) {
        let (terms, is_command) = (&mut self.wanted.terms, |text: &String| !text.trim().is_empty());
        (terms.setup, terms.teardown) =
            (commands.setup.filter(is_command), commands.teardown.filter(is_command));
        terms.checks = commands.checks.unwrap_or_default();
        self.parallel_checks = commands.parallel_checks.unwrap_or(false);
    }

    /// Replaces its terms. Checks that this changes are no longer left to a default.
    pub(super) fn amend(&mut self, terms: &Terms) {
        if let Some(sources) =
            self.sources.as_mut().filter(|_| terms.checks != self.wanted.terms.checks)
        {
            sources.given.checks = Some(terms.checks.clone());
        }
        self.wanted.terms = terms.clone();
    }
}

impl RunState {
    /// Adopts the commands in the plan's front matter once that text is approved. A set-up or a
    /// teardown may run while a plan waits, so until then those of the last approved text hold.
    pub(super) fn follow_front_matter(&mut self) {
        let is_new =
            self.plan.as_ref().is_some_and(|plan| plan.defaults.commands != self.front_matter);
        if is_new && self.approved == Some(self.digest()) {
            self.assume_approval();
        }
        self.launch.orders.choose_commands(&self.front_matter);
    }

    /// Makes the terms what they will be once the plan is approved, in order to show them.
    pub fn assume_approval(&mut self) {
        self.front_matter =
            self.plan.as_ref().map(|plan| plan.defaults.commands.clone()).unwrap_or_default();
        self.launch.orders.choose_commands(&self.front_matter);
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;
    use crate::plans::document::Plan;
    use crate::plans::run::event::RunEvent;
    use crate::plans::run::facts::PlanPlace;
    use crate::plans::run::orders::Launch;

    fn apply(state: &mut RunState, event: RunEvent) -> Vec<String> {
        state.apply(&event, SystemTime::UNIX_EPOCH);
        Commands::from(&state.orders().wanted.terms).list()
    }

    fn read(state: &mut RunState, front_matter: &str) -> Vec<String> {
        let plan = Some(Box::new(
            Plan::parse(&format!("---\n{front_matter}\n---\n- [ ] Go"), &[]).unwrap(),
        ));
        apply(
            state,
            RunEvent::PlanRead {
                file: "p.md".into(),
                plan,
                digest: front_matter.into(),
                place: PlanPlace::Copy,
            },
        )
    }

    fn approve(state: &mut RunState) -> Vec<String> {
        apply(state, RunEvent::Approved { digest: state.digest(), by: String::new() })
    }

    #[test]
    fn front_matter_lies_between_flags_and_settings_and_counts_once_approved() {
        let named = |name: &str| Some(name.to_owned());
        let given = Commands { teardown: named("flag"), ..Commands::default() };
        let settings = Commands {
            setup: named("install"),
            checks: Some(vec!["test".into()]),
            teardown: named("down"),
            ..given
        };
        let orders =
            Orders { sources: Some(CommandSources { given, settings }), ..Orders::default() };
        let state = &mut RunState::default();
        assert_eq!(
            apply(state, RunEvent::Launched(Box::new(Launch { orders, ..Launch::default() })))
                .len(),
            3
        );

        assert_eq!(read(state, "setup: own\nteardown: own"), ["install", "test", "flag"]);
        assert_eq!(approve(state), ["own", "test", "flag"]);
        assert_eq!(state.approved, Some(state.digest()));
        assert_eq!(read(state, "setup: ''\nchecks: [a, b]"), ["own", "test", "flag"]);
        assert_eq!(approve(state), ["a", "b", "flag"]);

        let terms = Terms { checks: Vec::new(), ..state.orders().wanted.terms.clone() };
        assert_eq!(
            apply(state, RunEvent::Amended { terms, by: String::new(), reason: String::new() }),
            ["flag"]
        );
        read(state, "title: None");
        assert_eq!(approve(state), ["install", "flag"]);
    }
}
