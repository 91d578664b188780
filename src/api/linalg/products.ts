import { invalid } from '../../graph/errors.js';
import { checkOptions } from '../../graph/options.js';
import { build, operandOf } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';

export interface MatmulOptions {
  /** Swaps the last two axes of `a` first, at no cost. A complex tensor is conjugated too. */
  readonly transposeA?: boolean;
  /** The same for `b`. */
  readonly transposeB?: boolean;
}

/**
 * The matrix product, by NumPy's rules: axes before the last two broadcast, and a vector is a row on the left and a
 * column on the right, whose axis the result leaves out.
 * @example matmul(tensor([[1, 2], [3, 4]]), tensor([1, 1])); // [3, 7]
 */
export function matmul(a: Tensor, b: Tensor, options: MatmulOptions = {}): Tensor {
  const { transposeA = false, transposeB = false } = checkOptions('matmul', options, ['transposeA', 'transposeB']);
  const [x, y] = [operandOf(a), operandOf(b)];
  const [xRank, yRank] = [x.shape?.length, y.shape?.length];
  if (xRank === 0 || yRank === 0) throw invalid('matmul cannot multiply by a scalar', { hint: 'use mul()' });
  return build((builder) => {
    const left = xRank === 1 ? builder.expandDims(x, transposeA ? 1 : 0) : x;
    const right = yRank === 1 ? builder.expandDims(y, transposeB ? 0 : 1) : y;
    const added = [...(xRank === 1 ? [-2] : []), ...(yRank === 1 ? [-1] : [])];
    return builder.squeeze(builder.matMul(left, right, transposeA, transposeB), added);
  });
}
