//! A diff that fills the dashboard, and scrolls.

use ratatui::crossterm::event::KeyCode;
use ratatui::style::Style;
use ratatui::text::Line;
use ratatui::widgets::{Paragraph, Wrap};

use crate::cli::pager::{self, LineKind};
use crate::model::ids::Target;
use crate::text;

/// The diff of one worker or run, and how far it is scrolled.
pub struct DiffView {
    pub of: Target,
    lines: Vec<(LineKind, String)>,
    first: usize,
    /// The height at which it was last drawn.
    page: usize,
}

impl DiffView {
    /// Starts at the top of `diff`, which is as git prints it.
    pub fn new(of: Target, diff: &[u8]) -> Self {
        let diff = text::printable(&String::from_utf8_lossy(diff)).replace('\t', "    ");
        let lines = pager::lines(&diff).map(|(kind, line)| (kind, line.into())).collect();
        Self { of, lines, first: 0, page: 1 }
    }

    /// Scrolls as a pager would for this key. Any other key does nothing.
    pub fn scroll(&mut self, key: KeyCode) {
        let first = match key {
            KeyCode::Down | KeyCode::Char('j') => self.first + 1,
            KeyCode::Up | KeyCode::Char('k') => self.first.saturating_sub(1),
            KeyCode::PageDown | KeyCode::Char(' ') => self.first + self.page,
            KeyCode::PageUp | KeyCode::Char('b') => self.first.saturating_sub(self.page),
            KeyCode::Home | KeyCode::Char('g') => 0,
            KeyCode::End | KeyCode::Char('G') => self.lines.len().saturating_sub(self.page),
            _ => self.first,
        };
        self.first = first.min(self.lines.len().saturating_sub(1));
    }

    /// Returns the lines that are in view in an area of this size.
    pub fn visible(&mut self, width: u16, height: u16, has_colour: bool) -> Paragraph<'_> {
        // A page ends where the wrapped lines fill the area, so that paging skips none.
        let mut rows = 0;
        let fits = |(_, line): &&(LineKind, String)| {
            rows += textwrap::wrap(line, usize::from(width).max(1)).len();
            rows <= height.into()
        };
        self.page = self.lines.iter().skip(self.first).take_while(fits).count().max(1);
        let lines = self.lines.iter().skip(self.first).take(height.into()).map(|(kind, line)| {
            let style = match kind {
                LineKind::Header => Style::new().bold(),
                LineKind::Hunk if has_colour => Style::new().cyan(),
                LineKind::Removed if has_colour => Style::new().red(),
                LineKind::Added if has_colour => Style::new().green(),
                _ => Style::new(),
            };
            Line::styled(line.as_str(), style)
        });
        Paragraph::new(Vec::from_iter(lines)).wrap(Wrap { trim: false })
    }

    /// Says where in the diff the view is, such as `line 1 of 80`.
    pub fn position(&self) -> String {
        format!("line {} of {}", self.first + 1, self.lines.len())
    }
}
