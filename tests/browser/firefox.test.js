// Every view, in Firefox. Playwright drives only its own build of that, so this uses Puppeteer.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import path from "node:path";
import { after, test } from "node:test";
import puppeteer from "puppeteer-core";
import { DESKTOP, Rig, eventually, findColour, findProgram } from "./rig.js";

const rig = new Rig();
let browser;
after(() => Promise.all([browser?.close(), rig.close()]));

test("each view works in Firefox, where an SVG plan with no size keeps its shape", async () => {
  const { reader } = await rig.serveSite(path.join(import.meta.dirname, "small-room.toml"), 8);
  browser = await puppeteer.launch({
    browser: "firefox",
    executablePath: findProgram("FIREFOX", "firefox", "firefox-esr"),
    defaultViewport: DESKTOP.viewport,
  });
  const page = await browser.newPage();
  page.on("pageerror", (error) => rig.faults.push(error.message));
  const says = (selector, pattern) =>
    eventually(async () => assert.match(await page.$eval(selector, (it) => it.innerText), pattern));
  const type = async (selector, text) => {
    await page.$eval(selector, (field) => (field.focus(), field.select()));
    await page.keyboard.type(text);
  };

  await page.goto(reader.url);
  await says("#tags", /Cart\s+± /);
  await says("#events", /Cart entered Dock/);
  await rig.photograph(page, "firefox-live");
  await page.click("#replay-toggle");
  await says("#connection", /Replay/);
  await says("#tags", /Cart/);
  await rig.photograph(page, "firefox-replay");

  await page.click("nav [href='#setup']");
  await says("#anchor-count", /6/);
  const spot = (x, y, fill) => `<circle cx="${x}" cy="${y}" r="3" fill="${fill}"/>`;
  const spots = spot(20, 150, "#f00") + spot(80, 180, "#f0f");
  const plan = path.join(rig.folder, "plan.svg");
  writeFileSync(
    plan,
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 100 200">${spots}</svg>`,
  );
  await (await page.$("#plan-file")).uploadFile(plan);
  await eventually(async () => {
    const [red, magenta] = [
      await findColour(page, [255, 75, 75], 24),
      await findColour(page, [255, 75, 255], 24),
    ];
    assert.ok(Math.abs((magenta.x - red.x) / (magenta.y - red.y) - 2) < 0.1);
  });
  await type("#zones input", "Yard");
  await page.click("#save");
  await says("#setup-message", /^Saved/);
  assert.match(rig.read("site/site.toml"), /"Yard"/);
  assert.match(rig.read("site/site.toml"), /plan-\w+\.svg/);
  await rig.photograph(page, "firefox-setup");

  await page.click("nav [href='#survey']");
  await says("#instruction", /The floor is covered/);
  await page.select("#survey-tag", "1");
  await type("#point-x", "1");
  await type("#point-y", "1");
  await page.click("#record");
  await says("#result", /^Saved 15 samples/);
  await says("#next-step", /Train again/);
  await rig.photograph(page, "firefox-survey");
  assert.deepEqual(rig.faults, []);
});
