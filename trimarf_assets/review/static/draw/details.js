// An object's traits and fields, to read and to correct.

import { element, spaced } from "./elements.js";

const YES_OR_NO = { true: "yes", false: "no" };
const title = ({ kind, name }) => spaced(kind === "trait" ? name.replace(/^(is|has)_/, "") : name);

const worded = ({ type, value }) => (type === "boolean" ? YES_OR_NO[value] : value);

/** For a card. */
export function fieldList(fields) {
  const line = (field) => element("span", { dir: "auto" }, `${title(field)}: `, element("b", {}, worded(field)));
  return fields.length > 0 && element("p", { className: "fields" }, ...fields.map(line));
}

/** A trait that the object lacks is left out, unless a person said so. */
export function detailChips(details) {
  const told = details.filter(({ kind, value, corrected }) => kind === "field" || corrected || (value ?? "false") !== "false");
  return told.map((detail) => {
    const { kind, reviewer, meaning } = detail;
    const said = worded(detail);
    const text = kind === "trait" && said === "yes" ? title(detail) : `${title(detail)}: ${said ?? "no answer"}`;
    const by = reviewer ? ` (by ${reviewer})` : "";
    return element("span", { className: `chip ${kind} ${reviewer ? "corrected" : ""}`, title: meaning ?? "", dir: "auto" }, text + by);
  });
}

export function detailFields(details) {
  if (!details) return [element("p", { className: "meta" }, "Loading…")];
  const own = details.filter((detail) => detail.meaning);
  if (!own.length) return [element("p", {}, "It has no traits or fields yet. The next run gives it traits.")];
  return own.flatMap((detail) => {
    const field = control(detail);
    Object.assign(field, { name: `${detail.kind} ${detail.name}`, id: `${detail.kind}-${detail.name}`, value: detail.value ?? "" });
    return [element("label", { htmlFor: field.id }, element("b", {}, title(detail)), element("small", {}, detail.meaning)), field];
  });
}

/** Empty takes a correction back. */
function control({ type, choices, value }) {
  if (type === "number" || type === "text") return element("input", { maxLength: 500, autocomplete: "off", placeholder: "the models' answer" });
  const options = type === "boolean" ? Object.entries(YES_OR_NO) : choices.map((choice) => [choice, choice]);
  const none = new Option(value === null ? "no answer" : "the models' answer", "");
  return element("select", {}, ...options.map(([stored, label]) => new Option(label, stored)), none);
}
