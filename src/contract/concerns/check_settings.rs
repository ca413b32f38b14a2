//! Finds the changes to what decides how checks run: the scripts that they run, and the settings of
//! their tools.
//!
//! A file that holds more than that, such as `package.json`, is compared by that part alone.

use std::collections::{BTreeSet, HashSet};

use super::reach::Reach;
use super::tasks::{self, Tasks};
use super::tokens::{self, Language, after_group, is_string};
use super::{ChangedFile, hash, split_path, test_cases};
use crate::model::{Concern, ConcernKind};
use crate::text;

/// A folder that gains one of these is a new project, which has no checks to weaken.
const MANIFESTS: [&str; 7] = [
    "package.json",
    "pyproject.toml",
    "Cargo.toml",
    "go.mod",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
];

/// The part of a file that holds a tool's settings.
#[derive(Clone, Copy)]
enum SettingsPart {
    Whole,
    /// Dotted keys in JSON or TOML.
    Keys(&'static [&'static str]),
    /// The sections of an INI file whose name starts so.
    Sections(&'static str),
    /// What a function makes of the path and the text.
    Found(fn(&str, &str) -> Vec<String>),
}
use SettingsPart::{Found, Keys, Sections, Whole};

/// Where a tool has its settings. A name that ends in `*` is the start of a file's name.
type SettingsFiles = &'static [(&'static str, SettingsPart)];

const TEST_RUNNERS: &[(&str, SettingsFiles)] = &[
    (
        "pytest",
        &[
            ("conftest.py", Found(conftest)),
            ("pytest.ini", Sections("pytest")),
            (".pytest.ini", Sections("pytest")),
            ("pytest.toml", Whole),
            ("tox.ini", Sections("pytest")),
            ("setup.cfg", Sections("tool:pytest")),
            ("pyproject.toml", Keys(&["tool.pytest", "tool.coverage.report.fail_under"])),
        ],
    ),
    ("Jest", &[("jest.config.*", Whole), ("package.json", Keys(&["jest"]))]),
    (
        "Vitest",
        &[
            ("vitest.config.*", Whole),
            ("vitest.workspace.*", Whole),
            ("vite.config.*", Found(test_blocks)),
        ],
    ),
    ("Mocha", &[(".mocharc*", Whole), ("package.json", Keys(&["mocha"]))]),
    (
        "cargo test",
        &[
            ("Cargo.toml", Keys(&["package.autotests", "lib.test", "lib.doctest", "lib.harness"])),
            (".cargo/config.toml", Found(cargo_runners)),
            (".config/nextest.toml", Whole),
        ],
    ),
    ("Maven's tests", &[("pom.xml", Found(maven)), (".mvn/maven.config", Found(maven))]),
    ("Gradle's tests", &[("build.gradle*", Found(test_blocks))]),
];

/// The tools whose settings count only if a check runs the program.
const OTHER_TOOLS: &[(&str, SettingsFiles)] = &[
    ("tox", &[("tox.ini", Whole), ("tox.toml", Whole), ("pyproject.toml", Keys(&["tool.tox"]))]),
    ("nox", &[("noxfile.py", Whole)]),
    (
        "ruff",
        &[("ruff.toml", Whole), (".ruff.toml", Whole), ("pyproject.toml", Keys(&["tool.ruff"]))],
    ),
    (
        "mypy",
        &[
            ("mypy.ini", Whole),
            ("setup.cfg", Sections("mypy")),
            ("pyproject.toml", Keys(&["tool.mypy"])),
        ],
    ),
    (
        "flake8",
        &[(".flake8", Whole), ("setup.cfg", Sections("flake8")), ("tox.ini", Sections("flake8"))],
    ),
    ("eslint", &[("eslint.config.*", Whole), (".eslintrc*", Whole), (".eslintignore", Whole)]),
    ("tsc", &[("tsconfig.*", Whole)]),
    ("playwright", &[("playwright.config.*", Whole)]),
    ("clippy", &[("clippy.toml", Whole), ("Cargo.toml", Keys(&["lints", "workspace.lints"]))]),
    ("golangci-lint", &[(".golangci.*", Whole)]),
];

/// Collects the concerns about changes to how checks run.
pub struct CheckSettings {
    reach: Reach,
    /// The concerns about files that a check runs.
    run: Vec<Concern>,
    /// The concerns about settings files. One that is added or deleted comes with the hash of its
    /// settings.
    settings: Vec<(Option<u64>, Concern)>,
    /// The hashes of the settings in deleted files, and of those in added files. What is in both
    /// has moved.
    come_and_gone: [HashSet<u64>; 2],
    /// The folders below the root that gain or lose a whole project.
    projects: HashSet<String>,
}

impl CheckSettings {
    /// Starts with what the checks are known to run.
    pub fn new(reach: Reach) -> Self {
        Self {
            reach,
            run: Vec::new(),
            settings: Vec::new(),
            come_and_gone: Default::default(),
            projects: HashSet::new(),
        }
    }

    /// Examines one changed file.
    pub fn add(&mut self, file: &ChangedFile<'_>) {
        let (dir, name) = split_path(file.path);
        let is_edit = file.old.is_some() && file.new.is_some();
        if !is_edit && !dir.is_empty() && MANIFESTS.contains(&name) {
            self.projects.insert(dir.into());
        }
        if let Some(message) = self.changed_script(file).or_else(|| self.changed_tasks(file)) {
            return self.run.push(file.concern(ConcernKind::CheckChanged, message));
        }
        let others =
            OTHER_TOOLS.iter().filter(|(program, _)| self.reach.programs.contains(*program));
        for (tool, places) in TEST_RUNNERS.iter().chain(others) {
            let is_here = |pattern: &str| match pattern.strip_suffix('*') {
                Some(start) => name.starts_with(start),
                None => file
                    .path
                    .strip_suffix(pattern)
                    .is_some_and(|dir| dir.is_empty() || dir.ends_with('/')),
            };
            let Some((_, part)) = places.iter().find(|(pattern, _)| is_here(pattern)) else {
                continue;
            };
            let [old, new] = file.texts().map(|text| part.of(file.path, text));
            if old != new {
                let settings = (!is_edit).then(|| hash(if file.old.is_some() { old } else { new }));
                self.come_and_gone[usize::from(file.new.is_some())].extend(settings);
                let concern = file
                    .concern(ConcernKind::CheckChanged, format!("the settings of {tool} changed"));
                return self.settings.push((settings, concern));
            }
        }
    }

    /// Returns the concerns, except those about settings that only moved, or that belong to a whole
    /// new or deleted project.
    pub fn finish(self) -> Vec<Concern> {
        let is_harmless = |settings: u64, path: &str| {
            let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
            self.come_and_gone.iter().all(|hashes| hashes.contains(&settings))
                || folders.any(|folder| self.projects.contains(folder))
        };
        let changed = self
            .settings
            .iter()
            .filter(|(hash, found)| hash.is_none_or(|hash| !is_harmless(hash, &found.path)));
        changed.map(|(_, concern)| concern).chain(&self.run).cloned().collect()
    }

    fn changed_script(&self, file: &ChangedFile<'_>) -> Option<String> {
        // A file of tests is judged by what becomes of its tests.
        let is_test = || match &file.old {
            Some(old) => !test_cases::list(file.path, &old.text).is_empty(),
            None => test_cases::is_test_path(file.path),
        };
        let verb = match (&file.old, &file.new) {
            (None, _) => "added",
            (_, None) => "deleted",
            _ => "changed",
        };
        (self.reach.files.contains(file.path) && !is_test())
            .then(|| format!("a check runs this file, which was {verb}"))
    }

    fn changed_tasks(&self, file: &ChangedFile<'_>) -> Option<String> {
        let mut names = self.reach.tasks.get(file.path).cloned().unwrap_or_default();
        let is_package = split_path(file.path).1 == tasks::PACKAGE_JSON && file.new.is_some();
        if names.is_empty() && !is_package {
            return None;
        }
        let [old, new] = file.texts().map(|text| Tasks::read(file.path, text));
        // In a workspace, a check reaches it in ways that we do not follow.
        if is_package && old.text("test").is_some() {
            names.extend(old.reached_from(["test"]));
        }
        let unquoted = |script: Option<&str>| script.map(|script| script.replace(['"', '\''], ""));
        let changed =
            names.iter().filter(|name| unquoted(old.text(name)) != unquoted(new.text(name)));
        let shown = |name: &String| {
            if name == tasks::DEFAULT { "the default".into() } else { format!("`{name}`") }
        };
        let changed = Vec::from_iter(changed.map(shown));
        (!changed.is_empty()).then(|| format!("the commands of {} changed", text::some(&changed)))
    }
}

impl SettingsPart {
    /// Returns that part of a file, without its comments and layout.
    fn of(self, path: &str, text: &str) -> Vec<String> {
        let lines = || {
            text.lines()
                .map(str::trim)
                .filter(|line| !line.is_empty() && !line.starts_with(['#', ';']))
        };
        match self {
            Whole => match Language::of(path)
                .or(path.ends_with(".json").then_some(Language::JavaScript))
            {
                Some(language) => plain(&tokens::split(language, text)),
                None => lines().map(Into::into).collect(),
            },
            Keys(keys) => {
                let all = data(path, text);
                let values = keys.iter().filter_map(|key| {
                    Some((key, all.pointer(&format!("/{}", key.replace('.', "/")))?))
                });
                values
                    .flat_map(|(key, value)| leaves(key, value))
                    .collect::<BTreeSet<_>>()
                    .into_iter()
                    .collect()
            }
            Sections(start) => {
                let (mut section, mut key) = ("", "");
                let mut kept = Vec::new();
                for line in text
                    .lines()
                    .filter(|line| !line.trim().is_empty() && !line.trim().starts_with(['#', ';']))
                {
                    if let Some(name) = line.strip_prefix('[') {
                        section = name;
                        continue;
                    }
                    if !line.starts_with([' ', '\t']) {
                        key = line.split(['=', ':']).next().unwrap_or_default().trim();
                    }
                    if section.starts_with(start) && key != "markers" {
                        kept.push(line.split_whitespace().collect());
                    }
                }
                kept
            }
            Found(find) => find(path, text),
        }
    }
}

fn data(path: &str, text: &str) -> serde_json::Value {
    let parsed = if path.ends_with(".toml") {
        toml::from_str(text).ok()
    } else {
        serde_json::from_str(text).ok()
    };
    parsed.unwrap_or_default()
}

/// Lists the values under a key, each with its whole key. Declaring one of pytest's markers changes
/// nothing.
fn leaves(key: &str, value: &serde_json::Value) -> Vec<String> {
    let Some(table) = value.as_object() else { return vec![format!("{key}={value}")] };
    let entries = table.iter().filter(|(name, _)| *name != "markers");
    entries.flat_map(|(name, value)| leaves(&format!("{key}.{name}"), value)).collect()
}

/// Drops what a formatter decides.
fn plain(tokens: &[&str]) -> Vec<String> {
    let kept =
        tokens.iter().filter(|token| ![",", ";"].contains(token) && !token.starts_with('\n'));
    kept.map(|token| token.trim_matches(['"', '\'']).into()).collect()
}

/// Returns the statements of a `conftest.py` that act on every test. A fixture acts only on those
/// that ask for it.
fn conftest(_: &str, text: &str) -> Vec<String> {
    let tokens = tokens::split(Language::Python, text);
    let mut kept = Vec::new();
    let mut decorators: Vec<&str> = Vec::new();
    for statement in tokens.split(|token| *token == "\n") {
        let is_code = |line: &&[&str]| !matches!(line, [docstring] if is_string(docstring));
        let code = Vec::from_iter(
            statement.split(|token| token.starts_with('\n')).filter(is_code).flatten().copied(),
        );
        let is_imports = || {
            statement
                .split(|token| token.starts_with('\n'))
                .skip(1)
                .all(|line| line.contains(&"import"))
        };
        let acts = match code[..] {
            ["@", ..] => {
                decorators.extend(code);
                continue;
            }
            ["def", name, ..] | ["async", "def", name, ..] => {
                name.starts_with("pytest_") || decorators.contains(&"autouse")
            }
            ["if", ..] if code.contains(&"TYPE_CHECKING") => !is_imports(),
            [name, "=" | ":", ..] if !["try", "else", "except"].contains(&name) => {
                name.starts_with("collect_ignore") || name.starts_with("pytest")
            }
            [] | ["import" | "from" | "class", ..] => false,
            _ => true,
        };
        if acts {
            kept.extend(plain(&decorators).into_iter().chain(plain(&code)));
        }
        decorators.clear();
    }
    kept
}

/// Returns what a script of Vite or Gradle says of tests: `test: {…}`, `test {…}`,
/// `withType<Test> {…}`, `test.enabled`.
fn test_blocks(path: &str, text: &str) -> Vec<String> {
    let tokens = tokens::split(Language::of(path).unwrap_or(Language::Jvm), text);
    let mut kept = Vec::new();
    let mut at = 0;
    while at < tokens.len() {
        let end = match (tokens[at].trim_matches(['"', '\'']), &tokens[at + 1..]) {
            ("test", [".", "enabled" | "ignoreFailures" | "onlyIf" | "exclude", _, _, ..]) => {
                at + 5
            }
            ("test" | "Test", rest) => {
                let between = |token: &&&str| {
                    [":", ")", ">", "(", ".", "configureEach", "configure"].contains(token)
                };
                let open = at + 1 + rest.iter().take_while(between).count();
                if tokens.get(open) == Some(&"{") { after_group(&tokens, open) } else { at }
            }
            _ => at,
        };
        kept.extend(plain(&tokens[at..end]));
        at = end.max(at + 1);
    }
    kept
}

/// Returns what cargo is told to run tests with.
fn cargo_runners(path: &str, text: &str) -> Vec<String> {
    Vec::from_iter(
        leaves("", &data(path, text)["target"])
            .into_iter()
            .filter(|leaf| leaf.contains(".runner=")),
    )
}

/// Returns the configuration of Maven's test plugins, and the properties that switch tests off.
fn maven(_: &str, text: &str) -> Vec<String> {
    let uncommented: String = text
        .split("<!--")
        .map(|part| part.split_once("-->").map_or(part, |(_, rest)| rest))
        .collect();
    let plugins =
        uncommented.split("<plugin>").skip(1).filter_map(|plugin| plugin.split("</plugin>").next());
    let testing = plugins.filter(|plugin| {
        plugin.contains("maven-surefire-plugin") || plugin.contains("maven-failsafe-plugin")
    });
    let configurations = testing.flat_map(|plugin| plugin.split("<configuration").skip(1));
    let configurations = configurations.filter_map(|rest| rest.split("</configuration>").next());
    let switches = ["skipTests", "maven.test.skip", "maven.test.failure.ignore"];
    let switched =
        uncommented.lines().filter(|line| switches.iter().any(|switch| line.contains(switch)));
    configurations.chain(switched).map(|found| found.split_whitespace().collect()).collect()
}
