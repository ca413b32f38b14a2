// The scripted model, a signed-in home, and timing on the model's clock.
import { execFileSync, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export const SAMPLES = 30;
export const now = () => performance.timeOrigin + performance.now();
export const support = (name) => fileURLToPath(new URL(`../support/${name}`, import.meta.url));
export const run = (program, ...args) => execFileSync(program, args, { encoding: "utf8", stdio: "pipe", maxBuffer: Infinity }).trim();
export const sh = (script) => run("bash", "-c", script);
export const mh = (...args) => run("multi-harness", ...args);
export const status = (name) => JSON.parse(mh("status", name, "--json")).workers[0];
export const useStandIn = () => sh(`mkdir -p ~/bin; ln -s '${support("stand-in.mjs")}' ~/bin/pi`);

const server = spawn("node", [support("model.mjs")], { stdio: ["pipe", "pipe", "inherit"] });
const lines = createInterface({ input: server.stdout })[Symbol.asyncIterator]();
run(support("home.sh"), (await lines.next()).value);
process.chdir(`${process.env.HOME}/project`);

export async function model(command) {
  server.stdin.write(`${JSON.stringify(command)}\n`);
  return JSON.parse((await lines.next()).value);
}
export const request = async (text) => (await model({ find: text, count: 1 }))[0];

/** When a command began and ended, on bash's clock: starting a process from Node would add milliseconds. */
export function timed(command) {
  const [start, end] = sh(`s=$EPOCHREALTIME; { ${command}; } >/dev/null; echo $s $EPOCHREALTIME`).split(" ").map((seconds) => seconds * 1000);
  return { start, end, took: end - start };
}

export function report(name, values, unit = "ms") {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (share) => `${sorted[Math.ceil(sorted.length * share) - 1].toFixed(1)} ${unit}`;
  console.log(`| ${name} | ${at(0.5)} | ${at(0.95)} | ${values.length} |`);
}

/** Takes the measures in turn, so that a slow spell falls on all of them. The first round warms up. */
export async function interleave(measures) {
  const values = new Map(Object.keys(measures).map((name) => [name, []]));
  for (let round = 0; round <= SAMPLES; round++) {
    for (const [name, measure] of Object.entries(measures)) values.get(name).push(await measure(crypto.randomUUID()));
  }
  for (const [name, taken] of values) report(name, taken.slice(1));
}
