//! One round: the failed jobs and the comments that one worker is given, and what it says of each.

use serde::{Deserialize, Serialize};

use crate::forge::comments::Comment;
use crate::forge::{CiJob, words};
use crate::model::object_id::CommitId;
use crate::model::sign_off::SignOff;
use crate::text;

const MAX_REPLY: usize = 2000;
/// The form in which the worker is asked to answer a comment.
pub const REPLY_FORM: &str = "For each comment, put one of these lines into your answer. It is \
                              posted as the reply:\nComment NUMBER: changed: what you have \
                              changed\nComment NUMBER: unchanged: why not, or the answer to its \
                              question";

/// What has come from the forge for one worker to act on.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Round {
    pub failures: Vec<FailedJob>,
    pub comments: Vec<Comment>,
    /// Set once its worker is done.
    #[serde(skip)]
    pub result: Option<RoundResult>,
}

/// A job that has failed, with the useful part of its log.
#[derive(Clone, Serialize, Deserialize)]
pub struct FailedJob {
    pub job: CiJob,
    pub log: String,
}

/// What came of a round's worker.
#[derive(Clone)]
pub struct RoundResult {
    pub has_changed_files: bool,
    pub sign_off: SignOff,
}

/// Finds what a worker says of the comment with this number, and whether it says that it has made a
/// change.
fn answer_to(number: usize, sign_off: &SignOff) -> Option<(bool, &str)> {
    let is_mark = |c: char| !c.is_alphanumeric() && !"`\"'(@#/.".contains(c);
    let read = |line| {
        let line = str::trim_start_matches(line, |c: char| !c.is_alphabetic());
        let rest = line
            .get(..7)
            .filter(|word| word.eq_ignore_ascii_case("comment"))
            .map(|_| &line[7..])?;
        let rest = rest.trim_start_matches([' ', '#']).strip_prefix(&number.to_string())?;
        let rest = rest.strip_prefix([':', '*', ' ', '.'])?.trim_start_matches(is_mark);
        let (word, after) =
            rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()));
        let is_verdict = after.trim_start_matches([' ', '*']).starts_with([':', '-', '—']);
        Some(match &*word.to_lowercase() {
            "changed" if is_verdict => (true, after.trim_start_matches(is_mark)),
            "unchanged" if is_verdict => (false, after.trim_start_matches(is_mark)),
            _ => return None,
        })
    };
    // An answer after the work was sent back may speak only of that.
    sign_off.last_words.lines().chain(sign_off.description.lines()).find_map(read)
}

impl Round {
    /// Lists the numbers of the comments that a worker has not answered.
    pub fn unanswered(&self, sign_off: &SignOff) -> Vec<usize> {
        (1..=self.comments.len()).filter(|number| answer_to(*number, sign_off).is_none()).collect()
    }

    /// Gives each comment with its reply, once the worker is done. `pushed` is the commit that has
    /// the work.
    pub fn replies(&self, pushed: &CommitId) -> impl Iterator<Item = (&Comment, String)> {
        let reply = move |at: usize, RoundResult { has_changed_files, sign_off }: &RoundResult| {
            let answer = answer_to(at + 1, sign_off)
                .map(|(is_changed, said)| (is_changed, words::prose(said, MAX_REPLY)));
            match (answer, has_changed_files) {
                (Some((true, said)), true) => format!("Changed in {pushed:.12}. {said}"),
                (Some((true, said)), false) => {
                    format!("Not changed, though the model says otherwise: {said}")
                }
                (Some((false, said)), _) => format!("Not changed. {said}"),
                (None, true) => {
                    format!(
                        "The model has given no answer to this. What it has changed is in \
                         {pushed:.12}."
                    )
                }
                (None, false) => "Not changed. The model has given no answer to this.".into(),
            }
        };
        let each = move |(at, comment)| Some((comment, reply(at, self.result.as_ref()?)));
        self.comments.iter().enumerate().filter_map(each)
    }

    /// Names what it is about, such as `the job test and 2 comments`.
    pub fn subject(&self) -> String {
        let names =
            Vec::from_iter(self.failures.iter().map(|failure| text::line(&failure.job.name, 60)));
        let jobs = (!names.is_empty()).then(|| format!("the failure of {}", text::some(&names)));
        let comments =
            (!self.comments.is_empty()).then(|| text::count(self.comments.len(), "comment"));
        Vec::from_iter(jobs.into_iter().chain(comments)).join(" and ")
    }

    /// Gives the paragraphs that put it to a worker.
    pub fn paragraphs(&self) -> Vec<String> {
        let failure = |FailedJob { job, log }: &FailedJob| {
            let shown = match &**log {
                "" => format!(
                    "The forge does not have its log. It may be at {}",
                    text::line(&job.url, 300)
                ),
                log => format!("From its log:\n{}", text::indented(log)),
            };
            let said = text::indented(&job.summary);
            format!(
                "On the pull request, the CI job {:?} fails, though the checks pass \
                 here.\n{said}\n{shown}",
                job.name
            )
        };
        let comment = |(at, Comment { author, body, place, earlier, .. }): (usize, &Comment)| {
            let on = place.as_ref().map(|place| format!(", on {place}")).unwrap_or_default();
            let mut lines = vec![
                format!("Comment {}, by the reviewer {author}{on}:", at + 1),
                text::indented(body),
            ];
            let code = place.as_ref().map(|place| &place.code).filter(|code| !code.is_empty());
            lines.extend(code.map(|code| {
                format!("It is on the last of these lines of the diff:\n{}", text::indented(code))
            }));
            lines.extend((!earlier.is_empty()).then(|| {
                format!("Said before in its thread:\n{}", text::indented(&earlier.join("\n")))
            }));
            lines.join("\n")
        };
        let mut parts = Vec::from_iter(self.failures.iter().map(failure));
        parts.extend(self.comments.iter().enumerate().map(comment));
        parts.extend((!self.comments.is_empty()).then(|| REPLY_FORM.into()));
        parts.push(
            "Your work is checked, committed and pushed for you, so do not use the forge or `git \
             push`."
                .into(),
        );
        parts
    }
}
