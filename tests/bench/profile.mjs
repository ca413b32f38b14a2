// Divides a turn and a step between our processes and the CLI's, by the times in the supervisor's log.
import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { byProbe, withProbe } from "./bare.mjs";
import { began, direct, ended, turn } from "./latency.mjs";
import { stepTimes } from "./plans.mjs";
import { interleave, report, request, sh } from "./rig.mjs";

const LOGGING = "MULTI_HARNESS_LOG=debug";

/** When the worker's supervisor last logged these words, to the microsecond. */
function logged(worker, words) {
  const log = readFileSync(`${process.env.MULTI_HARNESS_HOME}/sessions/default/${worker}/supervisor.log`, "utf8");
  const [, seconds, fraction] = log.split("\n").findLast((line) => line.includes(words)).match(/^(\S+)(\.\d+)Z/);
  return Date.parse(`${seconds}Z`) + fraction * 1000;
}

/** Listeners for the events that our mod needs, which pass each on and do nothing else. */
const EMPTY_LISTENERS = `
  on("session.state", async (_, event, next) => next(event));
  on("turn.start", async (_, event, next) => next(event));
  on("session.append", { door: ["response", "tool-result", "note", "notice"] }, async (_, event, next) => next(event));
  on("turn.step", async function* (_, event, next) {
    const stream = next(event);
    for await (const chunk of stream) yield chunk;
    return await stream.result;
  });`;

/** Starts Claude with a copy of the probe that has these command hooks and listeners too. */
function startProbe(name, hooks, listeners) {
  const dir = `${process.env.HOME}/probes/${name}`;
  cpSync(`${process.env.HOME}/probes/claude`, dir, { recursive: true });
  writeFileSync(`${dir}/hooks/hooks.json`, JSON.stringify({ modules: ["./register.js"], hooks }));
  const source = readFileSync(`${dir}/hooks/register.js`, "utf8");
  writeFileSync(`${dir}/hooks/register.js`, source.replace("register(on) {", `$&${listeners}`));
  return byProbe("claude", (port) => withProbe.claude(port).with(-1, dir));
}

export async function profileTurn() {
  const emptyHook = { UserPromptSubmit: [{ hooks: [{ type: "command", command: "true", args: [] }] }] };
  const probes = {
    "the probe": await startProbe("plain", {}, ""),
    "with an empty hook": await startProbe("hooked", emptyHook, ""),
    "with empty listeners too": await startProbe("listening", emptyHook, EMPTY_LISTENERS),
  };
  sh(`${LOGGING} multi-harness spawn w -H claude --backend tmux --wait hello; sleep 5`);
  const taken = await interleave([
    async (id) => {
      const [send, wait] = await turn(id, began(`multi-harness send w ${id}`), ended("multi-harness wait w"));
      const { arrived, ended: replied } = await request(id);
      const [toRequest, toSignal] = [arrived - logged("w", "submitting"), logged("w", 'signal="ended"') - replied];
      return { send: send - toRequest, wait: wait - toSignal, "send inside Claude": toRequest, "wait inside Claude": toSignal };
    },
    ...Object.entries(probes).map(([name, probe]) => async (id) => {
      const [send, wait] = await turn(id, direct(probe.submit, id), probe.ended);
      return { [`send ${name}`]: send, [`wait ${name}`]: wait };
    }),
  ]);
  for (const verb of ["send", "wait"]) {
    const beside = Object.fromEntries(["inside Claude", ...Object.keys(probes)].map((name) => [name, taken[`${verb} ${name}`]]));
    report(`claude: our part of \`${verb}\`, ms`, taken[verb], { beside });
  }
}

export async function profileSteps() {
  for (const harness of ["pi", "claude", "codex", "opencode"]) {
    const name = `profile-${harness}`;
    const scripts = Array.from({ length: 16 }, (_, at) => `@@run touch ${name}-${at}\n@@say Done.`);
    const steps = stepTimes(name, scripts, `-H ${harness}`, LOGGING);
    const inside = steps.map((_, at) => logged(`${name}-${at + 2}`, 'signal="ended"') - logged(`${name}-${at + 2}`, "started the harness"));
    const ours = steps.map((took, at) => took - inside[at]);
    report(`Our part of a step on ${harness}, ms`, ours, { beside: { "inside the CLI": inside }, digits: 0 });
  }
}
