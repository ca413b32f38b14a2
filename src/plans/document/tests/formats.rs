//! The formats of other tools.

use super::{is_same, plan, steps};
use crate::plans::document::{Format, Plan, tick};

/// Holds a format to its steps, and to the one change that finishing the last open one makes,
/// however the file was saved.
fn assert_read(text: &str, format: Format, titles: &[&str], changes: &[(&str, &str)]) -> Plan {
    for saved in [text.to_owned(), format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let read = plan(&saved);
        assert_eq!((read.format, &read.doubt), (format, &None));
        assert_eq!(steps(&saved), titles);
        assert_eq!(read, plan(text));
        let ticked = tick(&saved, &[&read.steps.iter().rfind(|step| !step.is_ticked).unwrap().id]);
        assert_eq!(ticked, changes.iter().fold(saved, |text, (old, new)| text.replace(old, new)));
        assert!(is_same(&plan(&ticked), &read));
    }
    plan(text)
}

#[test]
fn cursor() {
    let text = "---\nname: Süche\noverview: Find: fast\ntodos:\n  - id: a\n    content: Índex\n    \
         status: completed\n\x20 - id: b\n    content: \"Query: all\"\n    status: 'in_progress' \
         # soon\n\x20 - {id: c, content: Cache, status: cancelled}\nisProject: false\n---\n# \
         Search\n## 1. Design\nBODY\n";
    let plan = assert_read(
        text,
        Format::Cursor,
        &["+Índex", "Query: all", "~Cache"],
        &[("in_progress", "completed")],
    );
    let given = plan.shared_text(Some(1));
    assert!(
        given.contains("BODY") && given.contains("Find: fast") && !given.contains("Cache"),
        "{given}"
    );
    let early = "# P\n## 1. Design\nBODY\n## 2. Data\n### To-dos\n- [x] A\n- [ ] B\n";
    assert!(
        assert_read(early, Format::Cursor, &["+A", "B"], &[("[ ]", "[x]")])
            .introduction
            .contains("BODY")
    );
    assert_eq!(steps("---\ntodos: []\n---\n- [ ] A\n"), ["A"]);
    assert!(
        Plan::parse("---\ntodos:\n  - content: a: b\n---\nText", &[])
            .unwrap_err()
            .contains("`todos`")
    );
}

#[test]
fn gsd() {
    let text = "---\nphase: 2\nmust_haves: \
                [TRUE]\n---\n<objective>GOAL</objective>\n<tasks>\n\n<task type=\"auto\" \
                status=\"done\">\n  <name>Task 1: Index</name>\n</task>\n\n<task type=\"auto\">\n  \
                <name>Task 2: Query</name>\n  <action>\nIf a < b & c:\n\n## Step 1\n- [ ] \
                x\n</action>\n</task>\n<task type=\"checkpoint:human-verify\">\n  <what-built>The \
                page</what-built>\n</task>\n</tasks>\n\n<success_criteria>\n\n- [ ] \
                FAST\n\n</success_criteria>\n";
    let plan = assert_read(text, Format::Gsd, &["+Index", "Query", "The page"], &[]);
    assert!(["GOAL", "TRUE", "FAST"].iter().all(|word| plan.shared_text(Some(1)).contains(word)));
    assert_eq!(plan.criteria, "- [ ] FAST");
    assert!(plan.notes[0].contains("checkpoint \"The page\""));
    assert_eq!(steps("## Task 1: A\n```xml\n<task>\n<name>No</name>\n</task>\n```\n"), ["A"]);
}

#[test]
fn bmad() {
    let text = "# Story 1.2\n## Status\nDraft\n## Acceptance Criteria\n1. FAST\n## Tasks / \
                Subtasks\n- [x] Task 1: Index (AC: 1)\n- [ ] Task 2: Query\n  - [ ] Parse\n## Dev \
                Notes\nRULE\n## QA Results\n### 1. Finding\n- [ ] Idea\n";
    let changes = [("[ ] Task", "[x] Task"), ("[ ] Parse", "[x] Parse")];
    let plan = assert_read(text, Format::Bmad, &["+Index (AC: 1)", "Query"], &changes);
    assert!(plan.shared_text(Some(1)).contains("RULE") && plan.criteria.contains("FAST"));
    assert_eq!(steps(&text.replace("Draft", "Done")), ["+Index (AC: 1)", "+Query"]);
}

#[test]
fn bmad_without_boxes() {
    for tasks in ["- Index\n  - Parse\n- Query\n", "1. Index\n2. Query\n"] {
        let text = format!(
            "# Story\n## Status\nDraft\n## Tasks / Subtasks\n{tasks}## Risk check\n- [ ] No\n"
        );
        assert_read(&text, Format::Bmad, &["Index", "Query"], &[]);
        assert_eq!(steps(&text.replace("Draft", "Done")), ["+Index", "+Query"]);
    }
}

#[test]
fn table() {
    let text = "# P\n## Steps\n| # | What | Status |\n|---|---|---|\n| S1 | Index | ✅ |\n| S2 | \
                **Query** `a\\|b` | open |\n| S3 | Rank | Cancelled |\n\nRULE\n";
    let plan =
        assert_read(text, Format::Table, &["+Index", "Query `a|b`", "~Rank"], &[("open", "done")]);
    assert!(
        plan.shared_text(Some(1)).contains("| What |")
            && plan.shared_text(Some(1)).contains("RULE")
    );
    let short = "## Tasks\n| Task | Status |\n|-|-|\n| A |\n| B\n";
    assert_read(short, Format::Table, &["A", "B"], &[]);
    assert_eq!(
        steps("# P\n## Changes\n| File | Edit |\n|-|-|\n| a.rs | One |\n| b.rs | Two |\n"),
        ["P"]
    );
}

#[test]
fn exec_plan() {
    let text = "# Phase 3: Search\n## Progress\n- [x] (2026-01-31 13:00Z) Read the code.\n- [ ] \
                Milestone 1 done\n## Decision Log\nWHY\n## Plan of Work\n### Milestone 1: \
                Index\nHOW\n## Validation and Acceptance\n- [ ] FAST\n";
    let plan = assert_read(
        text,
        Format::ExecPlan,
        &["+Read the code.", "Index"],
        &[("[ ] Mile", "[x] Mile")],
    );
    assert!(plan.steps[1].text.contains("HOW") && plan.shared_text(Some(1)).contains("WHY"));
}

#[test]
fn ralph() {
    let text = "{\"description\": \"GOAL\",\n \"userStories\": [\n{\"title\": \"Query\", \
                \"priority\": 10, \"acceptanceCriteria\": [\"FAST\"], \"passes\":  \
                false},\n{\"title\": \"Índex\", \"priority\": 2, \"passes\": true, \"notes\": \
                \"\"}\n]}";
    let plan = assert_read(text, Format::Ralph, &["+Índex", "Query"], &[("false", "true")]);
    assert_eq!(plan.introduction, "description: GOAL");
    assert_eq!(
        plan.steps[1].text,
        "title: Query\npriority: 10\nacceptanceCriteria:\n  - FAST\npasses: false"
    );
    assert_eq!(steps("[{\"description\": \"A\", \"passes\": false}]"), ["A"]);
}

const TAGGED: &str = r#"{"old": {"tasks": [{"id": 1, "title": "Gone", "status": "done"}]},
"master": {"tasks": [
  {"id": 1, "title": "Query", "status": "in-progress", "dependencies": [2],
   "subtasks": [{"title": "Parse", "status": "review"}, {"title": "Rank", "status": "cancelled"}]},
  {"id": "2", "title": "Index", "status": "pending"},
  {"id": 3, "title": "Cache", "status": "deferred"}]}}"#;

#[test]
fn taskmaster() {
    let plan = assert_read(
        TAGGED,
        Format::Taskmaster,
        &["Index", "Query", "~Cache"],
        &[("in-progress", "done"), ("review", "done")],
    );
    assert_eq!(plan.notes, ["the steps are those of the tag \"master\", and not of \"old\""]);
    let cycle = r#"{"tasks": [{"id": 1, "title": "A", "status": "pending", "dependencies": [2]}, {"id": 2, "title": "B", "status": "done", "dependencies": [1]}]}"#;
    assert_eq!(steps(cycle), ["A", "+B"]);
    assert_eq!(steps(r#"{"master": [{"title": "A", "status": "pending"}]}"#), ["A"]);
}

#[test]
fn a_run_stays_with_its_tag_and_none_begins_on_two() {
    let begun = plan(TAGGED);
    let reopened = TAGGED.replace("\"done\"", "\"pending\"");
    assert!(plan(&reopened).doubt.unwrap().contains("several tags"));
    let finished = tick(TAGGED, &Vec::from_iter(begun.steps.iter().map(|step| &step.id)));
    let copy = &TAGGED[TAGGED.find("\"master").unwrap()..];
    let copied = format!("{},{}", &finished[..finished.len() - 1], copy.replace("master", "copy"));
    for text in [reopened, finished, copied] {
        let read = Plan::parse_after(&text, &[], Some(&begun)).unwrap();
        assert!(
            read.steps.iter().map(|step| &step.id).eq(begun.steps.iter().map(|step| &step.id))
                && read.doubt.is_none(),
            "{text}"
        );
    }
}

#[test]
fn a_file_that_was_copied_from_a_chat_is_read_within_its_fence() {
    let stories = "[{\"title\": \"A\", \"passes\": false}]\n";
    for text in [format!("```json\n{stories}```\n"), format!("// Stories\n{stories}")] {
        assert_read(&text, Format::Ralph, &["A"], &[("false", "true")]);
    }
    assert_eq!(steps("```md\n# P\n- [ ] A\n```sh\nls\n```\n- [ ] B\n```\n"), ["A", "B"]);
    assert_eq!(steps("```md\n- [ ] No\n```\n- [ ] A\n```sh\nls\n```\n"), ["A"]);
}

#[test]
fn other_json_is_refused() {
    assert!(Plan::parse("{\"name\": \"x\"}", &[]).unwrap_err().contains("neither"));
    assert!(Plan::parse("{\"tasks\": [", &[]).unwrap_err().contains("cannot be read"));
    assert_eq!(steps("[A link](x)\n- [ ] A\n"), ["A"]);
}
