//! The sandbox on Linux.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::process::Command;

use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    Scope, path_beneath_rules,
};

use super::process::become_program;
use crate::platform::sandbox::{Enforcement, Grants};
use crate::platform::testing;

/// The versions that add something which we use, newest first. The first of all forbids every move
/// between folders, which builds need.
const VERSIONS: [ABI; 4] = [ABI::V9, ABI::V6, ABI::V3, ABI::V2];

/// Returns what this kernel enforces, or why it cannot confine.
pub fn enforcement() -> Result<Enforcement, String> {
    let abi = version()?;
    Ok(Enforcement {
        name: "Landlock".into(),
        is_default: true,
        limits_truncation: abi >= ABI::V3,
        limits_signals: abi >= ABI::V6,
        limits_sockets: abi >= ABI::V9,
    })
}

/// Becomes the program, confined. Returns only if that fails.
pub fn become_confined(grants: &Grants, command: &mut Command) -> io::Error {
    match version().and_then(|abi| restrict(grants, abi).map_err(|error| error.to_string())) {
        Ok(()) => become_program(command),
        Err(why) => io::Error::other(why),
    }
}

fn version() -> Result<ABI, String> {
    let cap = testing::variable("LANDLOCK_ABI")
        .and_then(|cap| cap.to_str()?.parse::<i32>().ok())
        .map(ABI::from);
    let is_usable = |abi: &ABI| cap.is_none_or(|cap| *abi <= cap) && ruleset(*abi).is_ok();
    VERSIONS
        .into_iter()
        .find(is_usable)
        .ok_or("it needs Linux 5.19 or newer, with Landlock switched on".into())
}

/// Fails unless the kernel has all that this version promises.
fn ruleset(abi: ABI) -> Result<Ruleset, RulesetError> {
    let handled = AccessFs::from_write(abi) & !AccessFs::IoctlDev;
    let ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(handled)?;
    if abi >= ABI::V6 { ruleset.scope(Scope::Signal) } else { Ok(ruleset) }
}

/// Lists everything except the hidden files and the folders on the way to them. Landlock can only
/// grant, so the rest of the tree is granted.
fn all_but(hidden: &[PathBuf]) -> Vec<PathBuf> {
    let on_the_way = BTreeSet::from_iter(hidden.iter().flat_map(|file| file.ancestors()));
    let entries = on_the_way.iter().flat_map(std::fs::read_dir).flatten().flatten();
    // A grant would follow a link.
    let entries = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()));
    entries.map(|entry| entry.path()).filter(|path| !on_the_way.contains(&**path)).collect()
}

fn restrict(Grants { writable, sockets, hidden }: &Grants, abi: ABI) -> Result<(), RulesetError> {
    // A file cannot be linked to where it would gain a right, so all that is writable has the same
    // ones.
    let writing = AccessFs::from_write(abi) & !(AccessFs::IoctlDev | AccessFs::ResolveUnix);
    let (ruleset, writing) = match hidden.is_empty() {
        true => (ruleset(abi)?, writing),
        false => (ruleset(abi)?.handle_access(AccessFs::ReadFile)?, writing | AccessFs::ReadFile),
    };
    let sockets = sockets.iter().filter(|_| abi >= ABI::V9);
    let rules = path_beneath_rules(writable, writing)
        .chain(path_beneath_rules(sockets, AccessFs::ResolveUnix));
    let rules = rules.chain(path_beneath_rules(all_but(hidden), AccessFs::ReadFile));
    ruleset.create()?.add_rules(rules)?.restrict_self().map(drop)
}
