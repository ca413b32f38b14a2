//! Makes a worker's words fit to publish under the user's name.

use std::path::PathBuf;

use crate::text;

/// It has no width, and a forge reads no name past it.
const WORD_JOINER: char = '\u{2060}';

/// Keeps text from mentioning anyone, and from closing an issue. It reads the same, but for
/// `Fixes issue #1`.
pub fn inert(text: &str) -> String {
    let mut safe = String::new();
    let mut rest = text;
    while let Some(first) = rest.chars().next() {
        let length = rest
            .find(|c: char| !c.is_ascii_alphabetic())
            .unwrap_or(rest.len())
            .max(first.len_utf8());
        let (word, after) = rest.split_at(length);
        let is_in_a_word = safe.ends_with(|c: char| c.is_ascii_alphanumeric());
        safe += word;
        if word == "@" && !is_in_a_word && !after.starts_with([' ', WORD_JOINER]) {
            safe.push(WORD_JOINER);
        } else if is_keyword(word) && starts_with_a_reference(after) {
            safe += if after.starts_with([' ', ':', '*', '_']) { " issue" } else { " issue " };
        }
        rest = after;
    }
    safe
}

fn is_keyword(word: &str) -> bool {
    let all =
        "close closes closed fix fixes fixed resolve resolves resolved reopen reopens reopened";
    all.split(' ').any(|keyword| keyword.eq_ignore_ascii_case(word))
}

fn starts_with_a_reference(text: &str) -> bool {
    let text = text.trim_start_matches(|c: char| !c.is_alphanumeric() && c != '#' && c != '!');
    let word = text::head(text, 300).split_whitespace().next().unwrap_or_default().to_lowercase();
    let is_numbered = |sign: &&str| {
        word.split(*sign).skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
    };
    ["#", "!", "gh-", "/issues/", "/pull/", "/pulls/"].iter().any(is_numbered)
}

/// Returns text as one line of Markdown that is [`inert`]. No line of it can start a heading or a
/// bot's command, and it has no HTML, which could hide words or spell a mention.
pub fn prose(text: &str, bytes: usize) -> String {
    let line = inert(&text::line(text, bytes));
    // With an odd number, which of them are code depends on the text around this.
    let is_balanced = line.matches('`').count().is_multiple_of(2)
        && !line.contains("``")
        && !line.contains("\\`");
    let escape =
        |(at, part): (usize, &str)| match is_balanced && at % 2 == 1 && !part.contains("<!--") {
            true => part.into(),
            false => part.replace('&', "&amp;").replace('<', "&lt;"),
        };
    Vec::from_iter(line.split('`').enumerate().map(escape)).join("`")
}

/// Returns text as a span of code, in which a forge reads nothing.
pub fn code(text: &str) -> String {
    let line = text::line(text, 2000).replace("<!--", "<! --");
    let fence = "`".repeat(line.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    let pad = if fence.len() > 1 { " " } else { "" };
    format!("{fence}{pad}{line}{pad}{fence}")
}

/// The folders of this machine that are not to be named.
pub struct LocalPaths {
    /// A path in one of these is given from its root.
    pub checkouts: Vec<PathBuf>,
    /// Of a path in one of these, only the last name stays.
    pub private: Vec<PathBuf>,
}

impl LocalPaths {
    pub fn remove_from(&self, text: &str) -> String {
        let ends_a_path = |c: char| c.is_whitespace() || "`'\"()[]<>,;".contains(c);
        let is_in_a_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
        let roots = self
            .checkouts
            .iter()
            .map(|root| (root, true))
            .chain(self.private.iter().map(|root| (root, false)));
        let mut text = text.to_owned();
        for (root, is_checkout) in
            roots.filter(|(root, _)| root.file_name().is_some() || root.ends_with("~"))
        {
            let root = root.display().to_string();
            let (mut safe, mut rest) = (String::new(), text.as_str());
            while let Some((before, after)) = rest.split_once(&root) {
                let (below, next) = after.split_at(after.find(ends_a_path).unwrap_or(after.len()));
                let within = below.strip_prefix(['/', '\\']);
                let is_root = within.is_none()
                    && below.trim_end_matches(['.', ':']).is_empty()
                    && root != "~";
                safe += before;
                safe += &match within {
                    _ if safe.ends_with(is_in_a_name) => format!("{root}{below}"),
                    Some(within) if is_checkout => within.into(),
                    Some(within) => {
                        format!("…/{}", within.rsplit(['/', '\\']).next().unwrap_or_default())
                    }
                    None if is_root => format!("{}{below}", if is_checkout { "." } else { "…" }),
                    None => format!("{root}{below}"),
                };
                rest = next;
            }
            text = safe + rest;
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_way_of_writing_it_closes_an_issue() {
        for (said, published) in [
            ("Fixes #12.", "Fixes issue #12."),
            ("closes: o/r#1, RESOLVED GH-2", "closes issue: o/r#1, RESOLVED issue GH-2"),
            ("**fix** [#3] fix#4", "**fix issue** [#3] fix issue #4"),
            (
                "Closed\nhttps://example.com/o/r/issues/5",
                "Closed issue \nhttps://example.com/o/r/issues/5",
            ),
            ("A fix for #6, prefix #7, fixed it", "A fix for #6, prefix #7, fixed it"),
        ] {
            assert_eq!(inert(said), published);
            assert_eq!(inert(published), published);
        }
    }

    #[test]
    fn nobody_is_mentioned_and_no_markup_gets_out_of_its_line() {
        let said = "cc @ann (@org/team) a@b.c &#64;bob\n/merge <!-- `Vec<u8>`";
        let published =
            "cc @\u{2060}ann (@\u{2060}org/team) a@b.c &amp;#64;bob /merge &lt;!-- `Vec<u8>`";
        assert_eq!(prose(said, 100), published);
        assert_eq!(prose("` &#64;bob", 100), "` &amp;#64;bob");
        assert_eq!(code("echo `id` @ann"), "`` echo `id` @ann ``");
    }

    #[test]
    fn a_path_of_this_machine_keeps_only_what_the_repository_has() {
        let paths = LocalPaths {
            checkouts: vec!["/home/me/my work".into()],
            private: vec!["/home".into(), "/tmp".into(), "~".into(), "/".into()],
        };
        let said = "In /home/me/my work: `/home/me/my work/src/a.rs`, /tmp/x/out.log and \
                    ~/.ssh/id. ~5 in src/tmp/a /homepage";
        assert_eq!(
            paths.remove_from(said),
            "In .: `src/a.rs`, …/out.log and …/id. ~5 in src/tmp/a /homepage"
        );
    }
}
