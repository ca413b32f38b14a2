//! What an agent file says of tools. All that a worker can be held to on every CLI is whether it
//! writes.

use serde_json::{Map, Value};

/// The tools that edit files, in lower case, as Claude Code and OpenCode name them.
const EDITORS: [&str; 6] = ["write", "edit", "multiedit", "notebookedit", "patch", "apply_patch"];
const SHELLS: [&str; 2] = ["bash", "powershell"];
/// The tools that a read-only worker has on every CLI.
const READERS: [&str; 5] = ["read", "grep", "glob", "ls", "list"];
const EVERY_TOOL: [&str; 3] = ["*", "all", "all tools"];

/// The tools that a file gives and withholds.
#[derive(Default)]
pub struct Tools {
    /// The only tools that it gives, or `None` for all that are not withheld.
    only: Option<Vec<String>>,
    withheld: Vec<String>,
    /// Those that need asking, or are given for some arguments only.
    conditional: Vec<String>,
    /// Claude Code's `permissionMode`.
    mode: Option<String>,
}

impl Tools {
    /// Reads the tools from an agent file's keys.
    pub fn of(keys: &Map<String, Value>) -> Self {
        let mut tools = Self {
            only: keys
                .get("tools")
                .and_then(names)
                .filter(|names| !names.iter().any(|name| is_one_of(name, &EVERY_TOOL))),
            withheld: keys.get("disallowedTools").and_then(names).unwrap_or_default(),
            mode: keys.get("permissionMode").and_then(Value::as_str).map(String::from),
            conditional: Vec::new(),
        };
        for key in ["tools", "permission"] {
            match keys.get(key) {
                Some(Value::Object(switches)) => {
                    switches.iter().for_each(|(name, switch)| tools.switch(name, switch))
                }
                Some(for_all) if key == "permission" => tools.switch("*", for_all),
                _ => {}
            }
        }
        tools
    }

    /// Applies one line of OpenCode's `tools` or `permission`. A later one beats an earlier one.
    fn switch(&mut self, name: &str, switch: &Value) {
        let denies = |switch: &Value| *switch == false || *switch == "deny";
        let is_off = switch.as_object().map_or_else(
            || denies(switch),
            |by_pattern| by_pattern.contains_key("*") && by_pattern.values().all(denies),
        );
        if !is_off && *switch != true && *switch != "allow" {
            self.conditional.push(name.into());
        }
        match (name, is_off) {
            ("*", _) => self.only = is_off.then(Vec::new),
            // In OpenCode this one stands for every tool that changes a file.
            ("edit" | "write", true) => self.withheld.extend(["edit", "write"].map(String::from)),
            (_, true) => self.withheld.push(name.into()),
            (_, false) => self.only.iter_mut().for_each(|only| only.push(name.into())),
        }
    }

    /// Returns whether any tool that writes is given.
    pub fn can_write(&self) -> bool {
        let is_given =
            |tool: &str| !self.withheld.iter().any(|withheld| withheld.eq_ignore_ascii_case(tool));
        let has_writer = match &self.only {
            Some(only) => only.iter().any(|tool| writes(tool) && is_given(tool)),
            None => ["write", "edit", "bash"].into_iter().any(is_given),
        };
        has_writer && self.mode.as_deref() != Some("plan")
    }

    /// Describes what the file asks for that no worker can be held to.
    pub fn not_enforced(&self, is_read_only: bool) -> Vec<String> {
        let given = self.only.iter().flatten();
        let is_open = |tool: &&String| !(is_read_only && writes(tool));
        let mut withheld: Vec<_> = self.withheld.iter().filter(is_open).collect();
        withheld.sort();
        withheld.dedup();
        let beyond_reading =
            given.clone().filter(|tool| is_read_only && !is_one_of(tool, &READERS));
        let mode = self
            .mode
            .iter()
            .filter(|mode| !(is_read_only && *mode == "plan") && *mode != "bypassPermissions");
        [
            listed("having only", given.filter(|_| !is_read_only)),
            listed("having, though read-only,", beyond_reading),
            listed("doing without", withheld),
            listed("the conditions on", self.conditional.iter().filter(is_open)),
            listed("the permission mode", mode),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

fn listed<'a>(what: &str, names: impl IntoIterator<Item = &'a String>) -> Option<String> {
    let names: Vec<_> = names.into_iter().map(String::as_str).collect();
    (!names.is_empty()).then(|| format!("{what} {}", names.join(", ")))
}

/// Reads names from a list, or from text with commas or spaces between them.
fn names(value: &Value) -> Option<Vec<String>> {
    match value {
        Value::Array(names) => {
            Some(names.iter().filter_map(Value::as_str).map(String::from).collect())
        }
        Value::String(text) if is_one_of(text, &EVERY_TOOL) => None,
        Value::String(text) if !text.trim().is_empty() => {
            let mut depth = 0;
            let parts_names = |c: char| {
                depth += i32::from(c == '(') - i32::from(c == ')');
                depth == 0 && (c.is_whitespace() || ",[]\"'".contains(c))
            };
            Some(
                text.split(parts_names).filter(|name| !name.is_empty()).map(String::from).collect(),
            )
        }
        _ => None,
    }
}

fn writes(tool: &str) -> bool {
    is_one_of(tool, &EDITORS) || is_one_of(tool, &SHELLS)
}

/// Returns whether a tool has one of these names. `Bash(git diff:*)` counts as `Bash`.
fn is_one_of(tool: &str, names: &[&str]) -> bool {
    names.contains(&&*tool.split('(').next().unwrap_or_default().trim().to_lowercase())
}
