// The page's cost with a crowd: `node tests/browser/crowd.bench.js [TAGS]`. The reader serves a
// warehouse, and the browser adds to its answers that many tags that each move once a second.

import { Rig } from "./rig.js";

const TAGS = Number(process.argv[2] ?? 1000);
const SECONDS = 10;

function pretend(tags) {
  const realFetch = window.fetch;
  const fix = (tag) => {
    const angle = Date.now() / 3000 + tag;
    const [x_m, y_m] = [
      4 + ((tag * 37.7) % 92) + 3 * Math.cos(angle),
      4 + ((tag * 13.3) % 56) + 3 * Math.sin(angle),
    ];
    const time = new Date().toISOString();
    const rest = {
      name: null,
      presence: "live",
      zones: [],
      battery_v: 3.7,
      radius_m: 1,
      status: "ok",
    };
    return { time, tag: String(tag), x_m, y_m, ...rest };
  };
  const began = performance.now();
  let sent = 0;
  window.fetch = async (url, options) => {
    const response = await realFetch(url, options);
    if (!url.startsWith("api/v1/page")) return response;
    const state = await response.json();
    while (sent < ((performance.now() - began) / 1000) * tags)
      state.tags.changed.push(fix(sent++ % tags));
    return Response.json(state);
  };
  window.framesDrawn = 0;
  const count = () => (window.framesDrawn += 1) && requestAnimationFrame(count);
  requestAnimationFrame(count);
}

const rig = new Rig();
try {
  rig.run("init", "hall", "--size", "100x64");
  rig.run("plan", "hall", "--anchors", "400", "--out", "hall/anchors.csv");
  const reader = await rig.serve(["run", "hall", "--port", "absent"]);
  const page = await rig.open(reader.url, undefined, (page) => page.addInitScript(pretend, TAGS));
  await page.waitForTimeout(3000);
  const session = await page.context().newCDPSession(page);
  await session.send("Performance.enable");
  const reading = async () => {
    const { metrics } = await session.send("Performance.getMetrics");
    const named = Object.fromEntries(metrics.map(({ name, value }) => [name, value]));
    return [named.ProcessTime, named.Timestamp, await page.evaluate("window.framesDrawn")];
  };
  const before = await reading();
  await page.waitForTimeout(1000 * SECONDS);
  const [cpu_s, wall_s, frames] = (await reading()).map((value, index) => value - before[index]);
  const each_ms = ((1000 * cpu_s) / frames).toFixed(1);
  console.log(
    `${await page.innerText("#tag-count")} tags: ${each_ms} ms of CPU a frame, ${(frames / wall_s).toFixed(0)} frames a second`,
  );
  await rig.photograph(page, "crowd");
} finally {
  await rig.close();
}
