// The live view: tags as they are now, or as history has them.

/** @import {Point} from "../geometry.js" */
/** @import {Page} from "../main.js" */
/** @import {Painter} from "../map/painter.js" */
/** @import {State} from "../reader/state.js" */
import { button, input, part, select, showChoices } from "../dom.js";
import { isOn } from "../floors.js";
import { distance, holds, nearest } from "../geometry.js";
import { landmarks } from "../map/floor.js";
import { AlertList } from "./alerts.js";
import { BlinkButton } from "./blink.js";
import { drawTags } from "./draw.js";
import { EventList } from "./events.js";
import { showRunningError, showTags } from "./lists.js";
import { NamingCard } from "./naming.js";
import { Replay } from "./replay.js";
import { Routes } from "./routes.js";

export class LiveView {
  #page;
  #replay;
  #events;
  #routes;
  #blink;
  #naming;
  /** @type {string | undefined} */
  #selected;
  /** @type {string | undefined} The floor that it was last seen on. */
  #followed;
  /** Whether the map has made room for a tag that is outside. */
  #widened = false;

  /** @param {Page} page */
  constructor(page) {
    const { reader, map } = (this.#page = page);
    const replay = (this.#replay = new Replay(page));
    this.#events = new EventList(reader, () => (map.layer === this ? this.#question() : null));
    this.alerts = new AlertList(reader, page.feed, (id) => this.#select(id));
    this.#naming = new NamingCard(reader);
    this.#routes = new Routes(page, () => map.layer === this && this.#showsNetwork);
    this.#blink = new BlinkButton(reader, button("tag-blink"), "target");
    select("reference").onchange = () => {
      const { value } = select("reference");
      this.#selectReference(value === "" ? undefined : Number(value));
    };
    button("replay-toggle").onclick = () => (replay.isOpen ? replay.close() : replay.open());
    input("search").oninput = select("group").onchange = () => {
      reader.updateCopies();
      this.#select(this.#selected);
    };
    input("search").onkeydown = (event) => {
      if (event.key === "Enter") this.#select(part("tags").querySelector("button")?.value);
    };
    part("tags").onclick = ({ target }) => {
      const id = target instanceof Element ? target.closest("button")?.value : undefined;
      this.#select(id === this.#selected ? undefined : id);
    };
    addEventListener("keydown", (event) => {
      if (map.layer !== this || event.target instanceof HTMLInputElement) return;
      if (event.key === "Escape") this.#selectReference(undefined);
      if (event.key !== "/") return;
      event.preventDefault();
      input("search").focus();
    });
  }

  /** The time that the map shows, if that is the past. */
  get replayed_ms() {
    return this.#replay.isOpen ? this.#replay.cursor_ms : null;
  }

  leave() {
    this.#replay.close();
  }

  /** @param {State} state */
  show(state) {
    const { feed, saved } = this.#page;
    const { isOpen } = this.#replay;
    const { groups } = feed;
    showChoices(select("group"), [
      ["", "All groups"],
      ...groups.map((it) => /** @type {[string, string]} */ ([it, it])),
    ]);
    select("group").hidden = groups.length === 0;
    this.alerts.show(select("group").value);
    this.#naming.show(isOpen ? undefined : feed.tags.get(this.#selected ?? ""), groups);
    this.#follow();
    showRunningError(isOpen ? [] : feed.scores);
    button("replay-toggle").hidden = !state.keeps_history && !isOpen;
    const none = isOpen ? "History has no tag at this time." : "No tag has been heard.";
    showTags(this.#matching(), this.#source.tags.size, this.#selected, this.#isCurrent, none);
    this.#events.show(state, (id) => feed.nameOf(id), saved.site.zones.length > 0);
    this.#routes.show();
    // An nRF24 tag's id is its node id, so a tag with any other id is of other hardware.
    const id = this.#source.tags.get(this.#selected ?? "")?.id ?? "";
    this.#blink.show(this.#showsNetwork && /^\d+$/.test(id) ? id : undefined);
    this.#keepOutsidersInView();
  }

  /** @param {string} name A floor, whose tags that match the search are counted. */
  countOn(name) {
    return this.#matchingOn(name).filter((tag) => tag.presence !== "away").length;
  }

  /** @returns {Point[]} Two corners of the square around the circle of each tag that is off the map. */
  beyond() {
    const floor = this.floor();
    const isBlank = landmarks(floor).length < 2;
    return [...this.#source.tags.values()].flatMap(({ fix, presence }) => {
      if (!fix || !(fix.outside || isBlank) || presence === "away" || !isOn(floor, fix.floor))
        return [];
      const { x_m, y_m, radius_m } = fix;
      return [-radius_m, radius_m].map((by_m) => ({ x_m: x_m + by_m, y_m: y_m + by_m }));
    });
  }

  /** The map goes up and down with the selected tag. In between, any floor can be looked at. */
  #follow() {
    const { fix } = this.#source.tags.get(this.#selected ?? "") ?? {};
    if (!fix || fix.floor === this.#followed) return;
    this.#followed = fix.floor;
    this.#goTo(fix.floor);
  }

  /** @param {string | null | undefined} named */
  #goTo(named) {
    const { site } = this.#page.saved;
    const floor = site.floors.find(({ name }) => isOn({ site, name }, named));
    if (floor) this.#page.picker.pick(floor.name);
  }

  /** The map stays still while they are in view, and goes back to the floor when none is left. */
  #keepOutsidersInView() {
    const [places, visible] = [this.beyond(), this.#page.map.view.visible()];
    const hidden = places.some((place) => !holds(visible, place));
    if (!hidden && !(this.#widened && places.length === 0)) return;
    this.#widened = hidden;
    this.#page.map.refit();
  }

  floor() {
    return this.#page.saved.floor;
  }

  /** @param {string} anchor */
  anchorTone(anchor) {
    return this.#replay.isOpen ? "wall" : this.#page.feed.anchorTone(anchor);
  }

  /** @param {Painter} painter */
  drawStill(painter) {
    this.#routes.draw(painter, this.floor());
  }

  /** @param {Painter} painter */
  draw(painter) {
    return drawTags(painter, this.#matchingOn(this.floor().name), this.#selected, this.#isCurrent);
  }

  /** @type {(at: Point, reach_m: number) => void} */
  pick(at, reach_m) {
    const floor = this.floor();
    const present = this.#matchingOn(floor.name).filter((tag) => tag.presence !== "away");
    const tag = nearest(present, (tag) => tag.fix, at, 1.5 * reach_m);
    const within_m = tag?.fix ? distance(tag.fix, at) : 1.5 * reach_m;
    const anchor = nearest(
      this.#routes.network?.on(floor).places ?? [],
      ([, place]) => place,
      at,
      within_m,
    );
    if (anchor || !tag) return this.#selectReference(anchor?.[0]);
    this.#select(tag.id);
    part("tags").querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
  }

  get #source() {
    return this.#replay.isOpen ? this.#replay : this.#page.feed;
  }

  /** History keeps no routes, and a board cannot blink in the past. */
  get #showsNetwork() {
    return this.#page.reader.state?.has_network === true && !this.#replay.isOpen;
  }

  /** The past does not go out of date. */
  get #isCurrent() {
    return this.#replay.isOpen || !this.#page.reader.trouble;
  }

  /** What the list of events is to show. */
  #question() {
    const [search, group] = [input("search").value.trim(), select("group").value];
    const members = [...this.#page.feed.tags.values()].filter((tag) => tag.group === group);
    return { search, group, members: members.map((tag) => tag.id), until_ms: this.replayed_ms };
  }

  /** @returns {(texts: string[]) => boolean} */
  #searchTest() {
    const plain = (/** @type {string} */ text) =>
      text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
    const sought = plain(input("search").value.trim());
    return (texts) => sought === "" || texts.some((text) => plain(text).includes(sought));
  }

  #matching() {
    const [isWanted, group] = [this.#searchTest(), select("group").value];
    return [...this.#source.tags.values()].filter(
      (tag) =>
        (group === "" || tag.group === group) &&
        isWanted([
          tag.id,
          tag.name,
          tag.group ?? "",
          ...tag.zones,
          tag.fix?.floor ?? "",
          tag.fix?.outside ? "outside" : "",
        ]),
    );
  }

  /** @param {string | null} name */
  #matchingOn(name) {
    const floor = { site: this.#page.saved.site, name };
    return this.#matching().filter(({ fix }) => fix && isOn(floor, fix.floor));
  }

  /** @param {string | undefined} id */
  #select(id) {
    this.#selected = id;
    if (id !== undefined) this.#routes.selected = undefined;
    const fix = this.#source.tags.get(id ?? "")?.fix;
    if (fix) this.#goTo(fix.floor);
    if (fix) this.#page.map.reveal(fix);
    this.#page.map.redraw();
    this.#page.refresh();
  }

  /** @param {number | undefined} id It takes the place of any selected tag. */
  #selectReference(id) {
    this.#routes.selected = id;
    this.#select(undefined);
    if (id === undefined) return;
    const place = this.#routes.network?.places.get(id);
    if (place) this.#goTo(place.floor);
    if (place) this.#page.map.reveal(place);
    part("references").scrollIntoView({ block: "nearest" });
  }
}
