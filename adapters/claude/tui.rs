//! The route for a pane. The TUI starts with our mod, and starts again on the paste route if the
//! mod does not load.

use serde_json::Value;

use super::by_mod::Mod;
use super::by_paste::Paste;
use super::confirm;
use super::status_file::StatusFile;
use crate::adapters::{Effect, Effects, HarnessObservation, LenientJson, Route, Setup};

/// Drives the pane by one of two routes, once the launch is confirmed.
pub struct Tui {
    setup: Setup,
    driver: Driver,
    /// The mod's messages, which are held back until our command hook has been called too.
    held_back: Option<Vec<Value>>,
    /// Whether the permission mode has been confirmed. Only a prompt's hook shows the mode. After
    /// the first, it is the person's to change.
    is_mode_confirmed: bool,
}

/// Whichever of the two routes drives the pane.
enum Driver {
    Mod(Box<Mod>),
    /// The Claude without our mod has yet to exit.
    Restarting(Box<Paste>),
    Paste(Box<Paste>),
}

impl Tui {
    /// Makes the route, which first tries the mod.
    pub fn new(setup: Setup) -> Self {
        let driver = Driver::Mod(Box::new(Mod::new(setup.clone())));
        Self { setup, driver, held_back: Some(Vec::new()), is_mode_confirmed: false }
    }

    fn route(&mut self) -> &mut dyn Route {
        match &mut self.driver {
            Driver::Mod(route) => &mut **route,
            Driver::Restarting(route) | Driver::Paste(route) => &mut **route,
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
        let hook = message["hook_event_name"].text();
        if hook == "UserPromptSubmit" && !self.is_mode_confirmed {
            self.is_mode_confirmed = true;
            if !confirm::require_mode(&message["permission_mode"], &self.setup, out) {
                return;
            }
        }
        match &mut self.held_back {
            None => self.route().receive(message, out),
            Some(held_back) if hook.is_empty() => held_back.push(message),
            // This first hook is no news to the route, which the mod tells when it is up.
            Some(_) => self
                .held_back
                .take()
                .into_iter()
                .flatten()
                .for_each(|held| self.route().receive(held, out)),
        }
    }

    fn observe(&mut self, observation: HarnessObservation, out: &mut Effects) {
        self.route().observe(observation, out);
    }

    fn expects_exit(&mut self, out: &mut Effects) -> bool {
        let Driver::Restarting(_) = self.driver else { return self.route().expects_exit(out) };
        self.driver = Driver::Paste(Box::new(Paste::new(self.setup.clone())));
        self.start(out);
        true
    }

    fn explains_stall(&mut self, pid: u32, out: &mut Effects) -> bool {
        match &mut self.driver {
            Driver::Mod(_)
                if StatusFile::of(pid, &self.setup.env)
                    .read()
                    .is_some_and(|status| status.is_idle) =>
            {
                tracing::warn!("the mod did not load; starting again with the paste route");
                self.driver = Driver::Restarting(Box::new(Paste::new(self.setup.clone())));
                self.held_back = None;
                out.push(Effect::Terminate);
                true
            }
            Driver::Mod(_) => false,
            Driver::Restarting(_) => true,
            Driver::Paste(route) => route.explains_stall(pid, out),
        }
    }
}
