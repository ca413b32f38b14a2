//! Finds the set-up and the checks of a project that has a `package.json`.

use serde_json::Value;

use super::detect::{DetectedCommands, ProjectFolder};

/// The package managers with their lock files. npm's comes last, since it is the one most often
/// left by mistake.
const LOCKS: [(&str, &str); 6] = [
    ("pnpm", "pnpm-lock.yaml"),
    ("yarn", "yarn.lock"),
    ("bun", "bun.lock"),
    ("bun", "bun.lockb"),
    ("npm", "package-lock.json"),
    ("npm", "npm-shrinkwrap.json"),
];

/// The usual names of each kind of check, the likeliest first.
const SCRIPTS: [&[&str]; 3] =
    [&["typecheck", "type-check"], &["lint"], &["test", "test:ci", "test:run", "test:unit"]];

/// The arguments with which a script never ends, or rewrites the sources.
const UNFIT: [&str; 4] = ["--watch", "--watchAll", "--fix", "--write"];

/// Returns the commands for a folder, if it has a `package.json`.
pub fn find(folder: &ProjectFolder<'_>) -> Option<DetectedCommands> {
    let package: Value = serde_json::from_str(&folder.text("package.json")).ok()?;
    let (named, version) =
        package["packageManager"].as_str().and_then(|pin| pin.split_once('@')).unwrap_or_default();
    let known = LOCKS.iter().find(|(manager, _)| *manager == named);
    let (manager, _) =
        known.or(LOCKS.iter().find(|(_, lock)| folder.has(lock))).copied().unwrap_or(("npm", ""));
    let is_locked = LOCKS.iter().any(|(own, lock)| *own == manager && folder.has(lock));
    let is_yarn_1 = !folder.has(".yarnrc.yml") && (version.is_empty() || version.starts_with("1."));
    let install = match (manager, is_locked) {
        ("npm", true) => "npm ci".into(),
        ("npm", false) => "npm install --no-package-lock".into(),
        ("yarn", true) if !is_yarn_1 => "yarn install --immutable".into(),
        (_, true) => format!("{manager} install --frozen-lockfile"),
        (_, false) => format!("{manager} install"),
    };

    let script = |name: &str| package["scripts"][name].as_str();
    let is_fit = |name: &&&str| {
        let has_unfit = |text: &str| text.split_whitespace().any(|word| UNFIT.contains(&word));
        script(name).is_some_and(|text| !text.contains("no test specified") && !has_unfit(text))
    };
    let mut names = Vec::from_iter(SCRIPTS.iter().filter_map(|names| names.iter().find(is_fit)));
    if !names.iter().any(|name| name.starts_with("test")) {
        names.extend(["build"].iter().find(is_fit));
    }
    let command = |name: &&str| {
        let run = if *name == "test" && manager != "bun" {
            format!("{manager} test")
        } else {
            format!("{manager} run {name}")
        };
        // These watch for changes unless they are told not to, even with no terminal.
        let once = [("react-scripts test", "--watchAll=false"), ("ng test", "--watch=false")];
        match once
            .iter()
            .find(|(runner, _)| script(name).is_some_and(|text| text.starts_with(runner)))
        {
            Some((_, flag)) if manager == "npm" => format!("{run} -- {flag}"),
            Some((_, flag)) => format!("{run} {flag}"),
            None => run,
        }
    };
    let has_packages =
        ["dependencies", "devDependencies", "workspaces"].iter().any(|key| !package[key].is_null());
    let setup = Vec::from_iter((has_packages || is_locked).then_some(install));
    Some(DetectedCommands { setup, checks: names.into_iter().map(command).collect() })
}
