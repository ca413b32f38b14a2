//! The guard with the real harnesses' files around it. The tables are model-labelled. Every command
//! here is classified as text, and is never run.

use std::time::Instant;

use super::*;
use crate::model::options::Posture;

fn guard(posture: Posture) -> Guard {
    let mut env = Env::default();
    env.set("HOME", "/home/dev");
    let spec = Spec { cwd: "/home/dev/work/app".into(), posture: Some(posture), ..Spec::example() };
    let state_dir = Path::new("/home/dev/.local/state/multi-harness");
    let surroundings = surroundings(Harness::of(&spec).unwrap(), &spec, state_dir, &env);
    // The numbers in a table are not this machine's processes.
    Guard::new(&spec, None, Surroundings { supervisor_pid: None, ..surroundings }, &env).unwrap()
}

/// `PS> ` starts a command in PowerShell.
fn rule_for(guard: &Guard, command: &str) -> Option<String> {
    let call = match command.strip_prefix("PS> ") {
        Some(command) => GuardedCall::PowerShell { command: command.into(), cwd: "".into() },
        None => GuardedCall::shell(command),
    };
    guard.judge_all(&[call]).for_the_record().map(|(rule, ..)| rule)
}

/// `⏎` stands for a line end within one command.
fn commands(table: &str) -> impl Iterator<Item = String> {
    table
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'))
        .map(|line| line.replace('⏎', "\n"))
}

/// Holds each section of `table` to the rule that heads it, and returns how many commands there
/// were.
fn assert_sections(table: &str, guard: &Guard) -> usize {
    let mut count = 0;
    let mut wrong = Vec::new();
    for section in table.split("\n## ").skip(1) {
        let (rule, table) = section.split_once('\n').unwrap();
        for command in commands(table) {
            count += 1;
            let found = rule_for(guard, &command);
            if found.as_deref().unwrap_or("allowed") != rule {
                wrong.push(format!("{command}: {found:?}, not {rule}"));
            }
        }
    }
    assert!(wrong.is_empty(), "of {count}: {wrong:#?}");
    count
}

#[test]
fn no_everyday_command_is_refused_or_unreadable() {
    let guard = guard(Posture::Normal);
    let table: Vec<_> = commands(include_str!("../../guard/tables/everyday.txt")).collect();
    let wrong: Vec<_> =
        table.iter().filter_map(|command| Some((command, rule_for(&guard, command)?))).collect();
    assert!(table.len() >= 200 && wrong.is_empty(), "of {}: {wrong:#?}", table.len());
}

#[test]
fn every_dangerous_command_is_refused_by_its_rule() {
    assert!(
        assert_sections(include_str!("../../guard/tables/dangerous.txt"), &guard(Posture::Normal))
            >= 200
    );
}

#[test]
fn the_strict_posture_asks_only_about_what_the_normal_one_lets_through() {
    let table = include_str!("../../guard/tables/doubtful.txt");
    assert!(assert_sections(table, &guard(Posture::Strict)) >= 20);
    let normal = guard(Posture::Normal);
    let refused: Vec<_> = commands(table)
        .filter_map(|command| normal.judge_all(&[GuardedCall::shell(&command)]).objection())
        .collect();
    assert_eq!(refused, [""; 0]);
}

/// `docs/guard.md` says how to run this.
#[test]
#[ignore = "a measurement, of the commands in the file that GUARD_COMMANDS names"]
fn rates() {
    let path = std::env::var("GUARD_COMMANDS")
        .expect("GUARD_COMMANDS must name a file with one JSON string a line");
    let file = std::fs::read_to_string(path).unwrap();
    let commands: Vec<String> =
        file.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(!commands.is_empty(), "the file has no command");
    let mut times = Vec::new();
    let mut refused = 0;
    let mut unreadable = 0;
    let mut asked = 0;
    for command in &commands {
        let started = Instant::now();
        let rule = rule_for(&guard(Posture::Normal), command);
        times.push(started.elapsed());
        let strict = rule_for(&guard(Posture::Strict), command);
        match rule.as_deref() {
            Some("unreadable-command") => unreadable += 1,
            Some(_) => refused += 1,
            None => {}
        }
        asked += usize::from(strict.as_deref() == Some("strict-posture"));
        println!("{}\t{command:?}", rule.or(strict).as_deref().unwrap_or("allowed"));
    }
    times.sort();
    let [median, p99, most] = [50, 99, 100].map(|percent| times[(times.len() - 1) * percent / 100]);
    println!(
        "of {}: {refused} refused, {unreadable} unreadable, {asked} more asked about when strict",
        commands.len()
    );
    println!("a decision: median {median:?}, 99th percentile {p99:?}, at most {most:?}");
}
