//! A harness asks before each tool call. That is where calls are counted, logged and put to the
//! guard.

use serde_json::Value;
use tokio::task::spawn_local;

use super::control::Responder;
use super::event_loop::Supervisor;
use super::{LoopEvent, guarding};
use crate::adapters::ToolCallQuestion;
use crate::error::Result;
use crate::git::confined;
use crate::guard::{Guard, GuardedCall, Surroundings};
use crate::model::lifecycle::Input;
use crate::model::options::{Access, Posture};
use crate::model::work::WorkKind;
use crate::store::work_log;

impl Supervisor {
    /// Handles a tool call that a hook asks about.
    pub fn tool_call(&mut self, payload: &Value, responder: Responder) -> Result<()> {
        let is_over_limit = self.count_call(payload)?;
        let objection = self.objection_to(payload, is_over_limit);
        spawn_local(async move { responder.reply(Ok(objection.await)) });
        Ok(())
    }

    /// Handles a tool call that the route asks about.
    pub fn judge(
        &mut self,
        ToolCallQuestion { number, call, is_counted }: ToolCallQuestion,
    ) -> Result<()> {
        let is_over_limit = !is_counted && self.count_call(&call)?;
        let objection = self.objection_to(&call, is_over_limit);
        let queue = self.io.queue.clone();
        spawn_local(async move {
            queue.push(LoopEvent::Judged { number, objection: objection.await }).await
        });
        Ok(())
    }

    /// Counts a tool call, and returns whether it is over the limit. One that is not is logged too.
    pub fn count_call(&mut self, payload: &Value) -> Result<bool> {
        self.tell(Input::ToolCall)?;
        if std::mem::take(&mut self.refuses_tool_call) {
            return Ok(true);
        }
        let calls = self.harness.tool_calls(payload);
        if calls.is_empty() {
            self.log_work(WorkKind::Uses, self.harness.tool_name(payload));
        }
        for call in &calls {
            self.log_call(call);
        }
        Ok(false)
    }

    fn objection_to(
        &self,
        payload: &Value,
        is_over_limit: bool,
    ) -> impl Future<Output = Option<String>> + use<> {
        if let Some(worktree) =
            self.worker.spec.workplace().filter(|_| self.worker.spec.access == Access::Confined)
        {
            confined::forget_finished_picks(&worktree.root);
        }
        let calls = self.harness.tool_calls(payload);
        let guard = (!calls.is_empty()).then(|| self.guard());
        let worker = self.worker.clone();
        async move {
            if is_over_limit {
                return Some("This task has used up its tool calls. End your turn.".into());
            }
            guarding::judge(&worker, guard?, calls).await
        }
    }

    fn guard(&self) -> Result<Guard> {
        let spec = &self.worker.spec;
        let task = self.lifecycle.task().filter(|_| spec.posture == Some(Posture::Strict));
        let surroundings = Surroundings {
            message: task.and_then(|task| self.worker.prompt(task).ok()).unwrap_or_default(),
            // The workers that borrow a worktree take turns in it, and each goes on from the last
            // one's edits.
            edits: spec.borrowed.is_none().then(|| self.edits.clone()),
            ..guarding::surroundings(self.harness, spec, self.worker.home.root(), &self.io.env)
        };
        Guard::new(spec, self.state.contract.as_ref(), surroundings, &self.io.env)
    }

    fn log_call(&self, call: &GuardedCall) {
        let (kind, path) = match call {
            GuardedCall::Shell { command, .. } | GuardedCall::PowerShell { command, .. } => {
                return self.log_work(WorkKind::Runs, command);
            }
            GuardedCall::Write(path) => (WorkKind::Edits, path),
            GuardedCall::Read(path) => (WorkKind::Reads, path),
        };
        self.log_work(
            kind,
            &path.strip_prefix(&self.worker.spec.cwd).unwrap_or(path).to_string_lossy(),
        );
    }

    /// Adds an entry to the current task's work log. What a person does in the pane between tasks
    /// is not logged.
    pub fn log_work(&self, kind: WorkKind, text: &str) {
        if let Some(task) = self.lifecycle.task().filter(|_| self.lifecycle.has_sent())
            && let Err(error) = work_log::append(&self.worker, task, kind, text)
        {
            tracing::warn!(%error, "work was not logged");
        }
    }
}
