// A point, line or room that the reader is recording, and how the last one ended.

/** @import {Floor} from "../floors.js" */
/** @import {Page} from "../main.js" */
/** @import {Painter} from "../map/painter.js" */
/** @import {State, Task, Underway} from "../reader/state.js" */
import { PROMPT_MS, Unanswered, ask } from "../api.js";
import {
  button,
  byName,
  counted,
  element,
  part,
  progress,
  say,
  setText,
  show,
  showFailure,
} from "../dom.js";
import { onFloor } from "../floors.js";
import { written } from "../geometry.js";
import { Memory } from "../memory.js";
import { placeOf } from "../status/standing.js";

/** @typedef {{run: string, number: number, task: Task, newest: number}} Watched `newest` is the survey's, when it began. */
/** @typedef {{run?: string, number: number, pressed_s: number, saves: boolean}} Press */
/**
 * @typedef {object} Result
 * @property {Task} task
 * @property {boolean} isSaved
 * @property {string} text
 * @property {number | null} [removal] What it was recorded over.
 * @property {string} [heightMistake]
 */

/** With no sample for this long, and for this many of the tag's periods, the wait is explained. */
const STALL = { ms: 6000, periods: 3.5 };
/** Wi-Fi scans hear hundreds. Those that are heard most often are named. */
const MOST_CHIPS = 60;

export class Recording {
  /** @type {Memory<Watched>} The recording whose end this page has yet to tell. */
  #watched = new Memory(sessionStorage, "watched");
  /** @type {Memory<Press>} A press that ends it, until the reader has had that. Any tab delivers it. */
  #press = new Memory(localStorage, "press");
  #isSending = false;
  #lastSample = { of: "", at_ms: 0 };
  #page;
  #ended;

  /**
   * @param {Page} page
   * @param {(result: Result) => void} ended
   */
  constructor(page, ended) {
    const { reader } = (this.#page = page);
    this.#ended = ended;
    button("arrive").onclick = () => this.#end(true);
    button("cancel").onclick = () => this.#end(false);
    reader.addEventListener("state", () => reader.state && this.#follow(reader.state));
  }

  /** @param {Task} task */
  async start(task) {
    const { reader } = this.#page;
    const [query, newest] = [reader.press, reader.state?.survey.summary?.extent.newest ?? 0];
    const options = { query, body: task, patience_ms: PROMPT_MS };
    const { number } = await ask("survey/recording", { method: "POST", ...options });
    // It may end before the next state arrives.
    if (number > (reader.state?.survey.outcome?.number ?? 0))
      this.#watched.value = { run: query.run ?? "", number, task, newest };
  }

  /** @type {(underway: Underway, period_s: number) => void} */
  show({ number, task, taken, heard }, period_s) {
    const press = this.#press.value;
    const isEnding = press?.number === number;
    const doing = `${adviceOn(task)}${onFloor(task.floor)}.`;
    const ending = press?.saves ? "Your arrival is noted" : "It is being cancelled";
    say(part("recording-title"), isEnding ? `${ending}. Waiting for the reader…` : doing);
    progress("recording-progress").hidden = task.to !== null;
    progress("recording-progress").value = taken / task.samples;
    setText(button("arrive"), task.to ? "I have arrived" : "Recording…");
    button("arrive").disabled = isEnding || !task.to;
    button("cancel").disabled = isEnding;

    if (this.#lastSample.of !== `${number} ${taken}`)
      this.#lastSample = { of: `${number} ${taken}`, at_ms: performance.now() };
    const { feed, reader } = this.#page;
    const isStalled =
      performance.now() - this.#lastSample.at_ms >
        Math.max(STALL.ms, 1000 * STALL.periods * period_s) &&
      !reader.trouble &&
      reader.state?.status !== "blind";
    const samples = task.to ? counted(taken, "sample") : `${taken} of ${task.samples} samples`;
    const anchors = Object.keys(heard).sort(byName);
    const advice = ` Nothing is arriving from \`${feed.nameOf(task.tag)}\`. Is it on, and near a receiver?`;
    say(
      part("recording-count"),
      `${samples}, ${counted(anchors.length, "anchor")} heard.${isStalled ? advice : ""}`,
    );
    /** @param {string} name */
    const chip = (name) => {
      const tone = 2 * heard[name] >= taken ? "good" : "warn";
      return element("li", { class: "state", "data-tone": tone }, `${name} · ${heard[name]}`);
    };
    const named = anchors.toSorted((a, b) => heard[b] - heard[a]).slice(0, MOST_CHIPS);
    show(part("recording-heard"), [taken, heard], () => named.sort(byName).map(chip));
  }

  /**
   * The moment of the press is what places a line's samples, however late the reader hears of it.
   * @param {boolean} saves
   */
  #end(saves) {
    const { reader, refresh } = this.#page;
    const number = reader.state?.survey.recording?.number;
    if (number !== undefined) this.#press.value = { ...reader.press, number, saves };
    refresh();
    return this.#deliver().then(() => reader.catchUp());
  }

  async #deliver() {
    const press = this.#press.value;
    if (!press || this.#isSending) return;
    const { saves, ...query } = press;
    const method = saves ? "POST" : "DELETE";
    this.#isSending = true;
    try {
      await ask(`survey/recording${saves ? "/finish" : ""}`, {
        method,
        query,
        patience_ms: PROMPT_MS,
      });
    } catch (failure) {
      // One that was only lost is sent again after the next state.
      if (!(failure instanceof Unanswered)) {
        this.#press.value = null;
        showFailure(failure);
      }
    }
    this.#isSending = false;
  }

  /** @param {State} state */
  #follow(state) {
    const { recording, summary } = state.survey;
    /** @param {{run?: string, number: number} | null} it */
    const goesOn = (it) => it?.run === state.run && it.number === recording?.number;
    if (goesOn(this.#press.value)) this.#deliver();
    else this.#press.value = null;

    const watched = this.#watched.value;
    if (goesOn(watched)) return;
    const result = watched && resultOf(watched, state);
    if (watched && !result) return;
    const newest = summary?.extent.newest ?? 0;
    this.#watched.value = recording && {
      run: state.run,
      number: recording.number,
      task: recording.task,
      newest,
    };
    if (!result) return;
    if (result.isSaved) navigator.vibrate?.(150);
    this.#ended(result);
  }
}

/** @param {Task} task */
function adviceOn({ zone, at, to }) {
  if (zone) return `Wander slowly all over \`${zone}\``;
  return to ? `Walk steadily to ${written(to)}` : `Stay at ${written(at)}`;
}

/**
 * How a recording ended, or null if this state cannot tell yet.
 * @type {(watched: Watched, state: State) => Result | null}
 */
function resultOf({ run, number, task, newest }, state) {
  const { outcome, summary, recording, problem } = state.survey;
  const place = placeOf(task);
  /** @type {(isSaved: boolean, text: string) => Result} */
  const result = (isSaved, text) => ({ task, isSaved, text });
  if (run !== state.run) {
    if (!summary && !problem) return null;
    if (summary && summary.extent.newest > newest)
      return result(true, `Saved ${place}, before the reader restarted.`);
    return result(false, `The reader restarted, so ${place} was not saved. Record it again.`);
  }
  // This answer was on its way before the recording began.
  if (number > Math.max(outcome?.number ?? 0, recording?.number ?? 0)) return null;
  if (outcome?.number !== number)
    return result(false, `Recording ${place} has ended, and others have followed it.`);
  if (outcome.ending === "cancelled")
    return result(false, `Recording ${place} was cancelled, and nothing was saved.`);
  if (outcome.ending === "failed") {
    const heightMistake = outcome.is_of_height ? outcome.cause : undefined;
    return { ...result(false, `Nothing was saved for ${place}: ${outcome.cause}`), heightMistake };
  }
  const over = outcome.replaced === null ? "" : ", in place of what was there";
  const text = `Saved ${counted(outcome.samples, "sample")} for ${place}${over}.`;
  return { ...result(true, text), removal: outcome.replaced };
}

/** @type {(painter: Painter, underway: Underway, anchors: Floor["anchors"]) => void} */
export function drawLinks(painter, { task, taken, heard }, anchors) {
  if (task.to || task.zone) return;
  for (const anchor of anchors.filter(({ name }) => Object.hasOwn(heard, name))) {
    const alpha = (0.5 * heard[anchor.name]) / taken;
    painter.line([task.at, anchor], { stroke: painter.palette.good, width: 1.5, alpha });
  }
}
