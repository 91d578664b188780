import { coerce } from '../../graph/coerce.js';
import { invalid } from '../../graph/errors.js';
import { checkOptions } from '../../graph/options.js';
import { formatType } from '../../graph/shape.js';
import { applyAll, build, operandOf, type TensorLike, toInput } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';
import type { AxisOption } from './shaping.js';

/**
 * The index of each element that is true or not zero, in row-major order, as the rows of an int32 matrix. How many
 * there are is unknown while tracing.
 * @example gatherNd(x, nonzero(greater(x, 0))); // the positive elements
 */
export function nonzero(x: Tensor): Tensor {
  return build((b) => b.cast(b.op('Where', [operandOf(x)]), 'int32'));
}

export interface UniqueResult {
  /** In the order in which they first appear. */
  readonly values: Tensor;
  /** For each entry of the input, where it is among `values`. */
  readonly indices: Tensor;
  readonly counts: Tensor;
}

/** The distinct entries along an axis. Each NaN is distinct. */
export function unique(x: Tensor, options: AxisOption = {}): UniqueResult {
  const { axis = 0 } = checkOptions('unique', options, ['axis']);
  const [values, indices, counts] = applyAll('UniqueWithCountsV2', [x, [axis]]);
  return { values, indices, counts };
}

export interface SearchSortedOptions {
  /** Whether a value goes before the elements that equal it, which is the default, or after them. */
  readonly side?: 'left' | 'right';
}

/**
 * For each value, the int32 index at which inserting it keeps the ascending vector `sorted` in order.
 * @example searchSorted(tensor([1, 3, 5]), tensor([3, 4])); // [1, 2]
 */
export function searchSorted(sorted: Tensor, values: TensorLike, options: SearchSortedOptions = {}): Tensor {
  const { side = 'left' } = checkOptions('searchSorted', options, ['side']);
  if (side !== 'left' && side !== 'right') throw invalid(`side must be left or right, not ${side}`);
  const table = operandOf(sorted);
  if (table.rank !== 1) throw invalid(`searchSorted searches a vector, not a ${formatType(table)}`);
  return build((b) => {
    const sought = coerce(b, toInput(values), table.dtype);
    const rows = [b.expandDims(table, 0), b.reshape(sought, [1, -1])];
    return b.reshapeLike(b.op(side === 'left' ? 'LowerBound' : 'UpperBound', rows), sought);
  });
}
