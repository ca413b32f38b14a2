//! Histories of a batch: plans that depend on each other, whose command is cut off and given again.

use std::fs::{self, File};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use nix::unistd::Pid;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::events::{Event, Events, Turn};
use crate::invariants::Invariant::*;
use crate::invariants::Verdict;
use crate::person;
use crate::run::{Played, Tally};
use crate::world::{Ran, Site, World, kill};

const PATIENCE: Duration = Duration::from_secs(120);
/// Turns are answered only when nothing else happens, so that as many are open at once as the
/// product allows.
const QUIET: Duration = Duration::from_millis(30);
const CHECK: &str = ". ~/check";

#[derive(Clone, Debug)]
pub struct History {
    plans: Vec<Plan>,
    jobs: usize,
    merges: bool,
    /// One for each time that the command is given, before the last.
    faults: Vec<Fault>,
}

#[derive(Clone, Debug)]
struct Plan {
    steps: usize,
    /// Whether it depends on each earlier plan.
    needs: [bool; 3],
    /// Its work fails the check until the causes are taken away.
    fails: bool,
}

#[derive(Clone, Copy, Debug)]
struct Fault {
    kind: FaultKind,
    turns: usize,
    /// How many test points the scheduler then passes. With `None`, it strikes in the next turn.
    points: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum FaultKind {
    Terminate,
    KillScheduler,
    Reboot,
    KillRunners,
    SchedulersDiskIsFull,
}

pub fn history() -> impl Strategy<Value = History> {
    use FaultKind::*;
    let plan = (1..=2_usize, any::<[bool; 3]>(), prop::bool::weighted(0.15));
    let plan = plan.prop_map(|(steps, needs, fails)| Plan { steps, needs, fails });
    let kind = select(&[
        Terminate,
        KillScheduler,
        KillScheduler,
        Reboot,
        Reboot,
        KillRunners,
        SchedulersDiskIsFull,
    ]);
    let fault =
        (kind, 0..3_usize, prop::option::of(0..12_usize)).prop_map(|(kind, turns, points)| {
            let points = match kind {
                KillRunners => None,
                SchedulersDiskIsFull => points.or(Some(0)),
                _ => points,
            };
            Fault { kind, turns, points }
        });
    (vec(fault, 1..=2), vec(plan, 2..=4), 1..=3_usize, any::<bool>())
        .prop_map(|(faults, plans, jobs, merges)| History { plans, jobs, merges, faults })
}

impl History {
    fn prerequisites(&self, at: usize) -> impl Iterator<Item = usize> {
        (0..at).filter(move |earlier| self.plans[at].needs[*earlier])
    }

    fn files_of(&self, at: usize) -> Vec<String> {
        (1..=self.plans[at].steps).map(|step| format!("step-p{at}-{step}")).collect()
    }

    fn text_of(&self, at: usize) -> String {
        let needs = Vec::from_iter(self.prerequisites(at).map(|earlier| format!("p{earlier}.md")))
            .join(", ");
        let steps: String =
            self.files_of(at).iter().map(|file| format!("- [ ] Write {file} now\n")).collect();
        format!("---\ndepends_on: [{needs}]\n---\n{steps}")
    }
}

struct Session<'a> {
    history: &'a History,
    events: Events,
    world: World,
    tally: Tally,
    open_turns: Vec<Turn>,
    are_causes_gone: bool,
    /// A worker whose runner was killed goes on, beside the jobs.
    may_have_orphan: bool,
}

pub fn play(site: &Site, history: &History) -> Played {
    let plans = (0..history.plans.len()).map(|at| (format!("p{at}.md"), history.text_of(at)));
    let world = World::new(site, &[plans.collect()]);
    world.note(format!("# {history:?}"));
    let (events, tally) = (Events::new(&world.home), Tally::from([("subject: Batch".into(), 1)]));
    let mut session = Session {
        history,
        events,
        world,
        tally,
        open_turns: Vec::new(),
        are_causes_gone: false,
        may_have_orphan: false,
    };
    let violation = session.play().err();
    Played {
        violation,
        transcript: session.world.transcript(),
        tally: std::mem::take(&mut session.tally),
    }
}

impl Session<'_> {
    fn play(&mut self) -> Verdict {
        let History { plans, jobs, merges, faults } = self.history;
        // The last comes first, so that the order given is no help.
        let files = (0..plans.len()).rev().map(|at| format!("p{at}.md"));
        let options = [
            "-H",
            "pi",
            "--review",
            "none",
            "--fix-rounds",
            "0",
            "--check",
            CHECK,
            "--jobs",
            &jobs.to_string(),
        ];
        let words = ["plan", "run"].into_iter().chain(options).chain(merges.then_some("--merge"));
        let command = Vec::from_iter(words.map(String::from).chain(files));
        for fault in faults {
            self.execute(&command, Some(*fault))?;
        }

        self.world.note("# Every cause of failure is taken away.");
        self.are_causes_gone = true;
        // A runner or a worker that the command joins may have failed while the cause was still
        // there.
        let mut may_retry = plans.iter().any(|plan| plan.fails);
        loop {
            let ran = self.execute(&command, None)?;
            if ran.succeeded {
                break;
            }
            let is_remedied =
                person::remove_named_lock(&self.world, &ran) || std::mem::take(&mut may_retry);
            SameCommandFinishes.require(is_remedied, format!("it fails: {:.600}", ran.output))?;
        }
        for at in (0..plans.len()).filter(|_| !merges) {
            let ran = self.execute(&["merge".into(), format!("p{at}")], None)?;
            SameCommandFinishes
                .require(ran.succeeded, format!("`merge` fails: {:.600}", ran.output))?;
        }
        self.audit()
    }

    fn audit(&self) -> Verdict {
        let added = self.world.git(&[
            "log",
            "--no-merges",
            "--no-renames",
            "--diff-filter=A",
            "--name-only",
            "--format=",
        ]);
        for file in (0..self.history.plans.len()).flat_map(|at| self.history.files_of(at)) {
            let count = added.lines().filter(|path| *path == file).count();
            EachStepLandsOnce
                .require(count == 1, format!("{file} was added by {count} commits"))?;
        }
        TargetPassesItsChecks
            .require(!added.contains("bug"), "work that fails the check has landed")?;
        let changes = self.world.git(&["status", "--porcelain"]);
        CheckoutIsMergedOrUntouched.require(changes.is_empty(), changes)
    }

    fn execute(&mut self, args: &[String], mut fault: Option<Fault>) -> Verdict<Ran> {
        self.world.note(format!("person$ multi-harness {}", args.join(" ")));
        let output = File::create(self.world.home.join("output")).unwrap();
        let child = self
            .world
            .product()
            .args(args)
            .stdout(output.try_clone().unwrap())
            .stderr(output)
            .spawn()
            .unwrap();
        let (command, started) = (self.events.watch(child), Instant::now());
        let succeeded = loop {
            SameCommandFinishes.require(started.elapsed() < PATIENCE, "the command hangs")?;
            self.events
                .hear_points(fault.is_some_and(|fault| fault.turns == 0 && fault.points.is_some()));
            match self.events.next(QUIET) {
                Some(Event::Exited { pid, succeeded }) if pid == command => break succeeded,
                Some(Event::Prompt(turn)) => {
                    self.work(turn)?;
                    match fault.as_mut() {
                        Some(Fault { turns: turns @ 1.., .. }) => *turns -= 1,
                        Some(Fault { points: None, .. }) => {
                            self.strike(fault.take().unwrap().kind, command, "in a turn")
                        }
                        _ => {}
                    }
                }
                Some(Event::Point(point)) if verb_of(point.pid) == "schedule" => {
                    match fault.as_mut() {
                        Some(Fault { points: Some(points @ 1..), .. }) => *points -= 1,
                        Some(Fault { kind: FaultKind::SchedulersDiskIsFull, .. })
                            if !point.can_fail() => {}
                        Some(Fault { kind, turns: 0, points: Some(_) }) => {
                            let kind = *kind;
                            fault = None;
                            self.strike(
                                kind,
                                command,
                                &format!("with the scheduler at {}", point.name),
                            );
                            if kind == FaultKind::SchedulersDiskIsFull {
                                point.fail();
                            }
                        }
                        _ => {}
                    }
                }
                Some(_) => {}
                None => self.open_turns.drain(..).for_each(|turn| turn.answer("Done.")),
            }
        };
        self.open_turns.drain(..).for_each(|turn| turn.answer("Done."));
        let ran = Ran { succeeded, output: self.world.read("output") };
        self.world.note_output(&ran);
        Ok(ran)
    }

    fn work(&mut self, turn: Turn) -> Verdict {
        let file = turn
            .prompt
            .rsplit("Your step:")
            .next()
            .unwrap()
            .split(' ')
            .find(|word| word.starts_with("step-p"));
        let Some(file) = file else {
            return SameCommandFinishes.broken(format!("a worker is told {:.200}", turn.prompt));
        };
        let at: usize = file["step-p".len()..][..1].parse().unwrap();
        self.world.note(format!("    # A worker writes {file}"));
        for branch in ["main".into(), format!("mh/p{at}")] {
            let is_there = !self.world.git(&["ls-tree", &branch, file]).is_empty();
            EachStepLandsOnce.require(
                !is_there,
                format!("{file} is on {branch}, and was given to a worker again"),
            )?;
        }
        // A worker that was stopped may have left its prompt behind, and its checkout may have
        // moved on.
        if !turn.is_open() {
            return Ok(());
        }
        for needed in
            self.history.prerequisites(at).flat_map(|earlier| self.history.files_of(earlier))
        {
            PrerequisitesComeFirst.require(
                turn.dir.join(&needed).exists(),
                format!("{file} is begun without {needed}"),
            )?;
        }
        self.world.write(turn.dir.join(file), "done\n");
        if self.history.plans[at].fails && !self.are_causes_gone {
            self.world.write(turn.dir.join("bug"), "bug\n");
        } else {
            drop(fs::remove_file(turn.dir.join("bug")));
        }
        self.open_turns.retain(Turn::is_open);
        self.open_turns.push(turn);
        let is_within = self.open_turns.len() <= self.history.jobs || self.may_have_orphan;
        JobsHold.require(is_within, format!("{} workers are at work", self.open_turns.len()))
    }

    fn strike(&mut self, kind: FaultKind, command: u32, when: &str) {
        self.world.note(format!("    # {kind:?}, {when}"));
        *self.tally.entry(format!("fault, in a batch: {kind:?}")).or_default() += 1;
        let kill_each = |verb: &str| {
            self.world.processes().into_iter().filter(|pid| verb_of(*pid) == verb).for_each(kill)
        };
        match kind {
            FaultKind::Terminate => {
                nix::sys::signal::kill(Pid::from_raw(command as i32), Signal::SIGTERM).unwrap_or(())
            }
            // The command goes too, so that the next one meets runners that are still at work.
            FaultKind::KillScheduler => {
                kill(command);
                kill_each("schedule");
            }
            FaultKind::Reboot => self.world.kill_all(),
            FaultKind::KillRunners => {
                kill_each("run-plan");
                self.may_have_orphan = true;
            }
            FaultKind::SchedulersDiskIsFull => {}
        }
    }
}

/// Returns a process's first argument.
fn verb_of(pid: u32) -> String {
    fs::read_to_string(format!("/proc/{pid}/cmdline"))
        .unwrap_or_default()
        .split('\0')
        .nth(1)
        .unwrap_or_default()
        .into()
}
