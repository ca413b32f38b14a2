// Loaded into a pi worker. It reports pi's events and carries out the supervisor's commands.
// @ts-expect-error: pi provides this module to its extensions.
import * as ai from "@earendil-works/pi-ai";
import { askGuard, connectSupervisor } from "../wire.mjs";

/** @typedef {import("../wire.mjs").Message} Message */

/**
 * `/new` and `/reload` load the extension again, and the connection outlives them.
 * @type {{ send: import("../wire.mjs").Send, obey: (command: Message) => void, instructions: string }}
 */
const shared = (/** @type {any} */ (globalThis).multiHarnessWorker ??= {
  send: connectSupervisor((command) => shared.obey(command)),
  obey: refuse,
  instructions: "",
});

/** @param {Message} command */
function refuse(command) {
  if (command.op === "submit") shared.send({ type: "busy" });
  if (command.op === "steer") shared.send({ type: "steered", taken: false });
}

/** @param {string | Message[]} content */
function textOf(content) {
  if (typeof content === "string") return content;
  const blocks = content.filter((part) => part.type === "text" && part.text.trim());
  return blocks.map((block) => block.text).join("\n");
}

/** @param {Message} [model] */
const nameOf = (model) => model && `${model.provider}/${model.id}`;

/** The headers that tell when a limit resets. The others may hold cookies. */
const LIMIT_HEADER = /^(retry-after|anthropic-ratelimit-|x-codex-(primary|secondary)-)/;

/** @type {(status: unknown, headers: Message) => Message} */
function response(status, headers) {
  const all = Object.entries(status === 429 ? headers : {}).map(([name, value]) => [name.toLowerCase(), String(value)]);
  return { type: "response", status, headers: Object.fromEntries(all.filter(([name]) => LIMIT_HEADER.test(name))), at: Date.now() };
}

/** @param {import("../types.js").Pi} pi */
export default function (pi) {
  /** @type {string | undefined} */
  let submitted;
  /** @type {"us" | "person" | "extension"} */
  let lastInput = "extension";

  /**
   * For this conversation only: pi writes no setting.
   * @type {(command: Message, ctx: Message) => Promise<boolean>}
   */
  async function switchModel({ model, effort }, ctx) {
    /** @type {Message[]} */
    const available = ctx.modelRegistry.getAvailable();
    const found = available.find((one) => nameOf(one) === model) ?? available.find((one) => one.id === model);
    if (!found || !(await pi.setModel(found).catch(() => false))) return false;
    if (effort) pi.setThinkingLevel(effort);
    return true;
  }

  /** @type {(command: Message, ctx: Message) => Promise<void>} */
  async function submit(command, ctx) {
    const { text, model, instructions } = command;
    const mustSwitch = model && model !== nameOf(ctx.model);
    if (mustSwitch && !(await switchModel(command, ctx))) return shared.send({ type: "no_model", model });
    // A person may have begun a turn during the switch.
    if (!ctx.isIdle()) return refuse(command);
    submitted = text;
    shared.instructions = instructions;
    pi.sendUserMessage(text);
    if (!ctx.model || !ctx.modelRegistry.hasConfiguredAuth(ctx.model)) shared.send({ type: "signed_out" });
  }

  /** @type {(command: Message, ctx: Message) => void} */
  function obey(command, ctx) {
    const idle = ctx.isIdle();
    if (command.op === "submit" && idle) {
      void submit(command, ctx);
    } else if (command.op === "steer" && !idle) {
      pi.sendUserMessage(command.text, { deliverAs: "steer" });
      shared.send({ type: "steered", taken: true });
    } else if (command.op === "interrupt") {
      ctx.abort();
    } else if (command.op === "idle?" && idle) {
      shared.send({ type: "idle" });
    } else {
      refuse(command);
    }
  }

  pi.on("session_start", (_, ctx) => {
    shared.obey = (command) => obey(command, ctx);
    shared.send({ type: "session_start", file: ctx.sessionManager.getSessionFile() });
  });
  pi.on("session_shutdown", ({ type, reason }) => {
    shared.obey = refuse;
    shared.send({ type, reason });
  });
  pi.on("before_agent_start", (event) => ({ systemPrompt: `${event.systemPrompt}\n\n${shared.instructions}` }));
  pi.on("input", ({ source }) => {
    // Another extension may have rewritten our text by now.
    lastInput = source !== "extension" ? "person" : submitted !== undefined ? "us" : "extension";
  });
  pi.on("message_end", ({ message }, ctx) => {
    const { role, content, stopReason, errorMessage, usage } = message;
    if (role === "user") {
      const from = textOf(content) === submitted ? "us" : lastInput;
      if (from === "us") submitted = undefined;
      shared.send({ type: role, from, model: nameOf(ctx.model) });
    } else if (role === "assistant") {
      const model = message.responseModel ?? message.model;
      const callsTools = content.some((/** @type {Message} */ part) => part.type === "toolCall");
      const reply = { type: role, text: textOf(content), stopReason, callsTools, usage, model, contextWindow: ctx.model?.contextWindow };
      shared.send(stopReason === "error" ? { ...reply, errorMessage, isRetryable: ai.isRetryableAssistantError?.(message) } : reply);
    }
  });
  pi.on("after_provider_response", ({ status, headers }) => shared.send(response(status, headers)));
  // On ChatGPT's WebSocket, a refusal is an event of the stream, with the status and the headers inside it.
  pi.on("provider_stream_event", ({ data }) => {
    if (data?.type !== "error") return;
    const { code, type, resets_at: resetsAt } = data.error ?? data;
    shared.send({ ...response(data.status ?? data.status_code, data.headers ?? {}), code: code ?? type, resetsAt });
  });
  pi.on("session_compact", ({ type, compactionEntry }) => shared.send({ type, usage: compactionEntry.usage }));
  pi.on("tool_call", async ({ toolName, input }) => {
    const call = { tool: toolName, input: { command: input.command, path: input.path } };
    shared.send({ type: "tool_call", ...call });
    const reason = await askGuard(call);
    return reason ? { block: true, reason } : undefined;
  });
  pi.on("agent_settled", ({ type, aborted }, ctx) => shared.send({ type, aborted, hasQueue: ctx.hasPendingMessages() }));
  const reported = ["agent_start", "ui_prompt_start", "ui_prompt_end"];
  for (const type of [...reported, "session_before_compact", "session_compact_failed"]) {
    pi.on(type, ({ title }) => shared.send({ type, title }));
  }
}
