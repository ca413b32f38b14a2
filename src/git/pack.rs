//! Carries objects between repositories that share no remote, as a pack in a file.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};

use super::Git;
use crate::error::{ErrorContext, Kind, Result};
use crate::model::object_id::is_object_id;

/// Whether the objects in a pack are validated as it is unpacked.
#[derive(Clone, Copy, PartialEq)]
pub enum PackCheck {
    /// No validation, for a user's own history, whose old objects may be malformed.
    None,
    Strict,
}

/// Fails unless `id` is a full object id, which git cannot take for an option.
pub fn require_id(id: &str) -> Result<&str> {
    if is_object_id(id) {
        return Ok(id);
    }
    Err(Kind::Git.error(
        format!("{id:.80?} is not a git object id"),
        "run the same version of multi-harness on both machines",
    ))
}

impl Git {
    /// Writes commits and trees with all that they lead to, less what `known` leads to. Those need
    /// not all be here.
    pub fn pack(&self, wanted: &[String], known: &[String], file: &Path) -> Result<()> {
        let mut revisions = String::new();
        for id in wanted {
            revisions += &format!("{}\n", require_id(id)?);
        }
        revisions.extend(self.present(known)?.iter().map(|id| format!("^{id}\n^{id}^{{tree}}\n")));
        let scratch = self.scratch()?;
        let base = scratch.path().join("out");
        let args = ["pack-objects", "--quiet", "--revs", "--delta-base-offset"].map(OsStr::new);
        let in_one_file = self.clone().set(&["pack.packSizeLimit=0"]);
        let name = in_one_file
            .bytes_given(args.into_iter().chain([base.as_os_str()]), revisions.as_bytes())?;
        let made =
            scratch.path().join(format!("out-{}.pack", String::from_utf8_lossy(&name).trim()));
        copy(&made, file)
    }

    /// Adds the objects that [`Self::pack`] wrote to this repository.
    pub fn unpack(&self, file: &Path, scrutiny: PackCheck) -> Result<()> {
        let scratch = self.scratch()?;
        let pack = scratch.path().join("in.pack");
        copy(file, &pack)?;
        let strict = (scrutiny == PackCheck::Strict).then_some(OsStr::new("--strict"));
        let name = self
            .line([OsStr::new("index-pack")].into_iter().chain(strict).chain([pack.as_os_str()]))?;
        let packs = self.objects()?.join("pack");
        fs::create_dir_all(&packs).at("create", &packs)?;
        // Git knows of a pack by its index, so that comes last.
        for extension in ["pack", "idx"] {
            let to = packs.join(format!("pack-{}.{extension}", require_id(&name)?));
            if !to.exists() {
                fs::rename(pack.with_extension(extension), &to).at("write", &to)?;
            }
        }
        Ok(())
    }

    /// Returns those of `ids` that this repository has.
    pub fn present(&self, ids: &[String]) -> Result<Vec<String>> {
        let asked: String =
            ids.iter().filter(|id| is_object_id(id)).map(|id| format!("{id}\n")).collect();
        let offline = self.clone().with("GIT_NO_LAZY_FETCH", "1");
        let found =
            offline.bytes_given(["cat-file", "--batch-check=%(objectname)"], asked.as_bytes())?;
        Ok(String::from_utf8_lossy(&found)
            .lines()
            .filter(|line| is_object_id(line))
            .map(Into::into)
            .collect())
    }

    /// Returns those of `ids` that this repository lacks.
    pub fn missing(&self, ids: &[String]) -> Result<Vec<String>> {
        let present = self.present(ids)?;
        Ok(ids.iter().filter(|id| !present.contains(id)).cloned().collect())
    }

    fn objects(&self) -> Result<PathBuf> {
        self.path(["rev-parse", "--git-path", "objects"])
    }

    /// Makes a temporary folder beside the packs, since git moves them by renaming.
    fn scratch(&self) -> Result<tempfile::TempDir> {
        let objects = self.objects()?;
        tempfile::Builder::new().prefix("tmp_").tempdir_in(&objects).at("write in", &objects)
    }
}

/// Copies a file without its mode: not with its mode: git's packs are read-only, and Windows would
/// not delete such a file.
fn copy(from: &Path, to: &Path) -> Result<()> {
    let mut source = fs::File::open(from).at("read", from)?;
    fs::File::create(to)
        .and_then(|mut copy| std::io::copy(&mut source, &mut copy))
        .map(drop)
        .at("write", to)
}
