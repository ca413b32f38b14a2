//! Reads a step that has a file of its own, whose front matter has its `status`.

use crate::plans::document::label::without_task_label;
use crate::plans::document::markdown::Markdown;
use crate::plans::document::progress::Progress;
use crate::plans::document::reading::Part;
use crate::settings::front_matter::FrontMatter;

/// Reads the step in the file of this name.
pub fn step_file(name: &str, markdown: &Markdown, front: Option<&FrontMatter>) -> Part {
    let field = |key| front?.text(key);
    let heading = markdown
        .outline
        .headings
        .first()
        .filter(|heading| heading.level == 1)
        .map(|heading| &heading.text);
    let slug = name.rsplit('/').next().unwrap_or(name).trim_end_matches(".md");
    let slug = slug.trim_start_matches(|c: char| c.is_ascii_digit() || c == '-').replace('-', " ");
    let title = without_task_label(&field("title").or(heading.cloned()).unwrap_or(slug));
    Part {
        progress: field("status").map_or(Progress::Open, |status| Progress::of_status(&status)),
        is_tickable: true,
        ..Part::of_markdown(markdown, markdown.outline.body.clone(), title)
    }
}
