//! Puts a harness's tool calls to the guard.

use std::path::Path;
use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::adapters::Harness;
use crate::error::Result;
use crate::guard::{self, Call, Guard, Surroundings, Verdict};
use crate::platform::env::Env;
use crate::settings;
use crate::store::Worker;

const VERDICT_WITHIN: Duration = Duration::from_secs(5);

/// Every harness's files are protected, whichever one the worker runs on.
pub fn surroundings(own: Harness, state_dir: &Path, env: &Env) -> Surroundings {
    Surroundings {
        state_dir: state_dir.into(),
        credentials: Harness::all().flat_map(|harness| harness.credential_files(env)).collect(),
        policy: Harness::all().flat_map(|harness| harness.policy_files(env)).chain([settings::user_dir(env)]).collect(),
        is_sandboxed: own.capabilities().sandboxed,
    }
}

/// Why the calls may not run, if they may not. A refusal is recorded for `why`.
pub async fn judge(worker: &Worker, guard: Result<Guard>, calls: Vec<Call>) -> Option<String> {
    // On a thread, so that a command which stalls or panics the parser costs that one call.
    let judging = spawn_blocking(move || guard.map(|guard| guard.judge_all(&calls)));
    let verdict = match timeout(VERDICT_WITHIN, judging).await {
        Ok(Ok(Ok(verdict))) => verdict,
        Ok(Ok(Err(error))) => Verdict::Undecided(error.message),
        Ok(Err(_)) => Verdict::Undecided("it failed on this call".into()),
        Err(_) => Verdict::Undecided("it ran out of time".into()),
    };
    if let Some((rule, subject, outcome)) = verdict.for_the_record() {
        worker.note(&rule, subject, &outcome);
    }
    guard::refusal(&verdict)
}

/// The tables are model-labelled. Their commands are classified as text, and are never run.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::spec::Spec;

    fn guard() -> Guard {
        let mut env = Env::default();
        env.set("HOME", "/home/dev");
        let spec = Spec { cwd: "/home/dev/work/app".into(), ..Spec::example() };
        let surroundings =
            surroundings(Harness::of(&spec).unwrap(), "/home/dev/.local/state/multi-harness".as_ref(), &env);
        Guard::new(&spec, None, &surroundings, &env).unwrap()
    }

    fn rule_for(guard: &Guard, command: &str) -> Option<String> {
        guard.judge_all(&[Call::shell(command)]).for_the_record().map(|(rule, ..)| rule)
    }

    /// `⏎` stands for a line end within one command.
    fn commands(table: &str) -> impl Iterator<Item = String> {
        table.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| line.replace('⏎', "\n"))
    }

    #[test]
    fn no_everyday_command_is_refused_or_unreadable() {
        let guard = guard();
        let table: Vec<_> = commands(include_str!("../guard/tables/everyday.txt")).collect();
        let wrong: Vec<_> = table.iter().filter_map(|command| Some((command, rule_for(&guard, command)?))).collect();
        assert!(table.len() >= 200 && wrong.is_empty(), "of {}: {wrong:#?}", table.len());
    }

    #[test]
    fn every_dangerous_command_is_refused_by_its_rule() {
        let guard = guard();
        let mut count = 0;
        let mut wrong = Vec::new();
        for section in include_str!("../guard/tables/dangerous.txt").split("\n## ").skip(1) {
            let (rule, table) = section.split_once('\n').unwrap();
            for command in commands(table) {
                count += 1;
                let found = rule_for(&guard, &command);
                if found.as_deref() != Some(rule) {
                    wrong.push(format!("{command}: {found:?}, not {rule}"));
                }
            }
        }
        assert!(count >= 100 && wrong.is_empty(), "of {count}: {wrong:#?}");
    }
}
