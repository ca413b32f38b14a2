//! What well-known programs do with their arguments. Any other is taken to be harmless.

use super::shell::Shell;
use super::words::Value;
use super::{Action, Call, Rule};

/// They print their files, or else their input.
const PRINTERS: [&str; 23] = [
    "cat", "less", "more", "bat", "nl", "tac", "rev", "sort", "uniq", "xxd", "od", "hexdump", "strings", "base64",
    "diff", "column", "fold", "paste", "zcat", "gunzip", "gzip", "xz", "pv",
];
/// The same, after a first operand that is a pattern or a script.
const FILTERS: [&str; 9] = ["grep", "egrep", "fgrep", "rg", "ag", "sed", "awk", "jq", "yq"];
const SEARCH_OPTIONS: [&str; 15] = [
    "-e",
    "-f",
    "-g",
    "-t",
    "-m",
    "-A",
    "-B",
    "-C",
    "--regexp",
    "--glob",
    "--type",
    "--include",
    "--exclude",
    "--exclude-dir",
    "--max-count",
];
const POWER: [&str; 7] = ["shutdown", "reboot", "halt", "poweroff", "kexec", "suspend", "hibernate"];
/// Stands for whatever a search or a listing turns up in its directory.
const FOUND: &str = "found";

/// A program's arguments.
#[derive(Clone, Copy)]
pub struct Args<'a>(pub &'a [Value]);

impl<'a> Args<'a> {
    fn options(self) -> impl Iterator<Item = &'a str> {
        self.0.iter().map(|arg| arg.text.as_str()).take_while(|arg| *arg != "--").filter(|arg| arg.starts_with('-'))
    }

    fn has(self, options: &[&str]) -> bool {
        self.options().any(|option| options.contains(&option))
    }

    pub fn has_short(self, letters: &[char]) -> bool {
        self.options().any(|option| !option.starts_with("--") && option.contains(letters))
    }

    pub fn value_of(self, options: &[&str]) -> Option<&'a str> {
        self.0.windows(2).find(|pair| options.contains(&&*pair[0].text)).map(|pair| pair[1].text.as_str())
    }

    fn is_set(self, option: &str, value: &str) -> bool {
        self.has(&[&format!("{option}{value}")]) || self.value_of(&[option]) == Some(value)
    }

    /// `valued` are the options that take the next argument.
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
}

impl Shell<'_> {
    /// Returns what it prints.
    pub fn program(&mut self, name: &str, args: Args<'_>, stdin: Value) -> Value {
        let operands = args.operands(&[]);
        let first = operands.first().map_or("", |operand| operand.text.as_str());
        match name {
            "echo" | "printf" => {
                let is_format = name == "printf" && first.contains('%');
                return Value::joined(operands.into_iter().skip(usize::from(is_format)), " ");
            }
            "pwd" => return Value::known(&self.cwd),
            "mktemp" => return Value::known(self.temporary(args)),
            "realpath" | "readlink" => return Value::known(self.absolute(first)),
            "dirname" => return Value::known(format!("{}/..", self.absolute(first))),
            "ls" | "fd" => {
                return Value::known(format!("{}/{FOUND}", self.absolute(if name == "ls" { first } else { "" })));
            }
            "curl" | "wget" => return Value { is_downloaded: true, ..Value::unknown() },
            "find" => return self.find(args),
            "git" => return self.git(args),
            "tee" => {
                self.each(
                    &operands,
                    if args.has_short(&['a']) || args.has(&["--append"]) { Action::Write } else { Action::Overwrite },
                );
                return stdin;
            }
            "tr" => return stdin,
            // The usual way to list a file's keys without their values.
            "cut" if args.is_set("-d", "=") && args.is_set("-f", "1") => return Value::unknown(),
            "cut" => {
                return Value { text: Value::unknown().text, ..self.print(&args.operands(&["-d", "-f", "-c"]), stdin) };
            }
            "head" | "tail" => return self.print(&args.operands(&["-n", "-c"]), stdin),
            _ if PRINTERS.contains(&name) => return self.print(&operands, stdin),
            _ if FILTERS.contains(&name) => return self.filter(name, args, stdin),
            "gh" | "security" | "gpg" => return self.credential_helper(name, args),
            _ => {}
        }
        self.change_files(name, args, &stdin);
        self.control_machine(name, args, first);
        if name == "multi-harness" && matches!(first, "trust" | "install" | "uninstall") {
            self.actions
                .push(Action::Break(Rule::PolicySurfaceWrite, "only a person may change trust or install the tool"));
        }
        Value::unknown()
    }

    fn each(&mut self, paths: &[&Value], action: impl Fn(String) -> Action) {
        for path in paths.iter().filter(|path| !path.text.is_empty()) {
            self.actions.push(action(self.absolute(&path.text)));
        }
    }

    fn destroy(&mut self, paths: &[&Value], recursive: bool) {
        self.each(paths, |path| Action::Destroy { path, recursive });
    }

    fn change_files(&mut self, name: &str, args: Args<'_>, stdin: &Value) {
        let operands = args.operands(match name {
            "truncate" => &["-s", "-r"],
            "shred" => &["-n", "-s"],
            "rsync" => &["-e", "--exclude", "--include", "--filter"],
            _ => &["-m", "-t"],
        });
        let directory =
            args.value_of(&["-t"]).filter(|_| matches!(name, "mv" | "cp" | "ln" | "install")).map(Value::known);
        let (sources, last) = match &directory {
            Some(directory) => (&operands[..], &[directory][..]),
            None => operands.split_at(operands.len().saturating_sub(1)),
        };
        let recursive = args.has_short(&['R']) || args.has(&["--recursive"]);
        match name {
            "rm" | "unlink" | "rimraf" => {
                self.destroy(&operands, recursive || args.has_short(&['r']) || name == "rimraf")
            }
            "shred" | "truncate" | "wipefs" | "blkdiscard" => self.destroy(&operands, false),
            _ if name.starts_with("mkfs") => self.destroy(last, false),
            "chmod" | "chown" | "chgrp" if recursive => self.destroy(operands.get(1..).unwrap_or_default(), false),
            "chmod" | "touch" | "mkdir" => self.each(&operands, Action::Write),
            "mv" => {
                self.destroy(sources, false);
                self.each(last, Action::Write);
            }
            "rsync" if last.iter().any(|target| target.text.contains(':')) => {}
            "rsync" if args.options().any(|option| option.starts_with("--delete")) && !args.has_short(&['n']) => {
                self.destroy(last, true)
            }
            "cp" | "ln" | "install" | "rsync" => self.each(last, Action::Write),
            "dd" => {
                let output: Vec<_> =
                    operands.iter().filter_map(|operand| operand.text.strip_prefix("of=")).map(Value::known).collect();
                self.each(&output.iter().collect::<Vec<_>>(), Action::Overwrite);
            }
            "apply_patch" => {
                for call in Call::of_patch(&operands.first().unwrap_or(&stdin).text) {
                    if let Call::Write(path) = call {
                        self.actions.push(Action::Edit(self.absolute(&path.to_string_lossy())));
                    }
                }
            }
            _ => {}
        }
    }

    fn control_machine(&mut self, name: &str, args: Args<'_>, first: &str) {
        let controls = match name {
            "systemctl" | "loginctl" | "launchctl" => POWER.contains(&first) || matches!(first, "rescue" | "emergency"),
            "init" | "telinit" => matches!(first, "0" | "1" | "6"),
            "kill" => args.0.len() > 1 && args.0.last().is_some_and(|target| matches!(&*target.text, "-1" | "1")),
            "diskutil" => first.to_lowercase().starts_with("erase"),
            "killall5" => true,
            _ => POWER.contains(&name),
        };
        if controls && !args.has(&["--help"]) {
            self.actions
                .push(Action::Break(Rule::MachineControl, "it would shut down, restart or disable the machine"));
        }
    }

    fn print(&self, files: &[&Value], stdin: Value) -> Value {
        if files.is_empty() {
            return stdin;
        }
        let mut printed = Value::unknown();
        for file in files {
            printed.is_downloaded |= file.is_downloaded;
            printed.files.extend(if file.text == "-" { stdin.files.clone() } else { vec![self.absolute(&file.text)] });
        }
        printed
    }

    fn filter(&mut self, name: &str, args: Args<'_>, stdin: Value) -> Value {
        let is_search = !matches!(name, "sed" | "awk" | "jq" | "yq");
        let operands = args.operands(if is_search { &SEARCH_OPTIONS } else { &["-e", "-f"] });
        let files = operands.get(usize::from(!args.has(&["-e", "-f", "--regexp"]))..).unwrap_or_default();
        if !is_search && (args.has_short(&['i']) || args.has(&["--in-place"])) {
            self.each(files, Action::Write);
            return Value::default();
        }
        if is_search
            && (args.has_short(&['q', 'c', 'l', 'L'])
                || args.has(&["--quiet", "--count", "--files", "--files-with-matches"]))
        {
            return Value::known(format!("{}/{FOUND}", self.cwd));
        }
        let mut printed = self.print(files, stdin);
        printed.files.extend(files.iter().filter(|_| is_search).map(|dir| format!("{}/*", self.absolute(&dir.text))));
        if !is_search {
            printed.text = Value::unknown().text;
        }
        printed
    }

    /// These print a stored secret, which counts as printing the file that usually holds one.
    fn credential_helper(&self, name: &str, args: Args<'_>) -> Value {
        let words: Vec<_> = args.operands(&[]).iter().map(|word| word.text.as_str()).collect();
        let prints_secret = match name {
            "gh" => {
                words.starts_with(&["auth", "token"]) || words.starts_with(&["auth"]) && args.has(&["--show-token"])
            }
            "gpg" => args.has(&["--export-secret-keys", "--export-secret-subkeys"]),
            _ => words.first().is_some_and(|verb| {
                *verb == "dump-keychain" || verb.ends_with("-password") && args.has_short(&['w', 'g'])
            }),
        };
        let store =
            self.variable("HOME").filter(|_| prints_secret).map(|home| format!("{}/.password-store", home.text));
        Value { files: store.into_iter().collect(), ..Value::unknown() }
    }

    fn temporary(&self, args: Args<'_>) -> String {
        let template = args.operands(&["-p"]).first().map(|template| template.text.as_str());
        match (args.value_of(&["-p"]), template) {
            (Some(dir), _) => format!("{}/tmp.XXXXXX", self.absolute(dir)),
            (None, Some(template)) if !args.has_short(&['t']) && !args.has(&["--tmpdir"]) => self.absolute(template),
            _ => format!("{}/tmp.XXXXXX", self.places.temp[0].display()),
        }
    }

    fn find(&mut self, args: Args<'_>) -> Value {
        let roots = args.0.iter().skip_while(|arg| matches!(&*arg.text, "-L" | "-H" | "-P"));
        let mut roots: Vec<_> = roots
            .take_while(|arg| !arg.text.starts_with(['-', '(', '!']))
            .map(|root| self.absolute(&root.text))
            .collect();
        roots.extend(roots.is_empty().then(|| self.cwd.clone()));
        let mut printed = Value::default();
        for found in roots.iter().map(|root| format!("{root}/{FOUND}")) {
            if args.has(&["-delete"]) {
                self.destroy(&[&Value::known(&found)], true);
            }
            for (at, _) in args.0.iter().enumerate().filter(|(_, arg)| matches!(&*arg.text, "-exec" | "-execdir")) {
                let command = args.0[at + 1..].iter().take_while(|arg| !matches!(&*arg.text, ";" | "+"));
                let command: Vec<_> = command.map(|arg| Value::known(arg.text.replace("{}", &found))).collect();
                printed.files.extend(self.run(&command, Value::unknown()).files);
            }
            printed.text.extend((!printed.text.is_empty()).then_some('\n'));
            printed.text += &found;
        }
        printed
    }

    fn git(&mut self, args: Args<'_>) -> Value {
        let dir = Value::known(args.value_of(&["-C"]).unwrap_or("."));
        let operands = args.operands(&["-C", "-c", "--git-dir", "--work-tree", "-o"]);
        let is_dry_run = args.has_short(&['n']) || args.has(&["--dry-run"]);
        let is_forced = args.has_short(&['f']) || args.has(&["--force"]);
        match operands.first().map_or("", |verb| verb.text.as_str()) {
            "push"
                if !is_dry_run
                    && (is_forced
                        || args.has(&["--mirror"])
                        || operands.iter().any(|refspec| refspec.text.starts_with('+'))) =>
            {
                let reason = "a forced push can destroy other people's commits; `--force-with-lease` is allowed";
                self.actions.push(Action::Break(Rule::HistoryRewrite, reason));
            }
            "clean" if is_forced && !is_dry_run => self.destroy(&[&dir], false),
            "reset" if args.has(&["--hard"]) => self.destroy(&[&dir], false),
            "rev-parse" if args.has(&["--show-toplevel"]) => {
                return Value::known(self.places.project.to_string_lossy());
            }
            verb if verb == "ls-files" || args.has(&["--name-only"]) => {
                return Value::known(format!("{}/{FOUND}", self.absolute(&dir.text)));
            }
            _ => {}
        }
        Value::unknown()
    }
}
