//! Tells which format a file is in, and reads it into a `Reading`.
//!
//! Other tools' formats have a module each: [`bmad`], [`cursor`], [`exec_plan`] and [`gsd`] in
//! Markdown, and [`ralph`] and [`taskmaster`] in [`json`]. For any other Markdown, [`plain`] weighs
//! [`headings`] against [`checkboxes`], and [`prose`] reads what has neither. [`caveats`] warns
//! where a reading may be wrong.

mod bmad;
mod caveats;
mod checkboxes;
mod cursor;
mod exec_plan;
mod first_rule;
mod gsd;
mod headings;
mod json;
mod numbered_list;
mod numbering;
mod plain;
mod prose;
mod ralph;
mod step_file;
mod table;
mod taskmaster;

pub use self::cursor::TODOS;
pub use self::step_file::step_file;
use super::MAX_STEPS;
use super::markdown::Markdown;
use super::reading::Reading;

/// The error for a plan with too many steps. It completes "the plan ...".
pub const TOO_MANY: &str = "has over 1,000 steps";

/// Reads the file in the format that it most likely has. The error completes "the plan ...".
pub fn likeliest(markdown: &Markdown) -> Result<Reading, String> {
    let outline = &markdown.outline;
    let reading = if let Some(readings) = json::readings(markdown.text) {
        readings?
            .into_iter()
            .next()
            .ok_or("is JSON, but neither ralph's prd.json nor Taskmaster's tasks.json")?
    } else if outline.is_too_deep {
        return Err("has lists that are nested too deeply".into());
    } else if let Some(reading) = cursor::read(markdown)? {
        reading
    } else if let Some(reading) =
        gsd::read(markdown).or_else(|| exec_plan::read(markdown)).or_else(|| bmad::read(markdown))
    {
        reading
    } else if outline.lines.is_empty()
        && outline.code_blocks.is_empty()
        && outline.headings.len() < 2
    {
        return Err("is empty".into());
    } else {
        plain::likeliest(markdown, &outline.body)
    };
    if reading.parts.len() > MAX_STEPS { Err(TOO_MANY.into()) } else { Ok(reading) }
}

/// Returns every way to read the file, the likeliest first.
pub fn all(markdown: &Markdown) -> impl Iterator<Item = Reading> {
    let of_json = json::readings(markdown.text).and_then(Result::ok).unwrap_or_default();
    let readings = likeliest(markdown).into_iter().chain(of_json).chain(plain::all(markdown));
    readings
        .chain(std::iter::once_with(|| first_rule::read(markdown.text)))
        .filter(|reading| reading.parts.len() <= MAX_STEPS)
}
