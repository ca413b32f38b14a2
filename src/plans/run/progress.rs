//! Which steps are done, even after the plan has been edited or the branch changed by hand.

use std::collections::HashMap;
use std::time::Duration;

use super::event::Held;
use crate::model::outcome::Usage;
use crate::plans::document::{Step, StepId};

/// What has become of one step.
#[derive(Clone, Default)]
pub struct StepProgress {
    pub commit: Option<String>,
    /// Its worker completed it, and changed nothing.
    pub is_unchanged: bool,
    /// The target has it, so the branch need not show it any more.
    pub is_merged: bool,
    pub summary: String,
    pub tasks: Vec<String>,
    pub usage: Usage,
    pub took: Duration,
}

impl StepProgress {
    pub fn is_done(&self) -> bool {
        self.commit.is_some() || self.is_unchanged
    }
}

/// For each step, which of `earlier` it is: the one with its title, or else a vanished one with its text.
fn recognize(steps: &[Step], earlier: &[Option<&StepId>]) -> Vec<Option<usize>> {
    let known = || earlier.iter().enumerate().filter_map(|(at, id)| Some((at, (*id)?)));
    let mut by_title: HashMap<_, _> = known().map(|(at, id)| (&id.title, at)).collect();
    let same_title: Vec<_> = steps.iter().map(|step| by_title.remove(&step.id.title)).collect();
    let vanished = known().filter(|(_, id)| by_title.contains_key(&id.title) && id.has_body());
    let mut by_body: HashMap<_, _> = vanished.map(|(at, id)| (&id.body, at)).collect();
    steps.iter().zip(same_title).map(|(step, at)| at.or_else(|| by_body.remove(&step.id.body))).collect()
}

/// Moves `progress` over from the steps that it was of.
pub fn carry_over(earlier: &[Step], mut progress: Vec<StepProgress>, steps: &[Step]) -> Vec<StepProgress> {
    let is_same_plan = earlier.iter().map(|step| &step.id).eq(steps.iter().map(|step| &step.id));
    let ids: Vec<_> = earlier.iter().map(|step| Some(&step.id)).collect();
    let carry = |(step, at): (&Step, Option<usize>)| {
        let at = at?;
        let own = std::mem::take(&mut progress[at]);
        let is_new_step = own.is_merged && !is_same_plan && !outlasts_a_merge(step, &earlier[at].id);
        let is_worth_another_try = own.is_unchanged && step.id != earlier[at].id;
        (!is_new_step && !is_worth_another_try).then_some(own)
    };
    steps.iter().zip(recognize(steps, &ids)).map(carry).map(Option::unwrap_or_default).collect()
}

/// A file is often used again for the next plan, with some of the same titles. What was merged has been ticked.
fn outlasts_a_merge(step: &Step, merged: &StepId) -> bool {
    !step.has_boxes && step.id == *merged
}

/// Makes the commits agree with those that the branch holds. `are_merged` if the target has those too.
pub fn reconcile(steps: &[Step], progress: &mut [StepProgress], held: &[Held], are_merged: bool) {
    let ids: Vec<_> = held.iter().map(|held| held.id.as_ref()).collect();
    let by_number: HashMap<_, _> =
        held.iter().filter(|held| held.id.is_none()).map(|held| (held.number, held)).collect();
    let by_commit: HashMap<_, _> = held.iter().map(|held| (&held.commit, held)).collect();
    for (at, ((step, own), found)) in steps.iter().zip(progress).zip(recognize(steps, &ids)).enumerate() {
        if own.is_merged {
            continue;
        }
        let own_commit = own.commit.as_ref().and_then(|commit| by_commit.get(commit).copied());
        let found = found.map(|found| &held[found]).or(own_commit).or(by_number.get(&(at + 1)).copied());
        let counts = |held: &&Held| !are_merged || held.id.as_ref().is_some_and(|id| outlasts_a_merge(step, id));
        own.commit = found.filter(counts).map(|held| held.commit.clone());
        own.is_merged = are_merged && own.commit.is_some();
    }
}
