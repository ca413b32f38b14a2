//! Makes a run's commits, so that the user's hooks have their say.

use super::Runner;
use super::locate::{run_trailer, step_trailers};
use crate::error::{Kind, Result};
use crate::git::commit::{COMMIT_HOOKS, Committed};
use crate::landing::merge_subject;
use crate::model::object_id::{CommitId, TreeId};
use crate::plans::frame::{Change, Patch, Purpose};
use crate::plans::run::event::{Assignment, Event, Job, TaskResult};
use crate::plans::run::facts::{Owner, Saved};
use crate::store::files;
use crate::supervisor::confinement;
use crate::text;

const MAX_SUBJECT: usize = 100;
const BODY_WIDTH: usize = 72;

/// What a commit is to say.
pub(super) struct Message {
    purpose: Purpose,
    title: String,
    /// With the trailers.
    pub body: String,
}

impl Message {
    fn under(&self, subject: &str) -> String {
        format!("{}\n\n{}", text::line(subject, MAX_SUBJECT), self.body)
    }
}

impl Runner {
    pub(super) fn message(&self, Assignment { job, seat, .. }: &Assignment, result: &TaskResult) -> Message {
        let state = self.state();
        let name = &self.run.spec.name;
        let step = if let Job::Step(id) = job { state.index_of(id) } else { None };
        let (purpose, title, trailers) = match step.map(|at| (at + 1, &state.plan_steps()[at])) {
            Some((number, step)) => (Purpose::Step(number), step.title.clone(), step_trailers(name, number, &step.id)),
            None if *job == Job::Resolve => (Purpose::Upkeep, merge_subject(&self.run.worktree()), run_trailer(name)),
            None => (Purpose::Fix, format!("Revise the work for {name}"), run_trailer(name)),
        };
        // Quoted, the worker's words are never a trailer that counts.
        let quoting = textwrap::Options::new(BODY_WIDTH).initial_indent("> ").subsequent_indent("> ");
        let said = textwrap::fill(if result.said.is_empty() { "Nothing." } else { &result.said }, quoting);
        Message { purpose, title, body: format!("Its {} worker says:\n\n{said}\n\n{trailers}", seat.harness) }
    }

    /// Makes a commit that is on no branch yet.
    ///
    /// A message that is refused is tried as a Conventional Commit, which most such hooks want. If that is refused too,
    /// it is an error, since no worker can change the message.
    pub(super) fn commit(&mut self, tree: &TreeId, parents: &[&CommitId], message: &Message) -> Result<Committed> {
        let is_merge = parents.len() > 1;
        let plain = message.under(&if is_merge {
            message.title.clone()
        } else {
            self.frame().subject(message.purpose, &message.title)
        });
        // A set-up may install the hooks.
        self.set_up(parents[0])?;
        let own = self.checkout().git()?;
        if !own.has_hook(&COMMIT_HOOKS)? {
            return own.commit_tree(tree, parents, &plain).map(Committed::Exactly);
        }
        self.check_out(parents[0], tree)?;
        self.contents = None;
        let own = own.with_hooks_in(confinement::of_commands(&self.run.home, self.confinement().as_ref())?.as_ref())?;
        own.attach_to_scratch_branch(&self.run.worktree())?;
        parents.get(1).map_or(Ok(()), |other| own.begin_merge(other))?;
        let mut made = own.commit_with_hooks(tree, &plain)?;
        let mut objection = None;
        if let Committed::Refused(_) = made
            && let Err(said) = own.run_hooks(&["commit-msg"], &plain)?
        {
            let conventional = message.under(&self.conventional_subject(message));
            match own.run_hooks(&["commit-msg"], &conventional)? {
                Ok(_) => made = own.commit_with_hooks(tree, &conventional)?,
                Err(_) => objection = Some(said),
            }
        }
        own.detach_at(&own.head()?)?;
        own.delete_scratch_branch(&self.run.worktree())?;
        // A hook may have written anything.
        self.snapshot(parents[0], None)?;
        let Some(said) = objection else { return Ok(made) };
        let cause = format!("your commit-msg hook refuses {:?}: {said}", plain.lines().next().unwrap_or_default());
        Err(Kind::Conflict.error(cause, "a step's title is its commit's subject, so reword that or the hook"))
    }

    fn conventional_subject(&self, Message { purpose, title, .. }: &Message) -> String {
        let mut letters = title.trim_end_matches('.').chars();
        let title: String = letters.next().into_iter().flat_map(char::to_lowercase).chain(letters).collect();
        let framed = self.frame().subject(*purpose, &title);
        if framed == title { format!("{}: {title}", purpose.conventional_type()) } else { framed }
    }

    pub(super) fn write(&mut self, Patch { name, change, source }: Patch) -> Result<Event> {
        let commit = match change {
            Change::File(path, text) => files::replace(&path, text).map(|()| None)?,
            Change::Commit(title, edits) => {
                let tip = self.origin().tree_of(&self.state().range.tip)?;
                self.commit_upkeep(title, &self.origin().edit_tree(&tip, &edits)?)?
            }
        };
        Ok(Event::Wrote { name, commit, source })
    }

    pub(super) fn commit_edits(&mut self, Saved { owner, .. }: Saved) -> Result<Vec<Event>> {
        let title = if owner == Owner::Plan { "Update the plan" } else { "Take in edits from the worktree" };
        let tree = self.with_saved(&self.state().range.tip.clone(), std::slice::from_ref(&owner))?;
        let wrote =
            Event::Wrote { name: "your edit".into(), commit: self.commit_upkeep(title.into(), &tree)?, source: None };
        Ok(vec![wrote, Event::Saved { owners: vec![owner], saved: Vec::new() }])
    }

    /// Commits a tree that is no worker's, and moves the branch on to it. Returns `None` if the branch has that tree.
    fn commit_upkeep(&mut self, title: String, tree: &TreeId) -> Result<Option<CommitId>> {
        let tip = self.state().range.tip.clone();
        // A frame's plan is shown from the checkout.
        self.set_up(&tip)?;
        if self.origin().tree_of(&tip)? == *tree {
            return Ok(None);
        }
        let message = Message { purpose: Purpose::Upkeep, title, body: run_trailer(&self.run.spec.name) };
        match self.commit(tree, &[&tip], &message)? {
            Committed::Exactly(commit) | Committed::Rewritten(commit, _) => {
                self.move_branch(&commit, &message.title).map(|()| Some(commit))
            }
            Committed::Refused(said) => Err(self.checkout().git()?.refusal(&said)),
        }
    }
}
