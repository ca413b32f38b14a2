//! Reads `depends_on` in plans and tickets, and finds out where the work that it names is.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::error::{Error, Kind, Result};
use crate::model::object_id::CommitId;
use crate::plans::run::orders::Subject;
use crate::plans::run::queue::{Delivery, Prerequisite};
use crate::plans::runner::PrerequisiteLocation;
use crate::plans::store::Run;
use crate::plans::verbs::look;
use crate::platform::paths;
use crate::settings::{file, front_matter};
use crate::store::files;
use crate::tickets::board::Board;
use crate::tickets::ticket::{self, BUCKETS, Ticket, TicketId, TicketStatus};
use crate::workers::caller::Caller;

/// One repository's plans and tickets, each read when it is first needed.
pub struct Graph<'a> {
    caller: &'a Caller,
    root: PathBuf,
    board: Option<(Board, Vec<Ticket>)>,
    declared: HashMap<Subject, Vec<Prerequisite>>,
    merged: HashMap<Subject, bool>,
}

/// Reads what a run depends on, both in the user's files and in its plan as that was last read, and
/// finds where the work of each is.
pub fn locate_for_run(
    caller: &Caller,
    run: &Run,
) -> Result<Vec<(Prerequisite, PrerequisiteLocation)>> {
    let (spec, mut graph) = (&run.spec, Graph::new(caller, &run.spec.worktree.origin));
    let mut all = graph.declared_by(&spec.subject)?;
    if !matches!(spec.subject, Subject::File(_)) {
        let names = front_matter::depends_on(&file::read(&run.plan_copy())?.unwrap_or_default());
        let drafted = graph.resolve_all(&names, &spec.origin_cwd(), spec.name.as_str())?;
        all.extend(Vec::from_iter(drafted.into_iter().filter(|one| !all.contains(one))));
        graph.declared.insert(spec.subject.clone(), all.clone());
    }
    graph.require_no_cycle(std::slice::from_ref(&spec.subject))?;
    let mut others = Vec::new();
    for dir in if all.is_empty() { Vec::new() } else { Run::dirs(&caller.home, None)? } {
        others.extend(
            Run::unread(&caller.home, dir)
                .ok()
                .filter(|other| other.spec.worktree.origin == graph.root),
        );
    }
    all.into_iter()
        .map(|one| graph.locate(&one, run, &mut others).map(|place| (one, place)))
        .collect()
}

impl<'a> Graph<'a> {
    /// Returns the graph of the checkout at `root`.
    pub fn new(caller: &'a Caller, root: &Path) -> Self {
        Self {
            caller,
            root: root.into(),
            board: None,
            declared: HashMap::new(),
            merged: HashMap::new(),
        }
    }

    /// Lists for each subject what it depends on, except what is merged already. It refuses a cycle
    /// or an unknown name.
    pub fn open_prerequisites(&mut self, subjects: &[Subject]) -> Result<Vec<Vec<Prerequisite>>> {
        let declared =
            subjects.iter().map(|subject| self.declared_by(subject)).collect::<Result<Vec<_>>>()?;
        self.require_no_cycle(subjects)?;
        // Their runs will show it.
        let among: HashSet<_> = subjects.iter().collect();
        let mut open = Vec::new();
        for all in declared {
            let mut own = Vec::new();
            for one in all {
                own.extend(
                    (among.contains(&one.subject) || !self.is_merged(&one.subject)?).then_some(one),
                );
            }
            open.push(own);
        }
        Ok(open)
    }

    /// Returns whether the user's branch has all of a plan or a ticket, by what git shows.
    pub fn is_merged(&mut self, subject: &Subject) -> Result<bool> {
        if let Some(is_merged) = self.merged.get(subject) {
            return Ok(*is_merged);
        }
        let is_merged = match subject {
            Subject::File(file) => look::is_merged(self.caller, file, &self.root)?,
            Subject::Ticket { folder, .. } => {
                let (board, tickets) = self.board()?;
                match tickets.iter().find(|ticket| ticket.folder() == folder) {
                    Some(ticket) if ticket.status == TicketStatus::Review => {
                        board.has_merged(ticket)?
                    }
                    ticket => ticket.is_some_and(|ticket| ticket.status == TicketStatus::Done),
                }
            }
            Subject::Draft { .. } => false,
        };
        self.merged.insert(subject.clone(), is_merged);
        Ok(is_merged)
    }

    /// Finds the work of one of `dependent`'s prerequisites, among the repository's `runs` and in
    /// git.
    fn locate(
        &mut self,
        one: &Prerequisite,
        dependent: &Run,
        runs: &mut [Run],
    ) -> Result<PrerequisiteLocation> {
        let git = dependent.trees(self.caller.repo_programs()?)?.git;
        let target = dependent.state.orders().target.as_deref().unwrap_or("HEAD");
        let (mut found, mut was_merged) = (PrerequisiteLocation::Pending, false);
        // Only a run that merges needs the user to pull that first.
        let upstream = |name: String, commit: &CommitId| match dependent.state.orders().merges {
            true => Err(Kind::Conflict.error(
                format!("it depends on {}, which is merged into {name}", one.name),
                "pull that branch, and run this command again",
            )),
            false => Ok(PrerequisiteLocation::Upstream(name, commit.clone())),
        };
        for run in runs.iter_mut().filter(|run| run.spec.subject == one.subject) {
            let Ok(()) = run.lock().map(drop) else { continue };
            let state = &run.state;
            let delivery =
                if state.ending().is_some() { state.delivery() } else { Delivery::Unfinished };
            let landed = state.merged.as_ref().map_or(&state.range.tip, |landed| &landed.commit);
            match delivery {
                Delivery::Merged
                    if git.commit(landed)?.is_some() && git.is_ancestor(landed, target)? =>
                {
                    return Ok(PrerequisiteLocation::Merged);
                }
                Delivery::Merged => match state.remote_target() {
                    Some((remote, base)) => return upstream(format!("{remote}/{base}"), landed),
                    None => was_merged = true,
                },
                Delivery::Verified => {
                    found = PrerequisiteLocation::Verified {
                        run: run.spec.name.clone(),
                        branch: run.worktree().branch,
                        tip: state.range.tip.clone(),
                    }
                }
                Delivery::Unfinished => {}
            }
        }
        // A run may have been merged since the files were read.
        (self.board, self.merged) = (None, HashMap::new());
        if let Subject::Ticket { folder, .. } = &one.subject
            && let Some(done) =
                self.board()?.0.done_upstream()?.filter(|done| done.folders.contains(folder))
        {
            return upstream(done.branch, &done.commit);
        }
        if self.is_merged(&one.subject)? {
            return Ok(PrerequisiteLocation::Merged);
        }
        if was_merged {
            let cause = format!(
                "it depends on {}, which was merged, but {target} does not have that work",
                one.name
            );
            return Err(Kind::Conflict
                .error(cause, format!("merge that into {target}, and run this again")));
        }
        Ok(found)
    }

    fn board(&mut self) -> Result<&(Board, Vec<Ticket>)> {
        let read = match self.board.take() {
            Some(read) => read,
            None => {
                let board = Board::at(&self.root, self.caller)?;
                board.read().map(|(tickets, _)| (board, tickets))?
            }
        };
        Ok(self.board.insert(read))
    }

    /// Lists what a subject's own files in the user's checkout say that it depends on.
    fn declared_by(&mut self, subject: &Subject) -> Result<Vec<Prerequisite>> {
        if let Some(known) = self.declared.get(subject) {
            return Ok(known.clone());
        }
        let (files, dir) = match subject {
            Subject::File(file) => {
                (vec![file.clone()], file.parent().unwrap_or(&self.root).to_owned())
            }
            Subject::Ticket { board, folder } => {
                let places = BUCKETS
                    .map(|status| self.root.join(board).join(status.to_string()).join(folder));
                let dir = places.into_iter().rfind(|dir| dir.is_dir());
                (
                    dir.iter()
                        .flat_map(|dir| [dir.join(ticket::FILE), dir.join(ticket::PLAN)])
                        .collect(),
                    self.root.clone(),
                )
            }
            Subject::Draft { .. } => return Ok(Vec::new()),
        };
        let mut names = Vec::new();
        for path in files {
            names.extend(front_matter::depends_on(&file::read(&path)?.unwrap_or_default()));
        }
        let found = self.resolve_all(&names, &dir, &self.name_of(subject))?;
        self.declared.insert(subject.clone(), found.clone());
        Ok(found)
    }

    /// Resolves the names that `owner` gives. A plan's path starts at `dir`, or else at the root.
    fn resolve_all(
        &mut self,
        names: &[String],
        dir: &Path,
        owner: &str,
    ) -> Result<Vec<Prerequisite>> {
        let mut all = Vec::new();
        for name in names {
            let subject = match plan_named(name, dir, &self.root) {
                Some(file) => Subject::File(file),
                None => self.ticket_named(name)?.ok_or_else(|| unknown(name, owner))?,
            };
            let one = Prerequisite { name: self.name_of(&subject), subject };
            if !all.contains(&one) {
                all.push(one);
            }
        }
        Ok(all)
    }

    fn ticket_named(&mut self, name: &str) -> Result<Option<Subject>> {
        let Ok(id) = name.parse::<TicketId>() else { return Ok(None) };
        let (board, tickets) = self.board()?;
        Ok(tickets.iter().find(|ticket| ticket.id == id).map(|ticket| board.subject_of(ticket)))
    }

    fn name_of(&self, subject: &Subject) -> String {
        match subject {
            Subject::File(file) => paths::with_slashes(
                &file.strip_prefix(&self.root).unwrap_or(file).to_string_lossy(),
            )
            .into(),
            Subject::Ticket { folder, .. } => {
                TicketId::of_folder(folder).map_or(folder.clone(), |id| id.to_string())
            }
            Subject::Draft { .. } => "the draft".into(),
        }
    }

    /// Follows every chain from these subjects. What is wrong further on is left for that plan's or
    /// ticket's own run.
    fn require_no_cycle(&mut self, subjects: &[Subject]) -> Result<()> {
        let mut sound = HashSet::new();
        for start in subjects {
            // Each subject on the way from `start`, with those of its prerequisites that are still
            // to be followed.
            let mut path = vec![(start.clone(), self.declared_by(start)?)];
            while let Some((subject, rest)) = path.last_mut() {
                let Some(next) = rest.pop() else {
                    sound.insert(subject.clone());
                    path.pop();
                    continue;
                };
                if sound.contains(&next.subject) {
                    continue;
                }
                if let Some(at) = path.iter().position(|(subject, _)| *subject == next.subject) {
                    let names = path[at..]
                        .iter()
                        .map(|(subject, _)| self.name_of(subject))
                        .chain([next.name]);
                    let cause = format!(
                        "`depends_on` has a cycle: {}",
                        Vec::from_iter(names).join(" needs ")
                    );
                    let remedy = "take one of those out of `depends_on`, which is in the front \
                                  matter of a plan, or of a ticket's TASK.md or PLAN.md";
                    return Err(Kind::Config.error(cause, remedy));
                }
                let further = self.declared_by(&next.subject).unwrap_or_default();
                path.push((next.subject, further));
            }
        }
        Ok(())
    }
}

fn unknown(name: &str, owner: &str) -> Error {
    let remedy =
        "correct its `depends_on`: give a ticket's id, or a plan's path from the plan's own folder";
    Kind::NotFound
        .error(format!("{owner} depends on {name}, and there is no such plan or ticket"), remedy)
}

/// Finds a plan by its path, with or without `.md`. It may have been filed away under `completed`,
/// or be one of GSD's, which call `01-02-PLAN.md` of any phase `01-02`.
fn plan_named(name: &str, dir: &Path, root: &Path) -> Option<PathBuf> {
    let usual = [dir.to_owned(), root.to_owned(), dir.join("completed")];
    let usual = usual.into_iter().flat_map(|dir| [dir.join(format!("{name}.md")), dir.join(name)]);
    let usual = usual.filter(|path| path.extension().is_some());
    let phases = || dir.parent().and_then(|parent| files::list(parent).ok()).unwrap_or_default();
    let of_gsd =
        std::iter::once_with(phases).flatten().map(|phase| phase.join(format!("{name}-PLAN.md")));
    usual.chain(of_gsd).find(|path| path.is_file()).and_then(|path| paths::canonical(path).ok())
}
