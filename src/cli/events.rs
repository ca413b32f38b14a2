use serde_json::json;

use super::output::Exit;
use super::{Context, history};
use crate::error::Result;
use crate::model::event::Event;
use crate::model::outcome::{Attention, AttentionKind};
use crate::model::report::TaskReport;
use crate::store::live_states::Scope;

/// Print this session's notices: each task that ended or needed attention
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness events -f --json")]
pub struct Events {
    /// Go on printing as more happens
    #[arg(short, long)]
    follow: bool,
}

impl Events {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        history::replay(cx, Scope::Session(cx.caller.session.clone()), self.follow, |worker, at, event| {
            let open = |task, attention| TaskReport::open(&worker.spec, task, Some(attention), worker.task_dir(task));
            let report = match event.clone() {
                Event::Ended { task, duration_ms, ending } => worker.report_ended(task, *ending, duration_ms)?,
                Event::Attention { task, attention: Some(attention) } => open(task, attention),
                Event::Overdue { task } => {
                    open(task, Attention { kind: AttentionKind::Overdue, message: "its deadline has passed".into() })
                }
                _ => return Ok(()),
            };
            let mut line = json!(report);
            line["at"] = humantime::format_rfc3339_millis(at).to_string().into();
            cx.out.show(&line, &history::words(worker, at, &event)).map(drop)
        })
        .await
    }
}
