//! A plan's files: reading them, and ticking their steps.

use std::path::{Path, PathBuf};

use super::document::{self, Plan, Step};
use crate::error::{Context, Kind, Result};
use crate::settings::file;
use crate::store::files;

/// A plan, and the text that it was read from.
pub struct Source {
    pub plan: Plan,
    /// All its files, one after the other.
    pub text: String,
}

pub fn read(path: &Path) -> Result<Source> {
    let text = file::read_required(path)?;
    let mut step_files = Vec::new();
    if files::file_name(path).eq_ignore_ascii_case("PLAN.md") && path.with_file_name("steps").is_dir() {
        for step in files::list(&path.with_file_name("steps"))?.iter().take(document::MAX_STEPS + 1) {
            let name = files::file_name(step);
            if name.starts_with(|c: char| c.is_ascii_digit()) && name.ends_with(".md") {
                step_files.push((format!("steps/{name}"), file::read_required(step)?));
            }
        }
    }
    let plan = Plan::parse(&text, &step_files).map_err(|why| {
        let remedy = "a plan is Markdown with 1 to 1,000 steps, such as `- [ ] Add the table`";
        Kind::Config.error(format!("the plan {} {why}", path.display()), remedy)
    })?;
    let texts = step_files.iter().map(|(name, text)| format!("\n<!-- {name} -->\n{text}"));
    Ok(Source { plan, text: [text].into_iter().chain(texts).collect() })
}

/// Ticks these steps of the plan at `path`, and returns the files that hold them.
pub fn tick(path: &Path, done: &[&Step]) -> Result<Vec<PathBuf>> {
    let mut holders = Vec::new();
    let mut rewrite = |path: PathBuf, change: &dyn Fn(&str) -> String| {
        let Some(text) = file::read_exactly(&path)? else { return Ok(()) };
        let changed = change(&text);
        holders.push(path.clone());
        if changed == text { Ok(()) } else { std::fs::write(&path, changed).at("write", &path) }
    };
    for name in done.iter().filter_map(|step| step.file.as_ref()) {
        rewrite(path.with_file_name(name), &|text| document::with_front_matter(text, "status", "done"))?;
    }
    let ids: Vec<_> = done.iter().filter(|step| step.file.is_none()).map(|step| &step.id).collect();
    if !ids.is_empty() {
        rewrite(path.into(), &|text| document::tick(text, &ids))?;
    }
    Ok(holders)
}
