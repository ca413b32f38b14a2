//! What the dashboard shows.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::widgets::{Block, Borders, Paragraph, Row as TableRow, Table, TableState, Wrap};

use super::diff::DiffView;
use super::row::Row;
use crate::cli::elsewhere::need_you;
use crate::cli::output::wrap;
use crate::model::ids::Target;
use crate::model::report::Urgency;
use crate::plans::verbs::approve::Proposal;
use crate::store::Worker;
use crate::text;

const KEYS: &str = "\
j, k, arrows  select a worker or a run     space, b  scroll its preview
Enter, a      attach to its pane           d         show its diff
s             answer it, or send a task    m         merge its work
y             read and approve its plan    i         interrupt its turn
x             stop it                      c         close it
q             quit";
/// From this width the table has room for the tokens.
const WITH_TOKENS: u16 = 90;
/// From this width the preview is beside the table, and below it otherwise.
const WIDE: u16 = 150;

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
    ConfirmMerge(Target),
    Diff(DiffView),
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
    /// How many lines of the preview are scrolled away.
    scrolled: u16,
    /// What is in focus.
    title: String,
    has_colour: bool,
}

impl View {
    pub fn new(title: String, has_colour: bool) -> Self {
        Self { title, has_colour, ..Self::default() }
    }

    /// The selection stays with its worker when the order changes.
    pub fn set_rows(&mut self, rows: Vec<Row>) {
        let kept =
            self.selected().and_then(|old| rows.iter().position(|row| row.uid() == old.uid()));
        self.table.select(Some(kept.unwrap_or(0)));
        self.rows = rows;
        self.refresh_preview();
    }

    fn refresh_preview(&mut self) {
        let subject = self.subject();
        let is_a_run = matches!(self.selected(), Some(Row::Run(..)));
        self.preview.take_if(|(of, _)| is_a_run || Some(*of) != subject);
        if self.preview.is_none() && self.watched().is_none() {
            self.preview = subject.zip(self.selected().map(Row::last_result));
        }
    }

    fn subject(&self) -> Option<PreviewKey> {
        self.selected().map(|row| match row {
            Row::Worker(_, state, report, _) => (row.uid(), report.pid, state.ended()),
            Row::Run(..) => (row.uid(), None, 0),
        })
    }

    pub fn selected(&self) -> Option<&Row> {
        self.rows.get(self.table.selected()?)
    }

    /// Scrolls the preview by this many lines.
    pub fn scroll_preview(&mut self, by: i16) {
        self.scrolled = self.scrolled.saturating_add_signed(by);
    }

    pub fn step(&mut self, by: isize) {
        self.scrolled = 0;
        self.table.select(
            self.table
                .selected()
                .map(|at| at.saturating_add_signed(by).min(self.rows.len().saturating_sub(1))),
        );
        self.refresh_preview();
    }

    /// The selected worker if it has a screen, and what is shown of it.
    pub fn watched(&self) -> Option<(Worker, Option<String>)> {
        let Row::Worker(worker, _, report, _) = self.selected()? else { return None };
        report
            .pane
            .is_some()
            .then(|| (worker.clone(), self.preview.as_ref().map(|(_, screen)| screen.clone())))
    }

    pub fn show_screen(&mut self, screen: String) {
        self.preview = self.subject().map(|subject| (subject, screen));
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>) {
        let area = frame.area();
        let footer = wrap(&self.footer(area.width.into()), area.width.into(), "", "");
        let height = (footer.lines().count() as u16).clamp(1, (area.height / 2).max(1));
        let [main, foot] =
            Layout::vertical([Constraint::Fill(1), Constraint::Length(height)]).areas(area);
        frame.render_widget(Paragraph::new(footer).style(Style::new().bold()), foot);
        match &mut self.mode {
            Mode::Approve(proposal, scrolled) => {
                let plan = Paragraph::new(proposal.shown().replace('\t', "    "));
                frame.render_widget(plan.wrap(Wrap { trim: false }).scroll((*scrolled, 0)), main);
            }
            Mode::Diff(diff) => {
                frame.render_widget(diff.visible(main.width, main.height, self.has_colour), main)
            }
            _ => self.draw_list(frame, main),
        }
    }

    /// Says what is in focus, what of that needs a person, and how much else there is.
    fn heading(&self) -> String {
        let count = |is_here: bool, wanted: fn(Urgency) -> bool| {
            let heads = self.rows.iter().filter(|row| !row.is_of_a_run());
            heads.filter(|row| row.place().is_none() == is_here && wanted(row.urgency())).count()
        };
        let needs = count(true, |urgency| urgency < Urgency::ToMerge);
        let to_merge = count(true, |urgency| urgency == Urgency::ToMerge);
        let mut heading = match (needs, to_merge) {
            (0, 0) => format!("{}: nothing needs you", self.title),
            (_, 0) => format!("{}: {}", self.title, need_you(needs)),
            (0, _) => format!("{}: {to_merge} to merge", self.title),
            _ => format!("{}: {}, {to_merge} to merge", self.title, need_you(needs)),
        };
        if let others @ 1.. = count(false, |_| true) {
            heading += &format!(". Listed last: {others} elsewhere");
        }
        if let needs @ 1.. = count(false, Urgency::needs_a_person) {
            heading += &format!(" ({})", need_you(needs));
        }
        text::line(&heading, 300)
    }

    fn draw_list(&mut self, frame: &mut Frame<'_>, area: Rect) {
        let [heading, main] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(area);
        frame.render_widget(self.heading(), heading);
        let is_wide = main.width >= WIDE;
        let [list, preview] = if is_wide {
            Layout::horizontal([Constraint::Length(WITH_TOKENS), Constraint::Fill(1)]).areas(main)
        } else {
            Layout::vertical([
                Constraint::Length((self.rows.len() as u16 + 1).min(main.height / 2)),
                Constraint::Fill(1),
            ])
            .areas(main)
        };
        let columns = if list.width >= WITH_TOKENS { 8 } else { 7 };
        let widths = [Constraint::Fill(1)]
            .into_iter()
            .chain([8, 11, 5, 12, 6, 8, 8].map(Constraint::Length));
        let titles = ["NAME", "HARNESS", "STATE", "TASK", "STARTED", "TIME", "COST", "TOKENS"];
        let rows = self.rows.iter().map(|row| self.table_row(row, columns));
        let table = Table::new(rows, widths.take(columns))
            .header(TableRow::new(titles.into_iter().take(columns)).style(Style::new().bold()))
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
            _ => Paragraph::new(shown).wrap(Wrap { trim: false }).scroll((self.scrolled, 0)),
        };
        frame.render_widget(paragraph.block(block), preview);
    }

    fn table_row(&self, row: &Row, columns: usize) -> TableRow<'static> {
        let style = if self.has_colour { Style::new().fg(row.colour()) } else { Style::new() };
        let style = if row.place().is_some() { style.dim() } else { style };
        TableRow::new(row.cells().into_iter().take(columns)).style(style)
    }

    fn footer(&self, width: usize) -> String {
        match &self.mode {
            Mode::Compose(worker, text) => {
                let line = format!("send to {}: {text}_", worker.worker);
                line[line.ceil_char_boundary(line.len().saturating_sub(width))..].into()
            }
            Mode::ConfirmStop(worker) => format!("Stop {}? y/n", worker.worker),
            Mode::ConfirmClose(worker) => format!("Close {} for good? y/n", worker.worker),
            Mode::ConfirmMerge(worker) => format!("Merge {}? y/n", worker.worker),
            Mode::Diff(diff) => {
                format!(
                    "{}, {}  j k space b scroll  m merge  q back",
                    diff.of.worker,
                    diff.position()
                )
            }
            Mode::Approve(proposal, _) if !proposal.points.is_empty() => {
                "Accept these? y/n; j and k scroll".into()
            }
            Mode::Approve(proposal, _) => {
                format!("Run the plan {}? y/n; j and k scroll", proposal.run.worker)
            }
            _ if !self.message.is_empty() => text::printable(&self.message).replace('\t', "    "),
            _ => format!("{}  ? help  q quit", self.selected().map_or("", Row::keys)),
        }
    }
}
