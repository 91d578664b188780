import { checkOptions } from '../../graph/options.js';
import { build, operandOf, type ShapeLike, type SizeLike } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';
import { checkList, extentOf, perAxis } from './arguments.js';

/**
 * The part of `x` that starts at `starts` and has these `sizes`. The starts may be traced; the part must lie inside.
 * A size of -1 takes all that is left, and axes past the end of the lists are taken whole.
 * @example slice(x, [0, step], [-1, 1]); // column `step`, as a matrix
 */
export function slice(x: Tensor, starts: ShapeLike, sizes: ShapeLike = []): Tensor {
  const whole = operandOf(x);
  return build((b) => b.slice(whole, perAxis(b, whole, 'starts', starts, 0), perAxis(b, whole, 'sizes', sizes, -1)));
}

/**
 * `x` with the part that starts at `starts` replaced by `update`, which has its rank and must lie inside it.
 * The starts may be traced, and those left out are 0.
 * @example cache = updateSlice(cache, key, [0, step]); // [batch, 1, depth] into [batch, length, depth]
 */
export function updateSlice(x: Tensor, update: Tensor, starts: ShapeLike): Tensor {
  const whole = operandOf(x);
  return build((b) => b.op('UpdateSlice', [whole, operandOf(update), perAxis(b, whole, 'starts', starts, 0)]));
}

export interface StridedSliceOptions {
  /** The step along each axis, which may be negative; by default 1. */
  readonly steps?: readonly number[];
}

/**
 * Python's `x[start:stop:step, …]`: a negative bound counts from the back, one past the end is clamped, and one that
 * is `null` or left out is open.
 * @example stridedSlice(x, [null, -2], []); // x[:, -2:]
 * stridedSlice(x, [], [], { steps: [-2] }); // x[::-2]
 */
export function stridedSlice(
  x: Tensor,
  starts: readonly (SizeLike | null)[],
  stops: readonly (SizeLike | null)[],
  options: StridedSliceOptions = {},
): Tensor {
  const { steps = [] } = checkOptions('stridedSlice', options, ['steps']);
  const length = Math.max(
    checkList('starts', starts).length,
    checkList('stops', stops).length,
    checkList('steps', steps).length,
  );
  const entries = Array.from({ length }, (_, i) => i);
  const [begin_mask, end_mask] = [starts, stops].map((bounds) =>
    entries.reduce((mask, i) => ((bounds[i] ?? null) === null ? mask | (1 << i) : mask), 0),
  );
  return build((b) => {
    const [begin, end] = [starts, stops].map((bounds) => entries.map((i) => extentOf(b, bounds[i] ?? 0)));
    return b.op('StridedSlice', [operandOf(x), begin, end, entries.map((i) => steps[i] ?? 1)], {
      begin_mask,
      end_mask,
    });
  });
}
