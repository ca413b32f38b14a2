//! A map of the codebase: a few pages, each of which says what it was written from, so that it is
//! known when it is stale.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::board::{Board, map_dir, write_new};
use super::readers::Readers;
use crate::error::Result;
use crate::git::slashed;
use crate::model::options::Access;
use crate::plans::draft::{cited_path, object};
use crate::settings::file;
use crate::settings::front_matter::{self, FrontMatter};
use crate::workers::{Context, Request, Update};

/// The name and the subject of each page.
pub const PAGES: [(&str, &str); 7] = [
    ("STACK", "languages, frameworks, dependencies, and how it is built and run"),
    ("INTEGRATIONS", "the outside services, protocols and stores that it talks to"),
    ("ARCHITECTURE", "its parts, what each is for, and how data moves between them"),
    ("STRUCTURE", "what is in which folder, and where new code goes"),
    ("CONVENTIONS", "how its code is named, laid out, and handles errors"),
    ("TESTING", "how it is tested, and the commands that run the tests"),
    ("TECHNICAL_DEBT", "what is fragile, unfinished or in the way"),
];

/// A page's front matter.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Origin {
    commit: Option<String>,
    /// The files and folders that the page was written from. With none, any change makes it stale.
    sources: Vec<String>,
}

/// A worker's answer.
#[derive(Default, Deserialize)]
struct WrittenPage {
    markdown: String,
    sources: Vec<String>,
}

/// Returns the text of the page that a plan names, in any letter case, with or without its folder
/// and `.md`.
pub fn page(dir: &Path, name: &str) -> Option<String> {
    let stem = Path::new(name).file_stem()?.to_string_lossy().to_uppercase();
    let text = file::read(&dir.join(format!("{stem}.md"))).ok()??;
    Some(format!("From the map of the code, {stem}:\n{}", front_matter::body(&text).trim()))
}

/// Writes the pages that are missing or stale, in the user's checkout.
#[derive(Serialize, Deserialize)]
pub struct WriteMap(pub Readers);

/// What became of each page.
#[derive(Default, Serialize, Deserialize)]
pub struct MapUpdate {
    pub path: PathBuf,
    pub written: Vec<String>,
    pub current: Vec<String>,
}

impl Request for WriteMap {
    type Reply = MapUpdate;

    async fn run(mut self, cx: &Context<'_>) -> Result<MapUpdate> {
        super::requests::require_access(cx.caller, Access::Workspace, "writing the map")?;
        let board = Board::of(cx.caller)?;
        let root = board.git.root();
        let head = board.git.commit("HEAD")?.unwrap_or_default().to_string();
        let mut mapped = MapUpdate { path: map_dir(root), ..MapUpdate::default() };
        let (mut stale, mut questions) = (Vec::new(), Vec::new());
        for (page, about) in PAGES {
            let path = mapped.path.join(format!("{page}.md"));
            match reason_to_write(&board, &path, page)? {
                Some(reason) => {
                    questions.push((
                        format!("map-{}", page.to_lowercase()),
                        prompt(page, about, &reason),
                    ));
                    stale.push((page, path));
                }
                None => mapped.current.push(page.into()),
            }
        }
        let schema = object(json!({
            "type": "object", "required": ["markdown", "sources"],
            "properties": {
                "markdown": {"type": "string", "minLength": 1},
                "sources": {"type": "array", "items": {"type": "string"}},
            },
        }));
        self.0.options.cwd = Some(root.into());
        for ((page, path), answer) in
            stale.into_iter().zip(self.0.ask(cx, &schema, &questions).await?)
        {
            match answer.map(|answer| WrittenPage::deserialize(answer).unwrap_or_default()) {
                Ok(WrittenPage { markdown, sources }) => {
                    let sources: Vec<_> = sources
                        .iter()
                        .filter_map(|source| Some(slashed(&cited_path(root, source)?)))
                        .collect();
                    let front =
                        format!("---\ncommit: \"{head}\"\nsources: {}\n---", json!(sources));
                    write_new(&root.join(path), &format!("{front}\n\n{}\n", markdown.trim()))?;
                    mapped.written.push(page.into());
                }
                Err(error) => cx.tell(Update::Failed(error))?,
            }
        }
        let index = root.join(&mapped.path).join("INDEX.md");
        if !index.exists() && !mapped.written.is_empty() {
            let lines: String = PAGES
                .iter()
                .map(|(page, about)| format!("- [{page}]({page}.md): {about}\n"))
                .collect();
            write_new(
                &index,
                &format!(
                    "# A map of the code\n\nModels write these pages, and `multi-harness ticket \
                     map` refreshes them.\n\n{lines}"
                ),
            )?;
        }
        Ok(mapped)
    }
}

fn prompt(page: &str, about: &str, reason: &str) -> String {
    format!(
        "Write one page of a map of this codebase: {page}, on {about}. Its reader is about to \
         change the code, and has not seen it. Keep to what you have read, name paths, and stay \
         under 80 lines. `sources` lists the files and folders whose change would outdate the \
         page.{reason}"
    )
}

/// Returns what the writer of a missing or stale page should know, or `None` if the page is
/// current.
fn reason_to_write(board: &Board, path: &Path, page: &str) -> Result<Option<String>> {
    let Some(text) = file::read(&board.git.root().join(path))? else {
        return Ok(Some(String::new()));
    };
    let front = FrontMatter::of(&text).map_or("", |front| front.yaml);
    let Origin { commit, sources } = serde_saphyr::from_str(front).unwrap_or_default();
    let since = commit.map_or_else(|| board.git.last_change(path), |commit| Ok(Some(commit)))?;
    let update =
        format!("\n\nUpdate the page that is in {}, and keep what still holds.", slashed(path));
    let Some(changes) = since.map(|since| board.git.changes_since(&since)).transpose()?.flatten()
    else {
        return Ok(Some(update));
    };
    let is_source = |changed: &str| {
        sources.iter().any(|source| {
            source == "." || Path::new(changed).starts_with(source.trim_start_matches("./"))
        })
    };
    let counts = |(changed, is_new_or_gone): &(String, bool)| {
        let is_ours = Path::new(changed).starts_with(&board.dir)
            || path.parent().is_some_and(|map| Path::new(changed).starts_with(map));
        !is_ours
            && (sources.is_empty() || is_source(changed) || page == "STRUCTURE" && *is_new_or_gone)
    };
    let changed: Vec<_> = changes.into_iter().filter(counts).map(|(changed, _)| changed).collect();
    Ok((!changed.is_empty()).then(|| {
        format!(
            "{update} These have changed since:\n{}",
            crate::text::head(&changed.join("\n"), 8000)
        )
    }))
}
