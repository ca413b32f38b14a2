//! Reads the keys of `[plans]` from a plan's front matter, and names the keys that only look like
//! ours.

use serde_json::Value;

use super::options::is_ours;
use crate::settings::front_matter::FrontMatter;
use crate::settings::options::{OptionSet, PlanOptions, Terms};
use crate::settings::plans::{Commands, PlanDefaults};

/// Every key that means something in a plan's front matter. The backlog reads the last two.
pub const KEYS: [&str; 10] = [
    "allow",
    "context-needed",
    "harness",
    "review",
    "setup",
    "checks",
    "teardown",
    "parallel_checks",
    "depends_on",
    "priority",
];

/// Words that are no misspelling of a key, each with the key that is likely meant.
const SYNONYMS: [(&str, &str); 7] = [
    ("reviewer", "review"),
    ("allowed", "allow"),
    ("cleanup", "teardown"),
    ("parallel", "parallel_checks"),
    ("depends", "depends_on"),
    ("dependencies", "depends_on"),
    ("blockedby", "depends_on"),
];

/// Reads the defaults from front matter with its fences. The error completes "the plan ...".
pub fn read(written: &str, notes: &mut Vec<String>) -> Result<PlanDefaults, String> {
    // A copy from a terminal or a web page has these, unseen.
    let plain = anstream::adapter::strip_str(written).to_string().replace('\u{a0}', " ");
    let Some(front) = &FrontMatter::of(&plain) else { return Ok(PlanDefaults::default()) };
    notes.extend(lookalikes(front));
    let text = |key| typed(front, key, "one line of text, or one in quotes", scalar);
    let list = |value: &Value| match value {
        Value::Array(items) => {
            items.iter().map(|item| scalar(item).filter(|text| !text.is_empty())).collect()
        }
        one => scalar(one).map(|text| Vec::from_iter(Some(text).filter(|text| !text.is_empty()))),
    };
    let commands = Commands {
        setup: text("setup")?,
        checks: typed(front, "checks", "a list of commands, such as [\"npm test\"]", list)?,
        teardown: text("teardown")?,
        parallel_checks: typed(front, "parallel_checks", "true or false", Value::as_bool)?,
    };
    Ok(PlanDefaults { harness: text("harness")?, review: text("review")?, commands })
}

/// Reads one key. A value that is not YAML is refused, since a guess at it would be run.
fn typed<T>(
    front: &FrontMatter,
    key: &str,
    wanted: &str,
    convert: impl Fn(&Value) -> Option<T>,
) -> Result<Option<T>, String> {
    let mut entries = front.entries.iter().filter(|entry| entry.key.eq_ignore_ascii_case(key));
    let Some(entry) = entries.next() else { return Ok(None) };
    if entries.next().is_some() {
        return Err(format!("has `{key}` twice in its front matter"));
    }
    let parsed = serde_saphyr::from_str::<Value>(&(entry.lines.join("\n") + "\n")).ok();
    match parsed.as_ref().and_then(|keys| keys.get(entry.key)) {
        Some(Value::Null) => Ok(None),
        value => value
            .and_then(convert)
            .map(Some)
            .ok_or_else(|| format!("has `{key}` in its front matter, which must be {wanted}")),
    }
}

/// Returns a value as text, even if YAML took it for a boolean, as it does the command `true`.
fn scalar(value: &Value) -> Option<String> {
    value.as_str().map(|text| text.trim().into()).or(value.as_bool().map(|truth| truth.to_string()))
}

/// Returns a note for each key that its author may expect to have an effect, and that has none.
fn lookalikes(front: &FrontMatter) -> Vec<String> {
    let bare = |key: &str| key.to_lowercase().replace(['-', '_'], "");
    let note = |key: &str| {
        let typed = bare(key);
        let is_near = |ours: &&str| {
            let slips = if ours.len() > 8 { 2 } else { 1 };
            typed.starts_with(&ours[..1]) && strsim::osa_distance(&typed, &bare(ours)) <= slips
        };
        let synonym = SYNONYMS.iter().find(|(word, _)| *word == typed).map(|(_, ours)| *ours);
        let options = Terms::DECLARED.iter().chain(PlanOptions::DECLARED);
        let mut flags = options.filter_map(|option| Some(option.flag()?.0)).chain(["model"]);
        let remedy = match KEYS.into_iter().find(is_near).or(synonym) {
            Some(ours) => format!("did you mean `{ours}`?"),
            None => format!(
                "use the flag `--{}`",
                flags
                    .find(|flag| bare(flag) == typed.trim_end_matches('s') || bare(flag) == typed)?
            ),
        };
        Some(format!("the key `{key}` in its front matter has no effect; {remedy}"))
    };
    front
        .entries
        .iter()
        .filter(|entry| !is_ours(entry))
        .filter_map(|entry| note(entry.key))
        .collect()
}

#[cfg(test)]
mod tests {
    use crate::plans::document::Plan;

    fn parse(front_matter: &str) -> Result<Plan, String> {
        Plan::parse(&format!("---\n{front_matter}\n---\n- [ ] Go"), &[])
    }

    #[test]
    fn our_keys_are_read_as_people_write_them_and_reach_no_worker() {
        let keys = "Harness: pi\nreview: codex:mini\nsetup: |\n  a\n  b\nchecks:\n- make test # \
                    all\n- true\nteardown: \"x: y\"\nparallel_checks: true\ndepends_on: \
                    [a.md]\npriority: HIGH\noverview: it: works";
        let plan = parse(keys).unwrap();
        assert_eq!(plan.defaults.commands.list(), ["a\nb", "make test", "true", "x: y"]);
        assert_eq!(
            (plan.defaults.harness.unwrap(), plan.defaults.review.unwrap()),
            ("pi".into(), "codex:mini".into())
        );
        assert_eq!(plan.defaults.commands.parallel_checks, Some(true));
        assert_eq!((&*plan.remainder, plan.notes.len()), ("overview: it: works", 0));
        assert_eq!(
            parse("a: b\n\x1b[32msetup:\u{a0}npm\u{a0}ci\x1b[0m").unwrap().defaults.commands.list(),
            ["npm ci"]
        );
        assert_eq!(
            parse("checks: make a, b\nsetup:").unwrap().defaults.commands.list(),
            ["make a, b"]
        );
    }

    #[test]
    fn a_value_that_would_have_to_be_guessed_is_refused() {
        for keys in [
            "checks: [a, b",
            "checks:\n- echo a: b",
            "setup: [a]",
            "parallel_checks: often",
            "setup: a\nsetup: b",
        ] {
            let key = keys.split(':').next().unwrap();
            assert!(parse(keys).unwrap_err().starts_with(&format!("has `{key}`")), "{keys}");
        }
    }

    #[test]
    fn a_key_that_looks_like_ours_gets_a_note() {
        let remedy = |key: &str| {
            parse(&format!("{key}: x"))
                .unwrap()
                .notes
                .pop()
                .map(|note| note.rsplit('`').nth(1).unwrap().to_owned())
        };
        let near = [
            "check",
            "set-up",
            "dependsOn",
            "harnes",
            "reviewer",
            "parallel-checks",
            "fix_rounds",
            "forbid_commands",
        ];
        let meant = [
            "checks",
            "setup",
            "depends_on",
            "harness",
            "review",
            "parallel_checks",
            "--fix-rounds",
            "--forbid-command",
        ];
        assert_eq!(near.map(remedy), meant.map(|key| Some(key.into())));
        assert_eq!(
            ["status", "title", "preview", "revision", "description", "steps"].map(remedy),
            [const { None }; 6]
        );
    }
}
