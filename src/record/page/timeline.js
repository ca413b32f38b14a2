// The timeline: a lane for each worker or plan, and a bar for each task, coloured by what its time went to.

/** With more workers than this, they share lanes, so that the chart shows how many ran at once. */
const MAX_OWN_LANES = 24;
const MAX_ZOOM = 4096;
const TICK_SECONDS = [1, 2, 5, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 21_600, 43_200, 86_400, 604_800, 2_592_000];
const KEYS = { queued: "queued", working: "working", checking: "checks", waiting: "waiting", bad: "failed" };

/** Puts each bar into the first lane of its group that is free by then. */
function lanesOf(bars) {
  const lanes = [];
  const byName = bars.toSorted((a, b) => a.group.localeCompare(b.group, undefined, { numeric: true }));
  for (const [name, group] of Map.groupBy(byName, (bar) => bar.group)) {
    const own = [];
    for (const bar of group.toSorted((a, b) => a.from - b.from)) {
      const free = own.find((lane) => lane.bars.at(-1).to <= bar.from);
      if (free) free.bars.push(bar);
      else own.push({ name: own.length ? "" : name, bars: [bar] });
    }
    lanes.push(...own);
  }
  return lanes;
}

/** One gradient with hard stops, so that a task is one element however many spans it has. */
function colours(spans, from, to) {
  const share = (time) => `${((Date.parse(time) - from) / (to - from || 1)) * 100}%`;
  return `linear-gradient(to right, ${spans.map((span) => `var(--${span.kind}) ${share(span.from)} ${share(span.to)}`)})`;
}

/** The time that a task spent behind another of its worker's is left out, since that one's bar is there. */
export function taskBars(tasks, open) {
  const areFew = new Set(tasks.map((task) => task.plan ?? task.worker)).size <= MAX_OWN_LANES;
  const busyUntil = new Map();
  return tasks.map((task) => {
    const to = Date.parse(task.spans.at(-1).to);
    const from = Math.min(to, Math.max(Date.parse(task.spans[0].from), busyUntil.get(task.worker) ?? 0));
    busyUntil.set(task.worker, to);
    const title = `${task.task}: ${task.outcome ?? "open"} ${duration(task.duration_ms)}`;
    const bar = el("button", { className: hasFailed(task) ? "bar bad" : "bar", title, tabIndex: -1, onclick: () => open(task) });
    bar.style.background = colours(task.spans, from, to);
    return { group: areFew ? (task.plan ?? task.worker) : task.harness, from, to, element: bar };
  });
}

/** What a plan's runner did between its steps. */
export function runBars(plans) {
  const bar = (name, span) => {
    const words = span.waits_for ? `waits for ${span.waits_for.join(", ")}` : "";
    const element = el("button", { className: words ? "bar step" : "bar", title: `${name}: ${words || KEYS[span.kind]}`, tabIndex: -1 }, words);
    element.style.background = `var(--${span.kind})`;
    return { group: plans.length <= MAX_OWN_LANES ? name : "plans", from: Date.parse(span.from), to: Date.parse(span.to), element };
  };
  return plans.flatMap(({ name, spans }) => spans.map((span) => bar(name, span)));
}

export function timeline(bars, from, to) {
  const length = Math.max(to - from, 1);
  const percent = (ms) => `${(ms / length) * 100}%`;
  const lane = (name, track, className = "lane") => el("div", { className }, el("div", { className: "name", title: name }, name), track);
  for (const bar of bars) Object.assign(bar.element.style, { left: percent(bar.from - from), width: percent(bar.to - bar.from) });
  const axis = el("div", { className: "track" });
  const tracks = lanesOf(bars).map((it) => lane(it.name, el("div", { className: "track" }, it.bars.map((bar) => bar.element))));
  const lanes = el("div", { className: "lanes" }, lane("", axis, "lane axis"), tracks);
  const chart = el("div", { className: "chart", tabIndex: 0, onscroll: drawTicks }, lanes);
  let zoom = 1;

  /** Only those in view, since there may be thousands. */
  function drawTicks() {
    const msPerPixel = length / (axis.clientWidth || 1);
    const step = 1000 * (TICK_SECONDS.find((seconds) => seconds * 1000 > msPerPixel * 120) ?? (msPerPixel * 120) / 1000);
    const start = from + chart.scrollLeft * msPerPixel;
    const end = Math.min(to, start + chart.clientWidth * msPerPixel);
    const offset = new Date(start).getTimezoneOffset() * 60_000;
    const format = step >= 21_600_000 ? { month: "short", day: "numeric", hour: "numeric" } : { timeStyle: step < 60_000 ? "medium" : "short" };
    axis.replaceChildren();
    for (let time = Math.ceil((start - offset) / step) * step + offset; time <= end; time += step) {
      axis.appendChild(styled("tick", new Date(time).toLocaleString([], format))).style.left = percent(time - from);
    }
  }

  function zoomBy(factor) {
    const half = axis.clientWidth / zoom / 2;
    const middle = (chart.scrollLeft + half) / (axis.clientWidth || 1);
    zoom = Math.min(Math.max(zoom * factor, 1), MAX_ZOOM);
    lanes.style.setProperty("--zoom", zoom);
    chart.scrollLeft = middle * axis.clientWidth - half;
    drawTicks();
  }

  lanes.style.setProperty("--zoom", zoom);
  new ResizeObserver(drawTicks).observe(chart);
  const keys = Object.entries(KEYS).map(([colour, name]) => {
    const key = styled("key dim", name);
    key.style.setProperty("--swatch", `var(--${colour})`);
    return key;
  });
  const zooms = [el("button", { onclick: () => zoomBy(4) }, "Zoom in"), el("button", { onclick: () => zoomBy(1 / 4) }, "Zoom out")];
  return el("section", {}, el("div", { className: "controls" }, el("h2", {}, "Timeline"), keys, zooms), chart);
}
