// The canvas. It is drawn only when something changed, and its floor only when that did.

/** @import {Point} from "../geometry.js" */
/** @import {Floor} from "../floors.js" */
/** @import {Tone} from "./floor.js" */
import { button, part, setText } from "../dom.js";
import { boundsOf, holds } from "../geometry.js";
import { drawAnchors, drawAxes, drawFloor, floorBounds } from "./floor.js";
import { ZOOM_STEP, listenToKeys, listenToPointers } from "./gestures.js";
import { RANKS, around, drawLabels } from "./labels.js";
import { Painter, readPalette } from "./painter.js";
import { Viewport } from "./viewport.js";

/**
 * What one of the page's views adds to the map.
 * @typedef {object} Layer
 * @property {() => Floor} floor
 * @property {() => Point[]} [beyond] Places off the floor that a fitted map shows too.
 * @property {(anchor: string) => Tone} anchorTone
 * @property {(painter: Painter) => void} [drawStill] Under the anchors, and only with the floor.
 * @property {(painter: Painter) => boolean | void} draw True while it is animating.
 * @property {(at: Point, reach_m: number) => void} pick
 * @property {() => void} [pickTwice] A double click, whose first half has been picked.
 * @property {(at: Point, reach_m: number) => ((to: Point) => void) | undefined} [grab]
 *   Something to carry along, instead of moving the map.
 */

export class FloorMap {
  view = new Viewport();
  /** @type {Layer | undefined} */
  layer;
  /** Whether the keyboard's crosshair shows. */
  steeredByKeys = false;
  /** @type {Point | null} */
  #pointer = null;
  #picking = false;
  #fitted = true;
  #floorStale = true;
  #awaitingFrame = false;
  #floorPainter;
  #painter;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.canvas = canvas;
    this.#painter = this.#painterOn(canvas);
    this.#floorPainter = this.#painterOn(document.createElement("canvas"));
    new ResizeObserver(() => this.#resize()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      this.#painter.palette = this.#floorPainter.palette = readPalette();
      this.redrawFloor();
    });
    listenToPointers(this);
    listenToKeys(this);
    button("zoom-in").onclick = () => this.move(() => this.view.zoom(ZOOM_STEP));
    button("zoom-out").onclick = () => this.move(() => this.view.zoom(1 / ZOOM_STEP));
    button("zoom-fit").onclick = () => this.fit();
  }

  /** Where a click or Enter would land, while a place is being asked for. */
  get aim() {
    const aim = this.steeredByKeys ? this.view.centre : this.#pointer;
    return this.#picking ? aim : null;
  }

  /**
   * Asks for a place to be picked, or stops asking.
   * @param {string | null} hint
   * @param {{finish?: () => void, cancel?: () => void}} ways What the user can do instead.
   */
  ask(hint, { finish, cancel } = {}) {
    this.#picking = hint !== null;
    this.canvas.classList.toggle("picking", this.#picking);
    part("hint").hidden = !this.#picking;
    setText(part("hint-text"), hint ?? "");
    Object.assign(button("hint-finish"), { hidden: !finish, onclick: finish });
    Object.assign(button("hint-cancel"), { hidden: !cancel, onclick: cancel });
    this.redraw();
  }

  /** @param {Point | null} pointer */
  hover(pointer) {
    this.#pointer = pointer;
    if (this.#picking) this.redraw();
  }

  /** Shows the whole floor, and what the layer has beyond it. */
  fit() {
    this.#fitted = true;
    if (this.layer) {
      const { min, max } = floorBounds(this.layer.floor());
      this.view.fit(boundsOf([min, max, ...(this.layer.beyond?.() ?? [])]));
    }
    this.redrawFloor();
  }

  /** Shows the whole floor, unless the user has moved the map. */
  refit() {
    if (this.#fitted) this.fit();
    this.redrawFloor();
  }

  /** @param {() => void} changeView */
  move(changeView) {
    changeView();
    this.#fitted = false;
    this.redrawFloor();
  }

  /** @param {Point} place */
  reveal(place) {
    if (!holds(this.view.visible(), place)) this.move(() => (this.view.centre = place));
  }

  redrawFloor() {
    this.#floorStale = true;
    this.redraw();
  }

  redraw() {
    if (!this.#awaitingFrame) requestAnimationFrame(() => this.#draw());
    this.#awaitingFrame = true;
  }

  /** @param {HTMLCanvasElement} canvas */
  #painterOn(canvas) {
    const context = canvas.getContext("2d");
    if (!context) throw new Error("this browser cannot draw the map");
    return new Painter(context, this.view);
  }

  #resize() {
    const { view, canvas } = this;
    [view.width, view.height] = [canvas.clientWidth || 1, canvas.clientHeight || 1];
    for (const { context } of [this.#painter, this.#floorPainter]) {
      context.canvas.width = Math.ceil(view.width * devicePixelRatio);
      context.canvas.height = Math.ceil(view.height * devicePixelRatio);
      context.scale(context.canvas.width / view.width, context.canvas.height / view.height);
      context.lineCap = context.lineJoin = "round";
    }
    this.refit();
  }

  #draw() {
    this.#awaitingFrame = false;
    const { layer, view, aim } = this;
    const painter = this.#painter;
    if (!layer) return;
    if (this.#floorStale) {
      this.#floorPainter.labels = [];
      drawFloor(this.#floorPainter, layer.floor());
      layer.drawStill?.(this.#floorPainter);
      drawAnchors(this.#floorPainter, layer.floor(), (anchor) => layer.anchorTone(anchor));
      this.#floorStale = false;
    }
    painter.context.drawImage(this.#floorPainter.context.canvas, 0, 0, view.width, view.height);
    painter.labels = [...this.#floorPainter.labels];
    if (layer.draw(painter)) this.redraw();
    if (this.steeredByKeys) painter.cross(view.centre, 12, { stroke: painter.palette.ink });
    if (aim) {
      const { x_m, y_m } = view.snap(aim);
      painter.label(`${x_m}, ${y_m}`, aim, { spots: around(12, [1, -1]), rank: RANKS.chosen });
    }
    drawLabels(painter, painter.labels);
    drawAxes(painter);
  }
}
