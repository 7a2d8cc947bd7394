// Plays the reader's history back, fetching a little ahead of what is shown.

/** @import {ZoneEvent} from "./feed.js" */
/** @import {Fix} from "./tags.js" */
import { get } from "../api.js";
import { button, input, part, select, setText, showFailure } from "../dom.js";
import { MOST_EVENTS } from "./feed.js";
import { clockTime } from "./lists.js";
import { TRAIL_MS, Tags } from "./tags.js";

const STEP_MS = 100;
/** How much is fetched at once, in steps of playing. */
const STEPS_AHEAD = 30;
const EVENTS_MS = 500;
const MOST_FIXES = 30_000;

const iso = (/** @type {number} */ time_ms) => new Date(time_ms).toISOString();

export class Replay {
  tags = new Tags();
  /** @type {ZoneEvent[]} Newest first. */
  events = [];
  #eventsFetched_ms = 0;
  /** @type {(Fix & {time: string})[]} Fetched, and not shown yet. */
  #ahead = [];
  #cursor_ms = 0;
  #fetchedTo_ms = 0;
  #playing = false;
  #stepping = false;
  /** @type {number | null} Where the slider has been put since the last step. */
  #sought_ms = null;
  #timer = 0;
  #nameOf;
  #changed;

  /**
   * @param {(tag: string) => string} nameOf
   * @param {() => void} changed
   */
  constructor(nameOf, changed) {
    this.#nameOf = nameOf;
    this.#changed = changed;
    button("replay-play").onclick = () => {
      if (this.#cursor_ms >= Number(input("replay-cursor").max))
        this.#sought_ms = Number(input("replay-cursor").min);
      this.#play(!this.#playing);
    };
    input("replay-cursor").oninput = () => (this.#sought_ms = input("replay-cursor").valueAsNumber);
    select("replay-span").onchange = () => this.open();
  }

  get isOpen() {
    return this.#timer !== 0;
  }

  /** Starts at the first fix of the chosen period, which ends now by the reader's clock. */
  async open() {
    const end_ms = Date.parse((await get("health")).time);
    const from_ms = end_ms - 1000 * Number(select("replay-span").value);
    const [first] = (await get(`history/fixes?from=${iso(from_ms)}&limit=1`)).fixes;
    this.#sought_ms = first ? Date.parse(first.time) : from_ms;
    Object.assign(input("replay-cursor"), { min: this.#sought_ms, max: end_ms });
    this.#timer ||= setInterval(() => this.#step(), STEP_MS);
    this.#play(false);
    this.#showOpen();
  }

  close() {
    clearInterval(this.#timer);
    this.#timer = 0;
    this.#showOpen();
  }

  #showOpen() {
    part("replay").hidden = !this.isOpen;
    button("replay-toggle").ariaPressed = String(this.isOpen);
    this.#changed();
  }

  /** @param {boolean} playing */
  #play(playing) {
    this.#playing = playing;
    setText(button("replay-play"), playing ? "Pause" : "Play");
  }

  async #step() {
    if (this.#stepping || (!this.#playing && this.#sought_ms === null)) return;
    this.#stepping = true;
    try {
      await this.#advance();
    } catch (failure) {
      this.#play(false);
      showFailure(failure);
    }
    this.#stepping = false;
  }

  async #advance() {
    const stride_ms = STEP_MS * Number(select("replay-speed").value);
    const end_ms = Number(input("replay-cursor").max);
    const sought_ms = this.#sought_ms;
    const cursor_ms = Math.min(sought_ms ?? this.#cursor_ms + stride_ms, end_ms);
    if (sought_ms !== null)
      [this.#sought_ms, this.#ahead, this.#fetchedTo_ms] = [null, [], sought_ms - TRAIL_MS];
    while (this.#fetchedTo_ms <= cursor_ms) await this.#fetch(cursor_ms + STEPS_AHEAD * stride_ms);
    const stops = sought_ms !== null || cursor_ms >= end_ms;
    if (stops || performance.now() - this.#eventsFetched_ms > EVENTS_MS)
      await this.#fetchEvents(cursor_ms);

    if (sought_ms !== null) this.tags.clear();
    const due = this.#ahead.findLastIndex((fix) => Date.parse(fix.time) <= cursor_ms) + 1;
    for (const fix of this.#ahead.splice(0, due)) this.tags.admit(fix.tag).take(fix);
    for (const tag of this.tags.values()) {
      tag.name = this.#nameOf(tag.id);
      if (cursor_ms - (tag.fix?.time_ms ?? 0) > TRAIL_MS) this.tags.delete(tag.id);
    }
    this.#cursor_ms = cursor_ms;
    if (this.#sought_ms === null) input("replay-cursor").valueAsNumber = cursor_ms;
    input("replay-cursor").ariaValueText = clockTime(cursor_ms);
    setText(part("replay-time"), clockTime(cursor_ms));
    if (cursor_ms >= end_ms) this.#play(false);
    this.#changed();
  }

  /** @param {number} to_ms */
  async #fetch(to_ms) {
    const period = `from=${iso(this.#fetchedTo_ms)}&to=${iso(to_ms)}`;
    const { fixes, next } = await get(`history/fixes?${period}&limit=${MOST_FIXES}`);
    this.#ahead = this.#ahead.concat(fixes);
    this.#fetchedTo_ms = next ? Date.parse(next) : to_ms;
  }

  /** @param {number} to_ms */
  async #fetchEvents(to_ms) {
    this.events = (await get(`events?to=${iso(to_ms)}&limit=${MOST_EVENTS}`)).events.toReversed();
    this.#eventsFetched_ms = performance.now();
  }
}
