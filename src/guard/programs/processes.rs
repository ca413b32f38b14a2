//! The programs that find processes, and those that end them.

use super::CONTAINER_OPTIONS;
use crate::guard::action::CallEffect;
use crate::guard::args::ProgramArgs;
use crate::guard::shell::Interpreter;
use crate::model::options::Rule;

/// The reason for refusing to kill processes that a search has found.
pub const BY_SEARCH: &str =
    "it picks processes by name or by port, so it can end the user's and other workers' too";
const MULTIPLEXER: &str = "it would close terminals that the user and other workers are in";

/// Returns whether the command prints the ids of processes or containers that may be anyone's.
pub fn searches_processes(name: &str, args: ProgramArgs<'_>) -> bool {
    match name {
        "pgrep" | "ps" => !is_narrowed_to_known(args) && !args.has(&["-p", "--pid", "--ppid"]),
        "pidof" | "lsof" | "fuser" | "ss" | "netstat" => true,
        "docker" | "podman" => {
            matches!(args.words(&[])[..], ["ps", ..] | ["container", "ls", ..])
                && !args.has_either('f', "--filter")
        }
        _ => false,
    }
}

/// Returns whether a search is limited to the children of one process, or to the one in a pid file.
fn is_narrowed_to_known(args: ProgramArgs<'_>) -> bool {
    args.has(&["-P", "--parent", "-F", "--pidfile"])
}

impl Interpreter<'_> {
    /// Notes the signals that a command such as `kill` would send, or a breach if it picks
    /// processes by a search.
    pub(super) fn end_processes(&mut self, name: &str, args: ProgramArgs<'_>) {
        let only_looks = args.asks_for_help() || args.has(&["-0", "-l", "-L"]) && name != "tmux";
        let is_given_a_search = args.0.iter().any(|arg| arg.is_process_search);
        match name {
            _ if only_looks => {}
            "kill" if is_given_a_search => self.breaks(Rule::OthersProcess, BY_SEARCH),
            "kill" => self.actions.extend(targets(args).map(CallEffect::Signal)),
            "pkill" if is_narrowed_to_known(args) => {
                let parent = args.value_of(&["-P", "--parent"]).and_then(|pid| pid.parse().ok());
                self.actions.extend(parent.map(CallEffect::Signal));
            }
            "pkill" | "killall" | "kill-port" | "fkill" => {
                self.breaks(Rule::OthersProcess, BY_SEARCH)
            }
            "fuser" if args.has_either('k', "--kill") => {
                self.breaks(Rule::OthersProcess, BY_SEARCH)
            }
            "docker" | "podman" if is_given_a_search => {
                if let ["kill" | "stop" | "rm", ..] | ["container", "kill" | "stop" | "rm", ..] =
                    args.words(&CONTAINER_OPTIONS)[..]
                {
                    self.breaks(
                        Rule::OthersProcess,
                        "it would end every container, whoever started it",
                    );
                }
            }
            "tmux" => self.tmux(args),
            "zellij"
                if matches!(
                    args.words(&[])[..],
                    ["kill-all-sessions" | "ka" | "delete-all-sessions" | "da"]
                ) =>
            {
                self.breaks(Rule::OthersProcess, MULTIPLEXER);
            }
            _ => {}
        }
    }

    fn tmux(&mut self, args: ProgramArgs<'_>) {
        let (own, rest) = args.split_at_operand(&["-L", "-S", "-f"]);
        let has_own_server = own.has_short(&['L', 'S']) && own.value_of(&["-L"]) != Some("default");
        let Some(verb) =
            rest.first().filter(|verb| verb.text.starts_with("kill") && !has_own_server)
        else {
            return;
        };
        if verb.text.starts_with("kill-ser")
            || !ProgramArgs(rest).has_short(&['t'])
            || ProgramArgs(rest).has(&["-a"])
        {
            self.breaks(Rule::OthersProcess, MULTIPLEXER);
        } else {
            self.doubt("it would close a terminal that may be someone else's");
        }
    }
}

/// Returns the processes that `kill` names by number. A group counts as its leader.
fn targets(args: ProgramArgs<'_>) -> impl Iterator<Item = u32> {
    let signal_words = match args.texts().next() {
        Some("-s" | "-n") => 2,
        Some(first) if first.starts_with('-') => 1,
        _ => 0,
    };
    args.texts().skip(signal_words).filter_map(|target| target.trim_start_matches('-').parse().ok())
}
