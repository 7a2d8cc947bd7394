// A site that is set up with no tape measure: a survey by room, and UWB anchors found by a walk.

import assert from "node:assert/strict";
import { rmSync } from "node:fs";
import path from "node:path";
import { after, test } from "node:test";
import { DESKTOP, PHONE, Rig, eventually, press, says, type, visit } from "./rig.js";

const rig = new Rig();
after(() => rig.close());

async function save(page) {
  await press(page, "Save");
  await says(page, "#setup-message", /^Saved/);
}

test("rooms are proposed in turn, and the survey follows a zone that is renamed", async () => {
  rig.run("sim", "lived-in", "--out", "flat");
  rmSync(path.join(rig.folder, "flat/survey.csv"));
  const simulator = await rig.start(
    ["sim", "lived-in", "--pty", "tty", "--speed", "15"],
    /Serving/,
  );
  const reader = await rig.serve(["run", "flat", "--port", "tty"]);
  const page = await rig.open(`${reader.url}#survey`, PHONE);
  await says(page, "#next-step", /Walk through 3 rooms, and train/);
  await page.getByLabel("Tag in hand").selectOption("1");

  const { guidance } = await (await fetch(`${reader.url}api/v1/survey`)).json();
  for (let walked = 0; walked < 3; walked += 1) {
    await says(page, "#survey-count", new RegExp(`^${walked} of 3 rooms walked$`));
    await says(page, "#instruction", /^Take the tag into/);
    const chosen = await page.locator("#survey-room").inputValue();
    const { x_m, y_m } = guidance.rooms.find(({ name }) => name === chosen).middle;
    simulator.child.stdin.write(`move 1 ${x_m} ${y_m}\n`);
    await simulator.logged(/moved/);
    await rig.photograph(page, "room-survey");
    await press(page, "Record");
    await says(page, "#result", new RegExp(`Saved 3\\d samples for the room ${chosen}`));
  }
  await says(page, "#instruction", /Every room has been walked/);
  await press(page, "Train and use");
  await says(page, "#model-notes", /The room is right for/);

  await visit(page, "Set up");
  const old = await page.getByLabel("Name of zone 1").inputValue();
  await type(page, "Name of zone 1", "=snug");
  await save(page);
  assert.ok(!rig.read("flat/survey.csv").includes(`,,,${old},`));
  assert.match(rig.run("train", "flat"), /The room is right/);
  assert.deepEqual(rig.faults, []);
});

test("UWB anchors that are only heard are listed, found by a walk, mirrored and saved", async () => {
  rig.run("sim", "uwb-room", "--out", "lab");
  const rowsOf = (text) =>
    text
      .trim()
      .split("\n")
      .slice(1)
      .map((row) => row.split(",").map(Number));
  const truth = rowsOf(rig.read("lab/anchors.csv"));
  for (const name of ["anchors", "survey", "test"])
    rmSync(path.join(rig.folder, `lab/${name}.csv`));
  await rig.start(["sim", "uwb-room", "--pty", "kit", "--speed", "10"], /Serving/);
  const reader = await rig.serve(["run", "lab", "--port", "kit"]);
  const page = await rig.open(`${reader.url}#setup`, DESKTOP);
  await says(page, "#unplaced", new RegExp(truth.at(-1)[0]));
  await press(page, "Add them as anchors");
  await save(page);

  await page.getByLabel("Carried tag").selectOption("0");
  await press(page, "Start");
  await says(page, "#walk-status", /^([6-9]\d\d|\d{4}) rounds with 4 anchors/);
  await press(page, "Find");
  await says(page, "#walk-notes", /mirror image/);
  const image = await page.locator("#walk-notes").innerText();
  await rig.photograph(page, "anchor-walk");
  await press(page, "Mirror");
  await eventually(async () =>
    assert.notEqual(await page.locator("#walk-notes").innerText(), image),
  );
  await press(page, "Use");
  await save(page);

  const found = rowsOf(rig.read("lab/anchors.csv"));
  const span_m = (rows) => Math.hypot(rows[0][1] - rows[2][1], rows[0][2] - rows[2][2]);
  assert.ok(Math.abs(span_m(found) - span_m(truth)) < 0.6, String(found));
  await says(page, "#model-in-use", /robust/);
  assert.deepEqual(rig.faults, []);
});
