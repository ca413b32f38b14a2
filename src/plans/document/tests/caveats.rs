//! What is said of a reading that rests on weak signs, and what is not said of a sure one.

use super::{KIRO, OPEN_SPEC, SPEC_KIT, SUPERPOWERS, plan, steps};
use crate::plans::document::tick;

#[track_caller]
fn assert_noted(text: &str, words: &str) {
    let notes = plan(text).notes;
    assert!(notes.iter().any(|note| note.contains(words)), "{text}\n{notes:?}");
}

#[test]
fn a_sure_reading_has_no_note() {
    let own = [
        "# P\n## Task 1: Mark orders as done\nText\n## Task 2: Future-proof it\n- [x] a\n",
        "## Phase 1\n### Task 1: A\n### Task 2: B\n## Phase 2\n### Task 1: C\n",
        "## Task 1-1: A\n## Task 1-2: B\n",
        "# P\n## Now\n- [ ] A\n## Testing\n- [ ] B\n",
        "## 1. Add it\n## 2. Wire it\n## 3. Remove the old one\n",
        "## 1. Pool\nCheck: `a`\n## 2. Store\nCheck: `b`\n## 3. API\n",
    ];
    for text in own.into_iter().chain([
        KIRO,
        OPEN_SPEC,
        SPEC_KIT.split("## Strategy").next().unwrap(),
        SUPERPOWERS,
    ]) {
        assert_eq!((plan(text).notes, plan(text).doubt), (Vec::new(), None), "{text}");
    }
    assert_eq!(steps(own[2]), ["A", "B"]);
}

#[test]
fn a_document_is_known_by_its_build_in_any_language() {
    let chapters =
        |sections: &str| String::from_iter((1..=5).map(|at| format!("## {at}. Luku\n{sections}")));
    assert!(plan(&chapters("### Yksi\n### Kaksi\n")).doubt.unwrap().contains("chapters"));
    assert_eq!(plan(&chapters("### Yksi\n### Kaksi\n- [ ] a\n")).doubt, None);
    assert_eq!(plan(&chapters("### Yksi\n### Kaksi\n").replace("Luku", "TASK-7: A")).doubt, None);
    assert_eq!(plan(&chapters("")).doubt, None);
    assert_noted("## 1. Pool\n## 2. Store\n## 3. API\n", "may only describe");
}

#[test]
fn steps_that_rest_on_weak_signs_are_named() {
    assert_noted("**Step 1: A**\n\n**Step 2: B**\n", "the 2 lines from \"A\" on");
    assert_noted("## Tasks\n1. A\n   - a\n2. B\n   - b\n", "the 2 items from \"A\" on");
    assert_eq!(steps("## Tasks\n1. A ✅\n   - a\n2. B\n   - b\n"), ["+A ✅", "B"]);
    assert_noted(
        "## Ideas\n### Step A: A\n## Work\n### Task 1: B\n",
        "same number as \"Task 1: B\"",
    );
    assert_noted("# P\n## Phase 1\n### M1: A\n### M2: B\n", "one worker gets \"M1: A\" and 1 more");
    assert_noted(
        "## Now\n- [ ] A\n## Release checklist\n- [ ] B\n",
        "boxes under \"Release checklist\"",
    );
    let design = format!("# P\n## Store\n{}\n## Before launch\n- [ ] A\n", "Words. ".repeat(500));
    assert_noted(&design, "boxes under \"Before launch\"");
    assert!(plan(&design.replace("Before launch", "Tasks")).notes.is_empty());
    assert_noted(
        "## Phase 1 (done)\n## Phase 2 (done)\n## Next steps\n1. A\n",
        "the list under \"Next steps\"",
    );
}

#[test]
fn an_open_step_that_may_be_done_or_put_off_is_named() {
    for text in [
        "## Phase 1: A\n## Phase 2: B (done)\n",
        "| Phase 1 | Done |\n\n## Phase 1: A\n## Phase 2: B\n",
        "# P\n## Finished parts\n### Task 1: A\n",
        "# P\n## Phase 1 ✅\n### Task 1: A\n",
        "## Phase 1: A\n- ✅ a\n- ✅ b\n## Phase 2: B\n",
        "## Phase 1: A\nStatus: merged in May\n## Phase 2: B\n",
    ] {
        assert_noted(text, "\"A\" will be run, and may be done");
    }
    assert_noted(
        "## Phase 1: A\n## Phase 2: Deferred polish\n- [ ] b\n",
        "\"Phase 2: Deferred polish\" will be run",
    );
    assert_noted(
        "## Now\n- [ ] A\n## Extras (optional)\n- [ ] B\n",
        "\"Extras (optional)\" will be run",
    );
}

#[test]
fn colour_codes_hide_nothing_and_stay_in_the_file() {
    let clean = "# P\n\n## Task 1: É\n- [x] a\n```sh\n## Task 9\n```\n\n## Task 2: B\n- [ ] \
                 b\n\nCheck: `make`\n";
    let whole_lines =
        String::from_iter(clean.lines().map(|line| format!("\x1b[1;32m{line}\x1b[0m\n")));
    let marks = clean.replace("##", "\x1b[35m##\x1b[m").replace("[ ]", "[\x1b[2m \x1b[0m]");
    for text in [whole_lines, marks] {
        assert_eq!(steps(&text), ["+É", "B"], "{text:?}");
        let last = &plan(&text).steps[1];
        assert_eq!(last.checks, ["make"]);
        assert_eq!(
            tick(&text, &[&last.id]),
            text.replace("[ ]", "[x]").replace("2m \x1b", "2mx\x1b")
        );
    }
    assert_eq!(plan("Check: `grep '\x1b[1m' log`\n\n- [ ] A\n").checks, ["grep '\x1b[1m' log"]);
}

#[test]
fn a_step_that_only_a_box_keeps_open_is_named() {
    for text in [
        "- [x] A\n  - [ ] a\n",
        "## Task 1: A ✅\n- [ ] a\n",
        "## Task 1: A\nStatus: done\n- [ ] a\n",
    ] {
        assert_noted(text, "will be run for an open box");
    }
    assert!(plan("Status: not yet executed\n\n- [ ] A\n").notes.is_empty());
}
