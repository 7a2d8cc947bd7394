// Text on the map. Each label takes the first of its spots that is free, or is left out.

/** @import {Point} from "../geometry.js" */
/** @import {Painter} from "./painter.js" */
import { BUTTONS_PX, RULER_PX } from "./viewport.js";

/**
 * Where a label may go. The first pair is an offset in pixels. The second is the side of that
 * point on which the text lies, from −1 (left or above) to 1.
 * @typedef {[dx: number, dy: number, across: number, down: number]} Spot
 */
/**
 * @typedef {object} LabelStyle
 * @property {Spot[]} spots
 * @property {number} rank One of `RANKS`.
 * @property {string} [fill]
 * @property {number} [size]
 * @property {number} [room] Wider text is cut short, unless it is of what the user has chosen.
 */
/** @typedef {LabelStyle & {text: string, at: Point}} Label */
/** @typedef {{left: number, top: number, right: number, bottom: number}} Box */

/** Lower ranks choose their spots first. */
export const RANKS = { chosen: 0, corner: 1, trouble: 2, tag: 3, zone: 4, anchor: 5 };
const USUAL_ROOM_PX = 180;
/** The heights of the zoom buttons and the scale bar, and the width of the latter. */
const FURNITURE_PX = { buttons: 135, bar: 22, barWidth: 175 };

/** @type {[number, number][]} */
const SIDES = [[0, -1], [0, 1], [1, 0], [-1, 0], [1, -1], [-1, -1], [1, 1], [-1, 1]]; // prettier-ignore

/**
 * Spots on all sides of a mark, starting above it or on the side `first`.
 * @param {number} gap_px
 * @param {[number, number]} [first]
 * @returns {Spot[]}
 */
export const around = (gap_px, first) =>
  (first ? [first, ...SIDES] : SIDES).map(([x, y]) => {
    const step = gap_px / Math.hypot(x, y);
    return [x * step, y * step, x, y];
  });

/** @type {(a: Box, b: Box) => boolean} */
const overlap = (a, b) =>
  a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

/** @type {(context: CanvasRenderingContext2D, text: string, room: number) => [string, number]} */
function fitted(context, text, room) {
  const { width } = context.measureText(text);
  if (width <= room) return [text, width];
  const letters = [...text];
  const cut = `${letters.slice(0, Math.max((room / width) * letters.length - 2, 1)).join("")}…`;
  return [cut, context.measureText(cut).width];
}

/**
 * Draws each with a halo, so that it can be read over anything.
 * @type {(painter: Painter, labels: Label[]) => void}
 */
export function drawLabels({ context, view, palette }, labels) {
  const [least, right, bottom] = [RULER_PX.left + 2, view.width - 2, view.height - RULER_PX.bottom];
  /** @type {Box[]} */
  const taken = [
    { left: right - BUTTONS_PX - 12, top: 0, right, bottom: FURNITURE_PX.buttons },
    { left: 0, top: bottom - FURNITURE_PX.bar, right: FURNITURE_PX.barWidth, bottom },
  ];
  /** @param {Box} box */
  const isFree = (box) =>
    box.top >= 0 && box.bottom <= bottom && !taken.some((it) => overlap(box, it));
  /** @type {Map<Point, string>} What is chosen or in trouble may have its usual label too. */
  const named = new Map();
  Object.assign(context, { textAlign: "left", textBaseline: "middle", lineWidth: 3 });
  context.strokeStyle = palette.floor;
  for (const label of labels.toSorted((a, b) => a.rank - b.rank)) {
    const { at, spots, rank, size = 12, fill = palette.ink, room = USUAL_ROOM_PX } = label;
    const [x, y, height] = [view.x(at.x_m), view.y(at.y_m), size + 3];
    if (x < least - 12 || x > view.width || named.get(at)?.startsWith(label.text)) continue;
    named.set(at, label.text);
    context.font = `600 ${size}px ${palette.font}`;
    const [text, width] = fitted(context, label.text, rank === RANKS.chosen ? right - least : room);
    const boxes = spots.map(([dx, dy, across, down]) => {
      const left = Math.max(least, Math.min(x + dx + ((across - 1) * width) / 2, right - width));
      const top = y + dy + ((down - 1) * height) / 2;
      return { left: left - 2, top, right: left + width + 2, bottom: top + height };
    });
    const box = boxes.find(isFree);
    if (!box) continue;
    taken.push(box);
    context.fillStyle = fill;
    context.strokeText(text, box.left + 2, box.top + height / 2);
    context.fillText(text, box.left + 2, box.top + height / 2);
  }
}
