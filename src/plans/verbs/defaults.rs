//! Finds what a run is to do where no flag says, and warns of what a total cannot count.

use std::path::PathBuf;

use crate::adapters::Harness;
use crate::error::{Error, Kind, Result};
use crate::plans::run::commands::CommandSources;
use crate::plans::run::orders::{Assignee, Orders, Subject};
use crate::plans::source;
use crate::plans::store::{Run, users_dir};
use crate::settings::Settings;
use crate::settings::options::{OptionSet, WorkerOptions};
use crate::settings::plans::{Commands, PlanDefaults};
use crate::settings::project::Project;
use crate::store::files;
use crate::workers::caller::Caller;
use crate::workers::machine::Machine;

/// The sources of one run's defaults.
pub struct Defaults {
    pub settings: Settings,
    pub project: Project,
    front_matter: PlanDefaults,
    /// The defaults of the project's settings, or else of the user's.
    of_settings: PlanDefaults,
}

impl Defaults {
    /// Reads the settings, the project and the plan's front matter.
    pub fn load(caller: &Caller, run: &Run) -> Result<Self> {
        let (spec, begun) = (&run.spec, run.state.plan.as_ref());
        let (settings, project) =
            (Settings::load(&caller.env)?, Project::load(&caller.home, &users_dir(spec))?);
        let mut of_project = project.plan_defaults();
        of_project.commands =
            of_project.commands.at_root(spec.within(&spec.cwd).map_or(0, |dir| dir.iter().count()));
        // What is wrong with the file is reported by whoever goes on to run it.
        let read = plan_file(run)?.and_then(|file| source::read(&file, begun).ok());
        let front_matter =
            read.map(|source| source.plan.defaults).or(begun.map(|plan| plan.defaults.clone()));
        let of_settings = of_project.or(settings.plans.defaults());
        Ok(Self { settings, project, front_matter: front_matter.unwrap_or_default(), of_settings })
    }

    /// Returns the harness that does the work.
    fn harness(&self) -> Result<Option<Harness>> {
        let named = self.front_matter.harness.as_ref().or(self.of_settings.harness.as_ref());
        named
            .map(|name| name.parse().map_err(|error| in_front_matter("harness", error)))
            .transpose()
    }

    /// Returns the harness that does the work, or an error that says how to name one.
    pub fn require_harness(&self) -> Result<Harness> {
        let ways = || {
            let names = Harness::names().join(", ");
            format!(
                "name one of {names} with -H, or a role; `multi-harness init` sets this \
                 repository's default"
            )
        };
        let remedy = || self.project.ignored_note().unwrap_or_else(ways);
        self.harness()?.ok_or_else(|| Kind::Usage.error("no harness is named", remedy()))
    }

    /// Returns who reviews the work of `author`, if anyone does. Where no source says, that is
    /// another harness that is installed, or else the same.
    pub fn reviewer(
        &self,
        caller: &Caller,
        author: Harness,
        options: &WorkerOptions,
    ) -> Result<Option<Assignee>> {
        if let Some(name) = self.front_matter.review.as_ref().or(self.of_settings.review.as_ref()) {
            return (name != "none")
                .then(|| name.parse().map_err(|error| in_front_matter("review", error)))
                .transpose();
        }
        let machine = Machine::asked_for(caller, options)?;
        let is_installed = |other: &Harness| {
            *other != author && machine.require(*other, caller, &self.settings).is_ok()
        };
        Ok(Some(Harness::all().find(is_installed).unwrap_or(author).into()))
    }

    /// Gives `orders` the harness and the reviewer that a launch with no flags would, unless it has
    /// its own.
    pub fn supply_assignees(&self, caller: &Caller, orders: &mut Orders) -> Result<()> {
        if orders.assignees.is_empty()
            && let Some(harness) = self.harness()?
        {
            orders.reviewer = self.reviewer(caller, harness, &orders.wanted.options)?;
            orders.assignees = vec![harness.into()];
        }
        Ok(())
    }

    /// Gives `orders` the commands that its terms do not name.
    pub fn supply_commands(&self, orders: &mut Orders) {
        let given = Commands::from(&orders.wanted.terms).or(orders.given_commands());
        orders.sources =
            Some(CommandSources { given, settings: self.of_settings.commands.clone() });
        orders.choose_commands(&self.front_matter.commands);
    }

    /// Names what `--max-total-usd` will not count, or may not.
    pub fn uncounted(&self, orders: &Orders) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        let assignees = orders.assignees.iter().chain(&orders.escalations).chain(&orders.reviewer);
        for assignee in assignees.filter(|_| orders.max_total_usd.is_some()) {
            let harness = assignee.harness()?;
            let options = orders.options_for(assignee).or(self.project.options_for(harness));
            let options = options.or(self.settings.options_for(harness));
            let (model, prices) = (
                options.model.and_then(|model| model.of(harness)),
                self.settings.of(harness).prices,
            );
            let mut models = model.iter().chain(&options.fallback_models);
            let what = match models.find(|model| !prices.contains_key(*model)) {
                _ if !harness.needs_prices() => continue,
                _ if prices.is_empty() => "it".into(),
                Some(unpriced) => format!("it on {unpriced}"),
                None if model.is_some() => continue,
                None => format!(
                    "it on a model other than {}",
                    Vec::from_iter(prices.into_keys()).join(", ")
                ),
            };
            notes.push(format!(
                "{harness} reports no cost, so `--max-total-usd` does not count {what}; for that, \
                 put prices under [harness.{harness}.prices] in your settings"
            ));
        }
        Ok(notes)
    }
}

/// Returns the plan's file, if there is one yet.
fn plan_file(Run { spec, state, .. }: &Run) -> Result<Option<PathBuf>> {
    Ok(match &spec.subject {
        Subject::File(file) => Some(file.clone()),
        Subject::Ticket { board, folder } if state.file.is_none() => {
            let buckets = files::list(&spec.worktree.origin.join(board))?;
            buckets
                .into_iter()
                .map(|bucket| bucket.join(folder).join("PLAN.md"))
                .find(|file| file.is_file())
        }
        _ => state.file.clone(),
    })
}

/// Blames an error on a key of the plan's front matter. The settings' values have been checked as
/// they were read.
fn in_front_matter(key: &str, error: Error) -> Error {
    Kind::Config.error(format!("`{key}` in the plan's front matter: {}", error.message), error.hint)
}
