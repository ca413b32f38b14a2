// How close a batch comes to its ideal schedule, and what runs that wait cost.
import { mkdirSync, writeFileSync } from "node:fs";
import { megabytes, pids, wakeUps } from "./processes.mjs";
import { STAND_IN, report, sh, timed } from "./rig.mjs";

const [RUNS, JOBS, STEP_SECONDS] = [50, 8, 10];

/** Each run needs up to two earlier ones. The seed is fixed, so that every measurement is of the same graph. */
function graph(count) {
  let seed = 1;
  const below = (limit) => (seed = (seed * 48271) % 2147483647) % limit;
  return Array.from({ length: count }, (_, at) => [...new Set(Array.from({ length: at && below(3) }, () => below(at)))]);
}

/** No schedule can have fewer rounds than the longest chain, or than the runs take on all the jobs. */
function leastRounds(needs) {
  const depths = [];
  for (const own of needs) depths.push(1 + Math.max(0, ...own.map((at) => depths[at])));
  return Math.max(...depths, Math.ceil(needs.length / JOBS));
}

function writePlans(folder, needs, script) {
  mkdirSync(folder);
  for (const [at, own] of needs.entries()) {
    writeFileSync(`${folder}/${folder}${at}.md`, `---\ndepends_on: [${own.map((other) => folder + other)}]\n---\n- [ ] do: ${script(at)}\n`);
  }
  sh("git add -A; git commit -qm Plans");
  return `${STAND_IN} multi-harness plan run ${folder}/*.md -H pi --review none --backend process --merge --jobs ${JOBS}`;
}

export async function batch() {
  const needs = graph(RUNS);
  const command = writePlans("graph", needs, (at) => `sleep ${STEP_SECONDS}; touch graph-${at}`);
  const { took } = await timed(`${command} 2>&1`);
  report(`${RUNS} runs on ${JOBS} jobs, s`, [took / 1000], { beside: { ideal: [leastRounds(needs) * STEP_SECONDS] } });
}

/** They all wait for a plan that nobody has started. */
export async function waiting() {
  const command = writePlans("wait", [[], ...Array.from({ length: 1000 }, () => [0])], () => "true");
  const { took } = await timed(`${command.replace("*.md", "wait[1-9]*.md")} --detach 2>&1`);
  sh("multi-harness wait wait1000 || multi-harness wait wait999 || true");
  const ours = pids("multi-harness (schedul[e]|run-pla[n]|supervis[e])");
  const [woken] = await wakeUps(ours);
  report("Queuing 1,000 runs, s", [took / 1000]);
  report("Processes of 1,000 waiting runs", [ours.length], { digits: 0 });
  report("Their memory, MB", ours.map(megabytes));
  report("Their wake-ups in 20 s", woken, { digits: 0 });
}
