//! Which parts of plain Markdown are steps.

use super::{plan, steps};
use crate::plans::document::{Format, tick};

#[test]
fn criteria_and_what_is_put_off_are_no_steps() {
    for aside in [
        "## Acceptance Criteria",
        "## ✅ Success criteria (v1)",
        "## Out of scope",
        "## Future work",
        "## Low priority (future enhancements)",
        "## 验收标准",
        "\n**Done when:**",
    ] {
        assert_eq!(
            steps(&format!("# P\n## Now\n- [ ] A\n- [x] B\n{aside}\n- [ ] No\n")),
            ["A", "+B"],
            "{aside}"
        );
    }
    assert_eq!(steps("- [ ] A\n- Out of scope:\n  - [ ] No\n- [ ] B\n"), ["A", "B"]);
    assert_eq!(steps("## Now\n- [ ] A\n## Future\n### Phase 2\n- [ ] No\n"), ["A"]);
    assert_eq!(steps("## Future-proof the API\n- [ ] A\n## Testing\n- [ ] B\n"), ["A", "B"]);
    assert_eq!(
        steps("# P\n## Out of scope\nThe rest.\n### Task 1: A\n- [ ] a\n### Task 2: B\n"),
        ["A", "B"]
    );
    assert_eq!(plan("- [ ] A\n## Later\n- [ ] No\n").notes, ["no step has the open box \"No\""]);
}

#[test]
fn what_is_out_of_scope_within_a_step_is_never_ticked() {
    let text = "## Task 1\n- [ ] Yes\n### Out of scope\n- [ ] No\n";
    let ticked = tick(text, &[&plan(text).steps[0].id]);
    assert_eq!(ticked, text.replace("[ ] Yes", "[x] Yes"));
    assert_eq!(steps(&ticked), ["+Task 1"]);
}

#[test]
fn headings_that_are_no_work_do_not_win_over_the_steps() {
    let text = "# P\n## 1. Add a summary\n## 2. Do not retry a 404\n## 3. Files summary\n## 4. Do \
                not\n- Drop it\n";
    assert_eq!(steps(text), ["Add a summary", "Do not retry a 404"]);
    assert!(plan(text).notes[0].contains("\"3. Files summary\" and 1 more"));
    assert_eq!(steps("# Phase 2: Search\n- [ ] A\n- [ ] B\n"), ["A", "B"]);
    assert_eq!(steps("# Task 7: Search\n## Step 1: A\n## Step 2: B\n"), ["A", "B"]);
    assert_eq!(steps("# Task 7: Search\n- [ ] A\n- [ ] B\n"), ["Search"]);
    assert_eq!(
        steps("## Design\n### 1. Store\n### 2. Cache\n## Todo\n- [ ] A\n- [ ] B\n"),
        ["A", "B"]
    );
    assert_eq!(
        steps("## Phase 1: A\n## Phase 2: B\n## Rollback plan\n### Step 1: No\n"),
        ["A", "B"]
    );
    assert_eq!(
        steps("## Phases\n### Phase 1: A\n### Phase 2: B\n## Setup guide\n### Step 1: No\n"),
        ["A", "B"]
    );
    let scheduled = "## Ideas\n### 1. No\n### 2. No\n## Implementation timeline\n### Phase 1: \
                     A\n### Phase 2: B\n";
    assert_eq!(steps(scheduled), ["A", "B"]);
    assert_eq!(
        steps("# Phase 4\n## Phase 4 overview\n## Phase 4 work\n### Task 1: A\n## Phase 4 risks\n"),
        ["A"]
    );
    assert_eq!(steps("# Phase 1 and 2\n## Phase 1: A\n## Phase 2: B\n"), ["A", "B"]);
    assert_eq!(steps("## 1. Store\n## 2. Phase 1: A\n## 3. Phase 2: B\n## 4. Costs\n"), ["A", "B"]);
    assert!(
        plan("## Phase 1: A\n## Phase 2: B\n## Phase 1: C\n").notes[0]
            .contains("same number as \"Phase 1: C\"")
    );
    assert_eq!(
        steps("## Timeline\n### Phase 1: A\n### Phase 2: B\n## Phase 2 in detail\n"),
        ["A", "B"]
    );
    assert_eq!(
        steps("## Plan\n### Phase 1: A\n### Phase 2: B\n## Timeline\n### Phase 1: No\n"),
        ["A", "B"]
    );
    assert_eq!(
        steps("## 1. Goals\n## 2. Data\n## 3. Screens\n## 4. API\n## 5. Work\n- [ ] A\n- [ ] B\n"),
        ["A", "B"]
    );
}

#[test]
fn no_way_of_numbering_drops_a_step() {
    let pairs = [
        ("## Task\u{a0}1: A", "## Task 2\u{a0}: B"),
        ("##\u{a0}Task 1: A", "## Task-2: B"),
        ("## Task 1: A", "## Task Two: B"),
        ("## Step 1: A", "## 2) B"),
        ("## Task A: A", "## Task: B"),
        ("## Phase I: A", "## Phase II — B"),
        ("## 1) A", "## 2. B"),
        ("## A. A", "## B. B"),
        ("## 1\u{fe0f}\u{20e3} A", "## 2\u{fe0f}\u{20e3} B"),
        ("## Milestone 1: A", "## Milestone 2: B"),
        ("## US-001: A", "## US-002: B"),
        ("## Bước 1: A", "## Bước 2: B"),
        ("## Giai đoạn 1: A", "## Giai đoạn 2: B"),
        ("## Schritt 1: A", "## Schritt 2: B"),
        ("## Шаг 1. A", "## Шаг 2. B"),
        ("## 第一阶段：A", "## 第二阶段：B"),
        ("## 1단계: A", "## 2단계: B"),
        ("## Task 1: A", "## More\n### Task 2: B"),
        ("## Phase 1: A", "## Phase 2\n### Task 1: B"),
        ("**Step 1: A**", "**Step 2: B**"),
        ("## Steps\n### A", "### B"),
        ("-\u{a0}[ ] A", "- [\u{a0}] B"),
        ("- [/] A", "- [] B"),
    ];
    for (one, other) in pairs {
        assert_eq!(
            steps(&format!("# P\n\n{one}\n\nText.\n\n{other}\n\nText.\n")),
            ["A", "B"],
            "{one} {other}"
        );
    }
    assert_eq!(steps("## Week 1\n- [ ] A\n- [ ] B\n## Week 2\n- [ ] C\n"), ["A", "B", "C"]);
    assert_eq!(steps("# P\n## Step by step\nText\n## Part of it\n## 2026 plans\n"), ["P"]);
}

#[test]
fn a_code_block_within_one_of_markdown_hides_no_step() {
    let nested = "## Task 1: A\n```markdown\n```sh\nls\n```\n# Step 1: No\n```\n## Task 2: B\n";
    assert_eq!(steps(nested), ["A", "B"]);
    let unclosed = plan("## Task 1: A\n```sh\nls\n## Task 2: B\n");
    assert_eq!(
        unclosed.notes,
        ["the line \"## Task 2: B\" is not read as a step, since a code block is still open there"]
    );
}

#[test]
fn a_step_is_done_or_skipped_as_its_author_meant() {
    let state = |heading: &str| {
        steps(&format!("## {heading}\n\n## Task 2: B\n"))[0].chars().next().unwrap()
    };
    let done = [
        "[DONE] Task 1: A",
        "Task 1: A (completed)",
        "Task 1: A (100% complete)",
        "Task 1: A — DONE",
        "Task 1: A (fully implemented)",
        "✅ Task 1: A",
        "Task 1: A ✅ Done (May 3)",
        "Task 1: A\n**Status:** complete",
        "Task 1: A [DONE]\n- [ ] a",
        "Task 1: A\n- [√] a",
        "Task 1: A\nStatus: completed for v1",
        "Task 1: A\nEstado: **completada y validada — 2026-08-15**.",
    ];
    done.iter().for_each(|heading| assert_eq!(state(heading), '+', "{heading}"));
    let open = [
        "Task 1: A complete rewrite",
        "Task 1: A (not done)",
        "Task 1: A (40% complete)",
        "Task 1: A (not fully done)",
        "Task 1: A (optional)",
        "Task 1: A\nStatus: completed step 1",
        "Task 1: A - Complete",
        "✅ Task 1: A\n- [ ] a",
        "Task 1: A\nStatus: in progress",
    ];
    open.iter().for_each(|heading| assert_eq!(state(heading), 'A', "{heading}"));
    [
        "Task 1: A [SKIPPED]",
        "Task 1: A (future)",
        "Task 1: A (optional future work)",
        "~~Task 1: A~~",
    ]
    .iter()
    .for_each(|heading| assert_eq!(state(heading), '~', "{heading}"));
    assert_eq!(steps("## 🚀 Phase 1: A\n## ✅ Phase 2: B\n"), ["A", "B"]);
    assert_eq!(steps("- [ ] 1. A\n- [ ]* 2. B\n  - [ ] b\n- [x]* 3. C\n"), ["A", "~B", "+C"]);
}

#[test]
fn a_list_of_progress_stands_for_steps_that_have_no_boxes() {
    let text = "# P\n- [x] Task 1\n- [ ] Task 2\n## Task 1: A\nText\n## Task 2: B\nText\n";
    assert_eq!(steps(text), ["+A", "B"]);
    assert_eq!(tick(text, &[&plan(text).steps[1].id]), text.replace("[ ]", "[x]"));
}

#[test]
fn two_likely_readings_are_both_named() {
    let both =
        plan("## Phase 1: A\nText\n## Phase 2: B\nText\n## Checklist\n- [ ] x\n- [ ] y\n- [ ] z\n");
    assert_eq!(
        both.doubt.unwrap(),
        "may have as steps its 2 headings from \"Phase 1: A\" on, or the 3 boxes outside them"
    );
    assert!(
        plan("## 1. Overview\n## 2. Data model\n## 3. API\n## 4. Risks\n")
            .doubt
            .unwrap()
            .contains("chapters")
    );
    let own_boxes =
        "## Phase 1\n- [ ] a\n## Phase 2\n- [ ] b\n## Checklist\n- [ ] x\n- [ ] y\n- [ ] z\n";
    assert_eq!(plan(own_boxes).doubt, None);
    assert_eq!(
        plan("## Phase 1: A\n## Phase 2: B\n## Testing\n- [ ] x\n- [ ] y\n- [ ] z\n").doubt,
        None
    );
}

#[test]
fn the_parts_of_a_design_are_never_steps_in_silence() {
    let chapters = plan(
        "## 1. Purpose\n## 2. Logs\n### 2.1 Levels\n### 2.2 Fields\n## 3. Store\n## 4. Risks\n",
    );
    assert!(chapters.doubt.unwrap().contains("chapters"));
    for chapters in [
        "## 1. Goals and scope\n## 2. Store\n## 3. Rollout strategy\n",
        "## 实施计划\n### 1. 目标与范围\n### 2. 里程碑\n### 3. 安全策略\n",
    ] {
        assert!(plan(chapters).doubt.is_some(), "{chapters}");
    }
    assert!(
        plan("## 1. Store\n## 2. Cache design\n").notes[0]
            .contains("\"2. Cache design\", which may only describe")
    );
    assert_eq!(
        plan("## 1. Add a summary\n## 2. Context provider\n## 3. Update requirements\n").notes,
        [""; 0]
    );
    let components = "# Queue\n## Components\n### 1. Pool\n### 2. Store\n";
    assert!(plan(components).notes[0].contains("under \"Components\""));
    let both = plan(&format!("{components}## Steps\n1. A\n2. B\n3. C\n"));
    assert!(both.doubt.unwrap().ends_with("or the 3 items of a numbered list"));
    assert!(
        plan("# P\n## 1. Idee\n## 2. Daten\n## 3. Rollen\n## 4. Kosten\n## 5. Betrieb\n").notes[0]
            .contains("only describe")
    );
    for sure in [
        "# Queue\n## 1. Pool\n## 2. Store\n",
        "# Queue\n## Planned edits\n### 1. Pool\n### 2. Store\n",
    ] {
        assert!(plan(sure).notes.is_empty(), "{sure}");
    }
}

#[test]
fn a_numbered_list_of_tasks_is_divided_if_its_items_have_details() {
    for lead_in in ["## Tasks", "## Execution order", "**Tarefas / Subtarefas:**"] {
        let text = format!(
            "# P\n1. No\n   - a\n2. No\n   - b\n\n{lead_in}\n\n1. **A:**\n   - a\n\n2. B \
                 (done)\n   - b\n\nRULE\n"
        );
        assert_eq!(steps(&text), ["A", "+B (done)"]);
        assert!(plan(&text).shared_text(Some(0)).contains("RULE"));
    }
}

#[test]
fn a_heading_for_a_range_of_phases_gives_way_to_them() {
    let text =
        "## Phase 1: A\n## Phase 2–3: Pages\n### Phase 2: B\n### Phase 3: C\n## Phase 4: D\n";
    assert_eq!(steps(text), ["A", "B", "C", "D"]);
}

#[test]
fn a_plan_that_calls_itself_done_is_named() {
    for head in [
        "---\nstatus: completed\n---\n",
        "# P\n**Status:** All of it is DONE.\n",
        "> **状态:** Done\n\n",
        "## Status\nDone\n",
    ] {
        assert!(
            plan(&format!("{head}## Task 1\nText\n")).notes[0].starts_with("the plan's status is"),
            "{head}"
        );
    }
    assert_eq!(steps("# P (implemented)\nText\n"), ["+P (implemented)"]);
    assert_eq!(steps("# P\n- Status: Completed\n## Goal\n"), ["+P"]);
    assert!(
        plan("## Step 1\n## Step 2\n## Log\n- [x] Built\n- [x] Tested\n").notes[0]
            .contains("ticks \"Built\" and 1 more")
    );
    assert!(plan("Status: Task 1 is done\n## Task 1\n- [x] a\n## Task 2\n").notes.is_empty());
}

#[test]
fn a_long_text_with_no_steps_is_one_step_with_a_note() {
    let plan = plan("# Fix it\n## Approach\n1. One\n2. Two\n## Testing\n- [ ] By hand\n");
    assert_eq!((plan.format, plan.steps.len()), (Format::OneStep, 1));
    assert!(plan.notes[0].contains("`plan draft`"));
}

#[test]
fn a_han_numeral_that_begins_a_word_is_no_number() {
    for title in ["タスク一覧: 検索", "任务一览", "步骤一致性"] {
        assert_eq!(
            steps(&format!("# {title}\n## Phase 1: A\n- [ ] a\n## Phase 2: B\n- [ ] b\n")),
            ["A", "B"],
            "{title}"
        );
    }
    assert_eq!(steps("## 任务一：A\n## 任务二 B\n## 任务三\n"), ["A", "B", "任务三"]);
}

#[test]
fn a_heading_that_only_speaks_of_a_divided_phase_is_no_step() {
    let text = "# P\n## Phase 2 wish list\nText\n## Order\n### Phase 2A: A\n### Phase 2B: B\n";
    assert_eq!(steps(text), ["A", "B"]);
    assert!(plan(text).notes[0].contains("\"Phase 2 wish list\""));
    assert_eq!(
        steps("## Phase 1: A\n## Phase 2.1: B\n## Phase 2.2: C\n## Phase 2 budget\n"),
        ["A", "B", "C"]
    );
    assert_eq!(steps("## Phase 2: A\n## Phase 2.1: B\n"), ["A", "B"]);
    assert_eq!(steps("## Phase 2 Store\n## Phase 2.1 Cache\n"), ["Store", "Cache"]);
    assert_eq!(steps("## Phase 2 Store\n- [ ] a\n## Phase 2A: B\n- [ ] b\n"), ["Store", "B"]);
    assert_eq!(steps("## Phase 1 Store\n### Phase 1A: No\n## Phase 2 Cache\n"), ["Store", "Cache"]);
}

#[test]
fn a_phase_that_says_it_has_no_tasks_is_skipped() {
    let first =
        |text: &str| steps(&format!("## Phase 1: A\n{text}\n## Phase 2: B\n- [ ] b\n")).remove(0);
    for text in [
        "**Aim**: none\n\n_(No setup tasks — all is in place.)_",
        "No tasks are needed here.",
        "Nothing to do.",
        "タスクなし。",
    ] {
        assert_eq!(first(text), "~A", "{text}");
    }
    for text in [
        "No tasks may be lost.",
        "Warn if there are no tasks.",
        "No tasks.\n- Add a hint",
        "No tasks.\n### Work\nDo it",
    ] {
        assert_eq!(first(text), "A", "{text}");
    }
    assert_eq!(steps("## Task 1: A\nNo tasks, so show a hint.\n"), ["A"]);
}

#[test]
fn a_heading_that_is_a_rule_or_typed_twice_starts_no_section() {
    let framed = "## ═════\r\n## Task 1: A\r\n## ═════\r\n- [x] a\r\n## ---\r\n## Task 2: B\r\n## \
                  ---\r\n- [ ] b\r\n";
    assert_eq!(steps(framed), ["+A", "B"]);
    assert_eq!(tick(framed, &[&plan(framed).steps[1].id]), framed.replace("[ ]", "[x]"));
    assert_eq!(steps("## 1. A\n\n## 1. A\n- [x] a\n## 2. B\n- [ ] b\n"), ["+A", "B"]);
}

#[test]
fn lines_of_phases_win_over_headings_that_describe() {
    assert_eq!(
        steps(
            "# P\n## Parts\n### 1. Pool\n### 2. Store\n## Then\n**Phase 1: A**\n\n**Phase 2: B**\n"
        ),
        ["A", "B"]
    );
}

#[test]
fn a_heading_that_is_a_section_of_a_phase_is_no_step() {
    assert_eq!(
        steps("## 1. A\n- [x] a\n## 2. B\n- [x] b\n### Phase 2 summary\nText\n"),
        ["+A", "+B"]
    );
    assert_eq!(
        steps("## Phase 1 checklist\n- [ ] a\n## Phase 2 tasks\n- [ ] b\n"),
        ["checklist", "tasks"]
    );
    for section in ["success criteria", "checklist"] {
        let text = format!(
            "## Phase 1: A\n## Phase 2: B\n## Phase 1 {section}\n- [ ] x\n- [ ] y\n- [ ] z\n"
        );
        assert_eq!(
            (steps(&text), plan(&text).doubt),
            (vec!["A".into(), "B".into()], None),
            "{section}"
        );
    }
    assert_eq!(steps("## Phase 1 Architecture\n## Phase 2 Store\n"), ["Architecture", "Store"]);
}

#[test]
fn headings_that_are_called_work_win_over_descriptions_and_checklists() {
    let boxes = "- [ ] x\n- [ ] y\n- [ ] z\n";
    for text in [
        format!("# P\n## Phase 1: A\n## Phase 2: B\n## Launch checklist\n{boxes}"),
        format!(
            "# P\n## Task 1: A\n## Task 2: B\n## Annex\n### A. Sign-off checklist\n{boxes}### B. \
             Hints\n"
        ),
        format!("# P\n## Phase 1: A\n## Phase 2: B\n## Beta success criteria\n{boxes}"),
        "# P\n## Features\n### 1. No\n### 2. No\n## Build stages\n### Stage 1: A\n### Stage 2: B\n"
            .into(),
        "# P\n## 1. Store\n## 2. Order\n### 2.1 Phase 1: A\n### 2.2 Phase 2: B\n".into(),
        "# P\n## 1. Main constraints\n## 2. Order\n### Step 1: A\n### Step 2: B\n## 3. Costs\n"
            .into(),
        "# P\n## 0. Scope and reach\n## 1. A\n- [ ] a\n## 2. B\n- [ ] b\n".into(),
        "# P\n## Phase 1\n### T-001: A\n## More\n### T-002: B\n".into(),
    ] {
        assert_eq!(
            (steps(&text), plan(&text).doubt),
            (vec!["A".into(), "B".into()], None),
            "{text}"
        );
    }
    assert_eq!(steps(&format!("# P\n## Show success criteria\n{boxes}")), ["x", "y", "z"]);
}

#[test]
fn a_list_of_tasks_wins_over_its_schedule() {
    let text = "## Task list\n- [x] A\n- [ ] B\n- [ ] C\n## Implementation order\n### Phase 1: \
                No\n### Phase 2: No\n";
    assert_eq!((steps(text), plan(text).doubt), (vec!["+A".into(), "B".into(), "C".into()], None));
}

#[test]
fn a_few_headings_among_the_boxes_of_a_phase_do_not_divide_it() {
    let text = "## Phase 1: A\n- [ ] a\n## Phase 2: B\n- [ ] b\n- [ ] c\n### Step 6 of the \
                pipeline\n- [ ] d\n";
    assert_eq!(steps(text), ["A", "B"]);
}

#[test]
fn headings_that_may_as_well_describe_have_two_readings() {
    let doubt = |text: &str| plan(text).doubt.unwrap_or_default();
    let (three, prose) = ("### 1. Pool\n### 2. Store\n### 3. Cache\n", "Words. ".repeat(40));
    assert!(
        doubt(
            "# P\n## Part 1: The problem\n## Part 2: Store\n## Part 3: Summary\n## Part 4: API\n"
        )
        .contains("chapters")
    );
    assert!(
        doubt(&format!("# P\n{prose}\n## Findings\n{three}"))
            .ends_with("a design that those describe")
    );
    assert!(
        doubt(&format!("# P\n## Implementation details\n{three}## Build order\n1. A\n2. B\n"))
            .ends_with("list")
    );
    assert!(
        doubt(&format!("# P\n## Features\n{three}## Planned edits\n{three}"))
            .ends_with("starts again")
    );
    assert!(doubt(&"## Phase 1: A\n## Phase 2: B\n".repeat(2)).ends_with("starts again"));
    let weeks = "## Soon\n### Week 1\n- [ ] x\n- [ ] y\n### Week 2\n- [ ] z\n";
    assert!(
        doubt(&format!("# P\n## Phase 1: A\n{prose}\n## Phase 2: B\n{weeks}"))
            .ends_with("boxes outside them")
    );
    for clear in [
        format!("# P\n## Server\n{three}## Client\n{three}"),
        format!("# P\n{prose}\n## Approach\n{three}## Build order\n1. A\n2. B\n"),
        format!("# P\n## Parts\n{three}#### Steps\n1. A\n2. B\n"),
        "## Phase 1: A\n## Phase 2: B\n## Phase 2: C\n".into(),
    ] {
        assert_eq!(doubt(&clear), "", "{clear}");
    }
}

#[test]
fn a_step_with_no_mark_of_its_own_has_the_state_of_what_it_is_in() {
    assert_eq!(steps("# P\nStatus: closed\n## Task 1: A\n## Task 2: B\n"), ["+A", "+B"]);
    assert_eq!(steps("# P\nStatus: complete, ready for work\n## Task 1: A\n"), ["A"]);
    assert_eq!(steps("# P\nStatus: done\n## Task 1: A\n- [ ] a\n## Task 2: B\n"), ["A", "B"]);
    for over in ["Phase 1 ✅ DONE", "Phase 1 (done)", "Completed"] {
        let text = format!(
            "# P\n## {over}\n### Task 1: A\n### Task 2: B\n- [ ] b\n## Next\n### Task 3: C\n"
        );
        assert_eq!(steps(&text), ["+A", "B", "C"], "{over}");
    }
    assert_eq!(steps("## ✅ Task 1: A\n- [ ] a\n## ✅ Task 2: B\n"), ["A", "B"]);
}

#[test]
fn the_phases_that_a_design_lists_for_its_product_are_no_steps() {
    let list = "- Phase 1: A\n- Phase 2: B\n";
    assert_eq!(steps(&format!("# P\n## Ranking\n{list}")), ["P"]);
    assert_eq!(steps(&format!("# P\n## Roadmap\n{list}")), ["A", "B"]);
}
