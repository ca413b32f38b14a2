// Readings of running processes, from /proc.
import { execFile } from "node:child_process";
import { readFileSync, readdirSync, readlinkSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { sh } from "./rig.mjs";

const field = (path, name) => Number(readFileSync(path, "utf8").match(new RegExp(`^${name}:\\s+(\\d+)`, "m"))[1]);
export const megabytes = (pid) => (field(`/proc/${pid}/smaps_rollup`, "Pss") * 1024) / 1e6;
const sleeps = (pid) => readdirSync(`/proc/${pid}/task`).reduce((sum, task) => sum + field(`/proc/${pid}/task/${task}/status`, "voluntary_ctxt_switches"), 0);
export const watchers = (pid) => readdirSync(`/proc/${pid}/fd`).filter((fd) => readlinkSync(`/proc/${pid}/fd/${fd}`).includes("inotify")).length;
export const range = (count) => Array.from({ length: count }, (_, index) => `w${index}`);

/** The processes of this home whose command line matches. */
export const pids = (pattern, home = process.env.HOME) =>
  sh(`for p in $(pgrep -f '${pattern}'); do grep -qzx "HOME=${home}" /proc/$p/environ && echo $p; done; true`)
    .split("\n")
    .filter(Boolean);

/** For each list of processes, how often each of them wakes in 20 s. */
export async function wakeUps(...lists) {
  await sleep(10_000);
  const before = lists.map((list) => list.map(sleeps));
  await sleep(20_000);
  return lists.map((list, at) => list.map((pid, index) => sleeps(pid) - before[at][index]));
}

/** One `wait` for every open task. The result resolves to their reports. */
export function waitForAll() {
  const waiting = promisify(execFile)("multi-harness", ["wait", "--json"]).catch((exited) => exited);
  return waiting.then(({ stdout }) => stdout.trim().split("\n").map(JSON.parse));
}
