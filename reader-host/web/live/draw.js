// Tags on the map. A crowd is drawn with less detail, to stay readable and quick.

/** @import {Point} from "../geometry.js" */
/** @import {Painter} from "../map/painter.js" */
/** @import {Tag} from "./tags.js" */
import { holds } from "../geometry.js";
import { RANKS, around } from "../map/labels.js";

/** Up to this many tags in view have names, trails and uncertainty. The selected one always has. */
const MOST_DETAILED = 40;
const STILL = matchMedia("(prefers-reduced-motion: reduce)");

/**
 * @param {Painter} painter
 * @param {Tag[]} tags
 * @param {string | undefined} selected
 * @param {boolean} isCurrent False while the page cannot tell where they are.
 * @returns {boolean} Whether any is still on its way.
 */
export function drawTags(painter, tags, selected, isCurrent) {
  const { floor, muted, ink } = painter.palette;
  const now_ms = STILL.matches ? Infinity : performance.now();
  const visible = painter.view.visible();
  const shown = tags.flatMap((tag) => {
    const at = tag.shownAt(now_ms);
    if (!at || !holds(visible, at.place) || (tag.presence === "away" && tag.id !== selected))
      return [];
    return { ...at, tag, colour: isCurrent && !tag.trouble ? painter.series(tag.colour) : muted };
  });
  const few = shown.length <= MOST_DETAILED;
  const detailed = few ? shown : shown.filter(({ tag }) => tag.id === selected);

  for (const { tag, place, colour } of detailed) {
    const radius = (tag.fix?.radius_m ?? 0) * painter.view.pixelsPerM;
    painter.disc(place, radius, { fill: colour, alpha: 0.1 });
    painter.disc(place, radius, { stroke: colour, alpha: 0.35 });
    drawTrail(painter, [...tag.trail, place], colour);
  }
  if (!few) for (const { place, colour } of shown) painter.disc(place, 3.5, { fill: colour });
  for (const { tag, place, truth, colour } of detailed) {
    if (tag.id === selected) painter.disc(place, 12, { stroke: colour, width: 2 });
    painter.disc(place, 7.5, { fill: colour, stroke: floor, width: 2 });
    if (truth) {
      painter.line([place, truth], { stroke: ink, alpha: 0.4 });
      painter.cross(truth, 5, { stroke: ink, width: 1.5 });
    }
  }
  for (const { tag, place, colour } of detailed) {
    const radius = Math.min((tag.fix?.radius_m ?? 0) * painter.view.pixelsPerM, 70);
    painter.label(tag.fix?.outside ? `${tag.name} (outside)` : tag.name, place, {
      spots: [...around(Math.max(radius, 12)).slice(0, 2), ...around(12)],
      rank: tag.id === selected ? RANKS.chosen : RANKS.tag,
      size: 13,
      fill: colour === muted ? muted : ink,
    });
  }
  return shown.some(({ gliding }) => gliding);
}

/** @type {(painter: Painter, points: Point[], colour: string) => void} */
function drawTrail(painter, points, colour) {
  for (let end = 1; end < points.length; end += 1) {
    const youth = end / points.length;
    painter.line(points.slice(end - 1, end + 1), {
      stroke: colour,
      width: 1 + 2 * youth,
      alpha: 0.65 * youth ** 1.5,
    });
  }
}
