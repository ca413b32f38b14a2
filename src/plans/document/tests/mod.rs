//! Tests reading and ticking plans.

mod caveats;
mod formats;
mod weighing;

use super::*;

fn plan(text: &str) -> Plan {
    Plan::parse(text, &[]).unwrap()
}

fn is_same(one: &Plan, other: &Plan) -> bool {
    one == other || one.differs_only_in_ticks(other)
}

/// Each step's title, with a `+` if it is done and a `~` if it is skipped.
fn steps(text: &str) -> Vec<String> {
    let mark = |step: &Step| {
        if step.is_skipped {
            "~"
        } else if step.is_ticked {
            "+"
        } else {
            ""
        }
    };
    plan(text).steps.iter().map(|step| format!("{}{}", mark(step), step.title)).collect()
}

const SPEC_KIT: &str = "# Tasks: Login\n\n## Format: `[ID] [P?] Description`\n\n- **[P]**: \
                        parallel\n\n---\n\n## Phase 1: Setup\n\n- [X] T001 [P] Make `src/`\n- [x] \
                        T002 Add lints\n\n---\n\n## Phase 2: Story 1 🎯\n\n### Tests\n\n- [ ] \
                        T003 [P] [US1] Test it\n\n## Strategy\n\n### 1. First the core\n";
const KIRO: &str = "# Implementation Plan\n\n- [x] 1. Set up\n  - _Requirements: 1.1_\n\n- [x] 2. \
                    Models\n- [x] 2.1 User\n\n\n  - fields\n- [ ]* 2.2 Property test\n- [x] 3. \
                    Routes\n  - [-] 3.1 Login\n- [~] 30. Docs\n- [ ] 30.1 Readme\n";
const OPEN_SPEC: &str =
    "## 1. Schema\n- [x] 1.1 Table\n- [ ] 1.2 Index\n\n## 2. API\n- [ ] 2.1 Route\n### 2.1 Notes\n";
const SUPERPOWERS: &str = "# Cache Plan\n\n> Steps use `- [ ]` boxes.\n> - [ ] Like \
                           this\n\n**Goal:** speed\n\n## Day 1\n\n### Task 1: Store\n\n- [ ] \
                           **Step 1: Write the failing test**\n\n```md\n### Task 9: No\n- [ ] \
                           no\nCheck: `no`\n```\n\n#### Step 2: Run it\n\nRun: `pytest`\n\n### \
                           Task 2 — Evict\n\nProse.\n";
const RALPHEX: &str = "# Plan: Auth\n\n## Validation Commands\nRun these in `web/` often.\n- `go \
                       test ./...`\n- Lint: `make lint` in `web/`\n\n### Task 1: Middleware\n- \
                       [x] Write\n- [x] Test\n\n### Iteration 2: Wire\n- [ ] Add\n";

#[test]
fn the_plans_of_other_tools_are_read_as_their_authors_meant() {
    assert_eq!(steps(SPEC_KIT), ["+Setup", "Story 1 🎯"]);
    assert_eq!(steps(KIRO), ["+Set up", "+Models", "Routes", "Docs"]);
    assert_eq!(steps(OPEN_SPEC), ["Schema", "API"]);
    assert_eq!(steps(SUPERPOWERS), ["Store", "Evict"]);
    assert_eq!(steps(RALPHEX), ["+Middleware", "Wire"]);
    assert_eq!(steps("# Fix it\n\n## Context\nWhy.\n\n## Steps\n1. One\n2. Two\n"), ["Fix it"]);
    assert_eq!(
        steps("* [ ] T001 [P] One\n    * [ ] Inner\n1. [x] 2 more\n- [x](link)\n"),
        ["One", "+2 more"]
    );
    assert_eq!(
        steps("---\nx: |\n  ## Task 1\n---\n## ✅ T001 A\ntext\n## Step 2\n<!--\n## Task 3\n-->"),
        ["+A", "Step 2"]
    );
}

#[test]
fn only_check_lines_and_validation_commands_are_run() {
    assert_eq!(plan(RALPHEX).checks, ["go test ./...", "make lint"]);
    assert!(plan(SUPERPOWERS).steps.iter().all(|step| step.checks.is_empty()));
    let plan = plan(
        "Check: `all`\n## Task 1\n- [ ] **Check:** `one`.\nCheck: ``a `b` c``\n\nCheck: that \
         `x.rs` is gone\n\nCheck: rm -rf x\n\n> Check: `quoted`\n## Task 2\nCheck: none\n## \
         Notes\nCheck: `stray`",
    );
    assert_eq!(plan.checks, ["all"]);
    assert_eq!(plan.steps[0].checks, ["one", "a `b` c"]);
    assert_eq!(Vec::from_iter(plan.steps.iter().map(|step| step.lifts_checks)), [false, true]);
    assert_eq!(plan.notes.len(), 3, "{:?}", plan.notes);
}

#[test]
fn a_step_has_its_own_text_and_the_introduction_has_none() {
    let plan = plan(KIRO);
    assert_eq!(plan.introduction, "# Implementation Plan");
    assert_eq!(
        plan.steps[1].text,
        "- [x] 2. Models\n- [x] 2.1 User\n\n\n  - fields\n- [ ]* 2.2 Property test"
    );
}

#[test]
fn a_file_as_editors_save_it_reads_the_same_and_a_tick_changes_one_character() {
    for clean in
        [SPEC_KIT, KIRO, OPEN_SPEC, SUPERPOWERS, RALPHEX, "---\nallow: [src]\n---\n- [ ] One\n"]
    {
        let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let read = plan(&saved);
        assert_eq!(read, plan(clean));

        let open = read.steps.iter().find(|step| !step.is_ticked).unwrap();
        let ticked = tick(&saved, &[&open.id]);
        assert_eq!(ticked.len(), saved.len());
        assert_eq!(
            ticked.bytes().zip(saved.bytes()).filter(|(new, old)| new != old).count(),
            1,
            "{clean}"
        );
        assert!(is_same(&plan(&ticked), &read));
        assert!(plan(&ticked).steps.iter().any(|step| step.id == open.id && step.is_ticked));
    }
}

#[test]
fn a_step_keeps_its_id_when_another_is_put_before_it() {
    let before = plan("## Task 1: A\nText\n## Task 2: A\nText");
    let after = plan("## Task 1: New\n## Task 2: A\nText\n## Task 3: A\nText");
    assert_ne!(before.steps[0].id, before.steps[1].id);
    assert!(before.steps.iter().zip(&after.steps[1..]).all(|(old, new)| old.id == new.id));
}

#[test]
fn what_is_no_plan_is_refused() {
    for empty in ["", "\u{feff} \r\n", "---\ntitle: x\n---\n", "# Title\n<!-- later -->"] {
        assert_eq!(Plan::parse(empty, &[]).unwrap_err(), "is empty");
    }
    assert_eq!(plan(&"- [ ] Step\n".repeat(MAX_STEPS)).steps.len(), MAX_STEPS);
    assert_eq!(
        Plan::parse(&"- [ ] Step\n".repeat(MAX_STEPS + 1), &[]).unwrap_err(),
        "has over 1,000 steps"
    );
    assert!(
        Plan::parse("---\nallow: {a: b}\n---\nText", &[]).unwrap_err().contains("front matter")
    );
    assert_eq!(steps("---\nname: a: b: c\n---\nText"), ["Text"]);
}

#[test]
fn steps_may_have_files_of_their_own() {
    let files = [
        ("steps/01-add-table.md".into(), with_front_matter("## Execute\nDo.\n", "status", "done")),
        (
            "steps/02-x.md".into(),
            "---\ncontext-needed: STACK.md\n---\n# Step 2: Wire\n## Verify\nCheck: `t`".into(),
        ),
    ];
    let plan =
        Plan::parse("---\ncontext-needed: [TESTING]\n---\n- [ ] An overview", &files).unwrap();
    let read: Vec<_> = plan
        .steps
        .iter()
        .map(|step| (step.title.as_str(), step.is_ticked, step.checks.len()))
        .collect();
    assert_eq!(read, [("add table", true, 0), ("Wire", false, 1)]);
    assert_eq!(
        [&plan.context_needed[..], &plan.steps[1].context_needed].concat(),
        ["TESTING", "STACK.md"]
    );
}

#[test]
fn what_is_in_no_step_is_kept_and_its_open_boxes_are_named() {
    let plan = plan(
        "## Task 1\n- [ ] One\n## Clean-up\n- [x] Old\n- [ ] Tidy\n- [ ] More\n## Rules\nNo new \
         crates.\n",
    );
    assert!(
        plan.remainder.starts_with("## Clean-up") && plan.remainder.ends_with("No new crates.")
    );
    assert_eq!(plan.notes, ["no step has the open box \"Tidy\" and 1 more"]);
}

#[test]
fn a_sentence_under_validation_commands_is_named_and_not_run() {
    let prose = [
        "Never run `make deploy` here",
        "Make sure that `NOTES.md` is current",
        "`NOTES.md` is current",
        "Config: `app.toml`",
        "Never: `make deploy`",
        "`make deploy` (do not run this)",
        "Do not run these:\n  - `make deploy`",
    ];
    for item in prose {
        let plan = plan(&format!("## Validation Commands\n- `true`\n- {item}\n## Task 1\n"));
        assert_eq!((&plan.checks[..], plan.notes.len()), (&["true".to_owned()][..], 1), "{item}");
    }
    let items =
        "- Run `a`\n- `./b.sh` - the slow ones\n- [ ] **Lint:** `c`\n- `d -x` must pass\n\n`e`\n";
    assert_eq!(
        plan(&format!("## Validation Commands\n{items}## Task 1\n")).checks,
        ["a", "./b.sh", "c", "d -x", "e"]
    );
}

#[test]
fn a_step_is_given_its_own_phase_and_what_is_for_all() {
    let text = "---\nowner: ops\nallow: [src]\n---\n# P\nINTRO\n## Phase 1\nFIRST\n### Task \
                1\nA\n## Phase 2\nSECOND\n### Task 2\nB\n### Notes\nLATE\n## Do NOT\nLAST\n## \
                Success criteria\n- [ ] FAST\n";
    let plan = plan(text);
    let given = |text: String| {
        let words = ["INTRO", "FIRST", "SECOND", "LATE", "LAST", "FAST", "owner", "allow"];
        words.into_iter().filter(|word| text.contains(word)).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(given(plan.shared_text(Some(0))), "INTRO FIRST LAST FAST owner");
    assert_eq!(given(plan.shared_text(Some(1))), "INTRO SECOND LATE LAST FAST owner");
    assert_eq!(given(plan.whole_text()), "INTRO FIRST SECOND LATE LAST FAST owner");
    assert_eq!(given(plan.criteria), "FAST");
}

#[test]
fn words_that_close_a_list_of_boxes_reach_each_of_them() {
    assert_eq!(
        plan("- [ ] A\n- [ ] B\n\nNever touch `db/`.\n").shared_text(Some(0)),
        "Never touch `db/`."
    );
    assert_eq!(plan("- [ ] A\n\nAbout A.\n\n- [ ] B\n\nAbout B.\n").shared_text(Some(0)), "");
}

#[test]
fn shared_text_past_its_limit_ends_in_a_pointer_and_hides_no_other() {
    let given = plan(&format!("{}\n## Task 1\n## Rules\nLAST", "word ".repeat(MAX_SHARED_BYTES)))
        .shared_text(Some(0));
    assert!(given.len() < MAX_SHARED_BYTES + 100);
    assert!(given.ends_with("Read the rest in the plan's file.]\n\n## Rules\nLAST"));
}

#[test]
fn lists_that_are_nested_too_deeply_are_refused_unparsed() {
    let stairs: String = (0..150).map(|depth| format!("{}- x\n", "  ".repeat(depth))).collect();
    for text in ["- ".repeat(400_000) + "[ ] x", ">".repeat(300), "1. ".repeat(300), stairs] {
        assert_eq!(Plan::parse(&text, &[]).unwrap_err(), "has lists that are nested too deeply");
    }
    assert_eq!(steps(&format!("- [ ] A\n\n{}\n", "-".repeat(300))), ["A"]);
}

#[test]
fn allowed_paths_outlast_a_mistake_in_another_key() {
    for front in
        ["name: a: b: c\nallow: [src]", "Allow:\n  - src", "  allow: src", "{allow: [src]}"]
    {
        assert_eq!(plan(&format!("---\n{front}\n---\nText")).allow, ["src"], "{front}");
    }
    for front in ["allow: [src", "allow:src", "allow: [a]\nallow: [b]"] {
        assert!(Plan::parse(&format!("---\n{front}\n---\nText"), &[]).is_err(), "{front}");
    }
}

/// As the release that named no format stored `NUMBERED`.
const STORED: &str = r###"{"introduction":"# P","remainder":"","checks":[],"allow":[],"context_needed":[],"notes":[],"steps":[
{"id":{"title":"bdd254b6","body":"6de795e3"},"title":"Build","text":"## 1. Build\n- [ ] a",
 "checks":[],"lifts_checks":false,"has_boxes":true,"is_ticked":false,"file":null,"context_needed":[]},
{"id":{"title":"8e76a94a","body":"71988c4d"},"title":"Summary","text":"## 2. Summary\nText",
 "checks":[],"lifts_checks":false,"has_boxes":false,"is_ticked":false,"file":null,"context_needed":[]},
{"id":{"title":"3e914d79","body":"2b93342d"},"title":"Out of scope","text":"## 3. Out of scope\n- [ ] b",
 "checks":[],"lifts_checks":false,"has_boxes":true,"is_ticked":false,"file":null,"context_needed":[]}]}"###;
const NUMBERED: &str =
    "# P\n## 1. Build\n- [ ] a\n## 2. Summary\nText\n## 3. Out of scope\n- [ ] b\n";

#[test]
fn a_stored_run_that_names_no_format_keeps_its_steps() {
    let stored: Plan = serde_json::from_str(STORED).unwrap();
    assert_eq!(
        Vec::from_iter(plan(NUMBERED).steps.iter().map(|step| &step.id)),
        [&stored.steps[0].id]
    );
    assert_eq!(Plan::parse_after(NUMBERED, &[], Some(&stored)).unwrap().steps, stored.steps);
    assert_eq!(tick(NUMBERED, &[&stored.steps[2].id]), NUMBERED.replace("[ ] b", "[x] b"));
}

#[test]
fn a_stored_run_that_names_no_format_keeps_its_labels_and_boxes() {
    let titles = |text: &str| {
        Vec::from_iter(
            super::formats::all(&Markdown::of(text))
                .last()
                .unwrap()
                .parts
                .into_iter()
                .map(|part| part.title),
        )
    };
    assert_eq!(
        titles("## Phase 1：A\n## Phase 2–3: B\n### Phase 2\n## Phase Four\n"),
        ["：A", "3: B"]
    );
    assert_eq!(titles("- [ ] Schritt 1: A\n- [/] No\n- [ ] 2. B\n"), ["Schritt 1: A", "B"]);
}

#[test]
fn a_begun_run_keeps_its_format_until_none_of_its_steps_is_left() {
    let begun = plan("- [ ] A\n- [ ] B\n");
    let titles = |text: &str, begun: &Plan| {
        Vec::from_iter(
            Plan::parse_after(text, &[], Some(begun))
                .unwrap()
                .steps
                .into_iter()
                .map(|step| step.title),
        )
    };
    let edited = "## Phase 1\n- [x] A\n- [ ] B\n## Phase 2\n- [ ] C\n## Out of scope\n- [ ] D\n";
    assert_eq!(steps(edited), ["Phase 1", "Phase 2"]);
    assert_eq!(titles(edited, &begun), ["A", "B", "C"]);
    assert_eq!(tick(edited, &[&begun.steps[1].id]), edited.replace("[ ] B", "[x] B"));
    assert_eq!(titles("## Task 1: X\n- [ ] Y\n", &begun), ["X"]);
    assert_eq!(
        titles("# Fix\n## Task 1: X\n## Task 2: Y\n", &plan("# Fix\nX and Y.\n")),
        ["X", "Y"]
    );
}

proptest::proptest! {
    /// Any mix of the pieces that plans are made of.
    #[test]
    fn every_line_is_given_to_someone_and_a_tick_moves_no_step(
        picks in proptest::collection::vec((0..PIECES.len(), 1..4u8), 1..14)
    ) {
        let piece = |(at, (pick, number)): (usize, &(usize, u8))| {
            PIECES[*pick].replace('N', &number.to_string()).replace('W', &format!("w{at}w"))
        };
        let text: String = picks.iter().enumerate().map(piece).collect();
        let Ok(read) = Plan::parse(&text, &[]) else { return Ok(()) };
        let given: String = (0..read.steps.len())
            .map(|at| read.shared_text(Some(at)) + &read.steps[at].text)
            .collect();
        for word in (0..picks.len()).map(|at| format!("w{at}w")).filter(|word| text.contains(word)) {
            proptest::prop_assert!(
                given.contains(&word) && read.whole_text().contains(&word),
                "{word} of {text}"
            );
        }
        let ticked = plan(&tick(&text, &Vec::from_iter(read.steps.iter().map(|step| &step.id))));
        proptest::prop_assert!(is_same(&ticked, &read), "{text}");
        proptest::prop_assert!(
            ticked.steps.iter().all(|step| step.is_ticked || !step.has_boxes),
            "{text}"
        );
    }
}

const PIECES: [&str; 28] = [
    "\x1b[1m## Task N: é W\x1b[0m\n",
    "\x1b[32m-\x1b[0m [ ] é W\n",
    "# W\n",
    "# Phase N: W\n",
    "## Phase N: W\n",
    "### Task N: W\n",
    "## Step\u{a0}N W\n",
    "## N. W\n",
    "## N. Risks\n",
    "### N.N W\n",
    "## Milestone N: W\n",
    "## Tasks / Subtasks\n",
    "## Progress\n",
    "## Decision Log\n",
    "## Out of scope\n",
    "## Testing\n",
    "\n**Acceptance criteria**\n",
    "- [ ] W\n",
    "- [x] N.N W\n",
    "  - [\u{a0}] W\n",
    "-\u{a0}[ ]* N. W\n",
    "- [ ] Milestone N W\n",
    "\nW\n\n",
    "\nStep N: W\n\n",
    "```md\n",
    "N. W\n   more\n",
    "## Steps\n",
    "<task>\n<name>W</name>\n</task>\n",
];
