// The oscillators, and the three peripherals that count them.

import { Peripheral } from "./peripheral.js";

const [FAST_START, CRYSTAL_START, RC_START, CALIBRATION] = [0.4e6, 250e6, 0.6e6, 32e6];
/** How far off the internal oscillators are until they are replaced or calibrated. */
const [FAST_RC_PPM, UNCALIBRATED_PPM] = [15e3, 20e3];
const [SLOW_HZ, RC, CRYSTAL] = [32768, 0, 1];

/** Counts at a rate that can change, and calls `ring` on reaching a count. */
class Counter {
  count = 0;
  hz = 0;

  constructor(board, ring) {
    Object.assign(this, { board, since: board.now, alarm: board.createAlarm(ring) });
  }

  get value() {
    return this.count + ((this.board.now - this.since) * this.hz) / 1e9;
  }

  setRate(hz) {
    Object.assign(this, { count: this.value, since: this.board.now, hz });
    this.aim(this.goal);
  }

  /** Rings when the count next steps to `value`, in a register of so many `bits`. */
  aimAt(value, bits) {
    const [now, range] = [Math.floor(this.value), 2 ** bits];
    this.aim(now + ((((value - now) % range) + range) % range || range));
  }

  aim(goal) {
    this.goal = goal;
    this.alarm.cancel();
    // A moment late, so that rounding cannot leave the count short.
    if (this.hz && goal > this.value)
      this.alarm.schedule(((goal - this.value) / this.hz) * 1e9 + 1);
  }
}

/** CLOCK and POWER, which share their addresses. */
export class Clock extends Peripheral {
  hasFastCrystal = false;
  slowHz = 0;
  longestUncalibratedNs = 0;

  /** `slowPpm` is that of the slow crystal, or null if there is none. `rcPpm` holds once calibrated. */
  constructor(board, { ppm, slowPpm, rcPpm, highVoltage, hasCoils }) {
    const [LFCLKSRC, DCDCEN, ERRATUM_192] = [0x518, 0x578, 0xc34];
    super(board, { [LFCLKSRC]: RC, [DCDCEN]: 0, [ERRATUM_192]: 0, 0x640: Number(highVoltage) });
    this.ppm = ppm;
    // The boot loader has left an interrupt on for the USB cable, which has since been pulled.
    this.events = this.enabledEvents = 1 << 8;
    const runSlow = (offPpm) => {
      this.slowHz = offPpm === null ? 0 : SLOW_HZ * (1 + offPpm * 1e-6);
      board.retime();
    };
    const fastStart = board.createAlarm(() => {
      this.hasFastCrystal = true;
      board.retime();
      this.raise(0x100);
    });
    const slowStart = board.createAlarm(() => {
      if (this.registers[LFCLKSRC] === CRYSTAL) runSlow(slowPpm);
      else this.calibratedAt = board.now;
      this.raise(0x104);
    });
    const calibration = board.createAlarm(() => {
      this.longestUncalibratedNs = Math.max(
        this.longestUncalibratedNs,
        board.now - this.calibratedAt,
      );
      [this.calibratedAt, this.isCalibrating] = [board.now, false];
      runSlow(rcPpm);
      this.raise(0x10c);
    });
    this.readers = { 0x418: () => (this.slowHz ? 1 << 16 : 0) };
    this.writers = {
      0x00: () => fastStart.schedule(FAST_START),
      0x04: () => {
        if (this.isCalibrating || board.radio.isOn) board.fail("stops a crystal that is in use");
        this.hasFastCrystal = false;
        board.retime();
      },
      // The RC oscillator stands in until a crystal has started.
      0x08: () => {
        runSlow(UNCALIBRATED_PPM);
        if (this.registers[LFCLKSRC] === RC) slowStart.schedule(RC_START);
        else if (slowPpm !== null) slowStart.schedule(CRYSTAL_START);
      },
      0x0c: () => {
        slowStart.cancel();
        runSlow(null);
      },
      0x10: () => {
        if (!this.hasFastCrystal || this.registers[ERRATUM_192] !== 2)
          board.fail("calibrates wrongly");
        this.isCalibrating = true;
        calibration.schedule(CALIBRATION);
      },
      [LFCLKSRC]: () => this.slowHz && board.fail("changes the source of a running clock"),
      [DCDCEN]: (isOn) => isOn && !hasCoils && board.fail("uses a converter that has no coils"),
    };
  }

  get fastHz() {
    return 16e6 * (1 + (this.hasFastCrystal ? this.ppm : FAST_RC_PPM) * 1e-6);
  }

  get usesConverter() {
    return Boolean(this.registers[0x578]);
  }
}

const [BITMODE, PRESCALER, CC, COMPARE] = [0x508, 0x510, 0x540, 0x140];

/** A counter with tasks to start and stop it, and one alarm. */
class Counting extends Peripheral {
  isRunning = false;

  constructor(board, registers) {
    super(board, { [CC]: 0, ...registers });
    this.counter = new Counter(board, () => this.raise(COMPARE));
    const run = (isRunning) => (isTriggered) => {
      if (!isTriggered) return;
      this.isRunning = isRunning;
      this.isPowered ||= isRunning;
      this.retime();
    };
    this.writers = {
      0x00: run(true),
      0x04: run(false),
      [CC]: (value) => this.counter.aimAt(value, this.bits),
    };
  }

  get count() {
    return Math.floor(this.counter.value) % 2 ** this.bits;
  }

  retime() {
    this.counter.setRate(this.isRunning ? this.hz : 0);
  }
}

export class Timer extends Counting {
  constructor(board) {
    super(board, { [BITMODE]: 0, [PRESCALER]: 4, [CC + 4]: 0 });
    this.writers[0x44] = () => (this.registers[CC + 4] = this.count);
    const clear = () => Object.assign(this.counter, { count: 0, since: board.now });
    this.writers[0x0c] = clear;
    // By erratum 78, only this ends its current.
    this.writers[0x10] = () => {
      this.isPowered = this.isRunning = false;
      this.retime();
      clear();
    };
  }

  get bits() {
    return [16, 8, 24, 32][this.registers[BITMODE]];
  }

  get hz() {
    return this.board.clock.fastHz / 2 ** this.registers[PRESCALER];
  }
}

export class Rtc extends Counting {
  bits = 24;

  /** It starts some seconds before its wrap, so that every test crosses that. */
  constructor(board) {
    super(board);
    this.counter.count = 2 ** this.bits - 5 * SLOW_HZ;
    this.readers = { 0x504: () => this.count };
  }

  get hz() {
    return this.board.clock.slowHz;
  }
}

export class Watchdog extends Peripheral {
  hasFired = false;

  constructor(board) {
    const [CRV, RELOAD] = [0x504, 0x6e524635];
    super(board, { [CRV]: 0xffffffff, 0x50c: 1 });
    const alarm = board.createAlarm(() => (this.hasFired = true));
    const reload = () => alarm.schedule(((this.registers[CRV] + 1) / SLOW_HZ) * 1e9);
    this.writers = { 0x00: reload, 0x600: (value) => value === RELOAD && reload() };
  }
}
