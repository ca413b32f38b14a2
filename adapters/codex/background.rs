//! Tracks the sub-agents and commands that a turn has started, since Codex ends a turn without
//! waiting for them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::rpc;
use crate::adapters::{Effects, LenientJson};

/// What one turn has set going that can outlive it.
#[derive(Default)]
pub struct Background {
    /// Each sub-agent at any depth, by its thread.
    sub_agents: BTreeMap<String, SubAgent>,
    commands: BTreeSet<BackgroundCommand>,
    unanswered_terminations: usize,
}

/// Where a sub-agent's thread stands.
#[derive(PartialEq)]
enum SubAgent {
    /// It has been spawned. Its first turn can begin after the turn that spawned it has ended.
    Spawned,
    Working {
        turn: String,
    },
    Stopping,
    Idle,
}

/// A command that has not exited, which Codex keeps as a background terminal.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct BackgroundCommand {
    thread: String,
    process: String,
}

impl BackgroundCommand {
    fn of_item(thread: &str, item: &Value) -> Option<Self> {
        Some(Self { thread: thread.into(), process: item["processId"].owned_text()? })
    }
}

impl Background {
    /// Returns whether `thread` is one of the turn's sub-agents.
    pub fn has_sub_agent(&self, thread: &str) -> bool {
        self.sub_agents.contains_key(thread)
    }

    /// Notes that a sub-agent has begun a turn.
    pub fn turn_started(&mut self, thread: &str, turn: &str) {
        self.sub_agents.insert(thread.into(), SubAgent::Working { turn: turn.into() });
    }

    /// Notes that a sub-agent is idle.
    pub fn mark_idle(&mut self, thread: &str) {
        if let Some(sub_agent) = self.sub_agents.get_mut(thread) {
            *sub_agent = SubAgent::Idle;
        }
    }

    /// Notes an item that has started or completed.
    pub fn note_item(&mut self, thread: &str, item: &Value) {
        match item["type"].text() {
            "commandExecution" => self.note_command(thread, item),
            // Which of these two reports a spawn depends on the model.
            "subAgentActivity" if item["kind"] == "started" => {
                self.note_spawn(&item["agentThreadId"])
            }
            "collabAgentToolCall"
                if item["tool"] == "spawnAgent" && item["status"] == "completed" =>
            {
                for spawned in item["receiverThreadIds"].items() {
                    self.note_spawn(spawned);
                }
            }
            _ => {}
        }
    }

    fn note_command(&mut self, thread: &str, item: &Value) {
        let Some(command) = BackgroundCommand::of_item(thread, item) else { return };
        if item["status"] == "inProgress" {
            self.commands.insert(command);
        } else {
            self.commands.remove(&command);
        }
    }

    fn note_spawn(&mut self, thread: &Value) {
        if let Some(thread) = thread.owned_text() {
            self.sub_agents.entry(thread).or_insert(SubAgent::Spawned);
        }
    }

    /// Interrupts every sub-agent that is working.
    pub fn interrupt_sub_agents(&mut self, out: &mut Effects) {
        for (thread, sub_agent) in &mut self.sub_agents {
            match sub_agent {
                SubAgent::Working { turn } => {
                    out.send(rpc::interrupt(thread, turn));
                    *sub_agent = SubAgent::Stopping;
                }
                // It has no turn to interrupt yet, and may never have. The route stops one that
                // begins late.
                SubAgent::Spawned => *sub_agent = SubAgent::Idle,
                SubAgent::Stopping | SubAgent::Idle => {}
            }
        }
    }

    /// Returns whether any sub-agent is not idle yet.
    pub fn has_busy_sub_agent(&self) -> bool {
        self.sub_agents.values().any(|sub_agent| *sub_agent != SubAgent::Idle)
    }

    /// Terminates the background commands. It does so one by one, since Codex answers that request
    /// once the process is gone, and answers `clean` before.
    pub fn terminate_commands(&mut self, out: &mut Effects) {
        for command in std::mem::take(&mut self.commands) {
            out.send(rpc::terminate(&command.thread, &command.process));
            self.unanswered_terminations += 1;
        }
    }

    /// Notes that one terminated command is gone.
    pub fn termination_answered(&mut self) {
        self.unanswered_terminations = self.unanswered_terminations.saturating_sub(1);
    }

    /// Returns whether a command is still being terminated.
    pub fn is_terminating(&self) -> bool {
        self.unanswered_terminations > 0
    }
}
