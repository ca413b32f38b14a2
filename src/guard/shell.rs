//! Follows a command line without running it: its variables, its directory, and what flows through
//! its pipes.

use std::collections::HashMap;
use std::path::PathBuf;

use brush_parser::ast::{
    AndOr, AssignmentName, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand,
    CompoundList, Pipeline, Program, SeparatorOperator, SimpleCommand,
};
use brush_parser::{Parser, ParserOptions, SourceInfo};

use super::action::CallEffect;
use super::bounds::WaitBound;
use super::places::Places;
use super::value::{HereDocument, UNKNOWN, Value};
use super::workplace::Stash;
use crate::model::options::Rule;
use crate::platform::env::Env;
use crate::platform::paths;

/// How deeply a script may nest, since the parser and the interpreter both recurse.
const MAX_NESTING: usize = 40;
const MAX_STEPS: usize = 20_000;

/// The language of a command line.
#[derive(Clone, Copy)]
pub enum Dialect {
    Bash,
    PowerShell,
}

/// What a call would do.
pub struct CallAnalysis {
    pub actions: Vec<CallEffect>,
    /// Whether all of it could be read.
    pub is_readable: bool,
}

/// What keeps the current command from blocking the worker.
#[derive(Clone, Copy, Default)]
pub struct WaitLimits {
    pub bound: WaitBound,
    /// Its output goes to a pipe or a file, where a pager only copies.
    pub is_captured: bool,
}

/// What the command line has done to the stash so far.
#[derive(Default)]
pub struct StashState {
    /// The entries, newest first. They are read when a command first needs them.
    pub entries: Option<Vec<Stash>>,
    pub changes: Stashable,
    /// Whether `git add` may have made a new file one that is stashed.
    pub has_added: bool,
}

/// What the checkout has to stash.
#[derive(Clone, Copy, Default)]
pub enum Stashable {
    /// What it had before the command line, and what that writes.
    #[default]
    AsFound,
    /// Only what is written after so many actions.
    Since(usize),
    Restored,
}

/// A shell that only notes what it would do.
pub struct Interpreter<'a> {
    pub places: &'a Places,
    pub cwd: String,
    pub variables: HashMap<String, Value>,
    pub actions: Vec<CallEffect>,
    /// The code of each `trap`, which is followed when the shell that set it ends.
    pub traps: Vec<Value>,
    pub env: &'a Env,
    /// The here-documents that were taken out of a script before it was parsed.
    pub here_documents: Vec<HereDocument>,
    pub wait_limits: WaitLimits,
    /// For each job in the background, whether it would never end.
    pub jobs: Vec<bool>,
    /// The repositories that `git init` or `git clone` would have made by now.
    pub new_repositories: Vec<PathBuf>,
    pub stash: StashState,
    /// In PowerShell: whether what follows in brackets is to be run as code.
    pub awaits_code: bool,
    pub depth: usize,
    functions: HashMap<String, CompoundCommand>,
    is_readable: bool,
    steps: usize,
}

/// Follows a command line that starts in `cwd`, and returns what it would do.
pub fn follow(
    dialect: Dialect,
    command: &str,
    cwd: String,
    places: &Places,
    env: &Env,
) -> CallAnalysis {
    let mut shell = Interpreter {
        places,
        cwd,
        variables: HashMap::new(),
        actions: Vec::new(),
        traps: Vec::new(),
        env,
        here_documents: Vec::new(),
        wait_limits: WaitLimits::default(),
        jobs: Vec::new(),
        new_repositories: Vec::new(),
        stash: StashState::default(),
        awaits_code: false,
        functions: HashMap::new(),
        is_readable: true,
        depth: 0,
        steps: 0,
    };
    let printed = shell.in_subshell(|shell| match dialect {
        Dialect::Bash => shell.script(command, &Value::keyboard()),
        Dialect::PowerShell => shell.powershell(command),
    });
    shell.actions.extend(printed.files.into_iter().map(CallEffect::Reveal));
    CallAnalysis { actions: shell.actions, is_readable: shell.is_readable }
}

/// Parses a script. Returns `None` if it is not valid, or nests too deeply.
pub fn parse(text: &str) -> Option<Program> {
    if nesting(text) >= MAX_NESTING {
        return None;
    }
    Parser::new(text.as_bytes(), &ParserOptions::default(), &SourceInfo::default())
        .parse_program()
        .ok()
}

fn nesting(text: &str) -> usize {
    let step = |depth: &mut usize, byte| {
        *depth = if matches!(byte, b'(' | b'{') {
            *depth + 1
        } else {
            depth.saturating_sub(usize::from(matches!(byte, b')' | b'}')))
        };
        Some(*depth)
    };
    text.bytes().scan(0, step).max().unwrap_or(0)
}

impl Interpreter<'_> {
    /// Follows a script, and returns what it prints.
    pub fn script(&mut self, text: &str, stdin: &Value) -> Value {
        let text = &self.lift_here_documents(text);
        let is_shallow = self.depth + nesting(text) < MAX_NESTING;
        let Some(program) = is_shallow.then(|| parse(text)).flatten() else {
            return self.give_up();
        };
        self.depth += 1;
        let printed = self.lists(&program.complete_commands, stdin);
        self.depth -= 1;
        printed
    }

    /// Returns whether one more level of nesting may be followed.
    pub fn can_nest(&self) -> bool {
        self.depth < MAX_NESTING
    }

    /// Notes that a part cannot be read, and returns what that part prints.
    pub fn give_up(&mut self) -> Value {
        self.is_readable = false;
        Value::unknown()
    }

    /// Notes that the command breaks a rule.
    pub fn breaks(&mut self, rule: Rule, reason: &'static str) {
        self.actions.push(CallEffect::Break(rule, reason));
    }

    /// Notes a reason for the strict posture to ask about the command.
    pub fn doubt(&mut self, reason: &'static str) {
        self.actions.push(CallEffect::Doubt(reason));
    }

    /// Follows a part of the command with the limits in `more` added to those around it.
    pub fn with_wait_limits(
        &mut self,
        more: WaitLimits,
        run: impl FnOnce(&mut Self) -> Value,
    ) -> Value {
        let outer = self.wait_limits;
        self.wait_limits.bound = outer.bound.max(more.bound);
        self.wait_limits.is_captured |= more.is_captured;
        let printed = run(self);
        self.wait_limits = outer;
        printed
    }

    /// Follows `run` in a subshell, whose directory and variables do not outlast it.
    pub fn in_subshell(&mut self, run: impl FnOnce(&mut Self) -> Value) -> Value {
        let outer = (self.cwd.clone(), self.variables.clone(), std::mem::take(&mut self.traps));
        let outer_jobs = self.jobs.len();
        let mut printed = run(self);
        self.jobs.truncate(outer_jobs);
        while let Some(trap) = self.traps.pop() {
            printed.push(self.code(&trap, &Value::unknown()));
        }
        (self.cwd, self.variables, self.traps) = outer;
        printed
    }

    /// Makes a path absolute, from the shell's current directory.
    pub fn absolute(&self, path: &str) -> String {
        self.absolute_from(&self.cwd, path)
    }

    /// Makes a path absolute, from `dir`.
    pub fn absolute_from(&self, dir: &str, path: &str) -> String {
        paths::absolute_in_shell(path).unwrap_or_else(|| match paths::with_slashes(path) {
            path if path.starts_with(UNKNOWN) => path.into(),
            path => format!("{}/{path}", dir.trim_end_matches('/')),
        })
    }

    /// Follows lists of commands, and returns what they print.
    pub fn lists<'l>(
        &mut self,
        lists: impl IntoIterator<Item = &'l CompoundList>,
        stdin: &Value,
    ) -> Value {
        let mut printed = Value::default();
        for item in lists.into_iter().flat_map(|list| &list.0) {
            let rest = item
                .0
                .additional
                .iter()
                .map(|(AndOr::And(pipeline) | AndOr::Or(pipeline))| pipeline);
            let mut wait_limits = WaitLimits::default();
            if matches!(item.1, SeparatorOperator::Async) {
                wait_limits.bound = WaitBound::Background;
                self.jobs.push(false);
            }
            for pipeline in [&item.0.first].into_iter().chain(rest) {
                printed.push(
                    self.with_wait_limits(wait_limits, |shell| shell.pipeline(pipeline, stdin)),
                );
            }
        }
        printed
    }

    fn pipeline(&mut self, pipeline: &Pipeline, stdin: &Value) -> Value {
        let mut flowing = stdin.clone();
        for (at, command) in pipeline.seq.iter().enumerate() {
            let readers = &pipeline.seq[at + 1..];
            let bound = readers.iter().map(WaitBound::of_reader).max().unwrap_or_default();
            let wait_limits = WaitLimits { bound, is_captured: !readers.is_empty() };
            flowing = self.with_wait_limits(wait_limits, |shell| shell.command(command, flowing));
            flowing.is_keyboard = false;
        }
        flowing
    }

    fn command(&mut self, command: &Command, mut stdin: Value) -> Value {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return self.give_up();
        }
        let (compound, redirects) = match command {
            Command::Simple(simple) => return self.simple(simple, stdin),
            Command::Compound(compound, redirects) => (compound, redirects),
            Command::Function(function) => {
                self.define(&function.fname.value, &function.body.0);
                return Value::default();
            }
            Command::ExtendedTest(..) => return Value::default(),
        };
        let diverted = redirects
            .iter()
            .flat_map(|list| &list.0)
            .filter(|redirect| self.redirect(redirect, &mut stdin))
            .count();
        let printed = self.compound(compound, &stdin);
        if diverted > 0 { Value::default() } else { printed }
    }

    fn compound(&mut self, compound: &CompoundCommand, stdin: &Value) -> Value {
        match compound {
            CompoundCommand::BraceGroup(group) => self.lists([&group.list], stdin),
            CompoundCommand::Subshell(subshell) => {
                self.in_subshell(|shell| shell.lists([&subshell.list], stdin))
            }
            CompoundCommand::ForClause(clause) => {
                let values = clause
                    .values
                    .as_ref()
                    .map(|words| words.iter().flat_map(|word| self.fields(word)).collect());
                let mut printed = Value::default();
                for value in values.unwrap_or_else(|| vec![Value::unknown()]) {
                    self.variables.insert(clause.variable_name.clone(), value);
                    printed.push(self.lists([&clause.body.list], stdin));
                }
                printed
            }
            CompoundCommand::ArithmeticForClause(clause) => self.lists([&clause.body.list], stdin),
            CompoundCommand::CaseClause(clause) => {
                self.lists(clause.cases.iter().flat_map(|case| &case.cmd), stdin)
            }
            CompoundCommand::IfClause(clause) => {
                let elses = clause
                    .elses
                    .iter()
                    .flatten()
                    .flat_map(|other| other.condition.iter().chain([&other.body]));
                self.lists([&clause.condition, &clause.then].into_iter().chain(elses), stdin)
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.lists([&clause.0, &clause.1.list], stdin)
            }
            CompoundCommand::Arithmetic(_) => Value::default(),
        }
    }

    fn simple(&mut self, simple: &SimpleCommand, mut stdin: Value) -> Value {
        let mut argv = Vec::new();
        let mut is_diverted = false;
        let name = simple.word_or_name.clone().map(Item::Word);
        let prefix = simple.prefix.iter().flat_map(|items| &items.0);
        let suffix = simple.suffix.iter().flat_map(|items| &items.0);
        for item in prefix.chain(&name).chain(suffix) {
            match item {
                Item::IoRedirect(redirect) => is_diverted |= self.redirect(redirect, &mut stdin),
                Item::Word(word) => argv.extend(self.fields(word)),
                Item::AssignmentWord(assignment, word) => {
                    let declares = argv.first().is_none_or(|name: &Value| {
                        matches!(&*name.text, "export" | "local" | "declare" | "readonly")
                    });
                    match &assignment.name {
                        AssignmentName::VariableName(name) if declares => {
                            self.assign(name, &assignment.value, assignment.append)
                        }
                        _ => argv.push(self.expand(word)),
                    }
                }
                Item::ProcessSubstitution(_, subshell) => {
                    let content =
                        self.in_subshell(|shell| shell.lists([&subshell.list], &Value::unknown()));
                    argv.push(Value { text: "/dev/fd/63".into(), ..content });
                }
            }
        }
        let printed = self.with_wait_limits(
            WaitLimits { bound: WaitBound::None, is_captured: is_diverted },
            |shell| shell.call_function(&argv, &stdin).unwrap_or_else(|| shell.run(&argv, stdin)),
        );
        if is_diverted { Value::default() } else { printed }
    }

    fn define(&mut self, name: &str, body: &CompoundCommand) {
        let compact: String = body.to_string().split_whitespace().collect();
        if compact.contains(&format!("{{{name}|{name}&")) {
            self.breaks(
                Rule::Catastrophic,
                "it would start processes until the machine has room for no more",
            );
        }
        self.functions.insert(name.into(), body.clone());
    }

    /// Follows a call of a shell function, or returns `None` if there is no such function. One that
    /// calls itself is followed once.
    fn call_function(&mut self, argv: &[Value], stdin: &Value) -> Option<Value> {
        let (name, args) = argv.split_first().filter(|_| self.can_nest())?;
        let (name, body) = self.functions.remove_entry(&name.text)?;
        let outer = self.replace_parameters(args);
        self.depth += 1;
        let printed = self.compound(&body, stdin);
        self.depth -= 1;
        self.replace_parameters(&outer);
        self.functions.insert(name, body);
        Some(printed)
    }
}
