//! Where a command's input comes from, and where its output goes.

use brush_parser::ast::{IoFileRedirectKind, IoFileRedirectTarget, IoRedirect};

use super::action::CallEffect;
use super::shell::Interpreter;
use super::value::{HereDocument, Value};

impl Interpreter<'_> {
    /// Follows one redirection, and returns whether it sends stdout elsewhere.
    pub fn redirect(&mut self, redirect: &IoRedirect, stdin: &mut Value) -> bool {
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
                let document =
                    HereDocument { text: here.doc.value.clone(), expands: here.requires_expansion };
                *stdin = self.read_here_document(&document);
                return false;
            }
            IoRedirect::HereString(_, word) => {
                *stdin = match self.lifted(&word.value) {
                    Some(document) => self.read_here_document(&document),
                    None => self.expand(word),
                };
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
        self.actions.push(if appends {
            CallEffect::Write(path)
        } else {
            CallEffect::Overwrite(path)
        });
        fd.is_none_or(|fd| fd == 1) && !is_terminal
    }
}
