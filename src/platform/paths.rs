//! How paths and names are spelt.

use std::borrow::Cow;
use std::io;
use std::path::{Path, PathBuf};

/// Whether a volume, as the system makes it by default, takes `a` and `A` for one name.
pub const IGNORE_CASE: bool = cfg!(any(windows, target_os = "macos"));

/// Returns the path, absolute and without links. Unlike the standard library's, it has no `\\?\`
/// that git and Node would stumble over.
pub fn canonical(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    dunce::canonicalize(path)
}

/// Returns the path with `/` between its parts, as git and globs write it.
pub fn with_slashes(path: &str) -> Cow<'_, str> {
    if cfg!(windows) { path.replace('\\', "/").into() } else { path.into() }
}

/// Spells a path for a person, with `~` for their home directory.
pub fn with_tilde(path: &Path) -> String {
    match std::env::home_dir().and_then(|home| path.strip_prefix(home).ok()) {
        Some(within) if within != "" => Path::new("~").join(within).display().to_string(),
        _ => path.display().to_string(),
    }
}

/// Returns one spelling for an absolute path as any of the system's shells takes it, or `None` if
/// it is relative.
pub fn absolute_in_shell(path: &str) -> Option<String> {
    let path = with_slashes(path);
    match path.as_bytes() {
        [b'a'..=b'z' | b'A'..=b'Z', b':', ..] if cfg!(windows) => Some(path.into()),
        // Git Bash has each drive as a folder of its root.
        [b'/', b'a'..=b'z' | b'A'..=b'Z'] | [b'/', b'a'..=b'z' | b'A'..=b'Z', b'/', ..]
            if cfg!(windows) =>
        {
            Some(format!("{}:/{}", &path[1..2], path.get(3..).unwrap_or_default()))
        }
        [b'/', ..] => Some(path.into()),
        _ => None,
    }
}

/// Returns `name`, changed if no file could be called that. No other name without a `+` gives the
/// same.
pub fn usable_as_file_name(name: String) -> String {
    if cfg!(windows) && is_windows_device(&name) { name + "+" } else { name }
}

fn is_windows_device(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    matches!(
        name.as_bytes(),
        b"con"
            | b"prn"
            | b"aux"
            | b"nul"
            | [b'c', b'o', b'm', b'0'..=b'9']
            | [b'l', b'p', b't', b'0'..=b'9']
    )
}

/// Returns the name of the file that holds the program `name`.
pub fn program_file(name: &str) -> String {
    format!("{name}{}", std::env::consts::EXE_SUFFIX)
}

/// Returns the name of the program in a file. It is the reverse of [`program_file`].
pub fn program_name(file: &str) -> &str {
    match file.rsplit_once('.') {
        Some((name, extension)) if cfg!(windows) && extension.eq_ignore_ascii_case("exe") => name,
        _ => file,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_can_be_named_after_any_device() {
        let root = tempfile::tempdir().unwrap();
        for name in ["con", "NUL", "aux", "prn", "com1", "lpt9"] {
            assert!(is_windows_device(name) && !is_windows_device(&format!("{name}0")), "{name}");
            std::fs::create_dir(root.path().join(usable_as_file_name(name.into()))).unwrap();
        }
        assert_eq!(std::fs::read_dir(root.path()).unwrap().count(), 6);
    }
}
