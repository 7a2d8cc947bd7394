// The tool in hand, and the places that have been picked with it so far.

/** @import {Point} from "../geometry.js" */
/** @import {FloorMap} from "../map/map.js" */
/** @import {Painter} from "../map/painter.js" */
/** @import {Draft} from "./draft.js" */
/** @import {Tool} from "./tools.js" */
import { button, counted, input, part } from "../dom.js";
import { mark, readField, readSize } from "../fields.js";
import { distance } from "../geometry.js";
import { TOOLS, scalePlan } from "./tools.js";

export class Sketch {
  /** @type {Tool | undefined} */
  tool;
  /** @type {Point[]} */
  #picked = [];
  #map;
  #draft;
  #changed;

  /**
   * @param {FloorMap} map
   * @param {Draft} draft
   * @param {() => void} changed
   */
  constructor(map, draft, changed) {
    this.#map = map;
    this.#draft = draft;
    this.#changed = changed;
    for (const [name, tool] of Object.entries(TOOLS)) {
      button(`tool-${name}`).onclick = () => {
        const next = this.tool === tool ? undefined : tool;
        if (this.tool?.polygon) this.finish();
        this.use(next);
      };
    }
    button("scale-apply").onclick = () => this.finish();
    input("scale-distance").onkeydown = (event) => void (event.key === "Enter" && this.finish());
  }

  /** Whether there is work that is not in the draft yet. */
  get isBegun() {
    return this.#picked.length > 0;
  }

  get #isMeasured() {
    return this.tool === TOOLS.scale && this.#picked.length === 2;
  }

  /**
   * Drops what has been picked.
   * @param {Tool | undefined} tool
   */
  use(tool) {
    [this.tool, this.#picked] = [tool, []];
    input("scale-distance").value = "";
    mark(input("scale-distance"), null);
    this.#changed();
  }

  /** @type {(at: Point, reach_m: number) => void} */
  pick(at, reach_m) {
    const { tool } = this;
    if (!tool) return;
    if (this.#isMeasured) this.#picked = [];
    const picked = this.#picked;
    if (tool.polygon && picked.length >= 3 && distance(picked[0], at) <= reach_m)
      return void this.finish();
    const place = tool.exact ? at : this.#map.view.snap(at);
    if (picked.length > 0 && distance(picked[picked.length - 1], place) === 0) return;
    picked.push(place);
    const next = tool.polygon ? "more" : tool.take(this.#draft, picked);
    if (next === "more") this.#changed();
    else this.use(next === "again" ? tool : undefined);
    if (this.#isMeasured) input("scale-distance").focus();
  }

  /** Takes back the last place that was picked. */
  undo() {
    this.#picked.pop();
    this.#changed();
  }

  /**
   * Puts what has been picked into the draft and the tool down, or says what is missing for that.
   * @returns {string | null}
   */
  finish() {
    const [{ tool }, picked] = [this, this.#picked];
    if (this.isBegun && tool?.polygon) {
      if (picked.length < 3)
        return `The new ${tool.polygon} has only ${counted(picked.length, "corner")}. Finish it, or cancel it.`;
      tool.take(this.#draft, picked);
    } else if (this.isBegun) {
      if (!this.#isMeasured) return "The scale needs its second point. Pick that, or cancel it.";
      const { value } = readField(input("scale-distance"), readSize);
      if (value === undefined)
        return "The scale needs its true distance. Enter that, or cancel it.";
      this.#draft.edit((site) =>
        scalePlan(this.#draft.storeyIn(site), value / distance(picked[0], picked[1])),
      );
      this.#map.fit();
    }
    this.use(undefined);
    return null;
  }

  show() {
    const [{ tool }, picked] = [this, this.#picked];
    for (const [name, it] of Object.entries(TOOLS))
      button(`tool-${name}`).ariaPressed = String(it === tool);
    part("scale-form").hidden = !this.#isMeasured;
    const canFinish = tool === TOOLS.anchors || (tool?.polygon && picked.length >= 3);
    this.#map.ask(tool?.hint(picked) ?? null, {
      finish: canFinish ? () => this.finish() : undefined,
      cancel: tool === TOOLS.anchors ? undefined : () => this.use(undefined),
    });
  }

  /** @param {Painter} painter */
  draw(painter) {
    const { accent, floor } = painter.palette;
    const aim = this.#map.aim && !this.#isMeasured ? [this.#map.aim] : [];
    painter.line([...this.#picked, ...aim], { stroke: accent, width: 2 });
    this.#picked.forEach((at, index) => {
      painter.disc(at, index === 0 ? 7 : 5, { fill: accent, stroke: floor, width: 2 });
    });
  }
}
