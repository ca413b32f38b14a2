//! Reads and edits the front matter of roles, plans and tickets.
//!
//! It is split by its keys first. Much of it is no valid YAML as a whole, and the tools that wrote
//! it read it all the same.

use std::ops::Range;

use serde_json::Value;

/// The lines between two `---` at the start of a file.
pub struct FrontMatter<'a> {
    /// Its place in the file, with its fences.
    pub range: Range<usize>,
    /// Its text, without the fences.
    pub yaml: &'a str,
    /// Where `yaml` starts in the file.
    pub offset: usize,
    pub entries: Vec<FrontMatterEntry<'a>>,
}

impl<'a> FrontMatter<'a> {
    /// Finds a file's front matter, after any byte order mark, blank lines and one-line comments.
    pub fn of(text: &'a str) -> Option<Self> {
        let opening = opening_fence(text)?;
        let closing = lines_from(text, opening.end).find(|line| is_fence(&text[line.clone()]))?;
        let yaml = &text[opening.end..closing.start];
        // With a blank line before or after it, `---` is more often a rule, and only a key says
        // otherwise.
        let is_set_apart =
            text[..opening.start].contains('\n') || yaml.lines().next().is_some_and(is_blank);
        let first = yaml.lines().find(|line| !is_blank(line) && !line.starts_with('#'));
        let starts_with_key =
            first.and_then(key_of).is_some_and(|key| key.starts_with(char::is_lowercase));
        (starts_with_key || !is_set_apart).then(|| Self {
            range: opening.start..closing.end,
            yaml,
            offset: opening.end,
            entries: FrontMatterEntry::all_in(yaml),
        })
    }

    /// Finds a key, in any letter case.
    pub fn entry(&self, key: &str) -> Option<&FrontMatterEntry<'a>> {
        self.entries.iter().find(|entry| entry.key.eq_ignore_ascii_case(key))
    }

    /// Returns a key's value as text, unless it is empty or null.
    pub fn text(&self, key: &str) -> Option<String> {
        self.entry(key)
            .map(FrontMatterEntry::text)
            .filter(|value| !["", "null", "~"].contains(&value.as_str()))
    }
}

/// Returns the text after the front matter, or all of it.
pub fn body(text: &str) -> &str {
    FrontMatter::of(text)
        .map_or(text.trim_start_matches('\u{feff}'), |front| &text[front.range.end..])
}

/// Lists the names that a plan or a ticket has under `depends_on`, in brackets, one below the other
/// or with commas.
pub fn depends_on(text: &str) -> Vec<String> {
    let is_it =
        |entry: &&FrontMatterEntry| entry.key.to_lowercase().replace(['_', '-'], "") == "dependson";
    let written = FrontMatter::of(text)
        .and_then(|front| front.entries.iter().find(is_it).map(FrontMatterEntry::written));
    // As YAML, an id such as `010` would be a number.
    let lines = written
        .iter()
        .flat_map(|written| written.lines())
        .filter(|line| !line.trim_start().starts_with('#'));
    let items = lines.flat_map(|line| line.split(" #").next().unwrap_or_default().split(','));
    let names = items.map(|item| {
        item.trim().trim_start_matches("- ").trim_matches([' ', '[', ']', '"', '\'', '`'])
    });
    names
        .filter(|name| !["", "null", "~", "none"].contains(&&*name.to_lowercase()))
        .map(Into::into)
        .collect()
}

/// Returns whether the text opens front matter, and never closes it.
pub fn is_unclosed(text: &str) -> bool {
    opening_fence(text).is_some_and(|opening| !text[opening.end..].contains("---"))
}

/// Sets a key of the front matter to this value, and changes no other line.
pub fn with_front_matter(text: &str, key: &str, value: &str) -> String {
    let newline = ["\r\n", "\n", "\r"].into_iter().find(|end| text.contains(end)).unwrap_or("\n");
    let Some(front) = FrontMatter::of(text) else {
        let body = body(text);
        return format!(
            "{}---{newline}{key}: {value}{newline}---{newline}{body}",
            &text[..text.len() - body.len()]
        );
    };
    let end = front.offset + front.yaml.len();
    let spelling = |line: &Range<usize>| Some(text[line.clone()].split_once(':')?.0.trim_end());
    let (line, key) = lines_from(&text[..end], front.offset)
        .find_map(|line| {
            spelling(&line).filter(|own| own.eq_ignore_ascii_case(key)).map(|own| (line, own))
        })
        .unwrap_or((end..end, key));
    format!("{}{key}: {value}{newline}{}", &text[..line.start], &text[line.end..])
}

fn opening_fence(text: &str) -> Option<Range<usize>> {
    let is_comment = |line: &str| line.starts_with("<!--") && line.trim_end().ends_with("-->");
    lines_from(text, text.len() - text.trim_start_matches('\u{feff}').len())
        .find(|line| !is_blank(&text[line.clone()]) && !is_comment(&text[line.clone()]))
        .filter(|line| is_fence(&text[line.clone()]))
}

fn lines_from(text: &str, start: usize) -> impl Iterator<Item = Range<usize>> {
    text[start..].split_inclusive(if text.contains('\n') { '\n' } else { '\r' }).scan(
        start,
        |end, line| {
            *end += line.len();
            Some(*end - line.len()..*end)
        },
    )
}

fn is_fence(line: &str) -> bool {
    line.trim_end() == "---"
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

/// A key with the lines that belong to it. What comes before the first has an empty key.
pub struct FrontMatterEntry<'a> {
    pub key: &'a str,
    pub lines: Vec<&'a str>,
    /// Its place in the YAML.
    pub range: Range<usize>,
}

impl<'a> FrontMatterEntry<'a> {
    fn all_in(yaml: &'a str) -> Vec<Self> {
        let mut entries = Vec::new();
        let mut entry = Self { key: "", lines: Vec::new(), range: 0..0 };
        let mut is_in_example = false;
        for range in lines_from(yaml, 0) {
            let line = yaml[range.clone()].trim_end_matches(['\r', '\n']);
            // A description's examples hold lines such as `user: ...`, which are seldom indented.
            let is_dialogue = |key: &&str| {
                is_in_example && ["user", "assistant", "context"].contains(&&*key.to_lowercase())
            };
            if let Some(key) = key_of(line).filter(|key| !is_dialogue(key)) {
                entries.push(std::mem::replace(
                    &mut entry,
                    Self { key, lines: Vec::new(), range: range.clone() },
                ));
            }
            is_in_example =
                entry.key == "description" && (is_in_example || line.contains("<example"));
            entry.lines.push(line);
            entry.range.end = range.end;
        }
        entries.push(entry);
        entries
    }

    /// Returns its value as YAML, or else as the text that is written.
    pub fn value(&self) -> Value {
        let parsed = serde_saphyr::from_str::<Value>(&self.lines.join("\n")).ok();
        let alone = parsed.as_ref().and_then(Value::as_object).filter(|keys| keys.len() == 1);
        alone.and_then(|keys| keys.get(self.key)).cloned().unwrap_or_else(|| self.written().into())
    }

    /// Returns its value as text.
    pub fn text(&self) -> String {
        // A parser's start costs more than all the rest of reading a board of tickets.
        let is_plain =
            |text: &str| text.chars().all(|c| c.is_alphanumeric() || " -_/.".contains(c));
        let written = self.written();
        let unquoted =
            written.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(&written);
        if is_plain(unquoted) {
            return unquoted.trim().into();
        }
        self.value().as_str().map_or_else(|| self.written(), |text| text.trim().into())
    }

    fn written(&self) -> String {
        self.lines
            .join("\n")
            .split_once(':')
            .map(|(_, rest)| rest.trim().into())
            .unwrap_or_default()
    }
}

fn key_of(line: &str) -> Option<&str> {
    let (key, rest) = line.split_once(':')?;
    let key = key.trim_end().trim_matches(['"', '\'']);
    let is_word = key.starts_with(char::is_alphabetic)
        && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    (is_word && rest.chars().next().is_none_or(char::is_whitespace)).then_some(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_found_as_editors_and_other_tools_save_it() {
        let saved = [
            "---\ntitle: A\n---\nText",
            "\u{feff}--- \r\nTitle: \"A\"\r\nbroken: [\r\n---\r\nText",
            "---\rtitle: A\r---\rText",
            "\n<!-- 1f3a -->\n---\n\n# Why\ntitle: A\n---\nText",
        ];
        for text in saved {
            assert_eq!(FrontMatter::of(text).unwrap().text("title").unwrap(), "A", "{text}");
            assert_eq!(body(text), "Text");
        }
    }

    #[test]
    fn prerequisites_are_read_however_the_list_is_written() {
        let lists = [
            "depends_on: [T-001, \"my plan.md\"]",
            "Depends-On: T-001, my plan.md # first",
            "dependsOn:\r\n  - 'T-001'\r\n  # old\r\n  - my plan.md\r\nowner: me",
            "depends_on:\n- T-001\n- my plan.md",
        ];
        for list in lists {
            assert_eq!(
                depends_on(&format!("\u{feff}---\n{list}\n---\n")),
                ["T-001", "my plan.md"],
                "{list}"
            );
        }
        for text in ["---\ndepends_on: []\n---\n", "---\ndepends_on: None\n---\n", "depends_on: a"]
        {
            assert!(depends_on(text).is_empty(), "{text}");
        }
    }

    #[test]
    fn a_rule_opens_none() {
        for text in [
            "---\n\n# Plan\n\nGoal: speed\n\n---\n",
            "Text\n---\ntitle: A\n---\n",
            "---\ntitle: A\n",
        ] {
            assert_eq!(body(text), text);
        }
    }

    #[test]
    fn setting_a_key_changes_one_line() {
        let text = "---\r\nStatus: todo\r\nx: 1\r\n---\r\nstatus: prose\r\n";
        assert_eq!(with_front_matter(text, "status", "done"), text.replace("todo", "done"));
        assert_eq!(with_front_matter(text, "y", "2"), text.replace("x: 1", "x: 1\r\ny: 2"));
        assert_eq!(with_front_matter("\u{feff}Text", "y", "2"), "\u{feff}---\ny: 2\n---\nText");
    }
}
