// Starts the page, and switches between its views.

/** @import {Layer} from "./map/map.js" */
/** @import {State} from "./reader/state.js" */
import { button, canvas, part, setText, showFailure } from "./dom.js";
import { keepFocusAboveFooters } from "./fields.js";
import { FloorPicker } from "./floors.js";
import { Feed } from "./live/feed.js";
import { showHeard } from "./live/heard.js";
import { LiveView } from "./live/live.js";
import { FloorMap } from "./map/map.js";
import { ignoreSecondTaps } from "./presses.js";
import { Reader } from "./reader/reader.js";
import { askForTokenWhenNeeded } from "./reader/token.js";
import { SetupView } from "./setup/setup.js";
import { SavedSite } from "./site.js";
import { showLink } from "./status/link.js";
import { showProblems } from "./status/problems.js";
import { showStanding } from "./status/standing.js";
import { showAnchorChanges } from "./survey/mending.js";
import { SurveyView } from "./survey/survey.js";
import { UsageView } from "./usage/usage.js";

/**
 * `show` is called for each change of the reader's state.
 * @typedef {Layer & {leave?: () => void, show: (state: State) => void}} View
 */
/** @typedef {{reader: Reader, map: FloorMap, picker: FloorPicker, saved: SavedSite, feed: Feed, refresh: () => void}} Page */

// Handlers simply throw, or let a request fail, and the user is told here.
addEventListener("error", (event) => showFailure(event.error ?? event.message));
addEventListener("unhandledrejection", (event) => showFailure(event.reason));
button("failure-dismiss").onclick = () => showFailure(null);
ignoreSecondTaps();
keepFocusAboveFooters();

const reader = new Reader();
const map = new FloorMap(canvas("map"));
const picker = new FloorPicker();
const saved = new SavedSite(reader, picker);
const page = { reader, map, picker, saved, feed: new Feed(reader, map), refresh };
const live = new LiveView(page);

/** @type {Map<string, View>} */
const views = new Map(
  Object.entries({
    live,
    usage: new UsageView(page),
    setup: new SetupView(page),
    survey: new SurveyView(page),
  }),
);
/** The views that one may open who can only read. */
const READING_VIEWS = ["live", "usage"];
/** The name of the view that is open. There is none until the site is known. */
let open = "";
/** What the map was last fitted to, beyond the site itself. */
let fittedTo = "";

/** Shows the reader's state, as far as the page knows it. */
function refresh() {
  showLink(reader, live.replayed_ms);
  if (!reader.state || !saved.isKnown) return;
  document.body.classList.toggle("viewer", !reader.state.may_change);
  part("usage-link").hidden = !reader.state.keeps_history;
  if (!mayOpen(open)) return switchView();
  live.alerts.showCount();
  showProblems(reader.state, [open === "live" ? page.feed.unplaced : null, saved.imageProblem]);
  showStanding(reader.state, saved.site.anchors.length > 0, open);
  showAnchorChanges(reader, reader.state);
  if (reader.state.may_change) showHeard(reader);
  views.get(open)?.show(reader.state);
  showFloor();
}

function showFloor() {
  const floor = views.get(open)?.floor();
  if (!floor) return;
  picker.show(floor, (name) => (open === "live" ? live.countOn(name) : 0));
  const key = `${floor.name} ${floor.surveyed.length}`;
  if (key !== fittedTo) map.refit();
  fittedTo = key;
}

/** @param {string} view */
function mayOpen(view) {
  return reader.state?.may_change ? views.has(view) : READING_VIEWS.includes(view);
}

function switchView() {
  if (!saved.isKnown) return;
  const usual = saved.site.anchors.length === 0 && mayOpen("setup") ? "setup" : "live";
  const left = views.get(open);
  open = mayOpen(location.hash.slice(1)) ? location.hash.slice(1) : usual;
  for (const name of views.keys()) part(`${name}-panel`).hidden = name !== open;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#${open}` ? "page" : null;
  }
  part(`${open}-panel`).querySelector(".standing-place")?.append(part("standing"));
  part(`${open}-panel`).prepend(part("all-problems"));
  reader.needsSurvey = !READING_VIEWS.includes(open);
  map.layer = views.get(open);
  part(`${open}-panel`).scrollIntoView();
  left?.leave?.();
  showFailure(null);
  map.ask(null);
  map.refit();
  reader.updateCopies();
  refresh();
}

saved.addEventListener("change", () => {
  const { name } = saved.site;
  document.title = name ? `${name} · Plils` : "Plils";
  setText(part("site-name"), (part("site-name").title = name ?? "Plils"));
  map.refit();
});
picker.addEventListener("change", () => {
  reader.updateCopies();
  refresh();
});
addEventListener("hashchange", switchView);
reader.addEventListener("change", refresh);
askForTokenWhenNeeded(reader);
reader.start();
