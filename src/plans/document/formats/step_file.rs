//! Reads a step that has a file of its own, whose front matter has its `status`.

use crate::plans::document::label::without_task_label;
use crate::plans::document::markdown::Markdown;
use crate::plans::document::progress::StepMark;
use crate::plans::document::reading::StepSection;
use crate::settings::front_matter::FrontMatter;

/// Reads the step in the file of this name.
pub fn step_file(name: &str, markdown: &Markdown, front: Option<&FrontMatter>) -> StepSection {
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
    StepSection {
        progress: field("status").map_or(StepMark::Open, |status| StepMark::of_status(&status)),
        is_tickable: true,
        ..StepSection::of_markdown(markdown, markdown.outline.body.clone(), title)
    }
}
