// Shapes on the canvas, placed in metres and sized in pixels.

/** @import {Point} from "../geometry.js" */
/** @import {Label, LabelStyle} from "./labels.js" */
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
  /** @type {Label[]} */
  labels = [];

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
   * Asks for a label, which is placed once all are known.
   * @type {(text: string, at: Point, style: LabelStyle) => void}
   */
  label(text, at, style) {
    this.labels.push({ text, at, ...style });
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
