// From an empty folder to a moving tag, through the page, with the simulator as hardware.

import assert from "node:assert/strict";
import { appendFileSync, existsSync } from "node:fs";
import path from "node:path";
import { after, before, test } from "node:test";
import { PHONE, Rig, eventually, findColour, press, says } from "./rig.js";

const ODD_NAME = `Küche "1" <script>alert(1)</script>`;
const TAG_NAME = "<img src=x onerror=alert(1)>";
const ANCHORS = [
  [0, 0],
  [3, 0],
  [6, 0],
  [6, 2.5],
  [3, 2.5],
  [3, 5],
  [0, 5],
  [0, 2.5],
];
const OUTLINE = [
  [0, 0],
  [6, 0],
  [6, 2.5],
  [3, 2.5],
  [3, 5],
  [0, 5],
];
/** The image's marks, as they come out when it is drawn faded. */
const [RED, GREEN, MAGENTA] = [
  [255, 75, 75],
  [75, 255, 75],
  [255, 75, 255],
];
const TAG_COLOUR = [219, 39, 119];

const rig = new Rig();
let simulator, reader, page;

const frame = () =>
  page.evaluate(
    () => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))),
  );
const mark = (colour) => frame().then(() => findColour(page, colour, 16));

/** Metres to pixels, told from the image's marks alone and so not from the code under test. */
async function ruler() {
  const [red, green, magenta] = [await mark(RED), await mark(GREEN), await mark(MAGENTA)];
  assert.ok(red.y < green.y && green.x < magenta.x, "the image is drawn the right way up");
  const scale = (magenta.x - green.x) / 5;
  return (x_m, y_m) => [green.x + (x_m - 0.5) * scale, green.y - (y_m - 0.5) * scale];
}

async function clickAll(points) {
  const pixel = await ruler();
  for (const point of points) await page.mouse.click(...pixel(...point));
}

async function carryTo(x_m, y_m) {
  simulator.child.stdin.write(`move cart ${x_m} ${y_m}\n`);
  await simulator.logged(/moved/);
}

async function recordHere() {
  await page.locator("#record:enabled").waitFor();
  await carryTo(await page.inputValue("#point-x"), await page.inputValue("#point-y"));
  await press(page, "Record");
  await page.locator("#recording").waitFor();
  await page.locator("#choosing").waitFor();
}

before(async () => {
  rig.run("init", "site", "--size", "3x3");
  appendFileSync(
    path.join(rig.folder, "site/site.toml"),
    `[presence]\nstale_after_s = 3\n[[tags]] # mine\nid = 1\nname = "${TAG_NAME}"\n`,
  );
  const scenario = path.join(import.meta.dirname, "l-room.toml");
  simulator = await rig.start(["sim", scenario, "--pty", "tty", "--speed", "12"], /Serving/);
  reader = await rig.serve(["run", "site", "--port", "tty"]);
  page = await rig.open(reader.url);
  page.on("dialog", (dialog) => rig.faults.push(dialog.message()) && dialog.dismiss());
});
after(() => rig.close());

test("an L-shaped site is set up on its plan, and the files agree on which way is up", async () => {
  await page.locator("#setup-panel").waitFor();
  const comments = rig.read("site/site.toml").match(/#.*/g);
  await page.setInputFiles("#plan-file", path.join(import.meta.dirname, "l-room.svg"));
  await says(page, "#hint", /two points/);
  await clickAll([
    [0.5, 0.5],
    [5.5, 0.5],
  ]);
  await page.fill("#scale-distance", "5,0 m");
  await press(page, "Apply");
  await press(page, "Set origin");
  await clickAll([[0, 0]]);
  await press(page, "Fit");
  await press(page, "Draw outline");
  await clickAll([...OUTLINE, OUTLINE[0]]);
  await press(page, "Place anchors");
  await clickAll([...ANCHORS.slice(0, -1), [1, 2]]);
  const pixel = await ruler();
  await page.mouse.move(...pixel(1, 2));
  await page.mouse.down();
  await page.mouse.move(...pixel(...ANCHORS.at(-1)), { steps: 3 });
  await page.mouse.up();
  await press(page, "Draw a zone");
  await clickAll([
    [0.2, 3],
    [2.8, 3],
    [2.8, 4.8],
    [0.2, 4.8],
    [0.2, 3],
  ]);
  await page.getByLabel("Name of zone 1").fill(ODD_NAME);
  await page.getByLabel("Name of anchor 1").fill("=Tür, links");
  await press(page, "Save");
  await says(page, "#setup-message", /^Saved/);
  await rig.photograph(page, "setup");

  const rows = rig.read("site/anchors.csv").trim().split("\n").slice(1);
  assert.ok(rows[0].startsWith(`"'=Tür, links"`));
  ANCHORS.forEach(([x_m, y_m], index) => {
    const [x, y, , nodeId] = rows[index].split(",").slice(-5).map(Number);
    assert.ok(Math.hypot(x - x_m, y - y_m) < 0.11, rows[index]);
    assert.equal(nodeId, index + 1);
  });
  assert.deepEqual(rig.read("site/site.toml").match(/#.*/g), comments);
});

test("a bad drawing is refused with its cause, and can be undone", async () => {
  const saved = rig.read("site/site.toml");
  await press(page, "Draw a zone");
  await clickAll([
    [1, 1],
    [2, 2],
    [2, 1],
    [1, 2],
    [1, 1],
  ]);
  await press(page, "Save");
  await says(
    page,
    "#zones .mistake",
    /Zone 2 crosses itself, between the sides after corners 1 and 3/,
  );
  await press(page, "Undo");
  assert.equal(await page.locator("#zones li").count(), 1);
  assert.equal(rig.read("site/site.toml"), saved);
});

test("the guided survey covers the floor, and resumes after the reader restarts", async () => {
  await page.getByRole("link", { name: "Survey" }).click();
  await page.selectOption("#survey-spacing", "2");
  await page.selectOption("#survey-tag", "1");
  await says(page, "#survey-count", /^0 of \d points/);
  const stops = Number(/of (\d+)/.exec(await page.innerText("#survey-count"))[1]);
  await recordHere();
  await recordHere();

  await rig.stop(reader.child);
  await says(page, "#connection", /No connection/);
  reader = await rig.serve(["run", "site", "--port", "tty"], {}, new URL(reader.url).host);
  await says(page, "#connection", /Live/);
  await page.reload();
  await says(page, "#survey-count", /^2 of/);
  for (let done = 2; done < stops; done += 1) await recordHere();
  await says(page, "#instruction", /The floor is covered/);

  await press(page, "Redo an area");
  await clickAll([
    [4.2, 0.1],
    [5.9, 1.4],
  ]);
  await says(page, "#instruction", /^1 recording here/);
  await press(page, "Delete");
  await says(page, "#survey-count", new RegExp(`^${stops - 1} of`));
  await rig.photograph(page, "survey");
  await recordHere();
  assert.equal(new Set(rig.read("site/survey.csv").match(/point-\d+/g)).size, stops);
});

test("a walked line counts, and training keeps the model before", async () => {
  await press(page, "Train and use");
  await says(page, "#forecast", /0\.\d\d m\s+expected mean error/);
  const first = rig.read("site/model.plils");
  assert.ok(!existsSync(path.join(rig.folder, "site/model.previous.plils")));

  await press(page, "Walk a line");
  await clickAll([
    [1, 1.5],
    [2, 1.5],
  ]);
  await carryTo(1, 1.5);
  await press(page, "Start walking");
  for (const x_m of [1.2, 1.4, 1.6, 1.8, 2])
    await page.waitForTimeout(150).then(() => carryTo(x_m, 1.5));
  await says(page, "#recording-count", /[5-8] anchors heard/);
  await rig.photograph(page, "walking");
  await press(page, "I have arrived");
  await page.locator("#choosing").waitFor();
  assert.match(rig.read("site/survey.csv"), /line-\d+,1\.\d+,1\.5/);

  await press(page, "Train and use");
  await page.locator("#restore").waitFor();
  assert.notEqual(rig.read("site/model.plils"), first);
  await rig.photograph(page, "trained");
  await press(page, "Use the previous model");
  await eventually(() => assert.equal(rig.read("site/model.plils"), first));
  await says(page, "#next-step", /Train again, since the survey has changed/);
});

test("the tag moves up the L on the map, and its names stay text", async () => {
  await page.getByRole("link", { name: "Live" }).click();
  const pixel = await ruler();
  const metre = pixel(1, 0)[0] - pixel(0, 0)[0];
  for (const place of [
    [5, 1.3],
    [1.5, 4],
  ]) {
    await carryTo(...place);
    await eventually(async () => {
      const [{ x, y }, [trueX, trueY]] = [await findColour(page, TAG_COLOUR, 4), pixel(...place)];
      assert.ok(Math.hypot(x - trueX, y - trueY) < 0.9 * metre);
    });
  }
  await eventually(async () => {
    assert.ok((await page.innerText("#events")).includes(`${TAG_NAME} entered ${ODD_NAME}`));
  });
  await rig.photograph(page, "live");
  await page.keyboard.press("/");
  await page.keyboard.type("kuche");
  await says(page, "#tag-count", /^1$/);
  await page.keyboard.type("x");
  await says(page, "#tags-note", /No tag matches/);
  await page.fill("#search", "");

  const { tags } = await (await fetch(`${reader.url}api/v1/tags`)).json();
  assert.ok(tags[0].y_m > 3);
  await eventually(() => assert.match(rig.run("history", "site", "last"), /\b[34]\.\d+/));
});

test("history is replayed", async () => {
  await press(page, "Replay");
  await page.locator("#replay").waitFor();
  await page.locator("#replay-cursor").press("Home");
  await says(page, "#tags", /\(\d\.\d, [01]\.\d\)/);
  await says(page, "#events-note", /No tag has entered/);
  await page.selectOption("#replay-speed", "30");
  await press(page, "Play");
  await says(page, "#events", /entered/);
  await rig.photograph(page, "replay");
  await press(page, "Replay");
});

test("on a phone in the dark everything fits, and a lost tag says why", async () => {
  page = await rig.open(reader.url, { ...PHONE, colorScheme: "dark" });
  for (const view of ["Set up", "Survey", "Live"]) {
    await page.getByRole("link", { name: view }).tap();
    await page.waitForTimeout(700);
    const overflows = (part) => part.scrollWidth > part.clientWidth;
    for (const part of ["html", "aside"])
      assert.ok(!(await page.locator(part).evaluate(overflows)), view);
    await rig.photograph(page, `phone-${view}`);
  }
  await rig.stop(simulator.child);
  await says(page, "#problems", /Input tty/);
  await says(page, "#tags", /its receiver is not reporting/);
  await rig.photograph(page, "phone-lost");
  assert.deepEqual(rig.faults, []);
});
