// The lists of anchors and zones. Rows are kept and refilled, so that typing keeps its focus.

/** @import {Site} from "../site.js" */
/** @import {Draft} from "./draft.js" */
import { element, numberIn, part } from "../dom.js";
import { readPalette } from "../map/painter.js";

const NUMBERS = /** @type {const} */ ([
  ["x_m", "x (m)"],
  ["y_m", "y (m)"],
  ["z_m", "Height (m)"],
  ["node_id", "Board's node id"],
]);

/**
 * @param {HTMLInputElement} field
 * @param {string | number | null | undefined} value
 */
export function fill(field, value) {
  field.value = String(value ?? "");
  field.ariaInvalid = "false";
}

/**
 * @param {Draft} draft
 * @param {"anchors" | "zones"} list
 * @param {number} index
 */
function nameAndRemover(draft, list, index) {
  const noun = list.slice(0, -1);
  const name = element("input", { "aria-label": `Name of ${noun} ${index + 1}`, maxlength: "100" });
  name.onchange = () => draft.edit((site) => (site[list][index].name = name.value.trim()));
  const label = `Remove ${noun} ${index + 1}`;
  const remover = element("button", { class: "quiet", "aria-label": label }, "✕");
  remover.onclick = () => draft.edit((site) => site[list].splice(index, 1));
  return [name, remover];
}

/** @type {(draft: Draft, index: number) => HTMLElement} */
function anchorRow(draft, index) {
  const [name, remover] = nameAndRemover(draft, "anchors", index);
  const numbers = NUMBERS.map(([key, label]) => {
    const field = element("input", {
      "aria-label": `${label} of anchor ${index + 1}`,
      inputmode: "decimal",
    });
    field.onchange = () => {
      const value = numberIn(field);
      if (value !== null) draft.edit((site) => (site.anchors[index][key] = value));
      else if (field.value.trim() !== "") return;
      else if (key === "x_m" || key === "y_m") fill(field, draft.site.anchors[index][key]);
      else draft.edit((site) => (site.anchors[index][key] = null));
    };
    return field;
  });
  return element("li", { class: "anchor" }, name, ...numbers, remover);
}

/** @type {(draft: Draft, index: number) => HTMLElement} */
function zoneRow(draft, index) {
  const dot = element("span", { class: "dot" });
  return element("li", { class: "row" }, dot, ...nameAndRemover(draft, "zones", index));
}

/**
 * @param {HTMLElement} list
 * @param {(string | number | null)[][]} rows The values of each row's fields.
 * @param {(index: number) => HTMLElement} makeRow
 */
function showRows(list, rows, makeRow) {
  while (list.children.length > rows.length) list.lastElementChild?.remove();
  rows.forEach((values, index) => {
    const row = list.children[index] ?? list.appendChild(makeRow(index));
    row.querySelectorAll("input").forEach((field, column) => fill(field, values[column]));
  });
}

/** @param {Draft} draft */
export function showAnchorsAndZones(draft) {
  /** @type {Site} */
  const { anchors, zones } = draft.site;
  const anchorValues = anchors.map((anchor) => [
    anchor.name,
    ...NUMBERS.map(([key]) => anchor[key]),
  ]);
  showRows(part("anchors"), anchorValues, (index) => anchorRow(draft, index));
  showRows(
    part("zones"),
    zones.map((zone) => [zone.name]),
    (index) => zoneRow(draft, index),
  );
  const { series } = readPalette();
  part("zones")
    .querySelectorAll("span")
    .forEach((dot, index) => {
      dot.style.setProperty("--tone", series[index % series.length]);
    });
  part("anchor-headings").hidden = anchors.length === 0;
  part("anchor-count").textContent = String(anchors.length);
  part("zone-count").textContent = String(zones.length);
}
