// What a click on the map does during set-up.

/** @import {Floor} from "../floors.js" */
/** @import {Corner, Point} from "../geometry.js" */
/** @import {Site} from "../site.js" */
/** @import {Draft} from "./draft.js" */
/** @import {Drawing, Path} from "./paths.js" */
import { select } from "../dom.js";
import { cornerOf, encloses, nearest, pointOf, rectangle, toMillimetre } from "../geometry.js";
import { cornersOf, newKey, valueAt } from "./paths.js";

/**
 * @typedef {object} Tool
 * @property {(picked: Point[]) => string} hint
 * @property {boolean} [exact] It marks the image, so its places are not rounded.
 * @property {string} [polygon] What it draws, if that is a polygon, which ends where it began.
 * @property {(draft: Draft, picked: Point[]) => "again" | "done" | "more"} take
 *   Given the places so far; a tool that draws a polygon is given only the whole.
 */

/** @param {Point[]} picked */
const polygonHint = (picked) =>
  picked.length < 3 ? "Pick each corner in turn" : "Pick the next corner, or the first to finish";

/**
 * @param {string} stem
 * @param {{name: string}[]} others
 */
export function unusedName(stem, others) {
  const taken = new Set(others.map(({ name }) => name.toLowerCase()));
  let number = others.length + 1;
  while (taken.has(`${stem}${number}`.toLowerCase())) number += 1;
  return `${stem}${number}`;
}

/** @type {(name: string) => Drawing["anchors"][number]} */
export const newAnchor = (name) => ({
  key: newKey(),
  name,
  x_m: null,
  y_m: null,
  z_m: null,
  floor: null,
  node_id: null,
  saved_as: null,
});

/** @satisfies {Record<string, Tool>} */
export const TOOLS = {
  scale: {
    exact: true,
    hint: (picked) =>
      picked.length < 2 ? "Pick two points whose distance you know" : "Enter their true distance",
    take: () => "more",
  },
  origin: {
    exact: true,
    hint: () => "Pick the point of the image that is (0, 0)",
    take(draft, [origin]) {
      draft.edit((site) => {
        const { plan } = draft.storeyIn(site);
        if (!plan) return;
        const [x_m, y_m] = plan.lower_left;
        plan.lower_left = [toMillimetre(x_m - origin.x_m), toMillimetre(y_m - origin.y_m)];
      });
      return "done";
    },
  },
  outline: {
    polygon: "outline",
    hint: polygonHint,
    take(draft, picked) {
      draft.edit((site) => (draft.storeyIn(site).outline = picked.map(cornerOf)));
      return "done";
    },
  },
  anchors: {
    hint: () => "Pick each anchor's place",
    take(draft, [at]) {
      draft.edit(({ anchors }) => {
        anchors.push({ ...newAnchor(unusedName("A", anchors)), ...at, floor: draft.floor.name });
      });
      return "again";
    },
  },
  place: {
    hint: () => `Pick the place of ${select("unplaced-anchor").selectedOptions[0]?.text}`,
    take(draft, [at]) {
      const path = `anchors/${select("unplaced-anchor").value}`;
      draft.edit((site) =>
        Object.assign(valueAt(site, path) ?? {}, at, { floor: draft.floor.name }),
      );
      return "done";
    },
  },
  zone: {
    polygon: "zone",
    hint: polygonHint,
    take(draft, picked) {
      draft.edit(({ zones }) => {
        zones.push({
          key: newKey(),
          name: unusedName("Zone ", zones),
          corners: picked.map(cornerOf),
          floor: draft.floor.name,
          saved_as: null,
        });
      });
      return "done";
    },
  },
};

/**
 * Grows the image about the origin. Whatever was placed in metres stays.
 * @type {(storey: Pick<Site, "plan">, factor: number) => void}
 */
export function scalePlan({ plan }, factor) {
  if (!plan) return;
  const [x_m, y_m] = plan.lower_left;
  plan.lower_left = [toMillimetre(x_m * factor), toMillimetre(y_m * factor)];
  plan.width_m = toMillimetre(plan.width_m * factor);
}

/**
 * Stretches the outline from its lower left, and keeps its shape. Without one, it starts a square.
 * @type {(storey: Pick<Site, "outline">, axis: number, size_m: number) => void}
 */
export function stretchOutline(storey, axis, size_m) {
  storey.outline ??= rectangle({ min: { x_m: 0, y_m: 0 }, max: { x_m: size_m, y_m: size_m } }).map(
    cornerOf,
  );
  const values_m = storey.outline.map((corner) => corner[axis]);
  const [low_m, high_m] = [Math.min(...values_m), Math.max(...values_m)];
  const factor = high_m > low_m ? size_m / (high_m - low_m) : 1;
  for (const corner of storey.outline)
    corner[axis] = toMillimetre(low_m + (corner[axis] - low_m) * factor);
}

/**
 * Everything that can be dragged. The chosen polygon's corners and then the anchors come last, so
 * that they win over a corner beneath.
 * @param {Floor} floor
 * @param {Corner[]} chosen
 * @returns {{at: Point, moveTo: (to: Point) => void}[]}
 */
function handles(floor, chosen) {
  return [
    ...[...allCorners(floor), ...chosen].map((corner) => ({
      at: pointOf(corner),
      moveTo: (/** @type {Point} */ to) => Object.assign(corner, cornerOf(to)),
    })),
    ...floor.anchors.map((anchor) => ({
      at: anchor,
      moveTo: (/** @type {Point} */ to) => Object.assign(anchor, to),
    })),
  ];
}

/** @param {Floor} floor */
export const allCorners = (floor) => [
  ...(floor.outline ?? []),
  ...floor.zones.flatMap((zone) => zone.corners),
];

/**
 * Starts dragging whatever is at `at`, as one step of the draft. The chosen zone moves whole.
 * @param {Draft} draft
 * @param {Path | undefined} chosen
 * @param {Point} at
 * @param {number} reach_m
 * @returns {((to: Point) => void) | undefined}
 */
export function grab(draft, chosen, at, reach_m) {
  const polygon = cornersOf(chosen);
  /** @type {(site: Drawing) => Corner[]} */
  const chosenIn = (site) => (polygon && valueAt(site, polygon)) ?? [];
  const held = nearest(
    handles(draft.floor, chosenIn(draft.site)).entries(),
    ([, it]) => it.at,
    at,
    reach_m,
  );
  const start = structuredClone(chosenIn(draft.site));
  if (!held && (chosen?.endsWith("outline") || !encloses(start, at))) return undefined;
  /** @type {Point | undefined} */
  let from;
  let version = draft.version;
  return (to) => {
    // Someone else's change has been merged in, so what was held may be something else now.
    if (from && version !== draft.version) return;
    const [isFirst, origin] = [!from, (from ??= to)];
    draft[isFirst ? "edit" : "amend"]((site) => {
      if (held) return handles(draft.floor, chosenIn(site))[held[0]]?.moveTo(to);
      const shift = [to.x_m - origin.x_m, to.y_m - origin.y_m];
      chosenIn(site).forEach((corner, index) => {
        Object.assign(
          corner,
          shift.map((by_m, axis) => toMillimetre(start[index][axis] + by_m)),
        );
      });
    });
    version = draft.version;
  };
}
