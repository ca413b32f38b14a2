//! What a run makes of a plan's format, and of the text and the files around its steps.

use serde_json::json;

use crate::support::*;

#[test]
fn a_plan_with_two_likely_readings_starts_no_worker() {
    let world = World::for_plans();
    world.write("project/p.md", "## 1. Overview\n## 2. Data model\n## 3. API\n## 4. Risks\n");
    assert_has!(world.mh(&["plan", "show", "p.md"]).exits(0).stderr, "chapters");
    let refusal = world.run_plan(&[]).exits(1).json();
    assert_has!(refusal["error"]["hint"], "plan draft");
    assert!(world.prompts().is_empty());
    assert_eq!(world.sh("git branch --list 'mh/*'").ok(), "");
}

#[test]
fn an_optional_task_is_skipped_and_the_reviewer_gets_the_criteria() {
    let world = World::for_plans();
    world.write(
        "project/p.md",
        "- [ ] do: touch a\n- [ ]* do: touch b\n\n## Acceptance criteria\n- [ ] FAST\n",
    );
    assert_has!(world.mh(&["plan", "show", "p.md"]).ok(), "Format: checkboxes");
    let run = world.run_plan(&["--merge"]).exits(0).json();
    assert_eq!(states(&run), "done skipped");
    assert_eq!(world.sh("git ls-files | xargs").ok(), "README.md a");
    assert_has!(world.prompts().last().unwrap().split_once("these criteria:").unwrap().1, "FAST");
}

#[test]
fn a_run_that_has_begun_keeps_its_reading() {
    let world = World::for_plans();
    let steps = "- [ ] do: touch a\n- [ ] do: test -e ~/go && touch b\n";
    world.write("project/p.md", steps);
    assert_eq!(states(&world.run_plan(&[]).exits(3).json()), "done failed");
    world.write("project/p.md", format!("## Phase 1\n{steps}"));
    world.write("go", "");
    assert_eq!(states(&world.mh(&["plan", "show", "p.md", "--json"]).json()), "done failed");
    let run = world.run_plan(&[]).exits(0).json();
    assert_eq!((states(&run).as_str(), &run["format"]), ("done done", &json!("checkboxes")));
}

#[test]
fn a_worker_can_read_what_lies_beside_an_ignored_plan() {
    let world = World::for_plans();
    world.sh("echo specs >.gitignore && git add -A && git commit -qm Ignore").ok();
    world.write("project/specs/x/design.md", "THE-DESIGN");
    world.write(
        "project/specs/x/tasks.md",
        plan_of(&[r#"cp "$(sed -n 's/.* Read them in \(.*\):$/\1/p' $prompt)/design.md" a"#]),
    );
    world.mh(&[&["plan", "run", "specs/x/tasks.md", "--merge"], &ON_PI[..]].concat()).ok();
    assert_eq!(world.read("project/a"), "THE-DESIGN");
}

#[test]
fn a_gsd_plan_with_its_summary_is_done() {
    let world = World::for_plans();
    world.write("project/01-PLAN.md", "<task>\n<name>Index</name>\n</task>\n");
    let shown = || states(&world.mh(&["plan", "show", "01-PLAN.md", "--json"]).json());
    assert_eq!(shown(), "todo");
    world.write("project/01-SUMMARY.md", "Done.");
    assert_eq!(shown(), "done");
}

#[test]
fn a_plan_that_is_json_records_its_progress_in_its_own_way() {
    let world = World::for_plans();
    let story = |name: &str| {
        json!({
            "title": name, "steps": [format!("do: touch {name}")], "passes": false,
        })
    };
    let text = format!("{:#}\n", json!({"userStories": [story("a"), story("b")]}));
    world.write("project/prd.json", &text);
    world.sh("git add -A && git commit -qm Plan").ok();
    world.mh(&[&["plan", "run", "prd.json", "--merge"], &ON_PI[..]].concat()).ok();
    assert_eq!(world.read("project/prd.json"), text.replace("false", "true"));
    assert_eq!(world.sh("git ls-files | xargs").ok(), "README.md a b prd.json");
}
