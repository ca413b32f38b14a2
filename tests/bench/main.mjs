// Runs the named parts, or all, and prints a Markdown table.
import * as latency from "./latency.mjs";
import * as overhead from "./overhead.mjs";
import { sh } from "./rig.mjs";

const parts = { ...overhead, ...latency };
const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(parts);
console.log("| Measure | Median | p95 | Samples |\n|---|---|---|---|");
for (const name of chosen) {
  if (!parts[name]) throw new Error(`there is no part ${name}; use ${Object.keys(parts).join(", ")}`);
  await parts[name]();
  sh("multi-harness stop --all; tmux kill-server; rm -rf ~/state/sessions ~/bin; true");
}
process.exit();
