//! Pushes a run's branch, opens its pull request, and keeps the branch in step with the remote's.

use std::rc::Rc;
use std::time::SystemTime;

use super::Runner;
use crate::error::{Context, Error, Kind, Result};
use crate::forge::{Forge, Head, NewPull, Pull, PullState, template};
use crate::git::Git;
use crate::git::combine::Combination;
use crate::git::remote::{Remote, Upstream};
use crate::git::target::Target;
use crate::landing::{Landed, merge_subject};
use crate::model::object_id::{CommitId, Range};
use crate::model::outcome::Outcome;
use crate::plans::pull::description::{Description, local_paths};
use crate::plans::pull::{Hosted, address_of, failure_for};
use crate::plans::run::event::{Ending, Event};
use crate::plans::run::facts::Conflict;
use crate::plans::run::person::Point;
use crate::plans::run::pull::rules::{PullAction, STALLED_AFTER};
use crate::plans::run::pull::{Opened, PullEvent, View};
use crate::plans::store::Run;
use crate::platform::{clock, testing};
use crate::settings::Settings;
use crate::settings::forge::ForgeSettings;
use crate::text;

const MAX_TEMPLATE: u64 = 12_000;
/// Of more unpushed commits, the oldest are named by their number only.
const MAX_UNPUSHED: usize = 50;

impl From<PullEvent> for Event {
    fn from(event: PullEvent) -> Self {
        Self::PullRequest(event)
    }
}

impl Runner {
    /// Carries out an action. If the forge is out of reach, it waits, and leaves the action to be decided on again.
    pub(super) async fn act_on_pull(&mut self, action: PullAction) -> Result<Vec<Event>> {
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
            Kind::Unreachable if since.elapsed().unwrap_or_default() < STALLED_AFTER => self.pause_for(&error).await,
            Kind::Git | Kind::Io | Kind::State => Err(error),
            _ => Ok(vec![Event::Ended(Ending { error: Some(failure_for(&error)), ..Outcome::Failed.into() })]),
        }
    }

    async fn pause_for(&mut self, error: &Error) -> Result<Vec<Event>> {
        let words = text::line(&error.message, 200);
        if self.state().current.busy.as_ref().is_none_or(|(with, _)| *with != words) {
            self.busy(&words)?;
        }
        let limit = self.forge.as_ref().and_then(|forge| forge.api().limited_until());
        let poll = self.hosted()?.map_or(ForgeSettings::default(), |hosted| hosted.settings).poll;
        clock::reach(limit.unwrap_or(SystemTime::now() + poll)).await.doing("wait for the forge")?;
        Ok(Vec::new())
    }

    pub(super) fn upstream(&self) -> Upstream {
        self.state().orders().pull_request.as_ref().map(|orders| orders.upstream.clone()).unwrap_or_default()
    }

    pub(super) fn hosted(&self) -> Result<Option<Hosted>> {
        Hosted::of(self.origin(), &self.upstream().remote, &self.caller.env)
    }

    /// Returns the forge, which must be one that we know.
    pub(super) fn forge(&mut self) -> Result<Rc<dyn Forge>> {
        if let Some(forge) = &self.forge {
            return Ok(forge.clone());
        }
        let hosted = Hosted::required(self.origin(), &self.upstream().remote, &self.caller.env)?;
        Ok(self.forge.insert(hosted.connect(self.origin(), &self.tokens)?.into()).clone())
    }

    fn remote<'a>(&'a self, name: &'a str) -> Remote<'a> {
        Remote { git: self.origin(), name, tokens: &self.tokens }
    }

    /// Returns the branch's name on the remote.
    fn remote_branch(&self) -> String {
        self.state().pull.branch.clone().unwrap_or_else(|| self.run.worktree().branch)
    }

    fn fetch_branch(&self) -> Result<CommitId> {
        let (name, branch) = (self.upstream().push_remote, self.remote_branch());
        let gone = || Kind::Git.error(format!("the branch {branch} is gone from {name}"), "`pr` pushes it again");
        self.remote(&name).fetch(&branch)?.ok_or_else(gone)
    }

    fn fetch_base(&self, base: &str) -> Result<CommitId> {
        let name = self.upstream().remote;
        let missing = || Kind::Git.error(format!("{name} has no branch {base} to merge into"), "push that first");
        self.remote(&name).fetch(base)?.ok_or_else(missing)
    }

    /// Returns the branch that the work is to be merged into: the pull request's base, once there is one.
    pub(super) fn target(&self) -> Result<Target> {
        match (self.state().remote_target(), &self.observed.target) {
            (Some(_), Some(commit)) => Ok(Target::on_remote(self.origin(), commit.clone(), None)),
            _ => Target::find(self.origin(), self.state().orders().target.as_deref()),
        }
    }

    fn publish(&mut self) -> Result<Vec<Event>> {
        if self.out_of_reach_since.is_none() {
            self.busy("pushing")?;
        }
        let (upstream, branch) = (self.upstream(), self.remote_branch());
        let forge = self.hosted()?.map(|_| self.forge()).transpose()?;
        let address = address_of(self.origin(), &upstream.push_remote, &Settings::load(&self.caller.env)?)?;
        let head = address.as_ref().map(|repository| Head { repository, branch: &branch });
        // A look-up that fails ends here, so no second pull request is ever opened.
        let found = match (&forge, self.state().pull.open(), &head) {
            (Some(forge), Some(opened), _) => Some(forge.pull(opened.number)?),
            (Some(forge), None, Some(head)) => forge.find(head)?,
            _ => None,
        };
        let found = match found {
            Some(pull) if pull.state != PullState::Open => {
                return Ok(vec![PullEvent::Seen(Box::new(View::of(pull))).into()]);
            }
            found => found,
        };
        let under = forge.as_ref().zip(self.pull_under()?).map(|(forge, number)| forge.pull(number)).transpose()?;
        let (base, stacked_on) = base_for(found.as_ref(), under.as_ref(), &upstream)?;
        require_own_branch(self.origin(), &branch, &upstream, self.state().orders().target.as_deref())?;
        let (base_tip, start) = (self.fetch_base(&base)?, self.state().range.base.clone());
        // After a squash or a rebase, the commits that the work began on are in no base.
        if under.is_some() && !self.origin().is_ancestor(&start, &base_tip)? {
            return self.combine_with(base_tip, Some(start));
        }
        if let Some(obstacle) = self.push(&upstream, &branch)? {
            return Ok(obstacle);
        }

        if let Some((forge, pull)) = forge.as_ref().zip(found.as_ref()).filter(|(_, pull)| pull.base != base) {
            forge.move_to(pull.number, &base)?;
        }

        let Description { title, sections } =
            Description::of(&self.run, self.frame(), &local_paths(&self.run, &self.caller.env));
        // The base's, since a worker may have written the branch's.
        let template = || self.origin().first_file(&base_tip, &template::FOLDERS, template::FILE, MAX_TEMPLATE);
        let body = template::fill(
            &found.as_ref().map_or_else(template, |pull| Ok(Some(pull.body.clone())))?.unwrap_or_default(),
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
                let place = page.map_or(format!("on {}", upstream.remote), |page| format!("at {page}"));
                let body = Vec::from_iter(body.lines().filter(|line| !template::is_mark(line))).join("\n");
                let words =
                    format!("{branch} is pushed. Open its pull request into {base} {place}\n\n# {title}\n\n{body}");
                return Ok(vec![PullEvent::Offered { words }.into()]);
            }
        };
        testing::pause("forge.opened");
        Ok(vec![PullEvent::Opened(Opened { number, url, base, stacked_on }).into()])
    }

    /// Returns the number of the pull request that this one is stacked on, or is to be.
    fn pull_under(&self) -> Result<Option<u64>> {
        let (state, origin) = (self.state(), &self.run.spec.worktree.origin);
        let Some(branch) = state.footing.branch.as_ref().filter(|_| state.pull.opened.is_none()) else {
            return Ok(state.pull.open().and_then(|opened| opened.stacked_on));
        };
        let runs = Run::dirs(&self.run.home, None)?.into_iter().filter_map(|dir| Run::unread(&self.run.home, dir).ok());
        let runs = runs.filter(|run| run.spec.worktree.origin == *origin && run.spec.uid != self.run.spec.uid);
        let mut runs = runs.filter_map(|run| Run::open(&run.home, run.dir).ok());
        Ok(runs.find(|run| run.worktree().branch == *branch).and_then(|run| Some(run.state.pull.opened?.number)))
    }

    /// Has the remote's branch be at the tip. If something else must come first, it returns the events of that.
    fn push(&mut self, upstream: &Upstream, branch: &str) -> Result<Option<Vec<Event>>> {
        let (git, Range { base, tip }) = (self.origin().clone(), self.state().range.clone());
        let found = self.remote(&upstream.push_remote).fetch(branch)?;
        let mut commits = git.unpushed(&base, [&upstream.remote, &upstream.push_remote])?;
        if let more @ 1.. = commits.len().saturating_sub(MAX_UNPUSHED) {
            commits.drain(..more);
            commits[0].1 += &format!(", and {} before it", text::count(more, "commit"));
        }
        let is_accepted = |(commit, subject): &(CommitId, String)| {
            self.state().accepted.contains(&Point::Unpushed { commit: commit.clone(), subject: subject.clone() })
        };
        if !commits.iter().all(is_accepted) {
            return Ok(Some(vec![PullEvent::Unpushed { commits }.into()]));
        }
        if let Some(remote) = found.clone().filter(|remote| *remote != tip)
            && !self.may_replace(&remote)?
        {
            return self.take_in(remote).map(Some);
        }
        if found.as_ref() != Some(&tip) {
            let said = self.remote(&upstream.push_remote).push(&tip, branch, found.as_ref())?;
            let links = said.lines().filter_map(|line| line.strip_prefix("remote:")).flat_map(str::split_whitespace);
            self.page_to_open = links.into_iter().find(|word| word.starts_with("https://")).map(Into::into);
            testing::pause("forge.pushed");
        }
        if self.state().pull.pushed.as_ref() != Some(&tip) || self.state().pull.branch.is_none() {
            self.record(PullEvent::Pushed { branch: branch.into(), commit: tip }.into())?;
        }
        Ok(None)
    }

    /// Returns whether a push over this commit of the remote's would lose nothing, and bring nothing back.
    fn may_replace(&self, remote: &CommitId) -> Result<bool> {
        let (git, tip) = (self.origin(), &self.state().range.tip);
        Ok(match &self.state().pull.pushed {
            Some(pushed) if pushed == remote => true,
            // Unless someone has reset the branch to take commits off it.
            Some(pushed) => git.is_ancestor(remote, tip)? && !git.is_ancestor(remote, pushed)?,
            None => git.is_ancestor(remote, tip)? || git.has_had(&self.run.worktree().branch, remote)?,
        })
    }

    /// Puts the commits that have not been pushed onto the remote's branch, which someone else has moved.
    fn take_in(&mut self, remote: CommitId) -> Result<Vec<Event>> {
        let (git, Range { base, tip }) = (self.origin().clone(), self.state().range.clone());
        let fork = git.merge_base(&tip, [&*remote])?;
        let pushed = self.state().pull.pushed.clone();
        if pushed.is_none() && fork.as_ref().map_or(Ok(true), |fork| git.is_ancestor(fork, &base))? {
            let cause = format!("the remote has a branch {} already, with other work", self.remote_branch());
            return Err(Kind::Git.error(cause, "delete it there, or rename the run's branch with `git branch -m`"));
        }
        let is_ours = |pushed: &CommitId| git.is_ancestor(pushed, &tip);
        let shared = match pushed {
            Some(pushed) if is_ours(&pushed)? => pushed,
            _ => fork.unwrap_or(base.clone()),
        };
        let is_rewritten = !git.is_ancestor(&shared, &remote)?;
        let own = Range { base: shared, tip: tip.clone() };
        let Combination { tree, conflicts } = git.apply(&own, &git.tree_of(&remote)?)?;
        if !conflicts.is_empty() {
            let start = git.scratch_commit(&tree, &[&remote, &tip], "Merge the work, with its conflicts")?;
            git.save(&self.run.spec.worktree, &start)?;
            let (dropped, base) = (is_rewritten.then_some(own.base), Some(self.base_under(&remote)?));
            let conflict = Conflict { tip, target: remote, start, paths: conflicts, failed_check: None, dropped, base };
            return Ok(vec![Event::Conflicted(conflict)]);
        }
        let tip = match git.has_merges(&own)? && !is_rewritten {
            true => git.commit_tree(&tree, &[&remote, &tip], &merge_subject(&self.run.worktree()))?,
            false => git.rebase(&own, &remote, &tree)?,
        };
        let range = Range { base: self.base_under(&tip)?, tip };
        self.move_branch(&range.tip, "take in what was pushed")?;
        Ok(vec![PullEvent::TookIn { remote, range }.into()])
    }

    /// Returns where the work in `tip` begins. Whoever has pushed it may have merged the base, or rebased onto it.
    fn base_under(&self, tip: &CommitId) -> Result<CommitId> {
        let (git, known) = (self.origin(), &self.state().range.base);
        let name = self.state().remote_target().map_or(self.upstream().branch, |(_, base)| base.into());
        Ok(match git.merge_base(tip, [&*self.fetch_base(&name)?])? {
            Some(fork) if git.is_ancestor(known, &fork)? || !git.is_ancestor(known, tip)? => fork,
            _ => known.clone(),
        })
    }

    /// Merges the base into the branch, as a landing would.
    fn catch_up(&mut self) -> Result<Vec<Event>> {
        let base = self.fetch_base(&self.state().pull.open().map(|opened| opened.base.clone()).unwrap_or_default())?;
        self.record(PullEvent::CatchingUp.into())?;
        self.combine_with(base, None)
    }

    /// Merges a base into the branch. If that has `dropped` the commit under the work, the work is copied onto it.
    fn combine_with(&mut self, base: CommitId, dropped: Option<CommitId>) -> Result<Vec<Event>> {
        self.busy("checking the work together with its base")?;
        let (target, checks) =
            (Target::on_remote(self.origin(), base, dropped), self.clean_checks(self.state().final_checks())?);
        let combined = match self
            .with_landing(checks.clone(), Default::default(), |landing| landing.combine(&target, false))?
        {
            Ok(combined) if combined.commit != target.commit => combined,
            Ok(_) => return Err(Kind::Conflict.error("the base has all the work already", "close the pull request")),
            Err(obstacle) => return self.meet(obstacle, &checks).map(|event| vec![event]),
        };
        self.move_branch(&combined.commit, "take in the pull request's base")?;
        let range = Range { base: target.commit, tip: combined.commit };
        Ok(vec![Event::Moved { branch: self.run.worktree().branch, range }])
    }

    /// Records a merge on the forge. The user's own branch has it once they pull.
    fn conclude(&mut self) -> Result<Vec<Event>> {
        let View { head, base, merge_commit, .. } = self.state().pull.view.clone().unwrap_or_default();
        let (git, tip, base_tip) = (self.origin(), self.state().range.tip.clone(), self.fetch_base(&base)?);
        let commit = match merge_commit {
            Some(commit) if git.commit(&commit)?.is_some() && git.is_ancestor(&commit, &base_tip)? => commit,
            _ => base_tip,
        };
        let is_left_out = self.state().pull.pushed.as_ref() != Some(&tip)
            || git.commit(&head)?.is_some() && head != tip && git.is_ancestor(&head, &tip)?;
        let aside =
            is_left_out.then(|| self.aside("commits that came after the pull request was merged", tip)).transpose()?;
        self.after_merge(Some(&base), &self.state().committed_steps())?;
        let landed = Landed { branch: Some(base), commit, files: Vec::new(), dropped: None };
        Ok(aside.into_iter().chain([PullEvent::Concluded.into(), Event::Merged(landed)]).collect())
    }
}

/// Returns the branch that a pull request is to go into, and the number of the one `under` it if it stays stacked.
fn base_for(found: Option<&Pull>, under: Option<&Pull>, upstream: &Upstream) -> Result<(String, Option<u64>)> {
    Ok(match (under, found) {
        (Some(under), _) if under.state == PullState::Merged => (under.base.clone(), None),
        (Some(under), None) if under.state == PullState::Closed => {
            return Err(Kind::Conflict.error(format!("it builds on {}, which is closed", under.url), "open that again"));
        }
        (Some(under), None) => (under.branch.clone(), Some(under.number)),
        (under, Some(pull)) => (pull.base.clone(), under.map(|under| under.number)),
        (None, None) => (upstream.branch.clone(), None),
    })
}

/// Refuses to push to a branch that work is merged into.
pub fn require_own_branch(git: &Git, branch: &str, upstream: &Upstream, target: Option<&str>) -> Result<()> {
    let default = git.default_branch(&upstream.push_remote)?;
    if [Some(&*upstream.branch), target, default.as_deref()].contains(&Some(branch)) {
        let cause = format!("the run's branch is {branch}, which work is merged into, so it is never pushed");
        return Err(Kind::Git.error(cause, "give the run a branch of its own"));
    }
    Ok(())
}
