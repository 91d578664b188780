import type { Builder } from '../../graph/builder.js';
import { coerce } from '../../graph/coerce.js';
import { invalid } from '../../graph/errors.js';
import type { Operand } from '../../graph/operand.js';
import { checkOptions } from '../../graph/options.js';
import type { Extent } from '../../graph/sizes.js';
import { placesInRows, rowLengths, rowStarts, splitsFromLengths, takeRows } from '../../ops/arrays/rows.js';
import { fromFront, resolve, type Subscript } from '../../ops/arrays/strides.js';
import { build, buildAll, type SizeLike } from '../../tracing/apply.js';
import { SymbolicSize } from '../../tracing/size.js';
import { Tensor } from '../../tracing/tensor.js';
import { extentOf, indicesOf } from '../arrays/arguments.js';
import type { IndicesLike } from '../arrays/indexing.js';
import type { AxisOption } from '../arrays/shaping.js';
import { stridedSlice } from '../arrays/slicing.js';
import { axisOption, type Column, lengthOf, mapColumns, type Reshaped, splitFirstAxis } from './axes.js';
import { evenSplits } from './splits.js';
import { kindOf, type Nested, type RaggedTensor, raggedOf, StructuredTensor } from './values.js';

/** The entries along axis 0 at a vector of indices. */
export function take(x: Column, indices: Tensor): Column {
  if (x instanceof Tensor) return build((b) => b.gather(x.operand, indices.operand));
  const [splits, positions] = buildAll((b) => {
    const taken = takeRows(b, x.rowSplits.operand, indices.operand);
    return [taken.splits, taken.positions];
  });
  return raggedOf(take(x.values, positions), splits);
}

/** Where the entries at these places of each row are among the values. The last axis of `places` runs along a row. */
function positionsInRows(b: Builder, { rowSplits }: RaggedTensor, places: Operand): Operand {
  const [starts, lengths] = [rowStarts, rowLengths].map((of) => b.expandDims(of(b, rowSplits.operand), 1));
  const given = b.check(places, b.equal(b.cast(b.cast(places, 'int32'), places.dtype), places), OUTSIDE);
  const narrow = b.cast(given, 'int32');
  const fits = b.and(b.greaterEqual(narrow, 0), b.less(narrow, lengths));
  return b.reshape(b.check(b.add(starts, narrow), fits, OUTSIDE), [-1]);
}

const OUTSIDE = 'an index is out of range for one of the rows';

function gatherColumn(x: Column, indices: Tensor, axis: number): Column {
  const at = indices.operand;
  if (x instanceof Tensor) return build((b) => b.gather(x.operand, at, axis));
  if (axis > 1) return raggedOf(gatherColumn(x.values, indices, axis - 1), x.rowSplits);
  const flat = build((b) => b.reshape(at, [-1]));
  if (axis === 0) {
    const rows = take(x, flat) as RaggedTensor;
    return at.rank === 0 ? rows.values : splitFirstAxis(rows, (b) => b.sizes.of(at), at.rank);
  }
  const entries = take(
    x.values,
    build((b) => positionsInRows(b, x, flat.operand)),
  );
  if (at.rank === 0) return entries;
  const inner = (b: Builder): readonly Extent[] =>
    b.sizes.of(at).with(0, b.sizes.mul(lengthOf(b, x), b.sizes.at(at, 0)));
  return raggedOf(
    splitFirstAxis(entries, inner, at.rank),
    build((b) => evenSplits(b, lengthOf(b, x), b.sizes.at(at, 0))),
  );
}

/**
 * The entries at `indices` along an axis, which is replaced by the axes of the indices.
 * @example gather(people, [2, 0]); // the third record and the first
 * @throws If an index is negative, or too large for any row.
 */
export function gather<X extends Nested>(x: X, indices: IndicesLike, options?: AxisOption): Reshaped<X>;
export function gather(x: Nested, indices: IndicesLike, options: AxisOption = {}): Nested {
  const axis = axisOption('gather', x, options);
  const at = build((b) => indicesOf(b, indices));
  return mapColumns(x, (column) => gatherColumn(column, at, axis));
}

/** Python's `start:stop:step`. `{}` takes a whole axis. */
export interface Slice {
  readonly start?: SizeLike;
  readonly stop?: SizeLike;
  readonly step?: number;
}

/** The splits and the positions of what a slice takes from rows that have these starts and lengths. */
function sliceEach(b: Builder, starts: Operand, lengths: Operand, { start, stop, step = 1 }: Slice): Operand[] {
  const [begin, end] = [start, stop].map((bound) => (bound === undefined ? undefined : extentOf(b, bound)));
  const subscript: Subscript<Extent> = { begin, end, stride: step };
  const { first, count } = resolve(b, subscript, lengths);
  const splits = splitsFromLengths(b, b.broadcastLike(coerce(b, count, 'int32'), lengths));
  const [rows, places] = placesInRows(b, splits);
  return [splits, b.add(b.gather(b.add(starts, first), rows), b.mul(places, step))];
}

function sliceColumn(x: Column, slice: Slice, axis: number): Column {
  const { start = null, stop = null, step = 1 } = slice;
  const along = <T>(value: T, elsewhere: T): T[] => [...new Array<T>(axis).fill(elsewhere), value];
  if (x instanceof Tensor) return stridedSlice(x, along(start, null), along(stop, null), { steps: along(step, 1) });
  if (axis > 1) return raggedOf(sliceColumn(x.values, slice, axis - 1), x.rowSplits);
  if (axis === 0)
    return take(
      x,
      sliceColumn(
        build((b) => b.range(0, lengthOf(b, x))),
        slice,
        0,
      ) as Tensor,
    );
  const rows = x.rowSplits.operand;
  const [splits, positions] = buildAll((b) => sliceEach(b, rowStarts(b, rows), rowLengths(b, rows), slice));
  return raggedOf(take(x.values, positions), splits);
}

function indexColumn(x: Column, index: SizeLike, axis: number): Column {
  if (x instanceof Tensor || axis === 0) {
    const size = (b: Builder): Extent => (x instanceof Tensor ? b.sizes.at(x.operand, axis) : lengthOf(b, x));
    return gatherColumn(
      x,
      build((b) => coerce(b, fromFront(b, extentOf(b, index), size(b)), 'int32')),
      axis,
    );
  }
  if (axis > 1) return raggedOf(indexColumn(x.values, index, axis - 1), x.rowSplits);
  const positions = build((b) => {
    const lengths = b.expandDims(rowLengths(b, x.rowSplits.operand), 1);
    return positionsInRows(b, x, coerce(b, fromFront(b, extentOf(b, index), lengths), 'int32'));
  });
  return take(x.values, positions);
}

function checkSlice(slice: Slice): Slice {
  const { step = 1 } = checkOptions('a slice', slice, ['start', 'stop', 'step']);
  if (!Number.isInteger(step) || step === 0) throw invalid(`a step is an integer other than 0, not ${step}`);
  return slice;
}

const isIndex = (key: unknown): key is SizeLike =>
  typeof key === 'number' || key instanceof Tensor || key instanceof SymbolicSize;

/**
 * Python's subscript. Each axis in turn takes an index, which drops it, or a slice; negative positions count from the
 * back. Once all the axes of a structure have a key, a field's name may follow, and then keys for the field's own axes.
 * @example at(people, 0, 'scores', -1); // people[0].scores.at(-1)
 * at(sentences, {}, { stop: 3 }); // up to three words of each
 */
export function at<X extends Nested>(x: X, ...keys: readonly (SizeLike | Slice)[]): Reshaped<X>;
export function at(x: StructuredTensor, ...keys: readonly (SizeLike | Slice | string)[]): Nested;
export function at(x: Nested, ...keys: readonly (SizeLike | Slice | string)[]): Nested {
  kindOf(x);
  let [found, axis] = [x, 0];
  for (const [i, key] of keys.entries()) {
    if (typeof key === 'string') {
      if (!(found instanceof StructuredTensor) || axis < found.rank) {
        throw invalid(`key ${i} names the field ${key}, but an index or a slice is due there`, {
          hint: 'the axes come first; {} takes all of one',
        });
      }
      found = found.field(key);
    } else if (axis === found.rank) {
      throw invalid(`key ${i} is for an axis, but none is left`);
    } else if (isIndex(key)) {
      found = mapColumns(found, (column) => indexColumn(column, key, axis));
    } else {
      const isWhole = Object.keys(checkSlice(key)).length === 0;
      if (!isWhole) found = mapColumns(found, (column) => sliceColumn(column, key, axis));
      axis++;
    }
  }
  return found;
}
