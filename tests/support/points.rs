use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};

use serde_json::Value;

use super::World;

type Filter = Box<dyn FnMut(&str, &Value) -> bool + Send>;

/// Holds the real processes at the named points in their code.
pub struct Points {
    socket: PathBuf,
    filter: Arc<Mutex<Filter>>,
    held: mpsc::Receiver<Held>,
}

/// The process goes on when this is dropped.
pub struct Held {
    pub pid: Value,
    stream: UnixStream,
}

impl Points {
    pub fn hold(world: &World, point: &'static str) -> Self {
        Self::hold_if(world, move |name, _| name == point)
    }

    pub fn hold_if(
        world: &World,
        filter: impl FnMut(&str, &Value) -> bool + Send + 'static,
    ) -> Self {
        let socket = world.home.join("run/points");
        let (listener, (sender, held)) = (UnixListener::bind(&socket).unwrap(), mpsc::channel());
        let filter: Arc<Mutex<Filter>> = Arc::new(Mutex::new(Box::new(filter)));
        let shared = filter.clone();
        std::thread::spawn(move || {
            for stream in
                listener.incoming().flatten().take_while(|_| Arc::strong_count(&shared) > 1)
            {
                let line =
                    BufReader::new(&stream).lines().next().and_then(Result::ok).unwrap_or_default();
                let Some((name, Ok(pid))) =
                    line.split_once(' ').map(|(name, pid)| (name, pid.parse()))
                else {
                    continue;
                };
                if shared.lock().unwrap()(name, &pid) {
                    drop(sender.send(Held { pid, stream }));
                }
            }
        });
        Self { socket, filter, held }
    }

    #[track_caller]
    pub fn next(&self) -> Held {
        self.held.recv_timeout(super::PATIENCE).expect("no process came to the point")
    }

    /// Lets later arrivals pass.
    #[track_caller]
    pub fn last(self) -> Held {
        self.next()
    }

    /// `None` if `is_over` comes true first.
    pub fn next_unless(&self, mut is_over: impl FnMut() -> bool) -> Option<Held> {
        super::until(|| {
            match (is_over(), self.held.recv_timeout(std::time::Duration::from_millis(20))) {
                (_, Ok(held)) => Ok(Some(held)),
                (true, _) => Ok(None),
                _ => Err("neither a point nor the end".into()),
            }
        })
    }
}

impl Drop for Points {
    fn drop(&mut self) {
        // The listener's thread ends at its next connection.
        self.filter = Arc::new(Mutex::new(Box::new(|_, _| false)));
        drop(UnixStream::connect(&self.socket));
        drop(std::fs::remove_file(&self.socket));
    }
}

impl Held {
    /// The operation fails as on a full disk.
    pub fn fail(mut self) {
        self.stream.write_all(b"fail").unwrap();
    }
}
