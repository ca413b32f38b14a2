//! Lists the tests that a file defines, for pytest, Jest, Vitest, cargo, Go, JUnit and what writes
//! tests as they do.

use std::ops::Range;

use super::tokens::{self, Language, after_group, is_string, is_word};
use super::{hash, split_path};

const TEST_FOLDERS: [&str; 5] = ["test", "tests", "__tests__", "spec", "e2e"];
/// The extensions of the files that count as one test each, since we cannot tell their tests apart.
const SCRIPTS: [&str; 4] = ["sh", "bash", "bats", "ps1"];
const OTHER_SOURCES: [&str; 14] = [
    "rb", "php", "cs", "fs", "swift", "c", "cc", "cpp", "dart", "exs", "scala", "lua", "hs", "zig",
];

/// One test, as much of it as it takes to know it again.
pub struct TestCase {
    pub name: String,
    /// The sorted hashes of the words in its body.
    pub words: Vec<u32>,
    /// How many marks keep it from running, or from failing.
    pub skips: usize,
}

impl TestCase {
    /// Makes a test from its name and the tokens of its body.
    pub fn new<'a>(name: &str, body: impl IntoIterator<Item = &'a str>) -> Self {
        let words = body
            .into_iter()
            .flat_map(|token| token.split(|c| !is_word(c)))
            .filter(|word| !word.is_empty());
        let mut words: Vec<_> = words.map(|word| hash(word) as u32).collect();
        words.sort_unstable();
        words.dedup();
        words.shrink_to_fit();
        Self { name: name.into(), words, skips: 0 }
    }
}

/// Returns whether a file is named as a test is, or lies in a folder of tests.
pub fn is_test_path(path: &str) -> bool {
    let (dir, name) = split_path(path);
    is_test_name(name) || dir.split('/').any(|folder| TEST_FOLDERS.contains(&folder))
}

fn is_test_name(name: &str) -> bool {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    let endings = ["_test", ".test", "-test", "_spec", ".spec", "-spec", "Test", "Tests", ".cy"];
    stem.starts_with("test_")
        || stem == "tests"
        || endings.iter().any(|ending| stem.ends_with(ending))
}

/// Returns whether a file is a test as a whole, in a language that [`list`] does not read.
pub fn is_one_test(path: &str) -> bool {
    let (dir, name) = split_path(path);
    let extension = name.rsplit('.').next().unwrap_or_default();
    let is_among_tests = TEST_FOLDERS.contains(&split_path(dir).1);
    SCRIPTS.contains(&extension) && (is_among_tests || is_test_name(name))
        || OTHER_SOURCES.contains(&extension) && is_test_name(name)
}

/// Lists the tests that a runner would find in a file at that path.
pub fn list(path: &str, text: &str) -> Vec<TestCase> {
    let Some(language) = Language::of(path) else { return Vec::new() };
    let name = split_path(path).1;
    let scan: fn(&mut TestScan<'_>, usize) = match language {
        Language::Python if name.starts_with("test") || name.ends_with("_test.py") => python,
        Language::JavaScript if is_test_path(path) || name.starts_with("test.") => javascript,
        Language::Rust if text.contains("test") => rust,
        Language::Go if name.ends_with("_test.go") => go,
        Language::Jvm if text.contains("Test") => jvm,
        _ => return Vec::new(),
    };
    let tokens = tokens::split(language, text);
    let mut found =
        TestScan { tokens: &tokens, tests: Vec::new(), skips: Vec::new(), focused: Vec::new() };
    (0..tokens.len()).for_each(|at| scan(&mut found, at));
    if language == Language::Go && text.lines().any(|line| line.starts_with("//go:build ")) {
        found.skips.push(0..tokens.len());
    }
    found.finish()
}

/// What has been found in a file's tokens.
struct TestScan<'a> {
    tokens: &'a [&'a str],
    /// Each test's name and body.
    tests: Vec<(String, Range<usize>)>,
    /// The ranges that are skipped. A skip holds for every test that it overlaps.
    skips: Vec<Range<usize>>,
    /// The ranges that are focused, as by `.only`. If there are any, only the tests in these run.
    focused: Vec<Range<usize>>,
}

impl TestScan<'_> {
    fn finish(self) -> Vec<TestCase> {
        let (skips, focused) = (Spans::new(&self.skips), Spans::new(&self.focused));
        let case = |(name, body): &(String, Range<usize>)| {
            let is_left_out = !self.focused.is_empty() && focused.overlapping(body) == 0;
            let case = TestCase::new(name, self.tokens[body.clone()].iter().copied());
            TestCase { skips: skips.overlapping(body) + usize::from(is_left_out), ..case }
        };
        self.tests.iter().map(case).collect()
    }

    fn token(&self, at: usize) -> &str {
        self.tokens.get(at).unwrap_or(&"")
    }

    /// Returns the end of the item that goes on at `from`: its block in braces, or its semicolon.
    fn end_of_item(&self, mut from: usize) -> usize {
        loop {
            match self.token(from) {
                "{" | ";" => return after_group(self.tokens, from),
                "" | "}" => return from,
                _ => from = after_group(self.tokens, from),
            }
        }
    }

    /// Returns the end of the Python block whose first statement has the token at `from`.
    fn end_of_block(&self, from: usize) -> usize {
        let indentation = self.indentation(from);
        let ends = |token: &&str| token.starts_with('\n') && token.len() <= indentation;
        self.tokens[from..].iter().position(ends).map_or(self.tokens.len(), |length| from + length)
    }

    fn indentation(&self, at: usize) -> usize {
        self.tokens[..at]
            .iter()
            .rfind(|token| token.starts_with('\n'))
            .map_or(1, |token| token.len())
    }
}

/// Ranges, kept so that those that overlap another are counted quickly.
struct Spans {
    starts: Vec<usize>,
    ends: Vec<usize>,
}

impl Spans {
    fn new(ranges: &[Range<usize>]) -> Self {
        let (mut starts, mut ends): (Vec<_>, Vec<_>) =
            ranges.iter().map(|range| (range.start, range.end)).unzip();
        starts.sort_unstable();
        ends.sort_unstable();
        Self { starts, ends }
    }

    fn overlapping(&self, range: &Range<usize>) -> usize {
        let begun = self.starts.partition_point(|start| *start < range.end);
        begun.saturating_sub(self.ends.partition_point(|end| *end <= range.start))
    }
}

fn python(scan: &mut TestScan<'_>, at: usize) {
    let tokens = scan.tokens;
    let is_skip =
        |word: &&str| word.starts_with("skip") || ["xfail", "expectedFailure"].contains(word);
    let line = || tokens[at..].iter().take_while(|token| !token.starts_with('\n'));
    match tokens[at..] {
        ["def", name, ..] if name.starts_with("test") => {
            // The decorators hold the cases of a test that has parameters.
            let mut start = at;
            let line_before =
                |end: usize| tokens[..end].iter().rposition(|token| token.starts_with('\n'));
            while let Some(line) =
                line_before(start).and_then(line_before).filter(|line| tokens[line + 1] == "@")
            {
                start = line + 1;
            }
            if !tokens[start..at].contains(&"fixture") {
                scan.tests.push((name.into(), start..scan.end_of_block(at)));
            }
        }
        ["@", ..] if line().take_while(|token| **token != "(").any(is_skip) => {
            let item = tokens[at..].iter().position(|token| ["def", "class"].contains(token));
            scan.skips.extend(item.map(|item| at..scan.end_of_block(at + item)));
        }
        ["pytestmark", "=", ..] if line().any(is_skip) => scan.skips.push(python_scope(scan, at)),
        ["__test__", "=", "False", ..]
        | ["pytest", ".", "skip" | "xfail" | "importorskip", "(", ..]
        | ["skipTest" | "SkipTest", "(", ..] => scan.skips.push(python_scope(scan, at)),
        _ => {}
    }
}

/// Returns what a statement has a say in: its outermost function, or else its class or the whole
/// file.
fn python_scope(scan: &TestScan<'_>, at: usize) -> Range<usize> {
    let mut indentation = scan.indentation(at);
    let (mut function, mut class) = (None, None);
    for (line, token) in scan.tokens[..at].iter().enumerate().rev() {
        if indentation == 1 {
            break;
        }
        if token.starts_with('\n') && token.len() < indentation {
            indentation = token.len();
            match scan.tokens[line + 1..] {
                ["def", name, ..] if name.starts_with("setUp") || name.starts_with("setup_") => {}
                ["def" | "async", ..] => function = Some(line + 1),
                ["class", ..] => class = Some(line + 1),
                _ => {}
            }
        }
    }
    // The first line of a file has no line break before it.
    let first =
        (indentation > 1 && ["def", "async", "class"].contains(&scan.token(0))).then_some(0);
    function
        .or(class)
        .or(first)
        .map_or(0..scan.tokens.len(), |start| start..scan.end_of_block(start))
}

fn javascript(scan: &mut TestScan<'_>, at: usize) {
    let tokens = scan.tokens;
    let is_test = ["it", "test", "xit", "xtest", "fit"].contains(&tokens[at]);
    if let ["this" | "t" | "ctx" | "context", ".", "skip", "(", ..] = tokens[at..] {
        scan.skips.push(at..at + 1);
    }
    let is_suite = ["describe", "suite", "xdescribe", "fdescribe"].contains(&tokens[at]);
    if !is_test && !is_suite || at > 0 && [".", "function"].contains(&tokens[at - 1]) {
        return;
    }
    let mut modifiers = vec![tokens[at]];
    let mut open = at + 1;
    while scan.token(open) == "." && open + 1 < tokens.len() {
        modifiers.push(tokens[open + 1]);
        open += 2;
        if ["each", "for", "skipIf", "runIf"].contains(&tokens[open - 1]) {
            open = after_group(tokens, open);
        }
    }
    if scan.token(open) != "(" {
        return;
    }
    let call = at..after_group(tokens, open);
    let has = |words: &[&str]| modifiers.iter().any(|modifier| words.contains(modifier));
    let options = tokens.get(open + 2..call.end.min(open + 7));
    if has(&[
        "xit",
        "xtest",
        "xdescribe",
        "skip",
        "skipIf",
        "runIf",
        "todo",
        "fixme",
        "failing",
        "fails",
    ]) || matches!(options, Some([",", "{", "skip" | "todo", ":", value]) if *value != "false")
    {
        scan.skips.push(call.clone());
    }
    if has(&["only", "fit", "fdescribe"]) {
        scan.focused.push(call.clone());
    }
    let title = scan.token(open + 1);
    let is_other = has(&[
        "describe",
        "step",
        "beforeEach",
        "afterEach",
        "beforeAll",
        "afterAll",
        "extend",
        "use",
    ]);
    if is_test
        && !is_other
        && (is_string(title) || title.starts_with(is_word))
        && scan.token(open + 2) != ")"
    {
        let name = title.trim_matches(['"', '\'', '`']).replace('\\', "");
        scan.tests.push((name, call));
    }
}

fn rust(scan: &mut TestScan<'_>, at: usize) {
    let tokens = scan.tokens;
    if let ["#", "!", "[", "cfg", "(", condition, ..] = tokens[at..]
        && condition != "test"
    {
        scan.skips.push(at..tokens.len());
    }
    let ["#", "[", ..] = tokens[at..] else { return };
    let end = after_group(tokens, at + 1);
    let attribute = &tokens[at + 2..end.max(at + 2)];
    let name = attribute.iter().take_while(|token| !["(", "]", "="].contains(token)).last();
    let item = || at..scan.end_of_item(end);
    match (name.copied().unwrap_or_default(), attribute) {
        ("cfg", [_, "(", "test", ")", ..]) => {
            // Without this line, the tests in that file are not built.
            if let ["mod", name @ ("tests" | "test"), ";", ..] = tokens[end..] {
                scan.tests.push((format!("mod {name}"), end..end + 3));
            }
        }
        ("ignore" | "cfg", _) => scan.skips.push(item()),
        ("cfg_attr", _) if attribute.contains(&"ignore") => scan.skips.push(item()),
        (name, _) if name.ends_with("test") || name == "test_case" => {
            let item = item();
            let function = tokens[item.clone()].windows(2).find(|pair| pair[0] == "fn");
            // A function may have several such attributes.
            if scan.tests.last().is_none_or(|(_, body)| body.end != item.end) {
                scan.tests.extend(function.map(|pair| (pair[1].into(), item)));
            }
        }
        _ => {}
    }
}

fn go(scan: &mut TestScan<'_>, at: usize) {
    let tokens = scan.tokens;
    match tokens[at..] {
        ["func", "TestMain", "(", runner, ..] => {
            let runs_tests = tokens[at + 4..scan.end_of_item(at)].contains(&runner);
            scan.skips.extend((!runs_tests).then_some(0..tokens.len()));
        }
        ["func", name, "(", ..] | ["func", "(", _, "*", _, ")", name, "(", ..]
            if name.starts_with("Test") || name.starts_with("Fuzz") =>
        {
            scan.tests.push((name.into(), at..scan.end_of_item(at)));
        }
        ["t" | "tb" | "f", ".", "Skip" | "Skipf" | "SkipNow", "(", ..]
        | ["T", "(", ")", ".", "Skip" | "Skipf", ..] => {
            scan.skips.push(at..at + 1);
        }
        _ => {}
    }
}

fn jvm(scan: &mut TestScan<'_>, at: usize) {
    let tokens = scan.tokens;
    if let ["assumeTrue" | "assumeFalse" | "assumeThat", "(", ..] = tokens[at..] {
        scan.skips.push(at..at + 1);
    }
    if tokens[at] != "@" {
        return;
    }
    let (annotation, mut next) = jvm_annotation(scan, at);
    let is_test = ["Test", "ParameterizedTest", "RepeatedTest", "TestFactory", "TestTemplate"]
        .contains(&annotation);
    if annotation == "Ignore"
        || annotation.starts_with("Disabled")
        || annotation.starts_with("Enabled")
    {
        scan.skips.push(at..scan.end_of_item(next));
    } else if is_test {
        while !["(", ""].contains(&scan.token(next)) {
            next = if tokens[next] == "@" { jvm_annotation(scan, next).1 } else { next + 1 };
        }
        scan.tests
            .push((scan.token(next - 1).trim_matches('`').into(), at..scan.end_of_item(next)));
    }
}

/// Returns the simple name of the annotation at `at`, and the position after its arguments.
fn jvm_annotation<'a>(scan: &TestScan<'a>, at: usize) -> (&'a str, usize) {
    let mut name = at + 1;
    while scan.token(name + 1) == "." {
        name += 2;
    }
    let end =
        if scan.token(name + 1) == "(" { after_group(scan.tokens, name + 1) } else { name + 1 };
    (scan.tokens.get(name).unwrap_or(&""), end.min(scan.tokens.len()))
}
