// What a plan's runner adds, and what a large board costs.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { STAND_IN, interleave, mh, report, sh, timed } from "./rig.mjs";

/** The time from each step's commit to the next one's. */
export function stepTimes(name, steps, options, environment = "") {
  writeFileSync(`${name}.md`, steps.map((step, at) => `## Task ${at + 1}: Part ${at + 1}\n\n${step}\n\n- [ ] Done\n`).join("\n"));
  sh(`git add -A; git commit -qm Plan; ${environment} multi-harness plan run ${name}.md --review none --check true --backend process ${options}`);
  const commits = mh("logs", name, "--json").split("\n").map(JSON.parse).filter(({ event }) => event === "committed");
  return commits.slice(1).map(({ at }, index) => Date.parse(at) - Date.parse(commits[index].at));
}

const BARE = { pi: "pi -p", claude: "claude --permission-mode bypassPermissions -p", codex: "codex exec", opencode: "opencode run" };

/** Plans and bare runs take turns, so that a slow spell falls on both. */
export async function steps() {
  for (const [harness, bare] of Object.entries(BARE)) {
    const script = (file) => `@@run touch ${file}\n@@say Done.`;
    const [ours, alone] = [[], []];
    for (let round = 0; round < 3; round++) {
      ours.push(...stepTimes(`${harness}${round}`, Array.from({ length: 6 }, (_, at) => script(`${harness}-${at}`)), `-H ${harness}`));
      for (let at = 0; at < 5; at++) alone.push((await timed(`${bare} 'Do this.\n${script("~/bare")}' </dev/null 2>&1; bash -c true`)).took);
    }
    report(`A step of a plan on ${harness}, ms`, ours, { beside: { "the bare CLI": alone }, digits: 0 });
  }
}

export async function long() {
  const times = stepTimes("long", Array.from({ length: 200 }, (_, at) => `do: touch ${at}`), "-H pi", STAND_IN);
  report("A stand-in's step, from 171 to 200, ms", times.slice(-30), { beside: { "from 2 to 31": times.slice(0, 30) }, digits: 0 });
}

/** What a large repository adds to a step is the time there, less the time in a small one. */
export async function largeSteps() {
  const times = (name) => stepTimes(name, Array.from({ length: 16 }, (_, at) => `do: touch ${name}-${at}`), "-H pi", STAND_IN);
  const small = times("small");
  const home = process.cwd();
  sh(`git init -q ~/wide; cd ~/wide; git config gc.auto 0; for d in $(seq 1000); do mkdir $d; seq -f "$d %g" 100 | split -l1 - $d/; done
    git add .; git commit -qm files; sleep 2; git status; sync`);
  process.chdir(`${process.env.HOME}/wide`);
  const large = times("wide");
  const taken = await interleave([async () => ({ git: (await timed("git status")).took })], 15);
  process.chdir(home);
  report("A stand-in's step on 100,000 files, ms", large, { beside: { "on a few": small, "`git status`": taken.git }, digits: 0 });
}

/** The runner's peak, read while its second step is held. The hook prints as much as the file holds. */
export async function runnerMemory() {
  writeFileSync("heavy.md", "- [ ] do: head -c 300M /dev/urandom >model.bin\n- [ ] do: echo >~/tmp/held; sleep 600\n");
  writeFileSync(".git/hooks/pre-commit", "#!/bin/sh\nyes | head -c 300M\n", { mode: 0o755 });
  sh(`mkfifo ~/tmp/held; ${STAND_IN} multi-harness plan run heavy.md -H pi --review none --check true --backend process --detach; cat ~/tmp/held`);
  const { pid } = JSON.parse(mh("status", "heavy", "--json")).plans[0];
  const peak = readFileSync(`/proc/${pid}/status`, "utf8").match(/VmHWM:\s*(\d+)/)[1];
  sh("rm .git/hooks/pre-commit heavy.md; multi-harness stop heavy; multi-harness rm --force heavy");
  report("A runner's peak memory, with a file of 300 MB, MB", [(peak * 1024) / 1e6]);
}

export async function board() {
  for (let number = 1; number <= 1000; number++) {
    const id = `T-${String(number).padStart(3, "0")}`;
    const dir = `docs/tickets/${number % 4 ? "done" : "backlog"}/${id}-work`;
    mkdirSync(dir, { recursive: true });
    const front = `id: ${id}\ntitle: "Fix: the work, part ${number}"\nstatus: done\npriority: NORMAL\nbranch: feature/${id}-work\nimplements: [R-0001]`;
    writeFileSync(`${dir}/TASK.md`, `---\n${front}\n---\n\n## Context\n\n${"Some words. ".repeat(100)}\n`);
  }
  sh("git add -A; git commit -qm Board; for n in 004 008 012 016 020; do git branch feature/T-$n-work $(git commit-tree -p HEAD -m x HEAD^{tree}); done");
  const taken = await interleave([async () => ({ list: (await timed("multi-harness ticket list")).took })]);
  report("`ticket list` with 1,000 tickets, 5 of them on branches, ms", taken.list);
}
