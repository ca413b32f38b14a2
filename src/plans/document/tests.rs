use super::*;

fn plan(text: &str) -> Plan {
    Plan::parse(text, &[]).unwrap()
}

/// Each step's title, with a `+` if it is done.
fn steps(text: &str) -> Vec<String> {
    plan(text).steps.iter().map(|step| format!("{}{}", if step.is_ticked { "+" } else { "" }, step.title)).collect()
}

const SPEC_KIT: &str = "# Tasks: Login\n\n## Format: `[ID] [P?] Description`\n\n- **[P]**: parallel\n\n---\n\n\
    ## Phase 1: Setup\n\n- [X] T001 [P] Make `src/`\n- [x] T002 Add lints\n\n---\n\n## Phase 2: Story 1 🎯\n\n\
    ### Tests\n\n- [ ] T003 [P] [US1] Test it\n\n## Strategy\n\n### 1. First the core\n";
const KIRO: &str = "# Implementation Plan\n\n- [x] 1. Set up\n  - _Requirements: 1.1_\n\n- [x] 2. Models\n\
    - [x] 2.1 User\n\n\n  - fields\n- [ ]* 2.2 Property test\n- [x] 3. Routes\n  - [-] 3.1 Login\n\
    - [~] 30. Docs\n- [ ] 30.1 Readme\n";
const OPEN_SPEC: &str = "## 1. Schema\n- [x] 1.1 Table\n- [ ] 1.2 Index\n\n## 2. API\n- [ ] 2.1 Route\n### 2.1 Notes\n";
const SUPERPOWERS: &str = "# Cache Plan\n\n> Steps use `- [ ]` boxes.\n> - [ ] Like this\n\n**Goal:** speed\n\n## Day 1\n\n\
    ### Task 1: Store\n\n- [ ] **Step 1: Write the failing test**\n\n```md\n### Task 9: No\n- [ ] no\nCheck: `no`\n```\n\n\
    #### Step 2: Run it\n\nRun: `pytest`\n\n### Task 2 — Evict\n\nProse.\n";
const RALPHEX: &str = "# Plan: Auth\n\n## Validation Commands\nRun these in `web/` often.\n- `go test ./...`\n\
    - Lint: `make lint` in `web/`\n\n### Task 1: Middleware\n- [x] Write\n- [x] Test\n\n### Iteration 2: Wire\n- [ ] Add\n";

#[test]
fn the_plans_of_other_tools_are_read_as_their_authors_meant() {
    assert_eq!(steps(SPEC_KIT), ["+Setup", "Story 1 🎯"]);
    assert_eq!(steps(KIRO), ["+Set up", "+Models", "Routes", "Docs"]);
    assert_eq!(steps(OPEN_SPEC), ["Schema", "API"]);
    assert_eq!(steps(SUPERPOWERS), ["Store", "Evict"]);
    assert_eq!(steps(RALPHEX), ["+Middleware", "Wire"]);
    assert_eq!(steps("# Fix it\n\n## Context\nWhy.\n\n## Steps\n1. One\n2. Two\n"), ["Fix it"]);
    assert_eq!(steps("* [ ] T001 [P] One\n    * [ ] Inner\n1. [x] 2 more\n- [x](link)\n"), ["One", "+2 more"]);
    assert_eq!(
        steps("---\nx: |\n  ## Task 1\n---\n## ✅ T001 A\ntext\n## Step 2\n<!--\n## Task 3\n-->"),
        ["A", "Step 2"]
    );
}

#[test]
fn only_check_lines_and_validation_commands_are_run() {
    assert_eq!(plan(RALPHEX).checks, ["go test ./...", "make lint"]);
    assert!(plan(SUPERPOWERS).steps.iter().all(|step| step.checks.is_empty()));
    let plan = plan(
        "Check: `all`\n## Task 1\n- [ ] **Check:** `one`.\nCheck: ``a `b` c``\n\nCheck: that `x.rs` is gone\n\n\
         Check: rm -rf x\n\n> Check: `quoted`\n## Task 2\nCheck: none\n## Notes\nCheck: `stray`",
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
    assert_eq!(plan.steps[1].text, "- [x] 2. Models\n- [x] 2.1 User\n\n\n  - fields\n- [ ]* 2.2 Property test");
}

#[test]
fn a_file_as_editors_save_it_reads_the_same_and_a_tick_changes_one_character() {
    for clean in [SPEC_KIT, KIRO, OPEN_SPEC, SUPERPOWERS, RALPHEX, "---\nallow: [src]\n---\n- [ ] One\n"] {
        let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
        let read = plan(&saved);
        assert_eq!(read, plan(clean));

        let open = read.steps.iter().find(|step| !step.is_ticked).unwrap();
        let ticked = tick(&saved, &[&open.id]);
        assert_eq!(ticked.len(), saved.len());
        assert_eq!(ticked.bytes().zip(saved.bytes()).filter(|(new, old)| new != old).count(), 1, "{clean}");
        assert!(plan(&ticked) == read || plan(&ticked).differs_only_in_ticks(&read));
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
    assert_eq!(Plan::parse(&"- [ ] Step\n".repeat(MAX_STEPS + 1), &[]).unwrap_err(), "has over 1,000 steps");
    assert!(Plan::parse("---\nallow: {a: b}\n---\nText", &[]).unwrap_err().contains("front matter"));
    assert_eq!(steps("---\nname: a: b: c\n---\nText"), ["Text"]);
}

#[test]
fn steps_may_have_files_of_their_own() {
    let done = "---\r\nStatus: todo\r\nx: 1\r\n---\r\n## Execute\r\n";
    assert_eq!(with_front_matter(done, "status", "done"), done.replace("todo", "done"));
    let files = [
        ("steps/01-add-table.md".into(), with_front_matter("## Execute\nDo.\n", "status", "done")),
        ("steps/02-x.md".into(), "---\ncontext-needed: STACK.md\n---\n# Step 2: Wire\n## Verify\nCheck: `t`".into()),
    ];
    let plan = Plan::parse("---\ncontext-needed: [TESTING]\n---\n- [ ] An overview", &files).unwrap();
    let read: Vec<_> = plan.steps.iter().map(|step| (step.title.as_str(), step.is_ticked, step.checks.len())).collect();
    assert_eq!(read, [("add table", true, 0), ("Wire", false, 1)]);
    assert_eq!([&plan.context_needed[..], &plan.steps[1].context_needed].concat(), ["TESTING", "STACK.md"]);
}

#[test]
fn what_is_in_no_step_is_kept_for_the_reviewer_and_its_open_boxes_are_named() {
    let plan = plan("## Task 1\n- [ ] One\n## Clean-up\n- [x] Old\n- [ ] Tidy\n- [ ] More\n## Rules\nNo new crates.\n");
    assert!(plan.remainder.starts_with("## Clean-up") && plan.remainder.ends_with("No new crates."));
    assert_eq!(plan.notes, ["no worker is given the open box \"Tidy\" and 1 more, outside every step"]);
}
