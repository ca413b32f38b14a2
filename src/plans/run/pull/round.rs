//! One round: the failed jobs and the comments that one worker is given, and what it says of each.

use serde::{Deserialize, Serialize};

use crate::forge::comments::Comment;
use crate::forge::{CiJob, words};
use crate::model::object_id::CommitId;
use crate::model::sign_off::SignOff;
use crate::text;

const MAX_REPLY: usize = 2000;
const ON_FAILURES: &str = "CI may run more than your checks, and on another system. Find the cause, and weaken no test or job. If the work is not the cause, change nothing for it, and say why.";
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

/// Reads a line such as `Comment 2: changed: Renamed.`, in any emphasis. Returns the number, whether
/// it claims a change, and the words.
fn read_answer(line: &str) -> Option<(usize, bool, &str)> {
    let is_mark = |c: char| !c.is_alphanumeric() && !"`\"'(@#/.".contains(c);
    let line = line.trim_start_matches(|c: char| !c.is_alphabetic());
    let (_, rest) =
        line.split_at_checked(7).filter(|(word, _)| word.eq_ignore_ascii_case("comment"))?;
    let (number, rest) = rest.trim_start_matches([' ', '#']).split_once([':', '*', ' ', '.'])?;
    let rest = rest.trim_start_matches(is_mark);
    let (word, after) =
        rest.split_at(rest.find(|c: char| !c.is_alphabetic()).unwrap_or(rest.len()));
    let is_verdict = after.trim_start_matches([' ', '*']).starts_with([':', '-', '—']);
    let is_changed = match &*word.to_lowercase() {
        "changed" if is_verdict => true,
        "unchanged" if is_verdict => false,
        _ => return None,
    };
    Some((number.parse().ok()?, is_changed, after.trim_start_matches(is_mark)))
}

/// Finds whether a worker claims a change for the comment with this number, and what it says of it.
/// That goes on to the end of its paragraph, or to the next comment's line.
fn answer_to(number: usize, sign_off: &SignOff) -> Option<(bool, String)> {
    let find_in = |answer: &String| {
        let mut lines = answer.lines();
        let (_, is_changed, first) =
            lines.by_ref().filter_map(read_answer).find(|(own, ..)| *own == number)?;
        let more = lines.take_while(|line| !line.trim().is_empty() && read_answer(line).is_none());
        Some((is_changed, Vec::from_iter([first].into_iter().chain(more)).join(" ")))
    };
    // An answer after the work was sent back may speak only of that.
    find_in(&sign_off.last_words).or_else(|| find_in(&sign_off.description))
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
                .map(|(is_changed, said)| (is_changed, words::prose(&said, MAX_REPLY)));
            match (answer, has_changed_files) {
                (Some((true, said)), true) => format!("Changed in {pushed:.12}: {said}"),
                (Some((true, said)), false) => {
                    format!("Not changed, though the model says otherwise: {said}")
                }
                (Some((false, said)), _) => format!("Not changed: {said}"),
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
            let shown = match (&**log, &*job.url) {
                ("", "") => "It has no log.".into(),
                ("", url) => {
                    format!("Its log could not be fetched. Its page is {}", text::line(url, 300))
                }
                (log, _) => format!("From its log:\n{}", text::indented(log)),
            };
            let said = text::indented(&job.summary);
            format!("On the pull request, the CI job {:?} fails.\n{said}\n{shown}", job.name)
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
        parts.extend((!self.failures.is_empty()).then(|| ON_FAILURES.into()));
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
