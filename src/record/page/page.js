// The page's sections, and a task's details.

const { account, diffs } = JSON.parse(document.getElementById("data").textContent);
const tasksById = new Map(account.tasks.map((task) => [task.task, task]));
const runsByName = new Map(account.plans.map((run) => [run.name, run]));

const partly = (known, words, isAll) => (isAll ? words : known ? `${words} + unknown` : "unknown");
const costOf = (tally) => partly(tally.known_cost_usd, dollars(tally.known_cost_usd), tally.cost_usd !== null);
const tokensOf = (tally) => partly(tally.known_tokens, tally.known_tokens.toLocaleString(), tally.tokens !== null);
const taskCost = ({ usage, accepted }) => (usage.cost_usd === null ? (accepted ? "unknown" : "") : dollars(usage.cost_usd));
const taskLink = (id) => (tasksById.has(id) ? link(id, () => showTask(tasksById.get(id))) : id);
const runLink = (run) => link(run.name, () => showRun(run));
const runStanding = (run) => styled(run.awaits_merge ? "hunk" : run.outcome === "completed" ? "good" : hasFailed(run) ? "bad" : "ask", run.standing);
const block = (title, ...content) => (content[0] ? [el("h3", {}, title), el("pre", {}, ...content)] : []);
const standingOf = (task) => task.outcome ?? task.attention?.kind ?? (task.accepted ? "running" : "queued");
const standing = (task) => styled(task.outcome === "completed" ? "good" : hasFailed(task) ? "bad" : "ask", standingOf(task));

function diffLine(line) {
  if (/^(diff --git|index |--- |\+\+\+ )/.test(line)) return styled("dim", line);
  const className = { "+": "good", "-": "bad", "@": "hunk" }[line[0]];
  return className ? styled(className, line) : line;
}

function checkParts(check) {
  const end = check.timed_out ? "timed out" : check.exit_code === null ? "killed by a signal" : `exit ${check.exit_code}`;
  const verdict = styled(check.passed ? "good" : "bad", check.passed ? "passed" : end);
  return [el("p", {}, el("code", {}, check.command), " ", verdict, ` in ${duration(check.duration_ms)}`), check.output && el("pre", {}, check.output)];
}

function showTask(task) {
  const found = task.verification;
  const tokens = ["input", "output"].map((kind) => `${task.usage[`${kind}_tokens`]?.toLocaleString() ?? "unknown"} ${kind}`);
  const facts = [task.harness, task.model, moment(task.spans[0].from), duration(task.duration_ms), `tokens: ${tokens.join(", ")}`, task.accepted && `cost: ${taskCost(task)}`];
  const diff = Object.hasOwn(diffs, task.task) && diffs[task.task].split(/(?<=\n)/).map(diffLine);
  showDialog(
    [task.task, " ", standing(task)],
    el("p", { className: "dim" }, facts.filter(Boolean).join(" · ")),
    block("What went wrong", task.error ? `${task.error.kind}: ${task.error.message}` : (task.misfit ?? found?.error)),
    block("What it waits for", task.attention?.message),
    block(task.outcome === "needs_input" ? "Question" : "Summary", task.summary),
    block("Prompt", task.prompt),
    block("Answer", task.answer),
    block("Changed against the contract", found?.violations.map((it) => `${it.path}: ${it.reason}`).join("\n")),
    found?.checks.length ? [el("h3", {}, `Checks (fix rounds used: ${found.fix_rounds_used})`), ...found.checks.flatMap(checkParts)] : [],
    block("Diff: the worker's changes when this task ended", diff || found?.changed.join("\n")),
    el("h3", {}, "In full"),
    el("p", {}, el("code", {}, task.artifacts)),
  );
}

function figures() {
  const { total, plans: runs } = account;
  const figure = (value, name, className = "") => el("div", {}, el("b", { className }, value.toLocaleString()), styled("dim", name));
  return el(
    "section",
    { className: "figures" },
    runs.length > 0 && figure(runs.length, "runs"),
    runs.length > 0 && figure(runs.filter((run) => run.merged).length, "merged", "good"),
    runs.some((run) => run.awaits_merge) && figure(runs.filter((run) => run.awaits_merge).length, "to merge", "hunk"),
    figure(total.tasks, "tasks"),
    figure(total.completed, "tasks completed", total.completed ? "good" : ""),
    figure(total.failed, "tasks failed", total.failed ? "bad" : ""),
    total.open > 0 && figure(total.open, "tasks open", "ask"),
    total.checks > 0 && figure(`${total.checks - total.checks_failed} of ${total.checks}`, "checks passed"),
    figure(duration(total.duration_ms), "of work"),
    figure(tokensOf(total), "tokens"),
    figure(costOf(total), "cost"),
  );
}

function needs() {
  if (!account.needs.length) return section("Nothing needs you");
  const subject = (name) => (runsByName.has(name) ? runLink(runsByName.get(name)) : taskLink(name));
  const topic = (name) => runsByName.get(name)?.topic;
  const columns = [
    ["What", ({ subject: name }) => [subject(name), topic(name) && el("p", { className: "dim" }, topic(name))]],
    ["Why, and what to run", (need) => [el("p", { className: "reason" }, need.reason), el("code", { className: "command" }, need.command)], "wraps"],
  ];
  return Object.assign(section("Needs you", table(columns, account.needs, Infinity)), { className: "needs" });
}

function showRun(run) {
  const columns = [
    ["Step", (step) => step.number, "number"],
    ["Title", (step) => step.title, "wide"],
    ["State", (step) => styled({ done: "good", failed: "bad" }[step.state] ?? "dim", step.state)],
    ["Commit", (step) => el("code", {}, step.commit?.slice(0, 10) ?? "")],
    ["Tasks", (step) => step.tasks.flatMap((task) => [taskLink(run.name.replace(/[^/]*$/, task)), " "])],
    ["Time", (step) => (step.tasks.length ? duration(step.duration_ms) : ""), "number"],
  ];
  const facts = [
    run.topic,
    `on ${run.branch}`,
    `started ${moment(run.created_at)} in session ${run.session}`,
    run.review && `${run.review.harness} says ${run.review.verdict}`,
    ...run.approvals.slice(-1).map(({ by, at }) => `let run by ${by}, ${moment(at)}`),
  ];
  const findings = run.review?.findings.map(({ path, line, problem }) => `${[path, line].filter(Boolean).join(":")} ${problem}`).join("\n");
  showDialog(
    [run.name, " ", runStanding(run)],
    el("p", { className: "dim" }, facts.filter(Boolean).join(" · ")),
    table(columns, run.steps, Infinity),
    block("What stopped it", run.error?.message),
    block("The review found", findings),
    block("Worktree", run.worktree),
  );
}

function runList() {
  const done = (run) => run.steps.filter((step) => step.state === "done" || step.state === "unchanged").length;
  const cost = ({ usage, tasks_of_unknown_cost: unknown }) => partly(usage.cost_usd, dollars(usage.cost_usd ?? 0), !unknown);
  const columns = [
    ["Run", runLink],
    ["State", runStanding],
    ["About", (run) => run.topic ?? run.file, "wide"],
    ["Steps", (run) => (run.steps.length ? `${done(run)} of ${run.steps.length}` : ""), "number"],
    ["Last change", (run) => moment(run.updated_at)],
    ["Time", (run) => duration(run.duration_ms), "number"],
    ["Cost", cost, "number"],
  ];
  const needed = account.needs.map((need) => need.subject);
  const place = (run) => (needed.includes(run.name) ? needed.indexOf(run.name) : needed.length);
  return section("Runs", table(columns, account.plans.toSorted((a, b) => place(a) - place(b) || a.merged - b.merged), 100));
}

function taskList() {
  const columns = [
    ["Task", (task) => taskLink(task.task)],
    ["Outcome", standing],
    ["CLI", (task) => task.harness],
    ["Prompt", (task) => task.prompt.slice(0, 300), "wide"],
    ["Time", (task) => duration(task.duration_ms), "number"],
    ["Cost", taskCost, "number"],
  ];
  const list = el("div");
  const search = el("input", { type: "search", placeholder: "Search", ariaLabel: "Search the tasks", oninput: fill });
  const kinds = [...new Set(account.tasks.map(standingOf))].map((kind) => el("option", {}, kind));
  const kind = el("select", { ariaLabel: "Outcome", onchange: fill }, el("option", { value: "" }, "every outcome"), kinds);
  function fill() {
    const words = search.value.toLowerCase();
    const hasWords = (task) => [task.task, task.harness, task.model, task.prompt, task.answer].some((text) => text?.toLowerCase().includes(words));
    const found = account.tasks.filter((task) => (!kind.value || standingOf(task) === kind.value) && hasWords(task));
    list.replaceChildren(found.length ? table(columns, found.toReversed(), 15) : el("p", { className: "dim" }, "No task matches."));
  }
  fill();
  return el("section", {}, el("div", { className: "controls" }, el("h2", {}, "Tasks"), search, kind), list);
}

function costs() {
  const groups = { Run: account.by_plan, Worker: account.by_worker, CLI: account.by_harness, Model: account.by_model };
  const columns = (title) => [
    [title, (tally) => tally.name, "wide"],
    ["Tasks", (tally) => tally.tasks, "number"],
    ["Failed", (tally) => tally.failed, "number"],
    ["Time", (tally) => duration(tally.duration_ms), "number"],
    ["Tokens", tokensOf, "number"],
    ["Cost", costOf, "number"],
  ];
  const tables = Object.entries(groups).filter(([, tallies]) => tallies.length).map(([title, tallies]) => table(columns(title), tallies, 5));
  return Object.assign(section("Cost", tables), { className: "costs" });
}

const listOf = (title, columns, items) => items.length > 0 && section(title, table(columns, items.toReversed()));
const when = ["When", (item) => moment(item.at)];
const hasTasks = account.tasks.length > 0;

document.title = `Report of ${account.title}${account.since ? ` since ${moment(account.since)}` : ""}`;
const sections = [
  el("h1", {}, document.title),
  el("p", { className: "dim" }, hasTasks ? `${moment(account.from)} to ${moment(account.to)}` : "No task is recorded."),
  listOf("Could not be read", [["Cause", (error) => error.message, "wraps"]], account.errors),
  hasTasks && figures(),
  needs(),
  account.plans.length > 0 && runList(),
  hasTasks && timeline([...taskBars(account.tasks, showTask), ...runBars(account.plans)], Date.parse(account.from), Date.parse(account.to)),
  hasTasks && taskList(),
  listOf("Merged", [when, ["Work of", (merge) => merge.name], ["Commit", (merge) => el("code", {}, merge.commit), "wide"]], account.merges),
  listOf(
    "Refused",
    [when, ["Worker", (it) => it.worker], ["Rule", (it) => it.rule], ["What", (it) => [el("code", {}, it.subject), el("p", { className: "dim" }, it.verdict)], "wraps"]],
    account.refusals,
  ),
  hasTasks && costs(),
  listOf(
    "Elsewhere",
    [["Place", (it) => it.place, "wide"], ["Runs", (it) => it.runs, "number"], ["Workers", (it) => it.workers, "number"], ["Need you", (it) => it.needs, "number"]],
    account.elsewhere?.toReversed() ?? [],
  ),
];
document.querySelector("main").append(...sections.filter(Boolean));
