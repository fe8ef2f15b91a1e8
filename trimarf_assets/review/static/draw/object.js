// One object, with why it is here and what else could be said of it.

import { rivalsOf } from "../commands.js";
import { isHeldUp, openDraft, openRow, state } from "../store.js";
import { detailChips, detailFields } from "./details.js";
import { $, count, element, fill, isOutdated, setText, spaced, statusChip } from "./elements.js";
import { drawLooks } from "./looks.js";

const DONE = { accept: "Accepted", pick: "Picked", edit: "Written", reject: "Rejected" };
const figure = (number, digits = 2) => number?.toFixed(digits) ?? "none";
const REASONS = {
  below_threshold: () => "The caption failed the gate: it does not fit the point cloud well enough.",
  uncertain_name: (row) => `The models are unsure of the name (certainty ${figure(row.name_certainty)} of 1).`,
  uncertain_caption: () => "The way that the caption begins may be wrong.",
  person_color: () => "The caption gives a person a colour of their own.",
  unseen_look: () => "The caption states a colour or a material that the file does not show.",
  unchecked_language: () => "The encoders can't read the caption, and the VLM gave no English for it.",
  cut_off: () => "The caption ran into the token limit.",
  vague_name: () => "The name says little about what it is.",
  missing_texture: (_, seen) => `The colours may be wrong, as these are missing: ${seen.missing_textures.join(", ")}.`,
  critical_category: () => "It is in a category that always goes to a person.",
  nsfw: () => "It may be explicit. Accepting the caption does not clear that: correct the trait with T.",
  several_objects: () => "It seems to be several objects.",
  changed_since_review: () => "Its file has changed since it was reviewed.",
  redundant: (row) => `It nearly duplicates ${row.duplicate_of}, which is accepted.`,
  unchecked: () => "The run has not checked it yet.",
  rejected: () => "",
};

export function drawObject() {
  const [row, { shown, list }] = [openRow(), state];
  const { seen, sides, showsSides, details, answer } = shown;
  drawLooks($("#object .looks"), showsSides && sides ? sides : seen);
  setText("#turn span", !showsSides ? "All six sides" : sides ? "Back to the views" : "Drawing…");
  fill($("#details"), [details], () => detailChips(details ?? []));
  fill($("#status"), [row], () => [statusChip(row)]);
  setText("#source-id", `${row.source} / ${row.source_id}`);
  setText("#position", position(list));
  setText("#caption", row.caption);
  setText("#uri", [row.uri, row.license].filter(Boolean).join(" · "));
  fill($("#facts"), [row], () => facts(row));
  fill($("#reasons"), [row, seen], () =>
    row.reasons.map((reason) => REASONS[reason]?.(row, seen) ?? spaced(reason)).map((text) => text && element("li", {}, text)),
  );
  $("#decided").hidden = !row.decision;
  setText("#decided span", row.decision ? `${DONE[row.decision]} by ${row.reviewer}.` : "");
  fill($("#rivals"), [row, seen], () => rivalsOf(row, seen).map((rival, place) => rivalItem(rival, place, row, seen)));
  if (isOutdated($("#ask"), shown)) $("#ask").reset();
  if (isOutdated($("#answer"), answer)) drawAnswer(answer);
  drawDraft(openDraft(), details);
}

function position({ isQueue, at, total, elsewhere }) {
  if (total === null) return "";
  if (!isQueue) return `${count(at + 1)} of ${count(total)}`;
  return `${count(total)} waiting${elsewhere ? `, ${count(elsewhere)} with others` : ""}`;
}

function facts(row) {
  const line = (term, value, meaning) => [element("dt", {}, term), element("dd", {}, element("b", { dir: "auto" }, value), meaning)];
  const isOurs = row.caption === row.pipeline_caption;
  const gate = ` How well it fits the point cloud. It passes from ${figure(row.threshold, 3)}.`;
  return [
    ...line("Name", row.name),
    ...(row.score === null ? [] : line("Score", figure(row.score), " How sure the VLM is and how well it fits the views. It ranks the rivals.")),
    ...(row.similarity === null || !isOurs ? [] : line("Gate", figure(row.similarity, 3), gate)),
  ];
}

function rivalItem(rival, place, row, seen) {
  const origin = rival === seen.ours ? "the pipeline's" : rival.view ? `score ${figure(rival.score)}` : "";
  const label = [origin, rival.name !== row.name && `name: ${rival.name}`].filter(Boolean).join(" · ");
  const parts = [element("kbd", {}, place + 1), element("span", { dir: "auto" }, rival.caption), element("small", {}, label)];
  return element("li", {}, element("button", { does: String(place + 1) }, ...parts));
}

function drawAnswer(answer) {
  if (!answer) return $("#answer").replaceChildren();
  $("#answer").replaceChildren(
    element("p", { className: "meta", dir: "auto" }, answer.question),
    element("p", { className: answer.tone ?? "", dir: "auto" }, answer.text),
    ...(answer.picture ? [element("img", { src: answer.picture, alt: "Where it is" })] : []),
  );
  $("#answer").scrollIntoView({ block: "nearest" });
}

function drawDraft(draft, details) {
  $("#editor").hidden = draft?.kind !== "caption";
  $("#corrector").hidden = draft?.kind !== "details";
  $("#object").classList.toggle("drafting", Boolean(draft));
  const form = $(".draft:not([hidden])");
  const isNew = isOutdated($("#editor"), form, state.shown, form === $("#corrector") && details);
  if (!form) return isNew && document.activeElement.closest(".draft") && document.activeElement.blur();
  if (isNew && draft.kind === "details") form.replaceChildren(...detailFields(details));
  for (const field of form.elements) {
    const value = draft.values[field.name];
    if (value !== undefined && field.value !== value) field.value = value;
    field.readOnly = isHeldUp();
  }
  if (isNew) form.elements[0]?.focus();
}
