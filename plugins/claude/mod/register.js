// Loaded into a Claude Code worker's TUI. It reports Claude's events and carries out the supervisor's commands.
// A mod has no sockets, so `multi-harness bridge` connects the two. On a Team plan or a managed machine a mod gets no
// `classic.*` event, so those that we need are command hooks in hooks.json.

/** @typedef {import("../../wire.mjs").Message} Message */
/** @typedef {import("../../types.js").ClaudeEngine} Engine */

/** One write may carry 4 MiB, and a character takes up to 6 bytes on the way. */
const CHUNK = 500_000;

/** @type {string | undefined} */
let bridge;
/** Keeps messages whole and in order. */
let written = Promise.resolve();
/** @type {string | undefined} */
let fallbackModel;
/** @type {string | undefined} The one that the main conversation asks for. */
let ownModel;
let isRetrying = false;
/**
 * Whether the last request has had no reply. After a limit, Claude opens a dialog as if a person had typed its command,
 * and takes no prompt until one closes it.
 */
let isUnanswered = false;

/** @type {($: Engine, message: Message) => Promise<void>} */
async function write($, message) {
  /** @type {(key: string, value: unknown) => unknown} */
  const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
  const line = `${JSON.stringify(message, wellFormed)}\n`;
  for (let start = 0; bridge && start < line.length; ) {
    const splitsPair = (line.codePointAt(start + CHUNK - 1) ?? 0) > 0xffff;
    const end = start + CHUNK + Number(splitsPair);
    await $.process.send({ token: bridge, text: line.slice(start, end) });
    start = end;
  }
}

/**
 * A failed write means that the supervisor is gone, and it ends this process itself.
 * @type {($: Engine, message: Message | Promise<Message>) => Promise<void>}
 */
function report($, message) {
  written = written.then(async () => write($, await message)).catch(() => {});
  return written;
}

/** @type {($: Engine, event: Message) => Promise<Message>} */
async function turnStart($, event) {
  const [session, model, usage] = await Promise.all([$.session.id(), $.session.model(), $.session.usage()]);
  return { ...event, type: "turn.start", session, model, cost: usage.cost?.usd };
}

/** @type {($: Engine, event: Message) => Promise<Message>} */
async function turnComplete($, event) {
  const usage = await $.session.usage();
  return { ...event, type: "turn.complete", cost: usage.cost?.usd, rateLimits: usage.rateLimits };
}

/**
 * Claude knows the context window only of its own model.
 * @type {($: Engine, step: Message, usage: Message) => Promise<Message>}
 */
async function stepEnd($, { turnId, agentId, model }, usage) {
  const { cost, context } = await $.session.usage();
  return { type: "step", turnId, agentId, usage, cost: cost?.usd, contextWindow: model === ownModel ? context.window : undefined };
}

/**
 * A row of the conversation, without the tools' input and output.
 * @type {(event: Message) => Message}
 */
function row({ door, origin, message }) {
  const content = message.content.filter((/** @type {Message} */ block) => block.type === "text");
  return { type: "row", door, message: { model: origin.model, content } };
}

/** @type {($: Engine, command: Message) => Promise<void>} */
async function obey($, { op, text, turnId, model }) {
  try {
    if (op === "model") return void (fallbackModel = model ?? undefined);
    if (op === "interrupt") return void (await $.turn.abort({ turnId }));
    const { drop } = await $.prompt.submit({ text, asUser: true, wait: op === "submit" });
    await report($, { type: op, drop });
  } catch (error) {
    await report($, { type: op, drop: String(error) });
  }
}

/** @type {($: Engine, token: string) => Promise<void>} */
async function listen($, token) {
  let unfinished = "";
  for (let read = await $.process.read({ token }); "text" in read; read = await $.process.read({ token })) {
    const lines = (unfinished + (read.stream === "stdout" ? read.text : "")).split("\n");
    unfinished = lines.pop() ?? "";
    for (const line of lines) void obey($, JSON.parse(line));
  }
}

/** @param {import("../../types.js").ClaudeOn} on */
export function register(on) {
  on("session.start", async ($, event, next) => {
    const result = await next(event);
    bridge = (await $.process.open({ argv: [(await $.env.get("MULTI_HARNESS_EXE")) ?? "", "bridge"] })).token;
    void listen($, bridge);
    await report($, { type: "session.start" });
    return result;
  });
  on("session.state", async ($, event, next) => {
    void report($, { ...event, type: "session.state" });
    return next(event);
  });
  on("turn.start", async ($, event, next) => {
    void report($, turnStart($, event));
    return next(event);
  });
  on("turn.step", async function* ($, event, next) {
    if (!event.agentId) ownModel = event.model;
    const step = fallbackModel && event.model === ownModel ? { ...event, model: fallbackModel } : event;
    isUnanswered = true;
    const stream = next(step);
    for await (const chunk of stream) {
      if (isRetrying && chunk.kind !== "engine") {
        isRetrying = false;
        void report($, { type: "answering" });
      }
      yield chunk;
    }
    const result = await stream.result;
    if (result.usage?.output_tokens) isUnanswered = false;
    void report($, stepEnd($, step, result.usage));
    return result;
  });
  // `turn.complete` has only the last block of the last message.
  on("session.append", { door: ["response", "tool-result", "note", "notice"] }, async ($, event, next) => {
    if (event.message.name === "api_error") {
      isRetrying = true;
      void report($, { type: "retrying" });
    } else if (!event.agentId && event.door !== "notice") {
      void report($, row(event));
    }
    for (const { tool_use_id, is_error } of event.door === "tool-result" ? event.message.content : []) {
      if (tool_use_id) void report($, { type: "tool-result", tool: event.origin.tool, agentId: event.agentId, tool_use_id, is_error });
    }
    return next(event);
  });
  on("command.run", { command: "rate-limit-options" }, async (_, event, next) => {
    if (!isUnanswered) return next(event);
    isUnanswered = false;
    return { text: "Kept closed for multi-harness. Type the command to open it.", isTextDisplayOnly: true };
  });
  on("turn.complete", async ($, event, next) => {
    await report($, turnComplete($, event));
    return next(event);
  });
}
