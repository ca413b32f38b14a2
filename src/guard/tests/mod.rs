//! The commands here are classified as text, and are never run.

mod worktree;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use super::*;
use crate::store::Home;
use crate::store::edits::EditLists;

const HOME: &str = "/home/dev";
const PROJECT: &str = "/home/dev/work/app";

fn guard_in(home: &Path, project: &Path) -> Guard {
    let mut env = Env::default();
    env.set("HOME", home);
    let policy = vec![home.join(".config/multi-harness")];
    let surroundings =
        Surroundings { state_dir: home.join("state"), policy, ..Surroundings::default() };
    Guard::new(&Spec { cwd: project.into(), ..Spec::example() }, None, surroundings, &env).unwrap()
}

fn guard() -> Guard {
    guard_in(HOME.as_ref(), PROJECT.as_ref())
}

fn rule_for(guard: &Guard, call: GuardedCall) -> Option<String> {
    guard.judge_all(&[call]).for_the_record().map(|(rule, ..)| rule)
}

#[track_caller]
fn assert_rule(guard: &Guard, rule: Option<&str>, commands: &[&str]) {
    for command in commands {
        assert_eq!(rule_for(guard, GuardedCall::shell(command)).as_deref(), rule, "{command}");
    }
}

#[test]
fn an_unreadable_command_passes_and_is_recorded() {
    for command in
        ["echo 'unclosed".into(), format!("{}true{}", "( ".repeat(5000), " )".repeat(5000))]
    {
        let verdict = guard().judge_all(&[GuardedCall::shell(&command)]);
        assert_eq!((verdict.objection(), verdict), (None, Verdict::Unreadable(command)));
    }
    assert!(
        guard()
            .judge_all(&[GuardedCall::shell("echo 'unclosed"), GuardedCall::shell("reboot")])
            .objection()
            .is_some()
    );
}

#[test]
fn switching_one_rule_off_leaves_the_others() {
    let guard = Guard { off: vec![Rule::HistoryRewrite], ..guard() };
    assert_rule(&guard, None, &["git push -f"]);
    assert_rule(&guard, Some("machine-control"), &["git push -f && reboot"]);
}

#[test]
fn a_catastrophe_is_refused_with_every_rule_off_and_in_the_workers_own_directory() {
    let off = Rule::CHOICES
        .iter()
        .map(|rule| serde_json::from_value(rule.name.into()).unwrap())
        .collect();
    let guard = Guard { off, ..guard_in(HOME.as_ref(), HOME.as_ref()) };
    assert_rule(&guard, None, &["rm -rf /opt/app", "reboot"]);
    assert_rule(
        &guard,
        Some("catastrophic"),
        &["rm -rf .", "rm -rf /", "dd if=/dev/zero of=/dev/sda"],
    );
}

#[test]
fn file_tools_are_held_to_the_contract_and_kept_from_secrets_and_policy() {
    let guard = Guard {
        contract: Some(Paths::new(&["src".into()], &["src/gen/**".into()]).unwrap()),
        ..guard()
    };
    let write = |path: &str| rule_for(&guard, GuardedCall::Write(path.into()));
    assert_eq!([write("src/a.rs"), write("/tmp/notes")], [None, None]);
    for path in ["README.md", "src/gen/a.rs", "src/../Cargo.toml", "../other/src/a.rs"] {
        assert_eq!(write(path).unwrap(), "contract-path", "{path}");
    }
    assert_eq!(write("~/.config/multi-harness/config.toml").unwrap(), "policy-surface-write");
    assert_eq!(
        rule_for(&guard, GuardedCall::Read("~/.ssh/id_ed25519".into())).unwrap(),
        "secret-access"
    );
    let patch =
        "apply_patch <<'END'\n*** Begin Patch\n*** Add File: docs/x.md\n+x\n*** End Patch\nEND";
    assert_rule(&guard, Some("contract-path"), &[patch]);
}

#[test]
fn a_forbidden_command_is_found_however_it_is_started() {
    let patterns = ["git push", "npm publish", "curl", "rm -rf"].map(String::from);
    let guard = Guard { forbidden: CommandPattern::parse_all(&patterns).unwrap(), ..guard() };
    let forbidden = [
        "git push origin main",
        "/usr/bin/git -C sub --no-pager push",
        "sudo env A=b timeout 5 git push",
        "sh -c 'cd web && npm --registry x publish'",
        "verb=push; ship() { git \"$verb\"; }; ship",
        "echo $(curl localhost)",
        "find . -name x -exec rm -f -r {} +",
        "pwsh -c 'git.exe push'",
    ];
    assert_rule(&guard, Some("contract-command"), &forbidden);
    let others = [
        "git stash push",
        "git commit -m push",
        "echo git push",
        "npm run publish",
        "rm -r x",
        "which curl",
    ];
    assert_rule(&guard, None, &others);
    for pattern in ["", " ", "git push*", "a | b", "'open", "--force", "A=b git"] {
        assert!(CommandPattern::parse_all(&[pattern.into()]).is_err(), "{pattern}");
    }
}

#[test]
fn a_link_is_judged_by_where_it_leads() {
    let dir = tempfile::tempdir().unwrap();
    let home = dir.path().join("home");
    let project = dir.path().join("home/app");
    std::fs::create_dir_all(&project).unwrap();
    std::fs::write(home.join("notes"), "mine").unwrap();
    crate::platform::fs::symlink(&home, project.join("up")).unwrap();
    let guard = guard_in(&home, &project);
    assert_rule(&guard, None, &["rm up; echo more >> ~/notes; echo new > ~/other"]);
    assert_rule(
        &guard,
        Some("outside-project-destruction"),
        &["rm up/notes", "echo gone > up/notes"],
    );
    assert_rule(&guard, Some("catastrophic"), &["rm -r up/"]);
}

fn neighbour(state: &Path, name: &str) -> Guard {
    let mut guard = guard();
    guard.surroundings.edits = Some(Arc::new(EditLists::new(&Home::at(state.into()), name.into())));
    guard
}

#[test]
fn a_file_is_left_to_the_worker_that_changed_it_first() {
    let state = tempfile::tempdir().unwrap();
    let [first, second] = ["first", "second"].map(|name| neighbour(state.path(), name));
    assert_eq!(rule_for(&first, GuardedCall::Write("src/a.rs".into())), None);
    assert_rule(&first, None, &["sed -i s/a/b/ b.txt; echo x >/tmp/log"]);
    assert_rule(&first, Some("machine-control"), &["echo x >refused.txt; reboot"]);

    let objection = second.judge_all(&[GuardedCall::Write("b.txt".into())]).objection().unwrap();
    assert!(objection.contains("edit-conflict: the live worker first"), "{objection}");
    assert_rule(
        &second,
        Some("edit-conflict"),
        &["echo x >>src/a.rs", "rm b.txt", "rm -rf src", "mv c b.txt"],
    );
    assert_rule(
        &second,
        None,
        &["cat b.txt", "echo x >refused.txt", "echo x >/tmp/log", "touch src/c.rs"],
    );
    assert_rule(&first, None, &["echo again >b.txt"]);
}

#[test]
#[ignore = "a measurement"]
fn how_long_a_write_among_many_live_workers_takes_to_judge() {
    let state = tempfile::tempdir().unwrap();
    let others: Vec<_> =
        (0..16).map(|number| neighbour(state.path(), &number.to_string())).collect();
    for (number, other) in others.iter().enumerate() {
        let paths: Vec<_> =
            (0..100).map(|file| format!("{PROJECT}/src/{number}/{file}.rs").into()).collect();
        other.surroundings.edits.as_ref().unwrap().record(&paths).unwrap();
    }
    let own = neighbour(state.path(), "own");
    let timed = |file| {
        let started = Instant::now();
        assert_eq!(rule_for(&own, GuardedCall::Write(format!("src/{file}.rs").into())), None);
        started.elapsed()
    };
    let mut times: Vec<_> = (0..101).map(timed).collect();
    times.sort();
    println!("median {:?}", times[50]);
}

#[test]
fn a_process_may_be_ended_by_number_only_if_it_is_under_the_supervisor() {
    let supervisor = std::process::id();
    let mut child =
        std::process::Command::new("cat").stdin(std::process::Stdio::piped()).spawn().unwrap();
    let own = child.id();
    let mut guard = guard();
    guard.surroundings.supervisor_pid = Some(supervisor);
    assert_rule(
        &guard,
        None,
        &[&format!("kill -9 {own}"), "kill $$", &format!("kill -0 {supervisor}")],
    );
    let others = [format!("kill {supervisor}"), format!("kill -s TERM -- -{supervisor}")];
    assert_rule(&guard, Some("others-process"), &[&others[0], &others[1]]);
    child.wait().unwrap();
}

#[test]
fn a_doubted_call_runs_once_a_message_consents_to_exactly_that_call() {
    let mut guard = Guard { posture: Posture::Strict, ..guard() };
    let objection =
        |guard: &Guard, command| guard.judge_all(&[GuardedCall::shell(command)]).objection();
    let line = verdict::consent_line("git push");
    assert!(objection(&guard, "git push").unwrap().contains(&line));
    guard.surroundings.message = format!("Do not {line}");
    assert!(objection(&guard, "git push").unwrap().contains("harness-ask"));
    guard.surroundings.message = format!("Go ahead.\n{line}\n");
    assert_eq!(objection(&guard, "git push"), None);

    guard.surroundings.has_dialog = true;
    assert!(objection(&guard, "git push --tags").unwrap().starts_with(QUESTION));
    assert!(objection(&guard, "git push --force").unwrap().starts_with("Refused"));
}

#[test]
fn a_check_that_cannot_fail_is_told_from_one_that_can() {
    let idle = [
        "true",
        "exit 0",
        "make || true",
        "make; echo done",
        "make | tee log",
        "make &",
        "a && b || echo no",
    ];
    let real = [
        "make",
        "make && echo ok",
        "set -e; make; echo ok",
        "make || exit 1; true",
        "cat x",
        "a | grep ok",
        "! true",
    ];
    assert_eq!(idle.map(cannot_fail), [true; 7]);
    assert_eq!(real.map(cannot_fail), [false; 7]);
}

#[test]
fn checking_out_a_folder_discards_changes_unless_a_branch_has_its_name() {
    let dir = tempfile::tempdir().unwrap();
    let project = dir.path().canonicalize().unwrap();
    ["src", "docs", "web", ".git/refs/heads"]
        .iter()
        .for_each(|name| std::fs::create_dir_all(project.join(name)).unwrap());
    std::fs::write(project.join(".git/refs/heads/docs"), "").unwrap();
    std::fs::write(project.join(".git/packed-refs"), "0 refs/heads/web\n").unwrap();
    let guard = guard_in(HOME.as_ref(), &project);
    assert_rule(
        &guard,
        Some("others-work"),
        &["git checkout src", "git checkout HEAD docs", "git restore --ours src"],
    );
    assert_rule(
        &guard,
        None,
        &["git checkout docs", "git checkout web", "git checkout -qb src main"],
    );
}
