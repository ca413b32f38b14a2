use serde_json::{Value, json};

use super::output::Exit;
use super::{Context, history};
use crate::error::Result;
use crate::model::ids::Target;
use crate::store::live_states::Scope;

/// Print one worker's history
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness logs reviewer -f")]
pub struct Logs {
    /// The worker
    #[arg(value_name = "NAME", add = super::completions::workers())]
    worker: Target,
    /// Go on printing as more happens
    #[arg(short, long)]
    follow: bool,
}

impl Logs {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let scope = Scope::Workers(vec![cx.caller.find(&self.worker)?]);
        history::replay(cx, scope, self.follow, |worker, at, event| {
            let mut line = json!({"at": humantime::format_rfc3339_millis(at).to_string(), "worker": worker.spec.name});
            if let (Some(line), Value::Object(fields)) = (line.as_object_mut(), json!(event)) {
                line.extend(fields);
            }
            cx.out.show(&line, &history::words(worker, at, &event)).map(drop)
        })
        .await
    }
}
