//! Finds the run of a plan's file or of a ticket, or names a new one.

use std::ffi::OsStr;
use std::path::Path;
use std::time::SystemTime;

use uuid::Uuid;

use crate::error::{ErrorContext as _, Kind, Result};
use crate::git::{Git, worktree};
use crate::model::ids::Name;
use crate::model::spec::Worktree;
use crate::plans::run::orders::{RunSpec, Subject};
use crate::plans::store::Run;
use crate::platform::paths;
use crate::settings::options::WorkerOptions;
use crate::text;
use crate::workers::caller::Caller;
use crate::workers::resolve::{directory, starting_point};

/// The longest name of a run, which leaves room in a worker's name for its goal.
const MAX_NAME: usize = 48;

/// Opens the runs that the caller may mean, without reading their journals.
pub fn known_runs(caller: &Caller) -> Result<Vec<Run>> {
    let dirs = Run::dirs(&caller.home, (!caller.is_person).then_some(&caller.session))?;
    Ok(dirs.into_iter().filter_map(|dir| Run::unread(&caller.home, dir).ok()).collect())
}

/// Returns the run of a plan's file among those `known`, or else a new one that is only in memory.
pub fn run_of_file(
    caller: &Caller,
    known: &[Run],
    file: &Path,
    name: Option<&Name>,
    options: &WorkerOptions,
    taken: &[Name],
) -> Result<Run> {
    let file = paths::canonical(caller.cwd()?.join(file)).at("find", file)?;
    let root =
        Git::of_checkout(&directory(caller, options)?, caller.repo_programs()?)?.root().to_owned();
    let subject = Subject::File(file.clone());
    let is_its = |run: &&Run| {
        let is_named = name.is_none_or(|name| *name == run.spec.name);
        is_named
            && (run.spec.subject == subject && run.spec.worktree.origin == root
                || file.starts_with(&run.dir))
    };
    if let Some(run) = known.iter().find(is_its) {
        return Run::open(&caller.home, run.dir.clone());
    }
    let name = name.cloned().or_else(|| {
        names_for(&file, &root).find(|name| !taken.contains(name) && is_free(caller, name))
    });
    let nameless = || {
        Kind::Conflict.error(
            format!("no free name for a run can be made from {}", file.display()),
            "give one with `--name`",
        )
    };
    run_named(caller, known, name.ok_or_else(nameless)?, subject, None, options)
}

/// Lists the names to try for a file's run. Later ones add a folder's name, since many tools call
/// every plan `tasks.md`, in a folder named for its subject.
pub fn names_for(file: &Path, root: &Path) -> impl Iterator<Item = Name> {
    let word =
        |name: Option<&OsStr>| text::slug(&name.unwrap_or_default().to_string_lossy(), MAX_NAME);
    let stem = word(file.file_stem());
    let qualified = [file.parent().and_then(Path::file_name), root.file_name()]
        .map(|dir| format!("{}-{stem}", word(dir)));
    [stem].into_iter().chain(qualified).filter_map(|name| text::slug(&name, MAX_NAME).parse().ok())
}

fn is_free(caller: &Caller, name: &Name) -> bool {
    !caller.home.worker_dir(&caller.session, name).exists()
        && !caller.home.run_dir(&caller.session, name).exists()
}

/// Returns the run of that name if it is of this subject, or else a new one that is only in memory.
/// `branch` defaults to `mh/NAME`.
pub fn run_named(
    caller: &Caller,
    known: &[Run],
    name: Name,
    subject: Subject,
    branch: Option<String>,
    options: &WorkerOptions,
) -> Result<Run> {
    if name.as_str().len() > MAX_NAME {
        return Err(Kind::Usage
            .error(format!("the name {name} is too long for a run"), "use at most 48 characters"));
    }
    let programs = caller.repo_programs()?;
    let uid = Uuid::new_v4();
    let unique = format!("{}-{:.8}", name.key(), uid.simple().to_string());
    let worktree::PlannedWorktree { worktree, cwd } =
        worktree::plan(&caller.home, &directory(caller, options)?, &unique, programs)?;
    let is_its = |run: &&Run| {
        run.spec.name == name
            && run.spec.subject == subject
            && run.spec.worktree.origin == worktree.origin
    };
    if let Some(run) = known.iter().find(is_its) {
        return Run::open(&caller.home, run.dir.clone());
    }
    if !is_free(caller, &name) {
        let holder = Run::unread(&caller.home, caller.home.run_dir(&caller.session, &name)).ok();
        if let Some(holder) = holder.filter(|holder| holder.spec.worktree.origin != worktree.origin)
        {
            let cause =
                format!("{name} is the name of a run in {}", holder.spec.worktree.origin.display());
            return Err(Kind::Conflict
                .error(cause, "give this repository a session of its own with `--session`"));
        }
        let cause =
            format!("{name} is the name of another run or worker in session {}", caller.session);
        return Err(
            Kind::Conflict.error(cause, format!("use another name or `--session`, or `rm {name}`"))
        );
    }
    let mut worktree =
        Worktree { branch: branch.unwrap_or_else(|| format!("mh/{}", name.key())), ..worktree };
    if let Some(from) = &options.from {
        worktree.base_commit =
            starting_point(caller, from, &worktree::origin(&worktree, programs)?)?;
        worktree.start_branch = None;
    }
    let dir = caller.home.run_dir(&caller.session, &name);
    let spec = RunSpec {
        uid,
        name,
        session: caller.session.clone(),
        created: SystemTime::now(),
        subject,
        worktree,
        cwd,
    };
    Ok(Run::in_memory(&caller.home, dir, spec))
}
