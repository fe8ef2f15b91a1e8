// Filling the queue or the gallery with rows, and moving from one object to another.

import { drop, inTurn, isSaving, latest, meanwhile, offering, openRow, read, remembered } from "./store.js";
import { request, state, update, written } from "./store.js";

const AHEAD = 4;
const PICTURES_AT_ONCE = 20;
const IDLE_MINUTES = 15;
/** Milliseconds in which nobody can have looked at what has just appeared. */
export const QUIET = { afterDecision: 200, forClicks: 500, afterSurprise: 1000 };

export const identity = ({ object_id, batch, content_hash }) => ({ object_id, batch, content_hash });
const waits = (row) => row.status === "review";

export async function openList() {
  const [isQueue, filter] = [state.screen === "queue", state.filter];
  const list = { isQueue, filter, rows: [], at: null, more: true, total: null, selected: new Set(), pictures: new Map() };
  const reading = filter.like ? { title: "Searching…", text: "The first search also loads the encoders." } : { title: "Reading the lake…" };
  update({ list, notice: reading });
  await latest("move", written);
  if (isQueue) return goTo(0);
  await latest("move", () => extend(list));
  update({ notice: list.rows.length ? null : nothing() });
}

/** Adds rows, unless another call has done so since this one was made. */
export function extend(list) {
  const had = list.rows.length;
  return inTurn(list.isQueue ? "hand" : list, async () => {
    if (state.list !== list || list.rows.length > had) return;
    await (list.isQueue ? deal(list) : nextPage(list));
    if (!list.filter.like && (list.isQueue || !had)) meanwhile(count(list));
    update();
  });
}

async function nextPage(list) {
  const page = await read("page", "objects", { ...list.filter, ...list.after, order: "source_id" });
  const last = page.rows.at(-1);
  list.rows.push(...page.rows);
  Object.assign(list, { more: page.more, after: last && { after_rank: last.rank, after_id: last.object_id } });
  meanwhile(fetchPictures(list, page.rows));
}

async function fetchPictures(list, rows) {
  for (let start = 0; start < rows.length && state.list === list; start += PICTURES_AT_ONCE) {
    const some = rows.slice(start, start + PICTURES_AT_ONCE);
    const asked = { object_ids: some.map((row) => row.object_id), batches: some.map((row) => row.batch) };
    for (const [id, picture] of Object.entries(await request("thumbnails", asked))) list.pictures.set(id, picture);
    update();
  }
}

function count(list) {
  return inTurn("count", async () => {
    if (state.list !== list) return;
    list.total = await request("total", list.filter);
    update();
  });
}

/** What this page keeps from other reviewers. An object that was skipped goes back to them. */
function hand(list) {
  const isHeld = (row, place) => place >= list.at || isSaving(row) || row.object_id in state.refused;
  const ids = (held) => list.rows.filter((row, place) => waits(row) && isHeld(row, place) === held).map((row) => row.object_id);
  return { page: state.page, held: ids(true), passed: ids(false) };
}

function giveUp(list, lost) {
  list.rows = list.rows.filter((row, place) => place <= list.at || !lost.includes(row.object_id));
}

async function deal(list) {
  const { rows, size, elsewhere, lost } = await request("deal", { ...hand(list), filter: list.filter });
  giveUp(list, lost);
  list.rows.push(...rows);
  Object.assign(list, { more: rows.length > 0, size, elsewhere });
}

export function renewHand() {
  return inTurn("hand", async () => {
    const { list, touchedAt } = state;
    if (list?.isQueue && Date.now() - touchedAt < IDLE_MINUTES * 60_000) giveUp(list, await request("hold", hand(list)));
  });
}

export const returnHand = () => request("hold", { page: state.page }, { keepalive: true });

/** The rows as the lake has them after a write. Every screen is drawn from these, so none goes stale. */
export function learn(rows) {
  const { list } = state;
  const fresh = new Map(rows.map((row) => [row.object_id, row]));
  if (!list) return;
  list.rows = list.rows.map((row) => {
    const now = fresh.get(row.object_id) ?? row;
    if (list.isQueue && list.total !== null) list.total += waits(now) - waits(row);
    return now;
  });
  update();
}

/** Of the row at `place`. Those after it follow one by one, so that they never hold it up. */
export async function evidenceOf(rows, place) {
  const of = (row) => remembered(`${row.object_id} ${row.content_hash} ${row.pipeline_caption}`, () => request("evidence", identity(row)));
  const own = await of(rows[place]);
  meanwhile(rows.slice(place + 1, place + 1 + AHEAD).reduce((before, row) => before.then(() => of(row)), Promise.resolve()));
  return own;
}

export function appearing(quiet) {
  return { keysFrom: Date.now() + quiet, clicksFrom: Date.now() + Math.max(quiet, QUIET.forClicks) };
}

/** Whether the reviewer can have seen what a key or a click would decide about. Says so if not. */
export function isSeen(isClick) {
  if (Date.now() >= state.shown[isClick ? "clicksFrom" : "keysFrom"]) return true;
  update({ said: "This one had only just appeared, so nothing was decided." });
  return false;
}

export async function goTo(place, quiet = 0) {
  const { list } = state;
  closeObject();
  list.at = Math.max(0, Math.min(place, list.rows.length));
  const seen = await latest("move", async () => {
    if (list.at === list.rows.length && (list.more || list.isQueue)) await extend(list);
    return list.rows[list.at] && evidenceOf(list.rows, list.at);
  }).catch((error) => {
    if (error.name === "AbortError") throw error;
    update({ notice: { title: "This object could not be loaded" } });
    throw offering(error.message, "Try again", () => goTo(list.at));
  });
  if (!seen) return list.isQueue ? update({ notice: ending(list) }) : leaveCard();
  update({ shown: { seen, ...appearing(quiet) }, notice: null });
  const ahead = list.rows.length - 1 - list.at;
  if (list.more && ahead < (list.isQueue ? Math.floor(list.size / 2) : AHEAD)) meanwhile(extend(list));
  meanwhile(loadDetails());
}

/** After a decision. What was not saved comes first. */
export function goOn() {
  const { rows, at, isQueue } = state.list;
  const refused = rows.findIndex((row, place) => place !== at && row.object_id in state.refused);
  if (refused >= 0) return goTo(refused, QUIET.afterSurprise);
  const next = rows.findIndex((row, place) => place > at && (!isQueue || (waits(row) && !isSaving(row))));
  return goTo(next < 0 ? rows.length : next, QUIET.afterDecision);
}

function closeObject() {
  delete state.refused[openRow()?.object_id]; // it has been read
  drop("move", "ask", "details", "sides", "name");
  update({ shown: null, zoom: null });
}

export function openCard(place) {
  if (state.list.at !== null) return;
  history.pushState("object", "");
  return goTo(place);
}

export function leaveCard() {
  backToCards();
  history.back();
}

export function backToCards() {
  closeObject();
  state.list.at = null;
  update({ notice: null });
}

/** After a conflict has changed the open object under the reviewer's hands. */
export async function showAfresh() {
  const { shown, list } = state;
  Object.assign(shown, appearing(QUIET.afterSurprise), { sides: null, showsSides: false });
  shown.seen = await latest("move", () => evidenceOf(list.rows, list.at));
  await loadDetails();
}

export async function loadDetails() {
  const { shown } = state;
  shown.details = await read("details", "details", identity(openRow()));
  update();
}

export async function toggleSides() {
  const { shown } = state;
  shown.showsSides = !shown.showsSides;
  update();
  if (!shown.showsSides || shown.sides) return drop("sides");
  try {
    shown.sides = await read("sides", "sides", identity(openRow()));
  } catch (error) {
    if (error.name !== "AbortError") shown.showsSides = false;
    throw error;
  }
  update();
}

export async function ask(question) {
  const { shown } = state;
  const tell = (answer) => {
    shown.answer = { question, ...answer };
    update();
  };
  tell({ text: "Asking… The first question also loads the model.", tone: "meta" });
  try {
    tell(await read("ask", "ask", { object_id: openRow().object_id, question }));
  } catch (error) {
    if (error.name !== "AbortError") tell({ text: error.message, tone: "bad" });
  }
}

function nothing() {
  return state.about.facets.length
    ? { title: "Nothing matches", text: "Clear a filter to see more." }
    : { title: "This lake has no captions yet", text: "`trimarf run SOURCE` makes them. Then reload this page." };
}

function ending({ rows, elsewhere, filter }) {
  const others = elsewhere ? `Other reviewers' pages hold ${elsewhere}. Press → to look again.\n` : "";
  if (rows.length || elsewhere) {
    const more = "Click Queue to see any that you skipped, or press U to undo.\n`trimarf calibrate` learns from your decisions.";
    return { title: "That is the end of the queue", text: others + more };
  }
  if (Object.values(filter).some(Boolean) || !state.about.facets.length) return nothing();
  return { title: "Nothing waits for review", text: "Any caption in the gallery can still be opened and corrected." };
}
