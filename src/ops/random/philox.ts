import type { Builder } from '../../graph/builder.js';
import { Literal } from '../../graph/literal.js';
import type { Operand } from '../../graph/operand.js';
import type { Extent } from '../../graph/sizes.js';

// Philox4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3". Each 32-bit word sits in a uint64,
// so that one multiplication gives both halves of a product.

const ROUNDS = 10;
const MULTIPLIERS = Literal.of([0xd2511f53, 0xcd9e8d57], 'uint64', [2, 1]);
const KEY_BUMPS = Literal.of(
  Array.from({ length: ROUNDS }, (_, round) => [round * 0x9e3779b9, round * 0xbb67ae85]).flat(),
  'uint64',
  [ROUNDS, 2],
);

/** A place in a stream of random blocks: two words of key and four of counter, the lowest first. */
export interface Stream {
  readonly key: Operand;
  readonly counter: Operand;
}

export const lowWord = (b: Builder, x: Operand): Operand => b.op('BitwiseAnd', [x, 0xffffffff]);
export const highWord = (b: Builder, x: Operand): Operand => b.op('RightShift', [x, 32]);

/** Splits a vector of 64-bit integers into twice as many words. */
export function toWords(b: Builder, x: Operand): Operand {
  const wide = b.cast(x, 'uint64');
  return b.reshape(b.stack([lowWord(b, wide), highWord(b, wide)], 1), [-1]);
}

/** The first and the second of each pair of neighbours in a vector. */
export function pairsOf(b: Builder, x: Operand): readonly Operand[] {
  return b.execute('Unpack', [b.reshape(x, [b.sizes.floorDiv(b.sizes.at(x, 0), 2), 2])], { num: 2, axis: 1 });
}

/** Undoes `toWords`. */
export function fromWords(b: Builder, words: Operand): Operand {
  const [low, high] = pairsOf(b, words);
  return b.add(low, b.mul(high, 2 ** 32));
}

/** The four words of the block at each of these offsets from the counter, one block after another. */
export function blocksAt(b: Builder, { key, counter }: Stream, offsets: Operand): Operand {
  const sums: Operand[] = [];
  for (const word of b.execute('Unpack', [counter], { num: 4 })) {
    sums.push(b.add(word, sums.length === 0 ? b.cast(offsets, 'uint64') : highWord(b, sums[sums.length - 1])));
  }
  const keys = b.execute('Split', [0, b.reshape(b.add(key, KEY_BUMPS), [2 * ROUNDS, 1])], { num_split: ROUNDS });
  // Only the words that are multiplied need their high halves cleared.
  let even = lowWord(b, b.stack([sums[0], sums[2]]));
  let odd = b.stack([sums[1], sums[3]]);
  for (const roundKey of keys) {
    const crossed = b.op('ReverseV2', [b.mul(even, MULTIPLIERS), [0]]);
    even = lowWord(b, b.op('BitwiseXor', [b.op('BitwiseXor', [highWord(b, crossed), odd]), roundKey]));
    odd = crossed;
  }
  return b.reshape(b.transpose(b.stack([even, lowWord(b, odd)]), [2, 1, 0]), [-1]);
}

/** At least `count` words from the start of a stream, in whole blocks. */
export function drawWords(b: Builder, stream: Stream, count: Extent): Operand {
  return blocksAt(b, stream, b.range(0, b.sizes.ceilDiv(count, 4)));
}

/** TensorFlow mixes a seed with one block of its own, so that neighbouring seeds give unrelated streams. */
export function streamOfSeed(b: Builder, seed: Operand): Stream {
  const mixer = { key: Literal.of([0x3ec8f720, 0x02461e29], 'uint64'), counter: toWords(b, b.cast(seed, 'int64')) };
  const [key, upper] = b.execute('Split', [0, drawWords(b, mixer, 4)], { num_split: 2 });
  return { key, counter: b.concat([Literal.of([0, 0], 'uint64'), upper], 0) };
}
