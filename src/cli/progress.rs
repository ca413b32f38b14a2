//! A live line for each task that is waited for. It is drawn only on a terminal.

use std::io::{IsTerminal, stderr};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use super::output::Output;
use crate::error::Result;
use crate::model::outcome::Attention;
use crate::model::state::State;
use crate::ops::wait::TaskRef;
use crate::text;

pub struct Progress<'a> {
    tasks: &'a [TaskRef],
    lines: MultiProgress,
    bars: Vec<ProgressBar>,
    /// For a wait that goes on through attention: what has been said about each task.
    announced: Option<Vec<Option<Attention>>>,
}

impl<'a> Progress<'a> {
    pub fn new(tasks: &'a [TaskRef], announces_attention: bool) -> Self {
        Self {
            tasks,
            lines: MultiProgress::new(),
            bars: Vec::new(),
            announced: announces_attention.then(|| vec![None; tasks.len()]),
        }
    }

    pub fn update(&mut self, states: &[Result<State>], out: Output) {
        if self.bars.is_empty() && stderr().is_terminal() {
            self.bars = self.tasks.iter().map(|task| self.bar(task)).collect();
        }
        for (index, (task, state)) in self.tasks.iter().zip(states).enumerate() {
            let Ok(state) = state else { continue };
            let open = state.open_task(task.number);
            if let Some(bar) = self.bars.get(index) {
                bar.set_message(match open {
                    None => "ended".into(),
                    Some(_) if state.ended() + 1 < task.number => "queued".into(),
                    Some(_) => text::line(&format!("{} {}", state.status(), task.worker.status(state).progress()), 100),
                });
            }
            let attention = open.and_then(|open| open.attention());
            if let Some(said) =
                self.announced.as_mut().map(|announced| std::mem::replace(&mut announced[index], attention.clone()))
                && let Some(attention) = attention.filter(|attention| Some(attention) != said.as_ref())
            {
                self.lines.suspend(|| {
                    out.say(&super::results::attention_words(&task.id(), &task.worker.spec.name, &attention))
                });
            }
        }
    }

    fn bar(&self, task: &TaskRef) -> ProgressBar {
        let style = ProgressStyle::with_template("{spinner} {prefix} {elapsed} {wide_msg}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let bar = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
        let bar = self.lines.add(bar.with_prefix(format!("{} ({})", task.id(), task.worker.spec.harness)));
        bar.enable_steady_tick(Duration::from_millis(250));
        bar
    }
}
