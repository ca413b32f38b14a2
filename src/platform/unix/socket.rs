//! Unix sockets.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;
use tokio::net::{UnixListener, UnixStream};

/// Leaves room for a socket's name within the 104 bytes that its path may have.
const MAX_DIR_BYTES: usize = 78;

/// A connection for asynchronous code.
pub type Stream = UnixStream;
/// A connection for code that blocks.
pub type BlockingStream = std::os::unix::net::UnixStream;
/// A connection to another program's Unix socket.
pub type UnixSocket = UnixStream;

/// The address as a plugin must be given it.
pub fn name_for_plugins(address: &Path) -> PathBuf {
    address.into()
}

pub async fn connect_unix_socket(path: &Path) -> io::Result<UnixSocket> {
    // It may be a link that is too long to connect to.
    UnixStream::connect(path.canonicalize()?).await
}

pub async fn connect(address: &Path) -> io::Result<Stream> {
    UnixStream::connect(address).await
}

pub fn connect_blocking(address: &Path) -> io::Result<BlockingStream> {
    BlockingStream::connect(address)
}

/// The listening end of an address.
pub struct Listener(UnixListener);

impl Listener {
    pub fn bind(address: &Path) -> io::Result<Self> {
        UnixListener::bind(address).map(Self)
    }

    pub async fn accept(&self) -> io::Result<Stream> {
        Ok(self.0.accept().await?.0)
    }
}

/// `preferred`, unless addresses in it would be too long.
pub fn directory(preferred: PathBuf) -> PathBuf {
    if preferred.as_os_str().len() <= MAX_DIR_BYTES {
        preferred
    } else {
        format!("/tmp/multi-harness-{}", geteuid()).into()
    }
}

/// Whether no other user can reach what is in `dir`.
pub fn is_private(dir: &Path) -> io::Result<bool> {
    let metadata = fs::symlink_metadata(dir)?;
    Ok(metadata.is_dir() && metadata.uid() == geteuid().as_raw() && metadata.mode() & 0o077 == 0)
}
