// The room, point, line or area that the user means. Its fields hold it, so picking and typing agree.

/** @import {Point} from "../geometry.js" */
import { button, input, part, select, setText } from "../dom.js";
import { mark, optional, readField, readLength } from "../fields.js";
import { isSameName } from "../floors.js";
import { boundsOf, distance, holds, nearest } from "../geometry.js";

/** @typedef {{id: string, zone: string | null, ends: Point[] | null, places: Point[], samples: number}} Entry */
/** @typedef {typeof SHAPES[number]} Shape */

const SHAPES = /** @type {const} */ (["room", "point", "line", "area"]);
const PLACES = ["point", "end"];
const PLACE_COUNTS = { room: 0, point: 1, line: 2, area: 2 };
const CAPTIONS = {
  room: ["", ""],
  point: ["", ""],
  line: ["Start ", "End "],
  area: ["From ", "To "],
};
/** The survey's file has positions to the millimetre. */
const SAME_PLACE_M = 0.001;

/** @type {(a: Point, b: Point) => boolean} */
export const isSamePlace = (a, b) => distance(a, b) < SAME_PLACE_M;

const fieldsOf = (/** @type {string} */ place) =>
  ["x", "y"].map((axis) => input(`${place}-${axis}`));

export class Choice {
  /** @type {Shape} */
  shape = "point";
  /** Whether it is what the reader proposed, which moves on as the survey does. */
  isProposed = true;
  /** Whether the user has chosen the shape. Until then, the reader does. */
  isShapeChosen = false;
  /** @type {string | null} The zone, if the shape is a room. */
  room = null;
  #changed;

  /** @param {() => void} changed */
  constructor(changed) {
    this.#changed = changed;
    for (const shape of SHAPES) {
      button(`pick-${shape}`).onclick = () => {
        this.reset(shape);
        this.isShapeChosen = true;
        changed();
      };
    }
    select("survey-room").onchange = () => this.pickRoom(select("survey-room").value);
    for (const field of PLACES.flatMap(fieldsOf)) {
      field.onchange = () => readField(field, optional(readLength));
      field.oninput = () => {
        this.isProposed = false;
        if (!optional(readLength)(field.value).mistake) mark(field, null);
        changed();
      };
    }
  }

  /** The point, a line's ends or an area's corners, as far as they are known. */
  get places() {
    const read = PLACES.slice(0, this.#needed).map((place) => {
      const [x_m, y_m] = fieldsOf(place).map((field) => readLength(field.value).value);
      return x_m === undefined || y_m === undefined ? null : { x_m, y_m };
    });
    return read[0] ? read.filter((place) => place !== null) : [];
  }

  set places(places) {
    PLACES.forEach((place, index) =>
      fieldsOf(place).forEach((field, axis) => {
        field.value = String(places[index]?.[axis ? "y_m" : "x_m"] ?? "");
        mark(field, null);
      }),
    );
  }

  get isComplete() {
    return this.shape === "room" ? this.room !== null : this.places.length === this.#needed;
  }

  get #needed() {
    return PLACE_COUNTS[this.shape];
  }

  /** @param {Shape} shape */
  reset(shape) {
    [this.shape, this.places, this.room] = [shape, [], null];
    this.isProposed = shape === "point" || shape === "room";
  }

  /** @param {string | undefined} name */
  pickRoom(name) {
    [this.room, this.isProposed] = [name || null, false];
    this.#changed();
  }

  /**
   * @param {Point} at
   * @param {Point} snapped The same place, rounded.
   * @param {number} reach_m
   * @param {Entry[]} entries
   * @param {Point[]} stops
   */
  pick(at, snapped, reach_m, entries, stops) {
    const points = entries.filter((entry) => !entry.ends).flatMap((entry) => entry.places);
    const begun = this.places.length === 1 && this.shape !== "point" ? this.places : [];
    const walked = entries.filter(
      (entry) => entry.ends && this.shape === "line" && begun.length === 0,
    );
    const passes = (/** @type {Entry} */ entry) => nearest(entry.places, (it) => it, at, reach_m);
    const line = nearest(walked, passes, at, reach_m);
    const known =
      this.shape === "point" ? nearest([...stops, ...points], (it) => it, at, reach_m) : null;
    [this.places, this.isProposed] = [line?.ends ?? [...begun, known ?? snapped], false];
    this.#changed();
  }

  /**
   * What has been recorded there already. An area may hold only a part of a line.
   * @param {Entry[]} entries
   * @returns {Entry[]}
   */
  held(entries) {
    const { places, shape } = this;
    if (!this.isComplete) return [];
    if (shape === "room") return entries.filter(({ zone }) => zone && isSameName(zone, this.room));
    if (shape === "line")
      return entries
        .filter(({ ends }) => ends?.every((end, index) => isSamePlace(end, places[index])))
        .slice(-1);
    if (shape === "point")
      return entries.filter(
        (it) => !it.ends && it.places.some((place) => isSamePlace(place, places[0])),
      );
    const area = boundsOf(places);
    return entries.flatMap((entry) => {
      const inside = entry.places.filter((place) => holds(area, place));
      const samples = entry.ends ? inside.length : entry.samples;
      return inside.length > 0 ? [{ ...entry, places: inside, samples }] : [];
    });
  }

  show() {
    for (const shape of SHAPES) button(`pick-${shape}`).ariaPressed = String(shape === this.shape);
    part("place-fields").hidden = this.shape === "room";
    part("room-field").hidden = this.shape !== "room";
    part("place-fields").classList.toggle("large", this.shape === "point");
    PLACES.forEach((place, index) =>
      fieldsOf(place).forEach((field, axis) => {
        const label = field.parentElement ?? field;
        label.hidden = index >= this.#needed;
        setText(label.children[0], `${CAPTIONS[this.shape][index]}${"xy"[axis]} (m)`);
      }),
    );
  }
}
