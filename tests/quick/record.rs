//! The morning after: `report`, `attest` and `handoff`.

use crate::support::*;

const HOSTILE: &str = "</script><script>alert(1)</script><!--";

/// A plan that is rejected at its second step, a worker that asks, one that has failed, and one
/// with work to merge.
fn night() -> World {
    let world = World::with_plan(&["touch a; echo Made a.", "touch broken"]);
    world.run_plan(&["--check", "! ls broken", "--fix-rounds", "0"]).exits(3);
    world.mh(&["spawn", "asks", "-H", "pi", "--wait", "sh harness-ask 'Which one?'"]).exits(3);
    world.mh(&["spawn", "dies", "-H", "pi", "--wait", "sh kill -9 $PPID"]).exits(3);
    world
        .mh(&[
            "spawn",
            "fix",
            "-H",
            "pi",
            "--worktree",
            "--wait",
            &format!("sh echo '{HOSTILE}' >page"),
        ])
        .ok();
    world.mh(&["spawn", "over", "-H", "pi", "--max-time", "9h", "say no"]).exits(1);
    world
}

#[test]
fn a_report_says_what_needs_a_person_and_keeps_unknown_cost_unknown() {
    let world = night();
    let report = world.mh(&["report", "--json"]).exits(0).json();
    let commands: Vec<_> = report["needs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|need| need["command"].as_str().unwrap())
        .collect();
    assert_eq!(
        commands,
        [
            "multi-harness send p ADVICE",
            "multi-harness send asks",
            "multi-harness send dies ADVICE",
            "multi-harness merge fix"
        ]
    );
    assert_eq!(
        (&report["total"]["cost_usd"], &report["total"]["known_cost_usd"]),
        (&Value::Null, &json!(0.04))
    );
    assert_eq!(
        (&report["by_plan"][0]["name"], &report["by_plan"][0]["cost_usd"]),
        (&json!("p"), &json!(0.02))
    );
    assert_eq!(report["refusals"][0]["rule"], "ceilings.max_time");
    assert_eq!(world.mh(&["report", "p", "--json"]).json()["total"]["tasks"], 2);

    let screen = world.mh(&["report", "--html", "../night.html"]).ok();
    assert_has!(screen, "$0.04 + unknown");
    assert!(screen.lines().count() <= 60, "{screen}");
    let page = world.read("night.html");
    assert_has!(page, r"+\u003c/script>\u003cscript>alert(1)");
    assert_lacks!(page, HOSTILE);
    assert_has!(page, "default-src 'none'");
}

#[test]
fn attest_names_what_was_altered_and_a_digest_shows_a_cut() {
    let world = night();
    world.mh(&["stop", "--all"]).ok();
    let digest = world.mh(&["attest"]).ok();
    world.sh("cp -a $MULTI_HARNESS_HOME ~/kept").ok();
    let alterations = [
        (
            "sed -i 1s/Which/Whose/ sessions/default/asks/journal.jsonl",
            "asks/journal.jsonl, entry 1",
        ),
        ("sed -i 2d sessions/default/fix/journal.jsonl", "fix/journal.jsonl, entry 2"),
        ("sed -i '2{h;d};3G' sessions/default/p-1/journal.jsonl", "p-1/journal.jsonl, entry 2"),
        ("echo more >>sessions/default/fix/tasks/1/prompt.txt", "prompt.txt"),
        ("echo All is well. >sessions/default/p-1/tasks/1/answer.txt", "answer.txt"),
        (
            "sed -i '/\"approved\"/s/at a shell/in a dream/' plans/default.p/journal.jsonl",
            "default.p/journal.jsonl, entry 5",
        ),
        ("sed -i s/refused/allowed/ decisions/default.over.jsonl", "default.over.jsonl, entry 1"),
        ("sed -i '$d' plans/default.p/journal.jsonl", "was cut here"),
        ("rm -r sessions/default/dies", "was deleted"),
    ];
    for (alter, named) in alterations {
        world.sh(&format!("cd $MULTI_HARNESS_HOME; {alter}")).ok();
        assert_has!(world.mh(&["attest", "--expect", &digest]).fails(1), named);
        world.sh("cp -af ~/kept/sessions ~/kept/plans ~/kept/decisions $MULTI_HARNESS_HOME").ok();
    }
    assert_eq!(world.mh(&["attest", "--json"]).json()["digest"], digest);
    world.mh(&["send", "asks", "--wait", "say That one."]).ok();
    assert_has!(world.mh(&["attest", "--expect", &digest]).exits(0).stderr, "added since");
    assert_eq!(world.mh(&["attest", "p", "--json"]).json()["intact"], true);
}

#[test]
fn a_handoff_has_what_a_successor_needs_in_under_4_kb() {
    let world = night();
    let plan = world.mh(&["handoff", "p"]).ok();
    for part in [
        "1. Part 1 (done) Made a.",
        "Committed files: a, p.md",
        "Changed files: broken",
        "Failing check `! ls broken`",
    ] {
        assert_has!(plan, part);
    }
    assert_has!(world.mh(&["handoff", "asks"]).ok(), "Open question:\n    Which one?");

    for _ in 0..8 {
        world.mh(&["send", "fix", "--wait", &format!("big 50000\n{}", "é".repeat(9000))]).ok();
    }
    for scope in [&["handoff"][..], &["handoff", "fix"]] {
        let brief = world.mh(scope).ok();
        assert!(brief.len() < 4000, "{}", brief.len());
        assert_has!(brief, "Changed files: page");
    }
    world.sh("multi-harness handoff p | multi-harness spawn next -H pi --wait").ok();
    assert_has!(world.prompts().last().unwrap(), "You are taking over from plan p.");
}
