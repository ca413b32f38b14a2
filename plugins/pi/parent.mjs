// Gives pi the multi_harness tool, and wakes it with its workers' results.
import { startLink } from "../wire.mjs";

/** @typedef {import("../wire.mjs").Message} Message */

const NOTICE = "multi-harness";

/** @param {import("../types.js").Pi} pi */
export default async function (pi) {
  /** @type {import("../wire.mjs").Link | undefined} */
  let link;
  /** @type {(ctx: Message) => string} */
  const conversationOf = (ctx) => ctx.sessionManager.getSessionId();

  /** @type {(notice: Message, ctx: Message) => void} */
  function push({ conversation, text }, ctx) {
    if (!ctx.isIdle()) return link?.send({ op: "returned", conversation });
    const message = { customType: NOTICE, content: text, display: true };
    pi.sendMessage(message, { triggerTurn: true, deliverAs: "followUp" });
  }

  /** @type {(question: Message, ctx: Message) => Promise<void>} */
  async function confirm({ call, text }, ctx) {
    link?.send({ op: "confirmed", id: call, yes: await ctx.ui.confirm("Run this plan?", text) });
  }

  // pi also loads extensions for commands that start no session, and must then be free to exit.
  const probe = startLink("pi", () => {});
  const { name, description, schema } = await probe.tool;
  void probe.close();
  pi.registerTool({
    name,
    label: "multi-harness",
    description,
    parameters: schema,
    // Models fill unused fields with null or "", which pi would reject before we see them.
    prepareArguments: (/** @type {Message} */ args) =>
      Object.fromEntries(Object.entries(args).filter(([, value]) => value !== null && value !== "")),
    /** @type {(id: string, args: Message, signal: AbortSignal, onUpdate: unknown, ctx: Message) => Promise<Message>} */
    async execute(_id, args, signal, _onUpdate, ctx) {
      const model = ctx.model && `${ctx.model.provider}/${ctx.model.id}`;
      const parent = { conversation: conversationOf(ctx), cwd: ctx.cwd, model, trusted: ctx.isProjectTrusted() };
      const text = await link?.call({ parent, args, has_dialog: ctx.mode === "tui" }, signal);
      return { content: [{ type: "text", text }], details: {} };
    },
  });

  pi.on("session_start", (_, ctx) => {
    const started = startLink("pi", (message) => link === started && (message.op === "confirm" ? confirm : push)(message, ctx));
    link = started;
    // A one-shot run ends with its turn, and cannot be woken.
    if (ctx.mode === "tui" || ctx.mode === "rpc") link.send({ op: "attend", conversation: conversationOf(ctx) });
  });
  pi.on("agent_start", (_, ctx) => link?.send({ op: "busy", conversation: conversationOf(ctx) }));
  for (const type of ["agent_settled", "session_compact", "session_compact_failed"]) {
    pi.on(type, (_, ctx) => link?.send({ op: "idle", conversation: conversationOf(ctx) }));
  }
  pi.on("message_end", ({ message }, ctx) => {
    if (message.customType === NOTICE) link?.send({ op: "received", conversation: conversationOf(ctx) });
  });
  pi.on("session_shutdown", async ({ reason }, ctx) => {
    const closing = link;
    link = undefined;
    if (reason === "quit") closing?.send({ op: "quit", conversation: conversationOf(ctx) });
    await closing?.close();
  });
}
