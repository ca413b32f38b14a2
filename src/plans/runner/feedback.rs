//! Waits for what CI and reviewers say of the pull request, puts it into a round, and replies.

use std::time::SystemTime;

use futures_util::FutureExt;

use super::Runner;
use crate::error::{ErrorContext, Result};
use crate::forge::comments::Comment;
use crate::forge::{CiJob, log};
use crate::plans::pull::description::local_paths;
use crate::plans::pull::watcher::WatchDir;
use crate::plans::pull::{ForgeRepository, TrustedAuthors};
use crate::plans::run::event::RunEvent;
use crate::plans::run::pull::PullEvent;
use crate::plans::run::pull::round::{FailedJob, Round};
use crate::plans::run::state::RunState;
use crate::platform::{clock, testing};
use crate::store::watcher::Watcher;

/// Jobs that fail together mostly fail alike, so only the first few come with their logs.
const MAX_LOGS: usize = 4;

impl Runner {
    /// Gives the run to its repository's watcher, and starts that unless it is running.
    pub(super) fn have_watched(&self) -> Result<WatchDir> {
        let hosted =
            ForgeRepository::required(self.origin(), &self.upstream().remote, &self.caller.env)?;
        let dir = WatchDir::of(&self.run.home, &hosted.address);
        dir.add(&self.run, &self.tokens).map(|()| dir)
    }

    /// Returns once the watcher or a person has added something, or at `until`.
    pub(super) async fn await_news(
        &mut self,
        until: SystemTime,
        words: &str,
    ) -> Result<Vec<RunEvent>> {
        let heard = |state: &RunState| (state.pull.news, state.decisions.len(), state.amendments);
        let before = heard(self.state());
        if self.state().current.busy.as_ref().is_none_or(|(with, _)| with != words) {
            self.busy(words)?;
        }
        let (dir, tokens) = (self.have_watched()?, self.tokens.clone());
        let keeper = self.keeper.get_or_insert_with(|| dir.keep_running(tokens).boxed_local());
        let mut journal = Watcher::new()?;
        journal.watch(&self.run.dir)?;
        let news = async {
            while heard(&self.run.lock()?.run.state) == before {
                journal.changes().await;
            }
            Ok(())
        };
        tokio::select! {
            heard = news => heard,
            reached = clock::reach(until) => reached.doing("wait for CI"),
            failed = keeper => failed.inspect_err(|_| self.keeper = None),
        }
        .map(|()| Vec::new())
    }

    pub(super) fn begin_round(
        &mut self,
        jobs: Vec<CiJob>,
        comments: Vec<Comment>,
    ) -> Result<Vec<RunEvent>> {
        let forge = self.forge()?;
        let with_log = |(at, job): (usize, CiJob)| {
            let log = if at < MAX_LOGS {
                log::excerpt(&forge.log(&self.state().range.tip, &job)?)
            } else {
                String::new()
            };
            Ok(FailedJob { job, log })
        };
        let failures = jobs.into_iter().enumerate().map(with_log).collect::<Result<_>>()?;
        Ok(vec![PullEvent::RoundBegan(Round { failures, comments, result: None }).into()])
    }

    /// Posts the round's replies. The forge shows which of them a killed runner, or a lost
    /// connection, has left there.
    pub(super) fn reply(&mut self) -> Result<Vec<RunEvent>> {
        let forge = self.forge()?;
        let state = self.state();
        let round = state.pull.round.as_ref().filter(|round| !round.comments.is_empty());
        if let (Some(round), Some(opened), Some(hosted)) =
            (round, state.pull.open(), self.hosted()?)
        {
            let open = TrustedAuthors::new(&*forge, &hosted.settings)?
                .comments(&*forge, opened.number)?
                .open;
            let paths = local_paths(&self.run, &self.caller.env);
            for (comment, words) in round.replies(&state.range.tip) {
                if open.iter().any(|own| own.id == comment.id) {
                    forge.reply(
                        opened.number,
                        comment,
                        &comment.reply(&paths.remove_from(&words)),
                    )?;
                    testing::pause("forge.replied");
                }
            }
        }
        Ok(vec![PullEvent::Replied.into()])
    }
}
