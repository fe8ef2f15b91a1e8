// The rows as cards.

import { state } from "../store.js";
import { fieldList } from "./details.js";
import { $, count, element, fill, isOutdated, setText, statusChip } from "./elements.js";

export function drawGallery() {
  const { list } = state;
  const { rows, total, filter, selected, pictures } = list;
  const cards = $("#cards");
  if (isOutdated(cards, list)) {
    cards.replaceChildren();
    $("#gallery").scrollTop = 0;
  }
  const all = total === null ? "" : `${count(total)} caption${total === 1 ? "" : "s"}`;
  setText("#found", selected.size ? `${count(selected.size)} selected` : filter.like ? "The best matches first" : all);
  rows.forEach((row, place) => {
    const card = cards.children[place] ?? cards.appendChild(element("div", { className: "card" }));
    const picture = pictures.get(row.object_id);
    fill(card, [row], () => contents(row, place));
    const [button, tick] = card.children;
    if (isOutdated(button, picture)) button.firstChild.style.backgroundImage = picture ? `url("${picture}")` : "";
    tick.ariaChecked = String(selected.has(row.object_id));
  });
}

function contents(row, place) {
  const parts = [
    element("div", { className: "picture" }),
    element("p", { className: "text", dir: "auto" }, row.caption),
    fieldList(row.fields),
    element("p", { className: "meta" }, statusChip(row), element("bdi", {}, row.source_id)),
  ];
  return [
    element("button", { does: "card", value: place }, ...parts),
    element("button", { does: "tick", value: place, role: "checkbox", ariaLabel: `Select ${row.source_id}` }),
  ];
}
