//! A person's approval: that a plan may run, or that what holds a run up is accepted. It applies to
//! exactly what they were shown, which a digest identifies.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::{mentions, resume};
use crate::error::{Kind, Result};
use crate::model::ids::Target;
use crate::model::outcome::Outcome;
use crate::plans::document::distinct;
use crate::plans::frame::FrameReader;
use crate::plans::report::RunReport;
use crate::plans::run::event::RunEvent;
use crate::plans::run::facts::PlanPlace;
use crate::plans::run::person::BlockingPoint;
use crate::plans::source;
use crate::plans::store::Run;
use crate::settings::front_matter;
use crate::text;
use crate::workers::caller::Caller;

/// All that a person is asked to approve.
#[derive(Clone, Serialize, Deserialize)]
pub struct Proposal {
    pub run: Target,
    /// The plan's own text, or the points to accept.
    pub text: String,
    /// What will be done with it.
    pub terms: String,
    /// Three lines, which is all that some dialogs have room for.
    pub headline: String,
    pub digest: String,
    /// What is to be accepted. With none, it is the plan that is to be approved.
    pub points: Vec<BlockingPoint>,
}

fn list(title: &str, items: &[String]) -> Option<String> {
    (!items.is_empty()).then(|| format!("{title}\n{}", text::indented(&items.join("\n"))))
}

/// Lists what holds up a parked run, and a person may accept.
fn open_points(caller: &Caller, run: &Run, framer: FrameReader) -> Result<Vec<BlockingPoint>> {
    let state = &run.state;
    let mut points = Vec::new();
    if let Some(result) = state
        .attempt
        .as_ref()
        .filter(|attempt| attempt.assignment.goal.writes())
        .and_then(|attempt| attempt.result())
    {
        let asked = if result.outcome == Outcome::NeedsInput {
            mentions::outside_allow(run, &result.said)?
        } else {
            Vec::new()
        };
        let changed = mentions::only_outside_allow(run, result.violations.clone())?;
        points.extend(distinct([changed, asked].concat()).into_iter().map(BlockingPoint::Path));
    }
    // A worker that asks for a path means to put the rest right with it.
    if points.is_empty()
        && state.next_step().is_none()
        && state.merged.is_none()
        && state.branch.is_some()
    {
        points.extend(
            state
                .review
                .iter()
                .flat_map(|(_, review)| state.open_findings(review))
                .map(BlockingPoint::from),
        );
        points.extend(
            framer(run, &run.trees(caller.repo_programs()?)?, &state.range.tip)?.open_points(state),
        );
        let is_unattended = state.orders().merges || state.pull_orders().is_some();
        points.extend(
            state.open_concerns(is_unattended).into_iter().cloned().map(BlockingPoint::Concern),
        );
        points.extend(state.open_pushes());
    }
    Ok(points)
}

impl Proposal {
    /// Returns what a parked run needs a person to approve.
    pub fn of(caller: &Caller, run: Run, framer: FrameReader) -> Result<Self> {
        if run.state.awaits_plan_approval() {
            return Self::of_plan(run);
        }
        let points = if run.state.ending().is_some() {
            open_points(caller, &run, framer)?
        } else {
            Vec::new()
        };
        if points.is_empty() {
            let cause = format!(
                "{} does not wait for approval, and has nothing open to accept",
                run.spec.name
            );
            return Err(Kind::Conflict.error(
                cause,
                "use `result` to see its state; a check that fails cannot be accepted",
            ));
        }
        let lines = Vec::from_iter(points.iter().map(|point| format!("- {point}")));
        let said = run.report().summary.filter(|_| !run.state.awaits_approval());
        let said = said
            .map(|said| format!("Its worker says:\n{}\n\n", text::indented(&said)))
            .unwrap_or_default();
        let merge = run.state.orders().merges.then(|| format!(" {}", merge_words(&run)));
        Ok(Self {
            run: run.spec.target(),
            text: format!("{said}These are open:\n{}", lines.join("\n")),
            terms: format!(
                "The run goes on with them accepted. Every check must still pass.{}",
                merge.unwrap_or_default()
            ),
            headline: format!(
                "Accept what is open in {}?\n{}",
                run.spec.name,
                text::line(&lines.join(" "), 600)
            ),
            digest: Self::digest_of_parked(&run),
            points,
        })
    }

    /// Returns the digest of a parked run's open points, which can change only in another launch,
    /// or with other orders.
    fn digest_of_parked(run: &Run) -> String {
        text::sha256(format!("{} {} {}", run.spec.uid, run.state.launches, run.state.digest()))
    }

    fn of_plan(mut run: Run) -> Result<Self> {
        let file = run.state.file.clone().unwrap_or_default();
        let source::Source { plan, text } = source::read(&file, run.state.plan.as_ref())?;
        let read = RunEvent::PlanRead {
            file: file.clone(),
            plan: Some(Box::new(plan)),
            digest: text::sha256(&text),
            place: PlanPlace::Copy,
        };
        run.state.apply(&read, SystemTime::now());
        run.state.assume_approval();

        let (orders, steps) = (run.state.orders(), run.state.plan_steps());
        let terms = &orders.wanted.terms;
        let assignees: Vec<_> =
            orders.assignees.iter().chain(&orders.escalations).map(ToString::to_string).collect();
        let checks =
            [run.state.checks(), steps.iter().flat_map(|step| step.checks.clone()).collect()]
                .concat();
        let commands = distinct(
            [
                Vec::from_iter(terms.setup.clone()),
                checks.clone(),
                Vec::from_iter(terms.teardown.clone()),
            ]
            .concat(),
        );
        let titles: Vec<_> = steps.iter().map(|step| step.title.as_str()).collect();
        let place = if orders.is_confined { "in the sandbox" } else { "outside any sandbox" };
        let headline = format!(
            "Run this plan? All of it is in {}\nIts steps: {}\nIts commands, which run {place}: {}",
            file.display(),
            text::line(&titles.join("; "), 400),
            if commands.is_empty() {
                "none".into()
            } else {
                serde_json::json!(commands).to_string()
            }
        );
        let mut outside = Vec::new();
        for (at, step) in steps.iter().enumerate().filter(|(at, _)| run.state.is_open(*at)) {
            let paths = mentions::outside_allow(&run, &step.text)?;
            outside.extend(
                (!paths.is_empty()).then(|| format!("step {}: {}", at + 1, paths.join(", "))),
            );
        }
        let hosts = if orders.hosts.is_empty() {
            orders.host().cloned()
        } else {
            Some(orders.hosts.join(" or "))
        };
        let lines = [
            Some(format!(
                "The plan is in {}, with {} done. It runs on {}{}, on the branch {}.",
                file.display(),
                run.report().count(),
                assignees.join(", else "),
                hosts.map(|hosts| format!(" at {hosts}")).unwrap_or_default(),
                run.worktree().branch
            )),
            checks
                .is_empty()
                .then(|| "There is no check, so nothing will show that a step works.".into()),
            list("By its `depends_on`, it waits for:", &front_matter::depends_on(&text)),
            list(&format!("These commands run {place}:"), &commands),
            list("Only these paths may change:", &run.state.allow()),
            list(
                "These steps name paths outside those, which their workers cannot change:",
                &outside,
            ),
            list("These paths may not change:", &terms.forbid.0),
            list("These commands are forbidden:", &terms.forbid_commands.0),
            list("The harness is given:", &orders.wanted.options.harness_args.0),
            list("Notes on the plan:", run.state.plan.as_ref().map_or(&[], |plan| &plan.notes)),
            orders.merges.then(|| merge_words(&run)),
            orders.pull_request.as_ref().map(|pull| {
                format!(
                    "The result is pushed to {}, for a pull request into {}.",
                    pull.upstream.push_remote, pull.upstream.branch
                )
            }),
        ];
        let terms = lines.into_iter().flatten().collect::<Vec<_>>().join("\n");
        Ok(Self {
            run: run.spec.target(),
            text,
            terms,
            headline,
            digest: run.state.digest(),
            points: Vec::new(),
        })
    }

    /// Returns the text and the terms, with nothing in them that a terminal would act on or hide.
    pub fn shown(&self) -> String {
        text::printable(&format!("{}\n\n{}", self.text.trim_end(), self.terms)).into()
    }

    /// Returns what the person is asked.
    pub fn question(&self) -> &'static str {
        if self.points.is_empty() { "Run this plan?" } else { "Accept these?" }
    }

    /// Records the approval, and resumes the run. Only code that has just had a person's answer may
    /// call this, which is why it is no request. `by` says where the answer was given.
    pub fn approve(self, caller: &Caller, by: String) -> Result<RunReport> {
        let session = self.run.session.as_ref().unwrap_or(&caller.session);
        let mut run = Run::open(&caller.home, caller.home.run_dir(session, &self.run.worker))?;
        let changed = |what: &str| {
            Kind::Conflict.error(
                format!("{what} has changed since it was shown"),
                "read it again before you approve it",
            )
        };
        resume(caller, &mut run, |locked, launch| {
            if !self.points.is_empty() {
                launch.accepts = self.points;
                return (Self::digest_of_parked(locked.run) == self.digest)
                    .then_some(())
                    .ok_or_else(|| changed("the run"));
            }
            if !locked.run.state.awaits_plan_approval()
                || Self::of_plan(locked.run.clone())?.digest != self.digest
            {
                return Err(changed("the plan"));
            }
            launch.is_trusted = false;
            locked.record(RunEvent::Approved { digest: self.digest, by })
        })?;
        Ok(run.report())
    }
}

fn merge_words(run: &Run) -> String {
    format!("The result is merged into {}.", run.state.orders().target.as_deref().unwrap_or("HEAD"))
}

/// Refuses an agent, since only a person can approve.
pub fn require_person(caller: &Caller, run: &crate::model::ids::Name) -> Result<()> {
    if caller.is_agent() {
        let remedy = format!(
            "ask the user to run `multi-harness approve {}` in a terminal",
            run.for_commands(&caller.session)
        );
        return Err(caller.refuse(
            run,
            "approval",
            "only a person can approve a plan".into(),
            remedy,
        ));
    }
    Ok(())
}
