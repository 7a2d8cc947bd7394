// The set-up view: the plan image, the outline, anchors and zones.

/** @import {Point} from "../geometry.js" */
/** @import {Feed} from "../live/feed.js" */
/** @import {FloorMap} from "../map/map.js" */
/** @import {Painter} from "../map/painter.js" */
/** @import {SavedSite} from "../site.js" */
/** @import {Tool} from "./tools.js" */
import { button, input, numberIn, part, setText } from "../dom.js";
import {
  areaOf,
  boundsOf,
  cornerOf,
  distance,
  pointOf,
  rectangle,
  toMillimetre,
} from "../geometry.js";
import { floorBounds } from "../map/floor.js";
import { decodeImage } from "../site.js";
import { Draft } from "./draft.js";
import { fill, showAnchorsAndZones } from "./rows.js";
import { TOOLS, grab, handles, scalePlan } from "./tools.js";

const MOST_IMAGE_MB = 20;

export class SetupView {
  #map;
  #saved;
  #feed;
  #draft;
  /** @type {Tool | undefined} */
  #tool;
  /** @type {Point[]} */
  #picked = [];
  /** What the footer says while there is nothing to save. */
  #standing = "";

  /**
   * @param {FloorMap} map
   * @param {SavedSite} saved
   * @param {Feed} feed
   */
  constructor(map, saved, feed) {
    this.#map = map;
    this.#saved = saved;
    this.#feed = feed;
    const draft = (this.#draft = new Draft(saved, () => this.#show()));
    saved.addEventListener("change", () => this.#show());
    addEventListener("beforeunload", (event) => draft.isUnsaved && event.preventDefault());
    addEventListener(
      "keydown",
      (event) => event.key === "Escape" && this.#tool && this.#use(undefined),
    );

    for (const [name, tool] of Object.entries(TOOLS)) {
      button(`tool-${name}`).onclick = () => this.#use(this.#tool === tool ? undefined : tool);
    }
    input("name").onchange = () =>
      draft.edit((site) => (site.name = input("name").value.trim() || null));
    button("plan-load").onclick = () => input("plan-file").click();
    input("plan-file").onchange = () => this.#loadImage();
    button("plan-remove").onclick = () => {
      draft.edit((site) => (site.plan = null));
      this.#use(undefined);
    };
    button("scale-apply").onclick = () => this.#applyScale();
    input("scale-distance").onkeydown = (event) =>
      void (event.key === "Enter" && this.#applyScale());
    input("outline-width").onchange = input("outline-depth").onchange = () => this.#makeRectangle();
    button("undo").onclick = () => draft.undo();
    button("discard").onclick = () => draft.discard();
    button("save").onclick = () => this.#save();
  }

  enter() {
    this.#use(undefined);
    this.#show();
  }

  tick() {
    setText(part("unplaced"), this.#feed.unplaced ?? "");
  }

  floor() {
    return this.#draft.floor;
  }

  anchorTone() {
    return /** @type {const} */ ("wall");
  }

  /** @type {(at: Point, reach_m: number) => ((to: Point) => void) | undefined} */
  grab(at, reach_m) {
    return this.#tool && this.#tool !== TOOLS.anchors ? undefined : grab(this.#draft, at, reach_m);
  }

  /** @type {(at: Point, reach_m: number) => void} */
  pick(at, reach_m) {
    const tool = this.#tool;
    if (!tool) return;
    if (tool === TOOLS.scale && this.#picked.length === 2) this.#picked = [];
    const picked = this.#picked;
    const closed = tool.closes && picked.length >= 3 && distance(picked[0], at) <= reach_m;
    if (!closed) picked.push(tool.exact ? at : this.#map.view.snap(at));
    const next = tool.closes && !closed ? "more" : tool.take(this.#draft, picked);
    if (next === "more") this.#showTool();
    else this.#use(next === "again" ? tool : undefined);
    if (tool === TOOLS.scale && picked.length === 2) input("scale-distance").focus();
  }

  /** @param {Painter} painter */
  draw(painter) {
    const { accent, floor, wall } = painter.palette;
    const { site } = this.#draft;
    const all = handles(site);
    for (const { at } of all.slice(0, all.length - site.anchors.length)) {
      painter.disc(at, 3.5, { fill: floor, stroke: wall, width: 1.5 });
    }
    const measured = this.#tool === TOOLS.scale && this.#picked.length === 2;
    const aim = this.#map.aim && !measured ? [this.#map.aim] : [];
    painter.line([...this.#picked, ...aim], { stroke: accent, width: 2 });
    this.#picked.forEach((at, index) => {
      painter.disc(at, index === 0 ? 7 : 5, { fill: accent, stroke: floor, width: 2 });
    });
  }

  /** @param {Tool | undefined} tool */
  #use(tool) {
    this.#tool = tool;
    this.#picked = [];
    this.#showTool();
  }

  #showTool() {
    for (const [name, tool] of Object.entries(TOOLS)) {
      button(`tool-${name}`).ariaPressed = String(tool === this.#tool);
    }
    part("scale-form").hidden = this.#tool !== TOOLS.scale || this.#picked.length < 2;
    this.#map.ask(this.#tool?.hint(this.#picked) ?? null);
  }

  #show() {
    const { site, isUnsaved } = this.#draft;
    const bounds = site.outline && boundsOf(site.outline.map(pointOf));
    fill(input("name"), site.name);
    fill(input("outline-width"), bounds && toMillimetre(bounds.max.x_m - bounds.min.x_m));
    fill(input("outline-depth"), bounds && toMillimetre(bounds.max.y_m - bounds.min.y_m));
    input("outline-width").disabled = input("outline-depth").disabled =
      (site.outline?.length ?? 4) !== 4;
    setText(part("outline-area"), site.outline ? `${areaOf(site.outline).toFixed(1)} m²` : "");
    for (const id of ["tool-scale", "tool-origin", "plan-remove"]) button(id).disabled = !site.plan;
    for (const id of ["undo", "discard"]) button(id).disabled = !isUnsaved;
    setText(part("setup-message"), isUnsaved ? this.#consequence() : this.#standing);
    showAnchorsAndZones(this.#draft);
    this.#map.redrawFloor();
  }

  #consequence() {
    const before = new Map(this.#saved.floor.site.anchors.map((anchor) => [anchor.name, anchor]));
    const moved = this.#draft.site.anchors.find((anchor) => {
      const old = before.get(anchor.saved_as ?? "");
      return old && distance(old, anchor) > 0;
    });
    const advice = `If the board at ${moved?.name} has really moved, survey the area around it again.`;
    return moved ? `Not saved yet. ${advice}` : "Not saved yet.";
  }

  async #loadImage() {
    const upload = input("plan-file").files?.[0];
    input("plan-file").value = "";
    if (!upload) return;
    if (upload.size > MOST_IMAGE_MB * 1e6)
      throw new Error(`a plan image has at most ${MOST_IMAGE_MB} MB`);
    const image = await decodeImage(upload);
    const { min, max } = floorBounds(this.#draft.floor);
    this.#draft.edit((site, step) => {
      const guess = {
        lower_left: cornerOf(min),
        width_m: Math.max(toMillimetre(max.x_m - min.x_m), 1),
      };
      site.plan = { ...(site.plan ?? guess), image: upload.name };
      Object.assign(step, { image, upload });
    });
    this.#map.fit();
    this.#use(TOOLS.scale);
  }

  #applyScale() {
    const factor =
      (numberIn(input("scale-distance")) ?? 0) / distance(this.#picked[0], this.#picked[1]);
    if (!(factor > 0 && Number.isFinite(factor))) {
      throw new Error("pick two different points, and enter their distance in metres");
    }
    this.#draft.edit((site) => scalePlan(site, factor));
    input("scale-distance").value = "";
    this.#use(undefined);
    this.#map.fit();
  }

  #makeRectangle() {
    const [width_m, depth_m] = [numberIn(input("outline-width")), numberIn(input("outline-depth"))];
    if (!width_m || !depth_m) return;
    this.#draft.edit((site) => {
      const { min } = boundsOf((site.outline ?? [[0, 0]]).map(pointOf));
      const max = { x_m: toMillimetre(min.x_m + width_m), y_m: toMillimetre(min.y_m + depth_m) };
      site.outline = rectangle({ min, max }).map(cornerOf);
    });
    this.#map.fit();
  }

  async #save() {
    const invalid = part("setup-panel").querySelector("input[aria-invalid=true]");
    if (invalid instanceof HTMLInputElement) {
      invalid.focus();
      throw new Error(`“${invalid.value}” is not a number`);
    }
    this.#use(undefined);
    if (this.#draft.isUnsaved) {
      // An edit made meanwhile would be lost.
      document.body.inert = true;
      await this.#draft.save().finally(() => (document.body.inert = false));
      button("save").focus();
    }
    this.#standing = "Saved to the site's folder.";
    this.#show();
  }
}
