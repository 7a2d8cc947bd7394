// The set-up view: the floors, each with its plan image, outline, anchors and zones.

/** @import {Corner, Point} from "../geometry.js" */
/** @import {Page} from "../main.js" */
/** @import {Painter} from "../map/painter.js" */
/** @import {State} from "../reader/state.js" */
/** @import {Path} from "./paths.js" */
import { button, input, part, say, select, setText } from "../dom.js";
import { mark, optional, readSize } from "../fields.js";
import { isPlaced } from "../floors.js";
import {
  areaOf,
  boundsOf,
  cornerOf,
  encloses,
  nearest,
  pointOf,
  toMillimetre,
} from "../geometry.js";
import { floorBounds } from "../map/floor.js";
import { RANKS, around } from "../map/labels.js";
import { decodeImage } from "../site.js";
import { Draft } from "./draft.js";
import { bind, fill, readName } from "./inputs.js";
import { cornersOf, valueAt } from "./paths.js";
import { Review } from "./review.js";
import { Rows } from "./rows.js";
import { Saving } from "./saving.js";
import { Sketch } from "./sketch.js";
import { addFloor } from "./storeys.js";
import { TOOLS, allCorners, grab, stretchOutline } from "./tools.js";
import { SCANNERS, Unplaced } from "./unplaced.js";
import { Walk } from "./walk.js";

const MOST_IMAGE_MB = 20;
const SIZES = ["width", "depth"];

export class SetupView {
  /** @type {Path | undefined} The anchor, zone or outline that is picked out. */
  #chosen;
  /** The version of the draft that the fields show, and its floor. */
  #shown = "";
  /** @type {string | null} Why the last image could not be loaded. */
  #imageMistake = null;
  #page;
  #draft;
  #sketch;
  #rows;
  #unplaced;
  #walk;
  #review;
  #saving;

  /** @param {Page} page */
  constructor(page) {
    const { reader, map, picker, saved, refresh } = (this.#page = page);
    const draft = (this.#draft = new Draft(saved, picker, refresh));
    const sketch = (this.#sketch = new Sketch(map, draft, refresh));
    const rows = (this.#rows = new Rows(draft, picker, (path, toggles) =>
      this.#choose(toggles && path === this.#chosen ? undefined : path),
    ));
    this.#review = new Review(reader, draft);
    this.#unplaced = new Unplaced(draft, refresh);
    this.#walk = new Walk(page, draft);
    this.#saving = new Saving(page, draft, sketch, this.#review, (path) => {
      const item = /^outline|^floors\/\w+\/outline|^\w+\/\w+/.exec(path)?.[0] ?? path;
      const owner = valueAt(draft.site, path.split("/").slice(0, 2).join("/"));
      const floor = path.startsWith("floors/") ? owner?.name : owner?.floor;
      if (floor) picker.pick(floor);
      this.#choose(item);
      rows.reveal(item);
    });
    picker.addEventListener("change", () => this.#choose(undefined));
    for (const id of ["floor-add", "floor-begin"]) {
      button(id).onclick = () => {
        sketch.finish();
        draft.edit(addFloor);
        picker.pick(draft.site.floors.at(-1)?.name ?? null);
        part("floors-section").scrollIntoView({ block: "nearest" });
      };
    }
    select("device").onchange = () =>
      draft.edit((site) => (site.device = select("device").value || null));
    addEventListener(
      "beforeunload",
      (event) => (draft.isUnsaved || sketch.isBegun) && event.preventDefault(),
    );
    addEventListener("keydown", (event) => {
      if (event.key !== "Escape" || map.layer !== this) return;
      if (sketch.tool) sketch.use(undefined);
      else this.#choose(undefined);
    });

    bind(input("name"), draft, optional(readName));
    SIZES.forEach((size, axis) =>
      bind(input(`outline-${size}`), draft, readSize, (site, size_m) => {
        stretchOutline(draft.storeyIn(site), axis, size_m);
        map.fit();
      }),
    );
    button("plan-load").onclick = () => input("plan-file").click();
    input("plan-file").onchange = () => this.#loadImage();
    button("plan-remove").onclick = () => {
      draft.edit((site) => (draft.storeyIn(site).plan = null));
      if (sketch.tool?.exact) sketch.use(undefined);
    };
    button("undo").onclick = () => (sketch.isBegun ? sketch.undo() : draft.undo());
    button("discard").onclick = () => {
      // As a step of its own, a polygon that was being drawn comes back with Undo.
      sketch.finish();
      sketch.use(undefined);
      draft.discard();
    };
  }

  /** @param {State} state */
  show(state) {
    const [draft, { feed }] = [this.#draft, this.#page];
    if (this.#shown !== this.#toShow) this.#showDraft();
    this.#unplaced.show(state.has_named_anchors ? state.unknown_nodes : []);
    if (this.#sketch.tool === TOOLS.place && this.#unplaced.isEmpty) this.#sketch.use(undefined);
    this.#sketch.show();
    this.#walk.show(state);
    this.#review.show();
    this.#saving.show(state);
    say(part("unplaced"), feed.unplaced);
    mark(input("plan-file"), this.#imageMistake);
    button("undo").disabled = !draft.canUndo && !this.#sketch.isBegun;
    button("discard").disabled = !draft.isUnsaved;
  }

  floor() {
    return this.#draft.floor;
  }

  beyond() {
    return this.#walk.places;
  }

  anchorTone() {
    return /** @type {const} */ ("wall");
  }

  /** @type {(at: Point, reach_m: number) => ((to: Point) => void) | undefined} */
  grab(at, reach_m) {
    const { tool } = this.#sketch;
    return tool && tool !== TOOLS.anchors
      ? undefined
      : grab(this.#draft, this.#chosen, at, reach_m);
  }

  /** @type {(at: Point, reach_m: number) => void} */
  pick(at, reach_m) {
    const [{ tool }, { anchors, zones }] = [this.#sketch, this.#draft.floor];
    const anchor = nearest(anchors, (it) => it, at, reach_m);
    // A second anchor on the same spot is never meant.
    if (tool && !(tool === TOOLS.anchors && anchor)) return this.#sketch.pick(at, reach_m);
    const around = zones.filter((zone) => encloses(zone.corners, at));
    const [zone] = around.sort((a, b) => areaOf(a.corners) - areaOf(b.corners));
    const path = anchor ? `anchors/${anchor.key}` : zone && `zones/${zone.key}`;
    this.#choose(path);
    this.#rows.reveal(path);
  }

  pickTwice() {
    if (this.#sketch.tool?.polygon && this.#sketch.isBegun) this.#sketch.finish();
  }

  /** @param {Painter} painter */
  draw(painter) {
    const { accent, floor, wall } = painter.palette;
    const { site, zones } = this.floor();
    for (const corner of allCorners(this.floor())) {
      painter.disc(pointOf(corner), 3.5, { fill: floor, stroke: wall, width: 1.5 });
    }
    // A mistake in a polygon names its corners by these numbers.
    const faulty = [...this.#review.mistakes.keys()].filter(
      (path) =>
        path === this.#draft.pathOf("outline") ||
        zones.some(({ key }) => path === `zones/${key}/corners`),
    );
    for (const path of new Set([cornersOf(this.#chosen), ...faulty])) {
      const corners = /** @type {Corner[]} */ ((path && valueAt(site, path)) ?? []).map(pointOf);
      painter.polygon(corners, { stroke: accent, width: 2 });
      corners.forEach((at, index) => {
        painter.disc(at, 5, { fill: accent, stroke: floor, width: 2 });
        painter.label(String(index + 1), at, {
          spots: around(8),
          rank: RANKS.corner,
          fill: accent,
        });
      });
    }
    const anchor = this.#chosen?.startsWith("anchors/") && valueAt(site, this.#chosen);
    if (anchor && isPlaced(anchor)) {
      painter.disc(anchor, 13, { stroke: accent, width: 2 });
      painter.label(anchor.name, anchor, { spots: around(15), rank: RANKS.chosen, fill: accent });
    }
    this.#walk.draw(painter);
    this.#sketch.draw(painter);
  }

  /** @param {Path | undefined} path */
  #choose(path) {
    if (path === this.#chosen) return;
    [this.#chosen, this.#shown] = [path, ""];
    this.#page.refresh();
  }

  get #toShow() {
    return `${this.#draft.version} ${this.#draft.pathOf("outline")}`;
  }

  #showDraft() {
    const draft = this.#draft;
    const [{ site, outline, plan }, { typos }] = [draft.floor, draft];
    this.#shown = this.#toShow;
    const bounds = outline && boundsOf(outline.map(pointOf));
    const sizes_m = bounds && [bounds.max.x_m - bounds.min.x_m, bounds.max.y_m - bounds.min.y_m];
    fill(input("name"), site.name);
    select("device").value = site.device ?? "";
    part("device-note").hidden = !SCANNERS.includes(site.device ?? "");
    button("plan-load").dataset.path = draft.pathOf("plan");
    button("outline-corners").dataset.path = draft.pathOf("outline");
    SIZES.forEach((size, axis) => {
      const path = (input(`outline-${size}`).dataset.path = `${draft.pathOf("outline")}#${size}`);
      fill(
        input(`outline-${size}`),
        typos.get(path)?.text ?? (sizes_m && toMillimetre(sizes_m[axis])),
      );
    });
    setText(part("outline-area"), outline ? `${areaOf(outline).toFixed(1)} m²` : "");
    button("outline-corners").disabled = !outline;
    for (const id of ["tool-scale", "tool-origin", "plan-remove"]) button(id).disabled = !plan;
    this.#rows.show(this.#chosen);
    this.#page.map.redrawFloor();
  }

  async #loadImage() {
    const [{ map, refresh }, draft] = [this.#page, this.#draft];
    const file = input("plan-file").files?.[0];
    input("plan-file").value = "";
    if (!file) return;
    try {
      if (file.size > MOST_IMAGE_MB * 1e6)
        throw new Error(`a plan image has at most ${MOST_IMAGE_MB} MB`);
      const image = draft.hold(file, await decodeImage(file));
      const { min, max } = floorBounds(draft.floor);
      const guess = {
        lower_left: cornerOf(min),
        width_m: Math.max(toMillimetre(max.x_m - min.x_m), 1),
      };
      this.#imageMistake = null;
      const plan = { ...(draft.floor.plan ?? guess), image };
      draft.edit((site) => (draft.storeyIn(site).plan = plan));
    } catch (failure) {
      this.#imageMistake = failure instanceof Error ? failure.message : String(failure);
      return refresh();
    }
    map.fit();
    this.#sketch.finish();
    this.#sketch.use(TOOLS.scale);
  }
}
