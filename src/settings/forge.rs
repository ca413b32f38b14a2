//! `[forge."HOST"]`: which API a remote's host has, and how its pull requests are watched.

use std::time::Duration;

use serde::Deserialize;

use super::{Settings, file};
use crate::forge::Product;
use crate::forge::address::RepoAddress;

/// What is set for one host.
#[derive(Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ForgeSettings {
    /// The forge's API. With none, a branch is pushed and no pull request is opened.
    pub kind: Option<Product>,
    #[serde(deserialize_with = "file::duration")]
    pub poll: Duration,
    /// The accounts whose comments count, besides those with write access.
    pub trusted: Vec<String>,
}

impl Default for ForgeSettings {
    fn default() -> Self {
        Self { kind: None, poll: Duration::from_secs(30), trusted: Vec::new() }
    }
}

impl Settings {
    /// Returns the settings for a repository's host.
    pub fn forge_at(&self, address: &RepoAddress) -> ForgeSettings {
        let own = self.forge.iter().find(|(host, _)| host.eq_ignore_ascii_case(&address.host));
        let own = own.map(|(_, own)| own.clone()).unwrap_or_default();
        ForgeSettings {
            kind: own.kind.or((address.hostname() == "github.com").then_some(Product::Github)),
            ..own
        }
    }
}
