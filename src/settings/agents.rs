//! `[harness.NAME] acp = [...]`, by which the user's settings add an agent to the table of
//! harnesses.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::HarnessSettings;
use super::options::WithOptions;
use crate::adapters::Harness;
use crate::model::ids::Name;

/// What starts an agent that speaks the Agent Client Protocol. No shell reads it.
#[derive(Clone, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct AcpCommand {
    pub program: PathBuf,
    pub args: Vec<String>,
}

impl TryFrom<Vec<String>> for AcpCommand {
    type Error = &'static str;

    fn try_from(words: Vec<String>) -> Result<Self, Self::Error> {
        match words.split_first() {
            Some((program, args)) if !program.is_empty() => {
                Ok(Self { program: program.into(), args: args.into() })
            }
            _ => Err("`acp` names no program; write it as [\"my-agent\", \"--acp\"]"),
        }
    }
}

/// A first look at the settings, which passes over all else, mistakes too.
#[derive(Deserialize)]
struct SettingsOutline {
    harness: BTreeMap<String, TableOutline>,
}

/// The same, of one `[harness.NAME]`.
#[derive(Deserialize)]
struct TableOutline {
    acp: Option<IgnoredAny>,
}

/// Registers the agents that a settings file defines. This comes before the settings are parsed,
/// since any part of them may name these agents.
pub fn add_those_in(settings: &str) {
    let outline = settings
        .contains("acp")
        .then(|| toml::from_str::<SettingsOutline>(settings).ok())
        .flatten();
    for (name, _) in
        outline.iter().flat_map(|outline| &outline.harness).filter(|(_, table)| table.acp.is_some())
    {
        if let Ok(name) = name.parse::<Name>() {
            Harness::add(&name);
        }
    }
}

/// Every `[harness.NAME]`.
pub type Tables = BTreeMap<Harness, WithOptions<HarnessSettings>>;

/// Deserializes every `[harness.NAME]`.
pub fn tables<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Tables, D::Error> {
    deserializer.deserialize_map(AllTables)
}

/// The visitor that reads every `[harness.NAME]`.
struct AllTables;

impl<'de> Visitor<'de> for AllTables {
    type Value = Tables;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table for each harness")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Tables, A::Error> {
        let mut tables = Tables::new();
        while let Some(TableName(harness)) = map.next_key()? {
            tables.insert(harness, map.next_value_seed(TableOf(harness))?);
        }
        Ok(tables)
    }
}

/// The name of such a table. Its error tells a malformed name from one that is merely no harness's.
#[derive(Deserialize)]
#[serde(try_from = "Name")]
struct TableName(Harness);

impl TryFrom<Name> for TableName {
    type Error = crate::error::Error;

    fn try_from(name: Name) -> Result<Self, Self::Error> {
        name.as_str().parse().map(Self)
    }
}

/// Reads one table, so that a key which does not fit its harness is reported with the table's line.
struct TableOf(Harness);

impl<'de> DeserializeSeed<'de> for TableOf {
    type Value = WithOptions<HarnessSettings>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        let Self(harness) = self;
        let table = Self::Value::deserialize(deserializer)?;
        match table.own.acp {
            Some(_) if harness.as_acp().is_none() => Err(D::Error::custom(format!(
                "{harness} has an adapter of its own, and takes no `acp`; give that command \
                 another name"
            ))),
            Some(_) if table.own.executable.is_some() => {
                Err(D::Error::custom("`acp` and `executable` both name a program; keep one"))
            }
            _ if !table.own.prices.is_empty() && !harness.needs_prices() => Err(D::Error::custom(
                format!("{harness} takes no `prices`; its cost is what it reports itself"),
            )),
            _ => Ok(table),
        }
    }
}
