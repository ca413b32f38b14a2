//! Runs one of the product's commands to its end, serves its workers, and lets its fault strike.

use std::collections::HashMap;
use std::fs::{self, File};
use std::time::{Duration, Instant, SystemTime};

use crate::events::{Event, Point, Turn};
use crate::generate::{Fault, FaultKind, Moment, Subject, Verb};
use crate::invariants::{Invariant, Verdict};
use crate::person;
use crate::run::Session;
use crate::world::{Ran, kill};

const PATIENCE: Duration = Duration::from_secs(90);
/// `stop` may wait for the very process that is held for it, which is then let go.
const HELD_FOR_STOP: Duration = Duration::from_millis(200);
/// A runner is not our child, so its exit is no event.
const LOOK_FOR_EXIT: Duration = Duration::from_millis(2);
const REF_HOOK: &str = "project/.git/hooks/reference-transaction";
const ATTRIBUTES: &str = "project/.git/info/attributes";

/// One command while it runs.
struct Command<'a> {
    session: &'a mut Session,
    verb: Verb,
    pid: u32,
    succeeded: Option<bool>,
    /// Counts down, and is taken when it strikes.
    fault: Option<Fault>,
    struck: Option<FaultKind>,
    /// As it was before the command.
    checkout_stamp: Stamp,
    roles: HashMap<u32, Role>,
    /// The process whose disk is full.
    out_of_space: Option<u32>,
    /// Whether the git that the fuse holds dies with its caller.
    kills_gits_caller: bool,
    stop: Option<Stop>,
}

/// When the index and the branch of the person's checkout were last written.
type Stamp = [Option<SystemTime>; 2];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// A runner that has yet to record its start. If it died now, it would be missed only after a
    /// long timeout.
    StartingRunner,
    Runner,
    Other,
}

/// A `stop` that is running, and what is held until it has had its effect.
struct Stop {
    pid: u32,
    point: Option<Point>,
    turn: Option<Turn>,
}

impl Session {
    /// Returns how the command ended, and its fault if that struck.
    pub fn execute(
        &mut self,
        args: &[&str],
        verb: Verb,
        fault: Option<Fault>,
    ) -> Verdict<(Ran, Option<FaultKind>)> {
        self.events.hear_points(true);
        let checkout_stamp = self.checkout_stamp();
        let pid = self.start(args, "output");
        let mut command = Command {
            session: self,
            verb,
            pid,
            succeeded: None,
            fault,
            struck: None,
            checkout_stamp,
            roles: HashMap::new(),
            out_of_space: None,
            kills_gits_caller: false,
            stop: None,
        };
        let served = command.serve();
        let Command { succeeded, struck, .. } = command;
        for path in [REF_HOOK, ATTRIBUTES, "checks-fail", "hook-refuses"] {
            self.world.remove(path);
        }
        let ran = Ran { succeeded: succeeded == Some(true), output: self.world.read("output") };
        self.world.note_output(&ran);
        served.map(|()| (ran, struck))
    }

    fn checkout_stamp(&self) -> Stamp {
        let files = ["index".into(), format!("refs/heads/{}", self.model.checkout.branch)];
        files.map(|file| {
            fs::metadata(self.world.project.join(".git").join(file))
                .and_then(|file| file.modified())
                .ok()
        })
    }

    fn start(&self, args: &[&str], output: &str) -> u32 {
        self.world.note(format!(
            "person$ multi-harness {}",
            shlex::try_join(args.iter().copied()).unwrap()
        ));
        let output = File::create(self.world.home.join(output)).unwrap();
        self.events.watch(
            self.world
                .product()
                .args(args)
                .stdout(output.try_clone().unwrap())
                .stderr(output)
                .spawn()
                .unwrap(),
        )
    }
}

impl Command<'_> {
    fn serve(&mut self) -> Verdict {
        let started = Instant::now();
        loop {
            let have_commands_ended = self.succeeded.is_some() && self.stop.is_none();
            if have_commands_ended && self.runners().is_empty() {
                return Ok(());
            }
            Invariant::SameCommandFinishes
                .require(started.elapsed() < PATIENCE, "the command hangs")?;
            match self.session.events.next(if have_commands_ended {
                LOOK_FOR_EXIT
            } else {
                HELD_FOR_STOP
            }) {
                Some(Event::Point(point)) => self.at_point(point),
                Some(Event::Prompt(turn)) => self.in_turn(turn)?,
                Some(Event::GitHeld { git, fuse }) => self.kill_git(git, fuse),
                Some(Event::Exited { pid, succeeded }) if pid == self.pid => {
                    self.succeeded = Some(succeeded)
                }
                Some(Event::Exited { pid, .. }) => {
                    let turn = self.stop.take_if(|stop| stop.pid == pid).and_then(|stop| stop.turn);
                    turn.into_iter().for_each(|turn| turn.answer("Done."));
                }
                None => drop(self.stop.as_mut().and_then(|stop| stop.point.take())),
            }
        }
    }

    /// Those that are alive.
    fn runners(&self) -> Vec<u32> {
        self.roles
            .iter()
            .filter(|(pid, role)| **role != Role::Other && is_runner(**pid))
            .map(|(pid, _)| *pid)
            .collect()
    }

    /// Whether faults are aimed at this process, at this point.
    fn is_exposed(&mut self, Point { pid, name, .. }: &Point) -> bool {
        if *pid == self.pid {
            let is_workers = self.session.model.subject == Subject::Worker;
            return match self.verb {
                Verb::Run => false,
                Verb::Remove | Verb::ForceRemove => true,
                // Its writes may launch a runner, which has the same timeout.
                Verb::Merge | Verb::ForceMerge => is_workers || name.starts_with("git."),
            };
        }
        let role = self
            .roles
            .entry(*pid)
            .or_insert_with(|| if is_runner(*pid) { Role::StartingRunner } else { Role::Other });
        let is_exposed = *role == Role::Runner;
        if *role == Role::StartingRunner && name == "file.append.rest" {
            *role = Role::Runner;
        }
        is_exposed
    }

    fn at_point(&mut self, point: Point) {
        if self.out_of_space == Some(point.pid) {
            return point.fail();
        }
        let is_exposed = self.is_exposed(&point);
        let has_no_runner = self.session.model.subject == Subject::Worker;
        if self.fault.is_none()
            && self.out_of_space.is_none()
            && (is_exposed && point.pid != self.pid || has_no_runner)
        {
            self.session.events.hear_points(false);
        }
        let has_come = |moment| match moment {
            Moment::AtPoint => true,
            Moment::InTurn => false,
            Moment::InLanding => self.session.checkout_stamp() != self.checkout_stamp,
        };
        let Some(fault) = self
            .fault
            .as_mut()
            .filter(|fault| is_exposed && fault.turns == 0 && has_come(fault.moment))
        else {
            return;
        };
        let kind = fault.kind;
        let needs_write = matches!(kind, FaultKind::WriteFails | FaultKind::DiskFull);
        if fault.points > 0 || needs_write && !point.can_fail() {
            fault.points = fault.points.saturating_sub(1);
            return;
        }
        let whose = if point.pid == self.pid { "command" } else { "runner" };
        self.strike(kind, &format!("with the {whose} at {}", point.name), Some(point.pid));
        match &mut self.stop {
            Some(stop) => stop.point = Some(point),
            None if needs_write => point.fail(),
            None => {}
        }
    }

    fn in_turn(&mut self, turn: Turn) -> Verdict {
        let answer = self.session.work(&turn, self.verb)?;
        match &mut self.fault {
            Some(fault) if fault.turns > 0 => fault.turns -= 1,
            Some(fault) if fault.moment == Moment::InTurn => {
                fault.moment = Moment::AtPoint;
                if !matches!(fault.kind, FaultKind::WriteFails | FaultKind::DiskFull) {
                    let kind = fault.kind;
                    self.strike(kind, "during that turn", self.runners().pop());
                }
                if let Some(stop) = &mut self.stop {
                    stop.turn = Some(turn);
                    return Ok(());
                }
            }
            _ => {}
        }
        turn.answer(&answer);
        Ok(())
    }

    fn strike(&mut self, kind: FaultKind, when: &str, victim: Option<u32>) {
        self.fault = None;
        let session = &mut *self.session;
        session.world.note(format!("    # {kind:?}, {when}"));
        match (kind, victim) {
            (FaultKind::Stop, _) => {
                self.stop = Some(Stop {
                    pid: session.start(&["stop", session.name()], "stop-output"),
                    point: None,
                    turn: None,
                });
            }
            (FaultKind::ChecksFail, _) => session.world.write("checks-fail", ""),
            (FaultKind::HookRefuses, _) => {
                session.world.link("hook", "project/.git/hooks/pre-commit");
                session.world.write("hook-refuses", "");
            }
            (FaultKind::Person(action), _) => {
                // They keep out of a checkout that is in mid-move. A true violation is found when
                // the command ends.
                if session.audit_checkout().is_err()
                    || !person::on_target(&session.world, &mut session.model, action)
                {
                    return;
                }
                session.record_on_target(action, "person, during a command");
            }
            (_, None) => return,
            (FaultKind::Kill, Some(victim)) => kill(victim),
            (FaultKind::WriteFails, _) => {}
            (FaultKind::DiskFull, victim) => self.out_of_space = victim,
            (FaultKind::KillGit { in_checkout, calls, with_caller }, _) => {
                self.kills_gits_caller = with_caller;
                session.world.write("fuse", &format!("{calls}\n"));
                return match in_checkout {
                    true => session.world.write(ATTRIBUTES, "* filter=fuse\n"),
                    false => session.world.link("fuse", REF_HOOK),
                };
            }
        }
        self.struck = Some(kind);
    }

    fn kill_git(&mut self, git: u32, fuse: u32) {
        let command_line = fs::read_to_string(format!("/proc/{git}/cmdline"))
            .unwrap_or_default()
            .replace('\0', " ");
        self.session.world.note(format!("    # Killed: {:.200}", command_line.replace('\n', " ")));
        let with_caller = self.kills_gits_caller;
        let caller = self
            .runners()
            .pop()
            .or(self.succeeded.is_none().then_some(self.pid))
            .filter(|_| with_caller);
        caller.into_iter().chain([git, fuse]).for_each(kill);
        let in_checkout = self.session.world.home.join(ATTRIBUTES).exists();
        self.struck = Some(FaultKind::KillGit { in_checkout, calls: 0, with_caller });
    }
}

/// False once it has exited.
fn is_runner(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/cmdline"))
        .is_ok_and(|line| line.split('\0').nth(1) == Some("run-plan"))
}
