// Making elements, and leaving alone those that are already right.

export const $ = (selector) => document.querySelector(selector);
export const count = (number) => number.toLocaleString("en");
export const spaced = (word) => word.replaceAll("_", " ");

/** Children that are strings become text, never markup. `does` names the command that a click runs. */
export function element(tag, { does, ...properties }, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  if (does) made.dataset.do = does;
  made.append(...children.filter(Boolean));
  return made;
}

const drawnFrom = new WeakMap();

/** Whether the node was last drawn from something else. */
export function isOutdated(node, ...sources) {
  const before = drawnFrom.get(node);
  drawnFrom.set(node, sources);
  return !before || sources.some((source, place) => source !== before[place]);
}

export function fill(node, sources, make) {
  if (isOutdated(node, ...sources)) node.replaceChildren(...make().filter(Boolean));
}

export function setText(selector, text) {
  if ($(selector).textContent !== text) $(selector).textContent = text;
}

/** In SQL a rejected caption is `filtered`, as is a redundant one. */
export function statusChip(row) {
  const status = row.decision === "reject" ? "rejected" : row.status;
  return element("span", { className: `chip ${status}` }, status);
}
