// The tags as history has them, carried forward from one moment.

/** @import {ZoneEvent} from "./events.js" */
/** @import {Fix} from "./tags.js" */
import { ask } from "../api.js";
import { Tags } from "./tags.js";

/** @typedef {Fix & {time: string}} StoredFix */
/** @typedef {{stale_s: number, away_s: number}} Patience */
/**
 * @typedef {object} Moment
 * @property {(StoredFix & {zones: string[]})[]} tags
 * @property {Patience} usual
 * @property {Record<string, Patience>} slow For each tag that reports too rarely for the usual.
 */

const MOST_ROWS = 30_000;

export const iso = (/** @type {number} */ time_ms) => new Date(time_ms).toISOString();

export class Playback {
  tags = new Tags();
  /** @type {((StoredFix | ZoneEvent) & {time_ms: number})[]} Fetched, and not shown yet. */
  #ahead = [];
  /** All before this has been fetched. */
  #fetchedTo_ms;
  #usual;
  #slow;

  /** @param {number} time_ms */
  static async from(time_ms) {
    return new Playback(time_ms, await ask("history/moment", { query: { at: iso(time_ms) } }));
  }

  /**
   * @param {number} time_ms
   * @param {Moment} moment
   */
  constructor(time_ms, { tags, usual, slow }) {
    this.#fetchedTo_ms = Math.floor(time_ms) + 1;
    this.#usual = usual;
    this.#slow = new Map(Object.entries(slow));
    for (const place of tags) {
      const tag = this.tags.admit(place.tag);
      tag.take(place);
      tag.zones = place.zones;
    }
  }

  /**
   * A tag goes stale and away after as long as it did then.
   * @param {number} time_ms
   * @param {number} ahead_ms How much more to fetch, if anything must be.
   */
  async advance(time_ms, ahead_ms) {
    while (this.#fetchedTo_ms <= time_ms) await this.#fetch(Math.ceil(time_ms + ahead_ms));
    const due = this.#ahead.findLastIndex((it) => it.time_ms <= time_ms) + 1;
    for (const it of this.#ahead.splice(0, due)) {
      const tag = this.tags.admit(it.tag);
      if (!("zone" in it)) tag.take(it);
      else
        tag.zones = [
          ...tag.zones.filter((zone) => zone !== it.zone),
          ...(it.type === "entry" ? [it.zone] : []),
        ];
    }
    for (const tag of this.tags.values()) {
      const { stale_s, away_s } = this.#slow.get(tag.id) ?? this.#usual;
      const silent_s = (time_ms - (tag.fix?.time_ms ?? 0)) / 1000;
      tag.presence = silent_s < stale_s ? "live" : "stale";
      if (silent_s >= away_s) this.tags.delete(tag.id);
    }
  }

  /** @param {number} to_ms */
  async #fetch(to_ms) {
    const query = { from: iso(this.#fetchedTo_ms), limit: MOST_ROWS };
    const { fixes, next } = await ask("history/fixes", { query: { ...query, to: iso(to_ms) } });
    const to = next ?? iso(to_ms);
    const { events } = await ask("events", { query: { ...query, to } });
    const dated = [...fixes, ...events].map((it) => ({ ...it, time_ms: Date.parse(it.time) }));
    this.#ahead = this.#ahead.concat(dated.sort((a, b) => a.time_ms - b.time_ms));
    this.#fetchedTo_ms = Date.parse(to);
  }
}
