// The live view's panel: the running error and tags.

/** @import {Feed} from "./feed.js" */
/** @import {Tag} from "./tags.js" */
import { byName, clockTime, element, part, setText, showFigures } from "../dom.js";
import { floorTitle } from "../floors.js";
import { written } from "../geometry.js";
import { readPalette } from "../map/painter.js";

const MOST_TAGS = 100;

/** @param {Feed["scores"]} scores */
export function showRunningError(scores) {
  part("simulated").hidden = scores.length === 0;
  if (scores.length === 0) return;
  const errors_m = scores.map((score) => score.error_m).sort((a, b) => a - b);
  const mean_m = errors_m.reduce((sum, error_m) => sum + error_m) / scores.length;
  const inside = scores.filter((score) => score.inside).length / scores.length;
  showFigures(part("running-error"), [
    [`${mean_m.toFixed(2)} m`, "mean error"],
    [`${errors_m[Math.floor(0.9 * scores.length)].toFixed(2)} m`, "for 90%"],
    [`${Math.round(100 * inside)}%`, "inside circle"],
  ]);
}

/** @type {(tag: Tag, isCurrent: boolean) => string} */
function describe({ fix, trouble, zones, battery_v }, isCurrent) {
  const battery = battery_v === null ? [] : [`${battery_v.toFixed(2)} V`];
  const where = `${fix?.outside ? "outside, " : ""}${fix?.floor ? `on ${floorTitle(fix.floor)}, ` : ""}`;
  const last = fix && `Last placed ${where}${clockTime(fix.time_ms)}`;
  if (!isCurrent) return last ?? "Not placed";
  if (trouble) return [last ? `${trouble}. ${last}` : trouble, ...battery].join(" · ");
  return [
    ...(fix?.floor ? [floorTitle(fix.floor)] : []),
    ...(fix?.outside ? ["Outside"] : []),
    ...(zones.length > 0 ? [zones.join(", ")] : []),
    ...(fix ? [written(fix)] : []),
    ...battery,
  ].join(" · ");
}

function tagRow() {
  const cells = ["dot", "", "note", "note", "note detail"].map((name) =>
    element("span", { class: name }),
  );
  return element("li", {}, element("button", { class: "tag" }, ...cells));
}

/**
 * Rows are kept and refilled, so that the keyboard's focus stays put.
 * @param {Tag[]} tags Those that match the search.
 * @param {number} total
 * @param {string | undefined} selected
 * @param {boolean} isCurrent False while the page cannot tell how they are.
 * @param {string} none What to say if there are no tags.
 */
export function showTags(tags, total, selected, isCurrent, none) {
  const { series, muted } = readPalette();
  const sorted = tags.toSorted((a, b) => byName(a.name, b.name));
  const beyond = sorted.slice(MOST_TAGS).filter((tag) => tag.id === selected);
  const listed = [...beyond, ...sorted.slice(0, MOST_TAGS)];
  const list = part("tags");
  while (list.children.length < listed.length) list.append(tagRow());
  while (list.children.length > listed.length) list.lastElementChild?.remove();
  list.querySelectorAll("button").forEach((row, index) => {
    const tag = listed[index];
    const [dot, name, group, radius, detail] = row.querySelectorAll("span");
    row.value = tag.id;
    row.ariaCurrent = String(tag.id === selected);
    const isPlaced = isCurrent && !tag.trouble;
    dot.style.setProperty("--tone", isPlaced ? series[tag.colour % series.length] : muted);
    setText(name, tag.name);
    setText(group, tag.group ?? "");
    setText(radius, tag.fix && isPlaced ? `± ${tag.fix.radius_m.toFixed(1)} m` : "");
    setText(detail, describe(tag, isCurrent));
  });
  setText(part("tag-count"), tags.length === total ? String(total) : `${tags.length} of ${total}`);
  const why = total === 0 ? none : "No tag matches.";
  const more =
    tags.length > listed.length ? `Search to find the other ${tags.length - listed.length}.` : "";
  setText(part("tags-note"), tags.length === 0 ? why : more);
}
