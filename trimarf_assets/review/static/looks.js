// An object's views and its point cloud, fetched ahead so that the next one shows at once.

import { $, element, get, spaced } from "./page.js";

const AHEAD = 4;
const KEPT = 40;
const SIZE = 440;
const fetched = new Map();

function fetchEvidence({ object_id, batch, content_hash }) {
  if (!fetched.has(object_id)) {
    const asked = get("evidence", { object_id, batch, content_hash });
    asked.catch(() => fetched.delete(object_id));
    fetched.set(object_id, asked);
    if (fetched.size > KEPT) fetched.delete(fetched.keys().next().value);
  }
  return fetched.get(object_id);
}

/** Of the row at `index`. Those after it follow one by one, so that they never hold it up. */
export async function evidenceOf(rows, index) {
  const own = await fetchEvidence(rows[index]);
  const ahead = rows.slice(index + 1, index + 1 + AHEAD);
  ahead.reduce((before, row) => before.then(() => fetchEvidence(row)), Promise.resolve()).catch(() => {});
  return own;
}

export const forgetEvidence = () => fetched.clear();

export function showLooks(place, { views, cloud, background }) {
  const tile = (content, title) => element("figure", {}, content, element("figcaption", {}, title));
  const tiles = views.map(({ view, image }) =>
    tile(element("img", { src: image, alt: `${spaced(view)} view`, onclick: zoom }), spaced(view)),
  );
  if (cloud) tiles.splice(1, 0, tile(turnable(cloud), "point cloud: drag to turn, scroll to zoom"));
  place.style.setProperty("--behind", `rgb(${background} ${background} ${background})`);
  place.replaceChildren(...tiles);
}

function zoom({ target }) {
  $("#zoom img").src = target.src;
  $("#zoom").onclick = () => $("#zoom").close();
  $("#zoom").showModal();
}

/** Drawn into a plain canvas: ten thousand points take a few milliseconds, and need no WebGL. */
function turnable(cloud) {
  const bytes = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const xyz = new Float32Array(bytes(cloud.xyz).buffer);
  const rgb = bytes(cloud.rgb);
  const canvas = element("canvas", { width: SIZE, height: SIZE, role: "img", ariaLabel: "Point cloud" });
  const camera = { yaw: 0.7, pitch: 0.4, scale: 1 };
  const draw = () => canvas.getContext("2d").putImageData(splats(xyz, rgb, camera), 0, 0);
  canvas.onpointerdown = (event) => canvas.setPointerCapture(event.pointerId);
  canvas.onpointermove = (event) => {
    if (!event.buttons) return;
    camera.yaw += event.movementX / 100;
    camera.pitch = Math.max(-1.57, Math.min(1.57, camera.pitch + event.movementY / 100));
    draw();
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    camera.scale = Math.max(0.5, Math.min(4, camera.scale * (event.deltaY < 0 ? 1.15 : 1 / 1.15)));
    draw();
  };
  draw();
  return canvas;
}

function splats(xyz, rgb, { yaw, pitch, scale }) {
  const picture = new ImageData(SIZE, SIZE);
  const nearest = new Float32Array(SIZE * SIZE).fill(-Infinity);
  const [sinY, cosY, sinP, cosP] = [Math.sin(yaw), Math.cos(yaw), Math.sin(pitch), Math.cos(pitch)];
  const radius = SIZE * 0.48 * scale;
  const width = Math.max(2, Math.round((2 * radius) / Math.sqrt(xyz.length / 3)));
  for (let point = 0; point < xyz.length; point += 3) {
    const forward = xyz[point + 2] * cosY - xyz[point] * sinY;
    const depth = xyz[point + 1] * sinP + forward * cosP;
    const left = Math.round((SIZE - width) / 2 + radius * (xyz[point] * cosY + xyz[point + 2] * sinY));
    const top = Math.round((SIZE - width) / 2 - radius * (xyz[point + 1] * cosP - forward * sinP));
    const light = 0.8 + 0.25 * depth; // far points are darker, or one colour would show no shape
    for (let y = Math.max(top, 0); y < Math.min(top + width, SIZE); y++) {
      for (let x = Math.max(left, 0); x < Math.min(left + width, SIZE); x++) {
        const pixel = y * SIZE + x;
        if (depth <= nearest[pixel]) continue;
        nearest[pixel] = depth;
        for (let channel = 0; channel < 3; channel++) picture.data[4 * pixel + channel] = rgb[point + channel] * light;
        picture.data[4 * pixel + 3] = 255;
      }
    }
  }
  return picture;
}
