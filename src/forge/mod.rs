//! Talks to a forge: GitHub through the user's `gh`, and Gitea or Forgejo through `curl`.
//!
//! A remote's [`address`] names a repository, and [`connect`] gives the [`Forge`] for it. The two
//! products share most of their API, so the trait has that part, and [`github`] and [`gitea`] have
//! the rest.
//!
//! The other modules do no I/O. They say whose [`comments`] count, what is useful in a [`log`], how
//! a [`template`] is filled, and which [`words`] may be published. [`secrets`] lists where a token
//! may be.

pub mod address;
pub mod api;
pub mod comments;
mod gitea;
mod github;
pub mod log;
pub mod secrets;
pub mod template;
mod transport;
pub mod words;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use self::address::RepoAddress;
use self::api::{Api, encoded, string};
use self::comments::Comment;
use self::transport::Transport;
use crate::error::Result;
use crate::git::Git;
use crate::model::object_id::CommitId;
use crate::model::options::display_as_json;
use crate::platform::env::Env;

/// Which API a forge has.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Product {
    Github,
    /// Forgejo too.
    Gitea,
}

/// Whether a pull request is still to be decided on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullState {
    #[default]
    Open,
    Merged,
    Closed,
}

/// A pull request as the forge has it.
pub struct Pull {
    pub number: u64,
    pub url: String,
    pub state: PullState,
    pub head: CommitId,
    pub branch: String,
    pub base: String,
    pub body: String,
    /// The base's commit that has it, once it is merged.
    pub merge_commit: Option<CommitId>,
}

/// The branch that a pull request offers.
pub struct Head<'a> {
    /// That of the base, or a fork of it.
    pub repository: &'a RepoAddress,
    pub branch: &'a str,
}

/// A pull request that is yet to be opened.
pub struct NewPull<'a> {
    pub head: Head<'a>,
    pub base: &'a str,
    pub title: &'a str,
    pub body: &'a str,
    pub is_draft: bool,
}

/// The last run of one CI job on one commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CiJob {
    pub name: String,
    /// Another run of it has another.
    pub id: String,
    pub state: CiJobState,
    /// What the CI says of it.
    pub summary: String,
    pub url: String,
}

/// What a job says of its commit.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CiJobState {
    Pending,
    Passed,
    Failed,
    /// It was cancelled, or the CI could not run it. That says nothing of the commit.
    Aborted,
}

display_as_json!(PullState);

/// An issue that is no pull request.
pub struct Issue {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub author: String,
}

/// Returns the forge that has the repository at `address`. `tokens` are the variables that this
/// process has given up.
pub fn connect(product: Product, address: &RepoAddress, git: &Git, tokens: &Env) -> Box<dyn Forge> {
    match product {
        Product::Github => Box::new(github::GitHub(Api::new(
            Transport::gh(address, tokens),
            address,
            "per_page=100",
        ))),
        Product::Gitea => {
            let transport = Transport::curl(address, git, tokens);
            Box::new(gitea::Gitea(Api::new(transport, address, "limit=50")))
        }
    }
}

/// One repository on a forge. Nothing here merges a pull request.
///
/// An error that passes by itself, such as a rate limit, is `Unreachable`. A token that is not
/// taken is `Refused`.
pub trait Forge {
    fn api(&self) -> &Api;

    /// Finds the open pull request of a branch.
    fn find(&self, head: &Head<'_>) -> Result<Option<Pull>>;

    fn open(&self, new: &NewPull<'_>) -> Result<Pull>;

    /// Returns when each of the pull requests that have changed last did so, by number.
    fn last_changes(&self) -> Result<BTreeMap<u64, String>>;

    fn tip_of(&self, branch: &str) -> Result<CommitId>;

    fn jobs(&self, commit: &CommitId) -> Result<Vec<CiJob>>;

    /// Returns the end of a job's log, or nothing if the forge does not have it.
    fn log(&self, commit: &CommitId, job: &CiJob) -> Result<String>;

    /// Lists all that has been said on a pull request, by anyone. A review that is not submitted is
    /// left out.
    fn comments(&self, number: u64) -> Result<Vec<Comment>>;

    fn reply(&self, number: u64, comment: &Comment, body: &str) -> Result<()>;

    /// Returns whether the forge says that this account may write to the repository.
    fn may_write(&self, login: &str) -> Result<bool>;

    /// Fails unless the repository can be read.
    fn require_access(&self) -> Result<()> {
        self.api().get("").map(drop)
    }

    /// Returns our own account. The token of a CI job may have none.
    fn own_login(&self) -> Result<Option<String>> {
        Ok(api::if_allowed(self.api().get_from_root("user"))?.map(|user| string(&user["login"])))
    }

    fn pull(&self, number: u64) -> Result<Pull> {
        self.api().get(&format!("/pulls/{number}")).map(|pull| Pull::from(&pull))
    }

    fn describe(&self, number: u64, body: &str) -> Result<()> {
        self.api().send("PATCH", &format!("/pulls/{number}"), &json!({"body": body})).map(drop)
    }

    fn move_to(&self, number: u64, base: &str) -> Result<()> {
        self.api().send("PATCH", &format!("/pulls/{number}"), &json!({"base": base})).map(drop)
    }

    /// Returns `None` for the number of a pull request.
    fn issue(&self, number: u64) -> Result<Option<Issue>> {
        self.api().get(&format!("/issues/{number}")).map(|issue| Issue::of(&issue))
    }

    /// Lists the open issues that have a label, oldest first.
    fn issues(&self, label: &str) -> Result<Vec<Issue>> {
        let all =
            self.api().list(&format!("/issues?state=open&labels={}", encoded(label)), None)?;
        // Gitea passes over a label that it does not know, and lists every issue.
        let is_it = |own: &Value| string(&own["name"]).eq_ignore_ascii_case(label);
        let has_label = |issue: &&Value| {
            issue["labels"].as_array().is_some_and(|labels| labels.iter().any(is_it))
        };
        let mut issues = Vec::from_iter(all.iter().filter(has_label).filter_map(Issue::of));
        issues.sort_by_key(|issue| issue.number);
        Ok(issues)
    }
}

impl From<&Value> for Pull {
    fn from(pull: &Value) -> Self {
        let state = match (pull["merged_at"].is_string(), pull["state"] == "open") {
            (true, _) => PullState::Merged,
            (_, true) => PullState::Open,
            _ => PullState::Closed,
        };
        Self {
            number: pull["number"].as_u64().unwrap_or_default(),
            url: string(&pull["html_url"]),
            state,
            head: CommitId::new(string(&pull["head"]["sha"])),
            branch: string(&pull["head"]["ref"]),
            base: string(&pull["base"]["ref"]),
            body: string(&pull["body"]).replace("\r\n", "\n"),
            merge_commit: pull["merge_commit_sha"]
                .as_str()
                .filter(|_| state == PullState::Merged)
                .map(CommitId::new),
        }
    }
}

impl Head<'_> {
    /// Returns whether this is the head of a pull request. A fork may have a branch of the same
    /// name.
    fn is_of(&self, pull: &Value) -> bool {
        let repository = string(&pull["head"]["repo"]["full_name"]);
        pull["head"]["ref"] == self.branch
            && repository.eq_ignore_ascii_case(&self.repository.full_name())
    }

    /// Returns it as `OWNER:BRANCH`.
    fn label(&self) -> String {
        format!("{}:{}", self.repository.owner, self.branch)
    }
}

impl Issue {
    fn of(issue: &Value) -> Option<Self> {
        issue["pull_request"].is_null().then(|| Self {
            number: issue["number"].as_u64().unwrap_or_default(),
            title: string(&issue["title"]),
            body: string(&issue["body"]),
            author: string(&issue["user"]["login"]),
        })
    }
}

/// Returns when each of these pull requests was last changed.
fn changes_in(page: &Value) -> BTreeMap<u64, String> {
    let change = |pull: &Value| Some((pull["number"].as_u64()?, string(&pull["updated_at"])));
    page.as_array().into_iter().flatten().filter_map(change).collect()
}

/// Reads a commit's statuses. Only the newest of each name counts.
fn statuses(api: &Api, commit: &CommitId) -> Result<Vec<CiJob>> {
    let mut all = api.list(&format!("/commits/{commit}/statuses"), None)?;
    all.sort_by_key(|status| status["id"].as_u64());
    let job = |status: &Value| {
        let summary = crate::text::line(&string(&status["description"]), 1000);
        let state = match status["state"].as_str().or(status["status"].as_str()).unwrap_or_default()
        {
            "success" | "warning" | "skipped" => CiJobState::Passed,
            "failure" if !log::is_no_verdict(&summary) => CiJobState::Failed,
            "failure" | "error" => CiJobState::Aborted,
            _ => CiJobState::Pending,
        };
        let (name, id) = (string(&status["context"]), format!("status-{}", status["id"]));
        let mut url = string(&status["target_url"]);
        // Gitea's own jobs have only a path.
        if let Some(at) = url.find("/actions/runs/").filter(|_| url.starts_with('/')) {
            url.replace_range(..at, &api.address.page());
        }
        (name.clone(), CiJob { name, id, state, summary, url })
    };
    Ok(BTreeMap::from_iter(all.iter().map(job)).into_values().collect())
}

impl CiJob {
    pub fn has_passed(&self) -> bool {
        self.state == CiJobState::Passed
    }

    /// Returns whether another commit's job is this one. Gitea ends a job's name with the event
    /// that started it.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let bare = |job: &Self| {
            job.name.trim_end_matches(" (push)").trim_end_matches(" (pull_request)").to_owned()
        };
        bare(self) == bare(other)
    }
}
