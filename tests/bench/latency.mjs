// The way to the model and back on the real CLIs, beside a bare paste into the same TUI.
import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { interleave, mh, model, request, run, status, timed } from "./rig.mjs";

/** So that one sample's drawing is not counted in the next. */
const settle = () => sleep(300);

async function roundTrip(harness) {
  mh("spawn", "w", "-H", harness, "--backend", "tmux", "--wait", "@@say up");
  const { pane } = status("w");
  await sleep(3000);
  const toRequest = (command) => async (id) => {
    await settle();
    const { start } = timed(command(`@@say ${id}`));
    return (await request(id)).arrived - start;
  };
  await interleave({
    [`${harness}: bare paste to the request`]: toRequest((text) => `tmux set-buffer '${text}' \\; paste-buffer -p -t ${pane} \\; send-keys -t ${pane} Enter`),
    [`${harness}: \`send\` to the request`]: toRequest((text) => `multi-harness send w '${text}'`),
    async [`${harness}: the reply to \`wait\` returning`](id) {
      await settle();
      mh("send", "w", `@@hold ${id}\n@@say done`);
      const waiting = promisify(execFile)("bash", ["-c", "multi-harness wait w >/dev/null; echo $EPOCHREALTIME"]);
      await settle();
      await model({ open: id });
      return (await waiting).stdout * 1000 - (await request(id)).ended;
    },
  });
}

export const pi = () => roundTrip("pi");
export const claude = () => roundTrip("claude");
export const codex = () => roundTrip("codex");

export async function push() {
  const pane = run("tmux", "new", "-d", "-P", "-F", "#{pane_id}", "--", "multi-harness", "lead", "pi", "--session", "default", "--", "@@say up");
  await request("@@say up");
  mh("spawn", "w", "-H", "pi", "--backend", "tmux", "--wait", "@@say up");
  await interleave({
    async "pi parent: bare paste to its request"(id) {
      await settle();
      const { start } = timed(`tmux set-buffer '${id}' \\; paste-buffer -p -t ${pane} \\; send-keys -t ${pane} Enter`);
      return (await request(id)).arrived - start;
    },
    async "pi parent: a pi worker's reply to the parent's request"(id) {
      mh("send", "w", `@@sleep 0.3\n@@say ${id}`);
      return (await request(`> ${id}`)).arrived - (await request(`@@say ${id}`)).ended;
    },
  });
}
