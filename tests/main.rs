//! Drives the real binary, the real CLIs, tmux and Zellij against a scripted model. Run it with `scripts/test`.

#[macro_use]
mod support;

mod access;
mod conversation;
mod crashes;
mod dialogs;
mod extensions;
mod guard;
mod panes;
mod people;
mod turns;
