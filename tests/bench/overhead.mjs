// What multi-harness itself costs, with the stand-in harness.
import { fdatasyncSync, openSync, readFileSync, readdirSync, writeFileSync, writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { interleave, mh, now, report, sh, status, timed, useStandIn } from "./rig.mjs";

export async function sync() {
  const file = openSync(`${process.env.HOME}/synced`, "a");
  await interleave({
    "One append and sync"() {
      const start = now();
      writeSync(file, "x".repeat(700));
      fdatasyncSync(file);
      return now() - start;
    },
  });
}

export async function guard() {
  useStandIn();
  mh("spawn", "w", "-H", "claude", "@@hold never");
  const command = 'd=$(mktemp -d) && git ls-files | xargs -I{} cp {} "$d" && (cd "$d" && cargo test 2>&1 | tail -20); rm -rf "$d"';
  writeFileSync("../call", JSON.stringify({ hook_event_name: "PreToolUse", tool_name: "Bash", tool_input: { command } }));
  await sleep(3000);
  await interleave({
    "Guard: one decision, with its hook process": () => timed("for s in ~/state/run/*.sock; do MULTI_HARNESS_SOCKET=$s multi-harness hook <~/call; done").took,
  });
}

export async function baseline() {
  useStandIn();
  sh(`git init -q ~/large; cd ~/large; for d in $(seq 500); do mkdir $d; seq -f "$d %g" 100 | split -l1 - $d/; done; git add .; git commit -qm files; sleep 2; git status; echo x >1/aa`);
  const round = (name, contract) => {
    const { took } = timed(`multi-harness spawn ${name} -H pi --cwd ~/large ${contract} --wait 'say done'`);
    mh("close", name);
    return took;
  };
  await interleave({
    "50,000 files: `git status`": () => timed("git -C ~/large status").took,
    "50,000 files: baseline and comparison": (id) => round(`a${id}`, "--forbid x") - round(`b${id}`, ""),
  });
}

export async function history() {
  useStandIn();
  sh(`for w in young old; do multi-harness spawn $w -H pi --wait 'say up'; done; for n in $(seq 1000); do multi-harness send old --wait 'say hi'; done`);
  const task = (name) => () => timed(`multi-harness send ${name} --wait 'say hi'`).took;
  await interleave({ "`send --wait`, stand-in, a new worker": task("young"), "`send --wait`, stand-in, after 1,000 tasks": task("old") });
  sh("for n in $(seq 98); do multi-harness run -H pi 'say hi'; done");
  await interleave({ "`status` with 100 workers": () => timed("multi-harness status").took });
}

export async function idle() {
  const names = Array.from({ length: 20 }, (_, index) => `w${index}`);
  for (const name of names) mh("spawn", name, "-H", "pi", "--backend", "tmux", "--wait", "@@say up");
  const pids = names.map((name) => status(name).supervisor_pid);
  const field = (path, name) => Number(readFileSync(path, "utf8").match(new RegExp(`^${name}:\\s+(\\d+)`, "m"))[1]);
  const wakeUps = (pid) => readdirSync(`/proc/${pid}/task`).reduce((sum, task) => sum + field(`/proc/${pid}/task/${task}/status`, "voluntary_ctxt_switches"), 0);
  await sleep(5000);
  const before = pids.map(wakeUps);
  await sleep(20_000);
  report("A supervisor's memory (PSS), 20 pi workers in panes", pids.map((pid) => field(`/proc/${pid}/smaps_rollup`, "Pss") / 1000), "MB");
  report("An idle supervisor's wake-ups", pids.map((pid, index) => wakeUps(pid) - before[index]), "in 20 s");
}
