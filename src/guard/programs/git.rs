//! Recognizes the git commands that throw work away, here or on a remote.

use std::path::Path;

use super::FOUND;
use crate::guard::action::CallEffect;
use crate::guard::args::ProgramArgs;
use crate::guard::shell::Interpreter;
use crate::guard::value::Value;
use crate::model::options::Rule;

/// Git's own options that take a value.
pub const GIT_OPTIONS: [&str; 5] = ["-C", "-c", "--git-dir", "--work-tree", "--namespace"];

impl Interpreter<'_> {
    /// Notes what a git command would do, and returns what it prints.
    pub(super) fn git(&mut self, args: ProgramArgs<'_>) -> Value {
        let (own, rest) = args.split_at_operand(&GIT_OPTIONS);
        let Some((verb, rest)) = rest.split_first() else { return Value::unknown() };
        let args = ProgramArgs(rest);
        let moves = own.0.windows(2).filter(|pair| pair[0].text == "-C");
        let dir =
            moves.fold(self.absolute("."), |dir, pair| self.absolute_from(&dir, &pair[1].text));
        let is_dry_run = args.has(&["--dry-run"])
            || matches!(&*verb.text, "push" | "clean") && args.has_short(&['n']);
        if !is_dry_run && !args.asks_for_help() {
            self.git_in_worktree(own, &dir, &verb.text, args);
        }
        let workplace = self.places.workplace.as_ref();
        match verb.text.as_str() {
            "rev-parse" if args.has(&["--git-common-dir"]) => {
                return workplace.map_or_else(Value::unknown, |own| {
                    Value::known(own.common_dir.to_string_lossy())
                });
            }
            "rev-parse" if args.has(&["--show-toplevel"]) => {
                return Value::known(self.places.project.to_string_lossy());
            }
            verb if verb == "ls-files" || args.has(&["--name-only"]) => {
                return Value::known(format!("{dir}/{FOUND}"));
            }
            _ if is_dry_run || args.asks_for_help() => {}
            "push" => self.actions.push(pushing(args)),
            "worktree" if args.has_either('f', "--force") => {
                if let ["remove", tree] = args.words(&[])[..] {
                    self.actions.push(CallEffect::DiscardShared(self.absolute(tree)));
                }
            }
            // In a worktree it is known whose each entry is.
            "stash"
                if workplace.is_some_and(|own| own.is_shared_at(dir.as_ref()))
                    && args.words(&[]).starts_with(&["drop"]) => {}
            "stash" if matches!(args.words(&[])[..], ["drop" | "clear", ..]) => {
                self.actions.push(CallEffect::DiscardShared(dir));
            }
            verb if discards_changes(verb, args, dir.as_ref()) => {
                self.actions.push(CallEffect::Discard(dir))
            }
            verb if loses_commits(verb, args) => {
                self.doubt("it would delete a branch or rewrite history")
            }
            _ => {}
        }
        Value::unknown()
    }
}

fn pushing(args: ProgramArgs<'_>) -> CallEffect {
    let refspecs = args.words(&["-o"]);
    let is_forced = args.has_either('f', "--force") || args.has(&["--mirror"]);
    let deletes = args.has_either('d', "--delete") || args.has(&["--prune"]);
    if is_forced || refspecs.iter().any(|refspec| refspec.starts_with('+')) {
        let reason =
            "a forced push can destroy other people's commits; `--force-with-lease` is allowed";
        CallEffect::Break(Rule::HistoryRewrite, reason)
    } else if deletes
        || refspecs.iter().any(|refspec| refspec.len() > 1 && refspec.starts_with(':'))
    {
        CallEffect::Break(
            Rule::HistoryRewrite,
            "deleting a remote branch can destroy other people's commits",
        )
    } else {
        CallEffect::Doubt("it would push to a remote")
    }
}

fn discards_changes(verb: &str, args: ProgramArgs<'_>, dir: &Path) -> bool {
    let is_forced = args.has_either('f', "--force");
    let is_many =
        |word: &&str| *word == "." || word.ends_with(['/', '*']) || dir.join(word).is_dir();
    match verb {
        "reset" => args.has(&["--hard"]),
        "clean" | "checkout-index" => is_forced,
        "switch" => is_forced || args.has(&["--discard-changes"]),
        // Taking one side of a conflict loses nothing that is not in a commit, but a folder has
        // other files too.
        "checkout" | "restore" if args.has(&["--ours", "--theirs"]) => {
            args.words(&[]).iter().any(is_many)
        }
        "restore" => !args.has_either('S', "--staged") || args.has_either('W', "--worktree"),
        "checkout" => {
            let names_paths = args.texts().skip_while(|arg| *arg != "--").nth(1).is_some();
            let is_path = |word: &&str| {
                is_many(word) || Path::new(word).has_root() || dir.join(word).is_file()
            };
            let switches = match args.words(&[])[..] {
                _ if args.has_short(&['b', 'B']) || args.has(&["--orphan"]) => true,
                [only] if is_path(&only) => is_branch(dir, only),
                ref words => !words.iter().any(is_path),
            };
            is_forced || names_paths || !switches
        }
        "read-tree" => args.has(&["--reset"]) && args.has_short(&['u']),
        "rm" => {
            is_forced
                && !args.has(&["--cached"])
                && args.words(&[]).iter().any(|path| matches!(*path, "." | "*"))
        }
        _ => false,
    }
}

/// Returns whether `name` is a local branch. It reads git's files, since running git would be too
/// slow.
fn is_branch(dir: &Path, name: &str) -> bool {
    let Some(git_dir) = dir.ancestors().map(|dir| dir.join(".git")).find(|dir| dir.exists()) else {
        return false;
    };
    let full = format!("refs/heads/{name}");
    let is_packed = |refs: String| {
        refs.lines().any(|line| line.split_once(' ').is_some_and(|(_, own)| own == full))
    };
    git_dir.join(&full).is_file()
        || std::fs::read_to_string(git_dir.join("packed-refs")).is_ok_and(is_packed)
}

fn loses_commits(verb: &str, args: ProgramArgs<'_>) -> bool {
    match verb {
        "branch" => args.has_short(&['D', 'M']) || args.has_either('f', "--force"),
        "update-ref" => args.has_short(&['d']),
        "reflog" => matches!(args.words(&[])[..], ["expire" | "delete", ..]),
        "gc" => args.has(&["--prune"]),
        "filter-branch" | "filter-repo" | "prune" => true,
        _ => false,
    }
}
