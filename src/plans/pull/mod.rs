//! A run's pull request, where that takes I/O: its forge, its [`description`], and the [`watcher`].
//!
//! The rules are in [`super::run::pull`], and the runner's own part is in its `publish` and
//! `feedback`.

pub mod description;
mod look;
pub mod watcher;

use std::collections::HashMap;

use crate::error::{Error, Kind, Result};
use crate::forge::address::RepoAddress;
use crate::forge::comments::{self, SortedComments};
use crate::forge::{self, Forge, Product};
use crate::git::Git;
use crate::git::remote::Upstream;
use crate::model::outcome::{Failure, FailureKind};
use crate::platform::env::{self, Env};
use crate::settings::Settings;
use crate::settings::forge::ForgeSettings;

/// A remote's repository on a forge that we know.
pub struct ForgeRepository {
    pub address: RepoAddress,
    pub product: Product,
    pub settings: ForgeSettings,
}

/// Reads a remote's address. Where `insteadOf` changes its URL, the one that names a known forge
/// counts.
pub fn address_of(git: &Git, remote: &str, settings: &Settings) -> Result<Option<RepoAddress>> {
    let [written, used] = git.remote_urls(remote)?.map(|url| RepoAddress::parse(&url));
    Ok(written.filter(|written| settings.forge_at(written).kind.is_some()).or(used))
}

impl ForgeRepository {
    /// Returns `None` for a remote with no forge that we know.
    pub fn of(git: &Git, remote: &str, env: &Env) -> Result<Option<Self>> {
        let all = Settings::load(env)?;
        Ok(address_of(git, remote, &all)?.and_then(|address| {
            let settings = all.forge_at(&address);
            Some(Self { product: settings.kind?, address, settings })
        }))
    }

    /// Does the same for a remote that must have one.
    pub fn required(git: &Git, remote: &str, env: &Env) -> Result<Self> {
        let remedy = format!(
            "give its host a `kind` under `[forge.\"HOST\"]` in {}",
            Settings::path(env).display()
        );
        Self::of(git, remote, env)?.ok_or_else(|| {
            Kind::Config.error(format!("the remote {remote} is on no forge that is known"), remedy)
        })
    }

    pub fn connect(&self, git: &Git, tokens: &Env) -> Box<dyn Forge> {
        forge::connect(self.product, &self.address, git, tokens)
    }
}

/// Knows whose words count on one forge. It asks about each account once.
pub struct TrustedAuthors {
    known: HashMap<String, bool>,
}

impl TrustedAuthors {
    pub fn new(forge: &dyn Forge, settings: &ForgeSettings) -> Result<Self> {
        let heard = settings.trusted.iter().cloned().chain(forge.own_login()?);
        Ok(Self { known: heard.map(|login| (login.to_lowercase(), true)).collect() })
    }

    pub fn hears(&mut self, forge: &dyn Forge, login: &str) -> Result<bool> {
        let key = login.to_lowercase();
        if let Some(is_heard) = self.known.get(&key) {
            return Ok(*is_heard);
        }
        forge.may_write(login).inspect(|may_write| _ = self.known.insert(key, *may_write))
    }

    /// Reads the comments of a pull request, and sorts them.
    pub fn comments(&mut self, forge: &dyn Forge, number: u64) -> Result<SortedComments> {
        comments::sort(&forge.comments(number)?, |login| self.hears(forge, login))
    }
}

/// Takes the forge's token out of this process's environment, and has the sandbox hide the files
/// that may hold one. So nothing that it starts has the token, unless it is given the variables
/// that this returns.
pub fn withhold_tokens(git: &Git, upstream: &Upstream) -> Result<Env> {
    let own = Env::current();
    let urls = git.remote_urls(&upstream.push_remote)?;
    let addresses = Vec::from_iter(urls.iter().filter_map(|url| RepoAddress::parse(url)));
    let address = address_of(git, &upstream.push_remote, &Settings::load(&own)?)?;
    let login = address
        .map(|address| git.credential(&address.credential_url, &Env::default()))
        .transpose()?
        .flatten();
    let tokens = forge::secrets::variables(&own, login.as_ref().map(|login| &*login.password));
    let mut files = forge::secrets::files(&own, &git.credential_helpers()?);
    // A build may need one that has only other hosts' logins.
    let netrc = own.home().join(".netrc");
    let logins = std::fs::read_to_string(&netrc).unwrap_or_default().to_lowercase();
    files.extend(
        addresses.iter().any(|address| logins.contains(address.hostname())).then_some(netrc),
    );
    let hidden = std::env::join_paths(files).map_err(|error| {
        Kind::Config.error(
            format!("the files that hold tokens cannot be hidden: {error}"),
            "rename your home directory",
        )
    })?;
    env::change_own(&tokens, [(env::HIDDEN, hidden)]);
    Ok(tokens)
}

/// Returns what a run fails of when the forge has answered with this error.
pub fn failure_for(error: &Error) -> Failure {
    if error.kind == Kind::Refused { FailureKind::Auth } else { FailureKind::Forge }
        .because(error.to_string())
}
