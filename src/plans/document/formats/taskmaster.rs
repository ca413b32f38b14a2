//! Reads Taskmaster's `tasks.json`. Its steps are the tasks of one tag, each after its
//! `dependencies`.

use std::collections::{BTreeSet, HashMap};

use jsonc_parser::ast::{Array, Object, Value};
use jsonc_parser::common::Ranged;

use super::json;
use crate::plans::document::notes::naming;
use crate::plans::document::progress::StepMark;
use crate::plans::document::reading::{Format, Reading, StepSection, TextEdit};

/// More tags than this are not read, since each reading costs as much as the file.
const MAX_TAGS: usize = 50;

/// A tag's name, its offset and its tasks.
type Tag<'a, 'b> = (&'a str, usize, &'a Array<'b>);

/// Returns a reading for each tag that has tasks, those with open ones first.
pub fn readings(root: &Value) -> Vec<Reading> {
    let Some(object) = root.as_object() else { return Vec::new() };
    let tags = tags(object);
    let is_open = |tasks: &Array| json::objects(tasks).any(|task| status(task) == StepMark::Open);
    let (open, finished): (Vec<&Tag>, Vec<&Tag>) =
        tags.iter().partition(|(.., tasks)| is_open(tasks));
    let doubt = naming(open.iter().map(|(name, ..)| *name)).filter(|_| open.len() > 1);
    let read = |(name, _, tasks): &&Tag| {
        let others = tags.iter().filter(|(other, ..)| other != name);
        let mut except: Vec<_> =
            others.clone().map(|(_, start, _)| *start).chain([tasks.start()]).collect();
        except.sort_unstable();
        let done = word_for_done(tasks);
        let mut parts: Vec<_> =
            in_order(&tasks.elements).into_iter().map(|task| part(task, done)).collect();
        // A tag is often a copy of another, and a run must know its own.
        parts.iter_mut().for_each(|part| part.body += name);
        let left_out = naming(others.map(|(name, ..)| *name));
        Reading {
            notes: Vec::from_iter(left_out.map(|others| {
                format!("the steps are those of the tag {name:?}, and not of {others}")
            })),
            doubt: doubt.as_ref().map(|tags| format!("has open tasks under several tags, {tags}")),
            ..json::reading(Format::Taskmaster, root, &except, parts)
        }
    };
    open.iter().chain(&finished).take(MAX_TAGS).map(read).collect()
}

/// Returns the tags that have tasks. An early file has no tags, and its `tasks` stand for one.
fn tags<'a, 'b>(root: &'a Object<'b>) -> Vec<Tag<'a, 'b>> {
    let tasks = |tag: &'a Value<'b>| {
        let list = tag.as_array().or_else(|| tag.as_object()?.get_array("tasks"));
        list.filter(|tasks| json::objects(tasks).any(|task| task.get("status").is_some()))
    };
    root.properties
        .iter()
        .filter_map(|tag| Some((tag.name.as_str(), tag.value.start(), tasks(&tag.value)?)))
        .collect()
}

fn status(task: &Object) -> StepMark {
    task.get_string("status").map_or(StepMark::Open, |status| StepMark::of_status(&status.value))
}

/// Returns Taskmaster's own word, unless the file has the habit of another.
fn word_for_done(tasks: &Array) -> &'static str {
    let says = |word: &str| {
        json::objects(tasks)
            .any(|task| task.get_string("status").is_some_and(|status| status.value == word))
    };
    if says("completed") && !says("done") { "\"completed\"" } else { "\"done\"" }
}

fn part(task: &Value, done: &str) -> StepSection {
    let mut part = json::part(task);
    let place = |task: &Object| {
        task.get_string("status").map(|status| status.range.start..status.range.end)
    };
    let Some((task, range)) = task.as_object().and_then(|task| Some((task, place(task)?))) else {
        return part;
    };
    part.take_status(status(task), range, done);
    let open = task
        .get_array("subtasks")
        .into_iter()
        .flat_map(json::objects)
        .filter(|subtask| status(subtask) == StepMark::Open);
    part.ticks.extend(open.filter_map(place).map(|range| TextEdit { range, text: done.into() }));
    part
}

/// Keeps the file's order, except that a task waits for those that it depends on. Tasks in a cycle
/// come last.
fn in_order<'a, 'b>(tasks: &'a [Value<'b>]) -> Vec<&'a Value<'b>> {
    let field = |task: &'a Value<'b>, key| task.as_object()?.get(key).map(|field| &field.value);
    let by_id: HashMap<_, _> = tasks
        .iter()
        .enumerate()
        .filter_map(|(at, task)| Some((json::scalar(field(task, "id")?)?, at)))
        .collect();
    let (mut waits_for, mut dependents) = (vec![0; tasks.len()], vec![Vec::new(); tasks.len()]);
    for (at, task) in tasks.iter().enumerate() {
        let ids = field(task, "dependencies")
            .and_then(Value::as_array)
            .into_iter()
            .flat_map(|list| &list.elements);
        for needed in
            ids.filter_map(|id| by_id.get(json::scalar(id)?)).filter(|needed| **needed != at)
        {
            waits_for[at] += 1;
            dependents[*needed].push(at);
        }
    }
    let mut ready: BTreeSet<_> = (0..tasks.len()).filter(|at| waits_for[*at] == 0).collect();
    let mut order = Vec::new();
    while let Some(next) = ready.pop_first() {
        order.push(next);
        for &dependent in &dependents[next] {
            waits_for[dependent] -= 1;
            ready.extend((waits_for[dependent] == 0).then_some(dependent));
        }
    }
    order
        .into_iter()
        .chain((0..tasks.len()).filter(|at| waits_for[*at] > 0))
        .map(|at| &tasks[at])
        .collect()
}
