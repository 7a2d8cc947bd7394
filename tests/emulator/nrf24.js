// An nRF24L01+ for the emulated boards, written apart from the simulator's so that each checks the
// other.

import { NRF24_LEAST_DBM, bytesOf, crc, highFirst, holdsAt, preamble } from "./air.js";

const SETTLING = 130e3;
const IRQ_DELAY = 8200;
const [CONFIG, EN_AA, SETUP_AW, SETUP_RETR, RF_CH, RF_SETUP, STATUS] = [0, 1, 3, 4, 5, 6, 7];
const [RX_ADDR_P0, TX_ADDR, RX_PW_P0, FIFO_STATUS] = [0x0a, 0x10, 0x11, 0x17];
const [TX_DS, RX_DR] = [0x20, 0x40];
const [SENDING, LISTENING] = [2, 3];
const CRCS = {
  0x08: { width: 8, polynomial: 0x07, start: 0xff },
  0x0c: { width: 16, polynomial: 0x1021, start: 0xffff },
};

/**
 * A packet as the product specification lays it out: a preamble, the address, any control bits, the
 * payload, and a CRC of all but the preamble. Every field goes highest bit first, and the address is
 * written to the chip lowest byte first.
 */
export class Format {
  constructor({ address, controlBits = 0, length = 32, check = CRCS[0x0c] }) {
    this.address = address.toReversed().flatMap((byte) => highFirst(byte, 8));
    Object.assign(this, { controlBits, length, check });
  }

  encode(payload) {
    const control = highFirst(0, this.controlBits);
    const checked = [...this.address, ...control, ...payload.flatMap((it) => highFirst(it, 8))];
    return [...preamble(this.address), ...checked, ...crc(checked, this.check)];
  }

  /** The payload, if the address and the CRC are right. */
  decode(bits) {
    const start = 8 + this.address.length + this.controlBits;
    const end = start + 8 * this.length;
    const isRight =
      holdsAt(bits, 0, [...preamble(this.address), ...this.address]) &&
      holdsAt(bits, end, crc(bits.slice(8, end), this.check));
    return isRight ? bytesOf(bits.slice(start, end)) : null;
  }
}

export class Nrf24 {
  command = [];
  ceHighSince = null;

  /** A module that `isGapless` sends queued packets back to back, and others settle before each. */
  constructor(board, air, isGapless) {
    Object.assign(this, { board, air, isGapless });
    this.reset();
  }

  reset() {
    this.registers = [[0x08], [0x3f], [0x03], [0x03], [0x03], [0x02], [0x0e]];
    Object.assign(this, { flags: 0, tx: [], rx: [], sending: false, warmFrom: 0 });
    this.update();
  }

  /** Takes a byte from MOSI and gives the one on MISO. */
  exchange(byte) {
    const index = this.command.push(byte) - 2;
    const [opcode] = this.command;
    if (index < 0 || opcode === STATUS) {
      return this.flags | (this.rx.length ? 0 : 0x0e) | Number(this.tx.length === 3);
    }
    if (opcode === FIFO_STATUS) {
      const level = (fifo) => Number(fifo.length === 0) | (Number(fifo.length === 3) << 1);
      return (level(this.tx) << 4) | level(this.rx);
    }
    return (opcode === 0x61 ? this.rx[0] : this.registers[opcode])?.[index] ?? 0;
  }

  deselect() {
    const [opcode, ...data] = this.command.splice(0);
    if (opcode === (0x20 | STATUS)) this.flags &= ~data[0];
    else if (opcode >> 5 === 1) this.write(opcode & 0x1f, data);
    else if (opcode === 0xa0 && this.tx.length < 3) this.tx.push(data);
    else if (opcode === 0x61) this.rx.shift();
    else if (opcode === 0xe1) this.tx = [];
    else if (opcode === 0xe2) this.rx = [];
    this.update();
  }

  write(register, data) {
    if (this.activeSince(LISTENING) < Infinity || this.sending) {
      throw Error(`${this.board.name} wrote register ${register} outside standby`);
    }
    if (register === CONFIG && !(this.registers[CONFIG][0] & 2)) {
      this.warmFrom = this.board.now + 1.5e6;
    }
    this.registers[register] = data;
  }

  setCe(high) {
    this.ceHighSince = high ? (this.ceHighSince ?? this.board.now) : null;
    this.update();
  }

  activeSince(mode) {
    const active = this.ceHighSince !== null && (this.registers[CONFIG][0] & 3) === mode;
    return active ? Math.max(this.ceHighSince, this.warmFrom) : Infinity;
  }

  /** With neither acknowledgements nor retries it speaks the older ShockBurst, which has no control bits. */
  format(register) {
    const [config, acknowledged, width, retries] = [CONFIG, EN_AA, SETUP_AW, SETUP_RETR].map(
      (it) => this.registers[it][0],
    );
    return new Format({
      address: (this.registers[register] ?? Array(5).fill(0xe7)).slice(0, width + 2),
      controlBits: acknowledged || retries & 0x0f ? 9 : 0,
      length: this.registers[RX_PW_P0]?.[0] ?? 0,
      check: CRCS[config & 0x0c],
    });
  }

  get isAtOneMegabit() {
    return !(this.registers[RF_SETUP][0] & 0x28);
  }

  /** Sets the IRQ line, and sends the next packet no earlier than `start`. */
  update(start = this.board.now + SETTLING) {
    this.board.setIrq(!(this.flags & ~this.registers[CONFIG][0] & (RX_DR | TX_DS)));
    start = Math.max(start, this.activeSince(SENDING) + SETTLING);
    if (this.sending || !this.tx.length || start === Infinity) return;
    if (!this.isAtOneMegabit) throw Error(`${this.board.name} sends at another rate`);
    const [payload] = this.tx;
    const { end } = this.air.send(this.board, {
      start,
      channel: this.registers[RF_CH][0],
      dbm: 3 * (this.registers[RF_SETUP][0] & 6) - 18,
      bits: this.format(TX_ADDR).encode(payload),
      payload,
    });
    this.sending = true;
    this.board.schedule(end, () => {
      this.tx.shift();
      this.flags |= TX_DS;
      this.sending = false;
      this.update(this.isGapless ? end : end + SETTLING);
    });
  }

  expect(packet, dbm) {
    if (dbm > NRF24_LEAST_DBM)
      this.board.schedule(packet.end + IRQ_DELAY, () => this.receive(packet));
  }

  receive(packet) {
    const tuned =
      this.registers[RF_CH][0] === packet.channel &&
      this.activeSince(LISTENING) + SETTLING <= packet.start;
    const isIntact = tuned && this.isAtOneMegabit && !packet.collided;
    const payload = isIntact && this.format(RX_ADDR_P0).decode(packet.bits);
    if (payload && this.rx.length < 3) {
      this.rx.push(payload);
      this.flags |= RX_DR;
      this.update();
    }
  }
}
