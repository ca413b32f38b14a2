//! Our own console, and a pseudoconsole. Neither can be used without blocking, so threads read and
//! write them.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::windows::io::AsRawHandle;
use std::sync::Arc;

use tokio::sync::{Mutex, Notify, mpsc};
use windows_sys::Win32::Foundation::FALSE;
use windows_sys::Win32::System::Console::{
    CONSOLE_MODE, CONSOLE_SCREEN_BUFFER_INFO, DISABLE_NEWLINE_AUTO_RETURN,
    ENABLE_VIRTUAL_TERMINAL_INPUT, ENABLE_VIRTUAL_TERMINAL_PROCESSING, ENABLE_WINDOW_INPUT,
    GetConsoleMode, GetConsoleOutputCP, GetConsoleScreenBufferInfo, INPUT_RECORD, KEY_EVENT,
    ReadConsoleInputW, SetConsoleMode, SetConsoleOutputCP, WINDOW_BUFFER_SIZE_EVENT,
};

use super::handle::check;
use crate::platform::terminal::Size;

const INPUT: &str = "CONIN$";
const OUTPUT: &str = "CONOUT$";
const UTF_8: u32 = 65001;

/// Notified of each resize by whoever reads the console's input.
pub(super) static RESIZED: Notify = Notify::const_new();

fn console(name: &str) -> io::Result<File> {
    File::options().read(true).write(true).open(name)
}

/// Returns the size of the terminal on our standard input. A process has only one console.
pub fn size_of_stdin() -> io::Result<Size> {
    size_of_own()
}

/// Returns the size of the terminal that we were started in, wherever our streams lead.
pub fn size_of_own() -> io::Result<Size> {
    let mut screen = CONSOLE_SCREEN_BUFFER_INFO::default();
    // SAFETY: the handle is open, and it writes one structure.
    check(unsafe { GetConsoleScreenBufferInfo(console(OUTPUT)?.as_raw_handle(), &mut screen) })?;
    let window = screen.srWindow;
    Ok(Size {
        rows: window.Bottom.abs_diff(window.Top) + 1,
        columns: window.Right.abs_diff(window.Left) + 1,
    })
}

/// Raw mode, in which our console passes every byte on as it is.
pub struct RawMode {
    input: CONSOLE_MODE,
    output: CONSOLE_MODE,
    code_page: u32,
}

impl RawMode {
    /// Switches the console to raw mode.
    pub fn enter() -> io::Result<Self> {
        // SAFETY: it takes nothing.
        let code_page = unsafe { GetConsoleOutputCP() };
        let before = Self { input: mode_of(INPUT)?, output: mode_of(OUTPUT)?, code_page };
        let input = ENABLE_VIRTUAL_TERMINAL_INPUT | ENABLE_WINDOW_INPUT;
        let output =
            before.output | ENABLE_VIRTUAL_TERMINAL_PROCESSING | DISABLE_NEWLINE_AUTO_RETURN;
        Self { input, output, code_page: UTF_8 }.apply()?;
        Ok(before)
    }

    /// Restores the console's mode. A failure is ignored, since it may be gone already.
    pub fn leave(&self) {
        self.apply().ok();
    }

    fn apply(&self) -> io::Result<()> {
        // SAFETY: the handles are open, and none of these takes a pointer.
        unsafe {
            check(SetConsoleMode(console(INPUT)?.as_raw_handle(), self.input))?;
            check(SetConsoleMode(console(OUTPUT)?.as_raw_handle(), self.output))?;
            check(SetConsoleOutputCP(self.code_page))
        }
    }
}

fn mode_of(name: &str) -> io::Result<CONSOLE_MODE> {
    let mut mode = 0;
    // SAFETY: the handle is open, and it writes one number.
    check(unsafe { GetConsoleMode(console(name)?.as_raw_handle(), &mut mode) })?;
    Ok(mode)
}

/// One end of a terminal, read and written without blocking the thread.
pub struct Tty {
    /// What has been read, and the part of it that did not fit the last buffer.
    incoming: Mutex<(mpsc::Receiver<Vec<u8>>, Vec<u8>)>,
    writer: Arc<Mutex<Box<dyn Write + Send>>>,
}

impl Tty {
    /// Opens our own console.
    pub fn of_stdin() -> io::Result<Self> {
        let input = console(INPUT)?;
        let mut units = Vec::new();
        Self::new(move || read_typed(&input, &mut units).ok(), Box::new(console(OUTPUT)?))
    }

    /// Opens the master end of a pseudoconsole.
    pub fn of_pty(master: &dyn portable_pty::MasterPty) -> io::Result<Self> {
        let mut reader = master.try_clone_reader().map_err(io::Error::other)?;
        let mut buffer = vec![0; 16 << 10];
        let read = move || {
            reader
                .read(&mut buffer)
                .ok()
                .filter(|count| *count > 0)
                .map(|count| buffer[..count].into())
        };
        Self::new(read, master.take_writer().map_err(io::Error::other)?)
    }

    fn new(
        mut read: impl FnMut() -> Option<Vec<u8>> + Send + 'static,
        writer: Box<dyn Write + Send>,
    ) -> io::Result<Self> {
        let (sender, receiver) = mpsc::channel(1);
        std::thread::Builder::new().spawn(move || {
            while let Some(bytes) = read()
                && sender.blocking_send(bytes).is_ok()
            {}
        })?;
        Ok(Self {
            incoming: Mutex::new((receiver, Vec::new())),
            writer: Arc::new(Mutex::new(writer)),
        })
    }

    /// Reads some bytes. Returns `None` once the other end has hung up.
    pub async fn read<'a>(&self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        let (receiver, left) = &mut *self.incoming.lock().await;
        while left.is_empty() {
            *left = receiver.recv().await?;
        }
        let count = left.len().min(buffer.len());
        buffer[..count].copy_from_slice(left.drain(..count).as_slice());
        Some(&buffer[..count])
    }

    /// Writes all of `bytes`.
    pub async fn write_all(&self, bytes: &[u8]) -> io::Result<()> {
        let mut writer = self.writer.clone().lock_owned().await;
        let bytes = bytes.to_vec();
        tokio::task::spawn_blocking(move || writer.write_all(&bytes)).await?
    }
}

/// Reads the next keys, in UTF-8. `units` keeps half of a surrogate pair until the other comes.
fn read_typed(input: &File, units: &mut Vec<u16>) -> io::Result<Vec<u8>> {
    let mut records = [INPUT_RECORD::default(); 256];
    let mut count = 0;
    // SAFETY: the handle is open, and the length is the buffer's.
    check(unsafe {
        ReadConsoleInputW(
            input.as_raw_handle(),
            records.as_mut_ptr(),
            records.len() as u32,
            &mut count,
        )
    })?;
    for record in &records[..count as usize] {
        match record.EventType.into() {
            WINDOW_BUFFER_SIZE_EVENT => RESIZED.notify_one(),
            KEY_EVENT => {
                // SAFETY: the type says that it is a key, and the wide call was used.
                let (key, unit) =
                    unsafe { (record.Event.KeyEvent, record.Event.KeyEvent.uChar.UnicodeChar) };
                if key.bKeyDown != FALSE && unit != 0 {
                    units.extend(std::iter::repeat_n(unit, key.wRepeatCount.max(1).into()));
                }
            }
            _ => {}
        }
    }
    let is_cut = units.last().is_some_and(|unit| (0xD800..0xDC00).contains(unit));
    Ok(String::from_utf16_lossy(units.drain(..units.len() - usize::from(is_cut)).as_slice())
        .into_bytes())
}

#[cfg(test)]
mod tests {
    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    #[tokio::test]
    async fn a_program_on_a_pseudoconsole_is_typed_to_and_read() {
        let pair = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut command = CommandBuilder::new(which::which("node").unwrap());
        command.args([
            "-e",
            "console.log(6 * 7); process.stdin.once('data', (line) => console.log(line * 3))",
        ]);
        let mut child = pair.slave.spawn_command(command).unwrap();
        let tty = Tty::of_pty(&*pair.master).unwrap();
        let mut screen = vt100::Parser::default();
        for (typed, shown) in [("", "42"), ("1111\r", "3333")] {
            tty.write_all(typed.as_bytes()).await.unwrap();
            while !screen.screen().contents().contains(shown) {
                let mut buffer = [0; 64];
                let bytes = tty.read(&mut buffer).await.unwrap();
                // It starts by asking where the cursor is, which the pane would answer.
                if bytes.windows(4).any(|sequence| sequence == b"\x1b[6n") {
                    tty.write_all(b"\x1b[1;1R").await.unwrap();
                }
                screen.process(bytes);
            }
        }
        drop(child.kill());
    }
}
