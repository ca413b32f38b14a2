use serde_json::json;

use super::Shell;
use super::output::Exit;
use crate::error::Result;
use crate::model::ids::Target;
use crate::requests::name::Scope;
use crate::requests::record;

/// Print a brief from which another worker can take over, built from the record with no model
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  multi-harness handoff fix | multi-harness spawn fix2 -H claude"
)]
pub struct HandoffArgs {
    /// A worker or a run [default: this session]
    #[arg(value_name = "NAME", add = super::completions::workers())]
    name: Option<Target>,
}

impl HandoffArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let brief = cx.call(record::Handoff(self.name.map_or(Scope::Session, Scope::Of))).await?;
        cx.out.show(&json!({"brief": brief}), &brief)
    }
}
