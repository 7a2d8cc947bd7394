// What people type into fields, and showing their mistakes there.

import { element, say } from "./dom.js";
import { toMillimetre } from "./geometry.js";

/** @type {Record<string, number | undefined>} */
const METRES_PER_UNIT = { "": 1, m: 1, cm: 0.01, mm: 0.001, ft: 0.3048 };

/**
 * What a field's text means, or else what is wrong with it.
 * @template T
 * @typedef {{value: T, mistake?: undefined} | {value?: undefined, mistake: string}} Reading
 */

/**
 * A length in metres. It may have a decimal comma, and a unit.
 * @param {string} text
 * @returns {Reading<number>}
 */
export function readLength(text) {
  const plain = text.trim().toLowerCase().replace(",", ".").replace("−", "-");
  const [, number, unit] = /^([-+]?(?:\d+\.?\d*|\.\d+))\s*([a-z]*)$/.exec(plain) ?? [];
  const metres = Number(number) * (METRES_PER_UNIT[unit] ?? NaN);
  if (Number.isFinite(metres)) return { value: unit ? toMillimetre(metres) : metres };
  const given = plain === "" ? "This needs" : `“${text.trim()}” is not`;
  return { mistake: `${given} a length in metres, such as 2.5.` };
}

/** @type {(text: string) => Reading<number>} */
export function readSize(text) {
  const length = readLength(text);
  return (length.value ?? 1) >= 0.01 ? length : { mistake: "This must be more than zero." };
}

/**
 * Lets a field be empty.
 * @template T
 * @param {(text: string) => Reading<T>} read
 * @returns {(text: string) => Reading<T | null>}
 */
export const optional = (read) => (text) => (text.trim() === "" ? { value: null } : read(text));

/** @type {WeakMap<HTMLElement, HTMLElement>} */
const notes = new WeakMap();
let notesMade = 0;

/**
 * Shows what is wrong with a field below its row, or takes that away.
 * @param {HTMLElement} field
 * @param {string | null | undefined} mistake
 * @param {"bad" | "warn"} tone A warning is about a value that is allowed.
 */
export function mark(field, mistake, tone = "bad") {
  let note = notes.get(field);
  if (!note && !mistake) return;
  if (!note) {
    note = element("p", { id: `mistake-${(notesMade += 1)}`, class: "mistake", role: "alert" });
    notes.set(field, note);
    field.setAttribute("aria-describedby", note.id);
    field.closest(".fields")?.append(note);
  }
  field.ariaInvalid = String(Boolean(mistake) && tone === "bad");
  field.dataset.mark = mistake ? tone : "";
  note.dataset.tone = tone;
  say(note, mistake);
}

/** A footer grows as it has more to say, and must not cover the field that is being typed in. */
export function keepFocusAboveFooters() {
  const observer = new ResizeObserver((entries) => {
    for (const { target } of entries) {
      target.parentElement?.style.setProperty("--footer-height", `${target.clientHeight}px`);
    }
    if (document.activeElement?.closest(".fields"))
      document.activeElement.scrollIntoView({ block: "nearest" });
  });
  for (const footer of document.querySelectorAll("footer")) observer.observe(footer);
}

/**
 * Reads a field, and marks it if that fails.
 * @template T
 * @param {HTMLInputElement} field
 * @param {(text: string) => Reading<T>} read
 */
export function readField(field, read) {
  const reading = read(field.value);
  mark(field, reading.mistake);
  return reading;
}
