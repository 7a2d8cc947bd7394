// Putting a survey right: anchors that have changed places, and whatever was taken out of it.

/** @import {Point} from "../geometry.js" */
/** @import {Reader} from "../reader/reader.js" */
/** @import {State} from "../reader/state.js" */
import { ask } from "../api.js";
import { buttonRow, counted, element, part, show } from "../dom.js";
import { onFloor } from "../floors.js";
import { written } from "../geometry.js";
import { onPress } from "../presses.js";

/** @typedef {{number: number, recordings: number, samples: number, place: Point, zone: string | null, floor?: string}} Removal */

/** @type {(reader: Reader, text: string, path: string, body?: unknown) => HTMLButtonElement} */
const action = (reader, text, path, body) =>
  onPress(reader, element("button", {}, text), () => ask(path, { method: "POST", body }));

/** @type {(reader: Reader, text: string, number: number) => HTMLButtonElement} */
export const putBackButton = (reader, text, number) =>
  action(reader, text, "survey/put-back", number);

/** @param {Removal} removal */
export const sizeOf = ({ samples, recordings }) =>
  `${counted(samples, "sample")} of ${counted(recordings, "recording")}`;

/**
 * What needs an answer, or can still be taken back, in any view.
 * @type {(reader: Reader, state: State) => void}
 */
export function showAnchorChanges(reader, { survey: { summary, undo } }) {
  show(part("displacements"), summary?.displacements ?? [], (all) =>
    all.map(({ anchor, shift_m, readings }) =>
      buttonRow(
        `\`${anchor}\` is listed ${shift_m.toFixed(2)} m from where it was surveyed. If its board has ` +
          `moved, its ${counted(readings, "reading")} are wrong, and will be taken out.`,
        action(reader, "The board has moved", "survey/settle", { anchor, has_moved: true }),
        action(reader, "Its position was wrong", "survey/settle", { anchor, has_moved: false }),
      ),
    ),
  );
  for (const id of ["undo-saved", "undo-settled"]) {
    show(part(id), undo, () =>
      undo ? [buttonRow(undo, action(reader, "Undo that", "site/undo"))] : [],
    );
  }
}

/** @type {(reader: Reader, removals: Removal[]) => void} */
export function showRemovals(reader, removals) {
  part("removed").hidden = removals.length === 0;
  show(part("removals"), removals, () =>
    removals.map((it) =>
      buttonRow(
        `${sizeOf(it)}, from ${it.zone ? `\`${it.zone}\`` : written(it.place)}${onFloor(it.floor)}`,
        putBackButton(reader, "Put back", it.number),
      ),
    ),
  );
}
