//! Words a run's commits, so that the user's `commit-msg` hook takes them.

use std::path::PathBuf;

use super::Runner;
use super::locate::{run_trailer, step_trailers};
use crate::error::{Kind, Result};
use crate::git::branch::Committed;
use crate::plans::frame::Purpose;
use crate::plans::run::event::{Assignment, Job, Return};
use crate::text;

const MAX_SUBJECT: usize = 100;
const BODY_WIDTH: usize = 72;

/// What a commit is to say.
pub(super) struct Message {
    pub purpose: Purpose,
    pub title: String,
    /// With the trailers.
    pub body: String,
}

impl Message {
    fn under(&self, subject: &str) -> String {
        format!("{}\n\n{}", text::line(subject, MAX_SUBJECT), self.body)
    }
}

impl Runner {
    pub(super) fn message(&self, Assignment { job, seat, .. }: &Assignment, result: &Return) -> Message {
        let state = self.state();
        let name = &self.run.spec.name;
        let step = if let Job::Step(id) = job { state.index_of(id) } else { None };
        let (purpose, title, trailers) = match step.map(|at| (at + 1, &state.plan_steps()[at])) {
            Some((number, step)) => (Purpose::Step(number), step.title.clone(), step_trailers(name, number, &step.id)),
            None => (Purpose::Fix, format!("Revise the work for {name}"), run_trailer(name)),
        };
        // Quoted, the worker's words are never a trailer that counts.
        let quoting = textwrap::Options::new(BODY_WIDTH).initial_indent("> ").subsequent_indent("> ");
        let said = textwrap::fill(if result.said.is_empty() { "Nothing." } else { &result.said }, quoting);
        Message { purpose, title, body: format!("Its {} worker says:\n\n{said}\n\n{trailers}", seat.harness) }
    }

    /// A message that is refused is tried as a Conventional Commit, which most such hooks want. If that is refused too,
    /// the error is a [`Kind::Conflict`].
    pub(super) fn commit(&self, content: &str, paths: &[PathBuf], message: &Message) -> Result<Option<Committed>> {
        let plain = message.under(&self.frame.subject(message.purpose, &message.title));
        let made = self.branch.commit(content, paths, &plain)?;
        let Some(Committed::Refused(_)) = made else { return Ok(made) };
        let Some(said) = self.branch.objection_to(&plain)? else { return Ok(made) };
        let conventional = message.under(&self.conventional_subject(message));
        if self.branch.objection_to(&conventional)?.is_some() {
            let subject = plain.lines().next().unwrap_or_default();
            let cause = format!("your commit-msg hook refuses {subject:?}: {}", text::head(&said, 3000));
            return Err(
                Kind::Conflict.error(cause, "a step's title is its commit's subject, so reword that or the hook")
            );
        }
        self.branch.commit(content, paths, &conventional)
    }

    fn conventional_subject(&self, Message { purpose, title, .. }: &Message) -> String {
        let mut letters = title.trim_end_matches('.').chars();
        let title: String = letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect();
        let framed = self.frame.subject(*purpose, &title);
        if framed == title { format!("{}: {title}", purpose.conventional_type()) } else { framed }
    }
}
