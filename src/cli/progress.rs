//! A live line for each task or run that is waited for. It is drawn only on a terminal.

use std::cell::RefCell;
use std::collections::HashMap;
use std::io::{IsTerminal, stderr};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use super::output::Output;
use super::results::attention_words;
use crate::error::Result;
use crate::model::outcome::Attention;
use crate::text;
use crate::workers::Update;
use crate::workers::wait::TaskProgress;

/// The lines of one wait, which go when it is dropped.
pub struct ProgressLines {
    out: Output,
    /// For a wait that goes on through attention.
    announces_attention: bool,
    all: MultiProgress,
    lines: RefCell<Vec<TaskLine>>,
}

/// What is shown and has been said of one task.
struct TaskLine {
    bar: Option<ProgressBar>,
    announced: Option<Attention>,
}

impl ProgressLines {
    pub fn new(out: Output, announces_attention: bool) -> Self {
        Self { out, announces_attention, all: MultiProgress::new(), lines: RefCell::default() }
    }

    pub fn show(&self, update: Update) -> Result<()> {
        let Update::Progress(tasks) = update else { return Ok(()) };
        let mut lines = self.lines.borrow_mut();
        if lines.is_empty() {
            let is_drawn = stderr().is_terminal();
            lines.extend(
                tasks.iter().map(|task| TaskLine {
                    bar: is_drawn.then(|| self.bar(task)),
                    announced: None,
                }),
            );
        }
        for (line, progress) in lines.iter_mut().zip(tasks) {
            if let Some(bar) = &line.bar {
                bar.set_message(text::line(&progress.words, 100));
            }
            let is_news = self.announces_attention && progress.attention != line.announced;
            if let Some(attention) = progress.attention.as_ref().filter(|_| is_news) {
                let words =
                    attention_words(&progress.task.to_string(), &progress.task.worker, attention);
                self.all.suspend(|| self.out.say(&words));
            }
            line.announced = progress.attention;
        }
        Ok(())
    }

    fn bar(&self, progress: &TaskProgress) -> ProgressBar {
        spinner(&self.all, format!("{} ({})", progress.task, progress.harness))
    }
}

fn spinner(all: &MultiProgress, prefix: String) -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {prefix} {elapsed} {wide_msg}")
        .unwrap_or_else(|_| ProgressStyle::default_spinner());
    let bar = all.add(
        ProgressBar::new_spinner()
            .with_style(style)
            .with_finish(ProgressFinish::AndClear)
            .with_prefix(prefix),
    );
    bar.enable_steady_tick(Duration::from_millis(250));
    bar
}

/// A plain line for each thing that happens in a run, and on a terminal a live one for what each
/// run is at.
pub struct StoryLines {
    out: Output,
    all: MultiProgress,
    bars: RefCell<HashMap<String, ProgressBar>>,
}

impl StoryLines {
    pub fn new(out: Output) -> Self {
        Self { out, all: MultiProgress::new(), bars: RefCell::default() }
    }

    pub fn show(&self, update: &Update) -> Result<()> {
        let Update::Story(story) = update else { return Ok(()) };
        let mut bars = self.bars.borrow_mut();
        // How it has ended is said by whoever has waited for that.
        if let Some(words) = story.words.as_ref().filter(|_| story.event["event"] != "ended") {
            self.all.suspend(|| self.out.say(&format!("{}: {words}", story.plan)));
        }
        let Some((doing, since)) = &story.standing else {
            bars.remove(story.plan.as_str());
            return Ok(());
        };
        if stderr().is_terminal() {
            let bar = bars
                .entry(story.plan.to_string())
                .or_insert_with(|| spinner(&self.all, story.plan.to_string()));
            bar.set_elapsed(since.elapsed().unwrap_or_default());
            let spent = story.cost_usd.map(|cost| text::dollars(cost) + " ").unwrap_or_default();
            bar.set_message(format!("{spent}{}", text::line(doing, 200)));
        }
        Ok(())
    }
}
