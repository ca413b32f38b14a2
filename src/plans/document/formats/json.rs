//! What the formats that are JSON share: parsing with each value's place, and showing values to a
//! model.

use jsonc_parser::ast::{Array, Object, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

use super::{ralph, taskmaster};
use crate::plans::document::reading::{Format, Reading, StepSection};
use crate::plans::document::repair::unfenced;
use crate::plans::document::shared::SharedText;

/// The keys that a tool changes as the work goes on. A step is known again without them.
const PROGRESS_KEYS: [&str; 3] = ["passes", "status", "updatedAt"];

/// Returns the ways to read it, the likeliest first, if the text is JSON.
pub fn readings(text: &str) -> Option<Result<Vec<Reading>, String>> {
    // Spaces stand for a byte order mark, so that every offset still holds.
    let body = text.trim_start_matches('\u{feff}');
    let text = " ".repeat(text.len() - body.len()) + &unfenced(body, &["json", "jsonc", ""]);
    let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
    let mut signs = code.flat_map(str::chars).filter(|c| !c.is_whitespace());
    matches!((signs.next()?, signs.next()?), ('{', '"' | '}' | '/') | ('[', '{')).then_some(())?;
    Some(match parse_to_ast(&text, &CollectOptions::default(), &ParseOptions::default()) {
        Ok(parsed) => Ok(parsed.value.map_or_else(Vec::new, |root| match ralph::read(&root) {
            Some(reading) => vec![reading],
            None => taskmaster::readings(&root),
        })),
        Err(error) => Err(format!("is JSON that cannot be read: {error}")),
    })
}

/// Makes a reading whose introduction is all of `root` but the values that start at the offsets in
/// `except`.
pub fn reading(format: Format, root: &Value, except: &[usize], parts: Vec<StepSection>) -> Reading {
    let mut introduction = String::new();
    write(&mut introduction, root, 0, &|_, value| except.binary_search(&value.start()).is_err());
    let shared = SharedText { introduction: introduction.trim().into(), ..SharedText::default() };
    Reading { format, parts, shared, ..Reading::default() }
}

/// Makes an open step of an element of a list.
pub fn part(task: &Value) -> StepSection {
    let field = |key: &&str| {
        Some(task.as_object()?.get_string(key)?.value.trim()).filter(|text| !text.is_empty())
    };
    let title = ["title", "name", "description", "id"]
        .iter()
        .find_map(field)
        .or(task.as_string_lit().map(|text| &*text.value));
    let [text, body] = [&[][..], &PROGRESS_KEYS].map(|hidden| {
        let mut text = String::new();
        write(&mut text, task, 0, &|key, _| !hidden.contains(&key));
        text.trim().to_owned()
    });
    StepSection { body, ..StepSection::of_data(title.unwrap_or("Task").into(), text) }
}

/// Returns the elements of a list that are objects.
pub fn objects<'a, 'b>(list: &'a Array<'b>) -> impl Iterator<Item = &'a Object<'b>> {
    list.elements.iter().filter_map(Value::as_object)
}

/// Returns a text or a number as text.
pub fn scalar<'a>(value: &'a Value) -> Option<&'a str> {
    match value {
        Value::StringLit(text) => Some(&text.value),
        Value::NumberLit(number) => Some(number.value),
        Value::BooleanLit(flag) => Some(if flag.value { "true" } else { "false" }),
        Value::Object(_) | Value::Array(_) | Value::NullKeyword(_) => None,
    }
}

/// Writes a value as indented lines, which a model reads more easily than escaped strings.
fn write(out: &mut String, value: &Value, depth: usize, shows: &dyn Fn(&str, &Value) -> bool) {
    let children: Vec<(&str, &Value)> = match value {
        Value::Object(object) => {
            object.properties.iter().map(|field| (field.name.as_str(), &field.value)).collect()
        }
        Value::Array(list) => list.elements.iter().map(|element| ("", element)).collect(),
        _ => {
            return out.extend(
                scalar(value)
                    .filter(|text| !text.is_empty())
                    .into_iter()
                    .flat_map(|text| [" ", text]),
            );
        }
    };
    for (key, child) in children.into_iter().filter(|(key, child)| shows(key, child)) {
        let before = out.len();
        out.extend(["\n", &"  ".repeat(depth.min(8)), key, if key.is_empty() { "-" } else { ":" }]);
        let labelled = out.len();
        write(out, child, depth + 1, shows);
        if out.len() == labelled {
            out.truncate(before);
        }
    }
}
