// Decisions, corrections and their undoing. Each is a step: one commit, which one U takes back.

import { isSaving, meanwhile, newId, offering, openDraft, openRow, read, state, update, write } from "./store.js";
import { QUIET, goOn, goTo, identity, learn, loadDetails, showAfresh } from "./walk.js";

const DONE = { accept: "Accepted", pick: "Picked", edit: "Edited", reject: "Rejected" };

/** `row` is what the reviewer saw. The lake refuses the decision if it no longer holds that. */
function about(row, decision, { caption, name, view } = row) {
  const seen = { ...identity(row), shown: row.pipeline_caption, replaces: row.decision_id };
  return { ...seen, decision_id: newId(), decision, caption, name, picked_view: view };
}

function undoing(decision) {
  return { ...identity(decision), decision: "undo", undoes: decision.decision_id };
}

const without = (steps, gone) => steps.filter((step) => step !== gone);
const called = (rows) => (rows.length === 1 ? rows[0].source_id : `${rows.length} captions`);

/**
 * Resolves to the lake's answer, or throws what was not saved. The step is there from the key press on, saved
 * or not, so that the next U can mean no other.
 */
async function save(rows, body, undo, { holdsPage = true, complete = async () => {} } = {}) {
  const ids = rows.map((row) => row.object_id);
  const step = { called: called(rows), undo };
  const isRetried = (earlier) => earlier.failed?.every((id) => ids.includes(id));
  update({ steps: [...state.steps, step], said: "" });
  const answer = await write({ ids, holdsPage }, async (send) => {
    await complete(send);
    return send("save", body);
  }).catch((error) => ({ rows: [], conflicts: Object.fromEntries(ids.map((id) => [id, error.message])) }));
  const failed = rows.filter((row) => row.object_id in answer.conflicts);
  for (const id of ids) delete state.refused[id];
  if (failed.length === rows.length) step.failed = ids;
  update({ steps: state.steps.filter((other) => other === step || !isRetried(other)) });
  learn(answer.rows);
  if (!failed.length) return answer;
  const why = (row) => `Not saved (${row.source_id}): ${answer.conflicts[row.object_id]}`;
  if (rows.length > 1) {
    const message = `${rows.length - failed.length} saved, and ${failed.length} still selected. ${why(failed[0])}`;
    throw Object.assign(new Error(message), { failed });
  }
  const [now] = answer.rows;
  state.refused[ids[0]] = why(rows[0]) + (now ? " It is shown as it is now." : "");
  if (now && openRow() === now) meanwhile(showAfresh());
  throw Object.assign(new Error(why(rows[0])), { failed, now });
}

async function saveDecision(row, decision, options) {
  const { rows } = await save([row], { decisions: [decision] }, { decisions: [undoing(decision)] }, options);
  const [now = decision] = rows;
  const named = decision.decision === "reject" ? "" : ` as “${now.name}”`;
  update({ said: `${DONE[decision.decision]} ${row.source_id}${named}: ${now.caption}` });
}

/** In the queue it goes on at once, and comes back to the object if the lake refuses. */
export async function decide(kind, rival) {
  const { list, shown } = state;
  const row = openRow();
  if (isSaving(row)) return update({ said: "Your last decision about this one is still being saved." });
  const saving = saveDecision(row, about(row, kind, rival), { holdsPage: !list.isQueue });
  if (!list.isQueue) return saving.then(() => state.shown === shown && goOn());
  const back = saving.catch((error) => {
    const isOccupied = openDraft() || openRow()?.object_id in state.refused;
    const place = list.rows.findLastIndex((listed) => listed.object_id === row.object_id);
    if (state.list === list && !isOccupied) meanwhile(goTo(place, QUIET.afterSurprise));
    throw error;
  });
  const moved = goOn().catch((error) => error.name === "AbortError" || update({ problem: error }));
  await Promise.all([back, moved]);
}

export async function decideSelected(kind) {
  const { list } = state;
  const rows = list.rows.filter((row) => list.selected.has(row.object_id));
  const decisions = rows.map((row) => about(row, kind));
  try {
    await save(rows, { decisions }, { decisions: decisions.map(undoing) });
    list.selected.clear();
    update({ said: `${DONE[kind]} ${called(rows)}. U takes that back.` });
  } catch (error) {
    for (const row of rows) {
      delete state.refused[row.object_id];
      if (!error.failed.includes(row)) list.selected.delete(row.object_id);
    }
    throw error;
  }
}

function setDraft(id, draft) {
  const { [id]: _, ...others } = state.drafts;
  update({ drafts: draft ? { ...others, [id]: draft } : others });
}

/** `kind` is "caption" or "details". */
export async function startDraft(kind) {
  const [row, { shown }] = [openRow(), state];
  if (isSaving(row)) return update({ said: "Your last decision about this one is still being saved." });
  if (kind === "caption") return setDraft(row.object_id, { kind, row, values: { caption: row.caption, name: row.name } });
  setDraft(row.object_id, { kind, row, values: {} });
  if (!shown.details) await loadDetails();
}

export const cancelDraft = () => setDraft(openRow().object_id, null);

const nameAsked = ({ row, values }) => ({ caption: values.caption, old_caption: row.caption, old_name: row.name });

/** Until the reviewer types a name, it follows the caption before their eyes. */
export function typed(field, value) {
  const draft = openDraft();
  draft.values[field] = value;
  if (field === "name") draft.isNamed = Boolean(value.trim());
  setDraft(draft.row.object_id, draft);
  if (field !== "caption" || draft.isNamed) return;
  meanwhile(
    read("name", "name", nameAsked(draft)).then((name) => {
      if (!draft.isNamed) draft.values.name = name;
      update();
    }),
  );
}

/** The page waits for the lake, and the draft stays until the lake has it. */
export async function saveDraft() {
  const [draft, { shown }] = [openDraft(), state];
  try {
    await (draft.kind === "caption" ? saveCaption(draft) : saveDetails(draft, shown.details ?? []));
  } catch (error) {
    // The reviewer has now been shown the conflict, so a second Enter is meant.
    setDraft(draft.row.object_id, { ...draft, row: error.now ?? draft.row });
    throw error;
  }
  setDraft(draft.row.object_id, null);
  if (state.shown === shown) await (draft.kind === "caption" ? goOn() : loadDetails());
}

function saveCaption(draft) {
  const { row, values, isNamed } = draft;
  const isSame = values.caption.trim() === row.caption && (!isNamed || values.name.trim() === row.name);
  const decision = about(row, isSame ? "accept" : "edit", values);
  const complete = async (send) => isNamed || (decision.name = await send("name", nameAsked(draft)));
  return saveDecision(row, decision, { complete });
}

async function saveDetails({ row, values }, details) {
  const corrections = details.flatMap(({ kind, name, value, corrected }) => {
    const given = values[`${kind} ${name}`]?.trim();
    const isChanged = given !== undefined && given !== (value ?? "") && (given || corrected !== null);
    return isChanged ? [{ ...identity(row), kind, name, replaces: corrected, value: given || null }] : [];
  });
  if (!corrections.length) return;
  const reversed = corrections.map((made) => ({ ...made, replaces: made.value, value: made.replaces }));
  await save([row], { corrections }, { corrections: reversed });
  const left = row.status === "review" ? " Its caption still waits: A accepts it." : "";
  update({ said: `Corrected ${corrections.map((made) => made.name).join(", ")} of ${row.source_id}.${left}` });
}

export function undoLast() {
  return state.steps.length ? undo(state.steps.at(-1)) : update({ said: "There is nothing to undo." });
}

/** The decision that the open object has, whoever made it. */
export function takeBack() {
  const row = openRow();
  const own = state.steps.find(({ undo }) => undo.decisions?.length === 1 && undo.decisions[0].undoes === row.decision_id);
  return undo(own ?? { called: row.source_id, undo: { decisions: [undoing(row)] } });
}

/** A step that could not be undone stays on top until the reviewer lets it go. */
async function undo(step) {
  const { list } = state;
  const ids = [...new Set(Object.values(step.undo).flat().map((part) => part.object_id))];
  const forget = () => update({ steps: without(state.steps, step) });
  update({ said: "" });
  const answer = await write({ ids, holdsPage: true }, (send) => send("save", step.undo)).catch((error) => {
    throw offering(`Not undone (${step.called}): ${error.message}`, "Leave it as it is", forget);
  });
  learn(answer.rows);
  const conflicts = Object.values(answer.conflicts);
  if (conflicts.length) {
    const which = ids.length === 1 ? step.called : `${conflicts.length} of ${step.called}`;
    throw offering(`Not undone (${which}): ${conflicts[0]}`, "Leave it as it is", forget);
  }
  forget();
  update({ said: answer.stored ? `Undone: ${step.called}` : `Nothing to undo for ${step.called}: the lake does not hold that decision.` });
  if (state.list !== list || list.at === null || answer.rows.length !== 1) return;
  const place = list.rows.findLastIndex((row) => row.object_id === ids[0]);
  if (place < 0 && list.isQueue) list.rows.splice(list.at, 0, answer.rows[0]);
  await goTo(place < 0 ? list.at : place, QUIET.afterDecision);
}
