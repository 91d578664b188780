import type { Builder } from '../../graph/builder.js';
import type { Operand } from '../../graph/operand.js';
import { checkOptions } from '../../graph/options.js';
import { normalizeAxis } from '../../graph/shape.js';
import { build, buildAll, operandOf, type SizeLike, toInput } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';
import { type AxisOptions, alongAxis } from './axes.js';

export interface ArgOptions {
  /** The axis to search, which may count from the back. By default, the tensor is searched as if it were flat. */
  readonly axis?: number;
  /** Leaves the axis in place with size 1. */
  readonly keepDims?: boolean;
}

export interface SortOptions extends AxisOptions {
  readonly descending?: boolean;
}

function positionOf(caller: string, op: string, tensor: Tensor, options: ArgOptions): Tensor {
  const { axis, keepDims = false } = checkOptions(caller, options, ['axis', 'keepDims']);
  const x = operandOf(tensor);
  return build((b) => {
    const position = b.op(op, axis === undefined ? [b.reshape(x, [-1]), 0] : [x, axis], { output_type: 'int32' });
    if (!keepDims) return position;
    return axis === undefined ? b.reshape(position, b.onesLike(b.shapeOf(x))) : b.expandDims(position, axis);
  });
}

/**
 * The index of the largest element, as int32. The first of a tie wins, NaN counts as -∞, and an empty axis is an error.
 * @example argMax(tensor([[1, 5], [7, 7]]), { axis: 1 }); // [1, 0]
 */
export function argMax(x: Tensor, options: ArgOptions = {}): Tensor {
  return positionOf('argMax', 'ArgMax', x, options);
}

/** The index of the smallest element, as int32. The first of a tie wins, and NaN counts as ∞. */
export function argMin(x: Tensor, options: ArgOptions = {}): Tensor {
  return positionOf('argMin', 'ArgMin', x, options);
}

/**
 * The `k` largest elements along an axis, largest first, with their int32 indices. Ties keep their order, and NaN
 * counts as ∞.
 * @example topK(tensor([3, 9, 5]), 2); // { values: [9, 5], indices: [1, 2] }
 */
export function topK(x: Tensor, k: SizeLike, options: AxisOptions = {}): { values: Tensor; indices: Tensor } {
  const { axis = -1 } = checkOptions('topK', options, ['axis']);
  const [values, indices] = buildAll((b) =>
    alongAxis(b, operandOf(x), axis, (rows) => b.execute('TopKV2', [rows, toInput(k)])),
  );
  return { values, indices };
}

function sortRows(b: Builder, rows: Operand, descending: boolean, part: 'values' | 'indices'): Operand {
  const length = b.sizes.at(rows, -1);
  const pick = (x: Operand): Operand => b.execute('TopKV2', [x, length])[part === 'values' ? 0 : 1];
  if (descending) return pick(rows);
  // Reversing before as well as after keeps ties in their order.
  const reverse = (x: Operand): Operand => b.op('ReverseV2', [x, [-1]]);
  const sorted = reverse(pick(reverse(rows)));
  return part === 'values' ? sorted : b.sub(b.sizes.sub(length, 1), sorted);
}

function sortWith(caller: string, part: 'values' | 'indices', x: Tensor, options: SortOptions): Tensor {
  const { axis = -1, descending = false } = checkOptions(caller, options, ['axis', 'descending']);
  const operand = operandOf(x);
  normalizeAxis(axis, operand.rank);
  return build((b) => alongAxis(b, operand, axis, (rows) => [sortRows(b, rows, descending, part)])[0]);
}

/** Sorts along an axis, ascending by default. NaN counts as ∞. */
export function sort(x: Tensor, options: SortOptions = {}): Tensor {
  return sortWith('sort', 'values', x, options);
}

/**
 * The int32 indices that would sort `x`. The sort is stable: ties keep their order, in either direction.
 * @example argSort(tensor([3, 1, 3])); // [1, 0, 2]
 */
export function argSort(x: Tensor, options: SortOptions = {}): Tensor {
  return sortWith('argSort', 'indices', x, options);
}
