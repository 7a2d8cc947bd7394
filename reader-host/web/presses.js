// Presses on buttons. A double tap does nothing that one tap would not.

/** @import {Reader} from "./reader/reader.js" */
import { showFailure } from "./dom.js";

/** What desktop systems take for a double click, and the drift of a finger between its two taps. */
const DOUBLE = { ms: 500, px: 24 };

/**
 * Makes a test for whether an event is the second half of a double click or tap.
 * @param {number} [reach_px]
 */
export function doubleDetector(reach_px = DOUBLE.px) {
  /** @type {MouseEvent | undefined} */
  let first;
  /** @type {(a: MouseEvent, b: MouseEvent) => boolean} */
  const areNear = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) <= reach_px;
  addEventListener("pointerdown", (event) => {
    if (first && !areNear(first, event)) first = undefined;
  });
  return (/** @type {MouseEvent} */ event) => {
    const isSecond = first !== undefined && event.timeStamp - first.timeStamp < DOUBLE.ms;
    if (!isSecond) first = event;
    return isSecond;
  };
}

/** The second tap is dropped wherever it lands, since the first may have put another button there. */
export function ignoreSecondTaps() {
  const isSecond = doubleDetector();
  /** @param {MouseEvent} event */
  const filter = (event) => {
    // A press by key has no count of clicks.
    const pressed =
      event.detail > 0 && event.target instanceof Element && event.target.closest("button");
    if (!pressed || pressed.hasAttribute("data-repeats") || !isSecond(event)) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener("click", filter, { capture: true });
}

/**
 * Lets a button ask something of the reader. It takes no other press until the page has caught up
 * with what came of that, which may be something even if the request failed.
 * @param {Reader} reader
 * @param {HTMLButtonElement} button
 * @param {() => unknown} request
 */
export function onPress(reader, button, request) {
  button.onclick = async () => {
    if (button.ariaBusy === "true") return;
    button.ariaBusy = "true";
    showFailure(null);
    try {
      await request();
    } catch (failure) {
      showFailure(failure);
    }
    await reader.catchUp();
    button.ariaBusy = "false";
  };
  return button;
}
