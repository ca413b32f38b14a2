//! Recognizes the git commands by which a worker in a worktree would change the user's checkout,
//! branches or config.

use std::path::PathBuf;

use crate::guard::action::CallEffect;
use crate::guard::args::ProgramArgs;
use crate::guard::places::ResolvedPath;
use crate::guard::shell::Interpreter;
use crate::guard::value::UNKNOWN;
use crate::model::options::Rule;

const CONFIG: &str = "it would change git's config for the user too; set it for one command, with \
                      `git -c NAME=VALUE`";
const BRANCH: &str = "it would move or delete a branch that is not this worker's; commit where \
                      you are, and that is merged";
const CHECKOUT: &str = "it would check out a branch that is not this worker's, which a commit \
                        would then move; add `--detach`, or merge that branch into your checkout";

/// The subcommands that change a checkout's files, its index or its HEAD.
const CHANGES_CHECKOUT: [&str; 24] = [
    "add",
    "am",
    "apply",
    "bisect",
    "checkout",
    "checkout-index",
    "cherry-pick",
    "clean",
    "commit",
    "filter-branch",
    "merge",
    "mv",
    "pull",
    "read-tree",
    "rebase",
    "reset",
    "restore",
    "revert",
    "rm",
    "sparse-checkout",
    "stash",
    "submodule",
    "switch",
    "update-index",
];

impl Interpreter<'_> {
    /// Notes what `git VERB ARGS` in `dir` would do to what is the user's. `own` are git's own
    /// options.
    pub(super) fn git_in_worktree(
        &mut self,
        own: ProgramArgs<'_>,
        dir: &str,
        verb: &str,
        args: ProgramArgs<'_>,
    ) {
        let Some(workplace) = &self.places.workplace else { return };
        let within = |path: &str| self.absolute_from(dir, path);
        let given = |option: &str, variable: &str| {
            own.value_of(&[option])
                .or(self.variables.get(variable).map(|value| &*value.text))
                .map(within)
        };
        let (git_dir, work_tree) =
            (given("--git-dir", "GIT_DIR"), given("--work-tree", "GIT_WORK_TREE"));
        let repository = git_dir.unwrap_or(dir.into());
        if let Some(made) = made_checkout(verb, args).map(within) {
            self.actions.push(CallEffect::WriteIn(made.clone()));
            self.new_repositories
                .extend((verb != "worktree").then(|| ResolvedPath::content(&made).known));
        }
        if changes_checkout(verb, args) {
            self.actions
                .extend([repository.clone()].into_iter().chain(work_tree).map(CallEffect::WriteIn));
        }

        let ResolvedPath { known: place, is_whole } = ResolvedPath::content(&repository);
        // `git init` leaves a repository that is there as it is.
        let is_new = |made: &PathBuf| place.starts_with(made) && !made.join(".git").exists();
        let is_shared =
            is_whole && !self.new_repositories.iter().any(is_new) && workplace.is_shared_at(&place);
        if verb == "config" && sets_config(args) {
            self.git_config(dir, args, is_shared);
        }
        if verb == "push" {
            let words = args.words(&["-o"]);
            let remote = words
                .first()
                .filter(|remote| remote.starts_with(['.', '/']) || remote.contains('\\'));
            let remote =
                remote.map(|remote| ResolvedPath::content(&self.absolute_from(dir, remote)).known);
            if remote.is_some_and(|remote| {
                if remote == place { is_shared } else { workplace.is_users(&remote) }
            }) {
                let targets =
                    words[1..].iter().filter_map(|refspec| refspec.rsplit([':', '+']).next());
                self.refuse_if_anothers(targets, BRANCH);
            }
        }
        if !is_shared {
            return;
        }
        if verb == "remote"
            && matches!(args.words(&[])[..], ["add" | "remove" | "rm" | "rename" | "set-url", ..])
        {
            self.breaks(
                Rule::OutsideWorktree,
                "it would change the user's remotes; give git the URL in place of a name",
            );
        }
        let moved = moved_branches(verb, args);
        if moved.iter().any(|name| name.contains(UNKNOWN)) {
            self.breaks(
                Rule::OutsideWorktree,
                "which branch it would move or delete is only known at run time; name it",
            );
        }
        self.refuse_if_anothers(moved, BRANCH);
        self.refuse_if_anothers(checked_out_branch(verb, args), CHECKOUT);
        self.follow_stash(&place, verb, args);
    }

    fn git_config(&mut self, dir: &str, args: ProgramArgs<'_>, is_shared: bool) {
        let is_redirected =
            ["GIT_CONFIG_GLOBAL", "HOME"].iter().any(|name| self.variables.contains_key(*name));
        let is_users = if args.has(&["--global", "--system"]) { !is_redirected } else { is_shared };
        if let Some(file) = args.value_of(&["-f", "--file"]) {
            self.actions.push(CallEffect::Write(self.absolute_from(dir, file)));
        } else if is_users {
            self.breaks(Rule::OutsideWorktree, CONFIG);
        }
    }

    fn refuse_if_anothers<'n>(
        &mut self,
        branches: impl IntoIterator<Item = &'n str>,
        reason: &'static str,
    ) {
        let Some(workplace) = &self.places.workplace else { return };
        for name in branches.into_iter().filter(|name| !name.contains(UNKNOWN)) {
            match workplace.is_anothers_branch(name.trim_start_matches("refs/heads/")) {
                Ok(false) => {}
                Ok(true) => return self.breaks(Rule::OutsideWorktree, reason),
                Err(_) => {
                    return self
                        .breaks(Rule::OutsideWorktree, "git could not say whose branch that is");
                }
            }
        }
    }
}

/// Returns the folder in which a new checkout would be made.
fn made_checkout<'a>(verb: &str, args: ProgramArgs<'a>) -> Option<&'a str> {
    let valued = [
        "-b",
        "-B",
        "--branch",
        "--initial-branch",
        "--depth",
        "-o",
        "--origin",
        "-c",
        "--reference",
    ];
    match (verb, &args.words(&valued)[..]) {
        ("init", []) => Some("."),
        ("init", [dir]) | ("clone", [_, dir]) | ("worktree", ["add", dir, ..]) => Some(dir),
        ("clone", [url]) => {
            url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']).next()
        }
        _ => None,
    }
}

fn changes_checkout(verb: &str, args: ProgramArgs<'_>) -> bool {
    let only_reads = match (verb, &args.words(&[])[..]) {
        ("stash" | "sparse-checkout" | "bisect", ["list" | "show" | "log", ..]) => true,
        ("submodule", [] | ["status" | "summary", ..]) => true,
        ("apply", _) => args.has(&["--check", "--stat", "--numstat"]),
        _ => false,
    };
    CHANGES_CHECKOUT.contains(&verb) && !only_reads
}

fn sets_config(args: ProgramArgs<'_>) -> bool {
    let reads =
        args.options().any(|option| option.starts_with("--get")) || args.has_either('l', "--list");
    let edits = ["--unset", "--unset-all", "--remove-section", "--rename-section", "--edit", "-e"];
    // The worktree's own config is refused by git unless the repository has one for each.
    let is_own = args.has(&["--worktree"]);
    match args.words(&["-f", "--file", "--type", "--default", "--blob", "--comment"])[..] {
        _ if reads || is_own => false,
        ["get" | "list", ..] => false,
        ["edit"] | [_, _, ..] => true,
        _ => args.has(&edits),
    }
}

/// Lists the branches that would be moved, renamed or deleted.
fn moved_branches<'a>(verb: &str, args: ProgramArgs<'a>) -> Vec<&'a str> {
    let words = args.words(&["-m"]);
    match verb {
        "branch" if args.has_either('r', "--remotes") => Vec::new(),
        "branch" => {
            let names = args.words(&[]);
            if args.has_short(&['d', 'D', 'm', 'M']) || args.has(&["--delete", "--move"]) {
                names
            } else if args.has_short(&['c', 'C']) || args.has(&["--copy"]) {
                names.last().copied().into_iter().collect()
            } else {
                names
                    .first()
                    .copied()
                    .filter(|_| args.has_either('f', "--force"))
                    .into_iter()
                    .collect()
            }
        }
        "checkout" | "worktree" => args.value_of(&["-B"]).into_iter().collect(),
        "switch" => args.value_of(&["-C", "--force-create"]).into_iter().collect(),
        "update-ref" => words
            .first()
            .copied()
            .filter(|name| name.starts_with("refs/heads/"))
            .into_iter()
            .collect(),
        "fetch" | "pull" => {
            let targets =
                words.iter().skip(1).filter_map(|refspec| Some(refspec.split_once(':')?.1));
            targets.filter(|target| !target.starts_with("refs/remotes/")).collect()
        }
        _ => Vec::new(),
    }
}

/// Returns the branch, if it is one, that HEAD would then be on.
fn checked_out_branch<'a>(verb: &str, args: ProgramArgs<'a>) -> Option<&'a str> {
    let makes_one = args.has_short(&['b', 'B', 'c', 'C'])
        || args.has(&["--create", "--force-create", "--orphan"]);
    let names_paths = args.texts().skip_while(|arg| *arg != "--").nth(1).is_some()
        || args.has_either('p', "--patch");
    match (verb, &args.words(&["--onto", "-s", "-X", "-x", "--exec"])[..]) {
        ("rebase", [_, branch]) | ("symbolic-ref", ["HEAD", branch]) => Some(branch),
        _ if makes_one || names_paths || args.has_either('d', "--detach") => None,
        ("checkout" | "switch", [branch]) | ("worktree", ["add", _, branch]) => {
            // Such as `main~1`, which detaches.
            Some(*branch).filter(|branch| !branch.contains(['~', '^', '@', ':']))
        }
        _ => None,
    }
}
