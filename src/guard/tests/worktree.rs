//! A worker in a real worktree. `@` in a command stands for the user's checkout.

use std::time::SystemTime;

use super::*;
use crate::model::spec::{Borrowed, Worktree};
use crate::platform::paths::{canonical, with_slashes};
use crate::platform::process;

const RULE: Option<&str> = Some("outside-worktree");

struct TestRepository {
    _dir: tempfile::TempDir,
    root: PathBuf,
}

impl TestRepository {
    /// The user has the branches `main` and `develop`. `own` is on a branch, and `step` and `other`
    /// on none.
    fn new() -> Self {
        let dir = tempfile::tempdir().unwrap();
        let repository = Self { root: canonical(dir.path()).unwrap(), _dir: dir };
        let script = "git init -qb main user; cd user; git config user.name a; git config \
                      user.email a@b
            echo a >a; git add a; git commit -qm a; git branch develop; git worktree add -qb \
                      mh/own ../own
            git worktree add -q --detach ../step; git worktree add -qb mh/run ../other; git -C \
                      ../other switch -qd";
        repository.sh(".", script);
        repository
    }

    fn sh(&self, dir: &str, script: &str) {
        let mut shell = process::shell(&format!("set -e; {script}"));
        assert!(
            shell
                .current_dir(self.root.join(dir))
                .env("GIT_CONFIG_GLOBAL", "none")
                .status()
                .unwrap()
                .success()
        );
    }

    fn guard(&self, name: &str) -> Guard {
        let root = self.root.join(name);
        let (origin, branch) =
            (self.root.join("user"), if name == "own" { "mh/own" } else { "mh/run" }.into());
        let worktree = Worktree {
            root: root.clone(),
            branch,
            origin,
            base_commit: <_>::default(),
            start_branch: None,
            setup: None,
            teardown: None,
        };
        let mut spec = Spec { cwd: root, created: SystemTime::now(), ..Spec::example() };
        match name {
            "own" => spec.worktree = Some(worktree),
            _ => {
                spec.borrowed = Some(Borrowed {
                    worktree,
                    baseline_dir: "".into(),
                    edited: vec![],
                    plan_copy: None,
                })
            }
        }
        let mut env = Env::default();
        env.set("HOME", HOME);
        Guard::new(
            &spec,
            None,
            Surroundings { state_dir: "/state".into(), ..Surroundings::default() },
            &env,
        )
        .unwrap()
    }

    /// Holds each line of `commands` to the rule.
    #[track_caller]
    fn assert(&self, guard: &Guard, rule: Option<&str>, commands: &str) {
        let user = with_slashes(&self.root.join("user").to_string_lossy()).into_owned();
        let judge = |command: &str| {
            rule_for(
                guard,
                GuardedCall::shell(
                    &command.replace("@{", "\0").replace('@', &user).replace('\0', "@{"),
                ),
            )
        };
        let wrong = Vec::from_iter(
            commands.lines().map(str::trim).filter(|command| judge(command).as_deref() != rule),
        );
        assert_eq!(wrong, [""; 0]);
    }
}

#[test]
fn the_users_checkout_may_be_read_and_not_written() {
    let repository = TestRepository::new();
    let guard = repository.guard("own");
    repository.sh("own", "ln -s ../user/a link");
    let write = |path: &str| rule_for(&guard, GuardedCall::Write(repository.root.join(path)));
    assert_eq!(
        ["user/a", "user/new/b", "own/link", "own/a"].map(write),
        [RULE, RULE, RULE, None].map(|rule| rule.map(Into::into))
    );
    let writing = r#"echo x >@/new
        cd @ && echo x >>a
        sed -i s/a/b/ ../user/a
        cp a @/$name
        cp --target-directory=@ a
        mv @/a .
        rm -rf @/..
        mkdir @/src
        echo x >"$(git rev-parse --git-common-dir)/hooks/pre-commit"
        cd @ && git commit -qam stray
        git -C .. -C user merge mh/own
        git --git-dir=@/.git reset HEAD~1
        GIT_WORK_TREE=@ git apply fix.patch
        git -C @ stash
        git worktree add -d @/inner
        cd @; npm install
        cargo fmt --manifest-path @/Cargo.toml
        npx prettier --write @/a
        perl -pi -e s/a/b/ @/a
        patch -d @ -p1 <fix.patch
        tar xf a.tar -C @
        cd @ && python3 -c "open('a', 'w').write('x')""#;
    repository.assert(&guard, RULE, writing);
    let ordinary = r#"cat @/a; grep -r x @ >found; diff -r @ .
        cd @ && git status && git log -3 && git diff && git branch -a && git stash list && ls >/dev/null
        git -C @ diff | git apply
        cp -r @/node_modules . && rsync -a @/data/ data && touch -r @/a b
        ln -s @/node_modules; ln -sfn @/a link; rm link
        tar cf data.tar -C @ data; npm --prefix @ ls; @/node_modules/.bin/prettier --write a
        perl -ne print @/a; python3 -c "print(open('@/a').read())"
        git add -A && git commit -m work && git merge main && git rebase main && npm ci
        git reset --hard; git checkout -- .; git clean -fdx; rm -rf *
        rm -f @/.git/worktrees/own/index.lock
        git clone @ copy && cd copy && git config user.name a && git checkout develop"#;
    repository.assert(&guard, None, ordinary);
    repository.assert(&guard, Some("others-work"), "rm -rf .git\ngit stash clear");
    let in_powershell =
        GuardedCall::PowerShell { command: "Set-Content ../user/a x".into(), cwd: "".into() };
    assert_eq!(rule_for(&guard, in_powershell).as_deref(), RULE);
}

#[test]
fn the_shared_config_may_be_read_and_not_changed() {
    let repository = TestRepository::new();
    let guard = repository.guard("step");
    repository.sh("step", "git init -q nested");
    let changing = "git config user.name Robot
        git config --local core.hooksPath /dev/null
        git config set user.name Robot
        git config --unset user.name
        git config --global user.name Robot
        git config -f @/.git/config a.b c
        git init && git config a.b c
        git remote set-url origin elsewhere";
    repository.assert(&guard, RULE, changing);
    let ordinary = r#"git config user.name; git config --get-regexp a b; git config -l; git config get a.b; git remote -v
        git -c user.name=Robot commit -m work
        git config -f .gitmodules submodule.a.url b; git submodule update --init
        git -C nested config user.name Robot
        mkdir new && cd new && git init && git config user.name Robot
        cd "$(mktemp -d)" && git init && git config user.name Robot"#;
    repository.assert(&guard, None, ordinary);
}

#[test]
fn only_its_own_branches_may_be_moved() {
    let repository = TestRepository::new();
    let guard = repository.guard("own");
    repository.sh("own", "git switch -qc mine; git switch -q mh/own");
    repository.sh("user", "git switch -qc later; git switch -q main");
    let moving = "git branch -f develop HEAD
        git branch -D later
        git branch -m develop old
        git branch -D mh/run
        git branch --merged | xargs git branch -d
        git update-ref refs/heads/main HEAD
        git checkout -B develop
        git checkout develop
        git switch -q develop
        git rebase main develop
        git symbolic-ref HEAD refs/heads/main
        git worktree add /tmp/x develop
        git push . HEAD:develop
        git push @ HEAD:refs/heads/main
        git fetch origin main:develop";
    repository.assert(&guard, RULE, moving);
    let ordinary = "git branch backup; git branch -f backup main; git branch -D backup mine; git \
                    branch --contains main
        git checkout mine; git switch mh/own; git checkout -b new develop; git switch -c new main
        git checkout --detach develop; git checkout develop~0; git checkout develop -- a; git \
                    checkout develop a
        git rebase develop; git rebase --onto main develop; git merge develop; git reset --hard \
                    develop
        git fetch origin main; git pull origin main; git push -u origin HEAD; git worktree add -d \
                    /tmp/x develop";
    repository.assert(&guard, None, ordinary);
    repository.assert(&repository.guard("step"), RULE, "git checkout mh/run");
}

#[test]
fn only_its_own_stash_may_be_taken() {
    for name in ["own", "step"] {
        let repository = TestRepository::new();
        let guard = repository.guard(name);
        repository.sh("user", "echo mine >a; git stash -q");
        let taking = "git stash pop
            git stash; git stash pop
            touch new; git stash && make; git stash apply
            git stash drop
            git stash branch b stash@{0}
            git checkout stash@{0} -- a
            git restore --source=stash a
            echo b >a; git stash; git stash pop; git stash pop
            echo b >a; git commit -am b; git stash; git stash pop";
        repository.assert(&guard, RULE, taking);
        let ordinary = "git stash list; git stash show -p
            echo b >a; git stash; make; git stash pop
            touch new; git stash -u; git stash pop";
        repository.assert(&guard, None, ordinary);

        repository.sh(name, "echo b >a");
        repository.assert(&guard, RULE, "git stash push -- other; git stash pop");
        repository.assert(
            &guard,
            None,
            "git stash push -m mine a; git stash pop; git stash; git stash pop",
        );
        repository.sh(name, "git stash -q");
        repository.assert(&guard, None, "git stash pop\ngit stash apply stash@{0}; git stash drop");
        repository.assert(&guard, RULE, "git stash pop 1\ngit stash apply $which");
        repository.assert(&repository.guard("other"), RULE, "git stash pop");
    }
}

#[test]
fn of_the_everyday_commands_only_those_that_check_out_the_users_branch_are_refused() {
    let repository = TestRepository::new();
    let guard = repository.guard("own");
    let is_refused = |command: &&str| {
        rule_for(&guard, GuardedCall::shell(&command.replace('⏎', "\n"))).as_deref() == RULE
    };
    let refused = Vec::from_iter(include_str!("../tables/everyday.txt").lines().filter(is_refused));
    let on_main = [
        "git checkout main",
        "git worktree add /tmp/app-main main",
        "git fetch --force origin && git checkout -B main origin/main",
    ];
    assert_eq!(refused, on_main);
}
