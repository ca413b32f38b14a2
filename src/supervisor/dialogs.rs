//! Finds the dialogs that come before any plugin is loaded. The screen is read here only to call
//! for a person, never to settle a task.

use std::time::{Duration, Instant};

use super::event_loop::Supervisor;
use crate::error::Result;
use crate::model::lifecycle::Input;
use crate::platform::process_list::{self, Process};

/// Less processor time than this between two looks is a program at rest.
const AT_REST_MS: u64 = 100;
/// A dialog with an animation is never at rest.
const SURELY_STALLED: Duration = Duration::from_secs(45);

impl Supervisor {
    fn screen(&self) -> String {
        self.io.relay.as_ref().map(|relay| relay.screen()).unwrap_or_default()
    }

    /// Looks on the screen for a known start-up dialog, and returns whether there is one.
    pub fn look_for_known_dialog(&mut self) -> Result<bool> {
        let screen = self.screen();
        let known = self
            .harness
            .capabilities()
            .startup_dialogs
            .iter()
            .find(|phrase| screen.contains(**phrase));
        match known {
            Some(phrase) => self.read_dialog((*phrase).into())?,
            // A screen that changed has had an answer, or was no dialog.
            None => drop(self.tell(Input::DialogClosed)?),
        }
        Ok(known.is_some())
    }

    /// Reports a dialog if a starting TUI has come to rest, and the route has no other explanation.
    pub fn look_for_stall(&mut self) -> Result<()> {
        if self.look_for_known_dialog()? || !self.stall.is_stalled(&self.screen()) {
            return Ok(());
        }
        let pid = self.io.main_pid.unwrap_or_default();
        if self.drive(|route, out| route.explains_stall(pid, out))? {
            return Ok(());
        }
        self.read_dialog(String::new())
    }

    /// Tells the lifecycle what the screen of an open dialog shows.
    pub fn read_dialog(&mut self, title: String) -> Result<()> {
        let screen = if self.io.relay.is_some() { self.io.last_output() } else { String::new() };
        self.tell(Input::DialogSeen { title, screen }).map(drop)
    }
}

/// Tells a TUI that waits for a person from one that is still loading.
pub struct StallWatch {
    since: Instant,
    /// The screen and the processor time at the last look.
    last: Option<(String, u64)>,
}

impl StallWatch {
    /// Starts watching from now.
    pub fn new() -> Self {
        Self { since: Instant::now(), last: None }
    }

    fn is_stalled(&mut self, screen: &str) -> bool {
        if screen.is_empty() {
            return false;
        }
        let all = process_list::all();
        let is_ours = |process: &&Process| {
            process_list::lineage(process, &all).skip(1).any(|up| up.pid == std::process::id())
        };
        let cpu_ms: u64 = all.iter().filter(is_ours).map(|process| process.cpu_ms).sum();
        let before = self.last.replace((screen.to_owned(), cpu_ms));
        let is_at_rest = before.is_some_and(|(old_screen, old_ms)| {
            old_screen == screen && cpu_ms.abs_diff(old_ms) < AT_REST_MS
        });
        is_at_rest || self.since.elapsed() > SURELY_STALLED
    }
}
