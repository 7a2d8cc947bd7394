// No work is lost: not to a dropped request, a second tab, a slip of the finger or a moved anchor.

import assert from "node:assert/strict";
import path from "node:path";
import { after, afterEach, before, test } from "node:test";
import { DESKTOP, PHONE, Rig, axes, eventually, press, says, spy, type, visit } from "./rig.js";

const rig = new Rig();
let simulator, reader, page;

const anchorNames = () =>
  rig
    .read("site/anchors.csv")
    .trim()
    .split("\n")
    .slice(1)
    .map((row) => row.split(",")[0]);
const valueOf = (tab, label) => tab.getByLabel(label, { exact: true }).inputValue();
const mistakeAt = (label) =>
  page
    .getByLabel(label, { exact: true })
    .evaluate(
      (field) =>
        field.ariaInvalid === "true" &&
        document.getElementById(field.getAttribute("aria-describedby")).textContent,
    );
const save = (tab = page) => press(tab, "Save").then(() => says(tab, "#setup-message", /^Saved/));

async function clickAll(points, how = "click") {
  const pixel = await axes(page);
  for (const point of points) await page.mouse[how](...pixel(...point));
}

/** The rows of the survey's lines, as numbers. */
const walked = () =>
  [...rig.read("site/survey.csv").matchAll(/^([\d.]+),line-\d+,([\d.]+)/gm)].map((row) => ({
    time_s: Number(row[1]),
    x_m: Number(row[2]),
  }));

before(async () => {
  ({ simulator, reader } = await rig.serveSite(
    path.join(import.meta.dirname, "small-room.toml"),
    8,
  ));
  page = await rig.open(`${reader.url}#setup`, DESKTOP, spy);
  page.on("dialog", (dialog) => dialog.accept());
});
afterEach(() => assert.deepEqual(rig.faults, []));
after(() => rig.close());

test("mistakes stay at their fields in plain words, through a reload, until they are put right", async () => {
  const [first] = anchorNames();
  await type(page, "Name of anchor 2", first.toLowerCase());
  await type(page, "Board's node id of anchor 3", "7b");
  await type(page, "Width (m)", "-6");
  await press(page, "Save");
  await says(page, "#setup-message", /^Not saved yet.*3 marked fields/);
  await page.reload();
  await eventually(async () =>
    assert.match(await mistakeAt("Name of anchor 2"), /Another anchor is called/),
  );
  assert.match(await mistakeAt("Board's node id of anchor 3"), /whole number/);
  assert.match(await mistakeAt("Width (m)"), /more than zero/);
  assert.equal(await valueOf(page, "Width (m)"), "-6");
  await rig.photograph(page, "mistakes");

  await press(page, "Discard");
  assert.equal(await mistakeAt("Width (m)"), false);
  await press(page, "Undo");
  assert.equal(await valueOf(page, "Board's node id of anchor 3"), "7b");
  await press(page, "Discard");
  await type(page, "x (m) of anchor 1", "1180");
  await says(page, "#effects", /is 1174 m off the floor/);
  await says(page, "#save", /Save anyway/);
  await press(page, "Discard");
});

test("Save finishes a zone that is half drawn, or names it, and corners can be typed", async () => {
  await press(page, "Draw a zone");
  await clickAll([
    [1, 1],
    [2, 1],
    [2.5, 2.5],
  ]);
  await press(page, "Undo");
  await visit(page, "Live");
  await visit(page, "Set up");
  await press(page, "Save");
  await says(page, "#setup-message", /new zone has only 2 corners/);
  await clickAll([[2, 2]]);
  await save();
  assert.match(rig.read("site/site.toml"), /name = "Zone 3"/);

  await press(page, "Corners of zone 3");
  await press(page, "Add a corner after corner 3");
  for (const [index, [x, y]] of [
    ["1", "1"],
    ["2m", "1"],
    ["2", "155 cm"],
    ["1,0", "1.55"],
  ].entries()) {
    await type(page, `x (m) of corner ${index + 1}`, x);
    await type(page, `y (m) of corner ${index + 1}`, y);
  }
  await rig.photograph(page, "corners");
  await save();
  assert.match(rig.read("site/site.toml"), /\[\[1, 1\], \[2, 1\], \[2, 1.55\], \[1, 1.55\]\]/);

  const pixel = await axes(page);
  await page.mouse.move(...pixel(1.5, 1.3));
  await page.mouse.down();
  await page.mouse.move(...pixel(3.5, 1.3), { steps: 40 });
  await page.mouse.up();
  const [left_m, right_m] = [
    await valueOf(page, "x (m) of corner 1"),
    await valueOf(page, "x (m) of corner 2"),
  ].map(Number);
  assert.ok(
    Math.abs(left_m - 3) < 0.15 && Math.abs(right_m - left_m - 1) < 1e-6,
    "the zone moves whole",
  );
  await press(page, "Discard");
});

test("a new width keeps the outline's shape", async () => {
  await press(page, "Corners of the outline");
  await type(page, "x (m) of corner 3", "3");
  await type(page, "Width (m)", "12");
  assert.deepEqual(
    [await valueOf(page, "x (m) of corner 2"), await valueOf(page, "x (m) of corner 3")],
    ["12", "6"],
  );
  await press(page, "Discard");
  await press(page, "Corners of the outline");
  await press(page, "Fit");
});

test("a double click does what one click does", async () => {
  const count = anchorNames().length;
  await page.getByLabel("Remove anchor 1", { exact: true }).dblclick();
  await says(page, "#anchor-count", new RegExp(`^${count - 1}$`));
  await press(page, "Place anchors");
  await clickAll([[4, 1]], "dblclick");
  await says(page, "#anchor-count", new RegExp(`^${count}$`));
  await press(page, "Draw a zone");
  await clickAll([
    [4, 2.5],
    [5, 2.5],
  ]);
  await clickAll([[5, 3.2]], "dblclick");
  await says(page, "#zone-count", /^4$/);
  await press(page, "Discard");
});

test("two tabs and a text editor merge their edits, and the user settles the one that overlaps", async () => {
  const other = await rig.open(`${reader.url}#setup`, page.context());
  await type(other, "Name of zone 1", "Loading dock");
  await type(other, "Site name", "Theirs");
  await type(page, "Name of zone 2", "Office");
  await type(page, "Site name", "Mine");
  await save(other);
  rig.edit("site/anchors.csv", (text) => text.replace(/\n/g, ",\n").replace(",\n", ",Socket\n"));
  rig.edit("site/site.toml", (text) => text.replace('"Zone 3"', '"Shelf"'));
  await type(page, "Height (m) of anchor 1", "2.1");
  await press(page, "Save");
  await says(page, "#conflicts", /set the name of the site to Mine, and it has been set to Theirs/);
  await says(page, "#setup-message", /^Not saved yet/);
  await rig.photograph(page, "conflict");
  await press(page, "Keep mine");
  await save();
  assert.match(rig.read("site/site.toml"), /"Mine"[^]*"Loading dock"[^]*"Office"[^]*"Shelf"/);
  assert.match(rig.read("site/anchors.csv"), /,Socket\n[^\n]*,2\.1,/);
  await eventually(async () => assert.equal(await valueOf(other, "Name of zone 2"), "Office"));
  await other.close();
});

test("a save that fails midway says so, keeps the draft, and is never made twice", async () => {
  const failOnce = (how) =>
    page.route("**/api/v1/site", (route) =>
      route.request().method() === "PUT"
        ? how(route).then(() => page.unroute("**/api/v1/site"))
        : route.continue(),
    );
  await type(page, "Name of zone 3", "Rack");
  await failOnce((route) => route.abort());
  await press(page, "Save");
  await says(page, "#setup-message", /^Not saved yet. No answer came/);
  assert.doesNotMatch(rig.read("site/site.toml"), /Rack/);
  await press(page, "Discard");
  await says(page, "#setup-message", /^$/);
  await press(page, "Undo");

  await press(page, "Draw a zone");
  await clickAll([
    [4, 2.5],
    [5, 2.5],
    [5, 3.2],
  ]);
  await failOnce((route) => route.fetch().then(() => route.abort()));
  await save();
  assert.deepEqual(rig.read("site/site.toml").match(/"Rack"|"Zone \d"/g), ['"Rack"', '"Zone 4"']);
  await says(page, "#zone-count", /^4$/);
});

test("a site that the reader cannot run is not written, and is saved once that is mended", async () => {
  const config = rig.read("site/site.toml");
  const broken = `${config}\n[mqtt]\nurl = "mqtts://localhost:1/x"\nca_file = "absent.pem"\n`;
  rig.edit("site/site.toml", () => broken);
  await type(page, "Site name", "Hall 2");
  await press(page, "Save");
  await says(page, "#setup-message", /^Not saved yet.*absent\.pem/);
  assert.equal(rig.read("site/site.toml"), broken);
  rig.edit("site/site.toml", () => `${config} \n`);
  await save();
  await says(page, "#site-name", /Hall 2/);
});

test("a moved anchor sets the model aside, says so before and after, and leads to the points to redo", async () => {
  const survey = rig.read("site/survey.csv");
  const move = async () => {
    await type(page, "x (m) of anchor 1", "1.25");
    await says(page, "#effects", /takes \d+ readings out of the survey[^]*model will be set aside/);
    await rig.photograph(page, "moving");
    await save();
    await says(page, "#setup-panel footer", /model is set aside.*Redo \d+ points/s);
  };
  await move();
  await press(page, "Undo that");
  await says(page, "#model-in-use", /in use is bayes/);
  assert.equal(rig.read("site/survey.csv"), survey);
  await move();
  await rig.photograph(page, "moved");

  await page.getByRole("link", { name: "Go there" }).locator("visible=true").click();
  await says(page, "#model-in-use", /trained model is set aside/);
  await says(page, "#model-problem", /has moved by 1\.\d\d m/);
  assert.ok(await page.locator("#forecast").isHidden());
  await says(page, "#instruction", /An anchor near here has changed/);
  await rig.photograph(page, "redo");
  await press(page, "Train and use");
  await says(page, "#model-in-use", /in use is bayes/);
  const toRedo = Number(/(\d+) to redo/.exec(await page.innerText("#survey-count"))[1]);

  const model = rig.read("site/model.plils");
  await press(page, "Use the previous model");
  await says(page, "#failure", /previous model cannot be used.*has moved/);
  assert.equal(rig.read("site/model.plils"), model);

  await page.selectOption("#survey-tag", { label: "Cart" });
  simulator.child.stdin.write(
    `move Cart ${await page.inputValue("#point-x")} ${await page.inputValue("#point-y")}\n`,
  );
  await page.click("#record");
  await says(page, "#survey-count", new RegExp(`, ${toRedo - 1} to redo`));
});

test("an anchor that is moved in the file is asked about before any training", async () => {
  const survey = rig.read("site/survey.csv");
  rig.edit("site/anchors.csv", (text) => text.replace(",1.25,", ",0,"));
  await says(page, "#displacements", /is listed 1\.25 m from where it was surveyed/);
  assert.ok(await page.locator("#train").isDisabled());
  rig.run("train", "site");
  await says(page, "#model-in-use", /in use is bayes/);
  await press(page, "Its position was wrong");
  await eventually(async () => assert.ok(await page.locator("#train").isEnabled()));
  assert.equal(rig.read("site/survey.csv"), survey);
});

test("a walk survives a lost network and a reload, and ends when the button was pressed", async () => {
  page = await rig.open(`${reader.url}#survey`, PHONE, spy);
  await page.selectOption("#survey-tag", { label: "Cart" });
  await press(page, "Walk a line");
  for (const [label, text] of [
    ["Start x", "1"],
    ["Start y", "2"],
    ["End x", "5"],
    ["End y", "2"],
  ])
    await type(page, `${label} (m)`, text);
  const place = await page.locator("#record").boundingBox();
  await press(page, "Start walking");
  const began_ms = Date.now();
  await says(page, "#recording-count", /[1-9] anchors heard/);
  assert.deepEqual(
    await page.locator("#arrive").boundingBox(),
    place,
    "the button stays where it is",
  );
  await rig.photograph(page, "phone-walking");

  // Fading Wi-Fi delays the last answer, which must not set the page's idea of the reader's clock back.
  await new Promise((done) =>
    page.route("**/api/v1/page*", async (route) => {
      const response = await route.fetch();
      await page.waitForTimeout(2500);
      await route.fulfill({ response });
      await page.unrouteAll();
      done();
    }),
  );
  await page.context().setOffline(true);
  await says(page, "#connection", /Offline/);
  await page.route("**/recording/finish*", (route) => route.abort());
  await press(page, "I have arrived");
  const walked_s = (Date.now() - began_ms) / 1000;
  await says(page, "#recording-title", /Your arrival is noted/);
  await page.context().setOffline(false);
  await page.reload();
  await page.waitForTimeout(3000);
  await page.unrouteAll();
  await says(page, "#result", /^Saved \d+ samples for the line/);
  const [first, last] = [walked()[0], walked().at(-1)];
  const implied_s = (4 * (last.time_s - first.time_s)) / (last.x_m - first.x_m);
  assert.ok(
    Math.abs(implied_s - walked_s) < 1,
    `walked for ${walked_s} s, and saved as ${implied_s} s`,
  );
});

test("a line that is picked is walked again between its true ends, and that can be undone", async () => {
  const first = walked();
  await press(page, "Walk a line");
  await page.touchscreen.tap(...(await axes(page))(3, 2));
  assert.deepEqual(
    [await valueOf(page, "Start x (m)"), await valueOf(page, "End x (m)")],
    ["1", "5"],
  );
  await press(page, "Walk again");
  await page.locator("#recording").waitFor();
  await says(page, "#recording-count", /^([4-9]|\d\d) samples/);
  await press(page, "I have arrived");
  await says(page, "#result", /in place of what was there/);
  assert.notDeepEqual(walked(), first);
  await press(page, "Undo");
  await eventually(() => assert.deepEqual(walked(), first));
});

test("an area takes only its part of a line, says how much, and is put back", async () => {
  const whole = walked();
  await press(page, "Redo an area");
  for (const [label, text] of [
    ["From x", "2"],
    ["From y", "1.9"],
    ["To x", "3"],
    ["To y", "2.1"],
  ])
    await type(page, `${label} (m)`, text);
  const [, samples] = /here, with (\d+) samples/.exec(await page.innerText("#instruction"));
  const { x, y } = await page.locator("#delete").boundingBox();
  await page.touchscreen.tap(x + 5, y + 5);
  await page.touchscreen.tap(x + 5, y + 5);
  await says(page, "#result", new RegExp(`^Deleted ${samples} samples`));
  assert.deepEqual(
    walked(),
    whole.filter(({ x_m }) => x_m < 2 || x_m > 3),
  );
  assert.ok(await page.locator("#failure").isHidden());
  await rig.photograph(page, "phone-deleted");
  await press(page, "Undo");
  await eventually(() => assert.deepEqual(walked(), whole));
});

test("skipped points are not covered, on any page, and can be proposed again", async () => {
  const other = await rig.open(`${reader.url}#survey`);
  await page.selectOption("#survey-spacing", "0.5");
  await says(other, "#survey-count", /of 96 points/);
  const covered = /^\d+ of/.exec(await other.innerText("#survey-count"))[0];
  await press(page, "Skip");
  await press(page, "Skip");
  await says(other, "#survey-count", new RegExp(`^${covered} 96 points covered.*, 2 skipped`));
  await press(other, "Propose skipped points");
  await eventually(async () =>
    assert.doesNotMatch(await page.innerText("#survey-count"), /skipped/),
  );
});

test("on a phone, what saving takes away is in view beside Save, and so is the field", async () => {
  await visit(page, "Set up");
  for (const number of [1, 2, 3]) await type(page, `y (m) of anchor ${number}`, "0.5");
  await page.getByLabel("x (m) of anchor 3").focus();
  await says(page, "#effects", /R1, R2, R3 takes \d+ readings/);
  await rig.photograph(page, "phone-moving");
  const [footer, effects, field] = await Promise.all(
    ["#setup-panel footer", "#effects", ":focus"].map((it) => page.locator(it).boundingBox()),
  );
  assert.ok(effects.y > footer.y && effects.y + effects.height < PHONE.viewport.height);
  assert.ok(field.y + field.height <= footer.y);
  await press(page, "Discard");
});

test("on a phone, no text on the map overprints another", async () => {
  rig.edit("site/site.toml", (text) =>
    text.replace('"Cart"', '"The long-named cart from the dock"'),
  );
  for (const view of ["Live", "Set up", "Survey"]) {
    await visit(page, view);
    await axes(page);
    const boxes = Object.entries(await page.evaluate(() => globalThis.spied.labels)).flatMap(
      ([text, all]) => all.map((box) => [text, ...box]),
    );
    assert.ok(boxes.length > 12);
    for (const [index, [text, left, top, right, bottom]] of boxes.entries()) {
      const hit = boxes
        .slice(0, index)
        .find(([, l, t, r, b]) => l < right && left < r && t < bottom && top < b);
      assert.equal(hit, undefined, `${text} in ${view}`);
    }
  }
});
