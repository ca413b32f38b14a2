//! Resolves paths as the file system would, and recognizes those on a Windows drive.

use std::path::{Component, Path, PathBuf};

use crate::platform::paths::{IGNORE_CASE, canonical};

/// Follows links, and spells names as the volume does, as far as the path exists.
pub fn resolve(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::from("/");
    for component in path.components() {
        match component {
            Component::ParentDir => _ = resolved.pop(),
            Component::Prefix(drive) => {
                resolved = Path::new(drive.as_os_str()).join(Component::RootDir)
            }
            Component::Normal(name) => {
                resolved.push(name);
                // These lead to the streams of whoever looks, which are not the worker's.
                let is_own_stream = ["/dev/stdout", "/dev/stderr", "/dev/fd"]
                    .iter()
                    .any(|own| resolved.starts_with(own));
                if !is_own_stream && (IGNORE_CASE || resolved.is_symlink()) {
                    resolved = canonical(&resolved).unwrap_or(resolved);
                }
            }
            _ => {}
        }
    }
    resolved
}

/// Returns what follows the drive's letter, if the path has one.
pub fn on_drive(path: &str) -> Option<&str> {
    let (letter, rest) = path.split_once(':')?;
    (letter.len() == 1 && letter.starts_with(|c: char| c.is_ascii_alphabetic())).then_some(rest)
}

/// Returns whether a Windows path is a drive, a system directory or anyone's home.
pub fn is_vital_on_a_drive(path: &str) -> bool {
    let Some(lowered) = on_drive(path).map(str::to_lowercase) else { return false };
    let mut parts = Vec::new();
    for part in lowered.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            _ => parts.push(part),
        }
    }
    while parts.pop_if(|last| matches!(*last, "*" | "*.*")).is_some() {}
    matches!(
        parts[..],
        [] | ["users" | "windows" | "program files" | "program files (x86)" | "programdata"]
            | ["users", _]
            | ["windows", "system32"]
    )
}
