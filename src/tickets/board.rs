//! A repository's tickets: those in the checkout, and those that have moved on along a branch of
//! their own.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::ticket::{BUCKETS, FILE, NewTicket, Ticket, TicketId, TicketStatus, requirements_in};
use super::verify;
use crate::error::{Error, ErrorContext, Kind, Result};
use crate::git::Git;
use crate::model::object_id::CommitId;
use crate::plans::run::orders::Subject;
use crate::settings::file;
use crate::store::files;
use crate::workers::caller::Caller;

/// The file that lists the project's requirements.
pub const REQUIREMENTS: &str = "REQUIREMENTS.md";
const PI_BOARD: &str = ".pi/tasks";

/// Where a repository keeps its tickets.
pub struct Board {
    pub git: Git,
    /// The board's folder, from the repository's root.
    pub dir: PathBuf,
}

/// The tickets that are done on the remote's branch, and not yet in the checkout.
pub struct DoneUpstream {
    /// Such as `origin/main`.
    pub branch: String,
    pub commit: CommitId,
    pub folders: BTreeSet<String>,
}

/// Returns the folder of the codebase's map, from the root.
pub fn map_dir(root: &Path) -> PathBuf {
    let uses_pi = root.join(".pi/codebase").is_dir()
        || root.join(PI_BOARD).is_dir() && !root.join("docs/codebase").is_dir();
    if uses_pi { ".pi/codebase" } else { "docs/codebase" }.into()
}

/// Writes a file, and creates its folder if need be.
pub fn write_new(path: &Path, text: &str) -> Result<()> {
    path.parent().map(|dir| fs::create_dir_all(dir).at("create", dir)).transpose()?;
    files::replace(path, text)
}

fn broken(path: &Path, why: &str) -> Error {
    Kind::Config
        .error(format!("the ticket {} {why}", path.display()), format!("correct its {FILE}"))
}

impl Board {
    /// Returns the board of the caller's repository.
    pub fn of(caller: &Caller) -> Result<Self> {
        Self::at(&caller.cwd()?, caller)
    }

    /// Returns the board of the repository that holds `dir`.
    pub fn at(dir: &Path, caller: &Caller) -> Result<Self> {
        let git = Git::of_repository(dir, caller.repo_programs()?)?;
        let dir = if git.root().join(PI_BOARD).is_dir() { PI_BOARD } else { "docs/tickets" }.into();
        Ok(Self { git, dir })
    }

    /// Returns the absolute path of something on the board.
    pub fn path(&self, within: impl AsRef<Path>) -> PathBuf {
        self.git.root().join(&self.dir).join(within)
    }

    /// Lists what the checkout has in each bucket, from the root.
    fn entries(&self) -> Result<Vec<(TicketStatus, PathBuf)>> {
        let mut entries = Vec::new();
        for status in BUCKETS {
            let bucket = status.to_string();
            let paths = files::list(&self.path(&bucket))?.into_iter();
            entries.extend(
                paths.map(|path| (status, self.dir.join(&bucket).join(files::file_name(&path)))),
            );
        }
        Ok(entries)
    }

    /// Lists what is named like a ticket and lies in no bucket, from the root.
    fn outside_buckets(&self) -> Result<Vec<PathBuf>> {
        let paths = files::list(&self.path(""))?
            .into_iter()
            .map(|path| self.dir.join(files::file_name(&path)));
        Ok(paths.filter(|path| id_of(path).is_some()).collect())
    }

    /// Reads every ticket, with the next to work on first. One that is broken is returned as an
    /// error of its own.
    pub fn read(&self) -> Result<(Vec<Ticket>, Vec<Error>)> {
        let mut by_folder = BTreeMap::new();
        let (folders, lone_files): (Vec<_>, Vec<_>) =
            self.entries()?.into_iter().partition(|(_, path)| self.git.root().join(path).is_dir());
        let lone_tickets = lone_files.iter().filter(|(_, path)| id_of(path).is_some());
        let mut errors: Vec<_> = lone_tickets.map(|(_, path)| lone_file(path)).collect();
        errors.extend(self.outside_buckets()?.iter().map(|path| self.in_no_bucket(path)));
        let mut add = |found: Result<Ticket>, by_folder: &mut BTreeMap<String, Ticket>| match found
        {
            Ok(ticket)
                if by_folder
                    .get(ticket.folder())
                    .is_some_and(|known| known.status > ticket.status) => {}
            Ok(ticket) => _ = by_folder.insert(ticket.folder().into(), ticket),
            Err(error) => errors.push(error),
        };
        for (status, path) in folders {
            let text = file::read_required(&self.git.root().join(&path).join(FILE));
            add(
                text.and_then(|text| {
                    Ticket::parse(path.clone(), status, &text).map_err(|why| broken(&path, &why))
                }),
                &mut by_folder,
            );
        }
        for found in self.on_branches(&by_folder)? {
            add(found, &mut by_folder);
        }

        let mut tickets: Vec<_> = by_folder.into_values().collect();
        let merged = self.done_upstream()?.map(|done| done.folders).unwrap_or_default();
        tickets
            .iter_mut()
            .filter(|ticket| merged.contains(ticket.folder()))
            .for_each(|ticket| ticket.status = TicketStatus::Done);
        tickets.sort_by_key(|ticket| ticket.id);
        errors.extend(
            tickets
                .windows(2)
                .filter(|pair| pair[0].id == pair[1].id)
                .map(|pair| shared_id(&pair[0], &pair[1])),
        );
        tickets.sort_by_key(|ticket| {
            (
                ticket.status > TicketStatus::InProgress,
                ticket.status == TicketStatus::Done,
                ticket.status == TicketStatus::Backlog,
                ticket.priority,
            )
        });
        Ok((tickets, errors))
    }

    /// Finds the tickets whose pull requests have been merged since the user last pulled, as far as
    /// git has fetched.
    pub fn done_upstream(&self) -> Result<Option<DoneUpstream>> {
        let Some((branch, commit)) = self.git.followed()? else { return Ok(None) };
        let done = self.dir.join(TicketStatus::Done.to_string());
        let folder = |path: &String| {
            Some(Path::new(path).strip_prefix(&done).ok()?.parent()?.to_str()?.to_owned())
        };
        let added = self.git.added_in(&commit, &done)?;
        let folders = added
            .iter()
            .filter(|path| Path::new(path).ends_with(FILE))
            .filter_map(folder)
            .collect();
        Ok(Some(DoneUpstream { branch, commit, folders }))
    }

    fn in_no_bucket(&self, path: &Path) -> Error {
        let folder = self
            .dir
            .join(TicketStatus::Backlog.to_string())
            .join(path.file_stem().unwrap_or_default());
        Kind::Config.error(
            format!(
                "the ticket {} is in none of backlog, in-progress, review and done",
                path.display()
            ),
            format!("its text belongs in {}", folder.join(FILE).display()),
        )
    }

    /// Reads the tickets that are on unmerged branches. A branch counts for the ticket that names
    /// it, or whose folder it is named after.
    fn on_branches(&self, known: &BTreeMap<String, Ticket>) -> Result<Vec<Result<Ticket>>> {
        let branches = self.git.unmerged_branches()?;
        let by_branch: BTreeMap<_, _> = known
            .iter()
            .map(|(folder, ticket)| (ticket.branch.as_str(), folder.as_str()))
            .collect();
        let folder_of = |branch| {
            let named = || {
                str::rsplit(branch, '/')
                    .next()
                    .filter(|folder| TicketId::of_folder(folder).is_some())
            };
            Some((branch, by_branch.get(branch).copied().or_else(named)?))
        };
        let own = branches.iter().map(String::as_str).filter_map(folder_of);
        let places: Vec<_> = own
            .flat_map(|(branch, folder)| {
                BUCKETS
                    .map(|status| (branch, status, self.dir.join(status.to_string()).join(folder)))
            })
            .collect();
        let texts = self.git.files_on(&Vec::from_iter(
            places.iter().map(|(branch, _, path)| (*branch, path.join(FILE))),
        ))?;
        let read =
            |((branch, status, path), bytes): ((&str, TicketStatus, PathBuf), Option<Vec<u8>>)| {
                // It is not done until it is merged.
                let ticket = Ticket::parse(
                    path.clone(),
                    status.min(TicketStatus::Review),
                    &String::from_utf8_lossy(&bytes?),
                );
                Some(
                    ticket
                        .map(|ticket| Ticket { branch: branch.into(), ..ticket })
                        .map_err(|why| broken(&path, &format!("on {branch} {why}"))),
                )
            };
        Ok(places.into_iter().zip(texts).filter_map(read).collect())
    }

    /// Returns the subject of a run of this ticket.
    pub fn subject_of(&self, ticket: &Ticket) -> Subject {
        Subject::Ticket { board: self.dir.clone(), folder: ticket.folder().into() }
    }

    /// Returns the ticket with this id, or with none the next to work on.
    pub fn find(&self, id: Option<TicketId>) -> Result<Ticket> {
        let (tickets, errors) = self.read()?;
        self.find_among(&tickets, &errors, id)
    }

    /// Does as [`Self::find`], with what [`Self::read`] has returned.
    pub fn find_among(
        &self,
        tickets: &[Ticket],
        errors: &[Error],
        id: Option<TicketId>,
    ) -> Result<Ticket> {
        let next = || {
            tickets
                .iter()
                .find(|ticket| ticket.status < TicketStatus::Review)
                .map(|ticket| ticket.id)
        };
        let none = || {
            Kind::NotFound.error(
                format!("no ticket is waiting in {}", self.dir.display()),
                "write one with `multi-harness ticket new`",
            )
        };
        let id = id.or_else(next).ok_or_else(none)?;
        match &Vec::from_iter(tickets.iter().filter(|ticket| ticket.id == id))[..] {
            [only] => Ok((*only).clone()),
            [one, other, ..] => Err(shared_id(one, other)),
            [] => Err(errors
                .iter()
                .find(|error| error.message.contains(&id.to_string()))
                .cloned()
                .unwrap_or_else(|| {
                    Kind::NotFound.error(
                        format!("there is no ticket {id} in {}", self.dir.display()),
                        "run `multi-harness ticket list` to see the tickets",
                    )
                })),
        }
    }

    /// Returns whether the checkout has the verified ticket. It compares files, since after a
    /// squash or a rebase git does not count the branch as merged.
    pub fn has_merged(&self, ticket: &Ticket) -> Result<bool> {
        let page = ticket.path.join(verify::FILE);
        let [here, there] = [self.git.branch()?.unwrap_or_default(), ticket.branch.clone()];
        let found = self.git.files_on(&[(&here, page.clone()), (&there, page)])?;
        Ok(found[0].is_some() && found[0] == found[1])
    }

    /// Writes a new ticket into the backlog.
    pub fn add(&self, new: &NewTicket) -> Result<Ticket> {
        self.add_as(new, |text| text)
    }

    /// Writes a ticket with its text as `edit` leaves it.
    pub fn add_as(&self, new: &NewTicket, edit: impl FnOnce(String) -> String) -> Result<Ticket> {
        let id = self.claim_id()?;
        let path = self.dir.join(TicketStatus::Backlog.to_string()).join(new.folder(id));
        let text = edit(new.text(id));
        write_new(&self.git.root().join(&path).join(FILE), &text)?;
        Ticket::parse(path.clone(), TicketStatus::Backlog, &text).map_err(|why| broken(&path, &why))
    }

    /// Takes the next free id, by creating a file for it in the repository's git folder. Every
    /// worktree sees that file, and only one process can create it.
    fn claim_id(&self) -> Result<TicketId> {
        let claims = self.git.common_dir().join("multi-harness-tickets");
        files::create_dir(&claims)?;
        let here = self.entries()?.into_iter().map(|(_, path)| path).chain(self.outside_buckets()?);
        let ever = self.git.ever_added(&self.dir)?;
        // The bucket, and the ticket's folder or lone file.
        let once_here = ever
            .iter()
            .flat_map(|path| Path::new(path).iter().skip(self.dir.iter().count()).take(2));
        let paths = here.chain(files::list(&claims)?).chain(once_here.map(PathBuf::from));
        let of_folders = paths.filter_map(|path| id_of(&path));
        let mut id = of_folders
            .chain(self.read()?.0.iter().map(|ticket| ticket.id))
            .max()
            .unwrap_or(TicketId(0));
        loop {
            id.0 = id.0.saturating_add(1);
            let claim = claims.join(id.to_string());
            match File::create_new(&claim) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists && id.0 < u32::MAX => {}
                made => return made.at("create", &claim).map(|_| id),
            }
        }
    }

    /// Returns the requirements that no ticket implements, each with the first line that names it.
    pub fn uncovered(&self, tickets: &[Ticket]) -> Result<BTreeMap<String, String>> {
        let mut uncovered = BTreeMap::new();
        let texts = [
            file::read(&self.path(REQUIREMENTS))?,
            file::read(&self.git.root().join(".pi").join(REQUIREMENTS))?,
        ];
        for line in texts.iter().flatten().flat_map(|text| text.lines()).rev() {
            let words = line.trim_start_matches(|c: char| !c.is_alphanumeric());
            let title = words
                .trim_start_matches(|c: char| c.is_ascii_digit() || "Rr-".contains(c))
                .trim_start_matches(|c: char| !c.is_alphanumeric());
            let starts_it =
                |_: &String| words.starts_with(['R', 'r']) && words.get(1..2) == Some("-");
            uncovered.extend(
                requirements_in(line)
                    .into_iter()
                    .next()
                    .filter(starts_it)
                    .map(|id| (id, crate::text::line(title, 200))),
            );
        }
        tickets
            .iter()
            .flat_map(|ticket| &ticket.implements)
            .for_each(|id| _ = uncovered.remove(id));
        Ok(uncovered)
    }
}

fn id_of(path: &Path) -> Option<TicketId> {
    TicketId::of_folder(files::file_name(path))
}

fn lone_file(path: &Path) -> Error {
    Kind::Config.error(
        format!("the ticket {} is a file, and a ticket is a folder", path.display()),
        format!("move it to {}", path.with_extension("").join(FILE).display()),
    )
}

fn shared_id(one: &Ticket, other: &Ticket) -> Error {
    let cause =
        format!("{} and {} share the id {}", one.path.display(), other.path.display(), one.id);
    Kind::Conflict.error(cause, "give one another number, in its folder's name and its `id`")
}
