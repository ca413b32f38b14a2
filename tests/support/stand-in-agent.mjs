#!/usr/bin/env node
// An agent of the Agent Client Protocol that starts in milliseconds, and misbehaves as no real one does on demand.
//
// Its arguments are traits: `resumes`, `noisy`, `signed-out` and `mute`. A line of a prompt is `say TEXT`,
// `sh SCRIPT`, which it asks about first, `count`, which answers with the number of prompts that this process has had,
// `hang`, `deaf`, which also ignores an interrupt, or `die`. Any other goes to the program `~/model`, on stdin.
import { spawnSync } from "node:child_process";
import { writeSync } from "node:fs";
import { createInterface } from "node:readline";

const has = (trait) => process.argv.includes(trait);
const sessionId = "only";
const NOISE = ["Loading plugins...\n", "42\n{\"level\":\"info\"}\n{broken\n", "\x1b]0;A title\x07"];

function send(message) {
  if (has("noisy")) writeSync(1, NOISE.join(""));
  writeSync(1, `${JSON.stringify({ jsonrpc: "2.0", ...message })}\r\n`);
}

const say = (text) => send({ method: "session/update", params: { sessionId, update: { sessionUpdate: "agent_message_chunk", content: { type: "text", text } } } });

let prompts = 0;
let cancellation = Promise.withResolvers();
let permission = Promise.withResolvers();

async function mayRun(command) {
  permission = Promise.withResolvers();
  const options = ["allow_always", "allow_once", "reject_once"].map((kind) => ({ kind, name: kind, optionId: kind }));
  const toolCall = { toolCallId: `call-${prompts}`, kind: "execute", title: "Shell", rawInput: { command } };
  send({ id: "may-i", method: "session/request_permission", params: { sessionId, toolCall, options } });
  return (await permission.promise).outcome.optionId === "allow_once";
}

const VERBS = {
  say,
  count: () => say(`${prompts}`),
  sh: async (script) => say((await mayRun(script)) ? `exit ${spawnSync("sh", ["-c", script], { stdio: "ignore" }).status}` : "refused"),
  hang: () => (cancellation = Promise.withResolvers()).promise,
  deaf: () => new Promise(() => process.on("SIGTERM", () => say("still here")) && say("not listening")),
  die() {
    say("half an ans");
    writeSync(2, "out of memory\n");
    process.exit(1);
  },
};

const METHODS = {
  initialize: () => ({
    protocolVersion: 1,
    agentInfo: { name: "stand-in", version: "1.2" },
    agentCapabilities: { loadSession: has("resumes") },
    authMethods: [{ id: "browser", name: "Log in with a browser" }],
  }),
  "session/new": () => ({ sessionId }),
  "session/load": () => say("a replayed answer") ?? {},
  async "session/prompt"({ prompt: [{ text }] }) {
    prompts += 1;
    const lines = text.split("\n").map((line) => line.split(" "));
    const [verb, ...words] = lines.find(([first]) => Object.hasOwn(VERBS, first)) ?? [];
    if (Object.hasOwn(VERBS, verb)) await VERBS[verb](words.join(" "));
    else say(spawnSync(`${process.env.HOME}/model`, { input: text, encoding: "utf8" }).stdout.trim());
    return { stopReason: verb === "hang" ? "cancelled" : "end_turn" };
  },
};

createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, method, params, result } = JSON.parse(line);
  if (has("mute")) return;
  if (!method) permission.resolve(result);
  else if (method === "session/cancel") cancellation.resolve();
  else if (method === "session/new" && has("signed-out")) send({ id, error: { code: -32000, message: "Authentication required" } });
  else send({ id, result: await METHODS[method](params) });
});
