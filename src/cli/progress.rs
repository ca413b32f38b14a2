//! A live line for each task that is waited for. It is drawn only on a terminal.

use std::cell::RefCell;
use std::io::{IsTerminal, stderr};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use super::output::Output;
use super::results::attention_words;
use crate::error::Result;
use crate::model::outcome::Attention;
use crate::ops::Update;
use crate::ops::wait::Progress;
use crate::text;

/// The lines of one wait, which go when it is dropped.
pub struct ProgressLines {
    out: Output,
    /// For a wait that goes on through attention.
    announces_attention: bool,
    all: MultiProgress,
    lines: RefCell<Vec<Line>>,
}

/// What is shown and has been said of one task.
struct Line {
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
            lines.extend(tasks.iter().map(|task| Line { bar: is_drawn.then(|| self.bar(task)), announced: None }));
        }
        for (line, progress) in lines.iter_mut().zip(tasks) {
            if let Some(bar) = &line.bar {
                bar.set_message(text::line(&progress.words, 100));
            }
            let is_news = self.announces_attention && progress.attention != line.announced;
            if let Some(attention) = progress.attention.as_ref().filter(|_| is_news) {
                let words = attention_words(&progress.task.to_string(), &progress.task.worker, attention);
                self.all.suspend(|| self.out.say(&words));
            }
            line.announced = progress.attention;
        }
        Ok(())
    }

    fn bar(&self, progress: &Progress) -> ProgressBar {
        let style = ProgressStyle::with_template("{spinner} {prefix} {elapsed} {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
        let bar = self.all.add(bar.with_prefix(format!("{} ({})", progress.task, progress.harness)));
        bar.enable_steady_tick(Duration::from_millis(250));
        bar
    }
}
