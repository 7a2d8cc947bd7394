// The figures of each tag and each zone.

/** @import {Figures, Usage} from "./usage.js" */
import { byName, element, part } from "../dom.js";
import { colourOf } from "../live/tags.js";
import { readPalette } from "../map/painter.js";
import { dot } from "./draw.js";

/** @typedef {[heading: string, cell: (row: Figures) => string]} Column */

/** The CSV and the report have the rest. */
const MOST_ROWS = 200;

/** @param {number} time_s */
function duration(time_s) {
  const minutes = Math.round(time_s / 60);
  if (time_s < 59.5) return `${Math.round(time_s)} s`;
  return minutes < 60 ? `${minutes} min` : `${(time_s / 3600).toFixed(1)} h`;
}

/** @type {Column[]} */
const COLUMNS = [
  [
    "Distance",
    ({ distance_m }) =>
      distance_m < 10_000 ? `${Math.round(distance_m)} m` : `${(distance_m / 1000).toFixed(1)} km`,
  ],
  ["Moving", (row) => duration(row.moving_s)],
  ["Idle", (row) => duration(row.idle_s)],
  ["Visits", (row) => String(row.visits)],
];
/** @type {(heading: string) => Column} */
const occupancy = (heading) => [heading, (row) => `${Math.round(100 * row.occupancy)}%`];

/** @param {Figures} row */
const nameOf = ({ name, tag, zone }) => name ?? tag ?? zone ?? "";

/** @type {(id: string, title: string, rows: Figures[], columns: Column[]) => void} */
function showTable(id, title, rows, columns) {
  const { series } = readPalette();
  const listed = rows.toSorted((a, b) => byName(nameOf(a), nameOf(b))).slice(0, MOST_ROWS);
  const headings = columns.map(([heading]) => element("th", { scope: "col" }, heading));
  const line = (/** @type {Figures} */ row) => {
    const colour = row.tag === null ? [] : [dot(series[colourOf(row.tag) % series.length])];
    const cells = columns.map(([, cell]) => element("td", {}, cell(row)));
    return element("tr", {}, element("th", { scope: "row" }, ...colour, nameOf(row)), ...cells);
  };
  part(id).hidden = rows.length === 0;
  part(id).replaceChildren(
    element(
      "caption",
      {},
      rows.length > listed.length ? `${title}: ${listed.length} of ${rows.length}` : title,
    ),
    element("thead", {}, element("tr", {}, element("td"), ...headings)),
    element("tbody", {}, ...listed.map(line)),
  );
}

/** @param {Usage | undefined} usage */
export function showTables(usage) {
  showTable("usage-by-tag", "Tags", usage?.tags ?? [], [...COLUMNS, occupancy("Seen")]);
  showTable("usage-by-zone", "Zones", usage?.zones ?? [], [
    ...COLUMNS,
    occupancy("Used"),
    ["Most", (row) => String(row.most_tags)],
  ]);
}
