// The survey view: where to go next, what has been recorded, and training on it.

/** @import {Point} from "../geometry.js" */
/** @import {Page} from "../main.js" */
/** @import {Painter} from "../map/painter.js" */
/** @import {Copy} from "../reader/copy.js" */
/** @import {State} from "../reader/state.js" */
/** @import {Entry} from "./choice.js" */
/** @import {Removal} from "./mending.js" */
/** @import {Result} from "./recording.js" */
/** @import {Room} from "./rooms.js" */
import { PROMPT_MS, Refused, ask } from "../api.js";
import {
  button,
  counted,
  element,
  part,
  progress,
  prose,
  say,
  select,
  setText,
  show,
} from "../dom.js";
import { floorTitle, hasFloors, isOn } from "../floors.js";
import { distance, written } from "../geometry.js";
import { onPress } from "../presses.js";
import { Carrier } from "./carrier.js";
import { Choice, isSamePlace } from "./choice.js";
import { drawChart, drawChoice } from "./draw.js";
import { putBackButton, showRemovals, sizeOf } from "./mending.js";
import { drawWeakPlaces, listenToModelButtons, showModel } from "./model.js";
import { Recording, drawLinks } from "./recording.js";
import { adviceOnRooms, drawRooms, roomAt, showRooms } from "./rooms.js";

/**
 * @typedef {object} Guidance
 * @property {number} stops
 * @property {number} covered
 * @property {Point[]} remaining
 * @property {Point[]} outdated
 * @property {Point[]} skipped
 * @property {Point | null} next
 * @property {Room[]} rooms
 * @property {string | null} next_room
 * @property {boolean} is_by_room Whether rooms come before points.
 */
/**
 * @typedef {object} Chart What there is on one floor.
 * @property {string} floor
 * @property {string} coverage
 * @property {Entry[]} entries
 * @property {Guidance} guidance
 * @property {Removal[]} removals
 * @property {number | null} spacing_m
 * @property {number} usual_samples
 * @property {boolean} uses_heights
 * @property {number} period_s
 */

/** @type {Chart} */
const UNKNOWN = {
  floor: "",
  coverage: "",
  entries: [],
  guidance: {
    stops: 0,
    covered: 0,
    remaining: [],
    outdated: [],
    skipped: [],
    next: null,
    rooms: [],
    next_room: null,
    is_by_room: false,
  },
  removals: [],
  spacing_m: null,
  usual_samples: 0,
  uses_heights: false,
  period_s: 0,
};

export class SurveyView {
  /** @type {Pick<Result, "text" | "removal"> & {isSaved?: boolean} | null} What was last done. */
  #result = null;
  /** @type {string | undefined} The floor that the choice is on. */
  #chosenOn;
  #page;
  /** @type {Copy<Chart>} */
  #copy;
  #choice;
  #carrier;
  #recording;

  /** @param {Page} page */
  constructor(page) {
    const { reader, map, feed, refresh } = (this.#page = page);
    this.#copy = reader.copy(
      ({ run, survey }) => (map.layer === this ? [run, survey.revision, this.#on.floor] : null),
      () =>
        /** @type {Promise<Chart>} */ (ask("survey", { query: this.#on, patience_ms: PROMPT_MS })),
    );
    this.#choice = new Choice(refresh);
    this.#carrier = new Carrier(feed, "survey");
    this.#recording = new Recording(page, (result) => this.#takeResult(result));
    listenToModelButtons(reader);
    onPress(reader, button("record"), () => this.#record());
    onPress(reader, button("delete"), () => this.#delete());
    onPress(reader, button("unskip"), () =>
      ask("survey/skip", { method: "DELETE", query: this.#on }),
    );
    onPress(reader, button("skip"), async () => {
      await ask("survey/skip", { method: "POST", query: this.#on, body: this.#choice.places[0] });
      this.#choice.isProposed = true;
    });
    select("survey-spacing").onchange = async () => {
      const body = Number(select("survey-spacing").value) || null;
      select("survey-spacing").blur();
      await ask("survey/spacing", { method: "PUT", body }).finally(() => reader.catchUp());
    };
  }

  /** @param {State} state */
  show(state) {
    const { recording, summary } = state.survey;
    const { coverage, guidance, removals, spacing_m, uses_heights, period_s } = this.#chart;
    const { floor } = this.#on;
    if (floor !== this.#chosenOn) this.#choice.reset(this.#choice.shape);
    this.#chosenOn = floor;
    setText(
      part("survey-count"),
      floor ? `${floorTitle(floor)}: ${coverage}` : (summary?.coverage ?? ""),
    );
    const rooms = guidance.rooms.filter((it) => it.is_proposed || it.is_covered);
    const [done, all] = guidance.is_by_room
      ? [rooms.filter((it) => it.is_covered).length, rooms.length]
      : [guidance.covered, guidance.stops];
    progress("survey-progress").value = done / Math.max(all, 1);
    button("pick-room").hidden = uses_heights;
    button("unskip").hidden = guidance.skipped.length === 0;
    if (document.activeElement !== select("survey-spacing"))
      select("survey-spacing").value = String(spacing_m ?? "");
    this.#carrier.show(uses_heights, state.survey.carriers);
    for (const id of ["choosing", "choosing-buttons"]) part(id).hidden = recording !== null;
    for (const id of ["recording", "recording-buttons"]) part(id).hidden = recording === null;
    for (const id of ["carrier", "survey-spacing"])
      part(id).toggleAttribute("disabled", recording !== null);
    if (recording) {
      this.#recording.show(recording, period_s);
      this.#page.map.ask(null);
    } else this.#showChoice(state);
    this.#showResult(recording ? null : this.#result);
    showModel(state);
    showRemovals(this.#page.reader, removals);
  }

  floor() {
    return this.#page.saved.floor;
  }

  /** @param {string} anchor */
  anchorTone(anchor) {
    return this.#page.feed.anchorTone(anchor);
  }

  /** @type {(at: Point, reach_m: number) => void} */
  pick(at, reach_m) {
    const { reader, map } = this.#page;
    if (reader.state?.survey.recording) return;
    if (this.#choice.shape === "room") return this.#choice.pickRoom(roomAt(this.floor().zones, at));
    const { entries, guidance } = this.#chart;
    const stops = [...guidance.remaining, ...guidance.outdated, ...guidance.skipped];
    this.#choice.pick(at, map.view.snap(at), reach_m, entries, stops);
  }

  /** @param {Painter} painter */
  draw(painter) {
    const [{ reader, feed, map }, choice, chart] = [this.#page, this.#choice, this.#chart];
    const recording = reader.state?.survey.recording;
    const floor = this.floor();
    drawRooms(
      painter,
      floor.zones,
      chart.guidance.rooms,
      recording ? recording.task.zone : choice.room,
    );
    drawChart(painter, chart, recording ? [] : choice.held(chart.entries), choice.shape !== "room");
    if (reader.state) drawWeakPlaces(painter, reader.state, floor);
    const carried = feed.tags.get(recording?.task.tag ?? this.#carrier.tag ?? "");
    if (carried?.fix && isOn(floor, carried.fix.floor) && !carried.trouble && !reader.trouble)
      painter.disc(carried.fix, 6, { stroke: painter.palette.ink, width: 2, alpha: 0.6 });
    if (!recording) return drawChoice(painter, choice.shape, choice.places, map.aim);
    if (recording.task.zone || !isOn(floor, recording.task.floor)) return;
    const { at, to } = recording.task;
    drawLinks(painter, recording, floor.anchors);
    drawChoice(painter, to ? "line" : "point", to ? [at, to] : [at], null);
  }

  get #chart() {
    const chart = this.#copy.value;
    return chart && chart.floor === (this.#on.floor ?? "") ? chart : UNKNOWN;
  }

  /** What tells the reader which floor is meant. */
  get #on() {
    const { site, name } = this.floor();
    return { floor: (hasFloors(site) && name) || undefined };
  }

  /** The proposal stays while there is still work at it, since the user may be on the way there. */
  #propose() {
    const [choice, { next, next_room, is_by_room }] = [this.#choice, this.#chart.guidance];
    if (!choice.isProposed) return;
    const suited = is_by_room ? "room" : "point";
    if (!choice.isShapeChosen && this.#copy.isCurrent && choice.shape !== suited)
      choice.reset(suited);
    if (this.#isOpenStop || this.#room?.is_covered === false) return;
    if (choice.shape === "room")
      return void (choice.room = this.#copy.isCurrent ? next_room : null);
    if (!this.#copy.isCurrent) return void (choice.places = []);
    choice.places = next ? [next] : [];
    if (next) this.#page.map.reveal(next);
  }

  /** @param {State} state */
  #showChoice({ survey: { summary } }) {
    this.#propose();
    const choice = this.#choice;
    const { shape, isComplete } = choice;
    const held = choice.held(this.#chart.entries);
    // Until the chart has caught up, the proposal may be the point that was just recorded.
    const isReady = this.#copy.isCurrent && summary?.displacements.length === 0;
    choice.show();
    showRooms(this.#chart.guidance.rooms, choice.room);
    say(part("instruction"), this.#instruction(summary, held));
    const verbs = shape === "line" ? ["Start walking", "Walk again"] : ["Record", "Record again"];
    setText(button("record"), verbs[Number(held.length > 0 && shape !== "area")]);
    button("record").disabled =
      !isReady || !isComplete || shape === "area" || (shape === "room" && !this.#room);
    button("skip").disabled = !isReady || !this.#isOpenStop;
    button("delete").disabled = held.length === 0;
    const hint = `Pick ${shape === "line" ? "both ends" : "two opposite corners"}`;
    this.#page.map.ask(shape === "point" || shape === "room" || isComplete ? null : hint);
  }

  get #room() {
    return this.#chart.guidance.rooms.find(({ name }) => name === this.#choice.room);
  }

  get #isOpenStop() {
    const [{ shape, places }, { remaining, outdated }] = [this.#choice, this.#chart.guidance];
    return (
      shape === "point" &&
      places.some((place) => [...remaining, ...outdated].some((it) => isSamePlace(it, place)))
    );
  }

  /** @type {(summary: State["survey"]["summary"], held: Entry[]) => string} */
  #instruction(summary, held) {
    const [{ shape, places, isComplete }, { guidance }] = [this.#choice, this.#chart];
    const [from, to] = places;
    const samples = counted(
      held.reduce((sum, entry) => sum + entry.samples, 0),
      "sample",
    );
    if (this.floor().site.anchors.length === 0) return "Place the anchors under Set up first.";
    if (!summary) return "The survey has not been read.";
    if (summary.displacements.length > 0)
      return "First answer the question about the anchor, below.";
    const open = summary.floors.find((it) => it.has_next && it.name !== this.#chart.floor);
    if (shape === "room") return adviceOnRooms(this.#room, guidance.rooms, open?.name);
    if (shape === "area") {
      if (!isComplete)
        return "Pick or type an area where furniture has moved or a board was replaced.";
      if (held.length === 0) return "Nothing is recorded in this area.";
      return `${counted(held.length, "recording")} here, with ${samples}. Delete those, and their points are proposed again.`;
    }
    if (shape === "line") {
      if (!isComplete)
        return "Mark a straight line on the floor, and pick or type its ends. Or pick a line that you have walked.";
      const walk = `Stand at ${written(from)}. Then walk the ${distance(from, to).toFixed(1)} m to ${written(to)}, slowly and steadily.`;
      return held.length > 0
        ? `This line has ${samples}, which a new walk replaces. ${walk}`
        : walk;
    }
    if (isComplete && guidance.outdated.some((it) => isSamePlace(it, from)))
      return "An anchor near here has changed. Take the tag here, and record this point again.";
    if (held.length > 0) return `This place has ${samples}, which a new recording replaces.`;
    if (isComplete) return "Take the tag here, hold it as it will be carried, and record.";
    if (guidance.next || guidance.stops === 0) return "Pick a place on the map, or type it.";
    if (open)
      return `No point is left on this floor. Pick \`${open.name}\` above the map, and go on there.`;
    if (guidance.skipped.length > 0)
      return `No point is left but the ${guidance.skipped.length} that you skipped.`;
    return "The floor is covered. Train, or pick further places on the map.";
  }

  /** @param {Pick<Result, "text" | "removal"> & {isSaved?: boolean} | null} result */
  #showResult(result) {
    const { reader } = this.#page;
    const removal = this.#chart.removals.find((it) => it.number === result?.removal);
    // What has been undone is no longer so.
    const text = result?.removal && !removal ? undefined : result?.text;
    part("result").dataset.tone = result?.isSaved === false ? "bad" : "good";
    show(part("result"), [text, removal?.number], () => [
      ...(text ? [element("span", {}, ...prose(text))] : []),
      ...(removal ? [putBackButton(reader, "Undo", removal.number)] : []),
    ]);
  }

  /** @param {Result} result */
  #takeResult(result) {
    const [choice, { zone, at, to }] = [this.#choice, result.task];
    this.#result = result;
    if (result.heightMistake) this.#carrier.blameHeight(result.heightMistake);
    const isChosen = zone ? zone === choice.room : choice.places.some((it) => isSamePlace(it, at));
    if (result.isSaved && isChosen) choice.reset(choice.shape);
    // After a reload, a line that was lost need not be picked again.
    if (result.isSaved || !to || choice.shape === "line") return;
    choice.reset("line");
    choice.places = [at, to];
  }

  async #record() {
    const [choice, { entries, uses_heights, usual_samples }] = [this.#choice, this.#chart];
    const carried = this.#carrier.read(uses_heights);
    if (!carried) return;
    const room = this.#room;
    const [at, to = null] = room ? [room.middle] : choice.places;
    const replaces = (to && choice.held(entries)[0]?.id) ?? null;
    this.#result = null;
    part("survey-panel").scrollIntoView();
    try {
      await this.#recording.start({
        ...carried,
        ...this.#on,
        zone: room?.name,
        at,
        to,
        samples: room?.samples ?? usual_samples,
        replaces,
      });
    } catch (failure) {
      if (failure instanceof Refused && failure.field === "z_m")
        this.#carrier.blameHeight(failure.message);
      else if (failure instanceof Refused)
        this.#result = { isSaved: false, text: `Nothing is being recorded: ${failure.message}` };
      else throw failure;
    }
  }

  async #delete() {
    const choice = this.#choice;
    const ids = choice.held(this.#chart.entries).map((entry) => entry.id);
    const body = choice.shape === "area" ? { area: choice.places } : { ids };
    /** @type {Removal} */
    const removal = await ask("survey/remove", { method: "POST", query: this.#on, body });
    this.#result = { text: `Deleted ${sizeOf(removal)}.`, removal: removal.number };
    choice.reset(choice.shape === "room" ? "room" : "point");
  }
}
