// One pair of captions to rate.

import { state } from "../store.js";
import { $, count, element, fill, setText } from "./elements.js";
import { drawLooks } from "./looks.js";

export function drawComparison() {
  const { pairs, at, given, rated, shared, same } = state.comparison;
  drawLooks($("#compare .looks"), state.shown.seen);
  const alike = same ? `. Another ${count(same)} objects have the same caption in both` : "";
  setText("#rated", `${count(rated)} of ${count(shared - same)} pairs rated${alike}.`);
  fill($("#sides"), [pairs[at], given[0], given[1]], () =>
    pairs[at].captions.map((caption, side) => {
      const star = (n) => element("button", { does: String(n), value: side, ariaPressed: given[side] === n ? "true" : null }, n);
      const isNext = side === (given[0] ? 1 : 0) ? "true" : null;
      return element("div", { ariaCurrent: isNext }, element("p", { dir: "auto" }, caption), ...[1, 2, 3, 4, 5].map(star));
    }),
  );
}
