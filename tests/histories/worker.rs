//! What a worker does with its prompt.

use std::path::Path;

use crate::events::Turn;
use crate::generate::{Habit, Subject, Verb};
use crate::invariants::{self, Invariant, Verdict};
use crate::model::{OLD, PLAN, Step};
use crate::run::Session;

/// The prompt that has a lone worker do its work again, on the person's branch as it is now.
pub const CATCH_UP: &str = "Catch up.";

impl Session {
    /// Does the turn's work, during `verb`, and returns the answer.
    pub fn work(&mut self, Turn { prompt, dir, .. }: &Turn, verb: Verb) -> Verdict<String> {
        if prompt.starts_with("Review") {
            return Ok(r#"{"verdict": "approve"}"#.into());
        }
        if prompt.starts_with("Verify") {
            return Ok(
                r#"{"lines": [{"number": 1, "met": true, "evidence": "It is there."}]}"#.into()
            );
        }
        self.world.note(format!(
            "    # A worker is told: {:.90}",
            prompt.lines().next().unwrap_or_default()
        ));
        let mut kept = String::new();
        let script = if prompt.starts_with("Do step") {
            self.do_step(prompt, verb)?
        } else if prompt.starts_with(CATCH_UP) {
            let reset =
                format!("git reset -q --hard {}; git clean -qfd", self.model.checkout.branch);
            format!("{reset}; echo step 1 >step-1; echo formatted >stamp")
        } else if self.options.ignores_conflicts
            && !self.are_causes_gone
            && !conflicts_in(prompt).is_empty()
        {
            self.count("worker: ignores a conflict");
            return Ok("Resolved.".into());
        } else {
            kept = self.resolve(prompt, dir);
            self.count("worker: mends");
            format!(
                "rm -f bug sloppy{}; cp deps lock",
                if self.are_causes_gone { " hard-bug" } else { "" }
            )
        };
        self.world.sh("    worker", dir, &script);
        Ok(format!("Done.\n{kept}"))
    }

    fn do_step(&mut self, prompt: &str, verb: Verb) -> Verdict<String> {
        let own_text = prompt.rsplit("Your step:").next().unwrap_or_default();
        let step = self.model.steps.iter().find(|step| own_text.contains(&step.order()));
        let Step { id, habit, .. } = match self.model.subject {
            Subject::Worker => self.model.steps[0],
            _ => invariants::step_is_due(&self.world, &self.model, step)?,
        };
        // A killed runner's worker may get its prompt during any later command.
        Invariant::EachStepLandsOnce
            .require(verb == Verb::Run || self.may_have_orphan, "a step was started")?;
        self.count(format!("worker: {habit:?}"));

        let append = |path: &str| {
            format!("[ ! -e {path} ] || grep -qx 'step {id}' {path} || echo step {id} >>{path}")
        };
        let commit = format!("git add -A; git commit -qm 'Work on {id}'");
        let rest = match habit {
            Habit::Plain => ":".into(),
            Habit::EditsShared => append("shared"),
            Habit::EditsOld => append("old"),
            Habit::Commits => commit,
            Habit::SwitchesBranch => {
                format!("git switch -qc side-{}; {commit}", self.model.next_number())
            }
            Habit::WritesIgnored => "mkdir -p ignored; echo cache >ignored/cache".into(),
            Habit::NeedsIgnored => {
                "mkdir -p ignored; echo lib >ignored/lib; echo lib >uses-lib".into()
            }
            Habit::ChangesDependencies => append("deps"),
            Habit::Sloppy => "echo sloppy >sloppy".into(),
            Habit::FailsOnce => "echo bug >bug".into(),
            Habit::KeepsFailing if self.are_causes_gone => "rm -f hard-bug".into(),
            Habit::KeepsFailing => "echo bug >hard-bug".into(),
        };
        Ok(format!("echo step {id} >step-{id}; {rest}"))
    }

    /// Resolves each conflict so that both sides keep what they meant. Returns the lines that say
    /// so.
    fn resolve(&mut self, prompt: &str, dir: &Path) -> String {
        let paths = conflicts_in(prompt);
        for &path in &paths {
            self.count("worker: resolves a conflict");
            let file = dir.join(path);
            if !file.exists() || path == "old" && self.model.dropped.contains(OLD) {
                self.world.sh("    worker", dir, &format!("rm -f {path}"));
                continue;
            }
            let text = if path == PLAN || path.ends_with("PLAN.md") {
                self.model.plan_text(|step| dir.join(format!("step-{}", step.id)).exists())
            } else {
                let is_wanted = |line: &&str| {
                    !line.starts_with(['<', '|', '=', '>'])
                        && !self.model.dropped.contains(&format!("{path}:{line}"))
                };
                self.world
                    .read(&file)
                    .lines()
                    .filter(is_wanted)
                    .map(|line| format!("{line}\n"))
                    .collect()
            };
            self.world.write(&file, &text);
        }
        paths.iter().map(|path| format!("Keep: {path}\n")).collect()
    }
}

/// Lists the files that a prompt says have conflicts.
fn conflicts_in(prompt: &str) -> Vec<&str> {
    let section = prompt.split("\n\n").find(|part| part.starts_with("These files have conflicts"));
    section.into_iter().flat_map(|section| section.lines().skip(1)).collect()
}
