//! Drives the real binary, the real CLIs, tmux and Zellij against a scripted model. Run it with
//! `scripts/test`. Windows has its own, in `tests/windows`.
#![cfg(unix)]

#[macro_use]
mod support;

mod access;
mod accounts;
mod acp;
mod answers;
mod background;
mod commands;
mod contracts;
mod conversation;
mod crashes;
mod dialogs;
mod disk_faults;
mod extensions;
mod fixture;
mod guard;
mod hosted;
mod hosts;
mod limits;
mod panes;
mod parents;
mod people;
mod plans;
mod pull_requests;
mod quick;
mod runs;
#[cfg(target_os = "linux")]
mod sandbox;
mod settings;
mod soak;
mod storage;
mod tool;
mod turns;
mod upgrades;
mod work_log;
mod worktrees;
