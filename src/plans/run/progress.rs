//! Which steps are done, even after the plan has been edited or the branch changed by hand.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use super::facts::{StepCommit, Trailer};
use crate::model::outcome::Usage;
use crate::model::sign_off::SignOff;
use crate::plans::document::{Step, StepId};

/// What has become of one step.
#[derive(Clone, Default)]
pub struct StepProgress {
    pub found: Option<StepCommit>,
    /// Whether its worker completed it, and changed nothing.
    pub is_unchanged: bool,
    pub summary: String,
    pub sign_off: SignOff,
    /// The digest of the text that its worker was given, once it has a commit.
    pub done_as: Option<String>,
    pub tasks: Vec<String>,
    pub usage: Usage,
    pub took: Duration,
}

impl StepProgress {
    /// Returns whether it has a commit, or needed none.
    pub fn is_done(&self) -> bool {
        self.found.is_some() || self.is_unchanged
    }

    /// Returns whether the target has its work.
    pub fn is_merged(&self) -> bool {
        self.found.as_ref().is_some_and(|found| found.merged_in.is_some())
    }
}

/// Matches each step of an edited plan with one of `earlier`: the one that is the same, or else the
/// only one with its text, or else, with `by_title`, the one with its title. The text comes first,
/// since a new step may take an old one's title.
pub fn recognize(steps: &[Step], earlier: &[&StepId], by_title: bool) -> Vec<Option<usize>> {
    let mut same: HashMap<_, _> = earlier.iter().copied().zip(0..).collect();
    let mut found: Vec<Option<usize>> = steps.iter().map(|step| same.remove(&step.id)).collect();
    let mut match_by = |key: fn(&StepId) -> Option<&str>| {
        let taken: HashSet<_> = found.iter().flatten().copied().collect();
        let mut candidates: HashMap<_, (Vec<usize>, Vec<usize>)> = HashMap::new();
        for (at, id) in earlier.iter().enumerate().filter(|(at, _)| !taken.contains(at)) {
            candidates.entry(key(id)).or_default().0.push(at);
        }
        for (at, step) in steps.iter().enumerate().filter(|(at, _)| found[*at].is_none()) {
            candidates.entry(key(&step.id)).or_default().1.push(at);
        }
        for (key, (old, new)) in candidates {
            if let (Some(_), [old], [new]) = (key, &old[..], &new[..]) {
                found[*new] = Some(*old);
            }
        }
    };
    match_by(|id| id.has_body().then_some(&id.body));
    if by_title {
        match_by(|id| Some(&id.title));
    }
    found
}

/// Moves `progress` from a plan's old steps to its new ones. Returns the new id of each old step
/// that is still there.
pub fn carry_over(
    earlier: &[Step],
    progress: &mut Vec<StepProgress>,
    steps: &[Step],
) -> HashMap<StepId, StepId> {
    let ids: Vec<_> = earlier.iter().map(|step| &step.id).collect();
    let is_same_plan = ids.iter().copied().eq(steps.iter().map(|step| &step.id));
    let mut renamed = HashMap::new();
    let carry = |(step, at): (&Step, Option<usize>)| {
        let (own, id) = (std::mem::take(&mut progress[at?]), ids[at?]);
        renamed.insert(id.clone(), step.id.clone());
        let is_new_step = own.is_merged() && !is_same_plan && !outlasts_a_merge(step, id);
        let is_worth_another_try = own.is_unchanged && step.id != *id;
        (!is_new_step && !is_worth_another_try).then_some(own)
    };
    *progress = steps
        .iter()
        .zip(recognize(steps, &ids, true))
        .map(carry)
        .map(Option::unwrap_or_default)
        .collect();
    renamed
}

/// Returns whether a step of a later plan still counts as the one that was merged. A file is often
/// used again for the next plan, with some of the same steps, and what was merged has been ticked.
/// So only a step with no box to tick does.
fn outlasts_a_merge(step: &Step, merged: &StepId) -> bool {
    step.is_ticked && step.id.body == merged.body || !step.has_boxes && step.id == *merged
}

/// Gives each step that has no commit the one whose trailers name it, unless that is another
/// step's.
pub fn find_by_trailers(
    steps: &[Step],
    progress: &mut [StepProgress],
    trailers: &[Trailer],
    by_title: bool,
) {
    let taken: HashSet<_> =
        progress.iter().filter_map(|own| Some(own.found.as_ref()?.commit.clone())).collect();
    let free = || trailers.iter().filter(|trailer| !taken.contains(&trailer.found.commit));
    let (ours, ids): (Vec<_>, Vec<_>) =
        free().filter_map(|trailer| Some((trailer, trailer.id.as_ref()?))).unzip();
    let by_number: HashMap<_, _> = free()
        .filter(|trailer| trailer.id.is_none())
        .map(|trailer| (trailer.number, trailer))
        .collect();
    for (at, found) in recognize(steps, &ids, by_title).into_iter().enumerate() {
        let counts = |trailer: &&Trailer| {
            trailer.found.merged_in.is_none()
                || trailer.id.as_ref().is_some_and(|id| outlasts_a_merge(&steps[at], id))
        };
        let trailer =
            found.map(|found| ours[found]).or(by_number.get(&(at + 1)).copied()).filter(counts);
        progress[at].found =
            progress[at].found.take().or(trailer.map(|trailer| trailer.found.clone()));
    }
}
