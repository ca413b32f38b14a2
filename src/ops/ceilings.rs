//! The limits that only the user's own settings can raise.

use std::time::Duration;

use super::caller::Caller;
use crate::adapters::Harness;
use crate::error::{Error, Kind, Result};
use crate::model::ids::Name;
use crate::model::options::Access;
use crate::model::state::Status;
use crate::settings::Settings;

const LIVE_THROUGH_TOOL: usize = 16;
const DEFAULT_BUDGET_USD: f64 = 0.5;

/// What is asked for beyond a ceiling is refused. A default beyond one is lowered to it.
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

    pub fn max_time(&self, asked: Option<Duration>, default: Duration) -> Result<Duration> {
        let (ceiling, show) = (self.settings.ceilings.max_time, humantime::format_duration);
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

    /// `Some(0.0)` asks for no budget at all.
    pub fn budget(&self, asked: Option<f64>, is_enforced: bool) -> Result<Option<f64>> {
        let ceiling = self.settings.ceilings.budget_usd;
        match (asked, ceiling) {
            (Some(asked), _) if !(asked.is_finite() && asked >= 0.0) => {
                Err(Kind::Usage.error(format!("{asked} is not a budget"), "give an amount in dollars, or 0 for none"))
            }
            (Some(asked), _) if asked > 0.0 && !is_enforced => {
                let able: Vec<_> = Harness::all()
                    .filter(|harness| harness.capabilities().enforces_budget)
                    .map(Harness::name)
                    .collect();
                let hint =
                    format!("only {} with `--backend process` can; `--max-time` limits any worker", able.join(" or "));
                Err(Kind::Usage.error("this worker cannot be held to a budget", hint))
            }
            _ if !is_enforced => Ok(None),
            (Some(asked), Some(ceiling)) if asked == 0.0 || asked > ceiling => Err(self.refuse(
                "ceilings.budget_usd",
                format!("that budget is over the ceiling of ${ceiling}"),
                "ask for less",
            )),
            (Some(asked), _) => Ok((asked > 0.0).then_some(asked)),
            (None, _) => Ok(Some(DEFAULT_BUDGET_USD.min(ceiling.unwrap_or(f64::MAX)))),
        }
    }

    /// The depth of a new worker.
    pub fn depth(&self) -> Result<u32> {
        let (depth, ceiling) =
            (self.caller.own_worker()?.map_or(0, |own| own.spec.depth) + 1, self.settings.ceilings.depth);
        if depth > ceiling {
            return Err(self.refuse(
                "ceilings.depth",
                format!("workers may be nested only {ceiling} deep"),
                "do this task yourself",
            ));
        }
        Ok(depth)
    }

    pub fn room_for_one_more(&self) -> Result<()> {
        let Some(ceiling) = self.settings.ceilings.live_workers.or(self.caller.uses_tool.then_some(LIVE_THROUGH_TOOL))
        else {
            return Ok(());
        };
        let others = self.caller.home.workers(Some(&self.caller.session))?.into_iter().flatten();
        let states = others.filter(|worker| worker.spec.name != *self.name).filter_map(|worker| worker.state().ok());
        if states.filter(|state| state.status() <= Status::Parked).count() >= ceiling {
            let cause = format!("this session has {ceiling} live workers, which is the ceiling");
            return Err(self.refuse("ceilings.live_workers", cause, "`close` an idle one or `stop` a busy one"));
        }
        Ok(())
    }

    /// The most that the caller may give a worker.
    pub fn widest_access(&self) -> Result<Access> {
        let own = self.caller.known_access()?.unwrap_or(Access::Full);
        Ok(own.max(self.settings.ceilings.sandboxed_parent_access.unwrap_or(own)))
    }

    /// `what` completes "... needs".
    pub fn require_access(&self, needed: Access, what: &str) -> Result<()> {
        let widest = self.widest_access()?;
        if needed > widest {
            let cause = format!("{what} needs {needed} access, and its parent has only {widest}");
            return Err(self.refuse("ceilings.sandboxed_parent_access", cause, "do without it"));
        }
        Ok(())
    }

    pub fn model(&self, harness: Harness, model: Option<&str>, extra_args: &[String]) -> Result<()> {
        let allowed = self.settings.of(harness).allowed_models;
        let is_sidestepped =
            extra_args.iter().any(|arg| arg == "-m" || arg.starts_with("--model") || arg.starts_with("model="));
        let is_listed =
            model.is_some_and(|model| allowed.iter().any(|pattern| pattern.0.compile_matcher().is_match(model)));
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
