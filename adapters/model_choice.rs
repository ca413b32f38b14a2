//! Switches a route to a fallback model, and back. Every harness stays on the model that its
//! conversation last used, even after a restart. So the way back from a fallback is kept in a file,
//! for as long as it is needed.

use std::path::PathBuf;

use super::{Effect, Effects, Setup, Turn};

/// Which model a route's next prompt must name, if any.
pub struct ModelChoice {
    file: PathBuf,
    own: Option<String>,
    fallback: Option<String>,
    /// Whether the conversation may be on a fallback: from the first one until the worker's own
    /// model has replied again.
    is_displaced: bool,
}

impl ModelChoice {
    /// Reads whether an earlier launch left the conversation on a fallback.
    pub fn new(setup: &Setup) -> Self {
        let file = setup.worker_dir.join("own-model");
        let kept = std::fs::read_to_string(&file).ok();
        let is_displaced = kept.is_some();
        let own = kept.filter(|model| !model.is_empty()).or(setup.spec.model.clone());
        Self { file, own, fallback: None, is_displaced }
    }

    /// Notes what the harness says its model is, which a person may have changed.
    pub fn harness_has(&mut self, model: Option<String>) {
        if !self.is_displaced && model.is_some() {
            self.own = model;
        }
    }

    /// Sets the fallback model for the next prompts, or with `None` returns to the worker's own.
    pub fn choose(&mut self, fallback: Option<String>, out: &mut Effects) {
        if fallback.is_some() && !self.is_displaced {
            self.is_displaced = true;
            out.push(Effect::Keep(self.file.clone(), self.own.clone().unwrap_or_default()));
        }
        self.fallback = fallback;
    }

    /// Returns the fallback model that is in use, if any.
    pub fn fallback(&self) -> Option<&str> {
        self.fallback.as_deref()
    }

    /// Returns the model that the next prompt must name. `None` leaves the conversation on the
    /// model that it has.
    pub fn wanted(&self) -> Option<&str> {
        self.fallback().or(self.own.as_deref().filter(|_| self.is_displaced))
    }

    /// Forgets the way back once the worker's own model has replied again.
    pub fn turn_ended(&mut self, turn: &Turn, out: &mut Effects) {
        if self.is_displaced && self.fallback.is_none() && turn.model.is_some() {
            self.is_displaced = false;
            out.push(Effect::Discard(self.file.clone()));
        }
    }
}
