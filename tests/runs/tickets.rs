//! The board, and a ticket's way across it.

use nix::sys::signal::Signal;

use crate::quick::notices::{call, mcp};
use crate::support::*;

const BODY: &str =
    "## Objective\n\nHave a and b.\n\n## Definition of Done\n\n- [ ] a exists\n- [ ] b exists\n";
const DONE: &str = "project/docs/tickets/done/T-001-two-files";

pub fn judged(b_is_met: bool) -> Value {
    json!({
        "lines": [
            {"number": 1, "met": true, "evidence": "a is there"},
            {"number": 2, "met": b_is_met, "evidence": "looked for b"},
        ],
    })
}

pub fn with_ticket() -> World {
    let world = World::for_plans();
    assert_eq!(world.mh_reading(&["ticket", "new", "Two files"], BODY).ok(), "T-001");
    world.answers("draft", &assessment(&["touch a", "touch b"]));
    world.answers("verify", &judged(true));
    world
}

pub fn run(options: &[&'static str]) -> Vec<&'static str> {
    [&["ticket", "run"], &ON_PI[..], options].concat()
}

pub fn board(world: &World) -> String {
    let listed = world.mh(&["ticket", "list", "--json"]).exits(0).json();
    let line = |ticket: &Value| {
        format!("{} {}", ticket["id"].as_str().unwrap(), ticket["status"].as_str().unwrap())
    };
    listed["tickets"].as_array().unwrap().iter().map(line).collect::<Vec<_>>().join(", ")
}

#[test]
fn a_ticket_is_discussed_planned_approved_executed_verified_and_done() {
    let world = with_ticket();
    world.answers(
        "discuss",
        &json!({"questions": [{"question": "Empty files?", "recommendation": "Yes."}]}),
    );
    let pane = world.at_terminal(&run(&[]));
    assert_has!(pane.shows("Your answer"), "1. Empty files? (Recommended: Yes.)");
    assert_eq!(board(&world), "T-001 in-progress");
    pane.submit("Yes, empty.");
    pane.shows("[y/N]");
    assert_has!(world.prompts()[1], "## Decisions\n\nYes, empty.");
    pane.submit("y");
    assert_has!(pane.shows("exit 0"), "next: multi-harness ticket done T-001");
    assert_eq!(board(&world), "T-001 review");
    assert_eq!(world.sh("git status --porcelain; git log --format=%s | wc -l").ok(), "?? docs/\n1");

    let description = world.mh(&["ticket", "done", "T-1"]).ok();
    assert_has!(
        description,
        "# T-001: Two files\n\n## Objective\n\nHave a and b.\n\n## Changes\n\n- Part 1"
    );
    assert_has!(description, "- [x] b exists\n  - Met: looked for b");
    let log = "write the plan,feat(T-001/01): Part 1,feat(T-001/02): Part 2,move to done";
    assert_eq!(
        world.sh("git log --reverse --format=%s | sed '1d; s/^chore(T-001): //' | paste -sd,").ok(),
        log
    );
    assert_eq!((&*board(&world), &*world.sh("git status --porcelain").ok()), ("T-001 done", ""));
    assert_has!(world.read(format!("{DONE}/TASK.md")), "status: done");
    assert_eq!(world.read(format!("{DONE}/PLAN.md")).matches("- [x]").count(), 2);
    assert_has!(world.mh(&run(&["T-001"])).fails(1), "T-001 is done");
    world.mh(&["rm", "T-001"]).ok();
}

#[test]
fn a_line_that_is_not_met_keeps_the_ticket_out_of_review() {
    let world = with_ticket();
    world.answers("verify", &judged(false));
    assert_has!(world.mh(&run(&["--yes"])).fails(3), "not met:\n- b exists: looked for b");
    assert_eq!(board(&world), "T-001 in-progress");
    assert_has!(world.mh(&["ticket", "done", "T-001"]).fails(1), "not verified");

    world.answers("verify", &json!({"lines": [{"number": 1, "met": true, "evidence": "a"}]}));
    world.answers("follow-up", &judged(true));
    world.write("fix", "echo full >b");
    world.mh(&["send", "T-001", "--wait", "Fill b."]).ok();
    let prompts = world.prompts().concat();
    assert_has!(prompts, "The work was rejected: the Definition of Done is not met");
    assert_has!(prompts, "Line 2 has no verdict");
    assert_eq!(board(&world), "T-001 review");
}

#[test]
fn a_pi_tasks_folder_works_as_it_is_with_its_step_files_and_its_map() {
    let world = World::for_plans();
    let dir = "project/.pi/tasks/backlog/T-007-old";
    world.write(
        &format!("{dir}/TASK.md"),
        "---\r\nID: T-007\r\nStatus: Backlog\r\nowner: me\r\n---\r\n# Old one\r\n",
    );
    world.write(
        &format!("{dir}/PLAN.md"),
        "---\ncontext-needed: [STACK.md]\n---\n# Plan\n\nDo it.\n",
    );
    world.write(
        &format!("{dir}/steps/01-first.md"),
        "---\nstatus: done\n---\n## Execute\n\ndo: touch never\n",
    );
    world.write(
        &format!("{dir}/steps/02-second.md"),
        "---\nstatus: todo\n---\n## Execute\n\ndo: touch b\n## Verify\n\nLook.\n",
    );
    world.write("project/.pi/codebase/STACK.md", "It is shell.");
    world.write("project/.pi/codebase/TESTING.md", "It is untested.");
    world.sh("git add -A && git commit -qm Board").ok();
    world.answers("verify", &json!({"lines": [{"number": 1, "met": true, "evidence": "b"}]}));
    world.mh(&run(&[])).exits(4);
    world.mh(&run(&["--yes", "--merge"])).ok();
    assert_has!(world.prompts()[0], "It is shell.");
    assert_lacks!(world.prompts()[0], "It is untested.");
    let done = "project/.pi/tasks/done/T-007-old";
    assert_eq!(
        world.read(format!("{done}/TASK.md")),
        "---\r\nID: T-007\r\nStatus: done\r\nowner: me\r\nbranch: feature/T-007-old\r\n---\r\n# \
         Old one\r\n"
    );
    assert_has!(world.read(format!("{done}/steps/02-second.md")), "status: done");
    assert!(world.exists("project/b") && !world.exists("project/never") && !world.exists(dir));
}

#[test]
fn ids_are_never_shared_in_silence_and_a_broken_ticket_hides_no_other() {
    let world = World::for_plans();
    let made: Vec<_> = (0..6).map(|_| world.start(&["ticket", "new", "Same"])).collect();
    let mut ids: Vec<_> = made.into_iter().map(|new| new.finish().ok()).collect();
    ids.sort();
    assert_eq!(ids, ["T-001", "T-002", "T-003", "T-004", "T-005", "T-006"]);
    world
        .sh("git checkout -qb side; git add -A; git commit -qm Six; git checkout -q main; git \
             clone -q . ~/clone")
        .ok();
    assert_eq!(world.sh("cd ~/clone; multi-harness ticket new Next </dev/null").ok(), "T-007");

    world.mh(&["ticket", "new", "Later", "--priority", "low"]).ok();
    world.mh(&["ticket", "new", "Urgent", "--priority", "Immediate"]).ok();
    world.sh("cp -r ~/clone/docs/tickets/backlog/* docs/tickets/backlog").ok();
    world.write("project/docs/tickets/backlog/T-020-bad/TASK.md", "---\npriority: soon\n---\n");
    assert_eq!(board(&world), "T-008 backlog, T-007 backlog, T-007 backlog");
    let said = world.mh(&["ticket", "list"]).exits(0).stderr;
    assert_has!(said, "T-020-bad has a wrong priority");
    assert_has!(said, "share the id T-007");
    assert_has!(world.mh(&run(&["T-007"])).fails(1), "share the id");
    assert_has!(world.mh(&run(&["T-020"])).fails(1), "wrong priority");

    world.write("project/docs/tickets/backlog/by-hand/TASK.md", "---\nid: T-030\n---\n# By hand\n");
    assert_eq!(world.mh(&["ticket", "new", "Next"]).ok(), "T-031");
}

#[test]
fn a_ticket_in_the_wrong_shape_or_place_is_named_and_keeps_its_id() {
    let world = World::for_plans();
    assert_has!(world.mh(&["ticket", "list"]).exits(0).stderr, "no tickets in docs/tickets");
    world.write("project/.pi/REQUIREMENTS.md", "### R-0001 - Export\n");
    world.write("project/.pi/tasks/backlog/T-004-lone.md", "# Lone\n");
    world.write("project/.pi/tasks/T-002-loose/TASK.md", "# Loose\n");
    let listed = world.mh(&["ticket", "list"]).exits(0);
    assert_has!(listed.stdout, "R-0001");
    assert_has!(listed.stderr, "move it to .pi/tasks/backlog/T-004-lone/TASK.md");
    assert_has!(listed.stderr, "T-002-loose is in none of");
    assert_has!(world.mh(&run(&["T-004"])).fails(1), "is a file");
    world
        .sh("git add -A; git commit -qm Lone; git rm -q .pi/tasks/backlog/*; git commit -qm Gone")
        .ok();
    assert_eq!(world.mh(&["ticket", "new", "Next"]).ok(), "T-005");
}

#[test]
fn the_map_is_written_once_and_then_only_where_its_sources_have_changed() {
    let world = World::for_plans();
    let source =
        "$(grep -q 'codebase: TESTING' $prompt && echo $PWD/tests/one:1-2 || echo README.md)";
    world.write(
        "map",
        format!(r#"printf '{{"markdown":"A page.","sources":["%s","made-up"]}}' {source}"#),
    );
    world.sh("mkdir tests; touch tests/one; git add -A; git commit -qm Tests").ok();
    let written =
        || world.mh(&["ticket", "map", "-H", "pi", "--json"]).exits(0).json()["written"].clone();
    assert_eq!(written().as_array().unwrap().len(), 7);
    assert_has!(world.read("project/docs/codebase/INDEX.md"), "[STACK](STACK.md)");
    world.sh("git add -A; git commit -qm Map").ok();
    assert_eq!(written(), json!([]));
    world.sh("echo more >tests/one; git commit -qam More").ok();
    assert_eq!(written(), json!(["TESTING"]));
    assert_has!(world.prompts()[7], "These have changed since:\ntests/one");
    assert_eq!(world.mh(&["report", "--json"]).json()["total"]["completed"], 8);
    assert_lacks!(world.mh(&["status"]).ok(), "unread");

    world.sh("rm docs/codebase/STACK.md").ok();
    world.write("map", "echo began >~/began; sleep 4321");
    let mapping = world.start(&["ticket", "map", "-H", "pi"]);
    world.until_file("began", "began");
    kill(&mapping.pid(), Signal::SIGINT);
    mapping.finish().exits(1);
    world.until_no_process();
}

#[test]
fn bootstrap_writes_intent_and_a_backlog_and_a_parent_can_use_the_board() {
    let world = World::for_plans();
    let ticket = json!({
        "title": "Copy photos", "objective": "Copy them.", "done": ["They are copied"],
        "implements": [1, 9],
    });
    let later = json!({
        "title": "Sort", "objective": "Sort them.", "done": ["They are sorted"],
        "depends_on": [2, 7],
    });
    world.answers("bootstrap", &json!({
        "vision": "A mirror.", "requirements": ["It copies.", "It resumes."], "roadmap": ["Copy"],
        "tickets": [later, ticket],
    }));
    world.sh("rm -rf .git; git init -q").ok();
    let bootstrap = ["ticket", "bootstrap", "-H", "pi", "Mirror my photos."];
    world.mh(&bootstrap).ok();
    assert_has!(
        world.mh(&["ticket", "list"]).ok(),
        "Sort (after T-001)\n\nNo ticket implements:\nR-0002  It resumes."
    );
    assert_has!(world.mh(&bootstrap).fails(1), "VISION.md exists already");

    world.sh("git add -A; git commit -qm Start").ok();
    world.answers("draft", &assessment(&["touch a"]));
    let mut client = mcp(&world);
    let calls = [
        (json!({"action": "ticket", "task": "Resume\n\nAfter a crash."}), "Wrote T-003"),
        (json!({"action": "ticket"}), "T-003 backlog NORMAL Resume"),
        (
            json!({"action": "ticket", "target": "T-003", "harness": "pi"}),
            "on the branch feature/T-003-resume",
        ),
        (json!({"action": "wait", "target": "T-003"}), "plan T-003: approval"),
    ];
    for (args, reply) in calls {
        client.send(call(1, args));
        assert_has!(client.receive(), reply);
    }
}

#[test]
fn an_edit_of_the_users_copy_is_verified_and_one_copy_is_left() {
    for commits in ["true", "git add -A; git commit -qm Ticket"] {
        let world = with_ticket();
        world.mh(&run(&["--yes"])).ok();
        world
            .sh(&format!(
                "echo '- [ ] c exists' >>docs/tickets/backlog/T-001-two-files/TASK.md; {commits}"
            ))
            .ok();
        let mut verdict = judged(true);
        verdict["lines"]
            .as_array_mut()
            .unwrap()
            .push(json!({"number": 3, "met": false, "evidence": "no c"}));
        world.answers("verify", &verdict);
        assert_has!(world.mh(&["ticket", "done", "T-001"]).fails(1), "- c exists: no c");

        verdict["lines"][2]["met"] = true.into();
        world.answers("verify", &verdict);
        world.mh(&["send", "T-001", "--wait", "c is there now."]).ok();
        world.mh(&["ticket", "done", "T-001"]).ok();
        assert_has!(world.read(format!("{DONE}/VERIFY.md")), "[x] c exists");
        assert_eq!(
            world.sh("git status --porcelain; find docs -name TASK.md").ok(),
            format!("{}/TASK.md", &DONE[8..])
        );
    }
}

#[test]
fn a_ticket_that_was_merged_some_other_way_is_only_moved() {
    for merge in ["merge -q --no-ff --no-commit", "merge -q --squash"] {
        let world = with_ticket();
        world.mh(&run(&["--yes"])).ok();
        let head = world
            .sh(&format!(
                "git {merge} feature/T-001-two-files >&2; git commit -qm Merge; git rev-parse HEAD"
            ))
            .ok();
        world.mh(&["ticket", "done", "T-001"]).ok();
        assert_eq!((&*board(&world), world.sh("git rev-parse HEAD").ok()), ("T-001 done", head));
        assert_lacks!(world.mh(&["report"]).ok(), "not merged");
    }
}

#[test]
fn a_commit_on_the_branch_of_a_ticket_that_is_done_does_not_count_as_merged() {
    let world = with_ticket();
    world.mh(&run(&["--yes", "--merge"])).ok();
    world.sh("cd ~/state/worktrees/t-001-*; touch mine; git add mine; git commit -qm Mine").ok();
    assert_has!(
        world.mh(&["ticket", "done", "T-001"]).exits(0).stderr,
        "`merge T-001` takes what is new"
    );
    world.mh(&["rm", "T-001"]).fails(1);
    world.mh(&["merge", "T-001"]).ok();
    assert!(world.exists("project/mine"));
}

#[test]
fn a_ticket_that_the_drafter_advises_against_is_not_verified_and_the_users_own_branch_outlives_its_run()
 {
    let world = with_ticket();
    world.sh("git branch feature/T-001-two-files").ok();
    world.answers(
        "draft",
        &json!({"evidence": [], "smallest_slice": "It exists.", "recommendation": "reject"}),
    );
    assert_eq!(world.mh(&run(&["--json"])).json()["hint"], "multi-harness send T-001 ADVICE");
    assert_has!(world.mh(&["report"]).ok(), "the drafter advises against it");
    assert_has!(
        world.mh(&["rm", "T-001", "--force"]).exits(0).stderr,
        "was there before the run, and stays"
    );
    world.sh("git rev-parse --verify feature/T-001-two-files").ok();
}

#[test]
fn edits_of_both_copies_overwrite_nothing_and_a_verified_edit_outlasts_a_stash() {
    let world = with_ticket();
    world.sh("git add -A; git commit -qm Ticket").ok();
    world.mh(&run(&[])).exits(4);
    let [users, branchs] =
        ["docs/tickets/backlog", "$MULTI_HARNESS_HOME/worktrees/*/docs/tickets/in-progress"];
    let add = |place: &str, words: &str| {
        world.sh(&format!("sed -i 's/^Have a/{words} &/' {place}/*/TASK.md")).ok()
    };
    add(users, "Mine.");
    add(branchs, "Other.");
    assert_has!(
        world.mh(&run(&["--yes"])).fails(3),
        "has been edited both in your checkout and in"
    );
    world.sh(&format!("sed -i s/Other/Mine/ {branchs}/*/TASK.md")).ok();
    world.mh(&run(&["--yes"])).ok();
    assert_has!(world.mh(&["ticket", "done", "T-001"]).fails(1), "commit or stash");
    world.sh("git stash -q; multi-harness ticket done T-001").ok();
    assert_has!(world.read(format!("{DONE}/TASK.md")), "Mine. Have a");
}
