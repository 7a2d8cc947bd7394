// The list of events. The reader does the searching, so that it reaches all of history.

/** @import {Reader} from "../reader/reader.js" */
/** @import {State} from "../reader/state.js" */
import { PROMPT_MS, ask } from "../api.js";
import { button, clockTime, element, part, say, show } from "../dom.js";

/** @typedef {{id: number, time: string, tag: string, zone: string, type: string, cause: string}} ZoneEvent */
/** @typedef {{search: string, group: string, members: string[], until_ms: number | null}} Question Without a time, it is about now. */
/** @typedef {{subject: string, limit: number, events: ZoneEvent[], last_id: number | null}} Found Newest first. */

const PAGE = 50;

export class EventList {
  #limit = PAGE;
  #search = "";
  #copy;
  #question;

  /**
   * @param {Reader} reader
   * @param {() => Question | null} question Null while the list is out of sight.
   */
  constructor(reader, question) {
    this.#question = question;
    this.#copy = reader.copy(
      (state) => {
        const asked = question();
        if (asked && asked.search !== this.#search)
          [this.#search, this.#limit] = [asked.search, PAGE];
        return asked && [this.#subject(state), this.#limit, asked.until_ms ?? state.newest_event];
      },
      (state) => this.#fetch(state),
    );
    button("events-more").onclick = () => {
      this.#limit *= 2;
      return reader.updateCopies();
    };
  }

  /** @type {(state: State, nameOf: (tag: string) => string, hasZones: boolean) => void} */
  show(state, nameOf, hasZones) {
    const { value, failure } = this.#copy;
    const events = value?.subject === this.#subject(state) ? value.events : null;
    const rows = (events ?? []).map((event) => ({ ...event, tag: nameOf(event.tag) }));
    show(part("events"), rows, () => rows.map(eventRow));
    button("events-more").hidden = rows.length < this.#limit;
    const note = [
      failure && `The events are not up to date: ${failure.message}`,
      !events && "Looking…",
      rows.length === 0 && this.#search !== "" && "No event matches.",
      rows.length === 0 && !hasZones && "Zones give an event whenever a tag enters or leaves.",
      rows.length === 0 && "No tag has entered or left a zone.",
    ];
    say(part("events-note"), note.find(Boolean) || null);
  }

  /**
   * While this stays the same, what has been found stays true.
   * @param {State} state
   */
  #subject({ run, tags }) {
    const { search, group, members, until_ms } = this.#question() ?? {};
    return JSON.stringify([run, tags.erasures, search, group, members, until_ms === null]);
  }

  /**
   * @param {State} state
   * @returns {Promise<Found>}
   */
  async #fetch(state) {
    const [subject, limit, known] = [this.#subject(state), this.#limit, this.#copy.value];
    const until_ms = this.#question()?.until_ms ?? null;
    const query = { limit, search: this.#search || null, group: this.#question()?.group || null };
    // A search that finds little reads all of history, which is too much for each new event.
    if (known?.subject === subject && known.last_id !== null && known.limit === limit) {
      const { events, last_id } = await ask("events", {
        query: { ...query, after: known.last_id },
        patience_ms: PROMPT_MS,
      });
      if (events.length < limit)
        return {
          ...known,
          last_id,
          events: [...events.toReversed(), ...known.events].slice(0, limit),
        };
    }
    const to = until_ms === null ? null : new Date(until_ms + 1).toISOString();
    const { events, last_id } = await ask("events", { query: { ...query, to } });
    return { subject, limit, events: events.toReversed(), last_id: to === null ? last_id : null };
  }
}

/** @param {ZoneEvent} event */
function eventRow({ time, tag, zone, type, cause }) {
  const verb = type === "entry" ? " entered " : " left ";
  const why = cause === "moved" ? "" : ` (${cause.replaceAll("_", " ")})`;
  const sentence = element("span", {}, element("b", {}, tag), verb, element("b", {}, zone), why);
  return element(
    "li",
    {},
    element("time", { datetime: time }, clockTime(Date.parse(time))),
    sentence,
  );
}
