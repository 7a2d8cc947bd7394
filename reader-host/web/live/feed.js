// The tags and anchors as they are now.

/** @import {FloorMap} from "../map/map.js" */
/** @import {Tone} from "../map/floor.js" */
/** @import {Reader} from "../reader/reader.js" */
/** @import {State} from "../reader/state.js" */
/** @import {Report} from "./tags.js" */
import { byName } from "../dom.js";
import { distance } from "../geometry.js";
import { Tags } from "./tags.js";

const MOST_UNPLACED = 12;
const RUNNING_FIXES = 200;
const ANCHOR_TONES = /** @type {const} */ ({ unheard: "wall", silent: "bad", suspect: "warn" });

export class Feed {
  tags = new Tags();
  /** @type {{error_m: number, inside: boolean}[]} The latest fixes whose truth is known. */
  scores = [];
  /** @type {Map<string, Tone> | null} Of those that are not heard, while that is known. */
  #anchorTones = null;
  #erasures = 0;
  #reader;

  /**
   * @param {Reader} reader
   * @param {FloorMap} map
   */
  constructor(reader, map) {
    this.#reader = reader;
    reader.addEventListener("state", () => reader.state && this.#takeTags(reader.state));
    reader.addEventListener("change", () => {
      const before = String(this.#anchorTones && [...this.#anchorTones]);
      const states = reader.state && !reader.trouble ? Object.entries(reader.state.anchors) : null;
      this.#anchorTones = states && new Map(states.map(([name, it]) => [name, ANCHOR_TONES[it]]));
      if (String(this.#anchorTones && [...this.#anchorTones]) === before) map.redraw();
      else map.redrawFloor();
    });
  }

  /**
   * @param {string} anchor
   * @returns {Tone}
   */
  anchorTone(anchor) {
    return this.#anchorTones ? (this.#anchorTones.get(anchor) ?? "good") : "wall";
  }

  /** @param {string} id */
  nameOf(id) {
    return this.tags.get(id)?.name ?? id;
  }

  /** The groups that tags are in, in order. */
  get groups() {
    return [...new Set([...this.tags.values()].flatMap((tag) => tag.group ?? []))].sort(byName);
  }

  /** A sentence on the boards that tags hear and the site lacks, if there are any. */
  get unplaced() {
    const names = this.#reader.state?.unknown_nodes.toSorted(byName).slice(0, MOST_UNPLACED) ?? [];
    return names.length > 0 ? `Heard, but not among the anchors: ${names.join(", ")}` : null;
  }

  /** @param {State} state */
  #takeTags({ tags: { is_whole, erasures, changed }, survey }) {
    // An erased tag may have been heard again already, and must not keep its trail.
    if (erasures !== this.#erasures) for (const tag of this.tags.values()) tag.forgetPast();
    this.#erasures = erasures;
    const known = new Set(changed.map((report) => report.tag));
    for (const id of this.tags.keys()) if (is_whole && !known.has(id)) this.tags.delete(id);
    for (const report of changed) this.#takeReport(report);
    const unlocated = new Set(survey.carriers);
    for (const tag of this.tags.values()) tag.lacksModel = unlocated.has(tag.id);
  }

  /** @param {Report} report */
  #takeReport(report) {
    const tag = this.tags.admit(report.tag);
    const before = tag.fix;
    tag.takeReport(report);
    if (!tag.fix || tag.fix === before || !tag.truth) return;
    const error_m = distance(tag.fix, tag.truth);
    if (this.scores.push({ error_m, inside: error_m <= tag.fix.radius_m }) > RUNNING_FIXES)
      this.scores.shift();
  }
}
