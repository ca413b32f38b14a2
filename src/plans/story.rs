//! A run's events in words for people.

use std::time::{Duration, SystemTime};

use super::run::event::{Goal, ReviewVerdict, RunEvent, TaskResult};
use super::run::facts::ChangeOwner;
use super::run::pull::PullEvent;
use super::run::state::RunState;
use super::store::RunEntry;
use crate::forge::PullState;
use crate::model::brief;
use crate::model::ids::Name;
use crate::model::outcome::{AttentionKind, Outcome, Usage};
use crate::text;
use crate::workers::Story;

/// Tells one event. `state` is the one that `entry` has led to.
pub fn of(plan: &Name, entry: &RunEntry, state: &RunState) -> Story {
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

/// Returns what the run is doing and since when, or `None` if it has no runner.
pub fn standing(state: &RunState) -> Option<(String, SystemTime)> {
    let began = state.current.began?;
    if let Some(until) = state.current.waits_until {
        return Some((format!("limited{}", brief::until(Some(until))), began));
    }
    let working = state.attempt.as_ref().zip(state.task_status()).map(|(attempt, status)| {
        let held = status.attention.as_ref().map(|attention| attention.kind.to_string());
        let doing = held.or(status.activity.clone()).unwrap_or("working".into());
        (
            format!(
                "{}, {}: {doing}",
                heading(&attempt.assignment.goal, state),
                attempt.assignment.assignee
            ),
            attempt.began,
        )
    });
    working.or(state.current.busy.clone()).or(Some(("running".into(), began)))
}

/// Names a goal with its title, such as `step 2/5 Add the table`.
fn heading(goal: &Goal, state: &RunState) -> String {
    let title = if let Goal::Step(id) = goal {
        state.index_of(id).map(|at| &state.plan_steps()[at].title)
    } else {
        None
    };
    let label = state.label(goal);
    title.map_or(label.clone(), |title| {
        format!("{label}/{} {}", state.steps.len(), text::line(title, 60))
    })
}

fn price(took: Duration, usage: &Usage, state: &RunState) -> String {
    let costs = usage
        .cost_usd
        .zip(state.usage.cost_usd)
        .map(|(own, all)| format!(", {} ({} in all)", text::dollars(own), text::dollars(all)));
    format!("{}{}", text::duration(took), costs.unwrap_or_default())
}

fn words(event: &RunEvent, state: &RunState) -> Option<String> {
    let label = || state.attempt.as_ref().map(|attempt| state.label(&attempt.assignment.goal));
    Some(match event {
        RunEvent::Launched(launch) if !launch.accepts.is_empty() => {
            format!(
                "{} accepted by {}",
                text::count(launch.accepts.len(), "open point"),
                launch.starter.described
            )
        }
        RunEvent::Launched(launch) if launch.follows_pull => return None,
        RunEvent::PullRequest(event) => of_pull(event, state)?,
        RunEvent::Merged(landed) if state.pull.is_concluded => {
            format!("its pull request is merged into {}", landed.branch.as_deref()?)
        }
        RunEvent::Conflicted(conflict)
            if state.pull.pushed.is_some() && !conflict.paths.is_empty() =>
        {
            let other = if conflict.base.is_some() { "what was pushed" } else { "its base" };
            format!("it conflicts with {other} in {}", text::some(&conflict.paths))
        }
        RunEvent::Moved { range, .. } if state.remote_target().is_some() => {
            format!("the work now builds on {:.10}", range.base)
        }
        RunEvent::Launched(launch) if state.launches > 1 && !launch.only_merges => {
            format!("resumed by {}", launch.starter.described)
        }
        RunEvent::Queued(wait) if !wait.waits_for.is_empty() => wait.words(),
        RunEvent::Admitted { host: Some(host), only_prepares: false, .. } => {
            format!("it goes to {host}")
        }
        RunEvent::Stacked(included) if !included.unmerged.is_empty() => {
            format!("it builds on the verified work of {}", text::some(&included.unmerged))
        }
        RunEvent::Approved { by, .. } if !state.launch.is_trusted => format!("approved by {by}"),
        RunEvent::PlanRead { plan: Some(_), .. }
            if state.current.has_assigned && state.patches.is_empty() =>
        {
            "the plan was edited, and the run goes on with it as it is now".into()
        }
        RunEvent::Decided { text, by } => format!("{by} says: {}", text::line(text, 200)),
        RunEvent::Amended { by, reason, .. } => {
            format!("amended by {by}: {}", text::line(reason, 200))
        }
        RunEvent::Adopted { session } => format!("session {session} has taken it over"),
        RunEvent::StopAsked => format!("it stops once {} is done", label()?),
        RunEvent::Rewound { from, .. } => {
            format!("step {} and those after it are done again", from + 1)
        }
        RunEvent::Checked { checks, .. } => {
            format!("{} passed on {:.10}", text::count(checks.len(), "check"), state.range.tip)
        }
        RunEvent::CheckedClean(pass) => {
            format!(
                "{} passed on {:.10} in a clean checkout",
                text::count(pass.checks.len(), "check"),
                pass.range.tip
            )
        }
        RunEvent::CheckFailed { evidence } => {
            format!("the finished work fails {}", evidence.lines().next()?)
        }
        RunEvent::SetAside(aside) => format!("note: {aside}"),
        RunEvent::Assigned(assignment) => {
            format!(
                "{}: {} on {}",
                heading(&assignment.goal, state),
                assignment.task_id(),
                assignment.assignee
            )
        }
        RunEvent::Progressed(_) if state.current.is_status_repeated => return None,
        RunEvent::Progressed(status) => match (&status.attention, &status.activity) {
            (Some(attention), _) if attention.kind == AttentionKind::Blocked => {
                let worker = &state.attempt.as_ref()?.assignment.worker;
                format!(
                    "{} is blocked: {}\nhint: that is a copy of its screen; answer in its pane, \
                     which `multi-harness attach {worker}` opens",
                    label()?,
                    attention.message
                )
            }
            (Some(attention), _) => {
                format!("{} is {}: {}", label()?, attention.kind, attention.message)
            }
            (None, Some(activity)) if activity.starts_with("fix round") => {
                format!("{} says that it is done, and breaks its contract: {activity}", label()?)
            }
            (None, _) => return None,
        },
        RunEvent::Returned(result) if result.outcome == Outcome::NeedsInput => {
            format!("{} needs an answer", label()?)
        }
        RunEvent::Returned(result) if result.outcome != Outcome::Completed => {
            format!("{} {}", label()?, setback(result))
        }
        RunEvent::Objected { reason } => {
            format!("{} goes back: {}", label()?, text::line(reason, 200))
        }
        RunEvent::Committed { commit, .. } => {
            let goal = state.finished.as_ref()?;
            let result = commit
                .as_ref()
                .map_or("changed nothing".into(), |commit| format!("is committed as {commit:.10}"));
            let own = if let Goal::Step(id) = goal {
                state.index_of(id).map(|at| &state.steps[at])
            } else {
                None
            };
            let price = own.map(|own| format!(" in {}", price(own.took, &own.usage, state)));
            format!("{} {result}{}", state.label(goal), price.unwrap_or_default())
        }
        RunEvent::Answered if state.finished == Some(Goal::Review) => {
            match &state.review.as_ref()?.1 {
                review if review.verdict == ReviewVerdict::Approve => {
                    format!("{} approves", review.harness)
                }
                review => format!("{} wants changes:\n{}", review.harness, review.listed()),
            }
        }
        RunEvent::Wrote { name, commit: Some(commit), .. } => {
            format!("{name} is committed as {commit:.10}")
        }
        RunEvent::Waiting { until } => {
            format!("every harness is limited{}; it goes on then", brief::until(Some(*until)))
        }
        RunEvent::Moved { range, .. } if !range.is_empty() && state.current.is_stacked => {
            format!("the work now builds on your branch at {:.10}", range.base)
        }
        RunEvent::Conflicted(conflict) if conflict.paths.is_empty() => {
            "together with your branch, a check fails".into()
        }
        RunEvent::Conflicted(conflict) => {
            format!("it conflicts with your branch in {}", text::some(&conflict.paths))
        }
        RunEvent::Merged(landed) if !state.launch.only_merges => format!("merged {landed}"),
        RunEvent::Released { .. }
            if state.saved_by(&ChangeOwner::Person).is_some()
                && state.next_step().is_none()
                && state.verified.is_some() =>
        {
            "note: what you changed in its worktree after the work was verified is left out, until \
             you commit it there"
                .into()
        }
        RunEvent::Note { text } => format!("note: {text}"),
        RunEvent::Ended(ending) => {
            ending.outcome.map_or("waits for approval".into(), |outcome| outcome.to_string())
        }
        _ => return None,
    })
}

fn of_pull(event: &PullEvent, state: &RunState) -> Option<String> {
    Some(match event {
        PullEvent::Pushed { branch, commit } => format!("pushed {commit:.10} to {branch}"),
        PullEvent::Opened(opened) if state.pull.requests.is_empty() && state.pull.rounds == 0 => {
            let under = opened.stacked_on.map(|number| format!(", stacked on #{number}"));
            format!("its pull request is {}{}", opened.url, under.unwrap_or_default())
        }
        PullEvent::TookIn { remote, .. } => {
            format!("it builds on {remote:.10}, which someone has pushed")
        }
        PullEvent::Seen(view) if view.state == PullState::Open => {
            let passed = view.jobs.iter().filter(|goal| goal.has_passed()).count();
            let jobs = format!(
                "{passed} of {} passed on {:.10}",
                text::count(view.jobs.len(), "CI job"),
                view.head
            );
            let strangers = text::some(&Vec::from_iter(view.strangers.iter().cloned()));
            let parts = [
                (!view.jobs.is_empty()).then_some(jobs),
                (!strangers.is_empty())
                    .then(|| format!("not heard, for lack of write access: {strangers}")),
            ];
            Some(Vec::from_iter(parts.into_iter().flatten()).join("; "))
                .filter(|words| !words.is_empty())?
        }
        PullEvent::Blinded { trouble } => format!("note: {}", trouble.as_ref()?.failure.message),
        PullEvent::RoundBegan(round) => format!("a worker gets {}", round.subject()),
        PullEvent::Unwatched => "its pull request is no longer watched".into(),
        _ => return None,
    })
}

fn setback(result: &TaskResult) -> String {
    let cause = result
        .error
        .as_ref()
        .map(|error| format!(" ({}): {}", error.kind, text::line(&error.message, 200)));
    format!("{}{}", result.outcome, cause.unwrap_or_default())
}
