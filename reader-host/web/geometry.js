// Places on the floor, in metres, with x to the right and y up.

/** @typedef {{x_m: number, y_m: number}} Point */
/** @typedef {[x_m: number, y_m: number]} Corner */
/** @typedef {{min: Point, max: Point}} Bounds */

/** @type {(corner: Corner) => Point} */
export const pointOf = ([x_m, y_m]) => ({ x_m, y_m });

/** @type {(point: Point) => Corner} */
export const cornerOf = ({ x_m, y_m }) => [x_m, y_m];

/** @type {(a: Point, b: Point) => number} */
export const distance = (a, b) => Math.hypot(a.x_m - b.x_m, a.y_m - b.y_m);

/** @type {(from: Point, to: Point, share: number) => Point} */
export const towards = (from, to, share) => ({
  x_m: from.x_m + (to.x_m - from.x_m) * share,
  y_m: from.y_m + (to.y_m - from.y_m) * share,
});

/** @type {(point: Point) => string} */
export const written = ({ x_m, y_m }) => `(${x_m.toFixed(1)}, ${y_m.toFixed(1)})`;

/** @type {(metres: number) => number} */
export const toMillimetre = (metres) => Math.round(metres * 1000) / 1000;

/** @type {(bounds: Bounds, point: Point) => boolean} */
export const holds = ({ min, max }, { x_m, y_m }) =>
  x_m >= min.x_m && x_m <= max.x_m && y_m >= min.y_m && y_m <= max.y_m;

/** @type {(bounds: Bounds) => Point[]} */
export const rectangle = ({ min, max }) => [
  min,
  { x_m: max.x_m, y_m: min.y_m },
  max,
  { x_m: min.x_m, y_m: max.y_m },
];

/**
 * @param {Point[]} points At least one.
 * @returns {Bounds}
 */
export function boundsOf(points) {
  /** @param {(a: number, b: number) => number} pick */
  const extreme = (pick) =>
    points.reduce((a, b) => ({ x_m: pick(a.x_m, b.x_m), y_m: pick(a.y_m, b.y_m) }));
  return { min: extreme(Math.min), max: extreme(Math.max) };
}

/** @param {Corner[]} corners */
export function areaOf(corners) {
  const doubled = corners.reduce((sum, [x, y], index) => {
    const [nextX, nextY] = corners[(index + 1) % corners.length];
    return sum + x * nextY - nextX * y;
  }, 0);
  return Math.abs(doubled) / 2;
}

/** @type {(corners: Corner[], point: Point) => boolean} */
export function encloses(corners, { x_m, y_m }) {
  const crossed = corners.filter(([x, y], index) => {
    const [nextX, nextY] = corners[(index + 1) % corners.length];
    return y > y_m !== nextY > y_m && x_m < x + ((nextX - x) * (y_m - y)) / (nextY - y);
  });
  return crossed.length % 2 === 1;
}

/**
 * The item nearest to `point`, if any is within reach.
 * @template T
 * @param {Iterable<T>} items
 * @param {(item: T) => Point | null | undefined} placeOf
 * @param {Point} point
 * @param {number} reach_m
 */
export function nearest(items, placeOf, point, reach_m) {
  let found;
  for (const item of items) {
    const place = placeOf(item);
    if (place && distance(place, point) <= reach_m)
      [found, reach_m] = [item, distance(place, point)];
  }
  return found;
}

/**
 * The least of 1, 2 or 5 times a power of ten that is at least `length`.
 * @param {number} length
 */
export function roundStep(length) {
  const decade = 10 ** Math.floor(Math.log10(length));
  return decade * ([1, 2, 5].find((factor) => factor * decade >= length) ?? 10);
}
