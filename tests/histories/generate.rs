//! What a history is made of, and how often each part comes up. Shrinking moves towards the first
//! of each list.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::{bool, option};

/// A project, and what happens to it. It starts with [`Verb::Run`].
#[derive(Clone, Debug)]
pub struct History {
    pub subject: Subject,
    /// One for each step. A worker has only the first.
    pub habits: Vec<Habit>,
    pub options: Options,
    pub first_fault: Option<Fault>,
    pub actions: Vec<Action>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subject {
    Plan,
    UncommittedPlan,
    Ticket,
    UncommittedTicket,
    Worker,
}

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub merges: bool,
    pub reviews: bool,
    pub checks_write: bool,
    pub hook_writes: bool,
    /// Whether a worker that is given a conflict only says that it has resolved it.
    pub ignores_conflicts: bool,
}

/// What a step's worker does, besides writing the step's own file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Habit {
    Plain,
    EditsShared,
    EditsOld,
    Commits,
    SwitchesBranch,
    WritesIgnored,
    /// Its work passes only with an ignored file.
    NeedsIgnored,
    /// The step has a check that rewrites a lock file.
    ChangesDependencies,
    /// Its work fails together with [`OnTarget::CommitStrictTest`].
    Sloppy,
    FailsOnce,
    KeepsFailing,
}

/// One that cannot be done, with this subject or at this time, is left out.
#[derive(Clone, Copy, Debug)]
pub enum Action {
    Command(Verb, Option<Fault>),
    OnTarget(OnTarget),
    OnBranch(OnBranch),
    OnPlan { edit: PlanEdit, at: usize, commits: bool },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    /// Starts or resumes a run. A worker is spawned, or sent to catch up with the person's branch.
    Run,
    Merge,
    ForceMerge,
    Remove,
    ForceRemove,
}

/// What a person does in their own checkout.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnTarget {
    Commit,
    CommitShared,
    CommitDeletion,
    CommitStrictTest,
    CommitBreakage,
    Amend,
    Squash,
    Rebase,
    Reset,
    Rename,
    Untracked,
    Staged,
    DirtyShared,
}

/// What a person does in the worktree of a run that is not going.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OnBranch {
    Commit,
    Amend,
    Reword,
    Squash,
    Rebase,
    Reset,
    Rename,
    Untracked,
    Dirty,
}

#[derive(Clone, Copy, Debug)]
pub enum PlanEdit {
    Add,
    /// Adds a step with the title of the one that it is put before.
    AddNamesake,
    Remove,
    Tick,
}

/// What befalls one command, and when.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub kind: FaultKind,
    /// How many of the workers' turns come first, as far as there are steps to do.
    pub turns: usize,
    pub moment: Moment,
    /// How many test points the runner or the command then passes, unless the moment is a turn.
    pub points: usize,
}

/// A command that has no such moment meets its fault at a point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    AtPoint,
    InTurn,
    /// Just after the first write to the index or the branch of the person's checkout.
    InLanding,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FaultKind {
    Stop,
    Kill,
    /// One write or git call fails.
    WriteFails,
    /// All of them do, from then on.
    DiskFull,
    /// Git is killed while it holds locks: after `calls` further ref updates, or files that it
    /// checks out.
    KillGit {
        in_checkout: bool,
        calls: usize,
        with_caller: bool,
    },
    ChecksFail,
    HookRefuses,
    Person(OnTarget),
}

pub fn history() -> impl Strategy<Value = History> {
    use Subject::*;
    let subject = select(&[
        Plan,
        Plan,
        Plan,
        UncommittedPlan,
        UncommittedPlan,
        Ticket,
        UncommittedTicket,
        Worker,
        Worker,
    ]);
    let habits = prop_oneof![vec(habit(), 1), vec(habit(), 1..=2), vec(habit(), 2..=3)];
    // In the order in which they are shrunk.
    (vec(action(), 1..=5), option::weighted(0.7, fault()), habits, options(), subject).prop_map(
        |(actions, first_fault, habits, options, subject)| History {
            subject,
            habits,
            options,
            first_fault,
            actions,
        },
    )
}

fn options() -> impl Strategy<Value = Options> {
    [0.35, 0.1, 0.15, 0.1, 0.35].map(bool::weighted).prop_map(
        |[merges, reviews, checks_write, hook_writes, ignores_conflicts]| Options {
            merges,
            reviews,
            checks_write,
            hook_writes,
            ignores_conflicts,
        },
    )
}

fn habit() -> impl Strategy<Value = Habit> {
    use Habit::*;
    prop_oneof![
        select(&[Plain, EditsShared, EditsShared, EditsShared, EditsOld, Sloppy]),
        select(&[
            Commits,
            SwitchesBranch,
            WritesIgnored,
            NeedsIgnored,
            ChangesDependencies,
            FailsOnce,
            KeepsFailing
        ]),
    ]
}

fn action() -> impl Strategy<Value = Action> {
    use {OnBranch::*, PlanEdit::*, Verb::*};
    let verb =
        select(&[Run, Run, Run, Merge, Merge, Merge, Merge, ForceMerge, Verb::Remove, ForceRemove]);
    let on_branch = select(&[
        Commit, Commit, Amend, Reword, Squash, Squash, Rebase, Reset, Reset, Rename, Untracked,
        Dirty,
    ]);
    let on_plan = (select(&[Add, AddNamesake, PlanEdit::Remove, Tick]), 0..3_usize, any::<bool>());
    prop_oneof![
        4 => (verb, option::weighted(0.7, fault()))
            .prop_map(|(verb, fault)| Action::Command(verb, fault)),
        4 => on_target().prop_map(Action::OnTarget),
        4 => on_branch.prop_map(Action::OnBranch),
        2 => on_plan.prop_map(|(edit, at, commits)| Action::OnPlan { edit, at, commits }),
    ]
}

fn on_target() -> impl Strategy<Value = OnTarget> {
    use OnTarget::*;
    prop_oneof![
        3 => select(&[Commit, CommitDeletion, CommitStrictTest, CommitBreakage]),
        2 => Just(CommitShared),
        3 => select(&[Reset, Amend, Squash, Rebase]),
        2 => select(&[Untracked, Staged, DirtyShared, Rename]),
    ]
}

fn fault() -> impl Strategy<Value = Fault> {
    use FaultKind::*;
    let kill_git = (any::<bool>(), 0..3_usize, any::<bool>());
    let kind = prop_oneof![
        10 => select(&[
            Stop,
            Stop,
            Kill,
            Kill,
            Kill,
            WriteFails,
            WriteFails,
            DiskFull,
            ChecksFail,
            HookRefuses,
        ]),
        3 => kill_git.prop_map(|(in_checkout, calls, with_caller)| KillGit {
            in_checkout,
            calls,
            with_caller,
        }),
        4 => on_target().prop_map(Person),
    ];
    let points = prop_oneof![0..15_usize, 0..50_usize, 0..130_usize];
    let moment = select(&[Moment::AtPoint, Moment::AtPoint, Moment::InTurn, Moment::InLanding]);
    (kind, 0..=3_usize, moment, points).prop_map(|(kind, turns, moment, points)| Fault {
        kind,
        turns,
        moment,
        points,
    })
}

impl Subject {
    pub fn is_plan(self) -> bool {
        matches!(self, Self::Plan | Self::UncommittedPlan)
    }

    pub fn is_ticket(self) -> bool {
        matches!(self, Self::Ticket | Self::UncommittedTicket)
    }
}
