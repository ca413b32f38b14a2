//! The usual package and build caches. No folder of programs that a user would have on PATH is
//! among them.

use std::fs;
use std::path::{Path, PathBuf};

use crate::platform::IS_MACOS;
use crate::platform::env::Env;

/// The variables that move a cache out of the places below.
const MOVED: [&str; 13] = [
    "npm_config_cache",
    "NPM_CONFIG_CACHE",
    "npm_config_store_dir",
    "pnpm_config_store_dir",
    "YARN_CACHE_FOLDER",
    "PLAYWRIGHT_BROWSERS_PATH",
    "PIP_CACHE_DIR",
    "UV_CACHE_DIR",
    "CARGO_TARGET_DIR",
    "CCACHE_DIR",
    "SCCACHE_DIR",
    "GOCACHE",
    "GOMODCACHE",
];

/// Cargo's locks, and its record of what is in use.
const CARGO_FILES: [&str; 3] = [".package-cache", ".package-cache-mutate", ".global-cache"];

/// Lists the caches. Only what exists can be granted, so it first makes those whose tool is
/// installed.
pub(super) fn prepare(env: &Env) -> Vec<PathBuf> {
    let (home, data) = (env.home(), env.dir("XDG_DATA_HOME", ".local/share"));
    let cargo = env.dir("CARGO_HOME", ".cargo");
    let pnpm = pnpm_home(env);
    let go = std::env::split_paths(&env.dir("GOPATH", "go")).next().unwrap_or_default();
    let of_tools = [
        ("npm", vec![home.join(".npm")]),
        ("pnpm", vec![pnpm.join("store"), pnpm.join(".tools")]),
        ("yarn", vec![home.join(".yarn/berry")]),
        ("bun", vec![home.join(".bun/install/cache")]),
        ("uv", vec![data.join("uv/python")]),
        ("cargo", vec![cargo.join("registry"), cargo.join("git")]),
        ("rustup", vec![env.dir("RUSTUP_HOME", ".rustup")]),
        ("go", vec![go.join("pkg")]),
        ("mvn", vec![home.join(".m2/repository")]),
        ("java", vec![home.join(".m2/wrapper"), home.join(".m2/repository")]),
        ("dotnet", vec![home.join(".nuget/packages")]),
    ];
    let is_installed = |tool: &str| which::which_in(tool, env.get_os("PATH"), "/").is_ok();
    let mut caches = vec![env.dir("XDG_CACHE_HOME", ".cache")];
    caches.extend(IS_MACOS.then(|| home.join("Library/Caches")));
    caches.extend(
        MOVED
            .iter()
            .filter_map(|name| env.get_os(name))
            .map(PathBuf::from)
            .filter(|dir| dir.is_absolute()),
    );
    for (tool, dirs) in of_tools {
        caches.extend(dirs.into_iter().filter(|dir| dir.exists() || is_installed(tool)));
    }
    // If one cannot be made, its tool says so when it needs it.
    caches.retain(|dir| dir.exists() || fs::create_dir_all(dir).is_ok());
    let cargo_files = CARGO_FILES.map(|name| cargo.join(name));
    caches.extend(
        cargo_files.into_iter().filter(|file| file.exists() || fs::File::create_new(file).is_ok()),
    );
    caches
}

/// Returns the variables that name pnpm's store. Otherwise pnpm would try a write beside that,
/// among its programs, and on failing put a store into the checkout. npm warns of the first name,
/// so its projects are spared.
pub(super) fn variables(env: &Env, root: &Path) -> Vec<(&'static str, PathBuf)> {
    let (names, store) =
        (["npm_config_store_dir", "pnpm_config_store_dir"], pnpm_home(env).join("store"));
    let is_chosen = names.iter().any(|name| env.get_os(name).is_some());
    let is_needed = store.exists() && !is_chosen && !root.join("package-lock.json").exists();
    names.into_iter().filter(|_| is_needed).map(|name| (name, store.clone())).collect()
}

fn pnpm_home(env: &Env) -> PathBuf {
    let usual = if IS_MACOS {
        env.home().join("Library")
    } else {
        env.dir("XDG_DATA_HOME", ".local/share")
    };
    env.get_os("PNPM_HOME").map_or(usual.join("pnpm"), PathBuf::from)
}
