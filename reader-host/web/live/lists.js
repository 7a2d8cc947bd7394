// The live view's panel: problems, the running error, tags and events.

/** @import {Feed, ZoneEvent} from "./feed.js" */
/** @import {Tag} from "./tags.js" */
import { element, part, setText, showFigures } from "../dom.js";
import { written } from "../geometry.js";
import { readPalette } from "../map/painter.js";

const MOST_TAGS = 100;
const MOST_PROBLEMS = 4;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

/** @param {number} time_ms */
export function clockTime(time_ms) {
  const time = new Date(time_ms);
  const today = time.toDateString() === new Date().toDateString();
  return time.toLocaleString(undefined, {
    dateStyle: today ? undefined : "medium",
    timeStyle: "medium",
  });
}

/**
 * Leaves a list alone while its text stays the same, so that it can be selected and read aloud.
 * @type {(list: HTMLElement, rows: HTMLElement[]) => void}
 */
function showRows(list, rows) {
  if (list.textContent !== rows.map((row) => row.textContent).join(""))
    list.replaceChildren(...rows);
}

/** @param {Feed} feed */
export function showProblems({ health, unplaced }) {
  if (health === undefined) return;
  const texts = health?.problems.map(({ message }) => message) ?? [
    "The reader does not answer. These are the last known places.",
  ];
  if (unplaced) texts.push(unplaced);
  if (texts.length > MOST_PROBLEMS) {
    texts.splice(MOST_PROBLEMS - 1, Infinity, `${texts.length - MOST_PROBLEMS + 1} more problems`);
  }
  showRows(
    part("problems"),
    texts.map((text) => element("li", {}, text)),
  );
}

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

/** @param {Tag} tag */
function describe({ fix, trouble, zones, battery_v }) {
  const battery = battery_v === null ? [] : [`${battery_v.toFixed(1)} V`];
  const placed = fix?.outside ? "Last placed outside," : "Last placed";
  if (trouble) return fix ? `${trouble}. ${placed} ${clockTime(fix.time_ms)}` : trouble;
  return [
    ...(fix?.outside ? ["Outside"] : []),
    ...(zones.length > 0 ? [zones.join(", ")] : []),
    ...(fix ? [written(fix)] : []),
    ...battery,
  ].join(" · ");
}

function tagRow() {
  const cells = ["dot", "", "note", "note detail"].map((name) => element("span", { class: name }));
  return element("li", {}, element("button", { class: "tag" }, ...cells));
}

/**
 * Rows are kept and refilled, so that the keyboard's focus stays put.
 * @param {Tag[]} tags Those that match the search.
 * @param {number} total
 * @param {string | undefined} selected
 */
export function showTags(tags, total, selected) {
  const { series, muted } = readPalette();
  const sorted = tags.toSorted((a, b) => byName(a.name, b.name));
  const beyond = sorted.slice(MOST_TAGS).filter((tag) => tag.id === selected);
  const listed = [...beyond, ...sorted.slice(0, MOST_TAGS)];
  const list = part("tags");
  while (list.children.length < listed.length) list.append(tagRow());
  while (list.children.length > listed.length) list.lastElementChild?.remove();
  list.querySelectorAll("button").forEach((row, index) => {
    const tag = listed[index];
    const [dot, name, radius, detail] = row.querySelectorAll("span");
    row.value = tag.id;
    row.ariaCurrent = String(tag.id === selected);
    dot.style.setProperty("--tone", tag.trouble ? muted : series[tag.colour % series.length]);
    setText(name, tag.name);
    setText(radius, tag.fix && !tag.trouble ? `± ${tag.fix.radius_m.toFixed(1)} m` : "");
    setText(detail, describe(tag));
  });
  setText(part("tag-count"), tags.length === total ? String(total) : `${tags.length} of ${total}`);
  const none = total === 0 ? "No tag has been heard." : "No tag matches.";
  const more =
    tags.length > listed.length ? `Search to find the other ${tags.length - listed.length}.` : "";
  setText(part("tags-note"), tags.length === 0 ? none : more);
}

/** @type {(events: ZoneEvent[], nameOf: (tag: string) => string, hasZones: boolean) => void} */
export function showEvents(events, nameOf, hasZones) {
  /** @param {ZoneEvent} event */
  const row = ({ time, tag, zone, type, cause }) => {
    const verb = type === "entry" ? " entered " : " left ";
    const why = cause === "moved" ? "" : ` (${cause.replaceAll("_", " ")})`;
    const sentence = element(
      "span",
      {},
      element("b", {}, nameOf(tag)),
      verb,
      element("b", {}, zone),
      why,
    );
    return element(
      "li",
      {},
      element("time", { datetime: time }, clockTime(Date.parse(time))),
      sentence,
    );
  };
  showRows(part("events"), events.map(row));
  const none = hasZones ? "None to show." : "Zones give an event whenever a tag enters or leaves.";
  setText(part("events-note"), events.length > 0 ? "" : none);
}
