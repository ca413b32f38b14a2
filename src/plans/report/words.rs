//! Puts a run's report into the words that screens and notices share.

use crate::forge::PullState;
use crate::model::outcome::Outcome;
use crate::model::report::TO_MERGE;
use crate::plans::run::facts::Resolution;
use crate::plans::run::pull::rules::CiStatus;
use crate::text;

use super::{PullReport, RunReport, StepReport, StepState};

impl std::fmt::Display for PullReport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} is {}", self.url, self.state)?;
        let ci = match self.checks {
            _ if self.state != PullState::Open => return Ok(()),
            CiStatus::Pending => "CI has not finished",
            CiStatus::Passed => "CI has passed",
            CiStatus::Failed => "CI has failed",
            CiStatus::None => "no CI has run",
        };
        write!(f, " and {}, and {ci}.", if self.watched { "watched" } else { "not watched" })
    }
}

impl RunReport {
    /// Lists what a person should know of, though it needs nothing from them: resolved conflicts,
    /// work set aside, and steps that were edited too late.
    pub fn notes(&self) -> Vec<String> {
        let resolved =
            self.resolutions.iter().map(|Resolution { commit, conflicts, changed, .. }| {
                match &conflicts[..] {
                    [] => format!(
                        "the work failed a check together with your branch, and in {commit:.10} a \
                         worker changed {}",
                        text::some(changed)
                    ),
                    _ => {
                        format!(
                            "in {commit:.10} a worker resolved conflicts with your branch in {}",
                            text::some(conflicts)
                        )
                    }
                }
            });
        let edited =
            self.steps.iter().filter(|step| step.edited).map(|StepReport { number, .. }| {
                let remedy = match &self.file {
                    // A ticket's plan is on the branch, and its edit would be set aside with the
                    // step.
                    Some(file)
                        if !self.merged
                            && self
                                .worktree
                                .as_ref()
                                .is_none_or(|root| !file.starts_with(root)) =>
                    {
                        format!("`plan run {} --redo {number}` does it again", file.display())
                    }
                    _ => format!("`send {}` has a worker make the change", self.plan),
                };
                format!("step {number} was edited after it was done; {remedy}")
            });
        resolved.chain(self.set_aside.iter().map(ToString::to_string)).chain(edited).collect()
    }

    /// Returns its state in one word.
    pub fn state(&self) -> String {
        match (self.outcome, &self.attention) {
            (Some(outcome), _) => outcome.to_string(),
            (None, Some(attention)) => attention.kind.to_string(),
            (None, None) if self.is_queued() => "queued".into(),
            (None, None) => "running".into(),
        }
    }

    /// Says how it stands, as [`state`](Self::state) does, and of finished work whether it is
    /// merged.
    pub fn standing(&self) -> String {
        match self.outcome {
            Some(Outcome::Completed) if self.merged => "merged".into(),
            _ if self.awaits_merge => TO_MERGE.into(),
            _ => self.state(),
        }
    }

    /// Says what a row of a screen adds to its [`standing`](Self::standing): what it is doing, or
    /// else what it is about or how far it has come.
    pub fn gist(&self) -> String {
        if self.pid.is_some() {
            return self.progress();
        }
        let waits = self.activity.clone().filter(|_| !self.waits_for.is_empty());
        let count = || (!self.steps.is_empty()).then(|| self.count());
        let pull =
            self.pull_request.as_ref().map(|pull| format!("#{} {}", pull.number, pull.state));
        let question = self.summary.as_ref().filter(|_| self.outcome == Some(Outcome::NeedsInput));
        let asks = question.map(|question| format!("asks: {}", text::words(question, 200)));
        let words = [waits.or_else(|| self.topic()).or_else(count), pull, asks];
        Vec::from_iter(words.into_iter().flatten()).join(", ")
    }

    /// Returns what a ticket is about, in the words that follow its id in its branch's name.
    pub fn topic(&self) -> Option<String> {
        let (_, slug) = self.branch.split_once(&format!("/{}-", self.plan))?;
        Some(slug.replace('-', " "))
    }

    /// Counts the steps that are done, such as `2 of 5 steps`. Those that changed nothing are
    /// counted apart.
    pub fn count(&self) -> String {
        let unchanged = self.steps.iter().filter(|step| step.state == StepState::Unchanged).count();
        let apart =
            if unchanged > 0 { format!(" (and {unchanged} unchanged)") } else { String::new() };
        format!(
            "{} of {}{apart}",
            self.steps_done() - unchanged,
            text::count(self.steps.len(), "step")
        )
    }

    /// Returns its cost in words, or `None` if none of it is known.
    pub fn cost(&self) -> Option<String> {
        self.usage.cost_usd.map(|known| text::dollars(known) + self.unknown_cost())
    }

    /// Returns ` + unknown` if only a part of its cost is known.
    pub fn unknown_cost(&self) -> &'static str {
        if self.usage.cost_usd.is_some() && self.tasks_of_unknown_cost > 0 {
            " + unknown"
        } else {
            ""
        }
    }

    /// Describes its progress in a few words.
    pub fn progress(&self) -> String {
        let words = [
            (!self.steps.is_empty()).then(|| self.count()),
            self.cost(),
            self.activity.clone().filter(|_| !self.is_queued()),
            self.pull_request
                .as_ref()
                .map(|pull| format!("#{} {}", pull.number, pull.state))
                .or(self.merged.then(|| "merged".into())),
            self.unread.then(|| "unread".into()),
        ];
        words.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}
