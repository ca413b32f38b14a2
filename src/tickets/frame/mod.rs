//! What a run does for a ticket: take it up, discuss it, draft its plan, verify the work, and move it along.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::board::map_dir;
use super::discuss::{self, Discussion};
use super::map;
use super::ticket::{self, BUCKETS, Status, Ticket};
use super::verify::{self, Definition};
use crate::error::{Context, Kind, Result};
use crate::model::outcome::{FailureKind, Outcome};
use crate::plans::document::{Plan, Step, with_front_matter};
use crate::plans::draft::{Assessment, Drafting, drafting};
use crate::plans::frame::{Chore, Frame, Move, PLAN_TOPIC, Purpose};
use crate::plans::run::event::{Ending, Job, Question};
use crate::plans::run::orders::RunSpec;
use crate::plans::run::state::State;
use crate::settings::file;
use crate::store::files;

const PLAN: &str = "PLAN.md";
const START: &str = "the move to in-progress";

/// One ticket, in a run's worktree.
pub struct TicketFrame {
    pub spec: Arc<RunSpec>,
    /// From the root.
    pub board: PathBuf,
    pub folder: String,
}

/// The files in `dir` and in its folders, from `dir`.
fn files_in(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in files::list(dir)? {
        let name = PathBuf::from(path.file_name().unwrap_or_default());
        if path.is_symlink() || !path.is_dir() {
            found.extend(path.is_file().then_some(name));
        } else {
            found.extend(files_in(&path)?.into_iter().map(|file| name.join(file)));
        }
    }
    Ok(found)
}

/// A ticket's file, but for what a run changes in it.
fn as_written(text: &str) -> String {
    with_front_matter(&with_front_matter(text, "status", ""), "branch", "").replace("[x]", "[ ]")
}

impl TicketFrame {
    fn place(&self, root: &Path, status: Status) -> PathBuf {
        root.join(&self.board).join(status.to_string()).join(&self.folder)
    }

    fn found_in(&self, root: &Path) -> Option<(Status, PathBuf)> {
        BUCKETS
            .into_iter()
            .rev()
            .map(|status| (status, self.place(root, status)))
            .find(|(_, dir)| dir.join(ticket::FILE).exists())
    }

    fn dir(&self) -> Result<PathBuf> {
        let gone = || {
            Kind::NotFound
                .error(format!("the branch has no ticket {}", self.folder), "restore it there, or `rm` the run")
        };
        Ok(self.found_in(&self.spec.worktree.root).ok_or_else(gone)?.1)
    }

    fn task(&self) -> Result<String> {
        file::read_required(&self.dir()?.join(ticket::FILE))
    }

    fn title(&self) -> Result<String> {
        let ticket = Ticket::parse(self.dir()?, Status::InProgress, &self.task()?);
        Ok(ticket.map_or_else(|_| self.folder.clone(), |ticket| ticket.title))
    }

    fn definition(&self) -> Result<Definition> {
        Ok(Definition::of(&self.task()?, &self.title()?))
    }

    /// The branch's, or else one that the user has not committed.
    fn map(&self) -> PathBuf {
        let [own, users] = [&self.spec.worktree.root, &self.spec.worktree.origin].map(|root| root.join(map_dir(root)));
        if own.is_dir() { own } else { users }
    }

    /// The ticket and what has been decided, for a worker that reads.
    fn brief(&self) -> Result<String> {
        let decided = file::read(&self.dir()?.join(discuss::FILE))?.unwrap_or_default();
        Ok(format!("The ticket:\n{}\n\n{decided}", self.task()?.trim()).trim_end().into())
    }

    /// Writes `pages` into the folder at `from`, which ends up in `status`, and commits all that.
    fn chore(&self, name: &str, what: &str, from: &Path, status: Status, pages: Vec<(&str, String)>) -> Result<Chore> {
        let root = &self.spec.worktree.root;
        let to = self.place(root, status);
        let (given, pages): (Vec<_>, Vec<_>) = pages.into_iter().partition(|(name, _)| *name == ticket::FILE);
        let task = match given.into_iter().next() {
            Some((_, task)) => task,
            None => file::read_exactly(&from.join(ticket::FILE))?.unwrap_or_default(),
        };
        let mut task = with_front_matter(&task, "status", &status.to_string());
        if !task.contains(&self.spec.worktree.branch) {
            task = with_front_matter(&task, "branch", &self.spec.worktree.branch);
        }
        let pages = pages.into_iter().chain([(ticket::FILE, task)]);
        Ok(Chore {
            name: name.into(),
            rename: (from != to && from.starts_with(root)).then(|| (from.into(), to.clone())),
            files: pages.map(|(name, text)| (to.join(name), text.into_bytes())).collect(),
            commit: Some((what.into(), BUCKETS.map(|status| self.place(root, status)).into())),
            ..Chore::default()
        })
    }

    fn write(&self, name: &str, what: &str, status: Status, pages: Vec<(&str, String)>) -> Result<Option<Move>> {
        Ok(Some(Move::Write(self.chore(name, what, &self.dir()?, status, pages)?)))
    }

    /// The user's copy counts, committed or not, unless the branch has taken the ticket further.
    fn start(&self) -> Result<Chore> {
        let own = self.found_in(&self.spec.worktree.root);
        let users = self.found_in(&self.spec.worktree.origin);
        let Some((_, users)) = users.filter(|(status, _)| own.as_ref().is_none_or(|(own, _)| own <= status)) else {
            return self.chore(START, "move to in-progress", &self.dir()?, Status::InProgress, Vec::new());
        };
        let mut chore = self.chore(START, "move to in-progress", &users, Status::InProgress, Vec::new())?;
        let to = self.place(&self.spec.worktree.root, Status::InProgress);
        chore.rename = own.filter(|(_, dir)| *dir != to).map(|(_, dir)| (dir, to.clone()));
        for name in files_in(&users)?.iter().filter(|name| *name != ticket::FILE) {
            chore.files.push((to.join(name), std::fs::read(users.join(name)).at("read", &users.join(name))?));
        }
        Ok(chore)
    }

    /// The text in the user's checkout and its digest, while the ticket is still to be done there.
    fn users_task(&self) -> Result<Option<(String, String)>> {
        let users = self.found_in(&self.spec.worktree.origin).filter(|(status, _)| *status < Status::Review);
        let text = users.map(|(_, dir)| file::read_exactly(&dir.join(ticket::FILE))).transpose()?.flatten();
        Ok(text.map(|text| (text.clone(), crate::text::sha256(as_written(&text)))))
    }

    /// The user may edit their copy at any time, and the work is held to that.
    fn take_up_edit(&self, state: &State) -> Result<Option<Move>> {
        let edited = self.users_task()?.filter(|(_, digest)| state.source.as_ref() != Some(digest));
        let Some((text, digest)) = edited else { return Ok(None) };
        let pages = vec![(ticket::FILE, text)];
        let chore =
            self.chore("your edit of the ticket", "take up an edit", &self.dir()?, Status::InProgress, pages)?;
        Ok(Some(Move::Write(Chore { source: Some(digest), ..chore })))
    }

    /// What only a copy has is kept.
    fn drop_copies(&self, remove: Vec<PathBuf>) -> Result<Chore> {
        let (dir, mut files) = (self.dir()?, Vec::new());
        for copy in &remove {
            for name in files_in(copy)?.iter().filter(|name| !dir.join(name).exists()) {
                files.push((dir.join(name), std::fs::read(copy.join(name)).at("read", &copy.join(name))?));
            }
        }
        let commit = Some(("keep one copy".into(), [&remove[..], &[dir]].concat()));
        Ok(Chore { name: "the removal of a second copy".into(), remove, files, commit, ..Chore::default() })
    }

    fn discuss(&self, state: &State) -> Result<Option<Move>> {
        let Some(answer) = state.answer(discuss::TOPIC, 0) else {
            let is_settled = self.dir()?.join(discuss::FILE).exists();
            return Ok(if is_settled { None } else { Some(Move::Ask(discuss::question(&self.brief()?))) });
        };
        let discussion = Discussion::of(answer);
        let decisions = state.replies_on(discuss::TOPIC);
        let (name, what) = if decisions.is_empty() {
            ("the discussion", "record what is open")
        } else {
            ("the decisions", "record the decisions")
        };
        if !state.chores.contains(name) {
            return self.write(name, what, Status::InProgress, vec![(discuss::FILE, discussion.page(&decisions))]);
        }
        let asking =
            Ending { topic: Some(discuss::TOPIC.into()), ..Ending::saying(Outcome::NeedsInput, discussion.listed()) };
        Ok((decisions.is_empty() && !discussion.questions.is_empty()).then_some(Move::End(asking)))
    }

    fn request(&self) -> Result<String> {
        let map = self.map();
        let pages = map::PAGES.iter().map(|(page, _)| *page).filter(|page| map.join(format!("{page}.md")).exists());
        let pages = pages.collect::<Vec<_>>().join(", ");
        let offer = format!(
            "\n\nA map of the code is in {}. A step may have `context_needed`, the pages that its worker is given, of: {pages}.",
            map.display()
        );
        Ok(self.brief()? + if pages.is_empty() { "" } else { &offer })
    }
}

impl Frame for TicketFrame {
    fn plan_file(&self) -> Result<PathBuf> {
        Ok(self.dir()?.join(PLAN))
    }

    fn begins_on_the_branch(&self) -> bool {
        true
    }

    fn before_plan(&self, state: &State) -> Result<Option<Move>> {
        if !state.chores.contains(START) {
            let source = self.users_task()?.map(|(_, digest)| digest);
            return Ok(Some(Move::Write(Chore { source, ..self.start()? })));
        }
        if let Some(edit) = self.take_up_edit(state)? {
            return Ok(Some(edit));
        }
        let is_drafting = crate::plans::draft::newest(state).is_some() || !state.replies_on(PLAN_TOPIC).is_empty();
        if self.plan_file()?.exists() && !is_drafting {
            return Ok(None);
        }
        if let Some(next) = self.discuss(state)?.filter(|_| !is_drafting) {
            return Ok(Some(next));
        }
        match drafting(state, &self.plan_file()?, || self.request())? {
            Drafting::Needs(next) => Ok(Some(next)),
            Drafting::Proposes { assessment, chore } => {
                let plan = assessment.plan(self.spec.name.as_str(), &self.title()?);
                self.write(&chore, "write the plan", Status::InProgress, vec![(PLAN, plan)])
            }
            Drafting::Written => Ok(None),
        }
    }

    fn after_review(&self, state: &State) -> Result<Option<Move>> {
        if let Some(edit) = self.take_up_edit(state)? {
            return Ok(Some(edit));
        }
        // Each change to the work, and each try after a rejection, is judged anew.
        let round = state.revision + state.rejections;
        let definition = self.definition()?;
        let checks = state.checks_for(&Job::Fix);
        let Some(answer) = state.answer(verify::TOPIC, round) else {
            return Ok(Some(Move::Ask(definition.question(round, &self.brief()?, &checks))));
        };
        let unmet = definition.unmet(answer);
        let name = format!("verification {}", state.answers.keys().filter(|(topic, _)| topic == verify::TOPIC).count());
        if !state.chores.contains(&name) {
            let (what, status) = if unmet.is_empty() {
                ("move to review", Status::Review)
            } else {
                ("record what is not met", Status::InProgress)
            };
            return self.write(&name, what, status, vec![(verify::FILE, definition.page(answer, &state.tip, &checks))]);
        }
        let cause = format!("the Definition of Done is not met:\n{}", unmet.join("\n"));
        Ok((!unmet.is_empty()).then(|| Move::End(Ending::with_error(Outcome::Rejected, FailureKind::Review, cause))))
    }

    fn before_merge(&self, state: &State) -> Result<Option<Move>> {
        if let Some(edit) = self.take_up_edit(state)? {
            return Ok(Some(edit));
        }
        let (root, dir) = (&self.spec.worktree.root, self.dir()?);
        // The user has committed their copy since the run began, and it has come in with their branch.
        let is_second = |place: &PathBuf| *place != dir && place.join(ticket::FILE).exists();
        let remove: Vec<_> = BUCKETS.map(|status| self.place(root, status)).into_iter().filter(is_second).collect();
        if !remove.is_empty() {
            return self.drop_copies(remove).map(|chore| Some(Move::Write(chore)));
        }
        let is_moved = dir == self.place(root, Status::Done);
        let name = format!("the move to done, after {}", crate::text::count(state.revision, "change"));
        if is_moved && state.chores.contains(&name) {
            Ok(None)
        } else {
            self.write(&name, "move to done", Status::Done, Vec::new())
        }
    }

    /// A ticket that was never committed is still where the user left it. What they have changed since stays there.
    fn after_merge(&self) -> Result<()> {
        let origin = &self.spec.worktree.origin;
        let Some((status, merged)) = self.found_in(origin) else { return Ok(()) };
        let plain = |path: &Path| {
            let bytes = std::fs::read(path).ok()?;
            Some(String::from_utf8(bytes.clone()).map_or(bytes, |text| as_written(&text).into_bytes()))
        };
        for left in BUCKETS.into_iter().filter(|earlier| *earlier < status).map(|earlier| self.place(origin, earlier)) {
            if left.exists() && files_in(&left)?.iter().all(|name| plain(&left.join(name)) == plain(&merged.join(name)))
            {
                std::fs::remove_dir_all(&left).at("remove", &left)?;
            }
        }
        Ok(())
    }

    fn objection(&self, question: &Question, answer: &Value) -> Option<String> {
        match question.topic.as_str() {
            discuss::TOPIC => None,
            verify::TOPIC => self.definition().ok()?.objection(answer),
            _ => Assessment::objection(answer, &self.spec.cwd),
        }
    }

    fn subject(&self, purpose: Purpose, title: &str) -> String {
        let (id, kind) = (&self.spec.name, purpose.conventional_type());
        match purpose {
            Purpose::Step(number) => format!("{kind}({id}/{number:02}): {title}"),
            Purpose::Fix => format!("{kind}({id}): revise the work"),
            Purpose::Upkeep => format!("{kind}({id}): {title}"),
        }
    }

    fn background(&self, plan: &Plan, step: &Step) -> Option<String> {
        let needed = if step.context_needed.is_empty() { &plan.context_needed } else { &step.context_needed };
        let pages = needed.iter().filter_map(|name| map::page(&self.map(), name));
        let dir = self.dir().ok()?;
        let ticket = format!(
            "The ticket, and what was decided about it, are in {}.",
            dir.strip_prefix(&self.spec.cwd).unwrap_or(&dir).display()
        );
        Some([ticket].into_iter().chain(pages).collect::<Vec<_>>().join("\n\n"))
    }

    fn guarded(&self) -> Vec<PathBuf> {
        vec![self.board.clone()]
    }
}
