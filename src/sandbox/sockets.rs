//! The sockets of other programs that a confined process may connect to. Its own are always open to
//! it.

use std::fs;
use std::path::PathBuf;

use crate::platform::env::Env;

/// The prefixes of the folders whose sockets take commands for a person's terminal or agent. `user`
/// holds each user's own.
const COMMANDING: [&str; 6] = ["tmux", "zellij", "screen", "cc-socks", "multi-harness", "user"];

const IN_TEMP: [&str; 3] = ["/tmp/.X11-unix", "/tmp/.s.PGSQL.5432", "/tmp/mysql.sock"];

/// Lists the sockets of databases, Docker, the keyring, signing agents and the like.
pub(super) fn of_services(env: &Env) -> Vec<PathBuf> {
    let runtime_dirs = ["/run".as_ref()].into_iter().chain(env.get_os("XDG_RUNTIME_DIR"));
    let entries = runtime_dirs.flat_map(fs::read_dir).flatten().flatten().filter(|entry| {
        let is_commanding =
            COMMANDING.iter().any(|name| entry.file_name().to_string_lossy().starts_with(name));
        !is_commanding && entry.file_type().is_ok_and(|kind| !kind.is_file())
    });
    let docker = env.get("DOCKER_HOST").and_then(|host| host.strip_prefix("unix://"));
    let named =
        IN_TEMP.into_iter().chain(docker).chain(env.get("SSH_AUTH_SOCK")).map(PathBuf::from);
    let in_home = [env.dir("GNUPGHOME", ".gnupg"), env.home().join(".docker")];
    entries.map(|entry| entry.path()).chain(named).chain(in_home).collect()
}
