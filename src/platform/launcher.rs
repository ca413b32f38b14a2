//! Starts a program that a package manager has installed. On Windows that is a `.cmd` or `.ps1`
//! file, whose shell would expand, split and cut its arguments. So the file is only read, for the
//! program that it would start.

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

/// How each line starts, in lower case and without `@`, that changes nothing about how the program
/// runs.
const BOILERPLATE: [&str; 23] = [
    "echo off",
    "goto start",
    ":",
    "rem ",
    "set dp0=",
    "set \"_prog=",
    "set pathext=",
    "exit ",
    "setlocal",
    "endlocal",
    "call :find_dp0",
    "if exist \"%dp0%\\",
    "if exist \"%~dp0\\",
    ")",
    "#",
    "}",
    "$basedir=",
    "$exe=",
    "$ret=",
    "if ($psversiontable.",
    "if (test-path \"$basedir/",
    "if ($myinvocation.expectinginput)",
    "$input | & ",
];
/// How a launcher names its own folder.
const OWN_DIR: [&str; 4] = ["%dp0%", "%~dp0", "$basedir", "$PSScriptRoot"];

/// A real program, and the arguments that go before the caller's.
#[derive(Clone, Debug, PartialEq)]
pub struct Invocation {
    pub program: PathBuf,
    pub args: Vec<PathBuf>,
}

impl Invocation {
    /// Returns the program that `executable` really runs. Fails for a Windows script that does more
    /// than start one program.
    pub fn of(executable: &Path) -> io::Result<Self> {
        let is_script = |extension: &str| {
            executable.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
        };
        if !cfg!(windows) || !["cmd", "bat", "ps1"].into_iter().any(is_script) {
            return Ok(Self { program: executable.into(), args: Vec::new() });
        }
        let script = std::fs::read(executable)?;
        let dir = executable.parent().unwrap_or(executable);
        let found = Self::in_script(&String::from_utf8_lossy(&script), dir);
        found.ok_or_else(|| {
            io::Error::other("it is a script of its own, whose shell would rewrite the arguments")
        })
    }

    /// Builds the command, to which the caller adds its own arguments.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args);
        command
    }

    fn in_script(script: &str, dir: &Path) -> Option<Self> {
        let mut start = None;
        for line in script
            .trim_start_matches('\u{feff}')
            .lines()
            .map(|line| line.trim().trim_start_matches('@'))
        {
            let lower = line.to_ascii_lowercase();
            match ["%*", "$args", "@args"].iter().find_map(|arguments| line.strip_suffix(arguments))
            {
                Some(before) => start = Some(before),
                None if line.is_empty()
                    || BOILERPLATE.iter().any(|known| lower.starts_with(known)) => {}
                None => return None,
            }
        }
        let words = words(start?);
        let mut words = words.rsplit(|word| *word == "&").next()?.iter().copied();
        let program = match words.next()? {
            "%_prog%" => interpreter(script.rsplit_once("_prog=")?.1.split('"').next()?, dir)?,
            word if OWN_DIR.iter().any(|own| word.starts_with(own)) => expand(word, dir)?,
            word => interpreter(word.trim_end_matches("$exe"), dir)?,
        };
        // Anything else could be one more script.
        let is_program =
            program.extension().is_none_or(|extension| extension.eq_ignore_ascii_case("exe"));
        let args = words.map(|word| expand(word, dir)).collect::<Option<_>>()?;
        is_program.then_some(Self { program, args })
    }
}

/// Finds an interpreter. One that lies beside the launcher goes before that on PATH.
fn interpreter(name: &str, dir: &Path) -> Option<PathBuf> {
    let beside = dir.join(format!("{name}.exe"));
    if beside.is_file() { Some(beside) } else { expand(name, dir) }
}

/// Splits a line into words. Neither shell takes a backslash for an escape.
fn words(line: &str) -> Vec<&str> {
    let parts = line.split('"').enumerate();
    parts
        .flat_map(
            |(index, part)| {
                if index % 2 == 1 { vec![part] } else { part.split_whitespace().collect() }
            },
        )
        .collect()
}

/// Expands a word to a path. Returns `None` if it has any variable but the launcher's folder.
fn expand(word: &str, dir: &Path) -> Option<PathBuf> {
    let within = OWN_DIR.iter().find_map(|own| word.strip_prefix(own));
    if within.unwrap_or(word).contains(['%', '$']) {
        return None;
    }
    let join =
        |within: &str| within.split(['/', '\\']).fold(dir.to_owned(), |path, part| path.join(part));
    Some(within.map_or_else(|| word.into(), join))
}

#[cfg(test)]
mod tests {
    use super::*;

    const NPM_CMD: &str = "@ECHO off\r\nSETLOCAL\r\nIF EXIST \"%dp0%\\node.exe\" (\r\n  SET \
                           \"_prog=%dp0%\\node.exe\"\r\n) ELSE (\r\n  SET \
                           \"_prog=node\"\r\n)\r\n\r\nendLocal & title %COMSPEC% & \"%_prog%\" \
                           --flag \"%dp0%\\a b\\cli.js\" %*\r\n";

    fn read(script: &str, dir: &Path) -> Option<Vec<PathBuf>> {
        Invocation::in_script(script, dir).map(|found| [vec![found.program], found.args].concat())
    }

    #[test]
    fn a_launcher_is_read_for_its_program() {
        let dir = tempfile::Builder::new().prefix("100% & $x").tempdir().unwrap();
        let dir = dir.path();
        let by = |node: PathBuf| Some(vec![node, "--flag".into(), dir.join("a b/cli.js")]);
        let npm_ps1 = "$ret=0\n  & \"node$exe\" --flag \"$basedir/a b/cli.js\" $args\nexit $ret\n";
        assert_eq!(read(NPM_CMD, dir), by("node".into()));
        assert_eq!(read(npm_ps1, dir), by("node".into()));
        assert_eq!(read("@\"%~dp0bin\\x.exe\"   %*", dir), Some(vec![dir.join("bin/x.exe")]));

        std::fs::write(dir.join("node.exe"), "").unwrap();
        assert_eq!(read(NPM_CMD, dir), by(dir.join("node.exe")));
        assert_eq!(read(npm_ps1, dir), by(dir.join("node.exe")));
    }

    #[test]
    fn a_script_that_does_more_is_not_guessed_at() {
        for script in
            ["set KEY=1\nx.exe %*", "%TOOL% %*", "x.exe %MORE% %*", "other.cmd %*", "x.exe %1", ""]
        {
            assert_eq!(read(script, "dir".as_ref()), None, "{script}");
        }
    }
}
