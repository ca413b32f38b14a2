//! Reads a plan: Markdown in, steps and checks out. Nothing here does I/O.

mod commands;
pub mod outline;
mod split;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use self::outline::{Checkbox, Outline};
use self::split::Part;
use crate::text;

pub const MAX_STEPS: usize = 1000;
const MAX_TITLE: usize = 120;

/// A plan as it will run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// The text before the first step, which every step is given.
    pub introduction: String,
    /// The text between and after the steps, which only the reviewer is given.
    pub remainder: String,
    /// For every step.
    pub checks: Vec<String>,
    /// From its front matter.
    pub allow: Vec<String>,
    pub context_needed: Vec<String>,
    pub steps: Vec<Step>,
    /// What its author may expect to be run, and is not.
    pub notes: Vec<String>,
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
    pub has_boxes: bool,
    pub is_ticked: bool,
    /// Its file, from the plan's folder, if it has one of its own.
    pub file: Option<String>,
    pub context_needed: Vec<String>,
}

/// Digests by which a step is known again after the plan has been edited. Ticks and line ends play no part in them.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct StepId {
    /// Of its title, and of how many steps before it have the same one.
    pub title: String,
    pub body: String,
}

impl StepId {
    pub fn has_body(&self) -> bool {
        self.body != digest("")
    }

    /// Returns an id that stands for this step once it is gone from its plan, and that no step can have.
    pub fn removed(&self) -> Self {
        Self { title: format!("{} removed", self.title), body: self.body.clone() }
    }
}

/// The keys of front matter that mean something here. Other tools' keys are passed over.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct FrontMatter {
    allow: Names,
    context_needed: Names,
    title: Option<String>,
    status: Option<String>,
}

/// A list, or one text with commas.
#[derive(Default, Deserialize)]
#[serde(untagged, expecting = "a list")]
enum Names {
    #[default]
    Absent,
    Listed(Vec<String>),
    Written(String),
}

impl Names {
    fn into_list(self) -> Vec<String> {
        match self {
            Self::Absent => Vec::new(),
            Self::Listed(names) => names,
            Self::Written(text) => names_in(&text),
        }
    }
}

fn names_in(text: &str) -> Vec<String> {
    text.split(',')
        .map(|name| name.trim_matches([' ', '`', '[', ']']).into())
        .filter(|name: &String| !name.is_empty())
        .collect()
}

impl FrontMatter {
    /// A mistake counts only where it would lose the allowed paths.
    fn of(text: &str, outline: &Outline) -> Result<Self, String> {
        let fenced = outline.front_matter.clone().map_or("", |range| &text[range]);
        let yaml = fenced.trim_end().trim_matches('-');
        match serde_saphyr::from_str(yaml) {
            Err(error) if yaml.contains("\nallow:") => {
                Err(format!("has front matter that cannot be read: {}", error.without_snippet()))
            }
            parsed => Ok(parsed.unwrap_or_default()),
        }
    }
}

impl Plan {
    /// `step_files` are the names and texts of steps that have files of their own. With any, `text` holds no step.
    /// The error completes "the plan ...".
    pub fn parse(text: &str, step_files: &[(String, String)]) -> Result<Self, String> {
        let outline = Outline::of(text);
        let front = FrontMatter::of(text, &outline)?;
        let body = split::whole(text, &outline).range;
        if step_files.is_empty()
            && outline.lines.is_empty()
            && outline.code_blocks.is_empty()
            && outline.headings.len() < 2
        {
            return Err("is empty".into());
        }
        let parts = if step_files.is_empty() { split::parts(text, &outline) } else { Vec::new() };
        if parts.len().max(step_files.len()) > MAX_STEPS {
            return Err("has over 1,000 steps".into());
        }

        let mut notes = Vec::new();
        let introduction = body.start..parts.first().map_or(body.end, |first| first.range.start.max(body.start));
        let mut checks = commands::check_lines(outline.lines_in(&introduction), &mut notes).commands;
        checks.extend(commands::validation_commands(text, &outline, &mut notes));
        let (mut steps, mut remainder, mut stray_boxes) = (Vec::new(), Vec::new(), Vec::new());
        for (at, part) in parts.iter().enumerate() {
            steps.push(Step::of(text, &outline, part, &mut notes));
            let gap = part.range.end..parts.get(at + 1).map_or(text.len(), |next| next.range.start);
            commands::note_stray_checks(outline.lines_in(&gap), &mut notes);
            stray_boxes.extend(outline.boxes_in(&gap).iter().filter(|checkbox| is_open(checkbox)));
            remainder.extend((!outline.lines_in(&gap).is_empty()).then(|| tidy(&text[gap])));
        }
        if let Some(first) = stray_boxes.first() {
            let words = outline.lines_in(&(first.start..text.len())).first().map_or("", |line| line.words());
            let more =
                if stray_boxes.len() > 1 { format!(" and {} more", stray_boxes.len() - 1) } else { String::new() };
            notes.push(format!(
                "no worker is given the open box {:?}{more}, outside every step",
                text::line(words, 100)
            ));
        }
        for (name, text) in step_files {
            steps.push(Step::of_file(name, text, &mut notes)?);
        }
        tell_namesakes_apart(&mut steps);
        Ok(Self {
            introduction: tidy(&text[introduction]),
            remainder: remainder.join("\n\n"),
            checks: distinct(checks),
            allow: front.allow.into_list(),
            context_needed: front.context_needed.into_list(),
            steps,
            notes,
        })
    }

    /// Returns whether the two differ, and in nothing but their ticks.
    pub fn differs_only_in_ticks(&self, other: &Self) -> bool {
        // A step's id stands for its text without the ticks.
        let unticked = |plan: &Self| {
            let steps = plan.steps.iter().map(|step| Step { text: String::new(), is_ticked: false, ..step.clone() });
            Self { steps: steps.collect(), ..plan.clone() }
        };
        self != other && unticked(self) == unticked(other)
    }
}

impl Step {
    fn of(text: &str, outline: &Outline, part: &Part, notes: &mut Vec<String>) -> Self {
        let boxes = outline.boxes_in(&part.range);
        let lines = outline.lines_in(&part.range);
        let mut unticked = text[part.range.clone()].to_owned();
        for checkbox in boxes {
            let at = checkbox.mark - part.range.start;
            unticked.replace_range(at..=at, " ");
        }
        // Its first line holds its number, which changes when a step is put before it.
        let body = tidy(&unticked).split_once('\n').map_or(String::new(), |(_, body)| body.into());
        let found = commands::check_lines(lines, notes);
        let pages = lines.iter().filter_map(|line| line.words().strip_prefix("context-needed:"));
        Self {
            id: StepId { title: digest(&part.title), body: digest(&body) },
            title: text::line(&part.title, MAX_TITLE),
            text: tidy(&text[part.range.clone()]),
            checks: distinct(found.commands),
            lifts_checks: found.says_none,
            has_boxes: !boxes.is_empty(),
            is_ticked: !boxes.is_empty() && !boxes.iter().any(is_open),
            file: None,
            context_needed: pages.flat_map(names_in).collect(),
        }
    }

    fn of_file(name: &str, text: &str, notes: &mut Vec<String>) -> Result<Self, String> {
        let outline = Outline::of(text);
        let front = FrontMatter::of(text, &outline)?;
        let heading = outline.headings.first().filter(|heading| heading.level == 1).map(|heading| &heading.text);
        let slug = name.rsplit('/').next().unwrap_or(name).trim_end_matches(".md");
        let slug = slug.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-').replace('-', " ");
        let title = front.title.or(heading.cloned()).unwrap_or(slug);
        let title = split::after_task_label(&title).map(split::title).filter(|rest| !rest.is_empty()).unwrap_or(title);
        let mut step = Self::of(text, &outline, &Part { title, ..split::whole(text, &outline) }, notes);
        step.is_ticked = front.status.is_some_and(|status| status.eq_ignore_ascii_case("done"));
        step.has_boxes = true;
        step.file = Some(name.into());
        step.context_needed.extend(front.context_needed.into_list());
        Ok(step)
    }
}

fn is_open(checkbox: &Checkbox) -> bool {
    !checkbox.is_ticked && !checkbox.is_optional
}

fn tell_namesakes_apart(steps: &mut [Step]) {
    let mut seen = HashMap::new();
    for step in steps {
        let earlier = *seen.entry(step.id.title.clone()).and_modify(|count| *count += 1).or_insert(0);
        if earlier > 0 {
            step.id.title = digest(&format!("{} {earlier}", step.id.title));
        }
    }
}

/// Ticks these steps' boxes, and changes no other byte. A step that has been edited since is left as it is.
pub fn tick(text: &str, done: &[&StepId]) -> String {
    let outline = Outline::of(text);
    let parts = split::parts(text, &outline);
    let mut steps: Vec<_> = parts.iter().map(|part| Step::of(text, &outline, part, &mut Vec::new())).collect();
    tell_namesakes_apart(&mut steps);
    let done: HashSet<_> = done.iter().collect();
    let mut ticked = text.to_owned();
    for (part, _) in parts.iter().zip(&steps).filter(|(_, step)| done.contains(&&step.id)) {
        for checkbox in outline.boxes_in(&part.range).iter().filter(|checkbox| is_open(checkbox)) {
            ticked.replace_range(checkbox.mark..=checkbox.mark, "x");
        }
    }
    ticked
}

/// Gives a key of the front matter this value, and changes no other line.
pub fn with_front_matter(text: &str, key: &str, value: &str) -> String {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let Some(front) = outline::front_matter(text) else {
        let body = text.trim_start_matches('\u{feff}');
        return format!("{}---{newline}{key}: {value}{newline}---{newline}{body}", &text[..text.len() - body.len()]);
    };
    let mut lines: Vec<String> = text[front.clone()].split_inclusive('\n').map(Into::into).collect();
    let spelling = |line: &String| Some(line.split_once(':')?.0.to_owned()).filter(|own| own.eq_ignore_ascii_case(key));
    match lines.iter_mut().find_map(|line| Some((spelling(line)?, line))) {
        Some((spelling, line)) => *line = format!("{spelling}: {value}{newline}"),
        None => lines.insert(lines.len() - 1, format!("{key}: {value}{newline}")),
    }
    [&text[..front.start], &lines.concat(), &text[front.end..]].concat()
}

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
