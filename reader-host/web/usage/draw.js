// The heat map, its key, and the paths.

/** @import {Painter} from "../map/painter.js" */
/** @import {Drawing} from "./usage.js" */
import { element } from "../dom.js";
import { pointOf } from "../geometry.js";
import { colourOf } from "../live/tags.js";

/** A parked tag heats its square a thousand times as much as a passing one, so the bands widen. */
const BANDS = [
  { from_s: 0, label: "under 5 s", colour: "#ffeda0" },
  { from_s: 5, label: "5 s", colour: "#fed976" },
  { from_s: 30, label: "30 s", colour: "#feb24c" },
  { from_s: 120, label: "2 min", colour: "#fd8d3c" },
  { from_s: 600, label: "10 min", colour: "#e31a1c" },
  { from_s: 3600, label: "1 h or more", colour: "#800026" },
];

/** @param {string} colour */
export function dot(colour) {
  const made = element("span", { class: "dot" });
  made.style.setProperty("--tone", colour);
  return made;
}

export const heatKey = () =>
  BANDS.map(({ label, colour }) => element("li", {}, dot(colour), label));

/** @type {(painter: Painter, drawing: Drawing, cell_m: number) => void} */
export function drawHeat({ context, view }, { heat }, cell_m) {
  context.globalAlpha = 0.75;
  for (const [x_m, y_m, time_s] of heat) {
    // On whole pixels, neighbours neither overlap nor leave a seam.
    const [left, right] = [x_m, x_m + cell_m].map((it) => Math.round(view.x(it)));
    const [top, bottom] = [y_m + cell_m, y_m].map((it) => Math.round(view.y(it)));
    context.fillStyle = (BANDS.findLast((band) => band.from_s <= time_s) ?? BANDS[0]).colour;
    context.fillRect(left, top, right - left, bottom - top);
  }
  context.globalAlpha = 1;
}

/** @type {(painter: Painter, drawing: Drawing) => void} */
export function drawPaths(painter, { paths }) {
  for (const { tag, corners } of paths)
    painter.line(corners.map(pointOf), {
      stroke: painter.series(colourOf(tag)),
      width: 1.5,
      alpha: 0.65,
    });
}
