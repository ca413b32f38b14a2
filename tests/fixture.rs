//! State that a release wrote opens, whole, in every later one. A folder in `fixtures/` is never
//! changed.

mod record_runs;
mod runs;
mod site;

use nix::sys::signal::Signal::SIGKILL;

use crate::support::*;

/// What stands for the home directory in a fixture.
const HOME: &str = "/home/user";
const WORKERS: [&str; 4] = ["default/talk", "default/fix", "other/late", "other/dead"];

fn fixture(format: u32) -> String {
    format!("{}/tests/fixtures/format-{format}", env!("CARGO_MANIFEST_DIR"))
}

/// A world whose project has the same commit every time.
fn world() -> World {
    let world = World::new();
    world
        .sh("GIT_COMMITTER_DATE='1800000000 +0000' git commit -q --amend --no-edit --date \
             '1800000000 +0000'")
        .ok();
    world
}

fn replace(world: &World, dir: &str, from: &str, to: &str) {
    world.sh(&format!("grep -rlIF '{from}' '{dir}' | xargs sed -i 's|{from}|{to}|g'")).ok();
}

/// All that the commands tell of the state.
fn account(world: &World) -> Value {
    let ask = |args: &[&str]| {
        let printed = world
            .mh(&[args, &["--json"]].concat())
            .stdout
            .replace(world.home.to_str().unwrap(), HOME);
        printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>()
    };
    let mut account = json!({
        "status": ask(&["status", "--all"]), "why": ask(&["why", "99"]),
        "diff": ask(&["diff", "fix"]),
    });
    for worker in WORKERS {
        let mut logs = ask(&["logs", worker]);
        let count = logs.iter().filter(|event| event["event"] == "queued").count();
        let results: Vec<_> =
            (1..=count).map(|task| ask(&["result", &format!("{worker}.{task}")])).collect();
        // A supervisor's death is dated by whoever finds it.
        logs.iter_mut()
            .filter(|_| worker == "other/dead")
            .for_each(|event| event["at"] = Value::Null);
        account[worker] = json!({"logs": logs, "results": results});
    }
    account["other/dead"]["results"][0][0]["duration_ms"] = Value::Null;
    account["other/dead"]["logs"].as_array_mut().unwrap().retain(|event| event["event"] != "ended");
    account
}

/// Later releases may add fields.
fn assert_covers(now: &Value, then: &Value, path: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => {
            fields
                .iter()
                .for_each(|(key, value)| assert_covers(&now[key], value, &format!("{path}.{key}")));
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            now.iter()
                .zip(then)
                .for_each(|(now, then)| assert_covers(now, then, &format!("{path}[]")));
        }
        _ => assert!(
            now == then,
            "{path} is {:.500}, and was {:.500}",
            now.to_string(),
            then.to_string()
        ),
    }
}

#[test]
fn format_1_opens_whole_and_its_workers_go_on() {
    let world = world();
    let fixture = fixture(1);
    let restore = r#"cp -r "$0/state" ~; chmod 700 ~/state; cd ~/state
        for w in sessions/*/*; do mkdir -p $w/outbox; done
        sed -i "s|$1|$HOME|" trusted/*; mv trusted/* trusted/$(sha256sum trusted/* | cut -c-64)
        tree=$(ls worktrees); mv worktrees/$tree ~/changes
        git -C ~/project worktree add -q -b mh/$tree ~/state/worktrees/$tree; cp -r ~/changes/* worktrees/$tree"#;
    world.run("bash", &["-ec", restore, &fixture, HOME]).ok();
    replace(&world, &format!("{}/state", world.home.display()), HOME, world.home.to_str().unwrap());
    let then = serde_json::from_str(&world.read(format!("{fixture}/account.json"))).unwrap();
    assert_covers(&account(&world), &then, "");
    let before = world.mh(&["attest", "--all", "--json"]).exits(0).json();
    assert!(before["unchained"].as_u64() > Some(0));
    assert_eq!(world.mh(&["report", "--all", "--json"]).json()["errors"], json!([]));

    assert_eq!(world.mh(&["send", "talk", "--wait", "@@say again"]).ok(), "again");
    assert_has!(world.model.request("@@say again").raw, "Which branch?");
    world.mh(&["merge", "fix"]).ok();
    assert_eq!(world.read("project/made"), "made\n");
    world.mh(&["attest", "--all", "--expect", before["digest"].as_str().unwrap()]).ok();
    world.write(
        "project/.multi-harness/roles/own.md",
        "---\ndescription: trusted still\n---\nText.",
    );
    assert_has!(world.mh(&["roles"]).ok(), "trusted still");
}

/// Leaves every kind of record in the world's state.
fn live_through_everything(world: &World) {
    let send = |args: &[&str]| world.mh(&[&["send", "talk"], args].concat()).ok();
    let asks = "export default (pi) => pi.on('tool_call', async ({input}, ctx) => void \
                (input.command == 'ls' && await ctx.ui.confirm('Sure?', '')))";
    world.write(".pi/agent/extensions/ask.js", asks);
    world.mh(&["trust"]).ok();
    let first = "@@flaky\n@@run harness-done all well; git push --force nowhere\n@@run \
                 harness-done all well\n@@say é";
    world
        .mh(&[
            "spawn",
            "talk",
            "-H",
            "pi",
            "--backend",
            "tmux",
            "--role",
            "developer",
            "--wait",
            first,
        ])
        .ok();
    world.ended(&send(&["@@fail 429"]), "failed");
    world.ended(&send(&["@@run harness-ask 'Which branch?'"]), "needs_input");
    world.needs(&send(&["@@run ls"]), "blocked");
    world.mh(&["keys", "talk", "Enter"]).ok();
    world.ended("talk", "completed");
    world.needs(&send(&["--max-time", "1s", "@@hold never"]), "overdue");
    world.mh(&["interrupt", "talk"]).ok();
    world.ended(&send(&["@@big 32784"]), "completed");
    send(&["@@hold never\n@@say stopped"]);
    world.model.request("@@say stopped");
    send(&["queued"]);
    world.mh(&["stop", "talk"]).ok();

    world.settings("park_after = '50ms'");
    let contract = [
        "--worktree",
        "--allow",
        "src",
        "--forbid",
        "secret",
        "--check",
        "test -e made",
        "--fix-rounds",
        "1",
    ];
    world
        .mh(&[&["spawn", "fix", "-H", "pi"], &contract[..], &["@@run echo made >made"]].concat())
        .ok();
    world.ended("fix", "rejected");
    world.mh(&["amend", "fix", "--allow", "made", "--reason", "It belongs there."]).ok();
    world.mh(&["send", "fix", "@@say left unread"]).ok();
    world.until_status("fix", |status| {
        status["outcome"] == "completed" && status["supervisor_pid"].is_null()
    });

    world
        .mh(&[
            "spawn",
            "late",
            "-H",
            "pi",
            "--session",
            "other",
            "--max-time",
            "1s",
            "@@hold never",
        ])
        .ok();
    world.ended("other/late", "timed_out");
    world.mh(&["close", "other/late"]).ok();
    world.mh(&["spawn", "dead", "-H", "pi", "--session", "other", "@@hold never"]).ok();
    kill(
        &world.until_status("other/dead", |status| !status["elapsed_ms"].is_null())["supervisor_pid"],
        SIGKILL,
    );
    world.sh("flock ~/state/sessions/other/dead/alive true").ok();
}

#[test]
#[ignore = "writes the workers' fixture of a new format"]
fn record_workers() {
    let world = world();
    live_through_everything(&world);
    let format =
        world.sh("grep -oP '\"format\": \\K\\d+' ~/state/sessions/default/talk/worker.json").ok();
    let fixture = fixture(format.parse().unwrap());
    // Less what is not state: the build, logs for people, and pi's own system prompt.
    let keep = r#"mkdir "$0"; cp -r ~/state "$0"; cd "$0/state"; rm -r assets current run worktrees/*/.git
        find . -name supervisor.log -o -name events.jsonl -o -name screen.txt | xargs rm
        sed -Ei 's/"message"(.*)"message":."role":"system".*/"custom"\1"customType":"cut"}/' sessions/*/*/pi-session.jsonl"#;
    world.run("bash", &["-ec", keep, &fixture]).ok();
    replace(&world, &fixture, world.home.to_str().unwrap(), HOME);
    world.write(&format!("{fixture}/account.json"), format!("{:#}\n", account(&world)));
}
