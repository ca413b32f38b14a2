//! What a run says to its workers. Its own words are few, since each of them is paid for at every
//! step.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use crate::forge::comments::Comment;
use crate::model::sign_off::MAX_DESCRIPTION;
use crate::plans::document::{Plan, StepId, distinct};
use crate::plans::frame::Frame;
use crate::plans::run::event::{Finding, Goal};
use crate::plans::run::facts::RunConflict;
use crate::plans::run::person::{BlockingPoint, Decision};
use crate::plans::run::pull::round::Round;
use crate::plans::run::state::RunState;
use crate::text;

const MAX_PLAN_QUOTED: usize = 60_000;
const MAX_QUESTION_QUOTED: usize = 1000;
/// How many steps on either side of its own a worker is shown.
const NEIGHBOURS: usize = 3;
const LEFTOVERS: &str = "An earlier worker has begun this, and its changes are in your directory. \
                         `git status` shows them.";
const SIGN_OFF: &str = "End your answer with these lines:\nSubject: a commit subject for the \
                        change\nFor the person: something that only a person can do, in the \
                        plan's words; a line for each, if any\nStatus: done\nIf the plan is \
                        wrong, a check contradicts the task, or you cannot finish, force nothing: \
                        say why, and end with `Status: blocked` or `Status: partial`. The person \
                        is then asked.";

/// Returns the schema of the answer for a goal whose worker only reads.
pub fn schema(goal: &Goal) -> Option<Map<String, Value>> {
    let finding = json!({
        "type": "object", "required": ["problem"],
        "properties": {
            "path": {"type": ["string", "null"]},
            "line": {"type": ["integer", "null"]},
            "problem": {"type": "string"},
        },
    });
    let review = json!({"type": "object", "required": ["verdict"], "properties": {
        "verdict": {"enum": ["approve", "revise"]}, "findings": {"type": "array", "items": finding},
        "notes": {"type": "array", "items": {"type": "string"}},
    }});
    match goal {
        Goal::Review => review.as_object().cloned(),
        Goal::Ask(question) => Some(question.schema.clone()),
        Goal::Step(_) | Goal::Fix | Goal::Resolve => None,
    }
}

/// Returns whether a goal's worker is given the diff of the work.
pub fn needs_diff(goal: &Goal) -> bool {
    matches!(goal, Goal::Review | Goal::Fix)
        || matches!(goal, Goal::Ask(question) if question.needs_diff)
}

/// Returns the paragraph that says where the copies of the files beside the plan are, if there are
/// any.
pub fn companions(folder: &Path, names: &[PathBuf]) -> Option<String> {
    let names = Vec::from_iter(names.iter().map(|name| name.display().to_string())).join("\n");
    let title = format!(
        "These files lie beside the plan, and your directory lacks them. Read them in {}:",
        folder.display()
    );
    (!names.is_empty()).then(|| section(&title, &names))
}

/// Writes a worker's first task. Each of its private methods gives some of the paragraphs.
pub struct PromptWriter<'a> {
    pub state: &'a RunState,
    pub frame: &'a dyn Frame,
    pub plan: &'a Plan,
    /// Where the worker can read the whole plan.
    pub path: String,
    /// The review's findings that a fix is to put right.
    pub findings: Vec<&'a Finding>,
    /// For a later review: the diff since the last one.
    pub since_review: Option<String>,
    pub has_leftovers: bool,
}

fn section(title: &str, words: &str) -> String {
    if words.is_empty() { String::new() } else { format!("{title}\n{words}") }
}

fn list(title: &str, items: impl IntoIterator<Item = impl ToString>) -> String {
    let item = |item: String| format!("- {}", item.trim().replace('\n', "\n  "));
    section(title, &Vec::from_iter(items.into_iter().map(|one| item(one.to_string()))).join("\n"))
}

impl PromptWriter<'_> {
    /// Writes the task for a goal.
    pub fn prompt(&self, goal: &Goal) -> String {
        let mut parts = match goal {
            Goal::Step(id) => self.step(id),
            Goal::Review => self.review(),
            Goal::Fix => self.fix(),
            Goal::Resolve => {
                self.state.conflict.iter().flat_map(|conflict| self.resolve(conflict)).collect()
            }
            Goal::Ask(question) => vec![question.prompt.clone()],
        };
        parts.extend(self.decisions());
        parts.extend(self.has_leftovers.then(|| LEFTOVERS.into()));
        parts.extend(self.state.remarks.iter().cloned());
        parts.extend(matches!(goal, Goal::Step(_) | Goal::Fix).then(|| SIGN_OFF.into()));
        parts.retain(|part| !part.is_empty());
        parts.join("\n\n")
    }

    fn decisions(&self) -> [String; 3] {
        let words = |Decision { text, question }: &Decision| match question {
            Some(question) => {
                format!("Asked: {}\nAnswer: {text}", text::line(question, MAX_QUESTION_QUOTED))
            }
            None => text.clone(),
        };
        let accepted = self
            .state
            .accepted
            .iter()
            .filter(|point| point.is_a_verdict() || matches!(point, BlockingPoint::Concern(_)));
        let pull = &self.state.pull;
        let unreplied = pull.round.iter().flat_map(|round| round.replies(&self.state.range.tip));
        let request = |(comment, reply): (&Comment, String)| {
            let on =
                comment.place.as_ref().map(|place| format!("On {place}: ")).unwrap_or_default();
            format!("{on}{}\nReply: {reply}", text::line(&comment.body, MAX_QUESTION_QUOTED))
        };
        let requests =
            pull.requests.iter().map(|(comment, reply)| (comment, reply.clone())).chain(unreplied);
        [
            list(
                "The person who runs the plan has said this, the newest last. It outranks the \
                 plan:",
                self.state.decisions.iter().map(words),
            ),
            list("They accept these as they are:", accepted),
            list(
                "Reviewers have said this on the pull request. What was done for it outranks the \
                 plan:",
                requests.map(request),
            ),
        ]
    }

    fn step(&self, id: &StepId) -> Vec<String> {
        let Some(at) = self.state.index_of(id) else { return Vec::new() };
        let step = &self.plan.steps[at];
        let total = self.plan.steps.len();
        let neighbours = at.saturating_sub(NEIGHBOURS)..total.min(at + NEIGHBOURS + 1);
        vec![
            format!(
                "Do step {} of {total} of the plan in {}, and no other step. Leave the plan's \
                 text alone: it is ticked for you. In your answer, describe the change in at most \
                 {MAX_DESCRIPTION} bytes. That is its commit's message, and your notes for the \
                 next steps.",
                at + 1,
                self.path
            ),
            self.plan.shared_text(Some(at)),
            if total > 1 {
                self.outline("The steps around yours:", neighbours, MAX_DESCRIPTION)
            } else {
                String::new()
            },
            self.frame.background(self.plan, step).unwrap_or_default(),
            section("Your step:", &step.text),
        ]
    }

    /// Lists these steps, each with up to `room` bytes of its worker's notes.
    fn outline(&self, title: &str, steps: std::ops::Range<usize>, room: usize) -> String {
        let line = |at: usize| {
            let (step, own) = (&self.plan.steps[at], &self.state.steps[at]);
            let state = match () {
                () if own.is_unchanged => " (its worker changed nothing)",
                () if own.is_done() && !own.is_merged() => " (done)",
                () if step.is_skipped => " (skipped on purpose)",
                () if step.is_ticked || own.is_done() => " (done before this work began)",
                () => "",
            };
            let notes = text::head(&own.sign_off.description, room).replace('\n', "\n   ");
            format!("{}. {}{state} {notes}", at + 1, step.title).trim_end().to_owned()
        };
        section(title, &Vec::from_iter(steps.map(line)).join("\n"))
    }

    /// Quotes the plan, since a worker that cannot write may be kept from reading outside its
    /// directory too.
    fn whole_plan(&self) -> String {
        let text = self.plan.whole_text();
        let title = if text.len() > MAX_PLAN_QUOTED {
            "Its start; read the rest in its file:"
        } else {
            "The plan:"
        };
        section(title, &text::indented(&text::head(text.trim(), MAX_PLAN_QUOTED)))
    }

    fn review(&self) -> Vec<String> {
        let (state, total) = (self.state, self.plan.steps.len());
        let resolved = distinct(
            state
                .resolutions
                .iter()
                .flat_map(|one| [&one.conflicts, &one.changed])
                .flatten()
                .cloned()
                .collect(),
        );
        let criteria = [self.frame.criteria(), self.plan.criteria.clone()].join("\n");
        let terms = &state.orders().wanted.terms;
        let parts = [
            format!(
                "Review the work that was done for the plan in {}. Judge whether the work does \
                 what each step asks, and does it correctly. Answer `revise` only for what must \
                 change before a merge, with a finding for each: a bug, a step left undone, a \
                 weakened test. Anything less goes into `notes`. Boxes are ticked by code.",
                self.path
            ),
            self.whole_plan(),
            section(
                "Hold the work to these criteria:",
                &text::indented(&text::head(criteria.trim(), MAX_PLAN_QUOTED)),
            ),
            self.outline(
                "The steps, with what their workers claim:",
                0..total,
                MAX_PLAN_QUOTED / total.max(1),
            ),
            list("They have left this to a person:", state.for_person()),
            list("These checks pass:", state.final_checks()),
            list("The workers could change only these paths:", state.allow()),
            list("They could not change these:", &terms.forbid.0),
            list("They could not run these commands:", &terms.forbid_commands.0),
            section(
                "The work was merged with newer commits of the person's, and a worker resolved \
                 conflicts in these files. The diff starts from those commits. Check that it \
                 undoes none of them:",
                &resolved.join("\n"),
            ),
            section(
                "That worker says:",
                state.resolutions.last().map_or("", |resolution| &resolution.summary),
            ),
            list(
                "Code has found these in the diff. Check that the plan calls for each:",
                state.concerns.iter().filter(|concern| !state.accepts(concern)),
            ),
        ];
        parts.into_iter().chain(self.later_review()).collect()
    }

    fn later_review(&self) -> Vec<String> {
        let Some(((_, earlier), diff)) = self.state.review.as_ref().zip(self.since_review.as_ref())
        else {
            return Vec::new();
        };
        vec![
            "This work has been reviewed before. Judge only whether each earlier finding has been \
             put right or rightly declined, and whether what has changed since is right. Anything \
             else goes into `notes`, unless it is a serious bug."
                .into(),
            list("The last review found:", self.state.open_findings(earlier)),
            section("The worker who was to fix that says:", &self.state.last_fix),
            if diff.is_empty() {
                "Nothing has changed since.".into()
            } else {
                section("Changed since:", &text::indented(diff))
            },
        ]
    }

    fn fix(&self) -> Vec<String> {
        let of_forge = self.state.pull.round_to_fix().map(Round::paragraphs).unwrap_or_default();
        let parts = vec![
            format!(
                "Every step of the plan in {} has been done. Put right what follows, and do \
                 nothing else. If you find that a point is mistaken, leave it and say why. Leave \
                 the plan's text alone.",
                self.path
            ),
            self.whole_plan(),
            section(
                "The finished work fails this check:",
                self.state.current.failed_check.as_deref().unwrap_or_default(),
            ),
            list("A review found:", &self.findings),
            section("The last worker who was to fix something said:", &self.state.last_fix),
            list(
                "Act on each of these, from the person. A question needs only an answer:",
                self.state.advice_to_fix(),
            ),
        ];
        [parts, of_forge].concat()
    }

    fn resolve(
        &self,
        RunConflict { target, tip, paths, failed_check, dropped, .. }: &RunConflict,
    ) -> Vec<String> {
        let dropped = dropped.as_ref().map(|dropped| {
            format!(
                "The work began on {dropped:.12}, which the person has since dropped. Bring back \
                 nothing that only that has."
            )
        });
        vec![
            format!(
                "Your directory has the work for the plan in {} (commit {tip:.12}), as git has \
                 merged it with the person's branch (commit {target:.12}). Make the files right, \
                 so that both sides keep what they meant. Undo no change of the person's, and \
                 weaken no test. Run no `git merge`: the merge is committed for you. If the two \
                 cannot both hold, say why, and end with the line `Status: blocked`.",
                self.path
            ),
            dropped.unwrap_or_default(),
            section(
                "These files have conflicts. Where one is binary, or a side has deleted or \
                 renamed it, there are no markers, so compare the two commits. Edit or delete \
                 each, or if it is right as it is, put the line `Keep: PATH` in your answer:",
                &paths.join("\n"),
            ),
            section(
                "Git found no conflict, but the two together fail",
                &text::ends(failed_check.as_deref().unwrap_or(""), 8000),
            ),
        ]
    }
}
