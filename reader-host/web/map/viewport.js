// The one place where metres, with y up, become pixels, with y down.

/** @import {Bounds, Point} from "../geometry.js" */
import { roundStep, toMillimetre, towards } from "../geometry.js";

/** The strips along the left and bottom edges that hold the axes' labels. */
export const RULER_PX = { left: 40, bottom: 24 };
const PIXELS_PER_M = { least: 0.05, most: 2000 };
/** A fitted floor keeps clear of the zoom buttons on the right. */
export const BUTTONS_PX = 36;
const SNAP_PX = 2;

export class Viewport {
  width = 1;
  height = 1;
  pixelsPerM = 50;
  /** @type {Point} */
  centre = { x_m: 0, y_m: 0 };

  /** @param {number} x_m */
  x(x_m) {
    return (x_m - this.centre.x_m) * this.pixelsPerM + (this.width + RULER_PX.left) / 2;
  }

  /** @param {number} y_m */
  y(y_m) {
    return (this.centre.y_m - y_m) * this.pixelsPerM + (this.height - RULER_PX.bottom) / 2;
  }

  /** @type {(x: number, y: number) => Point} */
  pointAt(x, y) {
    return { x_m: (x - this.x(0)) / this.pixelsPerM, y_m: (this.y(0) - y) / this.pixelsPerM };
  }

  /** @returns {Bounds} */
  visible() {
    return { min: this.pointAt(0, this.height), max: this.pointAt(this.width, 0) };
  }

  /**
   * The nearest round position that can be told from its neighbours at this zoom.
   * @type {(point: Point) => Point}
   */
  snap({ x_m, y_m }) {
    const step = roundStep(SNAP_PX / this.pixelsPerM);
    const round = (/** @type {number} */ metres) => toMillimetre(Math.round(metres / step) * step);
    return { x_m: round(x_m), y_m: round(y_m) };
  }

  /** @param {Bounds} bounds */
  fit({ min, max }) {
    const margin = 0.075 * Math.min(this.width, this.height);
    const across =
      (this.width - RULER_PX.left - BUTTONS_PX - 2 * margin) / Math.max(max.x_m - min.x_m, 1);
    const up = (this.height - RULER_PX.bottom - 2 * margin) / Math.max(max.y_m - min.y_m, 1);
    this.pixelsPerM = Math.max(Math.min(across, up), PIXELS_PER_M.least);
    this.centre = towards(min, max, 0.5);
    this.pan(-BUTTONS_PX / 2, 0);
  }

  /** @type {(dx: number, dy: number) => void} */
  pan(dx, dy) {
    const { x_m, y_m } = this.centre;
    this.centre = { x_m: x_m - dx / this.pixelsPerM, y_m: y_m + dy / this.pixelsPerM };
  }

  /**
   * @param {number} factor
   * @param {Point} still The place that stays where it is on the screen.
   */
  zoom(factor, still = this.centre) {
    const before = this.pixelsPerM;
    this.pixelsPerM = Math.min(Math.max(before * factor, PIXELS_PER_M.least), PIXELS_PER_M.most);
    this.centre = towards(still, this.centre, before / this.pixelsPerM);
  }
}
