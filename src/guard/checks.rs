//! Detects a contract's check that cannot fail, and so proves nothing.

use brush_parser::ast::{AndOr, Command, Pipeline, SeparatorOperator};

use super::shell::parse;

const ALWAYS_SUCCEED: [&str; 4] = ["true", ":", "echo", "printf"];
/// The programs that hide, at the end of a pipe, the exit status of what feeds them.
const PASS_ON: [&str; 5] = ["tee", "cat", "head", "tail", "sort"];

/// Returns whether `check` exits with 0 whatever its commands find. In doubt it returns `false`.
pub fn cannot_fail(check: &str) -> bool {
    let can_leave_early = check
        .replace("exit 0", "")
        .split(|c: char| !c.is_alphanumeric())
        .any(|word| matches!(word, "exit" | "exec" | "set" | "trap" | "source"));
    let Some(program) = parse(check).filter(|_| !can_leave_early) else { return false };
    let Some(last) = program.complete_commands.last().and_then(|list| list.0.last()) else {
        return true;
    };
    let so_far = |before: bool, next: &AndOr| match next {
        AndOr::And(pipeline) => before && succeeds(pipeline),
        AndOr::Or(pipeline) => before || succeeds(pipeline),
    };
    matches!(last.1, SeparatorOperator::Async)
        || last.0.additional.iter().fold(succeeds(&last.0.first), so_far)
}

fn succeeds(pipeline: &Pipeline) -> bool {
    let Some(Command::Simple(last)) = pipeline.seq.last().filter(|_| !pipeline.bang) else {
        return false;
    };
    let name = last.word_or_name.as_ref().map_or("", |word| word.value.as_str());
    name == "exit"
        || ALWAYS_SUCCEED.contains(&name)
        || pipeline.seq.len() > 1 && PASS_ON.contains(&name)
}
