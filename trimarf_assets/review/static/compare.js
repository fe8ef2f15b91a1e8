// The blind A/B rating: two captions of one object, and a digit for each.

import { evidenceOf, showLooks } from "./looks.js";
import { $, complain, count, element, get, notice, post, save, saved, say, show } from "./page.js";

let dealt = null;
let index, given;
let isShown = false;
let turn = 0;

export async function open() {
  const own = ++turn;
  notice("Pairing the captions…");
  await saved();
  const fresh = await post("pairs");
  if (own !== turn) return;
  dealt = fresh;
  await goTo(0);
}

export function close() {
  dealt = null;
  turn++;
}

async function goTo(place) {
  const own = ++turn;
  [index, given, isShown] = [Math.min(place, dealt.pairs.length), [], false];
  if (index === dealt.pairs.length) return showResults();
  const seen = await evidenceOf(dealt.pairs, index);
  if (own !== turn) return;
  showLooks($("#compare .looks"), seen);
  const alike = dealt.same ? `. Another ${count(dealt.same)} objects have the same caption in both` : "";
  $("#rated").textContent = `${count(rated())} of ${count(dealt.shared - dealt.same)} pairs rated${alike}.`;
  drawSides();
  show("compare");
  isShown = true;
}

const rated = () => dealt.rated + dealt.pairs.filter((pair) => pair.isRated).length;

function drawSides() {
  const sides = dealt.pairs[index].captions.map((caption, side) => {
    const stars = [1, 2, 3, 4, 5].map((n) =>
      element("button", { onclick: () => rate(side, n), ariaPressed: given[side] === n ? "true" : null }, n),
    );
    const isNext = side === nextSide() ? "true" : null;
    return element("div", { ariaCurrent: isNext }, element("p", { dir: "auto" }, caption), ...stars);
  });
  $("#sides").replaceChildren(...sides);
}

const nextSide = () => (given[0] ? 1 : 0);

function store(pair, ratings) {
  pair.isRated = Boolean(ratings);
  save(() => post("rate", { pair: pair.pair, ratings })).catch((error) => {
    pair.isRated = !ratings;
    complain(new Error(`Not saved: ${error.message}`));
  });
}

async function rate(side, stars) {
  if (!isShown) return;
  given[side] = stars;
  if (!given[0] || !given[1]) return drawSides();
  store(dealt.pairs[index], given);
  say(`Rated ${given[0]} and ${given[1]}.`);
  await goTo(index + 1);
}

async function undo() {
  const last = given.length ? index : dealt.pairs.findLastIndex((pair) => pair.isRated);
  if (last < 0) return say("There is nothing to undo.");
  if (dealt.pairs[last].isRated) store(dealt.pairs[last], null);
  say("Undone.");
  await goTo(last);
}

/** Only on request or at the end: a tally after each pair would give its sides away. */
async function showResults() {
  const own = ++turn;
  isShown = false;
  if (dealt.shared === dealt.same) {
    const why = dealt.shared ? "The two lakes give every shared object the same caption." : "The two lakes share no captioned object.";
    return notice("Nothing to compare", why);
  }
  await saved();
  const [result] = await get("results");
  if (own !== turn) return;
  const onward = rated() < dealt.shared - dealt.same ? "\n\nPress V to go on rating." : "\n\nEvery pair is rated.";
  if (!result) return notice("No ratings yet", onward.trim());
  const margin = result.margin === null ? "" : ` ± ${result.margin.toFixed(2)} (95%)`;
  notice(
    `This lake ${result.mean_rating.toFixed(2)}, the other ${result.other_mean_rating.toFixed(2)}`,
    `Over ${count(result.pairs)} rated pairs, the difference is ${result.difference.toFixed(2)}${margin}.
     This lake won ${result.wins}, tied ${result.ties} and lost ${result.losses}. The other is ${result.other_lake}.${onward}`,
  );
}

export function press(key) {
  const onward = () => (index < dealt.pairs.length ? goTo(index) : open());
  const actions = {
    u: undo,
    v: () => (isShown ? showResults() : onward()),
    arrowright: () => goTo(index + 1),
    ...Object.fromEntries([1, 2, 3, 4, 5].map((stars) => [stars, () => rate(nextSide(), stars)])),
  };
  const action = dealt && actions[key];
  if (action) action().catch(complain);
  return Boolean(action);
}
