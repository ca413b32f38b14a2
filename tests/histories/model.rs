//! What the person and the plan are owed. It knows nothing of how the product works.
//!
//! Each line that a person writes is `mine N.`, with a number of its own, and step N's work is the
//! file `step-N`. So a tree's lines say whose work it has, however its commits were made.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::generate::{Habit, History, Subject};
use crate::world::{Lines, World};

pub const PLAN: &str = "p.md";
/// The line in the file that a person may delete.
pub const OLD: &str = "old:mine 0.";
const TICKET_BRANCH: &str = "feature/T-001-work";
pub const TASK: &str = "## Objective\n\nHave the work done.\n";

pub struct Model {
    pub subject: Subject,
    pub steps: Vec<Step>,
    /// The last number that was given to a step or to a person's line.
    pub counter: usize,
    pub checkout: Checkout,
    /// How many commits at the top of the person's branch are theirs to rewrite.
    pub own_commits: usize,
    /// The person's lines that their branch must have.
    pub kept: Lines,
    /// Lines that it must not have: those that the person dropped, and the work of steps that they
    /// gave up.
    pub dropped: Lines,
    pub dropped_commits: BTreeSet<String>,
    pub run: RunModel,
}

/// What the person has put into the run. `rm` ends it.
pub struct RunModel {
    pub branch: String,
    pub worktree: PathBuf,
    pub committed: Lines,
    pub uncommitted: Lines,
}

#[derive(Clone, Copy)]
pub struct Step {
    pub id: usize,
    pub title: usize,
    pub habit: Habit,
    pub is_ticked_by_hand: bool,
}

/// The person's checkout, as it was last seen.
#[derive(Clone, Default)]
pub struct Checkout {
    pub branch: String,
    pub head: String,
    pub lines: Lines,
    /// Each changed or untracked path, with its status and content. The plan and the ticket are
    /// left out.
    pub dirty: BTreeMap<String, (String, String)>,
}

impl Model {
    pub fn new(history: &History) -> Self {
        let habits = history.habits.iter().take(if history.subject == Subject::Worker {
            1
        } else {
            usize::MAX
        });
        let steps = habits.zip(1..).map(|(&habit, id)| Step {
            id,
            title: id,
            habit,
            is_ticked_by_hand: false,
        });
        Self {
            subject: history.subject,
            steps: steps.collect(),
            counter: 3,
            checkout: Checkout::default(),
            own_commits: 2,
            kept: Lines::new(),
            dropped: Lines::new(),
            dropped_commits: BTreeSet::new(),
            run: RunModel::new(history.subject),
        }
    }

    /// The project's first commit, and two of the person's own on top of it.
    pub fn first_commits(&self) -> [Vec<(String, String)>; 3] {
        let file = |path: &str, content: &str| (path.to_owned(), content.to_owned());
        let mut first = Vec::from(
            ["README", "shared", "notes", "deps", "lock"].map(|path| file(path, "start\n")),
        );
        first.extend([file(".gitignore", "ignored/\n"), file("old", "mine 0.\n")]);
        if matches!(self.subject, Subject::Plan | Subject::Ticket) {
            first.extend(self.subject_files());
        }
        [first, vec![file("mine-1", "mine 1.\n")], vec![file("mine-2", "mine 2.\n")]]
    }

    /// The plan or the ticket, as the person first wrote it.
    pub fn subject_files(&self) -> Vec<(String, String)> {
        let plan = self.plan_text(|_| false);
        let task = format!(
            "---\nid: T-001\ntitle: Work\nstatus: backlog\nbranch: {TICKET_BRANCH}\n---\n\n{TASK}"
        );
        let folder = ticket_folder("backlog");
        match self.subject {
            Subject::Worker => Vec::new(),
            subject if subject.is_plan() => vec![(PLAN.into(), plan)],
            _ => vec![(format!("{folder}/TASK.md"), task), (format!("{folder}/PLAN.md"), plan)],
        }
    }

    pub fn plan_text(&self, is_done: impl Fn(&Step) -> bool) -> String {
        let mut text = String::from("# Work\n\nFor all steps.\n");
        for (step, number) in self.steps.iter().zip(1..) {
            let tick = if step.is_ticked_by_hand || is_done(step) { 'x' } else { ' ' };
            text += &format!(
                "\n## Task {number}: Part {}\n\n- [{tick}] {}\n",
                step.title,
                step.order()
            );
            if step.habit == Habit::ChangesDependencies {
                text += "\nCheck: `cp deps lock`\n";
            }
        }
        text
    }

    pub fn next_number(&mut self) -> usize {
        self.counter += 1;
        self.counter
    }

    /// The steps that are wanted, and have not landed.
    pub fn outstanding(&self) -> Vec<Step> {
        let is_outstanding =
            |step: &&Step| !step.is_ticked_by_hand && !self.checkout.lines.contains(&step.line());
        self.steps.iter().filter(is_outstanding).copied().collect()
    }

    /// Takes in a move of the person's branch that the product made.
    pub fn product_left(&mut self, now: Checkout) {
        if now.head != self.checkout.head {
            self.own_commits = 0;
        }
        self.checkout = now;
    }

    /// Takes in what the person has just done in their checkout.
    pub fn person_left(&mut self, now: Checkout) {
        let is_mine = |line: &&String| line.contains(":mine ");
        for line in now.lines.difference(&self.checkout.lines).filter(is_mine) {
            self.dropped.remove(line);
            self.kept.insert(line.clone());
        }
        for line in self.checkout.lines.difference(&now.lines).filter(is_mine) {
            self.kept.remove(line);
            self.run.committed.remove(line);
            self.dropped.insert(line.clone());
        }
        self.checkout = now;
    }
}

impl RunModel {
    pub fn new(subject: Subject) -> Self {
        let branch = if subject.is_ticket() { TICKET_BRANCH } else { "mh/p" }.into();
        Self {
            branch,
            worktree: PathBuf::new(),
            committed: Lines::new(),
            uncommitted: Lines::new(),
        }
    }
}

impl Step {
    /// Its text in the plan.
    pub fn order(&self) -> String {
        format!("write step-{}.", self.id)
    }

    /// The line that shows its work in a tree.
    pub fn line(&self) -> String {
        format!("step-{0}:step {0}", self.id)
    }
}

impl Checkout {
    /// Looks at the checkout. It reads the tree only if HEAD has moved since `self`.
    pub fn look_again(&self, world: &World) -> Self {
        let mut now = Self::default();
        for line in
            world.git(&["status", "--porcelain=v2", "--branch", "--no-renames", "-uall"]).lines()
        {
            match Vec::from_iter(line.split(' '))[..] {
                ["#", "branch.oid", head] => now.head = head.into(),
                ["#", "branch.head", branch] => now.branch = branch.into(),
                [.., path] if path == PLAN || path.starts_with("docs/tickets/") => {}
                [_, status, .., path] | [status, path] => {
                    now.dirty
                        .insert(path.into(), (status.into(), world.read(world.project.join(path))));
                }
                _ => {}
            }
        }
        now.lines = if now.head == self.head { self.lines.clone() } else { world.lines_at("HEAD") };
        now
    }
}

pub fn ticket_folder(status: &str) -> String {
    format!("docs/tickets/{status}/T-001-work")
}
