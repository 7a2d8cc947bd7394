// Moving the map and picking places on it, by mouse, touch and keyboard.

/** @import {Point} from "../geometry.js" */
/** @import {FloorMap} from "./map.js" */
import { doubleDetector } from "../presses.js";

/** A press that strays less than this is a click. */
const SLOP_PX = 5;
const REACH_PX = { mouse: 12, touch: 22 };
const KEY_STEP_PX = { coarse: 40, fine: 5 };
export const ZOOM_STEP = 1.5;

/** @type {Record<string, [number, number] | undefined>} */
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

/** @param {FloorMap} map */
export function listenToPointers(map) {
  const { canvas, view } = map;
  /** @type {Map<number, PointerEvent>} */
  const pressed = new Map();
  const isSecond = { mouse: doubleDetector(SLOP_PX), touch: doubleDetector() };
  let dragged = false;
  /** @type {((to: Point) => void) | undefined} */
  let carry;
  const pointOf = (/** @type {MouseEvent} */ event) => view.pointAt(event.offsetX, event.offsetY);
  const meansOf = (/** @type {PointerEvent} */ event) =>
    event.pointerType === "touch" ? "touch" : "mouse";
  const reachOf = (/** @type {PointerEvent} */ event) => REACH_PX[meansOf(event)] / view.pixelsPerM;
  /** @type {(a: PointerEvent, b: PointerEvent) => number} */
  const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, event);
    dragged = pressed.size > 1;
    carry = dragged ? undefined : map.layer?.grab?.(pointOf(event), reachOf(event));
  });
  canvas.addEventListener("pointermove", (event) => {
    const before = pressed.get(event.pointerId);
    map.hover(event.pointerType === "touch" ? null : pointOf(event));
    if (!before || (!dragged && apart(before, event) < SLOP_PX)) return;
    dragged = true;
    pressed.set(event.pointerId, event);
    const other = [...pressed.values()].find((it) => it.pointerId !== event.pointerId);
    const [dx, dy] = [event.clientX - before.clientX, event.clientY - before.clientY];
    if (carry) return carry(view.snap(pointOf(event)));
    map.move(() => {
      view.pan(dx / pressed.size, dy / pressed.size);
      if (other) view.zoom((apart(event, other) + 1) / (apart(before, other) + 1), pointOf(event));
    });
  });
  canvas.addEventListener("pointerup", (event) => {
    if (!pressed.delete(event.pointerId) || dragged) return;
    if (isSecond[meansOf(event)](event)) map.layer?.pickTwice?.();
    else map.layer?.pick(pointOf(event), reachOf(event));
  });
  canvas.addEventListener("pointercancel", (event) => pressed.delete(event.pointerId));
  canvas.addEventListener("pointerleave", () => map.hover(null));
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    map.move(() => view.zoom(ZOOM_STEP ** (-event.deltaY / 200), pointOf(event)));
  });
}

/** @param {FloorMap} map */
export function listenToKeys(map) {
  const { canvas, view } = map;
  canvas.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const arrow = ARROWS[event.key];
    const step = event.shiftKey ? KEY_STEP_PX.fine : KEY_STEP_PX.coarse;
    if (arrow) map.move(() => view.pan(arrow[0] * step, arrow[1] * step));
    else if (event.key === "+" || event.key === "=") map.move(() => view.zoom(ZOOM_STEP));
    else if (event.key === "-") map.move(() => view.zoom(1 / ZOOM_STEP));
    else if (event.key === "0") map.fit();
    else if (event.key === "Enter") map.layer?.pick(view.centre, REACH_PX.touch / view.pixelsPerM);
    else return;
    map.steeredByKeys = true;
    event.preventDefault();
  });
  for (const type of ["blur", "pointerdown"]) {
    canvas.addEventListener(type, () => {
      map.steeredByKeys = false;
      map.redraw();
    });
  }
}
