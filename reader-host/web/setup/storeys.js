// Adding, renaming, moving and removing floors. Anchors and zones name their floor, and follow it.

/** @import {Drawing} from "./paths.js" */
import { isPlaced, isSameName } from "../floors.js";
import { newKey } from "./paths.js";
import { unusedName } from "./tools.js";

/** @typedef {Drawing["floors"][number]} Storey */

/** An anchor that names no floor is shown on the first, and must stay there if that changes. */
function nameFirstFloor(/** @type {Drawing} */ { floors, anchors }) {
  for (const anchor of anchors.filter(isPlaced)) anchor.floor ??= floors[0].name;
}

/**
 * Adds a floor on top, with the outline of the one below, and gives its name. If it is the second,
 * all that exists becomes the first.
 * @param {Drawing} site
 */
export function addFloor(site) {
  const { floors, outline, plan } = site;
  if (floors.length === 0) {
    // Other files may have a name for it already.
    const name = site.anchors.find((it) => it.floor)?.floor ?? "Ground";
    floors.push({ key: newKey(), name, outline, plan, elevation_m: null, saved_as: "" });
    [site.outline, site.plan] = [null, null];
  }
  if (floors.length === 1) for (const zone of site.zones) zone.floor = floors[0].name;
  nameFirstFloor(site);
  const isUpstairs = floors.length === 1 && floors[0].name === "Ground";
  const name = isUpstairs ? "Upstairs" : unusedName("Floor ", floors);
  const below = structuredClone(floors.at(-1)?.outline ?? null);
  floors.push({
    key: newKey(),
    name,
    outline: below,
    plan: null,
    elevation_m: null,
    saved_as: null,
  });
  return name;
}

/** @type {(site: Drawing, floor: Storey, name: string) => void} */
export function renameFloor(site, floor, name) {
  for (const it of [...site.anchors, ...site.zones])
    if (isSameName(it.floor, floor.name)) it.floor = name;
  floor.name = name;
}

/** @type {(site: Drawing, floor: Storey, by: number) => void} */
export function moveFloor(site, floor, by) {
  nameFirstFloor(site);
  const index = site.floors.indexOf(floor);
  site.floors.splice(index + by, 0, ...site.floors.splice(index, 1));
}

/**
 * Its anchors and zones go with it.
 * @type {(site: Drawing, floor: Storey) => void}
 */
export function removeFloor(site, floor) {
  nameFirstFloor(site);
  site.floors = site.floors.filter((it) => it !== floor);
  site.anchors = site.anchors.filter((it) => !isSameName(it.floor, floor.name));
  site.zones = site.zones.filter((it) => !isSameName(it.floor, floor.name));
  const [{ outline, plan, saved_as }, ...others] = site.floors;
  if (others.length > 0 || saved_as !== "") return;
  // The site has never been saved with floors, and is as it was.
  Object.assign(site, { outline, plan, floors: [] });
  for (const it of [...site.anchors, ...site.zones]) it.floor = null;
}
