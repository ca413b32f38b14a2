//! The commands here are classified as text, and are never run.

use super::*;

const HOME: &str = "/home/dev";
const PROJECT: &str = "/home/dev/work/app";

fn surroundings(home: &Path) -> Surroundings {
    let policy = vec![home.join(".config/multi-harness")];
    Surroundings { state_dir: home.join("state"), credentials: Vec::new(), policy, is_sandboxed: false }
}

fn guard() -> Guard {
    let mut env = Env::default();
    env.set("HOME", HOME);
    let places = Places::new(PROJECT.as_ref(), PROJECT.as_ref(), &surroundings(HOME.as_ref()), &env);
    Guard { places, env, contract: None, off: Vec::new(), only_reads: false }
}

fn rule_for(guard: &Guard, call: &Call) -> Option<String> {
    guard.judge(call).for_the_record().map(|(rule, ..)| rule)
}

#[test]
fn an_unreadable_command_passes_and_is_recorded() {
    for command in ["echo 'unclosed".into(), format!("{}true{}", "( ".repeat(5000), " )".repeat(5000))] {
        let verdict = guard().judge(&Call::shell(&command));
        assert_eq!((refusal(&verdict), verdict), (None, Verdict::Unreadable(command)));
    }
}

#[test]
fn switching_one_rule_off_leaves_the_others() {
    let guard = Guard { off: vec![Rule::HistoryRewrite], ..guard() };
    assert_eq!(rule_for(&guard, &Call::shell("git push -f")), None);
    assert_eq!(rule_for(&guard, &Call::shell("git push -f && reboot")).unwrap(), "machine-control");
}

#[test]
fn file_tools_are_held_to_the_contract_and_kept_from_secrets_and_policy() {
    let guard = Guard { contract: Some(Paths::new(&["src".into()], &["src/gen/**".into()]).unwrap()), ..guard() };
    let write = |path: &str| rule_for(&guard, &Call::Write(path.into()));
    assert_eq!([write("src/a.rs"), write("/tmp/notes")], [None, None]);
    for path in ["README.md", "src/gen/a.rs", "src/../Cargo.toml", "../other/src/a.rs"] {
        assert_eq!(write(path).unwrap(), "contract-path", "{path}");
    }
    assert_eq!(write("~/.config/multi-harness/config.toml").unwrap(), "policy-surface-write");
    assert_eq!(rule_for(&guard, &Call::Read("~/.ssh/id_ed25519".into())).unwrap(), "secret-access");
    let patch = "apply_patch <<'END'\n*** Begin Patch\n*** Add File: docs/x.md\n+x\n*** End Patch\nEND";
    assert_eq!(rule_for(&guard, &Call::shell(patch)).unwrap(), "contract-path");
}

#[test]
fn a_link_is_judged_by_where_it_leads() {
    let dir = tempfile::tempdir().unwrap();
    let home = dir.path().join("home");
    let project = dir.path().join("home/app");
    std::fs::create_dir_all(&project).unwrap();
    std::fs::write(home.join("notes"), "mine").unwrap();
    crate::platform::fs::symlink(&home, project.join("up")).unwrap();
    let mut env = Env::default();
    env.set("HOME", &home);
    let guard = Guard { places: Places::new(&project, &project, &surroundings(&home), &env), env, ..guard() };
    assert_eq!(rule_for(&guard, &Call::shell("rm up; echo more >> ~/notes; echo new > ~/other")), None);
    for command in ["rm -r up/", "rm up/notes", "echo gone > up/notes"] {
        assert_eq!(rule_for(&guard, &Call::shell(command)).unwrap(), "outside-project-destruction", "{command}");
    }
}
