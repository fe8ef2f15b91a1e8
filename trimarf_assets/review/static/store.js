// The one owner of the page's state and of its pending requests. No other file keeps either.
//
// The files beside this one act: they send requests and call `update`. Those under draw/ only read the state.

const KEPT_ANSWERS = 40;
/** Of the steps that outlast a reload. A browser stores about five million for a tab. */
const KEPT_CHARACTERS = 2_000_000;
const WRITE_SECONDS = 60;

const kept = (name) => JSON.parse(sessionStorage.getItem(name));
const keep = (name, value) => sessionStorage.setItem(name, JSON.stringify(value));
export const newId = () => crypto.randomUUID().replaceAll("-", "");

export const state = {
  page: kept("page") ?? newId(),
  touchedAt: 0,
  about: null,
  screen: "",
  filter: {},
  /** {title, text}, in place of the screen. */
  notice: null,
  /** The queue's or the gallery's rows, as the lake last gave them. `at` is the open one's place, or null. */
  list: null,
  /** What is on the screen. Null while the next loads, so that no key decides about something unseen. */
  shown: null,
  comparison: null,
  zoom: null,
  /** By object, what is being typed. A draft goes only when it is saved or cancelled. */
  drafts: kept("drafts") ?? {},
  /** What U takes back, newest last. */
  steps: kept("steps") ?? [],
  /** By object, why its decision was not saved. */
  refused: {},
  /** The writes that the lake has not answered: {ids, holdsPage}. */
  saving: [],
  problem: null,
  said: "",
};

// The next page in this tab takes over its hand, even if the server crashed. A duplicated tab must not.
keep("page", null);
addEventListener("pagehide", () => keep("page", state.page));

let draw = () => {};
export const drawWith = (painter) => (draw = painter);

/** Call it also after a change to something that the state holds. */
export function update(change = {}) {
  Object.assign(state, change);
  draw();
  // These outlast a reload, and a restart of the server.
  if (change.drafts) keep("drafts", state.drafts);
  let room = KEPT_CHARACTERS;
  if (change.steps) keep("steps", state.steps.slice(state.steps.findLastIndex((step) => (room -= JSON.stringify(step).length) < 0) + 1));
}

export const openRow = () => state.shown && state.list?.rows[state.list.at];
export const openDraft = () => state.drafts[openRow()?.object_id];
export const isHeldUp = () => state.saving.some((write) => write.holdsPage);
export const isSaving = (row) => state.saving.some((write) => write.ids.includes(row.object_id));

/** An error whose banner has a button. */
export const offering = (message, label, run) => Object.assign(new Error(message), { offer: { label, run } });

/** Runs what the reviewer asked for. A failure is shown until the next thing that they ask for succeeds. */
export async function act(work) {
  const before = state.problem;
  state.touchedAt = Date.now();
  try {
    await work();
    if (before && state.problem === before) update({ problem: null });
  } catch (error) {
    if (error.name !== "AbortError") update({ problem: error });
  }
}

/** Runs what nobody waits for. Its failure hides no other, and goes when the server next answers. */
export function meanwhile(work) {
  work.catch((error) => {
    if (error.name !== "AbortError" && !state.problem) update({ problem: { message: error.message, passes: true } });
  });
}

export async function request(name, body = {}, options = {}) {
  // Read each time: after a restart, opening the new address in any tab lets this one go on.
  const headers = { "Content-Type": "application/json", Authorization: `token ${localStorage.getItem("token")}` };
  const response = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(body), ...options }).catch(
    (error) => {
      throw error.name === "AbortError" ? error : new Error("The server does not answer. Is trimarf review still running?");
    },
  );
  if (response.status === 500) throw new Error("The server failed. Its terminal says why.");
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  if (state.problem?.passes) update({ problem: null });
  return answer;
}

const slots = new Map();

/** Work that a later call for the same slot, or `drop`, makes pointless. Its caller then never resumes. */
export async function latest(slot, work) {
  drop(slot);
  const { signal } = slots.set(slot, new AbortController()).get(slot);
  try {
    return await work(signal);
  } finally {
    signal.throwIfAborted();
  }
}

export const read = (slot, name, body) => latest(slot, (signal) => request(name, body, { signal }));
export const drop = (...names) => names.forEach((slot) => slots.get(slot)?.abort());

const answers = new Map();

/** For what is fetched ahead. A failure is not kept. */
export function remembered(key, make) {
  if (!answers.has(key)) {
    answers.set(key, make()).get(key).catch(() => answers.delete(key));
    if (answers.size > KEPT_ANSWERS) answers.delete(answers.keys().next().value);
  }
  return answers.get(key);
}

/** On leaving a screen. Writes go on. */
export function dropReads() {
  drop(...slots.keys());
  answers.clear();
}

const lanes = new Map();

/** Runs once the lane's earlier work has ended, well or not. */
export function inTurn(lane, work = () => {}) {
  const done = (lanes.get(lane) ?? Promise.resolve()).then(work);
  lanes.set(lane, done.catch(() => {}));
  return done;
}

/** Writes reach the lake in the order in which they were made. `work` is given the function that sends one. */
export async function write(pending, work) {
  const send = (name, body) => request(name, body, { signal: AbortSignal.timeout(WRITE_SECONDS * 1000) });
  update({ saving: [...state.saving, pending] });
  try {
    return await inTurn("writes", () => work(send));
  } finally {
    update({ saving: state.saving.filter((other) => other !== pending) });
  }
}

export const written = () => inTurn("writes");
