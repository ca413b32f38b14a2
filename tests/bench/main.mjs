// Runs the named parts, or all, and prints a Markdown table.
import { batch, waiting } from "./backlog.mjs";
import * as footprint from "./footprint.mjs";
import * as hosts from "./hosts.mjs";
import * as latency from "./latency.mjs";
import * as overhead from "./overhead.mjs";
import { board, largeSteps, long, runnerMemory, steps } from "./plans.mjs";
import * as profile from "./profile.mjs";
import { HEAD, openPane, sh } from "./rig.mjs";
import { sandbox } from "./sandbox.mjs";

const plans = { steps, long, largeSteps, runnerMemory, board };
const parts = { ...latency.parts, ...overhead, ...footprint, ...plans, ...profile, batch, waiting, ...hosts, sandbox };
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(parts);
const unknown = chosen.find((name) => !parts[name]);
if (unknown) {
  console.error(`error: there is no part ${unknown}; use ${Object.keys(parts).join(", ")}`);
  process.exit(2);
}

console.log(HEAD);
for (const name of chosen) {
  // So that no sample pays for starting the server.
  openPane("cat");
  try {
    await parts[name]();
  } finally {
    sh("multi-harness stop --all; tmux kill-server; sleep 2; rm -rf ~/state/{sessions,plans,batches}");
  }
}
process.exit();
