//! The commands that a contract forbids.

use std::fmt::{self, Display};

use super::args::program_name;
use crate::error::{Kind, Result};

/// A program with leading arguments, such as `git push`.
pub struct CommandPattern {
    written: String,
    program: String,
    /// The subcommands, which must be the command's first operands, in this order.
    verbs: Vec<String>,
    /// The options, which may stand anywhere.
    options: Vec<String>,
}

impl CommandPattern {
    /// Parses a contract's forbidden commands.
    pub fn parse_all(patterns: &[String]) -> Result<Vec<Self>> {
        patterns.iter().map(|pattern| Self::parse(pattern)).collect()
    }

    fn parse(written: &str) -> Result<Self> {
        let bad = |why: &str| {
            let remedy = "write a program and its leading arguments, like 'git push'";
            Kind::Usage
                .error(format!("{written:?} is not a command that can be forbidden: {why}"), remedy)
        };
        if written.contains(['*', '?', '|', '&', ';', '<', '>', '$', '`', '\n']) {
            return Err(bad("wildcards and shell syntax match nothing here"));
        }
        let mut words =
            shlex::split(written).ok_or_else(|| bad("a quote is not closed"))?.into_iter();
        let first = words.next().unwrap_or_default();
        let program = program_name(&first);
        if program.is_empty() || program.starts_with('-') || program.contains('=') {
            return Err(bad("it names no program"));
        }
        let (options, verbs) = words.partition(|word| word.starts_with('-'));
        Ok(Self { written: written.trim().into(), program: program.into(), verbs, options })
    }

    /// Returns whether a command line matches the pattern.
    pub(super) fn matches(&self, argv: &[String]) -> bool {
        let Some((program, args)) = argv.split_first() else { return false };
        program_name(program) == self.program
            && self.leads(args)
            && self.options.iter().all(|option| has_option(args, option))
    }

    /// Returns whether the pattern's subcommands are the first operands. Which options take a value
    /// is not known, so the word after any option may be passed over.
    fn leads(&self, args: &[String]) -> bool {
        let mut verbs = self.verbs.iter().peekable();
        let mut may_be_value = false;
        for arg in args {
            let is_option = arg.starts_with(['-', '+']);
            if verbs.next_if(|verb| *verb == arg).is_none() && !is_option && !may_be_value {
                break;
            }
            may_be_value = arg.starts_with('-') && !arg.contains('=');
        }
        verbs.peek().is_none()
    }
}

/// Returns whether `args` have an option. `-rf` is also found in `-fr` and in `-r -f`.
fn has_option(args: &[String], option: &str) -> bool {
    let is_short = |word: &str| word.starts_with('-') && !word.starts_with("--");
    let has_letter = |letter| args.iter().any(|arg| is_short(arg) && arg.contains(letter));
    args.iter()
        .any(|arg| arg == option || arg.split_once('=').is_some_and(|(name, _)| name == option))
        || is_short(option) && option.chars().all(has_letter)
}

impl Display for CommandPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}
