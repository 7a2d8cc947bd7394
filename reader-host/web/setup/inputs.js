// The fields through which a draft is edited.

/** @import {Reading} from "../fields.js" */
/** @import {Draft} from "./draft.js" */
/** @import {Drawing, Path} from "./paths.js" */
import { element } from "../dom.js";
import { valueAt } from "./paths.js";

/** @type {WeakMap<HTMLInputElement, string>} The text that each was last given. */
const given = new WeakMap();

/**
 * Leaves alone a field in which the user is typing.
 * @type {(field: HTMLInputElement, value: string | number | null | undefined) => void}
 */
export function fill(field, value) {
  const text = String(value ?? "");
  const isBeingEdited =
    document.activeElement === field && field.value !== (given.get(field) ?? field.value);
  if (isBeingEdited) return;
  if (field.value !== text) field.value = field.title = text;
  given.set(field, text);
}

/**
 * Lets a field edit the value that its `data-path` names.
 * @template T
 * @param {HTMLInputElement} field
 * @param {Draft} draft
 * @param {(text: string) => Reading<T>} read
 * @param {(site: Drawing, value: T) => void} [take]
 */
export function bind(field, draft, read, take) {
  field.onchange = () => {
    given.delete(field);
    draft.type(field.dataset.path ?? "", field.value, read(field.value), take);
  };
  return field;
}

/** @type {(draft: Draft, path: Path, read: (text: string) => Reading<unknown>, attributes?: Record<string, string>) => HTMLInputElement} */
export const newField = (draft, path, read, attributes = { inputmode: "decimal" }) =>
  bind(element("input", { "data-path": path, ...attributes }), draft, read);

/**
 * Shows the draft's values in the fields of `parent`, or the text that could not be read.
 * @type {(parent: Element, draft: Draft, typos: Draft["typos"], site?: Drawing) => void}
 */
export function fillAll(parent, draft, typos, site = draft.site) {
  for (const field of parent.querySelectorAll("input")) {
    const { path } = field.dataset;
    if (path) fill(field, typos.get(path)?.text ?? valueAt(site, path));
  }
}

/** @type {(text: string) => Reading<string>} The reader checks names. */
export const readName = (text) => ({ value: text.trim() });

/** @type {(text: string) => Reading<number>} */
export const readBoardId = (text) =>
  /^\d{1,4}$/.test(text.trim())
    ? { value: Number(text) }
    : { mistake: "A board's id is a whole number, such as 7." };
