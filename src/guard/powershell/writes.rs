//! The ways in which PowerShell writes a file: a redirection, and the cmdlets for content and
//! items.

use super::lexer::Word;
use crate::guard::action::CallEffect;
use crate::guard::shell::Interpreter;
use crate::guard::value::Value;

/// The parameters that name the file itself.
const TARGETS: [&str; 3] = ["-path", "-literalpath", "-filepath"];
const SWITCHES: [&str; 7] =
    ["-force", "-append", "-nonewline", "-noclobber", "-recurse", "-passthru", "-asbytestream"];

impl Interpreter<'_> {
    /// Notes each redirection, and returns the other words and whether the output is sent
    /// elsewhere.
    pub(super) fn without_redirections<'w>(&mut self, words: &'w [Word]) -> (Vec<&'w Word>, bool) {
        let mut others = Vec::new();
        let mut is_diverted = false;
        let mut words = words.iter();
        while let Some(word) = words.next() {
            let is_stream = |(stream, _): &(&str, &str)| {
                !word.is_quoted && stream.len() <= 1 && "*123456".contains(stream)
            };
            let Some((stream, rest)) = word.text.split_once('>').filter(is_stream) else {
                others.push(word);
                continue;
            };
            let attached = Word { text: rest.trim_start_matches('>').into(), ..*word };
            let Some(target) =
                Some(&attached).filter(|_| !attached.text.is_empty()).or_else(|| words.next())
            else {
                break;
            };
            if target.text.starts_with('&') {
                continue;
            }
            is_diverted |= matches!(stream, "" | "1" | "*");
            if !["$null", "nul"].iter().any(|nothing| target.text.eq_ignore_ascii_case(nothing)) {
                let path = self.located(&self.interpolate(target).text);
                self.actions.push(if rest.starts_with('>') {
                    CallEffect::Write(path)
                } else {
                    CallEffect::Overwrite(path)
                });
            }
        }
        (others, is_diverted)
    }

    /// Returns whether `cmdlet` is one that writes.
    pub(super) fn note_write(&mut self, cmdlet: &str, args: &[Value]) -> bool {
        let [first, destination] = targets(args).map(|path| path.map(|path| self.located(path)));
        let appends = args.iter().any(|arg| arg.text.eq_ignore_ascii_case("-append"));
        match cmdlet {
            "set-content" | "clear-content" | "clc" | "out-file" if !appends => {
                self.actions.extend(first.map(CallEffect::Overwrite));
            }
            "out-file" | "add-content" | "ac" | "new-item" | "ni" => {
                self.actions.extend(first.map(CallEffect::Write))
            }
            "copy-item" | "cpi" | "copy" => self.actions.extend(destination.map(CallEffect::Write)),
            "move-item" | "mi" | "move" => {
                self.actions.extend(destination.map(CallEffect::Write));
                first.into_iter().for_each(|path| self.remove_item(path, false));
            }
            _ => return false,
        }
        true
    }
}

/// Returns the file and its destination, each found by its parameter's name or else by its
/// position.
fn targets(args: &[Value]) -> [Option<&str>; 2] {
    let mut named = [None, None];
    let mut positional = Vec::new();
    let mut args = args.iter().map(|arg| arg.text.as_str());
    while let Some(arg) = args.next() {
        if !arg.starts_with('-') {
            positional.push(arg);
            continue;
        }
        let (name, attached) =
            arg.split_once(':').map_or((arg, None), |(name, value)| (name, Some(value)));
        let is_one_of =
            |names: &[&str]| names.iter().any(|whole| whole.starts_with(&name.to_lowercase()));
        match attached.or_else(|| if is_one_of(&SWITCHES) { None } else { args.next() }) {
            value if is_one_of(&TARGETS) => named[0] = value,
            value if is_one_of(&["-destination"]) => named[1] = value,
            _ => {}
        }
    }
    let mut positional = positional.into_iter();
    named.map(|value| value.or_else(|| positional.next()))
}
