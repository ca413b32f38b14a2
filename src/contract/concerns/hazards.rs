//! Finds what belongs in no commit: a secret, a large file, a link out of the repository.

use std::collections::HashSet;

use super::{ChangedFile, Version, hash, resolve, split_path};
use crate::model::{Concern, ConcernKind};
use crate::text;

const MAX_FILE_SIZE: u64 = 50 << 20;
/// How much of a private key's first line identifies it. Every key has one this long, and a
/// placeholder has none.
const KEY_LINE: usize = 60;
/// The words that mark an environment file as a template, which is meant to be committed.
const TEMPLATES: [&str; 9] =
    ["example", "sample", "templ", "tmpl", "tpl", "dist", "default", "schema", "test"];
const SECRET_NAMES: [&str; 6] = ["SECRET", "TOKEN", "PASSWORD", "PASSWD", "_KEY", "APIKEY"];
const PLACEHOLDERS: [&str; 12] = [
    "your",
    "change",
    "example",
    "placeholder",
    "dummy",
    "replace",
    "xxx",
    "...",
    "<",
    "$",
    "secret",
    "password",
];

/// Collects the secrets, large files and outside links in a diff.
#[derive(Default)]
pub struct Hazards {
    /// The hashes of the blobs and secrets that were there before. Moving one is no concern.
    known: HashSet<u64>,
    /// The concerns, each with the hash of what it is about.
    found: Vec<(u64, Concern)>,
}

impl Hazards {
    /// Examines one changed file.
    pub fn add(&mut self, file: &ChangedFile<'_>) {
        let (dir, name) = split_path(file.path);
        if let Some(old) = &file.old {
            // The same link may lead elsewhere from another folder, and a template's copy is there
            // to be filled in.
            if !old.blob.is_link && !is_template(name) {
                self.known.insert(hash(&old.blob.id));
            }
            self.known.extend(private_keys(&old.text).map(hash));
            self.known.extend(secret_variables(name, &old.text).map(hash));
        }
        let Some(Version { blob, text }) = &file.new else { return };
        let mut report = |about: u64, kind: ConcernKind, message: String| {
            self.found.push((about, file.concern(kind, message)));
        };
        let whole = hash(&blob.id);
        if blob.is_link {
            if resolve(dir, text).is_none() {
                let message =
                    format!("a link to {}, outside the repository", text::line(text, 200));
                report(whole, ConcernKind::OutsideLink, message);
            }
            return;
        }
        if blob.size > MAX_FILE_SIZE {
            report(
                whole,
                ConcernKind::LargeFile,
                format!("a file of {} MB", blob.size.div_ceil(1 << 20)),
            );
        }
        for key in private_keys(text) {
            report(hash(key), ConcernKind::Secret, "a new private key".into());
        }
        if file.old.is_none() && (name.ends_with(".p12") || name.ends_with(".pfx")) {
            report(whole, ConcernKind::Secret, "a new store of private keys".into());
        }
        let is_private = name == ".env" || name.starts_with(".env.") && name.ends_with(".local");
        if file.old.is_none() && is_private && blob.size > 0 {
            report(
                whole,
                ConcernKind::Secret,
                "a new environment file, which may hold secrets".into(),
            );
        }
        for variable in secret_variables(name, text) {
            report(
                hash(variable),
                ConcernKind::Secret,
                "a new password, token or key in an environment file".into(),
            );
        }
    }

    /// Returns the concerns, except those about something that was there before.
    pub fn finish(self) -> Vec<Concern> {
        let new = self.found.into_iter().filter(|(about, _)| !self.known.contains(about));
        let mut concerns: Vec<_> = new.map(|(_, concern)| concern).collect();
        concerns.dedup_by(|later, first| (later.kind, &later.path) == (first.kind, &first.path));
        concerns
    }
}

/// Lists the private keys in a text, each by the start of its content. They may be quoted in code
/// or JSON.
fn private_keys(text: &str) -> impl Iterator<Item = String> {
    let headers = ["PRIVATE KEY-----", "PRIVATE KEY BLOCK-----", "\nPrivate-Lines: "];
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || c == '+' || c == '/';
    let starts = headers.into_iter().flat_map(|header| text.match_indices(header));
    starts.filter_map(move |(at, header)| {
        let before = &text[text.floor_char_boundary(at.saturating_sub(24))..at];
        let after = &text[at + header.len()..];
        let content =
            after[..after.floor_char_boundary(600)].split("-----").next()?.replace("\\n", "\n");
        let lines: Vec<_> =
            content.split(|c| !is_base64(c)).filter(|run| run.len() >= KEY_LINE).take(3).collect();
        (!before.contains("END ") && !lines.is_empty()).then(|| lines.concat())
    })
}

fn is_template(name: &str) -> bool {
    name.contains("env") && TEMPLATES.iter().any(|word| name.contains(word))
}

/// Lists the variables of an environment file that look like real secrets, with their values.
fn secret_variables<'a>(name: &str, text: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
    let is_env = (name.starts_with(".env.") || name.ends_with(".env") || name == ".envrc")
        && !is_template(name);
    let lines =
        if is_env { text } else { "" }.lines().filter(|line| !line.trim_start().starts_with('#'));
    lines.filter_map(|line| {
        let (variable, value) = line.split_once('=')?;
        let value = value.split_whitespace().next()?.trim_matches(['"', '\'']);
        let is_named_so =
            SECRET_NAMES.iter().any(|word| variable.contains(word)) && !variable.contains("PUBLI");
        let is_placeholder = PLACEHOLDERS.iter().any(|word| value.to_lowercase().contains(word));
        let is_random = value.len() >= 12
            && value.contains(char::is_numeric)
            && value.contains(char::is_alphabetic);
        (is_named_so && is_random && !is_placeholder).then_some((variable, value))
    })
}
