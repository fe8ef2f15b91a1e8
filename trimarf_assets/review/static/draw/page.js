// The whole page, from the state.

import { commands } from "../commands.js";
import { openRow, state } from "../store.js";
import { drawComparison } from "./comparison.js";
import { $, element, fill, isOutdated, setText, spaced } from "./elements.js";
import { drawGallery } from "./gallery.js";
import { drawObject } from "./object.js";

const STATUSES = ["accepted", "review", "rejected", "filtered", "decided"];

export function draw() {
  drawHeader();
  drawMessages();
  const { notice, shown, list, comparison } = state;
  const section = notice ? "notice" : comparison && shown ? "compare" : shown ? "object" : list?.at === null ? "gallery" : null;
  // While the next object loads, the last one stays and fades.
  $("main").ariaBusy = section ? null : "true";
  if (section) for (const each of document.querySelectorAll("main > section")) each.hidden = each.id !== section;
  ({ notice: drawNotice, compare: drawComparison, object: drawObject, gallery: drawGallery })[section]?.();
  if (shown && isOutdated($("main"), shown)) for (const box of document.querySelectorAll("main, .scrolls")) box.scrollTop = 0;
  const possible = commands();
  for (const button of document.querySelectorAll(".split [data-do], .bar [data-do]")) button.disabled = !(button.dataset.do in possible);
}

function drawHeader() {
  const { about, screen, filter } = state;
  if (!about || !isOutdated($("header"), filter)) return;
  Object.assign($("#who"), { textContent: about.reviewer, title: about.lake });
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${screen}` ? "page" : null;
  const facets = about.facets.filter((facet) => screen !== "queue" || facet.status === "review");
  const choices = {
    status: ["Any status", STATUSES],
    reason: ["Any reason", facets.flatMap((facet) => facet.reasons)],
    source: ["Any source", facets.map((facet) => facet.source)],
  };
  for (const field of $("#filters").elements) {
    field.hidden = !(field.name in filter);
    if (field.name in choices) {
      const [any, values] = choices[field.name];
      const listed = [...new Set([...values, filter[field.name]])].filter(Boolean).sort();
      const label = (value) => (field.name === "source" ? value : spaced(value));
      field.replaceChildren(new Option(any, ""), ...listed.map((value) => new Option(label(value), value)));
    }
    field.value = field.defaultValue = filter[field.name] ?? "";
  }
}

function drawMessages() {
  const { problem, said, saving, zoom } = state;
  const refusal = state.refused[openRow()?.object_id];
  const message = problem?.offer ? problem.message : (refusal ?? problem?.message);
  $("#problem").hidden = !message;
  setText("#problem span", message ?? "");
  setText('[data-do="offer"]', problem?.offer?.label ?? "");
  $('[data-do="offer"]').hidden = !problem?.offer;
  setText("#last", said);
  setText("#saving", saving.length ? "Saving…" : "");
  $("#zoom").hidden = !zoom;
  fill($("#zoom"), [zoom], () => [zoom && element("img", { src: zoom, alt: "The view, enlarged" })]);
}

/** What stands between backticks is set as a command. */
function drawNotice() {
  const { title, text = "" } = state.notice;
  setText("#notice h1", title);
  fill($("#notice p"), [text], () => text.split("`").map((part, place) => (place % 2 ? element("code", {}, part) : part)));
}
