//! Plays one history: its actions in order, with the invariants held after each command.

use std::collections::BTreeMap;

use crate::events::Events;
use crate::generate::{
    Action, Fault, FaultKind, History, Moment, OnTarget, Options, Subject, Verb,
};
use crate::invariants::{self, Invariant, Verdict, Violation};
use crate::model::{Model, PLAN, RunModel};
use crate::world::{Ran, Site, World};
use crate::{person, worker};

/// How often each kind of action and fault really happened.
pub type Tally = BTreeMap<String, usize>;

pub struct Played {
    pub violation: Option<Violation>,
    pub transcript: String,
    pub tally: Tally,
}

/// A history that is being played.
pub struct Session {
    pub events: Events,
    pub world: World,
    pub model: Model,
    pub options: Options,
    pub are_causes_gone: bool,
    /// Whether a runner has died, and no `stop` or resume has seen to its worker.
    pub may_have_orphan: bool,
    /// Whether the next move of the person's branch may be that of a `merge --force`.
    is_forcing: bool,
    /// Whether the last command was a run or a merge, and succeeded.
    pub is_settled: bool,
    /// For a lone worker: whether its last task was completed. `None` while there is no worker.
    pub is_task_completed: Option<bool>,
    pub done_on_target: Vec<OnTarget>,
    tally: Tally,
}

pub fn play(site: &Site, history: &History) -> Played {
    let mut session = Session::new(site, history);
    let violation = session.play(history).err();
    Played {
        violation,
        transcript: session.world.transcript(),
        tally: std::mem::take(&mut session.tally),
    }
}

impl Session {
    fn new(site: &Site, history: &History) -> Self {
        let (mut model, options) = (Model::new(history), history.options);
        let world = World::new(site, &model.first_commits());
        if matches!(model.subject, Subject::UncommittedPlan | Subject::UncommittedTicket) {
            model
                .subject_files()
                .iter()
                .for_each(|(path, text)| world.write(world.project.join(path), text));
        }
        if options.checks_write {
            world.write("checks-write", "");
        }
        if options.hook_writes {
            world.link("hook", "project/.git/hooks/pre-commit");
            world.write("hook-writes", "");
        }
        model.person_left(model.checkout.look_again(&world));
        let habits = Vec::from_iter(model.steps.iter().map(|step| step.habit));
        world.note(format!("# {:?}, with the steps {habits:?}\n# {options:?}", model.subject));
        Self {
            events: Events::new(&world.home),
            world,
            model,
            options,
            are_causes_gone: false,
            may_have_orphan: false,
            is_forcing: false,
            is_settled: false,
            is_task_completed: None,
            done_on_target: Vec::new(),
            tally: Tally::new(),
        }
    }

    pub fn count(&mut self, what: impl Into<String>) {
        *self.tally.entry(what.into()).or_default() += 1;
    }

    pub fn record_on_target(&mut self, action: OnTarget, who: &str) {
        self.done_on_target.push(action);
        self.count(format!("{who}: {action:?}"));
    }

    /// The name of the run or the worker.
    pub fn name(&self) -> &'static str {
        match self.model.subject {
            Subject::Worker => "w",
            subject if subject.is_plan() => "p",
            _ => "T-001",
        }
    }

    fn play(&mut self, history: &History) -> Verdict {
        self.count(format!("subject: {:?}", history.subject));
        let Options { checks_write, hook_writes, .. } = history.options;
        self.tally.extend([
            ("checks that write".into(), checks_write.into()),
            ("hooks that write".into(), hook_writes.into()),
        ]);
        self.act(Action::Command(Verb::Run, history.first_fault))?;
        history.actions.iter().try_for_each(|action| self.act(*action))?;
        self.finish()
    }

    fn act(&mut self, action: Action) -> Verdict {
        if matches!(action, Action::OnPlan { .. }) && !self.model.subject.is_plan() {
            return Ok(());
        }
        let needs_parked_run = matches!(
            action,
            Action::OnBranch(_)
                | Action::OnPlan { .. }
                | Action::Command(Verb::Remove | Verb::ForceRemove, _)
        );
        if needs_parked_run && self.may_have_orphan {
            self.execute(&["stop", self.name()], Verb::Remove, None)?;
            self.may_have_orphan = false;
            self.audit()?;
        }
        let (world, model) = (&self.world, &mut self.model);
        match action {
            Action::Command(verb @ (Verb::Remove | Verb::ForceRemove), fault) => {
                self.remove(verb, fault)?
            }
            Action::Command(Verb::Run, _)
                if model.subject == Subject::Worker && model.outstanding().is_empty() => {}
            Action::Command(verb, fault) => drop(self.command(verb, fault)?),
            Action::OnTarget(action) if person::on_target(world, model, action) => {
                self.record_on_target(action, "person")
            }
            Action::OnBranch(action) if person::on_branch(world, model, action) => {
                self.count(format!("person, on the run's branch: {action:?}"));
            }
            Action::OnPlan { edit, at, commits }
                if person::on_plan(world, model, edit, at, commits) =>
            {
                self.count(format!("person, on the plan: {edit:?}"));
            }
            _ => {}
        }
        Ok(())
    }

    fn arguments(&self, verb: Verb) -> Vec<&'static str> {
        let (subject, name) = (self.model.subject, self.name());
        let terms = ["-H", "pi", "--check", ". ~/check", "--fix-rounds", "1"];
        match verb {
            Verb::Run if self.is_task_completed.is_some() => {
                vec!["send", name, "--wait", worker::CATCH_UP]
            }
            Verb::Run if subject == Subject::Worker => {
                [&["spawn", name, "Do step 1.", "--worktree", "--wait"], &terms[..]].concat()
            }
            Verb::Run => {
                let start: &[_] = if subject.is_plan() {
                    &["plan", "run", PLAN]
                } else {
                    &["ticket", "run", name, "--yes"]
                };
                let review = ["--review", if self.options.reviews { "pi" } else { "none" }];
                [start, &terms, &review, if self.options.merges { &["--merge"] } else { &[] }]
                    .concat()
            }
            Verb::Merge if subject.is_ticket() => vec!["ticket", "done", name],
            Verb::Merge => vec!["merge", name],
            Verb::ForceMerge => vec!["merge", name, "--force"],
            Verb::Remove => vec!["rm", name],
            Verb::ForceRemove => vec!["rm", name, "--force"],
        }
    }

    /// Moves a fault to where this command can come.
    fn aim(&self, verb: Verb, fault: Fault) -> Fault {
        use FaultKind::*;
        if verb == Verb::Run && self.model.subject == Subject::Worker {
            return Fault { turns: 0, moment: Moment::InTurn, ..fault };
        }
        let lands = matches!(verb, Verb::Merge | Verb::ForceMerge)
            || verb == Verb::Run && self.options.merges;
        if fault.moment == Moment::InLanding
            && lands
            && matches!(fault.kind, Stop | Kill | WriteFails | DiskFull)
        {
            return Fault { turns: 0, points: fault.points % 4, ..fault };
        }
        if verb != Verb::Run {
            // These commands pass fewer points.
            return Fault { turns: 0, moment: Moment::AtPoint, points: fault.points / 2, ..fault };
        }
        let on_branch = self.world.lines_at(&self.model.run.branch);
        let to_do = self
            .model
            .outstanding()
            .iter()
            .filter(|step| !on_branch.contains(&step.line()))
            .count();
        if fault.moment == Moment::InTurn && to_do > 0 {
            Fault { turns: fault.turns % to_do, ..fault }
        } else {
            Fault { turns: fault.turns.min(to_do), moment: Moment::AtPoint, ..fault }
        }
    }

    /// Runs a command, and holds the repository to the invariants. Also says whether a fault
    /// struck.
    pub fn command(&mut self, verb: Verb, fault: Option<Fault>) -> Verdict<(Ran, bool)> {
        self.is_forcing |= verb == Verb::ForceMerge;
        let (ran, struck) =
            self.execute(&self.arguments(verb), verb, fault.map(|fault| self.aim(verb, fault)))?;
        self.count(format!(
            "command: {verb:?}, {}",
            if ran.succeeded { "succeeds" } else { "fails" }
        ));
        match struck {
            Some(FaultKind::Person(_)) | None => {}
            Some(FaultKind::KillGit { in_checkout: true, .. }) => {
                self.count("fault: KillGit, in a checkout")
            }
            Some(FaultKind::KillGit { .. }) => self.count("fault: KillGit, in a ref update"),
            Some(kind) => self.count(format!("fault: {kind:?}")),
        }
        let was_cut_off = matches!(
            struck,
            Some(FaultKind::Kill | FaultKind::KillGit { .. } | FaultKind::DiskFull)
        );
        self.may_have_orphan &= !(verb == Verb::Run && ran.succeeded);
        self.may_have_orphan |= (was_cut_off || struck == Some(FaultKind::WriteFails))
            && self.model.subject != Subject::Worker;
        self.is_settled = ran.succeeded && matches!(verb, Verb::Run | Verb::Merge);
        if verb == Verb::Run && self.model.subject == Subject::Worker {
            self.is_task_completed = Some(ran.succeeded);
        }

        if was_cut_off && self.audit_checkout().is_err() {
            self.world
                .note("# The checkout is in mid-move, which the next command must put right.");
            self.count("repair of a checkout in mid-move");
            self.repeat(verb)?;
        }
        self.audit()?;
        self.is_forcing &= verb != Verb::ForceMerge || struck.is_some();
        Ok((ran, struck.is_some()))
    }

    /// Runs a command again, and once more for each stale lock that it names.
    fn repeat(&mut self, verb: Verb) -> Verdict {
        let (ran, _) = self.execute(&self.arguments(verb), verb, None)?;
        if person::remove_named_lock(&self.world, &ran) { self.repeat(verb) } else { Ok(()) }
    }

    fn audit(&mut self) -> Verdict {
        self.audit_checkout()?;
        invariants::run_keeps_the_persons_work(&self.world, &self.model)
    }

    /// Judges what the product has done to the person's checkout and branch, and updates the model
    /// if it is sound.
    pub fn audit_checkout(&mut self) -> Verdict {
        let now = self.model.checkout.look_again(&self.world);
        invariants::checkout_is_whole(&self.world, &self.model, &now)?;
        invariants::subject_is_whole(&self.world, &self.model)?;
        if now.head != self.model.checkout.head {
            invariants::landing_is_sound(&self.world, &self.model, &now, self.is_forcing)?;
            self.is_forcing = false;
            self.count("landing");
        }
        self.model.product_left(now);
        Ok(())
    }

    pub fn remove(&mut self, verb: Verb, fault: Option<Fault>) -> Verdict {
        if verb == Verb::ForceRemove {
            self.model.run.committed.clear();
            self.model.run.uncommitted.clear();
        }
        let (ran, was_struck) = self.command(verb, fault)?;
        let mut is_gone = ran.succeeded;
        if !is_gone && was_struck {
            is_gone = self.insist(verb)?.succeeded
                || !self.execute(&["status", self.name()], verb, None)?.0.succeeded;
            Invariant::SameCommandFinishes
                .require(is_gone || verb == Verb::Remove, "`rm --force` fails again")?;
        }
        if is_gone {
            (self.model.run, self.is_task_completed) = (RunModel::new(self.model.subject), None);
            self.may_have_orphan = false;
        }
        Ok(())
    }
}
