//! This binary under a shim's name. That is the shim for cmd, where a batch file would read the
//! text a second time.

use std::path::Path;

use super::output::{Exit, Output};
use crate::error::{Kind, Result};
use crate::platform::{env, paths};
use crate::supervisor::outbox::{self, Note};

/// Does the shim's work, if that is what we were started as.
pub fn run_if_named() -> Option<Exit> {
    let mut args = std::env::args_os();
    let program = args.next()?;
    let name = paths::program_name(Path::new(&program).file_name()?.to_str()?).to_ascii_lowercase();
    let note = match name.as_str() {
        "harness-done" | "studio-done" => Note::Summary,
        "harness-ask" => Note::Question,
        _ => return None,
    };
    let words: Vec<_> = args.map(|word| word.to_string_lossy().into_owned()).collect();
    let out = Output { json: false };
    Some(record(&name, note, &words, out).map_or_else(|error| out.error(&error), |()| Exit::Done))
}

fn record(name: &str, note: Note, words: &[String], out: Output) -> Result<()> {
    if matches!(words, [only] if only == "--help" || only == "-h") {
        let help = match note {
            Note::Summary => {
                "\"summary\"\nRecords a summary of your task. It does not end the task."
            }
            Note::Question => {
                "\"question\"\nRecords a question for whoever sent your task. End your turn then; \
                 the answer is your next message."
            }
        };
        return out.line(&format!("usage: {name} {help}"));
    }
    let Some(dir) = std::env::var_os(env::OUTBOX) else {
        return Err(Kind::Usage.error(
            "this works only inside a multi-harness worker",
            "run it from a worker's shell",
        ));
    };
    if words.is_empty() {
        return Err(Kind::Usage.error("there is no text", format!("run `{name} \"text\"`")));
    }
    outbox::leave(dir.as_ref(), note, &words.join(" "))?;
    out.line(match note {
        Note::Summary => "Summary recorded. Now end your turn with your final answer.",
        Note::Question => {
            "Question recorded. End your turn now; the answer will be your next message."
        }
    })
}
