//! File system events, reduced to "look again".

use std::path::{Path, PathBuf};

use notify::{Config, ErrorKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::error::{Error, Kind, Result};
use crate::platform::{MORE_WATCHERS, make_room_for_watchers};

/// Where to look again.
pub enum FileEvent {
    At(PathBuf),
    /// Events were lost, so anything may have changed.
    Anywhere,
}

/// Watches paths for changes. Each is one inotify instance, of which a user may have as few as 128.
pub struct Watcher {
    inner: RecommendedWatcher,
    changes: UnboundedReceiver<FileEvent>,
    sender: UnboundedSender<FileEvent>,
}

impl Watcher {
    /// Creates a watcher that watches nothing yet.
    pub fn new() -> Result<Self> {
        make_room_for_watchers();
        let (sender, changes) = unbounded_channel();
        let forward = sender.clone();
        let handler = move |event: notify::Result<notify::Event>| match event {
            Ok(event) if !event.need_rescan() => {
                for path in event.paths {
                    drop(forward.send(FileEvent::At(path)));
                }
            }
            _ => drop(forward.send(FileEvent::Anywhere)),
        };
        // The default also reports opens, so that each look would cause the next.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        Ok(Self {
            inner: RecommendedWatcher::new(handler, config).map_err(explain)?,
            changes,
            sender,
        })
    }

    /// Starts watching `path`, and returns whether it exists.
    pub fn watch(&mut self, path: &Path) -> Result<bool> {
        match self.inner.watch(path, RecursiveMode::NonRecursive) {
            Ok(()) => Ok(true),
            Err(notify::Error { kind: ErrorKind::PathNotFound, .. }) => Ok(false),
            Err(_) if !path.exists() => Ok(false),
            Err(error) => Err(explain(error)),
        }
    }

    /// Returns a sender for changes that the file system does not report.
    pub fn sender(&self) -> UnboundedSender<FileEvent> {
        self.sender.clone()
    }

    /// Waits for a change, and returns all that have arrived.
    pub async fn changes(&mut self) -> Vec<FileEvent> {
        let mut changes = Vec::new();
        self.changes.recv_many(&mut changes, usize::MAX).await;
        changes
    }
}

/// Resolves once something exists at `path`.
pub async fn appearance(path: &Path) -> Result<()> {
    let mut watcher = Watcher::new()?;
    watcher.watch(path.parent().unwrap_or(path))?;
    while !path.exists() {
        watcher.changes().await;
    }
    Ok(())
}

fn explain(error: notify::Error) -> Error {
    Kind::Io.error(
        format!("cannot watch files ({error})"),
        format!("{MORE_WATCHERS}; tasks go on, and `result` needs no watcher"),
    )
}
