//! Tests the structure of the source: imports follow the layers, and each type has a name of its
//! own. `docs/architecture.md` says what each layer is for.

use std::collections::{BTreeMap, BTreeSet};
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

/// Returns the names of the structs, enums, traits and top-level aliases that `source` defines.
fn types_defined(source: &str) -> Vec<&str> {
    fn defined(line: &str) -> Option<&str> {
        let mut words = line.split_whitespace().skip_while(|word| word.starts_with("pub"));
        let is_definition = match words.next()? {
            "struct" | "enum" | "trait" => true,
            // An indented one is a trait's associated type.
            "type" => !line.starts_with(' '),
            _ => false,
        };
        let name = words.next()?.split(|c: char| !c.is_alphanumeric()).next()?;
        (is_definition && name.starts_with(char::is_uppercase)).then_some(name)
    }
    source.lines().filter_map(defined).collect()
}

#[test]
fn no_two_types_have_one_name() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut definitions = BTreeMap::<String, BTreeSet<PathBuf>>::new();
    for file in ["src", "adapters"].iter().flat_map(|dir| rust_files(&root.join(dir))) {
        // Each operating system has its own definition of the platform's types.
        let is_of_one_system = ["unix", "windows"]
            .iter()
            .any(|system| file.starts_with(root.join("src/platform").join(system)));
        let place = if is_of_one_system { root.join("src/platform") } else { file.clone() };
        for name in types_defined(&fs::read_to_string(&file).unwrap()) {
            definitions.entry(name.into()).or_default().insert(place.clone());
        }
    }
    definitions.retain(|_, places| places.len() > 1);
    assert!(definitions.is_empty(), "{definitions:#?}");
}

#[test]
fn each_kind_of_type_definition_is_found() {
    let source = "pub(super) struct A<T>(T);\n    enum B {\npub trait C: D {\ntype E = F;\n    \
                  type Reply = G;\n/// A struct H.";
    assert_eq!(types_defined(source), ["A", "B", "C", "E"]);
}
