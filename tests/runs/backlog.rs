//! Many plans and tickets from one command: their order, what they share, and who is told.

use nix::sys::signal::Signal::{SIGHUP, SIGKILL, SIGTERM};

use super::tickets::board;
use crate::support::*;

/// A step that says that it has begun, and then waits for `~/open`.
const HELD: &str = "echo here >~/held; until [ -e ~/open ]; do sleep 0.05; done";

/// Commits plans of one step. Each is its name, what it depends on, and its script.
fn with_plans(plans: &[(&str, &str, &str)]) -> World {
    let world = World::for_plans();
    for (name, needs, script) in plans {
        let script = format!("echo {name} >>~/order; {script}");
        world.write(
            &format!("project/{name}.md"),
            format!("---\ndepends_on: [{needs}]\n---\n{}", plan_of(&[&script])),
        );
    }
    world.sh("git add -A && git commit -qm Plans").ok();
    world
}

fn command(line: &str) -> Vec<&str> {
    ["plan", "run", "-H", "pi", "--review", "none", "--fix-rounds", "0"]
        .into_iter()
        .chain(line.split(' '))
        .collect()
}

fn order(world: &World) -> String {
    world.sh("cat ~/order 2>/dev/null | xargs").ok()
}

fn run(world: &World, name: &str) -> Value {
    world.mh(&["status", name, "--json"]).json()["plans"][0].clone()
}

fn until_run(world: &World, name: &str, wanted: impl Fn(&Value) -> bool) {
    until(|| {
        Some(run(world, name)).filter(&wanted).map(drop).ok_or_else(|| run(world, name).to_string())
    });
}

#[test]
fn a_cycle_or_an_unknown_name_is_refused_before_anything_is_made() {
    let world =
        with_plans(&[("a", "b", ":"), ("b", "a.md", ":"), ("c", "gone.md", ":"), ("d", "", ":")]);
    assert_has!(world.mh(&command("d.md a.md")).fails(1), "a cycle: a.md needs b.md needs a.md");
    assert_has!(
        world.mh(&command("d.md c.md")).fails(1),
        "c.md depends on gone.md, and there is no such plan"
    );
    assert_eq!(world.mh(&["status", "--json"]).json()["plans"], json!([]));
}

#[test]
fn a_failure_holds_up_only_its_dependents_which_start_by_themselves_once_it_is_put_right() {
    let world = with_plans(&[
        ("c", "b", "cp b c"),
        ("b", "a", "cp a b"),
        ("a", "", "echo a >a; touch bug"),
        ("d", "", "touch d"),
    ]);
    let all = [command("c.md b.md a.md d.md --merge --check"), vec!["test ! -e bug"]].concat();
    assert_has!(world.mh(&all).fails(4), "c waits for b.md, but a.md ended as rejected");
    assert_eq!(order(&world), "a d");
    let waiting = run(&world, "b");
    assert_eq!(
        (&waiting["attention"]["kind"], &waiting["waits_for"]),
        (&json!("dependency"), &json!(["a.md"]))
    );
    assert_eq!(states(&waiting), "todo");
    until(|| {
        matches!(&world.processes()[..], [only] if only.contains(" schedule "))
            .then_some(())
            .ok_or("others".into())
    });
    assert_has!(world.mh(&["report"]).ok(), "b waits for a.md, but a.md ended as rejected");

    world.write("follow-up", "rm bug");
    world.mh(&["send", "a", "Remove the bug."]).ok();
    world.mh(&["wait", "--settled"]).ok();
    assert_eq!((&*order(&world), &*world.read("project/c")), ("a d b c", "a\n"));
    let spans = &world.mh(&["report", "b", "--json"]).json()["plans"][0]["spans"];
    assert_eq!((&spans[0]["kind"], &spans[0]["waits_for"]), (&json!("queued"), &json!(["a.md"])));
    world.until_no_process();
    world.mh(&["prune", "--older-than", "0s"]).ok();
    assert_eq!(world.sh("ls ~/state/batches").ok(), "");
}

#[test]
fn without_merge_a_run_builds_on_the_verified_branches_and_lands_only_after_them() {
    let world =
        with_plans(&[("a", "", "echo a >a"), ("b", "", "echo b >b"), ("c", "a, b", "cat a b >c")]);
    world.mh(&command("c.md a.md b.md --jobs 2")).ok();
    assert_eq!(
        world.sh("git show mh/c:c | xargs; ls | xargs").ok(),
        "a b\nREADME.md a.md b.md c.md"
    );
    assert_lacks!(world.mh(&["diff", "c"]).ok(), "b/a\n");
    for merge in [&["merge", "c"][..], &["merge", "c", "--force"]] {
        let refusal = world.mh(merge).fails(1);
        assert_has!(refusal, "c builds on a.md, b.md, which is not merged");
        assert_has!(refusal, "multi-harness merge a");
    }
    assert_eq!(run(&world, "c")["outcome"], "completed");
    world.mh(&["merge", "a", "--squash"]).ok();
    world.mh(&["merge", "b"]).ok();
    world.mh(&["rm", "a", "b"]).ok();
    let merged = world.mh(&["merge", "c"]).exits(0);
    assert_lacks!(merged.stdout.clone() + &merged.stderr, "dropped");
    assert_eq!(
        world.sh("cat c | xargs; git log --no-merges --format=%h -- a | wc -l").ok(),
        "a b\n1"
    );
}

#[test]
fn a_run_waits_for_a_plan_that_another_command_starts_and_not_for_one_that_is_merged() {
    let world = with_plans(&[("a", "", "echo a >a"), ("b", "a", "cp a b"), ("c", "a", "cp a c")]);
    let said = world.mh(&command("b.md --merge")).fails(4);
    assert_has!(said, "b needs a.md, which is not merged, and which this command does not start");
    assert_has!(said, "a.md has not been started");
    world.mh(&command("a.md --merge")).ok();
    world.mh(&["rm", "a"]).ok();
    world.mh(&["wait", "b", "--settled"]).ok();
    assert_eq!(world.mh(&command("c.md --merge --json")).exits(0).json()["batch"], Value::Null);
    assert_eq!(world.sh("cat b c | xargs").ok(), "a a");
}

#[test]
fn the_money_is_the_batchs_also_across_a_resume() {
    let world = with_plans(&["a", "b", "c", "d"].map(|name| (name, "", "date +%N >$$")));
    let all = |total| world.mh(&command(&format!("a.md b.md c.md d.md --max-total-usd {total}")));
    assert_has!(all("0.015").fails(3), "c, d did not start: $0.02 is spent, of a total of $0.01");
    assert_has!(all("0.025").fails(3), "this batch has spent $0.02");
    assert_eq!((&*order(&world), &run(&world, "a")["outcome"]), ("a b c", &json!("completed")));
}

#[test]
fn a_command_that_adds_runs_to_those_left_over_has_its_own_money() {
    let world = with_plans(&["a", "b", "c"].map(|name| (name, "", "date +%N >$$")));
    let said = world.mh(&command("a.md b.md --max-total-usd 0.005")).fails(3);
    assert_has!(said, "next: run the command again with a higher `--max-total-usd`");
    world.mh(&command("a.md b.md c.md --max-total-usd 0.025")).ok();
    assert_eq!(order(&world), "a b c");
}

#[test]
fn a_run_that_is_going_takes_a_job_and_a_plans_priority_orders_the_rest() {
    let held = format!("touch a; {HELD}");
    let world = with_plans(&[("a", "", &held), ("b", "", "touch b"), ("c", "", "touch c")]);
    world.sh("sed -i '1a priority: high' c.md && git commit -qam Hurry").ok();
    world.mh(&command("a.md --detach")).ok();
    world.until_file("held", "here");
    world.mh(&command("a.md b.md c.md --detach")).ok();
    assert_eq!(run(&world, "a")["batch"], run(&world, "b")["batch"]);
    world.write("open", "");
    world.mh(&["wait", "a", "b", "c"]).ok();
    assert_eq!(order(&world), "a c b");
}

#[test]
fn a_run_that_was_merged_is_no_news_when_its_command_is_given_again() {
    let world = with_plans(&[("a", "", "touch a")]);
    world.settings(r#"notify = ["sh", "-c", "cat >>told"]"#);
    for _ in 0..2 {
        world.mh(&command("a.md --merge")).ok();
    }
    world.until_no_process();
    assert_eq!(world.sh("cat ~/told").json_lines().len(), 1);
}

#[test]
fn a_usage_limit_that_one_run_meets_is_known_to_the_next() {
    let script = "case $arguments in *spare*) touch $$;; *) echo '429 rate limit'; exit 1;; esac";
    let world = with_plans(&[("a", "", script), ("b", "", script)]);
    world.mh(&command("a.md b.md --fallback pi:spare")).ok();
    assert_eq!(order(&world), "a a b");
}

#[test]
fn runs_that_fail_alike_stop_the_batch_and_notify_hears_of_that_once() {
    let world = with_plans(
        &["a", "b", "c", "d", "e"].map(|name| (name, "", "echo '401 invalid x-api-key'; exit 1")),
    );
    world.settings(r#"notify = ["sh", "-c", "cat >>told"]"#);
    let said = world.mh(&command("a.md b.md c.md d.md e.md")).fails(3);
    assert_has!(
        said,
        "d, e did not start: the batch stopped after 3 runs in a row had failed alike"
    );
    assert_eq!((&*order(&world), said.matches("the batch stopped").count()), ("a b c", 1));
    world.until_no_process();
    let told = world.sh("sort ~/told").json_lines();
    let told = Vec::from_iter(
        told.iter().map(|run| format!("{} {}", run["plan"], run["outcome"]).replace('"', "")),
    );
    assert_eq!(told, ["a failed", "b failed", "c failed", "d stopped"]);
    let events = world.mh(&["events", "--json"]).json_lines();
    assert_eq!(
        events.iter().filter(|line| line["steps"].is_array() && line["plan"].is_string()).count(),
        5
    );
}

#[test]
fn notify_hears_of_a_worker_with_no_parent_and_its_failure_is_in_why() {
    let world = World::with_stand_in();
    world.settings(
        r#"notify = ["sh", "-c", "cat >>told; until [ -e open ]; do sleep 0.05; done; echo no phone >&2; exit 7"]"#,
    );
    assert_eq!(world.mh(&["spawn", "w", "-H", "pi", "--wait", "say $(hi)"]).ok(), "$(hi)");
    world.until_file("told", "\n");
    world.mh(&["close", "w"]).ok();
    assert_eq!(world.sh("cat ~/told").json()["answer"], "$(hi)");
    world.write("open", "");
    world.until_no_process();
    assert_has!(world.mh(&["why"]).ok(), "notify  sh  failed with exit status: 7: no phone");
}

#[test]
fn a_run_waits_for_room_under_the_ceiling() {
    let world = with_plans(&[("a", "", "touch a")]);
    world.settings("ceilings.live_workers = 1");
    world.spawn("pi", "process", "hang");
    world.mh(&command("a.md --detach")).ok();
    until_run(&world, "a", |run| run["activity"].to_string().contains("waits for room"));
    world.mh(&["stop", "w"]).ok();
    world.mh(&["wait", "a"]).ok();
}

#[test]
fn sigterm_stops_the_runs_a_closed_terminal_does_not_and_a_killed_scheduler_is_replaced() {
    let world = with_plans(&[("a", "", &format!("touch a; {HELD}")), ("b", "", "touch b")]);
    let attending = || {
        world.sh("rm -f ~/held").ok();
        let foreground = world.start(&command("a.md b.md --merge"));
        world.until_file("held", "here");
        until_run(&world, "b", |run| run["activity"] == "queued");
        foreground
    };
    let foreground = attending();
    kill(&foreground.pid(), SIGTERM);
    foreground.finish().exits(3);
    assert_eq!(["a", "b"].map(|name| run(&world, name)["outcome"].clone()), ["stopped", "stopped"]);
    world.until_no_process();

    let foreground = attending();
    kill(&foreground.pid(), SIGHUP);
    foreground.finish().exits(4);
    let waiter = world.start(&["wait", "b"]);
    kill(&world.pid_of(" schedule "), SIGKILL);
    assert_has!(waiter.finish().fails(3), "its scheduler was killed");
    world.mh(&command("a.md b.md --merge --detach")).ok();
    assert_eq!(run(&world, "b")["activity"], "queued");
    world.write("open", "");
    world.mh(&["wait", "a", "b"]).ok();
    assert_eq!(order(&world), "a a b");
}

#[test]
fn a_parent_gets_one_notice_for_each_question_and_one_for_the_batch() {
    let world = with_plans(&[
        ("a", "", "touch a"),
        ("b", "", "harness-ask Which?"),
        ("c", "", &format!("touch c; {HELD}")),
    ]);
    let mut link = Peer::start(world.command("multi-harness", &["link", "pi"]));
    link.receive();
    link.send(json!({"op": "attend", "conversation": "c"}));
    world.mh(&command("a.md b.md c.md --detach --session pi-c")).ok();
    let question = link.receive()["text"].to_string();
    assert!(question.contains("Which?") && !question.contains("plan a:"), "{question}");
    link.send(json!({"op": "received", "conversation": "c"}));
    world.write("open", "");
    let whole = link.receive()["text"].to_string();
    assert!(whole.contains("plan a: completed") && whole.contains("plan c: completed"), "{whole}");
}

/// Three tickets, of which the first and most urgent needs the last. The drafter has the last need
/// the second.
fn with_tickets() -> World {
    let world = World::for_plans();
    let tickets = [
        ("Serve", "IMMEDIATE", "T-3"),
        ("Store", "LOW", ""),
        ("Index", "NORMAL", ""),
        ("Paint", "HIGH", ""),
    ];
    for (number, (title, priority, needs)) in (1..).zip(tickets) {
        let task = format!(
            "---\npriority: {priority}\ndepends_on: [{needs}]\n---\n# {title}\n## Objective\nHave \
             {title}.\n"
        );
        world.write(&format!("project/docs/tickets/backlog/T-00{number}-{title}/TASK.md"), task);
        let needs = ["test -e Index; ", "", "test -e Store; ", ""][number - 1].replace(';', " &&");
        let mut draft = assessment(&[&format!("{needs}touch {title} && echo {title} >>~/order")]);
        (draft["allow"], draft["depends_on"]) =
            (json!([]), if title == "Index" { json!(["T-002"]) } else { json!([]) });
        world.write(&format!("draft-{title}"), draft.to_string());
    }
    world.sh("git add -A && git commit -qm Board").ok();
    world.write("draft", r#"cat ~/draft-$(sed -n 's/^# //p' "$prompt" | head -n 1)"#);
    world.answers(
        "verify",
        &json!({"lines": [{"number": 1, "met": true, "evidence": "It is there."}]}),
    );
    world
}

#[test]
fn all_questions_and_approvals_come_first_and_then_the_tickets_land_by_need_and_priority() {
    let world = with_tickets();
    let question = r#"{"questions": [{"question": "Which colour?", "recommendation": "Red."}]}"#;
    world.write(
        "discuss",
        format!(
            r#"grep -q '^# Paint' "$prompt" && echo '{question}' || echo '{{"questions": []}}'"#
        ),
    );
    let pane =
        world.at_terminal(&["ticket", "run", "--all", "--merge", "-H", "pi", "--review", "none"]);
    assert_has!(pane.shows("Your answer"), "Which colour?");
    pane.submit("Blue.");
    for id in ["T-001", "T-004", "T-003", "T-002"] {
        pane.until(|screen| {
            screen.trim_end().ends_with("[y/N]")
                && screen.contains(&format!("# Plan: {id}"))
                && screen.rfind("# Plan: ") == screen.rfind(&format!("# Plan: {id}"))
        });
        pane.submit("y");
    }
    pane.shows("exit 0");
    assert_eq!(order(&world), "Paint Store Index Serve");
    assert_eq!(board(&world), "T-001 done, T-004 done, T-003 done, T-002 done");
    assert_has!(world.prompts().concat(), "Count on it:\n    T-003: Index. Have Index.");
    assert_eq!(world.sh("git log --merges --format=%s; git status --porcelain").ok(), "");
    assert_has!(
        world.mh(&["ticket", "run", "--all", "--merge", "-H", "pi"]).exits(0).stderr,
        "no ticket is waiting"
    );
}

#[test]
fn a_ticket_that_was_approved_earlier_waits_until_the_questions_of_the_others_are_answered() {
    let world = with_tickets();
    let options = ["-H", "pi", "--review", "none", "--fix-rounds", "0", "--check", "test ! -e bug"];
    let tickets = |ids: &[&'static str]| [&["ticket", "run"], ids, &options].concat();
    let mut draft = assessment(&["echo Store >>~/order; touch Store; test -e ~/open || exit 1"]);
    draft["allow"] = json!([]);
    world.write("draft-Store", draft.to_string());
    world.mh(&tickets(&["T-002", "--yes"])).exits(3);
    world.write("open", "");

    world.write(
        "discuss",
        r#"echo '{"questions": [{"question": "Which?", "recommendation": "Red."}]}'"#,
    );
    let pane = world.at_terminal(&tickets(&["T-002", "T-004"]));
    pane.shows("Your answer");
    assert_eq!(run(&world, "T-002")["activity"], "queued");
    pane.submit("Blue.");
    pane.shows("[y/N]");
    pane.submit("y");
    pane.shows("exit 0");
    assert_has!(order(&world), "Store Paint");
}

#[test]
fn the_next_ticket_is_one_that_can_start() {
    let world = with_tickets();
    let next = || {
        world.mh(&[
            "ticket",
            "run",
            "--yes",
            "--json",
            "--fix-rounds",
            "0",
            "--check",
            "test ! -e Paint",
            "-H",
            "pi",
        ])
    };
    assert_eq!(next().exits(3).json()["plan"], "T-004");
    let waiting = next().exits(4).json();
    assert_eq!((&waiting["plan"], &waiting["waits_for"]), (&json!("T-003"), &json!(["T-002"])));
}
