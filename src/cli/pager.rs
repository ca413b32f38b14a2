//! Shows a diff on a terminal as git would: in its colours, and through its pager.

use std::io::Write;
use std::process::Stdio;

use crate::error::{ErrorContext, Result};
use crate::git::Git;
use crate::git::display::Colors;
use crate::platform::process;
use crate::text;

const RESET: &str = "\x1b[m";

/// Shows a diff. Its own control characters are spelled out first, so only our colours reach the
/// terminal.
pub fn show(git: &Git, diff: &[u8]) -> Result<()> {
    let plain = String::from_utf8_lossy(diff);
    let plain = text::printable(&plain);
    let shown = git.diff_colors()?.map_or(plain.to_string(), |colors| colored(&plain, &colors));
    let Some(pager) = git.pager()? else {
        return std::io::stdout().write_all(shown.as_bytes()).doing("write to stdout");
    };
    let mut command = process::shell(&pager);
    // With these, as under git, the pager shows colours, and leaves at once if all fits on the
    // screen.
    command.envs(
        [("LESS", "FRX"), ("LV", "-c")]
            .into_iter()
            .filter(|(name, _)| std::env::var_os(name).is_none()),
    );
    let mut pager = command.stdin(Stdio::piped()).spawn().doing("start git's pager")?;
    // The person may leave it before the end.
    drop(pager.stdin.take().map(|mut input| input.write_all(shown.as_bytes())));
    pager.wait().map(drop).doing("wait for git's pager")
}

/// What a line of a diff is.
#[derive(Clone, Copy)]
pub enum LineKind {
    Header,
    Hunk,
    Removed,
    Added,
    Context,
}

/// Returns each line of a diff with its kind.
pub fn lines(diff: &str) -> impl Iterator<Item = (LineKind, &str)> {
    let mut is_in_header = false;
    diff.lines().map(move |line| {
        is_in_header = line.starts_with("diff ") || is_in_header && !line.starts_with("@@");
        let kind = match line.as_bytes().first() {
            _ if is_in_header => LineKind::Header,
            Some(b'@') => LineKind::Hunk,
            Some(b'-') => LineKind::Removed,
            Some(b'+') => LineKind::Added,
            _ => LineKind::Context,
        };
        (kind, line)
    })
}

fn colored(diff: &str, Colors { meta, frag, old, new }: &Colors) -> String {
    let paint = |(kind, line)| {
        let color = match kind {
            LineKind::Header => meta,
            LineKind::Hunk => frag,
            LineKind::Removed => old,
            LineKind::Added => new,
            LineKind::Context => return format!("{line}\n"),
        };
        format!("{color}{line}{RESET}\n")
    };
    lines(diff).map(paint).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_painted_by_its_place_and_not_by_its_first_character_alone() {
        let [meta, frag, old, new] = ["M", "F", "O", "N"].map(String::from);
        let painted = colored(
            "diff a b\n--- a\n@@ -1 +1 @@\n--- x\n+y\n z\n",
            &Colors { meta, frag, old, new },
        );
        assert_eq!(
            painted.replace(RESET, ""),
            "Mdiff a b\nM--- a\nF@@ -1 +1 @@\nO--- x\nN+y\n z\n"
        );
    }
}
