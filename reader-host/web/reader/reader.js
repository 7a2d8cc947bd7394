// The page's link to the reader. The reader owns all state, and the page asks for it again and
// again, so whatever was missed, the next answer puts it right.

/** @import {State} from "./state.js" */
import { PROMPT_MS, Refused, Unanswered, ask, pause } from "../api.js";
import { Copy } from "./copy.js";

const POLL_MS = 400;
/** An older answer is not shown as the present, even if no request has failed. */
const CURRENT_MS = 6000;

/** @typedef {Unanswered["reason"] | "starting" | "behind" | "token" | "refused"} Trouble */

/** Sends `state` for each answer, and `change` whenever there may be something new to show. */
export class Reader extends EventTarget {
  /** @type {State | undefined} The last answer, however old. */
  state;
  /** Whether a view needs the survey, however long that takes the reader to read. */
  needsSurvey = false;
  /** @type {unknown} Why the last request failed. */
  failure;
  /** By the wall clock, which unlike the page's own runs on while a phone sleeps. */
  answered_ms = 0;
  /** The reader's uptime less the wall clock. */
  #offset_s = -Infinity;
  /** @type {Copy<unknown>[]} */
  #copies = [];
  /** @type {Promise<void>} */
  #asking = Promise.resolve();
  /** @type {Promise<void> | undefined} */
  #queued;

  /** @returns {Trouble | null} Why what the page shows may not be so now. */
  get trouble() {
    const { failure } = this;
    if (failure instanceof Unanswered) return failure.reason;
    if (failure) return failure instanceof Refused && failure.status === 401 ? "token" : "refused";
    if (!this.state) return "starting";
    const isBehind = this.#copies.some((copy) => copy.failure instanceof Unanswered);
    return isBehind || Date.now() - this.answered_ms > CURRENT_MS ? "behind" : null;
  }

  /** Tells the reader when a button was pressed, however late the request reaches it. */
  get press() {
    return { run: this.state?.run, pressed_s: Date.now() / 1000 + this.#offset_s };
  }

  /**
   * A copy that is kept up to date. `Copy` explains the parameters.
   * @template T
   * @param {(state: State) => unknown[] | null} versionIn
   * @param {(state: State) => Promise<T>} fetch
   */
  copy(versionIn, fetch) {
    const copy = new Copy(versionIn, fetch, () => this.#tell("change"));
    this.#copies.push(copy);
    return copy;
  }

  async start() {
    // A tab that nobody sees asks nothing, and says that it is behind until it has caught up.
    document.addEventListener("visibilitychange", () => {
      this.#tell("change");
      if (!document.hidden) this.#poll();
    });
    setInterval(() => this.trouble && this.#tell("change"), 1000);
    for (;;) {
      if (!document.hidden || !this.state) await this.#poll();
      await pause(POLL_MS);
    }
  }

  /** Brings the state and all copies up to date, as far as the reader answers. */
  async catchUp() {
    await this.#poll();
    await this.updateCopies();
  }

  /** For when the page itself has changed what they depend on. */
  async updateCopies() {
    const { state, failure } = this;
    if (state && !failure) await Promise.all(this.#copies.map((copy) => copy.follow(state)));
  }

  /** One request at a time, since each asks for what has changed after the last. */
  #poll() {
    return (this.#queued ??= this.#asking.then(() => {
      this.#queued = undefined;
      return (this.#asking = this.#ask());
    }));
  }

  async #ask() {
    const { run, tags } = this.state ?? {};
    const query = { run, tags: tags?.revision, survey: this.needsSurvey };
    try {
      const asked_ms = Date.now();
      /** @type {State} */
      const state = await ask("page", { query, patience_ms: PROMPT_MS });
      [this.state, this.failure, this.answered_ms] = [state, undefined, Date.now()];
      // The uptime was read between the two moments. A slow answer rules little out, so it leaves
      // what a quick one has shown.
      const [least_s, most_s] = [this.answered_ms, asked_ms].map(
        (ms) => state.uptime_s - ms / 1000,
      );
      this.#offset_s = Math.min(Math.max(this.#offset_s, least_s), most_s);
      this.#tell("state");
      this.updateCopies();
    } catch (failure) {
      this.failure = failure;
    }
    this.#tell("change");
  }

  /** @param {"state" | "change"} type */
  #tell(type) {
    this.dispatchEvent(new Event(type));
  }
}
