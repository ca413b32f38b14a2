// How the pi and OpenCode plugins talk to multi-harness: JSON, one message a line.
import { spawn } from "node:child_process";
import { connect } from "node:net";
import { fileURLToPath } from "node:url";

/** @typedef {Record<string, any>} Message */
/** @typedef {(message: Message) => void} Send */

const EXE = fileURLToPath(new URL("../multi-harness", import.meta.url));
const GUARD_WITHIN_MS = 15_000;

/**
 * Not `readline`, which also breaks lines at U+2028.
 * @param {import("node:stream").Readable} stream
 * @param {Send} receive
 */
function readMessages(stream, receive) {
  let unfinished = "";
  stream.setEncoding("utf8").on("data", (/** @type {string} */ chunk) => {
    const lines = chunk.split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) receive(JSON.parse(line));
  });
}

/**
 * Half of a surrogate pair, which a model can produce, would make the whole message unreadable.
 * @param {import("node:stream").Writable} stream
 * @returns {Send}
 */
function sender(stream) {
  /** @type {(key: string, value: unknown) => unknown} */
  const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
  return (message) => void stream.write(`${JSON.stringify(message, wellFormed)}\n`);
}

/**
 * Connects a worker's plugin to its supervisor, which notices for itself if the connection is lost.
 * @param {Send} receive
 * @returns {Send}
 */
export function connectSupervisor(receive) {
  const socket = connect(process.env.MULTI_HARNESS_SOCKET ?? "").on("error", () => {});
  socket.unref();
  readMessages(socket, receive);
  const send = sender(socket);
  send({ op: "plugin", pid: process.pid });
  return send;
}

/**
 * @param {Message} call
 * @returns {Promise<string | null>} why the call is refused, if it is
 */
export function askGuard(call) {
  return new Promise((resolve) => {
    const socket = connect(process.env.MULTI_HARNESS_SOCKET ?? "");
    const unanswered = () => resolve("Refused: the multi-harness guard could not answer. Report this and stop.");
    socket.on("error", unanswered).on("close", unanswered).setTimeout(GUARD_WITHIN_MS, () => socket.destroy());
    readMessages(socket, (reply) => ("Ok" in reply ? resolve(reply.Ok) : unanswered()));
    sender(socket)({ op: "guard", call });
  });
}

/**
 * @typedef {object} Link
 * @property {Promise<Message>} tool the tool's name, description and schema
 * @property {Send} send
 * @property {(request: Message, signal?: AbortSignal) => Promise<string>} call rejects with the text of an error
 * @property {() => Promise<void>} close resolves when the link has finished its work
 */

/**
 * Starts the process that does a parent's work.
 * @param {string} harness
 * @param {Send} receive gets every message that is not a reply
 * @returns {Link}
 */
export function startLink(harness, receive) {
  const child = spawn(EXE, ["link", harness], { stdio: ["pipe", "pipe", "ignore"], detached: true });
  const send = sender(child.stdin.on("error", () => {}));
  /** @type {Map<number, Send>} */
  const waiting = new Map();
  const gone = { error: true, text: `multi-harness is not running. Run \`multi-harness install ${harness}\`, and restart.` };
  /** @type {Promise<void>} */
  const ended = new Promise((resolve) => child.on("error", () => resolve()).on("close", () => resolve()));
  /** @type {(id: number) => Promise<Message>} */
  const replyTo = (id) => Promise.race([new Promise((resolve) => waiting.set(id, resolve)), ended.then(() => gone)]);
  readMessages(child.stdout, (message) => (waiting.get(message.id) ?? receive)(message));

  let calls = 0;
  return {
    tool: replyTo(0).then((reply) => reply.tool ?? { name: "multi_harness", description: gone.text, schema: { type: "object", properties: {} } }),
    send,
    async call(request, signal) {
      const id = ++calls;
      const cancel = () => send({ op: "cancel", id });
      signal?.addEventListener("abort", cancel);
      send({ op: "call", id, ...request });
      const reply = await replyTo(id);
      signal?.removeEventListener("abort", cancel);
      waiting.delete(id);
      if (reply.error) throw new Error(reply.text);
      return reply.text;
    },
    close() {
      child.stdin.end();
      return ended;
    },
  };
}
