// An nRF52840 board: the Cortex-M0+ core of rp2040js, whose instructions are all that the images use,
// among our own models of the peripherals. It counts that core's cycles, which are no fewer than a
// Cortex-M4's, but no wait for flash.

import { Simulator } from "rp2040js";
import { Clock, Rtc, Timer, Watchdog } from "./clocks.js";
import { Loader } from "./loader.js";
import { Peripheral } from "./peripheral.js";
import { Adc, FlashController, Noise, Pins } from "./peripherals.js";
import { Radio } from "./radio.js";

const [RAM_BASE, RAM_BYTES, PERIPHERALS, PORT_0] = [0x20000000, 0x40000, 0x40000000, 0x50000000];
const [ISER, ICER, ICPR, VTOR] = [0xe000e100, 0xe000e180, 0xe000e280, 0xe000ed08];
const ERRATUM_246 = 0x4007ac84;
const CYCLE = 1e9 / 64e6;
const MAKES = {
  proMicro: {
    id: "nRF52840-nicenano",
    led: { pin: 15, isActiveHigh: true },
    highVoltage: true,
    hasCoils: true,
  },
  xiao: {
    id: "Seeed_XIAO_nRF52840_Sense",
    led: { pin: 26, isActiveHigh: false },
    highVoltage: false,
    hasCoils: true,
  },
  other: { id: "nRF52840-other", led: {}, highVoltage: false, hasCoils: false },
};
/** rp2040js gives these two classes no other way out. */
const { rp2040, clock } = new Simulator();
const [Core, Scheduler] = [rp2040.core.constructor, clock.constructor];

export class Nrf52 {
  powerOns = 0;

  constructor(name, air, { make, softDevice }) {
    Object.assign(this, { name, air, make: MAKES[make] });
    this.loader = new Loader(this.make.id, softDevice);
    this.flash = this.loader.flash;
  }

  /** Starts at `time`, as the boot loader would, with RAM full of rubbish. */
  powerOn(time, { at, tampering = {}, ...parts }) {
    Object.assign(this, {
      at,
      started: time,
      accounted: time,
      frozen: false,
      pending: 0,
      enabled: 0,
    });
    Object.assign(this, { scheduler: new Scheduler(), ram: Buffer.alloc(RAM_BYTES, 0xa5) });
    Object.assign(this, { stalledUntil: 0, hasWorkaround246: false });
    this.stats = {
      dozingNs: 0,
      idleNs: 0,
      receivingNs: 0,
      sendingNs: 0,
      runningNs: 0,
      litNs: 0,
      pullingNs: 0,
    };
    const events = new Peripheral(this);
    this.clock = new Clock(this, { ...this.make, ...parts });
    this.radio = new Radio(this, this.air, tampering);
    this.adc = new Adc(this, { ...this.make, ...parts });
    this.timer = new Timer(this);
    this.rtc = new Rtc(this);
    this.watchdog = new Watchdog(this);
    this.flashController = new FlashController(this);
    this.pins = new Pins(this, events, this.make.led);
    // A peripheral's number gives both its address and its interrupt.
    this.peripherals = new Map([
      [0, this.clock],
      [1, this.radio],
      [6, events],
      [7, this.adc],
      [8, this.timer],
      [11, this.rtc],
      [13, new Noise(this, `${this.name} ${this.powerOns++}`)],
      [16, this.watchdog],
      [30, this.flashController],
    ]);
    this.air.attach(this, this.radio);
    this.core = new Core(this);
    this.core.VTOR = this.loader.start;
    this.core.reset();
  }

  fail(deed) {
    throw Error(`${this.name} ${deed}, at ${this.core.PC.toString(16)}`);
  }

  get now() {
    return this.started + this.scheduler.nanos;
  }

  createAlarm(action) {
    return this.scheduler.createAlarm(() => {
      this.account();
      action();
    });
  }

  schedule(time, action) {
    this.createAlarm(action).schedule(Math.max(0, time - this.now));
  }

  /** Tells the counters that an oscillator has changed. */
  retime() {
    this.timer.retime();
    this.rtc.retime();
  }

  stall(duration) {
    this.stalledUntil = this.now + duration;
  }

  latchInterrupts() {
    for (const [number, it] of this.peripherals)
      this.pending |= Number(it.isInterrupting) << number;
  }

  /** Adds the time since the last call to the state that the board has been in. */
  account() {
    const { stats, radio, pins } = this;
    const elapsed = this.now - this.accounted;
    const isClocked = this.clock.hasFastCrystal || this.timer.isPowered || this.adc.isOn;
    if (radio.isOn) stats[radio.isSending ? "sendingNs" : "receivingNs"] += elapsed;
    else stats[isClocked ? "idleNs" : "dozingNs"] += elapsed;
    if (pins.isLit) stats.litNs += elapsed;
    if (pins.isPulledUp && pins.isClosed) stats.pullingNs += elapsed;
    this.accounted = this.now;
  }

  /** Runs until `time`, or until it is interrupted by `stops`. */
  runTo(time, stops = () => false) {
    const { core, scheduler, stats } = this;
    while (this.now < time && !stops()) {
      if (this.pending & this.enabled) {
        if (!core.PM) this.fail("takes an interrupt");
        core.waiting = false;
      }
      const stalled = this.stalledUntil - this.now;
      if (stalled > 0) {
        const busy = Math.min(stalled, time - this.now) + 1;
        stats.runningNs += busy;
        scheduler.tick(busy);
      } else if (core.waiting || this.frozen) {
        const next = scheduler.nextAlarm ? scheduler.nanosToNextAlarm : Infinity;
        scheduler.tick(Math.min(next, time - this.now) + 1);
      } else {
        const busy = core.executeInstruction() * CYCLE;
        stats.runningNs += busy;
        scheduler.tick(busy);
      }
    }
  }

  report() {
    this.account();
    return {
      ...this.stats,
      heard: this.radio.heard,
      flashes: this.pins.flashes,
      watchdogFired: this.watchdog.hasFired,
      usesConverter: this.clock.usesConverter,
      longestUncalibratedNs: this.clock.longestUncalibratedNs,
      isLoaderIntact: this.loader.isIntact,
    };
  }

  /** The bytes that a peripheral reaches by DMA, which must be in RAM. */
  ramAt(address, length) {
    if (address < RAM_BASE || address + length > RAM_BASE + RAM_BYTES) this.fail("misdirects DMA");
    return this.ram.subarray(address - RAM_BASE, address - RAM_BASE + length);
  }

  // The rest is the bus, as the core uses it.

  get logger() {
    return { warn: (_, message) => this.fail(message), info() {}, debug() {} };
  }

  onBreak() {
    this.fail("meets a breakpoint");
  }

  peripheralAt(address) {
    const found =
      address - (address % 0x1000) === PORT_0
        ? this.pins
        : this.peripherals.get((address - PERIPHERALS) >>> 12);
    return found ?? this.fail(`uses the address ${address.toString(16)}`);
  }

  readUint8(address) {
    return address < RAM_BASE
      ? this.flash.readUint8(address)
      : this.ram.readUint8(address - RAM_BASE);
  }

  readUint16(address) {
    return address < RAM_BASE
      ? this.flash.readUint16LE(address)
      : this.ram.readUint16LE(address - RAM_BASE);
  }

  readUint32(address) {
    if (address < RAM_BASE) return this.flash.readUint32LE(address);
    if (address < PERIPHERALS) return this.ram.readUint32LE(address - RAM_BASE);
    return this.peripheralAt(address).read(address & 0xfff);
  }

  writeUint8(address, value) {
    this.ram.writeUint8(value & 0xff, address - RAM_BASE);
  }

  writeUint16(address, value) {
    this.ram.writeUint16LE(value & 0xffff, address - RAM_BASE);
  }

  writeUint32(address, value) {
    if (address < RAM_BASE) return this.flashController.program(address, value);
    if (address < PERIPHERALS) return this.ram.writeUint32LE(value >>> 0, address - RAM_BASE);
    this.account();
    if (address === ISER) this.enabled |= value;
    else if (address === ICER) this.enabled &= ~value;
    else if (address === ICPR) this.pending &= ~value;
    else if (address === ERRATUM_246) this.hasWorkaround246 = value === 2;
    else if (address === VTOR) this.core.VTOR = value;
    else this.peripheralAt(address).write(address & 0xfff, value >>> 0);
    this.latchInterrupts();
  }
}
