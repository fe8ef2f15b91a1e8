// One object at a time, decided with one key.

import { evidenceOf, showLooks } from "./looks.js";
import { $, complain, count, element, get, post, save, say, show, spaced } from "./page.js";

const DONE = { accept: "Accepted", pick: "Picked", edit: "Edited", reject: "Rejected" };
const NEAR_THE_END = 20;
const figure = (number, digits = 2) => number?.toFixed(digits) ?? "none";
const REASONS = {
  below_threshold: (row) =>
    `The point cloud does not agree: ${figure(row.similarity, 3)}, below the threshold of ${row.threshold}.`,
  uncertain_name: (row) => `The models are unsure of the name (certainty ${figure(row.name_certainty)}).`,
  uncertain_caption: () => "The way that the caption begins may be wrong.",
  person_color: () => "The caption gives a person a colour of their own.",
  unseen_look: () => "The caption states a colour or a material that the file does not show.",
  unchecked_language: () => "The encoders can't read the caption, and the VLM gave no English for it.",
  cut_off: () => "The caption ran into the token limit.",
  vague_name: () => "The name says little about what it is.",
  missing_texture: (_, seen) => `The colours may be wrong, as these are missing: ${seen.missing_textures.join(", ")}.`,
  critical_category: () => "It is in a category that always goes to a person.",
  changed_since_review: () => "Its file has changed since it was reviewed.",
  redundant: (row) => `It nearly duplicates ${row.duplicate_of}, which is accepted.`,
  unchecked: () => "The run has not checked it yet.",
  rejected: () => "",
};

// This tab's decisions, newest last. They outlast a reload.
const history = JSON.parse(sessionStorage.getItem("decisions") ?? "[]");
const remember = () => sessionStorage.setItem("decisions", JSON.stringify(history.slice(-200)));
const editor = $("#editor");
let list, index, total, ending;
/** What is on the screen. Null while the next loads, so that no key decides about something unseen. */
let shown = null;
let turn = 0;

/** `atTheEnd` draws what follows the last row. */
export async function open(rows, start, atTheEnd) {
  [list, ending, total] = [rows, atTheEnd, null];
  await goTo(start);
  const own = await rows.total();
  if (list === rows) total = own;
  if (shown) showPosition();
}

export function close() {
  shown = list = null;
  turn++;
}

async function goTo(place) {
  const [own, rows] = [++turn, list];
  shown = null;
  while (place >= rows.rows.length && rows.more) await rows.extend();
  if (own !== turn) return;
  index = Math.max(0, Math.min(place, rows.rows.length));
  if (index === rows.rows.length) return ending();
  if (rows.more && index + NEAR_THE_END > rows.rows.length) rows.extend().catch(complain);
  const seen = await evidenceOf(rows.rows, index);
  if (own === turn) draw(rows.rows[index], seen);
}

function draw(row, seen) {
  const ours = { caption: row.pipeline_caption, name: null, label: "the pipeline's" };
  const rivals = [ours, ...seen.rivals].filter((rival) => rival.caption !== row.caption).slice(0, 9);
  shown = { row, rivals };
  showLooks($("#object .looks"), seen);
  Object.assign($("#status"), { textContent: row.status, className: `chip ${row.status}` });
  $("#source-id").textContent = `${row.source} / ${row.source_id}`;
  $("#uri").textContent = [row.uri, row.license].filter(Boolean).join(" · ");
  $("#caption").textContent = row.caption;
  $("#facts").textContent = [
    `Name: ${row.name}`,
    row.score != null && `score ${figure(row.score)}`,
    row.similarity != null && `gate ${figure(row.similarity, 3)}`,
  ].filter(Boolean).join(" · ");
  const reasons = row.reasons.map((reason) => REASONS[reason]?.(row, seen) ?? spaced(reason)).filter(Boolean);
  $("#reasons").replaceChildren(...reasons.map((reason) => element("li", {}, reason)));
  $("#decided").hidden = !row.decision;
  $("#decided span").textContent = `${DONE[row.decision]} by ${row.reviewer}.`;
  $("#rivals").replaceChildren(...(rivals.length ? rivals.map(rivalItem) : ["The VLM said nothing else."]));
  $("#answer").replaceChildren();
  $("#ask").reset();
  showEditor(false);
  showPosition();
  show("object");
  $("#object .scrolls").scrollTop = 0;
}

function showPosition() {
  const known = total === null ? "" : ` of ${count(Math.max(total, list.rows.length))}`;
  $("#position").textContent = count(index + 1) + known;
}

function rivalItem(rival, place) {
  const label = rival.label ?? (rival.view ? `${spaced(rival.view)} · ${figure(rival.score)}` : "runner-up name");
  const parts = [element("kbd", {}, place + 1), element("span", { dir: "auto" }, rival.caption), element("small", {}, label)];
  return element("li", {}, element("button", { onclick: () => press(String(place + 1)) }, ...parts));
}

function showEditor(isOpen) {
  editor.hidden = !isOpen;
  $("#caption").hidden = isOpen;
  if (!isOpen) return editor.contains(document.activeElement) && document.activeElement.blur();
  editor.elements.caption.value = shown.row.caption;
  editor.elements.name.value = shown.row.name;
  editor.elements.caption.focus();
}

const identity = ({ object_id, batch, content_hash }) => ({ object_id, batch, content_hash });

/** Goes on at once. If the lake refuses the decision, comes back to the object and says so. */
function decide(decision, { caption, name, view }) {
  const [{ row }, rows] = [shown, list];
  const sent = { ...identity(row), decision, shown: row.pipeline_caption, caption, name, picked_view: view };
  complain(null);
  say(`${DONE[decision]}: ${caption}`);
  save(async () => {
    const stored = await post("decide", sent);
    history.push({ ...identity(row), decision_id: stored.decision_id });
    remember();
    for (const key of ["decision", "decision_id", "reviewer", "caption", "name"]) row[key] = stored[key] ?? row[key];
    if (row.caption !== row.pipeline_caption) row.score = null;
    row.status = decision === "reject" ? "filtered" : "accepted";
    if (shown?.row === row && editor.hidden) await goTo(index);
  }).catch(async (error) => {
    complain(new Error(`Not saved (${row.source_id}): ${error.message}`));
    say("");
    if (list !== rows) return;
    await goTo(rows.rows.indexOf(row));
    if (decision !== "edit" || shown?.row !== row) return;
    showEditor(true);
    [editor.elements.caption.value, editor.elements.name.value] = [caption, name ?? ""];
  });
  return goTo(index + 1);
}

/** Takes back the decision that `which` gives once earlier ones are saved, and shows its object. */
async function undo(which) {
  const [rows, before] = [list, index];
  shown = null;
  turn++;
  let place = before;
  try {
    await save(async () => {
      const target = which();
      if (!target) return say("There is nothing to undo.");
      // Forgotten first, so that one which the lake refuses to undo does not bar the way to earlier ones.
      history.splice(0, history.length, ...history.filter((made) => made.decision_id !== target.decision_id));
      remember();
      await post("decide", { ...identity(target), decision: "undo", undoes: target.decision_id });
      const [row] = (await get("objects", { status: "", object_id: target.object_id })).rows;
      place = rows.rows.findIndex((listed) => listed.object_id === row.object_id);
      if (place < 0) rows.rows.splice((place = before), 0, row);
      else Object.assign(rows.rows[place], row);
      say(`Undone: ${row.source_id}`);
    });
  } finally {
    if (list === rows) await goTo(place);
  }
}

/** Returns whether the key means something here. */
export function press(key) {
  const anywhere = {
    u: () => undo(() => history.at(-1)),
    arrowleft: () => goTo(index - 1),
    arrowright: () => goTo(index + 1),
  };
  const { row, rivals } = shown ?? {};
  const onAnObject = shown && {
    a: () => decide("accept", row),
    r: () => decide("reject", row),
    e: () => showEditor(true),
    q: () => $("#ask input").focus(),
    s: () => (location.hash = `#gallery?like=${row.object_id}`),
    ...Object.fromEntries(rivals.map((rival, n) => [n + 1, () => decide(rival.label ? "accept" : "pick", rival)])),
  };
  const action = list && { ...anywhere, ...onAnObject }[key];
  if (action) Promise.resolve(action()).catch(complain);
  return Boolean(action);
}

editor.onsubmit = (event) => {
  event.preventDefault();
  if (!shown) return;
  const [caption, name] = [editor.elements.caption.value.trim(), editor.elements.name.value.trim()];
  const isSame = caption === shown.row.caption && name === shown.row.name;
  // A name that was left alone went with the old caption, unless the new one still holds it.
  const isOutdated = !isSame && name === shown.row.name && !caption.toLowerCase().includes(name.toLowerCase());
  showEditor(false);
  decide(isSame ? "accept" : "edit", { caption, name: isOutdated ? null : name }).catch(complain);
};
editor.onkeydown = (event) => {
  if (event.key === "Escape") showEditor(false);
  if (event.key !== "Enter" || event.isComposing || event.target.id === "cancel") return;
  event.preventDefault();
  editor.requestSubmit();
};
$("#cancel").onclick = () => showEditor(false);
$("#decided button").onclick = () => {
  const row = shown?.row;
  if (row) undo(() => row).catch(complain);
};
$("#ask").onsubmit = async (event) => {
  event.preventDefault();
  const [asked, question] = [shown, $("#ask input").value.trim()];
  if (!asked || !question) return;
  const tell = (...parts) => {
    if (shown !== asked) return;
    $("#answer").replaceChildren(...parts);
    $("#answer").scrollIntoView({ block: "nearest" });
  };
  tell(element("p", { className: "meta" }, "Asking… The first question also loads the model."));
  try {
    const answer = await post("ask", { object_id: asked.row.object_id, question });
    const picture = answer.picture ? [element("img", { src: answer.picture, alt: "Where it is" })] : [];
    tell(element("p", { dir: "auto" }, answer.text), ...picture);
  } catch (error) {
    tell(element("p", { className: "bad" }, error.message));
  }
};
