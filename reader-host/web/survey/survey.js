// The survey view: where to go next, what has been recorded, and training on it.

/** @import {Point} from "../geometry.js" */
/** @import {Feed} from "../live/feed.js" */
/** @import {FloorMap} from "../map/map.js" */
/** @import {Painter} from "../map/painter.js" */
/** @import {SavedSite} from "../site.js" */
/** @import {Progress} from "./recording.js" */
import { get, send } from "../api.js";
import {
  button,
  counted,
  element,
  input,
  numberIn,
  part,
  progress,
  select,
  setText,
} from "../dom.js";
import { boundsOf, distance, holds, nearest, rectangle, written } from "../geometry.js";
import { drawLinks, follow } from "./recording.js";
import { Training } from "./training.js";

/** @typedef {{id: string, places: Point[], samples: number}} Entry */
/**
 * @typedef {object} Survey
 * @property {Entry[]} entries
 * @property {{stops: number, remaining: Point[], next: Point | null}} guidance
 * @property {number} usual_samples
 * @property {boolean} ranges Whether the hardware is UWB, where the tag's height matters.
 * @property {boolean} recording
 */

const SHAPES = /** @type {const} */ (["point", "line", "area"]);
const SPACING_KEY = "plils-spacing";

export class SurveyView {
  #map;
  #saved;
  #feed;
  #training;
  /** @type {Survey} */
  #survey = {
    entries: [],
    guidance: { stops: 0, remaining: [], next: null },
    usual_samples: 1,
    ranges: false,
    recording: false,
  };
  /** @type {typeof SHAPES[number]} */
  #shape = "point";
  /** @type {Point[]} A point, a line's ends, or an area's corners. */
  #picked = [];
  /** @type {Entry[]} What the picked places hold already. */
  #chosen = [];
  /** @type {Progress | null} */
  #progress = null;
  #following = false;

  /**
   * @param {FloorMap} map
   * @param {SavedSite} saved
   * @param {Feed} feed
   */
  constructor(map, saved, feed) {
    this.#map = map;
    this.#saved = saved;
    this.#feed = feed;
    this.#training = new Training(() => map.redraw());
    for (const shape of SHAPES) {
      button(`pick-${shape}`).onclick = () => {
        this.#shape = shape;
        this.#propose();
      };
    }
    select("survey-spacing").value =
      localStorage.getItem(SPACING_KEY) ?? select("survey-spacing").value;
    select("survey-spacing").onchange = () => {
      localStorage.setItem(SPACING_KEY, select("survey-spacing").value);
      return this.#refresh();
    };
    input("point-x").oninput = input("point-y").oninput = () => {
      const [x_m, y_m] = [numberIn(input("point-x")), numberIn(input("point-y"))];
      this.#choose(x_m === null || y_m === null ? [] : [{ x_m, y_m }]);
    };
    button("record").onclick = () => this.#record();
    button("skip").onclick = () =>
      send("POST", "survey/skip", this.#picked[0]).then(() => this.#refresh());
    button("delete").onclick = () => this.#delete();
    button("arrive").onclick = () => send("POST", "survey/recording/finish");
    button("cancel").onclick = () => send("DELETE", "survey/recording");
  }

  async enter() {
    this.tick();
    await Promise.all([this.#refresh(), this.#training.refresh()]);
  }

  /** Adds newly heard tags to the choice. */
  tick() {
    const choice = select("survey-tag");
    const listed = new Set([...choice.options].map((option) => option.value));
    for (const tag of this.#feed.tags.values()) {
      if (tag.presence === "live" && !listed.has(tag.id))
        choice.add(element("option", { value: tag.id }, tag.name));
    }
  }

  floor() {
    return this.#saved.floor;
  }

  /** @param {string} anchor */
  anchorTone(anchor) {
    return this.#feed.anchorTone(anchor);
  }

  /** @type {(at: Point, reach_m: number) => void} */
  pick(at, reach_m) {
    if (this.#following) return;
    if (this.#shape !== "point") {
      const begun = this.#picked.length === 1 ? this.#picked : [];
      return this.#choose([...begun, this.#map.view.snap(at)]);
    }
    const { entries, guidance } = this.#survey;
    const known = [...guidance.remaining, ...entries.flatMap((entry) => entry.places)];
    this.#goTo(nearest(known, (place) => place, at, reach_m) ?? this.#map.view.snap(at));
  }

  /** @param {Painter} painter */
  draw(painter) {
    const { accent, floor, good, muted } = painter.palette;
    const { entries, guidance } = this.#survey;
    const radius = Math.min(5, Math.max(1.5, painter.view.pixelsPerM / 18));
    const chosen = new Set(this.#chosen);
    for (const stop of guidance.remaining)
      painter.disc(stop, radius, { stroke: muted, width: 1.2, alpha: 0.7 });
    for (const entry of entries) {
      const colour = chosen.has(entry) ? accent : good;
      painter.line(entry.places, { stroke: colour, width: 2, alpha: 0.5 });
      for (const at of entry.places)
        painter.disc(at, entry.places.length > 1 ? radius / 2 : radius, { fill: colour });
    }
    this.#training.draw(painter);
    if (this.#progress) drawLinks(painter, this.#progress, this.#saved.floor.site.anchors);

    const carried = this.#feed.tags.get(select("survey-tag").value)?.fix;
    if (carried) painter.disc(carried, 6, { stroke: painter.palette.ink, width: 2, alpha: 0.6 });

    const { aim } = this.#map;
    const ends = this.#picked.length === 1 && aim ? [...this.#picked, aim] : this.#picked;
    if (this.#shape === "area") {
      if (ends.length > 0)
        painter.polygon(rectangle(boundsOf(ends)), { stroke: accent, width: 2, dash: [6, 5] });
      return;
    }
    if (this.#shape === "line") painter.line(ends, { stroke: accent, width: 3 });
    this.#picked.forEach((at, index) => {
      painter.disc(at, 18, { fill: accent, alpha: 0.18 });
      painter.disc(at, 8, { fill: accent, stroke: floor, width: 2.5 });
      const text = this.#shape === "line" ? ["Start", "End"][index] : written(at);
      painter.label(text, at, { dy: -28, fill: accent });
    });
  }

  async #refresh() {
    const spacing = select("survey-spacing").value;
    this.#survey = await get(spacing ? `survey?spacing_m=${spacing}` : "survey");
    const { entries, guidance, ranges, recording } = this.#survey;
    const done = guidance.stops - guidance.remaining.length;
    setText(part("survey-count"), `${done} of ${counted(guidance.stops, "point")} covered`);
    progress("survey-progress").value = done / Math.max(guidance.stops, 1);
    part("survey-height-label").hidden = !ranges;
    button("train").classList.toggle("primary", entries.length > 0 && !guidance.next);
    this.#propose();
    if (recording && !this.#following) await this.#follow();
  }

  #propose() {
    this.#goTo(this.#shape === "point" ? this.#survey.guidance.next : null);
  }

  /** @param {Point | null} place */
  #goTo(place) {
    input("point-x").value = String(place?.x_m ?? "");
    input("point-y").value = String(place?.y_m ?? "");
    if (place) this.#map.reveal(place);
    this.#choose(place ? [place] : []);
  }

  /** @param {Point[]} picked */
  #choose(picked) {
    const shape = this.#shape;
    const complete = picked.length === (shape === "point" ? 1 : 2);
    /** @param {Point} place */
    const isPicked = (place) =>
      shape === "area" ? holds(boundsOf(picked), place) : distance(place, picked[0]) < 0.001;
    this.#picked = picked;
    this.#chosen =
      complete && shape !== "line"
        ? this.#survey.entries.filter((entry) => entry.places.some(isPicked))
        : [];

    const held = this.#chosen.length > 0;
    for (const other of SHAPES) button(`pick-${other}`).ariaPressed = String(other === shape);
    part("point-fields").hidden = shape !== "point";
    setText(part("instruction"), this.#instruction(complete));
    setText(
      button("record"),
      shape === "line" ? "Start walking" : held ? "Record again" : "Record",
    );
    button("record").hidden = shape === "area";
    button("record").disabled = !complete;
    button("skip").hidden = shape !== "point" || !complete || held;
    button("delete").hidden = !held;
    if (this.#map.layer === this) {
      this.#map.ask(
        shape === "point" || complete
          ? null
          : `Pick ${shape === "line" ? "both ends" : "two opposite corners"}`,
      );
    }
  }

  /** @param {boolean} complete */
  #instruction(complete) {
    const [from, to] = this.#picked;
    const held = this.#chosen;
    if (this.#saved.floor.site.anchors.length === 0) return "Place the anchors under Set up first.";
    if (this.#shape === "line") {
      if (!complete) return "Mark a straight line on the floor, and pick its ends on the map.";
      const length = `${distance(from, to).toFixed(1)} m`;
      return `Stand at ${written(from)}. Then walk the ${length} to ${written(to)}, slowly and steadily.`;
    }
    if (this.#shape === "area") {
      if (!complete) return "Pick an area where furniture has moved or a board was replaced.";
      return `${counted(held.length, "recording")} here. Delete them, and their points are proposed again.`;
    }
    if (held.length > 0) return `This place has ${counted(held[0].samples, "sample")}.`;
    if (complete) return "Take the tag here, hold it as it will be carried, and record.";
    return this.#survey.guidance.next
      ? "Pick a place on the map."
      : "The floor is covered. Train, or pick further places on the map.";
  }

  /** Never a guess among several: another tag's samples would spoil the survey unnoticed. */
  #tagInHand() {
    const choice = select("survey-tag");
    const heard = choice.length - 1;
    if (heard === 0) throw new Error("no tag has been heard yet; switch one on near a receiver");
    if (heard === 1) choice.selectedIndex = 1;
    if (choice.value !== "") return choice.value;
    choice.focus();
    throw new Error("choose the tag that you are carrying");
  }

  async #record() {
    const tag = this.#tagInHand();
    const [at, to = null] = this.#picked;
    const z_m = numberIn(input("survey-height"));
    if (input("survey-height").ariaInvalid === "true")
      throw new Error("the height is not a number");
    await send("POST", "survey/recording", {
      tag,
      at,
      to,
      z_m,
      samples: this.#survey.usual_samples,
    });
    await this.#follow();
  }

  async #follow() {
    this.#showRecording(true);
    try {
      await follow((progress) => {
        const { at, to } = progress.task;
        this.#progress = progress;
        select("survey-tag").value = progress.task.tag;
        [this.#shape, this.#picked] = to ? ["line", [at, to]] : ["point", [at]];
        this.#map.redraw();
      });
    } finally {
      this.#progress = null;
      await this.#refresh().finally(() => this.#showRecording(false));
    }
    navigator.vibrate?.(150);
    button("record").focus();
  }

  /** @param {boolean} recording */
  #showRecording(recording) {
    this.#following = recording;
    part("choosing").hidden = recording;
    part("recording").hidden = !recording;
    part("survey-settings").toggleAttribute("disabled", recording);
  }

  async #delete() {
    await send("POST", "survey/remove", { ids: this.#chosen.map((entry) => entry.id) });
    this.#shape = "point";
    await this.#refresh();
  }
}
