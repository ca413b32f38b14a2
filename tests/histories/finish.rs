//! Ends a history: once the cause of a failure is gone, the same command must finish.

use crate::generate::{Habit, OnTarget, Subject, Verb};
use crate::invariants::{self, Invariant, Verdict};
use crate::model::Model;
use crate::person;
use crate::run::Session;
use crate::world::Ran;

impl Session {
    /// Takes away every cause of failure, and has all the work land.
    pub fn finish(&mut self) -> Verdict {
        self.world.note("# Every cause of failure is taken away.");
        self.are_causes_gone = true;
        self.world.write("lib", "");
        person::tidy(&self.world, &mut self.model);
        if self.model.subject == Subject::Worker { self.finish_worker() } else { self.finish_run() }
    }

    /// Runs a command with no fault, and again after each of the few remedies that are the
    /// person's.
    pub fn insist(&mut self, verb: Verb) -> Verdict<Ran> {
        let mut may_rename =
            self.are_causes_gone && self.done_on_target.contains(&OnTarget::Rename);
        // The worker that a resume joins may have failed while the cause was still there.
        let mut may_retry = verb == Verb::Run && self.may_have_orphan;
        loop {
            let (ran, _) = self.command(verb, None)?;
            if ran.succeeded {
                return Ok(ran);
            }
            if person::remove_named_lock(&self.world, &ran) || std::mem::take(&mut may_retry) {
                continue;
            }
            if !std::mem::take(&mut may_rename) {
                return Ok(ran);
            }
            person::rename_back(&self.world, &mut self.model);
        }
    }

    fn require_success(&mut self, verb: Verb) -> Verdict {
        let Ran { succeeded, output } = self.insist(verb)?;
        let said =
            output.lines().rfind(|line| !line.starts_with("next:") && !line.starts_with("hint:"));
        Invariant::SameCommandFinishes
            .require(succeeded, format!("{verb:?} fails: {:.300}", said.unwrap_or_default()))
    }

    fn finish_run(&mut self) -> Verdict {
        let before = self.model.checkout.head.clone();
        // A ticket that is done cannot be run again.
        if !self.model.outstanding().is_empty() || self.model.subject.is_plan() && !self.is_settled
        {
            let is_merged = self.is_settled
                && !self.options.merges
                && self.command(Verb::Merge, None)?.0.succeeded;
            if !is_merged || !self.model.outstanding().is_empty() {
                self.require_success(Verb::Run)?;
            }
        }
        if !self.model.outstanding().is_empty() && !self.options.merges {
            self.require_success(Verb::Merge)?;
        }
        invariants::steps_have_landed_once(&self.world, &self.model)?;
        let Model { run, checkout, .. } = &self.model;
        let has_all = run.committed.is_subset(&checkout.lines);
        Invariant::NothingOfAPersonsIsLost
            .require(has_all || checkout.head == before, "the person's commit did not land")?;
        if has_all && run.uncommitted.is_subset(&checkout.lines) {
            Ok(())
        } else {
            self.remove(Verb::Remove, None)
        }
    }

    fn finish_worker(&mut self) -> Verdict {
        if self.model.outstanding().is_empty() {
            return Ok(());
        }
        if self.is_task_completed != Some(true) {
            self.require_success(Verb::Run)?;
        }
        // A worker's `merge` starts no worker, so it refuses what needs one.
        let can_clash = matches!(
            self.model.steps[0].habit,
            Habit::EditsShared | Habit::EditsOld | Habit::Sloppy
        );
        let may_refuse = self.options.hook_writes || can_clash && !self.done_on_target.is_empty();
        if !may_refuse || !self.insist(Verb::Merge)?.succeeded {
            if may_refuse {
                self.require_success(Verb::Run)?;
            }
            self.require_success(Verb::Merge)?;
        }
        invariants::steps_have_landed_once(&self.world, &self.model)
    }
}
