// An nRF24L01+ for the emulated boards, written apart from the simulator's so that each checks the
// other. Times are nanoseconds. A packet is heard within a fixed range, unless another overlaps it.

const SETTLING = 130e3;
const AIR_TIME = 329e3;
const IRQ_DELAY = 8200;
const [CONFIG, RF_CH, RF_SETUP, STATUS, RX_ADDR_P0, TX_ADDR, RX_PW_P0, FIFO_STATUS] = [
  0x00, 0x05, 0x06, 0x07, 0x0a, 0x10, 0x11, 0x17,
];
const [TX_DS, RX_DR] = [0x20, 0x40];
const [SENDING, LISTENING] = [2, 3];

export class Air {
  radios = [];
  packets = [];

  send(packet) {
    const overlaps = (other) =>
      other.channel === packet.channel && other.end > packet.start && other.start < packet.end;
    for (const other of this.packets.slice(-8).filter(overlaps)) {
      other.collided = packet.collided = true;
    }
    this.packets.push(packet);
    for (const radio of this.radios.filter(({ board }) => board.name !== packet.from)) {
      const distance = Math.hypot(...radio.board.at.map((value, axis) => value - packet.at[axis]));
      if (packet.dbm - 25 * Math.log10(distance / 6) > 0) {
        radio.board.schedule(packet.end + IRQ_DELAY, () => radio.receive(packet));
      }
    }
  }
}

export class Radio {
  command = [];
  ceHighSince = null;

  constructor(board, air) {
    Object.assign(this, { board, air });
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

  format(address) {
    return String([this.registers[address], this.registers[RF_SETUP][0] & 0x28]);
  }

  /** Sets the IRQ line, and sends the next packet no earlier than `start`. */
  update(start = this.board.now + SETTLING) {
    this.board.setIrq(!(this.flags & ~this.registers[CONFIG][0] & (RX_DR | TX_DS)));
    start = Math.max(start, this.activeSince(SENDING) + SETTLING);
    if (this.sending || !this.tx.length || start === Infinity) return;
    const [end, channel] = [start + AIR_TIME, this.registers[RF_CH][0]];
    const dbm = 3 * (this.registers[RF_SETUP][0] & 6) - 18;
    const { name: from, at } = this.board;
    const format = this.format(TX_ADDR);
    this.air.send({
      from,
      at,
      start,
      end,
      channel,
      dbm,
      format,
      payload: this.tx[0],
      collided: false,
    });
    this.sending = true;
    this.board.schedule(end, () => {
      this.tx.shift();
      this.flags |= TX_DS;
      this.sending = false;
      this.update(end + SETTLING);
    });
  }

  receive(packet) {
    const tuned =
      this.registers[RF_CH][0] === packet.channel &&
      this.activeSince(LISTENING) + SETTLING <= packet.start;
    const fits = this.format(RX_ADDR_P0) === packet.format && this.registers[RX_PW_P0]?.[0] === 32;
    if (tuned && fits && !packet.collided && this.rx.length < 3) {
      this.rx.push(packet.payload);
      this.flags |= RX_DR;
      this.update();
    }
  }
}
