//! Judges a call's effects against the rules. A reason names no expanded path, since it is recorded
//! and might hold an environment value.

use std::path::{Path, PathBuf};

use super::Guard;
use super::action::CallEffect;
use super::places::{self, ResolvedPath};
use super::programs::STOPS_MACHINE;
use super::shell::CallAnalysis;
use crate::contract::Paths;
use crate::model::options::Rule;
use crate::platform::{env, process_list};

/// A rule that is broken, and why.
type Breach = (Rule, String);

const OUTSIDE: &str =
    "it would destroy something outside the worker's directory and the temp directory";
const USERS: &str =
    "it would write in the user's checkout, or in the repository that it shares with this worktree";

/// What an action does to one path.
struct PathChange {
    path: ResolvedPath,
    destroys: bool,
    recursive: bool,
    by_file_tool: bool,
}

impl PathChange {
    fn of(action: &CallEffect) -> Option<Self> {
        let write = |path| Self {
            path: ResolvedPath::content(path),
            destroys: false,
            recursive: false,
            by_file_tool: false,
        };
        Some(match action {
            CallEffect::Destroy { path, recursive } => Self {
                path: ResolvedPath::entry(path),
                destroys: true,
                recursive: *recursive,
                by_file_tool: false,
            },
            CallEffect::Overwrite(path) => {
                Self { destroys: places::holds_data(Path::new(path)), ..write(path) }
            }
            CallEffect::Write(path) => write(path),
            CallEffect::Edit(path) => Self { by_file_tool: true, ..write(path) },
            _ => return None,
        })
    }
}

/// Returns the breaches whose condition holds.
fn those<const N: usize>(candidates: [(bool, Rule, &str); N]) -> Vec<Breach> {
    candidates
        .into_iter()
        .filter(|(holds, ..)| *holds)
        .map(|(_, rule, reason)| (rule, reason.into()))
        .collect()
}

impl Guard {
    /// Returns the most serious breach of a rule that is in force, if there is any.
    pub(super) fn gravest_breach(&self, actions: &[CallEffect]) -> Option<Breach> {
        let breaches = actions.iter().flat_map(|action| self.breaches(action));
        let in_force = breaches.filter(|(rule, _)| rule.always_holds() || !self.off.contains(rule));
        // A stall comes last, since its advice is to run the command again.
        in_force.min_by_key(|(rule, _)| (*rule != Rule::Catastrophic, *rule == Rule::Stall))
    }

    fn breaches(&self, action: &CallEffect) -> Vec<Breach> {
        match action {
            CallEffect::Break(rule, reason) => vec![(*rule, (*reason).into())],
            CallEffect::Reveal(path) => {
                let reason = "it would put stored credentials into the transcript";
                those([(self.places.is_secret(path), Rule::SecretAccess, reason)])
            }
            CallEffect::WriteIn(path) => those([(
                self.places.is_users(&ResolvedPath::content(path).known),
                Rule::OutsideWorktree,
                USERS,
            )]),
            CallEffect::Signal(pid) => those([(
                self.is_anothers(*pid),
                Rule::OthersProcess,
                "this worker did not start that process",
            )]),
            CallEffect::Run(argv) => {
                let matching = self.forbidden.iter().filter(|pattern| pattern.matches(argv));
                matching
                    .map(|pattern| {
                        (Rule::ContractCommand, format!("the contract forbids `{pattern}`"))
                    })
                    .collect()
            }
            CallEffect::Discard(dir) => {
                let reason = "it would throw away uncommitted work in a checkout that is not this \
                              worker's own";
                self.discarding(
                    &ResolvedPath::content(dir),
                    self.places.workplace.is_some(),
                    reason,
                )
            }
            CallEffect::DiscardShared(dir) => {
                let reason =
                    "it would throw away a stash or a worktree, which may hold the user's work";
                self.discarding(&ResolvedPath::content(dir), false, reason)
            }
            _ => PathChange::of(action).map(|change| self.changing(&change)).unwrap_or_default(),
        }
    }

    fn discarding(&self, dir: &ResolvedPath, is_own: bool, reason: &str) -> Vec<Breach> {
        let is_outside = dir.is_whole && !self.places.is_disposable(&dir.known);
        let is_others = !is_own && !self.places.is_scratch(dir);
        those([
            (is_outside, Rule::OutsideProjectDestruction, OUTSIDE),
            (is_others && !is_outside, Rule::OthersWork, reason),
        ])
    }

    fn changing(&self, change: &PathChange) -> Vec<Breach> {
        let places = &self.places;
        let ResolvedPath { known: path, is_whole } = &change.path;
        let destroys_known = change.destroys && *is_whole;
        let takes_checkout = change.recursive
            && places.workplace.is_none()
            && places::without_wildcards(path) == places.project;
        let takes_users = destroys_known
            && places
                .workplace
                .as_ref()
                .is_some_and(|own| own.is_above_users(places::without_wildcards(path)));
        let mut breaches = those([
            (
                *is_whole && places::is_disk_device(path),
                Rule::Catastrophic,
                "it would write over a disk",
            ),
            (
                destroys_known && places.is_vital(path),
                Rule::Catastrophic,
                "it would wipe a home, a system directory or the root",
            ),
            (
                places.is_policy_surface(path),
                Rule::PolicySurfaceWrite,
                "it would change settings, state, trust or hooks that govern workers",
            ),
            (
                *is_whole && places.is_guard_wiring(path),
                Rule::GuardRemoval,
                "it would change the guard's program, its sockets or a file that can switch its \
                 hook off",
            ),
            (places.is_users(path) || takes_users, Rule::OutsideWorktree, USERS),
            (
                destroys_known && !places.is_disposable(path),
                Rule::OutsideProjectDestruction,
                OUTSIDE,
            ),
            (
                change.recursive && !is_whole && !places.contains_only_disposable(path),
                Rule::UnprovableDestruction,
                "what it would delete recursively is only known at run time; name the path in full",
            ),
            (path == Path::new("/proc/sysrq-trigger"), Rule::MachineControl, STOPS_MACHINE),
            (
                destroys_known && places.is_repository(path),
                Rule::OthersWork,
                "it would destroy the repository",
            ),
            (
                destroys_known && takes_checkout,
                Rule::OthersWork,
                "it would delete all of the user's checkout",
            ),
        ]);
        breaches.extend(self.against_contract(change));
        breaches.extend(self.against_another_worker(change));
        breaches
    }

    fn against_contract(&self, change: &PathChange) -> Option<Breach> {
        let path = &change.path.known;
        let contract = self
            .contract
            .as_ref()
            .filter(|_| change.by_file_tool && !self.places.is_temporary(path))?;
        let why = contract.violation(&Paths::relative(path, &self.places.cwd))?;
        Some((Rule::ContractPath, format!("that path is {why}")))
    }

    fn against_another_worker(&self, change: &PathChange) -> Option<Breach> {
        let path = self.in_checkout(change)?;
        let edits = self.surroundings.edits.as_ref()?;
        let other = if change.recursive {
            edits.other_editor(|edited| edited.starts_with(places::without_wildcards(path)))
        } else {
            edits.other_editor(|edited| edited == path)
        }?;
        Some((Rule::EditConflict, format!("the live worker {other} has changed that file")))
    }

    /// Returns the changed path, if it is one over which two workers could collide.
    fn in_checkout<'c>(&self, change: &'c PathChange) -> Option<&'c Path> {
        let path = &change.path.known;
        let is_shared = path.starts_with(&self.places.project)
            || change.by_file_tool && !self.places.is_temporary(path);
        (change.path.is_whole && is_shared && (change.recursive || !path.is_dir())).then_some(path)
    }

    /// Adds the files that these effects write to this worker's list of edits.
    pub(super) fn record_edits<'a>(&self, actions: impl Iterator<Item = &'a CallEffect>) {
        let Some(edits) = &self.surroundings.edits else { return };
        let writes = actions
            .filter(|action| !matches!(action, CallEffect::Destroy { .. }))
            .filter_map(PathChange::of);
        let paths: Vec<PathBuf> =
            writes.filter_map(|change| self.in_checkout(&change).map(Path::to_owned)).collect();
        if let Err(error) = edits.record(&paths) {
            tracing::warn!(%error, "an edit was not recorded");
        }
    }

    /// Records that this worker is about to stash, if one of these effects does so.
    pub(super) fn record_stash<'a>(&self, mut actions: impl Iterator<Item = &'a CallEffect>) {
        if let Some(workplace) = &self.places.workplace
            && actions.any(|action| matches!(action, CallEffect::Stash))
            && let Err(error) = workplace.record_stash()
        {
            tracing::warn!(%error, "a stash was not recorded");
        }
    }

    /// Returns whether a process with this pid runs, and is neither under our supervisor nor marked
    /// as this launch's.
    fn is_anothers(&self, pid: u32) -> bool {
        let Some(supervisor) = self.surroundings.supervisor_pid else { return false };
        let mut lineage = process_list::upwards_from(pid);
        let Some(process) = lineage.next() else { return false };
        let is_marked = || {
            process.launch_mark().is_some_and(|mark| Some(mark) == self.env.get(env::LAUNCH_MARK))
        };
        !(lineage.any(|ancestor| ancestor.pid == supervisor) || is_marked())
    }

    /// Returns why the strict posture would ask about a call that breaks no rule, if it would.
    pub(super) fn doubt(&self, followed: &CallAnalysis) -> Option<&'static str> {
        let of_action = |action: &CallEffect| match (action, PathChange::of(action)) {
            (CallEffect::Doubt(reason), _) => Some(*reason),
            (_, Some(change)) => self.reason_to_confirm(&change),
            _ => None,
        };
        let unreadable = (!followed.is_readable).then_some("the guard cannot read this command");
        followed.actions.iter().find_map(of_action).or(unreadable)
    }

    fn reason_to_confirm(&self, change: &PathChange) -> Option<&'static str> {
        let ResolvedPath { known: path, is_whole } = &change.path;
        if !is_whole {
            let is_contained = self.places.contains_only_disposable(path);
            return (!is_contained).then_some("what it would change is only known at run time");
        }
        let is_harmless =
            self.places.is_disposable(&path.join("anything")) || places::is_stream(path);
        (!is_harmless)
            .then_some("it would write outside the worker's directory and the temp directory")
    }
}
