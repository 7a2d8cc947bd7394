// Carrying a draft over to a site that someone else has changed meanwhile.

/** @import {Anchor, Site, Storey, Zone} from "../site.js" */
/** @import {Drawing, Keyed, List, Path} from "./paths.js" */
import { LISTS, newKey, same, valueAt } from "./paths.js";

/** @typedef {{path: Path, theirs: any}} Conflict Both changed it, and the draft has this user's. */
/** @typedef {Partial<Anchor & Storey & Zone> & {name: string}} Item */

const FIELDS = /** @type {const} */ ({
  site: ["name", "device", "outline", "plan"],
  floors: ["name", "outline", "plan", "elevation_m"],
  anchors: ["name", "x_m", "y_m", "z_m", "floor", "node_id"],
  zones: ["name", "corners", "floor"],
});

/** @type {((item: Item) => string | number | null | undefined)[]} What tells that two items are one, best first. */
const IDENTITIES = [
  (item) => item.name,
  ({ corners, outline, x_m, y_m, floor }) =>
    x_m === null ? null : JSON.stringify([corners ?? outline ?? [x_m, y_m], floor]),
  (item) => item.node_id,
];

/**
 * Gives the floors, anchors and zones of `site` the keys that they had in `before`.
 * @param {Site} site
 * @param {Drawing} [before]
 * @returns {Drawing}
 */
export function withKeys(site, before) {
  /** @type {<T extends Item>(items: T[], old?: (T & Keyed)[]) => (T & Keyed)[]} */
  const keyed = (items, old = []) => {
    const [keys, free] = [new Map(), new Set(old)];
    for (const identity of IDENTITIES) {
      const candidates = new Map([...free].map((item) => [identity(item) ?? NaN, item]));
      for (const item of items.filter((it) => !keys.has(it))) {
        const match = candidates.get(identity(item) ?? Infinity);
        if (match && free.delete(match)) keys.set(item, match.key);
      }
    }
    return items.map((item) => ({ ...item, key: keys.get(item) ?? newKey() }));
  };
  return {
    ...site,
    floors: keyed(site.floors ?? [], before?.floors),
    anchors: keyed(site.anchors, before?.anchors),
    zones: keyed(site.zones, before?.zones),
  };
}

/**
 * Whether saving `mine` would change nothing. The reader fills in a board's id that is left empty.
 * @type {(mine: Site, saved: Site) => boolean}
 */
export const changesNothing = (mine, saved) =>
  FIELDS.site.every((field) => same(mine[field], saved[field])) &&
  LISTS.every(
    (list) =>
      mine[list].length === saved[list].length &&
      mine[list].every((item, index) => isTwin(list, item, saved[list][index])),
  );

/** @type {(list: List, mine: Item, saved: Item) => boolean} */
function isTwin(list, mine, saved) {
  const isLeftToReader = (/** @type {string} */ field) =>
    field === "node_id" && mine.node_id === null && mine.saved_as === null;
  return FIELDS[list].every((field) => same(mine[field], saved[field]) || isLeftToReader(field));
}

/**
 * The changes from `base` to `mine`, made to `theirs`. All three share their keys.
 * @param {Drawing} base
 * @param {Drawing} mine
 * @param {Drawing} theirs
 * @param {Conflict[]} open Conflicts from before, which the user has not settled yet.
 * @returns {{site: Drawing, conflicts: Conflict[]}}
 */
export function merge(base, mine, theirs, open) {
  // This draft has been saved, though the answer to that may have been lost.
  if (changesNothing(mine, theirs)) return { site: theirs, conflicts: [] };
  const paths = new Set(open.map(({ path }) => path));

  /** @type {<T>(prefix: string, fields: readonly (keyof T & string)[], old: T, mine: T, theirs: T) => T} */
  const mergeFields = (prefix, fields, old, mine, theirs) => {
    const merged = { ...mine, ...theirs };
    for (const field of fields.filter((field) => !same(mine[field], old[field]))) {
      merged[field] = mine[field];
      if (!same(theirs[field], old[field])) paths.add(`${prefix}${field}`);
    }
    return merged;
  };

  /** @param {List} list */
  const mergeList = (list) => {
    /** @type {Map<string, Item & Keyed>[]} */
    const [old, ours, others] = [base, mine, theirs].map(
      (site) => new Map(site[list].map((it) => [it.key, it])),
    );
    const added = new Map(
      [...others.values()].filter((it) => !old.has(it.key)).map((it) => [it.name, it]),
    );
    const merged = [];
    // Only floors can be put in another order, and this user's then holds.
    const [before, now] = [
      [old, ours],
      [ours, old],
    ].map(([a, b]) => [...a.keys()].filter((key) => b.has(key)));
    const [first, second] =
      list !== "floors" || same(before, now) ? [others, ours] : [ours, others];
    for (const key of new Set([...first.keys(), ...second.keys()])) {
      const [then, own, other] = [old.get(key), ours.get(key), others.get(key)];
      const kept = own ?? other;
      if (then && own && other)
        merged.push(mergeFields(`${list}/${key}/`, FIELDS[list], then, own, other));
      else if (!then && kept) {
        const twin = own && added.get(own.name);
        if (!twin || !isTwin(list, own, twin)) merged.push(kept);
      } else if (then && kept && !isTwin(list, kept, then)) {
        // One has removed what the other has changed.
        paths.add(`${list}/${key}`);
        if (own) merged.push({ ...own, saved_as: null });
      }
    }
    return merged;
  };

  const lists = Object.fromEntries(LISTS.map((list) => [list, mergeList(list)]));
  const site = { ...mergeFields("", FIELDS.site, base, mine, theirs), ...lists };
  const conflicts = [...paths].map((path) => ({ path, theirs: valueAt(theirs, path) ?? null }));
  return { site, conflicts: conflicts.filter((it) => isOpen(it, site)) };
}

/** @type {(conflict: Conflict, site: Drawing) => boolean} */
export function isOpen({ path, theirs }, site) {
  const mine = valueAt(site, path);
  const isOfWholeItem = path.split("/").length === 2;
  return isOfWholeItem ? !mine !== !theirs : mine !== undefined && !same(mine, theirs);
}
