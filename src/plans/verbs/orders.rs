//! Settles a run's orders from a command's options, and refuses those that cannot work.

use uuid::Uuid;

use super::defaults::Defaults;
use super::start::StartOptions;
use crate::adapters::Harness;
use crate::contract::checks;
use crate::error::{Kind, Result};
use crate::model::options::{Access, OnLimit};
use crate::plans::run::orders::{Assignee, Orders};
use crate::plans::store::{Run, users_dir};
use crate::settings::options::{OptionSet, Terms, WorkerOptions};
use crate::workers::caller::Caller;
use crate::workers::ceilings::Ceilings;
use crate::workers::machine::Machine;
use crate::workers::resolve::resolve;
use crate::workers::spawn::WorkerConfig;

/// Returns a run's orders, with these options applied.
pub(super) fn orders(
    run: &Run,
    StartOptions { harness, wanted, options, hosts, .. }: &StartOptions,
) -> Result<Orders> {
    if wanted.options.schema.is_some() || wanted.options.diff_of.is_some() {
        return Err(Kind::Usage.error(
            "`--schema` and `--diff-of` do not work with a plan",
            "use those with `spawn` or `run`",
        ));
    }
    if options.max_total_usd.is_some_and(|total| total <= 0.0) {
        return Err(Kind::Usage
            .error("`--max-total-usd` must be more than 0", "leave it out if you want no limit"));
    }
    let earlier = run.state.orders();
    let is_replaced = harness.is_some() || wanted.options.role.is_some();
    let mut orders = if is_replaced { Orders::default() } else { earlier.clone() };
    orders.target.clone_from(&earlier.target);
    // The defaults are looked up anew.
    orders.set_commands(orders.given_commands());
    (orders.batch, orders.rank) = (earlier.batch, earlier.rank);
    if !hosts.is_empty() || wanted.options.host.is_some() {
        orders.hosts = if hosts.len() > 1 { hosts.clone() } else { Vec::new() };
    }
    orders.placed_on = earlier.placed_on.clone().filter(|host| orders.hosts.contains(host));
    let from =
        if run.state.launches == 0 { &wanted.options.from } else { &earlier.wanted.options.from };
    orders.wanted = WorkerConfig {
        options: WorkerOptions {
            cwd: None,
            from: from.clone(),
            ..wanted.options.clone().or(orders.wanted.options)
        },
        terms: wanted.terms.clone().or(orders.wanted.terms),
    };
    orders.max_total_usd = options.max_total_usd.or(orders.max_total_usd);
    if options.merge && (options.pr || run.state.pull.open().is_some()) {
        return Err(Kind::Usage
            .error("a pull request is merged by a person, on its forge", "leave `--merge` out"));
    }
    orders.merges |= options.merge;
    // An open one is seen through, whatever other options are replaced.
    let keeps_pull = !options.merge && (!is_replaced || run.state.pull.open().is_some());
    orders.pull_request = earlier.pull_request.clone().filter(|_| keeps_pull);
    Ok(orders)
}

/// Settles who works and who reviews, refuses what any of their spawns would, and returns the first
/// one's notes.
pub(super) fn validate(
    caller: &Caller,
    Run { spec, state, .. }: &Run,
    orders: &mut Orders,
    asked: &StartOptions,
    defaults: &Defaults,
) -> Result<Vec<String>> {
    orders.wanted.terms.contract(1)?;
    orders.wanted.terms.set_up().and(orders.wanted.terms.tear_down())?;
    let settings = &defaults.settings;
    let trial = |harness: Option<Harness>, options: WorkerOptions, terms: Terms| {
        let options = WorkerOptions {
            cwd: Some(users_dir(spec)),
            from: None,
            on_limit: Some(OnLimit::Fail),
            ..options
        };
        let name = format!("{}-{:.8}", spec.name, Uuid::new_v4().simple().to_string()).parse()?;
        resolve(
            caller,
            Uuid::nil(),
            name,
            harness,
            &WorkerConfig {
                options,
                terms: Terms { fix_rounds: None, setup: None, teardown: None, ..terms },
            },
        )
    };
    let known = orders.assignees.first().map(Assignee::harness).transpose()?;
    let named = match asked.harness.or(known) {
        None if orders.wanted.options.role.is_none() => Some(defaults.require_harness()?),
        named => named,
    };
    let mut first = trial(named, orders.wanted.options.clone(), orders.wanted.terms.clone())?;
    // A run keeps the default that it began with.
    if state.launches == 0 {
        first.confine_where_possible(caller)?;
    } else if state.orders().is_confined {
        first.confine_by_default();
    }
    orders.is_confined = first.spec.access == Access::Confined;
    let harness = Harness::of(&first.spec)?;
    let has_confined_panes =
        orders.is_confined && first.spec.has_pane() && first.spec.remote.is_none();
    if has_confined_panes && harness.forgets_trust(&spec.worktree.origin, &caller.env) {
        first.notes.push(format!(
            "{harness} will stop each step to ask whether you trust {}, since the sandbox keeps it \
             from saving your answer; to answer once, start `{harness}` there yourself",
            spec.worktree.origin.display()
        ));
    }
    if let Some(contract) = first.contract {
        // They may be its role's.
        orders.wanted.terms.checks = contract.checks;
        orders.wanted.terms.allow = contract.allow;
    }
    defaults.supply_commands(orders);
    let Terms { setup, checks, teardown, .. } = &orders.wanted.terms;
    checks::require_outside(checks, &spec.worktree.origin, &caller.home)?;
    let commands = [
        (setup.is_some(), "a set-up"),
        (!checks.is_empty(), "a check"),
        (teardown.is_some(), "a teardown"),
    ];
    if let Some((_, what)) = commands.iter().find(|(is_there, _)| *is_there) {
        Ceilings { caller, settings, name: &spec.name }
            .require_access(orders.access_of_commands(), what)?;
    }
    if known.is_none() || !asked.options.fallback.is_empty() {
        let fallbacks = asked.options.fallback.iter().map(|assignee| assignee.parse());
        orders.assignees =
            [Ok(harness.into())].into_iter().chain(fallbacks).collect::<Result<_>>()?;
    }
    if !asked.options.escalate.is_empty() {
        orders.escalations = asked
            .options
            .escalate
            .iter()
            .map(|assignee| assignee.parse())
            .collect::<Result<_>>()?;
    }
    orders.reviewer = match asked.options.review.as_deref() {
        Some("none") => None,
        Some(assignee) => Some(assignee.parse()?),
        None if known.is_some() => orders.reviewer.take(),
        None => defaults.reviewer(caller, harness, &orders.wanted.options)?,
    };
    for host in &orders.hosts {
        let options = WorkerOptions { host: Some(host.clone()), ..WorkerOptions::default() };
        let (machine, assignees) = (
            Machine::asked_for(caller, &options)?,
            orders.assignees.iter().chain(&orders.reviewer),
        );
        assignees
            .into_iter()
            .try_for_each(|assignee| machine.require(assignee.harness()?, caller, settings))?;
    }
    for assignee in orders.assignees[1..].iter().chain(&orders.escalations) {
        trial(
            Some(assignee.harness()?),
            orders.options_for(assignee),
            orders.wanted.terms.clone(),
        )?;
    }
    if let Some(assignee) = &orders.reviewer {
        let options = WorkerOptions {
            role: None,
            access: Some(Access::ReadOnly),
            ..orders.options_for(assignee)
        };
        trial(Some(assignee.harness()?), options, Terms::default()).map_err(|error| {
            let remedy = format!("{}, or give `--review` another harness or `none`", error.hint);
            error.kind.error(format!("for the review: {}", error.message), remedy)
        })?;
    }
    Ok(first.notes)
}
