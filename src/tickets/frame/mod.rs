//! What a run does for a ticket: take it up, discuss it, draft its plan, verify the work, and move
//! it along.

mod neighbours;
mod users_copy;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use self::neighbours::Neighbours;
use self::users_copy::UsersCopy;
use super::board::map_dir;
use super::discuss::{self, Discussion};
use super::ticket::{self, BUCKETS, PLAN, Ticket, TicketStatus};
use super::verify::{self, Definition};
use super::{issues, map};
use crate::error::{Kind, Result};
use crate::git::files::{FileContent, TreeEdits, TreeFile};
use crate::model::object_id::{CommitId, TreeId};
use crate::model::outcome::{FailureKind, Outcome};
use crate::plans::document::{Plan, Step, with_front_matter};
use crate::plans::draft::{self, Assessment, Draft, Drafting, drafting};
use crate::plans::frame::{
    Frame, FrameAction, PLAN_TOPIC, Patch, PatchTarget, PlainFrame, Purpose,
};
use crate::plans::pull::description::Motive;
use crate::plans::run::Observation;
use crate::plans::run::event::{Question, RunEnding};
use crate::plans::run::orders::{RunSpec, Subject};
use crate::plans::run::person::BlockingPoint;
use crate::plans::run::state::{FrameAnswer, RunState};
use crate::plans::source::Trees;
use crate::plans::store::Run;
use crate::settings::file;

const START: &str = "the move to in-progress";

/// Reads the frame that a run's subject calls for, with the run's branch at `tip`.
pub fn frame_of(run: &Run, trees: &Trees, tip: &CommitId) -> Result<Box<dyn Frame>> {
    Ok(match &run.spec.subject {
        Subject::File(path) => Box::new(PlainFrame(path.clone())),
        Subject::Draft { request } => Box::new(Draft::read(run, request)?),
        Subject::Ticket { board, folder } => {
            let frame = TicketFrame::read(run.spec.clone(), board, folder, trees, tip)?;
            let may_draft = run.state.approved.is_none() || frame.page(PLAN).is_none();
            let neighbours = if may_draft {
                Neighbours::read(&run.spec.worktree.origin.join(board), folder)?
            } else {
                Neighbours::default()
            };
            Box::new(TicketFrame { neighbours, ..frame })
        }
    })
}

/// One ticket, as the run's branch and the user's checkout have it.
struct TicketFrame {
    spec: Arc<RunSpec>,
    /// The board's folder, from the root.
    board: PathBuf,
    folder: String,
    /// The branch's copy, if it has one yet.
    own: Option<TicketFolder>,
    users: Option<UsersCopy>,
    /// The map's folder: the branch's, or else one that the user has not committed.
    map: PathBuf,
    map_pages: Vec<&'static str>,
    /// The other open tickets. They are read only until the plan is approved.
    neighbours: Neighbours,
}

/// A ticket's folder in a commit.
struct TicketFolder {
    status: TicketStatus,
    /// Its files, by their paths from the folder.
    files: BTreeMap<PathBuf, TreeFile>,
    /// The texts of the pages that the run reads, exactly as they were saved.
    pages: BTreeMap<&'static str, String>,
}

impl TicketFrame {
    fn read(
        spec: Arc<RunSpec>,
        board: &Path,
        folder: &str,
        trees: &Trees,
        tip: &CommitId,
    ) -> Result<Self> {
        let [own, users] =
            [&spec.worktree.root, &spec.worktree.origin].map(|root| root.join(map_dir(root)));
        let map = if own.is_dir() { own } else { users };
        let map_pages = map::PAGES
            .iter()
            .map(|(page, _)| *page)
            .filter(|page| map.join(format!("{page}.md")).exists())
            .collect();
        let (board, folder, neighbours) = (board.into(), folder.into(), Neighbours::default());
        let mut frame =
            Self { spec, board, folder, own: None, users: None, map, map_pages, neighbours };
        frame.own = frame.copies_in(trees, tip)?.pop();
        frame.users = frame.read_users_copy()?;
        Ok(frame)
    }

    /// Returns the ticket's folder in one bucket, from the root.
    fn place(&self, status: TicketStatus) -> PathBuf {
        self.board.join(status.to_string()).join(&self.folder)
    }

    /// Reads each copy that a commit or tree has, in the order of the buckets.
    fn copies_in(&self, trees: &Trees, tree: &str) -> Result<Vec<TicketFolder>> {
        let all = trees.git.blobs(tree, &BUCKETS.map(|status| self.place(status)))?;
        let mut copies = Vec::new();
        for (status, dir) in BUCKETS.map(|status| (status, self.place(status))) {
            let within = |(path, blob): (&PathBuf, &TreeFile)| {
                Some((path.strip_prefix(&dir).ok()?.to_owned(), blob.clone()))
            };
            let files: BTreeMap<_, _> = all.iter().filter_map(within).collect();
            let present = [ticket::FILE, discuss::FILE, PLAN]
                .into_iter()
                .filter_map(|name| Some((name, files.get(Path::new(name))?)));
            let pages = present
                .map(|(name, blob)| Ok((name, trees.text(blob, &dir.join(name))?)))
                .collect::<Result<BTreeMap<_, _>>>()?;
            copies.extend(pages.contains_key(ticket::FILE).then_some(TicketFolder {
                status,
                files,
                pages,
            }));
        }
        Ok(copies)
    }

    fn own(&self) -> Result<&TicketFolder> {
        let gone = || {
            Kind::NotFound.error(
                format!("the branch has no ticket {}", self.folder),
                "restore it there, or `rm` the run",
            )
        };
        self.own.as_ref().ok_or_else(gone)
    }

    /// Returns the ticket's folder in the run's worktree.
    fn dir(&self) -> PathBuf {
        self.spec
            .worktree
            .root
            .join(self.place(self.own.as_ref().map_or(TicketStatus::InProgress, |own| own.status)))
    }

    fn page(&self, name: &str) -> Option<String> {
        self.own.as_ref()?.pages.get(name).map(|text| file::plain(text))
    }

    fn task(&self) -> String {
        self.page(ticket::FILE).unwrap_or_default()
    }

    fn title(&self) -> String {
        Ticket::parse(self.dir(), TicketStatus::InProgress, &self.task())
            .map_or_else(|_| self.folder.clone(), |ticket| ticket.title)
    }

    fn definition(&self) -> Definition {
        Definition::of(&self.task(), &self.title())
    }

    /// Returns the ticket and what has been decided, for a worker that reads.
    fn brief(&self) -> String {
        format!(
            "The ticket:\n{}\n\n{}",
            self.task().trim(),
            self.page(discuss::FILE).unwrap_or_default()
        )
        .trim_end()
        .into()
    }

    /// Returns the patch that moves the branch's copy to `status`, with `task` as its text and
    /// these files added.
    fn patch(
        &self,
        name: &str,
        title: &str,
        status: TicketStatus,
        task: &str,
        added: TreeEdits,
    ) -> Patch {
        let mut task = with_front_matter(task, "status", &status.to_string());
        if !task.contains(&self.spec.worktree.branch) {
            task = with_front_matter(&task, "branch", &self.spec.worktree.branch);
        }
        let (to, mut edits) = (self.place(status), TreeEdits::new());
        for (from, (path, blob)) in self
            .own
            .iter()
            .flat_map(|own| own.files.iter().map(|file| (self.place(own.status), file)))
        {
            edits.extend([
                (from.join(path), FileContent::Absent),
                (to.join(path), FileContent::Blob(blob.clone())),
            ]);
        }
        edits.extend(added.into_iter().map(|(path, content)| (to.join(path), content)));
        edits.insert(to.join(ticket::FILE), FileContent::Text(task));
        Patch { name: name.into(), change: PatchTarget::Commit(title.into(), edits), source: None }
    }

    fn write(
        &self,
        name: &str,
        title: &str,
        status: TicketStatus,
        page: Option<(&str, String)>,
    ) -> Result<Option<FrameAction>> {
        let added =
            page.into_iter().map(|(name, text)| (name.into(), FileContent::Text(text))).collect();
        Ok(Some(FrameAction::Write(self.patch(
            name,
            title,
            status,
            &self.own()?.pages[ticket::FILE],
            added,
        ))))
    }

    fn discuss(&self, state: &RunState) -> Result<Option<FrameAction>> {
        let Some(answer) = state.answers_on(discuss::TOPIC).next() else {
            return Ok(self.page(discuss::FILE).is_none().then(|| {
                FrameAction::Ask(discuss::question(
                    &(self.brief() + &self.neighbours.prerequisites()),
                ))
            }));
        };
        let discussion = Discussion::of(&answer.data);
        let decisions = state.replies_on(discuss::TOPIC);
        let (name, title) = if decisions.is_empty() {
            ("the discussion", "record what is open")
        } else {
            ("the decisions", "record the decisions")
        };
        if !state.patches.contains(name) {
            return self.write(
                name,
                title,
                TicketStatus::InProgress,
                Some((discuss::FILE, discussion.page(&decisions))),
            );
        }
        let asking = RunEnding {
            topic: Some(discuss::TOPIC.into()),
            ..RunEnding::saying(Outcome::NeedsInput, discussion.listed())
        };
        Ok((decisions.is_empty() && !discussion.questions.is_empty())
            .then_some(FrameAction::End(asking)))
    }

    fn request(&self) -> String {
        let offer = format!(
            "\n\nA map of the code is in {}. A step may have `context_needed`, the pages that its \
             worker is given, of: {}.",
            self.map.display(),
            self.map_pages.join(", ")
        );
        self.brief()
            + &self.neighbours.prerequisites()
            + &self.neighbours.offer()
            + if self.map_pages.is_empty() { "" } else { &offer }
    }
}

impl Frame for TicketFrame {
    fn plan_file(&self) -> PathBuf {
        self.dir().join(PLAN)
    }

    fn begins_on_the_branch(&self) -> bool {
        true
    }

    fn before_plan(&self, state: &RunState) -> Result<Option<FrameAction>> {
        if !state.patches.contains(START)
            || self.own.as_ref().is_none_or(|own| own.status == TicketStatus::Backlog)
        {
            return self.start().map(|patch| Some(FrameAction::Write(patch)));
        }
        if let Some(edit) = self.take_up_edit(state)? {
            return Ok(Some(edit));
        }
        let (plan, is_drafting) = (
            self.page(PLAN),
            draft::newest(state).is_some() || !state.replies_on(PLAN_TOPIC).is_empty(),
        );
        if plan.is_some() && !is_drafting {
            return Ok(None);
        }
        if let Some(next) = self.discuss(state)?.filter(|_| !is_drafting) {
            return Ok(Some(next));
        }
        match drafting(state, plan.as_deref(), &self.request()) {
            Drafting::Needs(next) => Ok(Some(next)),
            Drafting::Proposes { mut assessment, name } => {
                // A copy would still bind after the person had taken it out of the ticket.
                assessment.depends_on.retain(|name| !self.neighbours.is_prerequisite(name));
                let plan = assessment.plan(self.spec.name.as_str(), &self.title());
                self.write(&name, "write the plan", TicketStatus::InProgress, Some((PLAN, plan)))
            }
            Drafting::Written => Ok(None),
        }
    }

    fn after_review(
        &self,
        state: &RunState,
        observed: &Observation,
    ) -> Result<Option<FrameAction>> {
        if let Some(edit) = self.take_up_edit(state)? {
            return Ok(Some(edit));
        }
        let (definition, checks, round) =
            (self.definition(), state.final_checks(), state.answers_on(verify::TOPIC).count());
        let holds = |answer: &&FrameAnswer| {
            let objects = !definition.unmet(&answer.data, &state.accepted).is_empty();
            observed.still_holds(&answer.basis, objects, state)
                && answer.sources == state.sources.len()
        };
        let Some(answer) = state.answers_on(verify::TOPIC).next_back().filter(holds) else {
            return Ok(Some(FrameAction::Ask(definition.question(round, &self.brief(), &checks))));
        };
        let unmet = definition.unmet(&answer.data, &state.accepted);
        let (title, status) = if unmet.is_empty() {
            ("move to review", TicketStatus::Review)
        } else {
            ("record what is not met", TicketStatus::InProgress)
        };
        let name = format!("verification {round}");
        if !state.patches.contains(&name) || self.own()?.status < status {
            let page = definition.page(&answer.data, &state.accepted, &checks);
            return self.write(&name, title, status, Some((verify::FILE, page)));
        }
        let lines =
            Vec::from_iter(unmet.iter().map(|point| format!("- {}", point.detail()))).join("\n");
        let cause = format!(
            "the Definition of Done is not met:\n{lines}\nA person may accept that with `approve`."
        );
        Ok((!unmet.is_empty()).then(|| {
            FrameAction::End(RunEnding::with_error(Outcome::Rejected, FailureKind::Review, cause))
        }))
    }

    fn before_merge(&self, _state: &RunState) -> Result<Option<FrameAction>> {
        if self.own()?.status == TicketStatus::Done {
            Ok(None)
        } else {
            self.write("the move to done", "move to done", TicketStatus::Done, None)
        }
    }

    fn settle(
        &self,
        state: &RunState,
        trees: &Trees,
        target: &CommitId,
        merged: &TreeId,
    ) -> Result<TreeEdits> {
        self.keep_one_copy(state, trees, target, merged)
    }

    fn after_merge(&self) -> Result<()> {
        self.drop_users_copy()
    }

    fn objection(&self, question: &Question, answer: &Value) -> Option<String> {
        match question.topic.as_str() {
            discuss::TOPIC => None,
            verify::TOPIC => self.definition().objection(answer),
            _ => Assessment::objection(answer, &self.spec.cwd, |name| self.neighbours.has(name)),
        }
    }

    fn scope(&self, purpose: Purpose) -> Option<String> {
        let id = &self.spec.name;
        Some(if let Purpose::Step(number) = purpose {
            format!("{id}/{number:02}")
        } else {
            id.to_string()
        })
    }

    fn criteria(&self) -> String {
        self.brief()
    }

    fn motive(&self, state: &RunState) -> Option<Motive> {
        let last = state.answers_on(verify::TOPIC).next_back();
        Some(Motive {
            title: Some(format!("{}: {}", self.spec.name, self.title())),
            request: ticket::section(&self.task(), "Objective").join("\n\n"),
            verified: last
                .map(|answer| self.definition().verdicts(&answer.data))
                .unwrap_or_default(),
            issue: issues::issue_in(&self.task()),
        })
    }

    fn open_points(&self, state: &RunState) -> Vec<BlockingPoint> {
        let last = state
            .answers_on(verify::TOPIC)
            .next_back()
            .filter(|answer| answer.sources == state.sources.len());
        last.map(|answer| self.definition().unmet(&answer.data, &state.accepted))
            .unwrap_or_default()
    }

    fn background(&self, plan: &Plan, step: &Step) -> Option<String> {
        let needed = if step.context_needed.is_empty() {
            &plan.context_needed
        } else {
            &step.context_needed
        };
        let pages = needed.iter().filter_map(|name| map::page(&self.map, name));
        let dir = self.dir();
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
