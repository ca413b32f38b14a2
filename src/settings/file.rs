//! Reads the files that people write, and says where and why one is wrong.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use serde::de::{DeserializeOwned, Error as _};
use serde::{Deserialize, Deserializer};

use crate::error::{Error, Kind, Result, nearest};
use crate::store::files;

const MAX_BYTES: u64 = 1_000_000;

/// Reads a text file, or returns `None` if there is none. A byte order mark and CRLF make no
/// difference.
pub fn read(path: &Path) -> Result<Option<String>> {
    Ok(read_exactly(path)?.map(|text| plain(&text)))
}

/// Takes the byte order mark out of a file's text, and makes its line ends `\n`.
pub fn plain(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}

/// Reads a text file exactly as it was saved. No more than the limit is read, since the path may
/// name an endless device.
pub fn read_exactly(path: &Path) -> Result<Option<String>> {
    let unreadable = |error: &dyn Display| {
        Kind::Config.error(
            format!("cannot read {}: {error}", path.display()),
            "it must be a readable file in UTF-8",
        )
    };
    let Some(file) = files::if_present(File::open(path)).map_err(|error| unreadable(&error))?
    else {
        return Ok(None);
    };
    let mut bytes = Vec::new();
    file.take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(|error| unreadable(&error))?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(Kind::Config.error(
            format!("{} is over 1 MB", path.display()),
            "check the path, or make it smaller",
        ));
    }
    String::from_utf8(bytes).map(Some).map_err(|error| unreadable(&error))
}

/// Reads a text file that must exist.
pub fn read_required(path: &Path) -> Result<String> {
    read(path)?.ok_or_else(|| {
        Kind::NotFound.error(format!("there is no file {}", path.display()), "check the path")
    })
}

/// Parses TOML. An error names the file and the line.
pub fn parse_toml<T: DeserializeOwned>(text: &str, path: &Path) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        mistake(path, before.matches('\n').count() + 1, error.message())
    })
}

/// Turns serde's "unknown field `x`, expected one of `a`, `b`" into a cause and a remedy.
pub fn mistake(path: &Path, line: usize, message: &str) -> Error {
    let (cause, hint) = explain(message);
    Kind::Config.error(
        format!("{}:{line}: {cause}", path.display()),
        hint.unwrap_or_else(|| "correct that line".into()),
    )
}

/// Splits a parser's message into its cause and a remedy, if one can be made of it.
pub fn explain(message: &str) -> (&str, Option<String>) {
    let message = message.trim();
    if let Some((cause, remedy)) = message.split_once("; ") {
        return (cause, Some(remedy.into()));
    }
    let Some((cause, expected)) =
        message.split_once(", expected ").filter(|_| message.starts_with("unknown"))
    else {
        return (message, None);
    };
    let names = expected
        .trim_start_matches("one of ")
        .split([',', ' ', '`'])
        .filter(|name| !matches!(*name, "" | "or"));
    let hint = match nearest(cause.split('`').nth(1).unwrap_or_default(), names) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("use {expected}"),
    };
    (cause, Some(hint))
}

/// Words the error for an unknown key as serde does, so that [`explain`] understands it.
pub fn unknown_key<'a>(key: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().map(|name| format!("`{name}`")).collect();
    let expected =
        if known.len() > 2 { format!("one of {}", known.join(", ")) } else { known.join(" or ") };
    format!("unknown field `{key}`, expected {expected}")
}

/// Deserializes a duration such as `90s`, which must be [`usable`].
pub fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
    usable(humantime_serde::deserialize(deserializer)?)
}

/// Refuses a duration under a millisecond or over a year.
pub fn usable<E: serde::de::Error>(duration: Duration) -> Result<Duration, E> {
    if (Duration::from_millis(1)..=Duration::from_hours(24 * 365)).contains(&duration) {
        Ok(duration)
    } else {
        Err(E::custom("this time is out of range; it must be more than 0 and at most a year"))
    }
}

/// Deserializes an amount of money, which must be above 0.
pub fn amount<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let amount = f64::deserialize(deserializer)?;
    if amount > 0.0 {
        Ok(Some(amount))
    } else {
        Err(D::Error::custom("this amount is not above 0; leave it out for no limit"))
    }
}

/// A name that may hold wildcards.
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub globset::Glob);

impl TryFrom<String> for Pattern {
    type Error = globset::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        globset::Glob::new(&text).map(Self)
    }
}
