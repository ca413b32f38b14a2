//! A person's word that a plan may run. It holds for one text and one set of orders, which its digest stands for.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::resume;
use crate::error::{Kind, Result};
use crate::model::ids::Target;
use crate::plans::document::distinct;
use crate::plans::report::RunReport;
use crate::plans::run::event::Event;
use crate::plans::run::facts::Place;
use crate::plans::source;
use crate::plans::store::Run;
use crate::text;
use crate::workers::caller::Caller;

/// All that a person is asked to approve.
#[derive(Clone, Serialize, Deserialize)]
pub struct Proposal {
    pub run: Target,
    /// The plan's own text.
    pub text: String,
    /// What will be done with it.
    pub terms: String,
    /// Three lines, which is all that some dialogs have room for.
    pub headline: String,
    pub digest: String,
}

fn require_waiting(run: &Run) -> Result<()> {
    if run.state.awaits_approval() {
        return Ok(());
    }
    Err(Kind::Conflict.error(format!("{} does not wait for approval", run.spec.name), "`status` says what it is at"))
}

impl Proposal {
    pub fn of(mut run: Run) -> Result<Self> {
        require_waiting(&run)?;
        let file = run.state.file.clone().unwrap_or_default();
        let source::Source { plan, text } = source::read(&file, run.state.plan.as_ref())?;
        let commands =
            distinct(plan.checks.iter().chain(plan.steps.iter().flat_map(|step| &step.checks)).cloned().collect());
        let of_plan = plan.allow.clone();
        let read = Event::PlanRead {
            file: file.clone(),
            plan: Some(Box::new(plan)),
            digest: text::sha256(&text),
            place: Place::Copy,
        };
        run.state.apply(&read, SystemTime::now());

        let orders = run.state.orders();
        let terms = &orders.wanted.terms;
        let list = |title: &str, items: &[String]| {
            (!items.is_empty()).then(|| format!("{title}\n{}", text::indented(&items.join("\n"))))
        };
        let seats: Vec<_> = orders.seats.iter().map(ToString::to_string).collect();
        let commands = distinct([Vec::from_iter(terms.setup.clone()), terms.checks.clone(), commands].concat());
        let titles: Vec<_> = run.state.plan_steps().iter().map(|step| step.title.as_str()).collect();
        let place = if orders.is_confined { "in the sandbox" } else { "outside any sandbox" };
        let headline = format!(
            "Run this plan? All of it is in {}\nIts steps: {}\nIts commands, which run {place}: {}",
            file.display(),
            text::line(&titles.join("; "), 400),
            if commands.is_empty() { "none".into() } else { serde_json::json!(commands).to_string() }
        );
        let lines = [
            Some(format!(
                "The plan is in {}, with {} done. It runs on {}{}, on the branch {}.",
                file.display(),
                run.report().count(),
                seats.join(", else "),
                orders.wanted.options.host.iter().map(|host| format!(" at {host}")).collect::<String>(),
                run.worktree().branch
            )),
            list(&format!("These commands run {place}:"), &commands),
            list("Only these paths may change:", if terms.allow.is_empty() { &of_plan } else { &terms.allow }),
            list("These paths may not change:", &terms.forbid.0),
            list("These commands are forbidden:", &terms.forbid_commands.0),
            list("The harness is given:", &orders.wanted.options.harness_args.0),
            orders.merges.then(|| format!("The result is merged into {}.", orders.target.as_deref().unwrap_or("HEAD"))),
        ];
        let terms = lines.into_iter().flatten().collect::<Vec<_>>().join("\n");
        Ok(Self { run: run.spec.target(), text, terms, headline, digest: run.state.digest() })
    }

    /// With nothing in it that a terminal would act on or hide.
    pub fn shown(&self) -> String {
        text::printable(&format!("{}\n\n{}", self.text.trim_end(), self.terms)).into()
    }

    /// Only for code that has just had a person's answer, which is why it is no request. `by` says where.
    pub fn approve(self, caller: &Caller, by: String) -> Result<RunReport> {
        let session = self.run.session.as_ref().unwrap_or(&caller.session);
        let mut run = Run::open(&caller.home, caller.home.run_dir(session, &self.run.worker))?;
        resume(caller, &mut run, |locked, launch| {
            if Self::of(locked.run.clone())?.digest != self.digest {
                return Err(Kind::Conflict.error("the plan has changed since it was shown", "look at it again"));
            }
            launch.is_trusted = false;
            locked.record(Event::Approved { digest: self.digest, by })
        })?;
        Ok(run.report())
    }
}

pub fn require_person(caller: &Caller, run: &crate::model::ids::Name) -> Result<()> {
    if caller.is_agent() {
        let remedy =
            format!("ask the user to run `multi-harness approve {}` in a terminal", run.for_commands(&caller.session));
        return Err(caller.refuse(run, "approval", "only a person can approve a plan".into(), remedy));
    }
    Ok(())
}
