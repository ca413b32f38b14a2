//! The TUI starts with our mod, and starts again on the paste route if the mod does not load.

use serde_json::Value;

use super::by_mod::Mod;
use super::by_paste::Paste;
use super::status_file::StatusFile;
use crate::adapters::{Effect, Effects, Observation, Route, Setup};

/// Whichever of the two routes drives the pane.
pub enum Tui {
    Mod(Box<Mod>),
    /// The Claude without our mod has yet to exit.
    Restarting(Box<Paste>),
    Paste(Box<Paste>),
}

impl Tui {
    pub fn new(setup: Setup) -> Self {
        Self::Mod(Box::new(Mod::new(setup)))
    }

    fn route(&mut self) -> &mut dyn Route {
        match self {
            Self::Mod(route) => &mut **route,
            Self::Restarting(route) | Self::Paste(route) => &mut **route,
        }
    }
}

impl Route for Tui {
    fn start(&mut self, out: &mut Effects) {
        self.route().start(out);
    }

    fn use_model(&mut self, model: Option<String>, out: &mut Effects) {
        self.route().use_model(model, out);
    }

    fn submit(&mut self, prompt: String, out: &mut Effects) {
        self.route().submit(prompt, out);
    }

    fn steer(&mut self, text: String, out: &mut Effects) {
        self.route().steer(text, out);
    }

    fn interrupt(&mut self, out: &mut Effects) {
        self.route().interrupt(out);
    }

    fn receive(&mut self, message: Value, out: &mut Effects) {
        self.route().receive(message, out);
    }

    fn observe(&mut self, observation: Observation, out: &mut Effects) {
        self.route().observe(observation, out);
    }

    fn expects_exit(&mut self, out: &mut Effects) -> bool {
        let Self::Restarting(paste) = self else { return self.route().expects_exit(out) };
        *self = Self::Paste(Box::new(Paste::new(paste.setup.clone())));
        self.start(out);
        true
    }

    fn explains_stall(&mut self, pid: u32, out: &mut Effects) -> bool {
        match self {
            Self::Mod(route) if StatusFile::of(pid, &route.setup.env).read().is_some_and(|status| status.is_idle) => {
                tracing::warn!("the mod did not load; starting again with the paste route");
                *self = Self::Restarting(Box::new(Paste::new(route.setup.clone())));
                out.push(Effect::Terminate);
                true
            }
            Self::Mod(_) => false,
            Self::Restarting(_) => true,
            Self::Paste(route) => route.explains_stall(pid, out),
        }
    }
}
