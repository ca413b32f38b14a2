//! Finds a repository's set-up and checks in its committed files, which are all that a clean
//! checkout has.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{node, python};
use crate::error::Result;
use crate::git::{Git, slashed};
use crate::platform::IS_WINDOWS;
use crate::settings::file;
use crate::settings::plans::Commands;

/// Folders whose manifests are not those of the repository's own code.
const NOT_PRODUCTS: [&str; 8] =
    ["doc", "docs", "example", "examples", "node_modules", "samples", "third_party", "vendor"];

/// A folder that may hold a project.
pub struct ProjectFolder<'a> {
    /// Every file in it or below it, from the folder and with slashes.
    pub paths: BTreeSet<&'a str>,
    /// Reads one of those.
    pub read: &'a dyn Fn(&str) -> Option<String>,
}

impl ProjectFolder<'_> {
    /// Returns whether the folder has this file.
    pub fn has(&self, path: &str) -> bool {
        self.paths.contains(path)
    }

    /// Returns a file's text, which is empty if there is none.
    pub fn text(&self, path: &str) -> String {
        self.has(path)
            .then(|| (self.read)(path))
            .flatten()
            .map(|text| file::plain(&text))
            .unwrap_or_default()
    }

    /// Returns how to call a tool: by the project's own wrapper, if it has one.
    fn tool(&self, name: &str, wrapper: &str) -> String {
        if self.has(wrapper) { format!("./{wrapper}") } else { name.into() }
    }
}

/// The commands for one folder.
#[derive(Default)]
pub struct DetectedCommands {
    pub setup: Vec<String>,
    pub checks: Vec<String>,
}

/// Returns the commands for the HEAD of a checkout.
pub fn commands_in(git: &Git) -> Result<Commands> {
    let blobs = git.blobs("HEAD", &[PathBuf::from(".")])?;
    let paths = Vec::from_iter(blobs.keys().map(|path| slashed(path)));
    let read = |path: &str| git.text_of(blobs.get(Path::new(path))?, path.as_ref()).ok();
    Ok(commands(&ProjectFolder { paths: paths.iter().map(String::as_str).collect(), read: &read }))
}

/// Returns the commands of the project at the root. If that has no check, those of the projects one
/// level down are added.
pub fn commands(root: &ProjectFolder<'_>) -> Commands {
    let DetectedCommands { mut setup, mut checks } = in_folder(root);
    let folders =
        BTreeSet::from_iter(root.paths.iter().filter_map(|path| Some(path.split_once('/')?.0)));
    // Such a name needs no quotes in any shell.
    let is_plain = |name: &str| {
        name.starts_with(char::is_alphanumeric)
            && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
    };
    let looks_deeper = checks.is_empty();
    for name in folders
        .into_iter()
        .filter(|name| looks_deeper && is_plain(name) && !NOT_PRODUCTS.contains(name))
    {
        let prefix = format!("{name}/");
        let paths = root
            .paths
            .range(prefix.as_str()..)
            .map_while(|path| path.strip_prefix(&prefix))
            .collect();
        let found = in_folder(&ProjectFolder {
            paths,
            read: &|path| (root.read)(&format!("{prefix}{path}")),
        });
        if !found.checks.is_empty() && !found.setup.is_empty() {
            setup.push(format!("cd {name} && {} && cd ..", found.setup.join(" && ")));
        }
        checks.extend(found.checks.iter().map(|check| format!("cd {name} && {check}")));
    }
    let setup = setup.join(" && ");
    Commands {
        setup: Some(setup.trim_end_matches(" && cd ..").to_owned())
            .filter(|setup| !setup.is_empty()),
        checks: Some(checks).filter(|checks| !checks.is_empty()),
        ..Commands::default()
    }
}

fn in_folder(folder: &ProjectFolder<'_>) -> DetectedCommands {
    let mut all = DetectedCommands::default();
    for found in [node::find(folder), python::find(folder)].into_iter().flatten() {
        all.setup.extend(found.setup);
        all.checks.extend(found.checks);
    }
    // These fetch what they need as they build.
    all.checks.extend(
        [cargo(folder), go(folder), maven(folder).or_else(|| gradle(folder))].into_iter().flatten(),
    );
    if all.checks.is_empty() {
        all.checks.extend(make(folder));
    }
    all
}

fn cargo(folder: &ProjectFolder<'_>) -> Option<String> {
    let manifest: toml::Table =
        folder.has("Cargo.toml").then(|| folder.text("Cargo.toml"))?.parse().ok()?;
    let tests_some_only = manifest
        .get("workspace")
        .is_some_and(|workspace| workspace.get("default-members").is_none())
        && manifest.contains_key("package");
    Some(if tests_some_only { "cargo test --workspace" } else { "cargo test" }.into())
}

fn go(folder: &ProjectFolder<'_>) -> Option<String> {
    folder.has("go.mod").then(|| "go test ./...".into())
}

fn maven(folder: &ProjectFolder<'_>) -> Option<String> {
    let wrapper = if IS_WINDOWS { "mvnw.cmd" } else { "mvnw" };
    folder.has("pom.xml").then(|| format!("{} -B test", folder.tool("mvn", wrapper)))
}

fn gradle(folder: &ProjectFolder<'_>) -> Option<String> {
    let scripts = ["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"];
    let tool = folder.tool("gradle", if IS_WINDOWS { "gradlew.bat" } else { "gradlew" });
    // A daemon would be ended after each check anyway.
    scripts.iter().any(|script| folder.has(script)).then(|| format!("{tool} --no-daemon test"))
}

fn make(folder: &ProjectFolder<'_>) -> Option<String> {
    let text = folder
        .text(["GNUmakefile", "makefile", "Makefile"].into_iter().find(|name| folder.has(name))?);
    let rules = text
        .lines()
        .filter(|line| !line.starts_with(['\t', '#']))
        .filter_map(|line| line.split_once(':'));
    let rules = rules.filter(|(targets, rest)| {
        !targets.contains('=') && !rest.trim_start_matches(':').starts_with('=')
    });
    let targets = BTreeSet::from_iter(rules.flat_map(|(targets, _)| targets.split_whitespace()));
    ["test", "check", "tests"]
        .into_iter()
        .find(|target| targets.contains(target))
        .map(|target| format!("make {target}"))
}
