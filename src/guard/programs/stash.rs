//! Follows the stash through a command line, since all worktrees share it with the user.
//!
//! With nothing to save, `git stash` adds no entry, and the `git stash pop` after it takes somebody
//! else's.

use std::path::Path;

use crate::error::Result;
use crate::git::{Git, RepoPrograms};
use crate::guard::action::CallEffect;
use crate::guard::args::ProgramArgs;
use crate::guard::places::ResolvedPath;
use crate::guard::shell::{Interpreter, Stashable};
use crate::guard::workplace::Stash;
use crate::model::object_id::CommitId;
use crate::model::options::Rule;

const ANOTHERS: &str = "it would take a stash that is not this worker's, since all checkouts \
                        share one list and `git stash` adds nothing to it when nothing has \
                        changed; stash in one call, see `git stash list`, and name your own entry \
                        in the next";

impl Interpreter<'_> {
    /// Notes what a git command would do to the stash, and a breach if it would take someone else's
    /// entry.
    pub(super) fn follow_stash(&mut self, dir: &Path, verb: &str, args: ProgramArgs<'_>) {
        let words = args.words(&["-m", "--message"]);
        let has_paths = args.texts().any(|arg| arg == "--");
        let followed = match (verb, &words[..]) {
            ("stash", ["pop" | "branch" | "apply" | "drop", ..]) => self
                .take_stash(words[0], words.get(if words[0] == "branch" { 2 } else { 1 }).copied()),
            ("stash", ["push", paths @ ..]) => self.push_stash(dir, paths, args),
            ("stash", [] | ["save", ..]) => self.push_stash(dir, &[], args),
            ("stash", paths) if has_paths => self.push_stash(dir, paths, args),
            ("checkout" | "restore" | "merge" | "cherry-pick" | "reset", _) => {
                let revision = args
                    .value_of(&["-s", "--source"])
                    .or(words.first().copied().filter(|_| verb != "restore"));
                match revision.map(|name| name.trim_start_matches("refs/")) {
                    Some(name) if name == "stash" || name.starts_with("stash@{") => {
                        self.take_stash("apply", Some(name))
                    }
                    _ if verb == "merge"
                        || verb == "reset" && !args.has(&["--hard"])
                        || args.has_short(&['b']) =>
                    {
                        Ok(())
                    }
                    _ => return self.stash.changes = Stashable::Since(self.actions.len()),
                }
            }
            ("commit", _) => return self.stash.changes = Stashable::Since(self.actions.len()),
            ("add", _) => return self.stash.has_added = true,
            _ => Ok(()),
        };
        if followed.is_err() {
            self.breaks(Rule::OutsideWorktree, "git could not say whose stash that is");
        }
    }

    fn stash_entries(&mut self) -> Result<&mut Vec<Stash>> {
        if let (None, Some(workplace)) = (&self.stash.entries, &self.places.workplace) {
            self.stash.entries = Some(workplace.stashes()?);
        }
        Ok(self.stash.entries.get_or_insert_default())
    }

    fn push_stash(&mut self, dir: &Path, pathspecs: &[&str], args: ProgramArgs<'_>) -> Result<()> {
        self.actions.push(CallEffect::Stash);
        let takes_untracked =
            args.has_short(&['u', 'a']) || args.has(&["--include-untracked", "--all"]);
        let is_shared = self.stash_entries()?.iter().any(|entry| !entry.is_own);
        // Pushing harms nobody, so in doubt it is the `pop` that is refused.
        if !is_shared
            || self.has_something_to_stash(dir, pathspecs, takes_untracked).unwrap_or(false)
        {
            self.stash_entries()?.insert(0, Stash { commit: CommitId::default(), is_own: true });
        }
        self.stash.changes = Stashable::Since(self.actions.len());
        Ok(())
    }

    fn has_something_to_stash(
        &self,
        dir: &Path,
        pathspecs: &[&str],
        takes_untracked: bool,
    ) -> Result<bool> {
        let git = Git::at(dir, RepoPrograms::Skip)?;
        let since = match self.stash.changes {
            Stashable::Restored => return Ok(true),
            Stashable::AsFound if git.has_changes(pathspecs, takes_untracked)? => return Ok(true),
            Stashable::AsFound => 0,
            Stashable::Since(count) => count,
        };
        let written = self.actions[since..].iter().filter_map(|action| match action {
            CallEffect::Write(path)
            | CallEffect::Overwrite(path)
            | CallEffect::Edit(path)
            | CallEffect::Destroy { path, .. } => Some(ResolvedPath::entry(path))
                .filter(|path| path.is_whole && path.known.starts_with(&self.places.project)),
            _ => None,
        });
        let written = Vec::from_iter(written.map(|path| path.known.to_string_lossy().into_owned()));
        let takes_new = takes_untracked || self.stash.has_added;
        Ok(takes_new && !written.is_empty()
            || git.tracks_any(&Vec::from_iter(written.iter().map(String::as_str)))?)
    }

    /// Follows `git stash VERB NAME`.
    fn take_stash(&mut self, verb: &str, name: Option<&str>) -> Result<()> {
        let entries = self.stash_entries()?;
        let name = name.filter(|name| *name != "stash").unwrap_or("0");
        let by_id =
            entries.iter().position(|entry| name.len() >= 7 && entry.commit.starts_with(name));
        let number =
            by_id.or(name.trim_start_matches("stash@{").trim_end_matches('}').parse().ok());
        let is_anothers = match number {
            Some(number) => entries.get(number).is_some_and(|entry| !entry.is_own),
            // A commit that is not in the list, as from `git stash create`, is nobody else's.
            None => {
                !name.bytes().all(|byte| byte.is_ascii_hexdigit())
                    && entries.iter().any(|entry| !entry.is_own)
            }
        };
        if let Some(number) = number.filter(|number| verb != "apply" && *number < entries.len()) {
            entries.remove(number);
        }
        if is_anothers {
            self.breaks(Rule::OutsideWorktree, ANOTHERS);
        } else if verb != "drop" {
            self.stash.changes = Stashable::Restored;
        }
        Ok(())
    }
}
