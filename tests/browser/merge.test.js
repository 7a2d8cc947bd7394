// Merging a draft with a site that has changed, which needs no browser.

import assert from "node:assert/strict";
import { test } from "node:test";
import { merge, withKeys } from "../../reader-host/web/setup/merge.js";

const anchor = (name, x_m, node_id) => ({ name, x_m, y_m: 0, z_m: null, node_id, saved_as: name });
const SITE = { revision: "1", name: null, outline: null, plan: null, floors: [], zones: [] };

/** Each change is given the anchors. Those that were changed elsewhere have been saved. */
function merged(myChange, theirChange) {
  const saved = { ...SITE, anchors: [anchor("a", 0, 1), anchor("b", 3, 2), anchor("c", 6, 3)] };
  const base = withKeys(saved);
  const [mine, theirs] = [structuredClone(base), structuredClone(saved)];
  myChange(mine.anchors);
  theirChange(theirs.anchors);
  for (const it of theirs.anchors) it.saved_as = it.name;
  const { site, conflicts } = merge(base, mine, withKeys(theirs, base), []);
  const brief = ({ name, x_m, saved_as }) => `${name} ${x_m} ${saved_as}`;
  return [site.anchors.map(brief).join(", "), conflicts.length];
}
const add = (name, x_m, node_id) => (all) =>
  all.push({ ...anchor(name, x_m, node_id), saved_as: null, key: "knew" });

test("an edit follows an anchor that was renamed elsewhere", () => {
  const outcome = merged(
    (all) => (all[1].x_m = 4),
    (all) => (all[1].name = "door"),
  );
  assert.deepEqual(outcome, ["a 0 a, door 4 door, c 6 c", 0]);
});

test("removing what the other has left alone is no conflict", () => {
  assert.deepEqual(
    merged(
      (all) => all.shift(),
      (all) => all.pop(),
    ),
    ["b 3 b", 0],
  );
});

test("removing what the other has changed is a conflict, either way round", () => {
  const [remove, move] = [(all) => all.shift(), (all) => (all[0].x_m = 1)];
  assert.deepEqual(merged(remove, move), ["b 3 b, c 6 c", 1]);
  assert.deepEqual(merged(move, remove), ["b 3 b, c 6 c, a 1 null", 1]);
});

test("the same new anchor is added once, and two different ones are both kept", () => {
  const both = (all) => add("d", 9, 4)(all) && (all[0].x_m = 1);
  assert.deepEqual(merged(add("d", 9, null), both), ["a 1 a, b 3 b, c 6 c, d 9 d", 0]);
  assert.deepEqual(merged(add("d", 8, null), add("d", 9, 4)), [
    "a 0 a, b 3 b, c 6 c, d 9 d, d 8 null",
    0,
  ]);
});

test("a draft that swapped two names, and was saved, is not applied again", () => {
  const swap = (all) => ([all[0].name, all[1].name] = ["b", "a"]);
  assert.deepEqual(merged(swap, swap), ["b 0 b, a 3 a, c 6 c", 0]);
});
