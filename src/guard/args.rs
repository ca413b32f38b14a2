//! Reads a program's arguments in the way that most programs do.

use super::value::Value;

/// A program's arguments.
#[derive(Clone, Copy)]
pub struct ProgramArgs<'a>(pub &'a [Value]);

impl<'a> ProgramArgs<'a> {
    /// Returns each argument's text.
    pub fn texts(self) -> impl Iterator<Item = &'a str> {
        self.0.iter().map(|arg| arg.text.as_str())
    }

    /// Returns the arguments that start with `-`, up to any `--`.
    pub fn options(self) -> impl Iterator<Item = &'a str> {
        self.texts().take_while(|arg| *arg != "--").filter(|arg| arg.starts_with('-'))
    }

    /// Returns whether one of these options is given, with or without an `=VALUE`.
    pub fn has(self, options: &[&str]) -> bool {
        self.options().any(|option| {
            options.contains(&option.split_once('=').map_or(option, |(name, _)| name))
        })
    }

    /// Returns whether one of these letters is given as a short option, alone or in a group.
    pub fn has_short(self, letters: &[char]) -> bool {
        self.options().any(|option| !option.starts_with("--") && option.contains(letters))
    }

    /// Returns whether an option is given in its short or its long form.
    pub fn has_either(self, letter: char, long: &str) -> bool {
        self.has_short(&[letter]) || self.has(&[long])
    }

    /// Returns whether `--help` or `--version` is given.
    pub fn asks_for_help(self) -> bool {
        self.has(&["--help", "--version"])
    }

    /// Returns what follows one of these options, as the next argument or after `=`.
    pub fn value_of(self, options: &[&str]) -> Option<&'a str> {
        let next = self
            .0
            .windows(2)
            .find(|pair| options.contains(&&*pair[0].text))
            .map(|pair| pair[1].text.as_str());
        let mut attached = self.options().filter_map(|option| option.split_once('='));
        next.or_else(|| attached.find(|(name, _)| options.contains(name)).map(|(_, value)| value))
    }

    /// Returns whether `option` is given this value.
    pub fn is_set(self, option: &str, value: &str) -> bool {
        self.options().any(|own| own.strip_prefix(option) == Some(value))
            || self.value_of(&[option]) == Some(value)
    }

    /// Returns the arguments that are not options. `valued` are the options that take the next
    /// argument.
    pub fn operands(self, valued: &[&str]) -> Vec<&'a Value> {
        let mut operands = Vec::new();
        let mut args = self.0.iter();
        while let Some(arg) = args.next() {
            match arg.text.as_str() {
                "--" => operands.extend(args.by_ref()),
                option if valued.contains(&option) => _ = args.next(),
                option if option.starts_with('-') && option != "-" => {}
                _ => operands.push(arg),
            }
        }
        operands
    }

    /// Returns the operands as text, for matching a program's subcommands.
    pub fn words(self, valued: &[&str]) -> Vec<&'a str> {
        self.operands(valued).into_iter().map(|operand| operand.text.as_str()).collect()
    }

    /// Splits off the leading options, which belong to the program and not to the verb or the
    /// command that follows.
    pub fn split_at_operand(self, valued: &[&str]) -> (Self, &'a [Value]) {
        let mut start = 0;
        while let Some(option) = self.0.get(start).filter(|arg| arg.text.starts_with('-')) {
            start += if valued.contains(&&*option.text) { 2 } else { 1 };
        }
        let (own, rest) = self.0.split_at(start.min(self.0.len()));
        (Self(own), rest)
    }
}

/// Returns the name of the program that `word` runs, without its folder or `.exe`.
pub fn program_name(word: &str) -> &str {
    let name = word.rsplit(['/', '\\']).next().unwrap_or_default();
    name.strip_suffix(".exe").unwrap_or(name)
}
