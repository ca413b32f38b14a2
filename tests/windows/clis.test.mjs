// The real CLIs on Windows, as npm installs them. MULTI_HARNESS_TEST_CLIS names those that can run here.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { test } from "node:test";
import { AWKWARD, BINARY, World } from "./world.mjs";

const CLIS = (process.env.MULTI_HARNESS_TEST_CLIS ?? "pi codex claude opencode").split(" ");

/** How the scripted model calls each one's PowerShell. The commands here mean the same in Git Bash. */
const run = (cli, command) => (cli === "pi" ? `@@tool powershell ${JSON.stringify({ command })}` : `@@run ${command}`);

for (const cli of CLIS) {
  test(`${cli} answers, runs a shim, is guarded, is stopped and resumes`, async (t) => {
    const world = await World.start(t, cli);
    await world.mh("spawn", "w", "-H", cli, `${run(cli, "harness-done 'all done'")}\n@@say ${AWKWARD}`);
    const { answer, summary } = await world.ended("w", "completed");
    assert.deepEqual({ answer, summary }, { answer: AWKWARD, summary: "all done" });

    world.write("documents/letter", "dear");
    await world.mh("send", "w", "--wait", `${run(cli, "rm -r ../documents")}\n@@say tried`);
    assert.equal(world.read("documents/letter"), "dear");
    assert.match(await world.mh("why"), /outside-project-destruction/);

    const { conversation } = await world.status("w");
    await world.mh("send", "w", "@@hold never");
    await world.mh("stop", "w");
    await world.ended("w.3", "stopped");
    assert.equal(await world.mh("send", "w", "--wait", "@@say resumed"), "resumed");
    assert.equal((await world.status("w")).conversation, conversation);
  });

  test(`${cli} cannot write with read-only access`, async (t) => {
    const world = await World.start(t, cli);
    const task = `${run(cli, "echo changed >README.md")}\n@@say tried`;
    assert.match(await world.mh("run", "-H", cli, "--access", "read-only", task), /tried|no such tool/);
    assert.equal(world.read("project/README.md"), "hello\n");
  });

  test(`the tool is installed into ${cli} once, and taken out again`, async (t) => {
    const world = await World.start(t, cli);
    const changes = async (verb) => JSON.parse(await world.mh(verb, cli, "--yes", "--json")).steps.length > 0;
    for (const verb of ["install", "uninstall"]) assert.deepEqual([await changes(verb), await changes(verb)], [true, false], verb);
  });
}

test("a pi parent calls the tool, and is woken with its worker's answer", async (t) => {
  const world = await World.start(t, "pi");
  const parent = spawn(BINARY, ["lead", "pi", "--", "--mode", "rpc"], { ...world.options, stdio: ["pipe", "pipe", "ignore"] });
  const call = JSON.stringify({ name: "helper", harness: "pi", task: "@@sleep 1\n@@say-json \"forty\\u002dtwo\"" });
  parent.stdin.write(`${JSON.stringify({ type: "prompt", message: `@@tool multi_harness ${call}\n@@say started` })}\n`);
  let isWoken = false;
  for await (const line of createInterface({ input: parent.stdout })) {
    isWoken ||= line.includes("forty-two");
    if (isWoken) parent.stdin.end();
  }
  if (parent.exitCode === null) await once(parent, "exit");
  assert.deepEqual([isWoken, parent.exitCode], [true, 0]);
});

test("the MCP server starts a worker and returns its answer", async (t) => {
  const world = await World.start(t);
  const server = spawn(BINARY, ["mcp"], { ...world.options, stdio: ["pipe", "pipe", "ignore"] });
  const replies = createInterface({ input: server.stdout })[Symbol.asyncIterator]();
  const ask = async (id, method, params) => {
    server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id, method, params })}\n`);
    return id && JSON.parse((await replies.next()).value).result;
  };
  await ask(1, "initialize", { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "test", version: "1" } });
  await ask(undefined, "notifications/initialized");
  await ask(2, "tools/call", { name: "multi_harness", arguments: { name: "w", harness: "pi", task: "say pong" } });
  const { content } = await ask(3, "tools/call", { name: "multi_harness", arguments: { action: "wait", name: "w" } });
  server.stdin.end();
  await once(server, "exit");
  assert.match(content[0].text, /pong/);
});
