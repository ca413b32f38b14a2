//! What the dashboard shows.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Style;
use ratatui::widgets::{Block, Borders, Paragraph, Row as TableRow, Table, TableState, Wrap};

use super::row::Row;
use crate::model::ids::Target;
use crate::plans::verbs::approve::Proposal;
use crate::store::Worker;
use crate::text;

const KEYS: &str = "j, k, arrows  select a worker\nEnter, a      attach to its pane\ns             send it a task\n\
                    i             interrupt its turn\nx             stop it\nc             close it\ny             read and approve its plan\nq             quit";
/// From this width the preview is beside the table, and below it otherwise.
const WIDE: u16 = 140;

/// Whose preview it is, as of which harness process and which ended task.
type PreviewKey = (uuid::Uuid, Option<u32>, u32);

/// What the next key means.
#[derive(Default)]
pub enum Mode {
    #[default]
    Browse,
    Help,
    Compose(Target, String),
    ConfirmStop(Target),
    ConfirmClose(Target),
    /// With how many lines of it are scrolled away.
    Approve(Box<Proposal>, u16),
}

/// All that is on the screen.
#[derive(Default)]
pub struct View {
    pub rows: Vec<Row>,
    pub mode: Mode,
    pub message: String,
    table: TableState,
    preview: Option<(PreviewKey, String)>,
    has_colour: bool,
}

impl View {
    pub fn new(has_colour: bool) -> Self {
        Self { has_colour, ..Self::default() }
    }

    /// The selection stays with its worker when the order changes.
    pub fn set_rows(&mut self, rows: Vec<Row>) {
        let kept =
            self.selected().and_then(|old| rows.iter().position(|row| row.uid() == old.uid()));
        self.table.select(Some(kept.unwrap_or(0)));
        self.rows = rows;
        let subject = self.subject();
        let is_a_run = matches!(self.selected(), Some(Row::Run(..)));
        self.preview.take_if(|(of, _)| is_a_run || Some(*of) != subject);
        if self.preview.is_none() && self.watched().is_none() {
            self.preview = subject.zip(self.selected().map(Row::last_result));
        }
    }

    fn subject(&self) -> Option<PreviewKey> {
        self.selected().map(|row| match row {
            Row::Worker(_, state, report) => (row.uid(), report.pid, state.ended()),
            Row::Run(..) => (row.uid(), None, 0),
        })
    }

    pub fn selected(&self) -> Option<&Row> {
        self.rows.get(self.table.selected()?)
    }

    pub fn step(&mut self, by: isize) {
        self.table.select(
            self.table
                .selected()
                .map(|at| at.saturating_add_signed(by).min(self.rows.len().saturating_sub(1))),
        );
    }

    /// The selected worker if it has a screen, and what is shown of it.
    pub fn watched(&self) -> Option<(Worker, Option<String>)> {
        let Row::Worker(worker, _, report) = self.selected()? else { return None };
        report
            .pane
            .is_some()
            .then(|| (worker.clone(), self.preview.as_ref().map(|(_, screen)| screen.clone())))
    }

    pub fn show_screen(&mut self, screen: String) {
        self.preview = self.subject().map(|subject| (subject, screen));
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>) {
        let [main, footer] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(1)]).areas(frame.area());
        if let Mode::Approve(proposal, scrolled) = &self.mode {
            let plan =
                Paragraph::new(proposal.shown().replace('\t', "    ")).wrap(Wrap { trim: false });
            frame.render_widget(plan.scroll((*scrolled, 0)), main);
            return frame.render_widget(self.footer(footer.width.into()), footer);
        }
        let is_wide = main.width >= WIDE;
        let [list, preview] = if is_wide {
            Layout::horizontal([Constraint::Length(80), Constraint::Fill(1)]).areas(main)
        } else {
            Layout::vertical([
                Constraint::Length((self.rows.len() as u16 + 1).min(main.height / 2)),
                Constraint::Fill(1),
            ])
            .areas(main)
        };
        let widths =
            [Constraint::Fill(1)].into_iter().chain([8, 11, 5, 6, 8, 8].map(Constraint::Length));
        let table = Table::new(self.rows.iter().map(|row| self.table_row(row)), widths)
            .header(
                TableRow::new(["WORKER", "HARNESS", "STATE", "TASK", "TIME", "TOKENS", "COST"])
                    .style(Style::new().bold()),
            )
            .row_highlight_style(Style::new().reversed())
            .highlight_symbol("> ");
        frame.render_stateful_widget(table, list, &mut self.table);

        let title = self.selected().map(Row::title);
        let block = Block::new()
            .borders(if is_wide { Borders::TOP | Borders::LEFT } else { Borders::TOP })
            .title(title.unwrap_or_default());
        let shown = self.preview.as_ref().map_or("", |(_, text)| text);
        let paragraph = match self.mode {
            Mode::Help => Paragraph::new(KEYS),
            _ if self.rows.is_empty() => {
                Paragraph::new("There are no workers. `multi-harness spawn` starts one.")
            }
            // A TUI's newest lines are at its foot, often below a gap.
            _ if self.watched().is_some() => {
                let lines: Vec<_> = shown.lines().filter(|line| !line.is_empty()).collect();
                Paragraph::new(
                    lines[lines.len().saturating_sub(block.inner(preview).height.into())..]
                        .join("\n"),
                )
            }
            _ => Paragraph::new(shown).wrap(Wrap { trim: false }),
        };
        frame.render_widget(paragraph.block(block), preview);
        frame.render_widget(self.footer(footer.width.into()), footer);
    }

    fn table_row(&self, row: &Row) -> TableRow<'static> {
        let (cells, colour) = row.cells();
        TableRow::new(cells).style(if self.has_colour {
            Style::new().fg(colour)
        } else {
            Style::new()
        })
    }

    fn footer(&self, width: usize) -> String {
        match &self.mode {
            Mode::Compose(worker, text) => {
                let line = format!("send to {}: {text}_", worker.worker);
                line[line.ceil_char_boundary(line.len().saturating_sub(width))..].into()
            }
            Mode::ConfirmStop(worker) => format!("Stop {}? y/n", worker.worker),
            Mode::ConfirmClose(worker) => format!("Close {} for good? y/n", worker.worker),
            Mode::Approve(proposal, _) if !proposal.points.is_empty() => {
                "Accept these? y/n; j and k scroll".into()
            }
            Mode::Approve(proposal, _) => {
                format!("Run the plan {}? y/n; j and k scroll", proposal.run.worker)
            }
            _ if !self.message.is_empty() => text::line(&self.message, 300),
            _ if matches!(self.selected(), Some(Row::Run(..))) => {
                "a attach  s send  y approve  x stop  ? help  q quit".into()
            }
            _ => "a attach  s send  i interrupt  x stop  c close  ? help  q quit".into(),
        }
    }
}
