use super::Shell;
use super::output::Exit;
use crate::error::Result;
use crate::model::ids::Target;
use crate::record::attest::{Attestation, Digest};
use crate::requests::name::Scope;
use crate::requests::record;
use crate::text;

const MAX_NAMED: usize = 10;

/// Check that the record is as it was written, and print its digest
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness attest --expect \"$(cat last-night.digest)\"")]
pub struct AttestArgs {
    /// A worker or a run [default: this session]
    #[arg(value_name = "NAME", add = super::completions::workers())]
    name: Option<Target>,
    /// Cover every session
    #[arg(long, conflicts_with = "name")]
    all: bool,
    /// Also check that everything which this earlier digest covered is still there
    #[arg(long, value_name = "DIGEST")]
    expect: Option<Digest>,
}

impl AttestArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        let unnamed = if self.all { Scope::Everything } else { Scope::Session };
        let scope = self.name.map_or(unnamed, Scope::Of);
        let found = cx.call(record::Attest { scope, expect: self.expect }).await?;
        if cx.out.json {
            cx.out.json_line(&found)?;
        } else if found.intact {
            cx.out.line(&found.digest.to_string())?;
            cx.out.say(&assurance(&found));
        } else {
            for altered in found.altered.iter().take(MAX_NAMED) {
                let entry =
                    altered.entry.map(|entry| format!(", entry {entry}")).unwrap_or_default();
                cx.out.say(&format!(
                    "altered: {}{entry}: {}",
                    altered.path.display(),
                    altered.problem
                ));
            }
            if found.altered.len() > MAX_NAMED {
                cx.out.say(&format!(
                    "and {} more, which `--json` lists",
                    found.altered.len() - MAX_NAMED
                ));
            }
            cx.out.say(
                "hint: do not rely on the record from there on; compare it with git's history or \
                 a backup",
            );
        }
        Ok(if found.intact { Exit::Done } else { Exit::Failed })
    }
}

fn assurance(found: &Attestation) -> String {
    let mut words = format!(
        "intact: {} in {}",
        text::count(found.entries, "line"),
        text::count(found.journals, "journal")
    );
    words.extend(
        found.added.map(|added| format!(", {added} of them added since the expected digest")),
    );
    if found.unchained > 0 {
        words += &format!(
            "\nnote: {} of them have no hash, as an earlier release writes none; only `--expect` \
             finds a change in those",
            found.unchained
        );
    }
    words
}
