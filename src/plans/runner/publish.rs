//! Opens a run's pull request, keeps its description and its base right, and takes in its merge.

use std::rc::Rc;
use std::time::SystemTime;

use super::Runner;
use crate::error::{Error, ErrorContext, Kind, Result};
use crate::forge::{Forge, Head, NewPull, Pull, PullState, template};
use crate::git::remote::Upstream;
use crate::landing::Landed;
use crate::model::outcome::Outcome;
use crate::plans::pull::description::{Description, local_paths};
use crate::plans::pull::{ForgeRepository, address_of, failure_for};
use crate::plans::run::event::{RunEnding, RunEvent};
use crate::plans::run::pull::rules::{PullAction, STALLED_AFTER};
use crate::plans::run::pull::{Opened, PullEvent, PullView};
use crate::plans::store::Run;
use crate::platform::{clock, testing};
use crate::settings::Settings;
use crate::settings::forge::ForgeSettings;
use crate::text;

const MAX_TEMPLATE: u64 = 12_000;

impl From<PullEvent> for RunEvent {
    fn from(event: PullEvent) -> Self {
        Self::PullRequest(event)
    }
}

impl Runner {
    /// Carries out an action. If the forge is out of reach, it waits, and leaves the action to be
    /// decided on again.
    pub(super) async fn act_on_pull(&mut self, action: PullAction) -> Result<Vec<RunEvent>> {
        let done = match action {
            PullAction::Publish => self.publish(),
            PullAction::TakeIn => self.fetch_branch().and_then(|remote| self.take_in(remote)),
            PullAction::CatchUp => self.catch_up(),
            PullAction::BeginRound(jobs, comments) => self.begin_round(jobs, comments),
            PullAction::Reply => self.reply(),
            PullAction::Await(until, words) => self.await_news(until, &words).await,
            PullAction::Conclude => self.conclude(),
        };
        let Err(error) = done else {
            self.out_of_reach_since = None;
            return done;
        };
        let since = *self.out_of_reach_since.get_or_insert(SystemTime::now());
        match error.kind {
            Kind::Unreachable if since.elapsed().unwrap_or_default() < STALLED_AFTER => {
                self.pause_for(&error).await
            }
            Kind::Git | Kind::Io | Kind::State => Err(error),
            _ => Ok(vec![RunEvent::Ended(RunEnding {
                error: Some(failure_for(&error)),
                ..Outcome::Failed.into()
            })]),
        }
    }

    async fn pause_for(&mut self, error: &Error) -> Result<Vec<RunEvent>> {
        let words = text::line(&error.message, 200);
        if self.state().current.busy.as_ref().is_none_or(|(with, _)| *with != words) {
            self.busy(&words)?;
        }
        let limit = self.forge.as_ref().and_then(|forge| forge.api().limited_until());
        let poll = self.hosted()?.map_or(ForgeSettings::default(), |hosted| hosted.settings).poll;
        clock::reach(limit.unwrap_or(SystemTime::now() + poll))
            .await
            .doing("wait for the forge")?;
        Ok(Vec::new())
    }

    pub(super) fn upstream(&self) -> Upstream {
        self.state()
            .orders()
            .pull_request
            .as_ref()
            .map(|orders| orders.upstream.clone())
            .unwrap_or_default()
    }

    pub(super) fn hosted(&self) -> Result<Option<ForgeRepository>> {
        ForgeRepository::of(self.origin(), &self.upstream().remote, &self.caller.env)
    }

    /// Returns the forge, which must be one that we know.
    pub(super) fn forge(&mut self) -> Result<Rc<dyn Forge>> {
        if let Some(forge) = &self.forge {
            return Ok(forge.clone());
        }
        let hosted =
            ForgeRepository::required(self.origin(), &self.upstream().remote, &self.caller.env)?;
        Ok(self.forge.insert(hosted.connect(self.origin(), &self.tokens).into()).clone())
    }

    fn publish(&mut self) -> Result<Vec<RunEvent>> {
        if self.out_of_reach_since.is_none() {
            self.busy("pushing")?;
        }
        let (upstream, branch) = (self.upstream(), self.remote_branch());
        let forge = self.hosted()?.map(|_| self.forge()).transpose()?;
        let address =
            address_of(self.origin(), &upstream.push_remote, &Settings::load(&self.caller.env)?)?;
        let head = address.as_ref().map(|repository| Head { repository, branch: &branch });
        // A look-up that fails ends here, so no second pull request is ever opened.
        let found = match (&forge, self.state().pull.open(), &head) {
            (Some(forge), Some(opened), _) => Some(forge.pull(opened.number)?),
            (Some(forge), None, Some(head)) => forge.find(head)?,
            _ => None,
        };
        let found = match found {
            Some(pull) if pull.state != PullState::Open => {
                return Ok(vec![PullEvent::Seen(Box::new(PullView::of(pull))).into()]);
            }
            found => found,
        };
        let under = forge
            .as_ref()
            .zip(self.pull_under()?)
            .map(|(forge, number)| forge.pull(number))
            .transpose()?;
        let (base, stacked_on) = base_for(found.as_ref(), under.as_ref(), &upstream)?;
        let default = self.remote(&upstream.push_remote).default_branch()?;
        let target = self.state().orders().target.as_deref();
        require_own_branch(&branch, &upstream, [target, default.as_deref()])?;
        let (base_tip, start) = (self.fetch_base(&base)?, self.state().range.base.clone());
        // After a squash or a rebase, the commits that the work began on are in no base.
        if under.is_some() && !self.origin().is_ancestor(&start, &base_tip)? {
            return self.combine_with(base_tip, Some(start));
        }
        // Before the push, since CI goes by the base that the pull request has then.
        if let Some((forge, pull)) =
            forge.as_ref().zip(found.as_ref()).filter(|(_, pull)| pull.base != base)
        {
            forge.move_to(pull.number, &base)?;
        }
        if let Some(obstacle) = self.push(&upstream, &branch)? {
            return Ok(obstacle);
        }

        let paths = local_paths(&self.run, &self.caller.env);
        let Description { title, sections } =
            Description::of(&self.run, self.frame(), self.origin(), &paths)?;
        // The base's, since a worker may have written the branch's.
        let template = || {
            self.origin().first_file(&base_tip, &template::FOLDERS, template::FILE, MAX_TEMPLATE)
        };
        let body = template::fill(
            &found
                .as_ref()
                .map_or_else(template, |pull| Ok(Some(pull.body.clone())))?
                .unwrap_or_default(),
            &sections,
        );
        let Pull { number, url, .. } = match (forge, head, found) {
            (Some(forge), _, Some(pull)) if pull.body.trim() != body => {
                forge.describe(pull.number, &body).map(|()| pull)?
            }
            (_, _, Some(pull)) => pull,
            (Some(forge), Some(head), None) => {
                let is_draft = self.state().pull_orders().is_some_and(|orders| orders.is_draft);
                forge.open(&NewPull { head, base: &base, title: &title, body: &body, is_draft })?
            }
            _ => {
                let page = self.page_to_open.take().or(address.map(|address| address.page()));
                let place =
                    page.map_or(format!("on {}", upstream.remote), |page| format!("at {page}"));
                let body =
                    Vec::from_iter(body.lines().filter(|line| !template::is_mark(line))).join("\n");
                let words = format!(
                    "{branch} is pushed. Open its pull request into {base} {place}\n\n# \
                     {title}\n\n{body}"
                );
                return Ok(vec![PullEvent::Offered { words }.into()]);
            }
        };
        testing::pause("forge.opened");
        Ok(vec![PullEvent::Opened(Opened { number, url, base, stacked_on }).into()])
    }

    /// Returns the number of the pull request that this one is stacked on, or is to be.
    fn pull_under(&self) -> Result<Option<u64>> {
        let (state, origin) = (self.state(), &self.run.spec.worktree.origin);
        let Some(branch) = state.included.branch.as_ref().filter(|_| state.pull.open().is_none())
        else {
            return Ok(state.pull.open().and_then(|opened| opened.stacked_on));
        };
        let runs = Run::dirs(&self.run.home, None)?
            .into_iter()
            .filter_map(|dir| Run::unread(&self.run.home, dir).ok());
        let runs = runs
            .filter(|run| run.spec.worktree.origin == *origin && run.spec.uid != self.run.spec.uid);
        let mut runs = runs.filter_map(|run| Run::open(&run.home, run.dir).ok());
        Ok(runs
            .find(|run| run.worktree().branch == *branch)
            .and_then(|run| Some(run.state.pull.opened?.number)))
    }

    /// Records a merge on the forge. The user's own branch has it once they pull.
    fn conclude(&mut self) -> Result<Vec<RunEvent>> {
        let PullView { head, base, merge_commit, .. } =
            self.state().pull.view.clone().unwrap_or_default();
        let (git, tip, base_tip) =
            (self.origin(), self.state().range.tip.clone(), self.fetch_base(&base)?);
        let commit = match merge_commit {
            Some(commit)
                if git.commit(&commit)?.is_some() && git.is_ancestor(&commit, &base_tip)? =>
            {
                commit
            }
            _ => base_tip,
        };
        let is_left_out = self.state().pull.pushed.as_ref() != Some(&tip)
            || git.commit(&head)?.is_some() && head != tip && git.is_ancestor(&head, &tip)?;
        let aside = is_left_out
            .then(|| self.aside("commits that came after the pull request was merged", tip))
            .transpose()?;
        self.after_merge(Some(&base), &self.state().committed_steps())?;
        let landed = Landed { branch: Some(base), commit, files: Vec::new(), dropped: None };
        Ok(aside
            .into_iter()
            .chain([PullEvent::Concluded.into(), RunEvent::Merged(landed)])
            .collect())
    }
}

/// Returns the branch that a pull request is to go into, and the number of the one `under` it if it
/// stays stacked.
fn base_for(
    found: Option<&Pull>,
    under: Option<&Pull>,
    upstream: &Upstream,
) -> Result<(String, Option<u64>)> {
    Ok(match (under, found) {
        (Some(under), _) if under.state == PullState::Merged => (under.base.clone(), None),
        (Some(under), None) if under.state == PullState::Closed => {
            return Err(Kind::Conflict.error(
                format!("it builds on {}, which is closed", under.url),
                "reopen that pull request, and try again",
            ));
        }
        (Some(under), None) => (under.branch.clone(), Some(under.number)),
        (under, Some(pull)) => (pull.base.clone(), under.map(|under| under.number)),
        (None, None) => (upstream.branch.clone(), None),
    })
}

/// Refuses to push to a branch that work is merged into: the base, or one of `others`.
pub fn require_own_branch(
    branch: &str,
    upstream: &Upstream,
    others: [Option<&str>; 2],
) -> Result<()> {
    if upstream.branch == branch || others.contains(&Some(branch)) {
        let cause = format!(
            "the run's branch is {branch}, which work is merged into, so it is never pushed"
        );
        return Err(Kind::Git.error(cause, "give the run a branch of its own"));
    }
    Ok(())
}
