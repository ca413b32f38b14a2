//! Which paths a contract lets a worker change. Globs start at the worker's directory.

use std::path::{Component, Path, PathBuf};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use crate::error::{Kind, Result};
use crate::platform::paths;

/// A contract's globs, each as written and compiled.
pub struct Paths {
    allow: Vec<(String, GlobSet)>,
    forbid: Vec<(String, GlobSet)>,
}

impl Paths {
    /// Compiles the globs of the allowed and the forbidden paths.
    pub fn new(allow: &[String], forbid: &[String]) -> Result<Self> {
        let compile_all = |globs: &[String]| {
            globs.iter().map(|glob| Ok((glob.clone(), compile(glob)?))).collect::<Result<_>>()
        };
        Ok(Self { allow: compile_all(allow)?, forbid: compile_all(forbid)? })
    }

    /// Returns why the worker may not change `path`, if it may not.
    pub fn violation(&self, path: &Path) -> Option<String> {
        if let Some((glob, _)) = self.forbid.iter().find(|(_, set)| set.is_match(path)) {
            return Some(format!("forbidden by `{glob}`"));
        }
        // A wildcard would match `..`, but allows nothing outside the directory.
        let climbs = |path: &Path| {
            path.components().take_while(|part| *part == Component::ParentDir).count()
        };
        let allows = |(glob, set): &(String, GlobSet)| {
            climbs(glob.as_ref()) == climbs(path) && set.is_match(path)
        };
        (!self.allow.is_empty() && !self.allow.iter().any(allows))
            .then(|| "outside the allowed paths".into())
    }

    /// Returns `path` relative to `from`. Both are absolute.
    pub fn relative(path: &Path, from: &Path) -> PathBuf {
        let shared = path.components().zip(from.components()).take_while(|(a, b)| a == b).count();
        from.components()
            .skip(shared)
            .map(|_| Component::ParentDir)
            .chain(path.components().skip(shared))
            .collect()
    }
}

/// Compiles a glob. A directory stands for all that is in it, and `*.md` for such a name at any
/// depth.
fn compile(glob: &str) -> Result<GlobSet> {
    let bad = |why: &str| {
        Kind::Usage.error(
            format!("{glob:?} is not a usable glob: {why}"),
            "write it like 'src/**' or '*.md'",
        )
    };
    let slashed = paths::with_slashes(glob);
    let has_drive = matches!(Path::new(glob).components().next(), Some(Component::Prefix(_)));
    let trimmed = slashed.trim_start_matches("./").trim_end_matches('/');
    let pattern = match trimmed {
        _ if glob.is_empty() || has_drive || slashed.starts_with(['/', '!']) => {
            return Err(bad("it must be relative to the worker's directory"));
        }
        "" | "." => "**".into(),
        _ if trimmed.starts_with('*') && !trimmed.contains('/') => format!("**/{trimmed}"),
        _ => trimmed.into(),
    };
    let mut set = GlobSetBuilder::new();
    for pattern in [format!("{pattern}/**"), pattern] {
        set.add(
            GlobBuilder::new(&pattern)
                .literal_separator(true)
                .case_insensitive(paths::IGNORE_CASE)
                .build()
                .map_err(|error| bad(&error.kind().to_string()))?,
        );
    }
    set.build().map_err(|error| bad(&error.kind().to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_match_as_a_person_would_read_them() {
        let allows = |glob: &str, path: &str| {
            Paths::new(&[glob.into()], &[]).unwrap().violation(path.as_ref()).is_none()
        };
        let allowed = [
            ("src", "src/a/b.rs"),
            ("./src/", "src/a"),
            ("*.md", "docs/a.md"),
            ("src/**", "src/a\nb"),
            (".", "é"),
            ("../lib", "../lib/a"),
        ];
        let refused = [
            ("src", "vendor/src/a"),
            ("src/*.rs", "src/a/b.rs"),
            ("**", "../a"),
            ("*.md", "../a.md"),
            ("a.md", "docs/a.md"),
        ];
        assert_eq!(allowed.map(|(glob, path)| allows(glob, path)), [true; 6]);
        assert_eq!(refused.map(|(glob, path)| allows(glob, path)), [false; 5]);
    }

    #[test]
    fn separators_and_letter_case_count_as_they_do_for_files() {
        let forbids = |glob: &str| {
            Paths::new(&[], &[glob.into()]).unwrap().violation("src/Keys/a".as_ref()).is_some()
        };
        assert_eq!(forbids("SRC/keys"), paths::IGNORE_CASE);
        assert_eq!(forbids(r".\src\Keys\**"), crate::platform::IS_WINDOWS);
        assert_eq!(Paths::new(&[r"C:\src".into()], &[]).is_err(), crate::platform::IS_WINDOWS);
    }
}
