// The live view: tags as they are now, or as history has them.

/** @import {Point} from "../geometry.js" */
/** @import {FloorMap} from "../map/map.js" */
/** @import {Painter} from "../map/painter.js" */
/** @import {SavedSite} from "../site.js" */
/** @import {Feed} from "./feed.js" */
import { button, input, part } from "../dom.js";
import { holds, nearest } from "../geometry.js";
import { drawTags } from "./draw.js";
import { showEvents, showProblems, showRunningError, showTags } from "./lists.js";
import { Replay } from "./replay.js";

export class LiveView {
  #map;
  #saved;
  #feed;
  #replay;
  /** @type {string | undefined} */
  #selected;
  /** Whether the map has made room for a tag that is outside. */
  #widened = false;

  /**
   * @param {FloorMap} map
   * @param {SavedSite} saved
   * @param {Feed} feed
   */
  constructor(map, saved, feed) {
    this.#map = map;
    this.#saved = saved;
    this.#feed = feed;
    const replay = (this.#replay = new Replay(
      (id) => this.#nameOf(id),
      () => map.redraw(),
    ));
    button("replay-toggle").onclick = () => (replay.isOpen ? replay.close() : replay.open());
    input("search").oninput = () => this.#select(this.#selected);
    input("search").onkeydown = (event) => {
      if (event.key === "Enter") this.#select(part("tags").querySelector("button")?.value);
    };
    part("tags").onclick = ({ target }) => {
      const id = target instanceof Element ? target.closest("button")?.value : undefined;
      this.#select(id === this.#selected ? undefined : id);
    };
    addEventListener("keydown", (event) => {
      if (map.layer !== this || event.target instanceof HTMLInputElement) return;
      if (event.key === "Escape") this.#select(undefined);
      if (event.key !== "/") return;
      event.preventDefault();
      input("search").focus();
    });
  }

  enter() {
    this.tick();
  }

  leave() {
    this.#replay.close();
  }

  tick() {
    const { health, scores } = this.#feed;
    const { tags, events } = this.#source;
    showProblems(this.#feed);
    showRunningError(this.#replay.isOpen ? [] : scores);
    button("replay-toggle").hidden = !health?.history && !this.#replay.isOpen;
    showTags(this.#matching(), tags.size, this.#selected);
    const isWanted = this.#searchTest();
    const wanted = events.filter(({ tag, zone }) => isWanted([tag, this.#nameOf(tag), zone]));
    showEvents(wanted, (id) => this.#nameOf(id), this.floor().site.zones.length > 0);
    this.#keepOutsidersInView();
  }

  /** @returns {Point[]} Two corners of the square around the circle of each tag that is outside. */
  beyond() {
    return [...this.#source.tags.values()].flatMap(({ fix, presence }) => {
      if (!fix?.outside || presence === "away") return [];
      const { x_m, y_m, radius_m } = fix;
      return [-radius_m, radius_m].map((by_m) => ({ x_m: x_m + by_m, y_m: y_m + by_m }));
    });
  }

  /** The map stays still while they are in view, and goes back to the floor when none is left. */
  #keepOutsidersInView() {
    const [places, visible] = [this.beyond(), this.#map.view.visible()];
    const hidden = places.some((place) => !holds(visible, place));
    if (!hidden && !(this.#widened && places.length === 0)) return;
    this.#widened = hidden;
    this.#map.refit();
  }

  floor() {
    return this.#saved.floor;
  }

  /** @param {string} anchor */
  anchorTone(anchor) {
    return this.#feed.anchorTone(anchor);
  }

  /** @param {Painter} painter */
  draw(painter) {
    return drawTags(painter, this.#matching(), this.#selected);
  }

  /** @type {(at: Point, reach_m: number) => void} */
  pick(at, reach_m) {
    const present = this.#matching().filter((tag) => tag.presence !== "away");
    this.#select(nearest(present, (tag) => tag.fix, at, 1.5 * reach_m)?.id);
    part("tags").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }

  get #source() {
    return this.#replay.isOpen ? this.#replay : this.#feed;
  }

  /** @param {string} id */
  #nameOf(id) {
    return this.#feed.tags.get(id)?.name ?? id;
  }

  /** @returns {(texts: string[]) => boolean} */
  #searchTest() {
    const plain = (/** @type {string} */ text) =>
      text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
    const sought = plain(input("search").value.trim());
    return (texts) => sought === "" || texts.some((text) => plain(text).includes(sought));
  }

  #matching() {
    const isWanted = this.#searchTest();
    return [...this.#source.tags.values()].filter((tag) =>
      isWanted([tag.id, tag.name, ...tag.zones, tag.fix?.outside ? "outside" : ""]),
    );
  }

  /** @param {string | undefined} id */
  #select(id) {
    this.#selected = id;
    const fix = this.#source.tags.get(id ?? "")?.fix;
    if (fix) this.#map.reveal(fix);
    this.#map.redraw();
    this.tick();
  }
}
