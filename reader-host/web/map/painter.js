// Shapes on the canvas, placed in metres and sized in pixels.

/** @import {Point} from "../geometry.js" */
/** @import {Viewport} from "./viewport.js" */

/** @typedef {{fill?: string, stroke?: string, width?: number, alpha?: number, dash?: number[]}} Style */
/** @typedef {ReturnType<typeof readPalette>} Palette */

/** The style sheet's colours, which follow the system's light or dark mode. */
export function readPalette() {
  const style = getComputedStyle(document.documentElement);
  const read = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`).trim();
  const names = /** @type {const} */ ([
    "paper",
    "ground",
    "floor",
    "line",
    "grid",
    "ink",
    "muted",
    "wall",
    "accent",
    "good",
    "warn",
    "bad",
  ]);
  const colours = /** @type {Record<typeof names[number], string>} */ (
    Object.fromEntries(names.map((name) => [name, read(name)]))
  );
  return {
    ...colours,
    series: read("series").split(/\s+/),
    font: getComputedStyle(document.body).fontFamily,
  };
}

export class Painter {
  palette = readPalette();

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Viewport} view
   */
  constructor(context, view) {
    this.context = context;
    this.view = view;
  }

  /** @param {number} index */
  series(index) {
    return this.palette.series[index % this.palette.series.length];
  }

  /** @type {(points: Point[], style: Style) => void} */
  line(points, style) {
    this.#trace(points);
    this.#paint(style);
  }

  /** @type {(points: Point[], style: Style) => void} */
  polygon(points, style) {
    this.#trace(points);
    this.context.closePath();
    this.#paint(style);
  }

  /** @type {(at: Point, radius: number, style: Style) => void} */
  disc(at, radius, style) {
    this.context.beginPath();
    this.context.arc(this.view.x(at.x_m), this.view.y(at.y_m), radius, 0, 2 * Math.PI);
    this.#paint(style);
  }

  /** @type {(at: Point, radius: number, style: Style) => void} */
  diamond(at, radius, style) {
    const reach_m = radius / this.view.pixelsPerM;
    const steps = [
      [0, 1],
      [1, 0],
      [0, -1],
      [-1, 0],
    ];
    this.polygon(
      steps.map(([x, y]) => ({ x_m: at.x_m + x * reach_m, y_m: at.y_m + y * reach_m })),
      style,
    );
  }

  /** @type {(at: Point, radius: number, style: Style) => void} */
  cross({ x_m, y_m }, radius, style) {
    const reach_m = radius / this.view.pixelsPerM;
    this.line(
      [
        { x_m: x_m - reach_m, y_m },
        { x_m: x_m + reach_m, y_m },
      ],
      style,
    );
    this.line(
      [
        { x_m, y_m: y_m - reach_m },
        { x_m, y_m: y_m + reach_m },
      ],
      style,
    );
  }

  /**
   * Text with a halo, so that it can be read over anything.
   * @param {string} text
   * @param {Point} at
   * @param {{dx?: number, dy?: number, fill?: string, size?: number, align?: CanvasTextAlign, room?: number}} style
   *   Text that is wider than `room` is cut short.
   */
  label(
    text,
    at,
    { dx = 0, dy = 0, fill = this.palette.ink, size = 12, align = "center", room = 180 },
  ) {
    const { context, view } = this;
    context.font = `600 ${size}px ${this.palette.font}`;
    const share = room / context.measureText(text).width;
    const letters = [...text];
    const shown =
      share < 1 ? `${letters.slice(0, Math.max(share * letters.length - 1, 1)).join("")}…` : text;
    context.textAlign = align;
    context.textBaseline = "middle";
    context.lineWidth = 3;
    context.strokeStyle = this.palette.floor;
    context.fillStyle = fill;
    context.strokeText(shown, view.x(at.x_m) + dx, view.y(at.y_m) + dy);
    context.fillText(shown, view.x(at.x_m) + dx, view.y(at.y_m) + dy);
  }

  /** @param {Point[]} points */
  #trace(points) {
    this.context.beginPath();
    for (const { x_m, y_m } of points) this.context.lineTo(this.view.x(x_m), this.view.y(y_m));
  }

  /** @param {Style} style */
  #paint({ fill, stroke, width = 1, alpha = 1, dash }) {
    const { context } = this;
    context.globalAlpha = alpha;
    if (fill) {
      context.fillStyle = fill;
      context.fill();
    }
    if (stroke) {
      context.strokeStyle = stroke;
      context.lineWidth = width;
      if (dash) context.setLineDash(dash);
      context.stroke();
      if (dash) context.setLineDash([]);
    }
    context.globalAlpha = 1;
  }
}
