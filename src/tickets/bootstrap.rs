//! Turns an idea, or the code that is there, into a vision, requirements, a roadmap and a first
//! backlog.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::board::{Board, REQUIREMENTS, write_new};
use super::readers::Readers;
use super::ticket::{NewTicket, Priority, Ticket, requirement};
use crate::error::{ErrorContext as _, Kind, Result};
use crate::model::options::Access;
use crate::plans::draft::object;
use crate::text;
use crate::workers::{Context, Request};

const DOCUMENTS: [&str; 3] = ["VISION.md", REQUIREMENTS, "ROADMAP.md"];
const INSTRUCTIONS: &str = "Turn what follows into a project's intent. Read what your directory \
                            has already. Give a `vision` of one paragraph: who it is for, and what \
                            it does for them. Give `requirements`, each one sentence that can be \
                            tested, and a `roadmap` of a few milestones in order. Then give \
                            `tickets` for the first milestone only, each small enough for one \
                            branch. A ticket's `implements` has the numbers of its requirements, \
                            counted from 1, and `done` has the lines of its Definition of Done. \
                            Its `depends_on` has the numbers of the earlier tickets, counted from \
                            1, whose code it needs. Tickets that need none of each other's are \
                            done side by side. Invent no need that is not there.";

/// Writes those documents and tickets into the user's checkout. It overwrites nothing.
#[derive(Serialize, Deserialize)]
pub struct Bootstrap {
    /// The idea. With none, the worker goes by the code.
    pub idea: Option<String>,
    pub readers: Readers,
}

/// What was written.
#[derive(Serialize, Deserialize)]
pub struct Bootstrapped {
    pub documents: Vec<PathBuf>,
    pub tickets: Vec<Ticket>,
}

/// The worker's answer.
#[derive(Deserialize)]
struct Intent {
    vision: String,
    requirements: Vec<String>,
    roadmap: Vec<String>,
    tickets: Vec<ProposedTicket>,
}

/// One ticket of the first backlog.
#[derive(Deserialize)]
struct ProposedTicket {
    title: String,
    #[serde(default)]
    priority: Priority,
    #[serde(default)]
    context: String,
    objective: String,
    done: Vec<String>,
    #[serde(default)]
    implements: Vec<u32>,
    #[serde(default)]
    depends_on: Vec<usize>,
}

fn schema() -> Map<String, Value> {
    let text = json!({"type": "string", "minLength": 1});
    let texts = json!({"type": "array", "minItems": 1, "items": text});
    let numbers =
        json!({"type": "array", "items": {"type": "integer", "minimum": 1, "maximum": 9999}});
    let ticket = json!({
        "type": "object", "required": ["title", "objective", "done"],
        "properties": {
            "title": text,
            "priority": {"enum": ["LOW", "NORMAL", "HIGH", "IMMEDIATE"]},
            "context": {"type": "string"},
            "objective": text, "done": texts, "implements": numbers, "depends_on": numbers,
        },
    });
    object(json!({
        "type": "object", "required": ["vision", "requirements", "roadmap", "tickets"],
        "properties": {
            "vision": text, "requirements": texts, "roadmap": texts,
            "tickets": {"type": "array", "maxItems": 30, "items": ticket},
        },
    }))
}

impl Request for Bootstrap {
    type Reply = Bootstrapped;

    async fn run(mut self, cx: &Context<'_>) -> Result<Bootstrapped> {
        super::requests::require_access(cx.caller, Access::Workspace, "writing a backlog")?;
        let board = Board::of(cx.caller)?;
        let require_room = || match DOCUMENTS.iter().find(|name| board.path(name).exists()) {
            Some(name) => {
                let cause = format!("{} exists already", board.dir.join(name).display());
                Err(Kind::Conflict
                    .error(cause, "edit it and use `ticket new`, or move it away to start again"))
            }
            None => Ok(()),
        };
        require_room()?;
        let idea = self.idea.map_or(
            "There is no idea yet: go by what the code does, and what it lacks.".into(),
            |idea| format!("The idea:\n{idea}"),
        );
        self.readers.options.cwd = Some(board.git.root().into());
        let question = [("bootstrap".into(), format!("{INSTRUCTIONS}\n\n{idea}"))];
        let intent =
            Intent::deserialize(self.readers.ask(cx, &schema(), &question).await?.remove(0)?)
                .doing("read the answer")?;
        require_room()?;

        for (name, text) in DOCUMENTS.iter().zip(intent.documents()) {
            write_new(&board.path(name), &text)?;
        }
        let (mut tickets, mut written) = (Vec::new(), HashMap::new());
        for at in intent.prerequisites_first() {
            let proposed = &intent.tickets[at];
            let depends_on = proposed
                .depends_on
                .iter()
                .filter_map(|number| written.get(&(number - 1)).copied())
                .collect();
            let ticket = board
                .add(&NewTicket { depends_on, ..proposed.ticket(intent.requirements.len()) })?;
            written.insert(at, ticket.id);
            tickets.push(ticket);
        }
        Ok(Bootstrapped { tickets, documents: DOCUMENTS.map(|name| board.dir.join(name)).into() })
    }
}

fn lines(items: &[String], start: impl Fn(u32) -> String) -> String {
    (1..)
        .zip(items)
        .map(|(number, item)| format!("{} {}\n", start(number), text::line(item, 2000)))
        .collect()
}

impl Intent {
    /// Lists the tickets' indexes so that each comes after those that it depends on, as far as no
    /// cycle prevents that.
    fn prerequisites_first(&self) -> Vec<usize> {
        let (mut left, mut order) = (Vec::from_iter(0..self.tickets.len()), Vec::new());
        while !left.is_empty() {
            let is_ready = |at: &usize| {
                self.tickets[*at].depends_on.iter().all(|number| !left.contains(&(number - 1)))
            };
            order.push(left.remove(left.iter().position(is_ready).unwrap_or(0)));
        }
        order
    }

    fn documents(&self) -> [String; 3] {
        [
            format!("# Vision\n\n{}\n", self.vision.trim()),
            format!(
                "# Requirements\n\n{}",
                lines(&self.requirements, |number| format!("- {}:", requirement(number)))
            ),
            format!("# Roadmap\n\n{}", lines(&self.roadmap, |number| format!("{number}."))),
        ]
    }
}

impl ProposedTicket {
    fn ticket(&self, requirements: usize) -> NewTicket {
        let done = lines(&self.done, |_| "- [ ]".into());
        NewTicket {
            title: self.title.clone(),
            priority: self.priority,
            body: format!(
                "## Context\n\n{}\n\n## Objective\n\n{}\n\n## Definition of Done\n\n{done}",
                self.context.trim(),
                self.objective.trim()
            ),
            implements: self
                .implements
                .iter()
                .copied()
                .filter(|number| *number as usize <= requirements)
                .map(requirement)
                .collect(),
            depends_on: Vec::new(),
        }
    }
}
