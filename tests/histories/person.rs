//! What a person does with git. Each function says whether it could be done, and keeps the model up
//! to date.

use std::fs;
use std::path::{Path, PathBuf};

use crate::generate::{Habit, OnBranch, OnTarget, PlanEdit, Subject};
use crate::model::{Model, PLAN, RunModel, Step};
use crate::world::{Lines, Ran, World};

fn commit(path: &str, number: usize) -> String {
    format!("echo mine {number}. >>{path}; git add {path}; git commit -qm 'Mine {number}' {path}")
}

fn amend(path: &str, number: usize) -> String {
    format!("echo mine {number}. >>{path}; git add {path}; git commit -q --amend --no-edit {path}")
}

/// Makes one commit of the top two, with neither's message, and leaves the index alone.
fn squash(number: usize) -> String {
    format!("git reset -q --soft $(git commit-tree HEAD^{{tree}} -p HEAD~2 -m 'Squash {number}')")
}

fn rebase(arguments: &str) -> String {
    format!("git rebase -q {arguments} || {{ git rebase --abort; false; }}")
}

const RESET: &str = "git reset -q --keep HEAD~1";

pub fn on_target(world: &World, model: &mut Model, action: OnTarget) -> bool {
    let number = model.next_number();
    let file = format!("mine-{number}");
    // With how many commits it takes off the top of the branch, and how many it puts there.
    let (script, takes, puts) = match action {
        OnTarget::Commit => (commit(&file, number), 0, 1),
        OnTarget::CommitShared => (commit("shared", number), 0, 1),
        OnTarget::CommitDeletion => ("git rm -q old; git commit -qm 'Delete old' old".into(), 0, 1),
        OnTarget::CommitStrictTest => (commit("strict", number), 0, 1),
        OnTarget::CommitBreakage => (commit("broken", number), 0, 1),
        OnTarget::Amend => (amend(&file, number), 1, 1),
        OnTarget::Squash => (squash(number), 2, 1),
        OnTarget::Rebase => (rebase("--onto HEAD~2 HEAD~1"), 2, 1),
        OnTarget::Reset => (RESET.into(), 1, 0),
        OnTarget::Rename => (format!("git branch -m {}", other_name(model)), 0, 0),
        OnTarget::Untracked => (format!("echo mine {number}. >{file}"), 0, 0),
        OnTarget::Staged => (format!("echo mine {number}. >>README; git add README"), 0, 0),
        OnTarget::DirtyShared => (format!("echo mine {number}. >>shared"), 0, 0),
    };
    if takes > model.own_commits || has_lock(&world.project.join(".git")) {
        return false;
    }
    let before = model.checkout.head.clone();
    let is_done = in_checkout(world, model, &script).succeeded;
    if is_done {
        model.own_commits = model.own_commits - takes + puts;
    }
    if is_done && takes > 0 {
        model
            .dropped_commits
            .extend(world.git(&["rev-list", &before, "^HEAD"]).lines().map(Into::into));
    }
    // Within a second, the same change makes the same commit again.
    model.dropped_commits.remove(&model.checkout.head);
    is_done
}

/// Whether git holds a lock in `dir`, or was killed holding one. It would then do only half of what
/// a person asks.
fn has_lock(dir: &Path) -> bool {
    let mut paths = fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.any(|path| {
        path.extension() == Some("lock".as_ref()) || !path.ends_with("objects") && has_lock(&path)
    })
}

fn other_name(model: &Model) -> &'static str {
    if model.checkout.branch == "main" { "trunk" } else { "main" }
}

fn in_checkout(world: &World, model: &mut Model, script: &str) -> Ran {
    let ran = world.sh("person", &world.project, script);
    model.person_left(model.checkout.look_again(world));
    ran
}

/// Finds the worktree that has the run's branch checked out, under either of its names.
fn find_worktree(world: &World, model: &Model) -> Option<(PathBuf, String)> {
    let names = [model.run.branch.clone(), RunModel::new(model.subject).branch];
    world.git(&["worktree", "list", "--porcelain"]).split("\n\n").find_map(|entry| {
        let field = |name: &str| entry.lines().find_map(|line| line.strip_prefix(name));
        let branch =
            field("branch refs/heads/").filter(|branch| names.iter().any(|name| name == branch))?;
        Some((field("worktree ")?.into(), branch.into()))
    })
}

/// How many commits at the top of the run's branch are its own, down to the first merge.
fn own_commits_of_run(world: &World, model: &Model) -> usize {
    let mut args =
        vec!["rev-list", "--parents", "--first-parent", &model.run.branch, "--not", "HEAD"];
    args.extend(model.dropped_commits.iter().map(String::as_str));
    let count = world.git(&args).lines().take_while(|line| line.split(' ').count() == 2).count();
    // The first commit brings the ticket to the branch.
    count.saturating_sub(model.subject.is_ticket().into())
}

pub fn on_branch(world: &World, model: &mut Model, action: OnBranch) -> bool {
    let Some((worktree, branch)) = find_worktree(world, model) else { return false };
    if has_lock(&world.project.join(".git")) {
        return false;
    }
    (model.run.worktree, model.run.branch) = (worktree, branch);
    let number = model.next_number();
    let file = if action == OnBranch::Dirty { "notes".into() } else { format!("mine-{number}") };
    let (script, takes) = match action {
        OnBranch::Commit => (commit(&file, number), 0),
        OnBranch::Amend => (amend(&file, number), 1),
        OnBranch::Reword => (format!("git commit -q --amend --only -m 'Reword {number}'"), 1),
        OnBranch::Squash => (squash(number), 2),
        // They would bring the dropped commits back themselves.
        OnBranch::Rebase if !model.dropped_commits.is_empty() => return false,
        OnBranch::Rebase => (rebase(&model.checkout.branch), 0),
        OnBranch::Reset => (RESET.into(), 1),
        OnBranch::Rename => (format!("git branch -m renamed-{number}"), 0),
        OnBranch::Untracked | OnBranch::Dirty => (format!("echo mine {number}. >>{file}"), 0),
    };
    let missing =
        if takes == 0 { 0 } else { usize::saturating_sub(takes, own_commits_of_run(world, model)) };
    // Where the run has too few commits, one of the person's makes up for it.
    if missing > 1 || missing == 1 && !on_branch(world, model, OnBranch::Commit) {
        return false;
    }
    let before =
        if action == OnBranch::Reset { world.lines_at(&model.run.branch) } else { Lines::new() };
    if !world.sh("person, in the run's worktree", &model.run.worktree, &script).succeeded {
        return false;
    }

    let (run, line) = (&mut model.run, format!("{file}:mine {number}."));
    match action {
        OnBranch::Commit | OnBranch::Amend => drop(run.committed.insert(line)),
        OnBranch::Untracked | OnBranch::Dirty => drop(run.uncommitted.insert(line)),
        OnBranch::Rename => run.branch = format!("renamed-{number}"),
        // They do not go on to rewrite what they have built on.
        OnBranch::Rebase => model.own_commits = 0,
        OnBranch::Reset => {
            for line in before.difference(&world.lines_at(&run.branch)) {
                run.uncommitted.remove(line);
                model.dropped.extend(run.committed.take(line));
            }
        }
        OnBranch::Reword | OnBranch::Squash => {}
    }
    true
}

pub fn on_plan(world: &World, model: &mut Model, edit: PlanEdit, at: usize, commits: bool) -> bool {
    let path = world.project.join(PLAN);
    let (before, at) = (world.read(&path), at % model.steps.len());
    let step = model.steps[at];
    match edit {
        PlanEdit::Add | PlanEdit::AddNamesake => {
            let id = model.next_number();
            let (at, title) =
                if matches!(edit, PlanEdit::Add) { (at + 1, id) } else { (at, step.title) };
            model
                .steps
                .insert(at, Step { id, title, habit: Habit::Plain, is_ticked_by_hand: false });
        }
        // A plan needs something to do.
        _ if model.steps.iter().all(|other| other.id == step.id || other.is_ticked_by_hand) => {
            return false;
        }
        // Its namesake would look like the same step with a new text.
        PlanEdit::Remove
            if model.steps.iter().any(|other| other.id != step.id && other.title == step.title) =>
        {
            return false;
        }
        PlanEdit::Remove => drop(model.steps.remove(at)),
        PlanEdit::Tick => model.steps[at].is_ticked_by_hand = true,
    }
    if matches!(edit, PlanEdit::Remove | PlanEdit::Tick) {
        let branches = [&model.run.branch, &RunModel::new(model.subject).branch, "HEAD"];
        if !branches.iter().any(|branch| world.lines_at(branch).contains(&step.line())) {
            model.dropped.insert(step.line());
        }
    }
    world.write(&path, &model.plan_text(|step| before.contains(&format!("[x] {}", step.order()))));
    let steps = Vec::from_iter(
        world.read(&path).lines().filter(|line| line.starts_with(['-', '#'])).map(str::to_owned),
    );
    world.note(format!(
        "# The person edits the plan ({edit:?} at step-{}): {}",
        step.id,
        steps[1..].join(" ")
    ));
    if commits && model.subject == Subject::Plan {
        in_checkout(world, model, &format!("git commit -qm 'Edit the plan' {PLAN}"));
        model.own_commits = 0;
    }
    true
}

/// Commits what is in a merge's way, and mends the person's branch if it fails the check by itself.
pub fn tidy(world: &World, model: &mut Model) {
    let has =
        |path: &str| model.checkout.lines.iter().any(|line| line.starts_with(&format!("{path}:")));
    let is_dirty = |path: &str| model.checkout.dirty.contains_key(path);
    let mut scripts = Vec::new();
    for path in ["broken", "bug", "hard-bug", "sloppy"]
        .into_iter()
        .filter(|path| has(path) || is_dirty(path))
    {
        scripts.push(format!("rm -f {path}"));
    }
    if world.read("project/deps") != world.read("project/lock") && has("step-2") {
        scripts.push("cp deps lock".into());
    }
    let has_edited_plan = model.subject == Subject::Plan
        && !world.git(&["diff", "--name-only", "--", PLAN]).is_empty();
    if scripts.is_empty() && !is_dirty("shared") && !has_edited_plan {
        return;
    }
    scripts.push("git commit -qam Tidy --allow-empty".into());
    while remove_named_lock(world, &in_checkout(world, model, &scripts.join("; "))) {}
}

/// Gives the person's branch its other name.
pub fn rename_back(world: &World, model: &mut Model) {
    in_checkout(world, model, &format!("git branch -m {}", other_name(model)));
}

/// Removes a stale lock of the person's own checkout, if a command has failed and names it. The
/// run's are not theirs.
pub fn remove_named_lock(world: &World, ran: &Ran) -> bool {
    let locks = [
        "index",
        "HEAD",
        "ORIG_HEAD",
        "AUTO_MERGE",
        "packed-refs",
        "refs/heads/main",
        "refs/heads/trunk",
    ];
    let mut paths = locks.iter().map(|lock| format!(".git/{lock}.lock"));
    let named = paths.find(|path| {
        !ran.succeeded && ran.output.contains(path) && world.project.join(path).exists()
    });
    named.is_some_and(|path| world.sh("person", &world.project, &format!("rm {path}")).succeeded)
}
