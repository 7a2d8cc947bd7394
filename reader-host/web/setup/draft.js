// The site while it is being edited, with every step kept for undoing.

/** @import {Floor, SavedSite, Site} from "../site.js" */
import { request, send } from "../api.js";

const MOST_STEPS = 200;

/** @typedef {Floor & {upload?: File}} Step `upload` is an image that the reader does not have yet. */

export class Draft {
  /** @type {Step[]} */
  #steps = [];
  #saved;
  #changed;

  /**
   * @param {SavedSite} saved
   * @param {() => void} changed
   */
  constructor(saved, changed) {
    this.#saved = saved;
    this.#changed = changed;
  }

  /** @returns {Step} */
  get floor() {
    return this.#steps.at(-1) ?? this.#saved.floor;
  }

  get site() {
    return this.floor.site;
  }

  get isUnsaved() {
    return this.#steps.length > 0;
  }

  /**
   * Takes one step.
   * @param {(site: Site, step: Step) => void} change
   */
  edit(change) {
    this.#steps.push({ ...this.floor, site: structuredClone(this.site) });
    if (this.#steps.length > MOST_STEPS) this.#steps.shift();
    this.amend(change);
  }

  /**
   * Carries on with the last step, as a drag does.
   * @param {(site: Site, step: Step) => void} change
   */
  amend(change) {
    change(this.site, this.floor);
    this.#changed();
  }

  undo() {
    this.#steps.pop();
    this.#changed();
  }

  discard() {
    this.#steps = [];
    this.#changed();
  }

  async save() {
    const { site, upload } = this.floor;
    if (upload && site.plan) {
      const stored = await request("site/plan", { method: "POST", body: upload });
      site.plan.image = (await stored.json()).image;
    }
    await send("PUT", "site", site);
    await this.#saved.refresh();
    this.discard();
  }
}
