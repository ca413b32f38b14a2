//! The limits that only the user's own settings can raise.

use std::fs::File;
use std::time::Duration;

use super::caller::Caller;
use crate::adapters::Harness;
use crate::error::{Error, Kind, Result};
use crate::model::ids::Name;
use crate::model::options::Access;
use crate::model::spec::Spec;
use crate::model::state::{WorkerState, WorkerStatus};
use crate::settings::options::WorkerOptions;
use crate::settings::{Settings, effort};
use crate::store::{Worker, files};

const LIVE_THROUGH_TOOL: usize = 16;
const LIVE_WORKERS: &str = "ceilings.live_workers";

/// A place among the live workers. No other is given until this is dropped, by when the journal
/// must show it taken.
pub struct Admission {
    _lock: Option<File>,
}

/// The ceilings as they hold for one caller and one worker. What is asked for beyond a ceiling is
/// refused. A default beyond one is lowered to it.
pub struct Ceilings<'a> {
    pub caller: &'a Caller,
    pub settings: &'a Settings,
    pub name: &'a Name,
}

impl Ceilings<'_> {
    fn refuse(&self, key: &str, cause: String, remedy: &str) -> Error {
        let path = Settings::path(&self.caller.env);
        self.caller.refuse(
            self.name,
            key,
            cause,
            format!("{remedy}; only a person can change `{key}`, in {}", path.display()),
        )
    }

    /// Returns a task's time limit: the one asked for, or else the default, within the ceiling.
    pub fn max_time(&self, asked: Option<Duration>, default: Duration) -> Result<Duration> {
        let ceiling = self.settings.ceilings.max_time;
        let show = humantime::format_duration;
        match asked {
            Some(asked) if asked < Duration::from_secs(1) => {
                Err(Kind::Usage.error("the time limit is under a second", "give 1s or more"))
            }
            Some(asked) if asked > ceiling => Err(self.refuse(
                "ceilings.max_time",
                format!("{} is over the ceiling of {} a task", show(asked), show(ceiling)),
                "ask for less",
            )),
            _ => Ok(asked.unwrap_or(default).min(ceiling)),
        }
    }

    /// Lowers a budget that the caller has not asked for to the ceiling. Zero is no budget at all.
    pub fn default_budget(&self, default: f64) -> Result<Option<f64>> {
        let ceiling = self
            .settings
            .ceilings
            .budget_usd
            .filter(|ceiling| default == 0.0 || default > *ceiling);
        self.budget(ceiling.unwrap_or(default), true)
    }

    /// Refuses a budget that was asked for and is above the ceiling. Zero asks for no budget at
    /// all.
    pub fn budget(&self, asked: f64, is_enforced: bool) -> Result<Option<f64>> {
        let ceiling = self.settings.ceilings.budget_usd;
        match ceiling {
            _ if !(asked.is_finite() && asked >= 0.0) => Err(Kind::Usage.error(
                format!("{asked} is not a budget"),
                "give an amount in dollars, or 0 for none",
            )),
            _ if asked > 0.0 && !is_enforced => {
                let able: Vec<_> = Harness::all()
                    .filter(|harness| harness.capabilities().enforces_budget)
                    .map(Harness::name)
                    .collect();
                let hint = format!(
                    "only {} with `--backend process` can; `--max-time` limits any worker",
                    able.join(" or ")
                );
                Err(Kind::Usage.error("this worker cannot be held to a budget", hint))
            }
            _ if !is_enforced => Ok(None),
            Some(ceiling) if asked == 0.0 || asked > ceiling => Err(self.refuse(
                "ceilings.budget_usd",
                format!("that budget is over the ceiling of ${ceiling}"),
                "ask for less",
            )),
            _ => Ok((asked > 0.0).then_some(asked)),
        }
    }

    /// Returns the effort to use, which is at least the ceilings' minimum. `chosen` is what all
    /// sources together give. The harness's own default is not known, so it counts as too low.
    pub fn effort(
        &self,
        harness: Harness,
        asked: &WorkerOptions,
        chosen: Option<String>,
    ) -> Result<Option<String>> {
        let Some(floor) = self.settings.ceilings.min_effort else { return Ok(chosen) };
        if asked.harness_args.0.iter().any(|arg| effort::is_set_by(arg)) {
            let cause = format!(
                "an argument for {harness} sets the effort, which must be at least {floor}"
            );
            return Err(self.refuse("ceilings.min_effort", cause, "use `--effort`"));
        }
        if let Some(asked) = asked.effort.as_ref().and_then(|effort| effort.of(harness)) {
            self.require_effort(Some(&asked))?;
        }
        Ok(chosen.filter(|effort| floor.is_met_by(effort)).or_else(|| Some(floor.to_string())))
    }

    fn require_effort(&self, effort: Option<&str>) -> Result<()> {
        match self.settings.ceilings.min_effort {
            Some(floor) if !effort.is_some_and(|effort| floor.is_met_by(effort)) => {
                let effort = effort
                    .map_or("the default effort".into(), |effort| format!("the effort {effort}"));
                let cause = format!("{effort} does not reach the floor of {floor}");
                Err(self.refuse("ceilings.min_effort", cause, &format!("ask for {floor} or more")))
            }
            _ => Ok(()),
        }
    }

    /// Returns how deeply a new worker would be nested, and refuses one that is too deep.
    pub fn depth(&self) -> Result<u32> {
        let depth = self.caller.own_worker()?.map_or(0, |own| own.spec.depth) + 1;
        let ceiling = self.settings.ceilings.depth;
        if depth > ceiling {
            return Err(self.refuse(
                "ceilings.depth",
                format!("workers may be nested only {ceiling} deep"),
                "do this task yourself",
            ));
        }
        Ok(depth)
    }

    fn live_workers(&self) -> Option<usize> {
        self.settings.ceilings.live_workers.or(self.caller.uses_tool.then_some(LIVE_THROUGH_TOOL))
    }

    /// Returns whether this worker could be live beside these others.
    pub fn has_room<'s>(&self, others: impl Iterator<Item = &'s (Worker, WorkerState)>) -> bool {
        let live = others.filter(|(worker, state)| {
            worker.spec.name != *self.name && state.status() <= WorkerStatus::Parked
        });
        self.live_workers().is_none_or(|ceiling| live.count() < ceiling)
    }

    /// Returns whether an error is the refusal of a worker for which there was no room.
    pub fn is_lack_of_room(error: &Error) -> bool {
        error.kind == Kind::Refused && error.hint.contains(LIVE_WORKERS)
    }

    /// Returns whether there is a ceiling on live workers at all.
    pub fn limits_live_workers(&self) -> bool {
        self.live_workers().is_some()
    }

    /// Refuses `wanted` more live workers if there is no room for them. This is a quick check
    /// before any work: only [`Self::admit`] is safe against a race.
    pub fn require_room(&self, session: &Name, wanted: usize) -> Result<()> {
        let Some(ceiling) = self.live_workers() else { return Ok(()) };
        let others = self.caller.home.workers(Some(session))?.into_iter().flatten();
        let states = others
            .filter(|worker| worker.spec.name != *self.name)
            .filter_map(|worker| worker.state().ok());
        let live = states.filter(|state| state.status() <= WorkerStatus::Parked).count();
        let (cause, remedy) = if live >= ceiling {
            (
                format!("this session has {ceiling} live workers, which is the ceiling"),
                "`close` an idle one or `stop` a busy one",
            )
        } else if live + wanted > ceiling {
            (
                format!(
                    "{wanted} more workers would pass the ceiling of {ceiling} live in this \
                     session"
                ),
                "start fewer at once",
            )
        } else {
            return Ok(());
        };
        Err(self.refuse(LIVE_WORKERS, cause, remedy))
    }

    /// Reserves a place among the live workers. Every worker that becomes live passes through here.
    pub fn admit(&self, session: &Name) -> Result<Admission> {
        let path = self.caller.home.root().join("admission.lock");
        let lock = self
            .live_workers()
            .map(|_| files::lock(files::lock_file(&path)?, &path))
            .transpose()?;
        self.require_room(session, 1)?;
        Ok(Admission { _lock: lock })
    }

    /// Refuses to resume a worker whose spec today's ceilings no longer allow.
    pub fn still_allow(&self, harness: Harness, spec: &Spec) -> Result<()> {
        self.allow(harness, spec).map_err(|error| {
            error.kind.error(
                error.message,
                format!(
                    "{} keeps the options that it was spawned with, so `spawn` a new worker",
                    self.name
                ),
            )
        })
    }

    /// Refuses a spec that was made under other settings, if these ceilings do not allow it.
    pub fn allow(&self, harness: Harness, spec: &Spec) -> Result<()> {
        let of_settings = self.settings.options_for(harness).harness_args.0;
        let own_args =
            spec.harness_args.strip_prefix(&of_settings[..]).unwrap_or(&spec.harness_args);
        let enforces_budget = !spec.has_pane() && harness.capabilities().enforces_budget;
        self.model(harness, spec.model.as_deref(), own_args)?;
        spec.fallback_models.iter().try_for_each(|model| self.model(harness, Some(model), &[]))?;
        self.require_effort(spec.effort.as_deref())?;
        self.budget(spec.limits.max_budget_usd.unwrap_or(0.0), enforces_budget).map(drop)
    }

    /// Returns the most access that the caller may give this worker.
    pub fn widest_access(&self) -> Result<Access> {
        self.caller.widest_access(self.settings)
    }

    /// Refuses something that needs more access than the caller has. `what` is the subject of "...
    /// needs".
    pub fn require_access(&self, needed: Access, what: &str) -> Result<()> {
        let widest = self.widest_access()?;
        if needed > widest {
            let cause = format!("{what} needs {needed} access, and its parent has only {widest}");
            return Err(self.refuse(
                "ceilings.sandboxed_parent_access",
                cause,
                "do the work without that, or ask a person to do it",
            ));
        }
        Ok(())
    }

    /// Refuses a model that the settings do not allow for this harness.
    pub fn model(
        &self,
        harness: Harness,
        model: Option<&str>,
        extra_args: &[String],
    ) -> Result<()> {
        let allowed = self.settings.of(harness).allowed_models;
        let names_a_model = |arg: &String| {
            ["-m", "--model", "--fallback-model"].iter().any(|flag| arg.starts_with(flag))
                || arg.contains("model=")
        };
        let is_sidestepped = extra_args.iter().any(names_a_model);
        let is_listed = model.is_some_and(|model| {
            allowed.iter().any(|pattern| pattern.0.compile_matcher().is_match(model))
        });
        if allowed.is_empty() || is_listed && !is_sidestepped {
            return Ok(());
        }
        let cause = match model.filter(|_| !is_sidestepped) {
            Some(model) => format!("the model {model} is not allowed for {harness}"),
            None => format!("{harness} would run a model that is not known to be allowed"),
        };
        let names: Vec<_> = allowed.iter().map(|pattern| pattern.0.glob()).collect();
        Err(self.refuse(
            &format!("harness.{harness}.allowed_models"),
            cause,
            &format!("set the model to one of {}", names.join(", ")),
        ))
    }
}
