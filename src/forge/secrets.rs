//! Lists where a forge's token may be, so that it can be kept from workers and checks.

use std::path::PathBuf;

use crate::platform::env::Env;

const VARIABLES: [&str; 6] = [
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GH_ENTERPRISE_TOKEN",
    "GITHUB_ENTERPRISE_TOKEN",
    "GITEA_TOKEN",
    "FORGEJO_TOKEN",
];
/// A shorter password could be a part of any value.
const SHORTEST_TOKEN: usize = 12;

/// Returns the usual variables, and any other that holds one of their values or the `known` token.
pub fn variables(env: &Env, known: Option<&str>) -> Env {
    let tokens = VARIABLES.iter().filter_map(|name| env.get(name)).chain(known);
    let tokens = Vec::from_iter(tokens.filter(|token| token.len() >= SHORTEST_TOKEN));
    let found = env.iter().filter(|(name, value)| {
        let value = value.to_string_lossy();
        VARIABLES.iter().any(|usual| name.eq_ignore_ascii_case(usual))
            || tokens.iter().any(|own| value.contains(own))
    });
    Vec::from_iter(found.map(|(name, value)| (name.clone(), value.clone()))).into()
}

/// Lists the files in which `gh`, `tea` and git keep tokens. `helpers` are git's credential helpers.
pub fn files(env: &Env, helpers: &[String]) -> Vec<PathBuf> {
    let config = env.dir("XDG_CONFIG_HOME", ".config");
    let of_gh =
        env.get_os("GH_CONFIG_DIR").map_or(config.join("gh"), PathBuf::from).join("hosts.yml");
    let usual = [
        of_gh,
        config.join("tea/config.yml"),
        config.join("git/credentials"),
        env.home().join(".git-credentials"),
    ];
    let in_home = |file: String| {
        let below = ["~/", "$HOME/"].iter().find_map(|home| file.strip_prefix(home));
        below.map_or(PathBuf::from(&file), |below| env.home().join(below))
    };
    usual
        .into_iter()
        .chain(helpers.iter().filter_map(|helper| store_of(helper)).map(in_home))
        .collect()
}

/// Returns the file that a helper such as `store --file ~/tokens` names.
fn store_of(helper: &str) -> Option<String> {
    match &Vec::from_iter(shlex::split(helper)?.iter().map(String::as_str))[..] {
        ["store", "--file", file] => Some((*file).into()),
        ["store", option] => option.strip_prefix("--file=").map(Into::into),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_token_is_found_under_any_name() {
        let all = [
            ("GH_TOKEN", "ghp_0123456789"),
            ("COPY", "x ghp_0123456789"),
            ("MINE", "0123456789ab"),
            ("A", "b"),
        ];
        let env = Vec::from_iter(all.map(|(name, value)| (name.into(), value.into()))).into();
        let found = super::variables(&env, Some("0123456789ab"));
        assert_eq!(
            Vec::from_iter(found.iter().map(|(name, _)| name)),
            ["COPY", "GH_TOKEN", "MINE"]
        );
    }
}
