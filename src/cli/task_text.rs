//! A task's text, from the last argument or from stdin.

use std::ffi::OsString;
use std::io::{IsTerminal, Read, stdin};

use super::Shell;
use crate::error::{ErrorContext as _, Kind, Result};
use crate::model::ids::Target;
use crate::requests::look::Status;
use crate::requests::name::Scope;
use crate::workers::send::{MAX_PROMPT_BYTES, check_prompt};

/// The argument that gives the text.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct TaskText {
    /// The text; stdin if it is absent or `-`. Put `--` before one that starts with `-`
    text: Option<OsString>,
}

impl TaskText {
    pub fn is_on_stdin(&self) -> bool {
        self.text.as_ref().is_none_or(|text| text == "-")
    }

    /// Nobody is made to type a text for a worker that does not exist.
    pub async fn read_for(self, cx: &Shell, worker: &Target) -> Result<String> {
        if self.is_on_stdin() {
            cx.call(Status(Scope::Of(worker.whole_worker()?.clone()))).await?;
        }
        self.read(cx)
    }

    /// `implied` stands in for a text that is absent, so that stdin is read only for `-`.
    pub fn or(self, implied: Option<&str>) -> Self {
        Self { text: self.text.or(implied.map(OsString::from)) }
    }

    pub fn read(self, cx: &Shell) -> Result<String> {
        let mut bytes = Vec::new();
        match self.text.filter(|text| text != "-") {
            Some(text) => bytes = text.into_encoded_bytes(),
            None => {
                if stdin().is_terminal() {
                    cx.out.say("Type the task, and end it with Ctrl-D.");
                }
                stdin()
                    .take(MAX_PROMPT_BYTES as u64 + 8)
                    .read_to_end(&mut bytes)
                    .doing("read stdin")?;
            }
        }
        // The limit may have cut a character in two, and then the size is the cause.
        check_prompt(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}'))?;
        let text = String::from_utf8(bytes).map_err(|error| {
            Kind::Usage.error(
                format!("the task is not UTF-8, at byte {}", error.utf8_error().valid_up_to()),
                "convert it, with iconv for example",
            )
        })?;
        Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
    }
}
