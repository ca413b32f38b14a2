//! Follows the checks' commands to the scripts, tasks and programs that they run.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use brush_parser::Token;

use super::tasks::{self, Tasks};
use super::{resolve, split_path};
use crate::error::Result;
use crate::platform::paths::with_slashes;

/// The words that run the command which follows their own options.
const WRAPPERS: &str = "! { if then else elif do while until time env exec command nice nohup \
                        timeout sudo xvfb-run npx bunx cross-env uv poetry pipenv pdm hatch \
                        bundle coverage run";
/// The programs that run the file which follows their options.
const INTERPRETERS: &str =
    ". source sh bash zsh dash pwsh powershell python node tsx ts-node deno ruby perl php";
const DIRECTORY_OPTIONS: [&str; 5] = ["-C", "--directory", "--prefix", "--cwd", "--dir"];
const CONFIG_OPTIONS: [&str; 6] =
    ["-c", "--config", "--config-file", "--cfg", "--rcfile", "--project"];
/// How many files are read at most, since each read starts a process.
const MAX_READS: usize = 12;

/// What the checks run, as far as their text shows it. Paths are from the repository's root.
#[derive(Default)]
pub struct Reach {
    /// The files that are run, or given as a program's settings.
    pub files: BTreeSet<String>,
    /// The names of the tasks that are run, by the file that defines them.
    pub tasks: BTreeMap<String, BTreeSet<String>>,
    /// The names of programs and of their subcommands.
    pub programs: BTreeSet<String>,
}

impl Reach {
    /// Follows `checks`, which start in `dir`. `read` gives a file as it was before the change.
    pub fn of(
        checks: &[String],
        dir: &str,
        read: impl FnMut(&str) -> Result<Option<String>>,
    ) -> Result<Self> {
        let open =
            checks.iter().map(|check| (dir.to_owned(), with_slashes(check).into_owned())).collect();
        let mut walk = Walk { reach: Self::default(), open, files: HashMap::new(), read };
        while let Some((mut dir, script)) = walk.open.pop() {
            for words in commands(&script) {
                walk.command(&mut dir, &Vec::from_iter(words.iter().map(String::as_str)))?;
            }
        }
        Ok(walk.reach)
    }
}

struct Walk<R> {
    reach: Reach,
    /// The scripts that are still to be followed, each after the directory that it starts in.
    open: Vec<(String, String)>,
    files: HashMap<String, Option<String>>,
    read: R,
}

impl<R: FnMut(&str) -> Result<Option<String>>> Walk<R> {
    fn command(&mut self, dir: &mut String, words: &[&str]) -> Result<()> {
        let leads_in = |word: &&str| {
            is_among(WRAPPERS, word)
                || word.contains('=')
                || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        };
        let [program, arguments @ ..] =
            &words[words.iter().take_while(|word| leads_in(word)).count()..]
        else {
            return Ok(());
        };
        let arguments =
            Vec::from_iter(arguments.iter().flat_map(|word| match word.split_once('=') {
                Some((option, value)) if option.starts_with('-') => vec![option, value],
                _ => vec![*word],
            }));
        let value = |options: &[&str]| {
            arguments.windows(2).find(|pair| options.contains(&pair[0])).map(|pair| pair[1])
        };
        let moved_to = value(&DIRECTORY_OPTIONS);
        let is_operand = |word: &&str| !word.starts_with('-') && Some(*word) != moved_to;
        let operands = Vec::from_iter(arguments.iter().copied().filter(is_operand));
        let here = moved_to.and_then(|to| resolve(dir, to)).unwrap_or(dir.clone());
        let name = split_path(program).1;
        self.reach
            .programs
            .extend([name].iter().chain(operands.iter().take(2)).map(|word| word.to_string()));
        if program.contains('/') {
            self.run_file(dir, program)?;
        }
        match name {
            "cd" | "pushd" => {
                *dir = operands.first().and_then(|to| resolve(dir, to)).unwrap_or(here)
            }
            "make" | "gmake" => match value(&["-f", "--file"]) {
                Some(file) => self.run_tasks(
                    &here,
                    &[file],
                    operands.into_iter().filter(|word| *word != file),
                )?,
                None => self.run_tasks(&here, &tasks::MAKEFILES, operands)?,
            },
            "just" => self.run_tasks(&here, &tasks::JUSTFILES, operands)?,
            _ if tasks::PACKAGE_MANAGERS.contains(&name) => {
                let script =
                    operands.into_iter().find(|word| !["run", "run-script"].contains(word));
                self.run_tasks(
                    &here,
                    &[tasks::PACKAGE_JSON],
                    script.map(|name| if name == "t" { "test" } else { name }),
                )?;
            }
            _ if is_among(INTERPRETERS, name) || name.starts_with("python3") => {
                match (value(&["-c", "-ec", "-lc", "-Command"]), operands.first()) {
                    (Some(script), _) if name.contains("sh") => {
                        self.open.push((here, script.into()))
                    }
                    (None, Some(file)) if value(&["-m", "-n", "--check", "--test"]).is_none() => {
                        self.run_file(dir, file)?;
                    }
                    _ => {}
                }
            }
            "grep" | "wc" | "head" | "tail" | "cut" | "stat" | "jq" | "cc" | "gcc" | "clang"
            | "sha256sum" => {}
            _ => self
                .reach
                .files
                .extend(value(&CONFIG_OPTIONS).and_then(|file| resolve(&here, file))),
        }
        Ok(())
    }

    fn run_file(&mut self, dir: &str, file: &str) -> Result<()> {
        let Some(path) = resolve(dir, file).filter(|path| !path.contains('$')) else {
            return Ok(());
        };
        let may_be_shell = path.ends_with(".sh") || !split_path(&path).1.contains('.');
        if self.reach.files.insert(path.clone())
            && may_be_shell
            && let Some(script) = self.file(&path)?
            && (path.ends_with(".sh")
                || script.lines().next().is_some_and(|first| first.ends_with("sh")))
        {
            self.open.push((dir.into(), script));
        }
        Ok(())
    }

    /// Follows tasks in the first of `files` that is there.
    fn run_tasks<'a>(
        &mut self,
        dir: &str,
        files: &[&str],
        names: impl IntoIterator<Item = &'a str>,
    ) -> Result<()> {
        let mut names = Vec::from_iter(names.into_iter().filter(|name| !name.contains('=')));
        if names.is_empty() {
            names.push(tasks::DEFAULT);
        }
        for path in files.iter().filter_map(|file| resolve(dir, file)) {
            let text = self.file(&path)?;
            let tasks = Tasks::read(&path, text.as_deref().unwrap_or_default());
            let known = self.reach.tasks.entry(path).or_default();
            for name in tasks.reached_from(names.iter().copied()) {
                let script = tasks.text(&name).map(|script| script.replace("$(MAKE)", "make"));
                if known.insert(name) {
                    // Each line of a rule has a shell of its own.
                    self.open.extend(
                        script
                            .iter()
                            .flat_map(|script| script.lines())
                            .map(|line| (dir.into(), line.into())),
                    );
                }
            }
            if text.is_some() {
                break;
            }
        }
        Ok(())
    }

    fn file(&mut self, path: &str) -> Result<Option<String>> {
        if !self.files.contains_key(path) && self.files.len() < MAX_READS {
            self.files.insert(path.into(), (self.read)(path)?);
        }
        Ok(self.files.get(path).cloned().flatten())
    }
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

/// Splits a script into the unquoted words of its commands, without their redirections.
fn commands(script: &str) -> Vec<Vec<String>> {
    let mut commands = vec![Vec::new()];
    let mut tokens = brush_parser::tokenize_str(script).unwrap_or_default().into_iter();
    while let Some(token) = tokens.next() {
        match (token, commands.last_mut()) {
            (Token::Operator(operator, _), _) if operator.contains(['<', '>']) => {
                drop(tokens.next())
            }
            (Token::Word(word, _), Some(words)) => {
                words.push(shlex::split(&word).map_or(word, |parts| parts.join(" ")))
            }
            _ => commands.push(Vec::new()),
        }
    }
    commands
}
