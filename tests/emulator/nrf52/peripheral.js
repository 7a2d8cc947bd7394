// What all of an nRF52840's peripherals have in common: tasks, events, interrupts and plain registers.

const [FIRST_EVENT, SHORTS, INTENSET, INTENCLR] = [0x100, 0x200, 0x304, 0x308];

/** Any use of a register that a model does not list is an error, so nothing passes unmodelled. */
export class Peripheral {
  /** What a write does, by offset. Tasks are among these. */
  writers = {};
  /** What a read gives, by offset, for the registers that do not just hold a value. */
  readers = {};
  events = 0;
  enabledEvents = 0;

  /** `registers` holds each plain register's first value, by its offset. */
  constructor(board, registers = {}) {
    Object.assign(this, { board, registers: { ...registers } });
  }

  get isInterrupting() {
    return Boolean(this.events & this.enabledEvents);
  }

  raise(event) {
    this.events |= 1 << ((event - FIRST_EVENT) / 4);
    this.board.latchInterrupts();
  }

  hasShort(bit) {
    return Boolean(this.registers[SHORTS] & (1 << bit));
  }

  read(offset) {
    if (offset >= FIRST_EVENT && offset < 0x180) {
      return (this.events >>> ((offset - FIRST_EVENT) / 4)) & 1;
    }
    return this.readers[offset]?.() ?? this.registers[offset] ?? this.refuse(offset);
  }

  write(offset, value) {
    if (offset >= FIRST_EVENT && offset < 0x180 && value === 0) {
      this.events &= ~(1 << ((offset - FIRST_EVENT) / 4));
    } else if (offset === INTENSET) {
      this.enabledEvents |= value;
    } else if (offset === INTENCLR) {
      this.enabledEvents &= ~value;
    } else if (offset in this.registers || offset in this.writers) {
      if (offset in this.registers) this.registers[offset] = value;
      this.writers[offset]?.(value);
    } else {
      this.refuse(offset);
    }
  }

  refuse(offset) {
    this.board.fail(`uses register ${offset.toString(16)} of ${this.constructor.name}`);
  }
}
