// Elements. Text only ever enters the page as text nodes, so no name can become markup.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
function find(id, type) {
  const found = document.getElementById(id);
  if (found instanceof type) return found;
  throw new Error(`the page has no ${type.name} #${id}`);
}

export const part = (/** @type {string} */ id) => find(id, HTMLElement);
export const button = (/** @type {string} */ id) => find(id, HTMLButtonElement);
export const input = (/** @type {string} */ id) => find(id, HTMLInputElement);
export const select = (/** @type {string} */ id) => find(id, HTMLSelectElement);
export const progress = (/** @type {string} */ id) => find(id, HTMLProgressElement);
export const dialog = (/** @type {string} */ id) => find(id, HTMLDialogElement);
export const canvas = (/** @type {string} */ id) => find(id, HTMLCanvasElement);

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} name
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 */
export function element(name, attributes = {}, ...children) {
  const made = document.createElement(name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  made.append(...children);
  return made;
}

/**
 * Leaves unchanged text alone, so that it can be selected and is not announced again.
 * @param {Element} target
 * @param {string} text
 */
export function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/**
 * Fills a `.figures` element, or hides it if there are none.
 * @param {HTMLElement} target
 * @param {[value: string, label: string][]} figures
 */
export function showFigures(target, figures) {
  target.hidden = figures.length === 0;
  show(target, figures, () =>
    figures.map(([value, label]) => element("span", {}, element("b", {}, value), label)),
  );
}

/** @type {WeakMap<Element, string>} */
const shown = new WeakMap();

/**
 * Rebuilds an element's children only when what they stand for has changed. Until then they keep
 * their focus and selection, and a press on them is not lost.
 * @template T
 * @param {Element} target
 * @param {T} content
 * @param {(content: T) => (Node | string)[]} build
 */
export function show(target, content, build) {
  const key = JSON.stringify(content);
  if (shown.get(target) !== key) target.replaceChildren(...build(content));
  shown.set(target, key);
}

/**
 * The reader's words as a sentence, with the names that it quotes in bold.
 * @param {string} text
 */
export function prose(text) {
  const begun = text.replace(/^[a-z](?=[a-z']*[ ,:])/, (letter) => letter.toUpperCase());
  const pieces = (/[.?…]$/.test(begun) ? begun : `${begun}.`).split(/`([^`]*)`/);
  return pieces.map((piece, index) => (index % 2 ? element("b", {}, piece) : piece));
}

/**
 * Shows a sentence, or nothing.
 * @param {Element} target
 * @param {string | null | undefined} text
 */
export const say = (target, text) => show(target, text ?? "", (it) => (it ? prose(it) : []));

/**
 * Shows a list of sentences.
 * @param {Element} list
 * @param {string[]} texts
 */
export const sayAll = (list, texts) =>
  show(list, texts, () => texts.map((text) => element("li", {}, ...prose(text))));

/**
 * A list's item: a sentence, with the buttons that answer it.
 * @type {(text: string, ...buttons: HTMLButtonElement[]) => HTMLElement}
 */
export const buttonRow = (text, ...buttons) =>
  element("li", {}, element("p", {}, ...prose(text)), element("div", { class: "row" }, ...buttons));

/**
 * Tells of something that failed, until the user dismisses that or does something else.
 * @param {unknown} failure Null to say nothing.
 */
export function showFailure(failure) {
  part("failure").hidden = failure === null;
  say(part("failure-text"), failure instanceof Error ? failure.message : String(failure ?? ""));
}

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const byName = new Intl.Collator(undefined, { numeric: true }).compare;

/**
 * A time in the viewer's zone, with its date unless that is today.
 * @param {number} time_ms
 */
export function clockTime(time_ms) {
  const time = new Date(time_ms);
  const today = time.toDateString() === new Date().toDateString();
  return time.toLocaleString(undefined, {
    dateStyle: today ? undefined : "medium",
    timeStyle: "medium",
  });
}

/**
 * Fills a list of choices. The chosen one stays if it is still there, and otherwise the first is.
 * @param {HTMLSelectElement} list
 * @param {[value: string, text: string][]} choices
 */
export function showChoices(list, choices) {
  const chosen = list.value;
  show(list, choices, () =>
    choices.map(([value, text]) => new Option(text, value, false, value === chosen)),
  );
}

/**
 * A time as a field of local dates and times spells it.
 * @param {number} time_ms
 */
export const localTime = (time_ms) =>
  new Date(time_ms - 60_000 * new Date(time_ms).getTimezoneOffset()).toISOString().slice(0, 19);
