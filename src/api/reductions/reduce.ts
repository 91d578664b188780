import { checkOptions } from '../../graph/options.js';
import { build, operandOf } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';
import { axesOf, type ReduceOptions } from './axes.js';

function reduceWith(caller: string, op: string, x: Tensor, options: ReduceOptions): Tensor {
  checkOptions(caller, options, ['axis', 'keepDims']);
  return build((b) => b.op(op, [operandOf(x), axesOf(b, x.operand, options)], { keep_dims: options.keepDims }));
}

/**
 * Adds up elements. Integers wrap around, and the sum of nothing is 0.
 * @example sum(tensor([[1, 2], [3, 4]]), { axis: 1 }); // [3, 7]
 */
export function sum(x: Tensor, options: ReduceOptions = {}): Tensor {
  return reduceWith('sum', 'Sum', x, options);
}

/** The arithmetic mean. That of integers is rounded toward zero, and that of no floats is NaN. */
export function mean(x: Tensor, options: ReduceOptions = {}): Tensor {
  return reduceWith('mean', 'Mean', x, options);
}

/** Multiplies elements. Integers wrap around, and the product of nothing is 1. */
export function prod(x: Tensor, options: ReduceOptions = {}): Tensor {
  return reduceWith('prod', 'Prod', x, options);
}

/** The largest element, or NaN if there is one. Of nothing it is -∞, or the lowest integer. Ties share the gradient. */
export function max(x: Tensor, options: ReduceOptions = {}): Tensor {
  return reduceWith('max', 'Max', x, options);
}

/** The smallest element, or NaN if there is one. Of nothing it is ∞, or the highest integer. Ties share the gradient. */
export function min(x: Tensor, options: ReduceOptions = {}): Tensor {
  return reduceWith('min', 'Min', x, options);
}

/** Whether every element of a bool tensor is true, as it is of none. */
export function all(x: Tensor, options: ReduceOptions = {}): Tensor {
  return reduceWith('all', 'All', x, options);
}

/** Whether some element of a bool tensor is true. */
export function any(x: Tensor, options: ReduceOptions = {}): Tensor {
  return reduceWith('any', 'Any', x, options);
}
