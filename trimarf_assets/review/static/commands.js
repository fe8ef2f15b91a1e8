// What each key and button means in the present state. One that is not listed does nothing, and is greyed.

import * as compare from "./compare.js";
import { cancelDraft, decide, decideSelected, saveDraft, startDraft, takeBack, undoLast } from "./decide.js";
import { isHeldUp, openDraft, openRow, state, update } from "./store.js";
import { goTo, isSeen, leaveCard, openCard, toggleSides } from "./walk.js";

export const MOST_SELECTED = 500;

/** By name, functions of {isClick, shiftKey, value}. A key's name is the key. */
export function commands() {
  if (isHeldUp()) return {};
  if (state.comparison) return comparing();
  if (!state.list) return {};
  if (openDraft()) return { save: ifSeen(saveDraft), escape: cancelDraft, sides: toggleSides };
  return state.list.at === null ? onCards() : onObject();
}

/** For what decides about the object on the screen. */
const ifSeen = (action) => (given) => isSeen(given.isClick) && action(given);

export function rivalsOf(row, seen) {
  return [seen.ours, ...seen.rivals].filter((rival) => rival && rival.caption !== row.caption).slice(0, 9);
}

function onObject() {
  const { list, shown } = state;
  const row = openRow();
  const anywhere = {
    u: undoLast,
    arrowleft: () => goTo(list.at - 1),
    arrowright: () => goTo(list.at + 1),
    ...(!list.isQueue && { escape: leaveCard }),
  };
  if (!row) return anywhere;
  const picks = rivalsOf(row, shown.seen).map((rival, place) => [
    place + 1,
    ifSeen(() => decide(rival === shown.seen.ours ? "accept" : "pick", rival)),
  ]);
  return {
    ...anywhere,
    ...Object.fromEntries(picks),
    a: ifSeen(() => decide("accept")),
    r: ifSeen(() => decide("reject")),
    e: () => startDraft("caption"),
    t: () => startDraft("details"),
    q: () => document.querySelector("#ask input").focus(),
    s: () => (location.hash = `#gallery?like=${row.object_id}`),
    v: toggleSides,
    sides: toggleSides,
    ...(row.decision && { back: ifSeen(takeBack) }),
  };
}

function onCards() {
  const { list } = state;
  const select = (rows, isWanted) => {
    for (const { object_id } of rows) {
      if (!isWanted) list.selected.delete(object_id);
      else if (list.selected.size < MOST_SELECTED) list.selected.add(object_id);
    }
    update(list.selected.size < MOST_SELECTED ? {} : { said: `At most ${MOST_SELECTED} can be selected at once.` });
  };
  const tick = ({ value, shiftKey }) => {
    const [from, to] = [shiftKey ? (list.ticked ?? value) : value, value].sort((a, b) => a - b);
    list.ticked = value;
    select(list.rows.slice(from, to + 1), !list.selected.has(list.rows[value].object_id));
  };
  return {
    u: undoLast,
    tick,
    card: (given) => (given.shiftKey ? tick(given) : openCard(given.value)),
    all: () => select(list.rows.filter((row) => list.pictures.has(row.object_id)), true),
    ...(list.selected.size && {
      a: () => decideSelected("accept"),
      r: () => decideSelected("reject"),
      escape: () => select(list.rows, false),
    }),
  };
}

function comparing() {
  const digits = [1, 2, 3, 4, 5].map((stars) => [stars, ifSeen(({ value }) => compare.rate(stars, value))]);
  return {
    u: compare.undo,
    v: compare.toggleTally,
    arrowright: () => compare.goTo(state.comparison.at + 1),
    ...(state.shown && Object.fromEntries(digits)),
  };
}
