// The alerts that are raised.

/** @import {Reader} from "../reader/reader.js" */
/** @import {Feed} from "./feed.js" */
import { PROMPT_MS, ask } from "../api.js";
import { clockTime, element, part, say, setText, show } from "../dom.js";

/**
 * @typedef {object} Alert
 * @property {string} name
 * @property {"in_zone" | "out_of_zone" | "missing" | "battery_low"} when
 * @property {string} tag
 * @property {string | null} zone
 * @property {string} since
 */

const MOST_LISTED = 50;
const CONDITIONS = {
  in_zone: " has been in ",
  out_of_zone: " has been out of ",
  missing: " has not been heard",
  battery_low: " has had a low battery",
};

export class AlertList {
  #copy;
  #feed;

  /**
   * @param {Reader} reader
   * @param {Feed} feed
   * @param {(tag: string) => void} select
   */
  constructor(reader, feed, select) {
    this.#feed = feed;
    this.#copy = reader.copy(
      ({ run, newest_event, tags }) => [run, newest_event, tags.erasures],
      async () => /** @type {Alert[]} */ ((await ask("alerts", { patience_ms: PROMPT_MS })).alerts),
    );
    part("alerts").onclick = ({ target }) => {
      const id = target instanceof Element && target.closest("button")?.value;
      if (id) select(id);
    };
  }

  /** Every view shows how many there are. */
  showCount() {
    setText(part("alert-badge"), String(this.#copy.value?.length || ""));
  }

  /** @param {string} group Empty for all tags. */
  show(group) {
    const { value: all = [], failure } = this.#copy;
    const wanted = all.filter(
      ({ tag }) => group === "" || this.#feed.tags.get(tag)?.group === group,
    );
    const rows = wanted
      .toReversed()
      .slice(0, MOST_LISTED)
      .map((it) => ({ ...it, tagName: this.#feed.nameOf(it.tag) }));
    part("alerts-section").hidden = all.length === 0;
    setText(
      part("alert-count"),
      wanted.length === all.length ? String(all.length) : `${wanted.length} of ${all.length}`,
    );
    show(part("alerts"), rows, () => rows.map(alertRow));
    const more = wanted.length > rows.length ? `These are the latest ${rows.length}.` : null;
    say(part("alerts-note"), failure ? `The alerts are not up to date: ${failure.message}` : more);
  }
}

/** @param {Alert & {tagName: string}} alert */
function alertRow({ name, when, tag, tagName, zone, since }) {
  const words = [element("b", {}, name), ": ", tagName, CONDITIONS[when], zone ?? ""];
  const time = element("time", { datetime: since }, clockTime(Date.parse(since)));
  return element("li", {}, element("button", { value: tag }, ...words, " since ", time, "."));
}
