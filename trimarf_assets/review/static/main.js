// From the address, keys and clicks to commands. The address holds the screen and its filters, so Back works.

import { commands } from "./commands.js";
import * as compare from "./compare.js";
import { typed } from "./decide.js";
import { $ } from "./draw/elements.js";
import { draw } from "./draw/page.js";
import { act, drawWith, dropReads, inTurn, isHeldUp, meanwhile, offering, openDraft, read, state, update } from "./store.js";
import { ask, backToCards, extend, openList, renewHand, returnHand } from "./walk.js";

const FIELDS = {
  queue: ["text", "reason", "source"],
  gallery: ["like", "text", "status", "reason", "source"],
  compare: [],
};
const RENEW_SECONDS = 30;
const filters = $("#filters");

async function route() {
  const [name, query] = location.hash.slice(1).split(/\?(.*)/);
  const screen = Object.hasOwn(FIELDS, name) ? name : "queue";
  const given = new URLSearchParams(query);
  const filter = Object.fromEntries(FIELDS[screen].map((field) => [field, given.get(field) ?? ""]));
  dropReads();
  history.replaceState(null, "");
  if (state.list?.isQueue) meanwhile(inTurn("hand", returnHand));
  update({ screen, filter, list: null, comparison: null, shown: null, zoom: null, refused: {}, said: "" });
  try {
    if (!state.about) update({ about: await read("about", "about") });
    await (screen === "compare" ? compare.open() : openList());
  } catch (error) {
    if (error.name === "AbortError") return;
    update({ notice: { title: "Nothing could be loaded" } });
    throw offering(error.message, "Try again", route);
  }
}

function run(name, given = {}) {
  const command = commands()[name];
  if (command) act(() => command(given));
  else if (isHeldUp()) update({ said: "Wait until the lake has answered." });
  return Boolean(command);
}

function applyFilters() {
  const given = FIELDS[state.screen].map((name) => [name, filters.elements[name].value.trim()]).filter(([, value]) => value);
  const hash = `#${state.screen}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
  document.activeElement.blur(); // so that the next key decides, and is not typed
  if (hash === location.hash) act(route);
  else location.hash = hash;
}

/** The field that holds text not yet sent. Keys go there wherever the focus has strayed, and never decide. */
function unsent() {
  const isChanged = (field) => field.checkVisibility() && field.value !== field.defaultValue;
  const line = [...document.querySelectorAll("#filters input, #ask input")].find(isChanged);
  const draft = openDraft();
  return draft ? $(`.draft:not([hidden]) [name="${CSS.escape(draft.field ?? "")}"]`) ?? $(".draft:not([hidden]) [name]") : line;
}

function typedIn(field, event) {
  const isDraft = field.form.matches(".draft");
  if (event.key === "Escape") {
    if (isDraft) run("escape");
    else if (field.matches("input")) field.value = field.defaultValue;
    field.blur();
  } else if (event.key === "Enter" && !event.repeat) {
    if (isDraft) run("save");
    else if (field.form === filters) applyFilters();
    else if (state.shown && field.value.trim()) {
      act(() => ask(field.value.trim()));
      field.value = "";
    }
  } else if (event.key !== "Enter") {
    return field.focus();
  }
  event.preventDefault();
}

addEventListener("keydown", (event) => {
  if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey || ["Tab", "Shift"].includes(event.key)) return;
  const field = event.target.closest("form :is(input, textarea, select)") ?? unsent();
  if (state.zoom) {
    update({ zoom: null });
    if (!field || event.key === "Escape") return event.preventDefault();
  }
  // A key that is held down would decide about objects that nobody has looked at.
  const isHeld = event.repeat && !event.key.startsWith("Arrow");
  if (event.target.matches("button, a") && (event.key === "Enter" || event.key === " ")) return isHeld && event.preventDefault();
  if (field) return typedIn(field, event);
  if (isHeld) return;
  if (event.key === "/" && state.screen !== "compare") {
    filters.elements[FIELDS[state.screen][0]].select();
    return event.preventDefault();
  }
  // On some keyboards the digits need Shift, so they go by their place.
  if (run(event.code.match(/^Digit(\d)$/)?.[1] ?? event.key.toLowerCase())) event.preventDefault();
});

addEventListener("click", (event) => {
  const control = event.target.closest("[data-do]");
  const name = control?.dataset.do;
  // The second half of a double-click lands on whatever the first half put under the pointer.
  if (event.detail > 1 && !name?.startsWith("arrow") && name !== "tick") return;
  if (state.zoom) return update({ zoom: null });
  if (event.target.matches(".looks img")) return update({ zoom: event.target.src });
  if (name === "offer") return act(state.problem.offer.run);
  if (name === "dismiss") return update({ problem: null, refused: {} });
  if (event.target.matches("nav a") && event.target.hash === location.hash) act(route);
  if (event.detail) event.target.closest("button, a")?.blur(); // or Space would press it again
  if (control) run(name, { isClick: event.detail > 0, shiftKey: event.shiftKey, value: control.value ? Number(control.value) : undefined });
});

// Looking at the object leaves the caret where it is.
addEventListener("mousedown", (event) => event.target.closest(".looks, #zoom") && event.preventDefault());
addEventListener("submit", (event) => event.preventDefault());
addEventListener("input", ({ target }) => {
  if (target.form?.matches(".draft")) typed(target.name, target.value);
  else if (target.form === filters && target.matches("select")) applyFilters();
});
addEventListener("focusin", ({ target }) => {
  if (target.form?.matches(".draft") && target.name && openDraft()) openDraft().field = target.name;
});
// Chrome's own button for clearing a search field.
filters.addEventListener("search", ({ target }) => !target.value && target.defaultValue && applyFilters(), true);

$("#gallery").addEventListener("scroll", extendGallery);
function extendGallery() {
  const [{ list }, { scrollHeight, scrollTop, clientHeight }] = [state, $("#gallery")];
  if (list?.more && list.rows.length && clientHeight && scrollHeight - scrollTop < 2 * clientHeight) meanwhile(extend(list));
}
new ResizeObserver(extendGallery).observe($("#cards"));

addEventListener("hashchange", () => act(route));
addEventListener("popstate", () => state.list && !state.list.isQueue && backToCards());
addEventListener("beforeunload", (event) => state.saving.length && event.preventDefault());
addEventListener("pagehide", () => meanwhile(returnHand()));
setInterval(() => meanwhile(renewHand()), RENEW_SECONDS * 1000);

const token = new URLSearchParams(location.search).get("token");
if (token) {
  localStorage.setItem("token", token);
  history.replaceState(null, "", location.pathname + location.hash);
}
drawWith(draw);
update({ notice: { title: "Reading the lake…", text: "A large one takes a while the first time." } });
act(route);
