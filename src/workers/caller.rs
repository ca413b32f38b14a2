//! Who is asking: a person at a shell, a parent, or a worker.

use std::path::{Path, PathBuf};

use crate::adapters::{Harness, Parent};
use crate::error::{Error, ErrorContext, Kind, Result, nearest};
use crate::git::RepoPrograms;
use crate::model::ids::{Name, Target};
use crate::model::options::Access;
use crate::platform::env::{self, Env};
use crate::settings::Settings;
use crate::store::{Home, Worker, decisions, files};

/// Who makes a request, and from where.
#[derive(Clone)]
pub struct Caller {
    pub home: Home,
    pub session: Name,
    pub env: Env,
    pub parent: Option<(Harness, Parent)>,
    /// Whether the caller is a person. Only a person's bare name is looked up in other sessions
    /// too.
    pub is_person: bool,
    pub uses_tool: bool,
    pub session_is_chosen: bool,
    /// When acting for another caller, the access that the other was known to have.
    pub inherited_access: Option<Access>,
    /// Whether an unreachable host is waited for, and is no error. This is for unattended work.
    pub waits_for_hosts: bool,
}

impl Caller {
    /// Identifies the caller of a command from its environment. A command in an agent's shell tool
    /// belongs to that agent.
    pub fn at_shell(session: Option<Name>) -> Result<Self> {
        let env = Env::current();
        let parent =
            Harness::all().find_map(|harness| Some((harness, harness.parent_of_shell(&env)?)));
        if session.is_some() && env.get_os(env::CONFINED_TO).is_some() {
            return Err(
                Kind::Refused.error("a confined worker has one session", "leave `--session` out")
            );
        }
        let chosen =
            session.map(Ok).or_else(|| env.get(env::SESSION).map(str::parse)).transpose()?;
        let caller = Self {
            home: Home::locate()?,
            session_is_chosen: chosen.is_some(),
            is_person: chosen.is_none(),
            session: chosen.unwrap_or_else(Name::default_session),
            env,
            parent: None,
            uses_tool: false,
            inherited_access: None,
            waits_for_hosts: false,
        };
        Ok(match parent {
            Some((harness, parent)) => caller.as_parent(harness, parent),
            None => caller,
        })
    }

    /// Returns the caller for either end of a host's connection. Each request has been allowed
    /// already, whoever happened to start this process.
    pub fn between_machines() -> Result<Self> {
        let mut caller = Self::at_shell(None)?;
        (caller.session, caller.session_is_chosen, caller.is_person) =
            (Name::default_session(), true, false);
        caller.parent = None;
        caller.env.remove(&[env::WORKER, env::CONFINED_TO]);
        Ok(caller)
    }

    /// Returns the caller for a process that serves the tool. That process may outlive its binary,
    /// so this pins the build at once.
    pub fn through_tool(&self) -> Result<Self> {
        crate::adapters::assets::Assets::pin(&self.home)?;
        Ok(Self { uses_tool: true, is_person: false, ..self.clone() })
    }

    /// Returns the caller that is this parent, in the session of its conversation unless one was
    /// chosen.
    pub fn as_parent(&self, harness: Harness, parent: Parent) -> Self {
        let session = if self.session_is_chosen {
            self.session.clone()
        } else {
            Name::of_conversation(harness.name(), &parent.conversation)
        };
        Self { session, parent: Some((harness, parent)), is_person: false, ..self.clone() }
    }

    /// Returns the caller's directory: the parent's if that is known, or else our own.
    pub fn cwd(&self) -> Result<PathBuf> {
        let of_parent = self.parent.as_ref().and_then(|(_, parent)| parent.cwd.clone());
        let cwd = of_parent
            .map_or_else(|| std::env::current_dir().doing("find the current directory"), Ok)?;
        self.require_within_sandbox(&cwd).map(|()| cwd)
    }

    /// Refuses a confined worker a place outside its checkout, which we could write to for it.
    /// `path` has no links.
    pub fn require_within_sandbox(&self, path: &Path) -> Result<()> {
        match self.env.get_os(env::CONFINED_TO).filter(|root| !path.starts_with(root)) {
            Some(root) => {
                let cause =
                    format!("{} is outside this confined worker's checkout", path.display());
                Err(Kind::Refused.error(cause, format!("stay within {}", root.display())))
            }
            None => Ok(()),
        }
    }

    /// Returns whether it may name only the workers and runs of its own session.
    pub fn is_bound_to_session(&self) -> bool {
        self.uses_tool || self.env.get_os(env::CONFINED_TO).is_some()
    }

    /// Returns the environment to launch from, with the pane that the caller is really in.
    pub fn launch_env(&self) -> Env {
        let mut env = self.env.clone();
        if let Some((harness, _)) = &self.parent {
            harness.correct_pane(&mut env);
        }
        env
    }

    /// Returns the worker that this call comes from, if any.
    pub fn own_worker(&self) -> Result<Option<Worker>> {
        let Some(target) = self.env.get(env::WORKER).map(str::parse::<Target>).transpose()? else {
            return Ok(None);
        };
        let dir =
            self.home.worker_dir(target.session.as_ref().unwrap_or(&self.session), &target.worker);
        dir.exists().then(|| Worker::open(&self.home, dir)).transpose()
    }

    /// Returns whether the caller is an agent, which may not make the decisions that are for a
    /// person.
    pub fn is_agent(&self) -> bool {
        self.uses_tool || self.parent.is_some() || self.env.get(env::WORKER).is_some()
    }

    /// Returns the narrowest access that the caller is known to have.
    pub fn known_access(&self) -> Result<Option<Access>> {
        let of_parent = self.parent.as_ref().and_then(|(_, parent)| parent.access);
        let of_worker = self.own_worker()?.map(|worker| worker.spec.access);
        Ok([of_parent, of_worker, self.inherited_access].into_iter().flatten().min())
    }

    /// Returns the most access that the caller may give a worker, or have used on its behalf.
    pub fn widest_access(&self, settings: &Settings) -> Result<Access> {
        let own = self.known_access()?.unwrap_or(Access::Full);
        Ok(own.max(settings.ceilings.sandboxed_parent_access.unwrap_or(own)))
    }

    /// Returns whether git may run the repository's own programs for this caller.
    pub fn repo_programs(&self) -> Result<RepoPrograms> {
        let is_limited = self.known_access()?.is_some_and(|own| own < Access::Full)
            && self.widest_access(&Settings::load(&self.env)?)? < Access::Full;
        Ok(RepoPrograms::for_caller(is_limited))
    }

    /// Names the caller, for the record of an amendment.
    pub fn describe(&self) -> String {
        match &self.parent {
            Some((harness, _)) => format!("{harness} in session {}", self.session),
            None => format!("{} at a shell", self.env.get("USER").unwrap_or("a person")),
        }
    }

    /// Records a decision for `why`.
    pub fn note(&self, worker: Option<&Name>, rule: &str, subject: &str, verdict: &str) {
        decisions::note(&self.home, &self.session, worker, rule, subject, verdict);
    }

    /// Records a refusal for `why`, and returns it as an error.
    pub fn refuse(
        &self,
        worker: &Name,
        rule: &str,
        cause: String,
        remedy: impl Into<String>,
    ) -> Error {
        self.note(Some(worker), rule, &cause, "refused");
        Kind::Refused.error(cause, remedy)
    }

    /// Opens the worker that `target` names.
    pub fn find(&self, target: &Target) -> Result<Worker> {
        Worker::open(&self.home, self.find_dir(target)?)
    }

    /// Returns the folder of the worker that `target` names, if the caller may use it.
    pub fn find_dir(&self, target: &Target) -> Result<PathBuf> {
        let session = target.session.as_ref().unwrap_or(&self.session);
        let name = &target.worker;
        if self.is_bound_to_session() && *session != self.session {
            return Err(Kind::Refused.error(
                format!("{session}/{name} is another session's worker"),
                "name one of your own",
            ));
        }
        let dir = self.home.worker_dir(session, name);
        if dir.exists() {
            return Ok(dir);
        }
        let everywhere = self.is_person && target.session.is_none();
        let known = self.home.worker_dirs((!everywhere).then_some(session))?;
        let namesakes: Vec<_> = known.iter().filter(|dir| dir.ends_with(name.key())).collect();
        let full_name =
            |dir: &&PathBuf| format!("{}/{name}", dir.parent().map_or("", files::file_name));
        match &namesakes[..] {
            [only] => Ok((*only).clone()),
            [] => {
                let near = nearest(name.as_str(), known.iter().map(|dir| files::file_name(dir)));
                let hint = near
                    .map_or("run `multi-harness status` to list the workers".into(), |near| {
                        format!("did you mean {near}?")
                    });
                Err(Kind::NotFound
                    .error(format!("there is no worker {name} in session {session}"), hint))
            }
            several => {
                let hint = format!(
                    "use one of {}",
                    several.iter().map(full_name).collect::<Vec<_>>().join(", ")
                );
                Err(Kind::Conflict.error(format!("several sessions have a worker {name}"), hint))
            }
        }
    }
}
