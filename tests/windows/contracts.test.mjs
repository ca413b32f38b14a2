// Contracts and worktrees, with a git for Windows and checks in PowerShell.
import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { test } from "node:test";
import { World, exec } from "./world.mjs";

const write = (path) => exec("node", "-e", "fs.mkdirSync(path.dirname(process.argv[1]), { recursive: true }); fs.writeFileSync(process.argv[1], 'new')", path);

test("work in a worktree is set up, checked, merged and cleared away", async (t) => {
  const world = await World.withRepository(t);
  world.write("project/.git/info/exclude", "ready\n.env\n");
  world.write("project/.worktreeinclude", "conf/.env\n");
  world.write("project/conf/.env", "secret");
  const check = "if (-not ((Test-Path ready) -and (Test-Path conf\\.env) -and (Test-Path 'src\\é b.txt'))) { exit 4 }";
  const contract = ["--worktree", "--setup", "Set-Content ready yes", "--allow", "SRC\\**", "--check", check];
  await world.mh("spawn", "aux", "-H", "pi", ...contract, write("src/é b.txt"));
  assert.deepEqual((await world.ended("aux", "completed")).verification.changed, ["src/é b.txt"]);
  await world.mh("merge", "aux");
  assert.equal(world.read("project/src/é b.txt"), "new");
  await world.mh("close", "aux");
  await world.mh("rm", "aux");
  assert.deepEqual(readdirSync(world.at("AppData/Local/multi-harness/worktrees")), []);
});

test("a forbidden path and a failing program each break the contract", async (t) => {
  const world = await World.withRepository(t);
  const contract = ["--forbid", "secrets\\keys", "--check", "'café'; cmd /c exit 7", "--fix-rounds", "0"];
  await world.mh("spawn", "w", "-H", "pi", ...contract, write("Secrets/Keys/a"));
  const { violations, checks } = (await world.ended("w", "rejected")).verification;
  assert.deepEqual(violations.map(({ path }) => path), ["Secrets/Keys/a"]);
  assert.deepEqual([checks[0].exit_code, checks[0].output.trim()], [7, "café"]);
});

test("a check that never ends is ended at its limit", async (t) => {
  const world = await World.withRepository(t);
  world.write("contract.toml", "checks = ['Start-Sleep 4321']\r\ncheck_timeout = '3s'\r\nfix_rounds = 0\r\n");
  await world.mh("spawn", "w", "-H", "pi", "--contract", world.at("contract.toml"), "say done");
  assert.equal((await world.ended("w", "rejected")).verification.checks[0].timed_out, true);
});
