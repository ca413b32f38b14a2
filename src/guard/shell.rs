//! Follows a command line without running it: its variables, its directory, and what flows through its pipes.

use std::collections::HashMap;

use brush_parser::ast::{
    AndOr, AssignmentName, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList,
    IoFileRedirectKind, IoFileRedirectTarget, IoRedirect, Pipeline, SimpleCommand,
};
use brush_parser::{Parser, ParserOptions};

use super::Action;
use super::places::Places;
use super::words::{UNKNOWN, Value};
use crate::platform::env::Env;

/// The parser recurses, and so do we.
const MAX_NESTING: usize = 40;
const MAX_STEPS: usize = 20_000;

/// A shell that only notes what it would do.
pub struct Shell<'a> {
    pub places: &'a Places,
    pub cwd: String,
    pub variables: HashMap<String, Value>,
    pub actions: Vec<Action>,
    /// Followed when the shell that set them ends.
    pub traps: Vec<Value>,
    pub env: &'a Env,
    functions: HashMap<String, CompoundCommand>,
    is_readable: bool,
    depth: usize,
    steps: usize,
}

/// What the command line would do, and whether all of it could be read.
pub fn follow(command: &str, cwd: String, places: &Places, env: &Env) -> (Vec<Action>, bool) {
    let mut shell = Shell {
        places,
        cwd,
        variables: HashMap::new(),
        actions: Vec::new(),
        traps: Vec::new(),
        env,
        functions: HashMap::new(),
        is_readable: true,
        depth: 0,
        steps: 0,
    };
    let printed = shell.in_subshell(|shell| shell.script(command, &Value::unknown()));
    shell.actions.extend(printed.files.into_iter().map(Action::Reveal));
    (shell.actions, shell.is_readable)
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

impl Shell<'_> {
    /// Returns what it prints.
    pub fn script(&mut self, text: &str, stdin: &Value) -> Value {
        let is_shallow = self.depth + nesting(text) < MAX_NESTING;
        let program = is_shallow.then(|| Parser::new(text.as_bytes(), &ParserOptions::default()).parse_program());
        let Some(Ok(program)) = program else {
            self.is_readable = false;
            return Value::unknown();
        };
        self.depth += 1;
        let printed = self.lists(&program.complete_commands, stdin);
        self.depth -= 1;
        printed
    }

    pub fn in_subshell(&mut self, run: impl FnOnce(&mut Self) -> Value) -> Value {
        let outer = (self.cwd.clone(), self.variables.clone(), std::mem::take(&mut self.traps));
        let mut printed = run(self);
        while let Some(trap) = self.traps.pop() {
            printed.push(self.code(&trap, &Value::unknown()));
        }
        (self.cwd, self.variables, self.traps) = outer;
        printed
    }

    pub fn absolute(&self, path: &str) -> String {
        if path.starts_with(['/', UNKNOWN]) {
            path.into()
        } else {
            format!("{}/{path}", self.cwd.trim_end_matches('/'))
        }
    }

    fn lists<'l>(&mut self, lists: impl IntoIterator<Item = &'l CompoundList>, stdin: &Value) -> Value {
        let mut printed = Value::default();
        for item in lists.into_iter().flat_map(|list| &list.0) {
            let rest = item.0.additional.iter().map(|(AndOr::And(pipeline) | AndOr::Or(pipeline))| pipeline);
            for pipeline in [&item.0.first].into_iter().chain(rest) {
                printed.push(self.pipeline(pipeline, stdin));
            }
        }
        printed
    }

    fn pipeline(&mut self, pipeline: &Pipeline, stdin: &Value) -> Value {
        pipeline.seq.iter().fold(stdin.clone(), |stdin, command| self.command(command, stdin))
    }

    fn command(&mut self, command: &Command, mut stdin: Value) -> Value {
        self.steps += 1;
        if self.steps > MAX_STEPS {
            self.is_readable = false;
            return Value::unknown();
        }
        let (compound, redirects) = match command {
            Command::Simple(simple) => return self.simple(simple, stdin),
            Command::Compound(compound, redirects) => (compound, redirects),
            Command::Function(function) => {
                self.functions.insert(function.fname.value.clone(), function.body.0.clone());
                return Value::default();
            }
            Command::ExtendedTest(..) => return Value::default(),
        };
        let diverted =
            redirects.iter().flat_map(|list| &list.0).filter(|redirect| self.redirect(redirect, &mut stdin)).count();
        let printed = self.compound(compound, &stdin);
        if diverted > 0 { Value::default() } else { printed }
    }

    fn compound(&mut self, compound: &CompoundCommand, stdin: &Value) -> Value {
        match compound {
            CompoundCommand::BraceGroup(group) => self.lists([&group.list], stdin),
            CompoundCommand::Subshell(subshell) => self.in_subshell(|shell| shell.lists([&subshell.list], stdin)),
            CompoundCommand::ForClause(clause) => {
                let values =
                    clause.values.as_ref().map(|words| words.iter().flat_map(|word| self.fields(word)).collect());
                let mut printed = Value::default();
                for value in values.unwrap_or_else(|| vec![Value::unknown()]) {
                    self.variables.insert(clause.variable_name.clone(), value);
                    printed.push(self.lists([&clause.body.list], stdin));
                }
                printed
            }
            CompoundCommand::ArithmeticForClause(clause) => self.lists([&clause.body.list], stdin),
            CompoundCommand::CaseClause(clause) => self.lists(clause.cases.iter().flat_map(|case| &case.cmd), stdin),
            CompoundCommand::IfClause(clause) => {
                let elses = clause.elses.iter().flatten().flat_map(|other| other.condition.iter().chain([&other.body]));
                self.lists([&clause.condition, &clause.then].into_iter().chain(elses), stdin)
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.lists([&clause.0, &clause.1.list], stdin)
            }
            CompoundCommand::Coprocess(coprocess) => self.command(&coprocess.body, Value::unknown()),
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
                    let declares = argv
                        .first()
                        .is_none_or(|name: &Value| matches!(&*name.text, "export" | "local" | "declare" | "readonly"));
                    match &assignment.name {
                        AssignmentName::VariableName(name) if declares => {
                            self.assign(name, &assignment.value, assignment.append)
                        }
                        _ => argv.push(self.expand(word)),
                    }
                }
                Item::ProcessSubstitution(_, subshell) => {
                    let content = self.in_subshell(|shell| shell.lists([&subshell.list], &Value::unknown()));
                    argv.push(Value { text: "/dev/fd/63".into(), ..content });
                }
            }
        }
        let printed = self.call_function(&argv, &stdin).unwrap_or_else(|| self.run(&argv, stdin));
        if is_diverted { Value::default() } else { printed }
    }

    /// `None` if there is no such function. One that calls itself is followed once.
    fn call_function(&mut self, argv: &[Value], stdin: &Value) -> Option<Value> {
        let (name, args) = argv.split_first().filter(|_| self.depth < MAX_NESTING)?;
        let (name, body) = self.functions.remove_entry(&name.text)?;
        let outer = self.replace_parameters(args);
        self.depth += 1;
        let printed = self.compound(&body, stdin);
        self.depth -= 1;
        self.replace_parameters(&outer);
        self.functions.insert(name, body);
        Some(printed)
    }

    /// Returns whether it sends stdout elsewhere.
    fn redirect(&mut self, redirect: &IoRedirect, stdin: &mut Value) -> bool {
        let (fd, target, appends) = match redirect {
            IoRedirect::File(_, IoFileRedirectKind::Read, IoFileRedirectTarget::Filename(file)) => {
                let file = self.expand(file);
                *stdin = Value { files: vec![self.absolute(&file.text)], ..Value::unknown() };
                return false;
            }
            IoRedirect::File(_, _, IoFileRedirectTarget::ProcessSubstitution(_, subshell)) => {
                *stdin = self.in_subshell(|shell| shell.lists([&subshell.list], &Value::unknown()));
                return false;
            }
            IoRedirect::HereDocument(_, here) => {
                *stdin = self.here_document(here);
                return false;
            }
            IoRedirect::HereString(_, word) => {
                *stdin = self.expand(word);
                return false;
            }
            IoRedirect::File(fd, kind, IoFileRedirectTarget::Filename(file)) => {
                (*fd, file, matches!(kind, IoFileRedirectKind::Append))
            }
            IoRedirect::OutputAndError(file, appends) => (None, file, *appends),
            IoRedirect::File(..) => return false,
        };
        let target = self.expand(target);
        let path = self.absolute(&target.text);
        let is_terminal = matches!(&*path, "/dev/stdout" | "/dev/stderr" | "/dev/tty");
        self.actions.push(if appends { Action::Write(path) } else { Action::Overwrite(path) });
        fd.is_none_or(|fd| fd == 1) && !is_terminal
    }
}
