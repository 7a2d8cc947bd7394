// Elements. Text only ever enters the page as text nodes, so no name can become markup.

const FAILURE_SHOWN_MS = 10_000;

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
  target.replaceChildren(
    ...figures.map(([value, label]) => element("span", {}, element("b", {}, value), label)),
  );
}

/**
 * The number in a field, with a decimal point or comma, or null. A field that holds something else
 * is marked.
 * @param {HTMLInputElement} field
 */
export function numberIn(field) {
  const text = field.value.trim().replace(",", ".").replace("−", "-");
  const valid = Number.isFinite(Number(text));
  field.ariaInvalid = String(!valid);
  return valid && text !== "" ? Number(text) : null;
}

let failureTimer = 0;

/** @param {unknown} failure */
export function showFailure(failure) {
  const banner = part("failure");
  const message = failure instanceof Error ? failure.message : String(failure);
  banner.textContent = message.charAt(0).toUpperCase() + message.slice(1);
  banner.hidden = false;
  const hide = () => (banner.hidden = true);
  banner.onclick = hide;
  clearTimeout(failureTimer);
  failureTimer = setTimeout(hide, FAILURE_SHOWN_MS);
}

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
