//! The flags that follow from the declarations of options.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser, ValueParser};
use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, ValueHint};
use serde_json::{Value, json};

use crate::adapters::Harness;
use crate::error::Result;
use crate::plans::verbs::start::StartOptions;
use crate::requests::start::with_start;
use crate::settings::options::{Declaration, OptionSet, Shape, Terms, TimeSpan, WorkerOptions};
use crate::settings::options::{PerHarness, PlanOptions};
use crate::tickets::readers::Readers;
use crate::workers::caller::Caller;
use crate::workers::spawn::WorkerConfig;

/// Every flag of `spawn` and `run` that says what kind of worker is wanted.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct WorkerFlags {
    #[command(flatten)]
    options: Flags<WorkerOptions>,
    #[command(flatten)]
    contract: ContractFlags,
}

impl WorkerFlags {
    pub fn wanted(self, caller: &Caller) -> Result<WorkerConfig> {
        with_start(caller, WorkerConfig { options: self.options.0, terms: self.contract.terms()? })
    }
}

/// A contract's terms, as flags and as a file.
#[derive(clap::Args)]
#[command(next_help_heading = "Contract", about = None, long_about = None)]
pub struct ContractFlags {
    /// A TOML file with allow, forbid, forbid_commands, checks, fix_rounds, setup, teardown and
    /// check_timeout
    #[arg(id = "contract", long = "contract", value_name = "FILE")]
    file: Option<std::path::PathBuf>,
    #[command(flatten)]
    terms: Flags<Terms>,
}

/// The options of whatever runs a plan.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
#[command(mut_arg("schema", |flag| flag.hide(true)), mut_arg("diff_of", |flag| flag.hide(true)))]
#[command(mut_arg("worktree", |flag| flag.hide(true)))]
#[command(mut_arg("max_time", |flag| flag.help("The time limit of each step [default: 1h]")))]
#[command(mut_arg("max_budget_usd", |flag| flag.help("The budget of each step of a headless claude [default: none]")))]
#[command(mut_arg("on_limit", |flag| flag.help("What the run does when every harness is at a usage limit [default: wait]")))]
#[command(mut_arg("from", |flag| flag.help("Start the branch at this commit, or at a worker's or a run's verified work")))]
#[command(mut_arg("fix_rounds", |flag| flag.help("How many more turns a worker gets to fix a \
                                                  failed step or a review's findings [default: \
                                                  2]")))]
pub struct PlanFlags {
    /// The harness that does the work [default: the role's, else the run's last, else `harness`
    /// under [plans] in the settings]
    #[arg(short = 'H', long, value_name = "HARNESS", add = super::completions::harnesses())]
    harness: Option<Harness>,
    #[command(flatten)]
    options: Flags<PlanOptions>,
    /// Return as soon as the run has started, and leave it going in the background
    #[arg(long)]
    pub detach: bool,
    #[command(flatten, next_help_heading = "Each worker")]
    worker: WorkerFlags,
}

impl PlanFlags {
    pub fn asked(self, caller: &Caller) -> Result<StartOptions> {
        Ok(StartOptions {
            hold: None,
            harness: self.harness,
            options: self.options.0,
            wanted: self.worker.wanted(caller)?,
            ..StartOptions::default()
        })
    }
}

/// The options of a command that may start several runs.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct BatchFlags {
    /// How many runs may work at once [default: 1, or the number that their batch had]
    #[arg(long, value_name = "N")]
    jobs: Option<std::num::NonZeroUsize>,
    #[command(flatten)]
    hosts: EveryHost,
    #[command(flatten)]
    pub each: PlanFlags,
}

impl BatchFlags {
    /// Returns what they ask for.
    pub fn asked(self, caller: &Caller) -> Result<StartOptions> {
        Ok(StartOptions {
            jobs: self.jobs.map(Into::into),
            hosts: self.hosts.0,
            ..self.each.asked(caller)?
        })
    }
}

/// The options of workers that only read, and are gone once they have answered.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct ReaderFlags {
    /// The harness that reads the code
    #[arg(short = 'H', long, value_name = "HARNESS", add = super::completions::harnesses())]
    harness: Harness,
    /// The model, as the harness names it [default: the harness's own]
    #[arg(long)]
    model: Option<String>,
}

impl ReaderFlags {
    pub fn readers(self) -> Readers {
        let options =
            WorkerOptions { model: self.model.map(PerHarness::Same), ..WorkerOptions::default() };
        Readers { harness: Some(self.harness), options }
    }
}

impl ContractFlags {
    pub fn terms(self) -> Result<Terms> {
        Ok(self.terms.0.or(self
            .file
            .as_deref()
            .map(Terms::from_file)
            .transpose()?
            .unwrap_or_default()))
    }
}

/// Each value of a `--host` that may be repeated. The flag itself comes with the worker's options.
pub struct EveryHost(pub Vec<String>);

impl EveryHost {
    pub fn allow_repeats(flag: Arg) -> Arg {
        flag.action(ArgAction::Append).help(
            "Run its workers on another machine; if you name several, each run goes to the least \
             busy",
        )
    }
}

impl clap::Args for EveryHost {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

impl clap::FromArgMatches for EveryHost {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let values = matches.get_many::<Value>("host").into_iter().flatten();
        Ok(Self(values.filter_map(Value::as_str).map(Into::into).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|hosts| *self = hosts)
    }
}

/// One flag for each option of the set that offers one.
struct Flags<T>(T);

impl<T: OptionSet> clap::Args for Flags<T> {
    fn augment_args(command: Command) -> Command {
        command.args(T::DECLARED.iter().filter_map(flag))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<T: OptionSet> clap::FromArgMatches for Flags<T> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = Self(T::default());
        flags.update_from_arg_matches(matches)?;
        Ok(flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        for option in T::DECLARED.iter().filter(|option| option.flag().is_some()) {
            let value = match option.shape {
                Shape::Switch => Some(matches.get_flag(option.key).into()),
                Shape::List => {
                    matches.get_many::<Value>(option.key).map(|values| values.cloned().collect())
                }
                _ => matches.get_one::<Value>(option.key).cloned(),
            };
            if let Some(value) = value {
                self.0
                    .set(option.key, value)
                    .map_err(|error| clap::Error::raw(ErrorKind::InvalidValue, error))?;
            }
        }
        Ok(())
    }
}

fn flag(option: &Declaration) -> Option<Arg> {
    let (name, value_name) = option.flag()?;
    let flag = Arg::new(option.key).long(name).help(option.help);
    let text = || ValueParser::new(|text: &str| Ok::<_, String>(json!(text)));
    let flag = match option.shape {
        Shape::Switch => return Some(flag.action(ArgAction::SetTrue)),
        Shape::Text => flag.value_parser(text()),
        Shape::Path => flag.value_parser(text()).value_hint(ValueHint::AnyPath),
        // Arguments for another program look like our own flags.
        Shape::List => flag
            .value_parser(text())
            .action(ArgAction::Append)
            .allow_hyphen_values(value_name == "ARG"),
        Shape::Count => flag.value_parser(clap::value_parser!(u32).map(Value::from)),
        Shape::Amount => flag.value_parser(amount),
        Shape::Duration => flag.value_parser(|text: &str| {
            humantime::parse_duration(text).map(|time| json!(TimeSpan(time)))
        }),
        Shape::OneOf(choices) => {
            let values =
                choices.iter().map(|choice| PossibleValue::new(choice.name).help(choice.help));
            flag.value_parser(PossibleValuesParser::new(values).map(Value::from))
        }
    };
    Some(flag.value_name(value_name))
}

fn amount(text: &str) -> Result<Value, &'static str> {
    text.parse()
        .ok()
        .and_then(serde_json::Number::from_f64)
        .map(Value::Number)
        .ok_or("it is not a number")
}
