#!/usr/bin/env node
// A harness that starts in milliseconds, for tests that are about multi-harness and not about a CLI. It talks to its
// supervisor as pi's extension does. A prompt is `say TEXT`, `after MS TEXT`, `clock MS TEXT`, `big BYTES`, `sh SCRIPT`,
// `echo`, `hang`, `dialog`, `flood` or `deaf`; `clock` adds the time to its answer, and `echo` answers with the prompt.
// `exec JSON` runs the program in that array with no shell, and `arguments` answers with its own.
// `judge JSON` answers with what the guard says to each tool call in that array, and makes none of them.
// Any other goes to the program `~/model`, on stdin. What that prints is the answer, or if it fails, the error.
// Without one, the answer is "ack". Each turn costs a cent. What it is steered with goes into `~/steered`.
import { spawn } from "node:child_process";
import { appendFileSync, existsSync, writeSync } from "node:fs";
import { askGuard, connectSupervisor } from "../../plugins/wire.mjs";

const MODEL = `${process.env.HOME}/model`;

let timer;
const settle = (text, { aborted = false, error } = {}) => {
  clearTimeout(timer);
  const end = error ? { stopReason: "error", errorMessage: error } : { stopReason: "stop" };
  if (!aborted) send({ type: "assistant", text, ...end, model: "stand-in", usage: { input: 1, output: 1, totalTokens: 2, cost: { total: 0.01 } } });
  send({ type: "agent_settled", aborted });
};

function askModel(prompt) {
  // Windows starts no script by itself.
  const [program, ...script] = existsSync(`${MODEL}.mjs`) ? [process.execPath, `${MODEL}.mjs`] : [MODEL];
  if (!existsSync(program)) return settle("ack");
  const model = spawn(program, [...script, ...process.argv.slice(2)], { stdio: ["pipe", "pipe", "ignore"] });
  let printed = "";
  model.stdin.on("error", () => {}).end(prompt);
  model.stdout.on("data", (chunk) => (printed += chunk));
  model.on("close", (code) => (code === 0 ? settle(printed.trim()) : settle("", { error: printed.trim() || "400 no" })));
}

const VERBS = {
  sh: (words) => spawn("sh", ["-c", words.join(" ")], { stdio: "ignore" }).on("exit", (code) => settle(`exit ${code}`)),
  exec: (words) => {
    const [program, ...args] = JSON.parse(words.join(" "));
    spawn(program, args, { stdio: "ignore" }).on("exit", (code) => settle(`exit ${code}`));
  },
  judge: async (words) => settle(JSON.stringify(await Promise.all(JSON.parse(words.join(" ")).map(askGuard)))),
  arguments: () => settle(JSON.stringify(process.argv.slice(2))),
  say: (words) => settle(words.join(" ")),
  echo: (_, prompt) => settle(prompt),
  after: ([ms, ...words]) => (timer = setTimeout(() => settle(words.join(" ")), ms)),
  clock: ([ms, word]) => (timer = setTimeout(() => settle(`${word} ${performance.timeOrigin + performance.now()}`), ms)),
  big: ([bytes]) => settle("x".repeat(bytes)),
  hang: () => {},
  deaf: () => setImmediate(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)),
  flood: () => setInterval(() => writeSync(1, "\x1b[31mflood ".repeat(100_000))),
};

const send = connectSupervisor(({ op, text }) => {
  if (op === "interrupt") settle("", { aborted: true });
  if (op === "steer") {
    appendFileSync(`${process.env.HOME}/steered`, `${text}\n`);
    send({ type: "steered", taken: true });
  }
  if (op !== "submit") return;
  appendFileSync(`${process.env.HOME}/stand-in.log`, `${text.split("\n", 1)[0]}\n`);
  const [verb, ...words] = text.split("\n", 1)[0].split(" ");
  if (verb === "dialog") return send({ type: "ui_prompt_start", title: "Really?" });
  send({ type: "user", from: "us" });
  if (verb === "deaf" || verb === "flood") process.on("SIGTERM", () => {});
  if (Object.hasOwn(VERBS, verb)) VERBS[verb](words, text);
  else askModel(text);
});
send({ type: "session_start", file: "stand-in" });
send({ type: "an event of a later version" });
setInterval(() => {}, 1 << 30);
