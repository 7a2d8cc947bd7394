// What a click on the map does during set-up.

/** @import {Point} from "../geometry.js" */
/** @import {Site} from "../site.js" */
/** @import {Draft} from "./draft.js" */
import { cornerOf, nearest, pointOf, toMillimetre } from "../geometry.js";

/**
 * @typedef {object} Tool
 * @property {(picked: Point[]) => string} hint
 * @property {boolean} [exact] It marks the image, so its places are not rounded.
 * @property {boolean} [closes] It draws a polygon, which ends where it began.
 * @property {(draft: Draft, picked: Point[]) => "again" | "done" | "more"} take
 *   Given the places so far; a tool that closes is given only the whole polygon.
 */

/** @param {Point[]} picked */
const polygonHint = (picked) =>
  picked.length < 3 ? "Pick each corner in turn" : "Pick the next corner, or the first to finish";

/**
 * @param {string} stem
 * @param {{name: string}[]} others
 */
function unusedName(stem, others) {
  const taken = new Set(others.map(({ name }) => name.toLowerCase()));
  let number = others.length + 1;
  while (taken.has(`${stem}${number}`.toLowerCase())) number += 1;
  return `${stem}${number}`;
}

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
      draft.edit(({ plan }) => {
        if (!plan) return;
        const [x_m, y_m] = plan.lower_left;
        plan.lower_left = [toMillimetre(x_m - origin.x_m), toMillimetre(y_m - origin.y_m)];
      });
      return "done";
    },
  },
  outline: {
    closes: true,
    hint: polygonHint,
    take(draft, picked) {
      draft.edit((site) => (site.outline = picked.map(cornerOf)));
      return "done";
    },
  },
  anchors: {
    hint: () => "Pick each anchor's place",
    take(draft, [at]) {
      draft.edit(({ anchors }) => {
        anchors.push({
          name: unusedName("A", anchors),
          ...at,
          z_m: null,
          node_id: null,
          saved_as: null,
        });
      });
      return "again";
    },
  },
  zone: {
    closes: true,
    hint: polygonHint,
    take(draft, picked) {
      draft.edit(({ zones }) => {
        zones.push({
          name: unusedName("Zone ", zones),
          corners: picked.map(cornerOf),
          saved_as: null,
        });
      });
      return "done";
    },
  },
};

/**
 * Grows the image about the origin. Whatever was placed in metres stays.
 * @type {(site: Site, factor: number) => void}
 */
export function scalePlan({ plan }, factor) {
  if (!plan) return;
  const [x_m, y_m] = plan.lower_left;
  plan.lower_left = [toMillimetre(x_m * factor), toMillimetre(y_m * factor)];
  plan.width_m = toMillimetre(plan.width_m * factor);
}

/**
 * Everything that can be dragged. Anchors come last, so that they win over a corner beneath.
 * @param {Site} site
 * @returns {{at: Point, moveTo: (to: Point) => void}[]}
 */
export function handles(site) {
  const corners = [...(site.outline ?? []), ...site.zones.flatMap((zone) => zone.corners)];
  return [
    ...corners.map((corner) => ({
      at: pointOf(corner),
      moveTo: (/** @type {Point} */ to) => Object.assign(corner, cornerOf(to)),
    })),
    ...site.anchors.map((anchor) => ({
      at: anchor,
      moveTo: (/** @type {Point} */ to) => Object.assign(anchor, to),
    })),
  ];
}

/**
 * Starts dragging whatever is at `at`, as one step of the draft.
 * @param {Draft} draft
 * @param {Point} at
 * @param {number} reach_m
 */
export function grab(draft, at, reach_m) {
  const held = nearest(handles(draft.site).entries(), ([, handle]) => handle.at, at, reach_m);
  if (!held) return undefined;
  let begun = false;
  return (/** @type {Point} */ to) => {
    draft[begun ? "amend" : "edit"]((site) => handles(site)[held[0]].moveTo(to));
    begun = true;
  };
}
