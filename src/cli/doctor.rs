use serde_json::json;

use super::Shell;
use super::output::{Exit, table};
use crate::error::Result;
use crate::workers::doctor::{self, Level};

/// Check the CLIs, your settings and this machine, and give a remedy for each problem
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness doctor")]
pub struct DoctorArgs {}

impl DoctorArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let findings = cx.call(doctor::Doctor {}).await?;
        let mut rows = Vec::new();
        for finding in &findings {
            rows.push([
                finding.level.to_string(),
                finding.subject.clone(),
                finding.message.clone(),
            ]);
            rows.extend(
                finding
                    .remedy
                    .as_ref()
                    .map(|remedy| [String::new(), String::new(), format!("-> {remedy}")]),
            );
        }
        cx.out.show(&json!({"findings": findings}), &table(rows))?;
        Ok(if findings.iter().any(|finding| finding.level == Level::Problem) {
            Exit::Failed
        } else {
            Exit::Done
        })
    }
}
