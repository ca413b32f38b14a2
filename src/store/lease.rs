//! What one of our checkouts holds from its first command until it is removed: ten ports, a name,
//! and its teardown.
//!
//! `leases/NAME` is its record, and `leases/PORT` claims a block of ports for it.

use std::fs;
use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Home, files};
use crate::error::{ErrorContext, Kind, Result};
use crate::model::spec::{Confinement, SetUp};
use crate::platform::env;
use crate::text;

const PORTS_EACH: u16 = 10;
const FIRST_PORT: u16 = 10_000;
/// How many blocks of ports there are. They end below 32768, where Linux begins the ports that it
/// gives to outgoing connections.
const BLOCKS: u16 = 2276;

/// A command that undoes what was started for a checkout, with all that running it takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Teardown {
    pub script: SetUp,
    pub cwd: PathBuf,
    pub confinement: Option<Confinement>,
}

/// A lease as it is stored.
#[derive(Serialize, Deserialize)]
struct LeaseFile {
    port: u16,
    teardown: Option<Teardown>,
}

/// The lease of one checkout, which need not have been taken.
pub struct Lease {
    root: PathBuf,
    name: String,
    dir: PathBuf,
}

impl Lease {
    /// Returns the lease of the worktree or the clean checkout at `root`, which is two levels into
    /// the state directory.
    pub fn of(root: &Path) -> Self {
        // A slash at the end makes no other checkout of it.
        let root = &PathBuf::from_iter(root.components());
        let words = text::slug(files::file_name(root), 30).replace('-', "_");
        let name = format!("mh_{words}_{:.10}", text::sha256(root.as_os_str().as_encoded_bytes()));
        Self {
            root: root.into(),
            name,
            dir: root.parent().unwrap_or(root).with_file_name("leases"),
        }
    }

    /// Returns the variables for a process that starts in `dir`. There are none outside our
    /// checkouts.
    pub fn variables_in(home: &Home, dir: &Path) -> Result<Vec<(&'static str, String)>> {
        let folders = ["worktrees", "checkouts"].map(|folder| home.root().join(folder));
        let is_root = |dir: &&Path| folders.iter().any(|folder| dir.parent() == Some(folder));
        let Some(lease) = dir.ancestors().find(is_root).map(Self::of) else {
            return Ok(Vec::new());
        };
        let port = lease.read()?.map_or_else(|| lease.update(|_| {}), |record| Ok(record.port))?;
        Ok(vec![(env::PORT, port.to_string()), (env::CHECKOUT, lease.name)])
    }

    /// Returns a name that no other checkout has, and that is valid for a database or a Compose
    /// project.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Returns the teardown that is still to run.
    pub fn teardown(&self) -> Result<Option<Teardown>> {
        Ok(self.read()?.and_then(|record| record.teardown))
    }

    /// Sets or clears the teardown that is to run before the checkout is removed.
    pub fn set_teardown(&self, teardown: Option<Teardown>) -> Result<()> {
        if self.teardown()? == teardown {
            Ok(())
        } else {
            self.update(|record| record.teardown = teardown).map(drop)
        }
    }

    /// Gives the ports back, once the checkout is gone.
    pub fn release(&self) -> Result<()> {
        if self.read()?.is_none() {
            return Ok(());
        }
        let _lock = self.lock()?;
        let Some(LeaseFile { port, .. }) = self.read()? else { return Ok(()) };
        [self.dir.join(&self.name), self.claim(port)].iter().try_for_each(|path| {
            files::if_present(fs::remove_file(path)).at("remove", path).map(drop)
        })
    }

    fn read(&self) -> Result<Option<LeaseFile>> {
        let path = self.dir.join(&self.name);
        let bytes = files::if_present(fs::read(&path)).at("read", &path)?;
        let damaged = |error| {
            Kind::State.error(format!("{} is damaged: {error}", path.display()), "delete it")
        };
        bytes.map(|bytes| serde_json::from_slice(&bytes).map_err(damaged)).transpose()
    }

    fn lock(&self) -> Result<fs::File> {
        files::create_dir(&self.dir)?;
        let path = self.dir.join("lock");
        files::lock(files::lock_file(&path)?, &path)
    }

    /// Changes the record, which is first made if there is none. Returns the first port.
    fn update(&self, change: impl FnOnce(&mut LeaseFile)) -> Result<u16> {
        let _lock = self.lock()?;
        let mut record = match self.read()? {
            Some(record) => record,
            None => LeaseFile { port: self.claim_ports()?, teardown: None },
        };
        change(&mut record);
        let path = self.dir.join(&self.name);
        files::replace(&path, serde_json::to_vec(&record).at("write", &path)?).map(|()| record.port)
    }

    fn claim(&self, port: u16) -> PathBuf {
        self.dir.join(port.to_string())
    }

    /// Claims a block that no checkout has, and in which nothing listens. The search starts at a
    /// place of this checkout's own, so that those of another state directory are unlikely to get
    /// the same.
    fn claim_ports(&self) -> Result<u16> {
        let digest = Sha256::digest(self.root.as_os_str().as_encoded_bytes());
        let start = u16::from_le_bytes([digest[0], digest[1]]) % BLOCKS;
        for port in (0..BLOCKS).map(|step| FIRST_PORT + (start + step) % BLOCKS * PORTS_EACH) {
            if !self.is_claimed(port)? && !(port..port + PORTS_EACH).any(is_in_use) {
                return files::write(&self.claim(port), &self.name).map(|()| port);
            }
        }
        let cause =
            format!("all {BLOCKS} blocks of ports are taken, each by a checkout or a server");
        Err(Kind::Conflict.error(cause, "`rm` or `prune` the workers and runs that are done"))
    }

    /// Returns whether a checkout has the block at `port`. A claim counts only if its holder's
    /// record agrees, since either may have been cut short by a kill.
    fn is_claimed(&self, port: u16) -> Result<bool> {
        let path = self.claim(port);
        let name = files::if_present(fs::read_to_string(&path))
            .at("read", &path)?
            .filter(|name| !name.is_empty());
        let Some(name) = name else { return Ok(false) };
        let holder = Self { root: PathBuf::new(), name, dir: self.dir.clone() };
        Ok(holder.read().map_or(true, |record| record.is_some_and(|record| record.port == port)))
    }
}

fn is_in_use(port: u16) -> bool {
    TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .is_err_and(|error| error.kind() == ErrorKind::AddrInUse)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn port_in(home: &Home, dir: &str) -> u16 {
        Lease::variables_in(home, &home.root().join(dir)).unwrap()[0].1.parse().unwrap()
    }

    #[test]
    fn each_checkout_keeps_ports_and_a_name_that_no_other_has() {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::at(dir.path().into());
        // Among so many, some begin their search at the same block.
        let ports = Vec::from_iter((0..200).map(|at| port_in(&home, &format!("worktrees/w{at}"))));
        assert_eq!(BTreeSet::from_iter(ports.iter().map(|port| port / PORTS_EACH)).len(), 200);
        assert_eq!(port_in(&home, "worktrees/w7/src/deep"), ports[7]);
        assert_eq!(port_in(&home, "worktrees/w7/"), ports[7]);
        assert!(Lease::variables_in(&home, dir.path()).unwrap().is_empty());

        let names = ["worktrees/1st.Tr-y", "checkouts/1st.Tr-y"]
            .map(|root| Lease::of(&dir.path().join(root)).name);
        assert!(
            names[0] != names[1] && names.iter().all(|name| name.starts_with("mh_1st_tr_y_")),
            "{names:?}"
        );
    }

    #[test]
    fn a_block_in_which_something_listens_is_passed_over_and_a_released_one_is_free() {
        let dir = tempfile::tempdir().unwrap();
        let home = Home::at(dir.path().into());
        let (first, lease) =
            (port_in(&home, "worktrees/w"), Lease::of(&dir.path().join("worktrees/w")));
        assert!(lease.is_claimed(first).unwrap());
        lease.release().unwrap();
        assert!(!lease.is_claimed(first).unwrap());
        let _server = TcpListener::bind((Ipv4Addr::LOCALHOST, first + 9));
        assert_ne!(port_in(&home, "worktrees/w"), first);
    }
}
