//! A harness asks before each tool call. That is where calls are counted, logged and put to the guard.

use serde_json::Value;
use tokio::task::spawn_local;

use super::control::Responder;
use super::event_loop::Supervisor;
use super::guarding;
use crate::error::Result;
use crate::guard::{Call, Guard, Surroundings};
use crate::model::lifecycle::Input;
use crate::model::options::Posture;
use crate::model::work::WorkKind;
use crate::store::work_log;

impl Supervisor {
    pub fn tool_call(&mut self, payload: &Value, responder: Responder) -> Result<()> {
        self.tell(Input::ToolCall)?;
        if std::mem::take(&mut self.refuses_tool_call) {
            responder.reply(Ok(Some("This task has used up its tool calls. End your turn.".into())));
            return Ok(());
        }
        let calls = self.harness.tool_calls(payload);
        if calls.is_empty() {
            self.log_work(WorkKind::Uses, self.harness.tool_name(payload));
            responder.reply(Ok(None));
            return Ok(());
        }
        for call in &calls {
            self.log_call(call);
        }
        let worker = self.worker.clone();
        let guard = self.guard();
        spawn_local(async move { responder.reply(Ok(guarding::judge(&worker, guard, calls).await)) });
        Ok(())
    }

    fn guard(&self) -> Result<Guard> {
        let spec = &self.worker.spec;
        let task = self.lifecycle.task().filter(|_| spec.posture == Some(Posture::Strict));
        let surroundings = Surroundings {
            message: task.and_then(|task| self.worker.prompt(task).ok()).unwrap_or_default(),
            // The workers that borrow a worktree take turns in it, and each goes on from the last one's edits.
            edits: spec.borrowed.is_none().then(|| self.edits.clone()),
            ..guarding::surroundings(self.harness, spec, self.worker.home.root(), &self.io.env)
        };
        Guard::new(spec, self.state.contract.as_ref(), surroundings, &self.io.env)
    }

    fn log_call(&self, call: &Call) {
        let (kind, path) = match call {
            Call::Shell { command, .. } | Call::PowerShell { command, .. } => {
                return self.log_work(WorkKind::Runs, command);
            }
            Call::Write(path) => (WorkKind::Edits, path),
            Call::Read(path) => (WorkKind::Reads, path),
        };
        self.log_work(kind, &path.strip_prefix(&self.worker.spec.cwd).unwrap_or(path).to_string_lossy());
    }

    /// What a person does in the pane between tasks is not logged.
    pub fn log_work(&self, kind: WorkKind, text: &str) {
        if let Some(task) = self.lifecycle.task().filter(|_| self.lifecycle.has_sent())
            && let Err(error) = work_log::append(&self.worker, task, kind, text)
        {
            tracing::warn!(%error, "work was not logged");
        }
    }
}
