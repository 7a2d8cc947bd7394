// The small peripherals: pins, flash, the ADC and the noise source.

import { createHash } from "node:crypto";
import { PAGE_BYTES } from "./loader.js";
import { Peripheral } from "./peripheral.js";

const SWITCH_PIN = 2;
const [OUTSET, OUTCLR, IN, DIRSET, SWITCH_CNF] = [0x508, 0x50c, 0x510, 0x518, 0x708];
const [DISCONNECTED, PULL_MASK, PULL_UP, SENSE_MASK, SENSE_LOW] = [2, 12, 12, 3 << 16, 3 << 16];
const PORT_EVENT = 0x17c;

/** Port 0, with a switch from one pin to ground and an LED on another. */
export class Pins extends Peripheral {
  isClosed = false;
  outputs = 0;
  levels = 0;
  flashes = 0;

  /** `events` is the GPIOTE, to which a pin that senses its level reports. */
  constructor(board, events, led) {
    super(board, { [SWITCH_CNF]: DISCONNECTED });
    Object.assign(this, { gpiote: events, led });
    const drive = (change) => (mask) => {
      if (mask !== 1 << led.pin) board.fail("drives a pin that has no LED");
      const wasLit = this.isLit;
      change(mask);
      this.flashes += Number(this.isLit && !wasLit);
    };
    this.writers = {
      [OUTSET]: drive((mask) => (this.levels |= mask)),
      [OUTCLR]: drive((mask) => (this.levels &= ~mask)),
      [DIRSET]: drive((mask) => (this.outputs |= mask)),
      [SWITCH_CNF]: () => this.sense(),
    };
    this.readers = { [IN]: () => Number(this.isHigh) << SWITCH_PIN };
  }

  get isPulledUp() {
    return (this.registers[SWITCH_CNF] & PULL_MASK) === PULL_UP;
  }

  get isHigh() {
    return this.isPulledUp && !this.isClosed && !(this.registers[SWITCH_CNF] & DISCONNECTED);
  }

  get isLit() {
    return Boolean(this.outputs) && Boolean(this.levels) === this.led.isActiveHigh;
  }

  setSwitch(isClosed) {
    this.board.account();
    this.isClosed = isClosed;
    this.sense();
  }

  sense() {
    const detects = (this.registers[SWITCH_CNF] & SENSE_MASK) === SENSE_LOW && !this.isHigh;
    if (detects && !this.detects) this.gpiote.raise(PORT_EVENT);
    this.detects = detects;
  }
}

const [ERASE_TIME, WRITE_TIME] = [85e6, 41e3];
const [FLASH_CONFIG, WRITING, ERASING] = [0x504, 1, 2];

/** The NVMC. The processor runs from flash, and so stands still while that is busy. */
export class FlashController extends Peripheral {
  constructor(board) {
    super(board, { 0x400: 1, [FLASH_CONFIG]: 0, 0x540: 0 });
    this.writers[0x508] = (page) => {
      if (this.registers[FLASH_CONFIG] !== ERASING) board.fail("erases flash that is locked");
      board.flash.fill(0xff, page, page + PAGE_BYTES);
      board.stall(ERASE_TIME);
    };
  }

  program(address, word) {
    const { board } = this;
    if (this.registers[FLASH_CONFIG] !== WRITING) board.fail("writes flash that is locked");
    board.flash.writeInt32LE(board.flash.readInt32LE(address) & word, address);
    board.stall(WRITE_TIME);
  }
}

const [ADC_ENABLE, INPUT, ADC_CONFIG, RESOLUTION, POINTER] = [0x500, 0x510, 0x518, 0x5f0, 0x62c];
const [VDD, FIFTH_OF_VDDH] = [9, 13];
const GAINS = [1 / 6, 1 / 5, 1 / 4, 1 / 3, 1 / 2, 1, 2, 4];
const ACQUISITIONS = [3e3, 5e3, 10e3, 15e3, 20e3, 40e3];

/** The SAADC, with its internal reference. */
export class Adc extends Peripheral {
  constructor(board, { batteryV, highVoltage }) {
    const zeros = [ADC_ENABLE, INPUT, ADC_CONFIG, RESOLUTION, POINTER, 0x630].map((it) => [it, 0]);
    super(board, Object.fromEntries(zeros));
    const { registers } = this;
    // A high supply passes a regulator on its way to VDD.
    const inputsV = { [VDD]: highVoltage ? 1.8 : batteryV, [FIFTH_OF_VDDH]: batteryV / 5 };
    const convert = () => {
      const share = (inputsV[registers[INPUT]] * GAINS[(registers[ADC_CONFIG] >> 8) & 7]) / 0.6;
      const steps = Math.round(share * 2 ** (8 + 2 * registers[RESOLUTION]));
      board.ramAt(registers[POINTER], 2).writeInt16LE(steps);
      this.raise(0x104);
    };
    this.writers = {
      0x00: () => registers[ADC_ENABLE] && this.raise(0x100),
      0x04: () =>
        board.schedule(board.now + ACQUISITIONS[registers[ADC_CONFIG] >> 16] + 2e3, convert),
      0x08: () => this.raise(0x114),
    };
  }

  get isOn() {
    return Boolean(this.registers[ADC_ENABLE]);
  }
}

/** The RNG, whose bytes are the same in every run of a test. */
export class Noise extends Peripheral {
  constructor(board, seed) {
    super(board, { 0x200: 0, 0x504: 0, 0x508: 0 });
    let count = 0;
    const draw = () => {
      [this.registers[0x508]] = createHash("sha256").update(`${seed} ${count++}`).digest();
      this.raise(0x100);
    };
    this.writers[0x00] = () => board.schedule(board.now + 120e3, draw);
  }
}
