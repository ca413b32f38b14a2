//! Reads ralph's `prd.json`. Its steps are stories, in the order of their `priority`, and one is
//! done when it `passes`.

use jsonc_parser::ast::{Array, Value};
use jsonc_parser::common::Ranged;

use super::json;
use crate::plans::document::progress::StepMark;
use crate::plans::document::reading::{Format, Reading};

/// Reads the JSON as ralph's `prd.json`, if it is one.
pub fn read(root: &Value) -> Option<Reading> {
    let has_stories =
        |list: &&Array| json::objects(list).any(|story| story.get_boolean("passes").is_some());
    let lists: Vec<_> = match root {
        Value::Object(root) => root
            .properties
            .iter()
            .filter_map(|field| field.value.as_array())
            .filter(has_stories)
            .collect(),
        _ => root.as_array().into_iter().filter(has_stories).collect(),
    };
    let mut stories: Vec<_> = lists.iter().flat_map(|list| &list.elements).collect();
    let priority = |story: &Value| {
        json::scalar(&story.as_object()?.get("priority")?.value)?.parse::<f64>().ok()
    };
    if stories.iter().all(|story| priority(story).is_some()) {
        stories.sort_by(|one, other| {
            priority(one).unwrap_or_default().total_cmp(&priority(other).unwrap_or_default())
        });
    }
    let part = |story: &&Value| {
        let mut part = json::part(story);
        if let Some(passes) = story.as_object().and_then(|story| story.get_boolean("passes")) {
            let progress = if passes.value { StepMark::Done } else { StepMark::Open };
            part.take_status(progress, passes.range.start..passes.range.end, "true");
        }
        part
    };
    let mut taken: Vec<_> = stories.iter().map(|story| story.start()).collect();
    taken.sort_unstable();
    (!stories.is_empty())
        .then(|| json::reading(Format::Ralph, root, &taken, stories.iter().map(part).collect()))
}
