import { checkOptions } from '../../graph/options.js';
import { build, operandOf } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';
import { type AxisOptions, alongAxis } from './axes.js';

function normalize(caller: string, op: string, x: Tensor, options: AxisOptions): Tensor {
  const { axis = -1 } = checkOptions(caller, options, ['axis']);
  return build((b) => alongAxis(b, operandOf(x), axis, (rows) => b.execute(op, [rows]))[0]);
}

/**
 * Turns logits into probabilities that add up to 1 along an axis, without overflow. A logit of -∞ gives 0, unless all
 * of its row are -∞, which gives NaN.
 * @example softmax(tensor([0, 0, -Infinity])); // [0.5, 0.5, 0]
 */
export function softmax(x: Tensor, options: AxisOptions = {}): Tensor {
  return normalize('softmax', 'Softmax', x, options);
}

/** `log(softmax(x))`, which stays finite where the probability is too small to hold. */
export function logSoftmax(x: Tensor, options: AxisOptions = {}): Tensor {
  return normalize('logSoftmax', 'LogSoftmax', x, options);
}
