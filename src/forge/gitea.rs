//! Gitea and Forgejo.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::api::{Api, encoded, if_allowed, string};
use super::comments::{Comment, CommentLocation};
use super::{CiJob, Forge, Head, NewPull, Pull, changes_in, statuses};
use crate::error::{Kind, Result};
use crate::model::object_id::CommitId;

/// The start of a title that makes a pull request a draft.
const DRAFT: &str = "WIP: ";

pub struct Gitea(pub Api);

impl Forge for Gitea {
    fn api(&self) -> &Api {
        &self.0
    }

    fn find(&self, head: &Head<'_>) -> Result<Option<Pull>> {
        Ok(self
            .0
            .list("/pulls?state=open", None)?
            .iter()
            .find(|pull| head.is_of(pull))
            .map(Pull::from))
    }

    fn open(&self, NewPull { head, base, title, body, is_draft }: &NewPull<'_>) -> Result<Pull> {
        let is_fork = head.repository.full_name() != self.0.address.full_name();
        let head = if is_fork { head.label() } else { head.branch.into() };
        let title = format!("{}{title}", if *is_draft { DRAFT } else { "" });
        let new = json!({"head": head, "base": base, "title": title, "body": body});
        self.0.send("POST", "/pulls", &new).map(|pull| Pull::from(&pull))
    }

    fn last_changes(&self) -> Result<BTreeMap<u64, String>> {
        self.0.get("/pulls?state=all&sort=recentupdate&limit=30").map(|page| changes_in(&page))
    }

    fn tip_of(&self, branch: &str) -> Result<CommitId> {
        Ok(CommitId::new(string(
            &self.0.get(&format!("/branches/{}", encoded(branch)))?["commit"]["id"],
        )))
    }

    fn jobs(&self, commit: &CommitId) -> Result<Vec<CiJob>> {
        // It names a fork's new commit as the head before it has copied that commit.
        if_allowed(statuses(&self.0, commit)).map(Option::unwrap_or_default)
    }

    fn log(&self, commit: &CommitId, job: &CiJob) -> Result<String> {
        // A job of its own Actions is known by its page.
        let Some(page) = job.url.find("/actions/runs/").map(|at| &job.url[at..]) else {
            return Ok(String::new());
        };
        let runs = self.0.list(&format!("/actions/runs?head_sha={commit}"), Some("workflow_runs"));
        // Only the repository's owner may list those. If it is public, anyone may download the log
        // from that page.
        let Some(runs) = if_allowed(runs)? else {
            return match self.0.page(&format!("{page}/logs")) {
                Err(error) if error.kind != Kind::Unreachable => Ok(String::new()),
                log => log,
            };
        };
        for run in runs {
            let jobs = self.0.list(&format!("/actions/runs/{}/jobs", run["id"]), Some("jobs"))?;
            if let Some(found) = jobs.iter().find(|own| string(&own["html_url"]).ends_with(page)) {
                return Ok(if_allowed(
                    self.0.text(&format!("/actions/jobs/{}/logs", found["id"])),
                )?
                .unwrap_or_default());
            }
        }
        Ok(String::new())
    }

    fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        let general = self.0.list(&format!("/issues/{number}/comments"), None)?;
        let mut all = Vec::from_iter(general.iter().map(|comment| Comment::of("comment", comment)));
        let reviews = self.0.list(&format!("/pulls/{number}/reviews"), None)?;
        for review in reviews.iter().filter(|review| review["state"] != "PENDING") {
            let asks = review["state"] == "COMMENT" || review["state"] == "REQUEST_CHANGES";
            all.extend(asks.then(|| Comment::of("review", review)));
            if review["comments_count"] == 0 {
                continue;
            }
            let on_lines =
                self.0.get(&format!("/pulls/{number}/reviews/{}/comments", review["id"]))?;
            for comment in on_lines
                .as_array()
                .into_iter()
                .flatten()
                .filter(|comment| comment["resolver"].is_null())
            {
                let line = ["position", "original_position"]
                    .iter()
                    .filter_map(|key| comment[key].as_u64())
                    .max();
                let thread = format!("{}:{}", string(&comment["path"]), line.unwrap_or_default());
                all.push(Comment {
                    place: Some(CommentLocation::of(comment, line, thread)),
                    ..Comment::of("line", comment)
                });
            }
        }
        Ok(all)
    }

    /// A comment on a line can only be made by submitting a review, and that would publish one that
    /// the user has begun.
    fn reply(&self, number: u64, comment: &Comment, body: &str) -> Result<()> {
        self.0
            .send(
                "POST",
                &format!("/issues/{number}/comments"),
                &json!({"body": comment.with_link(body)}),
            )
            .map(drop)
    }

    fn may_write(&self, login: &str) -> Result<bool> {
        // It tells this only to the repository's administrators.
        if let Some(found) =
            if_allowed(self.0.get(&format!("/collaborators/{}/permission", encoded(login))))?
        {
            return Ok(["owner", "admin", "write"]
                .iter()
                .any(|level| found["permission"] == *level));
        }
        // Those who can be assigned may write, except in an organisation, where they include teams
        // that only read. A token that may not ask about organisations gets 403, and a private one is
        // missing as a user too.
        let owner = encoded(&self.0.address.owner);
        let is_a_persons = self.0.is_missing(&format!("orgs/{owner}"))?
            && if_allowed(self.0.get_from_root(&format!("users/{owner}")))?.is_some();
        if !is_a_persons {
            return Ok(login.eq_ignore_ascii_case(&self.0.address.owner));
        }
        let is_it = |user: &Value| string(&user["login"]).eq_ignore_ascii_case(login);
        Ok(if_allowed(self.0.get("/assignees"))?
            .is_some_and(|all| all.as_array().into_iter().flatten().any(is_it)))
    }
}
