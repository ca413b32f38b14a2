use serde_json::json;

use super::Context;
use super::output::{Exit, table};
use crate::error::Result;
use crate::store::decisions::{self, Decision};
use crate::text;

/// Print the last decisions that multi-harness made, newest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness why 30")]
pub struct Why {
    /// How many
    #[arg(value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
}

impl Why {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let is_visible = |decision: &Decision| cx.caller.is_person || decision.session == cx.caller.session;
        let decisions: Vec<_> = decisions::newest_first(&cx.caller.home)?
            .into_iter()
            .filter(is_visible)
            .take(self.count as usize)
            .collect();
        let row = |decision: &Decision| {
            let worker = decision.worker.as_ref().map(ToString::to_string).unwrap_or_default();
            [
                humantime::format_rfc3339_seconds(decision.at).to_string(),
                worker,
                decision.rule.clone(),
                text::line(&decision.subject, 80),
                decision.verdict.clone(),
            ]
        };
        let nothing = "Nothing was decided by multi-harness, so what you saw came from the model or its CLI.";
        cx.out.show(
            &json!({"decisions": decisions}),
            &if decisions.is_empty() { nothing.into() } else { table(decisions.iter().map(row)) },
        )
    }
}
