import type { Builder } from '../../graph/builder.js';
import type { Operand } from '../../graph/operand.js';
import type { Extent } from '../../graph/sizes.js';

// Rows of unequal lengths are stored end to end. Their splits are where each row starts, and then where the last ends.

export function splitsFromLengths(b: Builder, lengths: Operand): Operand {
  return b.op('Pad', [b.op('Cumsum', [lengths, 0]), [[1, 0]]]);
}

export function rowStarts(b: Builder, splits: Operand): Operand {
  return b.op('StridedSlice', [splits, [0], [-1], [1]]);
}

export function rowLengths(b: Builder, splits: Operand): Operand {
  return b.sub(b.slice(splits, [1], [-1]), rowStarts(b, splits));
}

export function valueCount(b: Builder, splits: Operand): Extent {
  return b.cast(b.gather(splits, b.sizes.sub(b.sizes.at(splits, 0), 1)), 'int32');
}

/** How often each number from 0 up to `size` is among `values`. */
export function countEach(b: Builder, values: Operand, size: Extent): Operand {
  return b.op('ScatterNd', [b.expandDims(values, 1), b.onesLike(values), [b.sizes.scalarLike(size, values)]]);
}

/** For each of the `count` values, its row and its place in that row. */
export function placesInRows(b: Builder, splits: Operand, count = valueCount(b, splits)): [Operand, Operand] {
  const rowsEnded = countEach(b, b.slice(splits, [1], [-1]), b.sizes.add(count, 1));
  const rows = b.slice(b.op('Cumsum', [rowsEnded, 0]), [0], [count]);
  return [rows, b.sub(b.cast(b.range(0, count), splits.dtype), b.gather(splits, rows))];
}

/** The splits of the rows that a vector of indices names, and where each of their values is. */
export function takeRows(b: Builder, splits: Operand, indices: Operand): { splits: Operand; positions: Operand } {
  const taken = splitsFromLengths(b, b.gather(rowLengths(b, splits), indices));
  const [rows, places] = placesInRows(b, taken);
  return { splits: taken, positions: b.add(b.gather(b.gather(splits, indices), rows), places) };
}
