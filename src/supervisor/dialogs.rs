//! Dialogs, and finding those that come before any plugin is loaded. The screen is read here only to call for a person,
//! never to settle a task.

use std::time::{Duration, Instant};

use super::event_loop::Supervisor;
use super::tasks::Availability;
use super::timers::Timer;
use crate::error::Result;
use crate::platform::process_list;

const STALL_WINDOW: Duration = Duration::from_secs(2);
/// Less processor time than this in one window is a program at rest.
const AT_REST_MS: u64 = 100;
/// A dialog with an animation is never at rest.
const SURELY_STALLED: Duration = Duration::from_secs(45);

pub struct Dialog {
    pub title: String,
    /// Its text, once it has stayed open long enough to be reported.
    pub shown: Option<String>,
}

impl Dialog {
    pub fn new(title: String) -> Self {
        Self { title, shown: None }
    }
}

impl Supervisor {
    fn screen(&self) -> String {
        self.io.relay.as_ref().map(|relay| relay.screen()).unwrap_or_default()
    }

    pub fn look_for_known_dialog(&mut self) {
        let screen = self.screen();
        let known = self.harness.capabilities().startup_dialogs.iter().find(|phrase| screen.contains(**phrase));
        let is_same = |dialog: &Dialog| dialog.title == known.map_or("", |phrase| phrase);
        if known.is_none() || !self.dialog.as_ref().is_some_and(is_same) {
            // A screen that changed has had an answer, or was no dialog.
            self.dialog = known.map(|phrase| Dialog::new((*phrase).into()));
            self.show_dialog();
        }
    }

    pub fn look_for_stall(&mut self) -> Result<()> {
        self.look_for_known_dialog();
        if self.dialog.is_some() || !self.stall.is_stalled(&self.screen()) {
            return Ok(());
        }
        let pid = self.io.main_pid.unwrap_or_default();
        if !self.drive(|route, out| route.explains_stall(pid, out))? {
            self.dialog = Some(Dialog::new(String::new()));
            self.show_dialog();
        }
        Ok(())
    }

    pub fn show_dialog(&mut self) {
        let screen = if self.io.relay.is_some() { self.io.last_output() } else { String::new() };
        if let Some(dialog) = &mut self.dialog {
            let title = if screen.contains(&dialog.title) { "" } else { &dialog.title };
            dialog.shown = Some(format!("{title}\n{screen}").trim().to_owned());
        }
    }

    pub fn keep_startup_timers(&mut self) {
        let loading = self.availability == Availability::Starting && self.dialog.is_none();
        self.timers.run_while(loading, Timer::Start, self.worker.spec.limits.start_timeout);
        self.timers.run_while(loading && self.io.relay.is_some(), Timer::Stall, STALL_WINDOW);
    }
}

/// Tells a TUI that waits for a person from one that is still loading.
pub struct StallWatch {
    since: Instant,
    last: Option<(String, u64)>,
}

impl StallWatch {
    pub fn new() -> Self {
        Self { since: Instant::now(), last: None }
    }

    /// To be called once a window.
    pub fn is_stalled(&mut self, screen: &str) -> bool {
        if screen.is_empty() {
            return false;
        }
        let (all, own_pid) = (process_list::all(), std::process::id());
        let ours =
            all.iter().filter(|process| process_list::lineage(process, &all).skip(1).any(|up| up.pid == own_pid));
        let cpu_ms: u64 = ours.map(|process| process.cpu_ms).sum();
        let before = self.last.replace((screen.to_owned(), cpu_ms));
        before.is_some_and(|(old_screen, old_ms)| old_screen == screen && cpu_ms.abs_diff(old_ms) < AT_REST_MS)
            || self.since.elapsed() > SURELY_STALLED
    }
}
