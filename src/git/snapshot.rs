//! A checkout's content at one moment, and what has changed since.
//!
//! Git does the comparing, with an index and an object store of our own. So changes are found by content, however
//! they were made, and nothing of the user's is written to.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Git;
use crate::error::{Context, Result};
use crate::store::files;

const FILE: &str = "baseline.json";
/// A split index would be written into the user's repository, and a checksum costs time.
const PRIVATE_INDEX: [&str; 4] =
    ["core.splitIndex=false", "core.fsmonitor=false", "core.safecrlf=false", "index.skipHash=true"];

#[derive(Serialize, Deserialize)]
pub struct Baseline {
    /// The checkout, then its submodules.
    pub checkouts: Vec<Checkout>,
    pub dirty: Vec<PathBuf>,
    #[serde(skip)]
    dir: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Checkout {
    pub root: PathBuf,
    pub commit: String,
    /// What its files held, committed or not.
    pub tree: String,
    objects: PathBuf,
}

pub struct Change {
    pub path: PathBuf,
    pub added: u64,
    pub removed: u64,
}

impl Baseline {
    pub fn take(cwd: &Path, dir: &Path) -> Result<Self> {
        let mut baseline = Self { checkouts: Vec::new(), dirty: Vec::new(), dir: dir.into() };
        baseline.add(&Git::of_checkout(cwd)?)?;
        let path = dir.join(FILE);
        files::write(&path, serde_json::to_vec_pretty(&baseline).at("write", &path)?)?;
        files::sync(&path)?;
        Ok(baseline)
    }

    pub fn load(dir: &Path) -> Result<Self> {
        let path = dir.join(FILE);
        let baseline: Self = serde_json::from_slice(&fs::read(&path).at("read", &path)?).at("read", &path)?;
        Ok(Self { dir: dir.into(), ..baseline })
    }

    fn add(&mut self, git: &Git) -> Result<()> {
        let index = self.index(self.checkouts.len());
        files::create_dir(&self.dir.join("objects"))?;
        let mut checkout = Checkout {
            root: git.dir.clone(),
            commit: git.line(["rev-parse", "HEAD"])?,
            tree: String::new(),
            objects: git.path(["rev-parse", "--git-path", "objects"])?,
        };
        let private = self.capture(&checkout, &git.path(["rev-parse", "--git-path", "index"])?, &index)?;
        checkout.tree = private.line(["write-tree"])?;
        self.dirty.extend(private.differing(&checkout.commit, &checkout.tree)?.iter().map(|path| git.dir.join(path)));
        self.checkouts.push(checkout);

        if git.dir.join(".gitmodules").exists() {
            let listing = git.output(["config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$"])?;
            for entry in super::split(&listing.stdout) {
                let submodule = entry.split_once('\n').map(|(_, path)| git.dir.join(path));
                if let Some(dir) = submodule.filter(|dir| dir.join(".git").exists() && !self.has(dir)) {
                    self.add(&Git::of_checkout(&dir)?)?;
                }
            }
        }
        Ok(())
    }

    fn has(&self, dir: &Path) -> bool {
        dir.canonicalize().is_ok_and(|dir| self.checkouts.iter().any(|checkout| checkout.root == dir))
    }

    fn index(&self, checkout: usize) -> PathBuf {
        self.dir.join(format!("index-{checkout}"))
    }

    /// Makes `index` hold the checkout's files as they are now. Starting from `like` saves reading unchanged ones.
    fn capture(&self, checkout: &Checkout, like: &Path, index: &Path) -> Result<Git> {
        // Git trusts a file's timestamp only if the index is newer, so the copy keeps the original's age.
        if let Some(modified) =
            files::if_present(fs::metadata(like).and_then(|like| like.modified())).at("read", like)?
        {
            fs::copy(like, index).and_then(|_| File::open(index)?.set_modified(modified)).at("write", index)?;
        }
        let quoted = serde_json::Value::from(checkout.objects.to_string_lossy()).to_string();
        let git = Git { settings: &PRIVATE_INDEX, ..Git::at(&checkout.root) }
            .with("GIT_INDEX_FILE", index)
            .with("GIT_OBJECT_DIRECTORY", self.dir.join("objects"))
            .with("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted);
        git.bytes(["add", "--all"])?;
        Ok(git)
    }

    fn with_present<T>(&self, mut look: impl FnMut(&Checkout, &Git) -> Result<Vec<T>>) -> Result<Vec<T>> {
        let scratch = tempfile::tempdir_in(&self.dir).at("write in", &self.dir)?;
        let mut found = Vec::new();
        // A submodule that has been removed shows as a change in its parent.
        for (number, checkout) in
            self.checkouts.iter().enumerate().filter(|(n, one)| *n == 0 || one.root.join(".git").exists())
        {
            found.extend(look(checkout, &self.capture(checkout, &self.index(number), &scratch.path().join("index"))?)?);
        }
        Ok(found)
    }

    pub fn changes(&self) -> Result<Vec<Change>> {
        self.with_present(|checkout, git| {
            let parse = |entry: &String| {
                let mut fields = entry.splitn(3, '\t');
                // A binary file has no lines to count.
                let mut count = || fields.next().and_then(|count| count.parse().ok()).unwrap_or(0);
                let (added, removed) = (count(), count());
                Some(Change { path: checkout.root.join(fields.next()?), added, removed })
            };
            let numstat = git.list(["diff-index", "--cached", "-z", "--numstat", "--no-renames", &checkout.tree])?;
            let mut changes: Vec<_> = numstat.iter().filter_map(parse).collect();
            // What was committed counts even if the file has been put back, or is ignored.
            if let Some(head) = git.commit("HEAD")?.filter(|head| *head != checkout.commit) {
                let unlike_baseline = git.differing(&checkout.tree, &head)?;
                let committed = git
                    .differing(&checkout.commit, &head)?
                    .into_iter()
                    .filter(|path| unlike_baseline.binary_search(path).is_ok());
                changes.extend(committed.map(|path| Change { path: checkout.root.join(path), added: 0, removed: 0 }));
                changes.sort_by(|a, b| a.path.cmp(&b.path));
                changes.dedup_by(|later, first| later.path == first.path);
            }
            Ok(changes)
        })
    }

    /// As `git diff` prints it.
    pub fn diff(&self, stat: bool) -> Result<Vec<u8>> {
        let top = self.checkouts.first().map(|checkout| checkout.root.clone()).unwrap_or_default();
        self.with_present(|checkout, git| {
            let within = checkout.root.strip_prefix(&top).unwrap_or(&checkout.root);
            let prefix =
                |option, side| format!("--{option}-prefix={}", Path::new(side).join(within).join("").display());
            let format = if stat { "--stat" } else { "--patch" };
            git.bytes([
                "diff-index",
                "--cached",
                "--find-renames",
                format,
                &prefix("src", "a"),
                &prefix("dst", "b"),
                &checkout.tree,
            ])
        })
    }
}
