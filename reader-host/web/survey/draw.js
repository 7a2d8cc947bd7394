// The survey on the map.

/** @import {Point} from "../geometry.js" */
/** @import {Painter} from "../map/painter.js" */
/** @import {Entry, Shape} from "./choice.js" */
/** @import {Chart} from "./survey.js" */
import { boundsOf, rectangle, written } from "../geometry.js";
import { RANKS, around } from "../map/labels.js";

/** @type {(painter: Painter, chart: Chart, held: Entry[], showsStops: boolean) => void} */
export function drawChart(painter, { entries, guidance }, held, showsStops) {
  const { accent, good, muted, warn } = painter.palette;
  const radius = Math.min(5, Math.max(1.5, painter.view.pixelsPerM / 18));
  /** @type {(entry: Entry, fill: string) => void} */
  const drawEntry = ({ places, ends }, fill) => {
    for (const at of places) painter.disc(at, ends ? Math.max(radius / 2, 1.5) : radius, { fill });
  };
  for (const stop of showsStops ? guidance.remaining : [])
    painter.disc(stop, radius, { stroke: muted, width: 1.2, alpha: 0.7 });
  for (const stop of guidance.skipped) painter.cross(stop, radius, { stroke: muted, width: 1.5 });
  for (const entry of entries) drawEntry(entry, good);
  for (const stop of guidance.outdated)
    painter.disc(stop, radius + 3, { stroke: warn, width: 2.5 });
  for (const entry of held) drawEntry(entry, accent);
}

/**
 * @param {Painter} painter
 * @param {Shape} shape
 * @param {Point[]} places
 * @param {Point | null} aim Where the next would be.
 */
export function drawChoice(painter, shape, places, aim) {
  const { accent, floor } = painter.palette;
  const ends = places.length === 1 && aim ? [...places, aim] : places;
  if (shape === "area") {
    if (ends.length > 0)
      painter.polygon(rectangle(boundsOf(ends)), { stroke: accent, width: 2, dash: [6, 5] });
    return;
  }
  if (shape === "line") painter.line(ends, { stroke: accent, width: 3 });
  places.forEach((at, index) => {
    painter.disc(at, 18, { fill: accent, alpha: 0.18 });
    painter.disc(at, 8, { fill: accent, stroke: floor, width: 2.5 });
    const text = shape === "line" ? ["Start", "End"][index] : written(at);
    painter.label(text, at, { spots: around(20), rank: RANKS.chosen, fill: accent });
  });
}
