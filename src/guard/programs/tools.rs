//! Where build tools, formatters and archivers write, though their arguments do not say which
//! files.

use crate::guard::action::CallEffect;
use crate::guard::args::ProgramArgs;
use crate::guard::shell::Interpreter;

/// The programs that write in the project that they are run in, unless they are only asked for
/// information.
const BUILDERS: [&str; 16] = [
    "npm", "pnpm", "yarn", "bun", "cargo", "go", "make", "mvn", "mvnw", "gradle", "gradlew", "uv",
    "poetry", "bundle", "composer", "dotnet",
];
const QUESTIONS: [&str; 13] = [
    "ls", "list", "tree", "metadata", "why", "view", "info", "show", "outdated", "version", "env",
    "doc", "help",
];
const DIRECTORY_OPTIONS: [&str; 6] =
    ["-C", "--directory", "--prefix", "--cwd", "--dir", "--manifest-path"];

impl Interpreter<'_> {
    pub(in crate::guard) fn note_tool_writes(&mut self, name: &str, args: ProgramArgs<'_>) {
        let only_looks = args.asks_for_help() || args.has(&["--check", "--diff", "--dry-run"]);
        let written = if only_looks { Vec::new() } else { written_by(name, args) };
        for path in written {
            self.actions.push(CallEffect::WriteIn(self.absolute(path)));
        }
    }
}

/// Lists the files or folders in which a program would write.
fn written_by<'a>(name: &str, args: ProgramArgs<'a>) -> Vec<&'a str> {
    let or_here = |options: &[&str]| vec![args.value_of(options).unwrap_or(".")];
    let files = |skipped: usize| {
        let files =
            args.words(&["-e", "-c", "--config", "--ignore-path"]).into_iter().skip(skipped);
        let files = Vec::from_iter(files);
        if files.is_empty() { vec!["."] } else { files }
    };
    let first = args.words(&DIRECTORY_OPTIONS).first().copied().unwrap_or_default();
    let has_bundled = |letter: char| {
        args.texts().next().is_some_and(|mode| !mode.starts_with("--") && mode.contains(letter))
    };
    match name {
        _ if BUILDERS.contains(&name)
            && !QUESTIONS.contains(&first)
            && !args.has(&["-n", "-v", "-V"]) =>
        {
            or_here(&DIRECTORY_OPTIONS)
        }
        "black" | "isort" | "rustfmt" | "rmdir" => files(0),
        "prettier" | "gofmt" | "goimports" if args.has(&["-w", "--write"]) => files(0),
        "eslint" if args.has(&["--fix"]) => files(0),
        "ruff" | "biome" if first == "format" || args.has(&["--fix", "--write"]) => files(1),
        "clang-format" if args.has(&["-i"]) => files(0),
        "perl"
            if args.options().any(|option| {
                option.trim_start_matches(['-', '0', '7', 'p', 'n', 'l']).starts_with('i')
            }) =>
        {
            files(usize::from(!args.has(&["-e"])))
        }
        "patch" => match args.words(&["-d", "-i", "-p", "--directory"])[..] {
            [file, ..] if !args.has(&["-d", "--directory"]) => vec![file],
            _ => or_here(&["-d", "--directory"]),
        },
        "tar" if has_bundled('x') || args.has(&["-x", "--extract"]) => {
            or_here(&["-C", "--directory"])
        }
        "unzip" if !args.has_short(&['l', 'p', 't', 'v']) => or_here(&["-d"]),
        "curl" | "sort" => {
            args.value_of(&["-o", "--output"]).into_iter().filter(|file| *file != "-").collect()
        }
        "wget" => args.value_of(&["-O", "-P"]).into_iter().filter(|file| *file != "-").collect(),
        _ => Vec::new(),
    }
}
