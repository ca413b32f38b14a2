// The scripted model, a signed-in home, timing on one clock, and the table.
import { execFile, execFileSync, spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const now = () => performance.timeOrigin + performance.now();
export const support = (name) => fileURLToPath(new URL(`../support/${name}`, import.meta.url));
export const run = (program, ...args) => execFileSync(program, args, { encoding: "utf8", stdio: "pipe", maxBuffer: Infinity }).trim();
export const sh = (script) => run("bash", "-c", script);
export const mh = (...args) => run("multi-harness", ...args);
export const status = (name) => JSON.parse(mh("status", name, "--json")).workers[0];
export const openPane = (...argv) => run("tmux", "-u", "new", "-d", "-x", "120", "-y", "40", "-P", "-F", "#{pane_id}", "--", ...argv);
export const hasHcom = sh("command -v hcom; true") !== "";
/** Before a command, this makes its `pi` the stand-in. */
export const STAND_IN = "PATH=~/stand-in:$PATH";

const server = spawn("node", [support("model.mjs")], { stdio: ["pipe", "pipe", "inherit"] });
const lines = createInterface({ input: server.stdout })[Symbol.asyncIterator]();
run(support("home.sh"), (await lines.next()).value);
sh(`mkdir ~/stand-in; ln -s '${support("stand-in.mjs")}' ~/stand-in/pi; ln -s '${support("plan-model.sh")}' ~/model`);
sh(`touch ~/stand-in.log; echo 'sandbox.writable = ["~/prompts", "~/stand-in.log"]' >~/.config/multi-harness/config.toml`);
process.chdir(`${process.env.HOME}/project`);

export async function model(command) {
  server.stdin.write(`${JSON.stringify(command)}\n`);
  return JSON.parse((await lines.next()).value);
}

/** The first request that holds `text`. */
export async function request(text) {
  const [found] = await model({ find: text, anywhere: true, count: 1 });
  if (!found) throw new Error(`no request had ${text}`);
  return found;
}

/** When a command began and ended, on bash's clock: starting a process from Node would add milliseconds. */
export async function timed(command) {
  const { stdout } = await promisify(execFile)("bash", ["-ec", `s=$EPOCHREALTIME; { ${command}; } >/dev/null; echo $s $EPOCHREALTIME`]);
  const [start, end] = stdout.split(" ").map((seconds) => seconds * 1000);
  return { start, end, took: end - start };
}

/**
 * Takes the measures in turn, so that a slow spell falls on all of them, after one round to warm up. Each is given a
 * fresh id, and returns named values. The result has a list for each name.
 */
export async function interleave(measures, samples = 30) {
  const values = {};
  for (let round = 0; round <= samples; round++) {
    for (const measure of measures.filter(Boolean)) {
      const taken = await measure(crypto.randomUUID());
      for (const name of round ? Object.keys(taken) : []) (values[name] ??= []).push(taken[name]);
    }
  }
  return values;
}

export const HEAD = "| Measure | multi-harness | Beside it | hcom |\n|---|---|---|---|";

/** One row. A cell is the median, with p95 in brackets. */
export function report(name, ours, { beside = {}, hcom, digits = 1 } = {}) {
  const cell = (values) => {
    const sorted = values.toSorted((a, b) => a - b);
    const at = (share) => sorted[Math.ceil(sorted.length * share) - 1].toFixed(digits);
    return values.length > 1 ? `${at(0.5)} (${at(0.95)})` : at(1);
  };
  const others = Object.entries(beside).map(([label, values]) => `${label} ${cell(values)}`);
  console.log(`| ${name} | ${cell(ours)} | ${others.join("; ")} | ${hcom ? cell(hcom) : ""} |`);
}
