//! Expands words and variables, as far as their values are known before run time.

use brush_parser::ParserOptions;
use brush_parser::ast::{AssignmentValue, Word};
use brush_parser::word::{
    self, Parameter, ParameterExpr, SpecialParameter, WordPiece, WordPieceWithSource,
};

use super::shell::Interpreter;
use super::value::{NEXT_ELEMENT, Value};

/// Stands for `$$`. No real process has so high a number.
const OWN_PID: &str = "99999999";

impl Interpreter<'_> {
    /// Returns a variable's value: the script's own, or else the environment's.
    pub fn variable(&self, name: &str) -> Option<Value> {
        let inherited = || if name == "PWD" { Some(self.cwd.as_str()) } else { self.env.get(name) };
        self.variables.get(name).cloned().or_else(|| inherited().map(Value::known))
    }

    /// Assigns to a variable, or appends to it.
    pub fn assign(&mut self, name: &str, value: &AssignmentValue, appends: bool) {
        let before = appends.then(|| self.variable(name)).flatten();
        let value = match value {
            AssignmentValue::Scalar(word) => {
                Value::joined(before.iter().chain([&self.expand(word)]), "")
            }
            AssignmentValue::Array(words) => {
                let added: Vec<_> = words.iter().flat_map(|(_, word)| self.fields(word)).collect();
                Value::joined(before.iter().chain(&added), NEXT_ELEMENT)
            }
        };
        self.variables.insert(name.into(), value);
    }

    /// Sets `$@`, and with it `$1` and so on. Returns what they were.
    pub fn replace_parameters(&mut self, parameters: &[Value]) -> Vec<Value> {
        let all = Value::joined(parameters, NEXT_ELEMENT);
        self.variables.insert("@".into(), all).map(|before| before.elements()).unwrap_or_default()
    }

    /// Expands a word into arguments. An unquoted variable splits into words, and `{a,b}` into its
    /// alternatives.
    pub fn fields(&mut self, word: &Word) -> Vec<Value> {
        let value = self.expand(word);
        let alternatives = value
            .text
            .split_once('{')
            .and_then(|(start, rest)| Some((start, rest.split_once('}')?)));
        match alternatives {
            _ if value.text.contains(NEXT_ELEMENT) => value.elements(),
            _ if word.value.starts_with(['"', '\'']) || word.value.contains('\\') => vec![value],
            Some((start, (choices, end))) if choices.contains(',') => choices
                .split(',')
                .map(|choice| value.with_text(format!("{start}{choice}{end}")))
                .collect(),
            _ if word.value.starts_with('$') => value.words(),
            _ => vec![value],
        }
    }

    /// Expands a word into one value.
    pub fn expand(&mut self, word: &Word) -> Value {
        self.expand_text(&word.value)
    }

    fn expand_text(&mut self, text: &str) -> Value {
        self.try_expand(text).unwrap_or_else(Value::unknown)
    }

    /// Expands text as a word, or returns `None` if it cannot be parsed.
    pub fn try_expand(&mut self, text: &str) -> Option<Value> {
        word::parse(text, &ParserOptions::default()).ok().map(|pieces| self.pieces(&pieces))
    }

    fn pieces(&mut self, pieces: &[WordPieceWithSource]) -> Value {
        let mut value = Value::default();
        for piece in pieces {
            value.push(match &piece.piece {
                WordPiece::Text(text)
                | WordPiece::SingleQuotedText(text)
                | WordPiece::AnsiCQuotedText(text) => Value::known(text),
                WordPiece::EscapeSequence(text) => {
                    Value::known(text.strip_prefix('\\').unwrap_or(text))
                }
                WordPiece::DoubleQuotedSequence(inner)
                | WordPiece::GettextDoubleQuotedSequence(inner) => self.pieces(inner),
                WordPiece::TildePrefix(user) if user.is_empty() => {
                    Value::known(self.env.home().to_string_lossy())
                }
                WordPiece::TildePrefix(user) if user.starts_with(char::is_alphabetic) => {
                    Value::known(format!("/home/{user}"))
                }
                WordPiece::TildePrefix(_) => Value::unknown(),
                WordPiece::ParameterExpansion(expression) => {
                    self.expression(expression).unwrap_or_else(Value::unknown)
                }
                WordPiece::CommandSubstitution(script)
                | WordPiece::BackquotedCommandSubstitution(script) => {
                    let printed = self.in_subshell(|shell| shell.script(script, &Value::unknown()));
                    Value { text: printed.text.trim_end_matches('\n').into(), ..printed }
                }
                WordPiece::ArithmeticExpression(_) => Value::known("0"),
            });
        }
        value
    }

    fn expression(&mut self, expression: &ParameterExpr) -> Option<Value> {
        match expression {
            ParameterExpr::Parameter { parameter, indirect: false }
            | ParameterExpr::IndicateErrorIfNullOrUnset { parameter, indirect: false, .. } => {
                self.parameter(parameter)
            }
            ParameterExpr::UseDefaultValues {
                parameter, indirect: false, default_value, ..
            } => self
                .parameter(parameter)
                .or_else(|| Some(self.expand_text(default_value.as_ref()?))),
            // `${file%.ext}` names a neighbour of the file.
            ParameterExpr::RemoveSmallestSuffixPattern {
                parameter,
                indirect: false,
                pattern: Some(suffix),
            } => {
                let value =
                    self.parameter(parameter).filter(|_| !suffix.contains('/') || suffix == "/")?;
                Some(value.with_text(value.text.strip_suffix(suffix).unwrap_or(&value.text)))
            }
            _ => None,
        }
    }

    fn parameter(&self, parameter: &Parameter) -> Option<Value> {
        let element = |name, index| {
            self.variable(name)?
                .elements()
                .into_iter()
                .nth(index)
                .filter(|value| !value.text.is_empty())
        };
        match parameter {
            Parameter::Named(name) | Parameter::NamedWithAllIndices { name, .. } => {
                self.variable(name)
            }
            Parameter::NamedWithIndex { name, index } => element(name, index.parse().ok()?),
            Parameter::Positional(number) => element("@", (*number as usize).checked_sub(1)?),
            Parameter::Special(SpecialParameter::AllPositionalParameters { .. }) => {
                self.variable("@")
            }
            Parameter::Special(SpecialParameter::ShellName) => self.variable("0"),
            Parameter::Special(SpecialParameter::ProcessId) => Some(Value::known(OWN_PID)),
            Parameter::Special(_) => None,
        }
    }
}
