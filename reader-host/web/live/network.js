// An nRF24 network as /api/v1/network gives it, and where its parts lie on the floor.

/** @import {Floor} from "../floors.js" */
/** @import {Point} from "../geometry.js" */
/** @import {Anchor} from "../site.js" */
import { isOn, isPlaced } from "../floors.js";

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
/** @typedef {Point & {floor: string | null}} Place */
/** @typedef {{reference: Reference, from: Place, to: Place}} Hop */

export class Network {
  /** @type {Map<number, Place>} Of each reference that serves an anchor. */
  places = new Map();
  /** @type {Map<number, Place>} A guess, for each receiver that some anchor hands messages to. */
  receivers = new Map();
  /** @type {Hop[]} Those of which both ends have a place. */
  hops = [];

  /**
   * @param {Reference[]} references
   * @param {Anchor[]} anchors
   */
  constructor(references, anchors) {
    this.references = new Map(references.map((it) => [it.id, it]));
    const named = new Map(anchors.filter(isPlaced).map((it) => [it.name, it]));
    /** @type {Map<number, Place[]>} */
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

  /**
   * What lies on one floor, with the hops that lead off it.
   * @param {Floor} floor
   */
  on(floor) {
    /** @param {Map<number, Place>} places */
    const here = (places) => new Map([...places].filter(([, it]) => isOn(floor, it.floor)));
    const hops = this.hops.filter(({ from }) => isOn(floor, from.floor));
    return { places: here(this.places), receivers: here(this.receivers), hops };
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

/**
 * The middle of those on the floor that has most.
 * @type {(places: Place[]) => Place}
 */
function middleOf(places) {
  const floors = [...new Set(places.map((it) => it.floor))];
  const groups = floors.map((floor) => places.filter((it) => it.floor === floor));
  const points = groups.reduce((a, b) => (b.length > a.length ? b : a));
  return {
    x_m: points.reduce((sum, { x_m }) => sum + x_m, 0) / points.length,
    y_m: points.reduce((sum, { y_m }) => sum + y_m, 0) / points.length,
    floor: points[0].floor,
  };
}
