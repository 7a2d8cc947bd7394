// Something that the page holds a copy of, because it is too large to be sent with every state.

/** @import {State} from "./state.js" */
import { Unanswered } from "../api.js";

/** What the reader has refused is unlikely to work half a second later. */
const REFUSED_PAUSE_MS = 5000;

/** @template T */
export class Copy {
  /** @type {T | undefined} */
  value;
  /** @type {Error | undefined} Why it is out of date. */
  failure;
  /** @type {string | null} */
  #held = null;
  /** @type {string | null} */
  #wanted = null;
  /** @type {Promise<void> | undefined} */
  #fetching;
  #retry_ms = 0;
  #versionIn;
  #fetch;
  #changed;

  /**
   * @param {(state: State) => unknown[] | null} versionIn What it depends on, while it is wanted.
   * @param {(state: State) => Promise<T>} fetch
   * @param {() => void} changed
   */
  constructor(versionIn, fetch, changed) {
    this.#versionIn = versionIn;
    this.#fetch = fetch;
    this.#changed = changed;
  }

  get isCurrent() {
    return this.#held === this.#wanted;
  }

  /**
   * Fetches it again if `state` says that it has changed.
   * @param {State} state
   */
  async follow(state) {
    const version = this.#versionIn(state);
    const wanted = version && JSON.stringify(version);
    if (wanted !== this.#wanted) [this.#wanted, this.#retry_ms] = [wanted, 0];
    while (this.#fetching) {
      await this.#fetching;
      // One call is enough to try again, and only the newest should.
      if (this.failure || wanted !== this.#wanted) return;
    }
    if (wanted === null || wanted === this.#held) this.failure = undefined;
    else if (performance.now() >= this.#retry_ms)
      await (this.#fetching = this.#take(wanted, state));
  }

  /** @type {(version: string, state: State) => Promise<void>} */
  async #take(version, state) {
    try {
      [this.value, this.#held, this.failure] = [await this.#fetch(state), version, undefined];
    } catch (failure) {
      this.failure = failure instanceof Error ? failure : new Error(String(failure));
      const isLasting = !(failure instanceof Unanswered) && version === this.#wanted;
      this.#retry_ms = isLasting ? performance.now() + REFUSED_PAUSE_MS : 0;
    }
    this.#fetching = undefined;
    this.#changed();
  }
}
