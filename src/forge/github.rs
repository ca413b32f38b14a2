//! GitHub, and GitHub Enterprise.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::api::{Api, encoded, if_allowed, string};
use super::comments::{Comment, CommentLocation};
use super::{CiJob, CiJobState, Forge, Head, NewPull, Pull, changes_in, log, statuses};
use crate::error::Result;
use crate::model::object_id::CommitId;
use crate::text;

/// Starts the id of a job of GitHub Actions, which has a log.
const ACTION: &str = "action-";
const MAX_SUMMARY: usize = 3000;

pub struct GitHub(pub Api);

impl GitHub {
    fn job(&self, run: &Value) -> Result<CiJob> {
        let conclusion = string(&run["conclusion"]);
        let mut said = Vec::from_iter(["title", "summary"].map(|key| string(&run["output"][key])));
        let mut state = match &*conclusion {
            _ if run["status"] != "completed" => CiJobState::Pending,
            "success" | "neutral" | "skipped" => CiJobState::Passed,
            "failure" | "timed_out" => CiJobState::Failed,
            _ => CiJobState::Aborted,
        };
        // Only these tell a refusal to run the job from a failure of the work.
        if state == CiJobState::Failed && run["output"]["annotations_count"] != 0 {
            let page = self
                .0
                .get(&format!("/check-runs/{}/annotations?{}", run["id"], self.0.page_size))?;
            let failures = page
                .as_array()
                .into_iter()
                .flatten()
                .filter(|note| note["annotation_level"] == "failure");
            for note in failures {
                let (path, message) = (string(&note["path"]), string(&note["message"]));
                if path == ".github" && log::is_no_verdict(&message) {
                    state = CiJobState::Aborted;
                }
                said.push(if path == ".github" {
                    message
                } else {
                    format!("{path}:{}: {message}", note["start_line"])
                });
            }
        }
        said.retain(|words| !words.is_empty());
        let summary = match state {
            CiJobState::Pending | CiJobState::Passed => String::new(),
            _ if said.is_empty() => conclusion.replace('_', " "),
            _ => text::head(&said.join("\n"), MAX_SUMMARY).into(),
        };
        let kind = if run["app"]["slug"] == "github-actions" { ACTION } else { "check-" };
        let id = format!("{kind}{}", run["id"]);
        Ok(CiJob { name: string(&run["name"]), id, state, summary, url: string(&run["html_url"]) })
    }
}

impl Forge for GitHub {
    fn api(&self) -> &Api {
        &self.0
    }

    fn find(&self, head: &Head<'_>) -> Result<Option<Pull>> {
        let found =
            self.0.list(&format!("/pulls?state=open&head={}", encoded(&head.label())), None)?;
        Ok(found.iter().find(|pull| head.is_of(pull)).map(Pull::from))
    }

    fn open(&self, NewPull { head, base, title, body, is_draft }: &NewPull<'_>) -> Result<Pull> {
        let mut new = json!({"head": head.label(), "base": base, "title": title, "body": body, "draft": is_draft});
        // Its owner does not name a fork within one organisation.
        if head.repository.owner == self.0.address.owner
            && head.repository.name != self.0.address.name
        {
            new["head_repo"] = head.repository.full_name().into();
        }
        self.0.send("POST", "/pulls", &new).map(|pull| Pull::from(&pull))
    }

    fn last_changes(&self) -> Result<BTreeMap<u64, String>> {
        self.0
            .get("/pulls?state=all&sort=updated&direction=desc&per_page=50")
            .map(|page| changes_in(&page))
    }

    fn tip_of(&self, branch: &str) -> Result<CommitId> {
        Ok(CommitId::new(string(
            &self.0.get(&format!("/git/ref/heads/{}", encoded(branch)))?["object"]["sha"],
        )))
    }

    fn jobs(&self, commit: &CommitId) -> Result<Vec<CiJob>> {
        let mut runs = self
            .0
            .list(&format!("/commits/{commit}/check-runs?filter=latest"), Some("check_runs"))?;
        runs.sort_by_key(|run| run["id"].as_u64());
        let mut jobs = runs.iter().map(|run| self.job(run)).collect::<Result<Vec<_>>>()?;
        // A workflow that is started again cancels its earlier run, whose jobs stay in the list.
        let later = jobs.clone();
        let is_superseded = |job: &CiJob| {
            later.iter().rfind(|own| own.name == job.name).is_some_and(|own| own != job)
        };
        jobs.retain(|job| job.state != CiJobState::Aborted || !is_superseded(job));
        Ok([jobs, statuses(&self.0, commit)?].concat())
    }

    fn log(&self, _commit: &CommitId, job: &CiJob) -> Result<String> {
        let Some(id) = job.id.strip_prefix(ACTION) else { return Ok(String::new()) };
        Ok(if_allowed(self.0.text(&format!("/actions/jobs/{id}/logs")))?.unwrap_or_default())
    }

    fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        let general = self.0.list(&format!("/issues/{number}/comments"), None)?;
        let reviews = self.0.list(&format!("/pulls/{number}/reviews"), None)?;
        let on_lines = self.0.list(&format!("/pulls/{number}/comments"), None)?;
        let mut all = Vec::from_iter(general.iter().map(|comment| Comment::of("comment", comment)));
        let asks = |review: &&Value| {
            review["state"] == "COMMENTED" || review["state"] == "CHANGES_REQUESTED"
        };
        all.extend(reviews.iter().filter(asks).map(|review| Comment::of("review", review)));
        // A review that was submitted after the list of reviews was read is taken at the next look.
        let is_submitted = |comment: &&Value| {
            let review =
                reviews.iter().find(|review| review["id"] == comment["pull_request_review_id"]);
            review.map_or(comment["pull_request_review_id"].is_null(), |review| {
                review["state"] != "PENDING"
            })
        };
        for comment in on_lines.iter().filter(is_submitted) {
            let line = comment["line"].as_u64().or(comment["original_line"].as_u64());
            let thread = comment["in_reply_to_id"]
                .as_u64()
                .or(comment["id"].as_u64())
                .unwrap_or_default()
                .to_string();
            all.push(Comment {
                place: Some(CommentLocation::of(comment, line, thread)),
                ..Comment::of("line", comment)
            });
        }
        Ok(all)
    }

    fn reply(&self, number: u64, comment: &Comment, body: &str) -> Result<()> {
        let (path, body) = match &comment.place {
            Some(CommentLocation { thread, .. }) => {
                (format!("/pulls/{number}/comments/{thread}/replies"), body.into())
            }
            None => (format!("/issues/{number}/comments"), comment.with_link(body)),
        };
        self.0.send("POST", &path, &json!({"body": body})).map(drop)
    }

    fn may_write(&self, login: &str) -> Result<bool> {
        // It tells this only to those who may write themselves.
        Ok(
            match if_allowed(self.0.get(&format!("/collaborators/{}/permission", encoded(login))))?
            {
                Some(found) => found["permission"] == "admin" || found["permission"] == "write",
                None => login.eq_ignore_ascii_case(&self.0.address.owner),
            },
        )
    }
}
