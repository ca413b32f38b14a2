// What the page is built from. This and the next two files become one module, in this order.

/** An element. Strings become text nodes, so nothing that a worker wrote is ever parsed. */
function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) if (child || child === 0) element.append(child);
  return element;
}

export const styled = (className, ...children) => el("span", { className }, ...children);
export const link = (text, onclick) => el("button", { className: "link", onclick }, text);
export const section = (title, ...children) => el("section", {}, el("h2", {}, title), ...children);
export const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
export const hasFailed = ({ outcome }) => outcome !== null && outcome !== "completed" && outcome !== "needs_input";
export const dollars = (usd) => `$${usd.toFixed(usd > 0 && usd < 0.01 ? 4 : 2)}`;

export function duration(ms) {
  const seconds = Math.floor(ms / 1000);
  const padded = (number) => String(Math.floor(number) % 60).padStart(2, "0");
  if (ms === null) return "";
  if (seconds < 10) return `${(ms / 1000).toFixed(1)}s`;
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m${padded(seconds)}s`;
  return `${Math.floor(seconds / 3600)}h${padded(seconds / 60)}m`;
}

/** Each column is its heading, a function from an item to its cell, and a class. Rows are built as they are asked for. */
export function table(columns, items, first = 10) {
  const body = el("tbody");
  const more = el("button", { className: "more", onclick: () => add(500) });
  function add(count) {
    for (const item of items.slice(body.rows.length, body.rows.length + count)) {
      body.append(el("tr", {}, columns.map(([, cell, className = ""]) => el("td", { className }, cell(item)))));
    }
    more.textContent = `Show more (${(items.length - body.rows.length).toLocaleString()} left)`;
    more.hidden = body.rows.length === items.length;
  }
  add(first);
  const head = el("tr", {}, columns.map(([title, , className = ""]) => el("th", { className }, title)));
  return el("div", {}, el("div", { className: "scrolls" }, el("table", {}, el("thead", {}, head), body)), more);
}

export function showDialog(title, ...children) {
  const dialog = document.querySelector("dialog");
  const close = el("button", { onclick: () => dialog.close() }, "Close");
  dialog.replaceChildren(el("div", {}, el("div", { className: "controls" }, el("h2", {}, title), close), ...children));
  dialog.onclick = (event) => event.target === dialog && dialog.close();
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
}
