// Keeps tags, events and health in step with the reader, through any number of lost connections.

/** @import {FloorMap} from "../map/map.js" */
/** @import {Tone} from "../map/floor.js" */
/** @import {SavedSite} from "../site.js" */
/** @import {Fix, Report} from "./tags.js" */
import { eventsOf, get, pause, request } from "../api.js";
import { part, setText } from "../dom.js";
import { distance } from "../geometry.js";
import { Tags } from "./tags.js";

/** @typedef {{id: number, time: string, tag: string, zone: string, type: string, cause: string}} ZoneEvent */
/**
 * @typedef {object} Health
 * @property {"ok" | "degraded" | "blind"} status
 * @property {{message: string}[]} problems
 * @property {{method: string, trained: boolean} | null} model
 * @property {object | null} history
 * @property {object[]} inputs
 * @property {{name: string, state: "heard" | "unheard" | "silent" | "suspect"}[]} anchors
 * @property {{name: string}[]} unknown_nodes
 * @property {Report[]} tags
 */

export const MOST_EVENTS = 50;
const MOST_UNPLACED = 12;
const RUNNING_FIXES = 200;
const HEALTH_MS = 3000;
const RETRY_MS = 1500;
/** The reader sends a comment every 15 s, so a longer silence is a link that died unnoticed. */
const SILENCE_MS = 40_000;
const ANCHOR_TONES = /** @type {const} */ ({
  heard: "good",
  unheard: "wall",
  silent: "bad",
  suspect: "warn",
});
const STATES = {
  ok: ["good", "Live"],
  degraded: ["warn", "Needs attention"],
  blind: ["bad", "Cannot see"],
  offline: ["bad", "No connection"],
};

export class Feed {
  tags = new Tags();
  /** @type {ZoneEvent[]} Newest first. */
  events = [];
  /** @type {Health | null | undefined} Null once the reader has failed to answer. */
  health;
  /** @type {{error_m: number, inside: boolean}[]} The latest fixes whose truth is known. */
  scores = [];
  /** @type {Map<string, Tone>} */
  #anchorTones = new Map();
  #saved;
  #map;

  /**
   * @param {SavedSite} saved
   * @param {FloorMap} map
   */
  constructor(saved, map) {
    this.#saved = saved;
    this.#map = map;
  }

  /** @param {string} anchor */
  anchorTone(anchor) {
    return this.#anchorTones.get(anchor) ?? "wall";
  }

  /** A sentence on the boards that tags hear and the site lacks, if there are any. */
  get unplaced() {
    const names = this.health?.unknown_nodes.slice(0, MOST_UNPLACED).map(({ name }) => name) ?? [];
    return names.length > 0 ? `Heard, but not among the anchors: ${names.join(", ")}` : null;
  }

  async start() {
    for (;;) {
      const connection = new AbortController();
      const check = setInterval(
        () => this.#checkHealth().catch(() => connection.abort()),
        HEALTH_MS,
      );
      // Whatever the cause, the page says that it is cut off, and tries again.
      await this.#listen(connection).catch(() => {});
      clearInterval(check);
      connection.abort();
      for (const tag of this.tags.values()) tag.presence = "unknown";
      this.#showHealth(null);
      await pause(RETRY_MS);
    }
  }

  /** @param {AbortController} connection */
  async #listen(connection) {
    const stream = await request("stream", { signal: connection.signal });
    await this.#catchUp();
    let watchdog = 0;
    for await (const messages of eventsOf(stream)) {
      clearTimeout(watchdog);
      watchdog = setTimeout(() => connection.abort(), SILENCE_MS);
      for (const { type, data } of messages) {
        if (type === "fix") this.#takeFix(data);
        else if (type === "tag") this.tags.admit(data.tag).takeReport(data);
        else if (type === "zone") this.#takeEvent(data);
        else if (["site", "lagged", "gap"].includes(type)) await this.#catchUp();
        else if (type === "forgotten") this.#forget(data.tag);
      }
      this.#map.redraw();
    }
  }

  async #catchUp() {
    const [health, { events }] = await Promise.all([
      this.#checkHealth(),
      get(`events?limit=${MOST_EVENTS}`),
      this.#saved.refresh(),
    ]);
    const known = new Set(health.tags.map((report) => report.tag));
    for (const id of this.tags.keys()) if (!known.has(id)) this.tags.delete(id);
    for (const report of health.tags) this.tags.admit(report.tag).takeReport(report);
    this.events = events.toReversed();
  }

  async #checkHealth() {
    /** @type {Health} */
    const health = await get("health");
    this.#showHealth(health);
    return health;
  }

  /** @param {Health | null} health */
  #showHealth(health) {
    const before = [...this.#anchorTones].join();
    this.health = health;
    this.#anchorTones = new Map(
      health?.anchors.map(({ name, state }) => [name, ANCHOR_TONES[state]]),
    );
    const [tone, text] = STATES[health?.status ?? "offline"];
    part("connection").dataset.tone = tone;
    setText(part("connection"), text);
    if ([...this.#anchorTones].join() === before) this.#map.redraw();
    else this.#map.redrawFloor();
  }

  /** @param {Fix} fix */
  #takeFix(fix) {
    const tag = this.tags.admit(fix.tag);
    tag.take(fix);
    if (fix.x_m === null || !tag.fix || !tag.truth) return;
    const error_m = distance(tag.fix, tag.truth);
    if (this.scores.push({ error_m, inside: error_m <= tag.fix.radius_m }) > RUNNING_FIXES)
      this.scores.shift();
  }

  /** @param {ZoneEvent} event */
  #takeEvent(event) {
    if (event.id > (this.events[0]?.id ?? 0))
      this.events = [event, ...this.events.slice(0, MOST_EVENTS - 1)];
  }

  /** @param {string} id */
  #forget(id) {
    this.tags.delete(id);
    this.events = this.events.filter((event) => event.tag !== id);
  }
}
