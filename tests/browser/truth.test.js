// The page says only what is so, whatever happens to the reader and the network.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, request } from "node:http";
import path from "node:path";
import { after, afterEach, before, test } from "node:test";
import { DESKTOP, PHONE, Rig, eventually, press, says, spy, type, visit } from "./rig.js";

/** Anything that is not current must look so by then. */
const PROMPTLY_MS = 10_000;

const rig = new Rig();
let simulator, reader, page;

const api = async (route, method) =>
  (await fetch(`${reader.url}api/v1/${route}`, { method })).json();
const tagRow = (name) => `#tags li:has-text("${name}")`;

async function carryTo(x_m, y_m) {
  simulator.child.stdin.write(`move Cart ${x_m} ${y_m}\n`);
  await simulator.logged(/moved/);
}

before(async () => {
  ({ simulator, reader } = await rig.serveSite(
    path.join(import.meta.dirname, "small-room.toml"),
    1,
  ));
  page = await rig.open(reader.url, DESKTOP, spy);
});
afterEach(() => assert.deepEqual(rig.faults, []));
after(() => rig.close());

test("every view names the model in use, also one that was trained elsewhere", async () => {
  for (const view of ["Set up", "Survey", "Live"]) {
    await visit(page, view);
    await says(
      page,
      "#model-in-use",
      /in use is bayes, trained \d+ \w+ 20\d\d.*error of \d\.\d\d m/,
    );
    assert.ok(await page.locator("#model-in-use").isVisible());
  }
  rig.run("train", "site", "--method", "landmarc");
  await says(page, "#model-in-use", /in use is landmarc/);
  await visit(page, "Survey");
  await press(page, "Use the previous model");
  await says(page, "#model-in-use", /in use is bayes, trained .*error of/);
  await visit(page, "Live");
});

test("a hung reader is not shown as live, and is again once it wakes", async () => {
  await says(page, tagRow("Cart"), /± /);
  reader.child.kill("SIGSTOP");
  await says(page, "#not-current", /does not answer.*as of \d/s, PROMPTLY_MS);
  await says(page, "#connection", /No answer/);
  await says(page, tagRow("Cart"), /^Cart\s+Last placed \d/);
  await rig.photograph(page, "hung");
  reader.child.kill("SIGCONT");
  await says(page, "#connection", /Live/);
  await says(page, tagRow("Cart"), /± /);
});

test("a change whose details do not arrive leaves the page marked as behind", async () => {
  await page.route("**/api/v1/site", () => {});
  rig.edit("site/site.toml", (text) => text.replace('"small-room"', '"Renamed"'));
  await says(page, "#connection", /Catching up/, PROMPTLY_MS);
  await page.unrouteAll();
  await says(page, "#site-name", /Renamed/);
  await says(page, "#connection", /Live/);
});

test("a device without a network says that, and blames no receiver", async () => {
  await page.context().setOffline(true);
  await says(page, "#not-current", /This device has no network/, PROMPTLY_MS);
  assert.doesNotMatch(await page.innerText("#tags"), /receiver/);
  await page.context().setOffline(false);
  await says(page, "#connection", /Live/);
});

test("ten tabs of one browser all stay live", async () => {
  const tabs = [];
  for (let opened = 1; opened < 10; opened += 1)
    tabs.push(await rig.open(reader.url, page.context()));
  await carryTo(5, 1);
  for (const tab of [...tabs, page]) await says(tab, tagRow("Cart"), /Büro/);
  for (const tab of tabs) await tab.close();
});

test("the page and the stream work behind a proxy, which is named when the reader is beyond it", async (t) => {
  // Like nginx as it comes: under a path, and holding answers back unless it is told not to.
  let upstream = new URL(reader.url).port;
  const proxy = createServer((incoming, outgoing) => {
    const { method, headers, url } = incoming;
    const options = {
      host: "127.0.0.1",
      port: upstream,
      method,
      headers,
      path: url.replace("/plils", ""),
    };
    const forwarded = request(options, async (answer) => {
      outgoing.writeHead(answer.statusCode, answer.headers);
      if (answer.headers["x-accel-buffering"] === "no") answer.pipe(outgoing);
      else outgoing.end(Buffer.concat(await answer.toArray().catch(() => [])));
    });
    if (upstream === null) forwarded.destroy();
    forwarded.on("error", () => outgoing.headersSent || outgoing.writeHead(502).end("Bad Gateway"));
    outgoing.on("close", () => forwarded.destroy());
    incoming.pipe(forwarded);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close().closeAllConnections());

  const behind = await rig.open(`http://127.0.0.1:${proxy.address().port}/plils/`);
  await carryTo(1, 3);
  await says(behind, tagRow("Cart"), /Dock/);
  const fix = await behind.evaluate(
    () =>
      new Promise((done) =>
        new EventSource("api/v1/stream?tag=Cart").addEventListener("fix", (it) => done(it.data)),
      ),
  );
  assert.equal(JSON.parse(fix).tag, "1");
  upstream = null;
  await says(behind, "#not-current", /proxy in front of the reader cannot reach it/, PROMPTLY_MS);
  await behind.close();
});

test("a tag that reports once a minute shows its falling battery, and stays in replay", async () => {
  const volts = async () => Number(/(\d\.\d+) V/.exec(await page.innerText(tagRow("Cage")))[1]);
  const first_v = await eventually(volts, 70_000);
  const { time } = await api("tags/Cage");
  await eventually(async () => assert.ok((await volts()) < first_v - 0.1), 70_000);

  await press(page, "Replay");
  await says(page, "#connection", /Replay/);
  const typed = new Date(Date.parse(time) + 45_000 - 60_000 * new Date().getTimezoneOffset());
  await type(page, "Showing", typed.toISOString().slice(0, 19).replace(/:00$/, ""));
  await says(page, "#not-current", new RegExp(`replay of .*${typed.toISOString().slice(11, 19)}`));
  await says(page, tagRow("Cage"), /± .*Büro/s);
  await page.fill("#search", "buro");
  await says(page, "#tag-count", /^1 of 2$/);
  await rig.photograph(page, "replay-slow");
  await page.fill("#search", "");
  await type(page, "Showing", "2999-01-01T00:00");
  await says(page, "#replay .mistake", /still to come/);
  await press(page, "Replay");
  await says(page, "#connection", /Live/);
});

test("search reaches events that the list has long dropped", async () => {
  const zones = (name) =>
    Array.from(
      { length: 60 },
      (_, index) => `[[zones]]\nname = "${name}${index}"\ncorners = [[-9, -9], [9, -9], [0, 30]]\n`,
    ).join("");
  const config = rig.read("site/site.toml");
  rig.edit("site/site.toml", () => config + zones("Z"));
  await says(page, "#events", /entered Z/);
  await eventually(async () => assert.doesNotMatch(await page.innerText("#events"), /Büro/));
  await page.fill("#search", "BURO");
  await says(page, "#events", /Cart entered Büro/);
  assert.doesNotMatch(await page.innerText("#events"), /entered Z/);
  await page.fill("#search", "");
  await press(page, "Show older events");
  await says(page, "#events", /Cart entered Dock/);
  rig.edit("site/site.toml", () => `${config} \n`);
});

test("an erased tag leaves no place and no event on an open page", async () => {
  await says(page, "#events", /Cage/);
  await api("tags/Cage", "DELETE");
  await says(page, tagRow("Cage"), /^Cage\s+Not heard yet$/);
  await eventually(async () =>
    assert.match(await page.innerText("#events"), /^(?![^]*Cage)[^]*Cart/),
  );
});

test("a restart is told, with the recording that it lost, and the forecast outlasts it", async () => {
  await visit(page, "Survey");
  await page.selectOption("#survey-tag", { label: "Cart" });
  await type(page, "x (m)", "1.1");
  await type(page, "y (m)", "3");
  await press(page, "Record");
  await says(page, "#recording-title", /Stay at/);
  const other = await rig.open(reader.url, PHONE);
  await says(other, "#activity", /Recording the point \(1\.1, 3\.0\)/);
  await rig.stop(reader.child);
  await says(other, "#not-current", /cannot be reached/, PROMPTLY_MS);
  assert.ok((await other.locator("#connection").boundingBox()).width > 50, "the status has words");
  await rig.photograph(other, "phone-off");
  await other.close();
  await reader.startAgain();
  await says(page, "#result", /reader restarted, so the point \(1\.1, 3\.0\) was not saved/);
  await says(page, "#forecast", /\d\.\d\d m\s+expected mean error/);

  await press(page, "Record");
  await press(page, "Cancel");
  await says(page, "#result", /was cancelled, and nothing was saved/);
  assert.equal(await page.evaluate(() => globalThis.spied.vibrations), 0);
  await page.reload();
  await eventually(async () => assert.equal(await page.inputValue("#survey-tag"), "1"));
});
