// What waiting costs: memory, wake-ups and inotify instances.
import { setTimeout as sleep } from "node:timers/promises";
import { promptArgs } from "./bare.mjs";
import { megabytes, pids, range, waitForAll, wakeUps, watchers } from "./processes.mjs";
import { STAND_IN, hasHcom, mh, model, openPane, report, request, sh, status, timed } from "./rig.mjs";

export async function idle() {
  for (const name of range(20)) mh("spawn", name, "-H", "pi", "--backend", "tmux", "--wait", "hello");
  for (const id of hasHcom ? range(20).map(() => crypto.randomUUID()) : []) {
    openPane("hcom", "pi", "--hcom-prompt", id);
    await request(id);
  }
  const [ours, peers] = [pids("multi-harness supervis[e]"), pids("hcom pt[y]")];
  const [ourWakeUps, peerWakeUps] = await wakeUps(ours, peers);
  report("Memory for each of 20 pi workers, MB PSS", ours.map(megabytes), { hcom: hasHcom && peers.map(megabytes) });
  report("An idle supervisor's wake-ups in 20 s", ourWakeUps, { hcom: hasHcom && peerWakeUps, digits: 0 });

  await model({ shut: "twenty" });
  for (const name of range(20)) mh("send", name, `@@hold twenty\n@@say ${name}`);
  await model({ find: "@@hold twenty", count: 20 });
  await holdUnderOneWaiter("20 pi workers", () => model({ open: "twenty" }), ({ worker, answer }) => answer === worker);
}

export async function crowd() {
  for (const name of range(200)) sh(`${STAND_IN} multi-harness spawn ${name} -H pi --wait 'say up'; multi-harness send ${name} hang`);
  const stopAll = async () => report("`stop --all` with 200 stand-ins, s", [(await timed("multi-harness stop --all")).took / 1000]);
  await holdUnderOneWaiter("200 stand-ins", stopAll, ({ outcome }) => outcome === "stopped");
}

async function holdUnderOneWaiter(what, release, isRight) {
  const count = JSON.parse(mh("status", "--json")).workers.length;
  const reports = waitForAll();
  await sleep(1000);
  const waiter = pids("multi-harness wai[t]");
  report(`A waiter's wake-ups in 20 s, with ${what}`, (await wakeUps(waiter))[0], { digits: 0 });
  report(`inotify instances in all, with ${what}`, [pids("multi-harness (supervis[e]|wai[t])").reduce((sum, pid) => sum + watchers(pid), 0)], { digits: 0 });
  await release();
  if ((await reports).filter(isRight).length !== count) throw new Error(`the waiter missed some of ${what}`);
}

export async function links() {
  for (const harness of Object.keys(promptArgs)) {
    const spawn = JSON.stringify({ name: harness, harness: "pi", task: "hello" });
    openPane("env", "MULTI_HARNESS_BACKEND=process", "multi-harness", "lead", harness, "--", ...promptArgs[harness](`Hello.\n@@tool multi_harness ${spawn}`));
    await request(`${harness}.1 (pi): completed`);
  }
  // Until then, parking changes their journals.
  while (Object.keys(promptArgs).some((harness) => status(harness).supervisor_pid)) await sleep(1000);
  const parents = pids("multi-harness (lin[k]|mc[p])");
  if (parents.length !== 4) throw new Error(`${parents.length} links were found`);
  report("The most wake-ups in 20 s of the four parents' links", [Math.max(...(await wakeUps(parents))[0])], { digits: 0 });
  report("Processes of a parked worker", [pids("multi-harness supervis[e]").length], { digits: 0 });
}

export async function runner() {
  const plans = range(20).map((name) => `~/${name}.md`).join(" ");
  sh(`for plan in ${plans}; do printf -- '- [ ] do: touch a\\n- [ ] do: touch ~/tmp/held-$$; sleep 999\\n' >$plan; done
    ${STAND_IN} multi-harness plan run ${plans} -H pi --review none --jobs 20 --detach
    until [ "$(ls ~/tmp | grep -c held-)" = 20 ]; do sleep 1; done`);
  const runners = JSON.parse(mh("status", "--json")).plans.map(({ pid }) => pid);
  const [woken] = await wakeUps(runners);
  report("Memory of each of 20 plans' runners, MB", runners.map(megabytes));
  report("Wake-ups of a runner that waits", woken, { digits: 0 });
}
