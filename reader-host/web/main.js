// Starts the page, and switches between its views.

/** @import {Layer} from "./map/map.js" */
import { canvas, part, setText, showFailure } from "./dom.js";
import { Feed } from "./live/feed.js";
import { LiveView } from "./live/live.js";
import { FloorMap } from "./map/map.js";
import { SetupView } from "./setup/setup.js";
import { SavedSite } from "./site.js";
import { SurveyView } from "./survey/survey.js";

/** @typedef {Layer & {enter: () => unknown, leave?: () => void, tick?: () => void}} View */

/** Lists change this often, however fast fixes come. */
const TICK_MS = 500;

// Handlers simply throw, or let a request fail, and the user is told here.
addEventListener("error", (event) => showFailure(event.error ?? event.message));
addEventListener("unhandledrejection", (event) => showFailure(event.reason));

const map = new FloorMap(canvas("map"));
const saved = new SavedSite();
const feed = new Feed(saved, map);

/** @type {Map<string, View>} */
const views = new Map(
  Object.entries({
    live: new LiveView(map, saved, feed),
    setup: new SetupView(map, saved, feed),
    survey: new SurveyView(map, saved, feed),
  }),
);
/** @type {View | undefined} */
let current;

function showView() {
  const usual = saved.floor.site.anchors.length > 0 ? "live" : "setup";
  const chosen = views.has(location.hash.slice(1)) ? location.hash.slice(1) : usual;
  for (const name of views.keys()) part(`${name}-panel`).hidden = name !== chosen;
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.getAttribute("href") === `#${chosen}` ? "page" : null;
  }
  current?.leave?.();
  current = map.layer = views.get(chosen);
  map.ask(null);
  map.refit();
  return current?.enter();
}

saved.addEventListener("change", () => {
  const { name } = saved.floor.site;
  document.title = name ? `${name} · Plils` : "Plils";
  setText(part("site-name"), name ?? "Plils");
  map.refit();
});
addEventListener("hashchange", showView);
setInterval(() => current?.tick?.(), TICK_MS);

await saved.refresh().catch(showFailure);
feed.start();
showView();
