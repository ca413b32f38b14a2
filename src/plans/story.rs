//! A run's events in words for people.

use std::time::{Duration, SystemTime};

use super::run::event::{Event, Job, Return, Verdict};
use super::run::state::State;
use super::store::Entry;
use crate::model::brief;
use crate::model::ids::Name;
use crate::model::outcome::{Outcome, Usage};
use crate::text;
use crate::workers::Story;

/// `state` is the one that `entry` has led to.
pub fn of(plan: &Name, entry: &Entry, state: &State) -> Story {
    let event = serde_json::to_value(&entry.event).unwrap_or_default();
    Story {
        plan: plan.clone(),
        at: entry.at,
        event,
        cost_usd: state.usage_so_far().cost_usd,
        words: words(&entry.event, state),
        standing: standing(state),
    }
}

/// What it is at, and since when. `None` if it has ended.
pub fn standing(state: &State) -> Option<(String, SystemTime)> {
    let began = state.pass.began?;
    if let Some(until) = state.pass.waits_until {
        return Some((format!("limited{}", brief::until(Some(until))), began));
    }
    let working = state.attempt.as_ref().zip(state.sighting()).map(|(attempt, sighting)| {
        let held = sighting.attention.as_ref().map(|attention| attention.kind.to_string());
        let doing = held.or(sighting.activity.clone()).unwrap_or("working".into());
        (format!("{}, {}: {doing}", heading(&attempt.assignment.job, state), attempt.assignment.seat), attempt.began)
    });
    working.or(state.pass.busy.clone()).or(Some(("running".into(), began)))
}

/// Such as `step 2/5 Add the table`.
fn heading(job: &Job, state: &State) -> String {
    let title = if let Job::Step(id) = job { state.index_of(id).map(|at| &state.plan_steps()[at].title) } else { None };
    let label = state.label(job);
    title.map_or(label.clone(), |title| format!("{label}/{} {}", state.steps.len(), text::line(title, 60)))
}

fn price(took: Duration, usage: &Usage, state: &State) -> String {
    let costs = usage.cost_usd.zip(state.usage.cost_usd).map(|(own, all)| format!(", ${own:.2} (${all:.2} in all)"));
    format!("{}{}", text::duration(took), costs.unwrap_or_default())
}

fn words(event: &Event, state: &State) -> Option<String> {
    let label = || state.attempt.as_ref().map(|attempt| state.label(&attempt.assignment.job));
    Some(match event {
        Event::Launched(launch) if state.generation > 1 && !launch.only_merges => {
            format!("resumed by {}", launch.starter.described)
        }
        Event::Approved { by, .. } if !state.launch.is_trusted => format!("approved by {by}"),
        Event::Checked { checks } => format!("{} passed on {:.10}", text::count(checks.len(), "check"), state.tip),
        Event::Surveyed { lapsed, .. } if !lapsed.is_empty() => {
            format!("note: what an earlier step was checked for fails now: {}", text::some(lapsed))
        }
        Event::Assigned(assignment) => {
            format!("{}: {} on {}", heading(&assignment.job, state), assignment.task_id(), assignment.seat)
        }
        Event::Progressed(sighting) => match (&sighting.attention, &sighting.activity) {
            (Some(attention), _) => format!("{} is {}: {}", label()?, attention.kind, attention.message),
            (None, Some(activity)) if activity.starts_with("fix round") => {
                format!("{} says that it is done, and breaks its contract: {activity}", label()?)
            }
            (None, _) => return None,
        },
        Event::Returned(result) if result.outcome != Outcome::Completed => format!("{} {}", label()?, setback(result)),
        Event::Objected { reason } => format!("{} goes back: {}", label()?, text::line(reason, 200)),
        Event::Committed { commit, .. } => {
            let job = state.finished.as_ref()?;
            let result =
                commit.as_ref().map_or("changed nothing".into(), |commit| format!("is committed as {commit:.10}"));
            let own = if let Job::Step(id) = job { state.index_of(id).map(|at| &state.steps[at]) } else { None };
            let price = own.map(|own| format!(" in {}", price(own.took, &own.usage, state)));
            format!("{} {result}{}", state.label(job), price.unwrap_or_default())
        }
        Event::Answered if state.finished == Some(Job::Review) => match state.review.as_ref()? {
            review if review.verdict == Verdict::Approve => format!("{} approves", review.harness),
            review => format!("{} wants changes:\n{}", review.harness, review.listed()),
        },
        Event::Wrote { chore, commit: Some(commit), .. } => format!("{chore} is committed as {commit:.10}"),
        Event::Waiting { until } => format!("every harness is limited{}; it goes on then", brief::until(Some(*until))),
        Event::Combined { target, .. } => format!("your branch has moved to {target:.10}, and the two go together"),
        Event::Conflicted(conflict) if conflict.paths.is_empty() => "together with your branch, a check fails".into(),
        Event::Conflicted(conflict) => format!("it conflicts with your branch in {}", text::some(&conflict.paths)),
        Event::Merged { commit, files } if !state.launch.only_merges => {
            format!("merged {}; your branch is at {commit:.10}", text::count(files.len(), "file"))
        }
        Event::Located(location) if !location.left_out.is_empty() && !state.launch.only_merges && state.is_verified => {
            format!("note: changed since the work was verified, and left out: {}", text::some(&state.left_out))
        }
        Event::Note { text } => format!("note: {text}"),
        Event::Ended(ending) => ending.outcome.map_or("waits for approval".into(), |outcome| outcome.to_string()),
        _ => return None,
    })
}

fn setback(result: &Return) -> String {
    let cause = result.error.as_ref().map(|error| format!(" ({}): {}", error.kind, text::line(&error.message, 200)));
    format!("{}{}", result.outcome, cause.unwrap_or_default())
}
