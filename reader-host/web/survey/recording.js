// A point or line that the reader is recording.

/** @import {Point} from "../geometry.js" */
/** @import {Painter} from "../map/painter.js" */
/** @import {Anchor} from "../site.js" */
import { get, pause } from "../api.js";
import { button, counted, element, part, progress, setText } from "../dom.js";
import { written } from "../geometry.js";

/** @typedef {{tag: string, at: Point, to: Point | null, z_m: number | null, samples: number}} Task */
/** @typedef {{task: Task, taken: number, heard: Record<string, number>}} Progress */

const POLL_MS = 250;
/** With no sample for this long, the wait is explained. */
const PATIENCE_MS = 6000;

/**
 * Reports the recording's progress until it ends, and fails if it was not saved.
 * @param {(progress: Progress) => void} report
 */
export async function follow(report) {
  let [taken, takenAt] = [0, performance.now()];
  for (;;) {
    /** @type {{progress: Progress | null, failure: string | null}} */
    const { progress, failure } = await get("survey/recording");
    if (failure) throw new Error(`nothing was saved: ${failure}`);
    if (!progress) return;
    if (progress.taken !== taken) [taken, takenAt] = [progress.taken, performance.now()];
    report(progress);
    show(progress, performance.now() - takenAt > PATIENCE_MS);
    await pause(POLL_MS);
  }
}

/** @type {(progress: Progress, stalled: boolean) => void} */
function show({ task, taken, heard }, stalled) {
  const title = task.to ? `Walk steadily to ${written(task.to)}.` : `Stay at ${written(task.at)}.`;
  setText(part("recording-title"), title);
  progress("recording-progress").hidden = task.to !== null;
  progress("recording-progress").value = taken / task.samples;
  button("arrive").hidden = task.to === null;
  const samples = task.to ? counted(taken, "sample") : `${taken} of ${task.samples} samples`;
  const anchors = Object.keys(heard).sort(new Intl.Collator(undefined, { numeric: true }).compare);
  const advice = stalled
    ? ` Nothing is arriving from tag ${task.tag}: is it on, and near a receiver?`
    : "";
  setText(
    part("recording-count"),
    `${samples}, ${counted(anchors.length, "anchor")} heard.${advice}`,
  );
  /** @param {string} name */
  const chip = (name) => {
    const tone = 2 * heard[name] >= taken ? "good" : "warn";
    return element("li", { class: "state", "data-tone": tone }, `${name} · ${heard[name]}`);
  };
  part("heard").replaceChildren(...anchors.map(chip));
}

/** @type {(painter: Painter, progress: Progress, anchors: Anchor[]) => void} */
export function drawLinks(painter, { task, taken, heard }, anchors) {
  if (task.to) return;
  for (const anchor of anchors.filter(({ name }) => Object.hasOwn(heard, name))) {
    const alpha = (0.5 * heard[anchor.name]) / taken;
    painter.line([task.at, anchor], { stroke: painter.palette.good, width: 1.5, alpha });
  }
}
