// What the worker's and the parent's plugin both need of an OpenCode session.

/** @typedef {import("../wire.mjs").Message} Message */

/**
 * Sends a prompt with the session's own agent and model, which OpenCode would otherwise reset to its defaults.
 * @param {import("../types.js").OpenCodeInput["client"]} client
 * @param {string} id
 * @param {Message} part
 * @param {Message} [choice] the `model` and `variant` for a session that has none yet, and a model to `switchTo`
 * @returns {Promise<unknown>} the error, if there is one
 */
export async function prompt(client, id, part, choice = {}) {
  const { data: session, error } = await client.session.get({ path: { id } });
  if (error) return error;
  const own = session.model;
  const model = choice.switchTo ?? (own ? { providerID: own.providerID, modelID: own.id } : (choice.model ?? undefined));
  const variant = own ? own.variant : (choice.variant ?? undefined);
  const body = { agent: session.agent, model, variant, parts: [{ type: "text", ...part }] };
  return (await client.session.promptAsync({ path: { id }, body })).error;
}

/**
 * Tells a shell command its session, and takes back what we changed in order to start OpenCode.
 * @type {(input: Message, output: Message) => Promise<void>}
 */
export async function shellEnv({ sessionID }, { env }) {
  Object.assign(env, JSON.parse(process.env.MULTI_HARNESS_OPENCODE_ENV ?? "{}"));
  if (sessionID) env.MULTI_HARNESS_OPENCODE_SESSION = sessionID;
}
