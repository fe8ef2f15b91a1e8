// What the three screens share: elements, requests, and the saving of decisions in order.

export const $ = (selector) => document.querySelector(selector);
export const count = (number) => number.toLocaleString("en");
export const spaced = (word) => word.replaceAll("_", " ");

/** Children that are strings become text, never markup. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function show(id) {
  for (const section of document.querySelectorAll("main > section")) section.hidden = section.id !== id;
}

/** What stands between backticks in `text` is set as a command. */
export function notice(title, text = "") {
  $("#notice h1").textContent = title;
  const parts = text.split("`").map((part, place) => (place % 2 ? element("code", {}, part) : part));
  $("#notice p").replaceChildren(...parts);
  show("notice");
}

export function say(text) {
  $("#last").textContent = text;
}

export function complain(error) {
  $("#problem").textContent = error?.message ?? "";
  $("#problem").hidden = !error;
}

async function request(address, options) {
  const response = await fetch(`api/${address}`, options).catch(() => {
    throw new Error("The server does not answer. Is trimarf review still running?");
  });
  const body = await response.json().catch(() => ({ error: "The server failed. Its terminal says why." }));
  if (!response.ok) throw new Error(body.error);
  return body;
}

export const get = (name, query = {}) => request(`${name}?${new URLSearchParams(query)}`);
export const post = (name, body = {}) =>
  request(name, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

let saves = Promise.resolve();
let unsaved = 0;

/** Runs a write after those before it, while the reviewer goes on. */
export function save(write) {
  const tell = (change) => ($("#saving").textContent = (unsaved += change) ? "Saving…" : "Saved");
  tell(1);
  const done = saves.then(write).finally(() => tell(-1));
  saves = done.catch(() => ($("#saving").textContent = ""));
  return done;
}

export const saved = () => saves;
addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
