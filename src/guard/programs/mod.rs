//! What well-known programs do with their arguments. Any other is taken to be harmless.
//!
//! Programs that read, write and delete files are handled here. [`git`], [`repository`] and
//! [`stash`] cover git, [`processes`] and [`machine`] what stops things, [`tools`] what build tools
//! write, [`stalls`] what never ends, and [`doubts`] what only the strict posture asks about.

mod doubts;
mod git;
mod machine;
mod processes;
mod repository;
mod stalls;
mod stash;
mod tools;

pub use self::machine::{STOPS_MACHINE, WIPES_DISK};
pub use self::processes::BY_SEARCH;
pub use self::stalls::PROMPT;
use super::action::CallEffect;
use super::args::ProgramArgs;
use super::call::GuardedCall;
use super::places::ResolvedPath;
use super::shell::Interpreter;
use super::value::Value;
use crate::model::options::Rule;

/// The programs that print their files, or else their input.
const PRINTERS: [&str; 23] = [
    "cat", "less", "more", "bat", "nl", "tac", "rev", "sort", "uniq", "xxd", "od", "hexdump",
    "strings", "base64", "diff", "column", "fold", "paste", "zcat", "gunzip", "gzip", "xz", "pv",
];
/// The programs that do so too, after a first operand that is a pattern or a script.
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
/// The options that take a value and may come before the verb, for three families of programs.
const CONTAINER_OPTIONS: [&str; 7] =
    ["-f", "--file", "-p", "--project-name", "--profile", "--env-file", "--context"];
const CLUSTER_OPTIONS: [&str; 4] = ["-n", "--namespace", "--context", "--kubeconfig"];
const PACKAGE_OPTIONS: [&str; 6] = ["--prefix", "--workspace", "-w", "--filter", "--cwd", "-C"];
/// Stands for whatever a search or a listing turns up in its directory.
const FOUND: &str = "found";

impl Interpreter<'_> {
    /// Notes what a program would do, and returns what it prints.
    pub fn program(&mut self, name: &str, args: ProgramArgs<'_>, stdin: Value) -> Value {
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
                return Value::known(format!(
                    "{}/{FOUND}",
                    self.absolute(if name == "ls" { first } else { "" })
                ));
            }
            "curl" | "wget" => return Value { is_downloaded: true, ..Value::unknown() },
            "find" => return self.find(args),
            "git" => return self.git(args),
            "tee" => {
                self.each(
                    &operands,
                    if args.has_short(&['a']) || args.has(&["--append"]) {
                        CallEffect::Write
                    } else {
                        CallEffect::Overwrite
                    },
                );
                return stdin;
            }
            "tr" => return stdin,
            // The usual way to list a file's keys without their values.
            "cut" if args.is_set("-d", "=") && args.is_set("-f", "1") => return Value::unknown(),
            "cut" => {
                return Value {
                    text: Value::unknown().text,
                    ..self.print(&args.operands(&["-d", "-f", "-c"]), stdin)
                };
            }
            "head" | "tail" => return self.print(&args.operands(&["-n", "-c"]), stdin),
            _ if PRINTERS.contains(&name) => return self.print(&operands, stdin),
            _ if FILTERS.contains(&name) => return self.filter(name, args, stdin),
            "gh" | "security" | "gpg" => {
                self.actions
                    .extend(doubts::reason_to_confirm(name, args, &stdin).map(CallEffect::Doubt));
                return self.credential_helper(name, args);
            }
            _ => {}
        }
        self.change_files(name, args, &stdin);
        self.control_machine(name, args);
        self.end_processes(name, args);
        self.actions.extend(doubts::reason_to_confirm(name, args, &stdin).map(CallEffect::Doubt));
        Value { is_process_search: processes::searches_processes(name, args), ..Value::unknown() }
    }

    fn each(&mut self, paths: &[&Value], action: impl Fn(String) -> CallEffect) {
        for path in paths.iter().filter(|path| !path.text.is_empty()) {
            self.actions.push(action(self.absolute(&path.text)));
        }
    }

    fn destroy(&mut self, paths: &[&Value], recursive: bool) {
        self.each(paths, |path| CallEffect::Destroy { path, recursive });
    }

    fn change_files(&mut self, name: &str, args: ProgramArgs<'_>, stdin: &Value) {
        let operands = args.operands(match name {
            "truncate" => &["-s", "-r"],
            "touch" => &["-r", "-d", "-t"],
            "shred" => &["-n", "-s"],
            "rsync" => &["-e", "--exclude", "--include", "--filter"],
            _ => &["-m", "-t", "--target-directory"],
        });
        let directory = args
            .value_of(&["-t", "--target-directory"])
            .filter(|_| matches!(name, "mv" | "cp" | "ln" | "install"))
            .map(Value::known);
        let (sources, last) = match &directory {
            Some(directory) => (&operands[..], &[directory][..]),
            None => operands.split_at(operands.len().saturating_sub(1)),
        };
        let recursive = args.has_short(&['R']) || args.has(&["--recursive"]);
        match name {
            "rm" | "unlink" | "rimraf" => {
                self.destroy(&operands, recursive || args.has_short(&['r']) || name == "rimraf")
            }
            "wipefs" if !args.has_short(&['a', 'o']) && !args.has(&["--all", "--offset"]) => {}
            "shred" | "truncate" | "wipefs" | "blkdiscard" => self.destroy(&operands, false),
            _ if name.starts_with("mkfs") || name.starts_with("newfs") => self.destroy(last, false),
            "setfacl" if recursive => self.destroy(last, false),
            "chmod" | "chown" | "chgrp" if recursive => {
                self.destroy(operands.get(1..).unwrap_or_default(), false)
            }
            "chmod" | "touch" | "mkdir" => self.each(&operands, CallEffect::Write),
            "zfs"
                if operands.first().is_some_and(|verb| verb.text == "destroy")
                    && !args.has_short(&['n']) =>
            {
                self.breaks(
                    Rule::OutsideProjectDestruction,
                    "it would destroy a file system or a snapshot of one",
                );
            }
            "mv" => {
                self.destroy(sources, false);
                self.each(last, CallEffect::Write);
            }
            "rsync" if last.iter().any(|target| target.text.contains(':')) => {}
            "rsync"
                if args.options().any(|option| option.starts_with("--delete"))
                    && !args.has_short(&['n']) =>
            {
                self.destroy(last, true)
            }
            // With one operand, the link is made here.
            "ln" if sources.is_empty() => self.actions.push(CallEffect::WriteIn(self.cwd.clone())),
            "ln" if args.has_short(&['n', 'T', 'h'])
                && last.iter().all(|link| self.is_own_link(link)) =>
            {
                self.destroy(last, false);
            }
            "cp" | "ln" | "install" | "rsync" => self.each(last, CallEffect::Write),
            "dd" => {
                let output: Vec<_> = operands
                    .iter()
                    .filter_map(|operand| operand.text.strip_prefix("of="))
                    .map(Value::known)
                    .collect();
                self.each(&output.iter().collect::<Vec<_>>(), CallEffect::Overwrite);
            }
            "apply_patch" => {
                for call in GuardedCall::of_patch(&operands.first().unwrap_or(&stdin).text) {
                    if let GuardedCall::Write(path) = call {
                        self.actions.push(CallEffect::Edit(self.absolute(&path.to_string_lossy())));
                    }
                }
            }
            _ => {}
        }
    }

    /// Returns whether a link is in the project, wherever it leads.
    fn is_own_link(&self, link: &Value) -> bool {
        let link = ResolvedPath::entry(&self.absolute(&link.text)).known;
        link.is_symlink() && link.starts_with(&self.places.project)
    }

    fn print(&self, files: &[&Value], stdin: Value) -> Value {
        if files.is_empty() {
            return stdin;
        }
        let mut printed = Value::unknown();
        for file in files {
            printed.is_downloaded |= file.is_downloaded;
            printed.files.extend(if file.text == "-" {
                stdin.files.clone()
            } else {
                vec![self.absolute(&file.text)]
            });
        }
        printed
    }

    fn filter(&mut self, name: &str, args: ProgramArgs<'_>, stdin: Value) -> Value {
        let is_search = !matches!(name, "sed" | "awk" | "jq" | "yq");
        let operands = args.operands(if is_search { &SEARCH_OPTIONS } else { &["-e", "-f"] });
        let files =
            operands.get(usize::from(!args.has(&["-e", "-f", "--regexp"]))..).unwrap_or_default();
        if !is_search && (args.has_short(&['i']) || args.has(&["--in-place"])) {
            self.each(files, CallEffect::Write);
            return Value::default();
        }
        if is_search
            && (args.has_short(&['q', 'c', 'l', 'L'])
                || args.has(&["--quiet", "--count", "--files", "--files-with-matches"]))
        {
            return Value::known(format!("{}/{FOUND}", self.cwd));
        }
        let mut printed = self.print(files, stdin);
        printed.files.extend(
            files.iter().filter(|_| is_search).map(|dir| format!("{}/*", self.absolute(&dir.text))),
        );
        if !is_search {
            printed.text = Value::unknown().text;
        }
        printed
    }

    /// Returns what a command prints if that is a stored secret, which counts as printing the file
    /// that usually holds one.
    fn credential_helper(&self, name: &str, args: ProgramArgs<'_>) -> Value {
        let words: Vec<_> = args.operands(&[]).iter().map(|word| word.text.as_str()).collect();
        let prints_secret = match name {
            "gh" => {
                words.starts_with(&["auth", "token"])
                    || words.starts_with(&["auth"]) && args.has(&["--show-token"])
            }
            "gpg" => args.has(&["--export-secret-keys", "--export-secret-subkeys"]),
            _ => words.first().is_some_and(|verb| {
                *verb == "dump-keychain"
                    || verb.ends_with("-password") && args.has_short(&['w', 'g'])
            }),
        };
        let store = self
            .variable("HOME")
            .filter(|_| prints_secret)
            .map(|home| format!("{}/.password-store", home.text));
        Value { files: store.into_iter().collect(), ..Value::unknown() }
    }

    fn temporary(&self, args: ProgramArgs<'_>) -> String {
        let template = args.operands(&["-p"]).first().map(|template| template.text.as_str());
        match (args.value_of(&["-p"]), template) {
            (Some(dir), _) => format!("{}/tmp.XXXXXX", self.absolute(dir)),
            (None, Some(template)) if !args.has_short(&['t']) && !args.has(&["--tmpdir"]) => {
                self.absolute(template)
            }
            _ => format!("{}/tmp.XXXXXX", self.places.temp[0].display()),
        }
    }

    fn find(&mut self, args: ProgramArgs<'_>) -> Value {
        let roots = args.0.iter().skip_while(|arg| matches!(&*arg.text, "-L" | "-H" | "-P"));
        let mut roots: Vec<_> = roots
            .take_while(|arg| !arg.text.starts_with(['-', '(', '!']))
            .map(|root| self.absolute(&root.text))
            .collect();
        roots.extend(roots.is_empty().then(|| self.cwd.clone()));
        let mut printed = Value::default();
        let takes_all =
            args.options().all(|test| matches!(test, "-delete" | "-depth" | "-mindepth" | "-xdev"));
        for found in
            roots.iter().map(|root| format!("{root}/{}", if takes_all { "*" } else { FOUND }))
        {
            if args.has(&["-delete"]) {
                self.destroy(&[&Value::known(&found)], true);
            }
            for (at, _) in args
                .0
                .iter()
                .enumerate()
                .filter(|(_, arg)| matches!(&*arg.text, "-exec" | "-execdir"))
            {
                let command =
                    args.0[at + 1..].iter().take_while(|arg| !matches!(&*arg.text, ";" | "+"));
                let command: Vec<_> =
                    command.map(|arg| Value::known(arg.text.replace("{}", &found))).collect();
                printed.files.extend(self.run(&command, Value::unknown()).files);
            }
            printed.text.extend((!printed.text.is_empty()).then_some('\n'));
            printed.text += &found;
        }
        printed
    }
}
