// What lies between the emulated radios. Times are nanoseconds, and a packet is its bits in the order
// in which they are sent. It arrives at a power that follows from the distance, unless another overlaps it.

/** An nRF24 hears what is stronger than this, which at full power is whatever is within 6 m. */
export const NRF24_LEAST_DBM = -85.76;
export const BIT_TIME = 1000;

/** The lowest `count` bits of `value`, highest first. */
export const highFirst = (value, count) =>
  Array.from({ length: count }, (_, index) => (value >>> (count - 1 - index)) & 1);

export const lowFirst = (value, count) => highFirst(value, count).reverse();

/** The bytes in `bits`, each of which has its highest bit first. */
export const bytesOf = (bits) =>
  Array.from({ length: bits.length / 8 }, (_, index) =>
    bits.slice(8 * index, 8 * index + 8).reduce((byte, bit) => (byte << 1) | bit),
  );

/** The check of `bits` as it is sent, from a shift register that is `width` bits wide. */
export function crc(bits, { width, polynomial, start }) {
  const step = (register, bit) =>
    (register << 1) ^ (((register >>> (width - 1)) & 1) ^ bit ? polynomial : 0);
  return highFirst(bits.reduce(step, start), width);
}

/** Eight alternating bits, the last of which differs from the address's first. */
export const preamble = ([first]) => highFirst(first ? 0xaa : 0x55, 8);

export const holdsAt = (bits, at, wanted) => wanted.every((bit, index) => bits[at + index] === bit);

export class Air {
  radios = [];
  packets = [];

  /** Makes `radio` the one of `board`, which may have none. */
  attach(board, radio) {
    this.radios = this.radios.filter((it) => it.board !== board).concat(radio ?? []);
  }

  /** Sends a packet from `board`, and gives it with its end. */
  send(board, signal) {
    const end = signal.start + BIT_TIME * signal.bits.length;
    const packet = { ...signal, from: board.name, end, collided: false };
    const overlaps = (other) =>
      other.channel === packet.channel && other.end > packet.start && other.start < end;
    for (const other of this.packets.slice(-8).filter(overlaps)) {
      other.collided = packet.collided = true;
    }
    this.packets.push(packet);
    for (const radio of this.radios.filter((it) => it.board !== board)) {
      const distance = Math.hypot(...radio.board.at.map((value, axis) => value - board.at[axis]));
      radio.expect(packet, NRF24_LEAST_DBM + packet.dbm - 25 * Math.log10(distance / 6));
    }
    return packet;
  }
}
