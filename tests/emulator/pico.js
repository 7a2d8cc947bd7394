// A Pico under rp2040js, wired as docs/hardware.md says.

import {
  ConsoleLogger,
  GPIOPinState,
  LogLevel,
  Simulator,
  USBCDC,
  createSetupPacket,
} from "rp2040js";
import { Radio } from "./radio.js";

const [FLASH_BASE, VECTOR_TABLE, ROM_END] = [0x10000000, 0x10000100, 0x4000];
const [CSN, CE, IRQ, VBUS, LED] = [17, 20, 21, 24, 25];
const WATCHDOG = 0x40058000;
const SPI_BYTE = 2000;
const [ROM_LOOKUP, ROM_ROUTINES] = [0x100, 0x200];
const ROM_CODES = ["IF", "EX", "RE", "RP", "FC"];

export class Pico {
  flash = new Uint8Array(2 << 20).fill(0xff);
  usbOut = [];

  constructor(name, air) {
    Object.assign(this, { name, air });
  }

  /** Loads a UF2 image as the boot ROM would, and starts it at `time`. The rest of flash stays. */
  powerOn(time, { image, at, ppm, usb, module, batteryV }) {
    if (this.mcu) this.flash.set(this.mcu.flash.subarray(0, this.flash.length));
    for (let block = 0; block < image.length; block += 512) {
      const [address, length] = [12, 16].map((offset) => image.readUInt32LE(block + offset));
      this.flash.set(image.subarray(block + 32, block + 32 + length), address - FLASH_BASE);
    }
    const { rp2040: mcu, clock } = new Simulator();
    Object.assign(this, { mcu, clock, at, started: time, rate: 1 + ppm * 1e-6, frozen: false });
    mcu.logger = new ConsoleLogger(LogLevel.Error);
    mcu.flash.set(this.flash);
    mcu.bootrom[0x18 / 4] = ROM_LOOKUP | 1;
    const { core } = mcu;
    core.VTOR = VECTOR_TABLE;
    core.SP = this.stackTop = this.lowestSp = mcu.readUint32(VECTOR_TABLE);
    core.PC = mcu.readUint32(VECTOR_TABLE + 4) & ~1;
    // The images never take an exception, and rp2040js would take one from WFI despite PRIMASK.
    core.checkForInterrupts = () => (core.interruptsUpdated = false);

    this.stats = { awakeNs: 0, dozingNs: 0, flashes: 0, watchdogFired: false };
    const watchdog = mcu.findPeripheral(WATCHDOG);
    watchdog.onWatchdogTrigger = () => {
      this.stats.watchdogFired = true;
      watchdog.alarm.enable = watchdog.timer.enable = false;
    };
    mcu.gpio[LED].addListener(
      (state) => (this.stats.flashes += Number(state === GPIOPinState.High)),
    );
    mcu.adc.channelValues[3] = Math.round((batteryV / 3 / 3.3) * 4096);
    mcu.gpio[VBUS].setInputValue(usb);
    this.cdc = usb ? this.plugIn() : null;
    this.wire(module);
  }

  wire(hasModule) {
    const { gpio, spi } = this.mcu;
    const radio = (this.radio = hasModule ? new Radio(this, this.air) : null);
    this.air.radios = this.air.radios.filter(({ board }) => board !== this).concat(radio ?? []);
    this.setIrq(true);
    let reply;
    const shifted = this.clock.createAlarm(() => spi[0].completeTransmit(reply));
    spi[0].onTransmit = (byte) => {
      reply = radio?.exchange(byte) ?? 0;
      shifted.schedule(SPI_BYTE);
    };
    gpio[CSN].addListener((state) => state === GPIOPinState.High && radio?.deselect());
    gpio[CE].addListener((state) => radio?.setCe(state === GPIOPinState.High));
  }

  plugIn() {
    const { usbCtrl } = this.mcu;
    const cdc = new USBCDC(usbCtrl);
    // A host lets a device finish one request before the next, and rp2040js does not.
    const sendSetup = usbCtrl.sendSetupPacket.bind(usbCtrl);
    usbCtrl.sendSetupPacket = (packet) => this.schedule(this.now + 1e6, () => sendSetup(packet));
    // rp2040js addresses DTR to the device, and the CDC class has it on the interface.
    cdc.cdcSetControlLineState = () => {
      cdc.initialized = true;
      const request = {
        dataDirection: 0,
        type: 1,
        recipient: 1,
        bRequest: 0x22,
        wValue: 3,
        wIndex: 0,
        wLength: 0,
      };
      usbCtrl.sendSetupPacket(createSetupPacket(request));
    };
    // The images arm this endpoint before rp2040js has read its number from the descriptors.
    cdc.outEndpoint = 1;
    cdc.onSerialData = (bytes) => this.usbOut.push(...bytes);
    return cdc;
  }

  write(bytes) {
    if (!this.cdc.initialized) return;
    // One packet for all of them, as a host would send it.
    bytes.slice(0, -1).forEach((byte) => this.cdc.txFIFO.push(byte));
    bytes.slice(-1).forEach((byte) => this.cdc.sendSerialByte(byte));
  }

  get now() {
    return this.started + this.clock.nanos / this.rate;
  }

  schedule(time, action) {
    this.clock.createAlarm(action).schedule(Math.max(0, time - this.now) * this.rate);
  }

  setIrq(high) {
    const pin = this.mcu.gpio[IRQ];
    if (pin.rawInputValue !== high) pin.setInputValue(high);
  }

  runTo(time) {
    const { mcu, clock, stats } = this;
    const { core } = mcu;
    const end = (time - this.started) * this.rate;
    while (clock.nanos < end) {
      if (core.pendingInterrupts & core.enabledInterrupts) core.waiting = false;
      if (core.waiting || this.frozen) {
        const sleep = Math.min(
          clock.nextAlarm ? clock.nanosToNextAlarm : Infinity,
          end - clock.nanos,
        );
        if (mcu.clkSys === mcu.xoscFreq) stats.dozingNs += sleep;
        clock.tick(sleep);
      } else if (core.PC < ROM_END) {
        this.standInForRom();
      } else {
        const busy = (core.executeInstruction() * 1e9) / mcu.clkSys;
        if (core.SP < this.lowestSp) this.lowestSp = core.SP;
        stats.awakeNs += busy;
        clock.tick(busy);
      }
    }
  }

  /** rp2040js has no boot ROM, so its table of routines and those for flash are played here. */
  standInForRom() {
    const { core, flash } = this.mcu;
    const [r0, r1, r2] = core.registers;
    const routine = ROM_CODES[(core.PC - ROM_ROUTINES) / 2];
    if (core.PC === ROM_LOOKUP) {
      core.registers[0] =
        ROM_ROUTINES + 2 * ROM_CODES.indexOf(String.fromCharCode(r1 & 0xff, r1 >> 8)) + 1;
    } else if (routine === undefined) {
      throw Error(`${this.name} jumped to ${core.PC.toString(16)} in the boot ROM`);
    } else if (routine !== "IF" && core.LR < 0x20000000) {
      throw Error(`${this.name} runs from flash while writing it`);
    } else if (routine === "RE") {
      flash.fill(0xff, r0, r0 + r1);
    } else if (routine === "RP") {
      for (let i = 0; i < r2; i++) flash[r0 + i] &= this.mcu.readUint8(r1 + i);
    }
    core.PC = core.LR & ~1;
  }

  /** How many bytes defmt has put into its RTT buffer. */
  get loggedBytes() {
    const block = Buffer.from(this.mcu.sram.buffer).indexOf("SEGGER RTT");
    return block < 0 ? 0 : this.mcu.readUint32(0x20000000 + block + 36);
  }

  report() {
    return {
      ...this.stats,
      stackBytes: this.stackTop - this.lowestSp,
      loggedBytes: this.loggedBytes,
    };
  }
}
