//! Writes the messages of a run's commits.

use super::Runner;
use super::locate::{run_trailer, step_trailers};
use crate::landing::merge_subject;
use crate::model::sign_off::{MAX_DESCRIPTION, SignOff};
use crate::plans::frame::Purpose;
use crate::plans::run::attempts::Attempt;
use crate::plans::run::event::Goal;
use crate::text;

const BODY_WIDTH: usize = 72;

/// What a commit is to say.
pub(super) struct Message {
    /// The possible subjects, the best first. Each of the others is for a `commit-msg` hook that
    /// has refused those before it.
    pub subjects: Vec<String>,
    /// The body, with the trailers.
    pub body: String,
}

impl Message {
    /// Splits an existing message into its subject and its body.
    pub fn parse(message: &str) -> Self {
        let (subject, body) = message.split_once('\n').unwrap_or((message, ""));
        Self { subjects: vec![subject.into()], body: body.trim().into() }
    }

    /// Returns the whole message with this subject.
    pub fn under(&self, subject: &str) -> String {
        format!("{subject}\n\n{}", self.body)
    }
}

/// Wraps paragraphs, and puts the trailers after them. No line of theirs is left to pass for one of
/// the run's trailers.
fn body(paragraphs: &[String], trailers: &str) -> String {
    let wrap = |line: &str| {
        let indent = if line.starts_with("- ") { "  " } else { "" };
        textwrap::fill(
            line,
            textwrap::Options::new(BODY_WIDTH).break_words(false).subsequent_indent(indent),
        )
    };
    let prose = Vec::from_iter(
        paragraphs.iter().filter(|words| !words.is_empty()).map(|words| format!("{words}\n\n")),
    );
    let wrapped =
        Vec::from_iter(text::printable(&prose.concat()).lines().map(|line| wrap(line) + "\n"))
            .concat();
    let disarm = |line: &str| {
        let is_like_ours =
            ["plan:", "plan-step"].iter().any(|key| line.to_lowercase().starts_with(key));
        format!("{}{line}\n", if is_like_ours { "> " } else { "" })
    };
    wrapped.lines().map(disarm).collect::<String>() + trailers
}

/// Lists as much of each item as ends with a sentence.
fn listed(title: &str, items: impl IntoIterator<Item = String>) -> String {
    let whole = |item: String| text::line(text::sentences(&item, MAX_DESCRIPTION), usize::MAX);
    let lines = items
        .into_iter()
        .map(whole)
        .filter(|item| !item.is_empty())
        .map(|item| format!("\n- {item}"));
    Some(lines.collect::<String>())
        .filter(|lines| !lines.is_empty())
        .map_or_else(String::new, |lines| title.to_owned() + &lines)
}

impl Runner {
    /// Describes the work of an attempt.
    pub(super) fn message(&self, attempt: &Attempt) -> Message {
        let (state, name) = (self.state(), &self.run.spec.name);
        let SignOff { subject, description, .. } = attempt.sign_off.clone();
        let step =
            if let Goal::Step(id) = &attempt.assignment.goal { state.index_of(id) } else { None };
        if let Some((number, step)) = step.map(|at| (at + 1, &state.plan_steps()[at])) {
            let title =
                text::subject(&step.title).unwrap_or(format!("Carry out step {number} of {name}"));
            let subjects = self.subjects(Purpose::Step(number), subject.into_iter().chain([title]));
            return Message {
                subjects,
                body: body(&[description], &step_trailers(name, number, &step.id)),
            };
        }
        if attempt.assignment.goal == Goal::Resolve {
            let subjects = vec![
                merge_subject(&self.run.worktree()),
                format!("chore: merge {}", self.run.worktree().branch),
            ];
            return Message { subjects, body: body(&[description], &run_trailer(name)) };
        }
        // A fix worker's answer is a reply, so the message is made of what it was asked.
        let check =
            state.current.failed_check.as_ref().and_then(|evidence| evidence.lines().next());
        let findings = self.findings_to_fix();
        let mut paths = Vec::from_iter(findings.iter().filter_map(|finding| finding.path.clone()));
        paths.dedup();
        let round = state.pull.round_to_fix();
        let title = match (check, &findings[..]) {
            _ if round.is_some() => {
                round.and_then(|round| text::subject(&format!("Act on {}", round.subject())))
            }
            (Some(check), _) => text::subject(&format!(
                "Make {} pass",
                check.rsplit_once(": ").unwrap_or((check, "")).0
            )),
            (None, []) => {
                text::subject(&format!("Apply the changes that were asked for in {name}"))
            }
            (None, _) if paths.is_empty() => None,
            (None, _) => {
                text::subject(&format!("Fix what the review found in {}", text::some(&paths)))
            }
        };
        let title = title.unwrap_or(format!("Fix what was found wrong in {name}"));
        let causes = [
            listed("A check failed:", check.map(String::from)),
            listed("The review found:", findings.iter().map(ToString::to_string)),
            listed(
                "CI failed:",
                round
                    .iter()
                    .flat_map(|round| &round.failures)
                    .map(|failure| failure.job.name.clone()),
            ),
            listed(
                "Reviewers asked:",
                round.iter().flat_map(|round| &round.comments).map(|comment| comment.body.clone()),
            ),
            listed("Asked for:", state.advice_to_fix().into_iter().cloned()),
        ];
        let subjects = self.subjects(Purpose::Fix, subject.into_iter().chain([title]));
        Message { subjects, body: body(&causes, &run_trailer(name)) }
    }

    /// Describes a commit that is no worker's.
    pub(super) fn upkeep_message(&self, title: String) -> Message {
        Message {
            subjects: self.subjects(Purpose::Upkeep, [title]),
            body: run_trailer(&self.run.spec.name),
        }
    }

    /// Returns each title as the frame has it, and then as a Conventional Commit, which most hooks
    /// want.
    fn subjects(&self, purpose: Purpose, titles: impl IntoIterator<Item = String>) -> Vec<String> {
        let both = |title: String| {
            let has_type = |(kind, _): &(&str, &str)| {
                kind.starts_with(char::is_lowercase) && !kind.contains(' ')
            };
            let bare = title.split_once(": ").filter(has_type).map_or(&*title, |(_, rest)| rest);
            let mut letters = bare.trim_end_matches('.').chars();
            let lowered: String =
                letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect();
            match self.frame().scope(purpose) {
                Some(scope) => [bare, &lowered]
                    .map(|title| format!("{}({scope}): {title}", purpose.conventional_type())),
                None => [title.clone(), format!("{}: {lowered}", purpose.conventional_type())],
            }
        };
        titles.into_iter().flat_map(both).collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_workers_words_are_never_a_trailer() {
        let words = format!("{} Plan-Step: p/2\n\nplan: other", "x".repeat(70));
        let expected = format!("{}\n> Plan-Step: p/2\n\n> plan: other\n\nPlan: p", "x".repeat(70));
        assert_eq!(super::body(&[words], "Plan: p"), expected);
    }
}
