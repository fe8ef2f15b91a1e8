// The address says which screen is open and how it is filtered, so Back and bookmarks work.

import * as compare from "./compare.js";
import * as gallery from "./gallery.js";
import { List } from "./list.js";
import { forgetEvidence } from "./looks.js";
import * as object from "./object.js";
import { $, complain, get, notice, say, spaced } from "./page.js";

const FIELDS = {
  queue: ["text", "reason", "source"],
  gallery: ["like", "text", "status", "reason", "source"],
  compare: [],
};
const filters = $("#filters");
let about, screen;

function address() {
  const [name, query] = location.hash.slice(1).split(/\?(.*)/);
  const known = Object.hasOwn(FIELDS, name) ? name : "queue";
  const given = new URLSearchParams(query);
  return [known, Object.fromEntries(FIELDS[known].map((field) => [field, given.get(field) ?? ""]))];
}

async function route() {
  const [name, filter] = address();
  [screen, onpopstate] = [name, null];
  for (const part of [object, gallery, compare]) part.close();
  forgetEvidence();
  complain(null);
  say("");
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  showFilters(filter);
  const isFiltered = Object.values(filter).some(Boolean);
  const nothing = () =>
    about.facets.length
      ? notice("Nothing matches", "Clear a filter to see more.")
      : notice("This lake has no captions yet", "`trimarf run SOURCE` makes them. Then reload this page.");
  if (name === "compare") {
    const how = "To rate two lakes' captions blindly, start with `trimarf review --against LAKE`.\nA variant's name will do too.";
    return about.against ? compare.open() : notice("There is no other lake to compare", how);
  }
  if (name === "gallery") {
    const list = new List({ ...filter, order: "source_id" });
    const opening = location.hash;
    const opened = (place) => {
      history.pushState("object", "");
      return object.open(list, place, () => history.back()).catch(complain);
    };
    onpopstate = () => {
      if (location.hash !== opening || history.state) return;
      object.close();
      gallery.redraw();
      gallery.fetchPictures(list.rows).catch(complain);
    };
    return gallery.open(list, opened, nothing);
  }
  const list = new List(filter);
  return object.open(list, 0, () => {
    if (list.rows.length) {
      const more = "Click Queue to see any that you skipped, or press U to undo.";
      return notice("That is the end of the queue", `${more}\n\`trimarf calibrate\` learns from your decisions.`);
    }
    if (isFiltered || !about.facets.length) return nothing();
    notice("Nothing waits for review", "Any caption in the gallery can still be opened and corrected.");
  });
}

function showFilters(filter) {
  const facets = about.facets.filter((facet) => screen !== "queue" || facet.status === "review");
  const choices = {
    status: ["Any status", ["accepted", "review", "filtered", "decided"]],
    reason: ["Any reason", facets.flatMap((facet) => facet.reasons)],
    source: ["Any source", facets.map((facet) => facet.source)],
  };
  for (const field of filters.elements) {
    field.hidden = !(field.name in filter);
    if (field.name in choices) {
      const [any, values] = choices[field.name];
      const listed = [...new Set([...values, filter[field.name]])].filter(Boolean).sort();
      const label = (value) => (field.name === "source" ? value : spaced(value));
      field.replaceChildren(new Option(any, ""), ...listed.map((value) => new Option(label(value), value)));
    }
    field.value = filter[field.name] ?? "";
  }
}

function applyFilters() {
  const given = FIELDS[screen].map((name) => [name, filters.elements[name].value.trim()]).filter(([, value]) => value);
  document.activeElement.blur(); // so that the next key decides, and is not typed
  location.hash = `#${screen}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

function press(key) {
  const firstField = filters.elements[FIELDS[screen]?.[0]];
  if (key === "/" && firstField) {
    firstField.focus();
    firstField.select();
  } else if (key === "escape" && history.state) {
    history.back();
  } else {
    return (screen === "compare" ? compare : object).press(key);
  }
  return true;
}

addEventListener("keydown", (event) => {
  if (event.target.closest("input, textarea, select")) return event.key === "Escape" && event.target.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || $("#zoom").open) return;
  // A key that is held down would decide about objects that nobody has looked at.
  if (event.repeat && !event.key.startsWith("Arrow")) return;
  // On some keyboards the digits need Shift, so they go by their place.
  const digit = event.key !== "/" && event.code.match(/^Digit(\d)$/)?.[1];
  if (press(digit || event.key.toLowerCase())) event.preventDefault();
});
for (const button of document.querySelectorAll("[data-key]")) {
  button.onclick = () => {
    button.blur();
    press(button.dataset.key);
  };
}
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", () => link.hash === location.hash && route().catch(complain));
}
filters.onchange = applyFilters;
filters.addEventListener("keydown", (event) => event.key === "Enter" && !event.isComposing && applyFilters());
filters.onsubmit = (event) => event.preventDefault();

try {
  notice("Reading the lake…", "A large one takes a while the first time.");
  about = await get("about");
  Object.assign($("#who"), { textContent: about.reviewer, title: about.lake });
  onhashchange = () => route().catch(complain);
  await route();
} catch (error) {
  complain(error);
}
