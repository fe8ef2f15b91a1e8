// The blind rating: two captions of one object, and a digit for each. It goes on only once the lake has both.

import { latest, offering, read, state, update, write, written } from "./store.js";
import { QUIET, appearing, evidenceOf } from "./walk.js";

export async function open() {
  if (!state.about.against) {
    const text = "To rate two lakes' captions blindly, start with `trimarf review --against LAKE`.\nA variant's name will do too.";
    return update({ notice: { title: "There is no other lake to compare", text } });
  }
  update({ notice: { title: "Pairing the captions…" }, comparison: null });
  await latest("move", written);
  update({ comparison: { ...(await read("move", "pairs")), undoable: [] } });
  await goTo(0);
}

export async function goTo(place, quiet = 0) {
  const { comparison } = state;
  const next = comparison.pairs.findIndex((pair, index) => index >= place && !pair.isRated);
  Object.assign(comparison, { at: next < 0 ? comparison.pairs.length : next, given: [] });
  update({ shown: null, zoom: null });
  if (next < 0) return showTally();
  const seen = await latest("move", () => evidenceOf(comparison.pairs, next));
  update({ shown: { seen, ...appearing(quiet) }, notice: null });
}

async function store(comparison, pair, ratings) {
  update({ said: "" });
  await write({ ids: [pair.object_id], holdsPage: true }, (send) => send("rate", { pair: pair.pair, ratings })).catch((error) => {
    comparison.given = [];
    throw offering(`Not ${ratings ? "saved" : "undone"}: ${error.message}`, "Deal the pairs again", open);
  });
  pair.isRated = Boolean(ratings);
  comparison.rated += ratings ? 1 : -1;
}

export async function rate(stars, side = state.comparison.given[0] ? 1 : 0) {
  const { comparison } = state;
  const { given, at, pairs } = comparison;
  given[side] = stars;
  if (!given[0] || !given[1]) return update();
  await store(comparison, pairs[at], given);
  comparison.undoable.push(at);
  update({ said: `Rated ${given[0]} and ${given[1]}.` });
  if (state.comparison === comparison) await goTo(at + 1, QUIET.afterDecision);
}

export async function undo() {
  const { comparison } = state;
  if (state.shown && comparison.given.length) return goTo(comparison.at);
  const last = comparison.undoable.at(-1);
  if (last === undefined) return update({ said: "There is nothing to undo." });
  await store(comparison, comparison.pairs[last], null);
  comparison.undoable.pop();
  update({ said: "Undone." });
  if (state.comparison === comparison) await goTo(last);
}

export function toggleTally() {
  const { at, pairs } = state.comparison;
  return state.shown ? showTally() : at < pairs.length ? goTo(at) : open();
}

async function showTally() {
  const { comparison } = state;
  const every = comparison.shared - comparison.same;
  if (!every) {
    const text = comparison.shared ? "The two lakes give every shared object the same caption." : "The two lakes share no captioned object.";
    return update({ notice: { title: "Nothing to compare", text } });
  }
  const { result, step } = await read("move", "tally");
  const onward = comparison.rated < every ? `The tally moves ${step} or more pairs at a time, so that it gives no pair's sides away.\nPress V to go on rating.` : "Every pair is rated.";
  if (!result) return update({ shown: null, notice: { title: "No tally yet", text: onward } });
  comparison.undoable = []; // rating a pair again would show in the next tally
  const margin = result.margin === null ? "" : ` ± ${result.margin.toFixed(2)} (95%)`;
  const title = `This lake ${result.mean_rating.toFixed(2)}, the other ${result.other_mean_rating.toFixed(2)}`;
  const text = `Over ${result.pairs} pairs that you rated, the difference is ${result.difference.toFixed(2)}${margin}.
    This lake won ${result.wins}, tied ${result.ties} and lost ${result.losses}. The other is ${result.other_lake}.\n\n${onward}`;
  update({ shown: null, notice: { title, text } });
}
