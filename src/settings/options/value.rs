//! The types that an option can have.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::adapters::Harness;
use crate::error::{Kind, Result};
use crate::model::options::{Access, Backend, Choice, Layout, OnLimit};
use crate::model::schema::Schema;
use crate::settings::file;

/// What a front end needs to know of an option's type.
#[derive(Clone, Copy)]
pub enum Shape {
    Switch,
    Text,
    Path,
    List,
    Count,
    Amount,
    Duration,
    OneOf(&'static [Choice]),
}

/// The type of an option.
pub trait OptionValue {
    const SHAPE: Shape;

    /// Combines this value with that of a weaker source.
    fn or_default(self, default: Self) -> Self;
}

/// A duration, written as `90s` or `1h 30m`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimeSpan(#[serde(with = "humantime_serde")] pub Duration);

/// A list to which every source adds, the weakest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Accumulating(pub Vec<String>);

/// A name that may differ from harness to harness.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "this is neither a name nor a name for each harness; write `NAME` or `{claude: \
                 NAME}`"
)]
pub enum PerHarness {
    Same(String),
    Each(BTreeMap<Harness, String>),
}

impl PerHarness {
    /// Returns the name for this harness, if there is one.
    pub fn of(&self, harness: Harness) -> Option<String> {
        match self {
            Self::Same(value) => Some(value.clone()),
            Self::Each(values) => values.get(&harness).cloned(),
        }
    }
}

/// A JSON Schema as it is given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "this is neither a schema nor a file's name; give a JSON Schema, or the path of one"
)]
pub enum SchemaSource {
    /// A file's name, or the schema as JSON text.
    Text(String),
    Written(Map<String, Value>),
}

impl SchemaSource {
    /// Reads and compiles the schema. A file's name is relative to `dir`.
    pub fn load(&self, dir: &Path) -> Result<Schema> {
        let (name, json) = match self {
            Self::Written(schema) => ("the schema".into(), Ok(Value::Object(schema.clone()))),
            Self::Text(text) if text.trim_start().starts_with('{') => {
                ("the schema".into(), serde_json::from_str(text))
            }
            Self::Text(name) => {
                (name.clone(), serde_json::from_str(&file::read_required(&dir.join(name))?))
            }
        };
        let json = json.map_err(|error| {
            Kind::Config
                .error(format!("{name} is not JSON: {error}"), "correct the JSON at that position")
        })?;
        Schema::new(json).map_err(|why| {
            Kind::Config.error(
                format!("{name} is not a usable JSON Schema: {why}"),
                "correct the schema; a `$ref` cannot point to another file or a URL",
            )
        })
    }
}

impl From<Schema> for SchemaSource {
    fn from(schema: Schema) -> Self {
        match serde_json::json!(schema) {
            Value::Object(written) => Self::Written(written),
            true_or_false => {
                Self::Written(Map::from_iter([("allOf".into(), vec![true_or_false].into())]))
            }
        }
    }
}

macro_rules! single_values {
    ($($type:ty => $shape:expr,)+) => {$(
        impl OptionValue for Option<$type> {
            const SHAPE: Shape = $shape;

            fn or_default(self, default: Self) -> Self {
                self.or(default)
            }
        }
    )+};
}

single_values! {
    String => Shape::Text,
    PathBuf => Shape::Path,
    u32 => Shape::Count,
    f64 => Shape::Amount,
    TimeSpan => Shape::Duration,
    Access => Shape::OneOf(Access::CHOICES),
    Backend => Shape::OneOf(Backend::CHOICES),
    OnLimit => Shape::OneOf(OnLimit::CHOICES),
    SchemaSource => Shape::Path,
    Layout => Shape::OneOf(Layout::CHOICES),
}

impl OptionValue for Option<PerHarness> {
    const SHAPE: Shape = Shape::Text;

    fn or_default(self, default: Self) -> Self {
        match (self, default) {
            (Some(own @ PerHarness::Each(_)), Some(default)) => {
                let either =
                    |harness| Some((harness, own.of(harness).or_else(|| default.of(harness))?));
                Some(PerHarness::Each(Harness::with_agents().filter_map(either).collect()))
            }
            (own, default) => own.or(default),
        }
    }
}

impl OptionValue for bool {
    const SHAPE: Shape = Shape::Switch;

    fn or_default(self, default: Self) -> Self {
        self || default
    }
}

impl OptionValue for Vec<String> {
    const SHAPE: Shape = Shape::List;

    fn or_default(self, default: Self) -> Self {
        if self.is_empty() { default } else { self }
    }
}

impl OptionValue for Accumulating {
    const SHAPE: Shape = Shape::List;

    fn or_default(self, default: Self) -> Self {
        Self([default.0, self.0].concat())
    }
}
