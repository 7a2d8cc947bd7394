// The lists of anchors, zones and corners. Rows are kept and refilled, so that typing keeps its focus.

/** @import {Corner} from "../geometry.js" */
/** @import {Draft} from "./draft.js" */
/** @import {Path} from "./paths.js" */
import { button, element, part, setText } from "../dom.js";
import { optional, readLength } from "../fields.js";
import { cornerOf, pointOf, toMillimetre, towards } from "../geometry.js";
import { readPalette } from "../map/painter.js";
import { fillAll, newField, readBoardId, readName } from "./inputs.js";
import { LISTS, cornersOf, setAt, valueAt } from "./paths.js";

const NAME = { maxlength: "100" };
const LABELS = {
  anchors: ["Name of", "x (m) of", "y (m) of", "Height (m) of", "Board's node id of", "Remove"],
  zones: ["Name of", "Corners of", "Remove"],
  corners: ["x (m) of", "y (m) of", "Add a corner after", "Remove"],
};

/** @type {(text: string, onclick: () => void, style?: string) => HTMLButtonElement} */
const newButton = (text, onclick, style = "quiet") =>
  Object.assign(element("button", { class: style }, text), { onclick });

/** @type {(style: string, ...cells: HTMLElement[]) => HTMLElement} */
const newRow = (style, ...cells) =>
  element("li", { class: "fields" }, element("div", { class: style }, ...cells));

export class Rows {
  /** @type {Map<Path, HTMLElement>} */
  #rows = new Map();
  #draft;
  #choose;

  /**
   * @param {Draft} draft
   * @param {(path: Path, toggles: boolean) => void} choose
   */
  constructor(draft, choose) {
    this.#draft = draft;
    this.#choose = choose;
    button("outline-corners").onclick = () => choose("outline", true);
  }

  /** @param {Path} path */
  reveal(path) {
    this.#rows.get(path)?.scrollIntoView({ block: "center" });
  }

  /** @param {Path | undefined} chosen An anchor, a zone or the outline. */
  show(chosen) {
    const [draft, shown] = [this.#draft, new Set()];
    const { site, typos } = draft;
    /** @type {(list: HTMLElement, paths: Path[], make: (path: Path) => HTMLElement) => HTMLElement[]} */
    const arrange = (list, paths, make) => {
      const rows = paths.map((path) => this.#rows.get(path) ?? make(path));
      paths.forEach((path, index) => shown.add(path) && this.#rows.set(path, rows[index]));
      const wanted = new Set(rows);
      for (const row of [...list.querySelectorAll(":scope > li")]) {
        if (row instanceof HTMLElement && !wanted.has(row)) row.remove();
      }
      let next = list.firstElementChild;
      for (const row of rows) {
        if (row === next) next = next.nextElementSibling;
        else list.insertBefore(row, next);
      }
      return rows;
    };

    const { series } = readPalette();
    for (const list of LISTS) {
      const paths = site[list].map(({ key }) => `${list}/${key}`);
      const make = (/** @type {Path} */ path) =>
        list === "anchors" ? this.#anchorRow(path) : this.#zoneRow(path);
      arrange(part(list), paths, make).forEach((row, index) => {
        const [cells, isChosen] = [row.children[0], String(paths[index] === chosen)];
        label(cells, LABELS[list], `${list.slice(0, -1)} ${index + 1}`);
        // With only this item in it, a long list is not searched for each field.
        fillAll(cells, draft, typos, { ...site, [list]: [site[list][index]] });
        row.ariaCurrent = isChosen;
        row.querySelector("[aria-expanded]")?.setAttribute("aria-expanded", isChosen);
        row.style.setProperty("--zone", series[index % series.length]);
      });
    }
    part("anchor-headings").hidden = site.anchors.length === 0;
    setText(part("anchor-count"), String(site.anchors.length));
    setText(part("zone-count"), String(site.zones.length));

    const polygon = cornersOf(chosen);
    /** @type {Corner[]} */
    const corners = (polygon && valueAt(site, polygon)) ?? [];
    const home =
      this.#rows.get(corners.length > 0 ? (chosen ?? "") : "") ?? part("outline-section");
    if (this.#corners.parentElement !== home) home.append(this.#corners);
    const paths = corners.map((_, index) => `${polygon}/${index}`);
    arrange(this.#corners, paths, (path) => this.#cornerRow(path)).forEach((row, index) => {
      label(row, LABELS.corners, `corner ${index + 1}`);
      fillAll(row, draft, typos);
      row.querySelectorAll("button")[1].disabled = corners.length <= 3;
    });
    button("outline-corners").ariaExpanded = String(chosen === "outline");
    for (const path of this.#rows.keys()) if (!shown.has(path)) this.#rows.delete(path);
  }

  /** The corners of whichever polygon is chosen, which move to stand below it. */
  #corners = part("corners");

  /** @param {Path} path */
  #remover(path) {
    return newButton("✕", () => this.#draft.edit((site) => setAt(site, path, null)));
  }

  /** @param {Path} path */
  #anchorRow(path) {
    const draft = this.#draft;
    const fields = [
      newField(draft, `${path}/name`, readName, NAME),
      newField(draft, `${path}/x_m`, readLength),
      newField(draft, `${path}/y_m`, readLength),
      newField(draft, `${path}/z_m`, optional(readLength)),
      newField(draft, `${path}/node_id`, optional(readBoardId), { inputmode: "numeric" }),
    ];
    for (const field of fields) field.onfocus = () => this.#choose(path, false);
    return newRow("anchor", ...fields, this.#remover(path));
  }

  /** @param {Path} path */
  #zoneRow(path) {
    const opener = newButton("Corners", () => this.#choose(path, true), "");
    Object.assign(opener, { ariaExpanded: "false" }).dataset.path = `${path}/corners`;
    const name = newField(this.#draft, `${path}/name`, readName, NAME);
    return newRow("row", element("span", { class: "dot" }), name, opener, this.#remover(path));
  }

  /** @param {Path} path */
  #cornerRow(path) {
    const cut = path.lastIndexOf("/");
    const [polygon, index] = [path.slice(0, cut), Number(path.slice(cut + 1))];
    /** @type {(change: (corners: Corner[]) => unknown) => () => void} */
    const editor = (change) => () => this.#draft.edit((site) => change(valueAt(site, polygon)));
    const split = editor((corners) => {
      const [from, to] = [corners[index], corners[(index + 1) % corners.length]].map(pointOf);
      const [x_m, y_m] = cornerOf(towards(from, to, 0.5)).map(toMillimetre);
      corners.splice(index + 1, 0, [x_m, y_m]);
    });
    return newRow(
      "corner",
      element("span", { class: "note" }, String(index + 1)),
      ...[0, 1].map((axis) => newField(this.#draft, `${path}/${axis}`, readLength)),
      newButton("+", split),
      newButton(
        "✕",
        editor((corners) => corners.splice(index, 1)),
      ),
    );
  }
}

/** @type {(row: Element, labels: string[], whose: string) => void} */
function label(row, labels, whose) {
  row.querySelectorAll("input, button").forEach((control, index) => {
    control.ariaLabel = `${labels[index]} ${whose}`;
  });
}
