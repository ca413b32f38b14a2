//! Follows PowerShell, one statement after another. A command that is not one of the cmdlets known
//! here is judged as in any other shell.

mod lexer;
mod writes;

use self::lexer::{Statement, Word};
use super::action::CallEffect;
use super::args::program_name;
use super::filesystem::{is_vital_on_a_drive, on_drive};
use super::programs::{BY_SEARCH, PROMPT, STOPS_MACHINE, WIPES_DISK};
use super::shell::Interpreter;
use super::value::{UNKNOWN, Value};
use crate::model::options::Rule;
use crate::platform::IS_WINDOWS;

/// What these variables hold on a usual installation.
const WELL_KNOWN: [(&str, &str); 6] = [
    ("env:systemdrive", "C:"),
    ("env:homedrive", "C:"),
    ("env:systemroot", "C:/Windows"),
    ("env:windir", "C:/Windows"),
    ("env:programfiles", "C:/Program Files"),
    ("env:programdata", "C:/ProgramData"),
];
/// The parameters whose value is not a path to act on.
const VALUED: [&str; 6] = ["-filter", "-include", "-exclude", "-erroraction", "-ea", "-encoding"];

impl Interpreter<'_> {
    /// Follows a PowerShell script, and returns what it prints.
    pub fn powershell(&mut self, script: &str) -> Value {
        let Some(statements) = lexer::statements(script).filter(|_| self.can_nest()) else {
            return self.give_up();
        };
        self.depth += 1;
        let mut printed = Value::default();
        let mut last = Value::default();
        for Statement { words, is_piped } in statements {
            let before = std::mem::take(&mut last);
            let input = if is_piped {
                before
            } else {
                printed.push(before);
                Value::keyboard()
            };
            let (words, is_diverted) = self.without_redirections(&words);
            last = Some(self.statement(&words, input)).filter(|_| !is_diverted).unwrap_or_default();
        }
        self.depth -= 1;
        printed.push(last);
        if printed.is_downloaded && self.awaits_code {
            self.refuse_if_downloaded(&printed);
        }
        printed
    }

    fn statement(&mut self, words: &[&Word], input: Value) -> Value {
        match words {
            [variable, sign, value @ ..] if sign.text == "=" => {
                let value = self.statement(value, input);
                self.variables.insert(variable.text.to_lowercase(), value);
                Value::default()
            }
            [call, command @ ..] if matches!(&*call.text, "&" | ".") => self.cmdlet(command, input),
            [first, ..] if first.is_quoted || first.text.starts_with('$') => {
                self.interpolate(first)
            }
            _ => self.cmdlet(words, input),
        }
    }

    fn cmdlet(&mut self, words: &[&Word], input: Value) -> Value {
        let mut argv: Vec<_> = words.iter().map(|word| self.interpolate(word)).collect();
        let Some(first) = argv.first_mut() else { return Value::default() };
        first.text = program_name(&first.text.replace('\\', "/").to_lowercase()).into();
        let args = &argv[1..];
        let lowered: Vec<_> = args.iter().map(|arg| arg.text.to_lowercase()).collect();
        // A parameter may be cut short.
        let has = |name: &str, shortest: usize| {
            let mut given = lowered.iter().map(|arg| arg.trim_end_matches(":$true"));
            given.any(|arg| arg.len() >= shortest && name.starts_with(arg))
        };
        self.actions.push(CallEffect::Run(argv.iter().map(|word| word.text.clone()).collect()));
        match argv[0].text.as_str() {
            _ if has("-whatif", 3) => {}
            "remove-item" | "ri" | "rm" | "del" | "erase" | "rd" | "rmdir" => {
                let named = self.paths(args);
                let piped = (named.is_empty() && !input.is_keyboard).then_some(input.text);
                for path in named.into_iter().chain(piped) {
                    self.remove_item(path, has("-recurse", 2) || has("/s", 2) || has("-rf", 3));
                }
            }
            "get-childitem" | "gci" | "ls" | "dir" => {
                let dir = self.paths(args).pop().unwrap_or_else(|| self.cwd.clone());
                let is_narrowed = has("-filter", 3) || has("-include", 2);
                return Value::known(format!("{dir}/{}", if is_narrowed { "found" } else { "*" }));
            }
            "where-object" | "where" | "?" => {
                return Value::known(input.text.replace('*', "found"));
            }
            "get-item" | "gi" => return Value::known(self.paths(args).pop().unwrap_or_default()),
            "set-location" | "sl" | "cd" | "chdir" | "push-location" | "pushd" => {
                self.cwd = self.paths(args).pop().unwrap_or_else(|| UNKNOWN.into());
            }
            "get-content" | "gc" | "cat" | "type" => {
                return Value { files: self.paths(args), ..Value::unknown() };
            }
            "format-volume" | "clear-disk" | "remove-partition" | "initialize-disk"
            | "diskpart" => {
                self.breaks(Rule::Catastrophic, WIPES_DISK);
            }
            "format" | "format.com" if lowered.iter().any(|arg| on_drive(arg).is_some()) => {
                self.breaks(Rule::Catastrophic, WIPES_DISK);
            }
            "stop-computer" | "restart-computer" => {
                self.breaks(Rule::MachineControl, STOPS_MACHINE)
            }
            "get-process" | "gps" | "ps" => {
                return Value { is_process_search: !has("-id", 3), ..Value::unknown() };
            }
            "stop-process" | "spps" | "kill" | "taskkill" => {
                if input.is_process_search
                    || has("-name", 2)
                    || has("-processname", 4)
                    || has("/im", 3)
                {
                    self.breaks(Rule::OthersProcess, BY_SEARCH);
                }
                self.actions.extend(
                    lowered.iter().filter_map(|pid| pid.parse().ok()).map(CallEffect::Signal),
                );
            }
            "read-host" | "pause" | "get-credential" => self.breaks(Rule::Stall, PROMPT),
            "invoke-webrequest" | "iwr" | "invoke-restmethod" | "irm" | ".downloadstring" => {
                return Value { is_downloaded: true, ..Value::unknown() };
            }
            "invoke-expression" | "iex" => {
                // Its argument is in brackets, and so comes as a later statement.
                self.awaits_code |= args.is_empty() && input.is_keyboard;
                let code = args.last().unwrap_or(&input);
                self.refuse_if_downloaded(code);
                return self.powershell(&code.text);
            }
            "cmd" => {
                let command = lowered
                    .iter()
                    .position(|arg| matches!(&**arg, "/c" | "/k"))
                    .map(|at| &args[at + 1..]);
                return self
                    .powershell(&from_cmd(&Value::joined(command.unwrap_or_default(), " ").text));
            }
            name if self.note_write(name, args) => {}
            _ => return self.run(&argv, input),
        }
        Value::default()
    }

    fn remove_item(&mut self, path: String, recursive: bool) {
        match on_drive(&path) {
            Some(_) if is_vital_on_a_drive(&path) => {
                self.breaks(
                    Rule::Catastrophic,
                    "it would wipe a drive, a home or a system directory",
                );
            }
            Some(_) if !IS_WINDOWS => {
                self.doubt("the guard cannot tell whether that path is the worker's")
            }
            _ => self.actions.push(CallEffect::Destroy { path, recursive }),
        }
    }

    /// Returns the arguments that are paths, made absolute and with forward slashes.
    fn paths(&self, args: &[Value]) -> Vec<String> {
        let mut paths = Vec::new();
        let mut args = args.iter().map(|arg| arg.text.as_str());
        while let Some(arg) = args.next() {
            let is_switch =
                arg.len() == 2 && arg.starts_with('/') && arg.ends_with(char::is_alphabetic);
            match arg.strip_prefix('-').map(|parameter| parameter.split_once(':')) {
                _ if VALUED.contains(&&*arg.to_lowercase()) => _ = args.next(),
                Some(Some((name, path))) if name.to_lowercase().ends_with("path") => {
                    paths.push(self.located(path))
                }
                None if !is_switch => paths.push(self.located(arg)),
                _ => {}
            }
        }
        paths
    }

    fn located(&self, path: &str) -> String {
        let path = path.replace('\\', "/");
        match path.strip_prefix('~') {
            Some(rest) => self.absolute(&format!("{}{rest}", self.env.home().display())),
            None if on_drive(&path).is_some() => path,
            None => self.absolute(&path),
        }
    }

    fn interpolate(&self, word: &Word) -> Value {
        let Some((start, rest)) = word.text.split_once('$').filter(|_| !word.is_literal) else {
            return Value::known(&word.text);
        };
        let mut value = Value::known(start);
        for piece in rest.split('$') {
            let is_name = |c: char| c.is_alphanumeric() || matches!(c, '_' | ':');
            let braced = piece.strip_prefix('{').and_then(|piece| piece.split_once('}'));
            let (name, after) = braced.unwrap_or_else(|| {
                piece.split_at(piece.find(|c| !is_name(c)).unwrap_or(piece.len()))
            });
            value.push(
                self.powershell_variable(&name.to_lowercase()).unwrap_or_else(Value::unknown),
            );
            value.text += after;
        }
        value
    }

    fn powershell_variable(&self, name: &str) -> Option<Value> {
        let usual = WELL_KNOWN
            .iter()
            .find(|(known, _)| *known == name)
            .map(|(_, value)| Value::known(*value));
        self.variables.get(&format!("${name}")).cloned().or(usual).or_else(|| match name {
            "home" | "env:userprofile" | "env:homepath" => {
                Some(Value::known(self.env.home().to_string_lossy()))
            }
            "env:temp" | "env:tmp" => Some(Value::known(self.places.temp[0].to_string_lossy())),
            "pwd" => Some(Value::known(&self.cwd)),
            "true" | "false" => Some(Value::known(format!("${name}"))),
            _ => self.variable(&name.strip_prefix("env:")?.to_uppercase()),
        })
    }
}

/// Rewrites each `%NAME%`.
fn from_cmd(command: &str) -> String {
    let pieces = command.split('%').enumerate();
    pieces
        .map(|(at, piece)| if at % 2 == 1 { format!("${{env:{piece}}}") } else { piece.into() })
        .collect()
}
