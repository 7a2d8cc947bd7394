// A survey by room: the list of zones, what to say of the chosen one, and both on the map.

/** @import {Point} from "../geometry.js" */
/** @import {Painter} from "../map/painter.js" */
/** @import {Zone} from "../site.js" */
import { element, select, show } from "../dom.js";
import { areaOf, encloses, pointOf } from "../geometry.js";

/** @typedef {{name: string, samples: number, is_covered: boolean, is_proposed: boolean, middle: Point}} Room */

/** @type {(rooms: Room[], chosen: string | null) => void} */
export function showRooms(rooms, chosen) {
  const list = select("survey-room");
  // A list that is open would close if it were changed.
  if (document.activeElement === list && list.length > 1) return;
  const options = rooms.map(({ name, is_covered }) => [name, is_covered ? `${name} ✓` : name]);
  show(list, options, () =>
    [["", "Choose…"], ...options].map(([value, text]) => element("option", { value }, text)),
  );
  list.value = chosen ?? "";
}

/** @type {(zones: Zone[], at: Point) => string | undefined} The smallest around a place. */
export const roomAt = (zones, at) =>
  zones
    .filter((zone) => encloses(zone.corners, at))
    .sort((a, b) => areaOf(a.corners) - areaOf(b.corners))[0]?.name;

/** @type {(room: Room | undefined, rooms: Room[], openFloor: string | undefined) => string} */
export function adviceOnRooms(room, rooms, openFloor) {
  if (rooms.length === 0) return "Draw the rooms as zones under Set up first.";
  if (room?.is_covered) return "This room has been walked. A new walk replaces that.";
  if (room) return `Take the tag into \`${room.name}\`, and record while you wander all over it.`;
  if (rooms.some((it) => it.is_proposed && !it.is_covered) || !rooms.some((it) => it.is_covered))
    return "Pick a room on the map, or in the list.";
  if (openFloor)
    return `No room is left on this floor. Pick \`${openFloor}\` above the map, and go on there.`;
  return "Every room has been walked. Train, and add measured points if you want more accuracy.";
}

/** @type {(painter: Painter, zones: Zone[], rooms: Room[], chosen: string | null | undefined) => void} */
export function drawRooms(painter, zones, rooms, chosen) {
  const { accent, good } = painter.palette;
  const walked = new Set(rooms.filter((room) => room.is_covered).map((room) => room.name));
  for (const { name, corners } of zones) {
    const border = corners.map(pointOf);
    if (walked.has(name)) painter.polygon(border, { fill: good, alpha: 0.16 });
    if (name === chosen) painter.polygon(border, { stroke: accent, width: 3 });
  }
}
