// The tags on the map, live or replayed: where each is, and where it has just been.

/** @import {Point} from "../geometry.js" */
import { towards } from "../geometry.js";

/**
 * @typedef {object} Fix As the reader sends it.
 * @property {string} tag
 * @property {string | null} time
 * @property {number | null} x_m
 * @property {number | null} y_m
 * @property {number | null} radius_m
 * @property {string} [floor]
 * @property {string} [status]
 * @property {Point} [truth]
 */
/** @typedef {"live" | "stale" | "away" | "unknown"} Presence */
/** @typedef {Fix & {name: string | null, group: string | null, presence: Presence, zones: string[], battery_v: number | null}} Report */

const TRAIL_MS = 20_000;
/** Faster fixes move the tag without adding to its trail. */
const TRAIL_STEP_MS = 400;
/** A tag glides to each new fix for this long, on the wall clock. */
const GLIDE_MS = 600;

/** @type {Record<string, string | undefined>} */
const REASONS = {
  never_heard: "Not heard yet",
  no_model: "Heard, but there is no model to place it",
  nothing_heard: "No fix: it hears no anchor",
  wrong_kind: "No fix: the model is for other hardware",
  too_few_ranges: "No fix: too few anchors answer",
  implausible_ranges: "No fix: its ranges fit no place",
  stale: "Has missed its last reports",
  away: "Away: silent for long",
  unknown: "Unknown: its receiver is not reporting",
};

/** The number of a tag's colour, which is the same in every browser and every view. */
export const colourOf = (/** @type {string} */ id) =>
  [...id].reduce((hash, letter) => (hash * 31 + letter.charCodeAt(0)) % 65_521, 0);

export class Tag {
  /** @type {Presence} */
  presence = "live";
  status = "ok";
  /** @type {string | null} */
  group = null;
  /** Whether it is heard while the site has no model. */
  lacksModel = false;
  /** @type {string[]} */
  zones = [];
  /** @type {number | null} */
  battery_v = null;
  /** @type {(Point & {radius_m: number, time_ms: number, outside: boolean, floor?: string}) | null} Its last fix, however old. */
  fix = null;
  /** @type {(Point & {time_ms: number})[]} Earlier fixes, oldest first. */
  trail = [];
  /** @type {Point | null} Known only in a simulation. */
  truth = null;
  /** @type {{from: Point, truthFrom: Point | null, began_ms: number} | null} */
  #glide = null;

  /** @param {string} id */
  constructor(id) {
    this.id = id;
    this.name = id;
    this.colour = colourOf(id);
  }

  /** Why it has no present position, if it has none. */
  get trouble() {
    if (this.lacksModel) return REASONS.no_model;
    const cause =
      this.presence === "live" || this.status === "never_heard" ? this.status : this.presence;
    if (cause === "ok" || cause === "outside") return null;
    return REASONS[cause] ?? `No fix: ${cause.replaceAll("_", " ")}`;
  }

  /** @param {Fix} fix */
  take({ time, x_m, y_m, radius_m, floor, status = "ok", truth }) {
    this.status = status;
    const [before, time_ms] = [this.fix, Date.parse(time ?? "")];
    // A floor may be renamed under a fix that stays.
    if (before?.time_ms === time_ms) before.floor = floor;
    if (x_m === null || y_m === null || radius_m === null || before?.time_ms === time_ms) return;
    const now_ms = performance.now();
    const shown = this.shownAt(now_ms);
    this.#glide = shown && { from: shown.place, truthFrom: shown.truth, began_ms: now_ms };
    if (before && time_ms < before.time_ms) this.trail = [];
    else if (before && before.time_ms - (this.trail.at(-1)?.time_ms ?? 0) >= TRAIL_STEP_MS)
      this.trail.push(before);
    this.trail = this.trail.filter((past) => time_ms - past.time_ms <= TRAIL_MS);
    if (before?.floor !== floor) this.forgetPast();
    this.fix = { x_m, y_m, radius_m, floor, time_ms, outside: status === "outside" };
    this.truth = truth ?? null;
  }

  /** @param {Report} report */
  takeReport(report) {
    this.name = report.name ?? this.id;
    this.group = report.group;
    this.presence = report.presence;
    this.zones = report.zones;
    this.battery_v = report.battery_v;
    if (report.time === null) this.fix = null;
    this.take(report);
  }

  forgetPast() {
    [this.trail, this.#glide] = [[], null];
  }

  /**
   * Where to draw it, on its way to its last fix.
   * @param {number} now_ms
   * @returns {{place: Point, truth: Point | null, gliding: boolean} | null}
   */
  shownAt(now_ms) {
    const { fix, truth } = this;
    const glide = this.#glide;
    const share = glide ? (now_ms - glide.began_ms) / GLIDE_MS : 1;
    if (!fix || !glide || share >= 1) return fix && { place: fix, truth, gliding: false };
    const eased = 1 - (1 - share) ** 2;
    return {
      place: towards(glide.from, fix, eased),
      truth: truth && towards(glide.truthFrom ?? truth, truth, eased),
      gliding: true,
    };
  }
}

/** @extends {Map<string, Tag>} */
export class Tags extends Map {
  /** @param {string} id */
  admit(id) {
    const tag = this.get(id) ?? new Tag(id);
    this.set(id, tag);
    return tag;
  }
}
