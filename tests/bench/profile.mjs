// Divides a turn and a step between our processes and the CLI's, by the times in the supervisor's log.
import { readFileSync } from "node:fs";
import { began, ended, turn } from "./latency.mjs";
import { stepTimes } from "./plans.mjs";
import { interleave, report, request, sh } from "./rig.mjs";

const LOGGING = "MULTI_HARNESS_LOG=debug";

/** When the worker's supervisor last logged these words, to the microsecond. */
function logged(worker, words) {
  const log = readFileSync(`${process.env.MULTI_HARNESS_HOME}/sessions/default/${worker}/supervisor.log`, "utf8");
  const [, seconds, fraction] = log.split("\n").findLast((line) => line.includes(words)).match(/^(\S+)(\.\d+)Z/);
  return Date.parse(`${seconds}Z`) + fraction * 1000;
}

export async function profileTurn() {
  sh(`${LOGGING} multi-harness spawn w -H claude --backend tmux --wait hello; sleep 5`);
  const taken = await interleave([
    async (id) => {
      const [send, wait] = await turn(id, began(`multi-harness send w ${id}`), ended("multi-harness wait w"));
      const { arrived, ended: replied } = await request(id);
      const [toRequest, toSignal] = [arrived - logged("w", "submitting"), logged("w", 'signal="ended"') - replied];
      return { send: send - toRequest, toRequest, wait: wait - toSignal, toSignal };
    },
  ]);
  report("claude: our part of `send`, ms", taken.send, { beside: { "inside Claude": taken.toRequest } });
  report("claude: our part of `wait`, ms", taken.wait, { beside: { "inside Claude": taken.toSignal } });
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
