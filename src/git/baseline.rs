//! A checkout's content when its worker was spawned, and what has changed since.
//!
//! Git does the comparing, with an index and an object store of our own. So changes are found by content, however
//! they were made, and nothing of the user's is written to.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Git, RepoPrograms};
use crate::error::{Context, Result};
use crate::model::checkout::Snapshot;
use crate::store::files;

const FILE: &str = "baseline.json";
/// A split index would be written into the user's repository, and a checksum costs time.
const PRIVATE_INDEX: [&str; 3] = ["core.splitIndex=false", "core.safecrlf=false", "index.skipHash=true"];

/// What a worker's changes are measured from.
pub struct Baseline {
    dir: PathBuf,
    programs: RepoPrograms,
    recorded: Recorded,
}

/// The part of a baseline that is in its file.
#[derive(Default, Serialize, Deserialize)]
struct Recorded {
    /// The checkout, then its submodules.
    #[serde(rename = "checkouts")]
    repositories: Vec<Repository>,
    dirty: Vec<PathBuf>,
}

/// One repository's checkout at the spawn.
#[derive(Clone, Serialize, Deserialize)]
struct Repository {
    root: PathBuf,
    commit: String,
    /// What its files held, committed or not.
    tree: String,
    objects: PathBuf,
}

/// A file that differs from the baseline.
pub struct FileChange {
    pub path: PathBuf,
    pub added: u64,
    pub removed: u64,
}

/// All that differs from the baseline.
pub struct Changes {
    pub files: Vec<FileChange>,
    /// Of a worktree: the very content in which `files` were found.
    pub snapshot: Option<Snapshot>,
}

/// One repository now, in a private index, and what that is to be compared with.
struct Present {
    git: Git,
    reference: Repository,
    _scratch: tempfile::TempDir,
}

impl Baseline {
    pub fn take(cwd: &Path, dir: &Path, programs: RepoPrograms) -> Result<Self> {
        let mut baseline = Self { dir: dir.into(), programs, recorded: Recorded::default() };
        files::create_dir(&dir.join("objects"))?;
        baseline.add(&Git::of_checkout(cwd, programs)?)?;
        let path = dir.join(FILE);
        files::write(&path, serde_json::to_vec_pretty(&baseline.recorded).at("write", &path)?)?;
        files::sync(&path)?;
        Ok(baseline)
    }

    pub fn load(dir: &Path, programs: RepoPrograms) -> Result<Self> {
        let path = dir.join(FILE);
        let recorded = serde_json::from_slice(&fs::read(&path).at("read", &path)?).at("read", &path)?;
        Ok(Self { dir: dir.into(), programs, recorded })
    }

    pub fn commit(&self) -> &str {
        self.recorded.repositories.first().map_or("", |top| &top.commit)
    }

    /// The files that differed from that commit already.
    pub fn dirty(&self) -> &[PathBuf] {
        &self.recorded.dirty
    }

    /// With a `base`, the checkout is a worktree, and what it has from that commit is no change.
    pub fn changes(&self, base: Option<&str>) -> Result<Changes> {
        let mut changes = Changes { files: Vec::new(), snapshot: None };
        for present in self.present(base)? {
            let head = present.git.commit("HEAD")?;
            changes.files.extend(present.changed_files(head.as_deref())?);
            if let (Some(base), None) = (base, &changes.snapshot) {
                let tree = present.git.line(["write-tree"])?;
                changes.snapshot = Some(Snapshot { base: base.into(), head: head.unwrap_or(base.into()), tree });
            }
        }
        Ok(changes)
    }

    /// The same, as `git diff` prints it.
    pub fn diff(&self, base: Option<&str>, stat: bool) -> Result<Vec<u8>> {
        let all = self.present(base)?;
        let format = if stat { "--stat" } else { "--patch" };
        let mut diff = Vec::new();
        for Present { git, reference, .. } in &all {
            let within = reference.root.strip_prefix(&all[0].reference.root).unwrap_or(&reference.root);
            let prefix =
                |option, side| format!("--{option}-prefix={}", Path::new(side).join(within).join("").display());
            let sides = [prefix("src", "a"), prefix("dst", "b")];
            diff.extend(git.bytes([
                "diff-index",
                "--cached",
                "--find-renames",
                format,
                &sides[0],
                &sides[1],
                &reference.tree,
            ])?);
        }
        Ok(diff)
    }

    /// Copies a snapshot's content from our object store into the repository's.
    pub(super) fn publish(&self, snapshot: &Snapshot) -> Result<()> {
        let Some(top) = self.recorded.repositories.first() else { return Ok(()) };
        let git = Git::at(&top.root, self.programs)?;
        let wanted = format!("{}\n^{}^{{tree}}\n", snapshot.tree, snapshot.head);
        let reader = git.clone().with("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted(&self.dir.join("objects")));
        let pack = reader.bytes_given(["pack-objects", "--quiet", "--revs", "--stdout"], wanted.as_bytes())?;
        git.bytes_given(["unpack-objects", "-q"], &pack).map(drop)
    }

    fn add(&mut self, git: &Git) -> Result<()> {
        let commit = git.line(["rev-parse", "HEAD"])?;
        let objects = git.path(["rev-parse", "--git-path", "objects"])?;
        let their_index = git.path(["rev-parse", "--git-path", "index"])?;
        let private = self.private(git.clone(), &objects, &self.index(self.recorded.repositories.len()));
        capture(&private, &their_index, &self.index(self.recorded.repositories.len()))?;
        let tree = private.line(["write-tree"])?;
        self.recorded.dirty.extend(private.differing(&commit, &tree)?.iter().map(|path| git.dir.join(path)));
        self.recorded.repositories.push(Repository { root: git.dir.clone(), commit, tree, objects });

        if git.dir.join(".gitmodules").exists() {
            for path in git.submodule_paths(["--file", ".gitmodules"])? {
                let dir = git.dir.join(path);
                if dir.join(".git").exists() && !self.has(&dir) {
                    self.add(&Git::of_checkout(&dir, self.programs)?)?;
                }
            }
        }
        Ok(())
    }

    fn has(&self, dir: &Path) -> bool {
        dir.canonicalize().is_ok_and(|dir| self.recorded.repositories.iter().any(|known| known.root == dir))
    }

    fn index(&self, repository: usize) -> PathBuf {
        self.dir.join(format!("index-{repository}"))
    }

    /// Git that writes to `index` and to our object store, and reads the repository's `objects` too.
    fn private(&self, git: Git, objects: &Path, index: &Path) -> Git {
        let mut git = git.without_hooks();
        git.settings.extend(PRIVATE_INDEX.map(String::from));
        git.with("GIT_INDEX_FILE", index)
            .with("GIT_OBJECT_DIRECTORY", self.dir.join("objects"))
            .with("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted(objects))
    }

    fn present(&self, base: Option<&str>) -> Result<Vec<Present>> {
        let mut all = Vec::new();
        for (number, repository) in self.recorded.repositories.iter().enumerate() {
            // A submodule that has been removed shows as a change in its parent.
            if number > 0 && !repository.root.join(".git").exists() {
                continue;
            }
            let scratch = tempfile::tempdir_in(&self.dir).at("write in", &self.dir)?;
            let theirs = Git::at(&repository.root, self.programs)?;
            let index = scratch.path().join("index");
            let git = self.private(theirs.clone(), &repository.objects, &index);
            capture(&git, &self.index(number), &index)?;
            let mut reference = repository.clone();
            if let Some(base) = base.filter(|_| number == 0) {
                add_tracked_though_ignored(&git, &theirs)?;
                let other_index = self.private(theirs, &repository.objects, &scratch.path().join("reference"));
                reference.move_to(base, &other_index)?;
            }
            all.push(Present { git, reference, _scratch: scratch });
        }
        Ok(all)
    }
}

impl Repository {
    /// Makes this what it would have been at `commit`, with the same uncommitted files.
    fn move_to(&mut self, commit: &str, scratch: &Git) -> Result<()> {
        if commit != self.commit {
            let uncommitted = scratch.differing_entries(&self.commit, &self.tree)?;
            let info: Vec<_> =
                uncommitted.iter().map(|entry| format!("{} {}\t{}\0", entry.mode, entry.id, entry.path)).collect();
            scratch.bytes(["read-tree", commit])?;
            scratch.bytes_given(["update-index", "-z", "--index-info"], info.concat().as_bytes())?;
            self.tree = scratch.line(["write-tree"])?;
            self.commit = commit.into();
        }
        Ok(())
    }
}

impl Present {
    fn changed_files(&self, head: Option<&str>) -> Result<Vec<FileChange>> {
        let Self { git, reference, .. } = self;
        let parse = |entry: &String| {
            let mut fields = entry.splitn(3, '\t');
            // A binary file has no lines to count.
            let added = fields.next()?.parse().unwrap_or(0);
            let removed = fields.next()?.parse().unwrap_or(0);
            Some(FileChange { path: reference.root.join(fields.next()?), added, removed })
        };
        let numstat = git.list(["diff-index", "--cached", "-z", "--numstat", "--no-renames", &reference.tree])?;
        let mut files: Vec<_> = numstat.iter().filter_map(parse).collect();

        // What was committed counts even if the file has been put back, or is ignored.
        if let Some(head) = head.filter(|head| *head != reference.commit) {
            let fork = git.line_if_any(["merge-base", &reference.commit, head])?;
            let unlike_reference = git.differing(&reference.tree, head)?;
            for path in git.differing(fork.as_ref().unwrap_or(&reference.commit), head)? {
                if unlike_reference.binary_search(&path).is_ok() {
                    files.push(FileChange { path: reference.root.join(path), added: 0, removed: 0 });
                }
            }
            files.sort_by(|a, b| a.path.cmp(&b.path));
            files.dedup_by(|later, first| later.path == first.path);
        }
        Ok(files)
    }
}

/// Makes `index`, which is that of `private`, hold the files as they are now. Starting from `like` saves reading
/// unchanged ones.
fn capture(private: &Git, like: &Path, index: &Path) -> Result<()> {
    // Git trusts a file's timestamp only if the index is newer, so the copy keeps the original's age.
    if let Some(modified) = files::if_present(fs::metadata(like).and_then(|like| like.modified())).at("read", like)? {
        fs::copy(like, index).and_then(|_| File::open(index)?.set_modified(modified)).at("write", index)?;
    }
    private.bytes(["add", "--all"]).map(drop)
}

/// A file that the worker has added with `--force` is part of its work.
fn add_tracked_though_ignored(private: &Git, theirs: &Git) -> Result<()> {
    let paths = theirs.bytes(["ls-files", "-z", "--cached", "--ignored", "--exclude-standard"])?;
    if !paths.is_empty() {
        private.bytes_given(["update-index", "--add", "--remove", "-z", "--stdin"], &paths)?;
    }
    Ok(())
}

/// As one entry of a list of paths, whatever separators it holds.
fn quoted(path: &Path) -> String {
    serde_json::Value::from(path.to_string_lossy()).to_string()
}
