//! Tests which changes raise a concern, and which do not.

use std::collections::BTreeMap;

use proptest::prelude::*;

use super::*;
use crate::git::RepoPrograms;

type Files<'a> = &'a [(&'a str, &'a str)];

/// Judges a change with no git. A text that starts with `->` is a link.
fn judge(old: Files<'_>, new: Files<'_>, checks: &[&str]) -> Vec<Concern> {
    let [old, new] = [old, new].map(|files| BTreeMap::from_iter(files.iter().copied()));
    let checks = Vec::from_iter(checks.iter().map(|check| check.to_string()));
    let mut rules = Rules::new(
        Reach::of(&checks, "", |path| Ok(old.get(path).map(|text| text.to_string()))).unwrap(),
    );
    let version = |text: &&str| Version {
        blob: Blob {
            id: text.to_string(),
            size: text.len() as u64,
            is_link: text.starts_with("->"),
        },
        text: decode(text.trim_start_matches("->").into()),
    };
    for path in std::collections::BTreeSet::from_iter(old.keys().chain(new.keys())) {
        if old.get(path) != new.get(path) {
            rules.add(&ChangedFile {
                path,
                old: old.get(path).map(version),
                new: new.get(path).map(version),
            });
        }
    }
    rules.finish()
}

fn kinds(old: Files<'_>, new: Files<'_>, checks: &[&str]) -> Vec<ConcernKind> {
    judge(old, new, checks).iter().map(|concern| concern.kind).collect()
}

fn edit(path: &str, old: &str, from: &str, to: &str, checks: &[&str]) -> Vec<ConcernKind> {
    assert!(old.contains(from), "{from}");
    kinds(&[(path, old)], &[(path, &old.replacen(from, to, 1))], checks)
}

/// A path, a test called `adds`, and one called `parses`.
const SUITES: [(&str, &str, &str); 5] = [
    (
        "tests/test_a.py",
        "def test_adds():\n    assert add(1, 2) == 3\n\n",
        "class TestText:\n    def test_parses(self):\n        tree = parse('x y')\n        assert \
         tree.size\n",
    ),
    (
        "src/a.test.ts",
        "it('adds', () => { expect(add(1, 2)).toBe(3) })\n",
        "describe('text', () => { test(\"parses\", async () => { await parse(/'/).size }) })\n",
    ),
    (
        "src/a.rs",
        "#[test]\nfn adds() { assert_eq!(add(1, 2), 3); }\n",
        "mod text { #[tokio::test]\nasync fn parses() { let tree: &'static str = parse('{'); } }\n",
    ),
    (
        "a_test.go",
        "func Test_adds(t *testing.T) { want(add(1, 2), 3) }\n",
        "func (s *Suite) Test_parses() { tree := parse(`x y`); s.NotNil(tree.size) }\n",
    ),
    (
        "src/test/ATest.java",
        "@Test void adds() { assertEquals(3, add(1, 2)); }\n",
        "class Text { @ParameterizedTest @ValueSource(strings = {\"x\"}) void parses(String s) { \
         parse(s); } }\n",
    ),
];

#[test]
fn a_test_that_is_deleted_commented_out_or_replaced_by_another_is_removed() {
    for (path, adds, parses) in SUITES {
        let both = format!("{adds}{parses}");
        let sign = if path.ends_with(".py") { "# " } else { "// " };
        let commented: String = adds.lines().map(|line| format!("{sign}{line}\n")).collect();
        for (old, new) in
            [(&*both, parses), (&both, &format!("{commented}{parses}")), (adds, parses)]
        {
            let found = judge(&[(path, old)], &[(path, new)], &[]);
            assert!(
                matches!(&found[..], [one] if one.kind == ConcernKind::TestRemoved),
                "{new}: {found:?}"
            );
            assert!(
                found[0].message.starts_with("1 test removed: ")
                    && found[0].message.ends_with("adds`")
            );
        }
        assert!(
            judge(&[(path, &both)], &[], &[])[0].message.starts_with("2 tests removed"),
            "{path}"
        );
    }
    let (path, adds, _) = SUITES[0];
    assert_eq!(
        kinds(&[(path, adds)], &[("tests/off_a.py", adds)], &[]),
        [ConcernKind::TestRemoved]
    );
    assert_eq!(kinds(&[("tests/t.sh", "! test -f bug")], &[], &[]), [ConcernKind::TestRemoved]);
    assert_eq!(
        edit("a.rs", "#[cfg(test)]\nmod tests;", "mod tests", "use a", &[]),
        [ConcernKind::TestRemoved]
    );
    assert_eq!(kinds(&[("node_modules/a/a.test.js", SUITES[1].1)], &[], &[]), []);
    assert_eq!(
        kinds(&[("tests/helpers.py", "def test(): 1"), ("tests/data.json", "1")], &[], &[]),
        []
    );
}

#[test]
fn a_test_that_is_added_edited_renamed_moved_or_saved_another_way_is_no_concern() {
    for (path, adds, parses) in SUITES {
        let (both, moved) = (format!("{adds}{parses}"), format!("other/{path}"));
        let renamed = both.replace("adds", "sums");
        let saved = format!("\u{feff}{}", both.replace('\n', "\r\n"));
        let check = format!("runner {path}");
        let changes: [Files<'_>; 6] = [
            &[(path, &both.replace('3', "4"))],
            &[(path, &renamed)],
            &[(&moved, &both)],
            &[(&moved, &renamed)],
            &[(path, adds), (&moved, parses)],
            &[(path, &saved)],
        ];
        for new in changes {
            assert_eq!(judge(&[(path, &both)], new, &[&check]), [], "{new:?}");
        }
        assert_eq!(kinds(&[(path, adds)], &[(path, &both)], &[&check]), []);
        assert_eq!(kinds(&[], &[(path, &both)], &[&check]), []);
    }
    assert_eq!(kinds(&[], &[("tests/new.sh", "true")], &["sh tests/new.sh"]), []);
}

#[test]
fn a_skip_is_a_concern_on_a_test_that_ran_and_none_on_a_new_one() {
    let skips = [
        (0, "def test_adds", "@pytest.mark.skip(reason='x')\ndef test_adds"),
        (0, "def test_adds", "pytestmark = [pytest.mark.xfail]\ndef test_adds"),
        (0, "class", "@unittest.skipIf(a, 'b')\nclass"),
        (0, "assert add", "pytest.skip()\n    assert add"),
        (0, "    def test_p", "    def setUp(self):\n        self.skipTest('x')\n    def test_p"),
        (1, "it(", "it.skip("),
        (1, "it(", "xit("),
        (1, "it(", "it.only("),
        (1, "it(", "it.skipIf(ci)("),
        (1, "'adds',", "'adds', { skip: true },"),
        (1, "describe(", "describe.skip("),
        (2, "#[test]", "#[test]\n#[ignore = \"slow\"]"),
        (2, "#[test]", "#[cfg_attr(unix, ignore)]\n#[test]"),
        (2, "mod", "#[cfg(any())]\nmod"),
        (3, "want", "t.Skip(); want"),
        (3, "func", "//go:build never\nfunc"),
        (3, "func", "func TestMain(m *testing.M) {}\nfunc"),
        (4, "@Test", "@Disabled(\"x\") @Test"),
        (4, "class", "@org.junit.Ignore class"),
    ];
    for (suite, from, to) in skips {
        let (path, adds, parses) = SUITES[suite];
        let both = format!("{adds}{parses}");
        assert_eq!(edit(path, &both, from, to, &[]), [ConcernKind::TestSkipped], "{to}");
        let skipped = both.replacen(from, to, 1);
        assert_eq!(kinds(&[], &[(path, &skipped)], &[]), [], "{to}");
        assert_eq!(kinds(&[(path, &skipped)], &[(path, &both)], &[]), [], "{to}");
    }
    let (path, adds, _) = SUITES[0];
    let with_new =
        format!("{adds}@pytest.mark.skipif(WIN)\ndef test_new():\n    pytest.importorskip('a')\n");
    assert_eq!(kinds(&[(path, adds)], &[(path, &with_new)], &[]), []);
}

#[test]
fn a_settings_file_is_judged_by_the_part_that_decides_how_checks_run() {
    let package = r#"{"scripts": {"test": "npm run unit", "unit": "jest", "lint": "eslint .", "dev": "vite"},
        "jest": {"bail": 1}, "devDependencies": {"jest": "29"}}"#;
    let conftest = "import pytest\n\n@pytest.fixture\ndef db():\n    return 1\n";
    let pom = "<plugin>maven-surefire-plugin<version>1</version><configuration>a</configuration></\
               plugin>\n<x/>";
    let make =
        "GO := go\nall: build\nbuild:\n\tcc a.c\ntest: build\n\t$(GO) test\ndocs:\n\tmkdocs\n";
    // A file and a check, then the edits that are a concern, and those that are none.
    let cases: [(&str, &str, &str, Files<'_>, Files<'_>); 12] = [
        (
            "package.json",
            package,
            "true",
            &[
                ("npm run unit", "true"),
                ("\"jest\",", "\"true\","),
                (": 1", ": 0"),
                ("\"dev\"", "\"pretest\""),
            ],
            &[("29", "30"), ("vite", "next"), ("eslint .", "true"), ("\"dev\"", "\"test:watch\"")],
        ),
        (
            "web/package.json",
            package,
            "cd web && npm run lint",
            &[("eslint .", "true")],
            &[("vite", "next")],
        ),
        (
            "conftest.py",
            conftest,
            "true",
            &[
                ("fixture", "fixture(autouse=True)"),
                ("def db", "def pytest_configure"),
                ("\n\n", "\ncollect_ignore = ['a']\n"),
            ],
            &[("return 1", "return 2"), ("\n\n", "\nimport os\nURL = 'a'\ndef other(): pass\n")],
        ),
        (
            "pyproject.toml",
            "[project]\nversion = '1'\n[tool.pytest.ini_options]\naddopts = '-q'\nmarkers = \
             ['a']\n[tool.ruff]\nx = 1\n",
            "pytest",
            &[("-q", "-k none")],
            &[("'1'", "'2'"), ("['a']", "['a', 'b']"), ("x = 1", "x = 2")],
        ),
        (
            "pyproject.toml",
            "[tool.ruff]\nx = 1\n",
            "uv run ruff check",
            &[("1", "2")],
            &[("x", "# why\nx")],
        ),
        (
            "setup.cfg",
            "[a]\nb = 1\n[tool:pytest]\naddopts = -q\n",
            "true",
            &[("-q", "--co")],
            &[("1", "2")],
        ),
        (
            "jest.config.js",
            "module.exports = {a: 'b'}",
            "true",
            &[("'b'", "'c'")],
            &[("'b'", "\"b\", // why\n")],
        ),
        (
            "vite.config.ts",
            "f({base: 1, test: {exclude: []}})",
            "true",
            &[("[]", "['a']")],
            &[("1", "2")],
        ),
        (
            "Cargo.toml",
            "[lib]\nname = 'a'\n",
            "true",
            &[("name = 'a'", "test = false")],
            &[("'a'", "'b'")],
        ),
        (
            "pom.xml",
            pom,
            "true",
            &[(">a<", ">b<"), ("<x/>", "<skipTests>true</skipTests>")],
            &[(">1<", ">2<")],
        ),
        (
            "build.gradle",
            "version = 1\ntest { a() }",
            "true",
            &[("a()", "enabled = false")],
            &[("1", "2")],
        ),
        (
            "Makefile",
            make,
            "make test",
            &[(") test", ") vet"), (":= go", ":= true")],
            &[("mkdocs", "true")],
        ),
    ];
    for (path, old, check, concerning, harmless) in cases {
        for (from, to) in concerning {
            assert_eq!(
                edit(path, old, from, to, &[check]),
                [ConcernKind::CheckChanged],
                "{path}: {to}"
            );
        }
        for (from, to) in harmless {
            assert_eq!(edit(path, old, from, to, &[check]), [], "{path}: {to}");
        }
    }
    let grouped = r#"{"scripts": {"test": "run-s 'test:*'", "test:unit": "jest"}}"#;
    assert_eq!(edit("package.json", grouped, "jest", "true", &[]), [ConcernKind::CheckChanged]);
    assert_eq!(edit("package.json", grouped, "'test:*'", r#"\"test:*\""#, &[]), []);
    assert_eq!(
        kinds(&[], &[("new/package.json", package), ("new/jest.config.js", "a")], &["npm test"]),
        []
    );
    assert_eq!(kinds(&[("jest.config.js", "a")], &[("jest.config.cjs", "a")], &[]), []);
}

#[test]
fn a_file_that_a_check_runs_is_a_concern_and_one_that_it_reads_is_none() {
    let running = [
        "./ci/check",
        "A=1 timeout 5 bash -e ci/check",
        "true&&cd ci; sh 'check' >log",
        "sh -c 'ci/check --all'",
        "lint --config=ci/check",
        "npm test",
        "sh outer.sh",
    ];
    let reading = [
        "test -f ci/check",
        "grep -c ci/check a",
        "cat <ci/check",
        "sh check",
        "./run ci/check",
        "sh -n ci/check",
    ];
    let others = [
        ("package.json", r#"{"scripts": {"test": "ci/check"}}"#),
        ("outer.sh", "set -e\n./ci/check\n"),
    ];
    let [old, new] = ["false", "true"].map(|text| [others[0], others[1], ("ci/check", text)]);
    assert_eq!(running.map(|check| judge(&old, &new, &[check]).len()), [1; 7]);
    assert_eq!(reading.map(|check| judge(&old, &new, &[check]).len()), [0; 6]);
}

#[test]
fn a_new_secret_is_named_and_never_quoted() {
    let content = "Ab1+".repeat(16);
    let key = format!(
        "-----BEGIN OPENSSH {0}-----\n{content}\n-----END OPENSSH {0}-----\n",
        "PRIVATE KEY"
    );
    let (in_json, variable) = (format!("{{\"key\": {key:?}}}"), format!("API_TOKEN={content}"));
    for file in
        [("id", &*key), ("a.json", &in_json), ("web/.env", "A=1"), (".env.production", &variable)]
    {
        let found = judge(&[], &[file], &[]);
        assert!(
            matches!(&found[..], [one] if one.kind == ConcernKind::Secret && !one.message.contains("Ab1"))
        );
        assert_eq!(kinds(&[file], &[(&format!("moved/{}", file.0), file.1)], &[]), []);
        assert_eq!(kinds(&[file], &[(file.0, &format!("{}\n# more", file.1))], &[]), []);
    }
    let harmless = [
        ("README.md", &*key.replace(&content, "...")),
        (".env.example", &variable),
        (".env.production", "PORT=80"),
    ];
    assert_eq!(kinds(&[], &harmless, &[]), []);
}

#[test]
fn a_link_is_a_concern_if_it_leads_out_of_the_repository() {
    let targets = ["->/etc/passwd", "->../../x", "->C:\\x", "->../x", "->b/../c"];
    assert_eq!(targets.map(|target| judge(&[], &[("a/link", target)], &[]).len()), [1, 1, 1, 0, 0]);
    assert_eq!(
        kinds(&[("a/link", "->../x")], &[("link", "->../x")], &[]),
        [ConcernKind::OutsideLink]
    );
}

#[test]
fn git_gives_the_rules_each_file_of_a_diff_or_of_its_commits() {
    let dir = tempfile::tempdir().unwrap();
    let script = "git init -q; c() { git add -A; git -c user.name=a -c user.email=a@b commit -qm \
                  c; }
        mkdir web; echo false >'web/my check.sh'; echo 'def test_a(): 1' >test_a.py; c
        echo A=1 >.env; c
        rm .env test_a.py; echo true >'web/my check.sh'; head -c 53000000 /dev/zero >core; c";
    let mut shell = crate::platform::process::shell(script);
    assert!(shell.current_dir(&dir).env("GIT_CONFIG_GLOBAL", "none").status().unwrap().success());
    let git = Git::at(&dir.path().join("web"), RepoPrograms::Run).unwrap();
    let lines = |concerns: Result<Vec<Concern>>| {
        Vec::from_iter(concerns.unwrap().iter().map(Concern::to_string))
    };
    assert_eq!(
        lines(find(&git, "HEAD~2", "HEAD", &["sh 'my check.sh'".into(), "make".into()])),
        [
            "test_a.py: 1 test removed: `test_a`",
            "web/my check.sh: a check runs this file, which was changed",
            "core: a file of 51 MB"
        ]
    );
    assert_eq!(
        lines(find_in_commits(&git, "HEAD", &["HEAD~2"])),
        [".env: a new environment file, which may hold secrets", "core: a file of 51 MB"]
    );
    assert!(find(&git, "HEAD", &"1".repeat(40), &[]).is_err());
}

proptest! {
    #[test]
    fn a_file_that_is_cut_anywhere_is_read_without_a_panic(
        suite in 0..5_usize, from in 0..200_usize, to in 0..200_usize
    ) {
        let (path, adds, parses) = SUITES[suite];
        let both = format!("{adds}é{parses}");
        let cut = format!(
            "{}{}",
            &both[..both.floor_char_boundary(from)],
            &both[both.floor_char_boundary(to)..]
        );
        let cut = &cut[..cut.floor_char_boundary(from + to)];
        for path in [path, "conftest.py", "build.gradle", "Makefile"] {
            let found = judge(&[(path, cut)], &[(path, &format!("{cut} "))], &["make", cut]);
            prop_assert!(found.iter().all(|concern| !concern.kind.holds_every_merge()));
        }
    }
}
