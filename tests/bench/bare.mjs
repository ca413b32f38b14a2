// Each CLI's own route with nothing of ours on it: its TUI in a pane, and the least code that submits a prompt and
// hears of the turn's end.
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer } from "node:net";
import { fileURLToPath } from "node:url";
import { now, openPane, run } from "./rig.mjs";

// A copy, since Claude writes into a mod's folder.
run("cp", "-r", fileURLToPath(new URL("probes", import.meta.url)), process.env.HOME);
const probe = (name) => `${process.env.HOME}/probes/${name}`;

/** The arguments that start a TUI on a prompt, with the access that a worker has. */
export const promptArgs = {
  pi: (text) => [text],
  claude: (text) => ["--permission-mode", "bypassPermissions", text],
  codex: (text) => [text],
  opencode: (text) => ["--prompt", text],
};

/** The command of a TUI whose probe connects to `port`. Codex needs none. */
export const withProbe = {
  pi: (port) => ["env", `PROBE_PORT=${port}`, "pi", "-e", probe("pi.mjs")],
  claude: (port) => ["env", `PROBE_PORT=${port}`, "claude", "--plugin-dir", probe("claude")],
  opencode: (port) => ["env", `PROBE_PORT=${port}`, `OPENCODE_CONFIG_CONTENT={"plugin": ["${probe("opencode.mjs")}"]}`, "opencode"],
};

export async function listen() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return server;
}

export async function byProbe(harness, command = withProbe[harness]) {
  const server = await listen();
  const pane = openPane(...command(server.address().port), ...promptArgs[harness]("hello"));
  const [socket] = await once(server, "connection");
  socket.setNoDelay().on("error", () => {});
  const ended = () => once(socket, "data").then(now);
  await ended();
  return { pane, submit: (text) => socket.write(text), ended };
}

async function byAppServer() {
  const free = await listen();
  const url = `ws://127.0.0.1:${free.address().port}`;
  free.close();
  const server = openPane("codex", "app-server", "--listen", url);
  run("bash", "-c", `until tmux capture-pane -p -t ${server} | grep -q listening; do sleep 0.1; done`);
  const [socket, messages] = [new WebSocket(url), new EventEmitter()];
  socket.onmessage = ({ data }) => {
    const { id, method, result } = JSON.parse(data);
    if (method !== "error") messages.emit(method ?? id, result);
  };
  await once(socket, "open");
  const ask = (method, params) => {
    socket.send(JSON.stringify({ id: method, method, params }));
    return once(messages, method);
  };
  await ask("initialize", { clientInfo: { name: "probe", version: "0" } });
  const [{ thread }] = await ask("thread/start", {});
  const submit = (text) => ask("turn/start", { threadId: thread.id, input: [{ type: "text", text }] });
  const ended = () => once(messages, "turn/completed").then(now);
  await Promise.all([submit("hello"), ended()]);
  return { pane: openPane("codex", "resume", "--remote", url, thread.id), submit, ended };
}

/** Each resolves, after a first turn, to its pane, `submit(text)`, and `ended()` for the time of the next turn's end. */
export const startBare = { pi: byProbe, claude: byProbe, codex: byAppServer, opencode: byProbe };

/** Writes straight to the inbox of the led Claude in `pane`, which is a route of its own. The others have one route. */
export function claudeInbox(pane) {
  const server = run("pgrep", "-P", run("tmux", "display", "-p", "-t", pane, "#{pane_pid}"), "-f", "multi-harness mcp");
  const env = Object.fromEntries(readFileSync(`/proc/${server}/environ`, "utf8").split("\0").map((entry) => entry.split(/=(.*)/s)));
  return (content) => {
    const lines = [{ type: "auth", token: env.CLAUDE_CODE_MESSAGING_TOKEN }, { type: "user", message: { role: "user", content } }];
    connect(env.CLAUDE_CODE_MESSAGING_SOCKET).end(lines.map((line) => `${JSON.stringify(line)}\n`).join(""));
  };
}
