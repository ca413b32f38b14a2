//! What must hold, whatever the history.

use std::fs;

use crate::model::{Checkout, Model, PLAN, RunModel, Step, TASK, ticket_folder};
use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Invariant {
    NothingOfAPersonsIsLost,
    NothingDroppedReturns,
    EachStepLandsOnce,
    TargetPassesItsChecks,
    CheckoutIsMergedOrUntouched,
    SameCommandFinishes,
    PrerequisitesComeFirst,
    JobsHold,
}

#[derive(Debug)]
pub struct Violation {
    pub invariant: Invariant,
    pub evidence: String,
}

pub type Verdict<T = ()> = Result<T, Violation>;

use Invariant::*;

impl Invariant {
    pub fn broken<T>(self, evidence: impl Into<String>) -> Verdict<T> {
        Err(Violation { invariant: self, evidence: evidence.into() })
    }

    pub fn require(self, holds: bool, evidence: impl Into<String>) -> Verdict {
        if holds { Ok(()) } else { self.broken(evidence) }
    }

    /// Fails with the first of `found`, if there is one.
    fn forbid(self, mut found: impl Iterator<Item = impl AsRef<str>>, why: &str) -> Verdict {
        found.next().map_or(Ok(()), |found| self.broken(format!("{:?} {why}", found.as_ref())))
    }
}

/// Whatever HEAD is now, the checkout differs from it only as the person left it.
pub fn checkout_is_whole(world: &World, model: &Model, now: &Checkout) -> Verdict {
    let before = &model.checkout;
    let invariant = CheckoutIsMergedOrUntouched;
    invariant
        .require(now.branch == before.branch, format!("the checkout is on {:?}", now.branch))?;
    invariant.require(
        !world.project.join(".git/MERGE_HEAD").exists(),
        "a merge is under way in the checkout",
    )?;
    let changed = before
        .dirty
        .iter()
        .filter(|(path, (_, content))| world.read(world.project.join(path)) != *content);
    NothingOfAPersonsIsLost
        .forbid(changed.map(|(path, _)| path), "has lost the person's uncommitted content")?;
    invariant.require(
        now.dirty == before.dirty,
        format!("its changes were {:?}, and are {:?}", before.dirty, now.dirty),
    )
}

/// The person's plan or ticket has their text and their ticks.
pub fn subject_is_whole(world: &World, model: &Model) -> Verdict {
    let read = |path: String| world.read(world.project.join(path));
    let is_the_plan = |text: &str| {
        model.plan_text(|step| text.contains(&format!("[x] {}", step.order()))) == text
    };
    if model.subject.is_plan() {
        let text = read(PLAN.into());
        return NothingOfAPersonsIsLost
            .require(is_the_plan(&text), format!("the plan is now {text:?}"));
    }
    let is_the_ticket = |folder: String| {
        read(format!("{folder}/TASK.md")).contains(TASK)
            && is_the_plan(&read(format!("{folder}/PLAN.md")))
    };
    let is_there = || {
        ["backlog", "in-progress", "review", "done"]
            .map(ticket_folder)
            .into_iter()
            .any(is_the_ticket)
    };
    NothingOfAPersonsIsLost
        .require(!model.subject.is_ticket() || is_there(), "the checkout has no whole ticket")
}

/// Judges a move of the person's branch by the product.
pub fn landing_is_sound(world: &World, model: &Model, now: &Checkout, is_forced: bool) -> Verdict {
    let history = world.git(&["rev-list", "HEAD"]);
    NothingOfAPersonsIsLost
        .require(history.contains(&model.checkout.head), "the branch has lost its last commit")?;
    NothingOfAPersonsIsLost
        .forbid(model.kept.difference(&now.lines), "is gone from the person's branch")?;
    NothingDroppedReturns
        .forbid(model.dropped.intersection(&now.lines), "was dropped, and has landed")?;
    let returned = model.dropped_commits.iter().filter(|commit| history.contains(*commit));
    NothingDroppedReturns.forbid(returned, "is a dropped commit, and is back on the branch")?;
    let undone =
        model.checkout.lines.difference(&now.lines).filter(|line| line.starts_with("step-"));
    EachStepLandsOnce.forbid(undone, "had landed, and is gone")?;
    TargetPassesItsChecks
        .forbid(now.lines.iter().filter(|line| line.contains(":<<<<<<<")), "has landed")?;
    if is_forced {
        return Ok(());
    }
    let script = "git clone -q --template= project clone && cd clone && . ~/check";
    let checked = world
        .run(world.command("bash", &world.home).args(["-c", script]).env("IS_FRESH_CLONE", "1"));
    drop(fs::remove_dir_all(world.home.join("clone")));
    TargetPassesItsChecks
        .require(checked.succeeded, format!("in a fresh clone: {}", checked.output.trim()))
}

/// What the person put into the run is on its branch or on theirs. An edit may also be in its
/// worktree, or any ref.
pub fn run_keeps_the_persons_work(world: &World, model: &Model) -> Verdict {
    let RunModel { branch, worktree, committed, uncommitted } = &model.run;
    let branches = [branch, &RunModel::new(model.subject).branch];
    let is_on_a_branch =
        |line: &String| branches.iter().any(|branch| world.lines_at(branch).contains(line));
    let lost = committed.difference(&model.checkout.lines).filter(|line| !is_on_a_branch(line));
    NothingOfAPersonsIsLost
        .forbid(lost, "was committed on the run's branch, and is on neither branch")?;

    let is_lost = |line: &&String| {
        let (path, text) = line.split_once(':').unwrap();
        let is_saved =
            || !world.git(&["log", "--all", "-m", "-1", "--format=%h", "-S", text]).is_empty();
        !world.read(worktree.join(path)).contains(text) && !is_saved()
    };
    let lost = uncommitted.difference(&model.checkout.lines).filter(is_lost);
    NothingOfAPersonsIsLost.forbid(lost, "was written in the run's worktree, and is nowhere")
}

/// A worker is given only a step that is still to do.
pub fn step_is_due(world: &World, model: &Model, step: Option<&Step>) -> Verdict<Step> {
    let Some(step) = step.filter(|step| !step.is_ticked_by_hand) else {
        return EachStepLandsOnce.broken("a worker was given a step that was removed or ticked");
    };
    for (place, lines) in
        [("person's", &model.checkout.lines), ("run's", &world.lines_at(&model.run.branch))]
    {
        let evidence =
            format!("step-{} is on the {place} branch, and was given to a worker again", step.id);
        EachStepLandsOnce.require(!lines.contains(&step.line()), evidence)?;
    }
    Ok(*step)
}

/// At the end, each step that is wanted has landed, in one commit.
pub fn steps_have_landed_once(world: &World, model: &Model) -> Verdict {
    EachStepLandsOnce.forbid(
        model.outstanding().iter().map(Step::line),
        "has not landed, though all succeeded",
    )?;
    let added = world.git(&[
        "log",
        "--no-merges",
        "--no-renames",
        "--diff-filter=A",
        "--name-only",
        "--format=",
    ]);
    let twice = added.lines().filter(|path| {
        path.starts_with("step-") && added.lines().filter(|other| other == path).count() > 1
    });
    EachStepLandsOnce.forbid(twice, "was added by two commits")
}
