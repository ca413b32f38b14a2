//! Splits PowerShell into commands and words. It knows quoting, and no grammar beyond that.

use std::iter::Peekable;
use std::str::Chars;

/// One command, or one expression, of a script.
#[derive(Default)]
pub struct Statement {
    pub words: Vec<Word>,
    /// Whether the statement before it feeds it.
    pub is_piped: bool,
}

/// A word without its quotes.
#[derive(Default)]
pub struct Word {
    pub text: String,
    /// Whether a `$` in it is only a character.
    pub is_literal: bool,
    /// Whether it was quoted. A quoted word at the start of a statement is a value, and no command.
    pub is_quoted: bool,
}

/// The statements so far, the last of which is still open.
struct Lexer<'a> {
    rest: Peekable<Chars<'a>>,
    statements: Vec<Statement>,
    open: Statement,
    word: Option<Word>,
}

/// Splits a script into statements. What is inside brackets comes out as statements of its own.
/// Returns `None` if a quote or a comment is not closed.
pub fn statements(script: &str) -> Option<Vec<Statement>> {
    let mut lexer = Lexer {
        rest: script.chars().peekable(),
        statements: Vec::new(),
        open: Statement::default(),
        word: None,
    };
    while let Some(next) = lexer.rest.next() {
        lexer.take(next)?;
    }
    lexer.end_statement();
    Some(lexer.statements)
}

impl Lexer<'_> {
    fn take(&mut self, next: char) -> Option<()> {
        let starts_word = self.word.is_none();
        match next {
            '`' => {
                self.rest.next_if_eq(&'\r');
                match self.rest.next()? {
                    '\n' => self.end_word(),
                    escaped => self.word().text.push(escaped),
                }
            }
            '#' if starts_word => while self.rest.next_if(|next| *next != '\n').is_some() {},
            '<' if self.rest.next_if_eq(&'#').is_some() => _ = self.until("#>")?,
            '@' if matches!(self.rest.peek(), Some('\'' | '"')) => {
                let quote = self.rest.next()?;
                let text = self.until(&format!("\n{quote}@"))?;
                self.add_quoted(&text, quote);
            }
            '\'' | '"' => {
                let text = self.quoted(next)?;
                self.add_quoted(&text, next);
            }
            '$' if self.rest.next_if_eq(&'{').is_some() => {
                let name = self.until("}")?;
                self.word().text += &format!("${{{name}}}");
            }
            '|' => {
                self.end_statement();
                self.open.is_piped = self.rest.next_if_eq(&'|').is_none();
            }
            '&' if starts_word && self.open.words.is_empty() && self.rest.peek() != Some(&'&') => {
                self.open.words.push(Word { text: "&".into(), ..Word::default() });
            }
            '&' if !starts_word && self.word().text.ends_with('>') => self.word().text.push(next),
            '&' => {
                self.rest.next_if_eq(&'&');
                self.end_statement();
            }
            ';' | '\n' | '(' | ')' | '{' | '}' => self.end_statement(),
            '=' if self.is_after_variable() => {
                self.end_word();
                self.open.words.push(Word { text: "=".into(), ..Word::default() });
            }
            _ if next == ',' || next.is_whitespace() => self.end_word(),
            _ => self.word().text.push(next),
        }
        Some(())
    }

    fn is_after_variable(&self) -> bool {
        let mut words = self.open.words.iter().chain(&self.word);
        words.next().is_some_and(|first| first.text.starts_with('$')) && words.next().is_none()
    }

    fn word(&mut self) -> &mut Word {
        self.word.get_or_insert_default()
    }

    fn add_quoted(&mut self, text: &str, quote: char) {
        let word = self.word();
        word.is_quoted |= word.text.is_empty();
        word.is_literal = quote == '\'';
        word.text += text;
    }

    /// Reads up to the closing quote. A doubled quote stands for itself.
    fn quoted(&mut self, quote: char) -> Option<String> {
        let mut text = String::new();
        loop {
            match self.rest.next()? {
                '`' if quote == '"' => text.push(self.rest.next()?),
                next if next == quote && self.rest.next_if_eq(&quote).is_none() => {
                    return Some(text);
                }
                next => text.push(next),
            }
        }
    }

    fn until(&mut self, end: &str) -> Option<String> {
        let mut text = String::new();
        while !text.ends_with(end) {
            text.push(self.rest.next()?);
        }
        text.truncate(text.len() - end.len());
        Some(text)
    }

    fn end_word(&mut self) {
        self.open.words.extend(self.word.take());
    }

    fn end_statement(&mut self) {
        self.end_word();
        if !self.open.words.is_empty() {
            self.statements.push(std::mem::take(&mut self.open));
        }
    }
}
