//! This build's binary, plugins and shims, kept in the state directory, so that replacing or moving
//! the installed binary breaks nothing that is running or installed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::UNIX_EPOCH;

use super::Harness;
use crate::error::{ErrorContext, Result};
use crate::platform::fs::{Lock, make_executable, point_at, still_at};
use crate::platform::{IS_WINDOWS, paths};
use crate::store::{Home, files};

const EXE: &str = "multi-harness";
/// On Windows, our binary has this name among the shims.
pub const PINNED_ON_PATH: &str = "multi-harness-pinned";
const IN_USE: &str = "in-use";
/// The skill that teaches a parent to use the tool.
pub const SKILL: &str = include_str!("../plugins/skills/multi-harness/SKILL.md");

const SHARED: [(&str, &str); 5] = [
    ("shims/harness-done", include_str!("../shims/harness-done")),
    ("shims/studio-done", include_str!("../shims/studio-done")),
    ("shims/harness-ask", include_str!("../shims/harness-ask")),
    ("plugins/wire.mjs", include_str!("../plugins/wire.mjs")),
    ("plugins/skills/multi-harness/SKILL.md", SKILL),
];

/// The shims for PowerShell. Git Bash runs the shell scripts above, and cmd runs our binary under
/// each of their names.
const WINDOWS_SHIMS: [(&str, &str); 3] = [
    ("shims/harness-done.ps1", include_str!("../shims/harness-done.ps1")),
    ("shims/studio-done.ps1", include_str!("../shims/studio-done.ps1")),
    ("shims/harness-ask.ps1", include_str!("../shims/harness-ask.ps1")),
];

/// The folder that holds one build.
#[derive(Clone, Debug)]
pub struct Assets {
    dir: PathBuf,
}

impl Assets {
    /// Writes this build's files out if they are not there, and keeps `prune` from deleting them
    /// while this process lives.
    pub fn pin(home: &Home) -> Result<Self> {
        static PINNED: OnceLock<(Assets, File)> = OnceLock::new();
        if let Some((assets, _)) = PINNED.get().filter(|(assets, _)| assets.exe().exists()) {
            return Ok(assets.clone());
        }
        let exe = std::env::current_exe()
            .and_then(paths::canonical)
            .doing("find the multi-harness binary")?;
        let builds = home.root().join("assets");
        let dir = match exe.parent() {
            Some(dir) if dir.parent() == Some(&builds) => dir.to_owned(),
            _ => builds.join(build_name(&exe)?),
        };
        if !dir.exists() {
            write_out(&exe, &dir)?;
            Self { dir: dir.clone() }.make_current(home)?;
        }
        let in_use = files::lock_as(
            files::lock_file(&dir.join(IN_USE))?,
            &dir,
            Lock::Shared,
            files::LOCK_WITHIN,
        )?;
        let assets = Self { dir };
        PINNED.get_or_init(|| (assets.clone(), in_use));
        Ok(assets)
    }

    /// Pins this build, makes it the current one, and returns it by the path that later builds take
    /// over. Parents are given that path.
    pub fn pin_as_current(home: &Home) -> Result<Self> {
        Self::pin(home)?.make_current(home)?;
        Ok(Self::current(home))
    }

    /// Returns the current build, by the path that later builds take over.
    pub fn current(home: &Home) -> Self {
        Self { dir: home.root().join("current") }
    }

    fn make_current(&self, home: &Home) -> Result<()> {
        let link = Self::current(home).dir;
        let target = Path::new("assets").join(files::file_name(&self.dir));
        point_at(&link, &target).at("write", &link)
    }

    /// Returns the path of the binary.
    pub fn exe(&self) -> PathBuf {
        self.dir.join(paths::program_file(EXE))
    }

    /// Returns the folder of the shims, which goes on a worker's PATH.
    pub fn shims(&self) -> PathBuf {
        self.dir.join("shims")
    }

    /// Returns the path of a plugin's file or folder.
    pub fn plugin(&self, path: &str) -> PathBuf {
        path.split('/').fold(self.dir.join("plugins"), |dir, part| dir.join(part))
    }

    /// Deletes the folders of older builds that nothing is running from, unless it is a dry run.
    /// Returns their size.
    pub fn prune(home: &Home, dry_run: bool) -> Result<u64> {
        let mut freed = 0;
        let current = File::open(Self::current(home).exe()).ok();
        for dir in files::list(&home.root().join("assets"))? {
            let in_use = files::lock_file(&dir.join(IN_USE))?;
            let is_current =
                current.as_ref().is_some_and(|exe| still_at(exe, &Self { dir: dir.clone() }.exe()));
            if !is_current && in_use.try_lock().is_ok() {
                freed += files::size(&dir);
                if dry_run {
                    continue;
                }
                let removed = fs::remove_dir_all(&dir);
                // Windows may keep the folder for as long as that file is open.
                drop(in_use);
                removed.or_else(|_| fs::remove_dir(&dir)).at("remove", &dir)?;
            }
        }
        Ok(freed)
    }
}

/// Returns a name that tells one build from another, without reading the whole binary.
fn build_name(exe: &Path) -> Result<String> {
    let file = fs::metadata(exe).at("read", exe)?;
    let built = file.modified().at("read", exe)?.duration_since(UNIX_EPOCH).unwrap_or_default();
    Ok(format!(
        "{}-{:x}-{:x}{:08x}",
        env!("CARGO_PKG_VERSION"),
        file.len(),
        built.as_secs(),
        built.subsec_nanos()
    ))
}

fn write_out(exe: &Path, dir: &Path) -> Result<()> {
    let builds = dir.parent().unwrap_or(dir);
    files::create_dir(builds)?;
    let draft = tempfile::tempdir_in(builds).at("write in", builds)?;
    let copy = draft.path().join(paths::program_file(EXE));
    // A copy, since a link would let an upgrade in place overwrite what workers are running.
    fs::copy(exe, &copy).at("write", &copy)?;
    files::sync(&copy)?;
    let plugins =
        Harness::with_agents().flat_map(|harness| harness.capabilities().plugins).copied();
    let windows_shims = WINDOWS_SHIMS.into_iter().filter(|_| IS_WINDOWS);
    for (name, content) in SHARED.into_iter().chain(windows_shims.clone()).chain(plugins) {
        let path = draft.path().join(name);
        files::create_dir(path.parent().unwrap_or(&path))?;
        files::write(&path, content)?;
        if name.starts_with("shims/") {
            make_executable(&path).at("write", &path)?;
        }
        files::sync(&path)?;
    }
    let pinned = IS_WINDOWS.then(|| Path::new("shims").join(PINNED_ON_PATH));
    for name in windows_shims.map(|(name, _)| name.into()).chain(pinned) {
        let path = draft.path().join(name).with_extension("exe");
        fs::hard_link(&copy, &path)
            .or_else(|_| fs::copy(&copy, &path).map(drop))
            .at("write", &path)?;
    }
    match fs::rename(draft.path(), dir) {
        Err(_) if dir.exists() => Ok(()),
        renamed => renamed.at("create", dir),
    }
}
