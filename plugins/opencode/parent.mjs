// Gives OpenCode the multi_harness tool, and wakes each session with its own workers' results.
import { startLink } from "../wire.mjs";
import { prompt, shellEnv } from "./session.mjs";

/** @typedef {import("../wire.mjs").Message} Message */

/**
 * @param {import("../types.js").OpenCodeInput} input
 * @returns {Promise<import("../types.js").OpenCodeHooks>}
 */
async function server({ client, directory }) {
  const link = startLink("opencode", (message) => void obey(message));
  const { name, description, schema } = await link.tool;

  /** @type {(message: Message) => Promise<void>} */
  async function obey({ op, conversation, text }) {
    if (op === "push") {
      const error = await prompt(client, conversation, { text, metadata: { multiHarness: "notice" } }).catch(String);
      if (error) link.send({ op: "failed", conversation, error: JSON.stringify(error) });
    } else if (op === "attend_latest") {
      /** @type {Message[]} */
      const roots = ((await client.session.list()).data ?? []).filter((/** @type {Message} */ one) => !one.parentID);
      const [latest] = roots.sort((a, b) => b.time.updated - a.time.updated);
      if (latest) link.send({ op: "attend", conversation: latest.id });
    }
  }

  /**
   * A sub-agent's workers belong to the conversation that it is part of.
   * @type {(id: string) => Promise<string>}
   */
  async function rootOf(id) {
    const parent = (await client.session.get({ path: { id } })).data?.parentID;
    return parent ? rootOf(parent) : id;
  }

  /**
   * A prompt that is sent at the first of the two idles after an error is never answered.
   * @type {Map<string, string>} the session of each assistant message that is still open
   */
  const open = new Map();

  return {
    tool: {
      [name]: {
        description,
        args: schema.properties,
        /** @type {(args: Message, ctx: Message) => Promise<string>} */
        execute: async (args, ctx) =>
          link.call({ parent: { conversation: await rootOf(ctx.sessionID), cwd: ctx.directory ?? directory }, args }, ctx.abort),
      },
    },
    // Otherwise every field is marked as required.
    async "tool.definition"({ toolID }, output) {
      if (toolID === name) output.jsonSchema = schema;
    },
    async "chat.message"({ sessionID: conversation }, { parts }) {
      if ((await rootOf(conversation)) !== conversation) return;
      link.send({ op: "attend", conversation, busy: true });
      if (parts[0]?.metadata?.multiHarness === "notice") link.send({ op: "received", conversation });
    },
    async event({ event: { type, properties } }) {
      const { sessionID: conversation, info, status } = properties;
      if (type === "message.updated" && info.role === "assistant") {
        if (info.time.completed) open.delete(info.id);
        else open.set(info.id, info.sessionID);
      } else if (type === "session.status" && status.type !== "idle") {
        link.send({ op: "busy", conversation });
      } else if (type === "session.idle" && ![...open.values()].includes(conversation)) {
        link.send({ op: "idle", conversation });
      }
    },
    async "shell.env"(input, output) {
      await shellEnv({ sessionID: input.sessionID && (await rootOf(input.sessionID)) }, output);
    },
    dispose: link.close,
  };
}

export default { id: "multi-harness", server };
