//! What a run does for a ticket: take it up, discuss it, draft its plan, verify the work, and move it along.

mod users_copy;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::board::map_dir;
use super::discuss::{self, Discussion};
use super::map;
use super::ticket::{self, BUCKETS, Status, Ticket};
use super::verify::{self, Definition};
use crate::error::{Kind, Result};
use crate::model::outcome::{FailureKind, Outcome};
use crate::plans::document::{Plan, Step, with_front_matter};
use crate::plans::draft::{Assessment, Drafting, drafting};
use crate::plans::frame::{Chore, Frame, Move, PLAN_TOPIC, Purpose};
use crate::plans::run::event::{Ending, Job, Question};
use crate::plans::run::orders::RunSpec;
use crate::plans::run::state::State;
use crate::settings::file;

const PLAN: &str = "PLAN.md";
const START: &str = "the move to in-progress";

/// One ticket, in a run's worktree.
pub struct TicketFrame {
    pub spec: Arc<RunSpec>,
    /// From the root.
    pub board: PathBuf,
    pub folder: String,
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

    fn after_merge(&self) -> Result<()> {
        self.drop_users_copy()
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
