//! Unix sockets.

use std::fs;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use nix::sys::socket::{ControlMessage, ControlMessageOwned, MsgFlags, recvmsg, sendmsg};
use nix::unistd::geteuid;
use tokio::io::Interest;
use tokio::net::{UnixListener, UnixStream};

/// Leaves room for a socket's name within the 104 bytes that its path may have.
const MAX_DIR_BYTES: usize = 78;

/// A connection for asynchronous code.
pub type Stream = UnixStream;
/// A connection for code that blocks.
pub type BlockingStream = std::os::unix::net::UnixStream;
/// A connection to another program's Unix socket.
pub type UnixSocket = UnixStream;

/// Returns the address in the form that a plugin needs.
pub fn name_for_plugins(address: &Path) -> PathBuf {
    address.into()
}

/// Connects to another program's Unix socket.
pub async fn connect_unix_socket(path: &Path) -> io::Result<UnixSocket> {
    // It may be a link that is too long to connect to.
    UnixStream::connect(path.canonicalize()?).await
}

/// Connects to one of our addresses.
pub async fn connect(address: &Path) -> io::Result<Stream> {
    UnixStream::connect(address).await
}

/// Connects to one of our addresses, from code that blocks.
pub fn connect_blocking(address: &Path) -> io::Result<BlockingStream> {
    BlockingStream::connect(address)
}

/// Gives the other end our stdin, stdout and stderr.
pub async fn send_own_streams(stream: &Stream) -> io::Result<()> {
    let (byte, streams) = ([IoSlice::new(b"\n")], [ControlMessage::ScmRights(&[0, 1, 2])]);
    let send = || Ok(sendmsg::<()>(stream.as_raw_fd(), &byte, &streams, MsgFlags::empty(), None)?);
    stream.async_io(Interest::WRITABLE, send).await.map(drop)
}

/// Takes what [`send_own_streams`] has given.
pub async fn receive_streams(stream: &Stream) -> io::Result<[Stdio; 3]> {
    let receive = || {
        let (mut byte, mut space) = ([0], nix::cmsg_space!([RawFd; 3]));
        let mut buffers = [IoSliceMut::new(&mut byte)];
        let message =
            recvmsg::<()>(stream.as_raw_fd(), &mut buffers, Some(&mut space), MsgFlags::empty())?;
        let Some(ControlMessageOwned::ScmRights(received)) = message.cmsgs()?.next() else {
            return Ok(Vec::new());
        };
        // SAFETY: the kernel has just made these descriptors for us.
        let received =
            Vec::from_iter(received.into_iter().map(|fd| unsafe { OwnedFd::from_raw_fd(fd) }));
        // Unlike those, their copies are closed in the programs that we start.
        received.iter().map(|fd| fd.try_clone().map(Stdio::from)).collect()
    };
    stream
        .async_io(Interest::READABLE, receive)
        .await?
        .try_into()
        .map_err(|_| io::ErrorKind::InvalidData.into())
}

/// The listening end of an address.
pub struct Listener(UnixListener);

impl Listener {
    /// Starts listening at an address.
    pub fn bind(address: &Path) -> io::Result<Self> {
        UnixListener::bind(address).map(Self)
    }

    /// Waits for the next connection.
    pub async fn accept(&self) -> io::Result<Stream> {
        Ok(self.0.accept().await?.0)
    }
}

/// Returns the directory for sockets: `preferred`, unless addresses in it would be too long.
pub fn directory(preferred: PathBuf) -> PathBuf {
    if preferred.as_os_str().len() <= MAX_DIR_BYTES {
        preferred
    } else {
        format!("/tmp/multi-harness-{}", geteuid()).into()
    }
}

/// Returns whether no other user can reach what is in `dir`.
pub fn is_private(dir: &Path) -> io::Result<bool> {
    let metadata = fs::symlink_metadata(dir)?;
    Ok(metadata.is_dir() && metadata.uid() == geteuid().as_raw() && metadata.mode() & 0o077 == 0)
}
