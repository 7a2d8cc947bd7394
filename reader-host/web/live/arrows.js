// The network on the map: an arrow for each hop, the receivers, and the missing references.

/** @import {Floor} from "../floors.js" */
/** @import {Painter, Style} from "../map/painter.js" */
/** @import {Hop, Network} from "./network.js" */
import { isOn } from "../floors.js";
import { distance, holds, towards } from "../geometry.js";
import { RANKS, around } from "../map/labels.js";

const RECEIVER_PX = 15;
/** An arrow keeps this far from the middle of an anchor's diamond. */
const ANCHOR_PX = 9;
/** The busiest hop is heaviest, but only from this many messages, so a quiet network looks it. */
const LEAST_BUSY = 20;
/** More missing references than this in view have rings alone, since names would hide the map. */
const MOST_NAMED = 50;

/**
 * @param {Painter} painter
 * @param {Network} network
 * @param {Floor} floor
 * @param {number | undefined} selected
 * @param {boolean} isCurrent False while the page cannot tell whether the routes still hold.
 */
export function drawNetwork(painter, network, floor, selected, isCurrent) {
  const { hops, receivers, places } = network.on(floor);
  const { accent, warn, bad, muted, ink } = painter.palette;
  const busiest = Math.max(LEAST_BUSY, ...network.hops.map((it) => it.reference.relayed ?? 0));
  for (const hop of hops) {
    const { state, relayed, dropped } = hop.reference;
    const width = 1 + 4 * Math.sqrt((relayed ?? 0) / busiest);
    if (!isCurrent || state !== "reporting")
      drawArrow(painter, hop, muted, { width: 1, alpha: 0.6, dash: [3, 4] });
    else drawArrow(painter, hop, dropped ? warn : accent, { width, alpha: dropped ? 1 : 0.6 });
    if (!isOn(floor, hop.to.floor)) {
      const style = { spots: around(6), rank: RANKS.anchor, size: 11, fill: accent };
      painter.label(
        `to ${hop.to.floor ?? floor.site.floors[0].name}`,
        towards(hop.from, hop.to, 0.5),
        style,
      );
    }
  }

  for (const [id, place] of receivers) {
    const colour = isCurrent ? ink : muted;
    painter.disc(place, RECEIVER_PX, { stroke: colour, width: 1.5, dash: [3, 4] });
    const style = { spots: around(RECEIVER_PX + 2), rank: RANKS.trouble, fill: colour };
    painter.label(`Receiver ${id} (approx.)`, place, style);
  }

  const visible = painter.view.visible();
  const missing = [...places].filter(
    ([id, place]) => network.references.get(id)?.state === "missing" && holds(visible, place),
  );
  for (const [id, place] of missing) {
    const colour = isCurrent ? bad : muted;
    painter.disc(place, 12, { fill: colour, alpha: 0.2 });
    painter.disc(place, 12, { stroke: colour, width: 2.5 });
    if (missing.length > MOST_NAMED && id !== selected) continue;
    const rank = id === selected ? RANKS.chosen : RANKS.trouble;
    painter.label(`${network.nameOf(id)} missing`, place, {
      spots: around(17),
      rank,
      fill: colour,
    });
  }

  const chosen = selected === undefined ? undefined : places.get(selected);
  if (selected === undefined || !chosen) return;
  painter.disc(chosen, 16, { stroke: ink, width: 2 });
  painter.label(network.nameOf(selected), chosen, { spots: around(18), rank: RANKS.chosen });
}

/** @type {(painter: Painter, hop: Hop, colour: string, style: Style & {width: number}) => void} */
function drawArrow(painter, { reference, from, to }, colour, style) {
  const length = distance(from, to) * painter.view.pixelsPerM;
  // Marks on a crowded map are smaller, and must leave room for the arrow between them.
  const gap = Math.min(ANCHOR_PX, length / 6);
  const reach = length - (reference.next_receiver === null ? gap : RECEIVER_PX + 2);
  if (reach <= gap) return;
  const head = Math.min(5 + 1.6 * style.width, (reach - gap) / 2);
  const [start, neck, tip] = [gap, reach - head, reach].map((px) => towards(from, to, px / length));
  const wings = [-0.5, 0.5].map((side) => ({
    x_m: neck.x_m + side * (tip.y_m - neck.y_m),
    y_m: neck.y_m - side * (tip.x_m - neck.x_m),
  }));
  painter.line([start, neck], { ...style, stroke: colour });
  painter.polygon([tip, ...wings], { fill: colour, alpha: style.alpha });
}
