// Training from the page, and what the last training expects.

/** @import {Point} from "../geometry.js" */
/** @import {Painter} from "../map/painter.js" */
import { get, pause, send } from "../api.js";
import { button, element, part, progress, showFigures } from "../dom.js";

/**
 * @typedef {object} Outcome
 * @property {{mean_m: number, p90_m: number, weak_places: Point[]} | null} forecast
 * @property {string[]} notes
 */
/**
 * @typedef {object} ModelState
 * @property {boolean} trained
 * @property {boolean} has_previous
 * @property {number | null} training The share of the work that is done.
 * @property {Outcome | null} outcome
 */

const POLL_MS = 300;

export class Training {
  /** @type {Point[]} */
  #weakPlaces = [];
  #changed;

  /** @param {() => void} changed */
  constructor(changed) {
    this.#changed = changed;
    button("train").onclick = () => send("POST", "model/train").then(() => this.refresh());
    button("restore").onclick = () => send("POST", "model/restore").then(() => this.refresh());
  }

  /** Shows the model's state, and follows a training to its end. */
  async refresh() {
    /** @type {ModelState} */
    const state = await get("model");
    this.#show(state);
    if (state.training !== null) await pause(POLL_MS).then(() => this.refresh());
  }

  /** @param {Painter} painter */
  draw(painter) {
    for (const place of this.#weakPlaces) {
      painter.disc(place, 17, { stroke: painter.palette.warn, width: 2, dash: [3, 5] });
    }
  }

  /** @param {ModelState} state */
  #show({ trained, has_previous, training, outcome }) {
    const busy = training !== null;
    progress("training-progress").hidden = !busy;
    progress("training-progress").value = training ?? 0;
    button("train").disabled = busy;
    button("restore").hidden = busy || !has_previous;
    const forecast = outcome?.forecast;
    showFigures(
      part("forecast"),
      forecast
        ? [
            [`${forecast.mean_m.toFixed(2)} m`, "expected mean error"],
            [`${forecast.p90_m.toFixed(2)} m`, "for 90% of fixes"],
          ]
        : [],
    );
    const standing = trained
      ? "Train again after surveying more. The model in use is kept, to go back to."
      : "There is no model yet, so tags are placed from the anchors' positions alone.";
    const notes = outcome?.notes ?? [busy ? "Training…" : standing];
    part("model-notes").replaceChildren(...notes.map((note) => element("li", {}, note)));
    this.#weakPlaces = forecast?.weak_places ?? [];
    this.#changed();
  }
}
