//! Converts the lines of a run's journal that have format 1, as they are read. No other code knows
//! that format.
//!
//! Such a line is one event, flattened, with no summary. Its bytes are never rewritten, since later
//! hashes cover them. Its runner kept unfinished work in the checkout alone, so the events say who
//! holds that, and the next launch saves it.

use std::time::SystemTime;

use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::run::event::RunEvent;
use super::run::facts::{Location, StepCommit, Trailer};
use super::run::orders::RunSpec;
use super::run::progress::{StepProgress, find_by_trailers};
use super::run::state::RunState;
use super::store::Summary;
use crate::error::{Kind, Result};
use crate::model::object_id::{CommitId, Range};
use crate::store::journal::JournalState;

/// What a line of format 1 has beside its event.
#[derive(Deserialize)]
pub struct Header {
    format: u32,
    pub run: Uuid,
    #[serde(with = "humantime_serde")]
    pub at: SystemTime,
}

/// Format 1's `located`.
#[derive(Deserialize)]
struct LocatedV1 {
    #[serde(flatten)]
    range: Range,
    held: Vec<Trailer>,
    is_merged: bool,
    has_work: bool,
    left_out: Vec<String>,
    is_merging: bool,
    has_branch: bool,
}

/// Parses a line of format 1. Returns `None` for any other.
pub fn parse(line: &[u8]) -> Option<(Header, Value)> {
    let line: Value = serde_json::from_slice(line).ok()?;
    Some((Header::deserialize(&line).ok().filter(|header| header.format == 1)?, line))
}

/// Converts one journal's lines, oldest first, and holds what it must remember between them.
#[derive(Clone, Default)]
pub struct Upgrade {
    /// The target whose merge is under way in the checkout.
    merging: Option<Value>,
}

impl Upgrade {
    /// Returns the events that a line stands for. `state` is the sum of the lines before it.
    pub fn events(
        &mut self,
        line: Value,
        spec: &RunSpec,
        state: &RunState,
    ) -> Result<Vec<RunEvent>> {
        let damaged = |error| {
            Kind::State.error(format!("the run's journal is damaged: {error}"), Summary::IF_DAMAGED)
        };
        let events = self.convert(line, spec, state).map_err(damaged)?;
        events.into_iter().map(|event| serde_json::from_value(event).map_err(damaged)).collect()
    }

    fn convert(
        &mut self,
        mut line: Value,
        spec: &RunSpec,
        state: &RunState,
    ) -> serde_json::Result<Vec<Value>> {
        let moved = |base: &Value, tip: &Value| {
            json!({
                "event": "moved", "branch": spec.worktree.branch,
                "range": {"base": base, "tip": tip},
            })
        };
        let taken = json!({"event": "saved", "owners": [], "saved": []});
        Ok(match line["event"].as_str().unwrap_or_default() {
            "located" => {
                let old = LocatedV1::deserialize(&line)?;
                self.merging.take_if(|_| !old.is_merging);
                let is_taken = state.holder.is_some() && !old.has_work && old.left_out.is_empty();
                [json!(RunEvent::Located(location(old, spec, state)))]
                    .into_iter()
                    .chain(is_taken.then_some(taken))
                    .collect()
            }
            "checked_out" => {
                let set_up =
                    json!(RunEvent::SetUp { command: state.orders().wanted.terms.setup.clone() });
                vec![moved(&json!(state.range.base), &json!(state.range.tip)), line, set_up]
            }
            "prepared" if line["commit"].is_null() => Vec::new(),
            "prepared" => {
                vec![json!({"event": "wrote", "name": "the plan", "commit": line["commit"]})]
            }
            "wrote" => {
                line["name"] = line["chore"].take();
                vec![line]
            }
            // The tree is not known, so the checks will run again.
            "checked" => {
                line["tree"] = "".into();
                vec![line]
            }
            "committed" => {
                line["tree"] = "".into();
                let merge = self
                    .merging
                    .take()
                    .filter(|_| !line["commit"].is_null())
                    .map(|target| moved(&target, &line["commit"]));
                [line, taken].into_iter().chain(merge).collect()
            }
            "combined" => vec![moved(&line["target"], &line["commit"])],
            // The next landing finds the conflict again.
            "conflicted" => {
                self.merging = Some(line["target"].take());
                vec![json!({
                    "event": "note", "text": "the work did not go together with your branch",
                })]
            }
            "vacated" if self.merging.is_some() => vec![taken],
            "vacated" => {
                let goal = state
                    .attempt
                    .as_ref()
                    .map(|attempt| &attempt.assignment.goal)
                    .filter(|goal| goal.writes());
                // What is in the checkout is that goal's, and has not been saved.
                vec![json!({"event": "released", "job": goal})]
            }
            "merged" => {
                line["branch"] = json!(state.orders().target);
                vec![line]
            }
            "surveyed" => Vec::new(),
            _ => vec![line],
        })
    }
}

fn location(old: LocatedV1, spec: &RunSpec, state: &RunState) -> Location {
    let LocatedV1 { range, held: mut trailers, .. } = old;
    let is_merged = old.is_merged
        || state.merged.is_some() && (range.is_empty() || range.tip == state.range.tip);
    let merged_in: Option<CommitId> = is_merged.then(|| range.tip.clone());
    trailers.iter_mut().for_each(|trailer| trailer.found.merged_in.clone_from(&merged_in));
    let kept = |own: &StepProgress| {
        let found = own.found.clone()?;
        let is_held = trailers.iter().any(|trailer| trailer.found.commit == found.commit);
        (is_held || is_merged || own.is_merged())
            .then(|| StepCommit { merged_in: found.merged_in.or(merged_in.clone()), ..found })
    };
    let mut steps: Vec<_> = state
        .steps
        .iter()
        .map(|own| StepProgress { found: kept(own), ..StepProgress::default() })
        .collect();
    find_by_trailers(state.plan_steps(), &mut steps, &trailers, true);
    let (branch, target) =
        (old.has_branch.then(|| spec.worktree.branch.clone()), state.orders().target.clone());
    Location {
        branch,
        target,
        range,
        merged_in,
        steps: steps.into_iter().map(|own| own.found).collect(),
        trailers,
    }
}
