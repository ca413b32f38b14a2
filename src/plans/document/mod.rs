//! Reads a plan: text in, steps and checks out. Nothing here does I/O.
//!
//! [`outline`] parses the Markdown, once [`repair`] has prepared it. [`markdown`] says what its
//! headings mean, by their [`label`] and their [`topic`]. [`formats`] then finds the likeliest
//! [`reading`] of the file: its parts, the text around them, and the edits that mark each part as
//! done. This module turns that into a [`Plan`]. Every piece of the file is a step, is given to
//! workers, or is named in a note.

mod commands;
mod defaults;
mod formats;
mod label;
mod markdown;
mod notes;
mod options;
pub mod outline;
mod progress;
mod reading;
mod repair;
mod shared;
mod states;
#[cfg(test)]
mod tests;
mod topic;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use self::markdown::Markdown;
use self::options::{Options, names_in};
use self::progress::StepMark;
pub use self::reading::Format;
use self::reading::{Reading, StepSection, gaps};
use self::shared::{Passage, SharedText};
use crate::settings::front_matter::FrontMatter;
pub use crate::settings::front_matter::with_front_matter;
use crate::settings::plans::PlanDefaults;
use crate::text;

/// The most steps that a plan may have.
pub const MAX_STEPS: usize = 1000;
const MAX_TITLE: usize = 120;
/// The size limit of each of the three kinds of text that a step shares with others.
const MAX_SHARED_BYTES: usize = 30_000;
const MAX_NOTES: usize = 20;

/// A plan as it will run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    #[serde(default)]
    pub format: Format,
    /// The text before the steps that is meant for all of them.
    pub introduction: String,
    /// The text that is meant for only some.
    #[serde(default)]
    pub passages: Vec<Passage>,
    /// The other text that is meant for all: that between and after the steps, and other tools'
    /// front matter.
    pub remainder: String,
    /// Those parts of the three that the reviewer holds the work to.
    #[serde(default)]
    pub criteria: String,
    /// The checks that apply to every step.
    pub checks: Vec<String>,
    /// The allowed paths, from its front matter.
    pub allow: Vec<String>,
    pub context_needed: Vec<String>,
    #[serde(default)]
    pub defaults: PlanDefaults,
    pub steps: Vec<Step>,
    /// Notes on what its author may expect to be done or run, and is not.
    pub notes: Vec<String>,
    /// Why no run may begin: another reading is as likely. It completes "the plan ...".
    #[serde(default)]
    pub doubt: Option<String>,
}

/// The work of one worker, and one commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub id: StepId,
    pub title: String,
    pub text: String,
    pub checks: Vec<String>,
    /// The plan's checks do not hold for it.
    pub lifts_checks: bool,
    /// The file has a place to say that it is done.
    pub has_boxes: bool,
    /// The file leaves nothing of it to do.
    pub is_ticked: bool,
    /// Whether that is because it is optional or cancelled, and not because it was done.
    #[serde(default)]
    pub is_skipped: bool,
    /// Its file, from the plan's folder, if it has one of its own.
    pub file: Option<String>,
    pub context_needed: Vec<String>,
}

/// Digests by which a step is known again after the plan has been edited. Ticks and line ends play
/// no part in them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StepId {
    /// A digest of its title, and of how many steps before it have the same one.
    pub title: String,
    pub body: String,
}

impl StepId {
    fn of(part: &StepSection) -> Self {
        Self { title: digest(&part.title), body: digest(&part.body) }
    }

    /// Returns whether the step has any text besides its title.
    pub fn has_body(&self) -> bool {
        self.body != digest("")
    }

    /// Returns an id that stands for this step once it is gone from its plan, and that no step can
    /// have.
    pub fn removed(&self) -> Self {
        Self { title: format!("{} removed", self.title), body: self.body.clone() }
    }
}

impl Plan {
    /// Reads a plan in its likeliest format. The error completes "the plan ...".
    ///
    /// `step_files` are the names and texts of steps that have files of their own. With any, `text`
    /// holds no step.
    pub fn parse(text: &str, step_files: &[(String, String)]) -> Result<Self, String> {
        Self::parse_after(text, step_files, None)
    }

    /// Reads a plan in the format of the run that has `begun` on it, as long as that still finds
    /// one of the run's steps.
    pub fn parse_after(
        text: &str,
        step_files: &[(String, String)],
        begun: Option<&Self>,
    ) -> Result<Self, String> {
        let markdown = Markdown::of(text);
        if step_files.len() > MAX_STEPS {
            return Err(formats::TOO_MANY.into());
        }
        let kept = begun.and_then(|begun| {
            let titles: HashSet<_> = begun.steps.iter().map(|step| &step.id.title).collect();
            let ids: HashSet<_> = begun.steps.iter().map(|step| &step.id).collect();
            // A file of one step keeps its title when it is split into several.
            let likeness = |id: &StepId| {
                usize::from(ids.contains(id))
                    + usize::from(ids.len() > 1 && titles.contains(&id.title))
            };
            most_familiar(
                formats::all(&markdown).filter(|reading| reading.format == begun.format),
                likeness,
            )
        });
        let reading = match kept {
            _ if !step_files.is_empty() => Reading::without_parts(&markdown, Format::StepFiles),
            Some(kept) => Reading { doubt: None, ..kept },
            None => formats::likeliest(&markdown)?,
        };
        Self::of(&markdown, reading, step_files)
    }

    fn of(
        markdown: &Markdown,
        reading: Reading,
        step_files: &[(String, String)],
    ) -> Result<Self, String> {
        let Reading { format, parts, shared, mut notes, doubt } = reading;
        let SharedText { introduction, passages, remainder, criteria } = shared;
        let outline = &markdown.outline;
        let front = FrontMatter::of(markdown.text);
        let options = Options::of(front.as_ref())?;
        let defaults = front
            .as_ref()
            .map(|front| defaults::read(&markdown.text[front.range.clone()], &mut notes));
        let defaults = defaults.transpose()?.unwrap_or_default();
        let others = front.map(|front| {
            options::others(&front, (format == Format::Cursor).then_some(formats::TODOS))
        });

        let first = parts
            .iter()
            .find(|part| !part.range.is_empty())
            .map_or(outline.body.end, |first| first.range.start);
        let mut checks =
            commands::check_lines(outline.lines_in(&(outline.body.start..first)), &mut notes)
                .commands;
        checks.extend(commands::validation_commands(outline, &mut notes));
        for gap in gaps(&(first..outline.body.end), &parts) {
            commands::note_stray_checks(
                outline.lines_in(&(gap.start.max(first)..gap.end)),
                &mut notes,
            );
        }
        let mut steps: Vec<_> =
            parts.iter().map(|part| Step::of(markdown, part, &mut notes)).collect();
        for (name, text) in step_files {
            steps.push(Step::of_file(name, text, &mut notes)?);
        }
        tell_namesakes_apart(steps.iter_mut().map(|step| &mut step.id));
        if notes.len() > MAX_NOTES {
            let more = notes.split_off(MAX_NOTES).len();
            notes.push(format!("there are {more} more notes"));
        }
        Ok(Self {
            format,
            introduction,
            passages,
            remainder: paragraphs([remainder.as_str(), &tidy(&others.unwrap_or_default())]),
            criteria,
            checks: distinct(checks),
            allow: options.allow.into_list(),
            context_needed: options.context_needed.into_list(),
            defaults,
            steps,
            notes,
            doubt,
        })
    }

    /// Returns whether two plans differ, and in nothing but their ticks.
    pub fn differs_only_in_ticks(&self, other: &Self) -> bool {
        // A step's id stands for its text without the ticks. Some notes are about ticks.
        let unticked = |plan: &Self| {
            let steps = plan.steps.iter().map(|step| Step {
                text: String::new(),
                is_ticked: false,
                is_skipped: false,
                ..step.clone()
            });
            Self { steps: steps.collect(), notes: Vec::new(), doubt: None, ..plan.clone() }
        };
        self != other && unticked(self) == unticked(other)
    }

    /// Returns the text outside the steps that is meant for the one at this index, or for work on
    /// all of them.
    pub fn shared_text(&self, step: Option<usize>) -> String {
        let own = self
            .passages
            .iter()
            .filter(|passage| step.is_none_or(|step| passage.steps.contains(&step)));
        let texts = [
            &self.introduction,
            &paragraphs(own.map(|passage| passage.text.as_str())),
            &self.remainder,
        ];
        let within_limit = texts.map(|text| match text.len() {
            ..=MAX_SHARED_BYTES => text.clone(),
            _ => format!(
                "{}\n[Cut short here. Read the rest in the plan's file.]",
                text::head(text, MAX_SHARED_BYTES)
            ),
        });
        paragraphs(within_limit.iter().map(String::as_str))
    }

    /// Returns all of its text, with each passage before the first step that it is meant for.
    pub fn whole_text(&self) -> String {
        let steps = self.steps.iter().enumerate().flat_map(|(at, step)| {
            let passages = self.passages.iter().filter(move |passage| passage.steps.start == at);
            passages.map(|passage| passage.text.as_str()).chain([step.text.as_str()])
        });
        paragraphs(
            [self.introduction.as_str()].into_iter().chain(steps).chain([self.remainder.as_str()]),
        )
    }
}

impl Step {
    fn of(markdown: &Markdown, part: &StepSection, notes: &mut Vec<String>) -> Self {
        let lines = [&part.range, &part.annex].map(|range| markdown.outline.lines_in(range));
        let [own, annexed] = lines.map(|lines| commands::check_lines(lines, notes));
        let pages = lines
            .into_iter()
            .flatten()
            .filter_map(|line| line.words().strip_prefix("context-needed:"));
        Self {
            id: StepId::of(part),
            title: text::line(&part.title, MAX_TITLE),
            text: part.text.clone(),
            checks: distinct([own.commands, annexed.commands].concat()),
            lifts_checks: own.says_none || annexed.says_none,
            has_boxes: part.is_tickable,
            is_ticked: part.progress != StepMark::Open,
            is_skipped: part.progress == StepMark::Skipped,
            file: None,
            context_needed: pages.flat_map(names_in).collect(),
        }
    }

    fn of_file(name: &str, text: &str, notes: &mut Vec<String>) -> Result<Self, String> {
        let (markdown, front) = (Markdown::of(text), FrontMatter::of(text));
        let mut step =
            Self::of(&markdown, &formats::step_file(name, &markdown, front.as_ref()), notes);
        step.file = Some(name.into());
        step.context_needed.extend(Options::of(front.as_ref())?.context_needed.into_list());
        Ok(step)
    }
}

/// Records in the file's own way that these steps are done, and changes no other byte.
///
/// A step that has been edited since is left as it is.
pub fn tick(text: &str, done: &[&StepId]) -> String {
    let markdown = Markdown::of(text);
    let done: HashSet<_> = done.iter().copied().collect();
    let Some(reading) = most_familiar(formats::all(&markdown), |id| done.contains(id).into())
    else {
        return text.into();
    };
    let parts = reading.parts.iter().zip(ids_of(&reading)).filter(|(_, id)| done.contains(id));
    let mut edits: Vec<_> = parts.flat_map(|(part, _)| &part.ticks).collect();
    edits.sort_by_key(|edit| edit.range.start);
    edits.dedup_by_key(|edit| edit.range.start);
    let (mut ticked, mut from) = (String::new(), 0);
    for edit in edits {
        ticked.extend([&text[from..edit.range.start], &edit.text]);
        from = edit.range.end;
    }
    ticked + &text[from..]
}

/// Picks the first of the readings whose steps are most like the known ones, unless none is at all.
fn most_familiar(
    readings: impl Iterator<Item = Reading>,
    likeness: impl Fn(&StepId) -> usize,
) -> Option<Reading> {
    let counted =
        readings.map(|reading| (ids_of(&reading).iter().map(&likeness).sum::<usize>(), reading));
    counted
        .filter(|(known, _)| *known > 0)
        .min_by_key(|(known, _)| Reverse(*known))
        .map(|(_, reading)| reading)
}

fn ids_of(reading: &Reading) -> Vec<StepId> {
    let mut ids: Vec<_> = reading.parts.iter().map(StepId::of).collect();
    tell_namesakes_apart(ids.iter_mut());
    ids
}

fn tell_namesakes_apart<'a>(ids: impl Iterator<Item = &'a mut StepId>) {
    let mut seen = HashMap::new();
    for id in ids {
        let earlier = *seen.entry(id.title.clone()).and_modify(|count| *count += 1).or_insert(0);
        if earlier > 0 {
            id.title = digest(&format!("{} {earlier}", id.title));
        }
    }
}

/// Removes repeated commands, and keeps the order.
pub fn distinct(mut commands: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    commands.retain(|command| seen.insert(command.clone()));
    commands
}

fn tidy(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").trim().into()
}

fn digest(text: &str) -> String {
    text::sha256(text)[..8].into()
}

fn paragraphs<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    texts.into_iter().filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}
