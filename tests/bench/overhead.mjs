// What multi-harness itself costs, with the stand-in harness.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { fdatasyncSync, openSync, writeFileSync, writeSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { STAND_IN, interleave, mh, now, openPane, report, sh, status, timed } from "./rig.mjs";

const took = (name, command) => async (id) => ({ [name]: (await timed(command.replaceAll("{id}", id))).took });

export async function sync() {
  const file = openSync(`${process.env.HOME}/synced`, "a");
  const taken = await interleave([
    async () => {
      await sleep(100);
      const start = now();
      writeSync(file, "x".repeat(700));
      fdatasyncSync(file);
      return { sync: now() - start };
    },
  ]);
  report("One append and sync, ms", taken.sync);
}

/** The kernel echoes the key, so all that differs is the relay. */
export async function echo() {
  sh(`${STAND_IN} multi-harness spawn w -H pi --backend tmux --wait 'say up'`);
  const keyTo = async (name, pane) => {
    const client = spawn("tmux", ["-C", "attach", "-t", pane], { stdio: ["pipe", "pipe", "ignore"] });
    client.stdout.on("data", (lines) => lines.includes("%output") && client.emit("echo", now()));
    await sleep(500);
    return async () => {
      await sleep(10);
      const start = now();
      client.stdin.write(`send-keys -t ${pane} x\n`);
      return { [name]: (await once(client, "echo"))[0] - start };
    };
  };
  const taken = await interleave([await keyTo("relayed", status("w").pane), await keyTo("direct", openPane("cat"))], 500);
  report("A key's echo in tmux, ms", taken.relayed, { beside: { "no relay": taken.direct }, digits: 2 });
}

export async function guard() {
  mh("spawn", "w", "-H", "claude", "@@hold never");
  const command = 'd=$(mktemp -d) && git ls-files | xargs -I{} cp {} "$d" && (cd "$d" && cargo test 2>&1 | tail -20); rm -rf "$d"';
  const call = (text) => JSON.stringify({ hook_event_name: "PreToolUse", tool_name: "Bash", tool_input: { command: text } });
  writeFileSync("../call", call(command));
  await sleep(3000);
  const hook = `MULTI_HARNESS_SOCKET=${sh("echo ~/state/run/*.sock")} multi-harness hook`;
  if (sh(`${hook} <~/call`) !== "" || !sh(`${hook} <<<'${call("git push --force")}'`).includes("history-rewrite")) throw new Error("the guard is not deciding");
  report("A guard decision, with its hook process, ms", (await interleave([took("hook", `${hook} <~/call`)])).hook);
}

/** Each figure is the time with the option, less the time without. */
export async function large() {
  sh(`git init -q ~/large; cd ~/large; for d in $(seq 1000); do mkdir $d; seq -f "$d %g" 100 | split -l1 - $d/; done
    git add .; git -c gc.auto=0 commit -qm files; sleep 2; git status; echo x >1/aa; sync`);
  const spawned = async (name, options) => (await timed(`${STAND_IN} multi-harness spawn ${name} -H pi --cwd ~/large ${options} --wait 'say done'`)).took;
  const sent = async (name) => (await timed(`multi-harness send ${name} --wait 'say done'`)).took;
  const contract = async (id) => {
    const first = (await spawned(`a${id}`, "--forbid x")) - (await spawned(`b${id}`, ""));
    const verifying = (await sent(`a${id}`)) - (await sent(`b${id}`));
    mh("close", `a${id}`, `b${id}`);
    return { first, verifying };
  };
  const taken = await interleave([took("git", "git -C ~/large status"), contract]);
  report("Verifying 100,000 files, ms", taken.verifying, { beside: { "`git status`": taken.git, "with the baseline": taken.first }, digits: 0 });

  const worktree = async (id) => {
    const start = async (name, options) => (await timed(`${STAND_IN} multi-harness spawn ${name} -H pi --cwd ~/large ${options} hang`)).took;
    const ours = (await start(`a${id}`, "--worktree")) - (await start(`b${id}`, ""));
    sh(`multi-harness stop --all; multi-harness rm --force a${id}; sync`);
    return { ours };
  };
  const bare = async (id) => {
    const { took } = await timed(`git -C ~/large worktree add -q -b ${id} ~/plain`);
    sh("git -C ~/large worktree remove ~/plain; sync");
    return { bare: took };
  };
  const made = await interleave([worktree, bare], 8);
  report("A worktree of 100,000 files, 8 samples, ms", made.ours, { beside: { "`git worktree add`": made.bare }, digits: 0 });
}

export async function history() {
  const crowded = "MULTI_HARNESS_HOME=~/crowded multi-harness";
  const endWorkers = (count) => sh(`seq ${count} | ${STAND_IN} xargs -P2 -I{} env ${crowded} run -H pi 'say {}'`);
  endWorkers(100);
  report("`status` with 100 workers, ms", (await interleave([took("status", `${crowded} status`)])).status);
  endWorkers(900);

  const tasks = (program, name, count) => sh(`${STAND_IN} ${program} spawn ${name} -H pi --backend tmux 'say up'; for n in $(seq ${count}); do ${program} send ${name} --wait 'say hi'; done`);
  const workers = { young: ["multi-harness", 9], old: ["multi-harness", 999], among: [crowded, 9] };
  Object.entries(workers).forEach(([name, [program, count]]) => tasks(program, name, count));
  const steps = ([name, [program]]) => [took(`send ${name}`, `${program} send ${name} 'say hi'`), () => sleep(20, {}), took(`wait ${name}`, `${program} wait ${name}`)];
  const taken = await interleave(Object.entries(workers).flatMap(steps));
  for (const verb of ["send", "wait"]) {
    report(`\`${verb}\` from task 1,000 on, ms`, taken[`${verb} old`], { beside: { "from task 10": taken[`${verb} young`] } });
    report(`\`${verb}\` among 1,000 ended workers, ms`, taken[`${verb} among`], { beside: { "among none": taken[`${verb} young`] } });
  }
}

export async function record() {
  const worker = (name) => `multi-harness spawn ${name} -H pi 'say up'; for n in $(seq 99); do multi-harness send ${name} "say answer $n"; done
    multi-harness wait ${name}; multi-harness close ${name}`;
  sh(`export ${STAND_IN}; for side in a b; do for w in $(seq 50); do ${worker("$side$w")}; done >/dev/null 2>&1 & done; wait`);
  if (JSON.parse(mh("report", "--json")).total.completed !== 10_000) throw new Error("not all tasks were completed");
  const taken = await interleave([took("page", "multi-harness report --html ~/night.html"), took("attest", "multi-harness attest")], 10);
  report("`report --html` of 10,000 tasks, 10 samples, ms", taken.page, { beside: { "`attest`": taken.attest }, digits: 0 });
}
