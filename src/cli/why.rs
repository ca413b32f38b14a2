use serde_json::json;

use super::Shell;
use super::output::{Exit, table};
use crate::error::Result;
use crate::store::decisions::RuleDecision;
use crate::text;
use crate::workers::history;

/// List what multi-harness itself has lately refused or chosen, newest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness why 30")]
pub struct WhyArgs {
    /// How many
    #[arg(value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
}

impl WhyArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let decisions = cx.call(history::Why { count: self.count as usize }).await?;
        let nothing =
            "Nothing was decided by multi-harness, so what you saw came from the model or its CLI.";
        let words =
            if decisions.is_empty() { nothing.into() } else { table(decisions.iter().map(row)) };
        cx.out.show(&json!({"decisions": decisions}), &words)
    }
}

fn row(decision: &RuleDecision) -> [String; 5] {
    [
        humantime::format_rfc3339_seconds(decision.at).to_string(),
        decision.worker.as_ref().map(ToString::to_string).unwrap_or_default(),
        decision.rule.clone(),
        text::line(&decision.subject, 80),
        decision.verdict.clone(),
    ]
}
