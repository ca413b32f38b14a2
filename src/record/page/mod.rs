//! The account as one HTML file that needs no network.
//!
//! The page gets the account as JSON, and its script puts that into text nodes alone. Its policy
//! lets nothing else load or run.

use std::collections::BTreeMap;
use std::time::SystemTime;

use serde::Serialize;

use super::account::{Account, EXCERPT, Stories};
use super::in_parallel;
use super::sources::RecordSources;
use super::tasks::{self, MAX_TEXT, TaskAccount};
use crate::error::{ErrorContext as _, Result};
use crate::store::DIFF;
use crate::store::Home;

/// What a browser opens with ease. Past it, the longest prompts, answers and diffs are cut.
const TEXT_IN_ALL: usize = 32 << 20;

/// What the page's script is given.
#[derive(Serialize)]
struct Data<'a> {
    account: &'a Account,
    diffs: BTreeMap<&'a str, String>,
}

/// Reads the journals into an account, and returns it with its page.
pub fn report(
    home: &Home,
    sources: RecordSources,
    since: Option<SystemTime>,
) -> Result<(Account, String)> {
    let mut account = Account::of(Stories::read(home, sources)?, since)?;
    let room = fair_share(account.tasks.iter().flat_map(text_sizes).collect(), TEXT_IN_ALL);
    account.shorten(room);
    let diff = |task: &TaskAccount| {
        has_diff(task).then(|| tasks::start_of(&task.artifacts.join(DIFF), room))?
    };
    let diffs = account.tasks.iter().zip(in_parallel(&account.tasks, diff));
    let diffs = diffs.filter_map(|(task, diff)| Some((task.task.as_str(), diff?))).collect();
    let page =
        render(&serde_json::to_string(&Data { account: &account, diffs }).doing("write the page")?);
    account.shorten(EXCERPT);
    Ok((account, page))
}

fn has_diff(task: &TaskAccount) -> bool {
    task.verification.as_ref().is_some_and(|found| !found.changed.is_empty())
}

fn text_sizes(task: &TaskAccount) -> [usize; 3] {
    let diff = has_diff(task).then(|| task.artifacts.join(DIFF).metadata().ok()).flatten();
    [
        task.prompt.len(),
        task.answer.as_ref().map_or(0, String::len),
        diff.map_or(0, |file| file.len() as usize),
    ]
}

/// The greatest length to which texts of these sizes can be cut, and fit into `room` together.
fn fair_share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (taken, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - taken);
        if *size > share {
            return share.clamp(EXCERPT, MAX_TEXT);
        }
        room -= size;
    }
    MAX_TEXT
}

fn render(json: &str) -> String {
    format!(
        include_str!("page.html"),
        nonce = uuid::Uuid::new_v4().simple(),
        style = include_str!("page.css"),
        script =
            concat!(include_str!("parts.js"), include_str!("timeline.js"), include_str!("page.js")),
        // Nothing but a `<` can end or upset the element that holds it.
        data = json.replace('<', "\\u003c"),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_longest_texts_are_cut() {
        assert_eq!(fair_share(vec![10, 5000, 20], 10_000), MAX_TEXT);
        assert_eq!(fair_share(vec![9000, 1000, 9000], 10_000), 4500);
    }
}
