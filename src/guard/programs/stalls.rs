//! The programs that wait for a person, or never end by themselves.

use super::git::GIT_OPTIONS;
use super::{CLUSTER_OPTIONS, CONTAINER_OPTIONS, PACKAGE_OPTIONS};
use crate::guard::args::{ProgramArgs, program_name};
use crate::guard::bounds::WaitBound;
use crate::guard::shell::Interpreter;
use crate::guard::value::{UNKNOWN, Value};
use crate::model::options::Rule;

const EDITOR: &str = "it would open an editor; use your file tools, or give git `-m`, `--no-edit` \
                      or `GIT_EDITOR=true`";
const PAGER: &str = "it would open a pager or a full-screen view; print the text with `cat`, \
                     `head` or a batch option";
const ENDLESS: &str = "it would run until it is stopped; put a short limit such as `timeout 60` \
                       before it, or `>LOG 2>&1 &` after it";
const ENDLESS_JOB: &str = "it would wait for a job that runs until it is stopped; leave out \
                           `wait`, or `kill` the job first";
/// The reason for refusing a command that would prompt for input.
pub const PROMPT: &str = "it would wait for an answer; give that by an option or on its input";

const EDITORS: [&str; 13] = [
    "vi", "vim", "nvim", "view", "vimdiff", "nano", "pico", "emacs", "micro", "hx", "joe",
    "visudo", "sudoedit",
];
const ENDLESS_PROGRAMS: [&str; 14] = [
    "watch",
    "watchexec",
    "nodemon",
    "entr",
    "http-server",
    "live-server",
    "http.server",
    "webpack-dev-server",
    "uvicorn",
    "gunicorn",
    "jupyter-lab",
    "ngrok",
    "bacon",
    "ptw",
];
/// The programs that rebuild or rerun for ever when given `--watch`.
const WATCH_ON_REQUEST: [&str; 16] = [
    "tsc",
    "jest",
    "vitest",
    "mocha",
    "ava",
    "webpack",
    "rollup",
    "esbuild",
    "vite",
    "sass",
    "babel",
    "node",
    "deno",
    "bun",
    "tsx",
    "tailwindcss",
];
/// The programs that read commands from the keyboard when given no argument.
const CONSOLES: [&str; 9] =
    ["python", "python3", "ipython", "node", "irb", "psql", "mysql", "sqlite3", "redis-cli"];

impl Interpreter<'_> {
    pub(in crate::guard) fn note_stall(
        &mut self,
        name: &str,
        args: ProgramArgs<'_>,
        stdin: &Value,
    ) {
        if name == "kill" {
            self.jobs.fill(false);
        }
        let bound = self.wait_limits.bound;
        if bound == WaitBound::TimeLimit
            || args.asks_for_help()
            || bound == WaitBound::Reader && streams(name)
        {
            return;
        }
        let reason = if opens_editor(name, args) || name == "git" && self.git_opens_editor(args) {
            EDITOR
        } else if fills_screen(name, args) && !self.wait_limits.is_captured {
            PAGER
        } else if watches(name, args) || serves(name, args) {
            ENDLESS
        } else if stdin.is_keyboard && prompts(name, args) {
            PROMPT
        } else if matches!(name, "wait" | "fg") && self.awaits_endless_job(args) {
            ENDLESS_JOB
        } else {
            return;
        };
        match self.jobs.last_mut().filter(|_| bound == WaitBound::Background) {
            Some(is_endless) => *is_endless = true,
            None => self.breaks(Rule::Stall, reason),
        }
    }

    /// Returns whether `wait` would wait for a background job that never ends. Which job an
    /// argument names is not known, so then all must be endless.
    fn awaits_endless_job(&self, args: ProgramArgs<'_>) -> bool {
        self.jobs.contains(&true) && (args.0.is_empty() || !self.jobs.contains(&false))
    }

    fn git_opens_editor(&self, args: ProgramArgs<'_>) -> bool {
        let (own, rest) = args.split_at_operand(&GIT_OPTIONS);
        let Some((verb, rest)) = rest.split_first() else { return false };
        let args = ProgramArgs(rest);
        let is_scripted =
            |variable| self.variables.get(variable).is_some_and(|editor| !is_editor(&editor.text));
        if ["GIT_EDITOR", "GIT_SEQUENCE_EDITOR", "EDITOR"].into_iter().any(is_scripted)
            || own.texts().any(|setting| setting.contains(".editor="))
        {
            return false;
        }
        let has_message = args.has_short(&['m', 'F', 'C', 'h'])
            || args.has(&[
                "--message",
                "--file",
                "--reuse-message",
                "--no-edit",
                "--fixup",
                "--dry-run",
            ])
            || args.texts().any(|arg| arg.starts_with(UNKNOWN));
        match verb.text.as_str() {
            "commit" => !has_message,
            "tag" => !has_message && args.has_either('a', "--annotate"),
            "rebase" => args.has(&["-i", "--interactive", "--edit-todo"]),
            "config" => args.has(&["-e", "--edit"]),
            "mergetool" => true,
            _ => false,
        }
    }
}

/// Returns whether a program goes on writing, and so ends with its reader. A server falls silent,
/// and stays.
fn streams(name: &str) -> bool {
    matches!(
        name,
        "tail"
            | "journalctl"
            | "ping"
            | "top"
            | "watch"
            | "inotifywait"
            | "docker"
            | "podman"
            | "kubectl"
    )
}

fn is_editor(command: &str) -> bool {
    EDITORS.contains(&program_name(command.split(' ').next().unwrap_or_default()))
}

fn opens_editor(name: &str, args: ProgramArgs<'_>) -> bool {
    match name {
        "crontab" => args.has_short(&['e']),
        "code" | "subl" => args.has(&["-w", "--wait"]),
        "kubectl" => matches!(args.words(&CLUSTER_OPTIONS)[..], ["edit", ..]),
        _ => {
            let is_batch = args.has(&[
                "-es",
                "-Es",
                "-e",
                "-c",
                "-S",
                "--headless",
                "--batch",
                "-batch",
                "--script",
            ]);
            let quits = args.texts().any(|arg| arg.starts_with('+') && arg.contains('q'));
            EDITORS.contains(&name) && !is_batch && !quits
        }
    }
}

fn fills_screen(name: &str, args: ProgramArgs<'_>) -> bool {
    match name {
        "less" | "more" | "most" | "htop" | "btop" | "tig" | "lazygit" | "k9s" => true,
        "top" => !args.has_short(&['n', 'l']),
        _ => false,
    }
}

fn watches(name: &str, args: ProgramArgs<'_>) -> bool {
    let follows = args.has_either('f', "--follow");
    let is_told_to =
        args.texts().any(|arg| matches!(arg, "--watch" | "--watchAll" | "--watch=true"));
    match name {
        "tail" => (follows || args.has_short(&['F'])) && !args.has(&["--pid"]),
        "journalctl" => follows,
        "ping" => !args.has_short(&['c', 'w', 't', 'n', 'o']),
        "sleep" => args.words(&[]) == ["infinity"],
        "inotifywait" => args.has_either('m', "--monitor") && !args.has_either('t', "--timeout"),
        "cargo" | "dotnet" => matches!(args.words(&[])[..], ["watch", ..]),
        "docker" | "podman" | "docker-compose" | "kubectl" => {
            let from_logs = args
                .0
                .iter()
                .position(|arg| arg.text == "logs")
                .map(|at| ProgramArgs(&args.0[at..]));
            let watches_objects =
                name == "kubectl" && matches!(args.words(&CLUSTER_OPTIONS)[..], ["get", ..]);
            from_logs.is_some_and(|args| args.has(&["-f", "--follow"]))
                || watches_objects && args.has(&["-w", "--watch"])
        }
        "npm" | "pnpm" | "yarn" => is_told_to,
        "tsc" => is_told_to || args.has(&["-w"]),
        _ => ENDLESS_PROGRAMS.contains(&name) || WATCH_ON_REQUEST.contains(&name) && is_told_to,
    }
}

fn serves(name: &str, args: ProgramArgs<'_>) -> bool {
    let is_server_script = |script: &str| {
        matches!(script, "dev" | "start" | "serve") || script.split(':').any(|part| part == "watch")
    };
    let ends = || {
        args.has_either('d', "--detach")
            || args.has(&["--wait", "--no-start"])
            || args.options().any(|option| option.contains("exit"))
    };
    match name {
        "npm" | "pnpm" | "yarn" | "bun" => match args.words(&PACKAGE_OPTIONS)[..] {
            // Arguments suggest a script that does one job.
            ["run", script] | [script] => is_server_script(script),
            _ => false,
        },
        "docker" | "podman" => {
            matches!(args.words(&CONTAINER_OPTIONS)[..], ["compose", "up", ..]) && !ends()
        }
        "docker-compose" => matches!(args.words(&CONTAINER_OPTIONS)[..], ["up", ..]) && !ends(),
        "kubectl" => matches!(args.words(&CLUSTER_OPTIONS)[..], ["port-forward" | "proxy", ..]),
        "php" => args.has(&["-S"]) || matches!(args.words(&[])[..], ["artisan", "serve", ..]),
        _ => matches!(
            (name, &args.words(&[])[..]),
            ("vite", [] | ["dev" | "serve" | "preview", ..])
                | ("next" | "nuxt" | "astro" | "fastapi", ["dev" | "start" | "preview", ..])
                | (
                    "ng" | "webpack" | "mkdocs" | "mdbook" | "jekyll" | "trunk" | "hugo",
                    ["serve" | "server", ..]
                )
                | ("flask" | "streamlit", ["run", ..])
                | ("rails", ["s" | "server", ..])
                | ("jupyter", ["lab" | "notebook"])
                | ("manage.py" | "django-admin", ["runserver", ..])
                | ("python" | "python3", ["manage.py", "runserver", ..])
        ),
    }
}

fn prompts(name: &str, args: ProgramArgs<'_>) -> bool {
    match (name, &args.words(&GIT_OPTIONS)[..]) {
        ("read", _) => !args.has_short(&['t', 'u']),
        ("passwd", _) => !args.has_short(&['S', 'l', 'u', 'd']),
        ("git", ["stash", "show" | "list", ..]) => false,
        ("git", ["add" | "checkout" | "reset" | "restore" | "stash" | "clean", ..]) => {
            args.has(&["-p", "--patch", "-i", "--interactive"])
        }
        ("npm" | "pnpm" | "yarn", ["login" | "adduser"]) | ("aws", ["configure"]) => true,
        ("npm", ["init"]) => !args.has_either('y', "--yes"),
        ("gh", ["auth", "login", ..]) | ("gcloud", ["auth", "login"] | ["init"]) => {
            args.options().next().is_none()
        }
        ("docker" | "podman", ["login", ..]) => !args.has_either('p', "--password"),
        ("ssh-keygen", _) => args.has_short(&['t']) && !args.has_short(&['N', 'P']),
        ("terraform" | "tofu", ["apply" | "destroy"]) => {
            !args.has(&["-auto-approve", "--auto-approve", "-input"])
        }
        _ => CONSOLES.contains(&name) && args.0.is_empty(),
    }
}
