//! Finds the set-up and the checks of a Python project, for uv or for pip in a virtual environment.

use toml::{Table, Value};

use super::detect::{DetectedCommands, ProjectFolder};
use crate::platform::IS_WINDOWS;

const REQUIREMENTS: [&str; 8] = [
    "requirements.txt",
    "requirements-dev.txt",
    "requirements_dev.txt",
    "dev-requirements.txt",
    "requirements-test.txt",
    "test-requirements.txt",
    "requirements/dev.txt",
    "requirements/test.txt",
];

/// The usual names of the group or the extra that has the tests' dependencies, the smallest first.
const GROUPS: [&str; 4] = ["test", "tests", "testing", "dev"];

/// A `pyproject.toml`, which is empty if there is none.
struct Manifest(Value);

impl Manifest {
    fn get(&self, path: &str) -> Option<&Value> {
        path.split('.').try_fold(&self.0, |value, key| value.get(key))
    }

    fn has_pytest(&self, path: &str) -> bool {
        self.get(path).is_some_and(|list| list.to_string().contains("pytest"))
    }

    /// Returns the list in this table that has pytest.
    fn group_in(&self, table: &str) -> Option<&'static str> {
        GROUPS.into_iter().find(|group| self.has_pytest(&format!("{table}.{group}")))
    }
}

/// Returns the commands for a folder, if it holds a Python project.
pub fn find(folder: &ProjectFolder<'_>) -> Option<DetectedCommands> {
    let manifest =
        Manifest(folder.text("pyproject.toml").parse::<Table>().unwrap_or_default().into());
    let is_test = |path: &&str| {
        let name = path.rsplit('/').next().unwrap_or_default();
        name.ends_with("_test.py") || name.starts_with("test") && name.ends_with(".py")
    };
    // Many a repository has a `requirements.txt` only for its docs or its tools.
    if !folder.paths.iter().any(is_test) {
        return None;
    }
    if folder.has("uv.lock") || manifest.get("tool.uv").is_some() {
        Some(uv(folder, &manifest))
    } else {
        pip(folder, &manifest)
    }
}

fn uv(folder: &ProjectFolder<'_>, manifest: &Manifest) -> DetectedCommands {
    let always = ["project.dependencies", "dependency-groups.dev", "tool.uv.dev-dependencies"];
    let option = match (
        manifest.group_in("dependency-groups"),
        manifest.group_in("project.optional-dependencies"),
    ) {
        _ if always.iter().any(|path| manifest.has_pytest(path)) => Some(String::new()),
        (Some(group), _) => Some(format!(" --group {group}")),
        (_, extra) => extra.map(|extra| format!(" --extra {extra}")),
    };
    let check = match &option {
        Some(option) => format!("uv run{option} pytest"),
        None if folder.has("manage.py") => "uv run python manage.py test".into(),
        None => "uv run --with pytest pytest".into(),
    };
    let locked = if folder.has("uv.lock") { " --locked" } else { "" };
    DetectedCommands {
        setup: vec![format!("uv sync{locked}{}", option.unwrap_or_default())],
        checks: vec![check],
    }
}

fn pip(folder: &ProjectFolder<'_>, manifest: &Manifest) -> Option<DetectedCommands> {
    let (system, python) = if IS_WINDOWS {
        ("python", ".venv/Scripts/python")
    } else {
        ("python3", ".venv/bin/python")
    };
    let files = Vec::from_iter(REQUIREMENTS.into_iter().filter(|name| folder.has(name)));
    let (group, extra) = (
        manifest.group_in("dependency-groups"),
        manifest.group_in("project.optional-dependencies"),
    );
    let is_package = folder.has("setup.py")
        || ["build-system", "project"].iter().any(|key| manifest.get(key).is_some());
    if !is_package && files.is_empty() {
        return None;
    }
    let mut wanted = Vec::from_iter(
        is_package.then(|| extra.map_or("-e .".into(), |extra| format!("-e '.[{extra}]'"))),
    );
    wanted.extend(files.iter().map(|name| format!("-r {name}")));
    let mut setup = vec![format!("{system} -m venv .venv")];
    let mut has_pytest =
        extra.is_some() || files.iter().any(|name| folder.text(name).contains("pytest"));
    if let Some(group) = group.filter(|_| !has_pytest) {
        // `--group` came with pip 25.1.
        setup.push(format!("{python} -m pip install 'pip>=25.1'"));
        wanted.push(format!("--group {group}"));
        has_pytest = true;
    }
    let is_django = folder.has("manage.py") && !has_pytest;
    wanted.extend((!has_pytest && !is_django).then(|| "pytest".into()));
    setup.push(format!("{python} -m pip install {}", wanted.join(" ")));
    Some(DetectedCommands {
        setup,
        checks: vec![format!(
            "{python} {}",
            if is_django { "manage.py test" } else { "-m pytest" }
        )],
    })
}
