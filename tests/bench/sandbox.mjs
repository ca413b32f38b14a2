// What the sandbox adds to a worker's start, and to a test suite.
import { STAND_IN, interleave, mh, report, sh, timed } from "./rig.mjs";

/** A real suite that needs nothing installed, and makes and removes many files. */
const SUITE = "python3 -m test -q test_pathlib test_tempfile test_glob test_zipfile";

/** Measures in turn with each access, and reports the one beside the other. */
async function compare(title, measure, samples) {
  const withAccess = (access) => async (id) => {
    const taken = await measure(`w${id}`, `${STAND_IN} multi-harness spawn w${id} -H pi --worktree --access ${access} --wait --json`);
    mh("close", `w${id}`);
    mh("rm", "--force", `w${id}`);
    return { [access]: taken };
  };
  const taken = await interleave([withAccess("confined"), withAccess("full")], samples);
  report(title, taken.confined, { beside: { "with full access": taken.full } });
}

export async function sandbox() {
  await compare("A confined worker's start, to its prompt, ms", async (name, spawn) => {
    const { start } = await timed(`${spawn} 'clock 0 at'`);
    return mh("result", name).split(" ")[1] - start;
  }, 60);
  await compare("A test suite as its check, 10 samples, ms", (_, spawn) => JSON.parse(sh(`${spawn} --check '${SUITE}' 'say done'`)).verification.checks[0].duration_ms, 10);
}
