// A site that gains a second floor, a simulated house, and a site that only a survey describes.

import assert from "node:assert/strict";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import path from "node:path";
import { after, test } from "node:test";
import { DESKTOP, PHONE, Rig, axes, eventually, press, says, spy, type, visit } from "./rig.js";

const ODD_NAME = "<b>Dach</b>";
const rig = new Rig();
after(() => rig.close());

const picker = (page) => page.getByRole("group", { name: "Floors" });
const pick = (page, name) => picker(page).getByRole("button", { name, exact: true }).click();
const isOnFloor = (page, name) =>
  eventually(async () => {
    const shown = picker(page).getByRole("button", { pressed: true });
    assert.equal(await shown.getAttribute("aria-label"), name);
  });

/** Waits until the map has the first of these labels, and none of the others. */
const mapShows = (page, present, ...absent) =>
  eventually(async () => {
    const labels = Object.keys(await page.evaluate(() => globalThis.spied.labels));
    assert.ok(labels.includes(present), String(labels));
    assert.ok(!absent.some((it) => labels.includes(it)), String(labels));
  });

async function save(page) {
  await press(page, "Save");
  await says(page, "#setup-message", /^Saved/);
}

test("a room gains a floor with its own plan, anchors and zones, and loses it again", async () => {
  rig.run("sim", "paper-room", "--out", "room");
  const zone = "# By the door\n[[zones]]\nname = 'door'\ncorners = [[0, 0], [2, 0], [2, 2]]\n";
  rig.edit("room/site.toml", (text) => `${text}\n${zone}`);
  const comments = rig.read("room/site.toml").match(/#.*/g) ?? [];
  const rows = rig.read("room/survey.csv").split("\n").length;
  const reader = await rig.serve(["run", "room"]);
  const page = await rig.open(`${reader.url}#setup`, DESKTOP, spy);
  await mapShows(page, "R1");
  assert.ok(await picker(page).isHidden());
  await rig.photograph(page, "one-floor-setup");

  await press(page, "Add a floor");
  await isOnFloor(page, "Upstairs");
  await type(page, "Name of floor 2", "ground");
  await says(page, "#floors", /Another floor is called ground already/);
  await type(page, "Name of floor 2", ODD_NAME);
  await type(page, "Elevation (m) of floor 2", "280 cm");
  await type(page, "Width (m)", "5");
  await page.setInputFiles("#plan-file", path.join(import.meta.dirname, "l-room.svg"));
  await press(page, "Cancel");
  await press(page, "Place anchors");
  await page.mouse.click(...(await axes(page))(1, 1));
  await press(page, "Finish");
  await type(page, "Name of anchor 1", "loft");
  await mapShows(page, "loft", "R1");
  await rig.photograph(page, "floors-setup");
  await save(page);

  const config = rig.read("room/site.toml");
  assert.match(config, /name = "<b>Dach<\/b>"\nelevation_m = 2.8\noutline = .*\[5, 4\].*\nplan = /);
  assert.deepEqual(config.match(/#.*/g) ?? [], comments);
  assert.match(rig.read("room/anchors.csv"), /^R1,.*,Ground\n[^]*^loft,1,1,.*,<b>Dach<\/b>$/m);
  assert.match(rig.read("room/survey.csv"), /^time_s,tag,x_m,y_m,floor,.*\n.*,Ground,/);

  await pick(page, "Ground");
  await mapShows(page, "R1", "loft");
  await type(page, "Name of floor 1", "Hall");
  await page.getByLabel("Name of zone 1").waitFor();
  await press(page, "Corners of zone 1");
  await page.locator("#zones select").selectOption("All floors");
  await save(page);
  assert.doesNotMatch(rig.read("room/survey.csv"), /Ground/);
  await page.reload();
  await isOnFloor(page, "Hall");
  await pick(page, ODD_NAME);
  await says(page, "#zone-count", /^1/);

  await press(page, "Remove floor 2");
  await save(page);
  assert.ok(await picker(page).isHidden());
  assert.doesNotMatch(rig.read("room/anchors.csv"), /loft/);
  assert.equal(rig.read("room/survey.csv").split("\n").length, rows);
  await page.close();
  await rig.stop(reader.child);
});

test("anchors and floors that only a survey names are shown, and can be placed", async () => {
  const names = Array.from({ length: 300 }, (_, index) => `ap${index}`);
  const row = (x_m, y_m, floor) => [x_m, y_m, floor, ...names.map((_, at) => -40 - (at % 50))];
  const rows = [
    ["x_m", "y_m", "floor", ...names],
    row(500, 900, 1),
    row(540, 920, 1),
    row(0, 0, 0),
  ];
  mkdirSync(path.join(rig.folder, "campus"));
  writeFileSync(path.join(rig.folder, "campus/survey.csv"), rows.join("\n"));
  writeFileSync(path.join(rig.folder, "campus/site.toml"), 'name = "Campus"\n');
  const reader = await rig.serve(["run", "campus"]);
  const page = await rig.open(`${reader.url}#setup`, DESKTOP, spy);
  await says(page, "#unplaced-count", /^300 without a position/);
  await pick(page, "1");
  await mapShows(page, "520");

  await page.getByText("Hardware").click();
  await page.locator("#device").selectOption("ESPresense");
  await save(page);
  assert.equal(rig.read("campus/site.toml"), 'name = "Campus"\ndevice = "espresense"\n');
  assert.ok(!existsSync(path.join(rig.folder, "campus/anchors.csv")));

  await page.locator("#unplaced-anchor").selectOption("ap7");
  await press(page, "Place");
  await page.mouse.click(...(await axes(page))(520, 910));
  await says(page, "#unplaced-count", /^299 /);
  await save(page);
  assert.match(rig.read("campus/anchors.csv"), /^ap6,,,,,,\nap7,5[12][\d.]+,9[01][\d.]+,,,,1$/m);
  await page.close();
  await rig.stop(reader.child);
});

test("in a house, the map follows a tag upstairs, and each floor has its own survey", async () => {
  const { simulator, reader } = await rig.serveSite("house", 4);
  const carry = async (place) => {
    simulator.child.stdin.write(`move keys ${place}\n`);
    await simulator.logged(/moved/);
  };
  const page = await rig.open(reader.url, DESKTOP, spy);
  const row = (name) => `#tags button:has-text("${name}")`;
  await says(page, row("tablet"), /upstairs · bedroom/);
  await says(page, row("keys"), /ground · kitchen/);
  await mapShows(page, "keys", "tablet", "bedroom-1");
  await press(page, "Routes");
  await says(page, "#routes-summary", /references/);
  await rig.photograph(page, "house-live");
  await page.click(row("tablet"));
  await mapShows(page, "tablet", "keys", "kitchen-1");
  await page.click(row("keys"));
  await isOnFloor(page, "ground");
  await carry("6.5 1.5 upstairs");
  await isOnFloor(page, "upstairs");
  await says(page, "#events", /keys entered bedroom[^]*keys left kitchen/);
  await pick(page, "ground");
  await mapShows(page, "kitchen-1", "keys");

  await press(page, "Replay");
  await page.locator("#replay-cursor").press("Home");
  await press(page, "Play");
  await says(page, row("keys"), /ground/);
  await says(page, row("keys"), /upstairs/);
  await isOnFloor(page, "upstairs");
  await page.close();

  const phone = await rig.open(reader.url, PHONE, spy);
  await pick(phone, "upstairs");
  await rig.photograph(phone, "house-phone-live");
  await visit(phone, "Survey");
  await says(phone, "#survey-count", /^upstairs: \d+ of \d+ points/);
  await phone.getByLabel("Tag in hand").selectOption("keys");
  for (const [floor, verb] of [
    ["upstairs", "Record"],
    ["ground", "Record"],
    ["upstairs", "Record again"],
  ]) {
    await pick(phone, floor);
    await carry(`6.1 1.1 ${floor}`);
    await type(phone, "x (m)", "6.1");
    await type(phone, "y (m)", "1.1");
    await press(phone, verb);
    await says(phone, "#result", new RegExp(`Saved 15 samples for .* on ${floor}`));
  }
  await rig.photograph(phone, "house-phone-survey");
  const recorded = rig.read("site/survey.csv").matchAll(/,(point-\d+),6.100,1.100,(\w+),/g);
  const kept = new Set([...recorded].map(([, tag, floor]) => `${tag} ${floor}`));
  assert.deepEqual([...kept], ["point-2 ground", "point-3 upstairs"]);
  await visit(phone, "Set up");
  await rig.photograph(phone, "house-phone-setup");
  assert.deepEqual(rig.faults, []);
});
