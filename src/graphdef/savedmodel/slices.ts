import { invalid } from '../../graph/errors.js';
import { elementCount } from '../../graph/shape.js';

/** A range along one axis, as checkpoints spell it: a length of -1 is the whole axis. */
export interface Extent {
  readonly start: number;
  readonly length: number;
}

/** A block of a tensor. */
export interface Box {
  readonly starts: readonly number[];
  readonly shape: readonly number[];
}

export const WHOLE_AXIS = -1;

/** A restore op spells a slice as the tensor's sizes and then an extent for each axis: `10 5 0,4:-`. */
export function parseSlice(spec: string): Extent[] {
  const extents = spec.slice(spec.lastIndexOf(' ') + 1).split(':');
  return extents.map((extent) => {
    if (extent === '-') return { start: 0, length: WHOLE_AXIS };
    const match = /^(\d+),(\d+)$/.exec(extent);
    if (!match) throw invalid(`${JSON.stringify(spec)} is not a slice of a variable`);
    return { start: Number(match[1]), length: Number(match[2]) };
  });
}

/** The block that extents pick; `undefined` if they do not fit the shape. */
export function boxOf(extents: readonly Extent[], whole: readonly number[]): Box | undefined {
  const starts = extents.map(({ start }) => start);
  const shape = extents.map(({ length }, axis) => (length === WHOLE_AXIS ? whole[axis] : length));
  const fits = whole.every((size, axis) => starts[axis] >= 0 && shape[axis] >= 0 && starts[axis] + shape[axis] <= size);
  return fits && extents.length === whole.length ? { starts, shape } : undefined;
}

export function intersect(a: Box, b: Box): Box {
  const starts = a.starts.map((start, axis) => Math.max(start, b.starts[axis]));
  const end = (box: Box, axis: number): number => box.starts[axis] + box.shape[axis];
  return { starts, shape: starts.map((start, axis) => Math.max(0, Math.min(end(a, axis), end(b, axis)) - start)) };
}

/** Copies what two blocks of one tensor have in common. An element takes `width` bytes. */
export function copyShared(source: Uint8Array, from: Box, target: Uint8Array, to: Box, width: number): void {
  const { starts, shape } = intersect(from, to);
  const rowBytes = (shape.at(-1) ?? 1) * width;
  const index = [...starts];
  const offsetIn = (box: Box): number =>
    width * index.reduce((offset, at, axis) => offset * box.shape[axis] + at - box.starts[axis], 0);
  for (let left = elementCount(shape) * width; left > 0; left -= rowBytes) {
    const start = offsetIn(from);
    target.set(source.subarray(start, start + rowBytes), offsetIn(to));
    for (let axis = index.length - 2; axis >= 0 && ++index[axis] === starts[axis] + shape[axis]; axis--) {
      index[axis] = starts[axis];
    }
  }
}

/** The key of one piece of a tensor. It is spelled so that keys sort as their numbers do, and before any name. */
export function sliceKey(key: string, extents: readonly Extent[]): string {
  const escaped = [...key].map((byte) => ({ '\0': '\0\xff', '\xff': '\xff\0' })[byte] ?? byte).join('');
  const rank = extents.length === 0 ? '\0' : String.fromCharCode(1, extents.length);
  const numbers = extents.map(({ start, length }) => orderedInteger(start) + orderedInteger(length));
  return `\0${escaped}\0\x01${rank}${numbers.join('')}`;
}

/** Big-endian, with as many leading ones as there are bytes. */
function orderedInteger(value: number): string {
  if (value === WHOLE_AXIS) return '\x7f';
  const count = Math.floor(value.toString(2).length / 7) + 1;
  const bits = (((1n << BigInt(count)) - 1n) << BigInt(7 * count)) | BigInt(value);
  return Buffer.from(bits.toString(16), 'hex').toString('latin1');
}
