//! Builtins, and programs that run other programs.

use super::action::CallEffect;
use super::args::{ProgramArgs, program_name};
use super::bounds::WaitBound;
use super::shell::{Interpreter, WaitLimits};
use super::value::{UNKNOWN, Value};
use crate::model::options::Rule;

/// The programs that run another, each with its options that take a value, and how many operands
/// come before the command.
const WRAPPERS: [(&str, &[&str], usize); 29] = [
    ("npx", &["-p", "--package"], 0),
    ("bunx", &["-p", "--package"], 0),
    ("gtimeout", &["-s", "-k", "--signal", "--kill-after"], 1),
    ("sudo", &["-u", "-g", "-h", "-p", "-C", "-D", "-R", "-T", "-U", "--user", "--group"], 0),
    ("doas", &["-u", "-C"], 0),
    ("env", &["-u", "-C", "--unset", "--chdir"], 0),
    ("command", &[], 0),
    ("builtin", &[], 0),
    ("exec", &["-a"], 0),
    ("nohup", &[], 0),
    ("setsid", &[], 0),
    ("unbuffer", &[], 0),
    ("chronic", &[], 0),
    ("winpty", &[], 0),
    ("cross-env", &[], 0),
    ("dotenv", &["-e", "-f", "-v"], 0),
    ("xvfb-run", &["-n", "-s", "-f", "-e"], 0),
    ("strace", &["-o", "-e", "-s"], 0),
    ("taskset", &[], 1),
    ("chrt", &[], 1),
    ("busybox", &[], 0),
    ("caffeinate", &["-t", "-w"], 0),
    ("time", &["-f", "-o"], 0),
    ("nice", &["-n"], 0),
    ("ionice", &["-c", "-n"], 0),
    ("stdbuf", &["-i", "-o", "-e"], 0),
    ("timeout", &["-s", "-k", "--signal", "--kill-after"], 1),
    ("flock", &["-w", "-E"], 1),
    ("xargs", &["-I", "-n", "-P", "-L", "-d", "-s", "-E", "-a"], 0),
];
/// The programs that run the command which follows their subcommand.
const RUNNERS: [(&str, &str); 15] = [
    ("doppler", "run"),
    ("op", "run"),
    ("npm", "exec"),
    ("pnpm", "exec"),
    ("pnpm", "dlx"),
    ("yarn", "dlx"),
    ("yarn", "exec"),
    ("conda", "run"),
    ("micromamba", "run"),
    ("pdm", "run"),
    ("hatch", "run"),
    ("bundle", "exec"),
    ("uv", "run"),
    ("poetry", "run"),
    ("pipenv", "run"),
];
const SHELLS: [&str; 8] = ["sh", "bash", "zsh", "dash", "ksh", "ash", "fish", "su"];
const DELETING_CALLS: [&str; 9] = [
    "rmtree",
    "rmSync",
    "rm_rf",
    "os.remove",
    "unlink",
    "system(",
    "subprocess",
    "child_process",
    "exec(",
];
const WRITING_CALLS: [&str; 6] =
    ["write_text(", "write_bytes(", "writeFile", "appendFile", "'w')", "\"w\")"];
const INTERPRETERS: [&str; 7] = ["python", "python2", "python3", "node", "perl", "ruby", "php"];

/// Returns the script that a wrapper takes as the value of an option.
fn script_given(name: &str, args: &[Value]) -> Option<Value> {
    let is_option = |arg: &Value| match name {
        "script" => {
            arg.text == "--command"
                || !arg.text.starts_with("--")
                    && arg.text.starts_with('-')
                    && arg.text.ends_with('c')
        }
        "flock" => arg.text == "-c" || arg.text == "--command",
        "nix-shell" => arg.text == "--run",
        "env" => arg.text == "-S",
        _ => false,
    };
    // Past these, the options of `flock` and `env` may be those of their command.
    let own = match name {
        "flock" => args.iter().position(|arg| !arg.text.starts_with('-'))? + 2,
        "env" => 1,
        _ => args.len(),
    };
    args.get(args.iter().take(own).position(is_option)? + 1).cloned()
}

/// Returns the command that a manager of environments takes after a mark.
fn command_given<'a>(name: &str, args: &'a [Value]) -> Option<&'a [Value]> {
    let marks: &[&str] = match name {
        "nix" => &["-c", "--command"],
        "mise" | "devbox" => &["--"],
        _ => return None,
    };
    Some(&args[args.iter().position(|arg| marks.contains(&&*arg.text))? + 1..])
}

impl Interpreter<'_> {
    /// Follows one simple command, and returns what it prints.
    pub fn run(&mut self, argv: &[Value], stdin: Value) -> Value {
        let Some((program, rest)) = argv.split_first() else { return Value::default() };
        self.refuse_if_downloaded(program);
        let name = program_name(&program.text);
        let args = ProgramArgs(rest);
        self.actions.push(CallEffect::Run(argv.iter().map(|word| word.text.clone()).collect()));
        self.note_stall(name, args, &stdin);
        if name.contains(UNKNOWN) {
            self.doubt("what it would run is only known at run time");
        }
        if matches!(name, "sudo" | "doas" | "su") {
            self.doubt("it would run with another user's rights");
        }
        if rest.first().is_some_and(|verb| RUNNERS.contains(&(name, &verb.text))) {
            return self.wrapped(
                name,
                &rest[1..],
                &["--with", "--python", "--package", "-n", "--name"],
                0,
                stdin,
            );
        }
        if let Some(code) = script_given(name, rest) {
            return self.in_subshell(|shell| shell.code(&code, &stdin));
        }
        if let Some(command) = command_given(name, rest) {
            return self.run(command, stdin);
        }
        if let Some((_, valued, leading)) = WRAPPERS.iter().find(|(wrapper, ..)| *wrapper == name) {
            return self.wrapped(name, rest, valued, *leading, stdin);
        }
        self.note_tool_writes(name, args);
        let operands = args.operands(&[]);
        match name {
            "cd" | "pushd" => {
                let target = operands
                    .first()
                    .copied()
                    .cloned()
                    .or_else(|| self.variable("HOME"))
                    .filter(|dir| dir.text != "-");
                self.cwd = self.absolute(&target.unwrap_or_else(Value::unknown).text);
            }
            "popd" => self.cwd = self.absolute(&self.places.cwd.to_string_lossy()),
            "read" => self
                .variables
                .extend(operands.iter().map(|name| (name.text.clone(), stdin.clone()))),
            "eval" => return self.code(&Value::joined(rest, " "), &stdin),
            "trap" => self.traps.extend(operands.first().copied().cloned()),
            "shift" => {
                let count = operands.first().and_then(|count| count.text.parse().ok()).unwrap_or(1);
                let parameters = self.replace_parameters(&[]);
                self.replace_parameters(parameters.get(count..).unwrap_or_default());
            }
            "source" | "." => {
                let from_stdin = operands.first().is_some_and(|file| file.text == "/dev/stdin");
                self.refuse_if_downloaded(if from_stdin {
                    &stdin
                } else {
                    operands.first().unwrap_or(&&stdin)
                });
            }
            _ if SHELLS.contains(&name) => {
                return self.in_subshell(|shell| shell.inner_shell(rest, stdin));
            }
            "pwsh" | "powershell" => {
                return self.in_subshell(|shell| shell.inner_powershell(rest, stdin));
            }
            "python" | "python3" if rest.first().is_some_and(|flag| flag.text == "-m") => {
                return self.run(&rest[1..], stdin);
            }
            _ if INTERPRETERS.contains(&name) => {
                let may_delete =
                    |code: &Value| DELETING_CALLS.iter().any(|call| code.text.contains(call));
                if rest.iter().chain([&stdin]).any(may_delete) {
                    self.doubt(
                        "its code deletes files or runs commands, in a language that the guard \
                         does not read",
                    );
                }
                let may_write =
                    |code: &Value| WRITING_CALLS.iter().any(|call| code.text.contains(call));
                if rest.iter().chain([&stdin]).any(may_write) {
                    self.actions.push(CallEffect::WriteIn(self.cwd.clone()));
                }
                let is_given_code = args.has_short(&['c', 'e', 'm', 'p', 'n', 'r']);
                match operands.first() {
                    Some(code) if code.text != "-" && code.text != "/dev/stdin" => {
                        self.refuse_if_downloaded(code)
                    }
                    _ if is_given_code => {}
                    _ => self.refuse_if_downloaded(&stdin),
                }
                return Value::unknown();
            }
            _ => return self.program(name, args, stdin),
        }
        Value::default()
    }

    fn wrapped(
        &mut self,
        name: &str,
        args: &[Value],
        valued: &[&str],
        leading: usize,
        stdin: Value,
    ) -> Value {
        let mut start = 0;
        while let Some(arg) =
            args.get(start).filter(|arg| arg.text.starts_with('-') || arg.text.contains('='))
        {
            start += if valued.contains(&&*arg.text) { 2 } else { 1 };
        }
        let (own, inner) = args.split_at((start + leading).min(args.len()));
        let own = ProgramArgs(own);
        let mut inner = inner.to_vec();
        for (variable, value) in
            own.texts().filter(|_| name == "env").filter_map(|word| word.split_once('='))
        {
            self.variables.insert(variable.into(), Value::known(value));
        }
        match name {
            "timeout" | "gtimeout" => {
                let wait_limits =
                    WaitLimits { bound: WaitBound::of_timeout(own), is_captured: false };
                return self.with_wait_limits(wait_limits, |shell| shell.run(&inner, stdin));
            }
            "command" if own.has_short(&['v', 'V']) => return Value::unknown(),
            "sudo" if inner.is_empty() && own.has_short(&['s', 'i']) => {
                inner.push(Value::known("sh"))
            }
            "xargs" if inner.is_empty() => return stdin,
            "xargs" => {
                let attached = own
                    .0
                    .iter()
                    .find_map(|arg| arg.text.strip_prefix("-I").filter(|mark| !mark.is_empty()));
                match own.value_of(&["-I"]).or(attached) {
                    Some(mark) => {
                        for arg in inner.iter_mut().filter(|arg| arg.text.contains(mark)) {
                            arg.text = arg.text.replace(mark, stdin.text.trim_end());
                            arg.is_process_search |= stdin.is_process_search;
                        }
                    }
                    None => inner.extend(stdin.words()),
                }
                return self.run(&inner, Value::unknown());
            }
            _ => {}
        }
        match own.value_of(&["-C", "--chdir"]).filter(|_| name == "env") {
            Some(dir) => self.in_subshell(|shell| {
                shell.cwd = shell.absolute(dir);
                shell.run(&inner, stdin)
            }),
            None => self.run(&inner, stdin),
        }
    }

    fn inner_shell(&mut self, args: &[Value], stdin: Value) -> Value {
        let is_short = |arg: &Value, letter| {
            arg.text.starts_with('-') && !arg.text.starts_with("--") && arg.text.contains(letter)
        };
        if let Some([_, code, parameters @ ..]) =
            args.iter().position(|arg| is_short(arg, 'c')).map(|at| &args[at..])
        {
            if let Some((name, parameters)) = parameters.split_first() {
                self.variables.insert("0".into(), name.clone());
                self.replace_parameters(parameters);
            }
            return self.code(code, &stdin);
        }
        match ProgramArgs(args).operands(&["-o", "-O", "-euo", "-eo"]).first() {
            Some(file)
                if file.text != "-"
                    && file.text != "/dev/stdin"
                    && !args.iter().any(|arg| is_short(arg, 's')) =>
            {
                self.refuse_if_downloaded(file);
                Value::unknown()
            }
            _ => self.code(&stdin, &Value::unknown()),
        }
    }

    fn inner_powershell(&mut self, args: &[Value], stdin: Value) -> Value {
        let is_command =
            |arg: &Value| arg.text.len() > 1 && "-command".starts_with(&arg.text.to_lowercase());
        if args.iter().any(|arg| {
            arg.text.len() > 1 && "-encodedcommand".starts_with(&arg.text.to_lowercase())
        }) {
            return self.give_up();
        }
        let code = match args.iter().position(is_command) {
            Some(at) => Value::joined(&args[at + 1..], " "),
            None if args.is_empty() => stdin,
            None => Value::joined(args.iter().skip_while(|arg| arg.text.starts_with('-')), " "),
        };
        self.refuse_if_downloaded(&code);
        self.powershell(&code.text)
    }

    /// Follows a value that is run as shell code, and returns what it prints.
    pub fn code(&mut self, code: &Value, stdin: &Value) -> Value {
        self.refuse_if_downloaded(code);
        // The parser cannot carry our mark, but an unset variable brings it back.
        self.script(&code.text.replace(UNKNOWN, "${multi_harness_unknown}"), stdin)
    }

    /// Notes a breach if code that is about to be run comes from a download.
    pub fn refuse_if_downloaded(&mut self, code: &Value) {
        if code.is_downloaded {
            let reason = "it would run a download unseen; save it to a file and read it first";
            self.breaks(Rule::UnprovableExecution, reason);
        }
    }
}
