import { invalid } from '../../graph/errors.js';
import type { Tensor } from '../../tracing/tensor.js';
import { add, cast, clip, div, maximum, mul, sqrt, square } from '../elementwise/index.js';
import { sum } from '../reductions/index.js';
import { tensor } from '../tensor.js';
import { treeLeaves, treeMap } from '../tree.js';

/** The Euclidean norm of all the elements of a tree together: float64 if any of them is, and otherwise float32. */
export function globalNorm(tree: unknown): Tensor {
  const leaves = treeLeaves(tree);
  const dtype = leaves.some((leaf) => leaf.dtype === 'float64') ? 'float64' : 'float32';
  return sqrt(leaves.reduce((total, leaf) => add(total, sum(square(cast(leaf, dtype)))), tensor(0, { dtype })));
}

function checkLimit(limit: number): void {
  if (!(limit > 0 && limit < Infinity)) throw invalid(`the limit for clipping is a positive number, not ${limit}`);
}

/** Scales a tree down, keeping its direction, so that its `globalNorm` is at most `limit`. */
export function clipByGlobalNorm<T>(tree: T, limit: number): T {
  checkLimit(limit);
  const factor = div(limit, maximum(globalNorm(tree), limit));
  return treeMap((leaf) => mul(leaf, cast(factor, leaf.dtype)), tree);
}

/** Limits each element of a tree to between `-limit` and `limit`. */
export function clipByValue<T>(tree: T, limit: number): T {
  checkLimit(limit);
  return treeMap((leaf) => clip(leaf, -limit, limit), tree);
}
