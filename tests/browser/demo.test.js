// The demo's page behind a token, by keyboard, and the reports.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import path from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { DESKTOP, Rig, eventually } from "./rig.js";

const TOKEN = "a-token-for-this-test";
const rig = new Rig();
after(() => rig.close());

test("the demo asks for its token, shows its running error, and is set up by keyboard", async () => {
  const demo = await rig.serve(["demo"], { PLILS_TOKEN: TOKEN });
  for (const route of ["site", "site/plan", "survey", "model", "observations"]) {
    assert.equal((await fetch(`${demo.url}api/v1/${route}`)).status, 401);
  }
  const page = await rig.open(demo.url);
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
    // The demo's own tags never leave, so one is added to the stream on its way in.
    await page.addInitScript((fix) => {
      const { fetch, CanvasRenderingContext2D } = globalThis;
      const message = () =>
        `event: fix\ndata: ${JSON.stringify({ ...fix, time: new Date().toISOString() })}\n\n`;
      globalThis.fetch = async (path, options) => {
        if (!path.endsWith("stream")) return fetch(path, options);
        const start = (stream) => setInterval(() => stream.enqueue(message()), 300);
        return new Response(new ReadableStream({ start }).pipeThrough(new TextEncoderStream()));
      };
      const { fillText } = CanvasRenderingContext2D.prototype;
      CanvasRenderingContext2D.prototype.fillText = function (text, ...place) {
        globalThis.labels = { ...globalThis.labels, [text]: place };
        fillText.call(this, text, ...place);
      };
    }, fix);
  });
  await eventually(async () => {
    const row = await page.locator("#tags li", { hasText: "far" }).innerText();
    assert.match(row, /± 0\.8 m\s+Outside · .*3\.0.*9\.0/);
    const labels = await page.evaluate(() => globalThis.labels);
    const [, y] = labels["far (outside)"];
    assert.ok(y > 10 && y < labels.R9[1], "in view, and above the floor");
  });
  await rig.photograph(page, "outside");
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
});
