//! Codex ends a turn without regard to the sub-agents and commands that it has started.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::rpc;
use crate::adapters::{Effects, LenientJson};

/// What one turn has set going that can outlive it.
#[derive(Default)]
pub struct Background {
    /// By thread, at any depth.
    sub_agents: BTreeMap<String, SubAgent>,
    commands: BTreeSet<BackgroundCommand>,
    unanswered_terminations: usize,
}

/// Where a sub-agent's thread stands.
#[derive(PartialEq)]
enum SubAgent {
    /// Its first turn can begin after the turn that spawned it has ended.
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
    pub fn has_sub_agent(&self, thread: &str) -> bool {
        self.sub_agents.contains_key(thread)
    }

    pub fn turn_started(&mut self, thread: &str, turn: &str) {
        self.sub_agents.insert(thread.into(), SubAgent::Working { turn: turn.into() });
    }

    pub fn thread_rests(&mut self, thread: &str) {
        if let Some(sub_agent) = self.sub_agents.get_mut(thread) {
            *sub_agent = SubAgent::Idle;
        }
    }

    /// Takes in an item that has started or completed.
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

    pub fn has_busy_sub_agent(&self) -> bool {
        self.sub_agents.values().any(|sub_agent| *sub_agent != SubAgent::Idle)
    }

    /// One by one, because Codex answers that once the process is gone. It answers `clean` before.
    pub fn terminate_commands(&mut self, out: &mut Effects) {
        for command in std::mem::take(&mut self.commands) {
            out.send(rpc::terminate(&command.thread, &command.process));
            self.unanswered_terminations += 1;
        }
    }

    pub fn termination_answered(&mut self) {
        self.unanswered_terminations = self.unanswered_terminations.saturating_sub(1);
    }

    pub fn is_terminating(&self) -> bool {
        self.unanswered_terminations > 0
    }
}
