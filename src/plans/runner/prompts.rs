//! What a run says to its workers. Its own words are few, since each of them is paid for at every step.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::plans::document::{Plan, StepId};
use crate::plans::frame::Frame;
use crate::plans::run::event::{Conflict, Job, Verdict};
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
pub fn prompt(state: &State, job: &Job, frame: &dyn Frame, plan_path: &Path, has_leftovers: bool) -> String {
    let unread = Plan::default();
    let writer = Writer { state, plan: state.plan.as_ref().unwrap_or(&unread), path: plan_path.display().to_string() };
    let mut parts = match job {
        Job::Step(id) => writer.step(id, frame),
        Job::Review => writer.review(),
        Job::Fix => writer.fix(),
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
            self.plan.introduction.clone(),
            if total > 1 { self.outline() } else { String::new() },
            frame.background(self.plan, step).unwrap_or_default(),
            section("Your step:", &step.text),
        ]
    }

    fn outline(&self) -> String {
        let lines = self.plan.steps.iter().zip(&self.state.steps).enumerate().map(|(at, (step, own))| {
            let state = match (own.is_unchanged, own.is_done() || step.is_ticked) {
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
        let parts = [&self.plan.introduction].into_iter().chain(self.plan.steps.iter().map(|step| &step.text));
        let text = parts.chain([&self.plan.remainder]).map(String::as_str).collect::<Vec<_>>().join("\n\n");
        let title = if text.len() > MAX_PLAN_QUOTED { "Its start; read the rest in its file:" } else { "The plan:" };
        section(title, &text::indented(&text::head(text.trim(), MAX_PLAN_QUOTED)))
    }

    fn review(&self) -> Vec<String> {
        let state = self.state;
        let lapsed = state.standing.iter().flat_map(|(_, lapsed)| lapsed.clone()).collect::<Vec<_>>();
        let earlier = state.review.as_ref().filter(|review| review.verdict == Verdict::Revise);
        vec![
            format!(
                "Review the work that was done for the plan in {}. Judge whether the work does what \
                 each step asks, and does it correctly. The summaries below are its workers' claims. Answer `revise` \
                 only for what must change before a merge, with a finding for each: a bug, a step left undone, a \
                 weakened test.",
                self.path
            ),
            self.whole_plan(),
            self.outline(),
            section("These checks pass:", &state.checks().join("\n")),
            section("These passed after their own steps, and fail now:", &lapsed.join("\n")),
            section(
                "The work changed these files, which a check runs:",
                &Vec::from_iter(state.touched_checks.clone()).join("\n"),
            ),
            section("The last review found:", &earlier.map(|review| review.listed()).unwrap_or_default()),
            section("The worker who was to fix that says:", &earlier.and(state.fixer_said.clone()).unwrap_or_default()),
        ]
    }

    fn fix(&self) -> Vec<String> {
        let review =
            self.state.review.as_ref().filter(|review| self.state.is_reviewed && review.verdict == Verdict::Revise);
        vec![
            format!(
                "Every step of the plan in {} has been done. Put right what follows, and do nothing else. If you find \
                 that a point is mistaken, leave it and say why. Do not edit the plan.",
                self.path
            ),
            self.plan.introduction.clone(),
            section("A review found:", &review.map(|review| review.listed()).unwrap_or_default()),
        ]
    }

    fn resolve(&self, Conflict { target, paths, failed_check }: &Conflict) -> Vec<String> {
        vec![
            format!(
                "Your directory has the work for the plan in {}, and `git merge {target:.12}` is under way in it. Finish \
                 that merge so that both sides keep what they meant. Do not abort it.",
                self.path
            ),
            section("These files have conflicts:", &paths.join("\n")),
            section(
                "Git found no conflict, but the two together fail",
                &text::head(failed_check.as_deref().unwrap_or(""), 8000),
            ),
        ]
    }
}
