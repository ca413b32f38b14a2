//! Finds what is really open about a ticket. There is one round of questions, and often none.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::plans::draft::object;
use crate::plans::run::event::Question;
use crate::text;

/// The topic under which a run records this question.
pub const TOPIC: &str = "discuss";
/// The file in a ticket's folder that holds the discussion.
pub const FILE: &str = "DISCUSS.md";

/// What the person is asked.
#[derive(Default, Deserialize)]
pub struct Discussion {
    pub questions: Vec<OpenQuestion>,
}

/// One thing that only a person can settle.
#[derive(Deserialize)]
pub struct OpenQuestion {
    question: String,
    recommendation: Option<String>,
}

/// Builds the question that asks a worker what is open about a ticket.
pub fn question(background: &str) -> Question {
    let open = json!({
        "type": "object", "required": ["question"],
        "properties": {"question": {"type": "string"}, "recommendation": {"type": "string"}},
    });
    Question {
        topic: TOPIC.into(),
        round: 0,
        prompt: format!(
            "Discuss the ticket below before it is planned. Read the code that it concerns. Ask \
             only what neither the ticket nor the code settles, and whose answer would change the \
             work. Recommend an answer to each. A small change needs one question at most, and \
             usually none.\n\n{background}"
        ),
        schema: object(json!({
            "type": "object", "required": ["questions"],
            "properties": {"questions": {"type": "array", "maxItems": 5, "items": open}},
        })),
        needs_diff: false,
        needs_shell: false,
    }
}

impl Discussion {
    /// Reads the worker's answer.
    pub fn of(answer: &Value) -> Self {
        Self::deserialize(answer).unwrap_or_default()
    }

    /// Lists the questions by number, each with its recommendation.
    pub fn listed(&self) -> String {
        let line = |(at, open): (usize, &OpenQuestion)| {
            let advice = open
                .recommendation
                .as_ref()
                .map(|advice| format!(" (Recommended: {advice})"))
                .unwrap_or_default();
            format!("{}. {}", at + 1, text::line(&format!("{}{advice}", open.question), 2000))
        };
        self.questions.iter().enumerate().map(line).collect::<Vec<_>>().join("\n")
    }

    /// Writes `DISCUSS.md`.
    pub fn page(&self, decisions: &[&str]) -> String {
        match (&self.questions[..], decisions) {
            ([], _) => "# Discussion\n\nNothing is open.\n".into(),
            (_, []) => format!("# Discussion\n\n## Open questions\n\n{}\n", self.listed()),
            _ => format!(
                "# Discussion\n\n## Questions\n\n{}\n\n## Decisions\n\n{}\n",
                self.listed(),
                decisions.join("\n\n").trim()
            ),
        }
    }
}
