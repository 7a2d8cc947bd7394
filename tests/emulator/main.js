// Runs firmware images for tests/system/images.rs: one JSON request a line in, one answer a line out.

import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";
import { Pico } from "./pico.js";
import { Air } from "./radio.js";

/** Shorter than a packet, so that every board learns of one before it ends. */
const STEP = 100e3;

const air = new Air();
const boards = new Map();
const powered = new Set();
let time = 0;

const requests = {
  powerOn({ board: name, image, ...wiring }) {
    if (!boards.has(name)) boards.set(name, new Pico(name, air));
    boards.get(name).powerOn(time, { image: readFileSync(image), ...wiring });
    powered.add(boards.get(name));
  },
  powerOff: ({ board }) => powered.delete(boards.get(board)),
  brownOut: ({ board }) => boards.get(board).radio.reset(),
  freeze: ({ board }) => (boards.get(board).frozen = true),
  stallUsb: ({ board }) => boards.get(board).stallUsb(),
  write: ({ board, bytes }) => boards.get(board).write(bytes),
  read: ({ board }) => boards.get(board).usbOut.splice(0),
  report: ({ board }) => boards.get(board).report(),
  packets: () => air.packets.splice(0),
  run({ ms }) {
    for (const end = time + ms * 1e6; time < end;) {
      time += STEP;
      for (const board of powered) board.runTo(time);
    }
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  console.log(JSON.stringify(requests[request.do](request) ?? null));
}
