//! Reads a Cursor plan. Its steps are the `todos` of its front matter, and its Markdown describes
//! them all.
//!
//! Earlier versions of Cursor wrote them as boxes under a last heading, "To-dos".

use serde::Deserialize;
use serde_saphyr::Spanned;

use super::checkboxes;
use crate::plans::document::markdown::Markdown;
use crate::plans::document::progress::StepMark;
use crate::plans::document::reading::{Format, Reading, StepSection};
use crate::settings::front_matter::FrontMatter;

/// The key that holds the steps.
pub const TODOS: &str = "todos";

#[derive(Deserialize)]
struct Todos {
    todos: Vec<Todo>,
}

#[derive(Deserialize)]
struct Todo {
    content: String,
    status: Option<Spanned<String>>,
}

/// Reads the file as a Cursor plan, if it has any todos.
pub fn read(markdown: &Markdown) -> Result<Option<Reading>, String> {
    Ok(in_front_matter(markdown)?.or_else(|| in_last_section(markdown)))
}

fn in_last_section(markdown: &Markdown) -> Option<Reading> {
    let list =
        markdown.outline.headings.last().filter(|last| last.level == 3 && last.text == "To-dos")?;
    let first = markdown.work_boxes(&markdown.outline.body).next()?;
    (first.start > list.start).then(|| Reading {
        format: Format::Cursor,
        notes: Vec::new(),
        ..checkboxes::read(markdown, &list.section())
    })
}

fn in_front_matter(markdown: &Markdown) -> Result<Option<Reading>, String> {
    let Some(front) = FrontMatter::of(markdown.text) else { return Ok(None) };
    let Some(entry) =
        front.entry(TODOS).filter(|entry| front.yaml[entry.range.clone()].contains("content"))
    else {
        return Ok(None);
    };
    let yaml = &front.yaml[entry.range.clone()];
    let Todos { todos } = serde_saphyr::from_str(yaml)
        .map_err(|error| format!("has `todos` that cannot be read: {}", error.without_snippet()))?;
    let part = |Todo { content, status }| {
        let mut part = StepSection::of_data(content.trim().into(), content.trim().into());
        let Some(status) = status else { return part };
        part.progress = StepMark::of_status(&status.value);
        // The span may start at a quote. That of an alias holds no status to replace.
        let span = status
            .referenced
            .span()
            .byte_offset()
            .and_then(|start| yaml.get(usize::try_from(start).ok()?..));
        if let Some(rest) = span
            .map(|rest| rest.trim_start_matches(['"', '\'']))
            .filter(|rest| rest.starts_with(&status.value))
        {
            let start = front.offset + entry.range.end - rest.len();
            part.take_status(part.progress, start..start + status.value.len(), "completed");
        }
        part
    };
    let parts: Vec<_> =
        todos.into_iter().filter(|todo| !todo.content.trim().is_empty()).map(part).collect();
    Ok((!parts.is_empty())
        .then(|| Reading { parts, ..Reading::without_parts(markdown, Format::Cursor) }))
}
