// Naming one value of a site, such as an anchor's x, in a way that outlasts other edits.

/** @import {Anchor, Site, Storey, Zone} from "../site.js" */

/**
 * In a draft, each floor, anchor and zone has a key that stays while its name and its place in the
 * list change.
 * @typedef {Omit<Site, List> & {floors: (Storey & Keyed)[], anchors: (Anchor & Keyed)[], zones: (Zone & Keyed)[]}} Drawing
 * @typedef {{key: string}} Keyed
 */
/** @typedef {string} Path As in `name`, `outline/2/0`, `floors/KEY/outline`, `anchors/KEY` or `zones/KEY/corners`. */

export const LISTS = /** @type {const} */ (["floors", "anchors", "zones"]);
/** @typedef {typeof LISTS[number]} List */

export const newKey = () => `k${Math.random().toString(36).slice(2)}`;

/** The path of the corners of what `chosen` names, if that is an outline or a zone. */
export const cornersOf = (/** @type {Path | undefined} */ chosen) =>
  chosen?.startsWith("zones/")
    ? `${chosen}/corners`
    : chosen?.endsWith("outline")
      ? chosen
      : undefined;

/** Whether two plain values are the same, whatever the order of their keys. */
/** @type {(a: any, b: any) => boolean} */
export function same(a, b) {
  if (typeof a !== "object" || typeof b !== "object" || !a || !b)
    return (a ?? null) === (b ?? null);
  return Object.keys({ ...a, ...b }).every((key) => same(a[key], b[key]));
}

/** @type {(parent: any, step: string) => any} */
const child = (parent, step) =>
  Array.isArray(parent) && step.startsWith("k")
    ? parent.find((it) => it.key === step)
    : parent?.[step];

/** @type {(site: Drawing, path: Path) => any} Undefined if there is no such thing. */
export const valueAt = (site, path) => path.split("/").reduce(child, site);

/**
 * A whole floor, anchor or zone is added by setting it, and removed by setting null.
 * @type {(site: Drawing, path: Path, value: unknown) => void}
 */
export function setAt(site, path, value) {
  const steps = path.split("/");
  const [last, parent] = [steps.pop() ?? "", steps.reduce(child, site)];
  if (!Array.isArray(parent) || !last.startsWith("k"))
    return void (parent && (parent[last] = value));
  const index = parent.findIndex((it) => it.key === last);
  parent.splice(index < 0 ? parent.length : index, 1, ...(value ? [value] : []));
}

/**
 * The site as the reader takes it.
 * @param {Drawing} drawing
 * @returns {Site}
 */
export function withoutKeys({ floors, anchors, zones, ...rest }) {
  const plain = /** @type {<T extends Keyed>(item: T) => T} */ (
    (item) => ({ ...item, key: undefined })
  );
  return {
    ...rest,
    floors: floors.map(plain),
    anchors: anchors.map(plain),
    zones: zones.map(plain),
  };
}
