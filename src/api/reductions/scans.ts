import { checkOptions } from '../../graph/options.js';
import { apply } from '../../tracing/apply.js';
import type { Tensor } from '../../tracing/tensor.js';
import type { AxisOptions } from './axes.js';

export interface CumulativeOptions extends AxisOptions {
  /** Leaves each element out of its own result, so that the first is 0 for sums and 1 for products. */
  readonly exclusive?: boolean;
  /** Runs from the end of the axis to its start. */
  readonly reverse?: boolean;
}

function accumulate(caller: string, op: string, x: Tensor, options: CumulativeOptions): Tensor {
  const { axis = -1, exclusive, reverse } = checkOptions(caller, options, ['axis', 'exclusive', 'reverse']);
  return apply(op, [x, axis], { exclusive, reverse });
}

/**
 * The running sums along an axis. Integers wrap around.
 * @example cumsum(tensor([1, 2, 3]), { exclusive: true }); // [0, 1, 3]
 */
export function cumsum(x: Tensor, options: CumulativeOptions = {}): Tensor {
  return accumulate('cumsum', 'Cumsum', x, options);
}

/** The running products along an axis. As in TensorFlow, the gradient for an element that is 0 is 0. */
export function cumprod(x: Tensor, options: CumulativeOptions = {}): Tensor {
  return accumulate('cumprod', 'Cumprod', x, options);
}

/** The running `logSumExp` along an axis. With `exclusive`, the first is -∞. */
export function cumLogSumExp(x: Tensor, options: CumulativeOptions = {}): Tensor {
  return accumulate('cumLogSumExp', 'CumulativeLogsumexp', x, options);
}
