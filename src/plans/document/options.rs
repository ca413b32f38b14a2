//! Reads the keys of a plan's front matter that mean something here.

use serde::Deserialize;

use super::defaults::KEYS;
use crate::settings::front_matter::{FrontMatter, FrontMatterEntry};

/// What a plan's front matter sets.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Options {
    pub allow: NameList,
    pub context_needed: NameList,
}

impl Options {
    /// Reads the options from a plan's front matter. A mistake counts only where it would lose the
    /// allowed paths.
    pub fn of(front: Option<&FrontMatter>) -> Result<Self, String> {
        let Some(front) = front else { return Ok(Self::default()) };
        let own = |entry: &FrontMatterEntry| {
            format!("{}:{}", entry.key.to_lowercase(), after_key(&front.yaml[entry.range.clone()]))
        };
        let is_read = |entry: &&FrontMatterEntry| {
            ["allow", "context-needed"].iter().any(|key| key.eq_ignore_ascii_case(entry.key))
        };
        let own: String = front.entries.iter().filter(is_read).map(own).collect();
        let limits_paths = front.yaml.lines().any(|line| line.to_lowercase().starts_with("allow:"));
        let is_split = front.entry("allow").is_some() || !limits_paths && !own.is_empty();
        match serde_saphyr::from_str(if is_split { &own } else { front.yaml }) {
            Err(error) if limits_paths => {
                Err(format!("has front matter that cannot be read: {}", error.without_snippet()))
            }
            parsed => Ok(parsed.unwrap_or_default()),
        }
    }
}

/// Returns the other keys, such as another tool's `overview`, as they are written.
pub fn others(front: &FrontMatter, except: Option<&str>) -> String {
    let others = front.entries.iter().filter(|entry| !is_ours(entry) && Some(entry.key) != except);
    others.map(|entry| &front.yaml[entry.range.clone()]).collect()
}

/// Returns whether a key is one that we read.
pub fn is_ours(entry: &FrontMatterEntry) -> bool {
    KEYS.iter().any(|key| key.eq_ignore_ascii_case(entry.key))
}

fn after_key(entry: &str) -> &str {
    entry.split_once(':').map_or("", |(_, value)| value)
}

/// A list, or one text with commas.
#[derive(Default, Deserialize)]
#[serde(untagged, expecting = "a list")]
pub enum NameList {
    #[default]
    Absent,
    Listed(Vec<String>),
    Written(String),
}

impl NameList {
    /// Returns the names.
    pub fn into_list(self) -> Vec<String> {
        match self {
            Self::Absent => Vec::new(),
            Self::Listed(names) => names,
            Self::Written(text) => names_in(&text),
        }
    }
}

/// Splits a text into names at its commas.
pub fn names_in(text: &str) -> Vec<String> {
    text.split(',')
        .map(|name| name.trim_matches([' ', '`', '[', ']']).into())
        .filter(|name: &String| !name.is_empty())
        .collect()
}
