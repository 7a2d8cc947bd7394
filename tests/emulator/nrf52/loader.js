// Adafruit's UF2 boot loader, as far as an image meets it: its drive, and where it starts an image.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

export const PAGE_BYTES = 0x1000;
/** The loader's own code is in the first page and from here on. */
const LOADER = 0xf4000;
/** Where the versions that write least stop. */
const WRITABLE_END = 0xad000;
const SOFT_DEVICE_ENDS = {
  "not found": PAGE_BYTES,
  "S140 version 6.1.1": 0x26000,
  "S140 version 7.3.0": 0x27000,
};
const [MAGIC, HAS_FAMILY, FAMILY, END_MAGIC] = [
  [0x0a324655, 0x9e5d5157],
  0x2000,
  0xada52840,
  0x0ab16f30,
];
/** Stands for the code that a board comes with. As a vector table it leads nowhere. */
const FACTORY = 0x5a;

export class Loader {
  flash = Buffer.alloc(1 << 20, 0xff);

  constructor(boardId, softDevice) {
    Object.assign(this, { boardId, softDevice, start: SOFT_DEVICE_ENDS[softDevice] });
    this.flash.fill(FACTORY, 0, this.start).fill(FACTORY, LOADER);
  }

  /** Whether the loader and the SoftDevice are as they came. */
  get isIntact() {
    const parts = [this.flash.subarray(0, this.start), this.flash.subarray(LOADER)];
    return parts.every((part) => part.every((byte) => byte === FACTORY));
  }

  mount(folder) {
    const count = (WRITABLE_END - PAGE_BYTES) / 256;
    const current = Buffer.alloc(512 * count);
    for (let number = 0; number < count; number++) {
      const [block, address] = [current.subarray(512 * number), PAGE_BYTES + 256 * number];
      const header = [...MAGIC, HAS_FAMILY, address, 256, number, count, FAMILY];
      header.forEach((word, index) => block.writeUInt32LE(word, 4 * index));
      this.flash.copy(block, 32, address, address + 256);
      block.writeUInt32LE(END_MAGIC, 508);
    }
    const info = `UF2 Bootloader 0.6.0\r\nBoard-ID: ${this.boardId}\r\nSoftDevice: ${this.softDevice}\r\n`;
    mkdirSync(folder);
    writeFileSync(join(folder, "INFO_UF2.TXT"), info);
    writeFileSync(join(folder, "CURRENT.UF2"), current);
  }

  /** The real one skips a block that it does not like, and then waits for it for ever. */
  write(file) {
    const written = new Set();
    for (let at = 0; at < file.length; at += 512) {
      const word = (index) => file.readUInt32LE(at + 4 * index);
      const [address, count] = [word(3), file.length / 512];
      const found = [0, 1, 2, 4, 6, 7, 127].map(word);
      const isRight =
        String(found) === String([...MAGIC, HAS_FAMILY, 256, count, FAMILY, END_MAGIC]);
      if (!isRight || address % 256 || address < PAGE_BYTES || address >= WRITABLE_END) {
        throw Error(`the boot loader refuses the block for ${address.toString(16)}`);
      }
      file.copy(this.flash, address, at + 32, at + 288);
      written.add(word(5));
    }
    if (written.size !== file.length / 512) throw Error("the boot loader waits for more blocks");
  }
}
