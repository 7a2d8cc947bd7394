// What every view shows: the plan, the outline, zones, anchors and the axes.

/** @import {Bounds} from "../geometry.js" */
/** @import {Floor} from "../floors.js" */
/** @import {Spot} from "./labels.js" */
/** @import {Painter} from "./painter.js" */
import {
  boundsOf,
  distance,
  holds,
  pointOf,
  roundStep,
  toMillimetre,
  towards,
} from "../geometry.js";
import { RANKS, around } from "./labels.js";
import { RULER_PX } from "./viewport.js";

/** @typedef {"good" | "warn" | "bad" | "wall"} Tone */

const TICK_PX = 48;
/** With more anchors than this in view, they are drawn small and without their names. */
const MOST_NAMED = 50;
/** @type {Spot[]} A zone's name goes inside its top left corner, or a line or two lower. */
const ZONE_SPOTS = [8, 24, 40].map((dy) => [12, dy, 1, 1]);
const LEAST_SURVEYED_M = 6;
/** What an empty site shows. */
const BLANK = { min: { x_m: 0, y_m: 0 }, max: { x_m: 10, y_m: 7 } };

/**
 * Where the plan image lies. Its top row is its greatest y.
 * @param {Floor} floor
 * @returns {Bounds | null}
 */
export function imageBounds({ plan, image }) {
  if (!plan || !image) return null;
  const min = pointOf(plan.lower_left);
  const height_m = (plan.width_m * image.naturalHeight) / image.naturalWidth;
  return { min, max: { x_m: min.x_m + plan.width_m, y_m: min.y_m + height_m } };
}

/**
 * All that tells where a floor lies.
 * @param {Floor} floor
 */
export function landmarks(floor) {
  const { outline, anchors, zones, surveyed } = floor;
  const corners = [...(outline ?? []), ...zones.flatMap((zone) => zone.corners)];
  const image = Object.values(imageBounds(floor) ?? {});
  return [...corners.map(pointOf), ...anchors, ...image, ...surveyed];
}

/** @param {Floor} floor */
export function floorBounds(floor) {
  const points = landmarks(floor);
  const { min, max } = points.length > 1 ? boundsOf(points) : BLANK;
  // The first point of a survey must not leave the map with nothing but that point.
  const isTiny = floor.surveyed.length > 0 && distance(min, max) < LEAST_SURVEYED_M;
  if (!isTiny) return { min, max };
  const by_m = LEAST_SURVEYED_M / 2;
  return {
    min: { x_m: min.x_m - by_m, y_m: min.y_m - by_m },
    max: { x_m: max.x_m + by_m, y_m: max.y_m + by_m },
  };
}

/** @type {(painter: Painter, floor: Floor) => void} */
export function drawFloor(painter, floor) {
  const { context, view, palette } = painter;
  context.fillStyle = palette.ground;
  context.fillRect(0, 0, view.width, view.height);
  const outline = floor.outline?.map(pointOf) ?? [];
  painter.polygon(outline, { fill: palette.floor });

  const bounds = imageBounds(floor);
  if (bounds && floor.image) {
    const [left, top] = [view.x(bounds.min.x_m), view.y(bounds.max.y_m)];
    context.save();
    context.globalAlpha = 0.7;
    if (matchMedia("(prefers-color-scheme: dark)").matches) {
      context.filter = "invert(1) hue-rotate(180deg)";
      context.globalCompositeOperation = "screen";
    }
    context.drawImage(
      floor.image,
      left,
      top,
      view.x(bounds.max.x_m) - left,
      view.y(bounds.min.y_m) - top,
    );
    context.restore();
  }

  const { xs, ys } = ticks(painter);
  context.fillStyle = palette.grid;
  for (const x_m of xs) context.fillRect(Math.round(view.x(x_m)), 0, 1, view.height);
  for (const y_m of ys) context.fillRect(0, Math.round(view.y(y_m)), view.width, 1);

  const radius = Math.min(Math.max(view.pixelsPerM, 3), 12);
  for (const place of floor.surveyed)
    painter.disc(place, radius, { fill: palette.muted, alpha: 0.18 });

  floor.zones.forEach((zone, index) => {
    const [corners, colour] = [zone.corners.map(pointOf), painter.series(index)];
    painter.polygon(corners, { fill: colour, alpha: 0.07 });
    painter.polygon(corners, { stroke: colour, alpha: 0.5, dash: [5, 5] });
    const { min, max } = boundsOf(corners);
    const room = (max.x_m - min.x_m) * view.pixelsPerM - 24;
    if (room < 30) return;
    const topLeft = corners.reduce((a, b) => (b.y_m - b.x_m > a.y_m - a.x_m ? b : a));
    painter.label(zone.name, topLeft, { spots: ZONE_SPOTS, rank: RANKS.zone, fill: colour, room });
  });
  painter.polygon(outline, { stroke: palette.wall, width: 2 });
}

/** @type {Partial<Record<Tone, string>>} */
const TROUBLES = { bad: "silent", warn: "suspect" };

/** @type {(painter: Painter, floor: Floor, toneOf: (anchor: string) => Tone) => void} */
export function drawAnchors(painter, floor, toneOf) {
  const { palette } = painter;
  const visible = painter.view.visible();
  const anchors = floor.anchors.filter((anchor) => holds(visible, anchor));
  const { min, max } = floorBounds(floor);
  const middle = towards(min, max, 0.5);
  const few = anchors.length <= MOST_NAMED;
  for (const anchor of anchors) {
    const tone = toneOf(anchor.name);
    const trouble = TROUBLES[tone];
    const large = few || trouble !== undefined;
    painter.diamond(anchor, large ? 8 : 4, {
      fill: palette[tone],
      stroke: palette.floor,
      width: large ? 2 : 1,
      alpha: large ? 1 : 0.5,
    });
    // Colour alone would not tell everyone.
    const text = trouble ? `${anchor.name} ${trouble}` : anchor.name;
    if (!large) continue;
    // Set off diagonally, since most anchors stand on a wall.
    const [right, up] = [anchor.x_m > middle.x_m, anchor.y_m > middle.y_m];
    painter.label(text, anchor, {
      spots: around(9, [right ? -1 : 1, up ? -1 : 1]),
      rank: trouble ? RANKS.trouble : RANKS.anchor,
      size: 11,
      fill: trouble ? palette[tone] : palette.muted,
    });
  }
}

/** @param {Painter} painter */
export function drawAxes(painter) {
  const { context, view, palette } = painter;
  const bottom = view.height - RULER_PX.bottom;
  context.fillStyle = palette.paper;
  context.fillRect(0, 0, RULER_PX.left, view.height);
  context.fillRect(0, bottom, view.width, RULER_PX.bottom);
  context.fillStyle = palette.line;
  context.fillRect(RULER_PX.left, 0, 1, bottom);
  context.fillRect(RULER_PX.left, bottom, view.width, 1);

  const { xs, ys, step_m } = ticks(painter);
  context.font = `11px ${palette.font}`;
  context.textAlign = "center";
  context.textBaseline = "middle";
  context.fillStyle = palette.muted;
  const [across, down] = [RULER_PX.left / 2, bottom + RULER_PX.bottom / 2 + 1];
  for (const x_m of xs) {
    const x = view.x(x_m);
    if (x > RULER_PX.left && x < view.width - 56) context.fillText(String(x_m), x, down);
  }
  for (const y_m of ys) {
    const y = view.y(y_m);
    if (y > 30 && y < bottom) context.fillText(String(y_m), across, y, RULER_PX.left - 4);
  }
  context.fillStyle = palette.ink;
  context.fillText("x (m)", view.width - 22, down);
  context.fillText("y (m)", across, 12);

  const start = view.pointAt(RULER_PX.left + 12, bottom - 11);
  const end = { x_m: start.x_m + step_m, y_m: start.y_m };
  painter.line([start, end], { stroke: palette.muted, width: 2 });
  Object.assign(context, { textAlign: "left", fillStyle: palette.muted });
  context.fillText(`${step_m} m`, view.x(end.x_m) + 6, view.y(end.y_m));
}

/** @param {Painter} painter */
function ticks({ view }) {
  const step_m = toMillimetre(roundStep(TICK_PX / view.pixelsPerM));
  /** @type {(low: number, high: number) => number[]} */
  const between = (low, high) => {
    const first = Math.ceil(low / step_m);
    const length = Math.floor(high / step_m) - first + 1;
    return Array.from({ length }, (_, index) => toMillimetre((first + index) * step_m));
  };
  const { min, max } = view.visible();
  return { xs: between(min.x_m, max.x_m), ys: between(min.y_m, max.y_m), step_m };
}
