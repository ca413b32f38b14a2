//! Has a worker that cannot write assess a request, and writes the plan that it proposes.

use std::path::{Component, Path, PathBuf};

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::document::Plan;
use super::frame::{Frame, FrameAction, PLAN_TOPIC, Patch, PatchTarget};
use super::run::event::{Question, RunEnding};
use super::run::state::RunState;
use super::store::Run;
use crate::contract::Paths;
use crate::error::Result;
use crate::model::outcome::Outcome;
use crate::settings::file;
use crate::text;

const TOPIC: &str = "draft";
const INSTRUCTIONS: &str = "Assess the request below before any work is done on it. Read the code \
                            that it concerns. Give `evidence` with paths that exist, what is \
                            `existing` and can be reused, the options that you reject and why, and \
                            the smallest slice that is useful. Then recommend one thing: `plan`, \
                            with its steps; `direct` for a small change, with one step; `reject`, \
                            with none; or `ask`, with a `question`, if only the person can settle \
                            something that would change the plan. Each step is done by a worker \
                            who sees only that step's text, and must leave the checks passing. \
                            `allow` has globs for the files that may change. `checks` has shell \
                            commands that pass now and must pass after every step. A small change \
                            must stay small.";

/// A drafter's answer.
#[derive(Deserialize)]
pub struct Assessment {
    pub evidence: Vec<Evidence>,
    #[serde(default)]
    existing: Value,
    #[serde(default)]
    rejected_options: Value,
    pub smallest_slice: String,
    pub recommendation: Recommendation,
    question: Option<String>,
    #[serde(default)]
    allow: Vec<String>,
    #[serde(default)]
    checks: Vec<String>,
    #[serde(default)]
    pub depends_on: Vec<String>,
    #[serde(default)]
    steps: Vec<DraftStep>,
}

/// Something that the drafter has seen.
#[derive(Deserialize)]
pub struct Evidence {
    pub path: String,
    pub fact: String,
}

/// What the drafter would do.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recommendation {
    Plan,
    Direct,
    Reject,
    Ask,
}

/// One step of a draft.
#[derive(Deserialize)]
struct DraftStep {
    title: String,
    text: String,
    #[serde(default)]
    context_needed: Vec<String>,
}

/// Returns a JSON object's fields. Any other value has none.
pub fn object(schema: Value) -> Map<String, Value> {
    if let Value::Object(schema) = schema { schema } else { Map::new() }
}

fn schema() -> Map<String, Value> {
    let text = json!({"type": "string"});
    let texts = json!({"type": "array", "items": text});
    let prose = json!({"type": ["array", "string"]});
    let list_of = |one: &str, other: &str| {
        json!({
            "type": "array",
            "items": {
                "type": "object", "required": [one, other],
                "properties": {one: text, other: text},
            },
        })
    };
    object(json!({
        "type": "object", "required": ["evidence", "smallest_slice", "recommendation"],
        "properties": {
            "evidence": list_of("path", "fact"), "existing": prose, "rejected_options": prose,
            "smallest_slice": text,
            "recommendation": {"enum": ["plan", "direct", "reject", "ask"]},
            "question": text, "allow": texts, "checks": texts, "depends_on": texts,
            "steps": list_of("title", "text"),
        },
    }))
}

/// Returns the drafter's newest answer, if there is one.
pub fn newest(state: &RunState) -> Option<&Value> {
    state.answers_on(TOPIC).next_back().map(|answer| &answer.data)
}

/// Resolves a cited file, with or without a line number, to a path from `dir`. Returns `None` if
/// `dir` has no such file.
pub fn cited_path(dir: &Path, cited: &str) -> Option<PathBuf> {
    let without_lines =
        cited.trim_end_matches(|c: char| c.is_ascii_digit() || matches!(c, ':' | '-'));
    let exists = |path: &PathBuf| {
        path.starts_with(dir)
            && path.components().all(|part| part != Component::ParentDir)
            && path.exists()
    };
    let found = [cited, without_lines]
        .iter()
        .filter(|path| !path.is_empty())
        .map(|path| dir.join(path))
        .find(exists)?;
    Some(found.strip_prefix(dir).ok()?.into())
}

/// Reads a list or a sentence, however the model has shaped it.
fn items(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::String(words) => vec![text::line(words, 2000)],
        Value::Array(values) => values.iter().map(|value| items(value).join(": ")).collect(),
        Value::Object(fields) => fields.values().flat_map(items).collect(),
        other => vec![other.to_string()],
    }
}

fn listed(title: &str, items: &[String]) -> String {
    // In backticks or as a box, the start of an item could be taken for a check or a step.
    let lines: Vec<_> =
        items.iter().filter(|item| !item.is_empty()).map(|item| format!("> - {item}\n")).collect();
    if lines.is_empty() { String::new() } else { format!("{title}\n\n{}\n", lines.concat()) }
}

impl Assessment {
    /// Returns why the answer must be given again, if it must. Its paths start at `dir`.
    pub fn objection(
        answer: &Value,
        dir: &Path,
        may_depend_on: impl Fn(&str) -> bool,
    ) -> Option<String> {
        let assessment = match Self::deserialize(answer) {
            Ok(assessment) => assessment,
            Err(error) => return Some(format!("The answer cannot be read: {error}.")),
        };
        let cited = assessment.evidence.iter().map(|evidence| evidence.path.clone());
        let missing: Vec<_> = cited.filter(|path| cited_path(dir, path).is_none()).collect();
        if !missing.is_empty() {
            return Some(format!(
                "Your evidence cites paths that are not in your directory: {}.",
                text::some(&missing)
            ));
        }
        match (assessment.recommendation, assessment.question.as_deref().unwrap_or_default().trim())
        {
            (Recommendation::Ask, "") => return Some("To `ask`, give the `question`.".into()),
            (Recommendation::Ask | Recommendation::Reject, _) => return None,
            (Recommendation::Plan | Recommendation::Direct, _) => {}
        }
        if let Some(name) = assessment.depends_on.iter().find(|name| !may_depend_on(name)) {
            return Some(format!(
                "It cannot depend on {}, so take that out of `depends_on`.",
                text::line(name, 200)
            ));
        }
        if let Err(error) = Paths::new(&assessment.allow, &[]) {
            return Some(format!("`allow` is wrong: {error}."));
        }
        let steps = assessment.steps.len();
        let read = Plan::parse(&assessment.plan("Plan", "A request"), &[]).unwrap_or_default();
        if steps == 0 && assessment.recommendation == Recommendation::Plan {
            Some("A plan needs at least one step.".into())
        } else if read.steps.len() != steps.max(1)
            || assessment.checks.iter().any(|check| !read.checks.contains(&check.trim().into()))
        {
            Some(
                "Each check must be one line, and no step's text may have a heading that reads as \
                 a step."
                    .into(),
            )
        } else {
            None
        }
    }

    /// Writes the plan's Markdown.
    pub fn plan(&self, title: &str, request: &str) -> String {
        let keys = [("allow", &self.allow), ("depends_on", &self.depends_on)].into_iter();
        let keys: String = keys
            .filter(|(_, list)| !list.is_empty())
            .map(|(key, list)| format!("{key}: {}\n", json!(list)))
            .collect();
        let front = if keys.is_empty() { keys } else { format!("---\n{keys}---\n") };
        let evidence: Vec<_> = self
            .evidence
            .iter()
            .map(|seen| text::line(&format!("{}: {}", seen.path, seen.fact), 2000))
            .collect();
        let check = |check: &String| match check.trim() {
            check if check.contains('`') => format!("Check: `` {check} ``\n\n"),
            check => format!("Check: `{check}`\n\n"),
        };
        let whole = [DraftStep {
            title: text::subject(&self.smallest_slice).unwrap_or("Make the change".into()),
            text: self.smallest_slice.clone(),
            context_needed: Vec::new(),
        }];
        let steps = if self.steps.is_empty() { &whole } else { &self.steps[..] };
        let step = |(at, step): (usize, &DraftStep)| {
            let pages = (!step.context_needed.is_empty()).then(|| {
                format!("context-needed: {}\n\n", text::line(&step.context_needed.join(", "), 300))
            });
            let text = step.text.trim().lines().collect::<Vec<_>>().join("\n  ");
            format!(
                "## Step {}: {}\n\n{}- [ ] {text}\n\n",
                at + 1,
                text::line(&step.title, 120),
                pages.unwrap_or_default()
            )
        };
        let parts = [
            format!(
                "{front}# Plan: {title}\n\nThe request:\n\n{}\n\n",
                text::indented(request.trim())
            ),
            listed("The smallest useful slice:", &[text::line(&self.smallest_slice, 2000)]),
            listed("Evidence:", &evidence),
            listed("What exists already:", &items(&self.existing)),
            listed("Rejected options:", &items(&self.rejected_options)),
            self.checks.iter().map(check).collect(),
            steps.iter().enumerate().map(step).collect(),
        ];
        parts.concat().trim_end().to_owned() + "\n"
    }
}

/// How far the drafting has come. Each reply to a draft begins another round.
pub enum Drafting {
    Needs(FrameAction),
    /// The drafter proposes a plan. `name` is that of the patch in which the plan is to be written.
    Proposes {
        assessment: Box<Assessment>,
        name: String,
    },
    Written,
}

/// Returns how far the drafting of `request` has come. `written` is the plan as it is now, if there
/// is one.
pub fn drafting(state: &RunState, written: Option<&str>, request: &str) -> Drafting {
    let round = state.replies_on(PLAN_TOPIC).len();
    let name = format!("draft {}", round + 1);
    if state.patches.contains(&name) && written.is_some() {
        return Drafting::Written;
    }
    let answer = state.answers_on(TOPIC).rfind(|answer| answer.round == round);
    match answer.and_then(|answer| Assessment::deserialize(&answer.data).ok()) {
        Some(assessment) if assessment.recommendation == Recommendation::Reject => {
            let advice = format!(
                "the drafter advises against it: {}",
                text::line(&assessment.smallest_slice, 1000)
            );
            Drafting::Needs(FrameAction::End(RunEnding {
                topic: Some(PLAN_TOPIC.into()),
                ..RunEnding::saying(Outcome::Completed, advice)
            }))
        }
        Some(Assessment { recommendation: Recommendation::Ask, question, .. }) => {
            let asking = RunEnding::saying(Outcome::NeedsInput, question.unwrap_or_default());
            Drafting::Needs(FrameAction::End(RunEnding {
                topic: Some(PLAN_TOPIC.into()),
                ..asking
            }))
        }
        Some(assessment) => Drafting::Proposes { assessment: Box::new(assessment), name },
        None => {
            let mut prompt = format!("{INSTRUCTIONS}\n\n{request}");
            if let Some(plan) = written {
                prompt += &format!(
                    "\n\nThe last draft, with any edits of the person's:\n{}",
                    text::indented(plan)
                );
            } else if let Some(last) = newest(state) {
                prompt += &format!("\n\nThe last draft:\n{last}");
            }
            if let checks @ [_, ..] = &state.orders().wanted.terms.checks[..] {
                let title =
                    "The person's own checks run after every step, so leave them out of `checks`:";
                prompt += &format!("\n\n{title}\n{}", text::indented(&checks.join("\n")));
            }
            Drafting::Needs(FrameAction::Ask(Question {
                topic: TOPIC.into(),
                round,
                prompt,
                schema: schema(),
                needs_diff: false,
                needs_shell: false,
            }))
        }
    }
}

/// The frame of `plan draft`.
pub struct Draft {
    name: String,
    request: String,
    file: PathBuf,
    /// What is in that file.
    text: Option<String>,
    /// The drafter's directory.
    dir: PathBuf,
}

impl Draft {
    /// Reads the frame of a run that drafts a plan for `request`.
    pub fn read(run: &Run, request: &str) -> Result<Self> {
        let (name, file) = (run.spec.name.to_string(), run.dir.join("draft.md"));
        Ok(Self {
            name,
            request: request.into(),
            text: file::read(&file)?,
            file,
            dir: run.spec.origin_cwd(),
        })
    }
}

impl Frame for Draft {
    fn plan_file(&self) -> PathBuf {
        self.file.clone()
    }

    fn before_plan(&self, state: &RunState) -> Result<Option<FrameAction>> {
        let offer = "If the work needs that of a plan in this repository that is not done yet, \
                     give that plan's path in `depends_on`.";
        Ok(
            match drafting(
                state,
                self.text.as_deref(),
                &format!("{offer}\n\nThe request:\n{}", self.request),
            ) {
                Drafting::Needs(next) => Some(next),
                Drafting::Proposes { assessment, name } => {
                    let change = PatchTarget::File(
                        self.file.clone(),
                        assessment.plan(&self.name, &self.request),
                    );
                    Some(FrameAction::Write(Patch { name, change, source: None }))
                }
                Drafting::Written => None,
            },
        )
    }

    fn objection(&self, _question: &Question, answer: &Value) -> Option<String> {
        let is_a_plan = |path: &str| self.dir.join(path).is_file() && path.ends_with(".md");
        Assessment::objection(answer, &self.dir, is_a_plan)
    }
}
