// Runs firmware images for tests/system/images: one JSON request a line in, one answer a line out.

import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { Air, BIT_TIME } from "./air.js";
import { Format } from "./nrf24.js";
import { Nrf52 } from "./nrf52/board.js";
import { Pico } from "./pico.js";

/** Shorter than a packet, so that every board learns of one before it ends. */
const STEP = 100e3;

const air = new Air();
const boards = new Map();
const powered = new Set();
let time = 0;

const requests = {
  /** A board that has not been bought is a Pico, which gets its `image` now. */
  powerOn({ board: name, image, ...wiring }) {
    if (!boards.has(name)) boards.set(name, new Pico(name, air));
    boards.get(name).powerOn(time, { image: image && readFileSync(image), ...wiring });
    powered.add(boards.get(name));
  },
  powerOff: ({ board }) => powered.delete(boards.get(board)),
  brownOut: ({ board }) => boards.get(board).radio.reset(),
  freeze: ({ board }) => (boards.get(board).frozen = true),
  stallUsb: ({ board }) => boards.get(board).stallUsb(),
  write: ({ board, bytes }) => boards.get(board).write(bytes),
  read: ({ board }) => boards.get(board).usbOut.splice(0),
  report: ({ board }) => boards.get(board).report(),
  packets: () => air.packets.splice(0).map((packet) => ({ ...packet, bits: undefined })),
  run({ ms }) {
    for (const end = time + ms * 1e6; time < end;) {
      time += STEP;
      for (const board of powered) board.runTo(time);
    }
  },

  buyNrf52: ({ board, ...model }) => void boards.set(board, new Nrf52(board, air, model)),
  mount: ({ board, folder }) => boards.get(board).loader.mount(folder),
  eject({ board, folder }) {
    boards.get(board).loader.write(readFileSync(join(folder, "plils.uf2")));
    rmSync(folder, { recursive: true });
  },
  setSwitch: ({ board, isClosed }) => boards.get(board).pins.setSwitch(isClosed),

  /**
   * Runs a lone nRF52840 among simulated nRF24s with this `address`, whose packets have `arrived`. It
   * runs until `untilNs`, and on for as long as its radio is off, but not beyond `limitNs`. The answer
   * has the packets of its own that an nRF24 can read.
   */
  visit({ board: name, address, arrived, untilNs, limitNs }) {
    const [board, format] = [boards.get(name), new Format({ address })];
    for (const { startNs: start, channel, dbm, payload } of arrived) {
      const bits = format.encode(payload);
      board.radio.expect({ start, end: start + BIT_TIME * bits.length, channel, bits }, dbm);
    }
    board.runTo(untilNs);
    if (!air.packets.length) board.runTo(limitNs, () => board.radio.isOn);
    time = board.now;
    const read = (packet) => ({ ...packet, payload: format.decode(packet.bits), bits: undefined });
    return {
      nowNs: Math.floor(time),
      sent: air.packets
        .splice(0)
        .map(read)
        .filter((it) => it.payload),
    };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const request = JSON.parse(line);
  console.log(JSON.stringify(requests[request.do](request) ?? null));
}
