//! Explains a failure that the sandbox may have caused. The kernel tells only the program that it
//! refuses, so this goes by what that has printed.

use std::path::{Path, PathBuf};

use super::Sandbox;
use super::policy::resolved;

/// How programs report a refused write, in lower case. Java's often give no reason.
const SIGNS: [&str; 10] = [
    "permission denied",
    "permissionerror",
    "operation not permitted",
    "eacces",
    "accessdenied",
    "not writable",
    "could not create",
    "couldn't create",
    "cannot create",
    "failed to create",
];

const NEEDS_FULL: &str =
    "note: this ran in the sandbox, where `sudo` cannot work. Use `--access full`";

impl Sandbox {
    /// Adds a line to a failed command's output that says how to lift the denial, if it shows one.
    pub fn explain_in(&self, output: &mut String) {
        if let Some(note) = self.explain(output) {
            *output = format!("{}\n{note}", output.trim_end());
        }
    }

    fn explain(&self, output: &str) -> Option<String> {
        if output.contains("\"no new privileges\" flag") {
            return Some(NEEDS_FULL.into());
        }
        let is_sign = |line: &&str| SIGNS.iter().any(|sign| line.to_lowercase().contains(sign));
        let signs: Vec<_> = output.lines().filter(is_sign).collect();
        let is_denied =
            |path: &PathBuf| !self.grants.writable.iter().any(|granted| path.starts_with(granted));
        let paths: Vec<_> =
            signs.iter().flat_map(|line| last_path_in(line)).map(resolved).collect();
        let Some(denied) = paths.iter().find(|path| is_denied(path)) else {
            let unnamed = "note: this ran in the sandbox. If that is what denied it, add the path \
                           to `writable` under `[sandbox]` in your settings, or use `--access \
                           full`";
            return (paths.is_empty() && !signs.is_empty()).then(|| unnamed.into());
        };
        let cause = format!("note: the sandbox does not let this write to {}.", denied.display());
        if denied.iter().any(|part| part == ".git") {
            return Some(format!("{cause} To change the repository itself, use `--access full`"));
        }
        Some(format!(
            "{cause} To allow that, put `writable = [{}]` under `[sandbox]` in {}, or use \
             `--access full`",
            toml::Value::from(to_grant(denied, &resolved(&dirs::home_dir().unwrap_or_default()))),
            self.settings.display()
        ))
    }
}

/// Returns the last absolute path in a line. One before it is often the program's own.
fn last_path_in(line: &str) -> Option<&Path> {
    let pieces = line.split(['\'', '"', '`', '‘', '’']).enumerate();
    let words = pieces.flat_map(|(index, piece)| match index % 2 == 1 && piece.starts_with('/') {
        true => vec![piece],
        false => piece.split([' ', '\t', ':', ',', '(', ')', '[', ']']).collect(),
    });
    words.filter(|word| word.starts_with('/') && !word.starts_with("//")).last().map(Path::new)
}

/// Returns the folder to grant so that `denied` can be written, as a person would spell it.
fn to_grant(denied: &Path, home: &Path) -> String {
    let Ok(within) = denied.strip_prefix(home) else {
        return if denied.is_dir() { denied } else { denied.parent().unwrap_or(denied) }
            .display()
            .to_string();
    };
    let shared_by_programs = [(".local", 3), (".config", 2), ("Library", 3)];
    let depth = shared_by_programs
        .iter()
        .find(|(name, _)| within.starts_with(name))
        .map_or(1, |(_, depth)| *depth);
    Path::new("~").join(within.iter().take(depth).collect::<PathBuf>()).display().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::sandbox::Grants;

    #[test]
    fn the_path_is_found_in_each_tools_words() {
        for (line, path) in [
            ("mkdir: cannot create directory ‘/h/a b’: Permission denied", "/h/a b"),
            ("/bin/sh: 1: cannot create /h/x: Permission denied", "/h/x"),
            ("Error: EACCES: permission denied, mkdir '/h/.tool'", "/h/.tool"),
            ("PermissionError: [Errno 13] Permission denied: '/h/.local/lib'", "/h/.local/lib"),
            (
                "java.io.FileNotFoundException: /h/.gradle/x.lck (Permission denied)",
                "/h/.gradle/x.lck",
            ),
            ("error: failed to create directory `/h/.x`", "/h/.x"),
        ] {
            assert_eq!(last_path_in(line), Some(path.as_ref()), "{line}");
        }
    }

    #[test]
    fn the_grant_is_a_programs_own_folder() {
        let grant = |path: &str| to_grant(path.as_ref(), "/h".as_ref()).replace('\\', "/");
        assert_eq!(grant("/h/.gradle/caches/x"), "~/.gradle");
        assert_eq!(grant("/h/.local/share/tool/x"), "~/.local/share/tool");
        assert_eq!(grant("/none/data/x"), "/none/data");
    }

    #[test]
    fn a_failure_that_is_not_the_sandboxs_gets_no_note() {
        let grants = Grants { writable: vec![resolved("/checkout".as_ref())], ..Grants::default() };
        let sandbox = Sandbox {
            exe: PathBuf::new(),
            grants,
            variables: Vec::new(),
            settings: PathBuf::new(),
        };
        assert_eq!(sandbox.explain("1 test failed in /other"), None);
        assert_eq!(sandbox.explain("bash: /checkout/run.sh: Permission denied"), None);
        assert!(
            sandbox.explain("touch: /other/x: Permission denied").unwrap().contains("writable = [")
        );
    }
}
