// `harness-done`, `studio-done` and `harness-ask`, from each shell that a worker may have on Windows.
import assert from "node:assert/strict";
import { test } from "node:test";
import { AWKWARD, IS_WINE, World, exec } from "./world.mjs";

/** Bash cannot fork under Wine 8, so there it reads a shim itself, and cannot run the one that starts another. */
const IN_BASH = IS_WINE ? ". " : "";

/** For each shell: a text that it can quote, and a script with the program that runs it. */
const SHELLS = {
  pwsh: [`${AWKWARD}\nsecond line`, (shim, text) => ["script.ps1", `${shim} '${text.replaceAll("'", "''")}'`, "pwsh", "-NoProfile", "-ExecutionPolicy", "Bypass", "-File"]],
  cmd: ["100% ^ & | <x> it's", (shim, text) => ["script.cmd", `${shim} "${text.replaceAll("%", "%%")}"`, "cmd", "/c"]],
  bash: [`${AWKWARD}\nsecond line`, (shim, text) => ["script.sh", `${IN_BASH}${shim} '${text.replaceAll("'", "'\\''")}'`, process.env.MULTI_HARNESS_TEST_BASH]],
};

for (const [shell, [text, scriptFor]] of Object.entries(SHELLS)) {
  test(`the shims work from ${shell}`, async (t) => {
    const world = await World.start(t);
    const call = async (shim, outcome) => {
      const [file, script, ...program] = scriptFor(shim, text);
      world.write(`project/${file}`, script);
      return world.ended(await world.mh("send", "w", exec(...program, file)), outcome);
    };
    await world.mh("spawn", "w", "-H", "pi", "--wait", "say ready");
    for (const shim of IS_WINE && shell === "bash" ? ["harness-done"] : ["harness-done", "studio-done"]) {
      const { answer, summary } = await call(shim, "completed");
      assert.deepEqual({ answer, summary }, { answer: "exit 0", summary: text });
    }
    assert.equal((await call("harness-ask", "needs_input")).summary, text);
  });
}
