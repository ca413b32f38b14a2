//! Reads the files that give names to commands: `package.json`, a Makefile and a justfile.

use std::collections::{BTreeMap, BTreeSet};

use super::split_path;

/// The file that holds a package's scripts.
pub const PACKAGE_JSON: &str = "package.json";
/// The names of a Makefile.
pub const MAKEFILES: [&str; 3] = ["Makefile", "makefile", "GNUmakefile"];
/// The names of a justfile.
pub const JUSTFILES: [&str; 3] = ["justfile", "Justfile", ".justfile"];
/// The programs that run a package's scripts.
pub const PACKAGE_MANAGERS: [&str; 8] =
    ["npm", "pnpm", "yarn", "bun", "turbo", "run-s", "run-p", "npm-run-all"];
/// Stands for the first rule, which runs when none is named.
pub const DEFAULT: &str = "";

/// The scripts of a package, or the rules and variables of a Makefile, each with its text.
pub struct Tasks {
    texts: BTreeMap<String, String>,
    is_package: bool,
}

impl Tasks {
    /// Reads the tasks in the file at `path`.
    pub fn read(path: &str, text: &str) -> Self {
        let is_package = split_path(path).1 == PACKAGE_JSON;
        Self { texts: if is_package { scripts(text) } else { rules(text) }, is_package }
    }

    /// Returns a task's commands.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.texts.get(name).map(String::as_str)
    }

    /// Returns these names, and those of all the tasks that they lead to.
    pub fn reached_from<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> BTreeSet<String> {
        let mut reached = BTreeSet::new();
        let mut open: Vec<String> = names.into_iter().map(Into::into).collect();
        while let Some(name) = open.pop() {
            let text = self.text(&name).unwrap_or_default();
            let is_in_name =
                |c: char| c.is_alphanumeric() || "_-./".contains(c) || c == ':' && self.is_package;
            let words =
                Vec::from_iter(text.split(|c| !is_in_name(c)).filter(|word| !word.is_empty()));
            if self.is_package {
                reached.extend([format!("pre{name}"), format!("post{name}")]);
            }
            let calls_others =
                !self.is_package || words.iter().any(|word| PACKAGE_MANAGERS.contains(word));
            if reached.insert(name) && calls_others {
                // As in `run-s test:*`.
                let groups =
                    words.iter().filter(|word| word.ends_with(':') || word.ends_with(":."));
                let groups = Vec::from_iter(groups.map(|word| word.trim_matches(['.', '/'])));
                let is_in_group =
                    |name: &&String| groups.iter().any(|group| name.starts_with(group));
                open.extend(self.texts.keys().filter(is_in_group).cloned());
                open.extend(
                    words.into_iter().filter(|word| self.texts.contains_key(*word)).map(Into::into),
                );
            }
        }
        reached
    }
}

fn scripts(text: &str) -> BTreeMap<String, String> {
    let package: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
    let scripts = package["scripts"].as_object().into_iter().flatten();
    scripts.filter_map(|(name, script)| Some((name.clone(), script.as_str()?.into()))).collect()
}

fn rules(text: &str) -> BTreeMap<String, String> {
    let mut texts: BTreeMap<String, String> = BTreeMap::new();
    let mut current = Vec::new();
    let text = text.replace("\\\n", " ");
    for line in
        text.lines().filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
    {
        let mut added = line.trim_start().trim_start_matches(['@', '-', '+']);
        if !line.starts_with([' ', '\t']) {
            let Some((names, rest)) = line.split_once([':', '=']) else { continue };
            let is_variable = line[names.len()..].trim_start_matches(':').starts_with('=');
            current = names
                .trim_end_matches(['?', '+'])
                .split_whitespace()
                .filter(|name| *name != "export")
                .collect();
            if let Some(first) =
                current.first().filter(|first| !is_variable && !first.starts_with('.'))
            {
                texts.entry(DEFAULT.into()).or_insert(first.to_string());
            }
            added = rest.split('#').next().unwrap_or_default().trim_start_matches([':', '=']);
        }
        for name in &current {
            *texts.entry(name.to_string()).or_default() += &format!("{}\n", added.trim());
        }
    }
    texts
}
