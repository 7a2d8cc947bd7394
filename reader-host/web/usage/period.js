// Choosing a period. Days and shifts are by the clocks of the viewer's time zone.

import { button, input, localTime, select } from "../dom.js";
import { mark } from "../fields.js";

/** @type {Record<string, [from: number, to: number]>} In hours from the start of today. */
const HOURS = {
  today: [0, 24],
  yesterday: [-24, 0],
  early: [6, 14],
  late: [14, 22],
  night: [22, 30],
  week: [-144, 24],
};

/** @type {(time: Date, days: number) => Date} */
const daysLater = (time, days) => new Date(new Date(time).setDate(time.getDate() + days));

export class PeriodPicker {
  #fields = [input("usage-from"), input("usage-to")];

  /** @param {() => void} changed */
  constructor(changed) {
    const typed = () => {
      select("usage-period").value = "";
      changed();
    };
    /** @param {number} days */
    const step = (days) => () => {
      const times = this.#times();
      if (times.some((time) => Number.isNaN(time.getTime()))) return;
      this.#fill(times.map((time) => daysLater(time, days)));
      typed();
    };
    select("usage-period").onchange = changed;
    for (const field of this.#fields) field.onchange = typed;
    [button("usage-earlier").onclick, button("usage-later").onclick] = [step(-1), step(1)];
  }

  /**
   * The period, unless the fields have a mistake. A named shift is the latest that has begun.
   * @param {Date} now By the reader's clock.
   */
  read(now) {
    const hours = HOURS[select("usage-period").value];
    if (hours) {
      const times = hours.map((hour) => new Date(new Date(now).setHours(hour, 0, 0, 0)));
      this.#fill(times[0] > now ? times.map((time) => daysLater(time, -1)) : times);
    }
    const [from, to] = this.#times();
    // A year passes through 0002 and 0020 as it is typed.
    /** @type {string[]} */
    const mistakes = [from, to].map((time) =>
      time.getTime() >= 0 ? "" : "This needs a date and a time.",
    );
    if (from >= to) mistakes[1] ||= "This must be after the start.";
    this.#fields.forEach((field, index) => mark(field, mistakes[index]));
    return mistakes.some(Boolean) ? null : { from: from.toISOString(), to: to.toISOString() };
  }

  #times() {
    return this.#fields.map((field) => new Date(field.value));
  }

  /** @param {Date[]} times */
  #fill(times) {
    this.#fields.forEach(
      (field, index) => (field.value = localTime(times[index].getTime()).slice(0, 16)),
    );
  }
}
