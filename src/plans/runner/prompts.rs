//! What a run says to its workers. Its own words are few, since each of them is paid for at every step.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::plans::document::{Plan, StepId, distinct};
use crate::plans::frame::Frame;
use crate::plans::run::Observation;
use crate::plans::run::event::{Job, Verdict};
use crate::plans::run::facts::Conflict;
use crate::plans::run::state::State;
use crate::text;

const MAX_PLAN_QUOTED: usize = 60_000;
const LEFTOVERS: &str =
    "An earlier worker has begun this, and its changes are in your directory. `git status` shows them.";

/// What the answer of a job that only reads must fit.
pub fn schema(job: &Job) -> Option<Map<String, Value>> {
    let finding = json!({"type": "object", "required": ["problem"], "properties": {
        "path": {"type": ["string", "null"]}, "line": {"type": ["integer", "null"]}, "problem": {"type": "string"},
    }});
    let review = json!({"type": "object", "required": ["verdict"], "properties": {
        "verdict": {"enum": ["approve", "revise"]}, "findings": {"type": "array", "items": finding},
    }});
    match job {
        Job::Review => review.as_object().cloned(),
        Job::Ask(question) => Some(question.schema.clone()),
        Job::Step(_) | Job::Fix | Job::Resolve => None,
    }
}

pub fn needs_diff(job: &Job) -> bool {
    matches!(job, Job::Review) || matches!(job, Job::Ask(question) if question.needs_diff)
}

/// A worker's first task. `plan_path` is where it can read the whole plan.
pub fn prompt(state: &State, job: &Job, observed: &Observation, plan_path: &Path, has_leftovers: bool) -> String {
    let unread = Plan::default();
    let writer = Writer { state, plan: state.plan.as_ref().unwrap_or(&unread), path: plan_path.display().to_string() };
    let mut parts = match job {
        Job::Step(id) => writer.step(id, &*observed.frame),
        Job::Review => writer.review(),
        Job::Fix => writer.fix(observed),
        Job::Resolve => state.conflict.iter().flat_map(|conflict| writer.resolve(conflict)).collect(),
        Job::Ask(question) => vec![question.prompt.clone()],
    };
    if has_leftovers {
        parts.push(LEFTOVERS.into());
    }
    parts.extend(state.remarks.iter().cloned());
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}

/// Gives the paragraph that says where the copies of the files beside the plan are, if there are any.
pub fn companions(folder: &Path, names: &[PathBuf]) -> Option<String> {
    let names = Vec::from_iter(names.iter().map(|name| name.display().to_string())).join("\n");
    let title =
        format!("These files lie beside the plan, and your directory lacks them. Read them in {}:", folder.display());
    (!names.is_empty()).then(|| section(&title, &names))
}

/// Each of its methods gives the paragraphs of one prompt.
struct Writer<'a> {
    state: &'a State,
    plan: &'a Plan,
    path: String,
}

fn section(title: &str, words: &str) -> String {
    if words.is_empty() { String::new() } else { format!("{title}\n{words}") }
}

impl Writer<'_> {
    fn step(&self, id: &StepId, frame: &dyn Frame) -> Vec<String> {
        let Some(at) = self.state.index_of(id) else { return Vec::new() };
        let step = &self.plan.steps[at];
        let total = self.plan.steps.len();
        vec![
            format!(
                "Do step {} of {total} of the plan in {}, and no other step. Do not edit the plan: it is ticked for you. \
                 End with a summary of two sentences, for whoever comes next.",
                at + 1,
                self.path
            ),
            self.plan.shared_text(Some(at)),
            if total > 1 { self.outline() } else { String::new() },
            frame.background(self.plan, step).unwrap_or_default(),
            section("Your step:", &step.text),
        ]
    }

    fn outline(&self) -> String {
        let lines = self.plan.steps.iter().zip(&self.state.steps).enumerate().map(|(at, (step, own))| {
            let state = match (own.is_unchanged, own.is_done() || step.is_ticked) {
                _ if step.is_skipped => " (skipped)",
                (true, _) => " (its worker changed nothing)",
                (false, true) => " (done)",
                (false, false) => "",
            };
            format!("{}. {}{state} {}", at + 1, step.title, own.summary).trim_end().to_owned()
        });
        section("The steps:", &lines.collect::<Vec<_>>().join("\n"))
    }

    /// A worker that cannot write may be kept from reading outside its directory too.
    fn whole_plan(&self) -> String {
        let text = self.plan.whole_text();
        let title = if text.len() > MAX_PLAN_QUOTED { "Its start; read the rest in its file:" } else { "The plan:" };
        section(title, &text::indented(&text::head(text.trim(), MAX_PLAN_QUOTED)))
    }

    fn review(&self) -> Vec<String> {
        let state = self.state;
        let earlier =
            state.review.as_ref().map(|(_, review)| review).filter(|review| review.verdict == Verdict::Revise);
        let resolved = distinct(
            state.resolutions.iter().flat_map(|one| [&one.conflicts, &one.changed]).flatten().cloned().collect(),
        );
        vec![
            format!(
                "Review the work that was done for the plan in {}. Judge whether the work does what \
                 each step asks, and does it correctly. The summaries below are its workers' claims. Answer `revise` \
                 only for what must change before a merge, with a finding for each: a bug, a step left undone, a \
                 weakened test.",
                self.path
            ),
            self.whole_plan(),
            section(
                "Hold the work to these criteria:",
                &text::indented(&text::head(&self.plan.criteria, MAX_PLAN_QUOTED)),
            ),
            self.outline(),
            section("These checks pass:", &state.final_checks().join("\n")),
            section(
                "The work was merged with newer commits of the person's, and a worker resolved conflicts in these files. \
                 The diff starts from those commits. Check that it undoes none of them:",
                &resolved.join("\n"),
            ),
            section("That worker says:", state.resolutions.last().map_or("", |resolution| &resolution.summary)),
            section(
                "The work changed these files, which a check runs:",
                &Vec::from_iter(state.touched_checks.clone()).join("\n"),
            ),
            section("The last review found:", &earlier.map(|review| review.listed()).unwrap_or_default()),
            section(
                "The worker who was to fix that says:",
                &earlier.and(state.fixes.last().cloned()).unwrap_or_default(),
            ),
        ]
    }

    fn fix(&self, observed: &Observation) -> Vec<String> {
        let review = self.state.review.as_ref().filter(|(basis, _)| observed.upholds(basis, self.state));
        let review = review.map(|(_, review)| review).filter(|review| review.verdict == Verdict::Revise);
        vec![
            format!(
                "Every step of the plan in {} has been done. Put right what follows, and do nothing else. If you find \
                 that a point is mistaken, leave it and say why. Do not edit the plan.",
                self.path
            ),
            self.plan.shared_text(None),
            section(
                "The finished work fails this check:",
                self.state.current.failed_check.as_deref().unwrap_or_default(),
            ),
            section("A review found:", &review.map(|review| review.listed()).unwrap_or_default()),
        ]
    }

    fn resolve(&self, Conflict { target, tip, paths, failed_check, dropped, .. }: &Conflict) -> Vec<String> {
        let dropped = dropped.as_ref().map(|dropped| {
            format!("The work began on {dropped:.12}, which the person has since dropped. Bring back nothing that only that has.")
        });
        vec![
            format!(
                "Your directory has the work for the plan in {} (commit {tip:.12}), as git has merged it with the person's \
                 branch (commit {target:.12}). Make the files right, so that both sides keep what they meant. Undo no change \
                 of the person's, and weaken no test. Run no `git merge`: the merge is committed for you.",
                self.path
            ),
            dropped.unwrap_or_default(),
            section(
                "These files have conflicts. Where one is binary, or a side has deleted or renamed it, there are no markers, \
                 so compare the two commits. Edit or delete each, or if it is right as it is, put the line `Keep: PATH` in \
                 your answer:",
                &paths.join("\n"),
            ),
            section(
                "Git found no conflict, but the two together fail",
                &text::head(failed_check.as_deref().unwrap_or(""), 8000),
            ),
        ]
    }
}
