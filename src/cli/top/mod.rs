//! The dashboard. It redraws when a journal or the selected screen changes, and once a second while
//! a task runs.

mod diff;
mod row;
mod view;

use std::io::{IsTerminal, stdout};
use std::time::Duration;

use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use tokio::task::{JoinSet, spawn_blocking};

use self::diff::DiffView;
use self::row::Row;
use self::view::{Mode, View};
use super::Shell;
use super::output::Exit;
use crate::error::{ErrorContext as _, Kind, Result};
use crate::git::history::DiffOptions;
use crate::landing::MergeStyle;
use crate::model::ids::Target;
use crate::plans::store::Run;
use crate::plans::verbs::approve::{Proposal, require_person};
use crate::record::focus::Focus;
use crate::requests::control::{Close, Send, Stop};
use crate::requests::direct::Interrupt;
use crate::requests::finish::Merge;
use crate::requests::look::Diff;
use crate::requests::name::Named;
use crate::requests::plans::GetProposal;
use crate::store::Worker;
use crate::store::live_states::{LiveStates, WatchScope};
use crate::text;
use crate::workers::caller::Caller;
use crate::workers::direct::screen_unlike;
use crate::workers::send::SendTask;
use crate::workers::{Context, Request};

/// The least time between two frames of a busy screen.
const FRAME: Duration = Duration::from_millis(80);

/// Watch, answer and merge workers and runs, this repository's first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  multi-harness top")]
pub struct TopArgs {}

/// What a key asks for.
enum KeyAction {
    Quit,
    Attach(Target),
    Send(Target, String),
    Interrupt(Target),
    Stop(Target),
    Close(Target),
    Merge(Target),
    ReadDiff(Target),
    ReadPlan(Target),
    Approve(Box<Proposal>),
}

impl TopArgs {
    pub async fn run(self, cx: &Shell) -> Result<Exit> {
        if cx.out.json || !stdout().is_terminal() {
            return Err(
                Kind::Usage.error("`top` needs a terminal", "use `status --all` or `events -f`")
            );
        }
        let live = LiveStates::new(&cx.caller.home, WatchScope::Everything)?;
        let runs = LiveStates::new(&cx.caller.home, WatchScope::Everything)?;
        let mut orders = JoinSet::new();
        let ended = show(cx, live, runs, &mut orders).await;
        ratatui::restore();
        if !orders.is_empty() {
            cx.out.say("waiting for what you have asked for to finish");
        }
        orders.join_all().await.iter().for_each(|done| cx.out.say(done));
        ended.map(|()| Exit::Done)
    }
}

async fn show(
    cx: &Shell,
    mut live: LiveStates,
    mut runs: LiveStates<Run>,
    orders: &mut JoinSet<String>,
) -> Result<()> {
    let start = || ratatui::try_init().doing("take over the terminal");
    let mut terminal = start()?;
    let focus = Focus::of(&cx.caller);
    let mut view = View::new(focus.title(), cx.caller.env.get("NO_COLOR").is_none());
    // One event at a time, so that no read is under way while another program has the terminal.
    let mut input = spawn_blocking(event::read);
    replay(&mut runs);
    let mut was_key = false;
    loop {
        // A key changes no row, and typing must not wait for hundreds of them to be rebuilt.
        if !std::mem::take(&mut was_key) {
            view.set_rows(row::in_order(&focus, live.iter(), runs.iter().map(|(run, _)| run)));
        }
        terminal.draw(|frame| view.draw(frame)).doing("draw")?;
        let is_counting = view.rows.iter().any(Row::is_counting);
        tokio::select! {
            changed = live.changed() => drop(changed?),
            changed = runs.changed() => changed.map(|_| replay(&mut runs))?,
            () = tokio::time::sleep(Duration::from_secs(1)), if is_counting => {}
            screen = next_screen(&cx.caller, view.watched()) => view.show_screen(screen),
            Some(done) = orders.join_next() => view.message = done.unwrap_or_default(),
            event = &mut input => {
                let event = event.map_err(std::io::Error::other).flatten().doing("read a key")?;
                match if let Event::Key(key) = event { press(&mut view, key) } else { None } {
                    Some(KeyAction::Quit) => return Ok(()),
                    Some(KeyAction::Attach(worker)) => {
                        ratatui::restore();
                        let attached = super::attach::attach(cx, worker);
                        view.message = attached.await.err().map(|error| error.message).unwrap_or_default();
                        terminal = start()?;
                    }
                    Some(KeyAction::ReadPlan(run)) => {
                        let allowed = require_person(&cx.caller, &run.worker);
                        match async { allowed?; cx.call(GetProposal { run }).await }.await {
                            Ok(proposal) => view.mode = Mode::Approve(Box::new(proposal), 0),
                            Err(error) => view.message = error.to_string(),
                        }
                    }
                    Some(KeyAction::ReadDiff(worker)) => {
                        let request = Diff { worker: worker.clone(), step: None, options: DiffOptions::PATCH };
                        match request.run(&Context::new(&cx.caller, &|_| Ok(()))).await {
                            Ok(diff) if diff.is_empty() => view.message = format!("{} has changed nothing", worker.worker),
                            Ok(diff) => view.mode = Mode::Diff(DiffView::new(worker, &diff)),
                            Err(error) => view.message = error.to_string(),
                        }
                    }
                    Some(order) => {
                        let caller = cx.caller.clone();
                        orders.spawn_blocking(move || on_own_thread(caller, order));
                    }
                    None => {}
                }
                (input, was_key) = (spawn_blocking(event::read), true);
            }
        }
    }
}

/// Reads what is new of each run, since a row shows its facts. One that cannot be read keeps what
/// it has.
fn replay(runs: &mut LiveStates<Run>) {
    runs.iter_mut().for_each(|run| drop(run.lock()));
}

async fn next_screen(caller: &Caller, watched: Option<(Worker, Option<String>)>) -> String {
    if let Some((worker, shown)) = watched {
        tokio::time::sleep(if shown.is_some() { FRAME } else { Duration::ZERO }).await;
        // If the worker has gone, its state says so.
        if let Ok(screen) = screen_unlike(caller, &worker, shown).await {
            return screen;
        }
    }
    std::future::pending().await
}

fn press(view: &mut View, key: KeyEvent) -> Option<KeyAction> {
    if key.code == KeyCode::Char('c') && key.modifiers == KeyModifiers::CONTROL {
        return Some(KeyAction::Quit);
    }
    view.message.clear();
    let selected = view.selected().map(Row::target);
    match (std::mem::take(&mut view.mode), key.code) {
        (Mode::Compose(worker, text), KeyCode::Enter) => {
            return Some(KeyAction::Send(worker, text));
        }
        (Mode::Compose(..), KeyCode::Esc) | (Mode::Help, _) => {}
        (Mode::Compose(worker, mut text), code) => {
            match code {
                KeyCode::Char(c) => text.push(c),
                KeyCode::Backspace => _ = text.pop(),
                _ => {}
            }
            view.mode = Mode::Compose(worker, text);
        }
        (Mode::ConfirmStop(worker), KeyCode::Char('y')) => return Some(KeyAction::Stop(worker)),
        (Mode::ConfirmClose(worker), KeyCode::Char('y')) => return Some(KeyAction::Close(worker)),
        (Mode::ConfirmMerge(worker), KeyCode::Char('y')) => {
            view.message = format!("merging {}, once its checks pass on the result", worker.worker);
            return Some(KeyAction::Merge(worker));
        }
        (Mode::Diff(_), KeyCode::Esc | KeyCode::Char('q' | 'd')) => {}
        (Mode::Diff(diff), KeyCode::Char('m')) => view.mode = Mode::ConfirmMerge(diff.of),
        (Mode::Diff(mut diff), code) => {
            diff.scroll(code);
            view.mode = Mode::Diff(diff);
        }
        (Mode::Approve(proposal, _), KeyCode::Char('y')) => {
            return Some(KeyAction::Approve(proposal));
        }
        (Mode::Approve(plan, at), KeyCode::Down | KeyCode::Char('j')) => {
            view.mode = Mode::Approve(plan, at.saturating_add(1))
        }
        (Mode::Approve(plan, at), KeyCode::Up | KeyCode::Char('k')) => {
            view.mode = Mode::Approve(plan, at.saturating_sub(1))
        }
        (Mode::Browse, KeyCode::Char('y')) => return selected.map(KeyAction::ReadPlan),
        (Mode::Browse, KeyCode::Char('d')) => return selected.map(KeyAction::ReadDiff),
        (Mode::Browse, KeyCode::Char('m')) => view.mode = Mode::ConfirmMerge(selected?),
        (Mode::Browse, KeyCode::PageDown | KeyCode::Char(' ')) => view.scroll_preview(5),
        (Mode::Browse, KeyCode::PageUp | KeyCode::Char('b')) => view.scroll_preview(-5),
        (Mode::Browse, KeyCode::Char('q')) => return Some(KeyAction::Quit),
        (Mode::Browse, KeyCode::Char('?')) => view.mode = Mode::Help,
        (Mode::Browse, KeyCode::Down | KeyCode::Char('j')) => view.step(1),
        (Mode::Browse, KeyCode::Up | KeyCode::Char('k')) => view.step(-1),
        (Mode::Browse, KeyCode::Enter | KeyCode::Char('a')) => {
            return selected.map(KeyAction::Attach);
        }
        (Mode::Browse, KeyCode::Char('i')) => return selected.map(KeyAction::Interrupt),
        (Mode::Browse, KeyCode::Char('s')) => view.mode = Mode::Compose(selected?, String::new()),
        (Mode::Browse, KeyCode::Char('x')) => view.mode = Mode::ConfirmStop(selected?),
        (Mode::Browse, KeyCode::Char('c')) => view.mode = Mode::ConfirmClose(selected?),
        _ => {}
    }
    None
}

/// Carries out an order on the calling thread, since a merge blocks for as long as its checks take.
fn on_own_thread(caller: Caller, order: KeyAction) -> String {
    match tokio::runtime::Builder::new_current_thread().enable_all().build() {
        Ok(runtime) => {
            let done = runtime.block_on(carry_out(caller, order));
            runtime.shutdown_background();
            done
        }
        Err(error) => format!("cannot start a thread: {error}"),
    }
}

/// Returns what to tell the person. Results stay unread, so that their parents still hear of them.
async fn carry_out(caller: Caller, order: KeyAction) -> String {
    let cx = &Context::new(&caller, &|_| Ok(()));
    let done = async {
        Result::Ok(match order {
            KeyAction::Approve(proposal) => {
                format!("started {}", proposal.approve(&caller, caller.describe())?.plan)
            }
            KeyAction::Send(worker, prompt) => {
                match Send::from(SendTask::plain(worker, prompt)).run(cx).await? {
                    Named::Worker(sent) => format!("sent {}", sent.task),
                    Named::Run(run) => format!("resumed {}", run.plan),
                }
            }
            KeyAction::Interrupt(worker) => {
                let interrupted = Interrupt { worker }.run(cx).await?;
                format!("interrupted {}", interrupted.task)
            }
            KeyAction::Stop(worker) => {
                Stop::now(vec![worker.clone()]).run(cx).await?.remove(0)?;
                format!("stopped {}", worker.worker)
            }
            KeyAction::Close(worker) => {
                Close { workers: vec![worker.clone()] }.run(cx).await?.remove(0)?.into_worker()?;
                format!("closed {}", worker.worker)
            }
            KeyAction::Merge(worker) => {
                let merge = Merge { worker, force: false, style: MergeStyle::default() };
                let merged = merge.run(cx).await?;
                let left_out = (!merged.left_out.is_empty()).then(|| {
                    format!(
                        "; unverified changes stay in the worktree: {}",
                        text::some(&merged.left_out)
                    )
                });
                format!(
                    "merged from {}: {}{}",
                    merged.worker,
                    merged.landed,
                    left_out.unwrap_or_default()
                )
            }
            KeyAction::Quit
            | KeyAction::Attach(_)
            | KeyAction::ReadDiff(_)
            | KeyAction::ReadPlan(_) => String::new(),
        })
    };
    done.await.unwrap_or_else(|error: crate::error::Error| error.to_string())
}
