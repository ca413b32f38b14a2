// A scripted model on loopback, which speaks Anthropic Messages, OpenAI Responses and Chat Completions, and Gemini.
//
// The newest user message that has directives is the script. Each is a line of its own. These are steps, and answer
// one request each:
//
//   @@say TEXT            the final message; @@say-json takes a JSON string, and @@big a size in bytes
//   @@silent              a final message with nothing in it
//   @@limit TEXT          a message that ends at the limit on output
//   @@refuse TEXT         a message that the provider stops, as a refusal, every time
//   @@run COMMAND         call the CLI's shell tool
//   @@tool NAME INPUT     call the tool whose name is, or ends in, NAME
//   @@fail STATUS         answer with that HTTP error, every time
//   @@error STATUS JSON   the same with this {error, headers}. With the status 200, the JSON is the stream's only event
//   @@cut                 end the stream early, every time; @@drop ends the connection
//   @@expired             answer that the login has expired, every time
//
// These bear on the next step:
//
//   @@text TEXT           a text block that comes first in its message; @@think gives a thinking block
//   @@also COMMAND        one more shell call in the same message
//   @@finish REASON       give this `finish_reason` in Chat Completions, as Ollama gives `stop` with tool calls
//   @@tokens COUNT        report that many tokens of input. If the CLI then compacts, the script goes on after that
//   @@flaky [STATUS|cut]  fail its first request, with a 500 by default; `cut` breaks the stream in the middle of its text
//   @@down MODEL          answer 529 to every request for that model
//   @@quota SECONDS [model=MODEL] [times=COUNT]
//                         answer with a subscription's usage limit, which resets SECONDS after it is first met. It holds
//                         until then, or for the first COUNT requests, and only for MODEL if that is given. Prompts that
//                         have the very same line share one limit. Claude needs `limits::subscribe_claude` to see it
//   @@hold GATE           wait until the gate is opened; @@sleep takes seconds
//
// After @@then comes the script for the next prompt that has none of its own. Any other such prompt takes up the script
// where an error left it, or is answered "ack". The port is printed, and then each JSON line on stdin gets one back.
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { PROTOCOLS } from "./protocols.mjs";

const DIRECTIVE = /^@@([a-z-]+) ?(.*)$/gm;
const SHELLS = { Bash: "command", bash: "command", shell_command: "command", run_shell_command: "command", exec_command: "cmd" };
const MODIFIERS = ["text", "think", "also", "finish", "tokens", "flaky", "down", "quota", "hold", "sleep"];
/** How the four CLIs ask for the summary that replaces a conversation. */
const ASKS_FOR_SUMMARY = /detailed summary of the conversation|CONTEXT CHECKPOINT COMPACTION|context summarization (assistant|agent)|anchored summary/i;
const SUMMARY = "A scripted summary.";
/** What Claude puts in the model's mouth when it resumes a conversation that ended in an error. */
const NO_ANSWER = "No response requested.";

const now = () => performance.timeOrigin + performance.now();
const parts = (content) => (typeof content === "string" ? [{ text: content }] : (content ?? []));
const textOf = (content) => parts(content).map((part) => part.text ?? "").join("");

/** The conversation as {prompt}, {call}, {result} and {answer} entries, whatever the protocol. */
function entries(body) {
  return (body.messages ?? body.input).flatMap((item, index, items) => {
    const blocks = parts(item.content);
    // In the Responses format, each block of a message is an item of its own.
    const next = items[index + 1];
    const isModels = (part) => part?.role === "assistant" || part?.type?.endsWith("_call");
    if (body.input && isModels(item) && isModels(next)) return [];
    if (item.type?.endsWith("_output")) return { result: textOf(item.output) };
    if (item.role === "tool") return { result: textOf(item.content) };
    if (item.type?.endsWith("_call") || item.tool_calls?.length || blocks.some((block) => block.type === "tool_use")) return { call: true };
    if (item.role === "assistant" && textOf(item.content) === NO_ANSWER) return [];
    if (item.role === "assistant" && textOf(item.content).startsWith(SUMMARY)) return { prompt: textOf(item.content) };
    if (item.role === "assistant") return { answer: textOf(item.content) };
    // What one Codex agent sends another.
    if (item.type === "agent_message") return { prompt: blocks.map((block) => block.text ?? block.encrypted_content).join("") };
    if (item.role !== "user") return [];
    return blocks.map((block) => (block.type === "tool_result" ? { result: textOf(block.content) } : { prompt: block.text ?? "" }));
  });
}

function toolsOf(body) {
  const late = (body.input ?? []).flatMap((item) => (item.type === "additional_tools" ? item.tools : []));
  return [...(body.tools ?? []), ...late]
    .flatMap((tool) => (tool.type === "namespace" ? tool.tools.map(({ name, type }) => ({ name, type, namespace: tool.name })) : { name: tool.name ?? tool.function?.name, type: tool.type }))
    .filter((tool) => tool.name);
}

/** Scripts for prompts that hold no directives, by a part of the prompt. */
const scripts = new Map();
const scriptFor = (text) => [...scripts].find(([prompt]) => text.includes(prompt))?.[1] ?? text;

/** The directives up to and including the one that this request gets, each with the text that follows it. */
function nextSteps(history) {
  const directives = (text) => (text?.trimStart().startsWith("<system-reminder") ? [] : [...scriptFor(text ?? "").matchAll(DIRECTIVE)]);
  const at = history.findLastIndex((entry) => directives(entry.prompt).length);
  const since = history.slice(at + 1);
  let answers = since.filter((entry) => "answer" in entry).length;
  let calls = since.slice(since.findLastIndex((entry) => "answer" in entry) + 1).filter((entry) => entry.call).length;
  let steps = [];
  for (const { 0: line, 1: verb, 2: rest, index, input } of directives(history[at]?.prompt)) {
    if (answers > 0 && verb !== "refuse") {
      answers -= verb === "then";
      continue;
    }
    if (verb === "then") break;
    steps.push({ verb, rest, following: input.slice(index + line.length) });
    if (MODIFIERS.includes(verb)) continue;
    if (!["run", "tool"].includes(verb) || calls-- === 0) return steps;
    steps = [];
  }
  return [...steps, { verb: "say", rest: "ack" }];
}

/** What a step puts into the message: a text, or a tool call. */
function blockOf({ verb, rest }, tools) {
  if (verb === "say-json") return { text: JSON.parse(rest) };
  if (verb === "big") return { text: "0123456789abcde\n".repeat(rest / 16) };
  if (verb !== "run" && verb !== "tool") return { text: rest };
  const [wanted] = rest.split(" ", 1);
  const tool = verb === "run" ? tools.find(({ name }) => name in SHELLS) : (tools.find(({ name }) => name === wanted) ?? tools.find(({ name }) => name.endsWith(wanted)));
  if (!tool) return { text: "no such tool" };
  return { call: { ...tool, args: verb === "run" ? JSON.stringify({ [SHELLS[tool.name]]: rest }) : rest.slice(wanted.length + 1) } };
}

/** @returns {import("./protocols.mjs").Reply} */
function replyFor(steps, tools) {
  const all = (wanted) => steps.filter(({ verb }) => verb === wanted).map(({ rest }) => rest);
  const last = steps.at(-1);
  const blocks = all("also").map((rest) => blockOf({ verb: "run", rest }, tools));
  if (last.verb !== "silent") blocks.push(blockOf(last, tools));
  return {
    thoughts: all("think"),
    texts: [...all("text"), ...blocks.flatMap(({ text }) => text ?? [])],
    calls: blocks.flatMap(({ call }) => call ?? []),
    stop: ["limit", "refuse"].find((verb) => verb === last.verb),
    finish: all("finish")[0],
    inputTokens: Number(all("tokens")[0] ?? 100),
  };
}

/** By the text of their directives. */
const quotas = new Map();

/** When the limit of a @@quota resets, in seconds of the epoch, if this request meets it. */
function resetOfLimit(rest, model) {
  const [seconds, ...options] = rest.split(" ");
  const { model: limited = model, times } = Object.fromEntries(options.map((option) => option.split("=")));
  if (limited !== model) return undefined;
  if (!quotas.has(rest)) quotas.set(rest, { resetsAt: Math.ceil(Date.now() / 1000 + Number(seconds)), met: 0 });
  const quota = quotas.get(rest);
  const holds = times ? quota.met++ < Number(times) : Date.now() / 1000 < quota.resetsAt;
  return holds ? quota.resetsAt : undefined;
}

const requests = [];
const gates = new Map();
const gate = (name) => gates.get(name) ?? gates.set(name, Promise.withResolvers()).get(name);
const tried = new Set();
let arrival = Promise.withResolvers();
/** What is left of the script that last had @@tokens, which a summary carries on. */
let restOfScript = "";
/** Of texts whose stream was cut, by the first half. A CLI that keeps that half asks for the rest. */
const secondHalves = new Map();

/** @param {{ prompts: string[] }} record */
function isFirstTry({ prompts }) {
  const isFirst = !tried.has(prompts.at(-1));
  tried.add(prompts.at(-1));
  return isFirst;
}

const frameOf = (event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`;

async function answer(request, response) {
  const arrived = now();
  const [path] = request.url.split("?");
  const protocol = PROTOCOLS[path.split(":").at(-1)];
  if (!protocol) return response.writeHead(404).end("{}");
  const raw = Buffer.concat(await request.toArray()).toString();
  const body = protocol.asMessages?.(JSON.parse(raw), path) ?? JSON.parse(raw);
  const [history, tools] = [entries(body), toolsOf(body)];
  const turn = history.slice(history.findLastIndex((entry) => "answer" in entry) + 1);
  const record = { arrived, prompts: turn.flatMap((entry) => entry.prompt ?? []), results: turn.flatMap((entry) => entry.result ?? []), tools: tools.map(({ name }) => name), model: body.model, raw };
  // A request without tools is a side request, such as for a title.
  let steps = tools.length ? nextSteps(history) : [{ verb: "say", rest: "side" }];
  const secondHalf = secondHalves.get(history.findLast((entry) => "answer" in entry)?.answer);
  if (secondHalf && record.prompts.some((prompt) => prompt.includes("Resume directly"))) steps = [{ verb: "say", rest: secondHalf }];
  if (ASKS_FOR_SUMMARY.test(tools.length ? record.prompts.at(-1) : raw)) steps = [{ verb: "say", rest: `${SUMMARY}${restOfScript}\n` }];
  if (tools.length) requests.push(record);
  response.on("close", () => (record.closed = true));
  arrival.resolve();
  arrival = Promise.withResolvers();

  const refuse = (status, { error, headers }) => {
    response.writeHead(status, { "content-type": "application/json", ...headers });
    response.end(JSON.stringify({ type: "error", error }));
  };
  const fail = (status) => {
    const error = status === 529 ? { type: "overloaded_error", message: "Overloaded" } : { type: "invalid_request_error", message: "scripted failure" };
    refuse(status, { error, headers: { "retry-after-ms": "10" } });
  };
  const id = crypto.randomUUID().replaceAll("-", "");
  const stream = () => response.writeHead(200, { "content-type": "text/event-stream" });
  const cutAfter = (events) => stream().write(events.map(frameOf).join(""), () => request.socket.destroy());

  if (tools.length) await gates.get("*")?.promise;
  for (const { verb, rest } of steps) {
    if (verb === "flaky" && isFirstTry(record)) {
      if (rest !== "cut") return fail(Number(rest || 500));
      const text = steps.at(-1).rest;
      const half = text.slice(0, text.length / 2);
      secondHalves.set(half, text.slice(half.length));
      return cutAfter(protocol.unfinished(half, id, body.model));
    }
    const resetsAt = verb === "quota" && resetOfLimit(rest, body.model);
    if (resetsAt) return refuse(429, protocol.usageLimit(resetsAt, Math.max(1, Math.ceil(resetsAt - Date.now() / 1000))));
    if (verb === "down" && rest === body.model) return fail(529);
    if (verb === "tokens") restOfScript = steps.at(-1).following ?? "";
    if (verb === "hold") await gate(rest).promise;
    if (verb === "sleep") await sleep(rest * 1000);
    if (verb === "fail") return fail(Number(rest));
    if (verb === "error") {
      const [status, json] = [Number(rest.slice(0, 3)), JSON.parse(rest.slice(4))];
      return status === 200 ? stream().end(frameOf(json)) : refuse(status, json);
    }
    if (verb === "expired") return refuse(401, protocol.expiredLogin);
    if (verb === "drop") return request.socket.destroy();
    if (verb === "cut") return cutAfter(protocol.unfinished("", id, body.model).slice(0, 1));
  }
  record.ended = now();
  stream().end(protocol.events(replyFor(steps, tools), id, body.model).map(frameOf).join(""));
}

/**
 * `open` opens a gate, and `shut` shuts it again; the gate "*" holds every request. `find` lists the requests whose turn
 * holds a text, or with `anywhere` whose body does, once there are `count` of them. `listen` takes the server away and
 * brings it back. `script` gives directives to every prompt that holds `prompt`.
 */
async function obey({ open, shut, find, anywhere, count, listen, prompt, script, within = 120_000 }) {
  if (script) return scripts.set(prompt, script) && null;
  if (listen === false) return server.close().closeAllConnections() ?? null;
  if (listen) return new Promise((resolve) => server.listen(port, "127.0.0.1", () => resolve(null)));
  if (open) return gate(open).resolve() ?? null;
  if (shut) return gates.set(shut, Promise.withResolvers()) && null;
  const matching = () => requests.filter(({ prompts, results, raw }) => (anywhere ? [raw] : [...prompts, ...results]).some((text) => text.includes(find)));
  const late = sleep(within, "late", { ref: false });
  while (matching().length < count && (await Promise.race([arrival.promise, late])) !== "late");
  return matching();
}

const server = createServer((request, response) => answer(request, response).catch(() => response.destroy()));
// ChatGPT's WebSocket, which here is always at a usage limit for two hours.
server.on("upgrade", ({ headers }, socket) => {
  const accept = createHash("sha1").update(`${headers["sec-websocket-key"]}258EAFA5-E914-47DA-95CA-C5AB0DC85B11`).digest("base64");
  socket.on("error", () => {}).write(`HTTP/1.1 101 OK\r\nupgrade: websocket\r\nconnection: upgrade\r\nsec-websocket-accept: ${accept}\r\n\r\n`);
  const text = JSON.stringify({ type: "error", status: 429, ...PROTOCOLS["/v1/responses"].usageLimit(Math.ceil(Date.now() / 1000) + 7200) });
  socket.once("data", () => socket.write(Buffer.concat([Buffer.from([0x81, 126, text.length >> 8, text.length & 255]), Buffer.from(text)])));
});
await once(server.listen(0, "127.0.0.1"), "listening");
const { port } = server.address();
console.log(port);
for await (const line of createInterface({ input: process.stdin })) console.log(JSON.stringify(await obey(JSON.parse(line))));
process.exit();
