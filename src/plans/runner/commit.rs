//! Makes a run's commits, and runs the user's hooks on them.

use super::Runner;
use super::message::Message;
use crate::error::{Kind, Result};
use crate::git::commit::{COMMIT_HOOKS, CommitOutcome};
use crate::model::object_id::{CommitId, TreeId};
use crate::plans::frame::{Patch, PatchTarget, Purpose};
use crate::plans::run::event::RunEvent;
use crate::plans::run::facts::{ChangeOwner, Saved};
use crate::store::files;
use crate::supervisor::confinement;

impl Runner {
    /// Makes a commit that is on no branch yet. If a hook refuses each of its subjects, that is an
    /// error, since no worker can put it right.
    pub(super) fn commit(
        &mut self,
        tree: &TreeId,
        parents: &[&CommitId],
        message: &Message,
    ) -> Result<CommitOutcome> {
        let best = message.under(&message.subjects[0]);
        // A set-up may install the hooks.
        self.set_up(parents[0])?;
        let own = self.checkout().git()?;
        if !own.has_hook(&COMMIT_HOOKS)? {
            return own.commit_tree(tree, parents, &best).map(CommitOutcome::Exactly);
        }
        self.check_out(parents[0], tree)?;
        self.contents = None;
        let own = own.with_hooks_in(
            confinement::of_commands(&self.run.home, self.confinement().as_ref())?.as_ref(),
        )?;
        own.attach_to_scratch_branch(&self.run.worktree())?;
        parents.get(1).map_or(Ok(()), |other| own.begin_merge(other))?;
        let mut made = own.commit_with_hooks(tree, &best)?;
        let mut objection = None;
        if let CommitOutcome::Refused(_) = made {
            objection = own.run_hooks(&["commit-msg"], &best)?.err();
        }
        for other in message.subjects[1..].iter().map(|subject| message.under(subject)) {
            if objection.is_some() && own.run_hooks(&["commit-msg"], &other)?.is_ok() {
                (made, objection) = (own.commit_with_hooks(tree, &other)?, None);
            }
        }
        own.detach_at(&own.head()?)?;
        own.delete_scratch_branch(&self.run.worktree())?;
        // A hook may have written anything.
        self.snapshot(parents[0], None)?;
        let Some(said) = objection else { return Ok(made) };
        let cause = format!("your commit-msg hook refuses {:?}: {said}", message.subjects[0]);
        Err(Kind::Conflict.error(
            cause,
            "the step's title is tried as its commit's subject, so reword the title or change the \
             hook",
        ))
    }

    /// Returns the parent and the message for a fix, or for a frame's patch.
    ///
    /// In a frame that keeps its files on the branch, such commits would outnumber the steps. So
    /// each takes the place of the one before it, if that is one too, and nobody else has it.
    pub(super) fn fold(&self, purpose: Purpose, message: Message) -> Result<(CommitId, Message)> {
        let (git, state) = (self.origin(), self.state());
        let tip = &state.range.tip;
        let last = state
            .loose_commit
            .as_ref()
            .filter(|(commit, _)| commit == tip && self.frame().begins_on_the_branch());
        let is_in_target = || {
            self.observed.target.as_ref().map_or(Ok(false), |target| git.is_ancestor(tip, target))
        };
        let last_purpose = match last {
            Some((_, last))
                if git.is_only_on(tip, &self.run.worktree().branch)? && !is_in_target()? =>
            {
                last
            }
            _ => return Ok((tip.clone(), message)),
        };
        let message = match (last_purpose, purpose) {
            (Purpose::Fix, Purpose::Fix) => {
                let causes = message.body.rsplit_once("\n\n").map_or("", |(causes, _)| causes);
                Message {
                    body: format!("{causes}\n\nAlso: {}", git.message_of(tip)?).trim().into(),
                    ..message
                }
            }
            (Purpose::Fix, _) => Message::parse(&git.message_of(tip)?),
            _ => message,
        };
        Ok((git.range_of(tip)?.base, message))
    }

    /// Writes a frame's patch, to a file or as a commit.
    pub(super) fn write(&mut self, Patch { name, change, source }: Patch) -> Result<RunEvent> {
        let commit = match change {
            PatchTarget::File(path, text) => files::replace(&path, text).map(|()| None)?,
            PatchTarget::Commit(title, edits) => {
                let tree = self
                    .origin()
                    .edit_tree(&self.origin().tree_of(&self.state().range.tip)?, &edits)?;
                let (parent, message) = self.fold(Purpose::Upkeep, self.upkeep_message(title))?;
                self.commit_upkeep(&tree, &parent, &message)?
            }
        };
        Ok(RunEvent::Wrote { name, commit, source, is_loose: true })
    }

    /// Commits a person's saved edits.
    pub(super) fn commit_edits(&mut self, Saved { owner, .. }: Saved) -> Result<Vec<RunEvent>> {
        let title = if owner == ChangeOwner::Plan {
            "Update the plan"
        } else {
            "Take in edits from the worktree"
        };
        let tip = self.state().range.tip.clone();
        let tree = self.with_saved(&tip, std::slice::from_ref(&owner))?;
        let commit = self.commit_upkeep(&tree, &tip, &self.upkeep_message(title.into()))?;
        let wrote =
            RunEvent::Wrote { name: "your edit".into(), commit, source: None, is_loose: false };
        Ok(vec![wrote, RunEvent::Saved { owners: vec![owner], saved: Vec::new() }])
    }

    /// Commits a tree that is no worker's, and moves the branch on to it. Returns `None` if the
    /// branch has that tree.
    fn commit_upkeep(
        &mut self,
        tree: &TreeId,
        parent: &CommitId,
        message: &Message,
    ) -> Result<Option<CommitId>> {
        let tip = self.state().range.tip.clone();
        // A frame's plan is shown from the checkout.
        self.set_up(&tip)?;
        if self.origin().tree_of(&tip)? == *tree {
            return Ok(None);
        }
        match self.commit(tree, &[parent], message)? {
            CommitOutcome::Exactly(commit) | CommitOutcome::Rewritten(commit, _) => {
                self.move_branch(&commit, &message.subjects[0]).map(|()| Some(commit))
            }
            CommitOutcome::Refused(said) => Err(self.checkout().git()?.refusal(&said)),
        }
    }
}
