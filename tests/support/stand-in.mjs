#!/usr/bin/env node
// A harness that starts in milliseconds, for tests that are about multi-harness and not about a CLI. It talks to its
// supervisor as pi's extension does. A prompt is `say TEXT`, `after MS TEXT`, `clock MS TEXT`, `big BYTES`, `sh SCRIPT`,
// `hang`, `dialog`, `flood` or `deaf`; `clock` adds the time to its answer.
import { spawn } from "node:child_process";
import { appendFileSync, writeSync } from "node:fs";
import { connectSupervisor } from "../../plugins/wire.mjs";

let timer;
const settle = (text, aborted = false) => {
  clearTimeout(timer);
  if (!aborted) send({ type: "assistant", text, stopReason: "stop", model: "stand-in", usage: {} });
  send({ type: "agent_settled", aborted });
};

const send = connectSupervisor(({ op, text }) => {
  if (op === "interrupt") settle("", true);
  if (op !== "submit") return;
  appendFileSync(`${process.env.HOME}/stand-in.log`, `${text.split("\n", 1)[0]}\n`);
  const [verb, ...words] = text.split("\n", 1)[0].split(" ");
  if (verb === "dialog") return send({ type: "ui_prompt_start", title: "Really?" });
  send({ type: "user", from: "us" });
  if (verb === "sh") spawn("sh", ["-c", words.join(" ")], { stdio: "ignore" }).on("exit", (code) => settle(`exit ${code}`));
  if (verb === "say") settle(words.join(" "));
  if (verb === "after") timer = setTimeout(() => settle(words.slice(1).join(" ")), words[0]);
  if (verb === "clock") timer = setTimeout(() => settle(`${words[1]} ${performance.timeOrigin + performance.now()}`), words[0]);
  if (verb === "big") settle("x".repeat(words[0]));
  if (verb === "deaf" || verb === "flood") process.on("SIGTERM", () => {});
  if (verb === "deaf") setImmediate(() => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0));
  if (verb === "flood") setInterval(() => writeSync(1, "\x1b[31mflood ".repeat(100_000)));
});
send({ type: "session_start", file: "stand-in" });
send({ type: "an event of a later version" });
setInterval(() => {}, 1 << 30);
