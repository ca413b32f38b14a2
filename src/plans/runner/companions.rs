//! Finds the files beside a plan that its workers need, such as `design.md`, and copies those that
//! their checkout lacks.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Runner, prompts};
use crate::error::{ErrorContext, Result};
use crate::store::files;
use crate::text;

const MAX_FILES: usize = 100;
const MAX_BYTES: u64 = 10_000_000;
/// The most entries of a folder that are looked at, since a plan may lie in one that holds a whole
/// project.
const MAX_ENTRIES: usize = 5000;

/// The copies of a plan's companions.
struct CopiedCompanions {
    /// Their paths, from the folder of the copies.
    names: Vec<PathBuf>,
    /// A note that names those which are past the limits.
    note: Option<String>,
}

impl Runner {
    /// Copies the companions that the branch lacks, and returns what a prompt says of them.
    pub(super) fn copy_companions(&mut self) -> Result<Option<String>> {
        let (spec, state) = (&self.run.spec, &self.run.state);
        let Some((file, plan)) = state.file.as_ref().zip(state.plan.as_ref()) else {
            return Ok(None);
        };
        if self.frame().begins_on_the_branch() || state.orders().wanted.options.host.is_some() {
            return Ok(None);
        }
        let within = |name: &PathBuf| spec.within(&file.with_file_name(name)).map(PathBuf::from);
        // A file that the plan names may be of any size, so it is never read whole.
        let digest = |name: &PathBuf| files::digest(&file.with_file_name(name));
        let mut names = find(file, &plan.whole_text(), &spec.worktree.origin);
        names.retain(|name| {
            within(name)
                .is_none_or(|path| files::digest(&spec.worktree.root.join(path)) != digest(name))
        });
        // The checkout may differ because a step has changed the file, and then it has the newer
        // one.
        let at_base = self
            .origin()
            .blobs(&state.range.base, &Vec::from_iter(names.iter().filter_map(within)))?;
        names.retain(|name| {
            let committed =
                within(name).and_then(|path| self.trees.text(at_base.get(&path)?, &path).ok());
            committed.map(text::sha256) != digest(name)
        });
        let folder = self.run.dir.join("beside-the-plan");
        let CopiedCompanions { names, note } = copy(file, names, &folder)?;
        note.map(|note| self.note(note)).transpose()?;
        Ok(prompts::companions(&folder, &names))
    }
}

/// Lists the companions of the plan at `path`, from its folder, the nearest first.
///
/// They are the files that its `text` names, and all the Markdown of a folder that is the plan's
/// own. The repository's `root` and a folder outside it, such as the user's downloads, are the
/// plan's own only if the plan is a `tasks.md`.
fn find(path: &Path, text: &str, root: &Path) -> Vec<PathBuf> {
    let Some(folder) = path.parent() else { return Vec::new() };
    let is_below_root = folder != root && folder.starts_with(root);
    let is_own = is_below_root || files::file_name(path).eq_ignore_ascii_case("tasks.md");
    let words = text.split(|c: char| c.is_whitespace() || "`\"'()[]<>,;:#*@".contains(c));
    let named: HashSet<_> = words.map(|word| Path::new(word.trim_end_matches('.'))).collect();
    let is_named = |name: &Path| {
        let from_root = folder.strip_prefix(root).map(|within| within.join(name));
        named.contains(name)
            || named.contains(&*Path::new(".").join(name))
            || from_root.is_ok_and(|path| named.contains(&*path))
    };
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.standard_filters(false)
        .hidden(true)
        .max_depth(Some(if is_below_root { 3 } else { 1 }))
        .sort_by_file_name(Ord::cmp);
    let entries = walk.build().take(MAX_ENTRIES).flatten();
    let others = entries.filter(|entry| {
        entry.file_type().is_some_and(|kind| kind.is_file()) && entry.path() != path
    });
    let mut found: Vec<PathBuf> = others
        .filter_map(|entry| Some(entry.path().strip_prefix(folder).ok()?.to_owned()))
        .filter(|name| {
            is_named(name) || is_own && name.extension().is_some_and(|extension| extension == "md")
        })
        .collect();
    found.sort_by_key(|name| name.components().count());
    found
}

/// Makes `to` hold just these companions of the plan at `path`, as far as the limits allow.
fn copy(path: &Path, names: Vec<PathBuf>, to: &Path) -> Result<CopiedCompanions> {
    files::if_present(std::fs::remove_dir_all(to)).at("remove", to)?;
    let (mut copied, mut left_out, mut bytes) = (Vec::new(), Vec::new(), 0);
    for name in names {
        let (original, copy) = (path.with_file_name(&name), to.join(&name));
        let size = original.metadata().at("read", &original)?.len();
        if copied.len() == MAX_FILES || bytes + size > MAX_BYTES {
            left_out.push(name.display().to_string());
            continue;
        }
        files::create_dir(copy.parent().unwrap_or(to))?;
        files::write(&copy, std::fs::read(&original).at("read", &original)?)?;
        bytes += size;
        copied.push(name);
    }
    let note = (!left_out.is_empty()).then(|| {
        format!(
            "workers get 100 files or 10 MB of the plan's folder, so they lack {}; commit what \
             they need",
            text::some(&left_out)
        )
    });
    Ok(CopiedCompanions { names: copied, note })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder_with(names: &[&str]) -> tempfile::TempDir {
        let dir = tempfile::tempdir().unwrap();
        for path in names.iter().map(|name| dir.path().join(name)) {
            files::create_dir(path.parent().unwrap()).unwrap();
            files::write(&path, "text").unwrap();
        }
        dir
    }

    #[test]
    fn only_a_plans_own_folder_comes_along_unnamed() {
        let dir = folder_with(&[
            "x/p.md",
            "x/design.md",
            "x/api/a.md",
            "x/api/b.yaml",
            "x/keys.json",
            "x/.env",
            "x/c.png",
        ]);
        let (root, text) = (dir.path(), "See `api/b.yaml`, .env and [this](./c.png).");
        let found = |plan: &str, root: &Path| find(&dir.path().join(plan), text, root);
        assert_eq!(
            found("x/p.md", root),
            ["c.png", "design.md", "api/a.md", "api/b.yaml"].map(Path::new)
        );
        assert_eq!(found("x/p.md", &root.join("x")), [Path::new("c.png")]);
        assert_eq!(
            found("x/tasks.md", &root.join("elsewhere")),
            ["c.png", "design.md", "p.md"].map(Path::new)
        );
    }

    #[test]
    fn what_is_past_the_limit_is_named_and_no_old_copy_stays() {
        let dir = folder_with(&["a.md", "copies/old.md"]);
        std::fs::File::create(dir.path().join("big.md")).unwrap().set_len(MAX_BYTES + 1).unwrap();
        let to = dir.path().join("copies");
        let copied =
            copy(&dir.path().join("p.md"), vec!["big.md".into(), "a.md".into()], &to).unwrap();
        assert_eq!(files::list(&to).unwrap(), [to.join("a.md")]);
        assert_eq!(copied.names, [Path::new("a.md")]);
        assert!(copied.note.unwrap().contains("big.md"));
    }
}
