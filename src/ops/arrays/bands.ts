import type { Builder } from '../../graph/builder.js';
import { invalid } from '../../graph/errors.js';
import type { Operand } from '../../graph/operand.js';
import type { Extent } from '../../graph/sizes.js';
import { allOf, dimOf, hasSizes } from './extents.js';

/** The rows and columns of a matrix, or of each in a batch. */
export function matrixSizes(b: Builder, x: Operand): readonly Extent[] {
  if (x.rank < 2) throw invalid(`matrices have rank 2 or more, not ${x.rank}`);
  return b.sizes.of(x).slice(-2);
}

/** For each element of a matrix, the diagonal that it lies on: 0 is the main one, and those above it are positive. */
export function diagonalNumbers(b: Builder, rows: Extent, columns: Extent): Operand {
  return b.sub(b.range(0, columns), b.expandDims(b.range(0, rows), 1));
}

/** The diagonals from `low` to `high` of a matrix, which are stored as rows of `length`, highest first. */
interface Band {
  readonly low: number;
  readonly high: number;
  readonly rows: Extent;
  readonly columns: Extent;
  readonly length: Extent;
  readonly align: string;
}

function bandLimits(k: Operand): [number, number] {
  const [low, high = low, ...others] = k.ints;
  if (k.rank > 1 || low === undefined || others.length > 0) throw invalid('k must hold one number or two');
  if (low > high) throw invalid(`the lowest diagonal, ${low}, is above the highest, ${high}`);
  return [low, high];
}

function lengthOf(b: Builder, rows: Extent, columns: Extent, low: number, high: number): Extent {
  const [height, width] = [b.sizes.add(rows, Math.min(high, 0)), b.sizes.sub(columns, Math.max(low, 0))];
  const side = dimOf(height);
  return side !== null && side === dimOf(width) ? height : b.sizes.min(height, width);
}

/** The band that `k` names in the matrices `x`, and `x` once it is sure that they have such diagonals. */
function bandOf(b: Builder, x: Operand, k: Operand, alignment: string): [Band, Operand] {
  const [rows, columns] = matrixSizes(b, x);
  const [low, high] = bandLimits(k);
  const exists = allOf(b, [
    low >= 0 || b.sizes.lessEqual(1 - low, rows),
    high <= 0 || b.sizes.lessEqual(high + 1, columns),
  ]);
  const checked = b.check(x, exists, `the matrices have no diagonals from ${low} to ${high}`);
  return [{ low, high, rows, columns, length: lengthOf(b, rows, columns, low, high), align: alignment }, checked];
}

/** For each of these diagonals, its length and where it starts in its row. */
function placesOf(b: Builder, { rows, columns, length, align }: Band, diagonals: Operand): [Operand, Operand] {
  const lengths = b.minimum(b.add(b.minimum(diagonals, 0), rows), b.sub(columns, b.maximum(diagonals, 0)));
  const [above, below] = align
    .split('_')
    .map((side) => (side === 'LEFT' ? b.scalar(0, 'int32') : b.sub(length, lengths)));
  return [lengths, b.select(b.greaterEqual(diagonals, 0), above, below)];
}

/** Takes from the last `count` axes of `x`, flattened, where `isTaken`; elsewhere it is `otherwise`. */
function takeOr(
  b: Builder,
  x: Operand,
  count: number,
  positions: Operand,
  isTaken: Operand,
  otherwise: Operand,
): Operand {
  const sizes = b.sizes.of(x);
  const flat = b.reshape(x, [...sizes.slice(0, -count), b.sizes.product(sizes.slice(-count))]);
  // One more element gives the positions that are not taken something to read, even in an empty tensor.
  const padded = b.op('Pad', [flat, flat.dims.map((_, axis) => [0, axis === flat.rank - 1 ? 1 : 0])]);
  return b.select(isTaken, b.gather(padded, b.select(isTaken, positions, 0), -1), otherwise);
}

function writeBand(b: Builder, band: Band, stored: Operand, background: Operand): Operand {
  const { low, high, rows, columns, length } = band;
  const diagonals = diagonalNumbers(b, rows, columns);
  if (low === 0 && high === 0 && length === rows)
    return b.select(b.equal(diagonals, 0), b.expandDims(stored, -1), background);
  const along = b.add(b.sub(b.range(0, columns), b.maximum(diagonals, 0)), placesOf(b, band, diagonals)[1]);
  const positions = b.add(b.mul(b.sub(high, diagonals), length), along);
  const inBand = b.and(b.greaterEqual(diagonals, low), b.lessEqual(diagonals, high));
  return takeOr(b, stored, low === high ? 1 : 2, positions, inBand, background);
}

export function readBand(b: Builder, matrices: Operand, k: Operand, fill: Operand, alignment: string): Operand {
  const [band, x] = bandOf(b, matrices, k, alignment);
  const { low, high, columns, length } = band;
  const diagonals = low === high ? b.scalar(low, 'int32') : b.expandDims(b.range(high, low - 1, -1), 1);
  const [lengths, starts] = placesOf(b, band, diagonals);
  const along = b.sub(b.range(0, length), starts);
  const [row, column] = [b.sub(along, b.minimum(diagonals, 0)), b.add(along, b.maximum(diagonals, 0))];
  const exists = b.and(b.greaterEqual(along, 0), b.less(along, lengths));
  return takeOr(b, x, 2, b.add(b.mul(row, columns), column), exists, fill);
}

export function setBand(b: Builder, matrices: Operand, stored: Operand, k: Operand, alignment: string): Operand {
  const [band, x] = bandOf(b, matrices, k, alignment);
  const count = band.low === band.high ? [] : [band.high - band.low + 1];
  const fits = hasSizes(b, stored, [...b.sizes.of(x).slice(0, -2), ...count, band.length]);
  return b.reshapeLike(writeBand(b, band, b.check(stored, fits, 'the diagonals do not fit the matrices'), x), x);
}

export function makeMatrices(
  b: Builder,
  [stored, k, numRows, numColumns, fill]: readonly Operand[],
  alignment: string,
): Operand {
  const [low, high] = bandLimits(k);
  if (stored.rank < (low === high ? 1 : 2))
    throw invalid(`the diagonals must have rank ${low === high ? 1 : 2} or more`);
  const length = b.sizes.at(stored, -1);
  const [fewestRows, fewestColumns] = [b.sizes.sub(length, Math.min(high, 0)), b.sizes.add(length, Math.max(low, 0))];
  const side = b.sizes.add(length, Math.max(-high, low, 0));
  const isSquare = numRows.int === -1 && numColumns.int === -1;
  const rows = isSquare ? side : numRows.int === -1 ? fewestRows : numRows.int;
  const columns = isSquare ? side : numColumns.int === -1 ? fewestColumns : numColumns.int;
  const fits = allOf(b, [
    isSquare || b.sizes.equal(lengthOf(b, rows, columns, low, high), length),
    low === high || b.sizes.equal(b.sizes.at(stored, -2), high - low + 1),
  ]);
  const checked = b.check(stored, fits, 'the diagonals do not fit k, num_rows and num_cols');
  return writeBand(b, { low, high, rows, columns, length, align: alignment }, checked, fill);
}
