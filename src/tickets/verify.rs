//! Has a fresh worker check the work against each line of a ticket's Definition of Done.

use serde::Deserialize;
use serde_json::{Value, json};

use super::ticket::section;
use crate::plans::draft::object;
use crate::plans::run::event::Question;
use crate::plans::run::person::BlockingPoint;
use crate::text;

/// The topic under which a run records this question.
pub const TOPIC: &str = "verify";
/// The file in a ticket's folder that holds the verification.
pub const FILE: &str = "VERIFY.md";

/// What must be true of a ticket's work.
pub struct Definition(Vec<String>);

/// The verifier's answer.
#[derive(Default, Deserialize)]
struct VerifierAnswer {
    lines: Vec<LineVerdict>,
}

/// What was found of one line.
#[derive(Deserialize)]
struct LineVerdict {
    number: usize,
    met: bool,
    evidence: String,
}

fn is_accepted(own: &str, accepted: &[BlockingPoint]) -> bool {
    accepted.iter().any(|point| matches!(point, BlockingPoint::Unmet { line, .. } if line == own))
}

impl Definition {
    /// Reads a ticket's Definition of Done. A ticket with none is checked against its objective, or
    /// else its title.
    pub fn of(task: &str, title: &str) -> Self {
        let written = [section(task, "Definition of Done"), section(task, "Objective")];
        Self(
            written
                .into_iter()
                .find(|lines| !lines.is_empty())
                .unwrap_or_else(|| vec![title.into()]),
        )
    }

    /// Builds the question that asks a worker to judge each line.
    pub fn question(&self, round: usize, background: &str, checks: &[String]) -> Question {
        let lines: Vec<_> =
            self.0.iter().enumerate().map(|(at, line)| format!("{}. {line}", at + 1)).collect();
        let judged = json!({
            "type": "object", "required": ["number", "met", "evidence"],
            "properties": {
                "number": {"type": "integer", "minimum": 1},
                "met": {"type": "boolean"},
                "evidence": {"type": "string"},
            },
        });
        Question {
            topic: TOPIC.into(),
            round,
            prompt: format!(
                "Verify the ticket below against the work in your directory. Judge each numbered \
                 line by what the code shows, or by running a command, and cite that as evidence. \
                 A line that you cannot show to be true is not met. Your directory is a copy that \
                 is thrown away, so fix nothing in it.\n\n{background}\n\nThe checks that pass: \
                 {}\n\nThe lines:\n{}",
                json!(checks),
                lines.join("\n")
            ),
            schema: object(json!({
                "type": "object", "required": ["lines"],
                "properties": {"lines": {"type": "array", "items": judged}},
            })),
            needs_diff: true,
            needs_shell: true,
        }
    }

    /// Pairs each line with whether it is met and the evidence, or with `None` if the answer leaves
    /// it out.
    fn judged(&self, answer: &Value) -> Vec<(&str, Option<(bool, String)>)> {
        let answer = VerifierAnswer::deserialize(answer).unwrap_or_default();
        let verdict = |number: usize| {
            let own = answer
                .lines
                .iter()
                .filter(|judged| judged.number == number && !judged.evidence.trim().is_empty());
            own.min_by_key(|judged| judged.met)
                .map(|judged| (judged.met, text::line(&judged.evidence, 2000)))
        };
        self.0.iter().enumerate().map(|(at, line)| (line.as_str(), verdict(at + 1))).collect()
    }

    /// Returns why an answer must be given again, if it leaves out a line.
    pub fn objection(&self, answer: &Value) -> Option<String> {
        let at = self.judged(answer).iter().position(|(_, verdict)| verdict.is_none())?;
        Some(format!(
            "Line {} has no verdict with evidence. Judge all {} lines.",
            at + 1,
            self.0.len()
        ))
    }

    /// Lists the lines that are not met, but for those that a person has `accepted`.
    pub fn unmet(&self, answer: &Value, accepted: &[BlockingPoint]) -> Vec<BlockingPoint> {
        let judged = self
            .judged(answer)
            .into_iter()
            .map(|(line, verdict)| (line, verdict.unwrap_or_default()));
        let open = judged.filter(|(line, (met, _))| !met && !is_accepted(line, accepted));
        open.map(|(line, (_, evidence))| BlockingPoint::Unmet { line: line.into(), evidence })
            .collect()
    }

    /// Lists each line with whether it is met.
    pub fn verdicts(&self, answer: &Value) -> Vec<String> {
        let line = |(line, verdict): (&str, Option<(bool, String)>)| {
            format!(
                "{}: {line}",
                if verdict.is_some_and(|(met, _)| met) { "Met" } else { "Not met" }
            )
        };
        self.judged(answer).into_iter().map(line).collect()
    }

    /// Writes `VERIFY.md`.
    pub fn page(&self, answer: &Value, accepted: &[BlockingPoint], checks: &[String]) -> String {
        let line = |(line, verdict): (&str, Option<(bool, String)>)| {
            let (met, evidence) = verdict.unwrap_or_default();
            format!(
                "- [{}] {line}\n  - {}: {evidence}\n",
                if met { 'x' } else { ' ' },
                match (met, is_accepted(line, accepted)) {
                    (true, _) => "Met",
                    (false, true) => "Not met, and accepted by a person",
                    (false, false) => "Not met",
                }
            )
        };
        let lines: String = self.judged(answer).into_iter().map(line).collect();
        let checks = if checks.is_empty() {
            "There are none.".into()
        } else {
            format!("These passed:\n\n{}", text::indented(&checks.join("\n")))
        };
        format!(
            "# Verification\n\nA model judged these lines.\n\n## Definition of \
             Done\n\n{lines}\n## Checks\n\n{checks}\n"
        )
    }
}
