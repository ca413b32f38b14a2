//! A Markdown text with what its headings mean: how each is numbered, and what its section is for.

use std::collections::HashSet;
use std::ops::Range;

use super::label::{Label, LabelKind};
use super::outline::{Checkbox, Heading, Outline};
use super::progress::{names_status, status_in};
use super::topic::{Topic, names_a_checklist};

/// How many lines may come before the status of a whole file.
const TOP_LINES: usize = 8;
/// The most bytes of a section's name that count. A section's name is weighed again for all that is
/// under it, so it must be short.
const LONGEST_NAME: usize = 200;

/// A text, ready to be read in any format.
pub struct Markdown<'a> {
    pub text: &'a str,
    pub outline: Outline,
    /// One for each heading of the outline.
    pub meanings: Vec<Meaning>,
    /// The lists of boxes under a line such as `**Acceptance criteria:**`, each with that line.
    pub asides: Vec<(Range<usize>, Topic)>,
}

/// What one heading says of its section.
pub struct Meaning {
    pub label: Option<Label>,
    /// The topic that its own words give.
    pub topic: Option<Topic>,
    /// The topic that the headings over it give.
    pub inherited: Option<Topic>,
}

impl Meaning {
    /// Returns whether the heading has this kind of numbering.
    pub fn is(&self, kind: LabelKind) -> bool {
        self.label.as_ref().is_some_and(|label| label.kind == kind)
    }

    /// Returns the topic of the text under it. Nothing under "Out of scope" is work, whatever it is
    /// called.
    pub fn topic_below(&self) -> Option<Topic> {
        // "4. Testing" is one of the steps, or holds some.
        let own = self
            .topic
            .filter(|topic| self.label.is_none() || topic.holds_no_work() || *topic == Topic::Work);
        self.inherited.filter(|topic| topic.holds_no_work()).or(own).or(self.inherited)
    }
}

impl<'a> Markdown<'a> {
    /// Parses a text.
    pub fn of(text: &'a str) -> Self {
        Self::with_outline(text, Outline::of(text))
    }

    /// Works out what the headings of a parsed text mean.
    pub fn with_outline(text: &'a str, outline: Outline) -> Self {
        let mut markdown =
            Self { text, meanings: Vec::new(), asides: asides(text, &outline), outline };
        let is_one_phase = markdown.is_one_phase();
        markdown.meanings = (0..markdown.outline.headings.len())
            .map(|at| markdown.own_meaning(at, is_one_phase))
            .collect();
        markdown.unlabel_sections_of_phases();
        markdown.mark_mentions_of_phases();
        markdown.inherit_topics(&[]);
        // Steps often follow a last section of the introduction, one level down, without being part
        // of it.
        let adrift = [LabelKind::Task, LabelKind::Phase].map(|kind| {
            let mut own = markdown.meanings.iter().filter(|meaning| meaning.is(kind)).peekable();
            let starts_over = own
                .peek()
                .and_then(|first| first.label.as_ref()?.ordinal())
                .is_some_and(|first| first <= 1);
            (starts_over && own.all(|meaning| meaning.inherited.is_some_and(Topic::holds_no_work)))
                .then_some(kind)
        });
        markdown.inherit_topics(&Vec::from_iter(adrift.into_iter().flatten()));
        markdown
    }

    /// Returns whether the title names a phase, and no heading names another.
    fn is_one_phase(&self) -> bool {
        let phase = |heading: &Heading| {
            Label::of(&heading.text).filter(|label| label.kind == LabelKind::Phase)
        };
        let headings = &self.outline.headings;
        let title = headings.first().filter(|_| self.is_title(0)).and_then(phase);
        title.is_some_and(|title| {
            headings.iter().filter_map(phase).all(|other| other.key() == title.key())
        })
    }

    fn own_meaning(&self, at: usize, is_one_phase: bool) -> Meaning {
        let text = &self.outline.headings[at].text;
        let is_spelled_out = |range: &Label| {
            let mut below = self
                .outline
                .headings_under(Some(at))
                .filter_map(|at| Label::of(&self.outline.headings[at].text));
            below.any(|label| label.key() == range.key())
        };
        // "Phase 3–7" over "Phase 3" only groups them.
        let label = Label::of(text).filter(|label| !label.is_range || !is_spelled_out(label));
        // Under the title "Phase 4", "Phase 4 risks" is a section of that phase.
        if let Some(own) =
            label.as_ref().filter(|own| at > 0 && own.kind == LabelKind::Phase && is_one_phase)
        {
            return Meaning { label: None, topic: Topic::of(&own.title), inherited: None };
        }
        let topic = match &label {
            _ if self.is_title(at) => None,
            Some(Label { kind: LabelKind::Task, .. }) => None,
            Some(Label { kind: LabelKind::Phase, title, .. }) => {
                Topic::of(before_remark(title)).filter(|topic| *topic == Topic::Excluded)
            }
            Some(label) => Topic::of(before_remark(&label.title)),
            None => Topic::of_section(text),
        };
        Meaning { label, topic, inherited: None }
    }

    /// Takes such a heading as "Phase 2 summary" for a section, unless the file writes its phases
    /// with no punctuation.
    fn unlabel_sections_of_phases(&mut self) {
        let labels = self
            .meanings
            .iter()
            .enumerate()
            .filter_map(|(at, meaning)| Some((at, meaning.label.as_ref()?)));
        let phases =
            labels.filter(|(at, label)| label.kind == LabelKind::Phase && !self.is_title(*at));
        let (run_on, set_off): (Vec<_>, Vec<_>) = phases.partition(|(_, label)| label.runs_on);
        let set_off: HashSet<_> = set_off.iter().map(|(_, label)| label.key()).collect();
        let sections = run_on.iter().filter_map(|(at, label)| {
            let topic = Topic::of(&label.title)
                .filter(|topic| *topic == Topic::Background || topic.holds_no_work());
            let is_checklist = names_a_checklist(&label.title) && set_off.contains(&label.key());
            (topic.is_some() || is_checklist).then_some((*at, topic))
        });
        let sections: Vec<_> = sections.collect();
        if sections.len() * 2 > run_on.len() {
            for (at, topic) in sections {
                self.meanings[at] = Meaning { label: None, topic, inherited: None };
            }
        }
    }

    /// Marks such a heading as "Phase 3 tickets" as background, where "Phase 3A: ..." elsewhere
    /// begins that phase's work.
    fn mark_mentions_of_phases(&mut self) {
        let phase = |at: usize| {
            self.meanings[at].label.as_ref().filter(|label| label.kind == LabelKind::Phase)
        };
        let phases = (0..self.meanings.len()).filter_map(|at| Some((at, phase(at)?)));
        let set_off = phases.clone().filter(|(_, label)| !label.runs_on);
        let divided: HashSet<_> = set_off.filter_map(|(_, label)| label.first_part_of()).collect();
        let holds_work = |at: usize| {
            self.has_boxes(&self.outline.headings[at])
                || self.outline.headings_under(Some(at)).any(|below| phase(below).is_some())
        };
        let mentions = phases.filter(|(at, label)| {
            label.runs_on && divided.contains(&*label.number) && !holds_work(*at)
        });
        for at in Vec::from_iter(mentions.map(|(at, _)| at)) {
            self.meanings[at].topic.get_or_insert(Topic::Background);
        }
    }

    /// Passes each heading's topic down, except to headings of the `exempt` kinds.
    fn inherit_topics(&mut self, exempt: &[LabelKind]) {
        for (at, heading) in self.outline.headings.iter().enumerate() {
            let parent =
                heading.parent.filter(|_| !exempt.iter().any(|kind| self.meanings[at].is(*kind)));
            self.meanings[at].inherited =
                parent.and_then(|parent| self.meanings[parent].topic_below());
        }
    }

    /// Returns whether this heading is the first, of the first level, and over all the others.
    pub fn is_title(&self, at: usize) -> bool {
        let heading = &self.outline.headings[at];
        at == 0 && heading.level == 1 && heading.end == self.text.len()
    }

    /// Returns each heading with its index and its meaning.
    pub fn headings(&self) -> impl Iterator<Item = (usize, &Heading, &Meaning)> + Clone {
        self.outline
            .headings
            .iter()
            .zip(&self.meanings)
            .enumerate()
            .map(|(at, (heading, meaning))| (at, heading, meaning))
    }

    /// Returns the label of the heading that starts at this offset.
    pub fn label_at(&self, offset: usize) -> Option<&Label> {
        let at =
            self.outline.headings.binary_search_by_key(&offset, |heading| heading.start).ok()?;
        self.meanings[at].label.as_ref()
    }

    /// Returns the topic of the text at this offset.
    pub fn topic_at(&self, offset: usize) -> Option<Topic> {
        let last = self.asides.partition_point(|(range, _)| range.start <= offset).checked_sub(1);
        let aside = last.map(|at| &self.asides[at]).filter(|(range, _)| range.contains(&offset));
        aside
            .map(|(_, topic)| *topic)
            .or_else(|| self.meanings[self.outline.headings_over(offset).next()?].topic_below())
    }

    /// Returns the top-level boxes that may be work: all but criteria, and what is not to be done.
    pub fn work_boxes(&self, range: &Range<usize>) -> impl Iterator<Item = &Checkbox> + use<'_> {
        let is_work =
            |checkbox: &&Checkbox| !self.topic_at(checkbox.start).is_some_and(Topic::holds_no_work);
        self.outline.boxes_in(range).iter().filter(|checkbox| checkbox.is_top_level).filter(is_work)
    }

    /// Returns the status of the whole file: a line such as `Status: done` near its top, or the
    /// line under a heading "Status".
    pub fn status(&self) -> Option<String> {
        let top = self.text[self.outline.body.clone()]
            .lines()
            .filter(|line| !line.trim().is_empty())
            .take(TOP_LINES);
        let mut top = top.take_while(|line| Label::of(line).is_none() || line.starts_with("# "));
        let in_line =
            top.find_map(|line| Some(status_in(line)?.trim_matches(['*', ' ']).to_owned()));
        in_line.or_else(|| {
            let heading =
                self.outline.headings.iter().take(3).find(|heading| names_status(&heading.text))?;
            Some(self.outline.lines_in(&heading.section()).first()?.words().to_owned())
        })
    }

    /// Returns the words of the headings that this offset is under, the nearest first, without the
    /// title.
    pub fn sections_over(&self, offset: usize) -> impl Iterator<Item = &str> {
        let over = self.outline.headings_over(offset).filter(|at| !self.is_title(*at));
        over.map(|at| self.outline.headings[at].text.as_str())
            .map(|words| &words[..words.floor_char_boundary(LONGEST_NAME)])
    }

    /// Returns whether a heading's section has any box.
    pub fn has_boxes(&self, heading: &Heading) -> bool {
        !self.outline.boxes_in(&heading.section()).is_empty()
    }
}

/// Drops a remark in brackets. That of a numbered heading makes it a skipped step, and not none.
fn before_remark(title: &str) -> &str {
    title.split(['(', '（']).next().unwrap_or_default()
}

fn asides(text: &str, outline: &Outline) -> Vec<(Range<usize>, Topic)> {
    let mut found: Vec<(Range<usize>, Topic)> = Vec::new();
    for (at, line) in outline.lines.iter().enumerate() {
        let is_lead_in =
            line.depth <= 1 && line.text.len() < 60 && line.words() == line.text.trim();
        let is_listed = outline.lines.get(at + 1).is_some_and(|next| next.depth > line.depth);
        if !is_lead_in
            || !is_listed
            || found.last().is_some_and(|(range, _)| range.contains(&line.start))
        {
            continue;
        }
        let Some(topic) = Topic::of(&line.text).filter(|topic| topic.holds_no_work()) else {
            continue;
        };
        let next = outline.lines[at + 1..].iter().find(|later| later.depth <= line.depth);
        let end = next
            .map_or(text.len(), |next| line_start(text, next.start))
            .min(outline.next_heading(line.start));
        let range = line_start(text, line.start)..end;
        if outline.boxes_in(&range).iter().any(|checkbox| checkbox.is_top_level) {
            found.push((range, topic));
        }
    }
    found
}

/// Returns the start of the line that holds this offset.
pub fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind(['\n', '\r']).map_or(0, |end| end + 1)
}
