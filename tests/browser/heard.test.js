// Picking a tag from the devices that scanners hear. The reader's side is tested against a broker.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { PHONE, Rig, eventually, press, says, type } from "./rig.js";

const rig = new Rig();
after(() => rig.close());

test("a device that is heard can be named, and stays chosen while the list changes", async () => {
  rig.run("sim", "paper-room", "--out", "site");
  const { url } = await rig.serve(["run", "site"]);
  const plain = await rig.open(url, PHONE);
  await says(plain, "#tag-count", /\d/);
  assert.equal(await plain.locator("#heard").isVisible(), false);
  await plain.close();

  const tile = { id: "tile:01", name: "<i>Tile</i>", scanner: "hall", rssi_dbm: -48.4 };
  const other = { id: "apple:1005:9-26", name: null, scanner: "den", rssi_dbm: -80 };
  let devices = [tile, other];
  const page = await rig.open(url, PHONE, (page) =>
    page.route("**/api/v1/heard", (it) => it.fulfill({ json: { has_scanners: true, devices } })),
  );
  const choice = page.getByLabel("Device", { exact: true });
  await choice.selectOption({ label: "<i>Tile</i> (tile:01) · -48 dBm at hall" });
  await type(page, "Tag name", "Car keys");
  await page.locator("#heard").scrollIntoViewIfNeeded();
  await rig.photograph(page, "heard");
  devices = [other];
  await says(page, "#heard h2", /1 device/i);
  await press(page, "Follow");
  await says(page, "#tags", /Car keys/);
  assert.match(rig.read("site/site.toml"), /id = "tile:01"\nname = "Car keys"/);

  await choice.selectOption(other.id);
  await type(page, "Tag name", "Car keys");
  await press(page, "Follow");
  await says(page, "#failure", /Another tag is called Car keys/);
  await eventually(async () => assert.equal(await choice.inputValue(), other.id));
  assert.deepEqual(rig.faults, []);
});
