// Finding UWB anchors from a walk. What is found is only shown, until the user takes it into the draft.

/** @import {Point} from "../geometry.js" */
/** @import {Page} from "../main.js" */
/** @import {Painter} from "../map/painter.js" */
/** @import {State} from "../reader/state.js" */
/** @import {Draft} from "./draft.js" */
import { Refused, ask } from "../api.js";
import { button, counted, element, part, say, sayAll, select, show } from "../dom.js";
import { isOn, isPlaced, isSameName } from "../floors.js";
import { RANKS, around } from "../map/labels.js";
import { onPress } from "../presses.js";
import { Carrier } from "../survey/carrier.js";

/** @typedef {Point & {anchor: string, z_m: number | null, radius_m: number, walk_to: Point | null}} Found */
/** @typedef {{anchors: Found[], path: Point[], notes: string[], fault: string | null}} Outcome */

/** The most anchors that can be placed take a small computer this long. */
const PATIENCE_MS = 300_000;
const PINS = ["walk-pin-first", "walk-pin-second"];

export class Walk {
  /** @type {(Outcome & {floor: string | null}) | null} */
  #found = null;
  #isMirrored = false;
  #page;
  #draft;
  #carrier;

  /**
   * @param {Page} page
   * @param {Draft} draft
   */
  constructor(page, draft) {
    const { reader, feed } = (this.#page = page);
    this.#draft = draft;
    this.#carrier = new Carrier(feed, "walk");
    onPress(reader, button("walk-start"), () => {
      const carried = this.#carrier.read(true);
      return carried && ask("walk", { method: "POST", body: carried.tag });
    });
    onPress(reader, button("walk-discard"), () => ask("walk", { method: "DELETE" }));
    onPress(reader, button("walk-find"), () => this.#find());
    onPress(reader, button("walk-mirror"), () => {
      this.#isMirrored = !this.#isMirrored;
      return this.#find();
    });
    button("walk-use").onclick = () => this.#use();
  }

  /** @param {State} state */
  show({ has_ranges, walk, survey }) {
    if (!walk || this.#found?.floor !== this.#draft.floor.name) this.#found = null;
    const found = this.#found;
    if (!walk) this.#isMirrored = false;
    part("walk-section").hidden = !has_ranges;
    this.#carrier.show(true, survey.carriers);
    select("walk-tag").disabled = button("walk-start").hidden = walk !== null;
    for (const id of ["walk-find", "walk-discard"]) button(id).hidden = walk === null;
    for (const id of ["walk-mirror", "walk-use"])
      button(id).hidden = !found || found.fault !== null;
    say(part("walk-status"), this.#status(walk));
    say(part("walk-fault"), found?.fault);
    sayAll(part("walk-notes"), found?.notes ?? []);

    const names = this.#draft.floor.anchors.map(({ name }) => name);
    part("walk-pins").hidden = !walk || names.length < 2;
    for (const id of PINS)
      show(select(id), names, () =>
        ["", ...names].map((value) => element("option", { value }, value || "None")),
      );
  }

  /** The places that it has found. */
  get places() {
    return this.#found?.anchors ?? [];
  }

  /** @param {Painter} painter */
  draw(painter) {
    if (!this.#found) return;
    const { accent, muted, warn } = painter.palette;
    for (const at of this.#found.path) painter.disc(at, 1.5, { fill: muted, alpha: 0.6 });
    for (const found of this.#found.anchors) {
      const fill = found.walk_to ? warn : accent;
      painter.disc(found, found.radius_m * painter.view.pixelsPerM, { fill, alpha: 0.2 });
      painter.diamond(found, 6, { fill });
      const text = `${found.anchor} ±${found.radius_m.toFixed(2)} m`;
      painter.label(text, found, { spots: around(10), rank: RANKS.chosen, fill });
      if (found.walk_to) painter.cross(found.walk_to, 7, { stroke: warn, width: 2.5 });
    }
  }

  /** @param {State["walk"]} walk */
  #status(walk) {
    if (!walk)
      return "Carry a tag all over this floor for two minutes, and past each anchor. The anchors must be listed and saved, with rough positions or none.";
    const time = `${Math.floor(walk.elapsed_s / 60)}:${String(walk.elapsed_s % 60).padStart(2, "0")}`;
    const sofar = `${counted(walk.rounds, "round")} with ${counted(walk.anchors.length, "anchor")} in ${time}.`;
    return `${sofar} ${walk.is_open ? "The walk goes on until you drop it." : "The walk has reached its limit."}`;
  }

  async #find() {
    const carried = this.#carrier.read(true);
    if (!carried) return;
    const { floor } = this.#draft;
    const own = floor.site.anchors.filter(
      (it) => isOn(floor, it.floor) || (!it.floor && !isPlaced(it)),
    );
    const placeOf = (/** @type {Point} */ { x_m, y_m }) => ({ x_m, y_m });
    const pinned = PINS.flatMap(
      (id) => floor.anchors.find((it) => it.name === select(id).value) ?? [],
    );
    const body = {
      anchors: own.map((it) => ({
        name: it.name,
        at: isPlaced(it) ? placeOf(it) : null,
        z_m: it.z_m,
      })),
      outline: floor.outline,
      choices: {
        pins: pinned.map((it) => [it.name, placeOf(it)]),
        is_mirrored: this.#isMirrored,
        height_m: carried.z_m,
      },
    };
    /** @type {Outcome} */
    const outcome = await ask("walk/place", {
      method: "POST",
      body,
      patience_ms: PATIENCE_MS,
    }).catch((failure) => {
      if (!(failure instanceof Refused)) throw failure;
      return { anchors: [], path: [], notes: [], fault: failure.message };
    });
    this.#found = { ...outcome, floor: floor.name };
    this.#page.map.fit();
  }

  #use() {
    const [found, floor] = [this.#found?.anchors ?? [], this.#draft.floor.name];
    [this.#found, this.#isMirrored] = [null, false];
    this.#draft.edit(({ anchors }) => {
      for (const { anchor, x_m, y_m, z_m } of found)
        Object.assign(anchors.find((it) => isSameName(it.name, anchor)) ?? {}, {
          x_m,
          y_m,
          z_m,
          floor,
        });
    });
    this.#page.map.fit();
  }
}
