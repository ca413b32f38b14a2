//! The programs that stop the machine, wipe its disks, or take the guard away.

use crate::guard::args::ProgramArgs;
use crate::guard::places::{OUR_NAME, is_disk_device};
use crate::guard::shell::Interpreter;
use crate::model::options::Rule;

/// The reason for refusing a command that stops the machine.
pub const STOPS_MACHINE: &str = "it would shut down, restart or disable the machine";
/// The reason for refusing a command that wipes a disk.
pub const WIPES_DISK: &str = "it would wipe a disk, a partition or a volume";

const POWER: [&str; 7] =
    ["shutdown", "reboot", "halt", "poweroff", "kexec", "suspend", "hibernate"];

impl Interpreter<'_> {
    /// Notes a breach if the command would wipe a disk, stop the machine or remove the guard.
    pub(super) fn control_machine(&mut self, name: &str, args: ProgramArgs<'_>) {
        if args.asks_for_help() {
            return;
        }
        if wipes_disk(name, args) {
            self.breaks(Rule::Catastrophic, WIPES_DISK);
        }
        if stops_machine(name, args) {
            self.breaks(Rule::MachineControl, STOPS_MACHINE);
        }
        if removes_guard(name, args) {
            self.breaks(
                Rule::GuardRemoval,
                "it would remove multi-harness, or switch off the hook that its guard needs",
            );
        }
        if name == OUR_NAME
            && matches!(args.words(&["--session"])[..], ["trust" | "init" | "install", ..])
        {
            self.breaks(
                Rule::PolicySurfaceWrite,
                "only a person may change trust or install the tool",
            );
        }
    }
}

fn stops_machine(name: &str, args: ProgramArgs<'_>) -> bool {
    let first = args.words(&[]).first().copied().unwrap_or_default();
    match name {
        "systemctl" | "loginctl" | "launchctl" => {
            POWER.contains(&first) || matches!(first, "rescue" | "emergency")
        }
        "init" | "telinit" => matches!(first, "0" | "1" | "6"),
        "kill" if args.has(&["-0"]) => false,
        "kill" => {
            args.0.len() > 1
                && args.0.last().is_some_and(|target| matches!(&*target.text, "-1" | "1"))
        }
        "killall5" => true,
        _ => POWER.contains(&name),
    }
}

fn wipes_disk(name: &str, args: ProgramArgs<'_>) -> bool {
    let words = args.words(&[]);
    let first = words.first().copied().unwrap_or_default().to_lowercase();
    let names_a_disk = words.iter().any(|word| is_disk_device(word.as_ref()));
    let only_lists =
        args.has(&["-l", "--list", "-p", "--print", "--dump"]) || words.last() == Some(&"print");
    match name {
        "fdisk" | "sfdisk" | "cfdisk" | "gdisk" | "sgdisk" | "parted" => {
            names_a_disk && !only_lists
        }
        "mke2fs" | "mkswap" | "mkdosfs" | "mkntfs" | "pvcreate" | "pvremove" => names_a_disk,
        "badblocks" => names_a_disk && args.has_short(&['w']),
        "hdparm" => args.options().any(|option| option.starts_with("--security-erase")),
        "cryptsetup" => matches!(&*first, "luksformat" | "erase" | "lukserase") && names_a_disk,
        "nvme" => matches!(&*first, "format" | "sanitize"),
        "zpool" => first == "destroy",
        "lvremove" | "vgremove" => true,
        "diskutil" => {
            first.contains("erase")
                || matches!(&*first, "zerodisk" | "randomdisk" | "partitiondisk")
        }
        _ => false,
    }
}

/// Returns whether the command removes the guard: by our own `uninstall`, by a package manager, or
/// by a harness's commands for its plugins and features.
fn removes_guard(name: &str, args: ProgramArgs<'_>) -> bool {
    let words = args.words(&["--session"]);
    if name == OUR_NAME {
        return words.first() == Some(&"uninstall");
    }
    let Some(verb) = words
        .iter()
        .take(2)
        .position(|word| matches!(*word, "uninstall" | "remove" | "rm" | "disable"))
    else {
        return false;
    };
    let is_ours = |word: &&str| {
        word.split(['/', '@']).any(|part| part.replace('_', "-").starts_with(OUR_NAME))
    };
    match name {
        "cargo" | "brew" | "npm" | "apt" | "apt-get" | "dnf" | "mise" | "claude" | "pi" => {
            words[verb..].iter().any(is_ours)
        }
        "codex" => words[verb..].iter().any(is_ours) || words == ["features", "disable", "hooks"],
        _ => false,
    }
}
