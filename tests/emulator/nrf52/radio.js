// An nRF52840's radio, as its product specification describes it. It knows nothing of an nRF24: the
// bits that it sends and accepts follow from its registers alone.

import { BIT_TIME, bytesOf, crc, highFirst, holdsAt, lowFirst, preamble } from "../air.js";
import { Peripheral } from "./peripheral.js";

const [READY, ADDRESS, END, DISABLED, CRCOK, CRCERROR] = [0x100, 0x104, 0x10c, 0x110, 0x130, 0x134];
const [SHORTS, PACKETPTR, FREQUENCY, TXPOWER, MODE] = [0x200, 0x504, 0x508, 0x50c, 0x510];
const [PCNF0, PCNF1, BASE0, PREFIX0, TXADDRESS] = [0x514, 0x518, 0x51c, 0x524, 0x52c];
const [RXADDRESSES, CRCCNF, CRCPOLY, CRCINIT] = [0x530, 0x534, 0x538, 0x53c];
const [RSSISAMPLE, STATE, MODECNF0, POWER] = [0x548, 0x550, 0x650, 0xffc];
const [READY_START, END_DISABLE, ADDRESS_RSSISTART, END_START] = [0, 1, 4, 5];
const [OFF, RX_RAMP, RX_IDLE, RX, TX_RAMP, TX_IDLE, TX, TX_DISABLE] = [0, 1, 2, 3, 9, 10, 11, 12];
const ZEROED = [SHORTS, PACKETPTR, TXPOWER, MODE, PCNF0, PCNF1, BASE0, PREFIX0, TXADDRESS];
const FIRST_VALUES = {
  ...Object.fromEntries(
    [...ZEROED, RXADDRESSES, CRCCNF, CRCPOLY, CRCINIT, RSSISAMPLE].map((it) => [it, 0]),
  ),
  [FREQUENCY]: 2,
  [MODECNF0]: 0x200,
};
const LEVELS_DBM = [8, 7, 6, 5, 4, 3, 2, 0, -4, -8, -12, -16, -20, -40];
const LEAST_DBM = -93;
const [RAMP_UP, FAST_RAMP_UP, TX_RAMP_DOWN] = [140e3, 40e3, 6e3];
/**
 * From a bit on the air to its reading. It is assumed to delay all bits alike, so that a receiver which
 * starts again at the end of one packet is in time for the next, even with no gap.
 */
const RX_DELAY = 10e3;

export class Radio extends Peripheral {
  state = OFF;
  /** The packets that it has received intact. */
  heard = 0;

  /** `tampering` flips bits of whatever is written to a register, to stand for a wrong setting. */
  constructor(board, air, tampering) {
    super(board, FIRST_VALUES);
    Object.assign(this, { air, tampering });
    this.transition = board.createAlarm(() => this.next());
    this.readers = { [STATE]: () => this.state };
    this.writers = {
      0x00: () => this.enable(TX_RAMP),
      0x04: () => this.enable(RX_RAMP),
      0x10: () => this.disable(),
      [POWER]: (isPowered) => {
        if (isPowered) return;
        this.disable();
        Object.assign(this, { registers: { ...FIRST_VALUES }, events: 0, enabledEvents: 0 });
      },
    };
  }

  get isOn() {
    return this.state !== OFF;
  }

  get isSending() {
    return this.state >= TX_RAMP;
  }

  write(offset, value) {
    const needsRest = offset >= FREQUENCY && offset <= CRCINIT;
    if (needsRest && this.isOn) this.board.fail(`writes ${offset.toString(16)} to a busy radio`);
    super.write(offset, (value ^ (this.tampering[offset] ?? 0)) >>> 0);
  }

  /** Enters `state`, and does what comes `next` after a `delay`. */
  enter(state, delay, next) {
    Object.assign(this, { state, next });
    if (next) this.transition.schedule(delay);
    else this.transition.cancel();
  }

  enable(ramp) {
    const { registers, board } = this;
    if (this.isOn || !board.clock.hasFastCrystal) board.fail("starts a radio that is not ready");
    if (!board.hasWorkaround246) board.fail("risks erratum 246");
    const hasLength = registers[PCNF0] & 0xf;
    const isWhitened = registers[PCNF1] & (1 << 25);
    const isUsual = !registers[MODE] && !(registers[PCNF0] >>> 20) && !registers[TXADDRESS];
    if (hasLength || isWhitened || !isUsual) board.fail("uses a format that is not modelled");
    this.enter(ramp, registers[MODECNF0] & 1 ? FAST_RAMP_UP : RAMP_UP, () => {
      this.enter(ramp + 1);
      this.raise(READY);
      if (this.hasShort(READY_START)) this.start();
    });
  }

  disable() {
    if (this.state === TX) this.packet.collided = true;
    const finish = () => {
      this.enter(OFF);
      this.raise(DISABLED);
    };
    if (this.isSending) this.enter(TX_DISABLE, TX_RAMP_DOWN, finish);
    else finish();
  }

  /** Takes the packet pointer, which may then be set for the next packet. */
  start() {
    const { board, registers } = this;
    [this.pointer, this.since] = [registers[PACKETPTR], board.now];
    if (this.state === RX_IDLE) return this.enter(RX);
    const dbm = (registers[TXPOWER] << 24) >> 24;
    if (!LEVELS_DBM.includes(dbm)) board.fail(`sends at ${dbm} dBm`);
    const bytes = [...board.ramAt(this.pointer, this.fields.length)];
    const body = this.fields.flatMap((count, index) => this.order(highFirst(bytes[index], count)));
    const bits = [...preamble(this.address), ...this.address, ...body, ...this.crcOf(body)];
    const signal = { start: board.now, channel: registers[FREQUENCY], dbm, bits };
    this.packet = this.air.send(board, { ...signal, payload: bytes.slice(-32) });
    this.enter(TX, BIT_TIME * bits.length, () => this.end(TX_IDLE));
  }

  end(idle) {
    this.enter(idle);
    this.raise(END);
    if (this.hasShort(END_DISABLE)) this.disable();
    else if (this.hasShort(END_START)) this.start();
  }

  expect(packet, dbm) {
    if (dbm > LEAST_DBM)
      this.board.schedule(packet.end + RX_DELAY - 1, () => this.receive(packet, dbm));
  }

  receive({ bits, channel, start, collided }, dbm) {
    const { registers } = this;
    const isTuned =
      this.state === RX && registers[FREQUENCY] === channel && this.since <= start + RX_DELAY;
    if (!isTuned || !(registers[RXADDRESSES] & 1) || !holdsAt(bits, 8, this.address)) return;
    this.raise(ADDRESS);
    if (this.hasShort(ADDRESS_RSSISTART)) registers[RSSISAMPLE] = Math.round(-dbm);
    const first = 8 + this.address.length;
    let at = first;
    const field = (count) => {
      const value = this.order(Array.from({ length: count }, () => bits[at++] ?? 0));
      return bytesOf([...highFirst(0, 8 - count), ...value])[0];
    };
    this.board.ramAt(this.pointer, this.fields.length).set(this.fields.map(field));
    const isIntact = !collided && holdsAt(bits, at, this.crcOf(bits.slice(first, at)));
    this.heard += Number(isIntact);
    this.raise(isIntact ? CRCOK : CRCERROR);
    this.end(RX_IDLE);
  }

  /** The base without its lowest bytes if it is short, and then the prefix. Both go lowest bit first. */
  get address() {
    const { [BASE0]: base, [PREFIX0]: prefix, [PCNF1]: layout } = this.registers;
    return [...lowFirst(base, 32).slice(32 - 8 * ((layout >> 16) & 7)), ...lowFirst(prefix, 8)];
  }

  /** How many bits each byte in RAM has on the air: S0 and S1 if there are any, and the payload. */
  get fields() {
    const { [PCNF0]: header, [PCNF1]: layout } = this.registers;
    const length = Math.min((layout >> 8) & 0xff, layout & 0xff);
    const before = [8 * ((header >> 8) & 1), (header >> 16) & 0xf].filter(Boolean);
    return [...before, ...Array(length).fill(8)];
  }

  /** Turns a field from highest bit first to its order on the air, or back. */
  order(bits) {
    return this.registers[PCNF1] & (1 << 24) ? bits : bits.reverse();
  }

  crcOf(body) {
    const { [CRCCNF]: settings, [CRCPOLY]: polynomial, [CRCINIT]: start } = this.registers;
    const checked = settings & 0x100 ? body : [...this.address, ...body];
    return crc(checked, { width: 8 * (settings & 3), polynomial: polynomial | 1, start });
  }
}
