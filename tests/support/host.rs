use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use super::World;

/// Another world, behind a real `sshd` on loopback. The test accepts each connection, and so can
/// cut it.
pub struct Host {
    pub world: World,
    /// `None` while it takes no connection.
    connections: Arc<Mutex<Option<Vec<TcpStream>>>>,
}

impl World {
    pub fn add_host(&self, name: &str, world: World) -> Host {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port().to_string();
        let mut set_up =
            self.command(&Self::support("host.sh"), &[name, &port, world.home.to_str().unwrap()]);
        assert!(set_up.env("PATH", std::env::var_os("PATH").unwrap()).status().unwrap().success());
        let own = world.env.iter().filter(|(name, _)| name != "A_SECRET");
        world.write(
            "ssh/environment",
            own.map(|(name, value)| format!("export {name}='{value}'\n")).collect::<String>(),
        );

        let connections = Arc::new(Mutex::new(Some(Vec::new())));
        let shared = Arc::downgrade(&connections);
        let mut sshd = world.command(world.home.join("ssh/sshd").to_str().unwrap(), &["-i"]);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let Some(connections) = shared.upgrade() else { return };
                let Some(open) = &mut *connections.lock().unwrap() else { continue };
                let end = || OwnedFd::from(stream.try_clone().unwrap());
                let mut server =
                    sshd.stdin(end()).stdout(end()).stderr(Stdio::null()).spawn().unwrap();
                sshd.stdin(Stdio::null()).stdout(Stdio::null());
                open.push(stream.try_clone().unwrap());
                std::thread::spawn(move || {
                    server.wait().and_then(|_| stream.shutdown(Shutdown::Both))
                });
            }
        });
        Host { world, connections }
    }
}

impl Host {
    /// Ends its connections, and takes no more.
    pub fn go_away(&self) {
        for stream in self.connections.lock().unwrap().take().unwrap_or_default() {
            drop(stream.shutdown(Shutdown::Both));
        }
    }

    pub fn come_back(&self) {
        self.connections.lock().unwrap().get_or_insert_default();
    }

    pub fn connections_so_far(&self) -> usize {
        self.connections.lock().unwrap().as_ref().map_or(0, Vec::len)
    }

    /// The first line of each prompt that its stand-ins have had.
    pub fn prompts(&self) -> Vec<String> {
        self.world.read("stand-in.log").lines().map(Into::into).collect()
    }
}
