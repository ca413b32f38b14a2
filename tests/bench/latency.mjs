// The way to the model and back on the real CLIs.
import { setTimeout as sleep } from "node:timers/promises";
import { claudeInbox, listen, promptArgs, startBare, withProbe } from "./bare.mjs";
import { STAND_IN, hasHcom, interleave, mh, model, now, openPane, report, request, run, sh, timed } from "./rig.mjs";

/** So that one sample's drawing is not counted in the next. */
const settle = () => sleep(250);

/** The times of one turn. The model holds its reply until whoever waits for the end is waiting. */
export async function turn(id, send, wait) {
  await settle();
  await model({ shut: "*" });
  const sent = await send();
  await request(id);
  const waiting = wait();
  // Of any length, so that it keeps in step with nobody's polling.
  await sleep(200 + Math.random() * 500);
  await model({ open: "*" });
  const returned = await waiting;
  const { arrived, ended } = await request(id);
  return [arrived - sent, returned - ended];
}

async function toRequest(id, send) {
  await settle();
  const sent = await send();
  return (await request(id)).arrived - sent;
}

export const began = (command) => async () => (await timed(command)).start;
export const ended = (command) => async () => (await timed(command)).end;
export const direct = (submit, id) => () => [now(), submit(id)][0];

async function startHcom(harness) {
  const id = crypto.randomUUID();
  openPane("hcom", harness, "--tag", harness, "--hcom-prompt", id);
  await request(id);
  await sleep(3000);
  return JSON.parse(run("hcom", "list", "--json")).find(({ tag }) => tag === harness);
}

async function roundTrip(harness) {
  mh("spawn", "w", "-H", harness, "--backend", "tmux", "--wait", "hello");
  const [bare, peer] = [await startBare[harness](harness), hasHcom && (await startHcom(harness))];
  await sleep(5000);
  const taken = await interleave([
    async (id) => {
      const [send, wait] = await turn(id, began(`multi-harness send w ${id}`), ended("multi-harness wait w"));
      return { send, wait };
    },
    async (id) => {
      const [route, signal] = await turn(id, direct(bare.submit, id), bare.ended);
      return { route, signal };
    },
    async (id) => ({ paste: await toRequest(id, began(`tmux set-buffer ${id} \\; paste-buffer -p -t ${bare.pane} \\; send-keys -t ${bare.pane} Enter`)) }),
    peer &&
      (async (id) => {
        const { id: last } = JSON.parse(run("hcom", "events", "--last", "1"));
        const idle = `hcom events --wait --idle ${peer.base_name} --sql "id > ${last} + 1"`;
        const [peerSend, peerWait] = await turn(id, began(`hcom send -b @${peer.name} -- ${id}`), ended(idle));
        return { peerSend, peerWait };
      }),
  ]);
  report(`${harness}: \`send\` to the request, ms`, taken.send, { beside: { "own route": taken.route, paste: taken.paste }, hcom: taken.peerSend });
  report(`${harness}: the reply to \`wait\` returning, ms`, taken.wait, { beside: { "own signal": taken.signal }, hcom: taken.peerWait });
}

async function spawn(harness) {
  const { port } = (await listen()).on("connection", (socket) => socket.on("error", () => {})).address();
  const inPane = (name, argv) => async (id) => {
    const took = await toRequest(id, began(`tmux new -d -s bare -x 120 -y 40 -- '${argv(id).join("' '")}'`));
    await settle();
    sh("pid=$(tmux display -p -t bare '#{pane_pid}'); tmux kill-session -t bare; pidwait -s $pid; true");
    return { [name]: took };
  };
  const taken = await interleave([
    async (id) => {
      const ours = await toRequest(id, began(`multi-harness spawn ${id} -H ${harness} --backend tmux ${id}`));
      await settle();
      mh("stop", id);
      return { ours };
    },
    inPane("bare", (id) => [harness, ...(harness === "codex" ? ["--no-daemon"] : []), ...promptArgs[harness](id)]),
    withProbe[harness] && inPane("probed", (id) => [...withProbe[harness](port), ...promptArgs[harness](id)]),
    hasHcom && inPane("peer", (id) => ["hcom", harness, "--hcom-prompt", id]),
  ], harness === "opencode" ? 5 : 15);
  const beside = { "bare CLI": taken.bare, ...(taken.probed && { "with a probe": taken.probed }) };
  report(`${harness}: \`spawn\` to the first request, ms`, taken.ours, { beside, hcom: taken.peer, digits: 0 });
}

async function push(harness) {
  const attend = `Hello.\n@@tool multi_harness {"action": "status"}\n@@say ${harness} attends`;
  const parent = openPane("multi-harness", "lead", harness, "--session", "default", "--", ...(harness === "opencode" ? ["--prompt"] : []), attend);
  await model({ find: `${harness} attends`, count: 2 });
  const submit = harness === "claude" ? claudeInbox(parent) : (await startBare[harness](harness)).submit;
  sh(`${STAND_IN} multi-harness spawn w -H pi --wait 'say hello'`);
  await sleep(5000);
  const taken = await interleave([
    async (id) => {
      await settle();
      mh("send", "w", `clock 250 ${id}`);
      const { arrived, raw } = await request(id);
      return { ours: arrived - raw.match(`${id} ([0-9.]+)`)[1] };
    },
    async (id) => ({ route: await toRequest(id, () => settle().then(direct(submit, id))) }),
  ]);
  report(`${harness}: a result to the parent's request, ms`, taken.ours, { beside: { "own route": taken.route } });
}

export const parts = Object.fromEntries(
  Object.entries({ turn: roundTrip, spawn, push }).flatMap(([name, measure]) => Object.keys(startBare).map((harness) => [`${name}-${harness}`, () => measure(harness)])),
);
