//! Tests which commands `init` finds for a project.

use super::detect::{ProjectFolder, commands};
use super::*;

/// Returns the set-up and the checks for these files, in the words of a Unix.
fn found(files: &[(&str, &str)]) -> String {
    let read =
        |path: &str| files.iter().find(|(own, _)| *own == path).map(|(_, text)| (*text).to_owned());
    let all = commands(&ProjectFolder {
        paths: files.iter().map(|(path, _)| *path).collect(),
        read: &read,
    })
    .list();
    let on_unix =
        [("Scripts", "bin"), ("python -m venv", "python3 -m venv"), (".cmd", ""), (".bat", "")];
    on_unix.iter().fold(all.join(" | "), |text, (windows, unix)| text.replace(windows, unix))
}

#[test]
fn each_package_manager_installs_what_is_locked() {
    let package =
        ("package.json", "\u{feff}{\"scripts\": {\"test\": \"jest\"}, \"devDependencies\": {}}");
    for (others, wanted) in [
        (&["package-lock.json"][..], "npm ci | npm test"),
        (&[], "npm install --no-package-lock | npm test"),
        (&["package-lock.json", "pnpm-lock.yaml"], "pnpm install --frozen-lockfile | pnpm test"),
        (&["yarn.lock"], "yarn install --frozen-lockfile | yarn test"),
        (&["yarn.lock", ".yarnrc.yml"], "yarn install --immutable | yarn test"),
    ] {
        assert_eq!(
            found(&Vec::from_iter(others.iter().map(|name| (*name, "")).chain([package]))),
            wanted
        );
    }
    let pinned =
        ("package.json", r#"{"packageManager": "npm@10.0.0", "scripts": {"test": "jest"}}"#);
    assert_eq!(found(&[pinned, ("yarn.lock", ""), ("package-lock.json", "")]), "npm ci | npm test");
}

#[test]
fn a_script_that_never_ends_or_rewrites_files_is_no_check() {
    for (scripts, wanted) in [
        (
            r#""lint": "eslint", "test": "jest --watch", "test:ci": "jest""#,
            "npm run lint | npm run test:ci",
        ),
        (
            r#""lint": "eslint --fix", "test": "echo \"Error: no test specified\"", "build": "tsc""#,
            "npm run build",
        ),
        (r#""test": "react-scripts test""#, "npm test -- --watchAll=false"),
    ] {
        assert_eq!(found(&[("package.json", &format!("{{\"scripts\": {{{scripts}}}}}"))]), wanted);
    }
}

#[test]
fn python_gets_its_tests_dependencies_from_where_it_lists_them() {
    let (test, lock) = (("tests/test_a.py", ""), ("uv.lock", ""));
    let group =
        ("pyproject.toml", "[project]\n[dependency-groups]\ndev = ['ruff']\ntests = ['pytest']");
    let extra = ("pyproject.toml", "[project.optional-dependencies]\ndev = ['pytest>=8']");
    assert_eq!(
        found(&[test, lock, group]),
        "uv sync --locked --group tests | uv run --group tests pytest"
    );
    assert_eq!(
        found(&[test, lock, ("pyproject.toml", "")]),
        "uv sync --locked | uv run --with pytest pytest"
    );
    let pip = |files: &[_]| {
        found(files).replace("python3 -m venv .venv && ", "").replace(".venv/bin/python ", "")
    };
    assert_eq!(pip(&[test, extra]), "-m pip install -e '.[dev]' | -m pytest");
    assert_eq!(
        pip(&[test, group]),
        "-m pip install 'pip>=25.1' && -m pip install -e . --group tests | -m pytest"
    );
    assert_eq!(pip(&[test, ("setup.py", "")]), "-m pip install -e . pytest | -m pytest");
    let django = [test, ("manage.py", ""), ("requirements.txt", "django")];
    assert_eq!(pip(&django), "-m pip install -r requirements.txt | manage.py test");
    assert_eq!(found(&[("requirements.txt", "sphinx")]), "");
}

#[test]
fn a_build_tool_is_its_own_set_up_and_make_comes_last() {
    let make = ("Makefile", ".PHONY: test\ntest := 1\nall check: a\n\ttest: b\n");
    for (files, wanted) in [
        (&[("Cargo.toml", "[package]"), make][..], "cargo test"),
        (&[("Cargo.toml", "[package]\n[workspace]")], "cargo test --workspace"),
        (&[("go.mod", "")], "go test ./..."),
        (&[("pom.xml", ""), ("build.gradle", "")], "mvn -B test"),
        (&[("pom.xml", ""), ("mvnw", ""), ("mvnw.cmd", "")], "./mvnw -B test"),
        (
            &[("settings.gradle.kts", ""), ("gradlew", ""), ("gradlew.bat", "")],
            "./gradlew --no-daemon test",
        ),
        (&[make], "make check"),
    ] {
        assert_eq!(found(files), wanted);
    }
}

#[test]
fn projects_one_level_down_count_if_the_root_has_no_check() {
    let package = r#"{"scripts": {"test": "jest"}}"#;
    let mut files =
        vec![("api/go.mod", ""), ("web/package.json", package), ("web/package-lock.json", "")];
    files.extend([("docs/package.json", package), ("a;b/go.mod", ""), ("web-2/README", "")]);
    assert_eq!(found(&files), "cd web && npm ci | cd api && go test ./... | cd web && npm test");
    files.push(("go.mod", ""));
    assert_eq!(found(&files), "go test ./...");
}

#[test]
fn a_config_keeps_all_that_it_has() {
    let commands = Commands {
        setup: Some("npm ci".into()),
        checks: Some(vec!["a".into()]),
        ..Commands::default()
    };
    let defaults = PlanDefaults { harness: Some("pi".into()), review: None, commands };
    assert_eq!(
        with_defaults("", &defaults).unwrap(),
        "[plans]\nharness = \"pi\"\nsetup = \"npm ci\"\nchecks = [\"a\"]\n"
    );
    let saved = "# Ours\r\n[plans]\r\nharness = 'codex' # why\r\nchecks = \
                 ['a']\r\n\r\n[harness.pi]\r\nmodel = 'm'\r\n";
    let wanted = saved.replace("'codex'", "\"pi\"").replace("['a']", "['a']\r\nsetup = \"npm ci\"");
    assert_eq!(with_defaults(saved, &defaults).unwrap(), wanted);
}
