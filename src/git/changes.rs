//! Finds what has changed in a checkout since its baseline.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::baseline::{Baseline, RepoBaseline, fingerprint_at};
use super::by_products::Fingerprints;
use super::history::DiffOptions;
use super::scan::StatusScan;
use super::tree::UnstagedChange;
use super::tree::{TreeEntry, quoted};
use super::{DIFF_TREE, Git, fields, slashed};
use crate::error::{ErrorContext, Kind, Result};
use crate::model::checkout::Snapshot;
use crate::model::object_id::{CommitId, TreeId};
use crate::platform::fs::path_from_bytes;

/// A file that differs from the baseline.
pub struct FileChange {
    pub path: PathBuf,
    pub added: u64,
    pub removed: u64,
}

/// All that differs from the baseline.
#[derive(Default)]
pub struct Changes {
    pub files: Vec<FileChange>,
    /// For a worktree, the exact content in which `files` were found.
    pub snapshot: Option<Snapshot>,
    /// The fingerprints of the uncommitted files, by which later writes to them are detected.
    pub fingerprints: Fingerprints,
    /// The tree or commit that `files` are measured from, and the tree now. Submodules are left
    /// out.
    pub compared: Option<(String, TreeId)>,
}

/// One repository now, and what that is to be compared with.
struct Comparison<'a> {
    git: Git,
    recorded: &'a RepoBaseline,
    /// The commit that its own commits are measured from.
    base: CommitId,
    /// The tree or commit that its files are measured from.
    reference: String,
    tree: TreeId,
    head: Option<CommitId>,
    fingerprints: Fingerprints,
    /// The files that have changed, and whose content is in neither tree.
    unread: Vec<PathBuf>,
}

impl Baseline {
    /// Finds what has changed. With a `base`, the checkout is a worktree. What it has from that
    /// commit is no change, and what was put there before the baseline is no part of the work until
    /// the worker changes it.
    pub fn changes(&self, base: Option<&CommitId>) -> Result<Changes> {
        changes_in(&self.present(base)?, base)
    }

    /// Finds what has changed, and returns the first `max_bytes` of its diff too. If more than
    /// `max_lines` changed, that lists only the files and their counts.
    pub fn changes_with_diff(
        &self,
        base: Option<&CommitId>,
        max_lines: u64,
        max_bytes: u64,
    ) -> Result<(Changes, Vec<u8>)> {
        let all = self.present(base)?;
        let changes = changes_in(&all, base)?;
        let lines: u64 = changes.files.iter().map(|file| file.added + file.removed).sum();
        let diff = if changes.files.is_empty() {
            Vec::new()
        } else {
            diff_of(&all, &DiffOptions { stat: lines > max_lines, paths: Vec::new() }, max_bytes)?
        };
        Ok((changes, diff))
    }

    /// Returns a worktree's content now.
    pub fn snapshot(&self, base: &CommitId) -> Result<Snapshot> {
        let damaged = || {
            Kind::State.error(
                format!("the baseline in {} is empty", self.dir.display()),
                "`spawn` a new worker",
            )
        };
        self.present(Some(base))?.first().map(|top| top.snapshot(base)).ok_or_else(damaged)
    }

    /// Returns the changes as `git diff` prints them.
    pub fn diff(&self, base: Option<&CommitId>, options: &DiffOptions) -> Result<Vec<u8>> {
        diff_of(&self.present(base)?, options, u64::MAX)
    }

    /// Returns git in `dir` that can read the trees of our object store too.
    pub fn reader(&self, dir: &Path) -> Result<Git> {
        Ok(Git::at(dir, self.programs)?
            .with("GIT_ALTERNATE_OBJECT_DIRECTORIES", quoted(&self.dir.join("objects"))))
    }

    /// Copies a snapshot's content from our object store into the repository's.
    pub fn publish(&self, snapshot: &Snapshot) -> Result<()> {
        let Some(top) = self.recorded.repositories.first() else { return Ok(()) };
        let git = Git::at(&top.root, self.programs)?;
        let reader = self.reader(&top.root)?;
        // With `--revs`, git would walk every folder to find them.
        let wanted = reader.objects_beyond(&snapshot.head, &snapshot.tree)?.join("\n") + "\n";
        let wanted =
            crate::platform::process::file_holding(wanted.as_bytes()).doing("write git's input")?;
        let pack =
            reader.succeed(&mut reader.command(["pack-objects", "--quiet", "--stdout"]), wanted)?;
        let pack = pack.stdout.into_input().doing("read git's output")?;
        git.succeed(&mut git.command(["unpack-objects", "-q"]), pack).map(drop)
    }

    /// Lists a worktree's uncommitted files, except those that are still as we put them there.
    pub fn uncommitted(&self, own: &Git) -> Result<Vec<String>> {
        let mut dirty = own.dirty()?;
        dirty.retain(|path| !self.withheld.contains(Path::new(path)));
        let Some(top) = self
            .recorded
            .repositories
            .first()
            .filter(|_| !dirty.is_empty() && !self.dirty().is_empty())
        else {
            return Ok(dirty);
        };
        let mut scan = self.scan(&self.private(own.clone(), &top.objects, 0), 0)?;
        let touched = top.take_uncopied(&mut scan);
        let touched: HashSet<_> =
            scan.edits.iter().chain(&touched).map(|edit| top.root.join(&edit.path)).collect();
        let given: HashSet<_> =
            self.dirty().iter().filter(|path| !touched.contains(*path)).collect();
        dirty.retain(|path| !given.contains(&top.root.join(path)));
        Ok(dirty)
    }

    fn present(&self, base: Option<&CommitId>) -> Result<Vec<Comparison<'_>>> {
        let mut all = Vec::new();
        for (number, recorded) in self.recorded.repositories.iter().enumerate() {
            // A submodule that has been removed shows as a change in its parent.
            if number == 0 || recorded.root.join(".git").exists() {
                let theirs = Git::at(&recorded.root, self.programs)?;
                let git = self.private(theirs.clone(), &recorded.objects, number);
                all.push(match base.filter(|_| number == 0) {
                    Some(base) => self.present_in_worktree(git, &theirs, recorded, base)?,
                    None => self.present_in_place(git, recorded, number)?,
                });
            }
        }
        if let (Some(base), [top, submodules @ ..]) = (base, &mut all[..]) {
            submodules
                .iter_mut()
                .try_for_each(|submodule| submodule.follow_pointer(&top.git, base))?;
        }
        Ok(all)
    }

    fn present_in_place<'a>(
        &self,
        git: Git,
        recorded: &'a RepoBaseline,
        number: usize,
    ) -> Result<Comparison<'a>> {
        let mut scan = self.scan(&git, number)?;
        let fingerprints = recorded.fingerprints(&scan);
        let unread = recorded.take_uncopied(&mut scan).into_iter().map(|edit| edit.path).collect();
        let StatusScan { head, edits, .. } = scan;
        let tree = git.tree_with(&recorded.tree, &git.store(edits, &self.dir)?)?;
        let (base, reference) = (recorded.commit.clone(), recorded.tree.to_string());
        Ok(Comparison { git, recorded, base, reference, tree, head, fingerprints, unread })
    }

    fn present_in_worktree<'a>(
        &self,
        git: Git,
        theirs: &Git,
        recorded: &'a RepoBaseline,
        base: &CommitId,
    ) -> Result<Comparison<'a>> {
        let (scan, staged) = std::thread::scope(|scope| {
            let staged = scope.spawn(|| theirs.staged_since(&recorded.commit));
            (
                self.scan(&git, 0),
                staged.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            )
        });
        let mut scan = scan?;
        let fingerprints = recorded.fingerprints(&scan);
        let touched = recorded.take_uncopied(&mut scan);
        let StatusScan { head, mut edits, .. } = scan;
        edits.extend(touched);
        let (added, deleted) = staged?;
        edits.extend(renamed_in_case(&added, deleted));
        edits.extend(self.added_by_force(added, &edits, &recorded.root));

        let mut entries = if *base == recorded.commit {
            Vec::new()
        } else {
            self.unseen_in(base, theirs, recorded, &edits)?
        };
        entries.extend(git.store(edits, &self.dir)?);
        let committed = if self.dirty().is_empty() {
            recorded.tree.clone()
        } else {
            git.tree_of(&recorded.commit)?
        };
        let tree = git.tree_with(&committed, &entries)?;
        Ok(Comparison {
            git,
            recorded,
            base: base.clone(),
            reference: base.to_string(),
            tree,
            head,
            fingerprints,
            unread: Vec::new(),
        })
    }

    /// Lists what `base` has changed since the baseline at paths whose files do not show it: those
    /// outside a sparse checkout, those that we or a set-up have written, and submodules, which a
    /// merge does not update.
    fn unseen_in(
        &self,
        base: &CommitId,
        theirs: &Git,
        recorded: &RepoBaseline,
        edits: &[UnstagedChange],
    ) -> Result<Vec<TreeEntry>> {
        let listed = theirs.bytes(["ls-files", "-z", "-t"])?;
        let skipped = fields(&listed).filter_map(|line| line.strip_prefix(b"S "));
        let skipped: HashSet<_> = skipped.map(|path| path_from_bytes(path.into())).collect();
        let edited: HashSet<_> = edits.iter().map(|edit| &edit.path).collect();
        let given: HashSet<_> = self.dirty().iter().collect();
        let mut entries = theirs.differing_entries(&recorded.commit, base)?;
        entries.retain(|TreeEntry { path, object }| {
            let full = recorded.root.join(path);
            let is_unseen = match object {
                Some(object) => object.is_pointer() || skipped.contains(path),
                None => full.symlink_metadata().is_err() || self.has(&full),
            };
            (is_unseen || given.contains(&full) || self.withheld.contains(path))
                && !edited.contains(path)
        });
        Ok(entries)
    }

    /// Returns the ignored files that the worker has added to the index anyway, and that are
    /// therefore part of its work.
    fn added_by_force(
        &self,
        added: Vec<PathBuf>,
        edits: &[UnstagedChange],
        root: &Path,
    ) -> Vec<UnstagedChange> {
        let known: HashSet<_> =
            edits.iter().map(|edit| root.join(&edit.path)).chain(self.dirty().to_vec()).collect();
        let is_new =
            |path: &PathBuf| !self.withheld.contains(path) && !known.contains(&root.join(path));
        let is_there =
            |path: &PathBuf| root.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir());
        added.into_iter().filter(is_new).filter(is_there).map(UnstagedChange::untracked).collect()
    }
}

impl Git {
    /// Lists the paths that the index has added since a commit, and those that it has deleted.
    fn staged_since(&self, commit: &CommitId) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let listed =
            self.paths(["diff-index", "--cached", "-z", "--name-status", "--no-renames", commit])?;
        let with = |wanted: &str| {
            let changes =
                listed.as_chunks().0.iter().filter(|[status, _]| status.as_os_str() == wanted);
            changes.map(|[_, path]| path.clone()).collect()
        };
        Ok((with("A"), with("D")))
    }
}

/// Returns the deletions of files that were renamed in the case of their letters alone. Where the
/// file system ignores case, the old name still finds the file, and only the index tells.
fn renamed_in_case(
    added: &[PathBuf],
    deleted: Vec<PathBuf>,
) -> impl Iterator<Item = UnstagedChange> + use<> {
    let folded = |path: &PathBuf| path.to_string_lossy().to_lowercase();
    let added: HashSet<_> = added.iter().map(folded).collect();
    let renamed = deleted.into_iter().filter(move |path| added.contains(&folded(path)));
    renamed.map(|path| UnstagedChange { path, indexed: None, is_deleted: true })
}

fn changes_in(all: &[Comparison<'_>], base: Option<&CommitId>) -> Result<Changes> {
    let mut changes = Changes::default();
    for present in all {
        changes.files.extend(present.changed_files()?);
    }
    if let Some(top) = all.first() {
        changes.snapshot = base.map(|base| top.snapshot(base));
        changes.compared = Some((top.reference.clone(), top.tree.clone()));
        changes.fingerprints.clone_from(&top.fingerprints);
    }
    Ok(changes)
}

fn diff_of(all: &[Comparison<'_>], options: &DiffOptions, max_bytes: u64) -> Result<Vec<u8>> {
    let mut diff = Vec::new();
    for Comparison { git, reference, tree, unread, .. } in all {
        let within = git.dir.strip_prefix(&all[0].git.dir).unwrap_or(&git.dir);
        let prefix = |side: &str| {
            within
                .iter()
                .fold(format!("{side}/"), |prefix, part| format!("{prefix}{}/", part.display()))
        };
        let sides =
            [format!("--src-prefix={}", prefix("a")), format!("--dst-prefix={}", prefix("b"))];
        let Some(paths) = options.paths_in(within) else { continue };
        let command = [
            "diff-tree",
            "-r",
            "--find-renames",
            options.format(),
            &sides[0],
            &sides[1],
            reference,
            tree,
            "--",
        ];
        diff.extend(
            git.first_bytes(
                command.into_iter().chain(paths.iter().map(String::as_str)),
                max_bytes,
            )?,
        );
        for path in unread
            .iter()
            .filter(|path| paths.is_empty() || paths.iter().any(|wanted| path.starts_with(wanted)))
        {
            diff.extend(
                format!("Changed, with no copy to compare: {}\n", quoted(&within.join(path)))
                    .bytes(),
            );
        }
    }
    Ok(diff)
}

impl RepoBaseline {
    fn fingerprints(&self, scan: &StatusScan) -> Fingerprints {
        let paths = scan.edits.iter().map(|edit| &edit.path).chain(self.uncopied.keys());
        paths.map(|path| (path.clone(), fingerprint_at(&self.root.join(path)))).collect()
    }

    /// Takes the files that were not copied out of the scan, and returns those of them that have
    /// changed.
    fn take_uncopied(&self, scan: &mut StatusScan) -> Vec<UnstagedChange> {
        scan.edits.retain(|edit| !self.uncopied.contains_key(&edit.path));
        let if_changed = |(path, before): (&PathBuf, &String)| {
            let now = fingerprint_at(&self.root.join(path));
            (now != *before).then(|| UnstagedChange {
                path: path.clone(),
                indexed: None,
                is_deleted: now.is_empty(),
            })
        };
        self.uncopied.iter().filter_map(if_changed).collect()
    }
}

impl Comparison<'_> {
    fn snapshot(&self, base: &CommitId) -> Snapshot {
        Snapshot {
            base: base.clone(),
            head: self.head.as_ref().unwrap_or(base).clone(),
            tree: self.tree.clone(),
        }
    }

    /// Measures a submodule from its new commit, if it has only been updated to the one that `base`
    /// points to.
    fn follow_pointer(&mut self, top: &Git, base: &CommitId) -> Result<()> {
        let Some(head) = self.head.clone().filter(|head| *head != self.base) else { return Ok(()) };
        let path = slashed(self.git.dir.strip_prefix(&top.dir).unwrap_or(&self.git.dir));
        if top
            .line_if_any(["rev-parse", "--quiet", "--verify", &format!("{base}:{path}")])?
            .as_deref()
            == Some(&head)
        {
            (self.reference, self.base) = (head.to_string(), head);
        }
        Ok(())
    }

    fn changed_files(&self) -> Result<Vec<FileChange>> {
        let root = &self.recorded.root;
        let parse = |entry: &String| {
            let mut fields = entry.splitn(3, '\t');
            // A binary file has no lines to count.
            let added = fields.next()?.parse().unwrap_or(0);
            let removed = fields.next()?.parse().unwrap_or(0);
            Some(FileChange { path: root.join(fields.next()?), added, removed })
        };
        // The index is kept, since attributes there can mark a file as binary.
        let counting = DIFF_TREE.into_iter().chain(["--numstat", &self.reference, &self.tree]);
        let numstat = self.git.list(counting)?;
        let mut files: Vec<_> = numstat.iter().filter_map(parse).collect();
        let uncounted = self.committed()?.into_iter().map(PathBuf::from).chain(self.unread.clone());
        files.extend(uncounted.map(|path| FileChange {
            path: root.join(path),
            added: 0,
            removed: 0,
        }));
        files.sort_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        files.dedup_by(|later, first| later.path == first.path);
        Ok(files)
    }

    /// Lists the paths that new commits have changed. These count even if the file has since been
    /// put back, or is ignored.
    fn committed(&self) -> Result<Vec<String>> {
        let Some(head) = self.head.as_ref().filter(|head| **head != self.base) else {
            return Ok(Vec::new());
        };
        let fork = self.git.merge_base(&self.base, [&**head])?;
        let mut paths = self.git.differing(fork.as_deref().unwrap_or(&self.base), head)?;
        for given in HashSet::from([&*self.reference, &*self.recorded.tree]) {
            let unlike = self.git.differing(given, head)?;
            paths.retain(|path| unlike.binary_search(path).is_ok());
        }
        Ok(paths)
    }
}
