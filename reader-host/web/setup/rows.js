// The lists of floors, anchors, zones and corners. Rows are kept and refilled, so that typing keeps
// its focus.

/** @import {FloorPicker} from "../floors.js" */
/** @import {Corner} from "../geometry.js" */
/** @import {Draft} from "./draft.js" */
/** @import {Path} from "./paths.js" */
import { button, element, part, setText, show } from "../dom.js";
import { optional, readLength } from "../fields.js";
import { hasFloors, isSameName } from "../floors.js";
import { cornerOf, pointOf, toMillimetre, towards } from "../geometry.js";
import { readPalette } from "../map/painter.js";
import { bind, fillAll, newField, readBoardId, readName } from "./inputs.js";
import { LISTS, cornersOf, setAt, valueAt } from "./paths.js";
import { moveFloor, removeFloor, renameFloor } from "./storeys.js";

const NAME = { maxlength: "100" };
const LABELS = {
  floors: ["Name of", "Elevation (m) of", "Move up", "Move down", "Remove"],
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
  #picker;
  #choose;

  /**
   * @param {Draft} draft
   * @param {FloorPicker} picker
   * @param {(path: Path, toggles: boolean) => void} choose
   */
  constructor(draft, picker, choose) {
    this.#picker = picker;
    this.#draft = draft;
    this.#choose = choose;
    button("outline-corners").onclick = () => choose(draft.pathOf("outline"), true);
  }

  /** @param {Path} path */
  reveal(path) {
    this.#rows.get(path)?.scrollIntoView({ block: "center" });
  }

  /** @param {Path | undefined} chosen An anchor, a zone or the outline. */
  show(chosen) {
    const [draft, shown] = [this.#draft, new Set()];
    const { site, floor, typos } = draft;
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
    // Floors are listed as they lie, with the highest on top.
    const listed = { floors: site.floors.toReversed(), anchors: floor.anchors, zones: floor.zones };
    const makers = { floors: this.#floorRow, anchors: this.#anchorRow, zones: this.#zoneRow };
    for (const list of LISTS) {
      const items = listed[list];
      const paths = items.map(({ key }) => `${list}/${key}`);
      arrange(part(list), paths, makers[list].bind(this)).forEach((row, index) => {
        const [cells, item] = [row.children[0], items[index]];
        const isChosen = list === "floors" ? item.name === floor.name : paths[index] === chosen;
        const number = list === "floors" ? items.length - index : index + 1;
        label(cells, LABELS[list], `${list.slice(0, -1)} ${number}`);
        // With only this item in it, a long list is not searched for each field.
        fillAll(cells, draft, typos, { ...site, [list]: [item] });
        row.ariaCurrent = String(isChosen);
        row.querySelector("[aria-expanded]")?.setAttribute("aria-expanded", String(isChosen));
        row.style.setProperty("--zone", series[index % series.length]);
        if (list !== "floors") return this.#offerFloors(row, paths[index], isChosen);
        const [up, down, remove] = cells.querySelectorAll("button");
        [up.disabled, down.disabled] = [index === 0, index === items.length - 1];
        remove.disabled = items.length === 1;
      });
    }
    part("floors-section").hidden = site.floors.length === 0;
    button("floor-begin").hidden = site.floors.length > 0;
    /** @type {(here: unknown[], all: unknown[]) => string} */
    const count = (here, all) =>
      (here.length === all.length ? "" : `${here.length} of `) + all.length;
    setText(part("floor-count"), String(site.floors.length));
    part("anchor-headings").hidden = floor.anchors.length === 0;
    setText(part("anchor-count"), count(floor.anchors, site.anchors));
    setText(part("zone-count"), count(floor.zones, site.zones));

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
    button("outline-corners").ariaExpanded = String(chosen === draft.pathOf("outline"));
    for (const path of this.#rows.keys()) if (!shown.has(path)) this.#rows.delete(path);
  }

  /** The corners of whichever polygon is chosen, which move to stand below it. */
  #corners = part("corners");

  /** @param {Path} path */
  #remover(path) {
    return newButton("✕", () => this.#draft.edit((site) => setAt(site, path, null)));
  }

  /**
   * Lets the chosen anchor or zone go to another floor, and the map with it.
   * @type {(row: HTMLElement, path: Path, isChosen: boolean) => void}
   */
  #offerFloors(row, path, isChosen) {
    const { site } = this.#draft;
    if (!isChosen || !hasFloors(site)) return row.querySelector(".its-floor")?.remove();
    const choice =
      row.querySelector("select") ?? element("select", { "data-path": `${path}/floor` });
    if (!choice.isConnected)
      row.children[0].after(element("label", { class: "its-floor" }, "Floor", choice));
    const all = path.startsWith("zones/") ? [["", "All floors"]] : [];
    const options = [...all, ...site.floors.map(({ name }) => [name, name])];
    show(choice, options, () => options.map(([value, text]) => element("option", { value }, text)));
    choice.value = valueAt(site, path).floor ?? options[0][0];
    choice.onchange = () => {
      const name = choice.value || null;
      this.#draft.edit((site) => setAt(site, `${path}/floor`, name));
      if (name) this.#picker.pick(name);
      this.#choose(path, false);
    };
  }

  /** @param {Path} path */
  #floorRow(path) {
    const [draft, picker] = [this.#draft, this.#picker];
    // Two floors of one name could not be told apart again, so this is not left to the reader.
    const read = (/** @type {string} */ text) => {
      const [value, own] = [text.trim(), valueAt(draft.site, path)];
      if (value === "") return { mistake: "Each floor needs a name." };
      const isTaken = draft.site.floors.some((it) => it !== own && isSameName(it.name, value));
      return isTaken ? { mistake: `Another floor is called \`${value}\` already.` } : { value };
    };
    const name = element("input", { "data-path": `${path}/name`, maxlength: "60" });
    bind(name, draft, read, (site, value) => {
      renameFloor(site, valueAt(site, path), value ?? "");
      picker.pick(value ?? "");
    });
    const elevation = newField(draft, `${path}/elevation_m`, optional(readLength));
    for (const field of [name, elevation])
      field.onfocus = () => picker.pick(valueAt(draft.site, path).name);
    /** @param {number} by */
    const mover = (by) => () => {
      picker.pick(draft.floor.name);
      draft.edit((site) => moveFloor(site, valueAt(site, path), by));
    };
    const remove = () => draft.edit((site) => removeFloor(site, valueAt(site, path)));
    return newRow(
      "floor",
      name,
      elevation,
      newButton("↑", mover(1)),
      newButton("↓", mover(-1)),
      newButton("✕", remove),
    );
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
