// The whole lake as cards, more of which load as it scrolls.

import { $, complain, count, element, notice, post, show } from "./page.js";

let list, onOpen, scrolled;
const pictures = new Map();
const atTheBottom = new IntersectionObserver(
  ([end]) => end.isIntersecting && list?.more && extend(list).catch(complain),
  { root: $("main"), rootMargin: "600px" },
);

/** `opened` is called with the place of a card that was clicked. */
export async function open(rows, opened, whenEmpty) {
  [list, onOpen] = [rows, opened];
  pictures.clear();
  if (rows.filter.like) notice("Searching…", "The first search also loads the encoder.");
  await rows.extend();
  if (list !== rows) return;
  if (!rows.rows.length) return whenEmpty();
  $("#found").textContent = rows.filter.like ? "The nearest by meaning, best first" : "";
  scrolled = 0;
  redraw();
  await fetchPictures(rows.rows);
  const total = await rows.total();
  if (list === rows && total !== null) $("#found").textContent = `${count(total)} caption${total === 1 ? "" : "s"}`;
}

/** As it was left, with any decisions since. */
export function redraw() {
  $("#cards").replaceChildren(...list.rows.map(card));
  show("gallery");
  $("main").scrollTop = scrolled;
  watch();
}

export function close() {
  list = null;
  atTheBottom.disconnect();
}

function watch() {
  atTheBottom.disconnect(); // so that it reports again if the end is still in sight
  atTheBottom.observe($("#more"));
}

async function extend(rows) {
  const fresh = await rows.extend();
  if (list !== rows) return;
  $("#cards").append(...rows.rows.slice($("#cards").children.length).map(card));
  await fetchPictures(fresh);
  watch();
}

export async function fetchPictures(rows) {
  const lacking = rows.filter((row) => !pictures.has(row.object_id));
  while (lacking.length) {
    const some = lacking.splice(0, 20);
    const asked = { object_ids: some.map((row) => row.object_id), batches: some.map((row) => row.batch) };
    for (const [id, picture] of Object.entries(await post("thumbnails", asked))) {
      pictures.set(id, `url("${picture}")`);
      document.getElementById(`picture-${id}`)?.style.setProperty("background-image", pictures.get(id));
    }
  }
}

function card(row) {
  const picture = element("div", { className: "picture", id: `picture-${row.object_id}` });
  picture.style.backgroundImage = pictures.get(row.object_id) ?? "";
  const status = element("span", { className: `chip ${row.status}` }, row.status);
  const onclick = () => {
    scrolled = $("main").scrollTop;
    onOpen(list.rows.indexOf(row));
  };
  return element(
    "button",
    { onclick },
    picture,
    element("p", { className: "text", dir: "auto" }, row.caption),
    element("p", { className: "meta" }, status, element("bdi", {}, row.source_id)),
  );
}
