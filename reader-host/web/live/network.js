// An nRF24 network as /api/v1/network gives it, and where its parts lie on the floor.

/** @import {Point} from "../geometry.js" */
/** @import {Anchor} from "../site.js" */

/**
 * What may be null comes from its last report, and is null before the first.
 * @typedef {object} Reference
 * @property {number} id
 * @property {string | null} anchor
 * @property {"reporting" | "awaited" | "missing"} state
 * @property {number | null} age_s
 * @property {string | null} firmware
 * @property {number | null} slot
 * @property {number | null} next_reference
 * @property {number | null} next_receiver
 * @property {number | null} route_tries
 * @property {number | null} relayed
 * @property {number | null} dropped
 * @property {number} sent Zero until it has counted its links.
 * @property {{id: number, heard: number[]}[]} links
 */
/** @typedef {{reference: Reference, from: Point, to: Point}} Hop */

export class Network {
  /** @type {Map<number, Point>} Of each reference that serves an anchor. */
  places = new Map();
  /** @type {Map<number, Point>} A guess, for each receiver that some anchor hands messages to. */
  receivers = new Map();
  /** @type {Hop[]} Those of which both ends have a place. */
  hops = [];

  /**
   * @param {Reference[]} references
   * @param {Anchor[]} anchors
   */
  constructor(references, anchors) {
    this.references = new Map(references.map((it) => [it.id, it]));
    const named = new Map(anchors.map((it) => [it.name, it]));
    /** @type {Map<number, Point[]>} */
    const feeders = new Map();
    for (const { id, anchor, state, next_receiver } of references) {
      const place = anchor === null ? undefined : named.get(anchor);
      if (!place) continue;
      this.places.set(id, place);
      if (next_receiver !== null && state !== "missing")
        feeders.set(next_receiver, [...(feeders.get(next_receiver) ?? []), place]);
    }
    for (const [id, places] of feeders) this.receivers.set(id, middleOf(places));
    for (const reference of references) {
      const [from, to] = [this.places.get(reference.id), this.#nextPlace(reference)];
      // A missing reference's last route carries nothing.
      if (from && to && reference.state !== "missing") this.hops.push({ reference, from, to });
    }
  }

  /** @param {number} id */
  nameOf(id) {
    return this.references.get(id)?.anchor ?? `Node ${id}`;
  }

  /** @param {Reference} reference */
  #nextPlace({ next_reference, next_receiver }) {
    if (next_receiver !== null) return this.receivers.get(next_receiver);
    return next_reference === null ? undefined : this.places.get(next_reference);
  }
}

/** @type {(points: Point[]) => Point} */
const middleOf = (points) => ({
  x_m: points.reduce((sum, { x_m }) => sum + x_m, 0) / points.length,
  y_m: points.reduce((sum, { y_m }) => sum + y_m, 0) / points.length,
});
