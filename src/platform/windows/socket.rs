//! Named pipes. An address is a path as on Unix, at which there is no file: the pipe is named after
//! it.

use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, IntoRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;

use sha2::{Digest, Sha256};
use socket2::{Domain, SockAddr, Socket, Type};
use tokio::net::TcpStream;
use tokio::net::windows::named_pipe::NamedPipeClient;
use tokio::sync::{Mutex, mpsc};
use windows_sys::Win32::Foundation::{
    ERROR_IO_PENDING, ERROR_NO_DATA, ERROR_PIPE_BUSY, ERROR_PIPE_CONNECTED, TRUE,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_FLAG_BACKUP_SEMANTICS, FILE_FLAG_FIRST_PIPE_INSTANCE, FILE_FLAG_OPEN_REPARSE_POINT,
    FILE_FLAG_OVERLAPPED, PIPE_ACCESS_DUPLEX, SECURITY_IDENTIFICATION,
};
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};
use windows_sys::Win32::System::Pipes::{
    ConnectNamedPipe, CreateNamedPipeW, PIPE_REJECT_REMOTE_CLIENTS, PIPE_UNLIMITED_INSTANCES,
    WaitNamedPipeW,
};

use super::handle::{Cancel, Waiter, cancellable, check, event, is_code, own, wide};
use super::security;

const PIPES: &str = r"\\.\pipe\";
const OUR_PIPES: &str = r"\\.\pipe\multi-harness-";
const BUFFER_BYTES: u32 = 64 << 10;
/// How long to wait for a busy pipe. A listener offers its next instance at once, unless it has
/// been suspended.
const FREE_WITHIN_MS: u32 = 15_000;

/// A connection for asynchronous code, from either end.
pub type Stream = NamedPipeClient;
/// A connection for code that blocks.
pub type BlockingStream = File;
/// A connection to another program's Unix socket. Tokio has no type for it, and drives it as any
/// other socket.
pub type UnixSocket = TcpStream;

/// Returns the address in the form that a plugin needs. One that names a pipe already stays as it
/// is.
pub fn name_for_plugins(address: &Path) -> PathBuf {
    let text = address.to_string_lossy().replace('/', "\\").to_lowercase();
    if text.starts_with(PIPES) {
        return address.into();
    }
    let digest = Sha256::digest(text);
    digest
        .iter()
        .take(16)
        .fold(OUR_PIPES.to_owned(), |name, byte| format!("{name}{byte:02x}"))
        .into()
}

/// Connects to another program's Unix socket.
pub async fn connect_unix_socket(path: &Path) -> io::Result<UnixSocket> {
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.connect(&SockAddr::unix(path)?)?;
    socket.set_nonblocking(true)?;
    TcpStream::from_std(socket.into())
}

/// Fails. Only a confined worker needs this, and Windows has none.
pub async fn send_own_streams(_stream: &Stream) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Fails, as [`send_own_streams`] does.
pub async fn receive_streams(_stream: &Stream) -> io::Result<[std::process::Stdio; 3]> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Connects to one of our addresses.
pub async fn connect(address: &Path) -> io::Result<Stream> {
    let address = address.to_owned();
    let pipe = tokio::task::spawn_blocking(move || open(&address, FILE_FLAG_OVERLAPPED)).await??;
    stream_of(pipe.into())
}

/// Connects to one of our addresses, from code that blocks.
pub fn connect_blocking(address: &Path) -> io::Result<BlockingStream> {
    open(address, 0)
}

fn open(address: &Path, flags: u32) -> io::Result<File> {
    let name = name_for_plugins(address);
    let mut options = File::options();
    // The other end may learn who we are, but not act as us.
    options.read(true).write(true).custom_flags(flags).security_qos_flags(SECURITY_IDENTIFICATION);
    let pipe = loop {
        match options.open(&name) {
            Err(error) if is_code(&error, ERROR_PIPE_BUSY) => {}
            opened => break opened?,
        }
        // SAFETY: the name ends in a zero.
        check(unsafe { WaitNamedPipeW(wide(&name).as_ptr(), FREE_WITHIN_MS) })?;
    };
    // Anyone can take a name that has become free.
    if name.to_string_lossy().starts_with(OUR_PIPES) && !security::is_ours(&pipe)? {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the pipe is another user's"));
    }
    Ok(pipe)
}

fn stream_of(pipe: OwnedHandle) -> io::Result<Stream> {
    // SAFETY: it is a connected pipe, opened for overlapped use, and is ours to give.
    unsafe { NamedPipeClient::from_raw_handle(pipe.into_raw_handle()) }
}

/// The listening end of an address. A pipe has no backlog, so a thread takes clients in while ours
/// is busy.
pub struct Listener {
    arrivals: Mutex<mpsc::UnboundedReceiver<io::Result<OwnedHandle>>>,
    thread: Option<(Cancel, JoinHandle<()>)>,
}

impl Listener {
    /// Starts listening at an address.
    pub fn bind(address: &Path) -> io::Result<Self> {
        let name = wide(name_for_plugins(address));
        let mut offered = instance(&name, FILE_FLAG_FIRST_PIPE_INSTANCE)?;
        let (cancel, waiter) = cancellable()?;
        let (sender, arrivals) = mpsc::unbounded_channel();
        let thread = std::thread::Builder::new().spawn(move || {
            let failure = loop {
                // The next is made before this one is let go, so that the name is never free.
                match await_client(&offered, &waiter).and_then(|()| instance(&name, 0)) {
                    Ok(next) => drop(sender.send(Ok(std::mem::replace(&mut offered, next)))),
                    Err(error) => break error,
                }
            };
            drop(sender.send(Err(failure)));
        })?;
        Ok(Self { arrivals: Mutex::new(arrivals), thread: Some((cancel, thread)) })
    }

    /// Waits for the next connection.
    pub async fn accept(&self) -> io::Result<Stream> {
        stream_of(self.arrivals.lock().await.recv().await.ok_or(io::ErrorKind::BrokenPipe)??)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if let Some((cancel, thread)) = self.thread.take() {
            drop(cancel);
            drop(thread.join());
        }
    }
}

fn instance(name: &[u16], flags: u32) -> io::Result<OwnedHandle> {
    // SAFETY: the name ends in a zero, and the attributes outlive the call.
    security::privately(|attributes| unsafe {
        own(CreateNamedPipeW(
            name.as_ptr(),
            PIPE_ACCESS_DUPLEX | FILE_FLAG_OVERLAPPED | flags,
            PIPE_REJECT_REMOTE_CLIENTS,
            PIPE_UNLIMITED_INSTANCES,
            BUFFER_BYTES,
            BUFFER_BYTES,
            0,
            attributes,
        ))
    })
}

fn await_client(pipe: &OwnedHandle, waiter: &Waiter) -> io::Result<()> {
    let pipe = pipe.as_raw_handle();
    let finished = event()?;
    let mut overlapped = OVERLAPPED { hEvent: finished.as_raw_handle(), ..Default::default() };
    // SAFETY: `overlapped` outlives the operation, whose end is waited for even if it is cancelled.
    unsafe {
        match check(ConnectNamedPipe(pipe, &mut overlapped)) {
            Err(error) if is_code(&error, ERROR_IO_PENDING) => {}
            // It came before we asked, and may have gone again.
            Err(error)
                if is_code(&error, ERROR_PIPE_CONNECTED) || is_code(&error, ERROR_NO_DATA) =>
            {
                return Ok(());
            }
            connected => return connected,
        }
        if !waiter.wait_for(&finished) {
            CancelIoEx(pipe, &overlapped);
        }
        check(GetOverlappedResult(pipe, &overlapped, &mut 0, TRUE))
    }
}

/// Returns `preferred`, since the name of a pipe does not grow with its address.
pub fn directory(preferred: PathBuf) -> PathBuf {
    preferred
}

/// Returns whether `dir` is this user's own, as one that we have made is.
pub fn is_private(dir: &Path) -> io::Result<bool> {
    let dir = File::options()
        .read(true)
        .custom_flags(FILE_FLAG_BACKUP_SEMANTICS | FILE_FLAG_OPEN_REPARSE_POINT)
        .open(dir)?;
    Ok(dir.metadata()?.is_dir() && security::is_ours(&dir)?)
}
