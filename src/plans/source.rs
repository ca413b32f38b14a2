//! A plan's files, on disk or in a commit: reading them, and ticking their steps.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::document::{self, Format, Plan, Step};
use super::run::progress::recognize;
use super::run::state::RunState;
use crate::error::{Kind, Result};
use crate::git::Git;
use crate::git::files::TreeFile;
use crate::settings::file;
use crate::store::files;

/// A plan, and the text that it was read from.
#[derive(Clone)]
pub struct Source {
    pub plan: Plan,
    /// All its files, one after the other.
    pub text: String,
}

impl Source {
    /// Refuses a plan that has two likely readings.
    pub fn require_one_reading(&self, path: &Path) -> Result<()> {
        let Some(doubt) = &self.plan.doubt else { return Ok(()) };
        let remedy = "`multi-harness plan draft NAME < FILE` turns any text into a plan; or head \
                      each step `## Task N`";
        Err(Kind::Config.error(format!("the plan {} {doubt}", path.display()), remedy))
    }
}

/// A plan's files exactly as they were saved, each with its path: the plan, then any steps that
/// have files of their own.
pub struct PlanFiles(Vec<(PathBuf, String)>);

/// Reads text from commits, and each text only once.
pub struct Trees {
    pub git: Git,
    texts: RefCell<HashMap<String, String>>,
}

impl Trees {
    /// Returns a reader with an empty cache.
    pub fn new(git: Git) -> Self {
        Self { git, texts: RefCell::default() }
    }

    /// Returns a file's text as it would be checked out at `path`.
    pub fn text(&self, blob: &TreeFile, path: &Path) -> Result<String> {
        if let Some(text) = self.texts.borrow().get(blob.id()) {
            return Ok(text.clone());
        }
        let text = self.git.text_of(blob, path)?;
        let mut texts = self.texts.borrow_mut();
        // Each tick makes another text of the whole plan.
        if texts.values().map(String::len).sum::<usize>() > 4 << 20 {
            texts.clear();
        }
        texts.insert(blob.id().into(), text.clone());
        Ok(text)
    }
}

/// Reads the plan at `path`. If a run has `begun` on it, that run's reading is kept.
pub fn read(path: &Path, begun: Option<&Plan>) -> Result<Source> {
    let missing =
        || Kind::NotFound.error(format!("there is no file {}", path.display()), "check the path");
    let mut source = PlanFiles::on_disk(path)?.ok_or_else(missing)?.parse(begun)?;
    // A worker may write the summary before the last step, so it does not end a run.
    if has_gsd_summary(path, &source.plan)
        && begun.is_none_or(|begun| begun.steps.iter().all(|step| step.is_ticked))
    {
        source.plan.steps.iter_mut().for_each(|step| step.is_ticked = true);
    }
    Ok(source)
}

/// Returns whether GSD has recorded the plan as carried out, which it does in `01-SUMMARY.md`
/// beside `01-PLAN.md`.
fn has_gsd_summary(path: &Path, plan: &Plan) -> bool {
    let stem =
        files::file_name(path).strip_suffix("PLAN.md").filter(|_| plan.format == Format::Gsd);
    stem.is_some_and(|stem| path.with_file_name(format!("{stem}SUMMARY.md")).is_file())
}

/// Ticks these steps of the plan at `path`, if it is still there.
pub fn tick(path: &Path, state: &RunState, done: &[&Step]) -> Result<()> {
    let ticked =
        PlanFiles::on_disk(path)?.map(|files| files.ticked(state, done)).unwrap_or_default();
    ticked.iter().try_for_each(|(path, text)| files::replace(path, text))
}

/// Returns the folder of a plan's step files, if it is of the kind that may have one.
fn steps_folder(plan: &Path) -> Option<PathBuf> {
    files::file_name(plan).eq_ignore_ascii_case("PLAN.md").then(|| plan.with_file_name("steps"))
}

fn is_step_file(path: &Path) -> bool {
    let name = files::file_name(path);
    name.starts_with(|c: char| c.is_ascii_digit()) && name.ends_with(".md")
}

impl PlanFiles {
    /// Reads the plan at `path` and its step files, or returns `None` if there is no such file.
    pub fn on_disk(path: &Path) -> Result<Option<Self>> {
        let Some(text) = file::read_exactly(path)? else { return Ok(None) };
        let mut all = vec![(path.to_owned(), text)];
        let listed = steps_folder(path)
            .filter(|folder| folder.is_dir())
            .map(|folder| files::list(&folder))
            .transpose()?;
        for step in listed
            .into_iter()
            .flatten()
            .filter(|step| is_step_file(step))
            .take(document::MAX_STEPS + 1)
        {
            all.extend(file::read_exactly(&step)?.map(|text| (step, text)));
        }
        Ok(Some(Self(all)))
    }

    /// Reads a plan's files from a commit or a tree. `path` starts at the root.
    pub fn in_tree(trees: &Trees, tree: &str, path: &Path) -> Result<Option<Self>> {
        let folder = steps_folder(path);
        let blobs =
            trees.git.blobs(tree, &Vec::from_iter(folder.iter().cloned().chain([path.into()])))?;
        let Some(plan) = blobs.get_key_value(path) else { return Ok(None) };
        let steps = blobs
            .iter()
            .filter(|(step, _)| step.parent() == folder.as_deref() && is_step_file(step));
        let read =
            |(path, blob): (&PathBuf, &TreeFile)| Ok((path.clone(), trees.text(blob, path)?));
        [plan]
            .into_iter()
            .chain(steps.take(document::MAX_STEPS + 1))
            .map(read)
            .collect::<Result<_>>()
            .map(Self)
            .map(Some)
    }

    /// Reads the plan, in the way of the run that has `begun` on it, if there is one.
    pub fn parse(&self, begun: Option<&Plan>) -> Result<Source> {
        let (path, text) = (&self.0[0].0, file::plain(&self.0[0].1));
        let named = |(path, text): &(PathBuf, String)| {
            (format!("steps/{}", files::file_name(path)), file::plain(text))
        };
        let step_files: Vec<_> = self.0[1..].iter().map(named).collect();
        let plan = Plan::parse_after(&text, &step_files, begun).map_err(|why| {
            let remedy = match why.contains("front matter") {
                true => "correct that line; front matter is YAML",
                false => "a plan is Markdown with 1 to 1,000 steps, such as `- [ ] Add the table`",
            };
            Kind::Config.error(format!("the plan {} {why}", path.display()), remedy)
        })?;
        Ok(Source { plan, text: self.text() })
    }

    /// Returns all their text, one after the other.
    pub fn text(&self) -> String {
        let step = |(path, text): &(PathBuf, String)| {
            format!("\n<!-- steps/{} -->\n{}", files::file_name(path), file::plain(text))
        };
        [file::plain(&self.0[0].1)].into_iter().chain(self.0[1..].iter().map(step)).collect()
    }

    /// Returns the files as they are.
    pub fn into_texts(self) -> Vec<(PathBuf, String)> {
        self.0
    }

    /// Returns the files that change when these steps are ticked. A step whose text has been edited
    /// is left as it is, and so is a box that a worker has left to a person.
    pub fn ticked(&self, state: &RunState, done: &[&Step]) -> Vec<(PathBuf, String)> {
        let for_person = state.for_person();
        let steps =
            self.parse(state.plan.as_ref()).map(|source| source.plan.steps).unwrap_or_default();
        let found = recognize(&steps, &Vec::from_iter(done.iter().map(|step| &step.id)), false);
        let done: Vec<_> =
            steps.iter().zip(found).filter_map(|(step, found)| found.and(Some(step))).collect();
        let tick = |(at, (path, text)): (usize, &(PathBuf, String))| {
            let is_done =
                |step: &&Step| step.file.as_ref().is_some_and(|file| path.ends_with(file));
            let ticked = match at {
                0 => {
                    let ids = Vec::from_iter(
                        done.iter().filter(|step| step.file.is_none()).map(|step| &step.id),
                    );
                    leave_open(text, &document::tick(text, &ids), &for_person)
                }
                _ if done.iter().any(is_done) => {
                    document::with_front_matter(text, "status", "done")
                }
                _ => return None,
            };
            (ticked != *text).then(|| (path.clone(), ticked))
        };
        self.0.iter().enumerate().filter_map(tick).collect()
    }
}

/// Opens those boxes of `ticked` again that were open in `text`, and that have the words of one of
/// these lines.
fn leave_open(text: &str, ticked: &str, for_person: &[String]) -> String {
    let words = |text: &str| {
        let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        Vec::from_iter(words.map(str::to_lowercase))
    };
    // A worker may say a little more or less than the box, but a word or two could be part of
    // anything.
    let has = |long: &[String], short: &[String]| {
        long == short || short.len() > 2 && long.windows(short.len()).any(|own| own == short)
    };
    let lines = Vec::from_iter(for_person.iter().map(|line| words(line)));
    let mut ticked = ticked.to_owned();
    for (line, (before, after)) in
        text.lines().filter_map(|line| Some((line, line.split_once("[ ]")?)))
    {
        if !lines.is_empty()
            && lines.iter().any(|own| has(own, &words(after)) || has(&words(after), own))
        {
            ticked = ticked.replace(&format!("{before}[x]{after}"), line);
        }
    }
    ticked
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_box_stays_open_if_it_has_the_words_that_were_left_to_a_person() {
        let text = "- [ ] Test\r\n- [ ] **Look** at it on a phone.\r\n- [ ] Ask legal\r\n";
        let lines = ["look at it on a phone, and test", "Ask legal"].map(String::from);
        assert_eq!(
            super::leave_open(text, &text.replace("[ ]", "[x]"), &lines),
            text.replacen("[ ]", "[x]", 1)
        );
    }
}
