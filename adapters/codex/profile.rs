//! The permission profile of a sandboxed worker: the user's own policy, narrowed to the worker's
//! access.

use std::path::Path;

use serde_json::{Map, Value, json};

use crate::adapters::LenientJson;
use crate::model::options::Access;

/// The name of our profile.
pub const NAME: &str = "multi-harness";
const WORKSPACE_ROOTS: &str = ":workspace_roots";

/// The sandbox settings that Codex would use without us.
pub struct CodexPolicy {
    /// The user's own profile, with all that it inherits. Its `extends`, if any, is one that the
    /// config does not define.
    profile: Value,
}

impl CodexPolicy {
    /// Reads the layers of a config, which come strongest first.
    pub fn of_layers<'a>(layers: impl DoubleEndedIterator<Item = &'a Value>) -> Self {
        let mut config = json!({});
        for layer in layers.rev() {
            let keys = ["default_permissions", "permissions", "sandbox_workspace_write"];
            for key in keys.into_iter().filter(|key| layer[key] != NAME) {
                merge(&mut config[key], &layer[key]);
            }
        }
        let profile = match config["default_permissions"].as_str() {
            Some(name) => with_inherited(name, &config["permissions"]),
            None => of_workspace_write(&config["sandbox_workspace_write"]),
        };
        Self { profile }
    }

    /// Returns whether the policy keeps anything from being read.
    pub fn denies_reading(&self) -> bool {
        let mut filesystem = self.profile["filesystem"].clone();
        let mut has_denial = false;
        for_each_rule(&mut filesystem, &mut |rule| {
            has_denial |= *rule == "deny" || *rule == "none"
        });
        has_denial
    }

    /// Returns whether the policy builds on a profile whose rules Codex does not show, such as an
    /// administrator's.
    pub fn is_opaque(&self) -> bool {
        self.profile["extends"].as_str().is_some_and(|base| !base.starts_with(':'))
    }

    /// Returns the profile for less than full access, in which `outbox` can be written too.
    pub fn narrowed_to(&self, access: Access, outbox: &Path) -> Value {
        let mut profile = self.profile.clone();
        // A profile that extends none allows only what it lists.
        let extends_another = profile["extends"].is_string();
        if profile["extends"].text().starts_with(':') {
            profile["extends"] =
                if access == Access::ReadOnly { ":read-only" } else { ":workspace" }.into();
        }
        if access == Access::ReadOnly {
            profile.as_object_mut().map(|profile| profile.remove("network"));
            for_each_rule(&mut profile["filesystem"], &mut |rule| {
                if *rule == "write" {
                    *rule = "read".into();
                }
            });
        } else if !extends_another {
            merge(&mut profile["filesystem"], &json!({WORKSPACE_ROOTS: {".": "write"}}));
        }
        merge(&mut profile["filesystem"], &json!({outbox.to_string_lossy(): "write"}));
        profile
    }
}

fn with_inherited(name: &str, profiles: &Value) -> Value {
    let parent = |name: &&str| profiles[*name]["extends"].as_str();
    // Codex refuses a cycle, but our first guess is made before it starts.
    let longest = profiles.as_object().map_or(0, Map::len) + 1;
    let lineage: Vec<&str> = std::iter::successors(Some(name), parent).take(longest).collect();
    let mut profile = json!({});
    for name in lineage.iter().rev() {
        merge(&mut profile, &profiles[*name]);
    }
    profile.as_object_mut().map(|profile| profile.remove("extends"));
    // One that is not defined here is built in, or the administrator's.
    merge(
        &mut profile,
        &json!({"extends": lineage.last().filter(|root| profiles[**root].is_null())}),
    );
    profile
}

/// Puts `[sandbox_workspace_write]` into the form of a profile.
fn of_workspace_write(table: &Value) -> Value {
    let mut profile = json!({"extends": ":workspace", "filesystem": {}});
    for root in table["writable_roots"].items() {
        profile["filesystem"][root.text()] = "write".into();
    }
    for (key, place) in [("exclude_slash_tmp", ":slash_tmp"), ("exclude_tmpdir_env_var", ":tmpdir")]
    {
        if table[key] == true {
            profile["filesystem"][place] = "read".into();
        }
    }
    if table["network_access"] == true {
        profile["network"] = json!({"enabled": true});
    }
    profile
}

/// Lays `stronger` over `value`, as Codex does with layers and profiles. TOML has no null, so none
/// is copied.
fn merge(value: &mut Value, stronger: &Value) {
    match stronger {
        Value::Null => {}
        Value::Object(entries) => {
            if !value.is_object() {
                *value = json!({});
            }
            for (key, entry) in entries.iter().filter(|(_, entry)| !entry.is_null()) {
                merge(&mut value[key], entry);
            }
        }
        _ => *value = stronger.clone(),
    }
}

fn for_each_rule(rules: &mut Value, each: &mut impl FnMut(&mut Value)) {
    match rules {
        Value::Object(rules) => rules.values_mut().for_each(|rule| for_each_rule(rule, each)),
        rule => each(rule),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn narrowed(layers: &[&str], access: Access) -> Value {
        let layers: Vec<Value> =
            layers.iter().map(|layer| toml::from_str(layer).unwrap()).collect();
        CodexPolicy::of_layers(layers.iter()).narrowed_to(access, "/out".as_ref())
    }

    #[test]
    fn denials_of_every_layer_and_ancestor_hold_and_read_only_writes_nowhere() {
        let layers = [
            "default_permissions = 'multi-harness'",
            "permissions.mine.filesystem = {':workspace_roots' = {'*.env' = 'deny', docs = \
             'write'}}",
            "default_permissions = 'mine'
            permissions.mine = {extends = 'base', network = {enabled = true}}
            permissions.base = {extends = ':workspace', filesystem = {'/keys' = 'deny'}}",
        ];
        let filesystem = |docs| {
            json!({
                "/keys": "deny", "/out": "write",
                ":workspace_roots": {"*.env": "deny", "docs": docs},
            })
        };
        assert_eq!(
            narrowed(&layers, Access::ReadOnly),
            json!({"extends": ":read-only", "filesystem": filesystem("read")})
        );
        assert_eq!(
            narrowed(&layers, Access::Workspace),
            json!({
                "extends": ":workspace", "filesystem": filesystem("write"),
                "network": {"enabled": true},
            })
        );
    }

    #[test]
    fn a_profile_that_lists_what_may_be_read_gains_no_more() {
        let layers =
            ["default_permissions = 'mine'\npermissions.mine.filesystem = {':minimal' = 'read'}"];
        assert_eq!(
            narrowed(&layers, Access::ReadOnly),
            json!({"filesystem": {":minimal": "read", "/out": "write"}})
        );
    }

    #[test]
    fn the_older_table_is_kept_too() {
        let layers = ["sandbox_workspace_write = {network_access = true, writable_roots = \
                       ['/c'], exclude_slash_tmp = true}"];
        let filesystem = json!({"/c": "write", ":slash_tmp": "read", "/out": "write"});
        assert_eq!(
            narrowed(&layers, Access::Workspace),
            json!({"extends": ":workspace", "filesystem": filesystem, "network": {"enabled": true}})
        );
        assert_eq!(narrowed(&layers, Access::ReadOnly)["filesystem"]["/c"], "read");
    }
}
