// A Pico under rp2040js, wired as docs/hardware.md says.

import { createHash } from "node:crypto";
import {
  ConsoleLogger,
  GPIOPinState,
  LogLevel,
  Simulator,
  USBCDC,
  createSetupPacket,
} from "rp2040js";
import { Nrf24 } from "./nrf24.js";

const [ROM_END, FLASH_BASE, VECTOR_TABLE, RAM_BASE] = [0x4000, 0x10000000, 0x10000100, 0x20000000];
const [CSN, CE, IRQ, QUIET_SUPPLY, VBUS, LED] = [17, 20, 21, 23, 24, 25];
const [RESETS, WATCHDOG, ROSC] = [0x4000c000, 0x40058000, 0x40060000];
const [RESETS_RESET, RESET_USB] = [0x00, 1 << 24];
const [SOF_RD, SIE_CTRL, BULK_IN_CONTROL] = [0x48, 0x4c, 0x90];
const [PULL_UP, DEV_SOF, LINE_IDLE, AVAILABLE] = [1 << 16, 1 << 17, 1 << 2, 1 << 10];
/** Erratum RP2040-E15 forbids handing over a packet in the rest of a USB frame. */
const [USB_FRAME, USB_FRAME_SAFE] = [1e6, 800e3];
const ROSC_RANDOMBIT = 0x1c;
const [CLK_USB_CTRL, CLK_ADC_CTRL, CLK_ENABLE] = [0x54, 0x60, 1 << 11];
const PLL_PWR = 0x04;
const [ADC_CS, ADC_ENABLE] = [0x00, 1];
/** Eight bits at 4 MHz, and the pause that the controller makes between bytes. */
const SPI_BYTE = 2500;
const [ROM_LOOKUP, ROM_ROUTINES] = [0x100, 0x200];
const ROM_CODES = ["IF", "EX", "RE", "RP", "FC", "CX"];

/** Calls `listener` with each value that is written to a peripheral's register. */
function afterWrite(peripheral, register, listener) {
  const write = peripheral.writeUint32.bind(peripheral);
  peripheral.writeUint32 = (offset, value) => {
    write(offset, value);
    if (offset === register) listener(value);
  };
}

/** Lets `answer` give the value of a peripheral's register. */
function onRead(peripheral, register, answer) {
  const read = peripheral.readUint32.bind(peripheral);
  peripheral.readUint32 = (offset) => (offset === register ? answer() : read(offset));
}

export class Pico {
  flash = new Uint8Array(2 << 20).fill(0xff);
  usbOut = [];
  powerOns = 0;

  constructor(name, air) {
    Object.assign(this, { name, air });
  }

  /** Loads a UF2 image as the boot ROM would, and starts it at `time`. The rest of flash stays. */
  powerOn(time, { image, at, ppm, usb, module, gapless, batteryV }) {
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

    this.stats = {
      awakeNs: 0,
      dozingNs: 0,
      flashes: 0,
      watchdogFired: false,
      // Counted from the first sleep, which ends start-up.
      instructionsFromFlash: 0,
      // How often CE rose with the regulator in its noisy mode.
      noisyRadioStarts: 0,
      // Time spent dozing with the regulator in its wasteful mode.
      wastefulDozingNs: 0,
      usbConnections: 0,
    };
    this.hasSlept = this.writingFlash = false;
    const watchdog = mcu.findPeripheral(WATCHDOG);
    watchdog.onWatchdogTrigger = () => {
      this.stats.watchdogFired = true;
      watchdog.alarm.enable = watchdog.timer.enable = false;
    };
    mcu.gpio[LED].addListener(
      (state) => (this.stats.flashes += Number(state === GPIOPinState.High)),
    );
    afterWrite(mcu.pllUsb, PLL_PWR, () => {
      if (this.isRunning(CLK_USB_CTRL) || this.isRunning(CLK_ADC_CTRL)) {
        throw Error(`${this.name} switches the PLL under a running clock`);
      }
    });
    this.seedRandomBit(`${this.name} ${this.powerOns++}`);
    this.connectBattery(batteryV);
    mcu.gpio[VBUS].setInputValue(usb);
    Object.assign(this, { cdc: null, usbStalled: false });
    if (usb) this.plugIn();
    this.wire(module, gapless);
  }

  isRunning(clock) {
    return Boolean(this.mcu.clocks.readUint32(clock) & CLK_ENABLE);
  }

  /** The ring oscillator's bits are the same in every run of a test. */
  seedRandomBit(seed) {
    let count = 0;
    const next = () => createHash("sha256").update(`${seed} ${count++}`).digest()[0] & 1;
    onRead(this.mcu.findPeripheral(ROSC), ROSC_RANDOMBIT, next);
  }

  /** The first sample after the ADC is switched on reads low, here by an arbitrary tenth. */
  connectBattery(volts) {
    const { adc } = this.mcu;
    const sample = adc.onADCRead;
    let settled = false;
    afterWrite(adc, ADC_CS, (value) => (settled &&= Boolean(value & ADC_ENABLE)));
    adc.onADCRead = (channel) => {
      if (!this.isRunning(CLK_ADC_CTRL)) throw Error(`${this.name} samples without a clock`);
      adc.channelValues[3] = Math.round((volts / 3 / 3.3) * 4096 * (settled ? 1 : 0.9));
      settled = true;
      sample(channel);
    };
  }

  wire(hasModule, isGapless) {
    const { gpio, spi } = this.mcu;
    const radio = (this.radio = hasModule ? new Nrf24(this, this.air, isGapless) : null);
    this.air.attach(this, radio);
    this.setIrq(true);
    let reply;
    const shifted = this.clock.createAlarm(() => spi[0].completeTransmit(reply));
    spi[0].onTransmit = (byte) => {
      reply = radio?.exchange(byte) ?? 0;
      shifted.schedule(SPI_BYTE);
    };
    gpio[CSN].addListener((state) => state === GPIOPinState.High && radio?.deselect());
    gpio[CE].addListener((state) => {
      const high = state === GPIOPinState.High;
      if (high && !this.quietSupply) this.stats.noisyRadioStarts++;
      radio?.setCe(high);
    });
  }

  get quietSupply() {
    return this.mcu.gpio[QUIET_SUPPLY].value === GPIOPinState.High;
  }

  plugIn() {
    const { usbCtrl } = this.mcu;
    // A host lets a device finish one request before the next, and rp2040js does not.
    const sendSetup = usbCtrl.sendSetupPacket.bind(usbCtrl);
    usbCtrl.sendSetupPacket = (packet) => this.schedule(this.now + 1e6, () => sendSetup(packet));
    afterWrite(usbCtrl, SIE_CTRL, (value) => {
      if (value & PULL_UP) this.cdc ??= this.enumerate();
    });
    afterWrite(this.mcu.findPeripheral(RESETS), RESETS_RESET, (value) => {
      if (!(value & RESET_USB)) return;
      Object.assign(this, { cdc: null, usbStalled: false });
      Object.assign(usbCtrl, { sieCtrl: 0, sieStatus: 0, intEnable: 0 });
    });
    this.sendUsbFrames();
  }

  /** rp2040js gives a device no frames. These keep the host's time, not the board's. */
  sendUsbFrames() {
    const { usbCtrl } = this.mcu;
    const frame = () => Math.floor(this.now / USB_FRAME);
    const begin = (number) => {
      usbCtrl.intRaw |= DEV_SOF;
      usbCtrl.checkInterrupts();
      this.schedule((number + 1) * USB_FRAME + 1, () => begin(number + 1));
    };
    begin(frame());
    onRead(usbCtrl, SOF_RD, () => {
      usbCtrl.intRaw &= ~DEV_SOF;
      usbCtrl.checkInterrupts();
      return frame() & 0x7ff;
    });
    const update = usbCtrl.DPRAMUpdated.bind(usbCtrl);
    usbCtrl.DPRAMUpdated = (offset, value) => {
      const sends = offset === BULK_IN_CONTROL && value & AVAILABLE;
      if (sends && this.now % USB_FRAME > USB_FRAME_SAFE) {
        throw Error(`${this.name} sends at the end of a USB frame`);
      }
      if (!(sends && this.usbStalled)) update(offset, value);
    };
  }

  /** No packet reaches the host until the board resets its USB controller. */
  stallUsb() {
    this.usbStalled = true;
  }

  /** The host has noticed the board, and opens its port. */
  enumerate() {
    const { usbCtrl } = this.mcu;
    const cdc = new USBCDC(usbCtrl);
    this.stats.usbConnections++;
    usbCtrl.onUSBEnabled = null;
    // rp2040js plays a revision B1 chip, on which the images wait for the bus reset to end.
    usbCtrl.sieStatus |= LINE_IDLE;
    usbCtrl.resetDevice();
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
    if (!this.cdc?.initialized) return;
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
        if (mcu.clkSys === mcu.xoscFreq) {
          stats.dozingNs += sleep;
          if (this.quietSupply) stats.wastefulDozingNs += sleep;
        }
        this.hasSlept = true;
        clock.tick(sleep);
      } else if (core.PC < ROM_END) {
        this.standInForRom();
      } else {
        if (core.PC < RAM_BASE) this.fetchFromFlash();
        const busy = (core.executeInstruction() * 1e9) / mcu.clkSys;
        if (core.SP < this.lowestSp) this.lowestSp = core.SP;
        stats.awakeNs += busy;
        clock.tick(busy);
      }
    }
  }

  fetchFromFlash() {
    if (this.writingFlash) throw Error(`${this.name} runs from flash while writing it`);
    if (this.hasSlept) this.stats.instructionsFromFlash++;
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
    } else if (routine === "EX" || routine === "CX") {
      this.writingFlash = routine === "EX";
    } else if (routine !== "IF" && !this.writingFlash) {
      throw Error(`${this.name} writes flash while it is mapped`);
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
    return block < 0 ? 0 : this.mcu.readUint32(RAM_BASE + block + 36);
  }

  report() {
    return {
      ...this.stats,
      quietSupply: this.quietSupply,
      stackBytes: this.stackTop - this.lowestSp,
      loggedBytes: this.loggedBytes,
    };
  }
}
