// Plans, tickets and the record.
import assert from "node:assert/strict";
import { test } from "node:test";
import { BINARY, World } from "./world.mjs";

const MODEL = `
import { readFileSync, writeFileSync } from "node:fs";
const prompt = readFileSync(0, "utf8");
const answers = {
  Review: { verdict: "approve" },
  Discuss: { questions: [] },
  Assess: { evidence: [{ path: "README.md", fact: "It is there." }], smallest_slice: "make é.txt", recommendation: "direct" },
  Verify: { lines: [{ number: 1, met: true, evidence: "It is there." }] },
};
if (prompt.startsWith("Do step")) writeFileSync(prompt.match(/Your step:[^]*make (\\S+)/)[1], "made");
console.log(JSON.stringify(answers[prompt.split(" ")[0]] ?? "Done."));`;
const ON_PI = ["-H", "pi", "--review", "pi"];

test("a plan is stopped by its check, resumed, merged, attested and removed", async (t) => {
  const world = await World.withRepository(t);
  const plan = "## Task 1: A\r\n- [ ] make a\r\n\r\n## Task 2: B\r\n- [ ] make b\r\n";
  world.write("model.mjs", MODEL);
  world.write("project/docs/é b.md", plan);
  for (const args of [["add", "."], ["commit", "-m", "plan"]]) await world.run("git", args);
  const run = ["plan", "run", "docs\\é b.md", "--name", "con", ...ON_PI, "--json", "--fix-rounds", "0"];
  const parked = JSON.parse(await world.run(BINARY, [...run, "--check", "if (Test-Path b) { exit 1 }"], 3));
  assert.deepEqual(parked.steps.map(({ state }) => state), ["done", "failed"]);
  await world.run("git", ["commit", "--allow-empty", "-m", "moved"]);
  assert.equal(JSON.parse(await world.mh(...run, "--merge")).merged, true);
  assert.equal(world.read("project/docs/é b.md"), plan.replaceAll("[ ]", "[x]"));
  assert.match(await world.mh("attest"), /^[0-9a-f]{64}$/);
  assert.match(await world.mh("report"), /merged/);
  await world.mh("rm", "con");
});

test("a ticket goes from the backlog to done", async (t) => {
  const world = await World.withRepository(t);
  world.write("model.mjs", MODEL);
  await world.mh("ticket", "new", "One file");
  await world.mh("ticket", "run", ...ON_PI, "--yes");
  assert.match(await world.mh("ticket", "list"), /T-001 +review/);
  await world.mh("ticket", "done", "T-001");
  assert.equal(world.read("project/é.txt"), "made");
  assert.equal(await world.run("git", ["status", "--porcelain"]), "");
});
