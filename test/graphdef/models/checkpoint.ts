// Writes TensorFlow's checkpoints, sharing no code with the reader.
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';

export interface Saved {
  readonly key: string;
  readonly shape: readonly number[];
  readonly values?: Float32Array | BigInt64Array;
  readonly shard?: number;
  /** For a tensor in pieces, in place of `values`: a `[start, length]` below 64 for each axis, and the values there. */
  readonly pieces?: readonly { extents: number[][]; values: Float32Array; shard?: number }[];
}

const REMAINDERS = Int32Array.from({ length: 256 }, (_, byte) => {
  for (let bit = 0; bit < 8; bit++) byte = byte & 1 ? (byte >>> 1) ^ 0x82f63b78 : byte >>> 1;
  return byte;
});

function checksum(bytes: Uint8Array): number {
  let crc = -1;
  for (let i = 0; i < bytes.length; i++) crc = (crc >>> 8) ^ REMAINDERS[(crc ^ bytes[i]) & 255];
  return (((~crc >>> 15) | (~crc << 17)) + 0xa282ead8) >>> 0;
}

const varints = (...numbers: number[]) => numbers.reduce((out, each) => out.uint64(each), new BinaryWriter()).finish();
const fixed = (number: number) => new BinaryWriter().fixed32(number).finish();
const integer = (field: number, value: number) => varints(field << 3, value);
const message = (field: number, parts: Uint8Array[]) =>
  new BinaryWriter().tag(field, WireType.LengthDelimited).bytes(Buffer.concat(parts)).finish();

export interface TableOptions {
  /** Changes each block before its checksum is taken, and says whether that compressed it. */
  readonly rewrite?: (block: Buffer) => { block: Uint8Array; isCompressed?: boolean };
}

/** Two entries a block, the second of which shares the start of its key with the first. */
function table(entries: [string, Uint8Array][], { rewrite = (block) => ({ block }) }: TableOptions): Buffer {
  const chunks: Uint8Array[] = [];
  const addBlock = (rows: [string, Uint8Array][]): Uint8Array => {
    const encoded = rows.flatMap(([key, value], i) => {
      let shared = 0;
      while (i > 0 && shared < key.length && key[shared] === rows[i - 1][0][shared]) shared++;
      return [varints(shared, key.length - shared, value.length), Buffer.from(key.slice(shared), 'latin1'), value];
    });
    const { block, isCompressed } = rewrite(Buffer.concat([...encoded, fixed(0), fixed(1)]));
    const handle = varints(Buffer.concat(chunks).length, block.length);
    const typed = Buffer.concat([block, Buffer.of(isCompressed ? 1 : 0)]);
    chunks.push(typed, fixed(checksum(typed)));
    return handle;
  };
  const sorted = entries.toSorted(([a], [b]) => (a < b ? -1 : 1));
  const blocks = sorted.flatMap((_, i) => (i % 2 === 0 ? [sorted.slice(i, i + 2)] : []));
  const index = blocks.map((rows): [string, Uint8Array] => [rows[rows.length - 1][0], addBlock(rows)]);
  const footer = Buffer.concat([addBlock([]), addBlock(index)], 40);
  return Buffer.concat([...chunks, footer, Buffer.from('57fb808b247547db', 'hex')]);
}

/** The chunks of each file of a SavedModel's checkpoint, by its path in the model. */
export function checkpoint(tensors: readonly Saved[], options: TableOptions = {}): Record<string, Uint8Array[]> {
  const shards: Uint8Array[][] = [];
  const type = (values: unknown, shape: readonly number[]) => {
    const dims = shape.map((size) => message(2, [integer(1, size)]));
    return [integer(1, values instanceof BigInt64Array ? 9 : 1), message(2, dims)];
  };
  const store = (values: ArrayBufferView, shape: readonly number[], shard = 0): Buffer => {
    const bytes = new Uint8Array(values.buffer, values.byteOffset, values.byteLength);
    shards[shard] ??= [];
    const offset = shards[shard].reduce((sum, { length }) => sum + length, 0);
    shards[shard].push(bytes);
    const place = [integer(3, shard), integer(4, offset), integer(5, bytes.length)];
    return Buffer.concat([
      ...type(values, shape),
      ...place,
      Buffer.of((6 << 3) | WireType.Bit32),
      fixed(checksum(bytes)),
    ]);
  };
  const entries = tensors.flatMap(({ key: name, shape, values, shard, pieces = [] }): [string, Uint8Array][] => {
    const key = Buffer.from(name).toString('latin1');
    if (values) return [[key, store(values, shape, shard)]];
    const extent = ([start, length]: number[]) => message(1, length < 0 ? [] : [integer(1, start), integer(2, length)]);
    const slices = pieces.map(({ extents }) => message(7, extents.map(extent)));
    const stored = pieces.map((piece): [string, Uint8Array] => {
      const numbers = String.fromCharCode(1, shape.length, ...piece.extents.flat().map((number) => 0x80 + number));
      const sizes = piece.extents.map(([, length], axis) => (length < 0 ? shape[axis] : length));
      return [`\0${key}\0\x01${numbers}`, store(piece.values, sizes, piece.shard)];
    });
    return [[key, Buffer.concat([...type(undefined, shape), ...slices])], ...stored];
  });
  const padded = (number: number) => String(number).padStart(5, '0');
  return Object.fromEntries([
    ['variables/variables.index', [table([['', integer(1, shards.length)], ...entries], options)]],
    ...Array.from(shards, (chunks = [], i) => [
      `variables/variables.data-${padded(i)}-of-${padded(shards.length)}`,
      chunks,
    ]),
  ]);
}
