// Training from the page, and what is expected of the model in use.

/** @import {Floor} from "../floors.js" */
/** @import {Painter} from "../map/painter.js" */
/** @import {Reader} from "../reader/reader.js" */
/** @import {State} from "../reader/state.js" */
import { ask } from "../api.js";
import { button, part, progress, sayAll, showFigures } from "../dom.js";
import { isOn } from "../floors.js";
import { pointOf } from "../geometry.js";
import { onPress } from "../presses.js";

/** @param {Reader} reader */
export function listenToModelButtons(reader) {
  const method = "POST";
  onPress(reader, button("train"), () => ask("model/train", { method }));
  onPress(reader, button("insist"), () => ask("model/train", { method, query: { insist: true } }));
  onPress(reader, button("restore"), () => ask("model/restore", { method }));
}

/** @param {State} state */
export function showModel({ model, survey: { summary } }) {
  const isBusy = model.training !== null;
  progress("training-progress").hidden = !isBusy;
  progress("training-progress").value = model.training ?? 0;
  const hasWork = Boolean(summary?.extent.samples || model.problem);
  button("train").disabled = isBusy || !hasWork || summary?.displacements.length !== 0;
  button("train").classList.toggle("primary", summary?.remaining === 0 && summary.outdated === 0);
  button("restore").hidden = !model.has_previous;
  button("restore").disabled = isBusy;
  button("insist").hidden = !model.failure?.is_held_back;
  const forecast = model.trained?.forecast;
  showFigures(
    part("forecast"),
    forecast
      ? [
          [`${forecast.mean_m.toFixed(2)} m`, "expected mean error"],
          [`${forecast.p90_m.toFixed(2)} m`, "for 90% of fixes"],
        ]
      : [],
  );
  sayAll(part("model-notes"), model.trained?.notes ?? []);
}

/** @type {(painter: Painter, state: State, floor: Floor) => void} */
export function drawWeakPlaces(painter, { model }, floor) {
  const { weak_places = [], weak_floors = [] } = model.trained?.forecast ?? {};
  for (const place of weak_places.filter((_, index) => isOn(floor, weak_floors[index]))) {
    painter.disc(pointOf(place), 17, { stroke: painter.palette.warn, width: 2, dash: [3, 5] });
  }
}
