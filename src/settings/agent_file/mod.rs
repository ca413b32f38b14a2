//! Reads the agent files of Claude Code and OpenCode as roles.
//!
//! Their keys are taken out of the front matter, and turned into ours where we have one that means
//! the same.

#[cfg(test)]
mod tests;
mod tools;

use serde_json::{Map, Value};

use self::tools::Tools;
use super::front_matter::FrontMatterEntry;
use super::options::{OptionPlace, OptionSet, PerHarness, WorkerOptions};
use super::role::RoleFrontMatter;
use crate::adapters::Harness;
use crate::model::options::Access;

/// The keys that only say how the other CLI lists the agent.
const FOR_DISPLAY: [&str; 4] = ["name", "color", "mode", "hidden"];
/// The keys that say what the agent may do. We enforce a part of that.
const FOR_ACCESS: [&str; 5] =
    ["tools", "disallowedTools", "permission", "permissionMode", "isolation"];
const WITHOUT_COUNTERPART: [&str; 13] = [
    "temperature",
    "top_p",
    "reasoningEffort",
    "textVerbosity",
    "steps",
    "maxSteps",
    "maxTurns",
    "skills",
    "hooks",
    "mcpServers",
    "memory",
    "background",
    "disable",
];

/// What a front matter holds that is not written in our terms.
#[derive(Default)]
pub struct AgentFile {
    /// The other CLI's keys. There are none in a role that was written for us.
    keys: Map<String, Value>,
    description: Option<String>,
}

impl AgentFile {
    /// Takes the other CLI's keys out of a front matter. Also returns the YAML that is left, with
    /// each line still at its number.
    pub fn take_from(entries: &[FrontMatterEntry]) -> (Self, String) {
        let is_agent_file = entries.iter().any(|entry| is_theirs(entry.key));
        let mut taken = Self::default();
        let mut left = String::new();
        for entry in entries {
            if is_agent_file && entry.key == "description" {
                taken.description = Some(entry.text());
            } else if is_agent_file
                && (is_theirs(entry.key) || !entry.key.is_empty() && !resembles_ours(entry.key))
            {
                taken.keys.insert(entry.key.into(), entry.value());
            } else {
                left.extend(entry.lines.iter().flat_map(|line| [line, "\n"]));
                continue;
            }
            left += &"\n".repeat(entry.lines.len());
        }
        (taken, left)
    }

    /// Fills in what our own keys left open, and returns what the file asks for that is not
    /// enforced.
    pub fn apply(self, front: &mut RoleFrontMatter, options: &mut WorkerOptions) -> Vec<String> {
        options.model.take_if(|model| *model == PerHarness::Same("inherit".into()));
        if self.keys.is_empty() {
            return Vec::new();
        }
        front.description = self.description.unwrap_or_default();
        if front.harnesses.is_empty()
            && let Some(PerHarness::Same(model)) = &options.model
            && let Some(knows_it) = harness_that_knows(model)
        {
            options.model = Some(PerHarness::Each([(knows_it, model.clone())].into()));
            front.harnesses.push(knows_it);
            front.harnesses.extend(Harness::all().filter(|harness| *harness != knows_it));
        }
        options.worktree |=
            self.keys.get("isolation").is_some_and(|isolation| isolation == "worktree");
        let tools = Tools::of(&self.keys);
        if !tools.can_write() {
            options.access.get_or_insert(Access::ReadOnly);
        }
        let is_unused = |key: &&String| {
            !FOR_DISPLAY.contains(&key.as_str()) && !FOR_ACCESS.contains(&key.as_str())
        };
        let unused = self.keys.keys().filter(is_unused).map(|key| format!("`{key}`"));
        tools
            .not_enforced(options.access == Some(Access::ReadOnly))
            .into_iter()
            .chain(unused)
            .collect()
    }
}

fn is_theirs(key: &str) -> bool {
    FOR_DISPLAY.contains(&key) || FOR_ACCESS.contains(&key) || WITHOUT_COUNTERPART.contains(&key)
}

/// Returns whether a key looks like a misspelling of one that we act on. Any other unknown key is
/// let through, since collections add their own, such as `category`.
fn resembles_ours(key: &str) -> bool {
    let key = key.to_lowercase();
    let options =
        WorkerOptions::DECLARED.iter().filter_map(|option| option.name_in(OptionPlace::Role));
    options.chain(RoleFrontMatter::KEYS).chain(FOR_ACCESS).any(|ours| {
        let slips = if ours.len() > 6 { 2 } else { 1 };
        strsim::damerau_levenshtein(&key, &ours.to_lowercase()) <= slips
    })
}

/// Guesses the harness from a model's name. OpenCode writes `PROVIDER/MODEL`, and Claude Code a
/// bare name.
fn harness_that_knows(model: &str) -> Option<Harness> {
    let name = match model {
        _ if model.contains('/') => "opencode",
        _ if model.starts_with("gpt-") => "codex",
        _ => "claude",
    };
    name.parse().ok()
}
