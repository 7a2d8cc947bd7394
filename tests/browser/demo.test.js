// The demo's page behind a token, by keyboard, and the reports.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { DESKTOP, PHONE, Rig, eventually, says, spy } from "./rig.js";

const TOKEN = "a-token-for-this-test";
const rig = new Rig();
after(() => rig.close());

test("the demo asks for its token, shows its running error, and is set up by keyboard", async () => {
  const demo = await rig.serve(["demo"], { PLILS_TOKEN: TOKEN });
  for (const route of ["site", "site/plan", "survey", "page", "observations"]) {
    assert.equal((await fetch(`${demo.url}api/v1/${route}`)).status, 401);
  }
  const page = await rig.open(demo.url);
  await page.getByLabel("Token").fill("a-wrong-token");
  await page.keyboard.press("Enter");
  await says(page, "#token-form", /This token is wrong/);
  assert.equal(await page.evaluate(() => localStorage.length), 0);
  await says(page, "#connection", /Needs the token/);
  await page.getByLabel("Token").fill(TOKEN);
  await page.keyboard.press("Enter");
  await eventually(async () => {
    assert.match(await page.innerText("#running-error"), /0\.\d\d m\s+mean error/);
    assert.equal(await page.locator("#tags li").count(), 3);
  });

  await page.getByRole("link", { name: "Set up" }).press("Enter");
  await page.getByRole("button", { name: "Place anchors" }).press("Enter");
  await page.focus("#map");
  for (const key of ["ArrowUp", "ArrowUp", "ArrowLeft", "Enter"]) await page.keyboard.press(key);
  const value = async (label) =>
    Number(await page.getByLabel(`${label} of anchor 11`).inputValue());
  assert.ok((await value("x (m)")) < 3 && (await value("y (m)")) > 2);
  assert.deepEqual(rig.faults, []);
  await page.close();
  await rig.stop(demo.child);
});

test("a tag beyond the outline is drawn where it is, and is said to be outside", async () => {
  const demo = await rig.serve(["demo"]);
  const fix = { tag: "far", x_m: 3, y_m: 9, radius_m: 0.8, status: "outside" };
  const page = await rig.open(demo.url, DESKTOP, async (page) => {
    await spy(page);
    // The demo's own tags never leave, so one is added to each answer on its way in.
    await page.route("**/api/v1/page*", async (route) => {
      const json = await (await route.fetch()).json();
      json.tags.changed.push({
        ...fix,
        time: json.time,
        name: null,
        presence: "live",
        zones: [],
        battery_v: null,
      });
      await route.fulfill({ json });
    });
  });
  await eventually(async () => {
    const row = await page.locator("#tags li", { hasText: "far" }).innerText();
    assert.match(row, /± 0\.8 m\s+Outside · .*3\.0.*9\.0/);
    const labels = await page.evaluate(() => globalThis.spied.labels);
    const [[, y]] = labels["far (outside)"];
    assert.ok(y > 0 && y < labels.R9[0][1], "in view, and above the floor");
  });
  await rig.photograph(page, "outside");
  await page.unrouteAll({ behavior: "wait" });
  assert.deepEqual(rig.faults, []);
  await page.close();
  await rig.stop(demo.child);
});

test("a report is one file that shows every part, with names as text", async () => {
  const name = "<script>alert(1)</script>";
  rig.run("sim", "paper-room", "--out", "room");
  for (const file of ["anchors", "survey", "test"].map((stem) =>
    path.join(rig.folder, `room/${stem}.csv`),
  )) {
    writeFileSync(file, readFileSync(file, "utf8").replaceAll("R10,", `${name},`));
  }
  rig.run("train", "room", "--out", "bayes.plils");
  rig.run("train", "room", "--method", "som-svm-bp", "--out", "paper.plils");
  rig.run(
    "evaluate",
    "--model",
    "bayes.plils",
    "paper.plils",
    "room/test.csv",
    "--report",
    "report.html",
  );

  const url = pathToFileURL(path.join(rig.folder, "report.html")).href;
  const page = await rig.open(url, { viewport: { ...DESKTOP.viewport, height: 2300 } });
  await rig.photograph(page, "report");
  const count = (selector) => page.locator(selector).count();
  assert.equal(await count("script, [src], [href]"), 0);
  assert.equal(await count("path.curve"), 2);
  assert.equal(await count("[aria-label='Error map']:has(.cells)"), 2);
  assert.equal(await count("[aria-label='Radio map']:has(.cells)"), 10);
  assert.equal(await count("[aria-label=Subregions] circle"), 96);
  assert.equal(await page.locator("figcaption").last().innerText(), name);
  await says(page, "body", /^Positioning accuracy for paper-room\s+Made on 20\d\d-\d\d-\d\d/);
  await says(page, "dl", /Fixes[^]*Truth inside radius[^]*Margin/);
});

test("on a phone the reports fit and can be read, and a plan that fails says so first", async () => {
  rig.run("init", "hall", "--size", "20x12");
  rig.run("plan", "hall", "--tags", "900", "--report", "plan.html");
  for (const name of ["report", "plan"]) {
    const page = await rig.open(pathToFileURL(path.join(rig.folder, `${name}.html`)).href, PHONE);
    const boxes = await page
      .locator("td, svg text")
      .evaluateAll((all) => all.map((it) => it.getBoundingClientRect().toJSON()));
    await rig.photograph(page, `phone-${name}`, { fullPage: true });
    const isLegible = (box) =>
      box.left >= 0 && box.right <= PHONE.viewport.width && box.height >= 10;
    assert.deepEqual(
      boxes.filter((box) => box.width > 0 && !isLegible(box)),
      [],
    );
    if (name === "plan") await says(page, "h1 + p + p", /does not work as it stands.*DO NOT FIT/);
  }
});
