//! Holds the source to its layers. `docs/architecture.md` says what each is for.

use std::fs;
use std::path::{Path, PathBuf};

/// From the bottom up. A module may use only those before it.
const LAYERS: &str = "error platform text model store sandbox git contract guard forge adapters \
                      settings backend supervisor landing workers plans tickets backlog record \
                      requests parent cli";

/// What only one layer may name.
const RESERVED: [(&str, &[&str]); 2] = [
    (
        "platform",
        &[
            "os::unix",
            "os::windows",
            "os::fd",
            "nix::",
            "libc::",
            "UnixStream",
            "UnixListener",
            "cfg(unix",
            "cfg(windows",
            "target_os",
            "unsafe ",
        ],
    ),
    ("cli", &["clap::", "clap_complete"]),
];

fn faults(layer: &str, source: &str) -> Vec<String> {
    let rank = |name: &str| LAYERS.split(' ').position(|layer| layer == name);
    let Some(own) = rank(layer) else { return vec![format!("{layer} has no layer")] };
    let lines: Vec<_> =
        source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let code = lines.join("\n");
    let upward = modules_named(&code)
        .into_iter()
        .filter(|module| rank(module).is_none_or(|used| used > own));
    let reserved =
        RESERVED.iter().filter(|(owner, _)| *owner != layer).flat_map(|(_, names)| *names);
    upward.chain(reserved.filter(|name| code.contains(**name)).map(|name| (*name).into())).collect()
}

/// The first name of each path that starts at the crate, in a group or alone.
fn modules_named(code: &str) -> Vec<String> {
    let name = |path: &str| {
        path.trim_start().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect()
    };
    let mut names: Vec<String> = Vec::new();
    for path in code.split("crate::").skip(1) {
        let Some(group) = path.strip_prefix('{') else {
            names.push(name(path));
            continue;
        };
        let mut depth = 0;
        names.push(name(group));
        for (at, c) in group.char_indices() {
            match c {
                '{' => depth += 1,
                '}' if depth == 0 => break,
                '}' => depth -= 1,
                ',' if depth == 0 => names.push(name(&group[at + 1..])),
                _ => {}
            }
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

fn rust_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| rust_files(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(
            path.extension().filter(|extension| *extension == "rs").map(|_| path.into()),
        ),
    }
}

#[test]
fn no_import_points_up_and_only_their_owners_name_a_system_or_clap() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let modules = fs::read_dir(root.join("src"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([root.join("adapters")]);
    let mut found = Vec::new();
    for module in modules.filter(|path| !path.ends_with("main.rs") && !path.ends_with("layers.rs"))
    {
        let layer = module.file_stem().unwrap().to_str().unwrap();
        for file in rust_files(&module) {
            // From a layer's top, `super` is the crate.
            let depth = file
                .strip_prefix(&module)
                .unwrap()
                .with_extension("")
                .iter()
                .filter(|part| *part != "mod")
                .count();
            let source = fs::read_to_string(&file).unwrap();
            let (product, tests) = source.split_once("\nmod tests {").unwrap_or((&source, ""));
            let source = product.replace(&"super::".repeat(depth + 1), "crate::") + tests;
            found.extend(
                faults(layer, &source)
                    .into_iter()
                    .map(|fault| format!("{}: {fault}", file.display())),
            );
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn each_way_of_writing_such_an_import_is_found() {
    assert_eq!(
        faults("store", "use crate::model::x; // ok\n/// crate::cli\nuse crate::workers::y;"),
        ["workers"]
    );
    assert_eq!(
        faults(
            "git",
            "use crate::{text, store::{a, cli},\n    parent,\n};\nlet x = crate::guard::y();"
        ),
        ["parent", "guard"]
    );
    assert_eq!(
        faults("workers", "#[derive(clap::Args)] use std::os::unix::fs;"),
        ["os::unix", "nix::", "clap::"]
    );
    assert_eq!(faults("extras", ""), ["extras has no layer"]);
}
