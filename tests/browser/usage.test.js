// Groups, alerts and the usage view, for one who may change the site and one who may not.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import {
  DESKTOP,
  PHONE,
  Rig,
  axes,
  eventually,
  findColour,
  press,
  says,
  spy,
  type,
  visit,
} from "./rig.js";

const [TOKEN, VIEW_TOKEN] = ["first-long-token", "only-for-looking"];
const ANCHORS = [
  [0, 0],
  [20, 0],
  [20, 10],
  [0, 10],
];
const SITE = `name = "Yard"
outline = ${JSON.stringify(ANCHORS)}
http = { token = "${TOKEN}", view_token = "${VIEW_TOKEN}" }
presence = { stale_after_s = 86400, away_after_s = 86400 }
zones = [{ name = "dock", corners = [[0, 0], [8, 0], [8, 10], [0, 10]] }]
alerts = [{ name = "Dock blocked", when = "in_zone", zone = "dock", group = "carts" }]
`;
/** One in which it is about noon, so that the last hour is today and in the early shift. */
const OFFSET_H = 12 - new Date().getUTCHours();
const timezoneId = `Etc/GMT${OFFSET_H > 0 ? "-" : "+"}${Math.abs(OFFSET_H)}`;

const rig = new Rig();
let url;
after(() => rig.close());

/** In the last hour, the cart drove 12 m into the dock and stood there, and the van stood in the open. */
before(async () => {
  mkdirSync(path.join(rig.folder, "site"));
  const anchors = ANCHORS.map((at, index) => `A${index},${at}\n`).join("");
  writeFileSync(path.join(rig.folder, "site/anchors.csv"), `anchor,x_m,y_m\n${anchors}`);
  writeFileSync(path.join(rig.folder, "site/site.toml"), SITE);
  ({ url } = await rig.serve(["run", "site"]));
  const [rows, start_s] = [["time_s,tag,anchor,range_m"], Math.floor(Date.now() / 1000) - 1000];
  for (let second = 0; second < 900; second += 1) {
    const places = { cart: [16.1 - Math.min(Math.max(second - 60, 0), 12), 5.1], van: [15.1, 8.1] };
    for (const [tag, [x_m, y_m]] of Object.entries(places).slice(0, second < 60 ? 2 : 1))
      rows.push(
        ...ANCHORS.map(
          ([x, y], index) => `${start_s + second},${tag},A${index},${Math.hypot(x - x_m, y - y_m)}`,
        ),
      );
  }
  const headers = { Authorization: `Bearer ${TOKEN}` };
  const answer = await fetch(`${url}api/v1/observations`, {
    method: "POST",
    headers,
    body: rows.join("\n"),
  });
  assert.ok(answer.ok);
  await eventually(() =>
    assert.equal(rig.run("history", "site", "export").split("\n").length, 962),
  );
});

async function logIn(page, token) {
  await page.getByLabel("Token", { exact: true }).fill(token);
  await press(page, "Open the map");
}

test("a tag is named and grouped, which raises an alert, and the map filters by group", async () => {
  const page = await rig.open(url);
  await logIn(page, TOKEN);
  await page.locator("#tags button[value=cart]").click();
  await type(page, "Name", "<i>Cart</i>");
  await type(page, "Group", "carts");
  await press(page, "Apply");
  await says(page, "#alerts", /^Dock blocked: <i>Cart<\/i> has been in dock since/);
  assert.match(rig.read("site/site.toml"), /id = "cart"\nname = "<i>Cart<\/i>"\ngroup = "carts"/);
  await page.locator("#tags button[value=van]").click();
  await type(page, "Group", "vans");
  await press(page, "Apply");
  await rig.photograph(page, "alerts");

  await page.getByLabel("Show a group").selectOption("vans");
  await says(page, "#tag-count", /1 of 2/);
  await says(page, "#alert-count", /0 of 1/);
  await says(page, "#events-note", /No tag has entered/);
  await page.getByLabel("Show a group").selectOption("");
  await says(page, "#events", /<i>Cart<\/i> entered dock/);
  await page.getByRole("searchbox").fill("carts");
  await says(page, "#tag-count", /1 of 2/);
  assert.deepEqual(rig.faults, []);
});

test("a shift's usage is in the viewer's time zone, on the map, and in two files", async () => {
  const page = await rig.open(`${url}#usage`, { ...DESKTOP, timezoneId }, spy);
  await logIn(page, TOKEN);
  await says(page, "#usage-by-tag", /<i>Cart<\/i>\s+12 m\s+1\d s\s+15 min\s+1\s[^]*van\s+0 m/);
  await says(page, "#usage-by-zone", /dock\s+[34] m/);
  const [hot, [x, y]] = [await findColour(page, [230, 80, 85], 16), (await axes(page))(4.1, 5.1)];
  assert.ok(Math.hypot(hot.x - x, hot.y - y) < 10, "the square where the cart stood is red");
  await press(page, "Paths");
  await rig.photograph(page, "usage");

  const asked = page.waitForRequest(/history\/usage/);
  await page.getByLabel("Period").selectOption("early");
  const from = new Date(new URL((await asked).url()).searchParams.get("from"));
  assert.equal(from.getUTCHours(), (30 - OFFSET_H) % 24);
  await page.locator("#usage-tags").selectOption({ label: "Group: vans" });
  await eventually(async () =>
    assert.equal(await page.locator("#usage-by-tag tbody tr").count(), 1),
  );
  for (const [name, expected] of [
    ["Save CSV", /^tag,zone,distance_m.*\nvan,,0\.0,/],
    ["Save report", /06:00 .* to .*group <strong>vans/],
  ]) {
    const saved = page.waitForEvent("download");
    await press(page, name);
    assert.match(readFileSync(await (await saved).path(), "utf8"), expected);
  }
  await press(page, "A day earlier");
  await says(page, "#usage-status", /no fix in this period/);
  await type(page, "To", "2020-01-01T00:00");
  await says(page, "#usage-panel .mistake", /after the start/);
  assert.deepEqual(rig.faults, []);
});

test("a viewer is offered nothing that changes the site, until they give the other token", async () => {
  const page = await rig.open(`${url}#setup`, { ...PHONE, timezoneId });
  const changes = [];
  page.on("request", (request) => request.method() !== "GET" && changes.push(request.url()));
  await logIn(page, VIEW_TOKEN);
  await page.locator("#alerts button").press("Enter");
  await says(page, "#tags [aria-current=true]", /Cart/);
  assert.deepEqual(await page.getByRole("link").allInnerTexts(), ["Live1", "Usage"]);
  assert.equal(await page.locator("#naming").isVisible(), false);
  await rig.photograph(page, "viewer");
  await visit(page, "Usage");
  await says(page, "#usage-by-zone", /dock/);
  assert.deepEqual(changes, []);

  await press(page, "View only");
  await logIn(page, TOKEN);
  await page.locator("#usage-by-zone").scrollIntoViewIfNeeded();
  await page.getByRole("link", { name: "Set up" }).waitFor();
  await rig.photograph(page, "usage-phone");
  assert.deepEqual(rig.faults, []);
});
