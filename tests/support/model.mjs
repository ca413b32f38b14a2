// A scripted model on loopback, which speaks Anthropic Messages, OpenAI Responses and OpenAI Chat Completions.
//
// The newest user message that has directives is the script. Each is a line of its own:
//
//   @@say TEXT         the final message; @@say-json takes a JSON string, and @@big a size in bytes
//   @@silent           a final message with nothing in it
//   @@limit TEXT       a final message that ends at the limit on output, in the Messages format
//   @@text TEXT        a text block that comes first in the next step's message
//   @@run COMMAND      call the CLI's shell tool
//   @@tool NAME INPUT  call the tool whose name is, or ends in, NAME
//   @@fail STATUS      answer with that HTTP error, every time; @@cut ends the stream early, and @@drop the connection
//   @@flaky            fail the next step's first request with a 500
//   @@hold GATE        wait before the next step until the gate is opened; @@sleep takes seconds
//   @@then             what follows is for the next prompt that has no script of its own
//
// A prompt without a script is answered "ack". The port is printed, and then each JSON line on stdin gets one back.
import { once } from "node:events";
import { createServer } from "node:http";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { PROTOCOLS } from "./protocols.mjs";

const DIRECTIVE = /^@@([a-z-]+) ?(.*)$/gm;
const SHELLS = { Bash: "command", bash: "command", shell_command: "command", exec_command: "cmd" };

const now = () => performance.timeOrigin + performance.now();
const parts = (content) => (typeof content === "string" ? [{ text: content }] : (content ?? []));
const textOf = (content) => parts(content).map((part) => part.text ?? "").join("");

/** The conversation as {prompt}, {call}, {result} and {answer} entries, whatever the protocol. */
function entries(body) {
  return (body.messages ?? body.input).flatMap((item, index, items) => {
    const blocks = parts(item.content);
    // In the Responses format, each block of a message is an item of its own.
    const next = items[index + 1];
    if (body.input && item.role === "assistant" && (next?.role === "assistant" || next?.type?.endsWith("_call"))) return [];
    if (item.type?.endsWith("_output")) return { result: textOf(item.output) };
    if (item.role === "tool") return { result: textOf(item.content) };
    if (item.type?.endsWith("_call") || item.tool_calls?.length || blocks.some((block) => block.type === "tool_use")) return { call: true };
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

/** The directives up to and including the one that this request gets. */
function nextSteps(history) {
  const directives = (text) => (text?.trimStart().startsWith("<system-reminder") ? [] : [...scriptFor(text ?? "").matchAll(DIRECTIVE)]);
  const at = history.findLastIndex((entry) => directives(entry.prompt).length);
  const since = history.slice(at + 1);
  let answers = since.filter((entry) => "answer" in entry).length;
  let calls = since.slice(since.findLastIndex((entry) => "answer" in entry) + 1).filter((entry) => entry.call).length;
  let steps = [];
  for (const [, verb, rest] of directives(history[at]?.prompt)) {
    if (answers > 0) {
      answers -= verb === "then";
      continue;
    }
    if (verb === "then") break;
    steps.push({ verb, rest });
    if (["hold", "sleep", "flaky", "text"].includes(verb)) continue;
    if (!["run", "tool"].includes(verb) || calls-- === 0) return steps;
    steps = [];
  }
  return [...steps, { verb: "say", rest: "ack" }];
}

/** What the last of the steps puts into the message: a text, or a tool call. */
function lastBlock({ verb, rest }, tools) {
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
  const texts = steps.filter(({ verb }) => verb === "text").map(({ rest }) => rest);
  if (steps.at(-1).verb === "silent") return { texts };
  const { text, call } = lastBlock(steps.at(-1), tools);
  return call ? { texts, call } : { texts: [...texts, text], isCutOff: steps.at(-1).verb === "limit" };
}

const requests = [];
const gates = new Map();
const gate = (name) => gates.get(name) ?? gates.set(name, Promise.withResolvers()).get(name);
const tried = new Set();
let arrival = Promise.withResolvers();

/** @param {{ prompts: string[] }} record */
function isFirstTry({ prompts }) {
  const isFirst = !tried.has(prompts.at(-1));
  tried.add(prompts.at(-1));
  return isFirst;
}

async function answer(request, response) {
  const arrived = now();
  const protocol = PROTOCOLS[request.url.split("?")[0]];
  if (!protocol) return response.writeHead(404).end("{}");
  const raw = Buffer.concat(await request.toArray()).toString();
  const body = JSON.parse(raw);
  const [history, tools] = [entries(body), toolsOf(body)];
  const turn = history.slice(history.findLastIndex((entry) => "answer" in entry) + 1);
  const record = { arrived, prompts: turn.flatMap((entry) => entry.prompt ?? []), results: turn.flatMap((entry) => entry.result ?? []), tools: tools.map(({ name }) => name), model: body.model, raw };
  // A request without tools is a side request, such as for a title.
  const steps = tools.length ? nextSteps(history) : [{ verb: "say", rest: "side" }];
  if (tools.length) requests.push(record);
  response.on("close", () => (record.closed = true));
  arrival.resolve();
  arrival = Promise.withResolvers();

  const fail = (status) => {
    response.writeHead(status, { "content-type": "application/json", "retry-after-ms": "10" });
    response.end(JSON.stringify({ type: "error", error: { type: "invalid_request_error", message: "scripted failure" } }));
  };
  if (tools.length) await gates.get("*")?.promise;
  for (const { verb, rest } of steps) {
    if (verb === "flaky" && isFirstTry(record)) return fail(500);
    if (verb === "hold") await gate(rest).promise;
    if (verb === "sleep") await sleep(rest * 1000);
    if (verb === "fail") return fail(Number(rest));
    if (verb === "drop") return request.socket.destroy();
  }
  const events = protocol(replyFor(steps, tools), crypto.randomUUID().replaceAll("-", ""), body.model);
  const frames = events.map((event) => `${event.type ? `event: ${event.type}\n` : ""}data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`);
  response.writeHead(200, { "content-type": "text/event-stream" });
  if (steps.at(-1).verb === "cut") return response.write(frames[0], () => request.socket.destroy());
  record.ended = now();
  response.end(frames.join(""));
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
await once(server.listen(0, "127.0.0.1"), "listening");
const { port } = server.address();
console.log(port);
for await (const line of createInterface({ input: process.stdin })) console.log(JSON.stringify(await obey(JSON.parse(line))));
process.exit();
