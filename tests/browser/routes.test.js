// The routes of an nRF24 network on the map, and boards that blink.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { setTimeout as pause } from "node:timers/promises";
import { DESKTOP, Rig, axes, eventually, findColour, press, says, spy } from "./rig.js";

const NAME = "<i>R2</i>";
const WARN = [0xb4, 0x53, 0x09];
const rig = new Rig();
after(() => rig.close());

test("routes are fetched only while shown, tell of trouble, and let boards blink", async () => {
  rig.run("sim", "paper-room", "--out", "site");
  rig.edit("site/anchors.csv", (text) => text.replace("R2,", `${NAME},`));
  await rig.start(["sim", "paper-room", "--pty", "tty", "--speed", "4"], /Serving/);
  const { url } = await rig.serve(["run", "site", "--port", "tty"]);
  const site = await (await fetch(`${url}api/v1/site`)).json();

  let [fetches, hasNetwork] = [0, true];
  let answer = (route) => route.continue();
  const blinks = [];
  const page = await rig.open(url, DESKTOP, async (page) => {
    await spy(page);
    await page.route("**/api/v1/network", (route) => (fetches += 1) && answer(route));
    await page.route("**/api/v1/page*", async (route) => {
      const json = await (await route.fetch()).json();
      // The page paces its fetches by the reader's uptime, so this makes them one a second.
      json.uptime_s *= 3;
      json.has_network &&= hasNetwork;
      await route.fulfill({ json });
    });
    page.on("response", (it) => {
      if (it.url().endsWith("/blink"))
        blinks.push(`${it.url().split("network/")[1]} ${it.status()}`);
    });
  });
  const labels = () => page.evaluate(() => Object.keys(globalThis.spied.labels));
  const shows = (text) => eventually(async () => assert.ok((await labels()).includes(text), text));
  const toggle = page.locator("#routes-toggle");

  await page.locator("#tags button").first().click();
  const tag = await page.locator("#tags [aria-current=true]").getAttribute("value");
  await press(page, "Blink");
  await says(page, "#tag-blink", /Sent/);
  assert.equal(fetches, 0);

  await press(page, "Routes");
  await shows("Receiver 1 (approx.)");
  await page.reload();
  await says(page, "#routes-summary", /10 references: all reporting/);
  const { x_m, y_m, node_id } = site.anchors.find((anchor) => anchor.name === NAME);
  await page.mouse.click(...(await axes(page))(x_m, y_m));
  await says(page, "#reference-details", /\d+ s ago\s+Firmware\s+\d+\.\d+[^]*Next hop\s+\S+/);
  assert.equal(await page.locator("#reference option:checked").innerText(), NAME);
  await press(page, "Blink");
  await says(page, "#reference-blink", /Sent/);
  assert.deepEqual(blinks, [`target/${tag}/blink 204`, `reference/${node_id}/blink 204`]);

  // The simulated network has no faults, so they are added to the answers on their way in.
  const refuse = (error) => (route) => route.fulfill({ status: 503, json: { error } });
  await page.route("**/blink", refuse("no receiver is in step with the network"));
  answer = async (route) => {
    const json = await (await route.fetch()).json();
    Object.assign(json.references[0], { state: "missing" });
    Object.assign(json.references[2], { relayed: 90, dropped: 9 });
    await route.fulfill({ json });
  };
  await press(page, "Blink");
  await says(page, "#failure", /No receiver is in step/);
  await shows("R1 missing");
  await says(page, "#routes-summary", /1 dropping messages, 1 missing/);
  await findColour(page, WARN, 2);
  await rig.photograph(page, "routes");

  answer = refuse("the reader is busy");
  await says(page, "#routes-problem", /not up to date: the reader is busy/);
  await eventually(() => assert.rejects(findColour(page, WARN, 2)));

  await press(page, "Replay");
  await toggle.waitFor({ state: "hidden" });
  await eventually(async () => assert.ok(!(await labels()).includes("R1 missing")));
  await press(page, "Replay");
  await press(page, "Routes");
  await page.locator("#routes").waitFor({ state: "hidden" });
  const before = fetches;
  // Longer than the time between two fetches.
  await pause(1800);
  assert.equal(fetches, before);
  hasNetwork = false;
  await toggle.waitFor({ state: "hidden" });
  await page.unrouteAll({ behavior: "wait" });
  assert.deepEqual(rig.faults, []);
});
