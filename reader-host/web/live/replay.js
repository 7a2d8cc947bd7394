// Plays the reader's history back, fetching a little ahead of what is shown.

/** @import {Page} from "../main.js" */
import { Unanswered, ask } from "../api.js";
import { button, clockTime, input, localTime, part, select, setText, showFailure } from "../dom.js";
import { mark } from "../fields.js";
import { Playback, iso } from "./playback.js";
import { Tags } from "./tags.js";

const STEP_MS = 100;
/** How much is fetched at once, in steps of playing. */
const STEPS_AHEAD = 30;
/** Replay opens this long after the first fix, so that the other tags have reported too. */
const LEAD_IN_MS = 10_000;

export class Replay {
  cursor_ms = 0;
  /** @type {Playback | undefined} */
  #playback;
  #playing = false;
  #stepping = false;
  /** @type {number | null} The time that has been asked for, and is not shown yet. */
  #sought_ms = null;
  #erasures = 0;
  #timer = 0;
  /** Tells an opening that it was closed while it waited for the reader. */
  #closings = 0;
  #page;

  /** @param {Page} page */
  constructor(page) {
    this.#page = page;
    const slider = input("replay-cursor");
    button("replay-play").onclick = () => {
      if (this.cursor_ms >= Number(slider.max)) this.#sought_ms = Number(slider.min);
      this.#play(!this.#playing);
    };
    slider.oninput = () => (this.#sought_ms = slider.valueAsNumber);
    input("replay-time").onfocus = () => this.#play(false);
    input("replay-time").onchange = () => this.#seekTyped();
    select("replay-span").onchange = () => this.open();
  }

  get isOpen() {
    return this.#timer !== 0;
  }

  get tags() {
    return this.#playback?.tags ?? new Tags();
  }

  /** Starts early in the chosen period, which ends now by the reader's clock. */
  async open() {
    const [end_ms, closings] = [this.#now_ms, this.#closings];
    const from_ms = end_ms - 1000 * Number(select("replay-span").value);
    const [first] = (await ask("history/fixes", { query: { from: iso(from_ms), limit: 1 } })).fixes;
    if (closings !== this.#closings) return;
    const start_ms = first ? Math.min(Date.parse(first.time), end_ms) : from_ms;
    Object.assign(input("replay-cursor"), { min: start_ms, max: end_ms });
    this.cursor_ms = this.#sought_ms = start_ms + Math.min(LEAD_IN_MS, (end_ms - start_ms) / 2);
    this.#timer ||= setInterval(() => this.#step(), STEP_MS);
    this.#play(false);
    this.#showOpen();
  }

  close() {
    clearInterval(this.#timer);
    this.#closings += 1;
    [this.#timer, this.#playback] = [0, undefined];
    this.#showOpen();
  }

  get #now_ms() {
    return Date.parse(this.#page.reader.state?.time ?? "");
  }

  #showOpen() {
    part("replay").hidden = !this.isOpen;
    button("replay-toggle").ariaPressed = String(this.isOpen);
    this.#page.map.redrawFloor();
    this.#page.reader.updateCopies();
    this.#page.refresh();
  }

  /** @param {boolean} playing */
  #play(playing) {
    this.#playing = playing;
    setText(button("replay-play"), playing ? "Pause" : "Play");
  }

  /** The slider takes in the typed time, with as much of the chosen period as has passed. */
  #seekTyped() {
    const [field, slider] = [input("replay-time"), input("replay-cursor")];
    const time_ms = new Date(field.value).getTime();
    // A year passes through 0002 and 0020 as it is typed.
    if (!(time_ms >= 0)) return mark(field, "This needs a date and a time.");
    if (time_ms > this.#now_ms) return mark(field, "This time is still to come.");
    if (time_ms < Number(slider.min) || time_ms > Number(slider.max)) {
      const half_ms = 500 * Number(select("replay-span").value);
      Object.assign(slider, {
        min: time_ms - half_ms,
        max: Math.min(time_ms + half_ms, this.#now_ms),
      });
    }
    this.#sought_ms = time_ms;
  }

  async #step() {
    const { reader } = this.#page;
    const erasures = reader.state?.tags.erasures ?? 0;
    if (erasures !== this.#erasures) this.#sought_ms ??= this.cursor_ms;
    this.#erasures = erasures;
    if (this.#stepping || reader.trouble || (!this.#playing && this.#sought_ms === null)) return;
    this.#stepping = true;
    try {
      await this.#advance();
    } catch (failure) {
      // A request that was only lost is made again at the next step.
      if (!(failure instanceof Unanswered)) {
        this.#sought_ms = null;
        this.#play(false);
        showFailure(failure);
      }
    }
    this.#stepping = false;
  }

  async #advance() {
    const slider = input("replay-cursor");
    const stride_ms = STEP_MS * Number(select("replay-speed").value);
    const sought_ms = this.#sought_ms;
    const cursor_ms = Math.min(sought_ms ?? this.cursor_ms + stride_ms, Number(slider.max));
    const playback = (sought_ms === null && this.#playback) || (await Playback.from(cursor_ms));
    await playback.advance(cursor_ms, STEPS_AHEAD * stride_ms);
    if (!this.isOpen) return;

    for (const tag of playback.tags.values()) {
      const known = this.#page.feed.tags.get(tag.id);
      [tag.name, tag.group] = [known?.name ?? tag.id, known?.group ?? null];
    }
    [this.#playback, this.cursor_ms] = [playback, cursor_ms];
    if (this.#sought_ms === sought_ms) [this.#sought_ms, slider.valueAsNumber] = [null, cursor_ms];
    slider.ariaValueText = clockTime(cursor_ms);
    if (document.activeElement !== input("replay-time"))
      input("replay-time").value = localTime(cursor_ms);
    mark(input("replay-time"), null);
    if (cursor_ms >= Number(slider.max)) this.#play(false);
    if (!this.#playing) this.#page.reader.updateCopies();
    this.#page.map.redraw();
    this.#page.refresh();
  }
}
