//! Finds the paths that a text names, and that a run's workers may not change.

use std::path::Path;

use crate::contract::Paths;
use crate::error::Result;
use crate::plans::document::distinct;
use crate::plans::store::Run;

/// Lists the paths in `text` that are outside the run's allowed ones. Those that are forbidden are
/// left out.
pub fn outside_allow(run: &Run, text: &str) -> Result<Vec<String>> {
    let mut named = paths_in(text, &run.spec.origin_cwd());
    // Workers speak of the plan all the time, and never need to change it.
    named.retain(|path| run.state.file.as_ref().is_none_or(|plan| !plan.ends_with(path)));
    only_outside_allow(run, named)
}

/// Keeps those of `paths` that a worker may not change only because they are outside the run's
/// allowed ones.
pub fn only_outside_allow(run: &Run, mut paths: Vec<String>) -> Result<Vec<String>> {
    let allowed = Paths::new(&run.state.allow(), &[])?;
    let forbidden = Paths::new(&[], &run.state.orders().wanted.terms.forbid.0)?;
    paths.retain(|path| {
        allowed.violation(path.as_ref()).is_some() && forbidden.violation(path.as_ref()).is_none()
    });
    Ok(paths)
}

/// Lists the paths in a text. A word is a path if `dir` has such a file, or if it has an extension,
/// and a folder or backticks.
fn paths_in(text: &str, dir: &Path) -> Vec<String> {
    let path_in = |word: &str| {
        let path =
            word.trim_start_matches(|c: char| "`'\"([*".contains(c)).trim_start_matches("./");
        let path = path
            .split([':', '`', '\'', '"', ')', ']', '*'])
            .next()?
            .trim_end_matches(['.', ',', ';', '?', '!']);
        let is_plain = path.chars().all(|c| c.is_alphanumeric() || "._-/@".contains(c));
        let is_extension =
            |end: &str| end.len() <= 5 && end.starts_with(|c: char| c.is_ascii_lowercase());
        let has_extension =
            Path::new(path).extension().and_then(|end| end.to_str()).is_some_and(is_extension);
        let is_inside = is_plain && !path.starts_with('/') && !path.contains("..");
        let is_marked = path.contains('/') || word.contains('`');
        (is_inside && (dir.join(path).is_file() || has_extension && is_marked))
            .then(|| path.to_owned())
    };
    distinct(text.split_whitespace().filter_map(path_in).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_path_is_told_from_a_word() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("Makefile"), "").unwrap();
        let text = "May I edit Makefile, `Cargo.toml` and (docs/a.md:3)? See e.g. \
                    https://x.org/a.md, and/or v1.2, or ../b.rs.";
        assert_eq!(super::paths_in(text, dir.path()), ["Makefile", "Cargo.toml", "docs/a.md"]);
    }
}
