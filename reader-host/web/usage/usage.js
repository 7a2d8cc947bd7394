// The usage view: where tags were in some period, and how far they went.

/** @import {Corner} from "../geometry.js" */
/** @import {Page} from "../main.js" */
/** @import {Painter} from "../map/painter.js" */
/** @import {State} from "../reader/state.js" */
import { Unanswered, ask, download } from "../api.js";
import {
  button,
  byName,
  clockTime,
  element,
  input,
  part,
  say,
  select,
  showChoices,
} from "../dom.js";
import { isOn } from "../floors.js";
import { onPress } from "../presses.js";
import { drawHeat, drawPaths, heatKey } from "./draw.js";
import { PeriodPicker } from "./period.js";
import { showTables } from "./tables.js";

/**
 * @typedef {object} Figures
 * @property {string | null} tag
 * @property {string | null} name
 * @property {string | null} zone
 * @property {number} distance_m
 * @property {number} moving_s
 * @property {number} idle_s
 * @property {number} visits
 * @property {number} occupancy
 * @property {number} most_tags
 */
/** @typedef {{floor?: string, heat: [x_m: number, y_m: number, time_s: number][], paths: {tag: string, corners: Corner[]}[]}} Drawing */
/** @typedef {{to: string, tags: Figures[], zones: Figures[], cell_m: number, paths_cut: boolean, floors: Drawing[]}} Usage */

/** A month of many tags takes a small computer this long. */
const PATIENCE_MS = 600_000;
const TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

export class UsageView {
  #page;
  #period = new PeriodPicker(() => this.#load());
  /** @type {Usage | undefined} */
  #usage;
  /** @type {Record<string, string> | null} What the fields ask for, unless they have a mistake. */
  #query = null;
  #isLoading = false;
  /** @type {number | null} How many tags had been erased when it was loaded. Null while it is closed. */
  #erasures = null;

  /** @param {Page} page */
  constructor(page) {
    this.#page = page;
    select("usage-tags").onchange = button("usage-refresh").onclick = () => this.#load();
    for (const toggle of [button("usage-heat"), button("usage-paths")]) {
      toggle.onclick = () => {
        toggle.ariaPressed = String(toggle.ariaPressed !== "true");
        this.#showLayers();
      };
    }
    onPress(page.reader, button("usage-csv"), () => this.#save("csv"));
    onPress(page.reader, button("usage-report"), () => this.#save("html"));
    part("usage-key").append(...heatKey());
  }

  /** @param {State} state */
  show({ tags: { erasures } }) {
    const { tags, groups } = this.#page.feed;
    /** @type {(key: string, value: string, text: string) => [string, string]} */
    const choice = (key, value, text) => [JSON.stringify({ [key]: value }), text];
    const sorted = [...tags.values()].sort((a, b) => byName(a.name, b.name));
    const chosen = select("usage-tags").value;
    showChoices(select("usage-tags"), [
      ["{}", "All tags"],
      ...groups.map((group) => choice("group", group, `Group: ${group}`)),
      ...sorted.map(({ id, name }) => choice("tag", id, name)),
    ]);
    if (erasures === this.#erasures && select("usage-tags").value === chosen) return;
    this.#erasures = erasures;
    this.#load();
  }

  leave() {
    if (this.#page.map.layer !== this) this.#erasures = null;
  }

  /** The reader works on one question at a time, so only the last of several quick changes is sent. */
  async #load() {
    const period = this.#period.read(new Date(this.#page.reader.state?.time ?? Date.now()));
    this.#query = period && { ...period, ...JSON.parse(select("usage-tags").value) };
    if (this.#isLoading) return;
    [this.#isLoading, part("usage-results").ariaBusy] = [true, "true"];
    say(part("usage-status"), "Reading history…");
    let query, status;
    do {
      query = this.#query;
      [this.#usage, status] = query ? await fetchUsage(query) : [undefined, null];
    } while (query !== this.#query);
    [this.#isLoading, part("usage-results").ariaBusy] = [false, "false"];
    say(part("usage-status"), status);
    part("usage-results").hidden = !this.#usage;
    showTables(this.#usage);
    this.#showLayers();
  }

  #showLayers() {
    part("usage-key").hidden = !isPressed("usage-heat");
    const isCut = this.#usage?.paths_cut && isPressed("usage-paths");
    say(
      part("usage-cut"),
      isCut ? "Only the latest paths are drawn. Choose one tag, or less time." : null,
    );
    this.#page.map.redrawFloor();
  }

  /** @param {"csv" | "html"} extension */
  async #save(extension) {
    const name = `usage-${input("usage-from").value.replace(":", "")}.${extension}`;
    const query = { ...this.#query, time_zone: TIME_ZONE };
    const file = await download(`history/usage.${extension}`, { query, patience_ms: PATIENCE_MS });
    const href = URL.createObjectURL(file);
    element("a", { href, download: name }).click();
    URL.revokeObjectURL(href);
  }

  floor() {
    return this.#page.saved.floor;
  }

  anchorTone() {
    return /** @type {const} */ ("wall");
  }

  /** @param {Painter} painter */
  drawStill(painter) {
    const { floors = [], cell_m = 1 } = this.#usage ?? {};
    for (const drawing of floors.filter((it) => isOn(this.floor(), it.floor))) {
      if (isPressed("usage-heat")) drawHeat(painter, drawing, cell_m);
      if (isPressed("usage-paths")) drawPaths(painter, drawing);
    }
  }

  draw() {}

  pick() {}
}

const isPressed = (/** @type {string} */ id) => button(id).ariaPressed === "true";

/**
 * @param {Record<string, string>} query
 * @returns {Promise<[Usage | undefined, status: string]>}
 */
async function fetchUsage(query) {
  try {
    /** @type {Usage} */
    const usage = await ask("history/usage", { query, patience_ms: PATIENCE_MS });
    const [to_ms, isEmpty] = [Date.parse(usage.to), usage.tags.length === 0];
    const until = to_ms < Date.parse(query.to) ? ` This is up to ${clockTime(to_ms)}.` : "";
    return [
      usage,
      isEmpty ? "History has no fix in this period." : `Times are in \`${TIME_ZONE}\`.${until}`,
    ];
  } catch (failure) {
    const cause =
      failure instanceof Error && !(failure instanceof Unanswered)
        ? failure.message
        : "no answer came from the reader";
    return [undefined, `The usage cannot be shown: ${cause}`];
  }
}
