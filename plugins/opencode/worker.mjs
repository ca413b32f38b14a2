// Loaded into an OpenCode worker. It reports OpenCode's events and carries out the supervisor's commands.
import { askGuard, connectSupervisor } from "../wire.mjs";
import { prompt, shellEnv } from "./session.mjs";

/** @typedef {import("../wire.mjs").Message} Message */

const REPORTED = /^(session\.(created|status|idle|error)|question\.)/;

// OpenCode may start a plugin more than once, so what must be single lives here.
/** @type {import("../wire.mjs").Send | undefined} */
let connection;
/** @type {(command: Message) => Promise<void>} */
let obey;
/** @type {PromiseWithResolvers<Message>} */
const firstTask = Promise.withResolvers();

/**
 * Adds denials to the user's permissions. They go last, since the last rule that matches holds.
 * @type {(owner: Message, denied: string[]) => void}
 */
function deny(owner, denied) {
  const theirs = typeof owner.permission === "string" ? { "*": owner.permission } : (owner.permission ?? {});
  const kept = Object.entries(theirs).filter(([name]) => !denied.includes(name));
  owner.permission = Object.fromEntries([...kept, ...denied.map((name) => [name, "deny"])]);
}

/**
 * @param {import("../types.js").OpenCodeInput} input
 * @param {{ placeholder: string, headless: boolean, denied: string[] }} options
 * @returns {Promise<import("../types.js").OpenCodeHooks>}
 */
async function server({ client }, { placeholder, headless, denied }) {
  const isFirstStart = !connection;
  const send = (connection ??= connectSupervisor((command) => void obey(command)));

  /** @type {(command: Message) => Promise<unknown>} */
  async function deliver(command) {
    if (!command.session && !headless) return firstTask.resolve(command);
    const id = command.session ?? (await client.session.create({ body: { title: command.title } })).data.id;
    // After `/new`, the turn would run out of sight.
    if (!headless) await client.tui.publish({ body: { type: "tui.session.select", properties: { sessionID: id } } });
    return prompt(client, id, { text: command.text, metadata: { multiHarness: command.op } }, command);
  }

  obey = async (command) => {
    if (command.op === "interrupt") return void (await client.session.abort({ path: { id: command.session } }));
    const error = await deliver(command).catch(String);
    if (error) send({ type: "refused", tag: command.op, error });
  };
  if (isFirstStart) send({ type: "loaded" });

  return {
    // Only here are all sources merged, the user's own agents among them. An agent's permissions beat the general ones.
    async config(/** @type {Message} */ config) {
      for (const owner of [config, ...Object.values(config.agent ?? {})]) deny(owner, denied);
    },
    async "chat.message"({ sessionID }, { message, parts }) {
      const part = parts.find((/** @type {Message} */ part) => part.type === "text");
      if (part?.text.trim() === placeholder) {
        const { text, variant } = await firstTask.promise;
        Object.assign(part, { text, metadata: { multiHarness: "submit" } });
        if (variant) message.model.variant = variant;
      }
      const tag = part?.metadata?.multiHarness;
      const root = Boolean(tag) || !(await client.session.get({ path: { id: sessionID } })).data?.parentID;
      send({ type: "user", sessionID, id: message.id, tag, root, model: `${message.model.providerID}/${message.model.modelID}` });
    },
    async "chat.params"({ model }) {
      send({ type: "model", providerID: model.providerID, modelID: model.id, contextWindow: model.limit?.context });
    },
    async event({ event }) {
      const { type, properties } = event;
      const { info, part } = properties;
      if (REPORTED.test(type) || (type === "message.updated" && info.role === "assistant")) {
        send({ type, properties, at: Date.now() });
      } else if (type === "message.part.updated" && (part.type === "step-start" || (part.type === "text" && part.time?.end))) {
        send({ type, properties });
      } else if (type === "message.part.updated" && part.type === "tool" && part.state?.status !== "running" && !part.metadata?.providerExecuted) {
        send({ type, properties: { sessionID: part.sessionID, part: { type: part.type, messageID: part.messageID } } });
      } else if (type === "permission.asked" && headless) {
        // What `--auto` does in the TUI. A rule that denies never asks.
        const path = { id: properties.sessionID, permissionID: properties.id };
        await client.postSessionIdPermissionsPermissionId({ path, body: { response: "once" } });
      }
    },
    async "tool.execute.before"({ tool }, { args }) {
      const { command, workdir, filePath, path, patchText } = args ?? {};
      const call = { tool, args: { command, workdir, filePath, path, patchText } };
      send({ type: "tool_call", ...call });
      const reason = await askGuard(call);
      if (reason) throw new Error(reason);
    },
    "shell.env": shellEnv,
  };
}

export default { id: "multi-harness-worker", server };
