//! Tells whether something, such as `timeout` or `&`, keeps a command that never ends from blocking
//! the worker.

use std::time::Duration;

use brush_parser::ast::Command;

use super::args::ProgramArgs;
use super::value::UNKNOWN;

/// A time limit of this length or more counts as none, since nobody would wait for it.
const TOO_LONG: Duration = Duration::from_hours(1);
/// By default, a process goes on after these signals.
const HARMLESS_SIGNALS: [&str; 9] =
    ["0", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "CHLD", "URG", "WINCH"];

/// What ends the wait for a command, from the weakest up.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum WaitBound {
    #[default]
    None,
    /// It feeds a program that stops reading, which ends it only if it goes on writing.
    Reader,
    /// It is in the background, until somebody waits for it.
    Background,
    TimeLimit,
}

impl WaitBound {
    /// Returns the bound that `timeout` sets with these options and this duration. A duration that
    /// is not known counts as short enough.
    pub fn of_timeout(own: ProgramArgs<'_>) -> Self {
        let duration = own.texts().last().unwrap_or_default();
        let attached = own
            .options()
            .find_map(|option| option.strip_prefix("-s").filter(|signal| !signal.is_empty()));
        let signal =
            own.value_of(&["-s", "--signal"]).or(attached).unwrap_or_default().to_uppercase();
        let kills = own
            .options()
            .any(|option| option.starts_with("-k") || option.starts_with("--kill-after"));
        let ends = kills || !HARMLESS_SIGNALS.contains(&signal.trim_start_matches("SIG"));
        let is_near = duration.contains(UNKNOWN)
            || seconds(duration).is_some_and(|s| s > 0.0 && s < TOO_LONG.as_secs_f64());
        if ends && is_near { Self::TimeLimit } else { Self::None }
    }

    /// Returns the bound that a later command of a pipeline sets: `head`, or a `grep` that leaves
    /// at a match.
    pub fn of_reader(command: &Command) -> Self {
        let Command::Simple(simple) = command else { return Self::None };
        let text = simple.to_string();
        let mut words = text.split_whitespace();
        let leaves = |word: &str| match word.strip_prefix("--") {
            Some(long) => long == "quiet" || long.starts_with("max-count"),
            None => word.starts_with('-') && word.contains(['m', 'q']),
        };
        match words.next() {
            Some("head") => Self::Reader,
            Some("grep") if words.any(leaves) => Self::Reader,
            _ => Self::None,
        }
    }
}

fn seconds(duration: &str) -> Option<f64> {
    let units = [('s', 1.0), ('m', 60.0), ('h', 3600.0), ('d', 86_400.0)];
    let with_unit =
        units.iter().find_map(|(unit, factor)| Some((duration.strip_suffix(*unit)?, *factor)));
    let (number, factor) = with_unit.unwrap_or((duration, 1.0));
    Some(number.parse::<f64>().ok()? * factor)
}
