//! Runs a TUI on a private PTY and copies it to and from our pane, keeping a model of its screen.

use std::cell::RefCell;
use std::io;
use std::num::NonZeroU16;
use std::rc::Rc;
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use tokio::sync::Notify;
use tokio::task::{JoinHandle, spawn_local, yield_now};
use tokio::time::timeout;

use super::input_filter::InputFilter;
use super::{EventSender, LoopEvent, keys};
use crate::platform::signals::Resizes;
use crate::platform::terminal::{self, RawMode, Size, Tty};

/// After this long without output, a frame is taken to be complete.
const STILL_AFTER: Duration = Duration::from_millis(300);
/// Leaves the alternate screen, and ends mouse, focus, paste and keyboard modes.
const RESET: &str = "\x1b[<u\x1b[>4;0m\x1b[?1000l\x1b[?1002l\x1b[?1003l\x1b[?1006l\x1b[?1004l\
                     \x1b[?2004l\x1b[?1049l\x1b[?2026l\x1b[?25h\x1b[0m";

/// The terminal that the TUI runs on.
struct Pty {
    master: Box<dyn MasterPty + Send>,
    tty: Tty,
    /// The TUI's process. On Windows, holding it keeps its pid from being reused.
    _child: Box<dyn Child + Send + Sync>,
}

/// Stands between our pane and the TUI.
pub struct Relay {
    pane: Tty,
    raw_mode: RawMode,
    pty: RefCell<Option<Rc<Pty>>>,
    model: RefCell<vt100::Parser>,
    output: Notify,
}

fn pane_size() -> (NonZeroU16, NonZeroU16) {
    let Size { rows, columns } =
        terminal::size_of_stdin().unwrap_or(Size { rows: 24, columns: 80 });
    // The screen model needs room for one wide character.
    let at_least_two = |length: u16| NonZeroU16::MIN.saturating_add(length.max(2) - 1);
    (at_least_two(rows), at_least_two(columns))
}

fn pty_size((rows, columns): (NonZeroU16, NonZeroU16)) -> PtySize {
    PtySize { rows: rows.get(), cols: columns.get(), pixel_width: 0, pixel_height: 0 }
}

impl Relay {
    /// Puts our pane into raw mode, and starts relaying its input and its size.
    pub fn take_over_pane(queue: &EventSender) -> io::Result<Rc<Self>> {
        let raw_mode = RawMode::enter()?;
        let mut resizes = Resizes::watch()?;
        let (rows, columns) = pane_size();
        let model = RefCell::new(vt100::Parser::new(rows, columns, 0));
        let relay = Rc::new(Self {
            pane: Tty::of_stdin()?,
            raw_mode,
            pty: RefCell::default(),
            model,
            output: Notify::new(),
        });

        spawn_local(relay.clone().copy_input(queue.clone()));
        spawn_local(relay.clone().report_stillness(queue.clone()));
        let resized = relay.clone();
        spawn_local(async move {
            while resizes.next().await.is_some() {
                resized.resize();
            }
        });
        Ok(relay)
    }

    /// Starts the TUI. Returns its pid, and a task that ends with its output.
    pub fn spawn(self: &Rc<Self>, command: CommandBuilder) -> io::Result<(u32, JoinHandle<()>)> {
        let pair = native_pty_system().openpty(pty_size(pane_size())).map_err(io::Error::other)?;
        let child = pair.slave.spawn_command(command).map_err(io::Error::other)?;
        let pid = child.process_id().ok_or(io::ErrorKind::NotFound)?;
        let pty =
            Rc::new(Pty { tty: Tty::of_pty(&*pair.master)?, master: pair.master, _child: child });
        self.pty.replace(Some(pty.clone()));
        Ok((pid, spawn_local(self.clone().copy_output(pty))))
    }

    /// Returns the screen as plain text.
    pub fn screen(&self) -> String {
        let contents = self.model.borrow().screen().contents();
        contents.lines().map(str::trim_end).collect::<Vec<_>>().join("\n").trim_end().to_owned()
    }

    /// Returns the screen, once it differs from `known`.
    pub async fn screen_unlike(&self, known: Option<String>) -> String {
        while known.as_ref().is_some_and(|known| *known == self.screen()) {
            self.output.notified().await;
        }
        self.screen()
    }

    /// Returns the bytes for these keys, in the TUI's present cursor mode.
    pub fn encode_keys(&self, keys: &[String]) -> Vec<String> {
        let application_cursor = self.model.borrow().screen().application_cursor();
        keys.iter().map(|key| keys::encode(key, application_cursor)).collect()
    }

    /// Writes bytes to the TUI, as if they were typed.
    pub async fn type_in(self: Rc<Self>, bytes: Vec<u8>) {
        let pty = self.pty.borrow().clone();
        if let Some(pty) = pty {
            // If the harness has gone, its exit says so.
            drop(pty.tty.write_all(&bytes).await);
        }
    }

    /// Undoes what a harness that crashed has left switched on. The pane may be gone already.
    pub async fn restore_pane(&self) {
        drop(timeout(STILL_AFTER, self.pane.write_all(RESET.as_bytes())).await);
        self.raw_mode.leave();
    }

    fn resize(&self) {
        let size = pane_size();
        self.model.borrow_mut().screen_mut().set_size(size.0, size.1);
        if let Some(pty) = &*self.pty.borrow() {
            drop(pty.master.resize(pty_size(size)));
        }
    }

    async fn copy_output(self: Rc<Self>, pty: Rc<Pty>) {
        let mut buffer = vec![0; 16 << 10];
        while let Some(bytes) = pty.tty.read(&mut buffer).await {
            // Without a pane we read on, so that the harness is not stuck on a write while it
            // exits.
            drop(self.pane.write_all(bytes).await);
            self.model.borrow_mut().process(bytes);
            self.output.notify_waiters();
            yield_now().await;
        }
    }

    async fn copy_input(self: Rc<Self>, queue: EventSender) {
        let (mut buffer, mut filter) = (vec![0; 4096], InputFilter::default());
        while let Some(bytes) = self.pane.read(&mut buffer).await {
            let input = filter.filter(bytes);
            self.clone().type_in(input.bytes).await;
            if input.person_typed {
                queue.push(LoopEvent::PersonTyped).await;
            }
        }
        queue.push(LoopEvent::Ended("its pane was closed")).await;
    }

    async fn report_stillness(self: Rc<Self>, queue: EventSender) {
        let mut output = self.output.notified();
        loop {
            output.await;
            while timeout(STILL_AFTER, self.output.notified()).await.is_ok() {}
            output = self.output.notified();
            queue.push(LoopEvent::ScreenStill).await;
        }
    }
}
