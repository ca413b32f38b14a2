//! What speaks for or against a series of headings being the steps.

use std::collections::{BTreeSet, HashSet};

use super::Series;
use crate::plans::document::formats::caveats;
use crate::plans::document::label::LabelKind;
use crate::plans::document::topic::{Topic, hints_at_work, names_work};

impl Series<'_> {
    /// Returns whether they are such headings as `Week 1` or `2.1`, each over boxes that are the
    /// real steps.
    pub fn only_groups_boxes(&self) -> bool {
        matches!(self.kind, LabelKind::Group | LabelKind::Other) && self.each_has_boxes()
    }

    /// Returns whether every one of them has a box of work under it.
    pub fn each_has_boxes(&self) -> bool {
        let headings = &self.markdown.outline.headings;
        self.steps
            .iter()
            .all(|at| self.markdown.work_boxes(&headings[*at].section()).next().is_some())
    }

    /// Returns whether they are under such a heading as "Components" or "Setup guide", which speaks
    /// of no work.
    pub fn has_unrelated_parent(&self) -> bool {
        caveats::unrelated_parent(self.markdown, &self.steps).is_some()
    }

    /// Returns whether a word such as `Task` or `Stage` calls them work, and nothing in their place
    /// speaks against that.
    pub fn are_called_work(&self) -> bool {
        matches!(self.kind, LabelKind::Task | LabelKind::Phase | LabelKind::Group)
            && self.len() > 1
            && !(self.are_chapters
                || self.is_aside
                || self.is_schedule()
                || self.has_unrelated_parent())
    }

    /// Returns whether they have no boxes, and are under such a heading as "Implementation order".
    pub fn is_schedule(&self) -> bool {
        self.steps.iter().all(|at| {
            self.markdown.meanings[*at].inherited == Some(Topic::Background)
                && !self.markdown.has_boxes(&self.markdown.outline.headings[*at])
        })
    }

    /// Returns whether they show no sign of work, and divide a section such as "Details", which is
    /// not named as the work.
    pub fn are_details(&self) -> bool {
        let (markdown, headings) = (self.markdown, &self.markdown.outline.headings);
        let is_detail = |at: &usize| {
            markdown
                .sections_over(headings[*at].start)
                .nth(1)
                .is_some_and(|parent| !names_work(parent))
        };
        caveats::are_bare(markdown, &self.steps) && self.steps.iter().all(is_detail)
    }

    /// Returns whether they hold under a third of the text.
    pub fn are_small_part(&self) -> bool {
        let outline = &self.markdown.outline;
        self.steps.iter().map(|at| outline.headings[*at].section().len()).sum::<usize>() * 3
            < outline.body.len()
    }

    /// Returns whether they are two counts that compete, which those under "Server" and "Client" do
    /// not.
    pub fn are_rival_counts(&self) -> bool {
        let (markdown, headings) = (self.markdown, &self.markdown.outline.headings);
        let labels = self.steps.iter().filter_map(|at| markdown.meanings[*at].label.as_ref());
        let numbers: HashSet<_> =
            labels.map(|label| (label.key(), label.is_range.then_some(&label.title))).collect();
        let parents: HashSet<_> = self.steps.iter().filter_map(|at| headings[*at].parent).collect();
        let of_work = parents.iter().filter(|at| hints_at_work(&headings[**at].text)).count();
        let are_under_peers = parents.len() > 1 && (of_work == 0 || of_work == parents.len());
        // One number that is used twice is a slip.
        self.len() > numbers.len() + 1
            && !are_under_peers
            && (self.kind == LabelKind::Phase || caveats::are_bare(markdown, &self.steps))
    }

    /// Returns whether most boxes of the phases that they divide are outside them.
    pub(super) fn leave_out_most_of_their_phases(&self) -> bool {
        let (markdown, headings) = (self.markdown, &self.markdown.outline.headings);
        let parents: BTreeSet<_> =
            self.steps.iter().filter_map(|at| headings[*at].parent).collect();
        let phases = parents
            .into_iter()
            .filter(|at| markdown.meanings[*at].is(LabelKind::Phase) && !markdown.is_title(*at));
        let boxes = phases.flat_map(|at| markdown.work_boxes(&headings[at].section()));
        let (inside, outside): (Vec<_>, Vec<_>) =
            boxes.partition(|checkbox| self.covers(checkbox.start));
        !inside.is_empty() && outside.len() > inside.len()
    }
}
