//! Splits front matter by its keys. Many agent files are no valid YAML as a whole, and their CLIs read them all the same.

use serde_json::Value;

/// A key with the lines that belong to it. What comes before the first has an empty key.
pub struct Entry<'a> {
    pub key: &'a str,
    pub lines: Vec<&'a str>,
}

impl<'a> Entry<'a> {
    pub fn all_in(lines: &[&'a str]) -> Vec<Self> {
        let mut entries = Vec::new();
        let mut entry = Self { key: "", lines: Vec::new() };
        let mut is_in_example = false;
        for line in lines {
            // A description's examples hold lines such as `user: ...`, which are seldom indented.
            let is_dialogue =
                |key: &&str| is_in_example && ["user", "assistant", "context"].contains(&&*key.to_lowercase());
            if let Some(key) = key_of(line).filter(|key| !is_dialogue(key)) {
                entries.push(std::mem::replace(&mut entry, Self { key, lines: Vec::new() }));
            }
            is_in_example = entry.key == "description" && (is_in_example || line.contains("<example"));
            entry.lines.push(line);
        }
        entries.push(entry);
        entries
    }

    /// As YAML, or else as the text that is written.
    pub fn value(&self) -> Value {
        let parsed = serde_saphyr::from_str::<Value>(&self.lines.join("\n")).ok();
        let alone = parsed.as_ref().and_then(Value::as_object).filter(|keys| keys.len() == 1);
        alone.and_then(|keys| keys.get(self.key)).cloned().unwrap_or_else(|| self.written().into())
    }

    pub fn text(&self) -> String {
        self.value().as_str().map_or_else(|| self.written(), |text| text.trim().into())
    }

    fn written(&self) -> String {
        self.lines.join("\n").split_once(':').map(|(_, rest)| rest.trim().into()).unwrap_or_default()
    }
}

fn key_of(line: &str) -> Option<&str> {
    let (key, rest) = line.split_once(':')?;
    let key = key.trim_end().trim_matches(['"', '\'']);
    let is_word = key.starts_with(char::is_alphabetic) && key.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    (is_word && rest.chars().next().is_none_or(char::is_whitespace)).then_some(key)
}
