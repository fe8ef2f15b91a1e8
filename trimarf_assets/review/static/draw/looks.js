// An object's views and its point cloud.

import { element, isOutdated, spaced } from "./elements.js";

const SIZE = 440;
const QUARTER = Math.PI / 2;
/** Yaw and pitch. */
const SIDES = { front: [0, 0], back: [2 * QUARTER, 0], left: [-QUARTER, 0], right: [QUARTER, 0], top: [0, QUARTER], under: [0, -QUARTER] };

export function drawLooks(place, pictures) {
  if (!isOutdated(place, pictures)) return;
  const { views, cloud, background } = pictures;
  const tile = (title, ...content) => element("figure", {}, ...content, element("figcaption", {}, title));
  const tiles = views.map(({ view, image }) => tile(spaced(view), element("img", { src: image, alt: `${spaced(view)} view` })));
  if (cloud) tiles.splice(1, 0, tile("point cloud: drag to turn", ...turnable(cloud)));
  place.style.setProperty("--behind", `rgb(${background} ${background} ${background})`);
  place.replaceChildren(...tiles);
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
    camera.pitch = Math.max(-QUARTER, Math.min(QUARTER, camera.pitch + event.movementY / 100));
    draw();
  };
  canvas.onwheel = (event) => {
    event.preventDefault();
    camera.scale = Math.max(0.5, Math.min(4, camera.scale * (event.deltaY < 0 ? 1.15 : 1 / 1.15)));
    draw();
  };
  const buttons = Object.entries(SIDES).map(([side, [yaw, pitch]]) => {
    const onclick = () => {
      Object.assign(camera, { yaw, pitch });
      draw();
    };
    return element("button", { onclick }, side);
  });
  draw();
  return [canvas, element("div", { className: "sides" }, ...buttons)];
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
