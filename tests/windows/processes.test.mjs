// How a worker is started and ended on Windows.
import assert from "node:assert/strict";
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { createServer } from "node:net";
import { test } from "node:test";
import { AWKWARD, BINARY, IS_WINE, World, exec } from "./world.mjs";

function workersIn(world, session) {
  const dir = world.at("AppData/Local/multi-harness/sessions", session);
  return existsSync(dir) ? readdirSync(dir).filter((name) => !name.startsWith(".")) : [];
}

/** A program that starts an orphan with no environment, which stays connected to the test for as long as it lives. */
async function orphanMaker(t) {
  const server = createServer((socket) => socket.on("error", () => {}).resume()).listen(0, "127.0.0.1");
  await once(server, "listening");
  t.after(() => server.close());
  const orphan = JSON.stringify(["-e", `require("net").connect(${server.address().port}, "127.0.0.1").write("up")`]);
  const start = `require("child_process").spawn(process.execPath, ${orphan}, { detached: true, stdio: "ignore", env: {} }).unref()`;
  const arrived = once(server, "connection").then(([socket]) => ({ gone: new Promise((done) => socket.on("close", done)) }));
  return { task: exec("node", "-e", start), arrived };
}

test("a worker that is named after a device goes from spawn to rm", async (t) => {
  const world = await World.start(t);
  const prompt = `echo ${AWKWARD}\r\nsecond line\nthird`;
  assert.equal(await world.mh("spawn", "con", "--session", "nul", "-H", "pi", "--wait", prompt), prompt);
  assert.equal((await world.status("nul/con")).backend, "process");
  await world.mh("send", "nul/con", "hang");
  await world.mh("stop", "nul/con");
  await world.ended("nul/con.2", "stopped");
  assert.equal(await world.mh("send", "nul/con", "--wait", "say resumed"), "resumed");
  await world.mh("close", "nul/con");
  await world.mh("rm", "nul/con", "--force");
  assert.deepEqual(workersIn(world, "nul+"), []);
});

for (const launcher of ["pi.cmd", "pi.ps1"]) {
  test(`arguments arrive byte for byte through npm's ${launcher}`, async (t) => {
    const world = await World.start(t);
    world.write(".config/multi-harness/config.toml", `[harness.pi]\nexecutable = '${world.at("bin", launcher)}'`);
    const args = [AWKWARD, "two\nlines", "", "a\\\\", "& echo injected"];
    const received = JSON.parse(await world.mh("spawn", "w", "-H", "pi", "--wait", "arguments", ...args.map((arg) => `--harness-arg=${arg}`)));
    assert.deepEqual(received.slice(received.indexOf(AWKWARD)).slice(0, args.length), args);
  });
}

test("a script that does more than start a program is refused", async (t) => {
  const world = await World.start(t);
  world.write("bin/pi.cmd", "set KEY=1\r\nnode other.js %*\r\n");
  const { code, stderr } = await world.try(BINARY, ["spawn", "w", "-H", "pi", "hi"]);
  assert.notEqual(code, 0);
  assert.match(stderr, /pi\.cmd: it is a script of its own/i);
});

test("a shell that has spawned a worker can end, and its output with it", async (t) => {
  const world = await World.start(t);
  const printed = await world.run("pwsh", ["-NoProfile", "-Command", `$task = & '${BINARY}' spawn w -H pi hang; $task`]);
  assert.equal(printed, "w.1");
  assert.ok((await world.status("w")).supervisor_pid);
});

test("stop ends an orphan that nothing marks as the worker's", async (t) => {
  const world = await World.start(t);
  const { task, arrived } = await orphanMaker(t);
  assert.equal(await world.mh("spawn", "w", "-H", "pi", "--wait", task), "exit 0");
  const { gone } = await arrived;
  await world.mh("stop", "w");
  await gone;
});

test("a killed supervisor takes its whole tree with it, before anyone looks", async (t) => {
  const world = await World.start(t);
  const { task, arrived } = await orphanMaker(t);
  await world.mh("spawn", "w", "-H", "pi", "--wait", task);
  const { gone } = await arrived;
  await world.mh("send", "w", "hang");
  process.kill((await world.status("w")).supervisor_pid);
  await gone;
  await world.ended("w.2", "crashed");
  assert.equal(await world.mh("send", "w", "--wait", "say back"), "back");
});

test("a worker that a worker has started outlives it", { skip: IS_WINE && "Wine 8 tells no other process's arguments" }, async (t) => {
  const world = await World.start(t);
  world.write(".config/multi-harness/config.toml", "[ceilings]\ndepth = 2");
  const nested = exec(BINARY, "spawn", "inner", "--session", "apart", "-H", "pi", "hang");
  assert.equal(await world.mh("spawn", "outer", "-H", "pi", "--wait", nested), "exit 0");
  await world.mh("stop", "outer");
  await world.mh("interrupt", "apart/inner");
  await world.ended("apart/inner.1", "interrupted");
});

test("a waiter is woken by a deadline, and prune leaves nothing of the worker", async (t) => {
  const world = await World.start(t);
  await world.mh("spawn", "w", "-H", "pi", "--max-time", "2s", "hang");
  await world.ended("w", "timed_out");
  await world.mh("close", "w");
  await world.mh("prune", "--older-than", "0s");
  assert.deepEqual(workersIn(world, "default"), []);
  assert.equal(readdirSync(world.at("AppData/Local/multi-harness/assets")).length, 1);
});
