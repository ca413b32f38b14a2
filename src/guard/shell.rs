//! Follows a command line without running it: its variables, its directory, and what flows through its pipes.

use std::collections::HashMap;

use brush_parser::ast::{
    AndOr, AssignmentName, AssignmentValue, Command, CommandPrefixOrSuffixItem as Item, CompoundCommand, CompoundList,
    IoFileRedirectKind, IoFileRedirectTarget, IoRedirect, Pipeline, SimpleCommand, Word,
};
use brush_parser::word::{self, Parameter, ParameterExpr, SpecialParameter, TildeExpr, WordPiece, WordPieceWithSource};
use brush_parser::{Parser, ParserOptions};

use super::Action;
use super::places::Places;
use crate::env::Env;

/// Stands for text that is only known at run time. No real argument can hold it.
pub const UNKNOWN: char = '\0';

/// The parser recurses, and so do we.
const MAX_NESTING: usize = 40;
const MAX_STEPS: usize = 20_000;

/// An argument, a variable, or what flows through a pipe.
#[derive(Clone, Debug, Default)]
pub struct Value {
    pub text: String,
    pub is_downloaded: bool,
    /// The files whose content is in it.
    pub files: Vec<String>,
}

impl Value {
    pub fn known(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub fn unknown() -> Self {
        Self::known(UNKNOWN)
    }

    pub fn push(&mut self, more: Self) {
        self.text += &more.text;
        self.is_downloaded |= more.is_downloaded;
        self.files.extend(more.files);
    }
}

pub struct Shell<'a> {
    pub places: &'a Places,
    pub cwd: String,
    pub variables: HashMap<String, Value>,
    pub actions: Vec<Action>,
    env: &'a Env,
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
        env,
        is_readable: true,
        depth: 0,
        steps: 0,
    };
    let printed = shell.script(command, &Value::unknown());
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
        let outer = (self.cwd.clone(), self.variables.clone());
        let printed = run(self);
        (self.cwd, self.variables) = outer;
        printed
    }

    pub fn absolute(&self, path: &str) -> String {
        if path.starts_with(['/', UNKNOWN]) {
            path.into()
        } else {
            format!("{}/{path}", self.cwd.trim_end_matches('/'))
        }
    }

    pub fn variable(&self, name: &str) -> Option<Value> {
        let inherited = || if name == "PWD" { Some(self.cwd.as_str()) } else { self.env.get(name) };
        self.variables.get(name).cloned().or_else(|| inherited().map(Value::known))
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
            // Followed where it is defined, with its arguments unknown.
            Command::Function(function) => {
                return self.in_subshell(|shell| shell.compound(&function.body.0, &Value::unknown()));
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
                let values = clause.values.as_ref().map(|words| words.iter().map(|word| self.expand(word)).collect());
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
        let (mut argv, mut is_diverted) = (Vec::new(), false);
        let name = simple.word_or_name.clone().map(Item::Word);
        let (prefix, suffix) =
            (simple.prefix.iter().flat_map(|items| &items.0), simple.suffix.iter().flat_map(|items| &items.0));
        for item in prefix.chain(&name).chain(suffix) {
            match item {
                Item::IoRedirect(redirect) => is_diverted |= self.redirect(redirect, &mut stdin),
                Item::Word(word) => argv.extend(self.fields(word)),
                Item::AssignmentWord(assignment, word) => {
                    let declares = argv
                        .first()
                        .is_none_or(|name: &Value| matches!(&*name.text, "export" | "local" | "declare" | "readonly"));
                    match (&assignment.name, &assignment.value) {
                        (AssignmentName::VariableName(name), AssignmentValue::Scalar(value))
                            if declares && !assignment.append =>
                        {
                            let value = self.expand(value);
                            self.variables.insert(name.clone(), value);
                        }
                        (AssignmentName::VariableName(name), _) if declares => {
                            _ = self.variables.insert(name.clone(), Value::unknown())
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
        let printed = self.run(&argv, stdin);
        if is_diverted { Value::default() } else { printed }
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
                let pieces =
                    here.requires_expansion.then(|| word::parse_heredoc(&here.doc.value, &ParserOptions::default()));
                *stdin = pieces
                    .and_then(Result::ok)
                    .map_or_else(|| Value::known(&here.doc.value), |pieces| self.pieces(&pieces));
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

    /// An unquoted variable splits into words, and `{a,b}` into its alternatives.
    fn fields(&mut self, word: &Word) -> Vec<Value> {
        let value = self.expand(word);
        let with_text = |text: String| Value { text, ..value.clone() };
        let alternatives = value.text.split_once('{').and_then(|(start, rest)| Some((start, rest.split_once('}')?)));
        match alternatives {
            _ if word.value.starts_with(['"', '\'']) || word.value.contains('\\') => vec![value],
            Some((start, (choices, end))) if choices.contains(',') => {
                choices.split(',').map(|choice| with_text(format!("{start}{choice}{end}"))).collect()
            }
            _ if word.value.starts_with('$') => {
                value.text.split_whitespace().map(|field| with_text(field.into())).collect()
            }
            _ => vec![value],
        }
    }

    fn expand(&mut self, word: &Word) -> Value {
        self.expand_text(&word.value)
    }

    fn expand_text(&mut self, text: &str) -> Value {
        word::parse(text, &ParserOptions::default()).map_or_else(|_| Value::unknown(), |pieces| self.pieces(&pieces))
    }

    fn pieces(&mut self, pieces: &[WordPieceWithSource]) -> Value {
        let mut value = Value::default();
        for piece in pieces {
            value.push(match &piece.piece {
                WordPiece::Text(text) | WordPiece::SingleQuotedText(text) | WordPiece::AnsiCQuotedText(text) => {
                    Value::known(text)
                }
                WordPiece::EscapeSequence(text) => Value::known(text.strip_prefix('\\').unwrap_or(text)),
                WordPiece::DoubleQuotedSequence(inner) | WordPiece::GettextDoubleQuotedSequence(inner) => {
                    self.pieces(inner)
                }
                WordPiece::TildeExpansion(TildeExpr::Home) => Value::known(self.env.home().to_string_lossy()),
                WordPiece::TildeExpansion(TildeExpr::UserHome(user)) => Value::known(format!("/home/{user}")),
                WordPiece::TildeExpansion(_) => Value::unknown(),
                WordPiece::ParameterExpansion(expression) => self.parameter(expression),
                WordPiece::CommandSubstitution(script) | WordPiece::BackquotedCommandSubstitution(script) => {
                    let printed = self.in_subshell(|shell| shell.script(script, &Value::unknown()));
                    Value { text: printed.text.trim_end_matches('\n').into(), ..printed }
                }
                WordPiece::ArithmeticExpression(_) => Value::known("0"),
            });
        }
        value
    }

    fn parameter(&mut self, expression: &ParameterExpr) -> Value {
        let (parameter, default) = match expression {
            ParameterExpr::Parameter { parameter, indirect: false }
            | ParameterExpr::IndicateErrorIfNullOrUnset { parameter, indirect: false, .. } => (parameter, None),
            ParameterExpr::UseDefaultValues { parameter, indirect: false, default_value, .. } => {
                (parameter, default_value.as_ref())
            }
            _ => return Value::unknown(),
        };
        let value = match parameter {
            Parameter::Named(name) => self.variable(name),
            Parameter::Positional(index) => self.variable(&index.to_string()),
            Parameter::Special(SpecialParameter::ProcessId) => Some(Value::known("1234")),
            _ => None,
        };
        value.or_else(|| Some(self.expand_text(default?))).unwrap_or_else(Value::unknown)
    }
}
